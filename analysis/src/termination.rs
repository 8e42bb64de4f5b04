//! Proves that a loop runs only finitely many iterations.

use crate::facts::{Condition, Point, Term, step_of};
use crate::range::{Order, Sign};
use crate::{Facts, LoopId, Loops};
use irc_ir::{Block, Body, Cfg, EdgeRef, Math, Op, Value};

/// Whether some counter of the loop moves towards a bound in every iteration. Inner loops and calls are not considered.
pub fn terminates(body: &Body, cfg: &Cfg, facts: &Facts, loops: &Loops, id: LoopId) -> bool {
    let subject = Subject { body, cfg, facts, loops, id };
    body[loops[id].header].params.iter().enumerate().any(|(position, &counter)| {
        let all = |proof: &dyn Fn(Iteration) -> bool| {
            let iteration =
                |&edge: &EdgeRef| Iteration { edge, position, counter, next: body.edge(edge).args[position] };
            loops[id].back_edges.iter().map(iteration).all(proof)
        };
        let mut ways = Sign::BOTH.into_iter().flat_map(|sign| [(sign, true), (sign, false)]);
        body.ty(counter).is_int()
            && (ways.any(|(sign, rises)| all(&|iteration| subject.moves_without_wrapping(iteration, sign, rises)))
                || [true, false].into_iter().any(|leftwards| all(&|iteration| subject.shrinks(iteration, leftwards)))
                || (loops[id].back_edges.len() == 1 && all(&|iteration| subject.meets_its_bound(iteration))))
    })
}

/// Whether a loop's header has a counter: an integer parameter whose new value on every back edge is computed from its old one.
/// [`terminates`] cannot succeed without one, and this test is cheaper because it needs no ranges.
pub(crate) fn has_counter(body: &Body, cfg: &Cfg, header: Block) -> bool {
    let back_edges = || cfg.incoming(header).iter().filter(|edge| cfg.is_retreating(edge.from, header));
    body[header].params.iter().enumerate().any(|(position, counter)| {
        let steps = |&edge: &EdgeRef| {
            body.as_math(body.edge(edge).args[position]).is_some_and(|(_, operands)| operands.contains(counter))
        };
        body.ty(*counter).is_int() && back_edges().all(steps)
    })
}

struct Subject<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    facts: &'a Facts<'a>,
    loops: &'a Loops,
    id: LoopId,
}

/// One back edge, and how it updates one parameter of the header.
#[derive(Clone, Copy)]
struct Iteration {
    edge: EdgeRef,
    position: usize,
    counter: Value,
    next: Value,
}

impl Subject<'_> {
    /// A counter that moves one way and never wraps runs out of values.
    fn moves_without_wrapping(&self, iteration: Iteration, sign: Sign, rises: bool) -> bool {
        let Some(step) = step_of(self.body, iteration.counter, iteration.next) else { return false };
        let (low, high) = step.change(self.facts, iteration.edge.from);
        let (least, greatest) = sign.limits(self.body.ty(iteration.counter));
        let before = self.facts.range_on(iteration.counter, iteration.edge).bounds(sign);
        let after = self.facts.range_on(iteration.next, iteration.edge).bounds(sign);
        // From the second iteration on, the counter holds a value that `next` had on some back edge.
        let (before_low, before_high) = match self.loops[self.id].back_edges.len() {
            1 => (before.0.max(after.0), before.1.min(after.1)),
            _ => before,
        };
        let promised = step.promises_no_wrap(self.facts, sign, iteration.edge.from);
        if rises {
            low > 0 && (promised || before_high + high <= greatest)
        } else {
            high < 0 && (promised || before_low + low >= least)
        }
    }

    /// A counter that is shifted in every iteration, in a loop that continues only while it is not zero.
    fn shrinks(&self, iteration: Iteration, leftwards: bool) -> bool {
        let Some((math, &[x, by])) = self.body.as_math(iteration.next) else { return false };
        let (ty, point) = (self.body.ty(x), Point::On(iteration.edge));
        let by = self.facts.range_at(by, point);
        let holds = |comparison| {
            [iteration.counter, iteration.next]
                .iter()
                .any(|&v| self.facts.decide(comparison, v, Term::Bits(0), point) == Some(true))
        };
        let shifts = by.umin > 0 && by.umax < ty.bits().into();
        x == iteration.counter
            && leftwards == (math == Math::Shl)
            && match math {
                Math::Udiv => by.umin > 1 && holds(Math::Ne),
                Math::Sdiv => by.smin > 1 && holds(Math::Ne),
                Math::Lshr | Math::Shl => shifts && holds(Math::Ne),
                Math::Ashr => shifts && holds(Math::Sgt),
                _ => false,
            }
    }

    /// A counter in a loop that continues while it differs from an invariant bound, if it cannot step over that bound.
    fn meets_its_bound(&self, iteration: Iteration) -> bool {
        let Some(step) = step_of(self.body, iteration.counter, iteration.next) else { return false };
        let (amount, greatest) = step.change(self.facts, iteration.edge.from);
        if amount != greatest {
            return false;
        }
        if !amount.unsigned_abs().is_power_of_two() {
            return self.divides_distance(iteration, amount);
        }
        // Stepping by a power of two visits every value that has the same bits below it.
        let skipped = amount.unsigned_abs() as u64 - 1;
        let ty = self.body.ty(iteration.counter);
        let counter = self.facts.range(iteration.counter, iteration.edge.from);
        self.bounds(iteration).any(|bound| {
            let bound = self.facts.term(bound, ty, iteration.edge.from);
            ((counter.zeros & bound.zeros) | (counter.ones & bound.ones)) & skipped == skipped
        })
    }

    /// The invariant terms that the counter, before or after its step, differs from in every iteration.
    fn bounds(&self, iteration: Iteration) -> impl Iterator<Item = Term> {
        let conditions =
            [iteration.counter, iteration.next].map(|value| self.facts.conditions(value, Point::On(iteration.edge)));
        let differs = |c: &Condition| Order::of(c.comparison).implies(Math::Ne) && self.is_fixed(c.other, 4);
        conditions.into_iter().flatten().filter(differs).map(|condition| condition.other)
    }

    /// Whether a constant start and a constant bound are a whole number of steps apart.
    fn divides_distance(&self, iteration: Iteration, amount: i128) -> bool {
        let ty = self.body.ty(iteration.counter);
        let arrives = |start: u64, end: u64| {
            let distance = i128::from(ty.signed(end)) - i128::from(ty.signed(start));
            distance.checked_rem(amount) == Some(0) && distance / amount > 0
        };
        self.bounds(iteration).any(|bound| {
            self.loops.entries(self.cfg, self.id).all(|entry| {
                let start = self.body.as_bits(self.body.edge(entry).args[iteration.position]);
                matches!((start, bound), (Some(start), Term::Bits(end)) if arrives(start, end))
            })
        })
    }

    fn is_fixed(&self, term: Term, depth: u32) -> bool {
        let Term::Value(value) = term else { return true };
        let inst = &self.body[value];
        !self.loops.contains(self.id, self.facts.home(value))
            || (depth > 0
                && inst.op != Op::Param
                && inst.op.is_pure()
                && inst.args.iter().all(|&arg| self.is_fixed(Term::Value(arg), depth - 1)))
    }
}
