//! The vectorized form of each source value, and the instructions that compute on all lanes at once.

use super::state::{Variable, Vectorizer};
use crate::legalize::hidden::source_lane;
use crate::legalize::plan::Mapping;
use irc_analysis::Extension;
use irc_ir::{Axis, Flags, Inst, Keyword, Math, Name, Op, ShuffleKind, ThreadQuery, Type, Value};

/// The type of the lanes of a vector of such values, if there can be one. The host has only one address space.
pub(super) fn lane_type(ty: Type) -> Option<Type> {
    if ty.is_pointer() { Some(Type::PTR) } else { Type::vector(ty, 2).map(Type::lane) }
}

impl Vectorizer<'_> {
    pub(super) fn vector_type(&self, ty: Type) -> Type {
        lane_type(ty).and_then(|lane| Type::vector(lane, self.width)).unwrap_or(ty)
    }

    pub(super) fn stride(&self, value: Value) -> Option<i64> {
        self.uniformity.of(value).stride()
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        self.stride(value) == Some(0)
    }

    /// The type of a value's vectorized form.
    pub(super) fn held_type(&self, value: Value) -> Type {
        if self.stride(value).is_some() { self.source.ty(value) } else { self.vector_type(self.source.ty(value)) }
    }

    pub(super) fn variable(&mut self, variable: Variable) -> Value {
        let (ty, name) = match variable {
            Variable::Of(value) | Variable::Incoming(value) => (self.held_type(value), self.source.name(value)),
            Variable::Mask(_) => (self.vector_type(Type::BOOL), Name::NONE),
            Variable::Unread(_) => (Type::I64, Name::NONE),
        };
        *self.variables.entry(variable).or_insert_with(|| self.b.variable(self.home, ty, name))
    }

    pub(super) fn define(&mut self, value: Value, held: Value) {
        if self.current == irc_ir::Block::ENTRY {
            self.invariant.insert(value, held);
        } else if self.uses[value] > 0 && !self.invariant.contains_key(&value) {
            self.local.insert(value, held);
            let variable = self.variable(Variable::Of(value));
            self.b.store(variable, held);
        }
    }

    /// A value's vectorized form: the first lane's scalar if it is uniform or strided, and otherwise a vector.
    pub(super) fn held(&mut self, value: Value) -> Value {
        let inst = &self.source[value];
        match self.local.get(&value).or(self.invariant.get(&value)) {
            Some(&known) => known,
            None if inst.op.is_constant() => self.b.body.intern(inst.op, inst.ty),
            None => {
                let variable = self.variable(Variable::Of(value));
                self.b.load(self.held_type(value), variable)
            }
        }
    }

    /// The vector `0, stride, 2 * stride, …`.
    pub(super) fn steps(&mut self, ty: Type, stride: i64) -> Value {
        self.b.lanes(self.vector_type(ty), |lane| stride.wrapping_mul(lane.into()) as u64)
    }

    pub(super) fn splat(&mut self, scalar: Value) -> Value {
        let ty = self.vector_type(self.b.ty(scalar));
        let lane = self.b.cast(Math::Ptrcast, scalar, ty.lane());
        self.b.inst(Op::Splat, ty, &[lane])
    }

    /// A value as a vector with one lane for each thread, even if it is uniform.
    pub(super) fn vector(&mut self, value: Value) -> Value {
        let (held, ty) = (self.held(value), self.source.ty(value));
        match self.stride(value) {
            None => held,
            Some(0) => self.splat(held),
            Some(stride) if ty.is_pointer() => {
                let args = [self.b.cast(Math::Ptrcast, held, Type::PTR), self.steps(Type::I64, stride)];
                self.b.inst(Op::LaneOffset(Type::I8), self.vector_type(ty), &args)
            }
            Some(stride) => {
                let args = [self.splat(held), self.steps(ty, stride)];
                self.b.math(Math::Add, &args)
            }
        }
    }

    /// The mask of the active lanes.
    pub(super) fn running(&mut self) -> Value {
        self.mask.unwrap_or_else(|| self.b.constant(self.vector_type(Type::BOOL), 1))
    }

    /// The vector with `bits` in its inactive lanes.
    pub(super) fn padded(&mut self, vector: Value, bits: u64) -> Value {
        let Some(mask) = self.mask else { return vector };
        let padding = self.b.constant(self.b.ty(vector), bits);
        self.b.select(mask, vector, padding)
    }

    /// The flags that an instruction keeps. What it assumes of its operands holds only in the active lanes.
    fn flags(&self, inst: &Inst) -> Flags {
        let holds = self.mask.is_none() || inst.args.iter().all(|&arg| self.is_uniform(arg));
        if holds { inst.flags } else { inst.flags - Flags::ASSUMPTIONS }
    }

    pub(super) fn inst(&mut self, value: Value) {
        let inst = &self.source[value];
        self.b.loc = inst.loc;
        let result = match inst.op {
            Op::Shuffle(kind) => self.shuffle(value, kind),
            Op::Vote(_) => self.ballot(inst.args[0]),
            Op::Alloca(..) => self.slot(value),
            Op::Barrier | Op::Fence(..) => self.once(inst),
            Op::Thread(ThreadQuery::ThreadId, axis) if self.mapping == Mapping::Linear => {
                let (first, lanes) =
                    (self.b.inst(Op::Thread(ThreadQuery::ThreadId, Axis::X), Type::I64, &[]), self.steps(Type::I64, 1));
                let first = self.splat(first);
                let numbers = self.b.math(Math::Add, &[first, lanes]);
                self.linear_id(numbers, axis)
            }
            Op::Math(math @ (Math::Sext | Math::Zext)) if self.stride(value).is_some() => {
                self.extended(inst.args[0], math, inst.ty)
            }
            _ if self.stride(value).is_some() => self.once(inst),
            Op::Copy | Op::Math(Math::Ptrcast) => self.vector(inst.args[0]),
            Op::Math(math) => self.math(inst, math),
            Op::Offset(element) => self.offset(inst.args[0], element, |it| {
                if it.is_uniform(inst.args[1]) { it.held(inst.args[1]) } else { it.vector(inst.args[1]) }
            }),
            Op::Field(owner, field) if self.source.ty(inst.args[0]).is_pointer() => {
                let bytes = self.unit.module.types.member(owner, field.into()).1;
                self.offset(inst.args[0], Type::I8, |it| it.b.int(bytes))
            }
            Op::Load | Op::Store if let Some(result) = self.access(value) => result,
            Op::Atomic(atomic) if let Some(result) = self.combined_atomic(value, atomic) => result,
            _ => return self.lane_by_lane(value),
        };
        if inst.ty.is_value() {
            self.define(value, result);
        }
    }

    /// The widened stack slot. All copies of the kernel share it, since lanes may start to use it in one copy and
    /// continue in another.
    fn slot(&mut self, value: Value) -> Value {
        *self.invariant.entry(value).or_insert_with(|| self.b.body.append(self.home, self.source[value].clone()))
    }

    /// Writes an instruction once, on the scalar forms of its operands.
    pub(super) fn once(&mut self, inst: &Inst) -> Value {
        let args: Vec<Value> = inst.args.iter().map(|&arg| self.held(arg)).collect();
        // The divisor is uniform, so it has been checked.
        let kept = if inst.op.is_checked() { inst.flags & Flags::UNCHECKED } else { Flags::empty() };
        self.b.flagged(inst.op, self.flags(inst) | kept, inst.ty, &args)
    }

    /// The thread id along an axis, computed from the linear position in the block of one thread or of a vector of
    /// threads.
    pub(super) fn linear_id(&mut self, number: Value, axis: Axis) -> Value {
        let mut id = self.b.cast(Math::Trunc, number, Type::I32);
        for &inner in Axis::ALL.iter().take_while(|&&inner| inner <= axis && inner != Axis::Z) {
            let size = self.b.inst(Op::Thread(ThreadQuery::BlockDim, inner), Type::I64, &[]);
            let size = self.b.cast(Math::Trunc, size, Type::I32);
            let size = if self.b.ty(id).is_vector() { self.splat(size) } else { size };
            id = self.b.math(if inner == axis { Math::Urem } else { Math::Udiv }, &[id, size]);
            self.b.body[id].flags = Flags::UNCHECKED;
        }
        self.b.cast(Math::Zext, id, Type::I64)
    }

    /// The first lane of the extension of a strided value. See [`Extension`].
    pub(super) fn extended(&mut self, value: Value, math: Math, to: Type) -> Value {
        match (self.uniformity.extension(value, math, self.current), self.source.as_math(value)) {
            (Some(Extension::OfOperands(math)), Some((operation, args))) => {
                let args: Vec<Value> = args.iter().map(|&arg| self.extended(arg, math, to)).collect();
                self.b.math(operation, &args)
            }
            (found, _) => {
                let first = self.held(value);
                self.b.cast(if let Some(Extension::Direct(math)) = found { math } else { math }, first, to)
            }
        }
    }

    fn math(&mut self, inst: &Inst, math: Math) -> Value {
        let (ty, mut flags) = (self.vector_type(inst.ty), self.flags(inst));
        if math == Math::Select && self.is_uniform(inst.args[0]) {
            let args = [self.held(inst.args[0]), self.vector(inst.args[1]), self.vector(inst.args[2])];
            return self.b.inst(inst.op, ty, &args);
        }
        let mut args: Vec<Value> = inst.args.iter().map(|&arg| self.vector(arg)).collect();
        // The checked forms of these are slow, so the inactive lanes get operands that need no check.
        match math {
            Math::Udiv | Math::Urem if self.is_uniform(inst.args[1]) => {}
            _ if math.is_division() && self.source.as_bits(inst.args[1]).is_some_and(|bits| bits != inst.ty.mask()) => {
            }
            _ if math.is_division() => args[1] = self.padded(args[1], 1),
            Math::Fptosi | Math::Fptoui if inst.flags.contains(Flags::UNCHECKED) => args[0] = self.padded(args[0], 0),
            _ => return self.b.flagged(Op::Lanes(math), flags, ty, &args),
        }
        flags |= Flags::UNCHECKED;
        self.b.flagged(Op::Lanes(math), flags, ty, &args)
    }

    /// Computes the lanes' addresses. A uniform base stays a scalar, which is the form that a gather needs.
    fn offset(&mut self, base: Value, element: Type, index: impl FnOnce(&mut Self) -> Value) -> Value {
        let base = if self.is_uniform(base) { self.held(base) } else { self.vector(base) };
        let args = [self.b.cast(Math::Ptrcast, base, Type::PTR), index(self)];
        self.b.inst(Op::LaneOffset(element), self.vector_type(Type::PTR), &args)
    }

    /// Each active lane whose condition holds contributes its own bit.
    fn ballot(&mut self, condition: Value) -> Value {
        let (votes, words) = (self.vector(condition), self.vector_type(Type::I32));
        let (votes, bits, none) =
            (self.padded(votes, 0), self.b.lanes(words, |lane| 1 << lane), self.b.constant(words, 0));
        let chosen = self.b.select(votes, bits, none);
        self.b.reduce(irc_ir::Reduction::Or, chosen)
    }

    /// A vector is a warp here, so a shuffle is a permutation.
    fn shuffle(&mut self, value: Value, kind: ShuffleKind) -> Value {
        let inst = &self.source[value];
        let (offers, indices) = (self.vector(inst.args[0]), self.vector_type(Type::I32));
        if self.is_uniform(value) {
            let operand = self.held(inst.args[1]);
            let lane = source_lane(&mut self.b, kind, operand, operand);
            return self.b.inst(Op::GetElement, inst.ty, &[offers, lane]);
        }
        let sources = match self.source.as_bits(inst.args[1]) {
            Some(operand) => self.b.lanes(indices, |lane| kind.source(lane as usize, operand) as u64),
            None => {
                let (lanes, operands) = (self.steps(Type::I32, 1), self.vector(inst.args[1]));
                let operands = self.b.cast(Math::Trunc, operands, Type::I32);
                source_lane(&mut self.b, kind, lanes, operands)
            }
        };
        self.b.inst(Op::Permute, self.b.ty(offers), &[offers, sources])
    }
}
