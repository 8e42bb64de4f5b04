//! Programs built for `nvptx64`, run against the stand-in driver in `cuda/`, or against NVIDIA's.

use irc_tests::case::answer;
use irc_tests::gpu_suite::{self, Suite, stand_in};
use std::path::Path;
use std::process::Command;

const THREW: i32 = 3;

fn passes(driver: Option<&Path>, fill: impl FnOnce(&mut Suite)) {
    let folder = tempfile::tempdir().unwrap();
    let mut suite = Suite::new(folder.path());
    fill(&mut suite);
    suite.finish();
    let (count, failures) = gpu_suite::run(folder.path(), driver);
    assert!(count > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "needs clang-22"]
fn the_stand_in_runs_what_clang_writes() {
    let driver = stand_in();
    passes(Some(driver.path()), |suite| suite.add_clang_programs(driver.path()));
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn programs_run_on_the_stand_in() {
    passes(Some(stand_in().path()), |suite| {
        suite.add_kernel_programs(&[]);
        suite.add_cases(&[]);
    });
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn arithmetic_on_the_stand_in_agrees_with_the_interpreter() {
    passes(Some(stand_in().path()), |suite| suite.add_every_operation(&[]));
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn random_kernels_run_on_the_stand_in() {
    passes(Some(stand_in().path()), |suite| suite.add_random_kernels(0..12, &[]));
}

/// Builds a program, lets `change` alter its bytes, and gives what it says when it has failed on the stand-in.
fn failure(text: &str, change: impl FnOnce(&mut [u8])) -> String {
    let driver = stand_in();
    assert_eq!(answer(driver.path(), &["build", "--device=nvptx64", "-", "-o", "program"], text).status, 0);
    let (program, mut bytes) = (driver.path().join("program"), std::fs::read(driver.path().join("program")).unwrap());
    change(&mut bytes);
    std::fs::write(&program, bytes).unwrap();
    let ran = Command::new("env").arg(program).env("LD_LIBRARY_PATH", driver.path()).output().unwrap();
    assert_eq!(ran.status.code(), Some(THREW));
    let said = String::from_utf8_lossy(&ran.stderr);
    said[said.find("uncaught throw").unwrap()..].into()
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_module_that_does_not_load_shows_the_drivers_log() {
    let text = "kernel fn @k() { entry: print 1 ret } fn @main() { entry: launch @k() grid 1 block 1 ret }";
    let said = failure(text, |bytes| {
        let at = bytes.windows(6).position(|window| window == b".entry").unwrap();
        bytes[at..at + 6].copy_from_slice(b".entrz");
    });
    assert!(said.contains("unknown directive `.entrz`"), "{said}");
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn lines_are_not_lost_in_silence() {
    let line = "x".repeat(10_000);
    let text = format!(
        r#"kernel fn @k() {{ entry: print "{line}" ret }} fn @main() {{ entry: launch @k() grid 15 block 1000 ret }}"#
    );
    assert!(failure(&text, |_| {}).contains("lines may be missing"));
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_recursion_that_is_too_deep_is_named() {
    let text = include_str!("../../device/recursion.ir").replace("= 200", "= 20000");
    assert!(failure(&text, |_| {}).contains("stack overflow"));
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_failed_copy_stops_its_callers() {
    let driver = stand_in();
    let text = r#"export global @nowhere: ptr
        fn @fetch(%to: ptr) noinline { entry: %from: ptr = load @nowhere  to_host %to, %from, 8  ret }
        fn @main() { entry: %slot: ptr = alloca i64  %p: ptr = device_alloc 8  launch @k(%p) grid 1 block 1
          print "before"  call @fetch(%slot)  %x: i64 = load %slot  print %x  ret }
        kernel fn @k(%p: ptr) { entry: store.volatile %p, 1  ret }"#;
    let flags = ["build", "--device=nvptx64", "--on-throw=return", "-", "-o", "program"];
    assert_eq!(answer(driver.path(), &flags, text).status, 0);
    let ran = Command::new(driver.path().join("program")).env("LD_LIBRARY_PATH", driver.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "before\n");
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_missing_gpu_or_driver_is_explained() {
    let driver = stand_in();
    let text = "kernel fn @k() { entry: print 1 ret } fn @main() { entry: launch @k() grid 1 block 1 ret }";
    assert_eq!(answer(driver.path(), &["build", "--device=nvptx64", "-", "-o", "program"], text).status, 0);
    let mut program = Command::new(driver.path().join("program"));
    let no_gpu = program.env("LD_LIBRARY_PATH", driver.path()).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    std::fs::write(driver.path().join("libcuda.so.1"), "").unwrap();
    for (output, words) in [(no_gpu, "no GPU"), (program.output().unwrap(), "no CUDA driver")] {
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(THREW) && said.contains(words), "{said}");
    }
}

#[test]
#[ignore = "needs NVIDIA's driver and a GPU"]
fn programs_run_on_a_real_gpu() {
    passes(None, |suite| {
        suite.add_kernel_programs(&[]);
        suite.add_cases(&[]);
        suite.add_every_operation(&[]);
        suite.add_math_library(&[]);
        suite.add_random_kernels(0..60, &[]);
        suite.add_clang_programs(stand_in().path());
    });
}
