//! Loads, stores and atomics on global and private memory.

use super::builder::Generator;
use super::indices::Index;
use super::plan::{Feature, Plan};
use super::types::{I32, I64, Spread, Type, Value};

pub const PRIVATE_LENGTH: i64 = 4;

/// The device memory that the kernel is given.
#[derive(Clone, Copy, PartialEq)]
pub enum Buffer {
    Input,
    SecondInput,
    /// An input whose elements are all equal.
    Equal,
    /// Room for each block's tile, if that is not in shared memory.
    Tiles,
    Output,
    /// An output that only a few threads write.
    Sparse,
    Counters,
    /// Each thread's final sum.
    Sums,
}

impl Buffer {
    pub const ALL: [Self; 8] = [
        Self::Input,
        Self::SecondInput,
        Self::Equal,
        Self::Tiles,
        Self::Output,
        Self::Sparse,
        Self::Counters,
        Self::Sums,
    ];

    pub fn name(self) -> &'static str {
        ["%input", "%second", "%equal", "%tiles", "%output", "%sparse", "%counters", "%sums"][self as usize]
    }

    pub fn element(self, plan: &Plan) -> Type {
        match self {
            Self::Input | Self::Output => plan.element,
            Self::SecondInput => plan.second_element,
            Self::Tiles => plan.tile_element,
            Self::Counters => plan.counter,
            Self::Equal | Self::Sparse | Self::Sums => I32,
        }
    }

    pub fn is_printed(self) -> bool {
        matches!(self, Self::Output | Self::Sparse | Self::Counters | Self::Sums)
    }
}

impl Generator {
    /// The address of an element. The index is not negative, so either extension will do.
    pub fn offset(&mut self, base: &str, element: Type, index: &Value) -> Value {
        let (index, modifier) = (self.convert(index, I64), self.choose(&["", ".inbounds"]));
        self.define(Type::Readable, index.spread, format!("offset{modifier} {base}, {element}, {index}"))
    }

    pub fn reserve(&mut self, buffer: Buffer, length: i64) {
        self.lengths[buffer as usize] = self.lengths[buffer as usize].max(length);
    }

    pub fn element_of(&mut self, buffer: Buffer, index: &Index) -> Value {
        self.reserve(buffer, index.bound);
        // The kernel is given the output twice, so its buffers are not all distinct.
        let base = if buffer == Buffer::Output && self.chance(15) { "%alias" } else { buffer.name() };
        self.offset(base, buffer.element(&self.plan), &index.value)
    }

    /// Reads memory that may hold something else for each thread.
    pub fn load(&mut self, ty: Type, address: &Value) -> Value {
        self.define(ty, Spread::Thread, format!("load {address}"))
    }

    /// Reads an element that no thread is writing, or one field of it.
    pub fn load_constant(&mut self, ty: Type, address: &Value) -> Value {
        if ty == Type::Record && self.chance(50) {
            let field = self.rng.usize(..3);
            let address = self.define(Type::Readable, address.spread, format!("field {address}, Record, f{field}"));
            return self.apply(self.plan.fields[field], "load", &[&address]);
        }
        self.apply(ty, "load", &[address])
    }

    pub fn load_input(&mut self, spread: Spread) -> Value {
        let index = self.index(spread);
        self.load_input_at(&index)
    }

    pub fn load_input_at(&mut self, index: &Index) -> Value {
        let buffer = self.choose(&[Buffer::Input, Buffer::SecondInput]);
        let address = self.element_of(buffer, index);
        self.load_constant(buffer.element(&self.plan), &address)
    }

    fn private_element(&mut self, spread: Spread) -> Value {
        let index = if self.chance(25) {
            Value::literal(I64, self.rng.i64(0..PRIVATE_LENGTH))
        } else {
            self.masked(spread, PRIVATE_LENGTH).value
        };
        self.offset("%private", self.plan.element, &index)
    }

    /// A new pointer of either kind. What is loaded through one counts as varying, whatever the pointer's own spread.
    pub fn pointer(&mut self, ty: Type, spread: Spread) -> Value {
        let address = if self.plan.has(Feature::PrivateArrays) && self.chance(40) {
            self.private_element(spread)
        } else if ty == Type::Readable && self.chance(70) {
            let index = self.index(spread);
            self.element_of(Buffer::Input, &index)
        } else {
            let index = self.owned_index();
            self.element_of(Buffer::Output, &index)
        };
        Value { ty, spread, ..address }
    }

