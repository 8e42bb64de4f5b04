//! Tells LLVM which loops of a large function it need not try to unroll or vectorize.
//!
//! LLVM can do little with a loop that has no trip count. Yet each of its passes searches for one again, through all the branches
//! that lead to the loop, and that is slow in a large function.

use crate::syntax::put;
use irc_analysis::{LoopId, Loops};
use irc_ir::{Arena, Block, Body, Cfg, Dominators, EdgeRef, Op, Value};
use rustc_hash::FxHashMap;

/// The fewest instructions of a function that gets hints.
const LARGE: usize = 400;
/// How far back the condition of an exit is followed.
const DEEPEST: u32 = 6;
/// The metadata number of the hint. The loops' own nodes follow it, below those of the line tables.
const HINT: usize = 1 << 25;

/// The loops that have a hint so far, in one text.
#[derive(Default)]
pub(crate) struct LoopHints {
    count: usize,
}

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
                && !(HintCandidate { body, loops: &loops, homes: &homes, id }).may_gain()
            {
                self.count += 1;
                latches.extend(found.back_edges.iter().map(|edge| (edge.from, HINT + self.count)));
            }
        }
        latches
    }

    pub fn write(&self, mut out: &mut String) {
        if self.count > 0 {
            put!(out, "!{HINT} = !{{!\"llvm.loop.disable_nonforced\"}}\n");
            (HINT + 1..=HINT + self.count).for_each(|node| put!(out, "!{node} = distinct !{{!{node}, !{HINT}}}\n"));
        }
    }
}

struct HintCandidate<'a> {
    body: &'a Body,
    loops: &'a Loops,
    homes: &'a Arena<Value, Block>,
    id: LoopId,
}

impl HintCandidate<'_> {
    /// An innermost loop may be vectorized if all its exits can be counted. Any small loop may be unrolled if one exit counts to
    /// a constant.
    fn may_gain(&self) -> bool {
        const LARGEST_UNROLLED: usize = 64;
        let (body, is_innermost) = (self.body, self.loops[self.id].is_innermost);
        if !is_innermost && self.loops.blocks(self.id).len() > LARGEST_UNROLLED {
            return false;
        }
        let exits = self.loops.exits(body, self.id);
        let mut conditions = exits.iter().filter_map(|edge| body[edge.from].exit.operand);
        let has_constant_bound = |condition: Value| body[condition].args.iter().any(|&arg| body[arg].op.is_constant());
        (is_innermost && conditions.clone().all(|condition| self.follows_counters(condition, DEEPEST)))
            || conditions.any(|condition| has_constant_bound(condition) && self.follows_counters(condition, DEEPEST))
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
