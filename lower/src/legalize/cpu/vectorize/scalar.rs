//! Scalar code within a vectorized kernel: calls, prints and atomics, and the path to a throw. It also handles kernels
//! that are not vectorized.

use super::state::Vectorizer;
use crate::legalize::build::{Builder, Outcome};
use crate::legalize::plan::Mapping;
use crate::legalize::unit::Unit;
use irc_ir::{
    Axis, Block, Body, EdgeRef, Exit, ExitKind, FuncId, Inst, Math, Op, OrderedSet, Reduction, Scope, ThreadQuery,
    Type, Value,
};
use rustc_hash::FxHashMap;

/// Makes the variant that runs one thread at a time. It only has to write that thread's ids into the record.
pub(in super::super) fn one_lane(unit: &Unit, id: FuncId) -> Body {
    let mut builder = Builder::new(unit.module.functions[id].body.clone());
    let record = builder.body.params()[unit.records[&id]];
    let write_ids = |builder: &mut Builder| {
        let ids = [Axis::X, Axis::Y, Axis::Z]
            .map(|axis| builder.inst(Op::Thread(ThreadQuery::ThreadId, axis), Type::I64, &[]));
        builder.write_thread_ids(record, ids);
    };
    builder.rewrite(|builder, value| {
        builder.body[value].op = narrowest_scope(&builder.body, &builder.body[value]);
        if matches!(builder.body[value].op, Op::Call(_) | Op::CallIndirect(_))
            && builder.body[value].args.contains(&record)
        {
            write_ids(builder);
        }
        Outcome::Keep
    });
    for block in builder.body.blocks.keys() {
        if let ExitKind::Throw(_) = builder.body[block].exit.kind {
            builder.block = block;
            write_ids(&mut builder);
        }
    }
    builder.finish()
}

/// The narrowest scope that an atomic needs. One on shared memory, which is the kernel's last parameter, concerns only
/// its own block.
fn narrowest_scope(body: &Body, inst: &Inst) -> Op {
    let mut op = inst.op;
    if let (Some((_, scope)), Some(&address)) = (op.ordering_mut(), inst.args.first())
        && body.params().last() == Some(&body.base_of(address))
    {
        *scope = Scope::Block;
    }
    op
}

