//! `irc lower`.

use crate::flags::{Input, Lowering, Optimizing, Output, words};
use crate::native::{self, Emit};
use crate::report::Outcome;
use irc::ir::Side;

/// Optimize, and print LLVM IR or compile it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc lower program.ir --emit obj -o program.o
  irc lower kernels.ir --device nvptx64 --side device --emit asm")]
pub struct Lower {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    /// The half to write; for the cpu device, either holds both
    #[arg(long, value_parser = words!(Side), default_value_t)]
    side: Side,
    /// What to write
    #[arg(long, value_enum, default_value_t = Emit::Llvm)]
    emit: Emit,
    #[command(flatten)]
    opt: Optimizing,
    #[command(flatten)]
    lowering: Lowering,
}

impl Lower {
    pub fn run(self) -> Outcome {
        let module = self.opt.apply(&self.input)?;
        self.output.write(native::lower(module, self.input.device, &self.lowering, self.side, self.emit)?)
    }
}