    pub fn read(&mut self) {
        let spread = if self.chance(75) { Spread::Thread } else { self.any_spread() };
        let value = if self.chance(if self.plan.has(Feature::Pointers) { 60 } else { 20 }) {
            let address = self.visible(|value| value.ty.is_pointer());
            let address = address.unwrap_or_else(|| self.pointer(Type::Readable, spread));
            self.load(self.plan.element, &address)
        } else {
            self.load_input(spread)
        };
        self.offer(value);
    }

    pub fn write(&mut self) {
        let (address, spread) = (self.value(Type::Writable, Spread::Thread), self.any_spread());
        self.store_element(&address, spread);
    }

    fn store_element(&mut self, address: &Value, spread: Spread) {
        let mut value = self.operand(self.plan.element, spread);
        // An update shows if a thread runs twice, as it would in vectors that overlap.
        if self.chance(35) {
            let old = self.load(value.ty, address);
            value = self.combine(&old, &value);
        }
        let value = self.without_nan(&value);
        self.line(format!("store {address}, {value}"));
    }

    pub fn access_private_array(&mut self) {
        let spread = self.any_spread();
        let address = self.private_element(spread);
        if self.chance(55) {
            self.store_element(&address, Spread::Thread);
        } else {
            let value = self.load(self.plan.element, &address);
            self.offer(value);
        }
    }

    /// One thread of several stores to an address that all of them compute.
    pub fn write_sparsely(&mut self) {
        let (position, index) = match self.plan.sparse_period {
            Some(period) => {
                let Index { value, bound } = self.global_index();
                let quotient = Index { value: self.with_literal("udiv", &value, period), bound: bound / period + 1 };
                (self.with_literal("urem", &value, period), quotient)
            }
            None => {
                let block = Value::named("%block", I64, Spread::Block);
                (self.local_index().value, Index { value: block, bound: self.plan.blocks() })
            }
        };
        let leader = self.setting(position.ty, self.plan.leader);
        let leads = self.compare("eq", &position, &leader);
        self.only_if(&leads, |this| {
            let (address, value) = (this.element_of(Buffer::Sparse, &index), this.value(I32, Spread::Thread));
            this.line(format!("store {address}, {value}"));
        });
    }

    pub fn atomic(&mut self) {
        if matches!(self.plan.element, I32 | I64) && self.chance(30) {
            return self.uncontended_atomic();
        }
        let spread = self.any_spread();
        let index = if self.chance(50) { self.masked(spread, 4) } else { self.index(spread) };
        let address = self.element_of(Buffer::Counters, &index);
        self.accumulate(self.plan.counter, &address);
    }

    /// An atomic operation that other threads may apply to the same address. Its result depends on their order.
    pub fn accumulate(&mut self, ty: Type, address: &Value) {
        let spread = self.any_spread();
        // Sums of small whole numbers are exact in any order.
        let value = if ty.is_float() { self.masked(spread, 4).value } else { self.operand(ty, spread) };
        let (value, ordering) = (self.convert(&value, ty), self.choose(&["", "", "", ".acq_rel", ".seq_cst"]));
        self.define(ty, Spread::Thread, format!("atomic_{}{ordering} {address}, {value}", self.plan.atomic));
    }

    /// An atomic operation on the thread's own element, whose result can therefore be used.
    fn uncontended_atomic(&mut self) {
        let (ty, index) = (self.plan.element, self.owned_index());
        let (address, value) = (self.element_of(Buffer::Output, &index), self.operand(ty, Spread::Thread));
        let old = if self.chance(30) {
            let (current, error) = (self.load(ty, &address), self.masked(Spread::Thread, 2).value);
            let error = self.convert(&error, ty);
            let expected = self.binary("xor", &current, &error);
            self.apply(ty, "atomic_cas", &[&address, &expected, &value])
        } else {
            let operation = self.choose(&["atomic_xchg", "atomic_add", "atomic_max", "atomic_xor"]);
            self.apply(ty, operation, &[&address, &value])
        };
        self.offer(old);
    }
}
