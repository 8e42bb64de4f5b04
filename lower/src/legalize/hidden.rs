//! Passes the launch's state and the thread's record to the device functions that need them, as their last parameters.
//!
//! ```text
//! fn @f() {                    =>    fn @f(%record: ptr) {
//!   %b = block_id x                    %p = offset %record, i8, 32
//!                                      %b = load %p
//! ```
//!
//! A GPU has instructions for ids and barriers, and its record only says whether a thread has thrown. On other devices,
//! ids become loads from the record and barriers become calls of the launcher. A kernel of the `cpu` device keeps both
//! for the `vectorize` and `barriers` passes, and takes its block's shared memory as one more parameter.

use super::Unit;
use super::build::{Builder, Outcome};
use crate::Target;
use crate::device::{Needs, find_polls};
use irc_ir::{
    Axis, Block, Exit, Flags, FuncId, Math, Name, Op, Param, ShuffleKind, Side, Symbol, ThreadQuery, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

const LAST_LANE: u64 = ShuffleKind::WARP_SIZE as u64 - 1;

/// The hidden parameters that a function takes.
fn hidden(unit: &Unit, id: FuncId) -> Needs {
    let is_cpu_kernel = unit.module.functions[id].kernel && unit.split.target.is_host();
    unit.needs(id) & Needs::HIDDEN | if is_cpu_kernel { Needs::CONTEXT } else { Needs::empty() }
}

pub(super) fn add_parameters(unit: &mut Unit) {
    for id in unit.functions_on(Side::Device) {
        let polls = match unit.needs(id).contains(Needs::POLLS) {
            true => find_polls(&unit.module.functions[id].body, |callee| {
                callee.map_or(unit.split.indirect_needs, |it| unit.needs(it))
            }),
            false => FxHashSet::default(),
        };
        unit.edit(id, |unit, builder| Function::new(unit, builder, id).rewrite(builder, &polls));
    }
    // The launcher supplies the hidden arguments. Until the `launches` pass, nulls are passed in their place.
    for id in unit.functions_with(|_, inst| matches!(inst.op, Op::Launch(..))) {
        unit.edit(id, |unit, builder| {
            let null = builder.constant(Type::PTR, 0);
            for inst in builder.body.values.values_mut() {
                if let Op::Launch(kernel, has_state) = inst.op {
                    let count = unit.module.functions[kernel].signature.params.len();
                    inst.args.resize(Op::LAUNCH_SIZES + usize::from(has_state) + count, null);
                }
            }
        });
    }
}

/// Whether the value is the address of a parameter.
pub(super) fn is_argument(body: &irc_ir::Body, value: Value) -> bool {
    body[value].op == Op::Spill
        && body.params().contains(&body[value].args[0])
        && !body.ty(body[value].args[0]).is_pointer()
}

struct Function<'f, 's> {
    unit: &'f mut Unit<'s>,
    state: Option<Value>,
    record: Option<Value>,
    shared: Option<Value>,
    is_cpu_kernel: bool,
    /// What has been computed in the entry block, which holds nothing else.
    known: FxHashMap<(Op, Type), Value>,
}

impl<'f, 's> Function<'f, 's> {
    fn new(unit: &'f mut Unit<'s>, builder: &mut Builder, id: FuncId) -> Self {
        let (hidden, is_cpu_kernel) = (hidden(unit, id), unit.module.functions[id].kernel && unit.target.is_host());
        let start = builder.split_entry();
        let (spills, rest) = builder.body[start].insts.iter().partition(|&&value| is_argument(&builder.body, value));
        (builder.body[Block::ENTRY].insts, builder.body[start].insts) = (spills, rest);
        let mut add = |is_wanted: bool, name: &str| {
            let name: Name = unit.module.names.intern(name);
            is_wanted.then(|| {
                unit.module.functions[id].signature.params.push(Param::from(Type::PTR));
                builder.body.add_param(Block::ENTRY, Type::PTR, name)
            })
        };
        let (state, record) =
            (add(hidden.contains(Needs::STATE), "state"), add(hidden.contains(Needs::CONTEXT), "record"));
        let shared = add(is_cpu_kernel, "shared");
        unit.records.extend(builder.body.params().iter().position(|&param| Some(param) == record).map(|at| (id, at)));
        Self { unit, state, record, shared, is_cpu_kernel, known: FxHashMap::default() }
    }

    fn rewrite(mut self, builder: &mut Builder, polls: &FxHashSet<Value>) {
        let is_gpu = self.unit.target.is_gpu();
        for value in builder.body.values.keys().filter(|_| !is_gpu) {
            if let Op::Address(Symbol::Global(id)) = builder.body[value].op
                && let Some(&offset) = self.unit.split.shared_offsets.get(&id)
            {
                let address = self.shared_memory(builder, offset);
                builder.replace(value, address);
            }
        }
        builder.rewrite(|builder, value| {
            let outcome = self.inst(builder, value);
            let op = builder.body[value].op;
            match (self.record, self.unit.target) {
                (Some(record), Target::Host(_)) if polls.contains(&value) => {
                    builder.place(value);
                    self.unit.call(builder, "irc.poll", &[record]);
                }
                // A GPU's barrier does not wait for a thread that has thrown, so each thread checks for a throw after
                // it.
                (Some(record), target) if target.is_gpu() && (op.row().is_convergent || polls.contains(&value)) => {
                    builder.place(value);
                    let site = builder.flagged(Op::Load, Flags::VOLATILE, Type::I64, &[record]);
                    let has_thrown = builder.math_with(Math::Ne, site, 0);
                    builder.divert_if(has_thrown, |builder| {
                        self.unit.call(builder, "irc.end_thread", &[]);
                        builder.end(Exit::unreachable(builder.loc));
                    });
                }
                _ => return outcome,
            }
            Outcome::Remove
        });
    }

    /// Computes something once, in the entry block.
    fn once(&mut self, builder: &mut Builder, key: (Op, Type), compute: impl FnOnce(&mut Builder) -> Value) -> Value {
        *self.known.entry(key).or_insert_with(|| {
            let here = std::mem::replace(&mut builder.block, Block::ENTRY);
            (compute(builder), builder.block = here).0
        })
    }

    fn shared_memory(&mut self, builder: &mut Builder, offset: u64) -> Value {
        let (given, record, distance) = (self.shared, self.record, builder.int(offset));
        let read = |builder: &mut Builder| {
            given.or_else(|| record.map(|record| builder.read_shared_memory(record))).unwrap_or(distance)
        };
        let base = self.once(builder, (Op::DynamicShared, Type::PTR), read);
        self.once(builder, (builder.body[distance].op, Type::PTR), |builder| builder.offset(base, Type::I8, distance))
    }

    fn inst(&mut self, builder: &mut Builder, value: Value) -> Outcome {
        let (op, ty, target) = (builder.body[value].op, builder.ty(value), self.unit.target);
        let needs = match (op, self.state, self.record) {
            (Op::Call(callee), ..) => hidden(self.unit, callee),
            (Op::CallIndirect(abi), ..) if abi.fixed.is_none() => self.unit.split.indirect_needs,
            (Op::KernelState, Some(state), _) => {
                return Outcome::Replace(self.once(builder, (op, ty), |builder| builder.as_reference(state, ty)));
            }
            (Op::Thread(query, axis), ..) if query.is_size() && matches!(target, Target::Amdgcn(_)) => {
                let axis = builder.int(axis as u64);
                return Outcome::Replace(self.unit.call(builder, &format!("irc.{query}"), &[axis]));
            }
            _ if target.is_gpu() => return Outcome::Keep,
            (Op::DynamicShared, ..) => {
                return Outcome::Replace(self.shared_memory(builder, self.unit.split.shared_layout.size));
            }
            (_, _, Some(record)) if !self.is_cpu_kernel => return use_record(self.unit, builder, value, record),
            _ => return Outcome::Keep,
        };
        let passed = [(Needs::STATE, self.state), (Needs::CONTEXT, self.record)];
        builder.body[value].args.extend(passed.into_iter().filter(|it| needs.contains(it.0)).filter_map(|it| it.1));
        Outcome::Keep
    }
}

/// Turns a query into a load from the thread's record, and a barrier or a shuffle into a call of the launcher. The
/// launcher resumes no thread of a block in which one has thrown.
pub(super) fn use_record(unit: &mut Unit, builder: &mut Builder, value: Value, record: Value) -> Outcome {
    let inst = builder.body[value].clone();
    Outcome::Replace(match inst.op {
        Op::Thread(query, axis) => builder.read_query(record, query, axis),
        Op::Barrier => unit.call(builder, "irc_barrier", &[record]),
        Op::Vote(_) => {
            let vote = builder.cast(Math::Zext, inst.args[0], Type::I64);
            unit.call(builder, "irc_ballot", &[record, vote])
        }
        Op::Shuffle(kind) => {
            let integer = Type::int(inst.ty.bits()).unwrap_or(Type::I64);
            let bits = builder.cast(Math::Bitcast, inst.args[0], integer);
            let offer = builder.cast(Math::Zext, bits, Type::I64);
            let read = |builder: &mut Builder, query, axis| builder.read_query(record, query, axis);
            let number =
                [Axis::Y, Axis::X].into_iter().fold(read(builder, ThreadQuery::ThreadId, Axis::Z), |outer, axis| {
                    let (size, id) =
                        (read(builder, ThreadQuery::BlockDim, axis), read(builder, ThreadQuery::ThreadId, axis));
                    let before = builder.math(Math::Mul, &[outer, size]);
                    builder.math(Math::Add, &[before, id])
                });
            let lane = builder.math_with(Math::And, number, LAST_LANE);
            let source = source_lane(builder, kind, lane, inst.args[1]);
            let taken = unit.call(builder, "irc_shuffle", &[record, offer, source]);
            let bits = builder.cast(Math::Trunc, taken, integer);
            builder.cast(Math::Bitcast, bits, inst.ty)
        }
        _ => return Outcome::Keep,
    })
}

/// The lane that a shuffle reads, as [`ShuffleKind::source`] defines it, for one lane or for a vector of them.
pub(super) fn source_lane(builder: &mut Builder, kind: ShuffleKind, lane: Value, operand: Value) -> Value {
    let operand = builder.math_with(Math::And, operand, LAST_LANE);
    let math = match kind {
        ShuffleKind::Index => return operand,
        ShuffleKind::Up => Math::Sub,
        ShuffleKind::Down => Math::Add,
        ShuffleKind::Xor => Math::Xor,
    };
    let other = builder.math(math, &[lane, operand]);
    let is_inside = builder.math_with(Math::Ule, other, LAST_LANE);
    builder.select(is_inside, other, lane)
}
