//! `f16` and `bf16`, where the target cannot be trusted to round them once. A `double` has enough bits that rounding to
//! it first changes no sum, product, quotient or root.

use super::Writer;
use super::math::llvm_word;
use crate::runtime::Intrinsic;
use crate::syntax::{Operand, Typed, scalar_word};
use irc_ir::{Inst, Math, Shape, Type};

/// The arguments that tell the runtime a format: the bits of its fraction, and its bias.
fn format(ty: Type) -> &'static str {
    if ty == Type::F16 { "i64 10, i64 15" } else { "i64 7, i64 127" }
}

impl<'m> Writer<'m> {
    pub(super) fn needs_double(&self, inst: &Inst, math: Math) -> bool {
        let from = self.body.ty(inst.args[0]);
        let is_native = match math {
            Math::Bitcast | Math::Select => true,
            Math::Fadd | Math::Fsub | Math::Fmul | Math::Fneg | Math::Fabs | Math::Fpext => {
                self.program.target.is_gpu()
            }
            Math::Fptrunc => self.program.target.is_gpu() && from == Type::F32,
            _ => self.program.target.is_gpu() && math.shape() == Shape::FloatCompare,
        };
        (inst.ty.is_half() || from.is_half()) && !is_native
    }

    pub(super) fn half_math(&mut self, inst: &Inst, math: Math) -> Operand<'m> {
        if let Math::Sitofp | Math::Uitofp = math {
            let wide = self.integer_as_double(inst, math);
            return self.round(wide, inst.ty);
        }
        let args: Vec<_> = inst.args.iter().map(|&arg| self.as_double(self.typed(arg), self.body.ty(arg))).collect();
        let (word, a, b) = (llvm_word(math), args[0], args[args.len() - 1]);
        let wide = match math {
            Math::Fpext if inst.ty == Type::F64 => return a,
            Math::Fpext => return compute!(self, "fptrunc double {a} to float"),
            Math::Fptosi => return self.double_intrinsic("fptosi.sat", inst.ty, a),
            Math::Fptoui => return self.double_intrinsic("fptoui.sat", inst.ty, a),
            _ if math.is_comparison() => return compute!(self, "fcmp {word} double {a}, {b}"),
            Math::Fptrunc => a,
            Math::Fneg => compute!(self, "fneg double {a}"),
            Math::Fabs | Math::Sqrt | Math::Floor | Math::Ceil => self.double_intrinsic(word, Type::F64, a),
            Math::Fmin | Math::Fmax => self.extremum(math, Type::F64, [a, b]),
            Math::Fma => {
                let product = compute!(self, "fmul double {a}, {}", args[1]);
                self.runtime.require("irc.add_to_odd");
                compute!(self, "call double @irc.add_to_odd(double {product}, double {b})")
            }
            _ => compute!(self, "{word} double {a}, {b}"),
        };
        self.round(wide, inst.ty)
    }

    fn double_intrinsic(&mut self, name: &'static str, result: Type, operand: Operand) -> Operand<'m> {
        let intrinsic = Intrinsic { name, result, operand: Type::F64, arity: 1, has_flag: false };
        self.runtime.declare(intrinsic);
        compute!(self, "call {intrinsic}(double {operand})")
    }

    fn integer_as_double(&mut self, inst: &Inst, math: Math) -> Operand<'m> {
        let mut integer = self.typed(inst.args[0]);
        if self.body.ty(inst.args[0]) == Type::I64 {
            self.runtime.require("irc.shorten_to_odd");
            integer.value = compute!(self, "call i64 @irc.shorten_to_odd({integer}, i1 {})", math == Math::Sitofp);
        }
        compute!(self, "{math} {integer} to double")
    }

    /// Any float, exactly.
    pub(super) fn as_double(&mut self, float: Typed<'m>, ty: Type) -> Operand<'m> {
        match ty {
            Type::F64 => float.value,
            Type::F32 => compute!(self, "fpext {float} to double"),
            _ => {
                self.runtime.require("irc.widen_half");
                let bits = compute!(self, "bitcast {float} to i16");
                compute!(self, "call double @irc.widen_half(i16 {bits}, {})", format(ty))
            }
        }
    }

    pub(super) fn round_to_bits(&mut self, double: Operand, ty: Type) -> Operand<'m> {
        self.runtime.require("irc.narrow_half");
        compute!(self, "call i16 @irc.narrow_half(double {double}, {})", format(ty))
    }

    fn round(&mut self, double: Operand, ty: Type) -> Operand<'m> {
        let bits = self.round_to_bits(double, ty);
        compute!(self, "bitcast i16 {bits} to {}", scalar_word(ty))
    }
}
