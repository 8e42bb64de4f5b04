//! The ranges of block parameters, including induction variables.

use super::{Facts, Point};
use crate::Range;
use crate::range::Sign;
use irc_ir::{Block, Body, EdgeRef, Flags, Math, Value};
use smallvec::SmallVec;

/// How `next` is computed from `counter`.
pub(crate) struct Step {
    pub amount: Value,
    pub subtracted: bool,
    pub flags: Flags,
}

pub(crate) fn step_of(body: &Body, counter: Value, next: Value) -> Option<Step> {
    let (amount, subtracted) = match body.as_math(next)? {
        (Math::Add, &[a, amount] | &[amount, a]) if a == counter => (amount, false),
        (Math::Sub, &[a, amount]) if a == counter => (amount, true),
        _ => return None,
    };
    Some(Step { amount, subtracted, flags: body[next].flags })
}

impl Step {
    /// The least and greatest change, as signed numbers.
    pub fn change(&self, facts: &Facts, block: Block) -> (i128, i128) {
        let (low, high) = facts.range(self.amount, block).bounds(Sign::Signed);
        if self.subtracted { (-high, -low) } else { (low, high) }
    }

    /// Whether `nsw` or `nuw` says that a step of [`Self::change`] does not wrap.
    pub fn promises_no_wrap(&self, facts: &Facts, sign: Sign, block: Block) -> bool {
        self.flags.contains(sign.no_wrap()) && (sign == Sign::Signed || facts.range(self.amount, block).smin >= 0)
    }
}

impl Facts<'_> {
    pub(super) fn param_range(&self, block: Block, position: usize) -> Range {
        const MOST_EDGES: usize = 64;
        let (body, param) = (self.body, self.body[block].params[position]);
        let ty = body.ty(param);
        let (mut initial, mut steps) = (None::<Range>, SmallVec::<[_; 2]>::new());
        if self.cfg.incoming(block).len() > MOST_EDGES {
            return Range::full(ty);
        }
        for &edge in self.cfg.incoming(block) {
            let arg = body.edge(edge).args[position];
            match step_of(body, param, arg).filter(|_| self.dominators.dominates(block, edge.from)) {
                Some(step) => steps.push((edge, arg, step)),
                None if arg == param => {}
                // A value that has not been analysed yet has its type's whole range, narrowed by the edge's conditions.
                None => {
                    let range = self.range_on(arg, edge);
                    initial = Some(initial.map_or(range, |initial| initial.union(&range)));
                }
            }
        }
        let Some(initial) = initial else { return Range::full(ty) };
        if steps.is_empty() {
            return initial;
        }
        let bound = |range: Range, sign| {
            self.counter_bounds(param, &initial, &steps, sign).map_or(range, |b| range.clamped(sign, b))
        };
        let aligned = steps
            .iter()
            .fold(64, |least, (edge, _, step)| self.range(step.amount, edge.from).zeros.trailing_ones().min(least));
        let kept = 1u64.checked_shl(aligned).map_or(u64::MAX, |bit| bit - 1);
        let bits = Range { zeros: initial.zeros & kept, ones: initial.ones & kept, ..Range::full(ty) };
        Sign::BOTH.into_iter().fold(bits, bound).tightened(ty)
    }

    /// Bounds for a counter that only rises or only falls, if its step never wraps.
    fn counter_bounds(
        &self,
        counter: Value,
        initial: &Range,
        steps: &[(EdgeRef, Value, Step)],
        sign: Sign,
    ) -> Option<(i128, i128)> {
        let rises = steps.iter().all(|(edge, _, step)| step.change(self, edge.from).0 >= 0);
        if !rises && !steps.iter().all(|(edge, _, step)| step.change(self, edge.from).1 <= 0) {
            return None;
        }
        // A falling counter is the mirror image of a rising one.
        let far_end = |(low, high): (i128, i128)| if rises { high } else { -low };
        let limit = far_end(sign.limits(self.body.ty(counter)));
        let end_on = |value: Value, edge: EdgeRef| far_end(self.range_at(value, Point::On(edge)).bounds(sign));
        let mut end = far_end(initial.bounds(sign));
        for (edge, next, step) in steps {
            end = end.max(end_on(*next, *edge).min(end_on(counter, *edge) + far_end(step.change(self, edge.from))));
        }
        let stays_within = |(edge, _, step): &(EdgeRef, Value, Step)| {
            step.promises_no_wrap(self, sign, edge.from)
                || end.min(end_on(counter, *edge)) + far_end(step.change(self, edge.from)) <= limit
        };
        let (low, high) = initial.bounds(sign);
        steps.iter().all(stays_within).then_some(if rises { (low, end) } else { (-end, high) })
    }
}
