//! The error function, in three ranges.

use super::code::{Expr, Operand};
use super::coefficients::{ERF_LARGE, ERF_MIDDLE, ERF_SMALL};
use super::exp::{exp_near_zero, reduce};
use super::pair::Pair;

pub(super) fn erf(x: Expr) -> Expr {
    let size = x.abs();
    let (is_small, is_large) = (size.lt(0.5), size.ge(1.25));
    let small = || [size + size * (size * size).polynomial(&ERF_SMALL)];
    // The line `11/32 + x/2` is close to the function here, and is exact as a pair.
    let line = || Pair::ordered_sum((11.0 / 32.0).like(x), size * 0.5);
    let middle = || [line().plus_small((size - 0.875).polynomial(&ERF_MIDDLE)).value()];
    // The polynomial is the logarithm of `1 - erf x`.
    let large = || {
        let (exponent, r) = reduce((size.at_most(x.by_type(4.0, 6.0)) - 1.25).polynomial(&ERF_LARGE));
        [1.0 - exponent.scale(exp_near_zero(r))]
    };
    let result =
        is_large.then_else(large, (!(is_small | is_large)).then_else(middle, is_small.then_else(small, [size])));
    result[0].flipped_by(x.sign())
}
