//! The logarithms.
//!
//! Each writes its argument as `2^k (1 + f)` with `√½ ≤ 1 + f < √2`. With `t = f / (1 + f/2)`, `ln(1 + f)` is `2 atanh(t/2)`, which is
//! `t + t³/12 + …`.

use super::code::{Expr, Operand, Table};
use super::coefficients::{LN_2, LOG, LOG2_E, LOG10_2, LOG10_E};
use super::pair::Pair;
use std::f64::consts::FRAC_1_SQRT_2;

/// Gives `k` plus the bias, as an integer, and `f`, for a positive normal number.
fn decompose_normal(x: Expr) -> (Expr, Expr) {
    let [one, least] = [1.0, FRAC_1_SQRT_2].map(|number| x.ty.float_bits(number));
    // The sum carries into the exponent just if the significand is at least √2.
    let (bits, fraction) = (x.bits() + (one - least), (1 << x.fraction_bits()) - 1);
    (bits >> x.fraction_bits(), ((bits & fraction) + least).float() - 1.0)
}

/// Gives `k` and `f` for a positive finite number that is not subnormal.
pub(super) fn decompose_unchecked(x: Expr) -> (Expr, Expr) {
    let (biased, f) = decompose_normal(x);
    (biased.small_to_float() - x.bias() as f64, f)
}

/// Gives `k` and `f` for a positive finite number.
pub(super) fn decompose(x: Expr) -> (Expr, Expr) {
    let (is_subnormal, bias) = (x.lt(x.least_normal()), x.bias() as f64);
    let (biased, f) = decompose_normal(x.unless(is_subnormal, x * x.least_whole()));
    (biased.small_to_float() - bias.like(x).unless(is_subnormal, bias + x.fraction_bits() as f64), f)
}

/// Gives `logarithm` of `k` and `f`, or the special result for an argument that is not positive and finite.
pub(super) fn of_any<'c>(x: Expr<'c>, logarithm: impl FnOnce(Expr<'c>, Expr<'c>) -> Expr<'c>) -> Expr<'c> {
    let (k, f) = decompose(x);
    or_special(x, logarithm(k, f))
}

fn or_special<'c>(x: Expr<'c>, result: Expr<'c>) -> Expr<'c> {
    let is_special = (x.bits() - 1).ge(x.ty.float_bits(f64::INFINITY) - 1);
    is_special.then_else(|| [x.unless(x.lt(0.0), f64::NAN).unless(x.eq(0.0), f64::NEG_INFINITY)], [result])[0]
}

/// `t`, whose high part has half the bits.
pub(super) fn ratio(f: Pair) -> Pair {
    f.over(f.scaled(0.5).plus_large(1.0))
}

/// `ln(1 + f)`, to within a small fraction of an ULP. Its high part has half the bits.
fn log_near_one(f: Pair) -> Pair {
    let t = ratio(f);
    let (x, square) = (t.value(), t.value() * t.value());
    t.plus_small(x * square * square.polynomial(&LOG))
}

/// Adds `k` times a constant whose high part is short enough for that product to be exact.
pub(super) fn plus_multiple<'c>(rest: Pair<'c>, k: Expr<'c>, constant: &Table) -> Pair<'c> {
    let [high, low] = k.numbers(constant);
    rest.plus_small(k * low).plus_large(k * high)
}

pub(super) fn exactly(x: Expr) -> Pair {
    Pair { high: x, low: (-0.0).like(x) }
}

/// Gives `a` and `b` such that `ln(1 + f)` is `f - a + b`.
///
/// `t` is `f - f²/2 + t f²/4`, so its rounding error only enters a small term, and the division needs no pairs.
fn corrections(f: Expr) -> (Expr, Expr) {
    let half = f * 0.5;
    let t = f / (1.0 + half);
    let square = t * t;
    (half * f, t * (half * half + square * square.polynomial(&LOG)))
}

/// `ln(1 + f)` times a constant.
fn scaled_log<'c>(f: Expr<'c>, constant: &Table) -> Pair<'c> {
    let (a, b) = corrections(f);
    let (high, [first, second]) = ((f - a).head(), f.numbers(constant));
    Pair { high: high * first, low: high * second + (((f - high) - a) + b) * (first + second) }
}

pub(super) fn log(x: Expr) -> Expr {
    of_any(x, |k, f| {
        let ((a, b), [high, low]) = (corrections(f), x.numbers(&LN_2));
        k * high + (f - (a - (b + k * low)))
    })
}

pub(super) fn log2(x: Expr) -> Expr {
    of_any(x, |k, f| scaled_log(f, &LOG2_E).plus_large(k).value())
}

pub(super) fn log10(x: Expr) -> Expr {
    of_any(x, |k, f| plus_multiple(scaled_log(f, &LOG10_E), k, &LOG10_2).value())
}

/// What is lost in rounding `1 + x` becomes the low part of `f`.
pub(super) fn log1p(x: Expr) -> Expr {
    let sum = Pair::sum(1.0.like(x), x);
    let (k, f) = decompose_unchecked(sum.high);
    let lost = sum.low * (-k).at_least(-64.0).power_of_two();
    let result = plus_multiple(log_near_one(Pair::ordered_sum(f, lost)), k, &LN_2).value();
    or_special(sum.high, result.with_sign_of(x))
}
