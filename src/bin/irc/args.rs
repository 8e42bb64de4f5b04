//! The command line.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use irc::ir::{Abi, Device, Host, Side};
use irc::{EvalMode, Extraction, Level, OptOptions, Options, Pass, ResolveOptions, Topic, Watch};
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Accepts the words of a keyword enum, and suggests one for a misspelling.
macro_rules! words {
    ($type:ty) => {
        words!($type, |choice: &$type| PossibleValue::new(choice.word()))
    };
    ($type:ty, $value:expr) => {
        PossibleValuesParser::new(<$type>::ALL.iter().map($value))
            .try_map(|word| <$type>::from_word(&word).ok_or("unknown word"))
    };
}

#[derive(Parser)]
#[command(name = "irc", version, about = "A compiler middle-end with effects, overlay tables and an e-graph optimizer")]
#[command(after_help = "Examples:
  irc run program.ir
  irc opt --table gpu --remarks program.ir
  irc import code.ll | irc lower -")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Report what is wrong with a module; print nothing if all is well
    Check {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        opt: Optimizing,
        /// The GPU [default: sm_70 or gfx90a]
        #[arg(long, value_name = "GPU")]
        arch: Option<String>,
        /// Also run each consistent_overlay against the method it shadows
        #[arg(long)]
        overlays: bool,
    },
    /// Print a module in canonical form
    Fmt {
        /// The file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// Run @main
    Run {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        opt: Optimizing,
        #[command(flatten)]
        devices: Devices,
        /// Optimize, compile through LLVM and run that, rather than interpret
        #[arg(long)]
        native: bool,
        /// End standard error with a JSON line of counts
        #[arg(long, conflicts_with = "native")]
        stats: bool,
    },
    /// Show each instance's effects, and why it lacks the others
    Effects {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        opt: Optimizing,
        #[command(flatten)]
        output: Output,
        /// Write JSON
        #[arg(long)]
        json: bool,
        /// Show what this table changes, against --table; or with no name, what --table changes
        #[arg(long, value_name = "NAME", num_args = 0..=1)]
        compare_table: Option<Option<String>>,
    },
    /// Print the optimized module
    Opt {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        opt: Optimizing,
        #[command(flatten)]
        output: Output,
    },
    /// Optimize, and print LLVM IR or compile it
    Lower {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        opt: Optimizing,
        #[command(flatten)]
        lowering: Lowering,
        #[command(flatten)]
        output: Output,
        /// The half to write; for the cpu device, either holds both
        #[arg(long, value_parser = words!(Side), default_value_t)]
        side: Side,
        /// What to write
        #[arg(long, value_enum, default_value_t = Emit::Llvm)]
        emit: Emit,
    },
    /// Make a native executable
    Build {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        opt: Optimizing,
        #[command(flatten)]
        lowering: Lowering,
        /// The executable to write
        #[arg(short, value_name = "PROGRAM")]
        output: PathBuf,
    },
    /// Translate the LLVM IR that clang emits for C
    Import {
        /// The .ll file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        output: Output,
    },
}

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
    #[arg(long)]
    ignore_promises: bool,
}

#[derive(Args)]
pub struct Output {
    /// Write to this file rather than to standard output
    #[arg(short, value_name = "FILE")]
    pub output: Option<PathBuf>,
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
    #[arg(long, value_name = "STEPS", default_value_t = irc::Limits::EVALUATION.fuel, overrides_with = "fuel")]
    fuel: u64,
    /// Run just these passes, in this order
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    #[arg(value_parser = words!(Pass, |pass: &Pass| PossibleValue::new(pass.word()).help(pass.summary())))]
    passes: Option<Vec<Pass>>,
    /// Say on standard error which calls were evaluated, which were kept, and why
    #[arg(long)]
    remarks: bool,
    /// Optimize host and device code apart: fuse no launches, remove no copies, specialise no kernels
    #[arg(long)]
    no_boundary: bool,
    /// How many threads optimize; the result is the same for any number [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Verify each function after each pass
    #[arg(long)]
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

#[derive(Args, Default)]
#[command(next_help_heading = "Lowering")]
pub struct Lowering {
    /// The machine that runs host code
    #[arg(long, value_parser = words!(Host), default_value_t)]
    pub target: Host,
    /// How functions with no abi(…) of their own pass aggregates
    #[arg(long, value_parser = PossibleValuesParser::new(["direct", "byval"]).try_map(|word| Abi::from_word(&word).ok_or("unknown word")))]
    pub abi: Option<Abi>,
    /// What a throw does [default: exit if the module has @main, else return]
    #[arg(long, value_enum)]
    pub on_throw: Option<OnThrow>,
    /// Put a digest of the module into the device's private symbols, so that modules can be linked
    #[arg(long)]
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Emit {
    /// LLVM IR, before any LLVM pass
    Llvm,
    /// Assembly, through LLVM's -O2
    Asm,
    /// An object file, through LLVM's -O2
    Obj,
    /// JSON that describes the kernels and the device variables
    Manifest,
}

pub fn options(input: &Input, opt: &Optimizing) -> Options {
    let level = match opt.level {
        0 => Level::Resolve,
        3 => Level::Saturate,
        _ => Level::Eager,
    };
    let Optimizing { eval, fuel, remarks, jobs, verify_each, .. } = *opt;
    let extraction = if opt.extract == Extract::Worst { Extraction::Worst } else { Extraction::Best };
    Options {
        tables: ResolveOptions { table: input.table.clone(), device: input.device },
        arch: None,
        ignore_promises: input.ignore_promises,
        opt: OptOptions {
            level,
            eval,
            fuel,
            passes: opt.passes.clone(),
            extraction,
            watch: Watch::new(remarks.then_some(Topic::Remarks)),
            jobs,
            verify_each,
            boundary: !opt.no_boundary,
            ..OptOptions::default()
        },
    }
}
