//! Tells LLVM which loops of a large function it need not try to unroll or vectorize.
//!
//! LLVM can do little with a loop that has no trip count. Yet each of its passes searches for one again, through all the branches
//! that lead to the loop, and that is slow in a large function. Most other loops of such a function run too few iterations
//! to repay unrolling.

use crate::syntax::put;
use irc_analysis::{LoopId, Loops};
use irc_ir::{Arena, Block, Body, Cfg, Dominators, EdgeRef, Op, Value};
use rustc_hash::FxHashMap;

/// The fewest instructions of a function that gets hints.
const LARGE: usize = 400;
/// How far back the condition of an exit is followed.
const DEEPEST: u32 = 6;
/// The metadata number of the first loop's node. It lies below those of the line tables.
const FIRST_NODE: usize = 1 << 25;

/// What LLVM is not to try.
#[derive(Clone, Copy)]
enum Hint {
    Unrolling,
    Anything,
}

/// The hints so far in one text, each for one loop.
#[derive(Default)]
pub(crate) struct LoopHints(Vec<Hint>);

impl LoopHints {
    /// The latches whose branches are to have an `!llvm.loop` node, each with its number.
    pub fn add(&mut self, body: &Body) -> FxHashMap<Block, usize> {
        let mut latches = FxHashMap::default();
        let Some(cfg) = (body.size() >= LARGE).then(|| Cfg::new(body)).filter(Cfg::has_cycle) else { return latches };
        let (loops, homes) = (Loops::new(body, &cfg, &Dominators::new(body, &cfg)), body.homes());
        // The node must go on a branch that belongs to this loop alone, and that is one instruction in LLVM's text too.
        let is_plain = |edge: &EdgeRef| {
            let mut others =
                body.edges_from(edge.from).filter(|other| other != edge).map(|other| body.edge(other).target);
            body[edge.from].exit.edges.len() <= 2 && others.all(|to| !cfg.is_retreating(edge.from, to))
        };
        for (id, found) in loops.loops.iter() {
            if found.back_edges.iter().all(is_plain)
                && let Some(hint) = (HintCandidate { body, cfg: &cfg, loops: &loops, homes: &homes, id }).hint()
            {
                latches.extend(found.back_edges.iter().map(|edge| (edge.from, FIRST_NODE + self.0.len())));
                self.0.push(hint);
            }
        }
        latches
    }

    pub fn write(&self, mut out: &mut String) {
        for (node, hint) in (FIRST_NODE..).zip(&self.0) {
            let property = match hint {
                Hint::Unrolling => "llvm.loop.unroll.disable",
                Hint::Anything => "llvm.loop.disable_nonforced",
            };
            put!(out, "!{node} = distinct !{{!{node}, !{{!\"{property}\"}}}}\n");
        }
    }
}

/// Whether a body has a loop that LLVM may replace by copies of its iterations, with no exit between them.
pub(super) fn may_straighten_a_loop(body: &Body) -> bool {
    let cfg = Cfg::new(body);
    cfg.has_cycle() && {
        let (loops, homes) = (Loops::new(body, &cfg, &Dominators::new(body, &cfg)), body.homes());
        let candidate = |id| HintCandidate { body, cfg: &cfg, loops: &loops, homes: &homes, id };
        loops.loops.keys().map(candidate).any(|it| it.conditions().count() == 1 && it.may_unroll_whole())
    }
}

struct HintCandidate<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    loops: &'a Loops,
    homes: &'a Arena<Value, Block>,
    id: LoopId,
}

impl HintCandidate<'_> {
    /// Any small loop may be unrolled whole if it seems to have a constant trip count. An innermost loop may be vectorized if
    /// all its exits can be counted. If it computes with floats, it is probably hot, and may be unrolled too.
    fn hint(&self) -> Option<Hint> {
        let (body, blocks, is_innermost) = (self.body, self.loops.blocks(self.id), self.loops[self.id].is_innermost);
        if self.may_unroll_whole() {
            return None;
        }
        let mut conditions = self.conditions();
        if !(is_innermost && conditions.all(|condition| self.follows_counters(condition, DEEPEST))) {
            return Some(Hint::Anything);
        }
        let has_floats = blocks.iter().flat_map(|&block| &body[block].insts).any(|&it| body.ty(it).lane().is_float());
        (!has_floats).then_some(Hint::Unrolling)
    }

    fn conditions(&self) -> impl Iterator<Item = Value> {
        self.loops.exits(self.body, self.id).into_iter().filter_map(|edge| self.body[edge.from].exit.operand)
    }

    fn may_unroll_whole(&self) -> bool {
        const LARGEST_UNROLLED: usize = 64;
        (self.loops[self.id].is_innermost || self.loops.blocks(self.id).len() <= LARGEST_UNROLLED)
            && self.conditions().any(|condition| self.follows_constants(condition, DEEPEST))
    }

    /// Whether a value may be computed from header parameters whose initial values are constants.
    fn follows_constants(&self, value: Value, depth: u32) -> bool {
        let (body, inst) = (self.body, &self.body[value]);
        match inst.op {
            op if op.is_constant() || depth == 0 => true,
            Op::Param => {
                let position = body[self.loops[self.id].header].params.iter().position(|&param| param == value);
                let starts_at_constant = |at: usize| {
                    self.loops.entries(self.cfg, self.id).all(|entry| body[body.edge(entry).args[at]].op.is_constant())
                };
                position.is_some_and(starts_at_constant)
            }
            op => {
                (op.is_pure() || op.is_checked()) && inst.args.iter().all(|&arg| self.follows_constants(arg, depth - 1))
            }
        }
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.loops.contains(self.id, self.homes[value])
    }

    /// Whether a value may be a function of the header's parameters. A load from a fixed address may yet be hoisted.
    fn follows_counters(&self, value: Value, depth: u32) -> bool {
        let inst = &self.body[value];
        match inst.op {
            _ if self.is_invariant(value) || depth == 0 => true,
            Op::Param => self.homes[value] == self.loops[self.id].header,
            Op::Load => {
                let indices = self.body.nearby_address_steps(inst.args[0]).flat_map(|step| &step.args[1..]).copied();
                indices.chain([self.body.nearby_base_of(inst.args[0])]).all(|part| self.is_invariant(part))
            }
            op => {
                (op.is_pure() || op.is_checked()) && inst.args.iter().all(|&arg| self.follows_counters(arg, depth - 1))
            }
        }
    }
}
