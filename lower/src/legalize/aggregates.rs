//! Puts large aggregates in memory, and arrays whose index is not constant.
//!
//! ```text
//! %b = with %a, %i, %x    =>    memcpy %slot, %a.address, size    (unless nothing needs %a any more)
//!                               %p = offset %slot, T, %i          store %p, %x
//! ```
//!
//! Signatures do not change, so large values remain in three places, and in each the back end holds them by address. A
//! parameter is only spilled, a call's result is only stored, and a `load` stands right before the call, launch or
//! `ret` that uses it.

use super::Unit;
use super::build::{Builder, Outcome};
use super::storage::{Home, Storage, align_at};
use crate::device::may_write;
use crate::layout::is_large;
use irc_ir::{
    Block, Body, Cfg, EdgeRef, Exit, Flags, FuncId, Function, Inst, Math, Module, Name, Op, Signature, Type, Types,
    Value,
};
use rustc_hash::FxHashMap;

/// An address, and the alignment that it is known to have.
#[derive(Clone, Copy)]
struct Place {
    address: Value,
    align: u32,
}

/// The index of a `get` or a `with`, if that is a constant inside the aggregate.
fn fixed_index(types: &Types, body: &Body, inst: &Inst) -> Option<u64> {
    match inst.op {
        Op::Get(index) | Op::With(index) => Some(index.into()),
        _ => body.as_bits(inst.args[1]).filter(|&index| index < types.member_count(body.ty(inst.args[0]))),
    }
}

fn has_variable_index(types: &Types, body: &Body, inst: &Inst) -> bool {
    matches!(inst.op, Op::GetElement | Op::WithElement)
        && !body.ty(inst.args[0]).is_vector()
        && fixed_index(types, body, inst).is_none()
}

pub(super) fn move_to_memory(unit: &mut Unit) {
    let mut copiers = FxHashMap::default();
    for id in unit.functions.keys().copied().collect::<Vec<_>>() {
        let (types, function) = (&unit.module.types, &unit.module.functions[id]);
        let (body, forwarded) = (&function.body, forwarded_arguments(&unit.module, id));
        let needs_memory = |inst: &Inst| is_large(types, inst.ty) || has_variable_index(types, body, inst);
        if !forwarded.is_empty() || body.values.values().any(needs_memory) {
            let (storage, is_kernel) = (Storage::plan(&unit.module, body, &Cfg::new(body)), function.kernel);
            unit.edit(id, |unit, builder| {
                let places = FxHashMap::default();
                Mover { unit, storage, places, is_kernel, copiers: &mut copiers }.function(builder, &forwarded);
            });
        }
    }
}

/// Finds the stores that copy a kernel's aggregate argument into a slot which is then only read. The argument itself
/// can serve as that slot, which on a GPU saves a copy in local memory.
fn forwarded_arguments(module: &Module, id: FuncId) -> Vec<Value> {
    let (body, mut stores) = (&module.functions[id].body, Vec::<Value>::new());
    for store in body.insts().filter(|_| module.functions[id].kernel) {
        let (Op::Store, &[slot, argument]) = (body[store].op, &body[store].args[..]) else { continue };
        let Op::Alloca(ty, align) = body[slot].op else { continue };
        let fits = ty == body.ty(argument) && module.types.is_aggregate(ty) && align <= module.types.layout(ty).align;
        // An argument can serve as only one slot, because two slots must have different addresses.
        let is_free = body.params().contains(&argument) && stores.iter().all(|&other| body[other].args[1] != argument);
        if fits && is_free && !body[store].is_volatile() && !may_write(module, id, slot, Some(store)) {
            stores.push(store);
        }
    }
    stores
}

struct Mover<'m, 's> {
    unit: &'m mut Unit<'s>,
    storage: Storage,
    /// Where each large value lies, and each small one that is part of a kernel's argument.
    places: FxHashMap<Value, Place>,
    is_kernel: bool,
    /// The function that copies a value of each type scalar by scalar.
    copiers: &'m mut FxHashMap<Type, FuncId>,
}

impl Mover<'_, '_> {
    fn types(&self) -> &Types {
        &self.unit.module.types
    }

    fn is_large(&self, ty: Type) -> bool {
        is_large(self.types(), ty)
    }

    fn aligned(&self, address: Value, ty: Type) -> Place {
        Place { address, align: self.types().layout(ty).align }
    }

