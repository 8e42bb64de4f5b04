//! Which parts of a body can run, and whether the paths from each point return, throw or never end.

use super::Summary;
use crate::termination::has_counter;
use crate::{Facts, Loops, terminates};
use irc_ir::{Arena, Block, Body, Cfg, Dominators, EdgeRef, Effect, ExitKind, Flags, Module, SideTables, Value};

/// What may happen from some point of a body onwards.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct Future {
    pub may_return: bool,
    pub may_throw: bool,
    pub may_hang: bool,
}

impl Future {
    /// Whether an effect at this point lies on a path that throws, rather than on one that returns or runs forever.
    pub fn is_failing(self) -> bool {
        !self.may_return && (self.may_throw || !self.may_hang)
    }

    pub fn must_throw(self) -> bool {
        !self.may_return && !self.may_hang
    }

    fn or(self, other: Future) -> Future {
        Future {
            may_return: self.may_return || other.may_return,
            may_throw: self.may_throw || other.may_throw,
            may_hang: self.may_hang || other.may_hang,
        }
    }

    /// The future before a call, given the one after it.
    pub fn before_call(self, callee: &Summary) -> Future {
        let may_hang = !callee.has(Effect::Terminates) && !callee.must_throw;
        let own = Future { may_return: false, may_throw: !callee.has(Effect::Nothrow), may_hang };
        if callee.may_return { own.or(self) } else { own }
    }
}

/// What is known of whether the cycles through a block end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// Nothing is recorded here. A cycle that may not end is marked at one block only, usually its header.
    Unmarked,
    /// The cycle is not known to end, and is reported as the reason that the function lacks `terminates`.
    Unproved,
    /// No proof was tried. That is sound only because the function is certain to lose `terminates` elsewhere: at a loop that is
    /// `Unproved`, or at an instruction that may hang.
    Unexamined,
}

/// The parts of a body that can run.
pub(super) struct Paths {
    /// The blocks that can be reached, in reverse postorder.
    pub live: Vec<Block>,
    /// For a block with a call that never returns, how many of its instructions can run.
    pub cut: Arena<Block, Option<usize>>,
    /// Each cycle that is not known to end has a block that says so.
    pub endings: Arena<Block, Ending>,
    pub throwing: Arena<Value, bool>,
    /// The future at the exit of each block.
    pub at_exit: Arena<Block, Future>,
    pub at_entry: Future,
}

