//! The input of phi placement for cells, and a limit on its result.

use super::slots::{Slot, Slots, accesses};
use crate::edit::promote::slots::CellId;
use irc_ir::ssa::{Placement, Usage};
use irc_ir::{Arena, Body, Cfg, Module, SideTables};

/// All edges of a function may have this many arguments for each instruction, plus `LEAST_ARGUMENTS`.
const MOST_ARGUMENTS: usize = 16;
const LEAST_ARGUMENTS: usize = 10_000;

/// Leaves the most expensive slots in memory, if their parameters would need too many arguments. Each parameter needs
/// one on every edge into its block, so many variables around one large `switch` would make the function quadratically
/// larger.
pub(super) fn limit_arguments(body: &Body, cfg: &Cfg, slots: &mut Slots, placement: &mut Placement<CellId>) {
    let mut costs = slots.cells.table(0);
    for (block, cells) in placement.iter() {
        cells.iter().for_each(|&cell| costs[cell] += cfg.incoming(block).len());
    }
    let present: usize = body.blocks.values().flat_map(|data| &data.exit.edges).map(|edge| edge.args.len()).sum();
    let mut room = (LEAST_ARGUMENTS + MOST_ARGUMENTS * body.size()).saturating_sub(present);
    if costs.values().sum::<usize>() <= room {
        return;
    }
    let cost_of = |(id, slot): (_, &Slot)| (slot.cells.iter().map(|&cell| costs[cell]).sum::<usize>(), id);
    let (mut by_cost, mut stays) = (Vec::from_iter(slots.slots.iter().map(cost_of)), slots.cells.table(false));
    by_cost.sort_unstable();
    for (cost, id) in by_cost {
        match room.checked_sub(cost) {
            Some(left) => room = left,
            None => slots.slots[id].cells.drain(..).for_each(|cell| stays[cell] = true),
        }
    }
    placement.values_mut().for_each(|cells| cells.retain(|&cell| !stays[cell]));
}

/// The blocks that write each cell, and those that read what it holds on entry.
pub(super) fn usages(module: &Module, body: &Body, cfg: &Cfg, slots: &Slots) -> Arena<CellId, Usage> {
    let mut usages = slots.cells.table(Usage::default());
    for &block in cfg.order.iter().filter(|&&block| slots.is_involved[block]) {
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
