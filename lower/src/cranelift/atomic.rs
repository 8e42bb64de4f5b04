//! Atomics. Cranelift's are all sequentially consistent, which satisfies every ordering and scope.

use super::translator::{ACCESS, Scalars, Translator, machine_type};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder};
use irc_ir::{AtomicKind, Inst, Op, Ordering};
use smallvec::{SmallVec, smallvec};

impl Translator<'_, '_> {
    pub(super) fn atomic(&mut self, inst: &Inst) -> Scalars {
        let (address, ty) =
            (self.scalar(inst.args[0]), machine_type(inst.args.get(1).map_or(inst.ty, |&it| self.body.ty(it))));
        let as_bits = |&arg| {
            let operand = self.scalar(arg);
            self.reinterpreted(operand, ty.as_int())
        };
        let (bits, operands): (_, SmallVec<[_; 2]>) = (ty.as_int(), inst.args[1..].iter().map(as_bits).collect());
        let mut update = |operation| self.builder.ins().atomic_rmw(bits, ACCESS, operation, address, operands[0]);
        let old = match inst.op {
            Op::Atomic(atomic) => match atomic.kind {
                AtomicKind::Add if ty.is_float() => self.add_float(address, ty, operands[0]),
                AtomicKind::Add => update(AtomicRmwOp::Add),
                AtomicKind::Min => update(AtomicRmwOp::Smin),
                AtomicKind::Max => update(AtomicRmwOp::Smax),
                AtomicKind::Umin => update(AtomicRmwOp::Umin),
                AtomicKind::Umax => update(AtomicRmwOp::Umax),
                AtomicKind::And => update(AtomicRmwOp::And),
                AtomicKind::Or => update(AtomicRmwOp::Or),
                AtomicKind::Xor => update(AtomicRmwOp::Xor),
                AtomicKind::Exchange => update(AtomicRmwOp::Xchg),
                AtomicKind::CompareExchange => self.builder.ins().atomic_cas(ACCESS, address, operands[0], operands[1]),
            },
            Op::AtomicStore(..) => {
                self.builder.ins().atomic_store(ACCESS, operands[0], address);
                return Scalars::new();
            }
            _ => self.builder.ins().atomic_load(bits, ACCESS, address),
        };
        let old = self.reinterpreted(old, ty);
        smallvec![self.loaded_form(inst.ty, old)]
    }

    /// Takes and gives the floats as their bits.
    fn add_float(&mut self, address: ir::Value, ty: ir::Type, addend: ir::Value) -> ir::Value {
        let (attempt, done) = (self.builder.create_block(), self.builder.create_block());
        self.builder.ins().jump(attempt, &[]);
        self.builder.switch_to_block(attempt);
        let old = self.builder.ins().atomic_load(ty.as_int(), ACCESS, address);
        let [a, b] = [old, addend].map(|bits| self.reinterpreted(bits, ty));
        let sum = self.builder.ins().fadd(a, b);
        let new = self.reinterpreted(sum, ty.as_int());
        let found = self.builder.ins().atomic_cas(ACCESS, address, old, new);
        let is_stored = self.builder.ins().icmp(IntCC::Equal, found, old);
        self.builder.ins().brif(is_stored, done, &[], attempt, &[]);
        self.builder.switch_to_block(done);
        old
    }

    pub(super) fn fence(&mut self, inst: &Inst) {
        if !matches!(inst.op, Op::Fence(Ordering::Relaxed, _)) {
            self.builder.ins().fence();
        }
    }
}
