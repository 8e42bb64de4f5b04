//! From OpenCL C, or from IR, to a shared library for this processor.

use super::fixture;
use super::source::{Argument, Kernel, Number};
use irc_tests::c::{Build, Outcome, Unit, kept_directory, run, stem};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What turns an imported C function into device code.
const EDITS: [(&str, &str); 3] = [
    (r"(?m)^export fn @k\(", "fn @body("),
    (r"(?m)^global ([^=\n]*[^=\s])( = .*)?$", "shared global $1"),
    // OpenCL C allows contraction by default, and the importer keeps no record of that.
    (r"= (fadd|fsub|fmul) ", "= $1.contract "),
];

pub fn build_of(name: &str) -> Build {
    Build::new(&kept_directory("bench").join("kernels").join(name))
}

/// A library that exports the kernel's launcher as `k`. As for an OpenCL runtime, the sizes and arguments are unknown.
pub fn kernel_library(source: &Path, kernel: &Kernel) -> Outcome<PathBuf> {
    let (build, header) = (build_of(stem(source)), fixture("opencl.h").display().to_string());
    let unit = Unit::file(source.into()).with_flags(["-xc", "-fno-math-errno", "-include", &header]);
    let imported = build.import(&build.optimizable_llvm(&unit)?)?;
    let mut text = fs::read_to_string(imported).map_err(|error| error.to_string())?;
    for (pattern, replacement) in EDITS {
        text = Regex::new(pattern).map_err(|error| error.to_string())?.replace_all(&text, replacement).into_owned();
    }
    let module = build.path("kernel.ir");
    fs::write(&module, text + &entry_point(kernel)).map_err(|error| error.to_string())?;
    library(&build, &[module, fixture("opencl.ir")])
}

fn entry_point(kernel: &Kernel) -> String {
    let types = kernel.arguments.iter().map(|argument| match argument {
        Argument::Buffer { .. } => "ptr",
        Argument::Scalar(Number::Int, _) => "i32",
        Argument::Scalar(Number::Float, _) => "f32",
    });
    let (parameters, names): (Vec<_>, Vec<_>) =
        types.enumerate().map(|(position, ty)| (format!("%{position}: {ty}"), format!("%{position}"))).unzip();
    let (parameters, names) = (parameters.join(", "), names.join(", "));
    format!("\nexport kernel fn @k({parameters}) {{\nentry:\n  call @body({names})\n  ret\n}}\n")
}

pub fn library(build: &Build, modules: &[PathBuf]) -> Outcome<PathBuf> {
    let (object, library) = (build.path("native.o"), build.path("native.so"));
    run(irc_tests::irc().args(["lower", "--cpu", "native", "--emit", "obj"]).args(modules).arg("-o").arg(&object))?;
    run(Command::new("clang-22").arg("-shared").arg(&object).args(["-lm", "-o"]).arg(&library))?;
    Ok(library)
}
