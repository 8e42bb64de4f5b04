//! The order in which functions are optimized: callees first, and in parallel where none calls another.
//!
//! Everything that the work on a function can see is fixed before its batch starts, and outcomes are merged in the
//! order of the batch. So the result does not depend on the number of threads.

use super::threads::Threads;
use crate::options::Progress;
use crate::protocol::{Context, FunctionUnit, ModuleUnit};
use irc_analysis::{CallGraph, Summaries};
use irc_ir::{Arena, FuncId, Module, Op, SideTables};

/// The most functions that are worked on at once. It bounds the memory that their copies take.
const BATCH: usize = 256;

/// Runs `script` on each stale function that a root reaches, and refines its effects.
pub(super) fn bottom_up(unit: &mut ModuleUnit, threads: &Threads, script: impl Fn(&mut FunctionUnit) + Sync) {
    let (functions, mut live) = (unit.live_functions(), unit.module.functions.table(false));
    functions.iter().for_each(|&id| live[id] = true);
    unit.update_call_graph();
    discount_dead_calls(unit.context_mut(), &live);
    let mut done = 0;
    for mut wave in unit.graph.waves() {
        let is_due = |&id: &FuncId| live[id] && unit.stale[id];
        wave.retain(|&position| unit.graph.components[position].iter().any(is_due));
        let members: Vec<FuncId> =
            wave.iter().flat_map(|&position| &unit.graph.components[position]).copied().collect();
        let before: Vec<_> = members.iter().map(|&id| interface(unit, id)).collect();
        let due: Vec<FuncId> = members.iter().copied().filter(is_due).collect();
        for batch in due.chunks(BATCH) {
            unit.options.progress.iter().for_each(|show| show(Progress { done, total: functions.len() }));
            run_batch(unit, threads, batch, &script);
            batch.iter().for_each(|&id| unit.stale[id] = false);
            done += batch.len();
        }
        if unit.log.failure.is_some() {
            return;
        }
        let Context { summaries, module, graph, .. } = unit.context_mut();
        solve_wave(summaries, module, graph, threads, &wave);
        for (id, before) in members.into_iter().zip(before) {
            unit.context_mut().update_facts(id);
            if interface(unit, id) != before {
                for caller in unit.graph.callers[id].clone() {
                    unit.stale[caller] |= unit.graph.component[caller] != unit.graph.component[id];
                }
            }
        }
    }
}

/// Calls from dead functions must not keep the inliner from seeing that a function has only one caller.
fn discount_dead_calls(context: &mut Context, live: &Arena<FuncId, bool>) {
    for (_, function) in context.module.functions.iter().filter(|&(id, _)| !live[id]) {
        for value in function.body.insts() {
            if let Op::Call(callee) = function.body[value].op {
                context.graph.call_sites[callee] -= 1;
            }
        }
    }
}

/// The facts about a function that its callers' optimization depends on. When they change, the callers are queued again.
fn interface(context: &Context, id: FuncId) -> impl PartialEq + use<> {
    let (summary, size) = (&context.summaries[id], context.module.functions[id].body.size());
    (summary.effects, summary.writes, context.facts[id].constant_result.is_some(), size / 8)
}

fn run_batch(unit: &mut ModuleUnit, threads: &Threads, batch: &[FuncId], script: &(impl Fn(&mut FunctionUnit) + Sync)) {
    if let &[only] = batch {
        return unit.with_function(only, script);
    }
    batch.iter().for_each(|&id| unit.context_mut().evaluate_ahead(id));
    let (context, pass): (&Context, _) = (unit, unit.pass);
    let size = |&id: &FuncId| context.module.functions[id].body.values.len();
    let attempts = threads.map(batch.to_vec(), size, |id| context.attempt(id, pass, script));
    for (&id, attempt) in batch.iter().zip(attempts) {
        // Each attempt assumed that the whole budget for growth was its own.
        match attempt.filter(|(_, outcome)| outcome.growth <= unit.growth_left) {
            Some((body, outcome)) => unit.merge(id, body, outcome),
            None => unit.with_function(id, script),
        }
    }
}

/// Infers the effects of some components of the call graph, of which none calls another.
pub(crate) fn solve_wave(
    summaries: &mut Summaries,
    module: &Module,
    graph: &CallGraph,
    threads: &Threads,
    wave: &[usize],
) {
    let mut acyclic = Vec::new();
    for component in wave.iter().map(|&position| &graph.components[position]) {
        match graph.is_recursive(component[0]) {
            true => summaries.solve(module, graph, component),
            false => acyclic.push(component[0]),
        }
    }
    let size = |&id: &FuncId| module.functions[id].body.values.len();
    let found = threads.map(acyclic, size, |id| (id, summaries.of_acyclic(module, graph, id)));
    found.into_iter().for_each(|(id, summary)| summaries.set(id, summary));
}
