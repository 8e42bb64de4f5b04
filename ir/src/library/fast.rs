//! The approximations of the table `@math.fast`, for `f32`.
//!
//! GPUs have instructions for the five basic ones, and the formulas here serve every other machine. The rest are written in terms of
//! those five.

use super::code::Expr;
use super::coefficients::{FAST_EXP2, FAST_LOG2, FAST_SIN, HALF_PI_TWO_PIECES};
use super::log::of_any;
use std::f64::consts::FRAC_1_PI;

pub(super) fn exp2(x: Expr) -> Expr {
    let x = x.at_least(-127.0).at_most(128.0);
    let (n, biased) = x.nearest(x.bias());
    (x - n).polynomial(&FAST_EXP2) * (biased << x.fraction_bits()).float()
}

pub(super) fn log2(x: Expr) -> Expr {
    of_any(x, |k, f| k + f * f.polynomial(&FAST_LOG2))
}

/// `(-1)^n sin(x - quarters × π/2)`, where `n` is the low bit of `parity`.
fn reflected_sine<'c>(x: Expr<'c>, quarters: Expr<'c>, parity: Expr<'c>) -> Expr<'c> {
    let [high, low] = x.numbers(&HALF_PI_TWO_PIECES);
    let r = (x - quarters * high) - quarters * low;
    (r * (r * r).polynomial(&FAST_SIN)).flipped_by(parity << 31)
}

pub(super) fn sin(x: Expr) -> Expr {
    let (n, parity) = (x * FRAC_1_PI).nearest(0);
    reflected_sine(x, n * 2.0, parity)
}

pub(super) fn cos(x: Expr) -> Expr {
    let (n, parity) = (x * FRAC_1_PI + 0.5).nearest(0);
    reflected_sine(x, n * 2.0 - 1.0, parity)
}
