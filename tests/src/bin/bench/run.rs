//! C programs through irc and through `clang -O2`: how fast the code of each runs.

use crate::Selection;
use crate::timing::{Rounds, geometric_mean, milliseconds};
use irc_tests::c::{Build, Library, Outcome, Unit, kept_directory, run, source, sources_in};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const TRIES: u32 = 41;
/// How often each try does the work. The first time warms the caches.
const REPEATS: &str = "2";

fn build_of(name: &str) -> Build {
    Build::new(&kept_directory("bench").join(name))
}

pub fn run_time(selection: &Selection) -> Outcome<()> {
    let libraries = Vec::from_iter(Library::ALL.into_iter().filter(|it| selection.includes(&["run", it.name()])));
    let groups = ["nests", "loops"].map(|group| {
        let units = sources_in(&source(&format!("measured/{group}"))).into_iter().map(Unit::file);
        (group, Vec::from_iter(units.filter(|unit| selection.includes(&["run", group, &unit.name]))))
    });
    if libraries.is_empty() && groups.iter().all(|(_, units)| units.is_empty()) {
        return Ok(());
    }
    println!("\n{:<18}{:>12}{:>12}", "time to run", "clang -O2", "irc");
    for library in libraries {
        let (build, unit) = (build_of(library.name()), library.unit()?);
        compare(&build, &unit, &library.driver(&build, &unit)?)?;
    }
    let driver = build_of("driver").clang_objects(&Unit::file(source("measured/measure.c")), "-O2")?;
    for (group, units) in groups {
        let ratios =
            units.iter().map(|unit| compare(&build_of(&unit.name), unit, &driver)).collect::<Outcome<Vec<_>>>()?;
        if ratios.len() > 1 {
            print_row(&format!("mean of the {group}"), "", geometric_mean(ratios.into_iter()));
        }
    }
    println!("\nThe files are in {}", kept_directory("bench").display());
    Ok(())
}

fn print_row(name: &str, peer: &str, ratio: f64) {
    println!("{name:<18}{peer:>12}{ratio:>11.3}×");
}

/// Prints and returns the time of irc's code over that of clang's, both made from the same unoptimized LLVM.
fn compare(build: &Build, unit: &Unit, driver: &[PathBuf]) -> Outcome<f64> {
    let llvm = build.optimizable_llvm(unit)?;
    let link = |object: PathBuf| build.link(&[&[object], driver].concat());
    let peer = build.clang_objects(&Unit::file(llvm.clone()), "-O2")?.remove(0);
    let programs = [link(peer)?, link(build.irc_compile(&build.import(&llvm)?)?)?];
    let mut expected = None;
    let rounds = Rounds::<_, 2>::measure(TRIES, |rival| {
        let output = run(Command::new(&programs[rival]).arg(REPEATS))?;
        if *expected.get_or_insert_with(|| output.stdout.clone()) != output.stdout {
            return Err(format!("{} and {} differ in output", programs[0].display(), programs[rival].display()));
        }
        let nanoseconds = String::from_utf8_lossy(&output.stderr).trim().parse();
        nanoseconds.map(Duration::from_nanos).map_err(|_| format!("{} gives no time", programs[rival].display()))
    })?;
    let ratio = rounds.median(|[peer, own]| own.div_duration_f64(*peer));
    print_row(&unit.name, &milliseconds(rounds.median(|&[peer, _]| peer)), ratio);
    Ok(ratio)
}
