//! The inverse trigonometric functions. Each is a multiple of π/4, plus or minus a small angle that a polynomial gives.

use super::code::{Expr, Operand};
use super::coefficients::{ASIN, ATAN, QUARTER_PI};
use super::float::two_to;
use super::log::{exactly, plus_multiple};
use super::pair::Pair;

/// Gives whether `|x|` is over a half, and an angle. That is `asin |x|` if it is not, and `(π/2 - asin |x|) / 2` if it is.
fn small_arcsine(x: Expr) -> (Expr, Pair) {
    let size = x.abs();
    let is_large = size.gt(0.5);
    let z = (x * x).unless(is_large, (1.0 - size) * 0.5);
    let [high, low] = is_large.then_else(|| parts(Pair::sqrt(z, z, None)), parts(exactly(size)));
    (is_large, Pair { high, low }.plus_small((high + low) * z * z.polynomial(&ASIN)))
}

fn parts(pair: Pair) -> [Expr; 2] {
    [pair.high, pair.low]
}

/// `eighths` of a turn plus `factor` times the angle. The factor is a power of two, and may be negative.
fn combine<'c>(eighths: Expr<'c>, factor: Expr<'c>, angle: Pair<'c>) -> Expr<'c> {
    plus_multiple(angle.scaled(factor), eighths, &QUARTER_PI).value()
}

pub(super) fn asin(x: Expr) -> Expr {
    let (is_large, angle) = small_arcsine(x);
    combine(is_large.select(2.0.like(x), 0.0), is_large.select((-2.0).like(x), 1.0), angle).flipped_by(x.sign())
}

pub(super) fn acos(x: Expr) -> Expr {
    let (is_large, angle) = small_arcsine(x);
    let eighths = is_large.select(x.lt(0.0).select(4.0.like(x), 0.0), 2.0);
    combine(eighths, is_large.select(2.0.like(x), -1.0).flipped_by(x.sign()), angle)
}

/// The angle of the point `(across, up)`, where both are positive and their sum and quotient are safe to compute. It is given as for
/// [`combine`].
fn first_quadrant<'c>(up: Expr<'c>, across: Expr<'c>) -> (Expr<'c>, Expr<'c>, Pair<'c>) {
    let is_steep = up.gt(across);
    let (a, b) = (up.unless(is_steep, across), across.unless(is_steep, up));
    // Beyond π/8, the point is turned back by π/4.
    let turns = a.gt(b * (std::f64::consts::SQRT_2 - 1.0)).select(1.0.like(a), 0.0);
    let t = Pair::ordered_sum(b * -turns, a).over(Pair::ordered_sum(b, a * turns));
    let z = t.value() * t.value();
    let angle = t.plus_small(t.value() * z * z.polynomial(&ATAN));
    (turns.unless(is_steep, 2.0 - turns), is_steep.select((-1.0).like(a), 1.0), angle)
}

pub(super) fn atan(x: Expr) -> Expr {
    let (eighths, factor, angle) = first_quadrant(x.abs().at_most(two_to(64)), 1.0.like(x));
    combine(eighths, factor, angle).flipped_by(x.sign())
}

pub(super) fn atan2<'c>(y: Expr<'c>, x: Expr<'c>) -> Expr<'c> {
    let (up, across, limit) = (y.abs(), x.abs(), x.by_type(40, 400));
    let larger = up.at_least(across);
    let is_extreme = larger.lt(two_to(-limit)) | larger.gt(two_to(limit));
    let [up, across] = is_extreme.then_else(|| rescaled(up, across, larger, limit), [up, across]);
    let (eighths, factor, angle) = first_quadrant(up, across);
    let is_left = x.sign().ne(0);
    let result = combine(eighths.unless(is_left, 4.0 - eighths), factor.flipped_by(x.sign()), angle);
    // So small an angle equals its tangent. That may be subnormal, where pairs are not exact.
    let is_tiny = up.lt(across * x.by_type(1e-5, 1e-9)) & !is_left;
    is_tiny.then_else(|| [y.abs() / x.abs().unless(x.eq(0.0), 1.0)], [result])[0].flipped_by(y.sign())
}

/// A point in the same direction that is of moderate size, also for the origin and for infinities.
fn rescaled<'c>(up: Expr<'c>, across: Expr<'c>, larger: Expr<'c>, limit: i64) -> [Expr<'c>; 2] {
    let scale = larger.gt(1.0).select(two_to(-limit).like(up), two_to(2 * limit));
    let is_infinite = larger.eq(f64::INFINITY);
    let rescale =
        |side: Expr<'c>| (side * scale).unless(is_infinite, side.eq(f64::INFINITY).select(1.0.like(side), side * 0.0));
    [rescale(up), rescale(across).unless(larger.eq(0.0) & across.eq(0.0), 1.0)]
}
