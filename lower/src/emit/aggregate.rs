//! Arrays, structs and vectors in registers, and the fields of objects.

use super::memory::Volatility;
use super::writer::{AlignedAddress, Writer};
use crate::syntax::{Operand, Typed};
use irc_ir::{Inst, Op, Value};

impl<'m> Writer<'m> {
    pub(super) fn make(&mut self, inst: &Inst) -> Operand<'m> {
        if inst.ty.is_vector() {
            return self.make_vector(inst);
        }
        let empty = Typed { ty: self.llvm_type(inst.ty), value: Operand::ZERO };
        (0..).zip(&inst.args).fold(empty, |whole, (index, &part)| self.insert(whole, index, part)).value
    }

    fn insert(&mut self, whole: Typed<'m>, index: u64, part: Value) -> Typed<'m> {
        if self.types.size(self.body.ty(part)) == 0 {
            return whole;
        }
        let part = self.typed(part);
        Typed { value: compute!(self, "insertvalue {whole}, {part}, {index}"), ..whole }
    }

    /// Legalization has put an array in memory unless its index is constant.
    fn index(&self, inst: &Inst) -> u64 {
        if let Op::Get(index) | Op::With(index) = inst.op {
            index.into()
        } else {
            self.body.as_bits(inst.args[1]).unwrap_or(0)
        }
    }

    pub(super) fn get(&mut self, inst: &Inst) -> Operand<'m> {
        let (whole, index) = (self.typed(inst.args[0]), self.index(inst));
        if self.body.ty(inst.args[0]).is_vector() {
            let index = self.typed(inst.args[1]);
            return compute!(self, "extractelement {whole}, {index}");
        }
        if self.types.size(inst.ty) == 0 { Operand::ZERO } else { compute!(self, "extractvalue {whole}, {index}") }
    }

    pub(super) fn with(&mut self, inst: &Inst) -> Operand<'m> {
        let (whole, part) = (self.typed(inst.args[0]), inst.args[inst.args.len() - 1]);
        if inst.ty.is_vector() {
            let (index, part) = (self.typed(inst.args[1]), self.typed(part));
            return compute!(self, "insertelement {whole}, {part}, {index}");
        }
        self.insert(whole, self.index(inst), part).value
    }

    /// Copies a value into a new stack slot.
    pub(super) fn copy_of(&mut self, value: Value) -> AlignedAddress<'m> {
        let slot = self.slot_for(self.body.ty(value));
        self.write(slot, value, Volatility::Plain);
        slot
    }

    /// The address of memory that holds the value. It must not be written.
    pub(super) fn in_memory(&mut self, value: Value) -> AlignedAddress<'m> {
        match self.params_in_memory.get(&value) {
            Some(&place) => place,
            None if self.is_large(self.body.ty(value)) => self.place_of(value),
            None => self.copy_of(value),
        }
    }

    pub(super) fn object_field(&mut self, object: Value, index: u32) -> AlignedAddress<'m> {
        let ty = self.body.ty(object);
        let place = AlignedAddress { address: self.operands[object], align: self.types.contents(ty).align };
        self.inside(place, self.types.member(ty, index.into()).1)
    }
}
