//! `irc fmt`.

use crate::files;
use crate::flags::Output;
use crate::report::Outcome;

/// Print a module in canonical form, with its comments
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc fmt program.ir
  irc fmt program.ir -o program.ir")]
pub struct Fmt {
    /// The file, or - for standard input
    file: std::path::PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Fmt {
    pub fn run(self) -> Outcome {
        let formatted = irc::format(&files::read(&self.file)?)?;
        files::allow_replacing_inputs();
        self.output.write(formatted)
    }
}
