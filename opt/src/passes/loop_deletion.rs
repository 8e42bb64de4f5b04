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
use irc_analysis::{Facts, terminates};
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
    let homes = body.homes();
    let is_used = loops.are_used_outside(body, &homes);
    let (mut facts, mut bypasses) = (None, Vec::new());
    let always_ends = cx.summaries[cx.function].has(Effect::Terminates);
    for (id, found) in loops.loops.iter() {
        if !is_needed[id] && !always_ends {
            is_needed[id] =
                !terminates(body, cfg, facts.get_or_insert_with(|| Facts::new(body, cfg, dominators)), loops, id);
        }
        found.parent.into_iter().for_each(|parent| is_needed[parent] |= is_needed[id]);
    }
    // Outer loops come first, because the loops inside a deleted one need not be examined.
    let (mut is_gone, mut steps_left) = (loops.loops.table(false), MOST_VISITS * body.blocks.len());
    for (id, found) in loops.loops.iter().rev() {
        is_gone[id] = found.parent.is_some_and(|parent| is_gone[parent]);
        if is_gone[id] || is_needed[id] || is_used[id] || loops.blocks(id).len() > steps_left {
            continue;
        }
        steps_left -= loops.blocks(id).len();
        let exits = loops.exits(body, id);
        let way_out = exits
            .first()
            .map(|&edge| body.edge(edge))
            .filter(|&first| exits.iter().all(|&edge| body.edge(edge) == first));
        if let Some(edge) = way_out.filter(|edge| edge.args.iter().all(|&arg| !loops.contains(id, homes[arg]))) {
            bypasses.push((found.header, edge.clone()));
            is_gone[id] = true;
        }
    }
    let changed = !bypasses.is_empty();
    bypasses.into_iter().for_each(|(header, edge)| jump(body, header, edge));
    changed
}
