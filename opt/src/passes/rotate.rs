//! Loop rotation: the test at the top of a loop is copied in front of it, so that the original ends each trip instead.

use super::promote_whole_slots;
use crate::edit::{copy_block, copyable_blocks, demote, find_loops};
use crate::work::Work;
use irc_ir::{Block, Body, ExitKind};

const LARGEST_COPIED: usize = 16;

pub(super) fn rotate_loops(work: &mut Work, body: &mut Body) -> bool {
    let Some((cfg, _, loops)) = find_loops(body).filter(|_| !work.is_convergent()) else { return false };
    let (mut is_copied, copyable) = (body.blocks.table(false), copyable_blocks(body, LARGEST_COPIED));
    let mut rotations = Vec::new();
    for (id, found) in loops.loops.iter() {
        let leaves = |block: Block| body[block].exit.successors().any(|next| !loops.contains(id, next));
        let (header, is_tested_last) = (found.header, found.back_edges.iter().all(|edge| leaves(edge.from)));
        if body[header].exit.kind == ExitKind::Branch && leaves(header) && !is_tested_last && copyable[header] {
            is_copied[header] = true;
            rotations.push((header, loops.entries(&cfg, id).collect::<Vec<_>>()));
        }
    }
    if rotations.is_empty() {
        return false;
    }
    demote(body, &body.blocks.keys().filter(|&block| is_copied[block]).collect::<Vec<_>>());
    // Later loops go first: a header that leads straight into one must be redirected before it is itself copied.
    for (header, entries) in rotations {
        let copy = copy_block(body, header);
        entries.into_iter().for_each(|edge| body.edge_mut(edge).target = copy);
    }
    promote_whole_slots(&work.module, body);
    true
}