impl Vectorizer<'_> {
    pub(super) fn first_lane(&mut self, lanes: Value) -> Value {
        let (numbers, none) =
            (self.steps(Type::I32, 1), self.b.constant(self.vector_type(Type::I32), self.width.into()));
        let chosen = self.b.select(lanes, numbers, none);
        let first = self.b.reduce(Reduction::Umin, chosen);
        self.b.cast(Math::Zext, first, Type::I64)
    }

    /// One lane of a value. For a varying one, `read` gives the lane of its vector.
    fn in_lane(&mut self, value: Value, lane: Value, read: impl FnOnce(&mut Self) -> Value) -> Value {
        let ty = self.source.ty(value);
        let Some(stride) = self.stride(value) else {
            let scalar = read(self);
            return self.b.cast(Math::Ptrcast, scalar, ty);
        };
        let first = self.held(value);
        if stride == 0 {
            return first;
        }
        let distance = self.b.math_with(Math::Mul, lane, stride as u64);
        if ty.is_pointer() {
            return self.b.offset(first, Type::I8, distance);
        }
        let distance = self.b.cast(Math::Trunc, distance, ty);
        self.b.math(Math::Add, &[first, distance])
    }

    pub(super) fn lane_of(&mut self, value: Value, lane: Value) -> Value {
        self.in_lane(value, lane, |it| {
            let vector = it.held(value);
            it.b.inst(Op::GetElement, it.b.ty(vector).lane(), &[vector, lane])
        })
    }

    fn thread_id(&mut self, lane: Value, axis: Axis) -> Value {
        let is_linear = self.mapping == Mapping::Linear;
        let first =
            self.b.inst(Op::Thread(ThreadQuery::ThreadId, if is_linear { Axis::X } else { axis }), Type::I64, &[]);
        let id = if is_linear || axis == Axis::X { self.b.math(Math::Add, &[first, lane]) } else { first };
        if is_linear { self.linear_id(id, axis) } else { id }
    }

    fn write_ids(&mut self, lane: Value) {
        let (record, ids) =
            (self.held(self.record), [Axis::X, Axis::Y, Axis::Z].map(|axis| self.thread_id(lane, axis)));
        self.b.write_thread_ids(record, ids);
    }

    /// Writes an instruction of the scalar kernel for one lane, with these scalars as its operands.
    fn alone(&mut self, inst: &Inst, lane: Value, args: &[Value]) -> Value {
        self.b.loc = inst.loc;
        if let Op::Thread(ThreadQuery::ThreadId, axis) = inst.op {
            return self.thread_id(lane, axis);
        }
        if inst.args.contains(&self.record) {
            self.write_ids(lane);
        }
        self.b.flagged(narrowest_scope(self.source, inst), inst.flags, inst.ty, args)
    }

    pub(super) fn lane_by_lane(&mut self, value: Value) {
        let inst = &self.source[value];
        let what = match inst.op {
            Op::Call(callee) => format!("call of {}", self.unit.module.describe(callee)),
            op => format!("`{}`", op.word()),
        };
        self.slow.insert((inst.loc, format!("this {what} runs for one thread at a time")));
        if let Some(result) = self.each_lane(value) {
            self.define(value, result);
        }
    }

    /// Runs an instruction in a loop over the running lanes. Vectors go through memory, where a lane is quick to index.
    pub(super) fn each_lane(&mut self, value: Value) -> Option<Value> {
        let inst = &self.source[value];
        let spill = |it: &mut Self, vector: Value| {
            let slot = it.b.slot(it.b.ty(vector));
            it.b.store(slot, vector);
            (slot, it.b.ty(vector).lane())
        };
        let read = |it: &mut Self, (slot, ty): (Value, Type), lane: Value| {
            let address = it.b.offset(slot, ty, lane);
            it.b.load(ty, address)
        };
        let mut spilled = FxHashMap::default();
        for &arg in &inst.args {
            if self.stride(arg).is_none() {
                let vector = self.held(arg);
                spilled.insert(arg, spill(self, vector));
            }
        }
        let mask = self.mask.map(|mask| spill(self, mask));
        let result = (inst.ty.is_value() && self.uses[value] > 0).then(|| {
            let zeros = self.b.constant(self.vector_type(inst.ty), 0);
            spill(self, zeros)
        });
        let ((head, lanes), next, zero) = (self.b.block_with([Type::I64]), self.b.new_block(), self.b.int(0));
        let lane = lanes[0];
        self.b.enter(head, &[zero]);
        if let Some(mask) = mask {
            let is_running = read(self, mask, lane);
            let is_idle = self.b.not(is_running);
            self.b.leave_if(is_idle, next);
        }
        let args: Vec<Value> =
            inst.args.iter().map(|&arg| self.in_lane(arg, lane, |it| read(it, spilled[&arg], lane))).collect();
        let scalar = self.alone(inst, lane, &args);
        if let Some((slot, ty)) = result {
            let address = self.b.offset(slot, ty, lane);
            self.b.store(address, scalar);
        }
        self.b.enter(next, &[]);
        let following = self.b.math_with(Math::Add, lane, 1);
        let more = self.b.math_with(Math::Ult, following, self.width.into());
        self.b.leave_if(more, irc_ir::Edge::new(head, &[following]));
        result.map(|(slot, _)| self.b.load(self.vector_type(inst.ty), slot))
    }

    /// Ends the current block with a throw or an `unreachable`, for one lane.
    pub(super) fn end_alone(&mut self, exit: &Exit, lane: Value) {
        if let ExitKind::Throw(_) = exit.kind {
            self.write_ids(lane);
        }
        self.b.end(exit.clone());
    }

    /// Takes an edge after which every path soon throws. The first active lane runs a scalar copy of those paths.
    pub(super) fn fail(&mut self, edge: EdgeRef, lanes: Value) {
        let (source, lane) = (self.source, self.first_lane(lanes));
        let (mut reached, mut next) = (OrderedSet::from_iter([source.edge(edge).target]), 0);
        while let Some(&block) = reached.get_index(next) {
            reached.extend(source[block].exit.successors());
            next += 1;
        }
        // The source's blocks are in reverse postorder, so definitions come before their uses.
        reached.sort_unstable();
        let (mut copies, mut blocks) = (FxHashMap::<Value, Value>::default(), FxHashMap::<Block, Block>::default());
        for &block in &reached {
            let (copy, params) = self.b.block_with(source[block].params.iter().map(|&param| source.ty(param)));
            copies.extend(source[block].params.iter().copied().zip(params));
            blocks.insert(block, copy);
        }
        let scalar = |it: &mut Self, copies: &FxHashMap<Value, Value>, value: Value| {
            copies.get(&value).copied().unwrap_or_else(|| it.lane_of(value, lane))
        };
        let args: Vec<Value> = source.edge(edge).args.iter().map(|&arg| scalar(self, &copies, arg)).collect();
        self.b.jump(blocks[&source.edge(edge).target], &args);
        for block in reached {
            self.b.block = blocks[&block];
            for &value in &source[block].insts {
                let args: Vec<Value> = source[value].args.iter().map(|&arg| scalar(self, &copies, arg)).collect();
                copies.insert(value, self.alone(&source[value], lane, &args));
            }
            let mut exit = source[block].exit.clone();
            exit.map_uses(|value| scalar(self, &copies, value));
            exit.edges.iter_mut().for_each(|edge| edge.target = blocks[&edge.target]);
            self.end_alone(&exit, lane);
        }
    }
}
