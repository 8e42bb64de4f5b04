//! C programs print the same through irc as through clang alone. Drop a file into `tests/c/programs`.

use irc_tests::c::{Build, Outcome, Unit, kept_directory, source, sources_in};
use std::path::PathBuf;

/// irc's objects for a unit: one unoptimized, from the input with the most in it to skip, and one optimized.
fn irc_objects(build: &Build, unit: &Unit) -> Outcome<[PathBuf; 2]> {
    let verbose = build.import(&build.llvm(unit, &["-g", "-fno-discard-value-names"])?)?;
    let optimizable = build.import(&build.optimizable_llvm(unit)?)?;
    Ok([build.llc(&build.lower(&verbose)?, "-O0")?, build.irc_object(&optimizable, &["--verify-each"])?])
}

/// Builds `unit` in every way, links it with `others`, and compares the outputs.
fn compare(build: &Build, unit: &Unit, others: &[PathBuf]) -> Outcome<()> {
    let output = |objects: &[PathBuf]| build.output(&[objects, others].concat());
    let expected = output(&build.clang_objects(unit, "-O0")?)?;
    assert!(!expected.is_empty(), "{} prints nothing", unit.name);
    for object in irc_objects(build, unit)? {
        let found = output(std::slice::from_ref(&object))?;
        if found != expected {
            let [found, expected] = [&found, &expected].map(|output| String::from_utf8_lossy(output));
            let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
            let (found, expected) = difference.unwrap_or((&found, &expected));
            return Err(format!(
                "{} prints\n  {found:.200}\nwhere clang's prints\n  {expected:.200}",
                object.display()
            ));
        }
    }
    Ok(())
}

fn assert_all_agree(outcomes: impl Iterator<Item = Outcome<()>>) {
    let failures: Vec<_> = outcomes.filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn programs_print_what_clangs_build_does() {
    let build = Build::new(&kept_directory("programs"));
    assert_all_agree(sources_in(&source("programs")).into_iter().map(|file| compare(&build, &Unit::file(file), &[])));
}

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn calls_cross_the_c_convention_in_both_directions() {
    assert_all_agree([("caller", "callee"), ("callee", "caller")].into_iter().map(|(own, other)| {
        let build = Build::new(&kept_directory(own));
        let [own, other] = [own, other].map(|name| Unit::file(source(&format!("abi/{name}.c"))));
        // Optimized code relies on narrow arguments having been extended.
        compare(&build, &own, &build.clang_objects(&other, "-O2")?)
    }));
}

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn loop_nests_compute_what_clangs_build_does() {
    let build = Build::new(&kept_directory("nests"));
    let driver = build.clang_objects(&Unit::file(source("measured/measure.c")), "-O2").unwrap();
    let nests = ["measured/nests", "measured/loops"].map(|folder| sources_in(&source(folder))).concat();
    assert_all_agree(nests.into_iter().map(|file| compare(&build, &Unit::file(file), &driver)));
}
