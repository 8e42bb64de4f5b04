//! Loop rotation.
//!
//! The exit test at the top of a loop is duplicated in front of the loop, so that the original ends each iteration
//! instead. The body is then certain to run once the loop is entered, which lets LICM move loads out of it.
//!
//! ```text
//! while test { body }   =>   if test { do { body } while test }
//! ```

use crate::edit::{copy_block, copyable_blocks, demote, repair_ssa};
use crate::protocol::FunctionUnit;
use irc_ir::{Block, ExitKind, SideTables};

/// The most instructions in a header that is duplicated.
const LARGEST_COPIED: usize = 16;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let Some((cfg, _, loops)) = analyses.for_loops(body).filter(|_| !cx.is_convergent()) else { return false };
    let (mut is_copied, copyable) = (body.blocks.table(false), copyable_blocks(body, cfg, LARGEST_COPIED));
    let mut rotations = Vec::new();
    for (id, found) in loops.loops.iter() {
        let leaves = |block: Block| body[block].exit.successors().any(|next| !loops.contains(id, next));
        let (header, is_tested_last) = (found.header, found.back_edges.iter().all(|edge| leaves(edge.from)));
        if body[header].exit.kind == ExitKind::Branch && leaves(header) && !is_tested_last && copyable[header] {
            is_copied[header] = true;
            rotations.push((header, loops.entries(cfg, id).collect::<Vec<_>>()));
        }
    }
    if rotations.is_empty() {
        return false;
    }
    demote(body, &body.blocks.keys().filter(|&block| is_copied[block]).collect::<Vec<_>>());
    // Inner and later loops come first. A header that leads straight into one of those must be redirected before it is
    // itself copied.
    for (header, entries) in rotations {
        let copy = copy_block(body, header);
        entries.into_iter().for_each(|edge| body.edge_mut(edge).target = copy);
    }
    repair_ssa(&cx.module, body, analyses);
    true
}
