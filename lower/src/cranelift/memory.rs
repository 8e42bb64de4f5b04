//! Addresses, loads and stores, and the members of aggregates.

use super::translator::{ACCESS, Scalars, Translator, machine_type, scalars_of};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_module::Module as _;
use irc_ir::{Inst, Op, Type, Value};
use smallvec::smallvec;
use std::ops::Range;

/// Up to this size, memory is cleared without a call.
const MOST_CLEARED_INLINE: u64 = 64;

impl Translator<'_, '_> {
    /// Any byte but zero is a true `bool`.
    pub(super) fn loaded_form(&mut self, ty: Type, loaded: ir::Value) -> ir::Value {
        if ty != Type::BOOL {
            return loaded;
        }
        let zero = self.constant(types::I8, 0);
        self.builder.ins().icmp(IntCC::NotEqual, loaded, zero)
    }

    pub(super) fn read_scalar(&mut self, from: ir::Value, ty: Type) -> ir::Value {
        let loaded = self.builder.ins().load(machine_type(ty), ACCESS, from, 0);
        self.loaded_form(ty, loaded)
    }

    /// Loads each scalar of a type, whatever their number.
    pub(super) fn read(&mut self, from: ir::Value, ty: Type) -> Scalars {
        let scalars = scalars_of(self.types, ty);
        let read = |(scalar, offset)| {
            let address = self.plus(from, offset);
            self.read_scalar(address, scalar)
        };
        scalars.into_iter().map(read).collect()
    }

    pub(super) fn write_scalars(&mut self, to: ir::Value, ty: Type, scalars: &[ir::Value]) {
        for ((_, offset), &scalar) in scalars_of(self.types, ty).into_iter().zip(scalars) {
            let address = self.plus(to, offset);
            self.builder.ins().store(ACCESS, scalar, address, 0);
        }
    }

    pub(super) fn write(&mut self, to: ir::Value, value: Value) {
        let (ty, scalars) = (self.body.ty(value), self.get(value));
        if self.is_large(ty) {
            self.copy(to, scalars[0], self.types.size(ty))
        } else {
            self.write_scalars(to, ty, &scalars)
        }
    }

    /// Takes a value from memory that nothing writes while the value is in use.
    pub(super) fn borrow(&mut self, from: ir::Value, ty: Type) -> Scalars {
        if self.is_large(ty) { smallvec![from] } else { self.read(from, ty) }
    }

    pub(super) fn copy(&mut self, to: ir::Value, from: ir::Value, size: u64) {
        let size = self.word(size);
        self.builder.call_memmove(self.output.module.target_config(), to, from, size);
    }

    pub(super) fn clear(&mut self, to: ir::Value, size: u64) {
        if size > MOST_CLEARED_INLINE {
            let (zero, size) = (self.constant(types::I8, 0), self.word(size));
            return self.builder.call_memset(self.output.module.target_config(), to, zero, size);
        }
        let mut done = 0;
        for ty in [types::I64, types::I32, types::I16, types::I8] {
            while done + u64::from(ty.bytes()) <= size {
                let zero = self.constant(ty, 0);
                self.builder.ins().store(ACCESS, zero, to, done as i32);
                done += u64::from(ty.bytes());
            }
        }
    }

    pub(super) fn copy_of(&mut self, value: Value) -> ir::Value {
        let slot = self.temporary(self.types.layout(self.body.ty(value)));
        self.write(slot, value);
        slot
    }

    /// The address of memory that holds the value. It must not be written.
    pub(super) fn in_memory(&mut self, value: Value) -> ir::Value {
        if self.is_large(self.body.ty(value)) { self.scalar(value) } else { self.copy_of(value) }
    }

    fn accessed(&mut self, inst: &Inst) -> ir::Value {
        let base = self.scalar(inst.args[0]);
        let (Op::GetField(index) | Op::SetField(index)) = inst.op else { return base };
        self.plus(base, self.types.member(self.body.ty(inst.args[0]), index.into()).1)
    }

    /// A large value is not copied, because legalization loads it only right before its one use.
    pub(super) fn load(&mut self, inst: &Inst) -> Scalars {
        let from = self.accessed(inst);
        self.borrow(from, inst.ty)
    }

    pub(super) fn store(&mut self, inst: &Inst) {
        let to = self.accessed(inst);
        self.write(to, inst.args[1]);
    }

    pub(super) fn bulk_memory(&mut self, inst: &Inst) {
        let ([to, source, size], config) =
            ([0, 1, 2].map(|it| self.scalar(inst.args[it])), self.output.module.target_config());
        if inst.op == Op::Memset {
            let byte = self.resized(source, types::I8);
            self.builder.call_memset(config, to, byte, size);
        } else {
            // The two ranges of irc's `memcpy` may be the same, which C's does not allow.
            self.builder.call_memmove(config, to, source, size);
        }
    }

    pub(super) fn element(&mut self, base: ir::Value, ty: Type, index: ir::Value) -> ir::Value {
        let size = self.word(self.types.size(ty));
        let distance = self.builder.ins().imul(index, size);
        self.builder.ins().iadd(base, distance)
    }

    pub(super) fn offset(&mut self, inst: &Inst, ty: Type) -> Scalars {
        let (bases, indices) = (self.get(inst.args[0]), self.get(inst.args[1]));
        let address = |lane: usize| {
            let index = indices[lane.min(indices.len() - 1)];
            let index =
                if self.type_of(index) == types::I64 { index } else { self.builder.ins().sextend(types::I64, index) };
            self.element(bases[lane.min(bases.len() - 1)], ty, index)
        };
        (0..inst.ty.lanes() as usize).map(address).collect()
    }

    /// Which of an aggregate's scalars are those of the member that is read or replaced. Only a vector's index can be variable,
    /// since legalization puts such an array in memory.
    fn scalars_of_member(&self, inst: &Inst) -> Option<Range<usize>> {
        let whole = self.body.ty(inst.args[0]);
        let index = if let Op::Get(index) | Op::With(index) = inst.op {
            index.into()
        } else {
            self.body.as_bits(inst.args[1])?
        };
        let count = |ty| self.types.scalar_count(ty) as usize;
        let (start, member) = match self.types.as_array(whole) {
            _ if whole.is_vector() => ((index % u64::from(whole.lanes())) as usize, whole.lane()),
            Some((element, _)) => ((index as usize).saturating_mul(count(element)), element),
            None => (
                self.types.members(whole).take(index as usize).map(|it| count(it.0)).sum(),
                self.types.member(whole, index).0,
            ),
        };
        Some(start..start.saturating_add(count(member)))
    }

    /// An index beyond the end can only be in code that its check has made unreachable.
    pub(super) fn member(&mut self, inst: &Inst) -> Scalars {
        let Some(range) = self.scalars_of_member(inst) else { return self.variable_lane(inst) };
        match self.get(inst.args[0]).get(range) {
            Some(scalars) => scalars.into(),
            None => self.held_as(inst.ty).into_iter().map(|ty| self.constant(ty, 0)).collect(),
        }
    }

    pub(super) fn with_member(&mut self, inst: &Inst) -> Scalars {
        let Some(range) = self.scalars_of_member(inst) else { return self.with_variable_lane(inst) };
        let (mut whole, member) = (self.get(inst.args[0]), self.get(inst.args[inst.args.len() - 1]));
        whole.get_mut(range).into_iter().for_each(|scalars| scalars.copy_from_slice(&member));
        whole
    }
}
