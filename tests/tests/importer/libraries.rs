//! Real libraries give the same output through irc as through clang alone.

use irc_tests::c::{Build, Library, Outcome, kept_directory};

fn agrees(library: Library) -> Outcome<bool> {
    let (build, unit) = (Build::new(&kept_directory(library.name())), library.unit()?);
    let driver = library.driver(&build, &unit)?;
    let expected = build.output(&[build.clang_objects(&unit, "-O0")?, driver.clone()].concat())?;
    assert!(expected.len() > 1 << 14, "the driver writes its results");
    let object = build.irc_compile(&build.import(&build.optimizable_llvm(&unit)?)?)?;
    Ok(build.output(&[vec![object], driver].concat())? == expected)
}

fn assert_agrees(library: Library) {
    assert!(agrees(library).unwrap_or_else(|failure| panic!("{failure}")), "the outputs differ");
}

#[test]
#[ignore = "needs clang-22 and llvm-link-22"]
fn zlib() {
    assert_agrees(Library::Zlib);
}

#[test]
#[ignore = "needs clang-22 and llvm-link-22"]
fn lz4() {
    assert_agrees(Library::Lz4);
}

#[test]
#[ignore = "needs clang-22 and llvm-link-22"]
fn sqlite() {
    assert_agrees(Library::Sqlite);
}