impl Paths {
    /// `callee` gives what is known of a call's target, and `None` for other instructions. `may_hang` says whether an instruction
    /// rules out that the function terminates.
    pub fn new<'s>(
        module: &Module,
        body: &Body,
        cfg: &Cfg,
        callee: impl Fn(Value) -> Option<&'s Summary>,
        may_hang: impl Fn(Value) -> bool,
    ) -> Self {
        let mut paths = Paths {
            live: Vec::new(),
            cut: body.blocks.table(None),
            endings: body.blocks.table(Ending::Unmarked),
            throwing: body.values.table(false),
            at_exit: body.blocks.table(Future::default()),
            at_entry: Future::default(),
        };
        let taken = paths.consult_facts(module, body, cfg, &callee, may_hang);
        let is_open = |edge: &EdgeRef| {
            paths.cut[edge.from].is_none() && taken[edge.from].is_none_or(|taken| taken == edge.position as usize)
        };
        let (mut reached, mut stack) = (body.blocks.table(false), vec![Block::ENTRY]);
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                stack.extend(body.edges_from(block).filter(is_open).map(|edge| body.edge(edge).target));
            }
        }
        paths.live = cfg.order.iter().copied().filter(|&block| reached[block]).collect();
        let mut at_start = body.blocks.table(Future::default());
        stack.clone_from(&paths.live);
        let mut queued = reached.clone();
        while let Some(block) = stack.pop() {
            queued[block] = false;
            let (may_return, may_throw) = (
                body[block].exit.kind == ExitKind::Return,
                matches!(body[block].exit.kind, ExitKind::Throw(_) | ExitKind::Rethrow),
            );
            let own = Future { may_return, may_throw, may_hang: false };
            paths.at_exit[block] = paths.at_exit[block].or(own);
            let calls = body[block].insts.iter().rev().filter_map(|&value| callee(value));
            let mut future = calls.fold(paths.at_exit[block], Future::before_call);
            future.may_hang |= paths.endings[block] != Ending::Unmarked;
            if std::mem::replace(&mut at_start[block], future) != future {
                for &EdgeRef { from, .. } in
                    cfg.incoming(block).iter().filter(|edge| reached[edge.from] && is_open(edge))
                {
                    let merged = paths.at_exit[from].or(future);
                    let has_grown = std::mem::replace(&mut paths.at_exit[from], merged) != merged;
                    stack.extend((has_grown && !std::mem::replace(&mut queued[from], true)).then_some(from));
                }
            }
        }
        paths.at_entry = at_start[Block::ENTRY];
        paths
    }

    /// Refines the paths with value ranges, and returns the edge that each block is certain to take.
    fn consult_facts<'s>(
        &mut self,
        module: &Module,
        body: &Body,
        cfg: &Cfg,
        callee: &impl Fn(Value) -> Option<&'s Summary>,
        may_hang: impl Fn(Value) -> bool,
    ) -> Arena<Block, Option<usize>> {
        let mut taken = body.blocks.table(None);
        let (mut checked, mut fails, mut headers) = (Vec::new(), false, Vec::new());
        for &block in &cfg.order {
            for (position, &value) in body[block].insts.iter().enumerate() {
                match body[value].op {
                    op if op.is_checked() && !body[value].flags.contains(Flags::UNCHECKED) => {
                        checked.push((block, value))
                    }
                    _ if callee(value).is_some_and(|callee| !callee.may_return) => {
                        _ = self.cut[block].get_or_insert(position + 1)
                    }
                    _ => {}
                }
            }
            let exit = &body[block].exit;
            fails |= self.cut[block].is_some() || matches!(exit.kind, ExitKind::Throw(_));
            headers.extend(exit.successors().filter(|&next| cfg.is_retreating(block, next)));
            taken[block] = exit
                .operand
                .filter(|_| !exit.edges.is_empty())
                .and_then(|value| Some(exit.taken(body.ty(value), body.as_bits(value)?)));
        }
        headers.sort_unstable();
        headers.dedup();
        let only_loops_need_ranges = checked.is_empty() && !fails;
        if only_loops_need_ranges && headers.is_empty() {
            return taken;
        }
        // A loop with no counter, or a call that may hang, already rules out `terminates`, so the other loops need no proof. The
        // exception is a function with an `unreachable`: its other effects can depend on whether the loops before that end.
        let goes_on =
            |(block, taken): (Block, &Option<usize>)| taken.is_none() && body[block].exit.kind != ExitKind::Unreachable;
        if only_loops_need_ranges && taken.iter().all(goes_on) {
            let hopeless = headers.iter().copied().find(|&header| !has_counter(body, cfg, header));
            if hopeless.is_some() || cfg.order.iter().any(|&block| body[block].insts.iter().copied().any(&may_hang)) {
                headers.into_iter().for_each(|header| self.endings[header] = Ending::Unexamined);
                hopeless.into_iter().for_each(|header| self.endings[header] = Ending::Unproved);
                return taken;
            }
        }
        let dominators = Dominators::new(body, cfg);
        let operands = checked.iter().flat_map(|&(_, value)| &body[value].args);
        let counters =
            headers.iter().flat_map(|&header| &body[header].params).filter(|&&param| body.ty(param).is_int());
        let branches = cfg.order.iter().filter(|_| fails).filter_map(|&block| body[block].exit.operand);
        let facts = Facts::about(body, cfg, &dominators, operands.chain(counters).copied().chain(branches));
        checked.into_iter().for_each(|(block, value)| self.throwing[value] = facts.may_throw(module, value, block));
        cfg.order.iter().filter(|_| fails).for_each(|&block| taken[block] = facts.taken_edge(block));
        let loops = Loops::new(body, cfg, &dominators);
        for (_, found) in loops.loops.iter().filter(|&(id, _)| !terminates(body, cfg, &facts, &loops, id)) {
            self.endings[found.header] = Ending::Unproved;
        }
        for &block in cfg.order.iter().filter(|_| loops.irreducible) {
            let sideways = |from: Block| cfg.is_retreating(from, block) && !dominators.dominates(block, from);
            if cfg.incoming(block).iter().any(|edge| sideways(edge.from)) {
                self.endings[block] = Ending::Unproved;
            }
        }
        taken
    }

    /// The instructions of a block that can run.
    pub fn insts<'b>(&self, body: &'b Body, block: Block) -> &'b [Value] {
        &body[block].insts[..self.cut[block].unwrap_or(body[block].insts.len())]
    }
}
