//! Leaves only the exchanges within a warp that every device has: the shuffle of one number, and the ballot.
//!
//! ```text
//! %z: Complex = shuffle %w, %lane    =>    %re = shuffle (get %w, re), %lane
//!                                          %im = shuffle (get %w, im), %lane
//!                                          %z = make %re, %im
//! %all = vote_all %c                 =>    %all = eq (ballot (not %c)), 0
//! ```

use super::Unit;
use super::build::{Builder, Outcome};
use irc_ir::{Inst, Math, Op, Type, Types, Value, Vote};

fn is_compound(inst: &Inst) -> bool {
    match inst.op {
        Op::Shuffle(_) => !inst.ty.is_int() && !inst.ty.is_float(),
        op => matches!(op, Op::Vote(Vote::Any | Vote::All)),
    }
}

pub(super) fn simplify(unit: &mut Unit) {
    for id in unit.functions_with(|_, inst| is_compound(inst)) {
        unit.edit(id, |unit, b| {
            b.rewrite(|b, value| {
                let inst = b.body[value].clone();
                Outcome::Replace(match inst.op {
                    _ if !is_compound(&inst) => return Outcome::Keep,
                    Op::Vote(vote) => {
                        let (voice, test) =
                            if vote == Vote::Any { (inst.args[0], Math::Ne) } else { (b.not(inst.args[0]), Math::Eq) };
                        let ballot = b.inst(Op::Vote(Vote::Ballot), Type::I32, &[voice]);
                        b.math_with(test, ballot, 0)
                    }
                    op => shuffle(&unit.module.types, b, op, inst.args[0], inst.args[1]),
                })
            });
        });
    }
}

fn shuffle(types: &Types, b: &mut Builder, op: Op, value: Value, lane: Value) -> Value {
    let ty = b.ty(value);
    if ty == Type::BOOL {
        let word = b.cast(Math::Zext, value, Type::I32);
        let taken = shuffle(types, b, op, word, lane);
        return b.math_with(Math::Ne, taken, 0);
    }
    if !types.is_aggregate(ty) {
        return b.inst(op, ty, &[value, lane]);
    }
    let member = |index| {
        let own = b.member(types, value, index);
        shuffle(types, b, op, own, lane)
    };
    let members: Vec<Value> = (0..types.member_count(ty)).map(member).collect();
    b.inst(Op::Make, ty, &members)
}