    fn function(&mut self, b: &mut Builder, forwarded: &[Value]) {
        let own = std::mem::take(&mut b.body[Block::ENTRY].insts);
        for param in b.body.params().to_vec() {
            if self.is_large(b.ty(param)) || (self.is_kernel && self.types().is_aggregate(b.ty(param))) {
                let address = b.inst(Op::Spill, Type::PTR, &[param]);
                self.places.insert(param, self.aligned(address, b.ty(param)));
            }
        }
        forwarded
            .iter()
            .for_each(|&store| b.replace(b.body[store].args[0], self.places[&b.body[store].args[1]].address));
        b.body[Block::ENTRY].insts.extend(own);
        let later = b.body.blocks.values().skip(1).flat_map(|block| block.params.iter().copied());
        let params: Vec<Value> = later.filter(|&param| self.is_large(b.ty(param))).collect();
        for &param in &params {
            let slot = self.slot(b, b.ty(param));
            self.places.insert(param, slot);
        }
        b.rewrite(|b, value| if forwarded.contains(&value) { Outcome::Remove } else { self.inst(b, value) });
        b.body.blocks.keys().for_each(|block| self.exit(b, block));
        b.body.retain_params(|param| params.binary_search(&param).is_err());
    }

    fn exit(&mut self, b: &mut Builder, block: Block) {
        (b.block, b.loc) = (block, b.body[block].exit.loc);
        b.body[block].exit.operand = b.body[block].exit.operand.map(|operand| self.as_value(b, operand));
        for edge in b.body.edges_from(block) {
            if b.body.edge(edge).args.iter().any(|&arg| self.is_large(b.ty(arg))) {
                self.copy_arguments(b, edge);
            }
        }
    }

    /// Copies an edge's large arguments into the slots of its target's parameters. This is a parallel copy, so an
    /// argument that lies in one of those slots is first copied to a temporary.
    fn copy_arguments(&mut self, b: &mut Builder, edge: EdgeRef) {
        b.block = b.new_block();
        let onward = std::mem::replace(b.body.edge_mut(edge), b.block.into());
        let (params, mut copies) = (b.body[onward.target].params.clone(), Vec::new());
        for (&param, &arg) in params.iter().zip(&onward.args) {
            if self.is_large(b.ty(param)) && self.places[&param].address != self.places[&arg].address {
                let is_endangered = self.storage.slot_owner(arg).is_some_and(|owner| params.contains(&owner));
                copies.push((param, if is_endangered { self.copy_of(b, arg) } else { self.places[&arg] }));
            }
        }
        copies
            .into_iter()
            .for_each(|(param, from)| self.copy(b, self.places[&param], from, b.ty(param), Flags::empty()));
        b.end(Exit::jump(onward, b.loc));
    }

    fn inst(&mut self, b: &mut Builder, value: Value) -> Outcome {
        let inst = b.body[value].clone();
        let (ty, args, volatile) = (inst.ty, inst.args.as_slice(), inst.flags & Flags::VOLATILE);
        let has_large = self.is_large(ty) || args.iter().any(|&arg| self.is_large(b.ty(arg)));
        let place = match inst.op {
            Op::Get(_) | Op::GetElement => return self.get(b, value, has_large),
            Op::With(_) | Op::WithElement if has_large || has_variable_index(self.types(), &b.body, &inst) => {
                return self.with(b, value);
            }
            _ if !has_large => return Outcome::Keep,
            Op::Spill if b.body.params().contains(&args[0]) => return Outcome::Keep,
            Op::Copy => self.places[&args[0]],
            Op::Make => self.make(b, ty, args),
            Op::Math(Math::Select) => {
                let chosen = b.select(args[0], self.places[&args[1]].address, self.places[&args[2]].address);
                self.copy_from(b, self.aligned(chosen, ty), ty)
            }
            Op::Load if self.storage.home(value) == Some(Home::Borrowed) => {
                self.aligned(b.cast(Math::Ptrcast, args[0], Type::PTR), ty)
            }
            Op::Load => {
                // A `bool` in memory may be any byte, but one in a value is 0 or 1.
                let (slot, is_exact) = (self.slot(b, ty), !self.types().holds_bool(ty));
                self.transfer(b, slot.address, args[0], ty, volatile, is_exact);
                slot
            }
            Op::Store => {
                // The padding of the destination keeps its bytes.
                let (from, ty) = (self.places[&args[1]].address, b.ty(args[1]));
                self.transfer(b, args[0], from, ty, volatile, !self.types().has_padding(ty));
                return Outcome::Remove;
            }
            Op::GetField(index) | Op::SetField(index) => {
                let field = Place { address: b.inst(Op::Field(b.ty(args[0]), index), Type::PTR, &args[..1]), align: 1 };
                let Some(&stored) = args.get(1) else { return self.define(value, self.copy_from(b, field, ty)) };
                self.write(b, field, stored);
                return Outcome::Remove;
            }
            _ => {
                b.body[value].args = args.iter().map(|&arg| self.as_value(b, arg)).collect();
                if !self.is_large(ty) {
                    return Outcome::Keep;
                }
                let slot = self.slot(b, ty);
                b.place(value);
                b.store(slot.address, value);
                slot
            }
        };
        self.define(value, place)
    }

