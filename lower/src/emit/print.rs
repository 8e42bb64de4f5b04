//! `print`, through the `printf` of each target.

use super::writer::Writer;
use crate::Target;
use crate::syntax::{Typed, commas, print_format};
use irc_ir::{Inst, Layout, Type};

impl Writer<'_> {
    pub(super) fn print(&mut self, inst: &Inst) {
        let args: Vec<Typed> = inst.args.iter().map(|&arg| self.typed(arg)).collect();
        let format =
            Typed::plain(Type::PTR, self.support.text(print_format(inst.args.iter().map(|&arg| self.body.ty(arg)))));
        if let Target::Nvptx64(_) = self.program.target {
            // CUDA takes the values, here of eight bytes each, from memory.
            let buffer = self.slot(Layout { size: 8 * args.len() as u64, align: 8 });
            for (position, arg) in (0..).zip(args) {
                let place = self.inside(buffer, 8 * position);
                emit!(self, "store {arg}, {place}");
            }
            self.use_library("vprintf", "ptr, ptr");
            compute!(self, "call i32 @vprintf({format}, ptr {})", buffer.address);
        } else {
            self.use_library("printf", "ptr, ...");
            // As a builtin it could become a call of `puts`, which the module is free to define.
            compute!(self, "call i32 (ptr, ...) @printf({}) nobuiltin", commas([&format].into_iter().chain(&args)));
        }
    }

    fn use_library(&mut self, name: &str, params: &str) {
        self.support.declare(name, || format!("declare i32 @{name}({params})"));
        self.support.library.insert(name.into());
    }
}
