//! Argument reduction for the trigonometric functions: writes a positive `x` as `n π/2 + r`, with `|r| ≤ π/4`.
//!
//! A small `x` subtracts `n` times each of several pieces of π/2 (Cody and Waite). A large one is multiplied, as an integer, by just
//! those bits of 2/π that affect the product modulo 4 (Payne and Hanek).

use super::code::{Expr, Operand};
use super::coefficients::{HALF_PI_PIECES, HALF_PI_SHORT, HALF_PI_TWO_PIECES, TWO_OVER_PI};
use super::exact::high_product;
use super::float::two_to;
use super::pair::Pair;
use crate::Type;
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

/// Below this, `n` has at most 20 bits, and its products with the 33-bit pieces of π/2 are exact.
const LARGE: f64 = 1048576.0;

/// Gives an integer whose two low bits are those of `n`, and `r`, for an `f64`.
pub(super) fn reduce_double(x: Expr) -> (Expr, Pair) {
    let ((n, quadrant), pieces) = ((x * FRAC_2_PI).nearest(0), x.numbers::<4>(&HALF_PI_PIECES));
    let second = Pair::ordered_sum(x - n * pieces[0], n * -pieces[1]);
    let r = Pair::ordered_sum(second.high, n * -pieces[2]).plus_small(second.low - n * pieces[3]);
    let [quadrant, high, low] = x.ge(LARGE).then_else(|| reduce_large_double(x), [quadrant, r.high, r.low]);
    (quadrant, Pair { high, low })
}

/// The same for an `f32`. Both results have 64 bits.
pub(super) fn reduce_single(x: Expr) -> (Expr, Expr) {
    let x = x.to(Type::F64);
    let ((n, quadrant), [high, low]) = ((x * FRAC_2_PI).nearest(0), x.numbers(&HALF_PI_TWO_PIECES));
    let [quadrant, r] = x.ge(LARGE).then_else(|| reduce_large_single(x), [quadrant, (x - n * high) - n * low]);
    (quadrant, r)
}

/// The significand of an `f64`, as a whole number.
fn significand(x: Expr) -> Expr {
    (x.bits() & ((1 << 52) - 1)) | 1 << 52
}

/// `N` words of the bits of 2/π, starting with the one whose product with the last place of `x` is 2.
///
/// `dropped` low bits of the significand do not count. `x` is below `2^(64 × 2^levels - 10)`. The words are picked by a tree of
/// selects, which needs no memory and is faster on vectors than a gather.
fn window<const N: usize>(x: Expr, dropped: u64, levels: u32) -> [Expr; N] {
    let position = (x.bits() >> 52) - (1013 - dropped);
    let known = TWO_OVER_PI.iter().take(N + (1 << levels));
    let mut words: Vec<Expr> = known.map(|word| word.like(position)).collect();
    for step in (0..levels).rev().map(|level| 1 << level) {
        let skips = (position & (64 * step as u64)).ne(0);
        let moved = |at: usize| words.get(at + step).map_or(words[at], |&later| words[at].unless(skips, later));
        words = (0..N + step).map(moved).collect();
    }
    let shift = position & 63;
    std::array::from_fn(|at| (words[at] << shift) | ((words[at + 1] >> 1) >> (63 - shift)))
}

/// Splits the top word of a product modulo 4 into the nearest quadrant and the fraction's top bits, which are offset by a half.
fn round_to_quadrant(top: Expr) -> (Expr, Expr) {
    let rounded = top + (1 << 61);
    (rounded >> 62, rounded << 2)
}

fn reduce_large_double(x: Expr) -> [Expr; 3] {
    let (m, [first, second, third]) = (significand(x), window(x, 0, 5));
    let carried = high_product(m, third);
    let middle = m * second + carried;
    let top = m * first + high_product(m, second) + middle.lt(carried).to(Type::I64);
    let (quadrant, fraction) = round_to_quadrant(top);
    let (fraction, rest) = (fraction | (middle >> 62), middle << 2);

    let piece = |bits, exponent| Expr::small_to_float(bits) * two_to(exponent);
    let leading = piece(fraction >> 22, -42) - 0.5;
    let next = piece(((fraction & ((1 << 22) - 1)) << 22) | (rest >> 42), -86);
    let sum = Pair::ordered_sum(leading, next).plus_small(piece(rest & ((1 << 42) - 1), -128));
    let r = Pair::constant(&HALF_PI_SHORT, x).times(sum.normalized().shortened()).normalized();
    [quadrant, r.high + nan_if_infinite(x), r.low]
}

#[expect(clippy::eq_op, reason = "the difference is zero only for a finite number")]
fn nan_if_infinite(x: Expr) -> Expr {
    x - x
}

fn reduce_large_single(x: Expr) -> [Expr; 2] {
    let (m, [first, second]) = (significand(x) >> 29, window(x, 29, 2));
    let (quadrant, fraction) = round_to_quadrant(m * first + ((m * (second >> 32)) >> 32));
    let leading = (fraction >> 32).small_to_float() * two_to(-32) - 0.5;
    let turns = leading + (fraction & 0xffff_ffff).small_to_float() * two_to(-64);
    [quadrant, turns * FRAC_PI_2 + nan_if_infinite(x)]
}
