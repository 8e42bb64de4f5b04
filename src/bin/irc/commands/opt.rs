//! `irc opt`.

use crate::flags::{Input, Optimizing, Output};
use crate::report::Outcome;

/// Print the optimized module
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc opt program.ir -o optimized.ir
  irc opt --table gpu --remarks program.ir")]
pub struct Opt {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    opt: Optimizing,
}

impl Opt {
    pub fn run(self) -> Outcome {
        self.output.write(irc::print(self.opt.apply(&self.input)?))
    }
}
