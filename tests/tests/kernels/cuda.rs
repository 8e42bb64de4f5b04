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

#[test]
#[ignore = "needs LLVM and a C linker"]
fn failures_on_the_stand_in_are_explained() {
    passes(Some(stand_in().path()), |suite| suite.add_failures(&[]));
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
    passes(None, |suite| suite.add_all(&[]));
}
