//! Moves out of each loop the instructions that give the same value on every trip.

use super::cost::inst_costs_at_most;
use super::loads::Accesses;
use crate::edit::{always_continues, find_loops, is_removable, is_speculatable, preheader};
use crate::work::Work;
use irc_analysis::{Access, Aliasing, LoopId, Loops, Overlap};
use irc_ir::{Arena, Block, Body, Dominators, Effect, Flags, Op, Value};

/// A loop with more writes than this is taken to change all memory.
const MOST_WRITERS: usize = 128;
/// How many loops one instruction may leave, one at a time.
const MOST_MOVES: u8 = 16;
/// The most instructions that may run before a loop on behalf of one that the loop might have skipped.
const MOST_SPECULATED: u64 = 256;

/// The instructions in each loop that may write, unless there are too many.
pub(super) fn writers(body: &Body, loops: &Loops, accesses: &Accesses) -> Arena<LoopId, Option<Vec<Value>>> {
    let mut writers = loops.loops.table(Some(Vec::new()));
    let add = |list: &mut Option<Vec<Value>>, more: Option<&[Value]>| {
        *list = list
            .take()
            .zip(more)
            .filter(|(list, more)| list.len() + more.len() <= MOST_WRITERS)
            .map(|(list, more)| [&list, more].concat());
    };
    for (block, id) in body.blocks.keys().filter_map(|block| Some((block, loops.innermost(block)?))) {
        let writes = |value: &Value| accesses.of(*value).is_none_or(|access| access.stored.is_some());
        add(&mut writers[id], Some(&accesses.in_block(block).iter().copied().filter(writes).collect::<Vec<_>>()));
    }
    for (id, parent) in loops.loops.iter().filter_map(|(id, found)| Some((id, found.parent?))) {
        let inner = writers[id].clone();
        add(&mut writers[parent], inner.as_deref());
    }
    writers
}

pub(super) fn may_change(
    body: &Body,
    aliasing: &Aliasing,
    accesses: &Accesses,
    writer: Value,
    access: &Access,
) -> bool {
    match accesses.of(writer) {
        Some(store) => aliasing.overlap(body, &store.location, &access.location) != Overlap::None,
        None => aliasing.may_write(body, writer, &access.location),
    }
}

/// The blocks of a loop, but not of those inside it, each with whether it is certain to start once the loop is entered
/// and nothing before it throws or hangs.
pub(super) fn own_blocks(body: &Body, dominators: &Dominators, loops: &Loops, id: LoopId) -> Vec<(Block, bool)> {
    let (mut found, mut open, mut rest) = (Vec::new(), !loops.irreducible, loops.blocks(id));
    while let [block, ..] = *rest {
        if let Some(inner) = loops.innermost(block).filter(|&inner| inner != id) {
            (rest, open) = (&rest[loops.blocks(inner).len()..], false);
            continue;
        }
        found.push((block, open && loops[id].back_edges.iter().all(|edge| dominators.dominates(block, edge.from))));
        open &= body[block].exit.successors().all(|next| loops.contains(id, next) && next != loops[id].header);
        rest = &rest[1..];
    }
    found
}

pub(super) fn hoist(work: &mut Work, body: &mut Body) -> bool {
    let Some((cfg, _, loops)) = find_loops(body) else { return false };
    let entrances: Vec<(Block, Block)> =
        loops.loops.keys().map(|id| (loops[id].header, preheader(body, &cfg, &loops, id))).collect();
    let mut preheaders = body.blocks.table(Block::ENTRY);
    entrances.into_iter().for_each(|(header, preheader)| preheaders[header] = preheader);
    let cfg = irc_ir::Cfg::new(body);
    let dominators = Dominators::new(body, &cfg);
    let loops = Loops::new(body, &cfg, &dominators);
    let aliasing = work.aliasing(body, &cfg.order);
    let accesses = Accesses::new(body, &aliasing);
    let (writers, mut homes) = (writers(body, &loops, &accesses), body.homes());
    let mut moves = body.values.table(0);
    for id in loops.loops.keys() {
        let preheader = preheaders[loops[id].header];
        let is_unchanged = |body: &Body, access: &Access| {
            aliasing.is_read_only(body, &access.location)
                || writers[id].as_ref().is_some_and(|all| {
                    !all.iter().any(|&writer| may_change(body, &aliasing, &accesses, writer, access))
                })
        };
        // Whether nothing that stays in the loop has so far been able to stop it, and whether nothing has had an effect.
        let (mut unhindered, mut quiet) = (true, true);
        for (block, certain) in own_blocks(body, &dominators, &loops, id) {
            for value in std::mem::take(&mut body[block].insts) {
                let (inst, certain) = (&body[value], certain && unhindered);
                let is_invariant = inst.args.iter().all(|&arg| !loops.contains(id, homes[arg]));
                let is_cheap = || inst_costs_at_most(work, body, value, MOST_SPECULATED);
                let may_move = is_invariant
                    && moves[value] < MOST_MOVES
                    && match (inst.op, accesses.of(value)) {
                        (_, Some(access)) => {
                            access.stored.is_none()
                                && (certain || (aliasing.is_always_readable(body, access) && is_cheap()))
                                && is_unchanged(body, access)
                        }
                        // Arithmetic that does not wrap tells LLVM more where it is than it would save by moving.
                        (Op::Math(_), _) if !certain && inst.flags.intersects(Flags::NSW | Flags::NUW) => false,
                        _ if is_speculatable(work, body, value) => certain || is_cheap(),
                        (Op::Math(_) | Op::GetElement | Op::WithElement, _) => {
                            certain && (quiet || always_continues(work, body, value))
                        }
                        (Op::Call(callee), _) => {
                            let summary = &work.summaries[callee];
                            let sees_no_change = summary.reads.is_empty() || (quiet && summary.has(Effect::Consistent));
                            certain && summary.is_reusable() && sees_no_change && (quiet || summary.is_removable())
                        }
                        _ => false,
                    };
                if may_move {
                    moves[value] += 1;
                    body[value].flags -= if certain { Flags::empty() } else { Flags::ASSUMPTIONS };
                } else {
                    unhindered &= always_continues(work, body, value);
                    quiet &= is_removable(work, body, value);
                }
                homes[value] = if may_move { preheader } else { block };
                body[homes[value]].insts.push(value);
            }
        }
    }
    true
}
