//! The local memory that a kernel needs for five uses of an aggregate, from irc and from clang's `-O3`.

use crate::irc;
use crate::nvidia::ptxas;
use regex::Regex;
use std::process::Command;

/// The name of each pair of files in `device/local_memory`, with what its kernel does to the aggregate.
pub const USES: [(&str, &str); 5] = [
    ("indexed", "indexed in the kernel"),
    ("inlined", "by value to an inlined helper that indexes it"),
    ("called", "by value to a function that is not inlined"),
    ("lent", "by address to an extern that does not write it"),
    ("temporary", "a 16-byte temporary to a function that is not inlined"),
];

/// In bytes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct LocalMemory {
    /// The largest local array in the PTX.
    pub depot: u64,
    /// The largest stack frame that `ptxas` reports.
    pub frame: u64,
}

fn source(name: &str, extension: &str) -> String {
    format!("{}/device/local_memory/{name}.{extension}", env!("CARGO_MANIFEST_DIR"))
}

pub fn with_irc(name: &str) -> LocalMemory {
    measure(irc().args(["lower", "--device=nvptx64", "--side=device", "--emit=asm", &source(name, "ir")]))
}

pub fn with_clang(name: &str) -> LocalMemory {
    let flags = ["--cuda-device-only", "--cuda-gpu-arch=sm_70", "--cuda-feature=+ptx81", "-nocudainc", "-nocudalib"];
    measure(Command::new("clang-22").args(flags).args(["-fgpu-rdc", "-w", "-O3", "-S", "-o", "-", &source(name, "cu")]))
}

fn measure(compiler: &mut Command) -> LocalMemory {
    let output = compiler.output().unwrap_or_else(|error| panic!("{compiler:?}: {error}"));
    assert!(output.status.success(), "{compiler:?}: {}", String::from_utf8_lossy(&output.stderr));
    let ptx = String::from_utf8_lossy(&output.stdout);
    let largest = |pattern, text: &str| {
        let sizes = Regex::new(pattern).expect("the pattern is valid");
        sizes.captures_iter(text).filter_map(|found| found[1].parse().ok()).max()
    };
    let report = ptxas(&ptx, "sm_70").unwrap_or_else(|error| panic!("{error}"));
    LocalMemory {
        depot: largest(r"__local_depot\d+\[(\d+)\]", &ptx).unwrap_or(0),
        frame: largest(r"(\d+) bytes stack frame", &report).expect("ptxas reports a frame"),
    }
}
