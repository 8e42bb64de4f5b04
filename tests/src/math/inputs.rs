//! Seeded arguments for the math library, most of them where mistakes are likely.

use fastrand::Rng;
use irc::{Math, Type};
use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};

/// The arguments at which some formula changes its way, or that C treats specially.
const EDGES: [f64; 24] = [
    0.0,
    0.5,
    1.0,
    1.25,
    2.0,
    3.0,
    6.0,
    10.0,
    20.0,
    SQRT_2,
    SQRT_2 - 1.0,
    88.722_839,
    89.415_99,
    103.972_08,
    128.0,
    150.0,
    709.782_712_893_384,
    710.475_860_073_944,
    745.133_219_101_941,
    1024.0,
    1075.0,
    1_048_576.0,
    f64::INFINITY,
    f64::NAN,
];

/// Of all `f64`s, this is the nearest to a multiple of π/2, relative to its last place (Muller).
fn worst_for_reduction() -> f64 {
    6_381_956_970_095_103.0 * 2f64.powi(797)
}

fn hard(random: &mut Rng, ty: Type) -> u64 {
    let precision = if ty == Type::F32 { 24 } else { 53 };
    let (fraction, whole) = (random.f64(), (random.u64(..) >> random.u32(24..64)) as f64);
    let (number, is_nudged) = match random.u8(..16) {
        0..3 => return random.u64(..) & ty.mask(),
        3..8 => (fraction * 2f64.powi(random.i32(-3..4)), false),
        8..10 => (fraction * 2f64.powi(random.i32(-precision..12)), false),
        10 => (1.0 + (fraction - 0.5) * 2f64.powi(-random.i32(0..precision)), false),
        11 => (whole * FRAC_PI_2 / 2.0, true),
        12 => (random.u32(..2200) as f64 * LN_2 / 2.0, true),
        13 => (whole / 2.0, true),
        14 if random.u8(..32) == 0 => (worst_for_reduction(), true),
        14 => (EDGES[random.usize(..EDGES.len())], true),
        // The least and the greatest numbers, and powers of two.
        _ => match random.u8(..3) {
            0 => (ty.float(random.u64(..1 << precision) >> random.u32(..precision as u32)), false),
            1 => (ty.float(ty.float_bits(f64::INFINITY) - random.u64(1..1 << (precision + 1))), false),
            _ => (ty.float(random.u64(..) & ty.float_bits(f64::INFINITY)), true),
        },
    };
    let nudge = if is_nudged && random.bool() { random.i64(-2..=2) } else { 0 };
    (ty.float_bits(number).wrapping_add_signed(nudge) ^ if random.u8(..3) == 0 { ty.sign_bit() } else { 0 }) & ty.mask()
}

/// The bits of two arguments. A function of one argument ignores the second.
pub fn hard_pair(random: &mut Rng, math: Math, ty: Type) -> [u64; 2] {
    let first = hard(random, ty);
    let (x, spread) = (ty.float(first), 2.0 * random.f64() - 1.0);
    let second = match (math, random.bool()) {
        // The power should be neither zero nor infinite, as it is for most pairs.
        (Math::Pow, true) => ty.float_bits(spread * if ty == Type::F32 { 105.0 } else { 750.0 } / x.abs().ln()),
        (_, true) => ty.float_bits(x * spread * 2f64.powi(random.i32(-3..30) * random.i32(-1..=1))),
        (_, false) => hard(random, ty),
    };
    // Elsewhere in irc a NaN's sign is unspecified, so `copysign` must not depend on it.
    [first, if ty.float(second).is_nan() { ty.float_bits(f64::NAN) } else { second }]
}
