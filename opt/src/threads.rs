//! The threads that share the work on functions. They start only once there is enough of it.

use crate::options::OptOptions;
use irc_analysis::{CallGraph, ControlFlow, Promises, Summaries};
use irc_ir::{FuncId, Module};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZeroUsize;
use std::sync::OnceLock;

/// Fewer instructions than this are not worth waking threads for.
const LEAST_SHARED: usize = 1000;

pub(crate) struct Threads {
    jobs: Option<NonZeroUsize>,
    /// Holds `None` if the system gave no threads.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Threads {
    pub fn new(options: &OptOptions) -> Self {
        // Steps can be counted only in one order.
        let jobs = if options.step_limit.is_some() { Some(NonZeroUsize::MIN) } else { options.jobs };
        Self { jobs, pool: OnceLock::new() }
    }

    /// The result for each item, in the order of the items. `size` counts an item's instructions.
    pub fn map<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        size: impl Fn(&T) -> usize,
        work: impl Fn(T) -> R + Send + Sync,
    ) -> Vec<R> {
        let is_shared = self.jobs != Some(NonZeroUsize::MIN)
            && items.len() > 1
            && items.iter().map(size).sum::<usize>() >= LEAST_SHARED;
        let start = || ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, NonZeroUsize::get)).build().ok();
        match is_shared.then(|| self.pool.get_or_init(start)) {
            Some(Some(pool)) => pool.install(|| items.into_par_iter().with_max_len(1).map(work).collect()),
            _ => items.into_iter().map(work).collect(),
        }
    }

    /// Infers the effects of all functions.
    pub fn infer_effects(&self, module: &Module, graph: &CallGraph) -> Summaries {
        let mut summaries = Summaries::unsolved(module, Promises::Trust);
        graph.waves().iter().for_each(|wave| self.solve_wave(&mut summaries, module, graph, wave));
        summaries
    }

    /// Infers the effects of some components of the call graph, of which none calls another.
    pub fn solve_wave(&self, summaries: &mut Summaries, module: &Module, graph: &CallGraph, wave: &[usize]) {
        let (size, mut acyclic) = (|&id: &FuncId| module.functions[id].body.values.len(), Vec::new());
        for members in wave.iter().map(|&position| &graph.components[position]) {
            if graph.is_recursive(members[0]) {
                let flows = self.map(members.clone(), size, |id| ControlFlow::of(module, graph, summaries, id));
                summaries.solve_cycle(module, graph, members, &flows);
            } else {
                acyclic.push(members[0]);
            }
        }
        let found = self.map(acyclic, size, |id| (id, summaries.of_acyclic(module, graph, id)));
        found.into_iter().for_each(|(id, summary)| summaries.set(id, summary));
    }
}
