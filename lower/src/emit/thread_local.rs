//! The addresses of thread-local variables.
//!
//! LLVM keeps values in `xmm16` to `xmm31` across its calls of `__tls_get_addr`, which may change those registers. So with AVX-512,
//! each address comes from a function of its own, whose callers save what they need.

use super::writer::Writer;
use crate::syntax::Operand;
use irc_ir::{EntityRef, Op, Symbol, Value};

const INTRINSIC: &str = "llvm.threadlocal.address.p0";

impl Writer<'_> {
    /// Gives each of these operands that is such an address a new value, for the next instruction to use.
    pub(super) fn locate_thread_locals(&mut self, operands: &[Value]) {
        let program = self.program;
        for &operand in operands.iter().filter(|_| program.split.processor.vector_bits == 512) {
            let Op::Address(symbol @ Symbol::Global(id)) = self.body[operand].op else { continue };
            if program.module.globals[id].thread_local {
                let (name, variable) = (format!("irc.0address.{}", id.index()), program.symbols.operand(symbol));
                self.support.declare(INTRINSIC, || format!("declare ptr @{INTRINSIC}(ptr)"));
                self.support.declare(&name, || {
                    let header = format!("define internal ptr @{name}() noinline willreturn memory(none) #0");
                    format!("{header} {{\n  %own = call ptr @{INTRINSIC}(ptr {variable})\n  ret ptr %own\n}}")
                });
                self.operands[operand] = compute!(self, "call ptr @{name}()");
            }
        }
    }

    /// A block's parameters are written last, when only the variable's name is valid everywhere.
    pub(super) fn edge_operand(&self, value: Value) -> Operand<'_> {
        if let Op::Address(symbol) = self.body[value].op {
            self.program.symbols.operand(symbol)
        } else {
            self.operands[value]
        }
    }
}
