//! Naive programs with kernels on the `cpu` device, with and without the host-device passes.

use crate::Selection;
use crate::timing::{best_of, milliseconds, time_of_processes};
use irc_tests::c::{Outcome, run};
use regex::Regex;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAMS: [&str; 5] = ["pipeline", "stencil", "reduction", "product", "histogram"];
const TRIES: u32 = 15;

/// Runs a program whose `@main` has been renamed, and prints what it counted.
const COUNTING: &str = "
    global @launches: i64
    global @copied: i64
    fn @tally(%counter: ptr, %by: i64) { entry: %old: i64 = atomic_add %counter, %by  ret }
    fn @main() {
    entry:
      call @counted()  %launches: i64 = load @launches  %copied: i64 = load @copied  print %launches, %copied
      ret
    }";

/// One program, optimized in one way.
struct Build {
    executable: PathBuf,
    output: String,
    launches: String,
    megabytes: f64,
}

pub fn host_and_device(selection: &Selection) -> Outcome<()> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    for (row, name) in PROGRAMS.into_iter().filter(|name| selection.includes(&["boundary", name])).enumerate() {
        if row == 0 {
            println!(
                "\n{:<12}{:>12}{:>18}{:>24}{:>10}",
                "off → on", "launches", "MB copied", "processor time", "faster"
            );
        }
        let off = build(name, &["--no-boundary"], &folder.path().join("off"))?;
        let builds = [off, build(name, &[], &folder.path().join("on"))?];
        let times = best_of::<2>(TRIES, |way| time_of_processes(|| run(&mut Command::new(&builds[way].executable))))?;
        let [off, on] = builds;
        if off.output != on.output {
            return Err(format!("{name} prints {} without the passes, and {} with them", off.output, on.output));
        }
        let launches = format!("{} → {}", off.launches, on.launches);
        let copied = format!("{:.1} → {:.1}", off.megabytes, on.megabytes);
        let time = times.map(milliseconds).join(" → ");
        println!("{name:<12}{launches:>12}{copied:>18}{time:>24}{:>9.2}×", times[0].div_duration_f64(times[1]));
    }
    Ok(())
}

fn output_of(command: &mut Command) -> Outcome<String> {
    run(command).map(|output| String::from_utf8_lossy(&output.stdout).into())
}

fn build(name: &str, flags: &[&str], executable: &Path) -> Outcome<Build> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("boundary");
    let sources = ["common", name].map(|stem| folder.join(stem).with_extension("ir"));
    run(irc_tests::irc().arg("build").args(flags).args(&sources).arg("-o").arg(executable))?;
    // These sizes are too much for the interpreter, so a copy of the optimized program counts for itself.
    let (optimized, counting) =
        (output_of(irc_tests::irc().arg("opt").args(flags).args(&sources))?, executable.with_extension("ir"));
    std::fs::write(&counting, with_counters(&optimized)?).map_err(|error| error.to_string())?;
    let printed = output_of(irc_tests::irc().args(["run", "--native", "--no-boundary"]).arg(&counting))?;
    let [output, launches, bytes] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(format!("{name} should print a digest and two counts, but prints: {printed}"));
    };
    let megabytes = bytes.parse::<f64>().map_err(|error| error.to_string())? / 1e6;
    Ok(Build { executable: executable.into(), output: output.into(), launches: launches.into(), megabytes })
}

fn with_counters(optimized: &str) -> Outcome<String> {
    let edits = [
        (r"(?m)^  launch ", "  call @tally(@launches, 1)\n$0"),
        (r"(?m)^  to_(?:device|host) .*, (\S+)$", "  call @tally(@copied, $1)\n$0"),
        (r"fn @main\(", "fn @counted("),
    ];
    edits
        .into_iter()
        .try_fold(optimized.to_owned(), |text, (pattern, replacement)| {
            Ok(Regex::new(pattern).map_err(|error| error.to_string())?.replace_all(&text, replacement).into_owned())
        })
        .map(|text| text + COUNTING)
}
