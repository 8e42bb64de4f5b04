//! The order of the passes.

use crate::boundary::{has_two_sides, inherit_names};
use crate::context::Context;
use crate::module::{collect_garbage, live_functions};
use crate::{AsWritten, Level, OptOptions, Pass, Remark};
use irc_analysis::{CallGraph, Promises, Summaries, broken_promises};
use irc_ir::{Body, Diagnostic, FuncId, Module, OrderedSet, Severity};

/// How often the passes that feed each other may go round, for one function and for the module.
const FUNCTION_ROUNDS: usize = 10;
const MODULE_ROUNDS: usize = 6;
/// The size from which a function's rounds end as soon as they gain little.
const LARGE: usize = 250;

/// The result of [`optimize`].
pub struct Optimized {
    /// It has only what its roots reach, and each function promises the effects that it is known to have.
    pub module: Module,
    /// In the order of the source, and only if they were asked for.
    pub remarks: Vec<Remark>,
    pub warnings: Vec<Diagnostic>,
    /// How often each rule fired, in the order of [`crate::RuleSet::rules`].
    pub rules_fired: Vec<u64>,
}

/// Optimizes a module. The errors are calls that had to fold and did not.
pub fn optimize(mut input: AsWritten, options: &OptOptions) -> Result<Optimized, Vec<Diagnostic>> {
    const MOST_ATTEMPTS: usize = 8;
    let mut warnings = Vec::new();
    for attempt in 1.. {
        let doubtful = |id: FuncId| {
            input.summaries[id].effects != input.summaries[id].inferred && !input.module.functions[id].is_extern()
        };
        let spare = (attempt < MOST_ATTEMPTS && input.module.functions.keys().any(doubtful)).then(|| input.clone());
        let AsWritten { mut module, summaries, weakened } = input;
        let mut context = Context::new(&mut module, summaries, weakened, options);
        run_passes(&mut context);
        // Evaluation believes what it sees. If that was a broken promise, all that followed from the promise is redone.
        if let Some(spare) = spare.filter(|_| !context.evaluations.contradicted.is_empty()) {
            input = without_promises(spare, &context.evaluations.contradicted, &mut warnings);
            continue;
        }
        let live = live_functions(context.module);
        let unfolded = if options.level == Level::Resolve { Vec::new() } else { context.report_remaining(&live) };
        if let Some(errors) = context.failure.or((!unfolded.is_empty()).then_some(unfolded)) {
            return Err(errors);
        }
        let (remarks, rules_fired, summaries) = (context.remarks.into_sorted(), context.fired, context.summaries);
        write_effects(&mut module, &summaries);
        collect_garbage(&mut module);
        return Ok(Optimized {
            module,
            remarks: if options.remarks { remarks } else { Vec::new() },
            warnings,
            rules_fired,
        });
    }
    Err(warnings)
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
    if let Some(passes) = &context.options.passes {
        context.is_late = true;
        for &pass in passes {
            context.stale = context.module.functions.table(true);
            if pass.is_for_module() {
                _ = context.run_on_module(pass)
            } else {
                bottom_up(context, |context, body| _ = context.run(pass, body))
            }
        }
        return;
    }
    if context.options.level == Level::Resolve {
        return;
    }
    bottom_up(context, simplify);
    settle(context, &[Pass::Globals, Pass::Arguments, Pass::Specialise]);
    if context.options.boundary && has_two_sides(context.module) {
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

/// Runs `passes` on each stale function that a root reaches, callees first, and refines its effects.
fn bottom_up(context: &mut Context, passes: impl Fn(&mut Context, &mut Body)) {
    let mut live = context.module.functions.table(false);
    live_functions(context.module).into_iter().for_each(|id| live[id] = true);
    context.graph = CallGraph::new(context.module);
    for id in context.module.functions.keys().filter(|&id| !live[id]) {
        let body = &context.module.functions[id].body;
        for value in body.insts() {
            if let irc_ir::Op::Call(callee) = body[value].op {
                context.graph.call_sites[callee] -= 1;
            }
        }
    }
    for position in 0..context.graph.components.len() {
        let component = context.graph.components[position].clone();
        let is_due =
            |context: &Context, id: FuncId| live[id] && context.stale[id] && !context.module.functions[id].is_extern();
        if !component.iter().any(|&id| is_due(context, id)) {
            continue;
        }
        let outline = |context: &Context, id: FuncId| {
            let summary = &context.summaries[id];
            (
                summary.effects,
                summary.writes,
                context.constant_results.contains_key(&id),
                context.module.functions[id].body.size() / 8,
            )
        };
        let before: Vec<_> = component.iter().map(|&id| outline(context, id)).collect();
        for &id in &component {
            if is_due(context, id) {
                context.with_body(id, &passes);
                context.stale[id] = false;
            }
        }
        context.refine(&component);
        for (&id, before) in component.iter().zip(before) {
            if outline(context, id) != before {
                let callers =
                    context.graph.callers[id].iter().filter(|&&caller| context.graph.component[caller] != position);
                callers.for_each(|&caller| context.stale[caller] = true);
            }
        }
    }
}

/// Folding, inlining and evaluation, until they have nothing more to give each other.
pub(crate) fn simplify(context: &mut Context, body: &mut Body) {
    for round in 0..FUNCTION_ROUNDS {
        // Rewriting comes before inlining, so that a call with constant arguments is evaluated rather than copied.
        let blocks = body.blocks.len();
        // The first round may find dead code that no pass has left: the input's own, or a call that can now go.
        let is_tidy = context.run(Pass::Rewrite, body) || (round == 0 && context.run(Pass::Tidy, body));
        let mut changed = is_tidy && body.blocks.len() != blocks;
        let size = body.size();
        let has_new_code = context.run(Pass::Inline, body) | context.run(Pass::Promote, body);
        changed |= has_new_code | context.run(Pass::Params, body) | context.run(Pass::Propagate, body);
        // These work better on code that has been rewritten, and cost more, so they wait for that.
        if !has_new_code || round == FUNCTION_ROUNDS / 2 {
            for pass in [Pass::Ranges, Pass::Loads, Pass::Stores, Pass::Thread, Pass::DeadLoops] {
                changed |= context.run(pass, body);
            }
        }
        // A large function nearly always has some small change left in it.
        if !changed || (!has_new_code && size > LARGE && size.abs_diff(body.size()) < size / 64) {
            break;
        }
    }
}

/// The passes that suit a function that will not be inlined any more.
fn finish(context: &mut Context, body: &mut Body) {
    context.run(Pass::ConstantFunction, body);
    if context.run(Pass::Inline, body) {
        simplify(context, body);
    }
    // Branches become selects only now, since a branch tells ranges and threading more than a select does.
    let mut changed = context.run(Pass::Select, body);
    // Once a loop is rotated its body is certain to run, so loads can be hoisted from it.
    if context.run(Pass::Rotate, body) {
        context.run(Pass::Ranges, body);
        changed = true;
    }
    changed |= context.run(Pass::Widen, body);
    changed |= context.run(Pass::Hoist, body);
    changed |= context.run(Pass::LoopMemory, body);
    changed |= context.run(Pass::Loads, body);
    if context.options.level == Level::Saturate {
        changed |= context.run(Pass::Saturate, body);
    }
    if changed || body.size() > LARGE {
        context.run(Pass::Rewrite, body);
    }
}
