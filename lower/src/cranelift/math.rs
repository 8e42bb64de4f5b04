//! Arithmetic, comparisons and casts. Divisions have been checked, and half floats have been widened.

use super::translator::{Scalars, Translator, machine_type};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, types};
use irc_ir::{Inst, Math};
use smallvec::SmallVec;

impl Translator<'_, '_> {
    /// An operand with one scalar, such as the condition of a `select` of structs, serves for every scalar of the result.
    pub(super) fn math(&mut self, inst: &Inst, math: Math) -> Scalars {
        let args: SmallVec<[Scalars; 3]> = inst.args.iter().map(|&arg| self.get(arg)).collect();
        let operand = |position: usize, lane: usize| {
            let scalars = &args[position.min(args.len() - 1)];
            scalars[lane.min(scalars.len() - 1)]
        };
        let to = machine_type(inst.ty.lane());
        (0..self.held_as(inst.ty).len())
            .map(|lane| self.operation(math, to, [0, 1, 2].map(|it| operand(it, lane))))
            .collect()
    }

    pub(super) fn operation(&mut self, math: Math, to: ir::Type, [a, b, c]: [ir::Value; 3]) -> ir::Value {
        use Math::*;
        let (from, ins) = (self.type_of(a), self.builder.ins());
        match math {
            Add => ins.iadd(a, b),
            Sub => ins.isub(a, b),
            Mul => ins.imul(a, b),
            Sdiv => ins.sdiv(a, b),
            Udiv => ins.udiv(a, b),
            Srem => ins.srem(a, b),
            Urem => ins.urem(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            Shl => ins.ishl(a, b),
            Lshr => ins.ushr(a, b),
            Ashr => ins.sshr(a, b),
            Smin => ins.smin(a, b),
            Smax => ins.smax(a, b),
            Umin => ins.umin(a, b),
            Umax => ins.umax(a, b),
            Popcnt => ins.popcnt(a),
            Clz => ins.clz(a),
            Ctz => ins.ctz(a),
            Bswap if from == types::I8 => a,
            Bswap => ins.bswap(a),
            Eq => ins.icmp(IntCC::Equal, a, b),
            Ne => ins.icmp(IntCC::NotEqual, a, b),
            Slt => ins.icmp(IntCC::SignedLessThan, a, b),
            Sle => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Sgt => ins.icmp(IntCC::SignedGreaterThan, a, b),
            Sge => ins.icmp(IntCC::SignedGreaterThanOrEqual, a, b),
            Ult => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Ule => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            Ugt => ins.icmp(IntCC::UnsignedGreaterThan, a, b),
            Uge => ins.icmp(IntCC::UnsignedGreaterThanOrEqual, a, b),
            Fadd => ins.fadd(a, b),
            Fsub => ins.fsub(a, b),
            Fmul => ins.fmul(a, b),
            Fdiv => ins.fdiv(a, b),
            Fmin | Fmax => self.extremum(math, a, b),
            Fma => ins.fma(a, b, c),
            Fneg => ins.fneg(a),
            Fabs => ins.fabs(a),
            Sqrt => ins.sqrt(a),
            Floor => ins.floor(a),
            Ceil => ins.ceil(a),
            Feq => ins.fcmp(FloatCC::Equal, a, b),
            Fne => ins.fcmp(FloatCC::NotEqual, a, b),
            Flt => ins.fcmp(FloatCC::LessThan, a, b),
            Fle => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Fgt => ins.fcmp(FloatCC::GreaterThan, a, b),
            Fge => ins.fcmp(FloatCC::GreaterThanOrEqual, a, b),
            Zext | Trunc | Ptrtoint | Inttoptr | Ptrcast => self.resized(a, to),
            Sext => ins.sextend(to, a),
            Sitofp if from.bits() < 32 => {
                let wide = ins.sextend(types::I32, a);
                self.builder.ins().fcvt_from_sint(to, wide)
            }
            Sitofp => ins.fcvt_from_sint(to, a),
            Uitofp => ins.fcvt_from_uint(to, a),
            Fptosi | Fptoui => self.saturated(math == Fptosi, a, to),
            Fpext => ins.fpromote(to, a),
            Fptrunc => ins.fdemote(to, a),
            Bitcast => self.reinterpreted(a, to),
            Select => ins.select(a, b, c),
            SaddOverflows => ins.sadd_overflow(a, b).1,
            UaddOverflows => ins.uadd_overflow(a, b).1,
            SsubOverflows => ins.ssub_overflow(a, b).1,
            UsubOverflows => ins.usub_overflow(a, b).1,
            SmulOverflows => ins.smul_overflow(a, b).1,
            UmulOverflows => ins.umul_overflow(a, b).1,
            SmulHigh => ins.smulhi(a, b),
            UmulHigh => ins.umulhi(a, b),
            _ => unreachable!("legalization leaves the host no `{math}`"),
        }
    }

    /// Cranelift's minimum orders the zeros, but passes a NaN on; so each NaN is replaced first.
    fn extremum(&mut self, math: Math, a: ir::Value, b: ir::Value) -> ir::Value {
        let [a, b] = [(a, b), (b, a)].map(|(own, other)| {
            let is_nan = self.builder.ins().fcmp(FloatCC::Unordered, own, own);
            self.builder.ins().select(is_nan, other, own)
        });
        if math == Math::Fmin { self.builder.ins().fmin(a, b) } else { self.builder.ins().fmax(a, b) }
    }

    /// Cranelift saturates only to 32 and 64 bits.
    fn saturated(&mut self, is_signed: bool, float: ir::Value, to: ir::Type) -> ir::Value {
        let (wide, ins) = (if to == types::I64 { to } else { types::I32 }, self.builder.ins());
        let mut number = if is_signed { ins.fcvt_to_sint_sat(wide, float) } else { ins.fcvt_to_uint_sat(wide, float) };
        if wide != to {
            let greatest = (1 << (to.bits() - u32::from(is_signed))) - 1;
            let [high, low] = [greatest, !greatest].map(|bound| self.constant(wide, bound));
            number =
                if is_signed { self.builder.ins().smin(number, high) } else { self.builder.ins().umin(number, high) };
            number = if is_signed { self.builder.ins().smax(number, low) } else { number };
        }
        self.resized(number, to)
    }
}
