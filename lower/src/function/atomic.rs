//! Atomics, with their orderings and scopes.

use super::Writer;
use crate::Target;
use crate::syntax::{Operand, Typed, commas};
use irc_ir::{Atomic, AtomicKind, Inst, Ordering, Scope, Type};

impl<'m> Writer<'m> {
    pub(super) fn atomic(&mut self, inst: &Inst, atomic: Atomic) -> Operand<'m> {
        if !matches!(self.program.target, Target::Nvptx64(_)) {
            return self.read_modify_write(inst, atomic);
        }
        // This back end drops an atomic's ordering, so fences supply it.
        if atomic.ordering.releases() {
            self.fence(atomic.ordering, atomic.scope);
        }
        let old = self.read_modify_write(inst, Atomic { ordering: Ordering::Relaxed, ..atomic });
        if atomic.ordering.acquires() {
            self.fence(atomic.ordering, atomic.scope);
        }
        old
    }

    fn read_modify_write(&mut self, inst: &Inst, atomic: Atomic) -> Operand<'m> {
        let (address, operand) = (self.used_address(inst.args[0]), self.typed(inst.args[1]));
        let (align, scope) = (self.types.size(inst.ty), self.llvm_scope(atomic.scope));
        let (ordering, on_failure) = llvm_orderings(atomic.ordering);
        let operation = match atomic.kind {
            _ if atomic.scope == Scope::System && matches!(self.program.target, Target::Nvptx64(_)) => {
                return self.system_atomic_in_ptx(inst, atomic.kind, address);
            }
            AtomicKind::CompareExchange => {
                let new = self.typed(inst.args[2]);
                let pair = compute!(
                    self,
                    "cmpxchg ptr {address}, {operand}, {new}{scope} {ordering} {on_failure}, align {align}"
                );
                return compute!(self, "extractvalue {{ {}, i1 }} {pair}, 0", new.ty);
            }
            AtomicKind::Add if inst.ty.is_half() && !self.program.target.is_gpu() => {
                return self.add_half_atomically(address, operand, inst.ty, ordering);
            }
            AtomicKind::Add if inst.ty.is_float() => "fadd",
            kind => kind.word().trim_start_matches("atomic_"),
        };
        compute!(self, "atomicrmw {operation} ptr {address}, {operand}{scope} {ordering}, align {align}")
    }

    /// The back end drops the scope too, and PTX's default is the device.
    fn system_atomic_in_ptx(&mut self, inst: &Inst, kind: AtomicKind, address: Operand) -> Operand<'m> {
        let operation = match kind {
            AtomicKind::Add if inst.ty.is_float() => "add.f",
            AtomicKind::Add => "add.u",
            AtomicKind::Min => "min.s",
            AtomicKind::Max => "max.s",
            AtomicKind::Umin => "min.u",
            AtomicKind::Umax => "max.u",
            AtomicKind::And => "and.b",
            AtomicKind::Or => "or.b",
            AtomicKind::Xor => "xor.b",
            AtomicKind::Exchange => "exch.b",
            AtomicKind::CompareExchange => "cas.b",
        };
        let class = match inst.ty {
            Type::I32 => 'r',
            Type::F32 => 'f',
            Type::F64 => 'd',
            _ => 'l',
        };
        let values: Vec<Typed> = inst.args[1..].iter().map(|&arg| self.typed(arg)).collect();
        let (more, classes) = (if values.len() == 2 { ", $3" } else { "" }, format!(",{class}").repeat(values.len()));
        let text = format!("atom.relaxed.sys.{operation}{} $0, [$1], $2{more};", inst.ty.bits());
        let (ty, values) = (values[0].ty, commas(values.iter()));
        compute!(
            self,
            "call {ty} asm sideeffect \"{text}\", \"={class},l{classes},~{{memory}}\"(ptr {address}, {values})"
        )
    }

    fn add_half_atomically(&mut self, address: Operand, addend: Typed<'m>, ty: Type, ordering: &str) -> Operand<'m> {
        let (addend, retry, done) = (self.as_double(addend, ty), self.new_label(), self.new_label());
        emit!(self, "br label %{retry}");
        self.start(retry);
        let bits = compute!(self, "load atomic i16, ptr {address} monotonic, align 2");
        let old = Typed::scalar(ty, compute!(self, "bitcast i16 {bits} to {}", self.llvm_type(ty)));
        let wide = self.as_double(old, ty);
        let sum = compute!(self, "fadd double {wide}, {addend}");
        let new = self.round_to_bits(sum, ty);
        let pair = compute!(self, "cmpxchg ptr {address}, i16 {bits}, i16 {new} {ordering} monotonic, align 2");
        let is_done = compute!(self, "extractvalue {{ i16, i1 }} {pair}, 1");
        emit!(self, "br i1 {is_done}, label %{done}, label %{retry}");
        self.start(done);
        old.value
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        match (self.program.target, scope) {
            _ if ordering == Ordering::Relaxed => {}
            (Target::Nvptx64(_), Scope::Block) => self.call_intrinsic("llvm.nvvm.membar.cta"),
            (Target::Nvptx64(_), Scope::Device) => self.call_intrinsic("llvm.nvvm.membar.gl"),
            (Target::Nvptx64(_), Scope::System) => self.call_intrinsic("llvm.nvvm.membar.sys"),
            _ => emit!(self, "fence{} {}", self.llvm_scope(scope), llvm_orderings(ordering).0),
        }
    }

    /// With a space before it.
    fn llvm_scope(&self, scope: Scope) -> &'static str {
        match (self.program.target, scope) {
            (Target::Nvptx64(_), Scope::Block) => " syncscope(\"block\")",
            (Target::Nvptx64(_), Scope::Device) => " syncscope(\"device\")",
            (Target::Amdgcn(_), Scope::Block) => " syncscope(\"workgroup\")",
            (Target::Amdgcn(_), Scope::Device) => " syncscope(\"agent\")",
            _ => "",
        }
    }
}

/// LLVM's ordering, and the one for a comparison that fails.
fn llvm_orderings(ordering: Ordering) -> (&'static str, &'static str) {
    match ordering {
        Ordering::Relaxed => ("monotonic", "monotonic"),
        Ordering::Acquire => ("acquire", "acquire"),
        Ordering::Release => ("release", "monotonic"),
        Ordering::AcquireRelease => ("acq_rel", "acquire"),
        Ordering::Sequential => ("seq_cst", "seq_cst"),
    }
}
