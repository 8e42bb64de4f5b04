//! C programs through irc and through `opt -O2`: how fast the code of each runs.

use crate::Selection;
use crate::timing::{Rounds, geometric_mean, milliseconds};
use irc_tests::c::{Build, Library, Outcome, Unit, kept_directory, run, source, sources_in};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const TRIES: u32 = 41;
/// How often each try does the work. The first time warms the caches.
const REPEATS: &str = "2";

fn build_of(name: &str) -> Build {
    Build::new(&kept_directory("bench").join(name))
}

pub fn run_time(selection: &Selection) -> Outcome<()> {
    let libraries: Vec<_> =
        Library::ALL.into_iter().filter(|library| selection.includes(&["run", library.name()])).collect();
    let nests = sources_in(&source("measured/nests")).into_iter().map(Unit::file);
    let nests: Vec<_> = nests.filter(|nest| selection.includes(&["run", "nests", &nest.name])).collect();
    if libraries.is_empty() && nests.is_empty() {
        return Ok(());
    }
    println!("\n{:<18}{:>12}{:>12}{:>14}", "time to run", "opt -O2", "irc", "irc build");
    for library in libraries {
        let (build, unit) = (build_of(library.name()), library.unit()?);
        compare(&build, &unit, &library.driver(&build, &unit)?)?;
    }
    let driver = build_of("driver").clang_objects(&Unit::file(source("measured/measure.c")), "-O2")?;
    let ratios = nests.iter().map(|nest| compare(&build_of(&nest.name), nest, &driver)).collect::<Outcome<Vec<_>>>()?;
    if ratios.len() > 1 {
        print_ratios(
            "mean of the nests",
            "",
            [0, 1].map(|column| geometric_mean(ratios.iter().map(|row| row[column]))),
        );
    }
    println!("\nThe files are in {}", kept_directory("bench").display());
    Ok(())
}

fn print_ratios(name: &str, peer: &str, [alone, followed]: [f64; 2]) {
    println!("{name:<18}{peer:>12}{alone:>11.3}×{followed:>13.3}×");
}

/// Prints and returns the times of irc's code, alone and as `irc build` finishes it, over that of `opt -O2`'s own.
fn compare(build: &Build, unit: &Unit, driver: &[PathBuf]) -> Outcome<[f64; 2]> {
    let llvm = build.optimizable_llvm(unit)?;
    let optimized = build.irc_opt(&build.import(&llvm)?, &[])?;
    let lowered = build.lower(&optimized)?;
    let link = |llvm: &Path| build.link(&[&[build.llc(llvm, "-O2")?], driver].concat());
    let programs = [
        link(&build.llvm_opt(&llvm)?)?,
        link(&lowered)?,
        build.link(&[&[build.irc_finish(&optimized)?], driver].concat())?,
    ];
    let mut expected = None;
    let rounds = Rounds::<_, 3>::measure(TRIES, |rival| {
        let output = run(Command::new(&programs[rival]).arg(REPEATS))?;
        if *expected.get_or_insert_with(|| output.stdout.clone()) != output.stdout {
            return Err(format!("{} and {} differ in output", programs[0].display(), programs[rival].display()));
        }
        let nanoseconds = String::from_utf8_lossy(&output.stderr).trim().parse();
        nanoseconds.map(Duration::from_nanos).map_err(|_| format!("{} gives no time", programs[rival].display()))
    })?;
    let ratios = [1, 2].map(|own| rounds.median(|times| times[own].div_duration_f64(times[0])));
    print_ratios(&unit.name, &milliseconds(rounds.median(|&[peer, ..]| peer)), ratios);
    Ok(ratios)
}
