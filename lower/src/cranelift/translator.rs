//! The state of one function's translation, and how its values are held.

use super::abi::Abi;
use super::output::Output;
use crate::layout::is_large;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, StackSlot, StackSlotData, StackSlotKind, types};
use cranelift_frontend::FunctionBuilder;
use cranelift_module::{FuncOrDataId, Module as _};
use irc_ir::{Arena, Block, Body, Layout, Op, Type, Types, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// One for each scalar of a value, or else the address of a large one.
pub(super) type Scalars = SmallVec<[ir::Value; 2]>;

/// Every access may fault as far as Cranelift knows, so it drops none and keeps their order. That is all that `volatile` needs.
pub(super) const ACCESS: MemFlagsData = MemFlagsData::new();
pub(super) const POINTER: ir::Type = types::I64;

/// The alignment that Cranelift keeps the stack at.
pub(super) const STACK_ALIGN: u32 = 16;

/// A stack slot. One that needs more alignment than the stack has is larger, and its address is rounded up.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    slot: StackSlot,
    align: u32,
}

pub(super) struct Translator<'t, 'm> {
    pub builder: FunctionBuilder<'t>,
    pub output: &'t mut Output<'m>,
    pub types: &'m Types,
    pub body: &'m Body,
    pub abi: &'t Abi,
    pub blocks: Arena<Block, Option<ir::Block>>,
    pub values: Arena<Value, Scalars>,
    pub allocas: FxHashMap<Value, Slot>,
    /// In a function that calls `setjmp`, a slot for each value. The register allocator does not know that the call returns
    /// twice, and would reuse the places of values that only the second return needs.
    pub homes: Option<FxHashMap<Value, Slot>>,
    /// Where a result in memory goes.
    pub result_address: Option<ir::Value>,
    /// In a variadic function, the copies of the argument registers.
    pub saved_registers: Option<Slot>,
    pub imports: FxHashMap<FuncOrDataId, Import>,
}

#[derive(Clone, Copy)]
pub(super) enum Import {
    Function(ir::FuncRef),
    Data(ir::GlobalValue),
    ThreadLocal(ir::GlobalValue),
}

/// A `bool` is a byte that is 0 or 1, and a half float is held as its bits.
pub(super) fn machine_type(scalar: Type) -> ir::Type {
    match scalar {
        Type::BOOL | Type::I8 => types::I8,
        Type::I16 | Type::F16 | Type::BF16 => types::I16,
        Type::I32 => types::I32,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        _ => types::I64,
    }
}

/// The scalars of a type, with their offsets.
pub(super) fn scalars_of(types: &Types, ty: Type) -> SmallVec<[(Type, u64); 4]> {
    let mut scalars = smallvec![];
    if ty.is_value() {
        types.for_each_scalar(ty, 0, &mut |scalar, offset| scalars.push((scalar, offset)));
    }
    scalars
}

impl Translator<'_, '_> {
    pub fn is_large(&self, ty: Type) -> bool {
        is_large(self.types, ty)
    }

    /// The types of the [`Scalars`] that hold a value.
    pub fn held_as(&self, ty: Type) -> SmallVec<[ir::Type; 4]> {
        if self.is_large(ty) {
            smallvec![POINTER]
        } else {
            scalars_of(self.types, ty).iter().map(|it| machine_type(it.0)).collect()
        }
    }

    pub fn type_of(&self, value: ir::Value) -> ir::Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn constant(&mut self, ty: ir::Type, bits: u64) -> ir::Value {
        match ty {
            types::F32 => self.builder.ins().f32const(ir::immediates::Ieee32::with_bits(bits as u32)),
            types::F64 => self.builder.ins().f64const(ir::immediates::Ieee64::with_bits(bits)),
            _ => self.builder.ins().iconst(ty, (bits & u64::MAX >> (64 - ty.bits())) as i64),
        }
    }

    pub fn word(&mut self, number: u64) -> ir::Value {
        self.constant(types::I64, number)
    }

