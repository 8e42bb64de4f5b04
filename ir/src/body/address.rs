//! The walk from an address back to the pointer that it is computed from.

use super::{Body, Inst, Value};
use crate::{Op, Symbol, Types};

/// How far one instruction moves an address.
#[derive(Clone, Copy, Debug)]
pub enum Displacement {
    /// A constant number of bytes, which wraps.
    Bytes(u64),
    /// An index that is not constant, times a size in bytes.
    Scaled(Value, u64),
}

impl Inst {
    /// The address that this instruction moves or copies, if that is all it does.
    #[inline]
    pub fn moved_address(&self) -> Option<Value> {
        matches!(self.op, Op::Offset(_) | Op::Field(..) | Op::Copy).then(|| self.args[0])
    }
}

impl Body {
    /// The instructions that compute an address from its base, starting with the last. Each moves its first operand.
    #[inline]
    pub fn address_steps(&self, address: Value) -> impl Iterator<Item = &Inst> {
        let step = |value: Value| Some(&self[value]).filter(|inst| inst.moved_address().is_some());
        std::iter::successors(step(address), move |inst| step(inst.args[0]))
    }

    /// The pointer that an address is computed from by offsets alone.
    pub fn base_of(&self, address: Value) -> Value {
        self.address_steps(address).last().map_or(address, |step| step.args[0])
    }

    /// Like [`Body::base_of`], but it may stop short of the base. An analysis that asks about every access uses this,
    /// because a long chain of offsets would otherwise make it quadratic.
    #[inline]
    pub fn nearby_base_of(&self, address: Value) -> Value {
        self.nearby_address_steps(address).last().map_or(address, |step| step.args[0])
    }

    /// The steps that [`Body::nearby_base_of`] takes.
    #[inline]
    pub fn nearby_address_steps(&self, address: Value) -> impl Iterator<Item = &Inst> {
        const MOST_STEPS: usize = 32;
        self.address_steps(address).take(MOST_STEPS)
    }

    /// The symbol whose address a value is.
    pub fn as_symbol(&self, value: Value) -> Option<Symbol> {
        if let Op::Address(symbol) = self[value].op { Some(symbol) } else { None }
    }

    /// How far one of the [`Body::address_steps`] moves its address.
    #[inline]
    pub fn displacement(&self, types: &Types, step: &Inst) -> Displacement {
        match step.op {
            Op::Field(owner, index) => Displacement::Bytes(types.member(owner, index.into()).1),
            Op::Offset(element) => match self.as_bits(step.args[1]) {
                Some(index) => Displacement::Bytes(index.wrapping_mul(types.size(element))),
                None => Displacement::Scaled(step.args[1], types.size(element)),
            },
            _ => Displacement::Bytes(0),
        }
    }
}
