//! `f16` and `bf16`. Each result is computed as an `f64` and rounded once.
//!
//! The `half` crate drops an `f64`'s low bits before it rounds, so it would not agree with the hardware.

use crate::{Math, Type};

/// The bits of the fraction, and the exponent's bias.
fn format(ty: Type) -> (u32, i32) {
    if ty == Type::F16 { (10, 15) } else { (7, 127) }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Exact, a NaN's payload included.
pub(crate) fn widen(ty: Type, bits: u64) -> f64 {
    let (width, bias) = format(ty);
    let (exponent, fraction) = (((bits & 0x7fff) >> width) as i32, bits & ((1 << width) - 1));
    let magnitude = match exponent {
        0 => fraction as f64 * power_of_two(1 - bias - width as i32),
        _ if exponent == 2 * bias + 1 => f64::from_bits(f64::INFINITY.to_bits() | fraction << (52 - width)),
        _ => (fraction | 1 << width) as f64 * power_of_two(exponent - bias - width as i32),
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}

/// To nearest, and to even on a tie. A NaN keeps the top of its payload.
pub(crate) fn narrow(ty: Type, value: f64) -> u64 {
    let (width, bias) = format(ty);
    let (sign, infinity) = (value.to_bits() >> 63 << 15, (2 * bias as u64 + 1) << width);
    if value.is_nan() {
        return sign | infinity | (value.to_bits() >> (52 - width) & ((1 << width) - 1)).max(1);
    }
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - bias, bias);
    let steps = (value.abs() * power_of_two(width as i32 - exponent)).round_ties_even() as u64;
    // The leading one, and a carry out of the fraction, add to the exponent.
    sign | steps.saturating_add(((exponent + bias - 1) as u64) << width).min(infinity)
}

/// Moves an inexact result to the neighbour whose last bit is set, so that rounding it again is like rounding once.
fn to_odd(rounded: f64, error: f64) -> f64 {
    match rounded.to_bits() & 1 {
        0 if error > 0.0 => rounded.next_up(),
        0 if error < 0.0 => rounded.next_down(),
        _ => rounded,
    }
}

pub(crate) fn from_integer(ty: Type, number: i128) -> u64 {
    narrow(ty, to_odd(number as f64, (number - number as f64 as i128) as f64))
}

#[inline(never)]
pub(crate) fn apply(math: Math, ty: Type, args: [u64; 3]) -> u64 {
    let [a, b, c] = args.map(|bits| widen(ty, bits));
    if math == Math::Fma {
        // The product is exact, and this is Knuth's exact error of a sum.
        let (product, sum) = (a * b, a * b + c);
        let addend = sum - product;
        return ty.float_bits(to_odd(sum, (product - (sum - addend)) + (c - addend)));
    }
    match math.apply(Type::F64, Type::F64, [a, b, c].map(f64::to_bits)).unwrap_or(0) {
        truth if math.is_comparison() => truth,
        wide => ty.float_bits(f64::from_bits(wide)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_survives_widening_and_every_tie_goes_to_even() {
        for (ty, bits) in [Type::F16, Type::BF16].into_iter().flat_map(|ty| (0..=0xffff).map(move |bits| (ty, bits))) {
            let (value, next) = (widen(ty, bits), widen(ty, bits + 1));
            assert_eq!(narrow(ty, value), bits);
            if bits < 0x8000 && value.is_finite() && next.is_finite() {
                let tie = value.midpoint(next);
                let rounded = [tie.next_down(), tie, tie.next_up()].map(|near| narrow(ty, near));
                assert_eq!(rounded, [bits, bits + (bits & 1), bits + 1]);
            }
        }
    }

    #[test]
    fn known_values_and_overflow() {
        assert_eq!(
            [1.0, 65519.0, 65520.0, 1e300].map(|value| narrow(Type::F16, value)),
            [0x3c00, 0x7bff, 0x7c00, 0x7c00]
        );
        assert_eq!(narrow(Type::BF16, -2.0), 0xc000);
    }

    #[test]
    fn nothing_rounds_twice() {
        assert_eq!(widen(Type::BF16, from_integer(Type::BF16, (257 << 54) + 1)), (258u64 << 54) as f64);
        let args = [7.0, 37.0, -1e-30].map(|value| narrow(Type::BF16, value));
        assert_eq!(widen(Type::BF16, apply(Math::Fma, Type::BF16, args)), 258.0);
    }
}
