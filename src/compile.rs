//! From a module as it was written to one that is checked, run or optimized.

use crate::Errors;
use crate::lower::{Library, Llvm, LowerOptions, validate};
use irc_analysis::{ResolveOptions, lint_overlays, resolve_on};
use irc_interp::{Ending, Environment, Limits, RunReport, StopKind};
use irc_ir::{Code, Diagnostic, EffectSet, Module, Opaque, Severity, Threads, catch_panic};
use irc_opt::{AsWritten, Level, OptOptions, Record, Remark};

/// How a module is compiled.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The tables in force.
    pub tables: ResolveOptions,
    /// The GPU whose limits [`check`] holds kernels to, if not the default one.
    pub arch: Option<String>,
    /// The libraries in which [`check`] looks for the `extern`s of a GPU's code.
    pub libraries: Vec<Library>,
    /// Tells [`check`] that a GPU's code is linked with other modules later, which may define its `extern`s.
    pub rdc: bool,
    /// Compile as if no function promised any effect, and no overlay were `consistent_overlay`.
    pub ignore_promises: bool,
    /// The optimizer's settings.
    pub opt: OptOptions,
    /// The arguments and the files that an interpreted program has.
    pub environment: Environment,
}

fn resolved(source: &Module, options: &Options, threads: &Threads) -> Result<Module, Errors> {
    let mut module = resolve_on(source, &options.tables, threads)?;
    for function in module.functions.values_mut().filter(|_| options.ignore_promises) {
        function.attributes.promises = EffectSet::NONE;
        (function.instance.consistent_overlay, function.instance.shadows) = (false, None);
    }
    Ok(module)
}

pub(crate) fn prepared(source: &Module, options: &Options) -> Result<AsWritten, Errors> {
    let threads = options.opt.threads();
    irc_opt::prepare(resolved(source, options, &threads)?, &options.opt, &threads)
}

/// Like `prepare`, but leaves the bodies as they are.
fn untouched(module: Module, options: &OptOptions, threads: &Threads) -> Result<AsWritten, Errors> {
    let mut prepared = irc_opt::prepare(module.clone(), options, threads)?;
    prepared.records.clear();
    for (function, original) in prepared.module.functions.values_mut().zip(Vec::from(module.functions)) {
        function.body = original.body;
    }
    Ok(prepared)
}

/// The result of [`optimize`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// It has only what its roots reach, and each function promises the effects that it is known to have.
    pub module: crate::Module,
    /// The promises that evaluation saw broken.
    pub warnings: Vec<Diagnostic>,
    /// What [`OptOptions::watch`] asked for.
    pub records: Vec<Record>,
}

impl Optimized {
    /// The remarks among the records.
    pub fn remarks(&self) -> impl Iterator<Item = &Remark> {
        self.records.iter().filter_map(Record::as_remark)
    }
}

/// Resolves the calls of a module, and optimizes what `@main` and the exports reach. This is `irc opt`.
///
/// ```
/// let text = "fn @square(%x: i64) -> i64 { entry: %y: i64 = mul %x, %x  ret %y }
///             fn @main() { entry: %n: i64 = call @square(7)  print %n  ret }";
/// let module = irc::parse(&[irc::Source::new("square.ir", text)])?;
/// let optimized = irc::optimize(&module, &irc::Options::default())?;
/// assert!(irc::print(&optimized.module).contains("print 49"));
/// # Ok::<(), irc::Errors>(())
/// ```
pub fn optimize(source: &crate::Module, options: &Options) -> Result<Optimized, Errors> {
    catch_panic("optimizing", || {
        let threads = options.opt.threads();
        let irc_opt::Optimized { module, warnings, records, .. } =
            optimize_resolved(resolved(source.inner(), options, &threads)?, &options.opt, &threads)?;
        Ok(Optimized { module: crate::Module::wrap(module), warnings, records })
    })
}

/// Runs each `consistent_overlay` and the method that it shadows on sample arguments, and reports where they differ.
pub fn check_overlays(source: &crate::Module) -> Vec<Diagnostic> {
    catch_panic("checking overlays", || Ok(irc_interp::check_overlays(source.inner())))
        .unwrap_or_else(|error| vec![error])
}

pub(crate) fn optimize_resolved(
    mut module: Module,
    options: &OptOptions,
    threads: &Threads,
) -> Result<irc_opt::Optimized, Errors> {
    refuse_low_level_forms(&module, threads)?;
    let is_by_hand = options.level == Level::Resolve || options.passes.is_some();
    if !is_by_hand {
        return irc_opt::optimize(irc_opt::prepare(module, options, threads)?, options, threads);
    }
    if module.functions.values().any(|function| function.body.has_handlers()) {
        irc_opt::lower_handlers(&mut module);
    }
    irc_opt::optimize(untouched(module, options, threads)?, options, threads)
}

