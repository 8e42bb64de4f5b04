//! The order in which a group of threads that run in lockstep visits the blocks of a function.
//!
//! The group always runs the earliest step at which any thread waits. Blocks come in a topological order in which each
//! loop is contiguous, and a thread that takes a back edge waits at the loop's end. Threads that diverge therefore
//! reconverge as early as they can. Where they never diverge, the group follows the control-flow graph as one thread
//! would. This is the order of Moll and Hack's partial linearization (PLDI 2018).

use crate::{LoopId, Loops};
use irc_ir::{Arena, Block, Body, Cfg, Dominators, EdgeRef, ExitKind, SideTables, handle};
use smallvec::SmallVec;

/// A path to a throw is treated specially only up to this many instructions, since it may be copied for each edge into
/// it.
const LONGEST_FAILURE: usize = 100;

handle! {
    /// A position in a [`Schedule`]. A lower one runs first.
    pub StepId
}

/// A place at which threads can wait.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Step {
    /// The start of a block.
    Block(Block),
    /// The end of an iteration of the loop with this header.
    Latch(Block),
    /// The end of the function.
    Exit,
}

/// Some steps, in ascending order.
pub type Waiting = SmallVec<[StepId; 4]>;

/// The steps of a function whose control flow is reducible.
pub struct Schedule {
    /// In the order in which they run. The last is [`Step::Exit`].
    pub steps: Arena<StepId, Step>,
    starts: Arena<Block, Option<StepId>>,
    latches: Arena<Block, Option<StepId>>,
    /// Where threads go from each step. Those at a latch go to the header.
    successors: Arena<StepId, Waiting>,
    post_dominators: Arena<StepId, StepId>,
}

impl Schedule {
    /// `is_convergent` says whether threads must reach something in a block together.
    pub fn new(
        body: &Body,
        cfg: &Cfg,
        dominators: &Dominators,
        loops: &Loops,
        is_convergent: impl Fn(Block) -> bool,
    ) -> Self {
        let fails = failing_blocks(body, cfg, is_convergent);
        let steps = order(cfg, dominators, loops, &fails);
        let (mut starts, mut latches) = (body.blocks.table(None), body.blocks.table(None));
        for (id, step) in steps.iter() {
            match *step {
                Step::Block(block) => starts[block] = Some(id),
                Step::Latch(header) => latches[header] = Some(id),
                Step::Exit => {}
            }
        }
        let (successors, post_dominators) = Default::default();
        let mut schedule = Self { steps, starts, latches, successors, post_dominators };
        schedule.successors = schedule.steps.values().map(|&step| schedule.find_successors(body, step)).collect();
        schedule.post_dominators = schedule.find_post_dominators(body, loops);
        schedule
    }

    fn find_successors(&self, body: &Body, step: Step) -> Waiting {
        match step {
            Step::Block(block) if body[block].exit.kind == ExitKind::Return => Waiting::from_slice(&[self.exit()]),
            Step::Block(block) => sorted(body.edges_from(block).filter_map(|edge| self.target(body, edge))),
            Step::Latch(header) => self.starts[header].into_iter().collect(),
            Step::Exit => Waiting::new(),
        }
    }

    /// Threads at a latch leave by the loop's exits in the end. With those as its successors, the graph has no cycles.
    fn find_post_dominators(&self, body: &Body, loops: &Loops) -> Arena<StepId, StepId> {
        let mut found = self.steps.table(self.exit());
        for (id, step) in self.steps.iter().rev() {
            let onward = match *step {
                Step::Latch(header) => {
                    let exits = loops.innermost(header).into_iter().flat_map(|inner| loops.exits(body, inner));
                    exits.filter_map(|edge| self.target(body, edge)).collect()
                }
                _ => self.successors[id].clone(),
            };
            let common = onward.into_iter().reduce(|mut a, mut b| {
                while a != b {
                    let earlier = if a < b { &mut a } else { &mut b };
                    *earlier = found[*earlier];
                }
                a
            });
            found[id] = common.unwrap_or(self.exit());
        }
        found
    }

    /// The steps that are blocks, in order.
    pub fn blocks(&self) -> impl Iterator<Item = (StepId, Block)> {
        self.steps.iter().filter_map(|(id, step)| if let Step::Block(block) = *step { Some((id, block)) } else { None })
    }

    /// The last step.
    pub fn exit(&self) -> StepId {
        irc_ir::EntityRef::new(self.steps.len() - 1)
    }

