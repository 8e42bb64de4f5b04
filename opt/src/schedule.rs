//! The order in which functions are worked on: callees first, and side by side where none calls another.
//!
//! All that the work on a function sees is fixed before its batch starts, and outcomes are taken in by the order of the
//! batch. So the result does not depend on how many threads there are.

use crate::Progress;
use crate::context::Context;
use crate::module::live_functions;
use crate::threads::Threads;
use crate::work::Work;
use irc_analysis::{CallGraph, Summaries};
use irc_ir::{Body, FuncId, Module, Op};

/// The most functions that are worked on at once. It bounds the memory that their copies take.
const BATCH: usize = 256;

/// Runs `script` on each stale function that a root reaches, and refines its effects.
pub(crate) fn bottom_up(context: &mut Context, script: impl Fn(&mut Work, &mut Body) + Sync) {
    let (functions, mut live) = (live_functions(&context.module), context.module.functions.table(false));
    functions.iter().for_each(|&id| live[id] = true);
    context.graph = CallGraph::new(&context.module);
    for (_, function) in context.module.functions.iter().filter(|&(id, _)| !live[id]) {
        for value in function.body.insts() {
            if let Op::Call(callee) = function.body[value].op {
                context.graph.call_sites[callee] -= 1;
            }
        }
    }
    let mut done = 0;
    for mut wave in context.graph.waves() {
        let is_due = |context: &Context, id: FuncId| live[id] && context.stale[id];
        wave.retain(|&position| context.graph.components[position].iter().any(|&id| is_due(context, id)));
        let members: Vec<FuncId> =
            wave.iter().flat_map(|&position| &context.graph.components[position]).copied().collect();
        let before: Vec<_> = members.iter().map(|&id| outline(context, id)).collect();
        let due: Vec<FuncId> = members.iter().copied().filter(|&id| is_due(context, id)).collect();
        for batch in due.chunks(BATCH) {
            context.options.progress.iter().for_each(|show| show(Progress { done, total: functions.len() }));
            run_batch(context, batch, &script);
            batch.iter().for_each(|&id| context.stale[id] = false);
            done += batch.len();
        }
        if context.log.failure.is_some() {
            return;
        }
        solve_wave(&mut context.summaries, &context.module, &context.graph, &context.threads, &wave);
        for (id, before) in members.into_iter().zip(before) {
            context.learn_from(id);
            if outline(context, id) != before {
                let graph = &context.graph;
                let callers =
                    graph.callers[id].iter().filter(|&&caller| graph.component[caller] != graph.component[id]);
                callers.for_each(|&caller| context.stale[caller] = true);
            }
        }
    }
}

/// What callers go by, and so must look again if it changes.
fn outline(context: &Context, id: FuncId) -> impl PartialEq + use<> {
    let (summary, size) = (&context.summaries[id], context.module.functions[id].body.size());
    (summary.effects, summary.writes, context.constant_results.contains_key(&id), size / 8)
}

fn run_batch(context: &mut Context, batch: &[FuncId], script: &(impl Fn(&mut Work, &mut Body) + Sync)) {
    if let &[only] = batch {
        return context.with_body(only, script);
    }
    batch.iter().for_each(|&id| context.evaluate_ahead(id));
    let size = |&id: &FuncId| context.module.functions[id].body.values.len();
    let attempts = context.threads.map(batch.to_vec(), size, |id| context.attempt(id, script));
    for (&id, attempt) in batch.iter().zip(attempts) {
        // Each attempt has had all the room for growth to itself.
        match attempt.filter(|(_, outcome)| outcome.growth <= context.growth_left) {
            Some((body, outcome)) => context.take_in(id, body, outcome),
            None => context.with_body(id, script),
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
