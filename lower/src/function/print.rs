//! `print`, through the `printf` of each target.

use super::Writer;
use crate::Target;
use crate::syntax::{Operand, Typed, commas};
use irc_ir::{Inst, Layout, Type, Value};

impl<'m> Writer<'m> {
    pub(super) fn print(&mut self, inst: &Inst) {
        let (formats, args): (Vec<_>, Vec<_>) = inst.args.iter().map(|&arg| self.printable(arg)).unzip();
        let format = Typed::scalar(Type::PTR, self.runtime.text(&(formats.join(" ") + "\n")));
        match self.program.target {
            Target::Nvptx64(_) => self.print_from_buffer(format, &args),
            Target::Amdgcn(_) => self.print_in_pieces(format, &formats, &args),
            Target::Host(_) | Target::Ve => {
                self.runtime.require("printf");
                // As a builtin it could become a call of `puts`, which the module is free to define.
                compute!(self, "call i32 (ptr, ...) @printf({}) nobuiltin", commas([&format].into_iter().chain(&args)));
            }
        }
    }

    /// CUDA takes the values, here of eight bytes each, from memory.
    fn print_from_buffer(&mut self, format: Typed, args: &[Typed]) {
        let buffer = self.slot(Layout { size: 8 * args.len() as u64, align: 8 });
        for (position, arg) in (0..).zip(args) {
            let place = self.inside(buffer, 8 * position);
            emit!(self, "store {arg}, {place}");
        }
        self.runtime.require("vprintf");
        compute!(self, "call i32 @vprintf({format}, ptr {})", buffer.address);
    }

    /// AMD's device library sends the host a message, to which the format and each value are added in turn.
    fn print_in_pieces(&mut self, format: Typed<'m>, formats: &[&str], args: &[Typed<'m>]) {
        self.runtime.require("__ockl_printf_begin");
        let mut message = compute!(self, "call i64 @__ockl_printf_begin(i64 0)");
        for (position, (&conversion, arg)) in [(&"%s", &format)].into_iter().chain(formats.iter().zip(args)).enumerate()
        {
            let append = match conversion {
                "%s" => "irc.print_text",
                "%lld" => "irc.print_integer",
                _ => "irc.print_float",
            };
            self.runtime.require(append);
            message =
                compute!(self, "call i64 @{append}(i64 {message}, {arg}, i32 {})", u8::from(position == args.len()));
        }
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
                let wide = self.as_double(operand, ty);
                // C would print a NaN's sign.
                let (is_nan, nan) = (compute!(self, "fcmp uno double {wide}, 0.0"), Operand::Float(0x7ff8 << 48));
                ("%.17g", Typed::scalar(Type::F64, compute!(self, "select i1 {is_nan}, double {nan}, double {wide}")))
            }
            _ => ("%s", operand),
        }
    }
}
