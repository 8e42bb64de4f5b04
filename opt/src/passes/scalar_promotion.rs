//! Scalar promotion of memory in loops.
//!
//! If a loop stores to one address in every iteration, and nothing else in it may touch those bytes, throw or hang, the
//! bytes are kept in a value. They are loaded before the loop and stored once at each exit.
//!
//! ```text
//! loop:  %s = load %p                  %first = load %p
//!        %t = add %s, %x    =>   loop(%s):  %t = add %s, %x
//!        store %p, %t            exit:      store %p, %t
//! ```

use crate::edit::{block_on, new_slot, place_slots, preheader, promote_whole_slots, store};
use crate::protocol::{FunctionContext, FunctionUnit};
use crate::queries::{MemoryAccesses, always_continues, may_change, own_blocks, writers};
use irc_analysis::{Access, Aliasing, LoopId, Loops, Overlap};
use irc_ir::{Body, Inst, Op, SideTables, Value};

const LARGEST_LOOP: usize = 600;

struct Promotion {
    /// One of the stores, whose address is computed before the loop.
    store: Value,
    accesses: Vec<Value>,
}

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let Some((cfg, dominators, loops)) = analyses.for_loops(body) else { return false };
    let homes = body.homes();
    // The stores that a loop is certain to make, to an address that it does not change.
    let stores_of = |id: LoopId| {
        let certain = own_blocks(body, dominators, loops, id).into_iter().filter(|(_, certain)| *certain);
        let is_wanted = |&value: &Value| {
            matches!(body[value].op, Op::Store | Op::SetField(_)) && !loops.contains(id, homes[body[value].args[0]])
        };
        (id, Vec::from_iter(certain.flat_map(|(block, _)| &body[block].insts).copied().filter(is_wanted)))
    };
    let small = loops.loops.keys().filter(|&id| loops.blocks(id).len() <= LARGEST_LOOP);
    let candidates = Vec::from_iter(small.map(stores_of).filter(|(_, stores)| !stores.is_empty()));
    if candidates.is_empty() {
        return false;
    }
    let aliasing = cx.aliasing(body, &cfg.order);
    let accesses = MemoryAccesses::new(body, &aliasing);
    let writers = writers(body, loops, &accesses);
    let (mut found, mut is_taken, mut is_border) = (Vec::new(), body.values.table(false), body.blocks.table(false));
    for (id, stores) in candidates.into_iter().filter(|&(id, _)| writers[id].is_some()) {
        let mut promotions = Vec::new();
        for store in stores {
            let access = accesses.of(store).filter(|_| !is_taken[store]);
            if let Some(all) = access.and_then(|access| accesses_of(cx, body, &aliasing, &accesses, loops, id, access))
            {
                all.iter().for_each(|&value| is_taken[value] = true);
                promotions.push(Promotion { store, accesses: all });
            }
        }
        // Two loops that share an edge would both split it, so only one of them is changed in a run of the pass.
        let borders = || loops.exits(body, id).into_iter().chain(loops.entries(cfg, id)).map(|edge| edge.from);
        if !promotions.is_empty() && borders().all(|block| !is_border[block]) {
            borders().for_each(|block| is_border[block] = true);
            found.push((id, loops.exits(body, id), promotions));
        }
    }
    if found.is_empty() {
        return false;
    }
    let mut slots = Vec::new();
    for (id, exits, promotions) in found {
        let entrance = preheader(body, cfg, loops, id);
        let exits: Vec<_> = exits.into_iter().map(|edge| block_on(body, edge)).collect();
        slots.extend(promotions.into_iter().map(|promotion| promote(body, entrance, &exits, promotion)));
    }
    place_slots(body, slots.into_iter().rev());
    // Unlike in `repair_ssa`, several loads may become the same value here, so their users must be rewritten again.
    promote_whole_slots(&cx.module, body);
    true
}

/// All the accesses in a loop to the bytes of one, if nothing else can see those before the loop ends.
fn accesses_of(
    cx: &FunctionContext,
    body: &Body,
    aliasing: &Aliasing,
    accesses: &MemoryAccesses,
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
                    always_continues(cx, body, value)
                        && !may_change(body, aliasing, accesses, value, access)
                        && !aliasing.may_read(body, value, &access.location)
                }
            };
        (is_apart && count < LARGEST_LOOP && !is_endless).then_some(())?;
    }
    Some(all).filter(|_| !cx.module.types.is_aggregate(access.ty))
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
