//! `irc opt`.

mod questions;

use crate::files::{self, Mode};
use crate::flags::{Input, Optimizing, Output};
use crate::guard::{guarded, guarded_announcing};
use crate::report::{Failure, Outcome, Status, colour, report, say};
use irc::explain::{self, Comparison, Format};
use irc::{Limits, Module, Options, Topic, Watch};
use questions::Questions;
use std::io;
use std::path::{Path, PathBuf};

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
    /// Leave out the module, and write the answers to standard output
    #[arg(short, long, conflicts_with = "path")]
    quiet: bool,
    /// Write the answers as JSON Lines
    #[arg(long)]
    json: bool,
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
    questions: Questions,
    /// Write a page with every stage, the control flow, the remarks and the rewrites
    #[arg(long, value_name = "FILE", help_heading = "Explaining")]
    html: Option<PathBuf>,
    /// Write the e-graphs as Graphviz
    #[arg(long, value_name = "FILE", help_heading = "Explaining", hide_short_help = true)]
    egraph: Option<PathBuf>,
}

impl Opt {
    pub fn run(mut self) -> Outcome {
        let mut options = self.opt.options(&self.input)?;
        if self.list_passes || self.list_rules {
            let format = if self.output.path == Path::new("-") { self.format(&io::stdout()) } else { self.plain() };
            let passes = self.list_passes.then(|| explain::list_passes(format));
            let rules = self.list_rules.then(|| explain::list_rules(&options.opt.rules, format));
            return self.output.write(passes.into_iter().chain(rules).collect::<String>());
        }
        self.questions.give_back_file(&mut self.input.files);
        self.refuse_to_overwrite_input()?;
        // The module is leaked, because the process is about to end and freeing a large one takes time.
        let source: &Module = Box::leak(Box::new(self.input.module()?));
        let (functions, questions) = self.questions.settle(source, self.opt.remarks())?;
        let topics = questions.iter().flat_map(|question| question.topics()).copied();
        let topics = topics.chain(self.html.iter().flat_map(|_| explain::PAGE_TOPICS).copied());
        options.opt.watch = Watch::new(topics.chain(self.egraph.as_ref().map(|_| Topic::EGraphs))).only_in(&functions);
        let result = &*Box::leak(Box::new(guarded(source, &options, irc::optimize)?));

        let format = if self.quiet { self.format(&io::stdout()) } else { self.format(&io::stderr()) };
        let answers = questions.iter().map(|question| question.answer(&result.records, format));
        let mut answers: Vec<String> = answers.collect::<Result<_, _>>().map_err(Failure::usage)?;
        answers.retain(|answer| !answer.is_empty());
        let answers = answers.join(if self.json { "" } else { "\n" });
        let absent = questions::absent(source, result, &functions)?;
        let warnings = result.warnings.iter().chain(absent.iter().filter(|_| !self.quiet || answers.is_empty()));
        say(&self.format(&io::stderr()).diagnostics(warnings));
        if self.quiet {
            _ = self.output.write(answers)?
        } else {
            say(&answers)
        }

        if let Some(path) = &self.html {
            let names: Vec<_> = self.input.files.iter().flat_map(|file| file.file_name()?.to_str()).collect();
            files::write(path, explain::page(&names.join(", "), result).as_bytes(), Mode::Data)?;
        }
        if let Some(path) = &self.egraph {
            files::write(path, explain::graphviz(&result.records).as_bytes(), Mode::Data)?;
        }
        if let Some(status) = self.check.then(|| self.compare(source, &options)).transpose()?.flatten() {
            return Ok(status);
        }
        match () {
            _ if self.quiet => Ok(Status::DONE),
            _ if functions.is_empty() => self.output.write(irc::print(&result.module)),
            _ => self.output.write(irc::print_functions(&result.module, &functions)),
        }
    }

    fn plain(&self) -> Format {
        if self.json { Format::JsonLines } else { Format::Text(irc::Colour::Off) }
    }

    fn format(&self, stream: &impl io::IsTerminal) -> Format {
        if self.json { Format::JsonLines } else { Format::Text(colour(stream)) }
    }

    /// `--html a.ir b.ir` is an easy slip, and would cost the user `a.ir`.
    fn refuse_to_overwrite_input(&self) -> Result<(), Failure> {
        let is_input = |path: &Path| {
            let is_same = |input: &PathBuf| path.canonicalize().is_ok_and(|own| input.canonicalize().ok() == Some(own));
            !files::is_stream(path) && self.input.files.iter().any(is_same)
        };
        let is_module = |path: &Path| path.extension().is_some_and(|extension| extension == "ir");
        match self.html.iter().chain(&self.egraph).find(|path| is_input(path) || is_module(path)) {
            Some(path) => Err(Failure::Usage(format!(
                "{} is a module; --html and --egraph each take the name of a file to write",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Compares the program before and after optimizing, and gives the exit status if they differ.
    fn compare(&self, source: &Module, options: &Options) -> Result<Option<Status>, Failure> {
        let format = self.format(&io::stderr());
        let comparison = guarded_announcing(source, options, |announce| {
            announce("running the program before and after optimizing".into());
            let progress = |steps| announce(format!("bisecting: {steps} steps are still suspect"));
            explain::bisect(source, options, Limits::RUN, progress)
        });
        Ok(match comparison? {
            Comparison::Same => {
                say(if self.json { "" } else { "checked: the program does the same before and after optimizing\n" });
                None
            }
            Comparison::Undecided(mut diagnostics) => {
                let last =
                    diagnostics.pop().map(|stop| stop.note("it does that as written, so --check cannot compare"));
                report(diagnostics.iter().chain(&last));
                Some(Status::STOPPED)
            }
            Comparison::Different(culprit) => {
                say(&culprit.describe(format));
                Some(Status::REFUSED)
            }
        })
    }
}
