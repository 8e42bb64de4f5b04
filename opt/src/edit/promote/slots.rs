//! Finds the stack slots of a body, and divides them into cells.
//!
//! A cell is a range of bytes that becomes one SSA variable. Either every store covers it exactly, or it is an integer
//! into which narrower stores are merged.

use crate::edit::{can_extract, is_number};
use irc_ir::{Arena, Block, Body, Cfg, Module, Op, SideTables, Type, Value, any_operand, handle};
use smallvec::SmallVec;

/// The most scalars that an aggregate, or a copy, is taken apart into.
pub(super) const MOST_SCALARS: u64 = 32;

/// A larger object stays on the heap, because as values its fields would take too much stack.
const LARGEST_OBJECT: u64 = 32 << 10;

handle!(pub(super) SlotId);
handle!(pub(super) CellId);

pub(super) struct Slot {
    pub root: Value,
    pub size: u64,
    /// The offset and type of each load and store, with whether it writes.
    pub accesses: Vec<(u64, Type, bool)>,
    /// Whether a copy or a fill touches it.
    pub has_bulk_access: bool,
    pub escapes: bool,
    /// By ascending offset. Empty unless the slot is promoted.
    pub cells: SmallVec<[CellId; 2]>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub offset: u64,
    pub ty: Type,
    pub name: irc_ir::Name,
}

/// The slots of a body, and which addresses lie where in them.
pub(super) struct Slots {
    pub slots: Arena<SlotId, Slot>,
    pub addresses: Arena<Value, Option<(SlotId, u64)>>,
    pub cells: Arena<CellId, Cell>,
    /// Whether a block makes a slot or uses an address in one. Most blocks of a large function do neither.
    pub is_involved: Arena<Block, bool>,
}

impl Slots {
    pub fn find(module: &Module, body: &Body, cfg: &Cfg) -> Self {
        let mut found = Slots {
            slots: Arena::default(),
            addresses: body.values.table(None),
            cells: Arena::default(),
            is_involved: body.blocks.table(false),
        };
        for &block in &cfg.order {
            for &value in &body[block].insts {
                let inst = &body[value];
                if matches!(inst.op, Op::Alloca(..) | Op::New)
                    || any_operand(&inst.args, |arg| found.addresses[arg].is_some())
                {
                    found.is_involved[block] = true;
                    found.visit(module, body, value);
                }
            }
            body[block].exit.for_each_use(|value| {
                found.addresses[value].into_iter().for_each(|(slot, _)| found.slots[slot].escapes = true)
            });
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
    pub fn assign_cells(&mut self, module: &Module, body: &Body) -> bool {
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
    pub fn cell_at(&self, address: Value, offset: u64) -> Option<(CellId, u64)> {
        let (slot, base) = self.addresses.get(address).copied()??;
        let (cells, offset) = (&self.slots[slot].cells, base.wrapping_add(offset));
        let cell = *cells.get(cells.partition_point(|&cell| self.cells[cell].offset <= offset).saturating_sub(1))?;
        Some((cell, offset.wrapping_sub(self.cells[cell].offset)))
    }
}

/// The offsets and types of the cells that serve these accesses.
pub(super) fn cut(module: &Module, accesses: &mut Vec<(u64, Type, bool)>) -> Option<SmallVec<[(u64, Type); 2]>> {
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

/// A load, or a store of the given value, at an offset in a cell.
pub(super) type CellAccess = (CellId, u64, Type, Option<Value>);

/// The accesses to cells that an instruction makes, or `None` if it has nothing to do with a promoted slot.
#[inline(always)]
pub(super) fn accesses(module: &Module, body: &Body, slots: &Slots, value: Value) -> Option<SmallVec<[CellAccess; 1]>> {
    let (inst, types) = (&body[value], &module.types);
    let at = |address: Value, (ty, offset): (Type, u64), stored| {
        slots.cell_at(address, offset).map(|(cell, at)| (cell, at, ty, stored))
    };
    let access = match inst.op {
        Op::Load => at(inst.args[0], (inst.ty, 0), None)?,
        Op::Store => at(inst.args[0], (body.ty(inst.args[1]), 0), Some(inst.args[1]))?,
        Op::GetField(index) | Op::SetField(index) => {
            at(inst.args[0], types.member(body.ty(inst.args[0]), index.into()), inst.args.get(1).copied())?
        }
        Op::New => {
            slots.cell_at(value, 0)?;
            return types.members(inst.ty).zip(&inst.args).map(|(field, &arg)| at(value, field, Some(arg))).collect();
        }
        Op::Alloca(..) | Op::Field(..) | Op::Offset(_) => return slots.cell_at(value, 0).map(|_| SmallVec::new()),
        _ => return None,
    };
    Some([access].into())
}
