//! Keeps in a value the memory that a loop updates on every trip, and stores it when the loop ends.

use super::hoist::{may_change, own_blocks, writers};
use super::loads::Accesses;
use super::promote_whole_slots;
use crate::edit::{always_continues, block_on, find_loops, new_slot, place_slots, preheader, store};
use crate::work::Work;
use irc_analysis::{Access, Aliasing, LoopId, Loops, Overlap};
use irc_ir::{Body, Inst, Op, Value};

const LARGEST_LOOP: usize = 600;

struct Promotion {
    /// One of the stores, whose address is computed before the loop.
    store: Value,
    accesses: Vec<Value>,
}

pub(super) fn promote_in_loops(work: &mut Work, body: &mut Body) -> bool {
    let Some((cfg, dominators, loops)) = find_loops(body) else { return false };
    let aliasing = work.aliasing(body, &cfg.order);
    let (accesses, homes) = (Accesses::new(body, &aliasing), body.homes());
    let writers = writers(body, &loops, &accesses);
    let (mut found, mut is_taken, mut is_crowded) = (Vec::new(), body.values.table(false), body.blocks.table(false));
    for id in loops.loops.keys().filter(|&id| writers[id].is_some() && loops.blocks(id).len() <= LARGEST_LOOP) {
        let certain = own_blocks(body, &dominators, &loops, id).into_iter().filter(|(_, certain)| *certain);
        let stores = certain.flat_map(|(block, _)| accesses.in_block(block)).copied();
        let mut promotions = Vec::new();
        for store in
            stores.filter(|&store| !loops.contains(id, homes[body[store].args.first().copied().unwrap_or(store)]))
        {
            let access = accesses.of(store).filter(|access| access.stored.is_some() && !is_taken[store]);
            if let Some(all) =
                access.and_then(|access| accesses_of(work, body, &aliasing, &accesses, &loops, id, access))
            {
                all.iter().for_each(|&value| is_taken[value] = true);
                promotions.push(Promotion { store, accesses: all });
            }
        }
        // Loops that share an edge would each put their own block on it, so only one of them goes in a round.
        let borders = || loops.exits(body, id).into_iter().chain(loops.entries(&cfg, id)).map(|edge| edge.from);
        if !promotions.is_empty() && borders().all(|block| !is_crowded[block]) {
            borders().for_each(|block| is_crowded[block] = true);
            found.push((id, loops.exits(body, id), promotions));
        }
    }
    if found.is_empty() {
        return false;
    }
    let mut slots = Vec::new();
    for (id, exits, promotions) in found {
        let entrance = preheader(body, &cfg, &loops, id);
        let exits: Vec<_> = exits.into_iter().map(|edge| block_on(body, edge)).collect();
        slots.extend(promotions.into_iter().map(|promotion| promote(body, entrance, &exits, promotion)));
    }
    place_slots(body, slots.into_iter().rev());
    promote_whole_slots(&work.module, body);
    true
}

/// All the accesses in a loop to the bytes of one, if nothing else can see those before the loop ends.
fn accesses_of(
    work: &Work,
    body: &Body,
    aliasing: &Aliasing,
    accesses: &Accesses,
    loops: &Loops,
    id: LoopId,
    access: &Access,
) -> Option<Vec<Value>> {
    let mut all = Vec::new();
    let insts = loops.blocks(id).iter().flat_map(|&block| &body[block].insts).copied();
    let is_endless = loops.exits(body, id).is_empty();
    for (count, value) in insts.enumerate() {
        let is_apart =
            match accesses.of(value).map(|other| (aliasing.overlap(body, &other.location, &access.location), other.ty))
            {
                Some((Overlap::At(0), ty)) if ty == access.ty => {
                    all.push(value);
                    true
                }
                Some((overlap, _)) => overlap == Overlap::None,
                None => {
                    always_continues(work, body, value)
                        && !may_change(body, aliasing, accesses, value, access)
                        && !aliasing.may_read(body, value, &access.location)
                }
            };
        (is_apart && count < LARGEST_LOOP && !is_endless).then_some(())?;
    }
    Some(all).filter(|_| !work.module.types.is_aggregate(access.ty))
}

/// Returns the slot that stands in for the memory.
fn promote(body: &mut Body, entrance: irc_ir::Block, exits: &[irc_ir::Block], promotion: Promotion) -> Value {
    let write = body[promotion.store].clone();
    let (ty, address) = (body.ty(write.args[1]), write.args[0]);
    let slot = new_slot(body, ty, body.name(write.args[1]));
    let read = if let Op::SetField(field) = write.op { Op::GetField(field) } else { Op::Load };
    let initial = body.append(entrance, Inst::new(read, ty, &[address], write.loc).with_flags(write.flags));
    body.append(entrance, store(slot, initial));
    for &exit in exits {
        let last = body.append(exit, Inst::new(Op::Load, ty, &[slot], write.loc));
        body.append(exit, Inst { args: [address, last].as_slice().into(), ..write.clone() });
    }
    for value in promotion.accesses {
        body[value] = match body[value].args.get(1) {
            Some(&stored) => store(slot, stored),
            None => Inst::new(Op::Load, ty, &[slot], write.loc),
        };
    }
    slot
}
