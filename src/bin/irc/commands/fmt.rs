//! `irc fmt`.

use crate::files;
use crate::flags::Output;
use crate::report::Outcome;

/// Print a module in canonical form, without its comments
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc fmt program.ir
  irc fmt program.ir -o tidy.ir")]
pub struct Fmt {
    /// The file, or - for standard input
    file: std::path::PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Fmt {
    pub fn run(self) -> Outcome {
        self.output.write(irc::print(&files::read_module(&[self.file])?))
    }
}
