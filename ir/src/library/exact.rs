//! The functions whose results are exact: rounding to whole numbers, the remainder, and the upper half of a product.

use super::code::{Expr, Operand};
use crate::Type;

/// Applies a way of rounding to `|x|`, unless that is so large that it must be whole already.
fn round_with<'c>(x: Expr<'c>, round: impl FnOnce(Expr<'c>) -> Expr<'c>) -> Expr<'c> {
    x.unless(x.abs().lt(x.least_whole()), round(x.abs()).flipped_by(x.sign()))
}

fn to_even(size: Expr) -> Expr {
    (size + size.least_whole()) - size.least_whole()
}

fn down(size: Expr) -> Expr {
    let nearest = to_even(size);
    nearest.unless(nearest.gt(size), nearest - 1.0)
}

pub(super) fn rint(x: Expr) -> Expr {
    round_with(x, to_even)
}

pub(super) fn trunc(x: Expr) -> Expr {
    round_with(x, down)
}

/// It differs from rounding to even only where a tie has been rounded down.
pub(super) fn round(x: Expr) -> Expr {
    round_with(x, |size| {
        let nearest = to_even(size);
        nearest.unless((size - nearest).eq(0.5), nearest + 1.0)
    })
}

/// The significand as a whole number of 64 bits, and the biased exponent, which is 1 for a subnormal number.
fn integer_parts(size: Expr) -> (Expr, Expr) {
    let bits = size.bits().to(Type::I64);
    let exponent = (bits >> size.fraction_bits()).at_least(1);
    (bits - ((exponent - 1) << size.fraction_bits()), exponent)
}

/// Long division of the significands, by as many bits at a time as fit in 64.
pub(super) fn fmod<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    let (a, b) = (x.abs(), y.abs());
    let is_defined = a.lt(f64::INFINITY) & b.gt(0.0);
    let divides = is_defined & a.ge(b);
    let remainder = || {
        let ((dividend, high), (divisor, low)) = (integer_parts(a), integer_parts(b));
        // The lanes that need no division must not divide by zero, or loop.
        let (divisor, left) = (divisor.at_least(1), divides.select(high - low + 1, 0));
        // `left` is one more than the number of bits that are still to be brought down, until the last step has run.
        let step = |[remainder, left]: [Expr<'c>; 2]| {
            let bits = (left - 1).at_most(63 - x.fraction_bits());
            [(remainder << bits) % divisor, (left - bits).unless((left - 1).eq(bits), 0)]
        };
        let [remainder, _] = Expr::repeat([dividend, left], |[_, left]| left.ne(0), step);
        // The remainder counts last places of `y`, and may have one bit too many to convert at once.
        let narrow = |integer: Expr<'c>| integer.to(x.by_type(Type::I32, Type::I64));
        let whole = narrow(remainder >> 1).small_to_float() * 2.0 + narrow(remainder & 1).small_to_float();
        [(whole * (1.0 / x.least_whole()) * (narrow(low) << x.fraction_bits()).float()).flipped_by(x.sign())]
    };
    divides.then_else(remainder, [is_defined.select(x, f64::NAN.like(x))])[0]
}

/// The upper half of the unsigned product of two `i64`s, from products of their halves.
pub(super) fn high_product<'c>(a: Expr<'c>, b: Expr<'c>) -> Expr<'c> {
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|factor| (factor >> 32, factor & 0xffff_ffff));
    let first = a_high * b_low + ((a_low * b_low) >> 32);
    let second = a_low * b_high + (first & 0xffff_ffff);
    a_high * b_high + (first >> 32) + (second >> 32)
}

/// The same for signed factors. Reading a negative one as unsigned adds the other to the upper half.
pub(super) fn signed_high_product<'c>(a: Expr<'c>, b: Expr<'c>) -> Expr<'c> {
    high_product(a, b) - (a >> 63) * b - (b >> 63) * a
}

pub(super) fn signed_product_overflows<'c>(a: Expr<'c>, b: Expr<'c>) -> Expr<'c> {
    (signed_high_product(a, b) + ((a * b) >> 63)).ne(0)
}
