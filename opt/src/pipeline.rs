//! The order of the passes.

use crate::boundary::{has_two_sides, inherit_names};
use crate::context::Context;
use crate::driver::contain;
use crate::module::{collect_garbage, live_functions};
use crate::passes::updates_large_values;
use crate::records::Countdown;
use crate::schedule::bottom_up;
use crate::work::Work;
use crate::{AsWritten, Level, OptOptions, Pass, Record, Remark};
use irc_analysis::{Promises, Summaries, broken_promises};
use irc_ir::{Body, Diagnostic, Errors, FuncId, Module, Name, OrderedSet, Severity};

/// How often the passes that feed each other may go round, for one function and for the module.
const FUNCTION_ROUNDS: usize = 10;
const MODULE_ROUNDS: usize = 6;
/// The size from which a function's rounds end as soon as they gain little.
const LARGE: usize = 250;

/// The result of [`optimize`].
pub struct Optimized {
    /// It has only what its roots reach, and each function promises the effects that it is known to have.
    pub module: Module,
    /// The promises that were seen to be broken.
    pub warnings: Vec<Diagnostic>,
    /// What [`OptOptions::watch`] asked for.
    pub records: Vec<Record>,
    /// The `extern`s at which evaluation gave up, in order.
    #[doc(hidden)]
    pub wanted_bodies: Vec<Name>,
}

impl Optimized {
    /// The remarks among the records.
    pub fn remarks(&self) -> impl Iterator<Item = &Remark> {
        self.records.iter().filter_map(Record::as_remark)
    }
}

/// Optimizes a module. The errors are calls that had to fold and did not, or else [internal](Severity::Internal).
pub fn optimize(mut input: AsWritten, options: &OptOptions) -> Result<Optimized, Errors> {
    const MOST_ATTEMPTS: usize = 8;
    let (mut warnings, mut attempts) = (Vec::new(), 0);
    contain(move || {
        loop {
            let doubtful = |id: FuncId| {
                input.summaries[id].effects != input.summaries[id].inferred && !input.module.functions[id].is_extern()
            };
            attempts += 1;
            let spare =
                (attempts < MOST_ATTEMPTS && input.module.functions.keys().any(doubtful)).then(|| input.clone());
            let mut context = Context::new(input.module, input.summaries, input.weakened, options);
            context.log.records = input.records;
            run_passes(&mut context);
            // Evaluation believes what it sees. If that was a broken promise, all that followed from that is redone.
            match spare.filter(|_| !context.evaluations.contradicted.is_empty()) {
                Some(spare) => input = without_promises(spare, &context.evaluations.contradicted, &mut warnings),
                None => return conclude(context, warnings),
            }
        }
    })
}

fn conclude(mut context: Context, warnings: Vec<Diagnostic>) -> Result<Optimized, Errors> {
    context.log.failure.take().map_or(Ok(()), Err)?;
    if context.options.level != Level::Resolve {
        let unfolded = context.report_remaining(&live_functions(&context.module));
        if !unfolded.is_empty() && context.countdown.is_none() {
            return Err(unfolded.into());
        }
    }
    let wanted_bodies = context.evaluations.wanted_bodies(&context.module);
    let Context { mut module, summaries, log, options, countdown, .. } = context;
    let mut records = log.into_records(&module, &options);
    records.extend(countdown.and_then(Countdown::into_record));
    module.functions.values_mut().for_each(|function| function.body.unpin_labels());
    write_effects(&mut module, &summaries);
    collect_garbage(&mut module);
    Ok(Optimized { module, warnings, records, wanted_bodies })
}

fn without_promises(
    mut input: AsWritten,
    broken: &OrderedSet<(FuncId, irc_ir::Effect)>,
    warnings: &mut Vec<Diagnostic>,
) -> AsWritten {
    let module = &mut input.module;
    for &(id, effect) in broken {
        let function = &mut module.functions[id];
        function.attributes.promises = function.attributes.promises - effect;
        if effect != irc_ir::Effect::EffectFreeOnReturn {
            let message = format!("{} promises {effect}, but a call of it was seen to break that", module.describe(id));
            let warning = Diagnostic::new(Severity::Warning, module.sources.place(module.functions[id].loc), message);
            warnings.push(warning.note("the module is optimized without that promise"));
        }
    }
    AsWritten { summaries: Summaries::infer(&input.module, Promises::Trust), ..input }
}

fn write_effects(module: &mut Module, summaries: &Summaries) {
    // A promise need hold only for the calls that are made. A copy that is left for other calls must not be refused.
    for (id, effect, _) in broken_promises(module, summaries) {
        let promises = &mut module.functions[id].attributes.promises;
        *promises = (*promises & summaries[id].inferred) - effect;
    }
    for (id, function) in module.functions.keys().zip(module.functions.values_mut()) {
        function.attributes.convergent |= summaries[id].convergent;
    }
}

