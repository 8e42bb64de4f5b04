//! Turns stack slots, and objects that do not escape, into values.
//!
//! A slot is cut into cells: ranges that each access covers exactly, or that are one integer which accesses share.

mod atomics;
mod meetings;
mod split;
mod ssa;

use crate::edit::{can_extract, is_number};
use crate::work::Work;
use irc_ir::{Arena, Body, Cfg, Module, Op, Type, Value, handle};
use smallvec::SmallVec;

/// The most scalars that an aggregate, or a copy, is taken apart into.
const MOST_SCALARS: u64 = 32;

/// A larger object stays one, since as values its fields would move from the heap to the stack.
const LARGEST_OBJECT: u64 = 32 << 10;

handle!(SlotId);
handle!(CellId);

struct Slot {
    root: Value,
    size: u64,
    /// The offset and type of each load and store, with whether it writes.
    accesses: Vec<(u64, Type, bool)>,
    /// Whether a copy or a fill touches it.
    has_bulk_access: bool,
    escapes: bool,
    /// By ascending offset. Empty unless the slot is promoted.
    cells: SmallVec<[CellId; 2]>,
}

#[derive(Clone, Copy)]
struct Cell {
    offset: u64,
    ty: Type,
    name: irc_ir::Name,
}

/// The slots of a body, and which addresses lie where in them.
struct Slots {
    slots: Arena<SlotId, Slot>,
    addresses: Arena<Value, Option<(SlotId, u64)>>,
    cells: Arena<CellId, Cell>,
}

pub(super) fn promote(work: &mut Work, body: &mut Body) -> bool {
    atomics::expand_private_atomics(work, body) | promote_slots(&work.module, body, true, &|_| true)
}

/// Promotes without taking copies apart, which would read padding and members that were never written.
pub fn promote_whole_slots(module: &Module, body: &mut Body) -> bool {
    promote_slots(module, body, false, &|_| true)
}

/// The same, but only for the slots that are accessed as types which are `wanted`.
pub fn promote_slots_of(module: &Module, body: &mut Body, wanted: &dyn Fn(Type) -> bool) -> bool {
    promote_slots(module, body, false, wanted)
}

fn promote_slots(module: &Module, body: &mut Body, may_split: bool, wanted: &dyn Fn(Type) -> bool) -> bool {
    const MOST_ROUNDS: usize = 8;
    if !body.insts().any(|value| matches!(body[value].op, Op::Alloca(..) | Op::New)) {
        return false;
    }
    let (cfg, mut changed) = (Cfg::new(body), false);
    // A slot whose address was kept in another is free once that has been promoted.
    for _ in 0..MOST_ROUNDS {
        let mut found = Slots::find(module, body, &cfg);
        found.slots.values_mut().for_each(|slot| slot.escapes |= !slot.accesses.iter().all(|access| wanted(access.1)));
        let progress = if found.assign_cells(module, body) {
            ssa::rename(module, body, &cfg, &mut found)
        } else {
            may_split && split::split(module, body, &cfg, &found)
        };
        changed |= progress;
        if !progress || found.slots.values().all(|slot| !slot.cells.is_empty()) {
            break;
        }
    }
    changed
}

impl Slots {
    fn find(module: &Module, body: &Body, cfg: &Cfg) -> Self {
        let mut found = Slots { slots: Arena::default(), addresses: body.values.table(None), cells: Arena::default() };
        for &block in &cfg.order {
            body[block].insts.iter().for_each(|&value| found.visit(module, body, value));
            for (slot, _) in body[block].exit.uses().filter_map(|value| found.addresses[value]) {
                found.slots[slot].escapes = true;
            }
        }
        found
    }

