//! Powers and roots.

use super::code::{Expr, Operand};
use super::coefficients::{CBRT, LN_2, ONE_TWELFTH, POW_EXP2, POW_LOG, POW_LOG2};
use super::exact::rint;
use super::exp::{clamped, expm1_near_zero, reduce};
use super::float::two_to;
use super::log::{decompose, decompose_unchecked, exactly, plus_multiple, ratio};
use super::pair::Pair;
use crate::Type;

pub(super) fn pow<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    // With an exponent this large, every base but 1 gives zero or infinity.
    let bounded = y.at_least(-two_to(70)).at_most(two_to(70));
    let magnitude = x.by_type(single_magnitude as fn(_, _) -> _, double_magnitude)(x.abs(), bounded);
    let is_special = (x.bits() - 1).ge(x.ty.float_bits(f64::INFINITY) - 1) | y.is_nan();
    is_special.then_else(|| [special_power(x, y, magnitude)], [magnitude])[0]
}

/// An `f64` has enough spare precision for `2^(y log2 x)`.
fn single_magnitude<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    let (k, f) = decompose_unchecked(x.to(Type::F64));
    let s = f / (2.0 + f);
    let z = (y.to(Type::F64) * (k + s * (s * s).polynomial(&POW_LOG2))).at_least(-160.0).at_most(160.0);
    let (n, biased) = z.nearest(z.bias());
    ((z - n).polynomial(&POW_EXP2) * (biased << z.fraction_bits()).float()).to(Type::F32)
}

/// `e^(y ln x)`. That product may be 745, so the logarithm needs 12 more bits than the result has.
fn double_magnitude<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    let (k, f) = decompose(x);
    let t = ratio(exactly(f));
    let square = t.times(t);
    let z = square.value();
    let factor = Pair::constant(&ONE_TWELFTH, x).times(square.shortened()).plus_small(z * z * z.polynomial(&POW_LOG));
    let series = t.times(factor.normalized().shortened()).plus_large(t.high).plus_small(t.low);
    let product = plus_multiple(series, k, &LN_2).shortened().times(Pair::split(y)).normalized();

    let bounded = clamped(product.high);
    let (exponent, r) = reduce(bounded);
    let r = r.plus_small(bounded.eq(product.high).select(product.low, 0.0));
    exponent.scale(expm1_near_zero(r).plus_large(1.0).value())
}

/// C's rules for a base that is negative, zero, infinite or NaN, and for an exponent that is NaN.
fn special_power<'c>(x: Expr<'c>, y: Expr<'c>, magnitude: Expr<'c>) -> Expr<'c> {
    let (is_zero, is_infinite) = (x.eq(0.0), x.abs().eq(f64::INFINITY));
    let extreme = (is_zero ^ y.lt(0.0)).select(0.0.like(x), f64::INFINITY);
    let magnitude = magnitude.unless(is_zero | is_infinite, extreme);
    let (is_whole, half) = (rint(y).eq(y), y * 0.5);
    let signed = magnitude.unless(is_whole & rint(half).ne(half), magnitude.with_sign_of(x));
    let is_undefined = x.is_nan() | y.is_nan() | (x.lt(0.0) & !is_infinite & !is_whole);
    signed.unless(is_undefined, f64::NAN).unless(y.eq(0.0) | x.eq(1.0), 1.0)
}

/// A first guess is cut so short that its cube is exact. The binomial series then corrects it.
pub(super) fn cbrt(x: Expr) -> Expr {
    let size = x.abs();
    let (k, f) = decompose(size);
    let third = (k * (1.0 / 3.0)).nearest(0).0;
    let left = k - third * 3.0;
    let reduced = (1.0 + f) * left.power_of_two();
    // This parabola gives the cube root of 2^left at -1, 0 and 1.
    let (down, up) = (0.793_700_525_984_1, 1.259_921_049_894_9);
    let factor = 1.0 + left * ((up - down) / 2.0 + left * ((up + down) / 2.0 - 1.0));
    let guess = (f.polynomial(&CBRT) * factor).leading(x.by_type(8, 17));
    let cube = guess * guess * guess;
    let d = (reduced - cube) / cube;
    let series = 1.0 / 3.0 + d * (-1.0 / 9.0 + d * (5.0 / 81.0 + d * (-10.0 / 243.0)));
    let root = ((guess + guess * d * series) * third.power_of_two()).flipped_by(x.sign());
    (size.gt(0.0) & size.lt(f64::INFINITY)).select(root, x)
}

/// The quotient of a root has been rounded twice, so one step of the binomial series corrects it.
pub(super) fn rsqrt(x: Expr) -> Expr {
    let rough = 1.0 / x.sqrt();
    let guess = rough.head();
    let halves = Pair::split(x).scaled(guess).normalized().shortened().scaled(guess);
    let d = (1.0 - halves.high) - halves.low;
    (rough.gt(0.0) & rough.lt(f64::INFINITY)).select(guess + guess * d * (0.5 + d * 0.375), rough)
}

pub(super) fn hypot<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    let (a, b) = (x.abs(), y.abs());
    let length = if x.ty == Type::F32 {
        let (a, b) = (a.to(Type::F64), b.to(Type::F64));
        (a * a + b * b).sqrt().to(Type::F32)
    } else {
        double_length(a, b)
    };
    length.unless(a.eq(f64::INFINITY) | b.eq(f64::INFINITY), f64::INFINITY)
}

/// Scales the operands so that the larger square neither overflows nor underflows, and sums the squares as pairs.
fn double_length<'c>(a: Expr<'c>, b: Expr<'c>) -> Expr<'c> {
    let (larger, smaller) = (a.unless(b.gt(a), b), b.unless(b.gt(a), a));
    let (is_huge, is_tiny) = (larger.gt(two_to(450)), larger.lt(two_to(-450)));
    let scale = |power: i64| 1.0.like(a).unless(is_huge, two_to(-power)).unless(is_tiny, two_to(power));
    let [first, second] = [larger, smaller].map(|side| Pair::split(side * scale(700))).map(|side| side.times(side));
    let sum = second.plus_large(first.high).plus_small(first.low);
    Pair::sqrt(sum.value(), sum.high, Some(sum.low)).value() * scale(-700)
}
