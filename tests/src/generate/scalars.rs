//! Arithmetic, comparisons and casts.

use super::function::{Ty, Writer};
use crate::literal;
use crate::prover::edge_values;
use irc_ir::{Keyword, Math, Type};

pub const COMPARISONS: [Math; 10] =
    [Math::Eq, Math::Ne, Math::Slt, Math::Sle, Math::Sgt, Math::Sge, Math::Ult, Math::Ule, Math::Ugt, Math::Uge];
const NUMBERS: [Type; 9] =
    [Type::BOOL, Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::BF16, Type::F32, Type::F64];

/// An integer that may stand anywhere.
pub fn suffixed(ty: Type, bits: u64) -> String {
    format!("{}{}", literal(ty, bits & ty.mask()), ty.word().unwrap())
}

impl Writer<'_> {
    pub fn bits(&mut self, ty: Type) -> u64 {
        let small = self.random.i64(-2..9);
        ty.mask()
            & match self.random.u8(..6) {
                0 => self.pick(&edge_values(ty)),
                _ if ty.is_float() => ty.float_bits(small as f64 / 2.0),
                1 => (1u64 << self.random.u32(..ty.bits())).wrapping_sub(self.random.u64(..2)),
                2 => self.pick(&[0, ty.sign_bit()]).wrapping_add_signed(small - 3),
                _ => small as u64,
            }
    }

    pub fn constant(&mut self, ty: Ty) -> String {
        let Ty::Scalar(scalar) = ty else {
            let number = self.random.i8(-3..10);
            return self.temporary(ty, format!("const {number}"));
        };
        match self.bits(scalar) {
            bits if scalar.is_int() => suffixed(scalar, bits),
            bits if scalar.is_float() => self.temporary(ty, format!("const {}", literal(scalar, bits))),
            bits => literal(scalar, bits),
        }
    }

    pub fn scalar(&mut self) -> String {
        let ty = if self.one_in(4) { Ty::Scalar(self.pick(&NUMBERS)) } else { self.int_type() };
        self.computed(ty)
    }

    /// Sometimes a whole expression, so that the patterns of rules come about.
    fn operand(&mut self, ty: Ty) -> String {
        if self.one_in(4) { self.computed(ty) } else { self.any(ty) }
    }

    fn second_operand(&mut self, ty: Ty) -> String {
        if self.random.bool() { self.constant(ty) } else { self.operand(ty) }
    }

    pub fn computed(&mut self, ty: Ty) -> String {
        match (ty, self.random.u8(..12)) {
            (_, 0) => {
                let (condition, a, b) = (self.operand(Ty::BOOL), self.any(ty), self.any(ty));
                self.define(ty, format!("select {condition}, {a}, {b}"))
            }
            (Ty::BOOL, _) => self.condition(),
            (Ty::Scalar(to), 1 | 2) => self.cast(to),
            (Ty::Scalar(_) | Ty::Generic | Ty::Mixed | Ty::Words | Ty::Gapped | Ty::Quad | Ty::Halves, 3) => {
                self.load(ty)
            }
            (Ty::Scalar(Type::F32 | Type::F64), 4) => {
                // `copysign` would show the sign of a NaN.
                let is_fit = |math: &Math| matches!(math.shape(), irc_ir::Shape::Real(_)) && *math != Math::Copysign;
                let math = self.pick(&Vec::from_iter(Math::ALL.iter().copied().filter(is_fit)));
                let args: Vec<_> = (0..math.arity()).map(|_| self.any(ty)).collect();
                self.define(ty, format!("call @math.{}({})", math.method().unwrap_or_default(), args.join(", ")))
            }
            (Ty::Scalar(float), _) if float.is_float() => {
                let math = self.pick(&[
                    Math::Fadd,
                    Math::Fsub,
                    Math::Fmul,
                    Math::Fdiv,
                    Math::Fma,
                    Math::Fneg,
                    Math::Fabs,
                    Math::Floor,
                    Math::Sqrt,
                ]);
                let args: Vec<_> = (0..math.arity()).map(|_| self.any(ty)).collect();
                self.define(ty, format!("{math} {}", args.join(", ")))
            }
            (Ty::Scalar(_) | Ty::Generic, 4) => self.division(ty),
            (Ty::Scalar(_) | Ty::Generic, 5) if self.random.bool() => self.flagged(ty),
            (Ty::Scalar(_) | Ty::Generic, _) => {
                use Math::*;
                let rare = self.pick(&[Smin, Smax, Umin, Umax, Popcnt, Clz, Ctz, Bswap, SmulHigh, UmulHigh]);
                let math = self.pick(&[Add, Add, Sub, Sub, Mul, And, And, Or, Xor, Shl, Lshr, Ashr, rare, rare]);
                let args = [self.operand(ty), self.second_operand(ty)];
                self.define(ty, format!("{math} {}", args[..math.arity()].join(", ")))
            }
            _ => self.compound(ty),
        }
    }

    pub fn condition(&mut self) -> String {
        let (math, ty) = match self.random.u8(..14) {
            0..3 => (self.pick(&[Math::And, Math::Or, Math::Xor, Math::Eq]), Ty::BOOL),
            3 => (self.pick(&[Math::Feq, Math::Fne, Math::Flt, Math::Fge]), Ty::Scalar(self.pick(&NUMBERS[5..]))),
            4 => (self.pick(&[Math::Eq, Math::Ne]), self.pick(&[Ty::Bytes, Ty::Node])),
            5 if self.one_in(3) => {
                let tests = Math::ALL.iter().copied().filter(|math| math.overflowing().is_some());
                (self.pick(&Vec::from_iter(tests)), self.int_type())
            }
            _ => (self.pick(&COMPARISONS), self.int_type()),
        };
        let (a, b) = match ty {
            Ty::BOOL => (self.condition(), self.any(ty)),
            Ty::Bytes | Ty::Node => (self.any(ty), self.any(ty)),
            _ => (self.operand(ty), self.second_operand(ty)),
        };
        self.define(Ty::BOOL, format!("{math} {a}, {b}"))
    }

    fn cast(&mut self, to: Type) -> String {
        let casts = Math::ALL.iter().flat_map(|&math| NUMBERS.map(|from| (math, from)));
        let mut casts: Vec<_> = casts.filter(|&(math, from)| math.casts(from, to)).collect();
        if to.is_int() && !self.one_in(4) {
            casts.retain(|cast| !cast.1.is_float());
        }
        let (math, from) = self.pick(&casts);
        let value = self.operand(Ty::Scalar(from));
        let value = if math == Math::Bitcast { self.without_nan(Ty::Scalar(from), value) } else { value };
        self.define(Ty::Scalar(to), format!("{math} {value}"))
    }

    /// A NaN's bits are unspecified, so they must not be seen.
    pub fn without_nan(&mut self, ty: Ty, value: String) -> String {
        if !matches!(ty, Ty::Scalar(ty) if ty.is_float()) {
            return value;
        }
        let is_number = self.temporary("bool", format!("feq {value}, {value}"));
        self.define(ty, format!("select {is_number}, {value}, 1.5"))
    }

    fn division(&mut self, ty: Ty) -> String {
        let (math, dividend) = (self.pick(&["sdiv", "udiv", "srem", "urem"]), self.operand(ty));
        if self.can_throw() && self.one_in(5) {
            let divisor = self.any(ty);
            return self.define(ty, format!("{math} {dividend}, {divisor}"));
        }
        let (flag, divisor) = (self.pick(&["", "", ".unchecked"]), self.second_operand(ty));
        let divisor = self.define(ty, format!("smax {divisor}, 1"));
        self.define(ty, format!("{math}{flag} {dividend}, {divisor}"))
    }

    /// An instruction whose flag holds only under the branch that it stands in.
    fn flagged(&mut self, ty: Ty) -> String {
        let (value, instruction) = (self.any(ty), self.pick(&["add.nsw", "add.nuw", "mul.nsw", "shl.nuw", "sub.nsw"]));
        let is_small = self.temporary("bool", format!("ult {value}, 30"));
        let (small, join, result) = (self.fresh("small"), self.fresh("join"), self.fresh("%v"));
        self.line(format!("br {is_small}, {small}, {join}({value})"));
        self.label(small);
        let flagged = self.temporary(ty, format!("{instruction} {value}, 2"));
        self.line(format!("jump {join}({flagged})"));
        self.label(format!("{join}({result}: {ty})"));
        self.scope.push((ty, result.clone()));
        result
    }
}