    /// Constants and addresses are made anew at each use, so that they hold no register in between.
    pub fn get(&mut self, value: Value) -> Scalars {
        let inst = &self.body[value];
        match inst.op {
            Op::Const(bits) => self.held_as(inst.ty).into_iter().map(|ty| self.constant(ty, bits.get())).collect(),
            Op::Address(symbol) => smallvec![self.address_of(self.output.id(symbol))],
            Op::Alloca(..) => smallvec![self.slot_address(self.allocas[&value])],
            _ if let Some(&home) = self.homes.as_ref().and_then(|homes| homes.get(&value)) => {
                let start = self.slot_address(home);
                (0..)
                    .zip(self.held_as(inst.ty))
                    .map(|(index, ty)| self.builder.ins().load(ty, ACCESS, start, 8 * index))
                    .collect()
            }
            _ => self.values[value].clone(),
        }
    }

    /// A value that is held in just one.
    pub fn scalar(&mut self, value: Value) -> ir::Value {
        self.get(value)[0]
    }

    pub fn set(&mut self, value: Value, scalars: Scalars) {
        if self.homes.is_none() || scalars.is_empty() {
            self.values[value] = scalars;
            return;
        }
        let home = self.slot(Layout { size: 8 * scalars.len() as u64, align: 8 });
        let start = self.slot_address(home);
        (0..).zip(scalars).for_each(|(index, scalar)| _ = self.builder.ins().store(ACCESS, scalar, start, 8 * index));
        self.homes.get_or_insert_default().insert(value, home);
    }

    pub fn import(&mut self, id: FuncOrDataId) -> Import {
        let (module, function) = (&mut self.output.module, &mut *self.builder.func);
        *self.imports.entry(id).or_insert_with(|| match id {
            FuncOrDataId::Func(id) => Import::Function(module.declare_func_in_func(id, function)),
            FuncOrDataId::Data(id) if module.declarations().get_data_decl(id).tls => {
                Import::ThreadLocal(module.declare_data_in_func(id, function))
            }
            FuncOrDataId::Data(id) => Import::Data(module.declare_data_in_func(id, function)),
        })
    }

    pub fn address_of(&mut self, id: FuncOrDataId) -> ir::Value {
        match self.import(id) {
            Import::Function(function) => self.builder.ins().func_addr(POINTER, function),
            Import::Data(data) => self.builder.ins().symbol_value(POINTER, data),
            Import::ThreadLocal(data) => self.builder.ins().tls_value(POINTER, data),
        }
    }

    /// A new slot. Even an empty one has an address of its own. Cranelift refuses one whose size does not fit.
    pub fn slot(&mut self, Layout { size, align }: Layout) -> Slot {
        let size = size.max(1) + u64::from(align.saturating_sub(STACK_ALIGN));
        let data = StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            size.min(i32::MAX as u64) as u32,
            align.min(STACK_ALIGN).ilog2() as u8,
        );
        Slot { slot: self.builder.create_sized_stack_slot(data), align }
    }

    pub fn slot_address(&mut self, Slot { slot, align }: Slot) -> ir::Value {
        let start = self.builder.ins().stack_addr(POINTER, slot, 0);
        if align <= STACK_ALIGN {
            return start;
        }
        let (beyond, mask) = (self.plus(start, u64::from(align - 1)), self.word(!u64::from(align - 1)));
        self.builder.ins().band(beyond, mask)
    }

    /// The address of a new slot.
    pub fn temporary(&mut self, layout: Layout) -> ir::Value {
        let slot = self.slot(layout);
        self.slot_address(slot)
    }

    pub fn plus(&mut self, address: ir::Value, offset: u64) -> ir::Value {
        if offset == 0 {
            return address;
        }
        let offset = self.word(offset);
        self.builder.ins().iadd(address, offset)
    }

    /// Widens an integer with zeros, or narrows it.
    pub fn resized(&mut self, value: ir::Value, to: ir::Type) -> ir::Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.builder.ins().uextend(to, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.builder.ins().ireduce(to, value),
        }
    }

    pub fn reinterpreted(&mut self, value: ir::Value, to: ir::Type) -> ir::Value {
        if self.type_of(value) == to { value } else { self.builder.ins().bitcast(to, MemFlagsData::new(), value) }
    }

    pub fn masked(&mut self, value: ir::Value, mask: u64) -> ir::Value {
        let mask = self.constant(self.type_of(value), mask);
        self.builder.ins().band(value, mask)
    }
}
