//! Loop deletion.
//!
//! Removes a loop that is known to terminate, has no effects, and computes nothing that is used after it.
//!
//! ```text
//! loop(%i):  %n = add %i, 1
//!            %c = slt %n, %limit     =>   jump done
//!            br %c, loop(%n), done
//! ```

use crate::edit::jump;
use crate::protocol::FunctionUnit;
use crate::queries::is_removable;
use irc_analysis::{Facts, LoopId, terminates};
use irc_ir::{Effect, SideTables};

/// How often each block may be looked at, on average, for the exits of the loops around it.
const MOST_VISITS: usize = 16;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let Some((cfg, dominators, loops)) = analyses.for_loops(body).filter(|found| !found.2.irreducible) else {
        return false;
    };
    let mut is_needed = loops.loops.table(false);
    for (block, id) in body.blocks.keys().filter_map(|block| Some((block, loops.innermost(block)?))) {
        is_needed[id] = is_needed[id] || !body[block].insts.iter().all(|&value| is_removable(cx, body, value));
    }
    if is_needed.values().all(|&needed| needed) {
        return false;
    }
    for (id, parent) in loops.loops.iter().filter_map(|(id, found)| Some((id, found.parent?))) {
        is_needed[parent] |= is_needed[id];
    }
    let homes = body.homes();
    let is_used = loops.are_used_outside(body, &homes);
    let mut steps_left = MOST_VISITS * body.blocks.len();
    let mut way_out = |id: LoopId| {
        steps_left = steps_left.checked_sub(loops.blocks(id).len()).filter(|_| !is_needed[id] && !is_used[id])?;
        let exits = loops.exits(body, id);
        let first = body.edge(*exits.first()?);
        let is_only = exits.iter().all(|&edge| body.edge(edge) == first);
        (is_only && first.args.iter().all(|&arg| !loops.contains(id, homes[arg]))).then(|| first.clone())
    };
    let candidates: Vec<_> = loops.loops.keys().rev().filter_map(|id| Some((id, way_out(id)?))).collect();
    // Proving termination takes longest, so it comes last.
    let mut may_hang = loops.loops.table(false);
    if !candidates.is_empty() && !cx.summaries[cx.function].has(Effect::Terminates) {
        let facts = Facts::new(body, cfg, dominators);
        for (id, found) in loops.loops.iter().filter(|&(id, _)| !is_needed[id]) {
            may_hang[id] = may_hang[id] || !terminates(body, cfg, &facts, loops, id);
            found.parent.into_iter().for_each(|parent| may_hang[parent] |= may_hang[id]);
        }
    }
    // A loop inside a deleted one may be bypassed too, since nothing reaches it any more.
    let bypasses: Vec<_> = candidates.into_iter().filter(|&(id, _)| !may_hang[id]).collect();
    let changed = !bypasses.is_empty();
    bypasses.into_iter().for_each(|(id, edge)| jump(body, loops[id].header, edge));
    changed
}
