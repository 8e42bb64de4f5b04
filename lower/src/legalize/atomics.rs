//! Atomics on memory that no other core can see need no lock. On NVIDIA's GPUs they must not have one, since PTX has no
//! atomics for a thread's own stack.
//!
//! ```text
//! %old = atomic_add %p, %x    =>    if %p is on the stack:  %old = load %p    store %p, %old + %x
//!                                   else:                   %old = atomic_add %p, %x
//! ```

use super::Unit;
use super::build::{Builder, Outcome};
use crate::Target;
use irc_analysis::base_of;
use irc_ir::{AtomicKind, Behaviour, Inst, Math, Op, Type, Value};

pub(super) fn keep_off_the_stack(unit: &mut Unit) {
    let Target::Nvptx64(_) = unit.target else { return };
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
                let base = base_of(&b.body, b.body[value].args[0]);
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

/// Writes what an atomic or a fence does where only one thread runs at a time, and gives its result.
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