    fn define(&mut self, value: Value, place: Place) -> Outcome {
        self.places.insert(value, place);
        Outcome::Remove
    }

    fn as_value(&self, b: &mut Builder, value: Value) -> Value {
        if self.is_large(b.ty(value)) { b.load(b.ty(value), self.places[&value].address) } else { value }
    }

    fn slot(&self, b: &mut Builder, ty: Type) -> Place {
        self.aligned(b.slot(ty), ty)
    }

    fn copy(&self, b: &mut Builder, to: Place, from: Place, ty: Type, flags: Flags) {
        let size = b.int(self.types().size(ty));
        b.flagged(Op::Memcpy, flags, Type::VOID, &[to.address, from.address, size]);
    }

    fn copy_from(&self, b: &mut Builder, from: Place, ty: Type) -> Place {
        let slot = self.slot(b, ty);
        self.copy(b, slot, from, ty, Flags::empty());
        slot
    }

    /// Puts any value into a new slot.
    fn copy_of(&self, b: &mut Builder, value: Value) -> Place {
        let slot = self.slot(b, b.ty(value));
        self.write(b, slot, value);
        slot
    }

    fn access_flags(&self, place: Place, ty: Type) -> Flags {
        if place.align < self.types().layout(ty).align { Flags::UNALIGNED } else { Flags::empty() }
    }

    fn write(&self, b: &mut Builder, to: Place, value: Value) {
        match self.is_large(b.ty(value)) {
            true => self.copy(b, to, self.places[&value], b.ty(value), Flags::empty()),
            false => _ = b.flagged(Op::Store, self.access_flags(to, b.ty(value)), Type::VOID, &[to.address, value]),
        }
    }

    /// Copies a value to or from memory that the program can see: with `memcpy` where that is exact, and otherwise
    /// scalar by scalar.
    fn transfer(&mut self, b: &mut Builder, to: Value, from: Value, ty: Type, flags: Flags, is_exact: bool) {
        let [to, from] =
            [to, from].map(|address| Place { address: b.cast(Math::Ptrcast, address, Type::PTR), align: 1 });
        if is_exact || !flags.is_empty() {
            self.copy(b, to, from, ty, flags);
        } else if self.is_large(ty) {
            let copier = self.copier(ty);
            b.inst(Op::Call(copier), Type::VOID, &[to.address, from.address]);
        } else {
            let value = b.flagged(Op::Load, Flags::UNALIGNED, ty, &[from.address]);
            self.write(b, to, value);
        }
    }

    fn copier(&mut self, ty: Type) -> FuncId {
        if let Some(&known) = self.copiers.get(&ty) {
            return known;
        }
        let (mut b, ends) = Builder::with_params([Type::PTR; 2]);
        let copy_member = |mover: &mut Self, b: &mut Builder, member: Type, [to, from]: [Value; 2]| {
            let is_exact = !mover.types().holds_bool(member) && !mover.types().has_padding(member);
            mover.transfer(b, to, from, member, Flags::empty(), is_exact);
        };
        match self.types().as_array(ty) {
            Some((element, length)) => b.repeat(length, |b, index| {
                let ends = [0, 1].map(|end| b.offset(ends[end], element, index));
                copy_member(self, b, element, ends);
            }),
            None => self.types().fields(ty).to_vec().into_iter().for_each(|field| {
                let ends = [0, 1].map(|end| b.inside(ends[end], field.offset));
                copy_member(self, &mut b, field.ty, ends);
            }),
        }
        b.end(Exit::ret(None, b.loc));
        let function =
            Function { body: b.finish(), ..Function::new(Name::NONE, Signature::new([Type::PTR; 2], Type::VOID)) };
        let id = self.unit.add_function("irc.copy", function);
        *self.copiers.entry(ty).or_insert(id)
    }

