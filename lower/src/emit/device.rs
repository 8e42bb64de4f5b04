//! Thread ids and barriers on a GPU. On the other devices, legalization has turned them into loads and calls.

use super::writer::Writer;
use crate::Target;
use crate::syntax::{LlvmType, Operand};
use irc_ir::{Axis, Ordering, Scope, ThreadQuery};

const DYNAMIC_SHARED: &str = "irc_dynamic_shared";

impl<'m> Writer<'m> {
    pub(super) fn dynamic_shared(&mut self) -> Operand<'m> {
        self.support
            .declare(DYNAMIC_SHARED, || format!("@{DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align 16"));
        compute!(self, "addrspacecast ptr addrspace(3) @{DYNAMIC_SHARED} to ptr")
    }

    /// Reads a thread's id or a size of the launch. On AMD's GPUs, legalization has turned the sizes into calls of the
    /// runtime.
    pub(super) fn thread_query(&mut self, query: ThreadQuery, axis: Axis) -> Operand<'m> {
        let name = match (self.program.target, query) {
            (Target::Nvptx64(_), _) => {
                format!("nvvm.read.ptx.sreg.{}.{axis}", ["tid", "ctaid", "ntid", "nctaid"][query as usize])
            }
            (_, ThreadQuery::ThreadId) => format!("amdgcn.workitem.id.{axis}"),
            _ => format!("amdgcn.workgroup.id.{axis}"),
        };
        let narrow = self.intrinsic(&name, &[], LlvmType::Int(32), &[]);
        compute!(self, "zext i32 {narrow} to i64")
    }

    pub(super) fn barrier(&mut self) {
        if let Target::Nvptx64(_) = self.program.target {
            return self.statement("nvvm.barrier0", &[]);
        }
        self.fence(Ordering::Release, Scope::Block);
        self.statement("amdgcn.s.barrier", &[]);
        self.fence(Ordering::Acquire, Scope::Block);
    }
}
