//! `irc import`.

use crate::files;
use crate::flags::Output;
use crate::report::Outcome;

/// Translate the LLVM IR that clang emits for C
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc import code.ll -o code.ir
  clang -S -emit-llvm code.c -o - | irc import - | irc opt -")]
pub struct Import {
    /// The .ll file, or - for standard input
    file: std::path::PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Import {
    pub fn run(self) -> Outcome {
        self.output.write(irc::print(&irc::import(&files::read(&self.file)?)?))
    }
}
