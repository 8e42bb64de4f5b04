//! `irc opt`.

use crate::explaining::{Explained, Explaining};
use crate::flags::{Input, Lowering, Optimizing, Output};
use crate::guard::guarded_announcing;
use crate::report::{Failure, Outcome, Status, say};
use irc::explain::{self, Comparison, Format};
use irc::ir::Side;
use irc::{Limits, Module, Options};
use std::io;
use std::path::Path;

/// Print the optimized module, and say why it changed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc opt program.ir -o optimized.ir
  irc opt --table gpu --remarks program.ir
  irc opt -q --func main --explain %sum program.ir
  irc opt -q --why-not @lookup program.ir
  irc opt -q --html program.html program.ir
  irc opt --check --rules mine.rules program.ir")]
pub struct Opt {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    /// Run @main before and after; if they differ, name the rewrite that is the cause
    #[arg(long)]
    check: bool,
    /// List the passes, and stop
    #[arg(long, hide_short_help = true)]
    list_passes: bool,
    /// List the rules, and stop
    #[arg(long, hide_short_help = true)]
    list_rules: bool,
    #[command(flatten)]
    opt: Optimizing,
    #[command(flatten)]
    explaining: Explaining,
}

impl Opt {
    pub fn run(mut self) -> Outcome {
        self.explaining.questions.give_back_file(&mut self.input.files);
        Explaining::reporting(self.explaining.json, self.answer())
    }

    fn answer(&self) -> Outcome {
        let (options, explaining) = (self.opt.options(&self.input)?, &self.explaining);
        if self.list_passes || self.list_rules {
            let is_plain = self.output.path != Path::new("-") && !explaining.json;
            let format = if is_plain { Format::Text(irc::Colour::Off) } else { explaining.format(&io::stdout()) };
            let passes = self.list_passes.then(|| explain::list_passes(format));
            let rules = self.list_rules.then(|| explain::list_rules(&options.opt.rules, format));
            return self.output.write(passes.into_iter().chain(rules).collect::<String>());
        }
        if let Some(pass) = explaining.questions.after_legalizing().first() {
            return Err(Failure::Usage(format!("`{pass}` is a pass of legalization, which only `irc lower` runs")));
        }
        let lowering = || Lowering::default().options(&self.input, &self.opt, Side::Host);
        let Explained { source, result, functions } =
            explaining.optimize(&self.input, options.clone(), self.opt.remarks(), false, lowering)?;
        if let Some(status) = self.check.then(|| self.compare(source, &options)).transpose()?.flatten() {
            return Ok(status);
        }
        match () {
            _ if explaining.quiet => Ok(Status::DONE),
            _ if functions.is_empty() => self.output.write(irc::print_with_jobs(&result.module, self.opt.jobs)),
            _ => self.output.write(irc::print_functions(&result.module, &functions)),
        }
    }

    /// Compares the program before and after optimizing, and gives the exit status if they differ.
    fn compare(&self, source: &Module, options: &Options) -> Result<Option<Status>, Failure> {
        let format = self.explaining.format(&io::stderr());
        let comparison = guarded_announcing(source, options, |announce| {
            announce("running the program before and after optimizing".into());
            let progress = |steps| announce(format!("bisecting: {steps} steps are still suspect"));
            explain::bisect(source, options, Limits::RUN, progress)
        });
        Ok(match comparison? {
            Comparison::Same => {
                say(if self.explaining.json {
                    ""
                } else {
                    "checked: the program does the same before and after optimizing\n"
                });
                None
            }
            Comparison::Undecided(mut diagnostics) => {
                let last =
                    diagnostics.pop().map(|stop| stop.note("it does that as written, so --check cannot compare"));
                say(&format.diagnostics(diagnostics.iter().chain(&last)));
                Some(Status::STOPPED)
            }
            Comparison::Different(culprit) => {
                say(&culprit.describe(format));
                Some(Status::REFUSED)
            }
        })
    }
}
