//! `irc lower`.

use crate::explaining::Explaining;
use crate::flags::{Input, Lowering, Optimizing, Output, words};
use crate::native::{Emit, Native};
use crate::report::{Outcome, Status, say};
use irc::Severity;
use irc::ir::{Keyword, Side};
use irc::lower::{legalize, validate};
use std::io;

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
    /// Run @main before and after legalization; if they differ, name the pass that is the cause
    #[arg(long, hide_short_help = true)]
    check: bool,
    #[command(flatten)]
    opt: Optimizing,
    #[command(flatten)]
    lowering: Lowering,
    #[command(flatten)]
    explaining: Explaining,
}

impl Lower {
    pub fn run(mut self) -> Outcome {
        self.explaining.questions.give_back_file(&mut self.input.files);
        Explaining::reporting(self.explaining.json, self.answer())
    }

    fn answer(&self) -> Outcome {
        let (explaining, options) = (&self.explaining, self.lowering.options(&self.input, &self.opt, self.side)?);
        let (optimizing, remarks) = (self.opt.options(&self.input)?, self.opt.remarks());
        let module =
            &explaining.optimize(&self.input, optimizing, remarks, true, || Ok(options.clone()))?.result.module;
        if module.has_device_code() {
            let found = validate(module, &options);
            say(&explaining
                .format(&io::stderr())
                .diagnostics(found.iter().filter(|it| it.severity == Severity::Warning)));
        }
        let (native, watched) = (Native { module, options }, explaining.questions.after_legalizing());
        if !watched.is_empty() {
            let show = |pass, module| say(&format!("// after {pass}\n{}\n", irc::print(&module)));
            legalize(native.module, &native.options, &watched, show)?;
        }
        if self.check {
            irc::explain::check_legalization(native.module, &native.options, irc::Limits::RUN)?;
            say(if explaining.json {
                ""
            } else {
                "checked: the program does the same before and after legalization\n"
            });
        }
        if explaining.quiet { Ok(Status::DONE) } else { self.output.write(native.lower(self.emit)?) }
    }
}
