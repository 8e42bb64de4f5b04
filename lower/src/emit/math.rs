//! Arithmetic, comparisons and casts, on scalars and on vectors. Divisions and shifts have been checked.

use super::writer::{Writer, llvm_flags};
use crate::Target;
use crate::syntax::{LlvmType, Operand, Typed};
use irc_ir::{Flags, Inst, Keyword, Math, Shape, Type, Value};
use smallvec::SmallVec;

/// LLVM's instruction, or the name of its intrinsic.
fn llvm_word(math: Math) -> &'static str {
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
    pub(super) fn math(&mut self, inst: &Inst, math: Math) -> Operand<'m> {
        // A half float is held as its bits. Only a GPU computes with one.
        let as_float = |ty: Type| {
            (ty.lane() == Type::F16 && !matches!(math, Math::Bitcast | Math::Select))
                .then(|| LlvmType::shaped(ty, "half"))
        };
        let operand = |&arg: &Value| {
            let bits = self.typed(arg);
            as_float(self.body.ty(arg)).map_or(bits, |ty| Typed { ty, value: compute!(self, "bitcast {bits} to {ty}") })
        };
        let (args, bits): (SmallVec<[Typed; 3]>, _) =
            (inst.args.iter().map(operand).collect(), self.llvm_type(inst.ty));
        let result = self.operation(inst, math, as_float(inst.ty).unwrap_or(bits), &args);
        as_float(inst.ty).map_or(result, |ty| compute!(self, "bitcast {ty} {result} to {bits}"))
    }

    fn operation(&mut self, inst: &Inst, math: Math, ty: LlvmType, args: &[Typed<'m>]) -> Operand<'m> {
        use Math::*;
        let (word, first, checked) = (llvm_word(math), args[0], !inst.flags.contains(Flags::UNCHECKED));
        if let Fma | Floor | Ceil = math {
            self.support.library.insert(format!("{word}{}", if inst.ty.lane() == Type::F32 { "f" } else { "" }));
        }
        match math {
            Bswap if inst.ty.lane() == Type::I8 => first.value,
            Smin | Smax | Umin | Umax | Popcnt | Bswap | Fma | Fabs | Sqrt | Floor | Ceil => {
                self.intrinsic(word, &[ty], ty, args)
            }
            Clz | Ctz => self.intrinsic(word, &[ty], ty, &[first, Typed::plain(Type::BOOL, Operand::bool(!checked))]),
            Fptosi | Fptoui if checked => self.intrinsic(&format!("{word}.sat"), &[ty, first.ty], ty, args),
            Fmin | Fmax => self.extremum(math, inst.ty, [first.value, args[1].value]),
            Ptrcast => first.value,
            Fneg => compute!(self, "fneg {first}"),
            Select => compute!(self, "select {first}, {}, {}", args[1], args[2]),
            Fptrunc if inst.ty == Type::F16 && matches!(self.program.target, Target::Amdgcn(_)) => {
                // This back end would fuse it with a product before it, which rounds once and loses the sign of a zero.
                let kept = compute!(self, r#"call float asm "", "=v,0"({first})"#);
                compute!(self, "fptrunc float {kept} to half")
            }
            _ if math.is_in_library() => self.library_instruction(inst, math, args),
            _ if math.is_comparison() => self.compare(math, inst, [first, args[1]]),
            _ if math.shape() == Shape::Cast => compute!(self, "{word} {first} to {ty}"),
            _ => compute!(self, "{word}{} {first}, {}", llvm_flags(inst.flags), args[1].value),
        }
    }

    /// LLVM's `minnum` does not order the zeros, and its `minimum` passes a NaN on; so each NaN is replaced first.
    pub(super) fn extremum(&mut self, math: Math, ty: Type, operands: [Operand<'m>; 2]) -> Operand<'m> {
        let ([a, b], truths) = (operands.map(|operand| Typed::plain(ty, operand)), LlvmType::shaped(ty, "i1"));
        let args = [(a, b), (b, a)].map(|(own, other)| {
            let is_nan = compute!(self, "fcmp uno {own}, {}", own.value);
            Typed::plain(ty, compute!(self, "select {truths} {is_nan}, {other}, {own}"))
        });
        self.intrinsic(if math == Math::Fmin { "minimum" } else { "maximum" }, &[a.ty], a.ty, &args)
    }

    fn compare(&mut self, math: Math, inst: &Inst, operands: [Typed<'m>; 2]) -> Operand<'m> {
        // C compares pointers as integers here. The pointers themselves are compared instead, which LLVM's loop passes
        // understand.
        let pointer = |value: Value| match self.body.as_math(value) {
            Some((Math::Ptrtoint, &[pointer])) if self.body.ty(value) == Type::I64 => Some(self.typed(pointer)),
            _ => None,
        };
        let [a, b] = pointer(inst.args[0]).zip(pointer(inst.args[1])).map_or(operands, Into::into);
        let instruction = if math.shape() == Shape::FloatCompare { "fcmp" } else { "icmp" };
        compute!(self, "{instruction} {} {a}, {}", llvm_word(math), b.value)
    }
}
