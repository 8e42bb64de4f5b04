//! Turns masked, gathered and scattered accesses into a branch for each lane, on `ve`. LLVM's back end aborts on them.
//!
//! ```text
//! %v = masked_load %p, %m    =>    for each lane i:  %v[i] = if %m[i]: load (%p + i)  else: 0
//! ```

use super::Unit;
use super::build::{Builder, Outcome};
use crate::Target;
use irc_ir::{Inst, Op, Type, Types, Value};

fn is_masked(inst: &Inst) -> bool {
    matches!(inst.op, Op::MaskedLoad | Op::MaskedStore | Op::Gather | Op::Scatter)
}

pub(super) fn expand(unit: &mut Unit) {
    if unit.target != Target::Ve {
        return;
    }
    for id in unit.functions_with(|_, inst| is_masked(inst)) {
        unit.edit(id, |unit, b| {
            b.rewrite(
                |b, value| {
                    if is_masked(&b.body[value]) { by_lanes(b, &unit.module.types, value) } else { Outcome::Keep }
                },
            );
        });
    }
}

fn by_lanes(b: &mut Builder, types: &Types, value: Value) -> Outcome {
    let Inst { ty, args, flags, .. } = b.body[value].clone();
    let (mask, stored) = (args[args.len() - 1], (!ty.is_value()).then(|| args[1]));
    let (lane_type, mut loaded) = (stored.map_or(ty, |it| b.ty(it)).lane(), Vec::new());
    for lane in 0..u64::from(b.ty(mask).lanes()) {
        let ((next, result), is_on) =
            (b.block_with(stored.is_none().then_some(lane_type)), b.member(types, mask, lane));
        b.divert_if(is_on, |b| {
            let index = b.int(lane);
            let address = if b.ty(args[0]).is_vector() {
                b.member(types, args[0], lane)
            } else {
                b.offset(args[0], lane_type, index)
            };
            let done = match stored.map(|vector| b.member(types, vector, lane)) {
                Some(scalar) => b.flagged(Op::Store, flags, Type::VOID, &[address, scalar]),
                None => b.flagged(Op::Load, flags, lane_type, &[address]),
            };
            b.jump(next, &[done][..result.len()]);
        });
        let zero = b.constant(lane_type, 0);
        b.enter(next, &[zero][..result.len()]);
        loaded.extend(result);
    }
    if stored.is_some() { Outcome::Remove } else { Outcome::Replace(b.inst(Op::Make, ty, &loaded)) }
}
