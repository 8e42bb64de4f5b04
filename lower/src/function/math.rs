//! Scalar instructions, with the guards and masks that keep LLVM from seeing undefined behaviour where irc has none.

use super::{Access, Writer, llvm_flags};
use crate::runtime::Intrinsic;
use crate::syntax::{Operand, Typed, commas, scalar_word};
use irc_ir::{Flags, Inst, Math, Shape, Type, Value};
use smallvec::SmallVec;

/// LLVM's instruction, or the name of its intrinsic.
pub(super) fn llvm_word(math: Math) -> &'static str {
    match math {
        Math::Popcnt => "ctpop",
        Math::Clz => "ctlz",
        Math::Ctz => "cttz",
        Math::Feq => "oeq",
        Math::Fne => "une",
        Math::Flt => "olt",
        Math::Fle => "ole",
        Math::Fgt => "ogt",
        Math::Fge => "oge",
        _ => math.word(),
    }
}

impl<'m> Writer<'m> {
    pub(super) fn math(&mut self, value: Value, math: Math) -> Operand<'m> {
        use Math::*;
        let inst = &self.body[value];
        let (word, first, checked) =
            (llvm_word(math), self.typed(inst.args[0]), !inst.flags.contains(Flags::UNCHECKED));
        match math {
            Smin | Smax | Umin | Umax | Popcnt | Fma | Fabs | Sqrt | Floor | Ceil => self.intrinsic(word, inst, None),
            Clz | Ctz => self.intrinsic(word, inst, Some(!checked)),
            Bswap if inst.ty == Type::I8 => first.value,
            Bswap => self.intrinsic(word, inst, None),
            Fptosi if checked => self.intrinsic("fptosi.sat", inst, None),
            Fptoui if checked => self.intrinsic("fptoui.sat", inst, None),
            Fmin | Fmax => self.extremum(math, inst.ty, [first.value, self.operands[inst.args[1]]]),
            Ptrcast => first.value,
            Fneg => compute!(self, "fneg {first}"),
            Select => self.select(inst),
            _ if math.is_comparison() => self.compare(math, inst),
            _ if math.shape() == Shape::Cast => compute!(self, "{word} {first} to {}", scalar_word(inst.ty)),
            _ => {
                let second = match math {
                    _ if checked && math.is_shift() => self.shift_count(inst.args[1]),
                    _ if checked && math.is_division() => self.divisor(value, math),
                    _ => self.operands[inst.args[1]],
                };
                compute!(self, "{word}{} {first}, {second}", llvm_flags(inst.flags))
            }
        }
    }

    fn intrinsic(&mut self, name: &'static str, inst: &Inst, flag: Option<bool>) -> Operand<'m> {
        let (operand, arity) = (self.body.ty(inst.args[0]), inst.args.len());
        let intrinsic = Intrinsic { name, result: inst.ty, operand, arity, has_flag: flag.is_some() };
        self.runtime.declare(intrinsic);
        let mut args: SmallVec<[Typed; 3]> = inst.args.iter().map(|&arg| self.typed(arg)).collect();
        args.extend(flag.map(|flag| Typed::scalar(Type::BOOL, Operand::bool(flag))));
        compute!(self, "call {intrinsic}({})", commas(args.iter()))
    }

    /// LLVM's `minnum` does not order the zeros, and its `minimum` passes a NaN on; so each NaN is replaced first.
    pub(super) fn extremum(&mut self, math: Math, ty: Type, operands: [Operand<'m>; 2]) -> Operand<'m> {
        let name = if math == Math::Fmin { "minimum" } else { "maximum" };
        let [a, b] = operands.map(|operand| Typed::scalar(ty, operand));
        let args = [(a, b), (b, a)].map(|(own, other)| {
            let is_nan = compute!(self, "fcmp uno {own}, {}", own.value);
            Typed::scalar(ty, compute!(self, "select i1 {is_nan}, {other}, {own}"))
        });
        let intrinsic = Intrinsic { name, result: ty, operand: ty, arity: 2, has_flag: false };
        self.runtime.declare(intrinsic);
        compute!(self, "call {intrinsic}({})", commas(args.iter()))
    }

    fn select(&mut self, inst: &Inst) -> Operand<'m> {
        let [condition, on_true, on_false] = [0, 1, 2].map(|position| self.typed(inst.args[position]));
        if !self.is_large(inst.ty) {
            return compute!(self, "select {condition}, {on_true}, {on_false}");
        }
        let chosen = compute!(self, "select {condition}, ptr {}, ptr {}", on_true.value, on_false.value);
        self.read(self.aligned(chosen, inst.ty), inst.ty, Access::Plain)
    }

    fn compare(&mut self, math: Math, inst: &Inst) -> Operand<'m> {
        // C compares pointers through their numbers here, but LLVM's loop passes need to see the pointers.
        let pointer = |value: Value| match self.body.as_math(value) {
            Some((Math::Ptrtoint, &[pointer])) if self.body.ty(value) == Type::I64 => Some(pointer),
            _ => None,
        };
        let (a, b) = pointer(inst.args[0]).zip(pointer(inst.args[1])).unwrap_or((inst.args[0], inst.args[1]));
        let (a, b) = (self.typed(a), self.operands[b]);
        let instruction = if math.shape() == Shape::FloatCompare { "fcmp" } else { "icmp" };
        compute!(self, "{instruction} {} {a}, {b}", llvm_word(math))
    }

    fn shift_count(&mut self, count: Value) -> Operand<'m> {
        let mask = u64::from(self.body.ty(count).bits() - 1);
        if let Some(bits) = self.body.as_bits(count) {
            return Operand::Int((bits & mask) as i64);
        }
        if self.facts.is_some_and(|facts| facts.range(count, self.block).umax <= mask) {
            return self.operands[count];
        }
        let count = self.typed(count);
        compute!(self, "and {count}, {mask}")
    }

    /// Throws where a division must, and gives a divisor on which LLVM's instruction is defined.
    fn divisor(&mut self, division: Value, math: Math) -> Operand<'m> {
        let inst = &self.body[division];
        let (dividend, divisor) = (self.typed(inst.args[0]), self.typed(inst.args[1]));
        let least = inst.ty.signed(inst.ty.sign_bit());
        let may_be = |value: Value, number: i64| {
            let range = self.facts.map(|facts| facts.range(value, self.block));
            range.is_none_or(|range| (range.smin..=range.smax).contains(&number))
        };
        let may_overflow = may_be(inst.args[0], least) && may_be(inst.args[1], -1);
        if self.may_throw(division) {
            let mut fails = compute!(self, "icmp eq {divisor}, 0");
            if math == Math::Sdiv && may_overflow {
                let is_least = compute!(self, "icmp eq {dividend}, {least}");
                let negates = compute!(self, "icmp eq {divisor}, -1");
                let overflows = compute!(self, "and i1 {is_least}, {negates}");
                fails = compute!(self, "or i1 {fails}, {overflows}");
            }
            self.throw_if(fails, "DivideError", division);
        }
        if math == Math::Srem && may_overflow {
            // The remainder by 1 is 0 as well.
            let negates = compute!(self, "icmp eq {divisor}, -1");
            return compute!(self, "select i1 {negates}, {} 1, {divisor}", divisor.ty);
        }
        divisor.value
    }
}