/// The passes do not know the instructions that only legalization writes.
fn refuse_low_level_forms(module: &Module, threads: &Threads) -> Result<(), Errors> {
    let found = threads.map_bodies(module, |body| body.low_level_form().map(|(loc, word)| (body.origin(loc), word)));
    found.into_iter().flatten().next().map_or(Ok(()), |(loc, word)| {
        let error = module.error(
            Code::Unsupported,
            loc,
            format!("`{word}` belongs to legalized IR, which cannot be optimized"),
        );
        Err(error.note("`irc run` can interpret it").into())
    })
}

/// Finds every error that would make compiling a module fail. If there is none, gives the warnings. This is `irc check`.
pub fn check(source: &crate::Module, options: &Options) -> Result<Vec<Diagnostic>, Errors> {
    let optimized = optimize(source, options)?;
    let mut lowering = LowerOptions::default();
    Options { arch: lowering.arch, libraries: lowering.libraries, rdc: lowering.rdc, .. } = options.clone();
    lowering.device = options.tables.device;
    // Checking needs no LLVM, but one that is there must know a GPU that was asked for by name.
    if let (Ok(target), Some(Ok(llvm))) = (lowering.device_target(), lowering.arch.is_some().then(Llvm::load)) {
        llvm.supports(target).map_err(|error| Code::Llvm.error(None, error.to_string()))?;
    }
    let (errors, warnings): (Vec<_>, Vec<_>) =
        validate(&optimized.module, &lowering).into_iter().partition(|found| found.severity == Severity::Error);
    if errors.is_empty() {
        Ok([lint_overlays(source.inner()), optimized.warnings, warnings].concat())
    } else {
        Err(errors.into())
    }
}

/// What came of interpreting a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// How it ended, and what it used.
    pub report: RunReport,
    /// A warning for each read of unwritten memory; then, unless `@main` returned, what stopped it and the call stack.
    pub diagnostics: Vec<Diagnostic>,
}

/// Runs `@main` in the interpreter, unoptimized, and writes what it prints to `output`. This is `irc run`.
///
/// A throw or undefined behaviour is not an `Err`. The [`Run`] says how the program ended.
///
/// ```
/// let module = irc::parse(&[irc::Source::new("hello.ir", "fn @main() { entry: print 42  ret }")])?;
/// let mut output = Vec::new();
/// let run = irc::interpret(&module, &irc::Options::default(), irc::Limits::RUN, &mut output)?;
/// assert_eq!((run.report.ending, &output[..]), (irc::Ending::Returned(0), &b"42\n"[..]));
/// # Ok::<(), irc::Errors>(())
/// ```
pub fn interpret(
    source: &crate::Module,
    options: &Options,
    limits: Limits,
    output: &mut dyn std::io::Write,
) -> Result<Run, Errors> {
    catch_panic("interpreting", || {
        let threads = options.opt.threads();
        let module = untouched(resolved(source.inner(), options, &threads)?, &options.opt, &threads)?.module;
        let main = module.main().ok_or_else(|| Code::InvalidRequest.error(None, "there is no @main to run"))?;
        let report = irc_interp::run_with(&module, main, limits, &options.opt.externs, &options.environment, output);
        Ok(Run { diagnostics: describe_run(&module, &report), report })
    })
}

fn describe_run(module: &Module, report: &RunReport) -> Vec<Diagnostic> {
    let warn = |at: &irc_interp::StackEntry, what: &str| {
        Code::UnspecifiedValue.warning(module.sources.place(at.loc), format!("{} {what}", module.describe(at.function)))
    };
    let reads = report.unwritten_reads.iter().map(|at| warn(at, "reads memory that was never written"));
    let from_absent_lane =
        "shuffles from a lane that has returned or does not exist, and the unspecified value is used";
    let mut diagnostics: Vec<Diagnostic> =
        reads.chain(report.unspecified_shuffles.iter().map(|at| warn(at, from_absent_lane))).collect();
    if let Ending::Stopped(stop) = &report.ending {
        let place = stop.stack.iter().find_map(|entry| module.sources.place(entry.loc));
        let code = match stop.kind {
            StopKind::Threw(_) | StopKind::Aborted => Code::UncaughtThrow,
            StopKind::Undefined(_) => Code::UndefinedBehaviour,
            StopKind::BrokenPromise { .. } => Code::BrokenPromise,
            StopKind::OutOfFuel | StopKind::Limit(_) => Code::Limit,
            _ => Code::CannotInterpret,
        };
        let error =
            code.error(place, format!("the program {}", stop.kind.describe(module))).with_notes(stop.notes(module));
        diagnostics.push(match stop.kind {
            StopKind::NoBody(_) => {
                error.note("the interpreter has only a part of the C library: try `irc run --native`")
            }
            _ => error,
        });
    }
    diagnostics
}
