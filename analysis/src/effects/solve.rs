//! Solves the components of the call graph. A non-recursive function takes one step, and a call cycle is iterated to a fixed point.

use super::infer::{ControlFlow, summarize};
use super::{Cause, Promises, Reason, Summaries, Summary};
use crate::CallGraph;
use irc_ir::{FuncId, Module, Threads};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::collections::VecDeque;
use std::ops::Index;

/// A cycle with more members than this is large. It is gone through in at most this many batches, whose members do not see
/// each other's progress.
const BATCHES: usize = 32;

impl Summaries {
    /// Infers the effects of some components of the call graph, by their positions, or infers them again once their bodies have
    /// changed. None may call another, and what they do call must be solved.
    pub fn solve_wave(&mut self, module: &Module, graph: &CallGraph, wave: &[usize], threads: &Threads) {
        let solve = |members, threads: &Threads| (members, Solver::new(module, graph, self).solve(members, threads));
        // The threads share the members of a large cycle. Any other component is one thread's task, unless it is the only one.
        let components = wave.iter().map(|&position| &graph.components[position][..]);
        let (shared, tasks): (Vec<_>, _) = components.partition(|members| members.len() > BATCHES || wave.len() == 1);
        let size = |members: &&[FuncId]| members.iter().map(|&id| module.functions[id].body.values.len()).sum();
        let alone = Threads::one();
        let mut found = threads.map(tasks, size, |members| solve(members, &alone));
        found.extend(shared.into_iter().map(|members| solve(members, threads)));
        for (&id, summary) in found.into_iter().flat_map(|(members, summaries)| members.iter().zip(summaries)) {
            self.summaries[id] = summary;
        }
    }
}

/// The work on one component. Indexing it gives what is known of any function so far.
pub(super) struct Solver<'a> {
    pub module: &'a Module,
    pub graph: &'a CallGraph,
    /// The summaries from before this wave. Those of the component's own members are out of date.
    pub solved: &'a Summaries,
    /// The position of each member of a cycle.
    positions: FxHashMap<FuncId, usize>,
    /// The summaries of a cycle's members, which start at the best and are weakened until all agree with their bodies.
    provisional: Vec<Summary>,
}

impl<'a> Solver<'a> {
    fn new(module: &'a Module, graph: &'a CallGraph, solved: &'a Summaries) -> Self {
        Self { module, graph, solved, positions: FxHashMap::default(), provisional: Vec::new() }
    }

    pub fn promises(&self) -> Promises {
        self.solved.promises
    }

    fn solve(self, members: &[FuncId], threads: &Threads) -> SmallVec<[Summary; 1]> {
        match *members {
            [id] if !self.graph.is_recursive(id) => {
                smallvec![self.weakened(id, self.flow(id).as_ref(), Summary::best())]
            }
            _ => self.solve_cycle(members, threads).into(),
        }
    }

    fn solve_cycle(mut self, members: &[FuncId], threads: &Threads) -> Vec<Summary> {
        let size = |&position: &usize| self.module.functions[members[position]].body.values.len();
        let all = Vec::from_iter(0..members.len());
        let flows = threads.map(all.clone(), size, |position| self.flow(members[position]));
        self.positions = members.iter().copied().zip(0..).collect();
        self.provisional = vec![Summary::best(); members.len()];
        let (mut queue, mut queued) = (VecDeque::from(all), vec![true; members.len()]);
        while !queue.is_empty() {
            // In a large cycle, a batch grows until its largest member is at most half of its size. The other threads then have
            // work while one is busy with that member.
            let (mut batch, mut total, mut largest) = (Vec::new(), 0, 0);
            while (batch.len() * BATCHES < members.len() || (members.len() > BATCHES && 2 * largest > total))
                && let Some(position) = queue.pop_front()
            {
                (total, largest) = (total + size(&position), largest.max(size(&position)));
                batch.push(position);
            }
            batch.iter().for_each(|&position| queued[position] = false);
            let weaken = |at: usize| (at, self.weakened(members[at], flows[at].as_ref(), self.provisional[at].clone()));
            for (position, summary) in threads.map(batch, size, weaken) {
                if summary != self.provisional[position] {
                    self.provisional[position] = summary;
                    let callers = self.graph.callers[members[position]].iter();
                    let in_cycle = callers.filter_map(|caller| self.positions.get(caller).copied());
                    queue.extend(in_cycle.filter(|&caller| !std::mem::replace(&mut queued[caller], true)));
                }
            }
        }
        self.provisional
    }

    fn flow(&self, id: FuncId) -> Option<ControlFlow> {
        ControlFlow::of(self.module, self.graph, self.solved, id)
    }

    /// What remains of `start` when a function's body and header are taken into account.
    fn weakened(&self, id: FuncId, flow: Option<&ControlFlow>, start: Summary) -> Summary {
        let function = &self.module.functions[id];
        let summary = match flow {
            Some(flow) => summarize(self, id, flow, start),
            None => Summary::unknown(Cause { reason: Reason::NoBody, loc: function.loc }),
        };
        summary.with_header(self.module, function, self.promises())
    }
}

impl Index<FuncId> for Solver<'_> {
    type Output = Summary;

    fn index(&self, id: FuncId) -> &Summary {
        self.positions.get(&id).map_or_else(|| &self.solved[id], |&position| &self.provisional[position])
    }
}
