//! From a module as it was written to one that is checked, run or optimized.

use crate::Errors;
use irc_analysis::{Ending, Limits, ResolveOptions, RunReport, StopKind, lint_overlays, resolve};
use irc_ir::{Diagnostic, EffectSet, Function, Global, Module, Severity};
use irc_lower::{Library, Llvm, LowerOptions, validate};
use irc_opt::{AsWritten, Level, OptOptions, Optimized};

/// How a module is compiled.
#[derive(Clone, Default)]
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
}

fn resolved(source: &Module, options: &Options) -> Result<Module, Errors> {
    let mut module = resolve(source, &options.tables)?;
    for function in module.functions.values_mut().filter(|_| options.ignore_promises) {
        function.attributes.promises = EffectSet::NONE;
        (function.instance.consistent_overlay, function.instance.shadows) = (false, None);
    }
    Ok(module)
}

pub(crate) fn prepared(source: &Module, options: &Options) -> Result<AsWritten, Errors> {
    irc_opt::prepare(resolved(source, options)?, &options.opt)
}

/// Like `prepare`, but with every stack slot still in place.
fn untouched(module: Module, options: &OptOptions) -> Result<AsWritten, Errors> {
    let mut prepared = irc_opt::prepare(module.clone(), options)?;
    prepared.records.clear();
    for (function, original) in prepared.module.functions.values_mut().zip(Vec::from(module.functions)) {
        function.body = original.body;
    }
    Ok(prepared)
}

/// Resolves a module and optimizes what its roots reach.
pub fn optimize(source: &Module, options: &Options) -> Result<Optimized, Errors> {
    optimize_resolved(resolved(source, options)?, &options.opt)
}

pub(crate) fn optimize_resolved(module: Module, options: &OptOptions) -> Result<Optimized, Errors> {
    refuse_low_level_forms(&module)?;
    let is_by_hand = options.level == Level::Resolve || options.passes.is_some();
    let input = if is_by_hand { untouched(module, options) } else { irc_opt::prepare(module, options) };
    irc_opt::optimize(input?, options)
}

/// The passes take a throw to end the program, and a definition to be the only one.
fn refuse_low_level_forms(module: &Module) -> Result<(), Errors> {
    let in_function = |function: &Function| {
        let body = &function.body;
        function
            .attributes
            .weak
            .then_some((function.loc, "weak"))
            .or(body.low_level_form().map(|(loc, word)| (body.origin(loc), word)))
    };
    let in_global = |global: &Global| {
        let marks = [(global.weak, "weak"), (global.thread_local, "thread_local")];
        marks.into_iter().find(|mark| mark.0).map(|(_, word)| (global.loc, word))
    };
    let found = module.functions.values().find_map(in_function).or_else(|| module.globals.values().find_map(in_global));
    found.map_or(Ok(()), |(loc, word)| {
        let error = module.error(loc, format!("`{word}` belongs to legalized IR, which cannot be optimized"));
        Err(error.note("`irc run` can interpret it").into())
    })
}

/// Finds all that would make compiling a module fail. If nothing would, gives the warnings.
pub fn check(source: &Module, options: &Options) -> Result<Vec<Diagnostic>, Errors> {
    let optimized = optimize(source, options)?;
    let Options { arch, libraries, rdc, .. } = options.clone();
    let lowering = LowerOptions { device: options.tables.device, arch, libraries, rdc, ..LowerOptions::default() };
    // Checking needs no LLVM, but one that is there must know a GPU that was asked for by name.
    if let (Ok(target), Some(Ok(llvm))) = (lowering.device_target(), lowering.arch.is_some().then(Llvm::load)) {
        llvm.supports(target).map_err(|error| Diagnostic::error(None, error.to_string()))?;
    }
    let (errors, warnings): (Vec<_>, Vec<_>) =
        validate(&optimized.module, &lowering).into_iter().partition(|found| found.severity == Severity::Error);
    if errors.is_empty() {
        Ok([lint_overlays(source), optimized.warnings, warnings].concat())
    } else {
        Err(errors.into())
    }
}

/// What came of interpreting a program.
#[derive(Clone, Debug)]
pub struct Run {
    /// How it ended, and what it used.
    pub report: RunReport,
    /// A warning for each read of unwritten memory; then, unless `@main` returned, what stopped it and the call stack.
    pub diagnostics: Vec<Diagnostic>,
}

/// Runs `@main` in the interpreter, unoptimized, and writes what it prints to `output`.
pub fn interpret(
    source: &Module,
    options: &Options,
    limits: Limits,
    output: &mut dyn std::io::Write,
) -> Result<Run, Errors> {
    let module = untouched(resolved(source, options)?, &options.opt)?.module;
    let main = module.main().ok_or_else(|| vec![Diagnostic::error(None, "there is no @main to run")])?;
    let report = irc_analysis::run(&module, main, limits, output);
    let warn = |at: &irc_analysis::StackEntry, what: &str| {
        Diagnostic::new(
            Severity::Warning,
            module.sources.place(at.loc),
            format!("{} {what}", module.describe(at.function)),
        )
    };
    let reads = report.unwritten_reads.iter().map(|at| warn(at, "reads memory that was never written"));
    let from_absent_lane =
        "shuffles from a lane that has returned or does not exist, and the unspecified value is used";
    let mut diagnostics: Vec<Diagnostic> =
        reads.chain(report.unspecified_shuffles.iter().map(|at| warn(at, from_absent_lane))).collect();
    if let Ending::Stopped(stop) = &report.ending {
        let place = stop.stack.iter().find_map(|entry| module.sources.place(entry.loc));
        let error = Diagnostic {
            notes: stop.notes(&module),
            ..Diagnostic::error(place, format!("the program {}", stop.kind.describe(&module)))
        };
        let needs_library = matches!(stop.kind, StopKind::NoBody(_));
        diagnostics.push(if needs_library {
            error.note("only native code can call an `extern`: try `irc run --native`")
        } else {
            error
        });
    }
    Ok(Run { report, diagnostics })
}
