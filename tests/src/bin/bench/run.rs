//! C programs through irc and through `clang -O2`: how fast the code of each runs.

use crate::Selection;
use crate::timing::{Rounds, geometric_mean, milliseconds};
use irc_tests::c::{Build, Library, Outcome, Unit, kept_directory, run, source, sources_in};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const ROUNDS: u32 = 11;
/// Where a small loop lies in its cache line can change its time by a third. So each rival is linked after each of these numbers of
/// bytes, and a round runs all four programs.
const PADDINGS: [u32; 4] = [0, 16, 32, 48];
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
    let peer = build.clang_objects(&Unit::file(llvm.clone()), "-O2")?.remove(0);
    let objects = [peer, build.irc_compile(&build.import(&llvm)?)?];
    let link = |rival: usize| -> Outcome<Vec<PathBuf>> {
        PADDINGS.iter().map(|&padding| link_after(build, padding, rival, &objects[rival], driver)).collect()
    };
    let programs = [link(0)?, link(1)?];
    let mut expected = None;
    let mut time = |program: &PathBuf| {
        let output = run(Command::new(program).arg(REPEATS))?;
        if *expected.get_or_insert_with(|| output.stdout.clone()) != output.stdout {
            return Err(format!("{} and {} differ in output", programs[0][0].display(), program.display()));
        }
        let nanoseconds = String::from_utf8_lossy(&output.stderr).trim().parse();
        nanoseconds.map(Duration::from_nanos).map_err(|_| format!("{} gives no time", program.display()))
    };
    let rounds = Rounds::<_, 2>::measure(ROUNDS, |rival| {
        programs[rival].iter().map(&mut time).sum::<Outcome<Duration>>().map(|sum| sum / PADDINGS.len() as u32)
    })?;
    let ratio = rounds.median(|[peer, own]| own.div_duration_f64(*peer));
    print_row(&unit.name, &milliseconds(rounds.median(|&[peer, _]| peer)), ratio);
    Ok(ratio)
}

/// Links a rival's object so that its code starts `padding` bytes later.
fn link_after(build: &Build, padding: u32, rival: usize, object: &Path, driver: &[PathBuf]) -> Outcome<PathBuf> {
    let filler = build.path(&format!("rival{rival}_after{padding}.s"));
    let text = format!(".text\n.p2align 6\n.skip {padding}\n.section .note.GNU-stack,\"\",@progbits\n");
    std::fs::write(&filler, text).map_err(|error| format!("cannot write {}: {error}", filler.display()))?;
    build.link(&[&[filler, object.into()], driver].concat())
}