fn run_passes(context: &mut Context) {
    if let Some(passes) = context.options.passes.clone() {
        context.is_late = true;
        for pass in passes {
            context.stale = context.module.functions.table(true);
            if pass.is_for_module() {
                _ = context.run_on_module(pass)
            } else {
                bottom_up(context, |work, body| _ = work.run(pass, body))
            }
        }
        return;
    }
    if context.options.level == Level::Resolve {
        return;
    }
    bottom_up(context, simplify);
    settle(context, &[Pass::Globals, Pass::Arguments, Pass::Specialise]);
    if context.options.boundary && has_two_sides(&context.module) {
        cross_the_line(context);
    }
    context.is_late = true;
    context.stale = context.module.functions.table(true);
    bottom_up(context, finish);
    context.run_on_module(Pass::DeadArguments);
}

/// Runs passes over the module, and simplifies what they change, until they find nothing more. Returns whether they did.
fn settle(context: &mut Context, passes: &[Pass]) -> bool {
    let mut round = || {
        let changed = passes.iter().fold(false, |changed, &pass| context.run_on_module(pass) | changed);
        if changed {
            bottom_up(context, simplify);
        }
        changed
    };
    (0..MODULE_ROUNDS).take_while(|_| round()).count() > 0
}

/// What each side learns of the other gives the other more to learn, so these go round too.
fn cross_the_line(context: &mut Context) {
    use Pass::*;
    let facts = [Globals, Arguments, Specialise, DeviceVariables, LaunchConstants, KernelParameters];
    let stages: [&[Pass]; 4] = [&facts, &[Needless, MoveCopies], &[Fuse], &[DistinctBuffers]];
    let mut settle_all = |stages: &[&[Pass]]| stages.iter().fold(false, |any, stage| settle(context, stage) | any);
    for _ in 0..MODULE_ROUNDS {
        // The last two put branches between launches, which would keep them from being fused.
        if !settle_all(&stages) && !settle_all(&[&[Split, UniformWork]]) {
            break;
        }
    }
    if settle_all(&[&[Split, UniformWork]]) {
        settle_all(&stages);
    }
    settle_all(&[&[KernelParameters, UnusedBuffers]]);
    inherit_names(context);
}

/// Folding, inlining and evaluation, until they have nothing more to give each other.
fn simplify(work: &mut Work, body: &mut Body) {
    for round in 0..FUNCTION_ROUNDS {
        // Rewriting comes before inlining, so that a call with constant arguments is evaluated rather than copied.
        let blocks = body.blocks.len();
        // The first round may find dead code that no pass has left: the input's own, or a call that can now go.
        let is_tidy = work.run(Pass::Rewrite, body) || (round == 0 && work.run(Pass::Tidy, body));
        let mut changed = is_tidy && body.blocks.len() != blocks;
        let size = body.size();
        let has_new_code = work.run(Pass::Inline, body) | work.run(Pass::Promote, body);
        changed |= has_new_code | work.run(Pass::Params, body) | work.run(Pass::Propagate, body);
        // These work better on code that has been rewritten, and cost more, so they wait for that.
        if !has_new_code || round == FUNCTION_ROUNDS / 2 {
            for pass in [Pass::Ranges, Pass::Loads, Pass::Stores, Pass::Thread, Pass::DeadLoops] {
                changed |= work.run(pass, body);
            }
        }
        // A large function nearly always has some small change left in it.
        if !changed || (!has_new_code && size > LARGE && size.abs_diff(body.size()) < size / 64) {
            break;
        }
    }
}

/// The passes that suit a function that will not be inlined any more.
fn finish(work: &mut Work, body: &mut Body) {
    work.run(Pass::ConstantFunction, body);
    if work.run(Pass::Inline, body) {
        simplify(work, body);
    }
    // Branches become selects only now, since a branch tells ranges and threading more than a select does.
    let mut changed = work.run(Pass::Select, body);
    // Once a loop is rotated its body is certain to run, so loads can be hoisted from it.
    if work.run(Pass::Rotate, body) {
        work.run(Pass::Ranges, body);
        changed = true;
    }
    changed |= work.run(Pass::Widen, body);
    changed |= work.run(Pass::Hoist, body);
    changed |= work.run(Pass::LoopMemory, body);
    changed |= work.run(Pass::Loads, body);
    if work.options.level == Level::Saturate {
        changed |= work.run(Pass::Saturate, body);
    }
    if changed || body.size() > LARGE {
        work.run(Pass::Rewrite, body);
    }
    // Rewriting would undo this.
    if updates_large_values(&work.module.types, body) {
        work.run(Pass::Versions, body);
    }
}
