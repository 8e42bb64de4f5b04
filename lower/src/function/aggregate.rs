//! Arrays, structs and objects.

use super::Writer;
use super::memory::{Access, Place, align_at};
use super::storage::Home;
use crate::syntax::{LlvmType, Operand, Typed};
use irc_ir::{Inst, Layout, Type, Value};

impl<'m> Writer<'m> {
    pub(super) fn make(&mut self, inst: &Inst) -> Operand<'m> {
        if self.is_large(inst.ty) {
            let slot = self.slot_for(inst.ty);
            self.initialize(slot, inst);
            return slot.address;
        }
        let empty = Typed { ty: self.llvm_type(inst.ty), value: Operand::ZERO };
        let filled = (0..).zip(&inst.args).fold(empty, |whole, (index, &part)| self.insert(whole, index, part));
        filled.value
    }

    fn insert(&mut self, whole: Typed<'m>, index: u64, part: Value) -> Typed<'m> {
        if self.types.size(self.body.ty(part)) == 0 {
            return whole;
        }
        let part = self.typed(part);
        Typed { value: compute!(self, "insertvalue {whole}, {part}, {index}"), ..whole }
    }

    /// Fills fresh memory with the operands of a `make` or `new`, and leaves no byte of it unwritten.
    fn initialize(&mut self, place: Place<'m>, inst: &Inst) {
        let types = self.types;
        let fills_its_room = |&(member, _): &(Type, u64)| !types.is_aggregate(member) || self.is_large(member);
        let covered: u64 = types.members(inst.ty).filter(fills_its_room).map(|(member, _)| types.size(member)).sum();
        if covered < types.contents(inst.ty).size {
            self.clear(place, types.contents(inst.ty).size);
        }
        for ((_, offset), &part) in types.members(inst.ty).zip(&inst.args) {
            let member = self.inside(place, offset);
            self.write(member, part, Access::Plain);
        }
    }

    pub(super) fn get(&mut self, value: Value, index: u64) -> Operand<'m> {
        let inst = &self.body[value];
        let whole = inst.args[0];
        if self.is_large(self.body.ty(whole)) {
            let member = self.inside(self.place_of(whole), self.types.member(self.body.ty(whole), index).1);
            return self.take_member(value, member);
        }
        if let Some(&place) = self.resting.get(&whole).filter(|_| self.types.is_aggregate(inst.ty)) {
            let member = self.inside(place, self.types.member(self.body.ty(whole), index).1);
            self.rest_at(value, member);
        }
        let whole = self.typed(whole);
        if self.types.size(inst.ty) == 0 { Operand::ZERO } else { compute!(self, "extractvalue {whole}, {index}") }
    }

    fn take_member(&mut self, value: Value, member: Place<'m>) -> Operand<'m> {
        match self.storage.home(value) {
            Some(Home::Borrowed) => member.address,
            _ => {
                if self.is_at_rest(self.body[value].args[0]) {
                    self.rest_at(value, member);
                }
                self.read(member, self.body.ty(value), Access::Plain)
            }
        }
    }

    /// Whether an aggregate lies in memory that does not change during the call.
    pub(super) fn is_at_rest(&self, value: Value) -> bool {
        self.resting.contains_key(&value)
            || (self.storage.home(value).is_some() && self.storage.slot_owner(value).is_none())
    }

    pub(super) fn rest_at(&mut self, value: Value, place: Place<'m>) {
        let ty = self.body.ty(value);
        if self.types.is_aggregate(ty) && !self.is_large(ty) && place.align >= self.types.layout(ty).align {
            self.resting.insert(value, place);
        }
    }

    pub(super) fn with(&mut self, value: Value, index: u64) -> Operand<'m> {
        let inst = &self.body[value];
        let (whole, part) = (inst.args[0], inst.args[inst.args.len() - 1]);
        if !self.is_large(inst.ty) {
            return self.insert(self.typed(whole), index, part).value;
        }
        let updated = self.updatable(value);
        let member = self.inside(updated, self.types.member(inst.ty, index).1);
        self.write(member, part, Access::Plain);
        updated.address
    }

    /// Memory that holds the first operand of a `with`, and may be changed into its result.
    fn updatable(&mut self, with: Value) -> Place<'m> {
        let whole = self.body[with].args[0];
        if self.storage.home(with) == Some(Home::Inherited) { self.place_of(whole) } else { self.copy_of(whole) }
    }

    /// Puts a value into a new stack slot.
    pub(super) fn copy_of(&mut self, value: Value) -> Place<'m> {
        let slot = self.slot_for(self.body.ty(value));
        self.write(slot, value, Access::Plain);
        slot
    }

    /// A place that holds the value, and must not be written.
    pub(super) fn in_memory(&mut self, value: Value) -> Place<'m> {
        match self.resting.get(&value) {
            Some(&place) => place,
            None if self.is_large(self.body.ty(value)) => self.place_of(value),
            None => self.copy_of(value),
        }
    }

    pub(super) fn get_element(&mut self, value: Value) -> Operand<'m> {
        if let Some(index) = self.fixed_index(value) {
            return self.get(value, index);
        }
        self.check_bounds(value);
        if self.indexes_registers(value) && !self.resting.contains_key(&self.body[value].args[0]) {
            return self.select_element(value);
        }
        let array = self.in_memory(self.body[value].args[0]);
        let element = self.element(array, value);
        self.take_member(value, element)
    }

    pub(super) fn with_element(&mut self, value: Value) -> Operand<'m> {
        if let Some(index) = self.fixed_index(value) {
            return self.with(value, index);
        }
        self.check_bounds(value);
        if self.indexes_registers(value) {
            return self.select_updated(value);
        }
        let (inst, array) = (&self.body[value], self.updatable(value));
        let element = self.element(array, value);
        self.write(element, inst.args[2], Access::Plain);
        if self.is_large(inst.ty) { array.address } else { self.read_registers(array, inst.ty, Access::Plain) }
    }

    /// On a GPU the stack is slow memory, so a small array is indexed by a chain of selects.
    fn indexes_registers(&self, indexing: Value) -> bool {
        let array = self.body.ty(self.body[indexing].args[0]);
        self.program.target.is_gpu() && !self.is_large(array) && self.types.size(array) > 0
    }

    fn select_element(&mut self, get: Value) -> Operand<'m> {
        let inst = &self.body[get];
        let (array, index, ty) = (self.typed(inst.args[0]), self.typed(inst.args[1]), self.llvm_type(inst.ty));
        (1..self.length(get)).fold(compute!(self, "extractvalue {array}, 0"), |chosen, position| {
            let (element, is_it) =
                (compute!(self, "extractvalue {array}, {position}"), compute!(self, "icmp eq {index}, {position}"));
            compute!(self, "select i1 {is_it}, {ty} {element}, {ty} {chosen}")
        })
    }

    fn select_updated(&mut self, with: Value) -> Operand<'m> {
        let [array, index, new] = [0, 1, 2].map(|position| self.typed(self.body[with].args[position]));
        (0..self.length(with)).fold(array.value, |updated, position| {
            let (old, is_it) =
                (compute!(self, "extractvalue {array}, {position}"), compute!(self, "icmp eq {index}, {position}"));
            let element = compute!(self, "select i1 {is_it}, {new}, {} {old}", new.ty);
            compute!(self, "insertvalue {} {updated}, {} {element}, {position}", array.ty, new.ty)
        })
    }

    fn length(&self, indexing: Value) -> u64 {
        self.types.member_count(self.body.ty(self.body[indexing].args[0]))
    }

    /// The index, if it is a constant inside the array.
    fn fixed_index(&self, indexing: Value) -> Option<u64> {
        self.body.as_bits(self.body[indexing].args[1]).filter(|&index| index < self.length(indexing))
    }

    fn check_bounds(&mut self, indexing: Value) {
        if self.may_throw(indexing) {
            let (index, length) = (self.typed(self.body[indexing].args[1]), self.length(indexing));
            let outside = compute!(self, "icmp uge {index}, {length}");
            self.throw_if(outside, "BoundsError", indexing);
        }
    }

    fn element(&mut self, array: Place<'m>, indexing: Value) -> Place<'m> {
        let args = &self.body[indexing].args;
        let (element, _) = self.types.member(self.body.ty(args[0]), 0);
        let (stride, index) = (LlvmType::in_memory(self.types, element), self.typed(args[1]));
        let address = compute!(self, "getelementptr inbounds {stride}, ptr {}, {index}", array.address);
        Place { address: self.derived(address, array.address), align: align_at(array.align, self.types.size(element)) }
    }

    pub(super) fn new_object(&mut self, value: Value) -> Operand<'m> {
        let inst = &self.body[value];
        let layout @ Layout { size, align } = self.types.contents(inst.ty);
        let object = if self.program.split.local_objects[self.id].contains(&value) {
            self.slot(layout)
        } else {
            self.runtime.require("irc_alloc");
            // Two empty objects are still two.
            let size = size.max(align.into());
            Place { address: compute!(self, "call noalias ptr @irc_alloc(i64 {size}, i64 {align})"), align }
        };
        self.initialize(object, inst);
        object.address
    }

    pub(super) fn object_field(&mut self, object: Value, index: u32) -> Place<'m> {
        let ty = self.body.ty(object);
        let place = Place { address: self.operands[object], align: self.types.contents(ty).align };
        self.inside(place, self.types.member(ty, index.into()).1)
    }
}
