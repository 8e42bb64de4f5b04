//! The conditions that hold on each edge of a branch.

use irc_ir::{Body, EdgeRef, ExitKind, Math, Type, Value};
use smallvec::SmallVec;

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

/// Visits the conditions that hold on an edge. A comparison of two values comes once for each of them as its subject.
#[inline]
pub(crate) fn for_each_condition(body: &Body, edge: EdgeRef, mut visit: impl FnMut(Condition)) {
    const MOST: usize = 12;
    let mut visit = |subject: Value, comparison: Math, other: Term| {
        if body.as_bits(subject).is_none() {
            visit(Condition { subject, comparison, other });
        }
    };
    let exit = &body[edge.from].exit;
    let mut next = match (&exit.kind, exit.operand) {
        (ExitKind::Branch, Some(condition)) => Some((condition, edge.position == 0)),
        (ExitKind::Switch(cases), Some(subject)) if edge.position > 0 => {
            let bits = cases[edge.position as usize - 1] as u64 & body.ty(subject).mask();
            return visit(subject, Math::Eq, Term::Bits(bits));
        }
        _ => return,
    };
    let (mut pending, mut count) = (SmallVec::<[(Value, bool); 4]>::new(), 0);
    while let Some((value, holds)) = next.filter(|_| count < MOST) {
        visit(value, Math::Eq, Term::Bits(holds.into()));
        count += 1;
        match body.as_math(value) {
            Some((Math::And, &[a, b])) if holds => pending.extend([(a, true), (b, true)]),
            Some((Math::Or, &[a, b])) if !holds => pending.extend([(a, false), (b, false)]),
            Some((Math::Xor, &[a, b])) if let Some(flip) = body.as_bits(b) => pending.push((a, holds ^ (flip != 0))),
            Some((math, &[a, b])) if let Some(negated) = math.negated().filter(|_| body.ty(a) != Type::BOOL) => {
                let comparison = if holds { math } else { negated };
                visit(a, comparison, Term::of(body, b));
                comparison.swapped().into_iter().for_each(|swapped| visit(b, swapped, Term::of(body, a)));
                count += 2;
            }
            _ => {}
        }
        next = pending.pop();
    }
}
