//! Store-to-load forwarding and redundant-load elimination, with partial-redundancy elimination (load PRE).
//!
//! From each load, a bounded search goes back along every path to a store, a load or a copy of the same bytes. If all
//! paths but one have the value, the load moves to that one. The pass also removes a store of the value that its
//! address already holds.
//!
//! ```text
//! store %p, %x          store %p, %x
//! %y = load %p    =>    print %x
//! print %y
//! ```

mod search;

use crate::analyses::Analyses;
use crate::edit::{Emitter, block_on, new_slot, place_slots, repair_ssa, store};
use crate::protocol::{FunctionContext, FunctionUnit};
use crate::queries::MemoryAccesses;
use irc_ir::{Block, Body, EdgeRef, Inst, Name, Op, Replacements, SideTables, Value};
use rustc_hash::FxHashMap;
use search::{Content, LoadSearch, Plan};

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    if !body.insts().any(|value| matches!(body[value].op, Op::Load | Op::GetField(_))) {
        return false;
    }
    let cfg = analyses.cfg(body);
    let dominators = analyses.dominators(body);
    let aliasing = cx.aliasing(body, &cfg.order);
    let accesses = MemoryAccesses::new(body, &aliasing);
    let (homes, visited) = (body.homes(), body.blocks.table(0));
    let mut search =
        LoadSearch { cx, body, cfg, aliasing: &aliasing, accesses: &accesses, homes, visited, search: 0, budget: 0 };
    let (mut plans, mut redundant_stores) = (Vec::new(), body.values.table(false));
    for &block in &cfg.order {
        for (position, &value) in accesses.in_block(block).iter().enumerate() {
            let Some(access) = accesses.of(value).filter(|_| accesses.shares_base(value)) else { continue };
            match access.stored {
                None => plans.extend(search.plan(value, access, block, position, dominators)),
                Some(stored) => redundant_stores[value] = search.already_holds(stored, access, block, position),
            }
        }
    }
    let changed = !plans.is_empty() || redundant_stores.values().any(|&idle| idle);
    if changed {
        apply(cx, body, analyses, plans);
        body.retain_insts(|value| redundant_stores.get(value) != Some(&true));
    }
    changed
}

fn apply(cx: &FunctionContext, body: &mut Body, analyses: &mut Analyses, plans: Vec<Plan>) {
    let mut replacements = Replacements::default();
    let mut inserted: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut edge_blocks: FxHashMap<EdgeRef, Block> = FxHashMap::default();
    let mut slots = Vec::new();
    for Plan { load, sources, missing, first_iteration } in plans {
        let (ty, loc) = (body.ty(load), body[load].loc);
        let slot = (sources.len() > 1 || missing.is_some()).then(|| new_slot(body, ty, body.name(load)));
        for source in sources {
            let mut out = Vec::new();
            let mut emitter = Emitter { body, module: &cx.module, out: &mut out, loc };
            let value = match source.content {
                Content::Within(value, offset) => emitter.extract(value, offset, ty),
                Content::Bits(bits) => emitter.body.constant(ty, bits),
            };
            match slot {
                Some(slot) => {
                    out.push(body.add(store(slot, value), Name::NONE));
                    inserted.entry(source.after).or_default().extend(out);
                }
                // A single source dominates the load, so the value can be computed where the load stood, ahead of
                // whatever other plans have put there to use it.
                None => {
                    inserted.entry(load).or_default().splice(..0, out);
                    replacements.insert(load, value);
                }
            }
        }
        let Some(slot) = slot else { continue };
        if let Some(edge) = missing {
            let block = *edge_blocks.entry(edge).or_insert_with(|| block_on(body, edge));
            let mut moved = body[load].clone();
            moved.args[0] = address_on(body, moved.args[0], &first_iteration, block);
            let moved = body.append(block, moved);
            body.append(block, store(slot, moved));
        }
        body[load] = Inst::new(Op::Load, ty, &[slot], loc);
        slots.push(slot);
    }
    for block in body.blocks.values_mut().filter(|block| block.insts.iter().any(|value| inserted.contains_key(value))) {
        let mut with_followers =
            |value: &Value| [*value].into_iter().chain(inserted.get(value).cloned().unwrap_or_default());
        block.insts = block.insts.iter().flat_map(&mut with_followers).collect();
    }
    body.apply(replacements);
    if !slots.is_empty() {
        place_slots(body, slots.into_iter().rev());
        repair_ssa(&cx.module, body, analyses);
    }
}

/// Computes, at the end of `block`, what `value` will be in the first iteration.
fn address_on(body: &mut Body, value: Value, first_iteration: &[(Value, Option<Value>)], block: Block) -> Value {
    match first_iteration.iter().find(|entry| entry.0 == value) {
        None => value,
        Some(&(_, Some(argument))) => argument,
        Some(_) => {
            let mut inst = body[value].clone();
            inst.args.iter_mut().for_each(|arg| *arg = address_on(body, *arg, first_iteration, block));
            body.append(block, inst)
        }
    }
}
