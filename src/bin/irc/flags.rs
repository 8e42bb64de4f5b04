//! The flags that several commands share. Those marked `hide_short_help` show in `irc help` alone.

use crate::clang::{Clang, is_foreign};
use crate::files::{self, Mode};
use crate::guard::guarded;
use crate::report::{Failure, Outcome, Status, colour, report, say};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use irc::explain::{Format, Question, RemarkSort};
use irc::ir::{Abi, Keyword};
use irc::lower::Collection;
use irc::{Costs, Device, Diagnostic, EvalMode, Extraction, Host, Level, Module, Options, Pass, RuleSet, Watch};
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Accepts the words of a keyword enum, and suggests one for a misspelling.
macro_rules! words {
    ($type:ty) => {
        words!($type, |choice: &$type| clap::builder::PossibleValue::new(choice.word()))
    };
    ($type:ty, $value:expr) => {
        clap::builder::TypedValueParser::try_map(
            clap::builder::PossibleValuesParser::new(<$type>::ALL.iter().map($value)),
            |word| <$type>::from_word(&word).ok_or("unknown word"),
        )
    };
}
pub(crate) use words;

fn pass_parser() -> impl TypedValueParser<Value = Pass> {
    let values = Pass::ALL.iter().map(|pass| PossibleValue::new(pass.name()).help(pass.summary()));
    PossibleValuesParser::new(values).try_map(|name| Pass::from_name(&name).ok_or("unknown pass"))
}

/// Ends the heading of the flags that come before it.
#[derive(Args)]
#[command(next_help_heading = None::<&str>)]
struct NoFlags {}

#[derive(Args)]
pub struct Input {
    /// The files of the module; - is standard input, and .c, .cpp, .cu and .ll files are imported
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The table that host code is compiled under
    #[arg(long, value_name = "NAME")]
    pub table: Option<String>,
    /// What runs kernels, which also picks their table
    #[arg(long, value_parser = words!(Device), default_value_t)]
    pub device: Device,
    /// Compile as if no effect were promised
    #[arg(long, hide_short_help = true)]
    ignore_promises: bool,
    /// The arguments of @main, where the command runs it
    #[arg(last = true, value_name = "ARGS", hide_short_help = true)]
    pub arguments: Vec<std::ffi::OsString>,
    #[command(flatten)]
    clang: Clang,
    #[command(flatten)]
    _own_heading: NoFlags,
}

impl Input {
    pub fn module(&self, jobs: Option<NonZeroUsize>) -> Result<Module, Failure> {
        if self.files.is_empty() {
            return Err(Failure::Usage("no input file is named; - is standard input".into()));
        }
        let (foreign, own): (Vec<_>, Vec<_>) = self.files.iter().partition(|path| is_foreign(path));
        let mut sources = own.iter().map(|path| files::read(path)).collect::<Result<Vec<_>, _>>()?;
        if !foreign.is_empty() {
            let imported = self.clang.import(&foreign)?;
            if sources.is_empty() {
                return Ok(imported);
            }
            sources.push(irc::Source::new("<imported>", irc::print(&imported)));
        }
        Ok(irc::parse_with_jobs(&sources, jobs)?)
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        (options.tables.table, options.tables.device) = (self.table.clone(), self.device);
        options.ignore_promises = self.ignore_promises;
        options.environment.arguments = self.arguments.clone();
        options.environment.read_file = Some(files::reader_for_programs());
        options
    }
}

#[derive(Args)]
pub struct Output {
    /// Write to this file rather than to standard output
    #[arg(short = 'o', value_name = "FILE", default_value = "-", hide_default_value = true)]
    pub path: PathBuf,
}

impl Output {
    pub fn write(&self, result: impl AsRef<[u8]>) -> Outcome {
        files::write(&self.path, result.as_ref(), Mode::Data).map(|()| Status::DONE)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Optimizing")]
pub struct Optimizing {
    /// 0 only resolves calls; 3 adds equality saturation
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3), default_value_t = 2, overrides_with = "level")]
    level: u8,
    /// Which calls with constant arguments are run at compile time
    #[arg(long, value_parser = words!(EvalMode), default_value_t, overrides_with = "eval")]
    eval: EvalMode,
    /// How many instructions each evaluated call may take
    #[arg(hide_short_help = true)]
    #[arg(long, value_name = "STEPS", default_value_t = irc::Limits::EVALUATION.fuel, overrides_with = "fuel")]
    fuel: u64,
    /// Run just these passes, in this order
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', hide_short_help = true)]
    #[arg(value_parser = pass_parser())]
    passes: Option<Vec<Pass>>,
    /// Say what became of each call, and why
    #[arg(long, value_name = "SORTS", value_parser = words!(RemarkSort), value_delimiter = ',')]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "applied,missed")]
    remarks: Vec<RemarkSort>,
    /// Add the rewrite rules of a file, which are trusted
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    rules: Vec<PathBuf>,
    /// Leave out these rules; `irc opt --list-rules` has their names
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', hide_short_help = true)]
    disable_rule: Vec<String>,
    /// Optimize host and device code apart: fuse no launches, remove no copies, specialise no kernels
    #[arg(long, hide_short_help = true)]
    pub no_boundary: bool,
    /// How many threads read, optimize and compile; the result is the same for any number [default: one for each core]
    #[arg(short, long, value_name = "N", hide_short_help = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Verify each function after each pass
    #[arg(long, hide_short_help = true)]
    pub verify_each: bool,
    /// Which form to take from the e-graph
    #[arg(long, value_enum, default_value_t = Extract::Best, hide = true)]
    extract: Extract,
    /// Panic on weighing an instruction, to show what an internal error looks like
    #[arg(long, hide = true)]
    inject_fault: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Extract {
    Best,
    Worst,
}

