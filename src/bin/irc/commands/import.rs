//! `irc import`.

use crate::clang::Clang;
use crate::flags::Output;
use crate::report::Outcome;

/// Translate C, C++ and CUDA, or the LLVM IR that clang emits for them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc import code.ll -o code.ir
  irc import host.ll device.ll helpers.ll -o program.ir
  clang -S -emit-llvm code.c -o - | irc import - | irc opt -")]
pub struct Import {
    /// The files, which become one module; - is LLVM IR on standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<std::path::PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    clang: Clang,
}

impl Import {
    pub fn run(self) -> Outcome {
        self.output.write(irc::print(&self.clang.import(&Vec::from_iter(&self.files))?))
    }
}
