//! `irc lower`.

use crate::flags::{Input, Lowering, Optimizing, Output, words};
use crate::native::{Emit, Native};
use crate::report::{Outcome, say};
use clap::builder::PossibleValue;
use irc::ir::{Keyword, Side};
use irc::lower::{LegalizePass, legalize};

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
    /// Show the module after these passes of legalization
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', hide_short_help = true)]
    #[arg(value_parser = words!(LegalizePass, |pass: &LegalizePass| PossibleValue::new(pass.word()).help(pass.summary())))]
    print_after: Vec<LegalizePass>,
    /// Run @main before and after legalization; if they differ, name the pass that is the cause
    #[arg(long, hide_short_help = true)]
    check: bool,
    #[command(flatten)]
    opt: Optimizing,
    #[command(flatten)]
    lowering: Lowering,
}

impl Lower {
    pub fn run(self) -> Outcome {
        let native = Native::new(&self.input, &self.opt, &self.lowering, self.side)?;
        if !self.print_after.is_empty() {
            let show = |pass, module| say(&format!("// after {pass}\n{}\n", irc::print(&module)));
            legalize(native.module, &native.options, &self.print_after, show)?;
        }
        if self.check {
            irc::explain::check_legalization(native.module, &native.options, irc::Limits::RUN)?;
            say("checked: the program does the same before and after legalization\n");
        }
        self.output.write(native.lower(self.emit)?)
    }
}
