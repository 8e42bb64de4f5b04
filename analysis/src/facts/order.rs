//! Proves how two values are ordered, where their ranges alone do not say.

use super::{Facts, Point, Term};
use crate::range::{Order, Range, Sign};
use irc_ir::{Block, Math, Op, Value};

/// An order between a block parameter and a fixed term, assumed while it is being proved by induction.
type Hypothesis = Option<(Value, Term, Order)>;

const DEPTH: u32 = 2;

impl Facts<'_> {
    /// The value of `a comparison b` at a point, if that is certain.
    pub(crate) fn decide(&self, comparison: Math, a: Value, b: Term, point: Point) -> Option<bool> {
        let depth = if self.body.ty(a).is_int() { DEPTH } else { 0 };
        let known = self.order(a, b, point, None, depth);
        known.decides(comparison).or_else(|| {
            let by_induction = |param: Value, other: Term, known: Order| {
                self.by_induction(param, other, known, Some(comparison), point)
            };
            let swapped = match b {
                Term::Value(b) if depth > 0 => by_induction(b, Term::Value(a), known.swapped()).swapped(),
                _ => known,
            };
            swapped.decides(comparison).or_else(|| match self.body.as_math(a) {
                // What is known of a counter may decide the comparison for the counter plus or minus a constant.
                Some((Math::Add | Math::Sub, &[counter, by])) if self.body.as_bits(by).is_some() && depth > 0 => {
                    let before = self.order(counter, b, point, None, 0);
                    let order =
                        Some(self.by_induction(counter, b, before, None, point)).filter(|&order| order != before)?;
                    self.order(a, b, point, Some((counter, b, order)), depth).and(swapped).decides(comparison)
                }
                _ => by_induction(a, b, swapped).decides(comparison),
            })
        })
    }

    fn order(&self, a: Value, b: Term, point: Point, hypothesis: Hypothesis, depth: u32) -> Order {
        if Term::Value(a) == b {
            return Order::of(Math::Eq);
        }
        let range = match b {
            Term::Value(b) => self.range_at(b, point),
            Term::Bits(_) => self.term(b, self.body.ty(a), point.block()),
        };
        let own = self.range_at(a, point);
        let order = own.order(&range).and(self.derived(a, b, point, hypothesis, depth));
        let order = match b {
            Term::Value(b) => order.and(self.derived(b, Term::of(self.body, a), point, hypothesis, depth).swapped()),
            Term::Bits(_) => order,
        };
        // What is above a number that is not negative is not negative either, so both orders agree.
        let unsigned = |order: Order, lower: &Range| match () {
            _ if depth == 0 || lower.bounds(Sign::Signed).0 < 0 => order,
            _ if order.implies(Math::Slt) => order.and(Order::of(Math::Ult)),
            _ if order.implies(Math::Sle) => order.and(Order::of(Math::Ule)),
            _ => order,
        };
        unsigned(unsigned(order, &own).swapped(), &range).swapped()
    }

    /// What the conditions on `a`, and its definition, say about it and `b`.
    fn derived(&self, a: Value, b: Term, point: Point, hypothesis: Hypothesis, depth: u32) -> Order {
        let mut order = hypothesis.filter(|h| (h.0, h.1) == (a, b)).map_or(Order::ANY, |h| h.2);
        // Ranges already carry a constant bound through conditions and definitions.
        let deeper = depth.checked_sub(1).filter(|_| matches!(b, Term::Value(_)) || hypothesis.is_some());
        for condition in self.conditions(a, point) {
            let first = Order::of(condition.comparison);
            match (condition.other, deeper) {
                (other, _) if other == b => order = order.and(first),
                (Term::Value(middle), Some(_)) => {
                    // A guard often takes the smaller of two lengths, which only its definition relates to either.
                    let is_least = matches!(self.body.as_math(middle), Some((Math::Smin | Math::Umin, _)));
                    let further = if is_least { depth - 1 } else { 0 };
                    order = order.and(chained(first, self.order(middle, b, point, hypothesis, further)));
                }
                _ => {}
            }
        }
        let (Some(depth), Some((math, args))) = (deeper, self.body.as_math(a)) else { return order };
        let via =
            |first: Math, middle: Value| chained(Order::of(first), self.order(middle, b, point, hypothesis, depth));
        order.and(match (math, args) {
            (Math::Add | Math::Sub, &[x, amount]) if let Some(bits) = self.body.as_bits(amount) => {
                let amount = i128::from(self.body.ty(a).signed(bits));
                let before = self.order(x, b, point, hypothesis, depth);
                self.after_moving(a, x, if math == Math::Add { amount } else { -amount }, before, point)
            }
            (Math::Urem, &[_, divisor]) => via(Math::Ult, divisor),
            (Math::Udiv | Math::Lshr, &[x, _]) => via(Math::Ule, x),
            (Math::And | Math::Umin, &[x, y]) => via(Math::Ule, x).and(via(Math::Ule, y)),
            (Math::Smin, &[x, y]) => via(Math::Sle, x).and(via(Math::Sle, y)),
            (Math::Sext | Math::Zext, &[x]) => self.extended(math, x, b, point, depth),
            _ => Order::ANY,
        })
    }

    /// The order of `moved`, which is `x + amount`, relative to a term, given the order `before` of `x` relative to
    /// that term.
    fn after_moving(&self, moved: Value, x: Value, amount: i128, before: Order, point: Point) -> Order {
        // The reasoning is written for moving up; moving down is its mirror image.
        let mirror = |order: Order| if amount < 0 { order.swapped() } else { order };
        let (before, mut after) = (mirror(before), Order::ANY);
        for sign in Sign::BOTH.into_iter().filter(|_| amount != 0) {
            if amount.abs() == 1 && before.implies(sign.less()) {
                after = after.and(Order::of(sign.at_most()));
            }
            let ((low, high), (least, greatest)) = (self.range_at(x, point).bounds(sign), sign.limits(self.body.ty(x)));
            let promised = sign == Sign::Signed && self.body[moved].flags.contains(sign.no_wrap());
            if (promised || (least <= low + amount && high + amount <= greatest))
                && before.swapped().implies(sign.at_most())
            {
                after = after.and(Order::of(sign.less()).swapped());
            }
        }
        mirror(after)
    }

    /// Widening two values in the same way keeps their order.
    fn extended(&self, cast: Math, x: Value, b: Term, point: Point, depth: u32) -> Order {
        let Term::Value(b) = b else { return Order::ANY };
        let Some((_, &[y])) = self.body.as_math(b).filter(|(other, _)| *other == cast) else { return Order::ANY };
        if self.body.ty(x) != self.body.ty(y) {
            return Order::ANY;
        }
        let narrow = self.order(x, Term::of(self.body, y), point, None, depth);
        let unsigned = [Math::Ult, Math::Ule, Math::Ugt, Math::Uge].into_iter().filter(|&math| narrow.implies(math));
        if cast == Math::Sext { narrow } else { unsigned.fold(Order::ANY, |order, math| order.and(Order::of(math))) }
    }

    /// Proves by induction how a block parameter is ordered relative to `other`, and adds the result to `known`. It
    /// stops once `enough` is decided.
    fn by_induction(&self, param: Value, other: Term, known: Order, enough: Option<Math>, point: Point) -> Order {
        const MOST_EDGES: usize = 4;
        let (body, block) = (self.body, self.home(param));
        let is_candidate = body[param].op == Op::Param && body.ty(param).is_int() && block != Block::ENTRY;
        if !is_candidate || !self.is_defined_before(other, block) || self.cfg.incoming(block).len() > MOST_EDGES {
            return known;
        }
        // Induction applies only to a loop header, and must not be used to prove the loop's own exit test.
        if !self.cfg.incoming(block).iter().any(|edge| self.cfg.is_retreating(edge.from, block))
            || self.is_back_test(point, block)
        {
            return known;
        }
        let Some(position) = body[block].params.iter().position(|&other| other == param) else { return known };
        let holds = |goal: Math| {
            self.cfg.incoming(block).iter().all(|&edge| {
                let hypothesis = self.dominators.dominates(block, edge.from).then_some((param, other, Order::of(goal)));
                self.order(body.edge(edge).args[position], other, Point::On(edge), hypothesis, DEPTH).implies(goal)
            })
        };
        let goals = [Math::Ult, Math::Slt, Math::Ule, Math::Sle, Math::Sge];
        goals.into_iter().fold(known, |known, goal| {
            let useful =
                enough.is_none_or(|comparison| known.decides(comparison).is_none()) && known.decides(goal).is_none();
            if useful && holds(goal) { known.and(Order::of(goal)) } else { known }
        })
    }

    fn is_back_test(&self, point: Point, header: Block) -> bool {
        point.block() != header && self.body[point.block()].exit.successors().any(|target| target == header)
    }
}

/// The order of `a` and `c`, given that of `a` and `b` and that of `b` and `c`.
fn chained(first: Order, second: Order) -> Order {
    let upwards = |first: Order, second: Order| {
        Sign::BOTH.into_iter().fold(Order::ANY, |order, sign| {
            let strict = first.implies(sign.less()) || second.implies(sign.less());
            let holds = first.implies(sign.at_most()) && second.implies(sign.at_most());
            if holds { order.and(Order::of(if strict { sign.less() } else { sign.at_most() })) } else { order }
        })
    };
    upwards(first, second).and(upwards(first.swapped(), second.swapped()).swapped())
}
