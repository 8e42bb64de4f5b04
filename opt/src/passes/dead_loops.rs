//! Drops loops that are known to end, and that neither change anything nor compute anything that is used.

use crate::edit::{find_loops, is_removable};
use crate::work::Work;
use irc_analysis::{Facts, terminates};
use irc_ir::{Body, Effect};

/// How often each block may be looked at, on average, for the exits of the loops around it.
const MOST_VISITS: usize = 16;

pub(super) fn drop_dead_loops(work: &mut Work, body: &mut Body) -> bool {
    let Some((cfg, dominators, loops)) = find_loops(body).filter(|found| !found.2.irreducible) else { return false };
    let mut is_needed = loops.loops.table(false);
    for (block, id) in body.blocks.keys().filter_map(|block| Some((block, loops.innermost(block)?))) {
        is_needed[id] = is_needed[id] || !body[block].insts.iter().all(|&value| is_removable(work, body, value));
    }
    if is_needed.values().all(|&needed| needed) {
        return false;
    }
    let homes = body.homes();
    let is_used = loops.are_used_outside(body, &homes);
    let (mut facts, mut bypasses) = (None, Vec::new());
    let always_ends = work.summaries[work.function].has(Effect::Terminates);
    for (id, found) in loops.loops.iter() {
        if !is_needed[id] && !always_ends {
            is_needed[id] =
                !terminates(body, &cfg, facts.get_or_insert_with(|| Facts::new(body, &cfg, &dominators)), &loops, id);
        }
        found.parent.into_iter().for_each(|parent| is_needed[parent] |= is_needed[id]);
    }
    // Outer loops come first, since those inside one that goes need no look.
    let (mut is_gone, mut work_left) = (loops.loops.table(false), MOST_VISITS * body.blocks.len());
    for (id, found) in loops.loops.iter().rev() {
        is_gone[id] = found.parent.is_some_and(|parent| is_gone[parent]);
        if is_gone[id] || is_needed[id] || is_used[id] || loops.blocks(id).len() > work_left {
            continue;
        }
        work_left -= loops.blocks(id).len();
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
    bypasses.into_iter().for_each(|(header, edge)| crate::edit::jump(body, header, edge));
    changed
}
