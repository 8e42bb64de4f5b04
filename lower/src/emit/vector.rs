//! The instructions that only vectors have.

use super::memory::Volatility;
use super::writer::Writer;
use crate::syntax::{LlvmType, Operand, Typed, commas};
use irc_ir::{Flags, Inst, Keyword, Math, Op, Reduction, Type, Value};

impl<'m> Writer<'m> {
    pub(super) fn make_vector(&mut self, inst: &Inst) -> Operand<'m> {
        let (ty, body) = (LlvmType::plain(inst.ty), self.body);
        let known = |&lane: &Value| {
            Typed::plain(body.ty(lane), Operand::constant(body.ty(lane), body.as_bits(lane).unwrap_or(0)))
        };
        let constants = compute!(self, "bitcast {ty} <{}> to {ty}", commas(inst.args.iter().map(known)));
        inst.args.iter().enumerate().filter(|(_, lane)| body.as_bits(**lane).is_none()).fold(
            constants,
            |vector, (index, &lane)| {
                let lane = self.typed(lane);
                compute!(self, "insertelement {ty} {vector}, {lane}, i64 {index}")
            },
        )
    }

    pub(super) fn splat(&mut self, ty: Type, scalar: Value) -> Operand<'m> {
        let (vector, order, scalar) = (LlvmType::plain(ty), LlvmType::shaped(ty, "i32"), self.typed(scalar));
        let first = compute!(self, "insertelement {vector} poison, {scalar}, i64 0");
        compute!(self, "shufflevector {vector} {first}, {vector} poison, {order} zeroinitializer")
    }

    /// The lanes of a `make` of constants.
    fn constant_lanes(&self, vector: Value) -> Option<Vec<u64>> {
        let inst = Some(&self.body[vector]).filter(|inst| inst.op == Op::Make)?;
        inst.args.iter().map(|&lane| self.body.as_bits(lane)).collect()
    }

    /// The operand of a `permute` whose order is constant, and the lane of it that each lane of the result has.
    fn constant_permute(&self, inst: &Inst) -> Option<(Value, Vec<u64>)> {
        let (source, order) = (inst.op == Op::Permute).then(|| (inst.args[0], inst.args[1]))?;
        let last = u64::from(self.body.ty(source).lanes() - 1);
        Some((source, self.constant_lanes(order)?.iter().map(|index| index & last).collect()))
    }

    fn shuffle_vector(&mut self, [first, second]: [Typed<'m>; 2], order: &[u64]) -> Operand<'m> {
        let indices = commas(order.iter().map(|index| format!("i32 {index}")));
        compute!(self, "shufflevector {first}, {second}, <{} x i32> <{indices}>", order.len())
    }

    /// Writes a constant choice between two constant permutations as one shuffle, if the instruction is that. LLVM would
    /// otherwise merge the permutations with those of their operands, and need twice the instructions for a transposition.
    pub(super) fn two_source_shuffle(&mut self, inst: &Inst) -> Option<Operand<'m>> {
        let (Op::Lanes(Math::Select), &[mask, on_true, on_false]) = (inst.op, &inst.args[..]) else { return None };
        let (first, first_order) = self.constant_permute(&self.body[on_false])?;
        let (second, second_order) = self.constant_permute(&self.body[on_true])?;
        let ty = Some(inst.ty).filter(|&ty| [first, second].iter().all(|&source| self.body.ty(source) == ty))?;
        let pick = |(lane, is_second): (usize, u64)| match is_second {
            0 => first_order[lane],
            _ => second_order[lane] + u64::from(ty.lanes()),
        };
        let order: Vec<u64> = self.constant_lanes(mask)?.into_iter().enumerate().map(pick).collect();
        Some(self.shuffle_vector([self.typed(first), self.typed(second)], &order))
    }

    pub(super) fn permute(&mut self, inst: &Inst) -> Operand<'m> {
        let (source, indices, ty) = (self.typed(inst.args[0]), &self.body[inst.args[1]], LlvmType::plain(inst.ty));
        if let Some((_, order)) = self.constant_permute(inst) {
            return self.shuffle_vector([source, Typed { value: Operand::Word("poison"), ..source }], &order);
        }
        let last = u64::from(self.body.ty(inst.args[0]).lanes() - 1);
        let (index_type, indices, lane_type) =
            (LlvmType::plain(indices.ty.lane()), self.typed(inst.args[1]), LlvmType::plain(inst.ty.lane()));
        if self.types.size(inst.ty.lane()) < 4 && self.program.target.is_host() {
            return self.permute_in_memory(inst, index_type, indices, last);
        }
        (0..inst.ty.lanes()).fold(Operand::ZERO, |vector, lane| {
            let index = compute!(self, "extractelement {indices}, i64 {lane}");
            let index = compute!(self, "and {index_type} {index}, {last}");
            let taken = compute!(self, "extractelement {source}, {index_type} {index}");
            compute!(self, "insertelement {ty} {vector}, {lane_type} {taken}, i64 {lane}")
        })
    }

    /// Permutes lanes through memory. LLVM's x86 back end aborts on some permutations of narrow lanes if it recognizes
    /// them.
    fn permute_in_memory(&mut self, inst: &Inst, index_type: LlvmType, indices: Typed<'m>, last: u64) -> Operand<'m> {
        let (slot, ty, lane_type) =
            (self.slot_for(self.body.ty(inst.args[0])), LlvmType::plain(inst.ty), inst.ty.lane());
        self.write(slot, inst.args[0], Volatility::Volatile);
        (0..inst.ty.lanes()).fold(Operand::ZERO, |vector, lane| {
            let index = compute!(self, "extractelement {indices}, i64 {lane}");
            let index = compute!(self, "and {index_type} {index}, {last}");
            let element = LlvmType::scalar_in_memory(lane_type);
            let address = compute!(self, "getelementptr {element}, ptr {}, {index_type} {index}", slot.address);
            let taken =
                Typed::plain(lane_type, self.read(self.aligned(address, lane_type), lane_type, Volatility::Plain));
            compute!(self, "insertelement {ty} {vector}, {taken}, i64 {lane}")
        })
    }

    pub(super) fn reduce(&mut self, inst: &Inst, reduction: Reduction) -> Operand<'m> {
        let (vector, word) = (self.typed(inst.args[0]), reduction.math().word());
        if !inst.ty.is_float() {
            return self.intrinsic(&format!("vector.reduce.{word}"), &[vector.ty], LlvmType::plain(inst.ty), &[vector]);
        }
        let first = compute!(self, "extractelement {vector}, i64 0");
        (1..self.body.ty(inst.args[0]).lanes()).fold(first, |sum, lane| {
            let next = compute!(self, "extractelement {vector}, i64 {lane}");
            match reduction {
                Reduction::Fmin | Reduction::Fmax => self.extremum(reduction.math(), inst.ty, [sum, next]),
                _ => compute!(self, "{word} {}, {next}", Typed::plain(inst.ty, sum)),
            }
        })
    }

    /// The address operand of a masked access, gather or scatter, and its alignment.
    fn lanes_at(&mut self, inst: &Inst, ty: Type) -> [Typed<'m>; 2] {
        let align = if inst.flags.contains(Flags::UNALIGNED) { 1 } else { self.types.size(ty.lane()) };
        [
            Typed { value: self.used_address(inst.args[0]), ..self.typed(inst.args[0]) },
            Typed::plain(Type::I32, Operand::Int(align as i64)),
        ]
    }

    pub(super) fn masked_load(&mut self, inst: &Inst) -> Operand<'m> {
        let ([address, align], ty) = (self.lanes_at(inst, inst.ty), LlvmType::scalar_in_memory(inst.ty));
        let args = [address, align, self.typed(inst.args[1]), Typed { ty, value: Operand::ZERO }];
        let loaded = self.intrinsic(
            if inst.op == Op::Gather { "masked.gather" } else { "masked.load" },
            &[ty, address.ty],
            ty,
            &args,
        );
        self.loaded_form(inst.ty, loaded)
    }

    pub(super) fn masked_store(&mut self, inst: &Inst) {
        let ty = self.body.ty(inst.args[1]);
        let ([address, align], stored) = (self.lanes_at(inst, ty), self.stored_form(ty, self.operands[inst.args[1]]));
        let name = if inst.op == Op::Scatter { "masked.scatter" } else { "masked.store" };
        self.intrinsic(
            name,
            &[stored.ty, address.ty],
            LlvmType::VOID,
            &[stored, address, align, self.typed(inst.args[2])],
        );
    }
}
