//! The instructions on vectors. Each becomes the machine's scalar code for one lane after another.

use super::super::code::{Binary, Instr, Operation, Reg, Test, ZERO};
use super::Compiler;
use irc_ir::{Flags, Inst, Math, Reduction, Type, Value};

impl Compiler<'_> {
    /// The registers of one lane of an operand. A scalar stands for every lane.
    fn lane(&mut self, value: Value, position: usize, lane: u32) -> Reg {
        let ty = self.body.ty(value);
        self.operand(value, position) + if ty.is_vector() { lane * self.width(ty.lane()) } else { 0 }
    }

    /// Each lane of a result, with its registers.
    fn lanes(&self, ty: Type, to: Reg) -> impl Iterator<Item = (u32, Reg)> + use<> {
        (0..ty.lanes()).zip((to..).step_by(self.width(ty.lane()) as usize))
    }

    pub(super) fn lane_math(&mut self, math: Math, inst: &Inst, to: Reg) {
        let (from, ty) = (self.body.ty(inst.args[0]).lane(), inst.ty.lane());
        for (lane, to) in self.lanes(inst.ty, to) {
            let args = std::array::from_fn(|at| self.lane(inst.args[at.min(inst.args.len() - 1)], at, lane));
            self.assume(math, inst.flags, from, ty, args);
            self.general_math(math, from, ty, to, args, true);
        }
    }

    pub(super) fn splat(&mut self, inst: &Inst, to: Reg) {
        self.lanes(inst.ty, to).for_each(|(_, to)| _ = self.place(to, inst.args[0]));
    }

    pub(super) fn permute(&mut self, inst: &Inst, to: Reg) {
        let (length, count) = (self.body.ty(inst.args[0]).lanes().into(), self.width(inst.ty.lane()));
        for (lane, value) in self.lanes(inst.ty, to) {
            let (array, named, index) = (self.operand(inst.args[0], 0), self.lane(inst.args[1], 1, lane), self.scratch);
            self.emit(Instr::And64(Binary { to: index, a: named, b: ZERO, constant: length - 1 }));
            self.operation(Operation::Element { array, index, length, value, count, write: false });
        }
    }

    pub(super) fn reduce(&mut self, reduction: Reduction, inst: &Inst, to: Reg) {
        let (first, ty) = (self.operand(inst.args[0], 0), inst.ty);
        self.copy(to, first, 1);
        for lane in first + 1..first + self.body.ty(inst.args[0]).lanes() {
            self.emit(Instr::Math { math: reduction.math(), from: ty, ty, to, args: [to, lane, lane] });
        }
    }

    pub(super) fn lane_offset(&mut self, element: Type, inst: &Inst, to: Reg) {
        let (size, bytes) = (self.module.types.size(element), self.scratch + 4);
        for (lane, to) in self.lanes(inst.ty, to) {
            let (pointer, index) = (self.lane(inst.args[0], 0, lane), self.lane(inst.args[1], 1, lane));
            self.emit(Instr::Mul64(Binary { to: bytes, a: index, b: ZERO, constant: size }));
            self.emit(Instr::Offset { to, pointer, index: bytes, scale: 1, constant: 0 });
        }
    }

    /// A masked load or store, a gather or a scatter.
    pub(super) fn masked_access(&mut self, inst: &Inst, to: Reg) {
        let stored = (!inst.ty.is_value()).then(|| inst.args[1]);
        let (vector, data) = stored.map_or((inst.ty, to), |value| (self.body.ty(value), self.registers[value]));
        let (ty, layout) = (vector.lane(), self.module.types.layout(vector.lane()));
        let align = if inst.flags.contains(Flags::UNALIGNED) { 1 } else { layout.align };
        let stride = if self.body.ty(inst.args[0]).is_vector() { 0 } else { layout.size };
        for (lane, data) in self.lanes(vector, data) {
            (0..if stored.is_none() { self.width(ty) } else { 0 }).for_each(|at| self.set(data + at, 0));
            let (active, test) = (self.lane(inst.args[inst.args.len() - 1], 1, lane), self.code.instrs.len());
            self.emit(Instr::IfEq64(Test { a: active, b: ZERO, constant: 0, target: 0, cost: 0 }));
            let pointer = self.lane(inst.args[0], 0, lane);
            let address = self.field_address(pointer, stride * u64::from(lane));
            self.operation(match stored {
                Some(_) => Operation::Store { ty, to: address, from: data, align },
                None => Operation::Load { ty, to: data, from: address, align },
            });
            self.aim(test, self.here());
        }
    }
}
