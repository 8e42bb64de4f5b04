//! Double-word arithmetic: a number as the sum of two floats, for the steps in which one float's precision is too little.
//!
//! Exact products come from splitting each factor in halves. No fused multiply-add is used, so results are the same on processors
//! without one.

use super::code::{Expr, Operand, Table};

/// The number `high + low`. The second is much the smaller, but may be up to a few percent of the first.
#[derive(Clone, Copy)]
pub(super) struct Pair<'c> {
    pub high: Expr<'c>,
    pub low: Expr<'c>,
}

impl<'c> Pair<'c> {
    /// The exact sum of two floats (Knuth).
    pub fn sum(a: Expr<'c>, b: Expr<'c>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Pair { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// The same in half the operations (Dekker). `a` must be a multiple of the last place of `b`, as it is if it is the larger.
    pub fn ordered_sum(a: Expr<'c>, b: Expr<'c>) -> Self {
        let high = a + b;
        Pair { high, low: (a - high) + b }
    }

    /// A float, split so that its high part has half the bits.
    pub fn split(x: Expr<'c>) -> Self {
        let high = x.head();
        Pair { high, low: x - high }
    }

    /// A constant from a table, in the type of `like`. Its high part has at most half the bits.
    pub fn constant(table: &Table, like: Expr<'c>) -> Self {
        let [high, low] = like.numbers(table).map(|number| number.like(like));
        Pair { high, low }
    }

    /// The nearest float.
    pub fn value(self) -> Expr<'c> {
        self.high + self.low
    }

    /// The same number, with the nearest float as its high part.
    pub fn normalized(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    /// The same number, with half the bits in its high part.
    pub fn shortened(self) -> Self {
        Self::split(self.high).plus_small(self.low)
    }

    pub fn plus_small(self, small: Expr<'c>) -> Self {
        Pair { high: self.high, low: self.low + small }
    }

    /// Adds a float that is zero or is at least as large.
    pub fn plus_large(self, large: impl Operand<'c>) -> Self {
        Self::ordered_sum(large.like(self.high), self.high).plus_small(self.low)
    }

    /// Multiplies by a float whose product with the high part is exact, such as a power of two.
    pub fn scaled(self, factor: impl Operand<'c>) -> Self {
        let factor = factor.like(self.high);
        Pair { high: self.high * factor, low: self.low * factor }
    }

    /// The product of two numbers whose high parts have half the bits.
    pub fn times(self, other: Self) -> Self {
        Pair { high: self.high * other.high, low: self.high * other.low + self.low * other.value() }
    }

    /// The quotient. Its high part has half the bits.
    pub fn over(self, divisor: Self) -> Self {
        let (inverse, divisor) = (1.0 / divisor.value(), divisor.shortened());
        let high = (self.value() * inverse).head();
        let remainder = ((self.high - high * divisor.high) + self.low) - high * divisor.low;
        Pair { high, low: remainder * inverse }
    }

    /// The square root of `high + low`, where `rounded` is the float nearest to that. Its high part has half the bits.
    pub fn sqrt(rounded: Expr<'c>, high: Expr<'c>, low: Option<Expr<'c>>) -> Self {
        let root = rounded.sqrt();
        let head = root.head();
        let remainder = high - head * head;
        // The bound keeps the root of zero from becoming 0/0.
        Pair {
            high: head,
            low: low.map_or(remainder, |low| remainder + low) / (root + head).at_least(root.least_normal()),
        }
    }

    /// This number, except that it is `other` where the condition holds.
    pub fn unless(self, condition: Expr<'c>, other: Self) -> Self {
        Pair { high: self.high.unless(condition, other.high), low: self.low.unless(condition, other.low) }
    }
}