impl Optimizing {
    pub fn options(&self, input: &Input) -> Result<Options, Failure> {
        let level = match self.level {
            0 => Level::Resolve,
            3 => Level::Saturate,
            _ => Level::Eager,
        };
        let mut options = input.options();
        let opt = &mut options.opt;
        opt.level = level;
        Optimizing { eval: opt.eval, fuel: opt.fuel, jobs: opt.jobs, verify_each: opt.verify_each, .. } = *self;
        opt.passes = self.passes.clone();
        opt.extraction = if self.extract == Extract::Worst { Extraction::Worst } else { Extraction::Best };
        opt.rules = self.rule_set()?;
        opt.watch = Watch::new(self.remarks().iter().flat_map(Question::topics).copied());
        opt.boundary = !self.no_boundary;
        if self.inject_fault {
            opt.costs = Costs::new(|_, _| panic!("a fault was injected"));
        }
        Ok(options)
    }

    pub fn runs_all_passes(&self) -> bool {
        self.level > 0 && self.passes.is_none()
    }

    fn rule_set(&self) -> Result<RuleSet, Failure> {
        let mut rules = RuleSet::default();
        for path in &self.rules {
            rules.add(&files::read(path)?)?;
        }
        let names = || rules.rules().map(|rule| &rule.name);
        if let Some(name) = self.disable_rule.iter().find(|&name| !names().any(|known| known == name)) {
            let error = Diagnostic::error(None, format!("there is no rule `{name}`")).suggest(name, names());
            return Err(Failure::usage(error.note("`irc opt --list-rules` lists them")));
        }
        if !self.disable_rule.is_empty() {
            rules.retain(|rule| !self.disable_rule.contains(&rule.name));
        }
        Ok(rules)
    }

    pub fn remarks(&self) -> Option<Question> {
        (!self.remarks.is_empty()).then(|| Question::Remarks(self.remarks.clone()))
    }

    /// Reads the input and optimizes it, and reports the warnings and remarks.
    pub fn apply(&self, input: &Input) -> Result<&'static Module, Failure> {
        // The module is leaked, because the process is about to end and freeing a large one takes time.
        let source = Box::leak(Box::new(input.module(self.jobs)?));
        let result = guarded(source, &self.options(input)?, irc::optimize)?;
        report(&result.warnings);
        if let Some(remarks) = self.remarks() {
            say(&remarks.answer(&result.records, Format::Text(colour(&std::io::stderr())))?);
        }
        Ok(Box::leak(Box::new(result.module)))
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LlvmPasses {
    /// Only those that do what irc has not done
    Short,
    /// Those of LLVM's -O2
    Full,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Lowering")]
pub struct Lowering {
    /// The machine that runs host code
    #[arg(long, value_parser = words!(Host), default_value_t)]
    pub target: Host,
    /// How functions with no abi(…) of their own pass aggregates
    #[arg(long, hide_short_help = true)]
    #[arg(value_parser = PossibleValuesParser::new(["direct", "byval"]).try_map(|word| Abi::from_word(&word).ok_or("unknown word")))]
    pub abi: Option<Abi>,
    /// What a throw does [default: exit if the module has @main, else return]
    #[arg(long, value_enum, hide_short_help = true)]
    pub on_throw: Option<OnThrow>,
    /// What frees objects; eager collects before every allocation, and hooks calls your own collector
    #[arg(long, value_parser = words!(Collection), default_value_t, hide_short_help = true)]
    pub collection: Collection,
    /// Which passes LLVM runs on the host's code [default: short, but full with -O0 or --passes]
    #[arg(long, value_enum, hide_short_help = true)]
    pub llvm_passes: Option<LlvmPasses>,
    /// Put a digest of the module into the device's private symbols, so that modules can be linked
    #[arg(long, hide_short_help = true)]
    pub rdc: bool,
    /// Write line tables, so that a debugger or a profiler shows the source's lines
    #[arg(short = 'g', long, hide_short_help = true)]
    pub line_tables: bool,
    #[command(flatten)]
    pub devices: Devices,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Lowering")]
pub struct Devices {
    /// The host's processor, as LLVM names it, or native [default: native for run, else the baseline]
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// The GPU [default: sm_70 or gfx90a]
    #[arg(long, value_name = "GPU")]
    pub arch: Option<String>,
    /// Link a library of LLVM bitcode or text, such as libdevice, into the half that it is for
    #[arg(long, value_name = "LIBRARY")]
    pub link: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OnThrow {
    /// End the process with status 3
    Exit,
    /// Return to the caller, who asks irc_take_thrown
    Return,
}
