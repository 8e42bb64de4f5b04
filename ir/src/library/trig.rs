//! The sine, the cosine and the tangent. An `f32` is computed as an `f64`, with shorter polynomials.

use super::code::{Expr, Operand};
use super::coefficients::{COS, MINUS_ONE_SIXTH, SIN, SIN_FIFTH, SINGLE_COS, SINGLE_SIN};
use super::pair::Pair;
use super::reduction::{reduce_double, reduce_single};
use crate::Type;

/// The quadrant of `|x|`, and the sine and the cosine of what is left, all with 64 bits.
fn both(x: Expr) -> [Expr; 3] {
    if x.ty == Type::F32 {
        let (quadrant, r) = reduce_single(x.abs());
        let z = r * r;
        return [quadrant, r * z.polynomial(&SINGLE_SIN), z.polynomial(&SINGLE_COS)];
    }
    let (quadrant, Pair { high: r, low }) = reduce_double(x.abs());
    let z = r * r;
    let start = Pair::ordered_sum(1.0.like(z), z * -0.5);
    // The low part of the argument enters through the derivatives.
    let sine = r + (r * z * z.polynomial(&SIN) + low * start.high);
    [quadrant, sine, start.plus_small(z * z * z.polynomial(&COS) - r * low).value()]
}

/// The sine of `|x|` plus so many quarter turns.
fn turned(x: Expr, quarters: u64) -> Expr {
    let [quadrant, sine, cosine] = both(x);
    let quadrant = quadrant + quarters;
    sine.unless((quadrant & 1).ne(0), cosine).flipped_by((quadrant & 2) << 62).to(x.ty)
}

pub(super) fn sin(x: Expr) -> Expr {
    turned(x, 0).flipped_by(x.sign())
}

pub(super) fn cos(x: Expr) -> Expr {
    turned(x, 1)
}

/// In an odd quadrant, it is minus the cosine over the sine.
pub(super) fn tan(x: Expr) -> Expr {
    let (quadrant, quotient) = if x.ty == Type::F32 { single_quotient(x) } else { double_quotient(x) };
    quotient.flipped_by(quadrant << 63).to(x.ty).flipped_by(x.sign())
}

fn single_quotient(x: Expr) -> (Expr, Expr) {
    let [quadrant, sine, cosine] = both(x);
    let is_odd = (quadrant & 1).ne(0);
    (quadrant, sine.unless(is_odd, cosine) / cosine.unless(is_odd, sine))
}

/// The errors of the sine and the cosine would add up, so the second term of each series is computed as a pair.
fn double_quotient(x: Expr) -> (Expr, Expr) {
    let (quadrant, r) = reduce_double(x.abs());
    let (r, is_odd) = (r.shortened(), (quadrant & 1).ne(0));
    let square = r.times(r);
    let z = square.value();
    let cubic = Pair::constant(&MINUS_ONE_SIXTH, x).times(square.shortened()).shortened().times(r);
    let sine = cubic.plus_small(r.value() * z * z * z.polynomial(&SIN_FIFTH)).plus_large(r.high).plus_small(r.low);
    let cosine = square.scaled(-0.5).plus_small(z * z * z.polynomial(&COS)).plus_large(1.0);
    (quadrant, sine.unless(is_odd, cosine).over(cosine.unless(is_odd, sine)).value())
}
