//! Bounds on floats, as far as they decide a comparison or bound a conversion to an integer.
//!
//! They come from what the math library returns, and from the arithmetic between that and the use:
//!
//! ```text
//! %s = call @math.sin(%x)       // -1 to 1, or NaN
//! %t = fmul %s, 3.0             // -3 to 3, or NaN
//! %i: i64 = fptosi %t           // -3 to 3
//! ```

use super::Facts;
use crate::Range;
use irc_ir::{Block, Flags, Inst, Math, Value};
use std::f64::consts::{FRAC_PI_2, PI};

/// How many instructions back the bounds are looked for.
const DEPTH: u32 = 5;
const INFINITY: f64 = f64::INFINITY;

/// The least and the greatest value of a float, if it is not NaN. Zeros of both signs count as equal.
#[derive(Clone, Copy)]
struct Bounds {
    low: f64,
    high: f64,
    may_be_nan: bool,
}

const UNKNOWN: Bounds = Bounds { low: -INFINITY, high: INFINITY, may_be_nan: true };

impl Bounds {
    fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }
}

impl Facts<'_> {
    /// The range of a comparison of floats, or of a float that is converted to an integer.
    pub(super) fn range_from_floats(&self, math: Math, inst: &Inst, block: Block) -> Option<Range> {
        let operand = |position: usize| self.bounds(inst.args[position], block, DEPTH);
        let (a, from) = (operand(0), self.body.ty(inst.args[0]));
        if let Math::Fptosi | Math::Fptoui = math {
            let convert =
                |bound| Some(Range::exactly(inst.ty, math.apply(from, inst.ty, [from.float_bits(bound), 0, 0])?));
            let between = convert(a.low)?.up_to(inst.ty, &convert(a.high)?, math == Math::Fptosi);
            return Some(if a.may_be_nan { between.union(&Range::exactly(inst.ty, 0)) } else { between });
        }
        let b = math.is_comparison().then(|| operand(1))?;
        let (a, b) = if let Math::Fgt | Math::Fge = math { (b, a) } else { (a, b) };
        let (is_below, is_above, are_numbers) = (a.high < b.low, a.low > b.high, !a.may_be_nan && !b.may_be_nan);
        let holds = match math {
            Math::Flt | Math::Fgt if a.low >= b.high => false,
            Math::Flt | Math::Fgt if is_below && are_numbers => true,
            Math::Fle | Math::Fge if is_above => false,
            Math::Fle | Math::Fge if a.high <= b.low && are_numbers => true,
            Math::Feq | Math::Fne if is_below || is_above => math == Math::Fne,
            _ => return None,
        };
        Some(Range::exactly(inst.ty, holds.into()))
    }

    fn bounds(&self, value: Value, block: Block, depth: u32) -> Bounds {
        let ty = self.body.ty(value);
        if let Some(number) = self.body.as_bits(value).map(|bits| ty.float(bits)) {
            return if number.is_nan() { UNKNOWN } else { Bounds { low: number, high: number, may_be_nan: false } };
        }
        let is_plain = depth > 0 && !self.body[value].flags.intersects(Flags::INEXACT);
        let Some((math, args)) = self.body.as_math(value).filter(|_| is_plain) else { return UNKNOWN };
        let from = self.body.ty(args[0]);
        // Rounding never reverses an order, so an operation that is monotonic on the reals is so on floats too.
        let apply = |a: u64, b: u64| ty.float(math.apply(from, ty, [a, b, 0]).unwrap_or(0));
        if let Math::Sitofp | Math::Uitofp = math {
            let range = self.range(args[0], block);
            let signed = [range.smin, range.smax].map(|bound| bound as u64 & from.mask());
            let [low, high] =
                if math == Math::Sitofp { signed } else { [range.umin, range.umax] }.map(|bits| apply(bits, 0));
            return Bounds { low, high, may_be_nan: false };
        }
        if !from.is_float() {
            return UNKNOWN;
        }
        let a = self.bounds(args[0], block, depth - 1);
        let at = |a: f64, b: f64| apply(from.float_bits(a), from.float_bits(b));
        let within = |low, high, is_defined: bool| Bounds { low, high, may_be_nan: a.may_be_nan || !is_defined };
        // A result is one of the two floats around the true value, so a bound that is no float needs a margin.
        let margin = |bound: f64| ty.float(ty.float_bits(bound * 1.000_001));
        let (is_unit, half_turn, quarter_turn) = (a.low >= -1.0 && a.high <= 1.0, margin(PI), margin(FRAC_PI_2));
        match math {
            Math::Exp | Math::Exp2 => within(0.0, if a.high <= 0.0 { 1.0 } else { INFINITY }, true),
            Math::Expm1 => within(-1.0, INFINITY, true),
            Math::Cosh => within(1.0, INFINITY, true),
            Math::Tanh | Math::Erf => within(-1.0, 1.0, true),
            Math::Sin | Math::Cos => within(-1.0, 1.0, a.is_finite()),
            Math::Atan => within(-quarter_turn, quarter_turn, true),
            Math::Asin => within(-quarter_turn, quarter_turn, is_unit),
            Math::Acos => within(0.0, half_turn, is_unit),
            Math::Atan2 => within(-half_turn, half_turn, false),
            Math::Hypot => within(0.0, INFINITY, false),
            Math::Log | Math::Log2 | Math::Log10 if a.low >= 1.0 => within(0.0, INFINITY, true),
            Math::Sqrt => within(0.0, at(a.high.max(0.0), 0.0), a.low >= 0.0),
            Math::Fabs => within(0.0, a.high.max(-a.low), true),
            Math::Fneg => within(-a.high, -a.low, true),
            Math::Floor | Math::Ceil | Math::Round | Math::Rint | Math::Ftrunc | Math::Fpext | Math::Fptrunc => {
                within(at(a.low, 0.0), at(a.high, 0.0), true)
            }
            Math::Fadd | Math::Fsub | Math::Fmul => {
                let b = self.bounds(args[1], block, depth - 1);
                let corners = [at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)];
                if corners.iter().any(|corner| corner.is_nan()) {
                    return UNKNOWN;
                }
                let is_defined = !b.may_be_nan && a.is_finite() && b.is_finite();
                within(
                    corners.into_iter().fold(INFINITY, f64::min),
                    corners.into_iter().fold(-INFINITY, f64::max),
                    is_defined,
                )
            }
            _ => UNKNOWN,
        }
    }
}
