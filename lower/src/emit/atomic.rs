//! Atomics, with their orderings and scopes.

use super::writer::Writer;
use crate::Target;
use crate::syntax::{LlvmType, Operand, Typed, commas};
use irc_ir::{Atomic, AtomicKind, Inst, Keyword, Op, Ordering, Scope, Type};

impl<'m> Writer<'m> {
    pub(super) fn atomic(&mut self, inst: &Inst) -> Operand<'m> {
        let Some((ordering, scope)) = inst.op.ordering() else { return Operand::ZERO };
        if !matches!(self.program.target, Target::Nvptx64(_)) {
            return self.access_atomically(inst, ordering, scope);
        }
        // This back end drops an atomic's ordering, so fences supply it.
        if ordering.releases() {
            self.fence(ordering, scope);
        }
        let old = self.access_atomically(inst, Ordering::Relaxed, scope);
        if ordering.acquires() {
            self.fence(ordering, scope);
        }
        old
    }

    fn access_atomically(&mut self, inst: &Inst, ordering: Ordering, scope: Scope) -> Operand<'m> {
        if let Op::Atomic(atomic) = inst.op {
            return self.read_modify_write(inst, Atomic { ordering, ..atomic });
        }
        let (address, ty) =
            (self.used_address(inst.args[0]), inst.args.get(1).map_or(inst.ty, |&stored| self.body.ty(stored)));
        let end = format!("{} {}, align {}", self.llvm_scope(scope), llvm_orderings(ordering).0, self.types.size(ty));
        if let Some(&stored) = inst.args.get(1) {
            let stored = self.stored_form(ty, self.operands[stored]);
            emit!(self, "store atomic {stored}, ptr {address}{end}");
            return Operand::ZERO;
        }
        let loaded = compute!(self, "load atomic {}, ptr {address}{end}", LlvmType::scalar_in_memory(ty));
        self.loaded_form(ty, loaded)
    }

    fn read_modify_write(&mut self, inst: &Inst, atomic: Atomic) -> Operand<'m> {
        let (address, mut operand) = (self.used_address(inst.args[0]), self.typed(inst.args[1]));
        if matches!(self.program.target, Target::Amdgcn(_)) && inst.ty.is_int() && inst.ty.bits() < 32 {
            // This back end aborts on a narrow atomic that it can see to change nothing.
            let wide = compute!(self, "zext {operand} to i32");
            let hidden = compute!(self, r#"call i32 asm "", "=v,0"(i32 {wide})"#);
            operand.value = compute!(self, "trunc i32 {hidden} to {}", operand.ty);
        }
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
            AtomicKind::Add if inst.ty == Type::F16 => {
                let addend = compute!(self, "bitcast {operand} to half");
                let old = compute!(self, "atomicrmw fadd ptr {address}, half {addend}{scope} {ordering}, align 2");
                return compute!(self, "bitcast half {old} to i16");
            }
            AtomicKind::Add if inst.ty.is_float() => "fadd",
            kind => kind.word().trim_start_matches("atomic_"),
        };
        compute!(self, "atomicrmw {operation} ptr {address}, {operand}{scope} {ordering}, align {align}")
    }

    /// Writes a system-scope atomic as inline PTX, because the back end drops the scope and PTX's default is the
    /// device.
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

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        match (self.program.target, scope) {
            _ if ordering == Ordering::Relaxed => {}
            (Target::Nvptx64(_), Scope::Block) => self.statement("nvvm.membar.cta", &[]),
            (Target::Nvptx64(_), Scope::Device) => self.statement("nvvm.membar.gl", &[]),
            (Target::Nvptx64(_), Scope::System) => self.statement("nvvm.membar.sys", &[]),
            _ => emit!(self, "fence{} {}", self.llvm_scope(scope), llvm_orderings(ordering).0),
        }
    }

    /// LLVM's `syncscope` for a scope, with a space before it.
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

/// LLVM's word for an ordering, and its word for the failure ordering of a `cmpxchg`.
fn llvm_orderings(ordering: Ordering) -> (&'static str, &'static str) {
    match ordering {
        Ordering::Relaxed => ("monotonic", "monotonic"),
        Ordering::Acquire => ("acquire", "acquire"),
        Ordering::Release => ("release", "monotonic"),
        Ordering::AcquireRelease => ("acq_rel", "acquire"),
        Ordering::Sequential => ("seq_cst", "seq_cst"),
    }
}
