//! Finds the blocks in which different values of a cell meet.

use super::ssa::accesses;
use super::{CellId, Slots};
use irc_ir::{Arena, Block, Body, Cfg, Dominators, Module};
use smallvec::SmallVec;

/// How many steps, for each value and block, go into frontiers and into liveness. Both can be quadratic.
const EFFORT: usize = 40;
/// The steps that one cell's liveness may take even when all of that is spent.
const LEAST_STEPS: usize = 40;
/// How many arguments a function's edges may have: so many for each instruction, and the second in any case.
const MOST_ARGUMENTS: usize = 16;
const LEAST_ARGUMENTS: usize = 10_000;

type Blocks = SmallVec<[Block; 4]>;

/// The blocks that write a cell, and those that read what it held on entry.
#[derive(Clone, Default)]
struct Usage {
    writers: Blocks,
    readers: Blocks,
}

impl Usage {
    /// The last write that comes before every read. The cell is dead outside the blocks below that.
    fn scope(&self, dominators: &Dominators) -> Option<Block> {
        let positions = || self.readers.iter().map(|&block| dominators.subtree(block).start);
        let (first, last) = (positions().min()?, positions().max()?);
        let is_above = |&block: &Block| dominators.subtree(block).start < first && last < dominators.subtree(block).end;
        self.writers.iter().rev().copied().find(is_above)
    }
}

/// For each block, the cells that need a parameter there. `None` for loops nested so deep that it would take too long.
pub(super) fn meeting_points(
    module: &Module,
    body: &Body,
    cfg: &Cfg,
    dominators: &Dominators,
    slots: &Slots,
) -> Option<Arena<Block, Vec<CellId>>> {
    let mut steps = EFFORT * (body.values.len() + body.blocks.len());
    let frontiers = frontiers(body, cfg, dominators, steps)?;
    let mut points = body.blocks.table(Vec::new());
    let (mut writes, mut live, mut stack) = (body.blocks.table(None), body.blocks.table(None), Vec::new());
    for (cell, usage) in usages(module, body, cfg, slots).iter() {
        let scope = usage.scope(dominators);
        if usage.readers.is_empty() || (usage.writers.len() == 1 && scope.is_some()) {
            continue;
        }
        usage.writers.iter().for_each(|&block| writes[block] = Some(cell));
        stack.extend_from_slice(&usage.readers);
        steps = steps.max(LEAST_STEPS);
        while let Some(block) = stack.pop_if(|&mut block| steps > cfg.incoming(block).len()) {
            if live[block].replace(cell) != Some(cell) {
                let incoming = cfg.incoming(block);
                stack.extend(incoming.iter().map(|edge| edge.from).filter(|&from| writes[from] != Some(cell)));
                steps = steps.saturating_sub(incoming.len());
            }
        }
        // A parameter that turns out to be unused does no harm, and goes with the dead code.
        let is_cut_short = !stack.is_empty();
        let is_in_scope = |join: Block| scope.is_none_or(|top| top != join && dominators.dominates(top, join));
        let may_be_live = |join: Block| if is_cut_short { is_in_scope(join) } else { live[join] == Some(cell) };
        stack.clear();
        stack.extend_from_slice(&usage.writers);
        while let Some(block) = stack.pop() {
            for &join in &frontiers[block] {
                if may_be_live(join) && points[join].last() != Some(&cell) {
                    points[join].push(cell);
                    stack.push(join);
                }
            }
        }
    }
    Some(points)
}

/// Leaves the dearest slots in memory, if their parameters would take too many arguments. Each parameter takes one on
/// every edge into its block, so many variables around one large `switch` would make the function quadratically larger.
pub(super) fn limit_arguments(body: &Body, cfg: &Cfg, slots: &mut Slots, points: &mut Arena<Block, Vec<CellId>>) {
    let mut costs = slots.cells.table(0);
    for (block, cells) in points.iter() {
        cells.iter().for_each(|&cell| costs[cell] += cfg.incoming(block).len());
    }
    let present: usize = body.blocks.values().flat_map(|data| &data.exit.edges).map(|edge| edge.args.len()).sum();
    let mut room = (LEAST_ARGUMENTS + MOST_ARGUMENTS * body.size()).saturating_sub(present);
    if costs.values().sum::<usize>() <= room {
        return;
    }
    let cost_of = |(id, slot): (_, &super::Slot)| (slot.cells.iter().map(|&cell| costs[cell]).sum::<usize>(), id);
    let (mut by_cost, mut stays) = (Vec::from_iter(slots.slots.iter().map(cost_of)), slots.cells.table(false));
    by_cost.sort_unstable();
    for (cost, id) in by_cost {
        match room.checked_sub(cost) {
            Some(left) => room = left,
            None => slots.slots[id].cells.drain(..).for_each(|cell| stays[cell] = true),
        }
    }
    points.values_mut().for_each(|cells| cells.retain(|&cell| !stays[cell]));
}

fn usages(module: &Module, body: &Body, cfg: &Cfg, slots: &Slots) -> Arena<CellId, Usage> {
    let mut usages = slots.cells.table(Usage::default());
    for &block in &cfg.order {
        for (cell, _, ty, stored) in
            body[block].insts.iter().filter_map(|&value| accesses(module, body, slots, value)).flatten()
        {
            let (usage, size) = (&mut usages[cell], module.types.size(ty));
            let reads = stored.is_none() || size < module.types.size(slots.cells[cell].ty);
            if reads && size > 0 && usage.writers.last() != Some(&block) && usage.readers.last() != Some(&block) {
                usage.readers.push(block);
            }
            if stored.is_some() && size > 0 && usage.writers.last() != Some(&block) {
                usage.writers.push(block);
            }
        }
    }
    usages
}

/// For each block, the joins at which its dominance ends, unless there are more than `most` in all.
fn frontiers(body: &Body, cfg: &Cfg, dominators: &Dominators, mut most: usize) -> Option<Arena<Block, Blocks>> {
    let mut frontiers = body.blocks.table(Blocks::new());
    for &join in cfg.order.iter().filter(|&&block| cfg.incoming(block).len() > 1) {
        for edge in cfg.incoming(join) {
            let mut block = Some(edge.from);
            while let Some(inner) =
                block.filter(|&b| Some(b) != dominators.parent(join) && frontiers[b].last() != Some(&join))
            {
                frontiers[inner].push(join);
                (block, most) = (dominators.parent(inner), most.checked_sub(1)?);
            }
        }
    }
    Some(frontiers)
}
