//! The flags that several commands share. Those marked `hide_short_help` show in `irc help` alone.

use crate::files::{self, Mode};
use crate::report::{Failure, Outcome, Status, report};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use irc::ir::{Abi, Device, Host};
use irc::{EvalMode, Extraction, Level, Module, OptOptions, Options, Pass, ResolveOptions, Topic, Watch};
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

#[derive(Args)]
pub struct Input {
    /// The files of the module; - is standard input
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
}

impl Input {
    pub fn module(&self) -> Result<Module, Failure> {
        files::read_module(&self.files)
    }

    pub fn options(&self) -> Options {
        let tables = ResolveOptions { table: self.table.clone(), device: self.device };
        Options { tables, ignore_promises: self.ignore_promises, ..Options::default() }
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
    #[arg(value_parser = words!(Pass, |pass: &Pass| PossibleValue::new(pass.word()).help(pass.summary())))]
    passes: Option<Vec<Pass>>,
    /// Say on standard error which calls were evaluated, which were kept, and why
    #[arg(long)]
    remarks: bool,
    /// Optimize host and device code apart: fuse no launches, remove no copies, specialise no kernels
    #[arg(long, hide_short_help = true)]
    no_boundary: bool,
    /// How many threads optimize; the result is the same for any number [default: one for each core]
    #[arg(short, long, value_name = "N", hide_short_help = true)]
    jobs: Option<NonZeroUsize>,
    /// Verify each function after each pass
    #[arg(long, hide_short_help = true)]
    verify_each: bool,
    /// Which form to take from the e-graph
    #[arg(long, value_enum, default_value_t = Extract::Best, hide = true)]
    extract: Extract,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Extract {
    Best,
    Worst,
}

impl Optimizing {
    pub fn options(&self, input: &Input) -> Options {
        let level = match self.level {
            0 => Level::Resolve,
            3 => Level::Saturate,
            _ => Level::Eager,
        };
        let Optimizing { eval, fuel, remarks, jobs, verify_each, .. } = *self;
        let opt = OptOptions {
            level,
            eval,
            fuel,
            passes: self.passes.clone(),
            extraction: if self.extract == Extract::Worst { Extraction::Worst } else { Extraction::Best },
            watch: Watch::new(remarks.then_some(Topic::Remarks)),
            jobs,
            verify_each,
            boundary: !self.no_boundary,
            ..OptOptions::default()
        };
        Options { opt, ..input.options() }
    }

    /// Reads the input and optimizes it, and reports the warnings and remarks.
    pub fn apply(&self, input: &Input) -> Result<&'static Module, Failure> {
        // The process is about to end, which is quicker than freeing a large module.
        let source = Box::leak(Box::new(input.module()?));
        let result = irc::optimize(source, &self.options(input))?;
        report(result.warnings.iter().chain(result.remarks().map(|remark| &remark.diagnostic)));
        Ok(Box::leak(Box::new(result.module)))
    }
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
    /// Put a digest of the module into the device's private symbols, so that modules can be linked
    #[arg(long, hide_short_help = true)]
    pub rdc: bool,
    #[command(flatten)]
    pub devices: Devices,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Lowering")]
pub struct Devices {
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
