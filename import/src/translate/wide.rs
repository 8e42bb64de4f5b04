//! Integers of more than 64 bits, as structs of 64-bit limbs with the least significant first.

use super::Translator;
use super::integer::is_signed;
use crate::read::Ty;
use crate::refusal::{Imported, unsupported};
use irc_ir::{Math, Op, Shape, Type, Value};

type Limbs = Vec<Value>;

/// How many bits of the last limb belong to an integer of this width.
fn top_bits(bits: u32) -> u32 {
    (bits - 1) % 64 + 1
}

impl Translator<'_, '_> {
    /// The limbs of an integer of any width, with the last one extended.
    pub(super) fn limbs(&mut self, value: Value, bits: u32, signed: bool) -> Limbs {
        if bits <= 64 {
            return vec![self.resize(value, bits, 64, signed)];
        }
        let mut limbs: Limbs = match self.body[value].op {
            Op::Make => self.body[value].args.to_vec(),
            _ => (0..bits.div_ceil(64)).map(|index| self.plain(Op::Get(index), Type::I64, &[value])).collect(),
        };
        if let Some(top) = limbs.last_mut() {
            *top = self.extended(*top, top_bits(bits), signed);
        }
        limbs
    }

    /// The integer in the low `bits` of just enough limbs.
    pub(super) fn join_limbs(&mut self, mut limbs: Limbs, bits: u32) -> Value {
        if bits <= 64 {
            return self.resize(limbs[0], 64, bits, false);
        }
        if let Some(top) = limbs.last_mut().filter(|_| top_bits(bits) < 64) {
            *top = self.math_with(Math::And, *top, (1 << top_bits(bits)) - 1);
        }
        self.make(Ty::Int(bits), &limbs)
    }

    /// The limb that sign or zero extension would put after the last.
    fn fill(&mut self, limbs: &[Value], signed: bool) -> Value {
        match limbs.last() {
            Some(&top) if signed => self.math_with(Math::Ashr, top, 63),
            _ => self.body.constant(Type::I64, 0),
        }
    }

    pub(super) fn wide_resize(&mut self, value: Value, from: u32, to: u32, signed: bool) -> Value {
        let mut limbs = self.limbs(value, from, signed);
        let fill = self.fill(&limbs, signed);
        limbs.resize(to.div_ceil(64) as usize, fill);
        self.join_limbs(limbs, to)
    }

    pub(super) fn wide(&mut self, math: Math, bits: u32, a: Value, b: Value) -> Imported<Value> {
        if math.is_division() {
            return self.wide_divide(math, bits, a, b);
        }
        let (a, b) = (self.limbs(a, bits, math == Math::Ashr), self.limbs(b, bits, false));
        let limbs = match math {
            Math::Add | Math::Sub => self.add_limbs(math, &a, &b),
            Math::Mul => self.multiply_limbs(&a, &b),
            _ if math.is_shift() => self.shift_limbs(math, a, b[0]),
            _ => a.into_iter().zip(b).map(|(a, b)| self.math(math, [a, b])).collect(),
        };
        Ok(self.join_limbs(limbs, bits))
    }

    /// Adds or subtracts.
    fn add_limbs(&mut self, math: Math, a: &[Value], b: &[Value]) -> Limbs {
        let wrapped = if math == Math::Add { Math::Ult } else { Math::Ugt };
        let (mut limbs, mut carry) = (Limbs::new(), None);
        for (&a_limb, &b_limb) in a.iter().zip(b) {
            let partial = self.math(math, [a_limb, b_limb]);
            let limb = carry.map_or(partial, |carry| self.math(math, [partial, carry]));
            limbs.push(limb);
            if limbs.len() < a.len() {
                let mut carries = self.math(wrapped, [partial, a_limb]);
                if carry.is_some() {
                    let carries_again = self.math(wrapped, [limb, partial]);
                    carries = self.math(Math::Or, [carries, carries_again]);
                }
                carry = Some(self.convert(Math::Zext, carries, Type::I64));
            }
        }
        limbs
    }

    fn multiply_limbs(&mut self, a: &[Value], b: &[Value]) -> Limbs {
        let mut product = vec![self.body.constant(Type::I64, 0); a.len()];
        for (place, &factor) in b.iter().enumerate() {
            let row = &a[..a.len() - place];
            let lows: Limbs = row.iter().map(|&limb| self.math(Math::Mul, [limb, factor])).collect();
            let highs: Limbs = row[..row.len() - 1].iter().map(|&limb| self.multiply_high(limb, factor)).collect();
            for (start, addend) in [(place, lows), (place + 1, highs)] {
                let sum = if start == 0 { addend } else { self.add_limbs(Math::Add, &product[start..], &addend) };
                product[start..].copy_from_slice(&sum);
            }
        }
        product
    }

