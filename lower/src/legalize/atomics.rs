//! Replaces the atomics that the target lacks, or computes differently. No target has a float minimum or maximum that
//! orders zeros as irc does, so those become loops of `atomic_cas`. PTX also has no atomics for a thread's own stack,
//! which needs no lock anyway, and its `f32` addition flushes subnormal numbers to zero.
//!
//! ```text
//! %old = atomic_add %p, %x    =>    if %p is on the stack:      %old = load %p    store %p, %old + %x
//!                                   else if %x is a tiny f32:   a loop of atomic_cas
//!                                   else:                       %old = atomic_add %p, %x
//! ```

use super::Unit;
use super::build::{Builder, Outcome};
use crate::Target;
use irc_ir::{Atomic, AtomicKind, Behaviour, Edge, Inst, Math, Op, Ordering, Type, Value};

/// The bits of 2⁻¹⁰⁰. With an addend at least this large, flushing a subnormal operand changes nothing, and the sum is
/// never subnormal.
const LEAST_SAFE_ADDEND: u64 = 27 << 23;

pub(super) fn adapt(unit: &mut Unit) {
    expand_extrema(unit);
    if let Target::Nvptx64(_) = unit.target {
        keep_off_the_stack(unit);
        keep_subnormals(unit);
    }
}

fn expand_extrema(unit: &mut Unit) {
    let extremum = |inst: &Inst| match inst.op {
        Op::Atomic(atomic) => {
            Some(atomic).zip(atomic.kind.combiner(inst.ty)).filter(|it| matches!(it.1, Math::Fmin | Math::Fmax))
        }
        _ => None,
    };
    for id in unit.functions_with(|_, inst| extremum(inst).is_some()) {
        unit.edit(id, |_, b| {
            b.rewrite(|b, value| {
                let inst = b.body[value].clone();
                let Some((atomic, math)) = extremum(&inst) else { return Outcome::Keep };
                let types = [inst.ty, Type::int(inst.ty.bits()).unwrap_or(Type::I64)];
                Outcome::Replace(update_in_a_loop(b, atomic, inst.args[0], types, |b, old| {
                    b.math(math, &[old, inst.args[1]])
                }))
            });
        });
    }
}

fn keep_subnormals(unit: &mut Unit) {
    let adds_floats =
        |inst: &Inst| matches!(inst.op, Op::Atomic(it) if it.kind == AtomicKind::Add && inst.ty == Type::F32);
    for id in unit.functions_with(|_, inst| adds_floats(inst)) {
        unit.edit(id, |_, b| {
            b.rewrite(|b, value| {
                let inst = b.body[value].clone();
                let (Op::Atomic(atomic), true) = (inst.op, adds_floats(&inst)) else { return Outcome::Keep };
                let (size, (join, result)) = (b.math(Math::Fabs, &inst.args[1..]), b.block_with([Type::F32]));
                let is_tiny = b.math_with(Math::Flt, size, LEAST_SAFE_ADDEND);
                b.divert_if(is_tiny, |b| {
                    let old = update_in_a_loop(b, atomic, inst.args[0], [Type::F32, Type::I32], |b, old| {
                        b.math(Math::Fadd, &[old, inst.args[1]])
                    });
                    b.jump(join, &[old]);
                });
                let old = b.inst(inst.op, inst.ty, &inst.args);
                b.enter(join, &[old]);
                Outcome::Replace(result[0])
            });
        });
    }
}

/// Replaces a float by what `update` makes of it, with `atomic_cas` on its bits. Gives the old value.
pub(super) fn update_in_a_loop(
    b: &mut Builder,
    atomic: Atomic,
    address: Value,
    [float, bits]: [Type; 2],
    update: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let first = b.inst(Op::AtomicLoad(Ordering::Relaxed, atomic.scope), bits, &[address]);
    let (retry, expected) = b.block_with([bits]);
    b.enter(retry, &[first]);
    let old = b.cast(Math::Bitcast, expected[0], float);
    let new = update(b, old);
    let new = b.cast(Math::Bitcast, new, bits);
    let found =
        b.inst(Op::Atomic(Atomic { kind: AtomicKind::CompareExchange, ..atomic }), bits, &[address, expected[0], new]);
    let has_changed = b.math(Math::Ne, &[found, expected[0]]);
    b.leave_if(has_changed, Edge::new(retry, &[found]));
    old
}

fn keep_off_the_stack(unit: &mut Unit) {
    if unit.functions_with(|_, inst| matches!(inst.op, Op::Alloca(..))).is_empty() {
        return;
    }
    let is_atomic = |inst: &Inst| inst.op.row().behaviour == Behaviour::Atomic && !inst.args.is_empty();
    for id in unit.functions_with(|_, inst| is_atomic(inst)) {
        let is_kernel = unit.module.functions[id].kernel;
        unit.edit(id, |unit, b| {
            b.rewrite(|b, value| {
                if !is_atomic(&b.body[value]) {
                    return Outcome::Keep;
                }
                let base = b.body.base_of(b.body[value].args[0]);
                match b.body[base].op {
                    Op::Alloca(..) => plain_form(b, value).map_or(Outcome::Remove, Outcome::Replace),
                    Op::Address(_) | Op::DynamicShared => Outcome::Keep,
                    _ if is_kernel && b.body.params().contains(&base) => Outcome::Keep,
                    _ => choose_at_run_time(unit, b, value),
                }
            });
        });
    }
}

fn choose_at_run_time(unit: &mut Unit, b: &mut Builder, value: Value) -> Outcome {
    let inst = b.body[value].clone();
    let address = b.cast(Math::Ptrcast, inst.args[0], Type::PTR);
    let is_on_stack = unit.call(b, "llvm.nvvm.isspacep.local", &[address]);
    let (join, result) = b.block_with(inst.ty.is_value().then_some(inst.ty));
    b.divert_if(is_on_stack, |b| {
        let old = plain_form(b, value);
        b.jump(join, old.as_slice());
    });
    let old = b.flagged(inst.op, inst.flags, inst.ty, &inst.args);
    b.enter(join, &[old][..result.len()]);
    result.first().map_or(Outcome::Remove, |&old| Outcome::Replace(old))
}

/// Writes the non-atomic form of an atomic or a fence, for where only one thread runs at a time, and gives its result.
pub(super) fn plain_form(b: &mut Builder, value: Value) -> Option<Value> {
    let Inst { op, ty, args, .. } = b.body[value].clone();
    match op {
        Op::Atomic(atomic) => {
            let old = b.load(ty, args[0]);
            let new = match atomic.kind.combiner(ty) {
                Some(math) => b.math(math, &[old, args[1]]),
                None if atomic.kind == AtomicKind::Exchange => args[1],
                None => {
                    let matches = b.math(Math::Eq, &[old, args[1]]);
                    b.select(matches, args[2], old)
                }
            };
            b.store(args[0], new);
            Some(old)
        }
        Op::AtomicLoad(..) => Some(b.load(ty, args[0])),
        Op::AtomicStore(..) => {
            b.store(args[0], args[1]);
            None
        }
        _ => None,
    }
}