    fn make(&self, b: &mut Builder, ty: Type, members: &[Value]) -> Place {
        let slot = self.slot(b, ty);
        if self.types().has_padding(ty) {
            b.clear(slot.address, self.types().size(ty));
        }
        for ((_, offset), &member) in self.types().members(ty).zip(members) {
            let place = Place { address: b.inside(slot.address, offset), align: align_at(slot.align, offset) };
            self.write(b, place, member);
        }
        slot
    }

    /// The member that a `get` or a `with` names, in an aggregate that lies at `whole`.
    fn member(&self, b: &mut Builder, whole: Place, value: Value) -> Place {
        let (types, inst) = (self.types(), b.body[value].clone());
        let fixed = fixed_index(types, &b.body, &inst);
        let (member, offset) = types.member(b.ty(inst.args[0]), fixed.unwrap_or(1));
        let address = match fixed {
            Some(_) => b.inside(whole.address, offset),
            None => b.flagged(Op::Offset(member), Flags::INBOUNDS, Type::PTR, &[whole.address, inst.args[1]]),
        };
        Place { address, align: align_at(whole.align, offset) }
    }

    /// On a GPU the stack is slow memory, so a small array is indexed by a chain of selects.
    fn stays_in_registers(&self, ty: Type) -> bool {
        self.unit.target.is_gpu() && !self.is_large(ty) && self.types().size(ty) > 0
    }

    fn get(&mut self, b: &mut Builder, value: Value, has_large: bool) -> Outcome {
        let (inst, types) = (b.body[value].clone(), self.types());
        let (whole, known) = (inst.args[0], self.places.get(&inst.args[0]).copied());
        let is_in_place = has_large || has_variable_index(types, &b.body, &inst);
        if !(is_in_place || (known.is_some() && types.is_aggregate(inst.ty))) {
            return Outcome::Keep;
        }
        if known.is_none() && self.stays_in_registers(b.ty(whole)) {
            let first = b.member(types, whole, 0);
            return Outcome::Replace((1..types.member_count(b.ty(whole))).fold(first, |chosen, index| {
                let (element, is_it) = (b.member(types, whole, index), b.math_with(Math::Eq, inst.args[1], index));
                b.select(is_it, element, chosen)
            }));
        }
        let source = known.unwrap_or_else(|| self.copy_of(b, whole));
        let member = self.member(b, source, value);
        if self.is_large(inst.ty) {
            let is_borrowed = self.storage.home(value) == Some(Home::Borrowed);
            return self.define(value, if is_borrowed { member } else { self.copy_from(b, member, inst.ty) });
        }
        let result = if is_in_place {
            b.flagged(Op::Load, self.access_flags(member, inst.ty), inst.ty, &[member.address])
        } else {
            value
        };
        // A slot may be updated in place later, but an argument never changes.
        if known.is_some() && self.storage.slot_owner(whole).is_none() && self.types().is_aggregate(inst.ty) {
            self.places.insert(result, member);
        }
        if is_in_place { Outcome::Replace(result) } else { Outcome::Keep }
    }

    fn with(&mut self, b: &mut Builder, value: Value) -> Outcome {
        let Inst { ty, args, .. } = b.body[value].clone();
        let (whole, new) = (args[0], args[args.len() - 1]);
        if self.stays_in_registers(ty) {
            let element = |index| {
                let (old, is_it) = (b.member(self.types(), whole, index), b.math_with(Math::Eq, args[1], index));
                b.select(is_it, new, old)
            };
            let elements: Vec<Value> = (0..self.types().member_count(ty)).map(element).collect();
            return Outcome::Replace(b.inst(Op::Make, ty, &elements));
        }
        let updated = if self.storage.home(value) == Some(Home::Inherited) {
            self.places[&whole]
        } else {
            self.copy_of(b, whole)
        };
        let member = self.member(b, updated, value);
        self.write(b, member, new);
        if self.is_large(ty) { self.define(value, updated) } else { Outcome::Replace(b.load(ty, updated.address)) }
    }
}
