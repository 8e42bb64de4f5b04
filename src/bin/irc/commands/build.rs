//! `irc build`.

use crate::files::{self, Mode};
use crate::flags::{Input, Lowering, Optimizing};
use crate::native::Native;
use crate::report::{Outcome, Status};

/// Make a native executable
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc build program.ir -o program
  irc build --device nvptx64 program.ir kernels.ir -o program")]
pub struct Build {
    #[command(flatten)]
    input: Input,
    /// The executable to write
    #[arg(short, value_name = "PROGRAM")]
    output: std::path::PathBuf,
    #[command(flatten)]
    opt: Optimizing,
    #[command(flatten)]
    lowering: Lowering,
}

impl Build {
    pub fn run(self) -> Outcome {
        let program = Native::new(&self.input, &self.opt, &self.lowering, irc::ir::Side::Host)?.build()?;
        files::write(&self.output, &program, Mode::Executable).map(|()| Status::DONE)
    }
}