    /// The step at the start of a block. There is none for a block from which every path soon throws: a thread that goes
    /// there ends the launch, so the others need never wait for it.
    pub fn start(&self, block: Block) -> Option<StepId> {
        self.starts[block]
    }

    /// The step at which threads wait once they have taken an edge, unless they are on their way to a throw.
    pub fn target(&self, body: &Body, edge: EdgeRef) -> Option<StepId> {
        let target = body.edge(edge).target;
        let start = self.starts[target]?;
        if Some(start) <= self.starts[edge.from] { self.latches[target] } else { Some(start) }
    }

    /// The steps to which threads go from this one.
    pub fn successors(&self, step: StepId) -> &[StepId] {
        &self.successors[step]
    }

    /// The immediate post-dominator: the step at which all threads that diverge at this one have reconverged.
    pub fn join(&self, step: StepId) -> StepId {
        self.post_dominators[step]
    }

    /// For each step that runs, the later ones at which other threads may be waiting meanwhile.
    ///
    /// The group is converged at each of `starts`, and is followed up to `stop`. `diverges` says whether a step's exit
    /// is divergent.
    pub fn waiting(
        &self,
        starts: impl IntoIterator<Item = StepId>,
        stop: StepId,
        diverges: impl Fn(StepId) -> bool,
    ) -> rustc_hash::FxHashMap<StepId, Waiting> {
        let mut pending: std::collections::BTreeSet<StepId> = starts.into_iter().collect();
        let mut found: rustc_hash::FxHashMap<_, _> = pending.iter().map(|&start| (start, Waiting::new())).collect();
        while let Some(step) = pending.pop_first() {
            let (waiting, successors) = (found[&step].clone(), self.successors(step));
            // A step is skipped if no thread turns out to be waiting at it.
            let mut ways: SmallVec<[&[StepId]; 3]> = smallvec::smallvec![&[][..]];
            if diverges(step) {
                ways.push(successors)
            } else {
                ways.extend(successors.chunks(1))
            }
            for way in ways {
                let all = sorted(waiting.iter().chain(way).copied());
                let Some((&next, rest)) = all.split_first().filter(|(next, _)| **next != stop) else { continue };
                let merged = sorted(found.get(&next).into_iter().flatten().chain(rest).copied());
                if found.get(&next) != Some(&merged) {
                    found.insert(next, merged);
                    pending.insert(next);
                }
            }
        }
        found
    }
}

fn sorted(steps: impl Iterator<Item = StepId>) -> Waiting {
    let mut all: Waiting = steps.collect();
    all.sort_unstable();
    all.dedup();
    all
}

fn failing_blocks(body: &Body, cfg: &Cfg, is_convergent: impl Fn(Block) -> bool) -> Arena<Block, bool> {
    let mut lengths = body.blocks.table(usize::MAX);
    for &block in cfg.order[1..].iter().rev() {
        let data = &body[block];
        if data.exit.kind != ExitKind::Return && !is_convergent(block) {
            lengths[block] =
                data.exit.successors().fold(1 + data.insts.len(), |sum, to| sum.saturating_add(lengths[to]));
        }
    }
    lengths.values().map(|&length| length <= LONGEST_FAILURE).collect()
}

/// Walks the dominator tree, so that the blocks which one dominates stay together, and sets aside those outside a loop
/// until that has ended.
fn order(cfg: &Cfg, dominators: &Dominators, loops: &Loops, fails: &Arena<Block, bool>) -> Arena<StepId, Step> {
    let mut children = fails.table(Vec::new());
    for &block in cfg.order[1..].iter().filter(|&&block| !fails[block]) {
        let mut parent = dominators.parent(block).unwrap_or(Block::ENTRY);
        let left = |id: &LoopId| !loops.contains(*id, block);
        let around = std::iter::successors(loops.innermost(parent), |&id| loops[id].parent);
        let follows_loop = around.take_while(left).last().inspect(|&id| parent = loops[id].header).is_some();
        children[parent].push((follows_loop, block));
    }
    let (mut steps, mut stack) = (Arena::default(), vec![Step::Block(Block::ENTRY)]);
    while let Some(step) = stack.pop() {
        steps.push(step);
        let Step::Block(block) = step else { continue };
        let group =
            |after: bool| children[block].iter().rev().filter(move |it| it.0 == after).map(|it| Step::Block(it.1));
        let is_header = loops.innermost(block).is_some_and(|id| loops[id].header == block);
        stack.extend(group(true).chain(is_header.then_some(Step::Latch(block))).chain(group(false)));
    }
    steps.push(Step::Exit);
    steps
}
