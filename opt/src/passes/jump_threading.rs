//! Jump threading.
//!
//! Some edges into a small block may decide the branch at its end. The edges that decide it the same way share a copy
//! of the block, which ends in a jump. In this example the copy is empty, so the cleanup removes it.
//!
//! ```text
//! a:         jump test(true)            a:         jump yes
//! b:         jump test(%c)         =>   b:         jump test(%c)
//! test(%t):  br %t, yes, no             test(%t):  br %t, yes, no
//! ```

use crate::edit::{copy_block, copyable_blocks, demote, jump, repair_ssa};
use crate::protocol::FunctionUnit;
use irc_analysis::{Facts, Range};
use irc_ir::{Block, Body, EdgeRef, Flags, Op, OrderedMap, SideTables, Value};

/// The most instructions in a block that is duplicated.
const LARGEST_COPIED: usize = 6;
/// The most pairs of an incoming and an outgoing edge that a block may have, since every pair may be tried.
const MOST_PAIRS: usize = 1 << 16;
/// How many instructions back from the branch its condition is followed.
const DEEPEST_OPERAND: u32 = 4;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let cfg = analyses.cfg(body);
    let copyable = copyable_blocks(body, cfg, LARGEST_COPIED);
    let is_candidate = |&block: &Block| {
        let incoming = cfg.incoming(block);
        body[block].exit.edges.len() > 1
            && incoming.len() > 1
            && incoming.len() * body[block].exit.edges.len() <= MOST_PAIRS
            && copyable[block]
            // Threading through a loop's header would make the loop irreducible.
            && incoming.iter().all(|edge| !cfg.is_retreating(edge.from, block))
    };
    let candidates: Vec<Block> = body.blocks.keys().filter(is_candidate).collect();
    // Copying a block could separate GPU threads that must reach a barrier together.
    if candidates.is_empty() || cx.is_convergent() {
        return false;
    }
    let dominators = analyses.dominators(body);
    let facts = Facts::about(body, cfg, dominators, candidates.iter().filter_map(|&block| body[block].exit.operand));
    let mut edges_by_outcome: OrderedMap<(Block, usize), Vec<EdgeRef>> = OrderedMap::default();
    let mut is_copied = body.blocks.table(false);
    for block in candidates {
        let (exit, Some(operand)) = (&body[block].exit, body[block].exit.operand) else { continue };
        // An edge out of a block that is itself being copied waits for the next round.
        for &edge in cfg.incoming(block) {
            if let Some(bits) = (!is_copied[edge.from])
                .then(|| range_through(body, &facts, edge, operand, DEEPEST_OPERAND).constant())
                .flatten()
            {
                edges_by_outcome.entry((block, exit.taken(body.ty(operand), bits))).or_default().push(edge);
                is_copied[block] = true;
            }
        }
    }
    if edges_by_outcome.is_empty() {
        return false;
    }
    // SSA form is repaired by reg2mem before the copying, and mem2reg after it.
    demote(body, &body.blocks.keys().filter(|&block| is_copied[block]).collect::<Vec<_>>());
    for ((block, taken), edges) in edges_by_outcome {
        let copy = copy_block(body, block);
        jump(body, copy, body[copy].exit.edges[taken].clone());
        edges.into_iter().for_each(|edge| body.edge_mut(edge).target = copy);
    }
    repair_ssa(&cx.module, body, analyses);
    true
}

/// The range of a value in the block that an edge leads to, when control has come by that edge.
fn range_through(body: &Body, facts: &Facts, edge: EdgeRef, value: Value, depth: u32) -> Range {
    let (taken, inst) = (body.edge(edge), &body[value]);
    if facts.home(value) != taken.target {
        return facts.range_on(value, edge);
    }
    match inst.op {
        Op::Param if let Some(position) = body[taken.target].params.iter().position(|&param| param == value) => {
            facts.range_on(taken.args[position], edge)
        }
        Op::Math(math) if depth > 0 && inst.op.is_pure() => {
            let from = body.ty(inst.args[0]);
            // Pointers compare as their addresses do.
            let from = if from.is_pointer() && math.is_comparison() { irc_ir::Type::I64 } else { from };
            let range = |&arg: &Value| range_through(body, facts, edge, arg, depth - 1);
            Range::of_operands(math, Flags::empty(), from, inst.ty, &inst.args, range)
        }
        _ => Range::full(inst.ty.lane()),
    }
}
