//! Calls of LLVM's intrinsics and of the C library.

use super::writer::Writer;
use crate::syntax::{LlvmType, Operand, Typed, commas};

impl<'m> Writer<'m> {
    /// Calls `llvm.NAME`, with a suffix for each type that it is overloaded on.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        overloads: &[LlvmType],
        result: LlvmType,
        args: &[Typed],
    ) -> Operand<'m> {
        let name = overloads.iter().fold(format!("llvm.{name}"), |name, ty| name + "." + &ty.suffix());
        self.support.declare(&name, || format!("declare {result} @{name}({})", commas(args.iter().map(|arg| arg.ty))));
        if let LlvmType::Word("void") = result {
            emit!(self, "call void @{name}({})", commas(args.iter()));
            return Operand::ZERO;
        }
        compute!(self, "call {result} @{name}({})", commas(args.iter()))
    }

    pub(super) fn statement(&mut self, name: &str, args: &[Typed]) {
        self.intrinsic(name, &[], LlvmType::VOID, args);
    }
}
