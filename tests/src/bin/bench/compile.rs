//! The time and memory that irc and its peer take to optimize C libraries, and to compile them to objects.

use crate::Selection;
use crate::timing::milliseconds;
use crate::usage::{in_turns, megabytes, on_one_core};
use irc_tests::c::{Build, Library, Outcome, kept_directory};
use std::path::Path;
use std::process::Command;

/// The peer's command, and then irc's on one thread and on all.
type Rivals = Outcome<[Command; 3]>;

pub fn time_to_optimize(selection: &Selection) -> Outcome<()> {
    table(selection, "optimize", ["opt -O2", "irc opt"], 31, |build, llvm| {
        let (module, mut commands) =
            (build.import(llvm)?, [Command::new("opt-22"), irc_tests::irc(), irc_tests::irc()]);
        commands[0].args(["-O2", "-S"]).arg(llvm).arg("-o").arg(build.path("timed.ll"));
        commands[1].args(["opt", "--jobs", "1"]).arg(&module).arg("-o").arg(build.path("timed.ir"));
        commands[2].arg("opt").arg(&module).arg("-o").arg(build.path("timed.ir"));
        Ok(commands)
    })
}

pub fn time_to_compile(selection: &Selection) -> Outcome<()> {
    table(selection, "compile", ["clang -O2", "irc"], 5, |build, llvm| {
        let object = build.path("timed.o");
        let own = |jobs: &str| {
            let mut shell = Command::new("sh");
            shell.arg("-c").arg(format!(r#""$0" import "$1" | "$0" lower - --emit obj {jobs} -o "$2""#));
            shell.arg(irc_tests::irc().get_program()).arg(llvm).arg(&object);
            shell
        };
        let mut peer = Command::new("clang-22");
        peer.args(["-O2", "-c"]).arg(llvm).arg("-o").arg(&object);
        Ok([peer, own("--jobs 1"), own("")])
    })
}

fn table(
    selection: &Selection,
    name: &str,
    [peer, own]: [&str; 2],
    rounds_for_threads: u32,
    rivals: fn(&Build, &Path) -> Rivals,
) -> Outcome<()> {
    let selected = Library::ALL.into_iter().filter(|library| selection.includes(&[name, library.name()]));
    for (row, library) in selected.enumerate() {
        if row == 0 {
            let (title, rivals) = (format!("to {name}"), format!("{peer:>12}{own:>12}"));
            println!("\n{title:<18}{:>38}{:>24}{:>16}", "time on one thread", "peak memory", "all threads");
            println!("{:<18}{rivals}{:>14}{rivals}{:>16}", "", "irc is faster", "are faster");
        }
        let build = Build::new(&kept_directory("bench").join(library.name()));
        let tries = if let Library::Sqlite = library { 7 } else { 15 };
        let [peer, own, shared] = rivals(&build, &build.optimizable_llvm(&library.unit()?)?)?;
        let rounds = in_turns(tries, &on_one_core([&peer, &own]))?;
        // Neither run is pinned here. A run on one fixed core would be compared with cores that may be faster or slower.
        let threads = in_turns(rounds_for_threads, &[own, shared])?;
        println!(
            "{:<18}{:>12}{:>12}{:>13.2}×{:>12}{:>12}{:>15.2}×",
            library.name(),
            milliseconds(rounds.median(|[peer, _]| peer.processor)),
            milliseconds(rounds.median(|[_, own]| own.processor)),
            rounds.median(|[peer, own]| peer.processor.div_duration_f64(own.processor)),
            megabytes(rounds.median(|[peer, _]| peer.peak_bytes)),
            megabytes(rounds.median(|[_, own]| own.peak_bytes)),
            threads.median(|[own, shared]| own.clock.div_duration_f64(shared.clock)),
        );
    }
    Ok(())
}