    /// The upper half of the product of two limbs, from products of their halves.
    fn multiply_high(&mut self, a: Value, b: Value) -> Value {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let lowest = self.math(Math::Mul, [a_low, b_low]);
        let carry = self.math_with(Math::Lshr, lowest, 32);
        let first_cross = self.multiply_add(a_high, b_low, carry);
        let [first_low, first_high] = self.halves(first_cross);
        let second_cross = self.multiply_add(a_low, b_high, first_low);
        let second_high = self.math_with(Math::Lshr, second_cross, 32);
        let highest = self.multiply_add(a_high, b_high, first_high);
        self.math(Math::Add, [highest, second_high])
    }

    fn halves(&mut self, limb: Value) -> [Value; 2] {
        [self.math_with(Math::And, limb, u32::MAX.into()), self.math_with(Math::Lshr, limb, 32)]
    }

    fn multiply_add(&mut self, a: Value, b: Value, addend: Value) -> Value {
        let product = self.math(Math::Mul, [a, b]);
        self.math(Math::Add, [product, addend])
    }

    fn shift_limbs(&mut self, math: Math, mut limbs: Limbs, count: Value) -> Limbs {
        let fill = self.fill(&limbs, math == Math::Ashr);
        let (away, back) = if math == Math::Shl { (Math::Shl, Math::Lshr) } else { (Math::Lshr, Math::Shl) };
        // With the limbs reversed for a left shift, bits always move towards the first.
        if math == Math::Shl {
            limbs.reverse();
        }
        limbs = self.shift_whole_limbs(limbs, count, fill);
        let known = self.body.as_bits(count).map(|count| count % 64);
        if known != Some(0) {
            for index in 0..limbs.len() {
                let next = limbs.get(index + 1).copied().unwrap_or(fill);
                let parts = match known {
                    Some(count) => [self.math_with(away, limbs[index], count), self.math_with(back, next, 64 - count)],
                    None => [self.math(away, [limbs[index], count]), self.shift_by_complement(back, next, count)],
                };
                limbs[index] = self.math(Math::Or, parts);
            }
        }
        if math == Math::Shl {
            limbs.reverse();
        }
        limbs
    }

    fn shift_whole_limbs(&mut self, mut limbs: Limbs, count: Value, fill: Value) -> Limbs {
        let moved = |limbs: &[Value], index: usize| limbs.get(index).copied().unwrap_or(fill);
        if let Some(count) = self.body.as_bits(count) {
            return (0..limbs.len()).map(|index| moved(&limbs, index + (count / 64) as usize)).collect();
        }
        for step in (0..limbs.len().next_power_of_two().ilog2()).map(|power| 1 << power) {
            let bit = self.math_with(Math::And, count, 64 * step as u64);
            let moves = self.math_with(Math::Ne, bit, 0);
            for index in 0..limbs.len() {
                limbs[index] = self.math(Math::Select, [moves, moved(&limbs, index + step), limbs[index]]);
            }
        }
        limbs
    }

    /// Shifts a native integer by its width less `count`. Two steps are needed, since that may be the whole width.
    pub(super) fn shift_by_complement(&mut self, math: Math, value: Value, count: Value) -> Value {
        let (once, rest) = (self.math_with(math, value, 1), self.math_with(Math::Xor, count, u64::MAX));
        self.math(math, [once, rest])
    }

    fn wide_divide(&mut self, math: Math, bits: u32, a: Value, b: Value) -> Imported<Value> {
        let routine = match math {
            _ if bits > 128 => return unsupported(self.at, "a division of more than 128 bits"),
            Math::Sdiv => "__divti3",
            Math::Udiv => "__udivti3",
            Math::Srem => "__modti3",
            _ => "__umodti3",
        };
        let operands = [a, b].map(|value| self.resize(value, bits, 128, is_signed(math)));
        let result = self.call_routine(routine, self.body.ty(operands[0]), &operands)?;
        Ok(self.resize(result, 128, bits, false))
    }

    pub(super) fn wide_compare(&mut self, math: Math, bits: u32, a: Value, b: Value) -> Value {
        let (a, b) = (self.limbs(a, bits, is_signed(math)), self.limbs(b, bits, is_signed(math)));
        let unsigned = match math {
            Math::Slt => Math::Ult,
            Math::Sle => Math::Ule,
            Math::Sgt => Math::Ugt,
            Math::Sge => Math::Uge,
            _ => math,
        };
        let mut holds = self.math(unsigned, [a[0], b[0]]);
        for index in 1..a.len() {
            let pair = [a[index], b[index]];
            let here = self.math(if index + 1 == a.len() { math } else { unsigned }, pair);
            holds = if math.shape() == Shape::Equality {
                self.math(if math == Math::Eq { Math::And } else { Math::Or }, [holds, here])
            } else {
                let tied = self.math(Math::Eq, pair);
                self.math(Math::Select, [tied, holds, here])
            };
        }
        holds
    }
}
