//! Real libraries compress 4 MB to the same bytes through irc as through clang alone, and get it back.

use irc_tests::c::{Build, Library, Outcome, kept_directory};

fn agrees(library: Library) -> Outcome<bool> {
    let (build, unit) = (Build::new(&kept_directory(library.name())), library.unit()?);
    let driver = library.driver(&build, &unit)?;
    let expected = build.output(&[build.clang_objects(&unit, "-O0")?, driver.clone()].concat())?;
    assert!(expected.len() > 1 << 20, "the driver writes what it has compressed");
    let object = build.irc_object(&build.import(&build.optimizable_llvm(&unit)?)?, &[])?;
    Ok(build.output(&[vec![object], driver].concat())? == expected)
}

fn assert_agrees(library: Library) {
    assert!(agrees(library).unwrap_or_else(|failure| panic!("{failure}")), "the compressed bytes differ");
}

#[test]
#[ignore = "needs clang-22, llvm-link-22 and llc-22"]
fn zlib() {
    assert_agrees(Library::Zlib);
}

#[test]
#[ignore = "needs clang-22, llvm-link-22 and llc-22"]
fn lz4() {
    assert_agrees(Library::Lz4);
}
