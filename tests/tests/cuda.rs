//! Programs built for `nvptx64`, run against the stand-in driver in `cuda/`, or against NVIDIA's.

mod kernels_support;

use irc_tests::irc;
use kernels_support::{Expectation, every_operation, programs};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

const THREW: i32 = 3;

fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&output.stderr));
    output
}

/// A folder to build in, which may hold a driver that hides the system's.
struct Bench(TempDir);

impl Bench {
    fn with_system_driver() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_stand_in() -> Self {
        let mut cargo = Command::new(env!("CARGO"));
        let built =
            succeed(cargo.args(["build", "--package=irc-cuda-stand-in", "--message-format=json-render-diagnostics"]));
        let mut messages =
            serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>().flatten();
        let library = messages.find(|message| message["target"]["name"] == "cuda").expect("cargo names the library");
        let bench = Self::with_system_driver();
        std::fs::copy(library["filenames"][0].as_str().unwrap(), bench.path("libcuda.so.1")).unwrap();
        bench
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn command(&self, program: &str) -> Command {
        let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = [self.0.path().into()].into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(self.path(program));
        command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
        command
    }

    /// Gives the command that runs the program.
    fn build(&self, text: &str, flags: &[&str]) -> Command {
        std::fs::write(self.path("program.ir"), text).unwrap();
        succeed(
            irc().args(["build", "--device=nvptx64", "program.ir", "-o", "program"]).args(flags).current_dir(&self.0),
        );
        self.command("program")
    }

    fn run_programs(&self) {
        for (name, text) in programs("runs") {
            for flags in [&[][..], &["-O0", "--abi=byval"]] {
                let (output, expected) = (self.build(&text, flags).output().unwrap(), Expectation::of(&text));
                let said = String::from_utf8_lossy(&output.stderr);
                let status = if expected.said.is_empty() { 0 } else { THREW };
                assert_eq!(output.status.code(), Some(status), "{name} {flags:?}: {said}");
                assert_eq!(String::from_utf8_lossy(&output.stdout), expected.output, "{name} {flags:?}");
                assert!(expected.said.iter().all(|words| said.contains(words)), "{name} {flags:?}: {said}");
            }
        }
    }

    /// The programs that test native device code state no output, so the interpreter decides it.
    fn run_device_programs(&self) {
        let programs = [
            include_str!("../device/aggregates.ir"),
            include_str!("../device/many_blocks.ir"),
            include_str!("../device/scopes.ir"),
        ];
        for text in programs {
            let found = succeed(&mut self.build(text, &[])).stdout;
            assert_eq!(String::from_utf8_lossy(&found), kernels_support::run(&[text]).output);
        }
    }

    fn run_every_operation(&self) {
        let text = every_operation();
        let (found, expected) = (succeed(&mut self.build(&text, &[])).stdout, kernels_support::run(&[&text]).output);
        let found = String::from_utf8_lossy(&found);
        found.lines().zip(expected.lines()).for_each(|(found, expected)| assert_eq!(found, expected));
        assert_eq!(found.len(), expected.len());
    }

    /// `host.c` compares the results with the host's own, and checks the driver's answers to mistakes.
    fn run_kernels_from_clang(&self) {
        let clang = || {
            let mut clang = Command::new("clang-22");
            clang.arg("-ffp-contract=off").current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cuda/clang"));
            clang
        };
        succeed(
            clang()
                .args(["host.c", "-l:libcuda.so.1", "-lm", "-L"])
                .arg(self.0.path())
                .arg("-o")
                .arg(self.path("host")),
        );
        for level in ["-O0", "-O2"] {
            let flags =
                "-x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 --cuda-feature=+ptx81 -S";
            succeed(clang().args(flags.split(' ')).args([level, "kernels.cu", "-o"]).arg(self.path("kernels.ptx")));
            let output = succeed(self.command("host").stdin(File::open(self.path("kernels.ptx")).unwrap()));
            assert_eq!(String::from_utf8_lossy(&output.stdout), "device -3 1099511627776 0.10000000000000001 x\n");
        }
    }
}

#[test]
#[ignore = "needs clang-22"]
fn the_stand_in_runs_what_clang_writes() {
    Bench::with_stand_in().run_kernels_from_clang();
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn programs_run_on_the_stand_in() {
    let bench = Bench::with_stand_in();
    bench.run_programs();
    bench.run_device_programs();
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn arithmetic_on_the_stand_in_agrees_with_the_interpreter() {
    Bench::with_stand_in().run_every_operation();
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_missing_gpu_or_driver_is_explained() {
    let bench = Bench::with_stand_in();
    let mut program =
        bench.build("kernel fn @k() { entry: print 1 ret } fn @main() { entry: launch @k() grid 1 block 1 ret }", &[]);
    let no_gpu = program.env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    std::fs::write(bench.path("libcuda.so.1"), "").unwrap();
    for (output, words) in [(no_gpu, "no GPU"), (program.output().unwrap(), "no CUDA driver")] {
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(THREW) && said.contains(words), "{said}");
    }
}

#[test]
#[ignore = "needs NVIDIA's driver and a GPU"]
fn programs_run_on_a_real_gpu() {
    let bench = Bench::with_system_driver();
    bench.run_programs();
    bench.run_device_programs();
    bench.run_every_operation();
    bench.run_kernels_from_clang();
}
