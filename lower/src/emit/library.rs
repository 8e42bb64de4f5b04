//! The functions of the math library that are instructions of the machine. Legalization has replaced all others by calls.

use super::writer::Writer;
use crate::Target;
use crate::syntax::{LlvmType, Operand, Typed};
use irc_ir::{Flags, Inst, Keyword, Math};

impl<'m> Writer<'m> {
    pub(super) fn library_instruction(&mut self, inst: &Inst, math: Math, args: &[Typed<'m>]) -> Operand<'m> {
        match math.overflowing() {
            Some((arithmetic, flag)) => self.overflows(inst, arithmetic, flag == Flags::NSW, args),
            None if math.is_approximate() => self.approximation(math, args[0]),
            None => self.high_product(inst, math == Math::SmulHigh, args),
        }
    }

    fn overflows(&mut self, inst: &Inst, arithmetic: Math, is_signed: bool, args: &[Typed<'m>]) -> Operand<'m> {
        let (ty, sign) = (args[0].ty, if is_signed { 's' } else { 'u' });
        let name = format!("llvm.{sign}{arithmetic}.with.overflow.{}", ty.suffix());
        let both = format!("{{ {ty}, {} }}", LlvmType::plain(inst.ty));
        self.support.declare(&name, || format!("declare {both} @{name}({ty}, {ty})"));
        let result = compute!(self, "call {both} @{name}({}, {})", args[0], args[1]);
        compute!(self, "extractvalue {both} {result}, 1")
    }

    fn high_product(&mut self, inst: &Inst, is_signed: bool, args: &[Typed<'m>]) -> Operand<'m> {
        let (bits, extend) = (inst.ty.lane().bits(), if is_signed { "sext" } else { "zext" });
        let lane = ["i16", "i32", "i64", "i128"][bits.ilog2() as usize - 3];
        let wide = LlvmType::shaped(inst.ty, lane);
        let [a, b] = [args[0], args[1]].map(|factor| compute!(self, "{extend} {factor} to {wide}"));
        let count = if inst.ty.is_vector() { format!("splat ({lane} {bits})") } else { bits.to_string() };
        let product = compute!(self, "mul {wide} {a}, {b}");
        let high = compute!(self, "lshr {wide} {product}, {count}");
        compute!(self, "trunc {wide} {high} to {}", args[0].ty)
    }

    fn approximation(&mut self, math: Math, x: Typed<'m>) -> Operand<'m> {
        let function = math.method().unwrap_or(math.word());
        if let Target::Nvptx64(_) = self.program.target {
            // LLVM's intrinsics for these have changed their names from one release to the next.
            let name = match math {
                Math::FastExp2 => "ex2",
                Math::FastLog2 => "lg2",
                _ => function,
            };
            return compute!(
                self,
                r#"call float asm "{name}.approx.f32 $0, $1;", "=f,f"({x}) memory(none) nounwind willreturn"#
            );
        }
        // These are instructions of AMD's GPUs, with whatever scaling those need around them.
        self.intrinsic(if math == Math::FastRsqrt { "amdgcn.rsq" } else { function }, &[x.ty], x.ty, &[x])
    }
}
