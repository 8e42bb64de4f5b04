//! Integers of any width. One that irc lacks is held zero-extended in the next wider type, and `i1` as a `bool`.

use super::Translator;
use crate::read::container;
use crate::refusal::Imported;
use irc_ir::{Flags, Math, Op, Shape, Type, Value};

pub(super) fn is_native(bits: u32) -> bool {
    Type::int(bits).is_some()
}

pub(super) fn is_signed(math: Math) -> bool {
    use Math::*;
    matches!(math, Sdiv | Srem | Ashr | Slt | Sle | Sgt | Sge | Smin | Smax | Sitofp | Fptosi)
}

impl Translator<'_, '_> {
    /// A binary operation. Its flags are kept only at a native width, where they mean what they did.
    pub(super) fn integer(&mut self, math: Math, flags: Flags, bits: u32, a: Value, b: Value) -> Imported<Value> {
        if bits > 64 {
            return self.wide(math, bits, a, b);
        }
        if is_native(bits) || math.shape() == Shape::Bitwise {
            return Ok(self.emit(Op::Math(math), flags, self.body.ty(a), &[a, b]));
        }
        let a = self.extended(a, bits, is_signed(math));
        let b = self.extended(b, bits, is_signed(math) && !math.is_shift());
        // A zero divisor is undefined at any width, and C cannot throw.
        let flags = if math.is_division() { Flags::UNCHECKED } else { Flags::empty() };
        let result = self.emit(Op::Math(math), flags, container(bits), &[a, b]);
        Ok(self.clear_excess(result, bits))
    }

    pub(super) fn wrapping(&mut self, math: Math, bits: u32, a: Value, b: Value) -> Imported<Value> {
        self.integer(math, Flags::empty(), bits, a, b)
    }

    pub(super) fn compare(&mut self, math: Math, bits: u32, a: Value, b: Value) -> Value {
        match bits {
            65.. => self.wide_compare(math, bits, a, b),
            _ if math.shape() == Shape::Equality => self.math(math, [a, b]),
            _ => {
                let operands = [a, b].map(|value| self.extended(value, bits, is_signed(math)));
                self.math(math, operands)
            }
        }
    }

    /// A value of at most 64 bits, extended to fill its container.
    pub(super) fn extended(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let value = if self.body.ty(value) == Type::BOOL { self.convert(Math::Zext, value, Type::I8) } else { value };
        let excess = u64::from(self.body.ty(value).lane().bits() - bits);
        if !signed || excess == 0 {
            return value;
        }
        let at_top = self.math_with(Math::Shl, value, excess);
        self.math_with(Math::Ashr, at_top, excess)
    }

    /// Clears the bits of a container above its low `bits`.
    pub(super) fn clear_excess(&mut self, value: Value, bits: u32) -> Value {
        match bits {
            1 => {
                let lowest = self.math_with(Math::And, value, 1);
                self.math_with(Math::Ne, lowest, 0)
            }
            _ if is_native(bits) || bits.is_multiple_of(64) => value,
            65.. => {
                let limbs = self.limbs(value, bits, false);
                self.join_limbs(limbs, bits)
            }
            _ => self.math_with(Math::And, value, (1 << bits) - 1),
        }
    }

    /// `trunc`, `zext` or `sext`.
    pub(super) fn resize(&mut self, value: Value, from: u32, to: u32, signed: bool) -> Value {
        if from == to {
            return value;
        }
        if from.max(to) > 64 {
            return self.wide_resize(value, from, to, signed);
        }
        if from == 1 && !signed {
            return self.convert(Math::Zext, value, container(to));
        }
        let value = self.extended(value, from, signed);
        let value = self.change_container(value, container(to), signed);
        if signed || to < from { self.clear_excess(value, to) } else { value }
    }

    pub(super) fn change_container(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let from = self.body.ty(value);
        let math = match from.bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Greater => Math::Trunc,
            std::cmp::Ordering::Less if signed => Math::Sext,
            std::cmp::Ordering::Less => Math::Zext,
        };
        match self.body.as_bits(value).and_then(|bits| math.apply(from, to, [bits, 0, 0])) {
            Some(bits) => self.body.constant(to, bits),
            None => self.convert(math, value, to),
        }
    }
}
