//! Infers the effects of a freshly resolved module, before anything runs it or optimizes it.

use crate::driver::Before;
use crate::edit::promote_whole_slots;
use crate::handlers::lower_handlers;
use crate::options::OptOptions;
use crate::records::{Record, Stage, Topic};
use irc_analysis::{CallGraph, Mentions, Promises, Summaries, Weakened, broken_promises, reachable};
use irc_ir::{Arena, Body, Cfg, Errors, FuncId, Module, OrderedSet, Symbol, Threads};
use std::sync::Arc;

/// A resolved module and its effects. The code is as its author wrote it, except that stack slots have been promoted
/// and handlers have been lowered.
#[derive(Clone)]
pub struct AsWritten {
    /// It has only the promises that hold under its tables.
    pub module: Module,
    /// The effects of each function.
    pub summaries: Summaries,
    /// The promises that were dropped because they do not hold under its overlays.
    pub weakened: Vec<Weakened>,
    /// If handlers have been lowered, the items that the roots reached before that.
    pub reached_as_written: Option<OrderedSet<Symbol>>,
    /// The records of promoting stack slots, if that is watched.
    pub records: Vec<Record>,
    /// If remarks are watched, the bodies with their stack slots and handlers. Remarks count instructions in these.
    pub source_bodies: Option<Vec<Body>>,
}

/// Infers effects, weakens promises, and refuses those that every path breaks.
///
/// Stack slots are promoted first. Front ends keep their variables in them, which would hide every loop counter and
/// pointer from inference.
pub fn prepare(mut module: Module, options: &OptOptions, threads: &Threads) -> Result<AsWritten, Errors> {
    irc_ir::catch_panic("inferring effects", move || {
        let mut records = Vec::new();
        let source_bodies =
            options.watch.has(Topic::Remarks).then(|| module.functions.values().map(|it| it.body.clone()).collect());
        // A dump shows the kernels that its function launches, so those must be there.
        let take = |body: &mut Body| if options.watch.needs_labels() { body.clone() } else { std::mem::take(body) };
        let bodies = module.functions.keys().zip(module.functions.values_mut().map(|f| take(&mut f.body))).collect();
        let promoted =
            threads.map(bodies, |(_, body)| body.values.len(), |(id, body)| promote(&module, id, body, options));
        for (function, (body, said)) in module.functions.values_mut().zip(promoted) {
            function.body = body;
            records.extend(said);
        }
        let reached_as_written = module.functions.values().any(|it| it.body.has_handlers()).then(|| reachable(&module));
        let watch = &options.watch;
        let is_watched = |&id: &FuncId| {
            reached_as_written.is_some()
                && watch.needs_labels()
                && watch.covers(&module, id)
                && !module.functions[id].is_extern()
        };
        let watched = Vec::from_iter(module.functions.keys().filter(is_watched));
        let before = watched
            .iter()
            .map(|&id| with_body(&mut module, id, |module, body| Before::new(module, id, body, watch, None)));
        let before = Vec::from_iter(before);
        let weakened = lower_handlers(&mut module);
        let mentions: Arena<FuncId, _> = threads.map_bodies(&module, Mentions::of).into();
        let graph = CallGraph::from_mentions(&module, |id| &mentions[id]);
        for (id, before) in watched.into_iter().zip(before) {
            with_body(&mut module, id, |module, body| {
                let mut own = Vec::new();
                before.record(module, id, body, crate::Pass::HANDLERS, &mut own);
                records.extend(own);
            });
        }
        let summaries = Summaries::infer_on(&module, &graph, Promises::Trust, threads);
        for record in &mut records {
            if let Record::Stage(Stage { before: Some(before), after, .. }) = record {
                [before, after].into_iter().for_each(|dump| Arc::make_mut(dump).learn_effects(&summaries));
            }
        }
        let errors: Vec<_> = broken_promises(&module, &summaries).into_iter().map(|(_, _, error)| error).collect();
        if errors.is_empty() {
            Ok(AsWritten { module, summaries, weakened, reached_as_written, records, source_bodies })
        } else {
            Err(errors.into())
        }
    })
}

/// Lets recording pin the labels of a function's body.
fn with_body<T>(module: &mut Module, id: FuncId, record: impl FnOnce(&Module, &mut Body) -> T) -> T {
    let mut body = module.functions[id].body.clone();
    let result = record(module, &mut body);
    module.functions[id].body = body;
    result
}

fn promote(module: &Module, id: FuncId, mut body: Body, options: &OptOptions) -> (Body, Vec<Record>) {
    let (watch, mut records) = (&options.watch, Vec::new());
    let is_watched = watch.needs_labels() && watch.covers(module, id) && !body.blocks.is_empty();
    let before = is_watched.then(|| Before::new(module, id, &mut body, watch, None));
    if !body.blocks.is_empty() && promote_whole_slots(module, &mut body) {
        body.replace_trivial_params(&Cfg::new(&body));
        body.compact();
        before
            .into_iter()
            .for_each(|before| _ = before.record(module, id, &mut body, crate::passes::MEM2REG.id, &mut records));
    }
    (body, records)
}
