//! Vectorizes loads, stores and atomics.

use super::state::Vectorizer;
use super::values::lane_type;
use irc_ir::{Atomic, AtomicKind, Flags, Inst, Math, Op, Ordering, Reduction, Type, Value};

/// How far back the computation of an address is followed.
const DEEPEST: u32 = 8;
/// Up to this stride, a load reads whole vectors and picks its lanes from them. Beyond it, a gather is used.
const WIDEST_STRIDE: i64 = 4;
/// How many bytes the runtime allocates after each buffer.
const BUFFER_PADDING: u64 = 256;

impl Vectorizer<'_> {
    /// Vectorizes a load or a store. Gives `None` if each lane must do it separately.
    pub(super) fn access(&mut self, value: Value) -> Option<Value> {
        let inst = &self.source[value];
        let (address, ty) = (inst.args[0], self.source.ty(inst.args.get(1).copied().unwrap_or(value)));
        if inst.is_volatile() {
            return None;
        }
        if inst.args.iter().all(|&arg| self.is_uniform(arg)) {
            return Some(self.once(inst));
        }
        let size = self.unit.module.types.size(lane_type(ty)?) as i64;
        let direct = |it: &mut Self| match it.stride(address) {
            Some(stride) => {
                let first = it.held(address);
                it.strided(value, first, stride, size)
            }
            None => it.scattered(value),
        };
        Some(match (self.stride(address), self.likely_stride(address, DEEPEST)) {
            _ if let Some(loaded) = self.tiled_load(value, direct) => loaded,
            (None, Some(stride)) if stride.abs() == size => {
                // The lanes are contiguous unless a narrow index wraps around among them.
                let mut conditions = Vec::new();
                let first = self.first_address(address, &mut conditions);
                let is_contiguous = conditions.into_iter().reduce(|all, next| self.b.math(Math::And, &[all, next]))?;
                let (join, result) = self.b.block_with(inst.ty.is_value().then(|| self.vector_type(ty)));
                self.divert_if(is_contiguous, |it| {
                    let done = it.strided(value, first, stride, size);
                    it.b.jump(join, &[done][..result.len()]);
                });
                let done = self.each_lane(value);
                self.b.enter(join, done.as_slice());
                result.first().copied().unwrap_or(first)
            }
            _ => direct(self),
        })
    }

    /// Whether the lanes of a load are too far apart to be picked from whole vectors.
    pub(super) fn is_gather(&self, load: Value) -> bool {
        let inst = &self.source[load];
        let near = WIDEST_STRIDE.unsigned_abs() * self.unit.module.types.size(inst.ty);
        self.likely_stride(inst.args[0], DEEPEST).is_none_or(|stride| stride.unsigned_abs() > near)
    }

    fn note_scattered(&mut self, value: Value) {
        let what = match self.source[value].op {
            _ if self.tiled.contains_key(&value) => {
                "this load walks along each thread's row, and is read in transposed tiles"
            }
            Op::Load => "this load is a gather",
            _ => "this store is a scatter",
        };
        self.slow.insert((self.source[value].loc, what.into()));
    }

    fn scattered(&mut self, value: Value) -> Value {
        let inst = &self.source[value];
        self.note_scattered(value);
        let mut args: Vec<Value> = inst.args.iter().map(|&arg| self.vector(arg)).collect();
        args.push(self.running());
        self.b.flagged(
            if inst.op == Op::Load { Op::Gather } else { Op::Scatter },
            inst.flags,
            self.vector_type(inst.ty),
            &args,
        )
    }

    fn strided(&mut self, value: Value, first: Value, stride: i64, size: i64) -> Value {
        let inst = &self.source[value];
        let (ty, last) = (self.vector_type(inst.ty), u64::from(self.width - 1));
        let stored = inst.args.get(1).map(|&arg| self.vector(arg));
        if stride == size {
            return self.contiguous(inst, ty, first, stored, self.mask);
        }
        if stride == -size {
            let (distance, order) = (
                self.b.int((stride as u64).wrapping_mul(last)),
                self.b.lanes(self.vector_type(Type::I32), |lane| last - u64::from(lane)),
            );
            let lowest = self.b.offset(first, Type::I8, distance);
            let reverse = |it: &mut Self, vector: Value| it.b.inst(Op::Permute, it.b.ty(vector), &[vector, order]);
            let (stored, mask) = (stored.map(|it| reverse(self, it)), self.mask.map(|it| reverse(self, it)));
            let done = self.contiguous(inst, ty, lowest, stored, mask);
            return if stored.is_some() { done } else { reverse(self, done) };
        }
        if self.mask.is_some() {
            return self.scattered(value);
        }
        let count = (stride / size) as u32;
        let wide = (stride % size == 0 && (2..=WIDEST_STRIDE).contains(&(stride / size)) && stored.is_none())
            .then(|| Type::vector(ty.lane(), (count * self.width).next_power_of_two()));
        // Without masked loads in hardware, the lanes past the last one cannot be left out cheaply.
        if let Some(Some(wide)) = wide.filter(|_| self.unit.split.processor.vector_bits > 128 && size >= 4) {
            let inside =
                self.b.lanes(wide.with_lane(Type::BOOL), |lane| (u64::from(lane) <= last * u64::from(count)).into());
            let all = self.contiguous(inst, wide, first, None, Some(inside));
            let picked = self.steps(Type::I32, count.into());
            return self.b.inst(Op::Permute, ty, &[all, picked]);
        }
        self.note_scattered(value);
        let access = |lane: u64| {
            let distance = self.b.int((stride as u64).wrapping_mul(lane));
            let address = self.b.offset(first, Type::I8, distance);
            let scalar = stored.map(|vector| self.b.member(&self.unit.module.types, vector, lane));
            self.b.flagged(inst.op, inst.flags, ty.lane(), &[&[address], scalar.as_slice()].concat())
        };
        let lanes: Vec<Value> = (0..=last).map(access).collect();
        if stored.is_some() { first } else { self.b.inst(Op::Make, ty, &lanes) }
    }

    fn contiguous(
        &mut self,
        inst: &Inst,
        ty: Type,
        address: Value,
        stored: Option<Value>,
        mask: Option<Value>,
    ) -> Value {
        let masked = if stored.is_some() { Op::MaskedStore } else { Op::MaskedLoad };
        let args: Vec<Value> = [address].into_iter().chain(stored).chain(mask).collect();
        let Some((mask, buffer)) = mask.zip(self.padded_buffer(inst, ty)) else {
            return self.b.flagged(if mask.is_some() { masked } else { inst.op }, inst.flags, ty, &args);
        };
        // Some lane is active, so the vector starts before the buffer's end. It may start before the buffer does.
        let ((join, result), buffer) = (self.b.block_with([ty]), self.held(buffer));
        let [first, start] = [address, buffer].map(|pointer| self.b.cast(Math::Ptrtoint, pointer, Type::I64));
        let is_inside = self.b.math(Math::Uge, &[first, start]);
        self.b.divert_if(is_inside, |b| {
            let (whole, zeros) = (b.flagged(Op::Load, inst.flags, ty, &[address]), b.constant(ty, 0));
            let loaded = b.select(mask, whole, zeros);
            b.jump(join, &[loaded]);
        });
        let loaded = self.b.flagged(masked, inst.flags, ty, &args);
        self.b.enter(join, &[loaded]);
        result[0]
    }

    /// The buffer that a load reads, if the processor would need a branch for each lane of a masked load, and the buffer's padding
    /// lets it load all of them instead.
    fn padded_buffer(&self, inst: &Inst, ty: Type) -> Option<Value> {
        let (types, bits) = (&self.unit.module.types, self.unit.split.processor.vector_bits);
        let has_masked_loads = bits == 512 || (bits == 256 && types.size(ty.lane()) >= 4);
        let suits = inst.op == Op::Load && !has_masked_loads && types.size(ty) <= BUFFER_PADDING;
        Some(self.source.nearby_base_of(inst.args[0])).filter(|base| suits && self.allocations.contains(base))
    }

    /// The stride that an address or an index has if the narrow integers in it do not wrap around among the lanes.
    fn likely_stride(&self, value: Value, depth: u32) -> Option<i64> {
        let (inst, types) = (&self.source[value], &self.unit.module.types);
        let of = |position: usize| self.likely_stride(inst.args[position], depth.checked_sub(1)?);
        let constant = || self.source.as_bits(inst.args[1]).map(|bits| bits as i64);
        match inst.op {
            _ if self.stride(value).is_some() => self.stride(value),
            Op::Field(..) => of(0),
            Op::Offset(element) => Some(of(0)?.wrapping_add(of(1)?.wrapping_mul(types.size(element) as i64))),
            Op::Math(Math::Sext | Math::Zext) => {
                let narrow = self.source.ty(inst.args[0]);
                self.stride(inst.args[0])
                    .filter(|stride| stride.unsigned_abs() < narrow.sign_bit() / u64::from(self.width))
            }
            Op::Math(Math::Add) => Some(of(0)?.wrapping_add(of(1)?)),
            Op::Math(Math::Sub) => Some(of(0)?.wrapping_sub(of(1)?)),
            Op::Math(Math::Mul) => Some(of(0)?.wrapping_mul(constant()?)),
            Op::Math(Math::Shl) => Some(of(0)?.wrapping_shl(constant()? as u32)),
            _ => None,
        }
    }

    /// The first lane of a value that has a [likely stride](Self::likely_stride), and the conditions under which it has it.
    fn first_address(&mut self, value: Value, conditions: &mut Vec<Value>) -> Value {
        let inst = &self.source[value];
        match inst.op {
            _ if self.stride(value).is_some() => self.held(value),
            Op::Math(math @ (Math::Sext | Math::Zext)) => {
                let (first, stride) = (self.held(inst.args[0]), self.stride(inst.args[0]).unwrap_or(0));
                let last = self.b.math_with(Math::Add, first, (stride * i64::from(self.width - 1)) as u64);
                let order = if math == Math::Sext { Math::Sle } else { Math::Ule };
                conditions.push(self.b.math(order, &if stride > 0 { [first, last] } else { [last, first] }));
                self.b.cast(math, first, inst.ty)
            }
            _ => {
                let args: Vec<Value> = inst.args.iter().map(|&arg| self.first_address(arg, conditions)).collect();
                self.b.flagged(inst.op, Flags::empty(), inst.ty, &args)
            }
        }
    }

    /// One atomic for all lanes, where they update one integer and none needs the old value.
    pub(super) fn combined_atomic(&mut self, value: Value, atomic: Atomic) -> Option<Value> {
        let inst = &self.source[value];
        if self.uses[value] > 0
            || !self.is_uniform(inst.args[0])
            || !inst.ty.is_int()
            || atomic.ordering != Ordering::Relaxed
        {
            return None;
        }
        let (reduction, neutral) = match atomic.kind {
            AtomicKind::Add => (Reduction::Add, 0),
            AtomicKind::Min => (Reduction::Smin, inst.ty.mask() >> 1),
            AtomicKind::Max => (Reduction::Smax, inst.ty.sign_bit()),
            AtomicKind::Umin => (Reduction::Umin, u64::MAX),
            AtomicKind::Umax => (Reduction::Umax, 0),
            AtomicKind::And => (Reduction::And, u64::MAX),
            AtomicKind::Or => (Reduction::Or, 0),
            AtomicKind::Xor => (Reduction::Xor, 0),
            AtomicKind::Exchange | AtomicKind::CompareExchange => return None,
        };
        let operands = self.vector(inst.args[1]);
        let operands = self.padded(operands, neutral);
        let args = [self.held(inst.args[0]), self.b.reduce(reduction, operands)];
        Some(self.b.inst(inst.op, inst.ty, &args))
    }
}
