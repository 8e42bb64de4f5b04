//! Loop-invariant code motion (LICM).
//!
//! Moves an instruction to the loop's preheader when its operands are defined outside the loop. A load moves only if
//! nothing in the loop may write its bytes. An instruction that the loop might skip moves only if it is cheap and
//! cannot fail.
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

/// How many loops one instruction may leave, one at a time.
const MOST_MOVES: u8 = 16;
/// The most instructions that may be run speculatively for one that the loop might have skipped.
const MOST_SPECULATED: u64 = 256;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let Some((cfg, _, loops)) = analyses.for_loops(body) else { return false };
    let entrances: Vec<(Block, Block)> =
        loops.loops.keys().map(|id| (loops[id].header, preheader(body, cfg, loops, id))).collect();
    let mut preheaders = body.blocks.table(Block::ENTRY);
    entrances.into_iter().for_each(|(header, preheader)| preheaders[header] = preheader);
    analyses.invalidate();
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
        // Of the instructions so far that stay in the loop: whether none can throw or hang, and whether none has an
        // effect.
        let (mut is_reached, mut has_no_effect_yet) = (true, true);
        for (block, certain) in own_blocks(body, dominators, loops, id) {
            for value in std::mem::take(&mut body[block].insts) {
                let (inst, certain) = (&body[value], certain && is_reached);
                let is_invariant = inst.args.iter().all(|&arg| !loops.contains(id, homes[arg]));
                let is_cheap = || inst_costs_at_most(cx, body, value, MOST_SPECULATED);
                let may_move = is_invariant
                    && moves[value] < MOST_MOVES
                    && match (inst.op, accesses.of(value)) {
                        (_, Some(access)) => {
                            access.stored.is_none()
                                && (certain || (aliasing.is_always_readable(body, access) && is_cheap()))
                                && is_unchanged(body, access)
                        }
                        // Speculation drops `nsw` and `nuw`, which are worth more to LLVM than the move would save.
                        (Op::Math(_), _) if !certain && inst.flags.intersects(Flags::NSW | Flags::NUW) => false,
                        _ if is_speculatable(cx, body, value) => certain || is_cheap(),
                        (Op::Math(_) | Op::GetElement | Op::WithElement, _) => {
                            certain && (has_no_effect_yet || always_continues(cx, body, value))
                        }
                        (Op::Call(callee), _) => {
                            let summary = &cx.summaries[callee];
                            let sees_no_change =
                                summary.reads.is_empty() || (has_no_effect_yet && summary.has(Effect::Consistent));
                            certain
                                && summary.is_reusable()
                                && sees_no_change
                                && (has_no_effect_yet || summary.is_removable())
                        }
                        _ => false,
                    };
                if may_move {
                    moves[value] += 1;
                    body[value].flags -= if certain { Flags::empty() } else { Flags::ASSUMPTIONS };
                } else {
                    is_reached &= always_continues(cx, body, value);
                    has_no_effect_yet &= is_removable(cx, body, value);
                }
                homes[value] = if may_move { preheader } else { block };
                body[homes[value]].insts.push(value);
            }
        }
    }
    true
}
