//! Loop-invariant code motion (LICM).
//!
//! Moves an instruction to the loop's preheader when its operands are defined outside the loop. A load moves only if
//! nothing in the loop may write its bytes, and a call only if every iteration would get the same result. An
//! instruction that may throw moves only if the loop is certain to run it before any side effect. One that the loop
//! might skip moves only if it is cheap and cannot fail.
//!
//! ```text
//! loop(%i):  %k = mul %a, %b               %k = mul %a, %b
//!            store %p, %k       =>  loop(%i):  store %p, %k
//! ```

use crate::edit::preheader;
use crate::protocol::FunctionUnit;
use crate::queries::{
    MemoryAccesses, always_continues, inst_costs_at_most, is_removable, is_speculatable, may_change, own_blocks,
    writers,
};
use irc_analysis::Access;
use irc_ir::{Block, Body, Effect, Flags, Op, SideTables};

/// The most levels of a loop nest that one instruction is hoisted through.
const MOST_MOVES: u8 = 16;
/// The most instructions that may be run speculatively for one that the loop might have skipped.
const MOST_SPECULATED: u64 = 256;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let Some((cfg, _, loops)) = analyses.for_loops(body) else { return false };
    let blocks = body.blocks.len();
    let entrances: Vec<(Block, Block)> =
        loops.loops.keys().map(|id| (loops[id].header, preheader(body, cfg, loops, id))).collect();
    let mut preheaders = body.blocks.table(Block::ENTRY);
    entrances.into_iter().for_each(|(header, preheader)| preheaders[header] = preheader);
    analyses.refresh(body);
    let (cfg, dominators, loops) = (analyses.cfg(body), analyses.dominators(body), analyses.loops(body));
    let aliasing = cx.aliasing(body, &cfg.order);
    let accesses = MemoryAccesses::new(body, &aliasing);
    let (writers, mut homes) = (writers(body, loops, &accesses), body.homes());
    let mut moves = body.values.table(0);
    for id in loops.loops.keys() {
        let preheader = preheaders[loops[id].header];
        let is_unchanged = |body: &Body, access: &Access| {
            aliasing.is_read_only(body, &access.location)
                || writers[id].as_ref().is_some_and(|all| {
                    !all.iter().any(|&writer| may_change(body, &aliasing, &accesses, writer, access))
                })
        };
        // These two describe the instructions so far that stay in the loop. The first says that none may throw or hang.
        let mut nothing_stops_before = true;
        // The second says that none has a side effect either.
        let mut all_removable_so_far = true;
        for (block, block_always_runs) in own_blocks(body, dominators, loops, id) {
            for value in std::mem::take(&mut body[block].insts) {
                // Whether it runs whenever the loop is entered.
                let (inst, always_runs) = (&body[value], block_always_runs && nothing_stops_before);
                let is_invariant = inst.args.iter().all(|&arg| !loops.contains(id, homes[arg]));
                let is_cheap = || inst_costs_at_most(cx, body, value, MOST_SPECULATED);
                let may_move = is_invariant
                    && moves[value] < MOST_MOVES
                    && match (inst.op, accesses.of(value)) {
                        (_, Some(access)) => {
                            access.stored.is_none()
                                && (always_runs || (aliasing.is_always_readable(body, access) && is_cheap()))
                                && is_unchanged(body, access)
                        }
                        // Speculation drops `nsw` and `nuw`, which are worth more to LLVM than the move would save.
                        (Op::Math(_), _) if !always_runs && inst.flags.intersects(Flags::NSW | Flags::NUW) => false,
                        _ if is_speculatable(cx, body, value) => always_runs || is_cheap(),
                        // It may throw, so it must not overtake a side effect or another throw.
                        (Op::Math(_) | Op::GetElement | Op::WithElement, _) => {
                            always_runs && (all_removable_so_far || always_continues(cx, body, value))
                        }
                        // If every iteration would get the same result, one call before the loop will do.
                        (Op::Call(callee), _) => {
                            let summary = &cx.summaries[callee];
                            let sees_no_change =
                                summary.reads.is_empty() || (all_removable_so_far && summary.has(Effect::Consistent));
                            always_runs
                                && summary.is_reusable()
                                && sees_no_change
                                && (all_removable_so_far || summary.is_removable())
                        }
                        _ => false,
                    };
                if may_move {
                    moves[value] += 1;
                    if !always_runs {
                        body[value].flags -= Flags::ASSUMPTIONS;
                    }
                } else {
                    nothing_stops_before &= always_continues(cx, body, value);
                    all_removable_so_far &= is_removable(cx, body, value);
                }
                homes[value] = if may_move { preheader } else { block };
                body[homes[value]].insts.push(value);
            }
        }
    }
    // Even if nothing has moved, new preheaders are for the cleanup to remove.
    body.blocks.len() > blocks || moves.values().any(|&count| count > 0)
}