    fn visit(&mut self, module: &Module, body: &Body, value: Value) {
        let (inst, types) = (&body[value], &module.types);
        let field = |owner: Type, index: u32| types.member(owner, index.into());
        for (position, &arg) in inst.args.iter().enumerate() {
            let Some((id, offset)) = self.addresses[arg] else { continue };
            let slot = &mut self.slots[id];
            let fits = |at: u64, size: u64| at.checked_add(size).is_some_and(|end| end <= slot.size);
            let access = match (inst.op, position) {
                _ if inst.is_volatile() => None,
                (Op::Field(owner, index), 0) => {
                    self.addresses[value] = Some((id, offset.wrapping_add(field(owner, index).1)));
                    continue;
                }
                (Op::Offset(ty), 0) if let Some(index) = body.as_bits(inst.args[1]) => {
                    self.addresses[value] = Some((id, offset.wrapping_add(index.wrapping_mul(types.size(ty)))));
                    continue;
                }
                (Op::Memcpy | Op::Memmove, 0 | 1) | (Op::Memset, 0)
                    if body.as_bits(inst.args[2]).is_some_and(|size| fits(offset, size)) =>
                {
                    slot.has_bulk_access = true;
                    continue;
                }
                (Op::Load, 0) => Some((offset, inst.ty, false)),
                (Op::Store, 0) => Some((offset, body.ty(inst.args[1]), true)),
                (Op::GetField(index) | Op::SetField(index), 0) => {
                    let (ty, offset) = field(body.ty(arg), index);
                    Some((offset, ty, inst.ty == Type::VOID))
                }
                _ => None,
            };
            match access.filter(|&(offset, ty, _)| fits(offset, types.size(ty))) {
                Some(access) if slot.accesses.last() != Some(&access) => slot.accesses.push(access),
                Some(_) => {}
                None => slot.escapes = true,
            }
        }
        let (size, accesses) = match inst.op {
            Op::Alloca(ty, _) => (types.size(ty), Vec::new()),
            Op::New => {
                (types.contents(inst.ty).size, types.members(inst.ty).map(|(ty, offset)| (offset, ty, true)).collect())
            }
            _ => return,
        };
        let escapes = inst.op == Op::New && size > LARGEST_OBJECT;
        let slot = Slot { root: value, size, accesses, has_bulk_access: false, escapes, cells: SmallVec::new() };
        self.addresses[value] = Some((self.slots.push(slot), 0));
    }

    /// Returns whether any slot can be promoted as it is.
    fn assign_cells(&mut self, module: &Module, body: &Body) -> bool {
        for slot in self.slots.values_mut().filter(|slot| !slot.escapes && !slot.has_bulk_access) {
            let Some(mut cells) = cut(module, &mut slot.accesses) else { continue };
            // A slot that nothing touches still goes, as a cell that is never used.
            cells.extend(cells.is_empty().then_some((0, Type::I8)));
            let name = body.name(slot.root);
            slot.cells = cells.into_iter().map(|(offset, ty)| self.cells.push(Cell { offset, ty, name })).collect();
        }
        !self.cells.is_empty()
    }

    /// The cell of a promoted slot in which an access lies, and where in the cell it starts.
    fn cell_at(&self, address: Value, offset: u64) -> Option<(CellId, u64)> {
        let (slot, base) = self.addresses.get(address).copied()??;
        let (cells, offset) = (&self.slots[slot].cells, base.wrapping_add(offset));
        let cell = *cells.get(cells.partition_point(|&cell| self.cells[cell].offset <= offset).saturating_sub(1))?;
        Some((cell, offset.wrapping_sub(self.cells[cell].offset)))
    }
}

/// The offsets and types of the cells that serve these accesses.
fn cut(module: &Module, accesses: &mut Vec<(u64, Type, bool)>) -> Option<SmallVec<[(u64, Type); 2]>> {
    let types = &module.types;
    let end = |&(offset, ty, _): &(u64, Type, bool)| offset + types.size(ty);
    // An access of no bytes is a `make` of nothing, which has to be written out.
    if accesses.iter().any(|access| types.size(access.1) == 0 && types.leaf_count(access.1) > MOST_SCALARS) {
        return None;
    }
    accesses.retain(|access| types.size(access.1) > 0);
    accesses.sort_unstable_by_key(|access| (access.0, std::cmp::Reverse(end(access)), access.1, access.2));
    accesses.dedup();
    let (mut cells, mut rest) = (SmallVec::new(), accesses.as_slice());
    while let [first @ (start, widest, _), ..] = rest {
        let mut reach = end(first);
        let count = 1 + rest[1..]
            .iter()
            .take_while(|access| {
                access.0 < reach && {
                    reach = reach.max(end(access));
                    true
                }
            })
            .count();
        let (group, later) = rest.split_at(count);
        let reads_parts = |&(offset, ty, writes): &(u64, Type, bool)| {
            (offset, ty) == (*start, *widest)
                || (!writes && *widest != Type::BOOL && can_extract(types, *widest, offset - start, ty))
        };
        let shared = || {
            Type::int(u32::try_from(8 * (reach - start)).ok()?)
                .filter(|_| group.iter().all(|access| is_number(access.1)))
        };
        let is_read_unwritten = group.iter().all(|access| !access.2) && types.leaf_count(*widest) > MOST_SCALARS;
        cells.push((*start, if group.iter().all(reads_parts) && !is_read_unwritten { *widest } else { shared()? }));
        rest = later;
    }
    Some(cells)
}
