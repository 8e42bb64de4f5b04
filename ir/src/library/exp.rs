//! The exponentials, and the hyperbolic functions.
//!
//! Each writes its argument as `n ln 2 + r` with `|r| ≤ (ln 2)/2`, computes `e^r` by a polynomial, and multiplies by `2^n`.

use super::code::{Expr, Operand};
use super::coefficients::{EXP, EXPM1, LN_2, LN_2_SHORT};
use super::pair::Pair;
use std::f64::consts::LOG2_E;

/// A whole number `n`, for multiplying by `2^n`.
#[derive(Clone, Copy)]
pub(super) struct Exponent<'c> {
    pub n: Expr<'c>,
    /// Its low bits are `n` plus twice the bias.
    biased: Expr<'c>,
}

impl<'c> Exponent<'c> {
    pub fn nearest(x: Expr<'c>) -> Self {
        let (n, biased) = x.nearest(2 * x.bias());
        Exponent { n, biased }
    }

    /// Multiplies by `2^n`. That power need not be a float, so it is applied in two halves. Only the second product can round, and
    /// it overflows or underflows just as the true result does.
    pub fn scale(self, x: Expr<'c>) -> Expr<'c> {
        let half = self.biased >> 1;
        x * (half << x.fraction_bits()).float() * ((self.biased - half) << x.fraction_bits()).float()
    }

    /// `2^-n`, but no less than a power that is negligible beside 1.
    fn inverse(self) -> Expr<'c> {
        (-self.n).at_least(-9.0 - self.n.fraction_bits() as f64).power_of_two()
    }
}

/// Limits an argument to just beyond where `e^x` is zero or infinite.
pub(super) fn clamped(x: Expr) -> Expr {
    x.at_least(x.by_type(-105.0, -747.0)).at_most(x.by_type(90.0, 711.0))
}

/// Gives `n` and `r` for an argument that has been clamped.
pub(super) fn reduce(x: Expr) -> (Exponent, Pair) {
    let (exponent, [high, low]) = (Exponent::nearest(x * LOG2_E), x.numbers(&LN_2));
    (exponent, Pair { high: x - exponent.n * high, low: exponent.n * -low })
}

/// `e^r`, to within about 0.75 ULP.
pub(super) fn exp_near_zero(r: Pair) -> Expr {
    let x = r.value();
    r.plus_small(x * x * x.polynomial(&EXP)).plus_large(1.0).value()
}

/// `e^r - 1`, to within a small fraction of an ULP. The first two terms of the series are computed exactly.
pub(super) fn expm1_near_zero(r: Pair) -> Pair {
    let x = r.value();
    let head = x.head();
    let rest = (r.high - head) + r.low;
    let higher_terms = rest * (x + head) * 0.5 + x * x * x * x.polynomial(&EXPM1);
    Pair::ordered_sum(head, head * head * 0.5).plus_small(rest + higher_terms)
}

/// `(e^x - 1) / 2^n`, given `e^r - 1` and `2^-n`.
fn minus_one<'c>(near_zero: Pair<'c>, inverse: Expr<'c>) -> Pair<'c> {
    let start = Pair::sum(1.0.like(inverse), -inverse);
    near_zero.plus_large(start.high).plus_small(start.low)
}

pub(super) fn exp(x: Expr) -> Expr {
    let (exponent, r) = reduce(clamped(x));
    exponent.scale(exp_near_zero(r))
}

pub(super) fn exp2(x: Expr) -> Expr {
    let x = x.at_least(x.by_type(-152.0, -1077.0)).at_most(x.by_type(129.0, 1025.0));
    let exponent = Exponent::nearest(x);
    exponent.scale(exp_near_zero(Pair::constant(&LN_2_SHORT, x).times(Pair::split(x - exponent.n))))
}

pub(super) fn expm1(x: Expr) -> Expr {
    let (exponent, r) = reduce(x.at_least(x.by_type(-20.0, -40.0)).at_most(x.by_type(90.0, 711.0)));
    exponent.scale(minus_one(expm1_near_zero(r), exponent.inverse()).value()).with_sign_of(x)
}

/// With `E = e^|x| - 1`, it is `(E + E / (E + 1)) / 2`, in which nothing cancels.
pub(super) fn sinh(x: Expr) -> Expr {
    let (exponent, r) = reduce(x.abs().at_most(x.by_type(90.0, 711.0)));
    let (near_zero, inverse) = (expm1_near_zero(r), exponent.inverse());
    let first = minus_one(near_zero, inverse);
    let second = first.over(near_zero.plus_large(1.0)).scaled(inverse);
    exponent.scale(second.plus_large(first.high).plus_small(first.low).value() * 0.5).flipped_by(x.sign())
}

pub(super) fn cosh(x: Expr) -> Expr {
    let (exponent, r) = reduce(x.abs().at_most(x.by_type(90.0, 711.0)));
    let (first, inverse) = (expm1_near_zero(r).plus_large(1.0), exponent.inverse());
    let second = Pair { high: inverse * inverse, low: 0.0.like(x) }.over(first);
    exponent.scale(second.plus_large(first.high).plus_small(first.low).value() * 0.5)
}

/// With `E = e^(2|x|) - 1`, it is `E / (E + 2)`.
pub(super) fn tanh(x: Expr) -> Expr {
    let (exponent, r) = reduce(x.abs().at_most(x.by_type(10.0, 20.0)) * 2.0);
    let (near_zero, inverse) = (expm1_near_zero(r), exponent.inverse());
    let plus_one = Pair::ordered_sum(1.0.like(x), inverse);
    let denominator = near_zero.plus_large(plus_one.high).plus_small(plus_one.low);
    let quotient = minus_one(near_zero, inverse).over(denominator).value();
    // Halving a subnormal number again would round in two places.
    quotient.flipped_by(x.sign()).unless(x.abs().lt(x.by_type(1e-5, 1e-9)), x)
}
