//! Which instructions of a loop write memory, and which of its blocks are certain to run.

use super::accesses::MemoryAccesses;
use irc_analysis::{Access, Aliasing, LoopId, Loops, Overlap};
use irc_ir::{Arena, Block, Body, Dominators, SideTables, Value};

/// A loop with more writes than this is taken to change all memory.
const MOST_WRITERS: usize = 128;

/// The instructions in each loop that may write, unless there are too many.
pub(crate) fn writers(body: &Body, loops: &Loops, accesses: &MemoryAccesses) -> Arena<LoopId, Option<Vec<Value>>> {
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

/// Whether an instruction may write the bytes of an access.
pub(crate) fn may_change(
    body: &Body,
    aliasing: &Aliasing,
    accesses: &MemoryAccesses,
    writer: Value,
    access: &Access,
) -> bool {
    match accesses.of(writer) {
        Some(store) => aliasing.overlap(body, &store.location, &access.location) != Overlap::None,
        None => aliasing.may_write(body, writer, &access.location),
    }
}

/// The blocks of a loop, without those of its inner loops. Each comes with whether it is certain to start once the loop
/// is entered, provided that nothing before it throws or hangs.
pub(crate) fn own_blocks(body: &Body, dominators: &Dominators, loops: &Loops, id: LoopId) -> Vec<(Block, bool)> {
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
