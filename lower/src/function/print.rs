//! `print`, as one call of `printf`.

use super::Writer;
use crate::runtime::Support;
use crate::syntax::{Operand, Typed, commas};
use irc_ir::{Inst, Type, Value};

impl<'m> Writer<'m> {
    pub(super) fn print(&mut self, inst: &Inst) {
        let (formats, mut args): (Vec<_>, Vec<_>) = inst.args.iter().map(|&arg| self.printable(arg)).unzip();
        args.insert(0, Typed::scalar(Type::PTR, self.runtime.text(&(formats.join(" ") + "\n"))));
        self.runtime.require(Support::Printf);
        // As a builtin it could become a call of `puts`, which the module is free to define.
        compute!(self, "call i32 (ptr, ...) @printf({}) nobuiltin", commas(args.iter()));
    }

    /// The conversion that prints a value, and the argument for it.
    fn printable(&mut self, value: Value) -> (&'static str, Typed<'m>) {
        let operand = self.typed(value);
        match self.body.ty(value) {
            Type::BOOL => {
                let (yes, no) = (self.runtime.text("true"), self.runtime.text("false"));
                ("%s", Typed::scalar(Type::PTR, compute!(self, "select {operand}, ptr {yes}, ptr {no}")))
            }
            Type::I64 => ("%lld", operand),
            ty if ty.is_int() => ("%lld", Typed::scalar(Type::I64, compute!(self, "sext {operand} to i64"))),
            ty if ty.is_float() => {
                let wide = if ty == Type::F32 { compute!(self, "fpext {operand} to double") } else { operand.value };
                // C would print a NaN's sign.
                let (is_nan, nan) = (compute!(self, "fcmp uno double {wide}, 0.0"), Operand::Float(0x7ff8 << 48));
                ("%.17g", Typed::scalar(Type::F64, compute!(self, "select i1 {is_nan}, double {nan}, double {wide}")))
            }
            _ => ("%s", operand),
        }
    }
}
