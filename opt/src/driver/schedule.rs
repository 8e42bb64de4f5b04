//! The order in which functions are optimized: callees first, and in parallel where none calls another.
//!
//! Everything that the work on a function can see is fixed before its batch starts, and outcomes are merged in the
//! order of the batch. So the result does not depend on the number of threads.

use crate::options::Progress;
use crate::protocol::{Context, FunctionUnit, ModuleUnit, Phase, Staleness};
use irc_ir::{Arena, Effect, FuncId, Op, SideTables, Value};

/// The most functions that are worked on at once. It bounds the memory that their copies take.
const BATCH: usize = 256;
/// The effects of a call cycle are inferred again if one in this many of its members has changed.
const MEMBERS_PER_CHANGE: usize = 16;
/// A cycle with more members than this seldom gains an effect, so it is solved again only while most of it is being simplified.
const HUGE_CYCLE: usize = 100;
/// A function with more instructions than this counts as long.
const MANY_INSTRUCTIONS: usize = 100;

/// Runs `script` on each stale function that a root reaches, and refines its effects.
pub(super) fn bottom_up(unit: &mut ModuleUnit, script: impl Fn(&mut FunctionUnit, Staleness) + Sync) {
    unit.update_call_graph();
    let (functions, mut live) = (unit.live_functions(), unit.module.functions.table(false));
    functions.iter().for_each(|&id| live[id] = true);
    discount_dead_calls(unit.context_mut(), &live);
    let mut done = 0;
    for mut wave in unit.graph.waves() {
        let is_due = |&id: &FuncId| live[id] && unit.stale[id] != Staleness::Nothing;
        wave.retain(|&position| unit.graph.components[position].iter().any(is_due));
        let mut touched = Vec::from_iter(wave.iter().flat_map(|&position| &unit.graph.components[position]).copied());
        let due: Vec<FuncId> = touched.iter().copied().filter(is_due).collect();
        // The effects that are known stay true, so a large cycle is not solved again for a change in a few of its members.
        wave.retain(|&position| {
            let members = &unit.graph.components[position];
            let changed = members.iter().copied().filter(is_due).count();
            match members.len() {
                count @ ..=HUGE_CYCLE => count <= MEMBERS_PER_CHANGE * changed,
                count => count <= 2 * changed && unit.phase == Phase::Early,
            }
        });
        // In a cycle that is not solved again, the members that are not due keep their bodies and their effects.
        touched.retain(|id| is_due(id) || wave.binary_search(&unit.graph.component[*id]).is_ok());
        let before: Vec<_> = touched.iter().map(|&id| interface(unit, id)).collect();
        for batch in due.chunks(BATCH) {
            unit.options.progress.iter().for_each(|show| show(Progress { done, total: functions.len() }));
            run_batch(unit, batch, &script);
            batch.iter().for_each(|&id| unit.stale[id] = Staleness::Nothing);
            done += batch.len();
        }
        if unit.log.failure.is_some() {
            return;
        }
        if unit.phase != Phase::Early && unit.options.passes.is_none() {
            wave.retain(|&position| !unit.graph.components[position].iter().all(|&id| has_final_effects(unit, id)));
        }
        let Context { summaries, module, graph, threads, .. } = unit.context_mut();
        summaries.solve_wave(module, graph, &wave, threads);
        for (id, before) in touched.into_iter().zip(before) {
            unit.context_mut().update_facts(id);
            let staleness = match interface(unit, id) {
                (meaning, _) if meaning != before.0 => Staleness::Anything,
                (_, size) if size != before.1 => Staleness::Callees,
                _ => continue,
            };
            for caller in unit.graph.callers[id].clone() {
                if unit.graph.component[caller] != unit.graph.component[id] {
                    unit.stale[caller] = unit.stale[caller].max(staleness);
                }
            }
        }
    }
}

/// Whether a function that has had its last passes can keep its summary, which saves inferring that again. A long function can if
/// it is `nothrow` already, and plainly still has a side effect: any other effect that it might gain is of little use. One that
/// relies on a promise cannot, because the passes may have revealed that it breaks the promise.
fn has_final_effects(context: &Context, id: FuncId) -> bool {
    let (summary, body) = (&context.summaries[id], &context.module.functions[id].body);
    let is_shared = |address: Value| {
        let base = body.nearby_base_of(address);
        matches!(body[base].op, Op::Address(_)) || body.params().contains(&base)
    };
    let has_side_effect = |value: Value| match body[value].op {
        Op::Store => is_shared(body[value].args[0]),
        Op::Call(callee) => !context.summaries[callee].writes.only_arguments(),
        _ => false,
    };
    summary.has(Effect::Nothrow)
        && !summary.has(Effect::EffectFree)
        && summary.effects == summary.inferred
        && context.outline(id).size > MANY_INSTRUCTIONS
        && body.insts().any(has_side_effect)
}

/// Calls from dead functions must not keep the inliner from seeing that a function has only one caller.
fn discount_dead_calls(context: &mut Context, live: &Arena<FuncId, bool>) {
    let dead = context.module.functions.keys().filter(|&id| !live[id]);
    for callee in Vec::from_iter(dead.flat_map(|id| context.mentions(id).callees())) {
        context.graph.call_sites[callee] -= 1;
    }
}

/// The facts about a function that its callers' optimization depends on, and its rough size. When they change, the
/// callers are queued again.
fn interface(context: &Context, id: FuncId) -> (impl PartialEq + use<>, usize) {
    let (summary, size) = (&context.summaries[id], context.outline(id).size);
    ((summary.effects, summary.writes, context.facts[id].constant_result.is_some()), size / 8)
}

fn run_batch(unit: &mut ModuleUnit, batch: &[FuncId], script: &(impl Fn(&mut FunctionUnit, Staleness) + Sync)) {
    let run_alone = |unit: &mut ModuleUnit, id: FuncId| {
        let staleness = unit.stale[id];
        unit.with_function(id, |function| script(function, staleness));
    };
    if let &[only] = batch {
        return run_alone(unit, only);
    }
    batch.iter().for_each(|&id| unit.context_mut().evaluate_ahead(id));
    let tasks = Vec::from_iter(batch.iter().map(|&id| (id, unit.stale[id])));
    let attempts = unit.attempt_all(&tasks, |function, &staleness| script(function, staleness));
    unit.merge_all(batch.iter().copied().zip(attempts), run_alone);
}
