//! What `irc opt` and `irc lower` share: optimizing while watching, and answering questions about that.

use crate::files::{self, Mode};
use crate::flags::Input;
use crate::guard::guarded;
use crate::questions::{self, Questions};
use crate::report::{Failure, colour, say};
use irc::explain::{self, Format, PageOptions, Question};
use irc::lower::{self, Llvm, LowerOptions};
use irc::{Module, Optimized, Options, Record, Topic, Watch};
use std::io;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(next_help_heading = "Explaining")]
pub struct Explaining {
    /// Leave out the result, and write the answers to standard output
    #[arg(short, long, conflicts_with = "path")]
    pub quiet: bool,
    /// Write the answers and the errors as JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub questions: Questions,
    /// Write a page with every stage from the source to machine code, the control flow, the remarks and the rewrites
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the e-graphs as Graphviz
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    egraph: Option<PathBuf>,
}

/// The modules are leaked, because the process is about to end and freeing a large one takes time.
pub struct Explained {
    pub source: &'static Module,
    pub result: &'static Optimized,
    /// The functions that the output is narrowed to, if any.
    pub functions: Vec<String>,
}

impl Explaining {
    pub fn format(&self, stream: &impl io::IsTerminal) -> Format {
        if self.json { Format::JsonLines } else { Format::Text(colour(stream)) }
    }

    /// Has a command's errors written in the format that was asked for.
    pub fn reporting<T>(json: bool, outcome: Result<T, Failure>) -> Result<T, Failure> {
        outcome.map_err(|failure| if json { Failure::AsJson(failure.into()) } else { failure })
    }

    /// Reads the input, optimizes it, and writes the answers. `lowering` is asked for only if an answer needs it. With
    /// `will_lower`, the remarks include those of legalization.
    pub fn optimize(
        &self,
        input: &Input,
        mut options: Options,
        remarks: Option<Question>,
        will_lower: bool,
        lowering: impl Fn() -> Result<LowerOptions, Failure>,
    ) -> Result<Explained, Failure> {
        self.refuse_to_overwrite(input)?;
        let source: &Module = Box::leak(Box::new(input.module(options.opt.jobs)?));
        let (functions, questions) = self.questions.settle(source, remarks)?;
        let topics = questions.iter().flat_map(|question| question.topics()).copied();
        let topics = topics.chain(self.html.iter().flat_map(|_| explain::PAGE_TOPICS).copied());
        options.opt.watch = Watch::new(topics.chain(self.egraph.as_ref().map(|_| Topic::EGraphs))).only_in(&functions);
        let result = Box::leak(Box::new(guarded(source, &options, irc::optimize)?));
        let page = self.html.as_ref().map(|_| lowering().map(|lowering| page(input, result, lowering))).transpose()?;

        let is_about_kernels = |question: &Question| {
            matches!(question, Question::WhyNot(Some(_)))
                || (will_lower && matches!(question, Question::Remarks(_) | Question::WhyNot(_)))
        };
        if result.module.has_device_code() && questions.iter().any(is_about_kernels) {
            // If this fails, so does lowering itself, which then says why.
            let legalized = lower::legalize(&result.module, &lowering()?, &[], |_, _| {});
            result.records.extend(legalized.into_iter().flat_map(|it| it.remarks).map(Record::Remark));
        }
        let format = if self.quiet { self.format(&io::stdout()) } else { self.format(&io::stderr()) };
        let answers = questions.iter().map(|question| question.answer(&result.records, format));
        let mut answers: Vec<String> = answers.collect::<Result<_, _>>().map_err(Failure::usage)?;
        answers.retain(|answer| !answer.is_empty());
        let answers = answers.join(if self.json { "" } else { "\n" });
        let absent = questions::absent(source, result, &functions)?;
        let warnings = result.warnings.iter().chain(absent.iter().filter(|_| !self.quiet || answers.is_empty()));
        say(&self.format(&io::stderr()).diagnostics(warnings));
        if self.quiet {
            files::write(Path::new("-"), answers.as_bytes(), Mode::Data)?
        } else {
            say(&answers)
        }

        if let Some((path, page)) = self.html.as_ref().zip(page) {
            files::write(path, page.as_bytes(), Mode::Data)?;
        }
        if let Some(path) = &self.egraph {
            files::write(path, explain::graphviz(&result.records).as_bytes(), Mode::Data)?;
        }
        Ok(Explained { source, result, functions })
    }

    /// `--html a.ir b.ir` is an easy slip, and would cost the user `a.ir`.
    fn refuse_to_overwrite(&self, input: &Input) -> Result<(), Failure> {
        let is_input = |path: &Path| {
            let is_same = |input: &PathBuf| path.canonicalize().is_ok_and(|own| input.canonicalize().ok() == Some(own));
            !files::is_stream(path) && input.files.iter().any(is_same)
        };
        let is_module =
            |path: &Path| path.extension().is_some_and(|extension| extension == "ir") || crate::clang::is_foreign(path);
        match self.html.iter().chain(&self.egraph).find(|path| is_input(path) || is_module(path)) {
            Some(path) => Err(Failure::Usage(format!(
                "{} is a module; --html and --egraph each take the name of a file to write",
                path.display()
            ))),
            None => Ok(()),
        }
    }
}

fn page(input: &Input, result: &Optimized, lowering: LowerOptions) -> String {
    let mut options = PageOptions::default();
    // A module may name any file as its source, and pages are passed on. So only the command's own inputs are shown.
    options.sources =
        input.files.iter().filter(|path| !files::is_stream(path)).filter_map(|path| files::read(path).ok()).collect();
    (options.lowering, options.llvm) = (Some(lowering), Llvm::load().ok());
    let names: Vec<_> = input.files.iter().flat_map(|file| file.file_name()?.to_str()).collect();
    explain::page_with(&names.join(", "), result, &options)
}
