//! The instructions of launches and of device code.

use super::super::code::{Operation, Reg};
use super::super::kernel::{Exchange, KernelOp, Launch};
use super::super::machine::Mode;
use super::Compiler;
use irc_ir::{Flags, Inst, Op, Side, ThreadQuery};

impl Compiler<'_> {
    pub(super) fn kernel_inst(&mut self, inst: &Inst, to: Reg) {
        match (self.mode, inst.op) {
            (Mode::Run, Op::Shuffle(kind)) => {
                let [value, operand, _] = self.operands(inst);
                for at in 0..self.width(inst.ty) {
                    let (exchange, value) = (Exchange::Shuffle(kind), value + at);
                    self.operation(Operation::Kernel(KernelOp::Exchange { exchange, to: to + at, value, operand }));
                }
            }
            (Mode::Run, op) => {
                let operation = self.kernel_op(inst, to).map_or(Operation::Unsupported(op.word()), Operation::Kernel);
                self.operation(operation);
            }
            (Mode::Trial, Op::Thread(query, _)) => {
                self.set(to, matches!(query, ThreadQuery::BlockDim | ThreadQuery::GridDim).into());
            }
            (Mode::Trial, Op::KernelState) => {
                self.operation(Operation::Object { to, layout: self.module.types.contents(inst.ty) });
            }
            (Mode::Trial, Op::Barrier | Op::Fence(..)) => {}
            (_, op) => self.operation(Operation::Unsupported(op.word())),
        }
    }

    fn kernel_op(&mut self, inst: &Inst, to: Reg) -> Option<KernelOp> {
        Some(match inst.op {
            Op::Launch(kernel, has_state) => {
                self.place_all(self.frame, &inst.args);
                let state = has_state.then(|| self.body.ty(inst.args[Op::LAUNCH_SIZES]));
                KernelOp::Launch(Launch { kernel, operands: self.frame, state, ok: inst.ty.is_value().then_some(to) })
            }
            Op::DeviceAlloc => KernelOp::Alloc {
                to,
                bytes: self.operand(inst.args[0], 0),
                or_null: inst.flags.contains(Flags::OR_NULL),
            },
            Op::DeviceFree => KernelOp::Free(self.operand(inst.args[0], 0)),
            Op::ToDevice => KernelOp::Copy { towards: Side::Device, args: self.operands(inst) },
            Op::ToHost => KernelOp::Copy { towards: Side::Host, args: self.operands(inst) },
            Op::Thread(query, axis) => KernelOp::Query { to, query, axis },
            Op::KernelState => KernelOp::State { to, ty: inst.ty },
            Op::Barrier => KernelOp::Barrier,
            Op::Fence(ordering, _) => KernelOp::Fence(ordering),
            Op::Vote(vote) => {
                let value = self.operand(inst.args[0], 0);
                KernelOp::Exchange { exchange: Exchange::Vote(vote), to, value, operand: value }
            }
            Op::DynamicShared => KernelOp::DynamicShared(to),
            _ => return None,
        })
    }
}
