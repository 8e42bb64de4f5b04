//! Promotion of stack slots, and of objects that do not escape, to SSA values.
//!
//! [`slots`] finds the slots and divides each into cells, which are the variables of SSA construction. [`placement`] and
//! [`rename`] run that construction. [`sroa`] takes apart the accesses that keep a slot from having cells.

mod placement;
mod rename;
mod slots;
mod sroa;

use crate::analyses::Analyses;
use irc_ir::{Body, Module, Op, Type};
use slots::Slots;

/// Promotes all that it can, with scalar replacement of aggregates. Returns whether it changed anything.
pub(crate) fn promote_and_split_slots(module: &Module, body: &mut Body, analyses: &Analyses) -> bool {
    promote_slots(module, body, analyses, true, &|_| true)
}

/// Promotes without taking copies apart, which would add reads of padding and of members that were never written.
pub(crate) fn promote_whole_slots(module: &Module, body: &mut Body) -> bool {
    promote_slots_of(module, body, &|_| true)
}

/// Restores SSA form after a pass has routed values through stack slots, one slot for each value. Any other promotable slot is
/// promoted too. The new block parameters only rename values, so their users stay [settled](Body::is_settled).
pub(crate) fn repair_ssa(module: &Module, body: &mut Body, analyses: &mut Analyses) {
    analyses.refresh(body);
    let (mut found, first_new) = (Slots::find(module, body, analyses.cfg(body)), body.values.next_key());
    if found.assign_cells(module, body)
        && let Some(replacements) = rename::rename(module, body, analyses, &mut found)
    {
        body.apply_renaming(replacements, first_new);
    }
}

/// Promotes, without taking copies apart, the stack slots whose accesses all have types that are `wanted`.
pub fn promote_slots_of(module: &Module, body: &mut Body, wanted: &dyn Fn(Type) -> bool) -> bool {
    promote_slots(module, body, &Analyses::default(), false, wanted)
}

fn promote_slots(
    module: &Module,
    body: &mut Body,
    analyses: &Analyses,
    may_split: bool,
    wanted: &dyn Fn(Type) -> bool,
) -> bool {
    const MOST_ROUNDS: usize = 8;
    if !body.insts().any(|value| matches!(body[value].op, Op::Alloca(..) | Op::New)) {
        return false;
    }
    let (cfg, mut changed) = (analyses.cfg(body), false);
    // A slot whose address was kept in another is free once that has been promoted.
    for _ in 0..MOST_ROUNDS {
        let mut found = Slots::find(module, body, cfg);
        found.slots.values_mut().for_each(|slot| slot.escapes |= !slot.accesses.iter().all(|access| wanted(access.1)));
        let progress = if found.assign_cells(module, body) {
            rename::rename(module, body, analyses, &mut found).map(|replacements| body.apply(replacements)).is_some()
        } else {
            may_split && sroa::split(module, body, cfg, &found)
        };
        changed |= progress;
        if !progress || found.slots.values().all(|slot| !slot.cells.is_empty()) {
            break;
        }
    }
    changed
}
