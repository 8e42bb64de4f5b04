//! The instructions that only vectors have.

use super::translator::{ACCESS, Scalars, Translator, machine_type};
use cranelift_codegen::ir::{self, InstBuilder, types};
use irc_ir::{Inst, Layout, Op, Reduction, Type};
use smallvec::smallvec;

impl Translator<'_, '_> {
    /// The address of a lane of a vector in memory. The index is taken modulo the number of lanes.
    fn lane_address(&mut self, start: ir::Value, vector: Type, index: ir::Value) -> ir::Value {
        let index = self.resized(index, types::I64);
        let index = self.masked(index, u64::from(vector.lanes() - 1));
        self.element(start, vector.lane(), index)
    }

    pub(super) fn variable_lane(&mut self, inst: &Inst) -> Scalars {
        let (copy, index) = (self.copy_of(inst.args[0]), self.scalar(inst.args[1]));
        let address = self.lane_address(copy, self.body.ty(inst.args[0]), index);
        smallvec![self.read_scalar(address, inst.ty)]
    }

    pub(super) fn with_variable_lane(&mut self, inst: &Inst) -> Scalars {
        let (copy, index) = (self.copy_of(inst.args[0]), self.scalar(inst.args[1]));
        let address = self.lane_address(copy, inst.ty, index);
        self.write(address, inst.args[2]);
        self.read(copy, inst.ty)
    }

    pub(super) fn permute(&mut self, inst: &Inst) -> Scalars {
        let (copy, indices) = (self.copy_of(inst.args[0]), self.get(inst.args[1]));
        let take = |index| {
            let address = self.lane_address(copy, self.body.ty(inst.args[0]), index);
            self.read_scalar(address, inst.ty.lane())
        };
        indices.into_iter().map(take).collect()
    }

    pub(super) fn reduce(&mut self, inst: &Inst, reduction: Reduction) -> ir::Value {
        let (lanes, ty) = (self.get(inst.args[0]), machine_type(inst.ty));
        lanes[1..].iter().fold(lanes[0], |sum, &next| self.operation(reduction.math(), ty, [sum, next, next]))
    }

    /// The address that each lane accesses. For a lane that is masked off, it is that of a zeroed slot, which saves a branch.
    fn lane_addresses(&mut self, inst: &Inst, lane: Type, mask: &[ir::Value]) -> Scalars {
        let (given, elsewhere) = (self.get(inst.args[0]), self.temporary(Layout { size: 8, align: 8 }));
        self.clear(elsewhere, 8);
        let address = |(position, &is_on): (usize, &ir::Value)| {
            let own = match inst.op {
                Op::Gather | Op::Scatter => given[position],
                _ => self.plus(given[0], position as u64 * self.types.size(lane)),
            };
            self.builder.ins().select(is_on, own, elsewhere)
        };
        mask.iter().enumerate().map(address).collect()
    }

    pub(super) fn masked_load(&mut self, inst: &Inst) -> Scalars {
        let (lane, mask) = (inst.ty.lane(), self.get(inst.args[1]));
        self.lane_addresses(inst, lane, &mask).into_iter().map(|address| self.read_scalar(address, lane)).collect()
    }

    pub(super) fn masked_store(&mut self, inst: &Inst) {
        let (values, mask) = (self.get(inst.args[1]), self.get(inst.args[2]));
        for (address, value) in
            self.lane_addresses(inst, self.body.ty(inst.args[1]).lane(), &mask).into_iter().zip(values)
        {
            self.builder.ins().store(ACCESS, value, address, 0);
        }
    }
}
