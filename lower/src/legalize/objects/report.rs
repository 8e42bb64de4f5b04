//! Writes the calls by which code reports to the collector.

use super::access::Guard;
use super::layouts::{MOST_RUNS, runs_of};
use crate::Collection;
use crate::legalize::Unit;
use crate::legalize::build::Builder;
use irc_ir::{Code, Flags, Loc, Math, Op, Type, Value};

/// Reports that the references in `value` are stored in `holder`. Without one, they leave the collector's sight.
pub(super) fn write(unit: &mut Unit, b: &mut Builder, holder: Option<Value>, value: Value) {
    let ty = b.ty(value);
    if unit.module.types.is_reference(ty) {
        let object = b.as_pointer(value);
        return call_hook(unit, b, holder, object);
    }
    let memory = b.slot(ty);
    b.store(memory, value);
    write_from(unit, b, holder, memory, ty);
}

fn call_hook(unit: &mut Unit, b: &mut Builder, holder: Option<Value>, object: Value) {
    let hook = if unit.split.options.collection == Collection::Hooks { "irc_gc_write" } else { "irc.write" };
    let holder = holder.unwrap_or_else(|| b.constant(Type::PTR, 0));
    unit.call(b, hook, &[holder, object]);
}

/// The same for a value that lies in memory.
pub(super) fn write_from(unit: &mut Unit, b: &mut Builder, holder: Option<Value>, memory: Value, ty: Type) {
    let Some(runs) = runs_of(&unit.module.types, ty) else { return refuse(unit, ty, b.loc) };
    for run in runs {
        let first = b.inside(memory, run.offset);
        let mut report = |b: &mut Builder, address: Value| {
            let object = b.flagged(Op::Load, Flags::UNALIGNED, Type::PTR, &[address]);
            call_hook(unit, b, holder, object);
        };
        match run.count {
            1 => report(b, first),
            count => b.repeat(count, |b, index| {
                let distance = b.math_with(Math::Mul, index, run.stride);
                let address = b.offset(first, Type::I8, distance);
                report(b, address)
            }),
        }
    }
}

/// Whether all the guards hold.
pub(super) fn test(b: &mut Builder, guards: &[Guard]) -> Value {
    let mut all = None;
    for Guard { terms, bias, bound } in guards {
        let mut sum = b.int(*bias);
        for &(value, factor) in terms {
            let product = b.math_with(Math::Mul, value, factor);
            sum = b.math(Math::Add, &[sum, product]);
        }
        let holds = b.math_with(Math::Ult, sum, *bound);
        all = Some(all.map_or(holds, |all| b.math(Math::And, &[all, holds])));
    }
    all.unwrap_or_else(|| b.constant(Type::BOOL, 1))
}

/// Writes code that runs only if a condition is false.
pub(super) fn unless(b: &mut Builder, condition: Value, write: impl FnOnce(&mut Builder)) {
    let end = b.new_block();
    b.leave_if(condition, end);
    write(b);
    b.enter(end, &[]);
}

pub(super) fn refuse(unit: &mut Unit, ty: Type, loc: Loc) {
    let message = format!("the references in a value of type {} lie too irregularly", unit.module.type_text(ty));
    let limit = format!("the limit is {MOST_RUNS} runs of evenly spaced references");
    unit.errors.push(unit.module.error(Code::Limit, loc, message).note(limit));
}
