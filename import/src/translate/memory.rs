//! Stack slots, addresses, loads and stores.

use super::integer::is_native;
use super::{Translator, Typed};
use crate::read::{Gep, Ty, container};
use crate::refusal::{Imported, malformed};
use irc_ir::{Block, ExitKind, Flags, Inst, Math, Name, Op, Type, Value};

/// Where a load or a store goes, and how.
#[derive(Clone, Copy)]
pub(super) struct MemoryOperands {
    pub address: Value,
    pub align: u32,
    pub flags: Flags,
}

/// Splits an integer of `bits` into native integers that cover exactly its bytes, each with its offset. None crosses a
/// limb's end.
fn pieces(bits: u32) -> impl Iterator<Item = (Type, u32)> {
    let size = bits.div_ceil(8);
    let piece_at = move |offset: u32| (offset < size).then(|| (container(8 << (size - offset).min(8).ilog2()), offset));
    std::iter::successors(piece_at(0), move |&(ty, offset)| piece_at(offset + ty.bits() / 8))
}

impl<'s> Translator<'_, 's> {
    pub(super) fn alloca(&mut self) -> Imported<Typed> {
        let (ty, mut count) = (self.reader.ty()?, None);
        if self.reader.cursor.is(b',') && self.reader.cursor.peek().text.starts_with('i') {
            count = Some(self.next_operand()?);
        }
        let (align, fixed) = (self.alignment(ty)?, count.map_or(Some(1), |count| self.body.as_bits(count.value)));
        let value = match (count, fixed.filter(|_| self.block == Block::ENTRY)) {
            (None, Some(_)) => self.slot(ty, align),
            (Some(_), Some(length)) => {
                let array = self.reader.array_type(ty, length, self.at)?;
                self.slot(array, align)
            }
            (_, None) => {
                let count = match count {
                    Some(Typed { ty: Ty::Int(bits), value }) => self.resize(value, bits, 64, false),
                    Some(_) => return malformed(self.at, "the length of an `alloca` must be an integer"),
                    None => self.body.constant(Type::I64, 1),
                };
                let size = self.reader.size(ty);
                let bytes = self.math_with(Math::Mul, count, size);
                let args = [self.allocations(), bytes, self.body.constant(Type::I64, align.max(16).into())];
                self.call_library("c.alloca", &args)?
            }
        };
        Ok(Typed { ty: Ty::Ptr, value })
    }

    /// A slot that starts as zeros, and whose address every block can use.
    pub(super) fn entry_slot(&mut self, ty: Type) -> Value {
        let slot = self.body.add(Inst::new(Op::Alloca(ty, 1), Type::PTR, &[], self.loc()), Name::NONE);
        self.body[Block::ENTRY].insts.insert(0, slot);
        slot
    }

    /// The slot in which the list of the function's dynamic allocations starts.
    pub(super) fn allocations(&mut self) -> Value {
        let known = self.allocations;
        let slot = known.unwrap_or_else(|| {
            let (slot, null) = (self.entry_slot(Type::PTR), self.body.constant(Type::PTR, 0));
            let store = self.body.add(Inst::new(Op::Store, Type::VOID, &[slot, null], self.loc()), Name::NONE);
            self.body[Block::ENTRY].insts.insert(1, store);
            slot
        });
        *self.allocations.insert(slot)
    }

    pub(super) fn release_allocations(&mut self) {
        let Some(slot) = self.allocations else { return };
        for block in self.body.blocks.keys() {
            if self.body[block].exit.kind == ExitKind::Return {
                self.block = block;
                let null = self.body.constant(Type::PTR, 0);
                let released = self.call_library("c.release", &[slot, null]);
                self.reader.report(released.map(drop));
            }
        }
    }

    pub(super) fn slot(&mut self, ty: Ty, align: u32) -> Value {
        let (held, align) = (self.reader.held(ty), if align > self.reader.align(ty) { align } else { 1 });
        self.emit(Op::Alloca(held, align), Flags::UNINIT, Type::PTR, &[])
    }

    /// Reads `, align N` if it is there.
    pub(super) fn alignment(&mut self, ty: Ty) -> Imported<u32> {
        if !self.reader.cursor.eat_comma() {
            return Ok(self.reader.align(ty));
        }
        self.reader.cursor.expect_word("align")?;
        self.reader.cursor.alignment()
    }

    pub(super) fn element_address(&mut self, gep: &Gep<'s>, flags: Flags) -> Imported<Value> {
        let (mut ty, mut address) = (gep.pointee, self.value(&gep.base)?);
        for (position, index) in gep.indices.iter().enumerate() {
            let Ty::Int(bits) = index.ty else { return malformed(index.at, "an index must be an integer") };
            if let Some(element) = if position == 0 { Some(ty) } else { self.reader.element(ty) } {
                ty = element;
                if index.as_signed() != Some(0) {
                    let index = self.value(index)?;
                    let (index, stride) = (self.resize(index, bits, 64, true), self.reader.held(ty));
                    address = self.emit(Op::Offset(stride), flags, Type::PTR, &[address, index]);
                }
            } else {
                let (owner, (position, field, offset)) = (self.reader.held(ty), self.reader.indexed_field(ty, index)?);
                ty = field;
                if offset != 0 {
                    address = self.emit(Op::Field(owner, position), flags, Type::PTR, &[address]);
                }
            }
        }
        Ok(address)
    }

    fn access(&mut self, ty: Ty, flags: Flags) -> Imported<MemoryOperands> {
        self.reader.refuse_packed_bits(ty, self.at)?;
        Ok(MemoryOperands { address: self.next_operand_of(Ty::Ptr)?, align: self.alignment(ty)?, flags })
    }

    pub(super) fn load(&mut self, flags: Flags) -> Imported<Typed> {
        let ty = self.reader.ty()?;
        let access = self.access(ty, flags)?;
        let value = match ty {
            Ty::Int(bits @ 2..) if !is_native(bits) => self.load_pieces(access, bits),
            _ => {
                let held = self.reader.held(ty);
                self.load_whole(access, held)
            }
        };
        Ok(Typed { ty, value })
    }

    pub(super) fn store(&mut self, flags: Flags) -> Imported<()> {
        let Typed { ty, value } = self.typed_operand()?;
        let access = self.access(ty, flags)?;
        match ty {
            Ty::Int(bits @ 2..) if !is_native(bits) => self.store_pieces(access, value, bits),
            _ => self.store_whole(access, value),
        }
        Ok(())
    }

    fn access_flags(&self, access: MemoryOperands, ty: Type) -> Flags {
        let is_aligned = access.align >= self.reader.module.types.layout(ty).align;
        if is_aligned { access.flags } else { access.flags | Flags::UNALIGNED }
    }

    pub(super) fn load_whole(&mut self, access: MemoryOperands, ty: Type) -> Value {
        self.emit(Op::Load, self.access_flags(access, ty), ty, &[access.address])
    }

    pub(super) fn store_whole(&mut self, access: MemoryOperands, value: Value) {
        self.emit(Op::Store, self.access_flags(access, self.body.ty(value)), Type::VOID, &[access.address, value]);
    }

    fn displaced(&mut self, access: MemoryOperands, offset: u32) -> MemoryOperands {
        if offset == 0 {
            return access;
        }
        let bytes = self.body.constant(Type::I64, offset.into());
        let address = self.emit(Op::Offset(Type::I8), Flags::INBOUNDS, Type::PTR, &[access.address, bytes]);
        MemoryOperands { address, align: access.align.min(1 << offset.trailing_zeros()), ..access }
    }

    fn load_pieces(&mut self, access: MemoryOperands, bits: u32) -> Value {
        let mut limbs: Vec<Value> = Vec::new();
        for (ty, offset) in pieces(bits) {
            let access = self.displaced(access, offset);
            let piece = self.load_whole(access, ty);
            let piece = self.change_container(piece, container(bits), false);
            match limbs.last_mut().filter(|_| offset % 8 != 0) {
                Some(limb) => {
                    let placed = self.math_with(Math::Shl, piece, u64::from(offset % 8 * 8));
                    *limb = self.math(Math::Or, [*limb, placed]);
                }
                None => limbs.push(piece),
            }
        }
        match bits {
            65.. => self.join_limbs(limbs, bits),
            _ if bits.is_multiple_of(8) => limbs[0],
            _ => self.clear_excess(limbs[0], bits),
        }
    }

    fn store_pieces(&mut self, access: MemoryOperands, value: Value, bits: u32) {
        let limbs = if bits > 64 { self.limbs(value, bits, false) } else { vec![value] };
        for (ty, offset) in pieces(bits) {
            let (limb, shift) = (limbs[offset as usize / 8], u64::from(offset % 8 * 8));
            let piece = if shift == 0 { limb } else { self.math_with(Math::Lshr, limb, shift) };
            let (piece, access) = (self.change_container(piece, ty, false), self.displaced(access, offset));
            self.store_whole(access, piece);
        }
    }
}
