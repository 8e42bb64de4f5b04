//! The conditions that hold on each edge of a branch.

use irc_ir::{Body, EdgeRef, ExitKind, Math, Type, Value};
use smallvec::{SmallVec, smallvec};

/// A value, or a constant that need not exist in the body.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Term {
    Value(Value),
    Bits(u64),
}

impl Term {
    pub fn of(body: &Body, value: Value) -> Term {
        body.as_bits(value).map_or(Term::Value(value), Term::Bits)
    }
}

/// `subject comparison other` holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Condition {
    pub subject: Value,
    pub comparison: Math,
    pub other: Term,
}

/// A comparison of two values is listed for each of them as its subject.
pub(crate) fn conditions_on(body: &Body, edge: EdgeRef) -> SmallVec<[Condition; 4]> {
    const MOST: usize = 12;
    let (exit, mut found) = (&body[edge.from].exit, SmallVec::new());
    let mut pending: SmallVec<[(Value, bool); 4]> = match (&exit.kind, exit.operand) {
        (ExitKind::Branch, Some(condition)) => smallvec![(condition, edge.position == 0)],
        (ExitKind::Switch(cases), Some(subject)) if edge.position > 0 => {
            let bits = cases[edge.position as usize - 1] as u64 & body.ty(subject).mask();
            return smallvec![Condition { subject, comparison: Math::Eq, other: Term::Bits(bits) }];
        }
        _ => return found,
    };
    while let Some((value, holds)) = pending.pop().filter(|_| found.len() < MOST) {
        found.push(Condition { subject: value, comparison: Math::Eq, other: Term::Bits(holds.into()) });
        match body.as_math(value) {
            Some((Math::And, &[a, b])) if holds => pending.extend([(a, true), (b, true)]),
            Some((Math::Or, &[a, b])) if !holds => pending.extend([(a, false), (b, false)]),
            Some((Math::Xor, &[a, b])) if let Some(flip) = body.as_bits(b) => pending.push((a, holds ^ (flip != 0))),
            Some((math, &[a, b])) if let Some(negated) = math.negated().filter(|_| body.ty(a) != Type::BOOL) => {
                let comparison = if holds { math } else { negated };
                found.push(Condition { subject: a, comparison, other: Term::of(body, b) });
                found.extend(comparison.swapped().map(|comparison| Condition {
                    subject: b,
                    comparison,
                    other: Term::of(body, a),
                }));
            }
            _ => {}
        }
    }
    found.retain(|condition| body.as_bits(condition.subject).is_none());
    found
}
