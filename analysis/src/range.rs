//! What is known of an integer: some of its bits, and bounds on it as an unsigned and as a signed number.

use irc_ir::{Flags, Math, Type};

/// A set of values of one integer type. The range does not store the type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Range {
    /// The bits known to be zero, within the type's width.
    pub zeros: u64,
    /// The bits known to be one.
    pub ones: u64,
    /// The least value, read as unsigned.
    pub umin: u64,
    /// The greatest value, read as unsigned.
    pub umax: u64,
    /// The least value, read as signed.
    pub smin: i64,
    /// The greatest value, read as signed.
    pub smax: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub const BOTH: [Sign; 2] = [Sign::Signed, Sign::Unsigned];

    pub fn no_wrap(self) -> Flags {
        if self == Sign::Signed { Flags::NSW } else { Flags::NUW }
    }

    pub fn less(self) -> Math {
        if self == Sign::Signed { Math::Slt } else { Math::Ult }
    }

    pub fn at_most(self) -> Math {
        if self == Sign::Signed { Math::Sle } else { Math::Ule }
    }

    /// The least and greatest number of the type.
    pub fn limits(self, ty: Type) -> (i128, i128) {
        Range::full(ty).bounds(self)
    }
}

/// The ways in which two integers may be ordered, as signed and as unsigned numbers at once.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Order(u8);

impl Order {
    pub const ANY: Order = Order(0b11111);
    const EQUAL: u8 = 0b00001;
    const SIGNED_LESS: u8 = 0b00110;
    const UNSIGNED_LESS: u8 = 0b01010;

    /// The orders in which a comparison holds.
    pub fn of(comparison: Math) -> Order {
        match comparison {
            Math::Eq => Order(Self::EQUAL),
            Math::Slt => Order(Self::SIGNED_LESS),
            Math::Sle => Order(Self::SIGNED_LESS | Self::EQUAL),
            Math::Ult => Order(Self::UNSIGNED_LESS),
            Math::Ule => Order(Self::UNSIGNED_LESS | Self::EQUAL),
            _ => comparison.negated().map_or(Self::ANY, |negated| Order(Self::ANY.0 ^ Self::of(negated).0)),
        }
    }

    pub fn and(self, other: Order) -> Order {
        Order(self.0 & other.0)
    }

    pub fn swapped(self) -> Order {
        Order(self.0 & Self::EQUAL | (self.0 >> 1).reverse_bits() >> 3)
    }

    pub fn implies(self, comparison: Math) -> bool {
        self.and(Self::of(comparison)) == self
    }

    pub fn decides(self, comparison: Math) -> Option<bool> {
        if self.and(Self::of(comparison)).0 == 0 { Some(false) } else { self.implies(comparison).then_some(true) }
    }
}

/// All bits up to the highest that is set.
fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

fn low_bits(count: u32) -> u64 {
    1u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}

impl Range {
    /// Every value of the type.
    #[inline]
    pub fn full(ty: Type) -> Range {
        let smax = (ty.mask() >> 1) as i64;
        Range { zeros: 0, ones: 0, umin: 0, umax: ty.mask(), smin: !smax, smax }
    }

    /// One value.
    #[inline]
    pub fn exactly(ty: Type, bits: u64) -> Range {
        let signed = ty.signed(bits);
        Range { zeros: !bits & ty.mask(), ones: bits, umin: bits, umax: bits, smin: signed, smax: signed }
    }

    /// The one value in the range, if it has only one.
    #[inline]
    pub fn constant(&self) -> Option<u64> {
        (self.umin == self.umax).then_some(self.umin)
    }

    /// Whether a value fits the known bits and both intervals.
    pub fn contains(&self, ty: Type, bits: u64) -> bool {
        (self.umin..=self.umax).contains(&bits)
            && (self.smin..=self.smax).contains(&ty.signed(bits))
            && bits & self.zeros == 0
            && bits & self.ones == self.ones
    }

    pub(crate) fn bounds(&self, sign: Sign) -> (i128, i128) {
        if sign == Sign::Signed { (self.smin.into(), self.smax.into()) } else { (self.umin.into(), self.umax.into()) }
    }

    /// Narrows one interval to these bounds. [`Self::tightened`] then updates the other parts.
    pub(crate) fn clamped(mut self, sign: Sign, (low, high): (i128, i128)) -> Range {
        let (least, greatest) = self.bounds(sign);
        let (low, high) = (low.max(least), high.min(greatest));
        match sign {
            _ if low > high => {}
            Sign::Signed => (self.smin, self.smax) = (low as i64, high as i64),
            Sign::Unsigned => (self.umin, self.umax) = (low as u64, high as u64),
        }
        self
    }

    /// Lets each part of the range sharpen the others. Parts that contradict each other mean dead code.
    pub(crate) fn tightened(mut self, ty: Type) -> Range {
        let (mask, sign) = (ty.mask(), ty.sign_bit());
        let (least, greatest) = (self.ones, !self.zeros & mask);
        self.umin = self.umin.max(least);
        self.umax = self.umax.min(greatest);
        self.smin = self.smin.max(ty.signed(least | greatest & sign));
        self.smax = self.smax.min(ty.signed(greatest & !sign | least & sign));
        if (self.umin ^ self.umax) & sign == 0 {
            (self.smin, self.smax) = (self.smin.max(ty.signed(self.umin)), self.smax.min(ty.signed(self.umax)));
        }
        if (self.smin < 0) == (self.smax < 0) {
            (self.umin, self.umax) = (self.umin.max(self.smin as u64 & mask), self.umax.min(self.smax as u64 & mask));
        }
        let shared = !smear(self.umin ^ self.umax) & mask;
        (self.zeros, self.ones) = (self.zeros | shared & !self.umin, self.ones | shared & self.umin);
        if self.umin > self.umax || self.smin > self.smax || self.zeros & self.ones != 0 {
            Range::full(ty)
        } else {
            self
        }
    }

    /// Every value from the least of this range to the greatest of `last`, in signed or in unsigned order.
    pub(crate) fn up_to(&self, ty: Type, last: &Range, is_signed: bool) -> Range {
        let sign = if is_signed { Sign::Signed } else { Sign::Unsigned };
        Range::full(ty).clamped(sign, (self.bounds(sign).0, last.bounds(sign).1)).tightened(ty)
    }

    /// A range that holds every value of either.
    pub fn union(&self, other: &Range) -> Range {
        Range {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            smin: self.smin.min(other.smin),
            smax: self.smax.max(other.smax),
        }
    }

    /// A range that holds every value that both do.
    pub fn intersection(&self, ty: Type, other: &Range) -> Range {
        let bits = Range { zeros: self.zeros | other.zeros, ones: self.ones | other.ones, ..*self };
        Sign::BOTH.into_iter().fold(bits, |range, sign| range.clamped(sign, other.bounds(sign))).tightened(ty)
    }

    /// The part of the range for which `self comparison other` can hold.
    pub(crate) fn assuming(&self, ty: Type, comparison: Math, other: &Range) -> Range {
        let narrow = |range: Range, sign: Sign| {
            let ((low, high), (least, greatest)) = (other.bounds(sign), range.bounds(sign));
            let (order, only) = (Order::of(comparison), (low == high).then_some(low));
            let (below, above) = (order.implies(sign.at_most()), order.swapped().implies(sign.at_most()));
            let strict = i128::from(order.implies(Math::Ne));
            let low = if above { low + strict } else { least + strict * i128::from(only == Some(least)) };
            let high = if below { high - strict } else { greatest - strict * i128::from(only == Some(greatest)) };
            range.clamped(sign, (low, high))
        };
        if comparison == Math::Eq && other.constant().is_some_and(|bits| self.contains(ty, bits)) {
            *other
        } else if comparison == Math::Eq {
            self.intersection(ty, other)
        } else {
            Sign::BOTH.into_iter().fold(*self, narrow).tightened(ty)
        }
    }

    pub(crate) fn order(&self, other: &Range) -> Order {
        let mut order = Order::ANY;
        for sign in Sign::BOTH {
            let ((low, high), (other_low, other_high)) = (self.bounds(sign), other.bounds(sign));
            let below = |high: i128, low: i128| match high.cmp(&low) {
                std::cmp::Ordering::Less => Order::of(sign.less()),
                std::cmp::Ordering::Equal => Order::of(sign.at_most()),
                std::cmp::Ordering::Greater => Order::ANY,
            };
            order = order.and(below(high, other_low)).and(below(other_high, low).swapped());
        }
        if self.zeros & other.ones != 0 || self.ones & other.zeros != 0 {
            order = order.and(Order::of(Math::Ne));
        }
        // Numbers of one sign are in the same order either way, and numbers of different signs in the opposite.
        let agree = Order(0b10011);
        match (self.smin >= 0, self.smax < 0, other.smin >= 0, other.smax < 0) {
            (true, _, true, _) | (_, true, _, true) => order.and(agree),
            (true, ..) => order.and(Order(0b11011)),
            (_, _, true, _) => order.and(Order(0b10111)),
            _ => order,
        }
    }

    /// The bounds of an operation on unlimited integers.
    fn exact_bounds(math: Math, sign: Sign, a: &Range, b: &Range) -> (i128, i128) {
        let ((a_low, a_high), (b_low, b_high)) = (a.bounds(sign), b.bounds(sign));
        let corners = |b_low: i128, b_high: i128| {
            let products =
                [(a_low, b_low), (a_low, b_high), (a_high, b_low), (a_high, b_high)].map(|(a, b)| a.saturating_mul(b));
            (products.into_iter().fold(i128::MAX, i128::min), products.into_iter().fold(i128::MIN, i128::max))
        };
        match math {
            Math::Add => (a_low + b_low, a_high + b_high),
            Math::Sub => (a_low - b_high, a_high - b_low),
            Math::Mul => corners(b_low, b_high),
            _ => corners(1 << b.umin.min(63), 1 << b.umax.min(63)),
        }
    }

    /// Which of `nsw` and `nuw` hold for an `add`, `sub` or `mul` of any operands in these ranges.
    pub fn no_wrap(math: Math, ty: Type, a: &Range, b: &Range) -> Flags {
        let fits = |sign: &Sign| {
            let ((low, high), (least, greatest)) = (Self::exact_bounds(math, *sign, a, b), sign.limits(ty));
            least <= low && high <= greatest
        };
        Sign::BOTH.into_iter().filter(fits).map(Sign::no_wrap).collect()
    }

    /// Whether a division can throw, or with `unchecked` be undefined, for operands in these ranges.
    pub fn division_may_fail(math: Math, flags: Flags, ty: Type, a: &Range, b: &Range) -> bool {
        let overflows = math == Math::Sdiv || (math == Math::Srem && flags.contains(Flags::UNCHECKED));
        b.contains(ty, 0) || (overflows && b.contains(ty, ty.mask()) && a.contains(ty, ty.sign_bit()))
    }

    /// Like [`Range::of`], but takes the operands and a function that gives the range of each.
    #[inline]
    pub fn of_operands<T>(
        math: Math,
        flags: Flags,
        from: Type,
        to: Type,
        operands: &[T],
        range: impl Fn(&T) -> Range,
    ) -> Range {
        match operands {
            [a] => Self::of(math, flags, from, to, &[range(a)]),
            [a, b] => Self::of(math, flags, from, to, &[range(a), range(b)]),
            [a, b, c] => Self::of(math, flags, from, to, &[range(a), range(b), range(c)]),
            _ => Self::full(to),
        }
    }

    /// The range of an instruction's result. `from` is the type of its first operand, and `to` that of the result.
    pub fn of(math: Math, flags: Flags, from: Type, to: Type, args: &[Range]) -> Range {
        let (a, b) = (&args[0], &args[args.len().min(2) - 1]);
        if math == Math::Select {
            return a.constant().map_or_else(|| args[1].union(&args[2]), |chosen| args[2 - chosen as usize]);
        }
        if !from.is_int_or_bool() || !to.is_int_or_bool() {
            return Range::full(to);
        }
        if let (Some(a), Some(b)) = (a.constant(), b.constant()) {
            return math.apply(from, to, [a, b, 0]).map_or(Range::full(to), |bits| Range::exactly(to, bits));
        }
        if math.is_comparison() {
            return a.order(b).decides(math).map_or(Range::full(to), |holds| Range::exactly(to, holds.into()));
        }
        if let Some((arithmetic, flag)) = math.overflowing() {
            let sign = if flag == Flags::NSW { Sign::Signed } else { Sign::Unsigned };
            let ((low, high), (least, greatest)) = (Self::exact_bounds(arithmetic, sign, a, b), sign.limits(from));
            let (never, always) = (least <= low && high <= greatest, high < least || low > greatest);
            return if never || always { Range::exactly(to, always.into()) } else { Range::full(to) };
        }
        let width = u64::from(from.bits());
        let count = match b.constant() {
            Some(count) => Range::exactly(from, count % width),
            None if b.umax < width => *b,
            None => Range::full(from).clamped(Sign::Unsigned, (0, (width - 1).into())),
        };
        let b = if math.is_shift() { &count } else { b };
        let (zeros, ones) = Self::known_bits(math, from, to, a, b);
        let range = Range { zeros: zeros & to.mask(), ones: ones & to.mask(), ..Range::full(to) };
        Self::bounded(range, math, flags, from, to, a, b).tightened(to)
    }

    fn known_bits(math: Math, from: Type, to: Type, a: &Range, b: &Range) -> (u64, u64) {
        let sum = |b_zeros: u64, b_ones: u64, carry: u64| {
            let greatest = (!a.zeros).wrapping_add(!b_zeros).wrapping_add(carry);
            let least = a.ones.wrapping_add(b_ones).wrapping_add(carry);
            let carries = !(greatest ^ a.zeros ^ b_zeros) | (least ^ a.ones ^ b_ones);
            let known = (a.zeros | a.ones) & (b_zeros | b_ones) & carries;
            (!greatest & known, least & known)
        };
        let extended = |bits: u64| from.signed(bits);
        match (math, b.constant()) {
            (Math::And, _) => (a.zeros | b.zeros, a.ones & b.ones),
            (Math::Or, _) => (a.zeros & b.zeros, a.ones | b.ones),
            (Math::Xor, _) => (a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros),
            (Math::Add, _) => sum(b.zeros, b.ones, 0),
            (Math::Sub, _) => sum(b.ones, b.zeros, 1),
            (Math::Mul, _) => (low_bits(a.zeros.trailing_ones() + b.zeros.trailing_ones()), 0),
            (Math::Shl, Some(count)) => (a.zeros << count | low_bits(count as u32), a.ones << count),
            (Math::Shl, None) => (low_bits(a.zeros.trailing_ones() + b.umin as u32), 0),
            (Math::Lshr, Some(count)) => (a.zeros >> count | !(to.mask() >> count), a.ones >> count),
            (Math::Ashr, Some(count)) => ((extended(a.zeros) >> count) as u64, (extended(a.ones) >> count) as u64),
            (Math::Zext, _) => (a.zeros | !from.mask(), a.ones),
            (Math::Sext, _) => (extended(a.zeros) as u64, extended(a.ones) as u64),
            (Math::Trunc | Math::Bitcast, _) => (a.zeros, a.ones),
            _ => (0, 0),
        }
    }

    fn bounded(range: Range, math: Math, flags: Flags, from: Type, to: Type, a: &Range, b: &Range) -> Range {
        let unsigned = |low: u64, high: u64| range.clamped(Sign::Unsigned, (low.into(), high.into()));
        let signed = |low: i64, high: i64| range.clamped(Sign::Signed, (low.into(), high.into()));
        match math {
            Math::Add | Math::Sub | Math::Mul | Math::Shl | Math::Trunc => {
                Sign::BOTH.into_iter().fold(range, |range, sign| {
                    let (low, high) =
                        if math == Math::Trunc { a.bounds(sign) } else { Self::exact_bounds(math, sign, a, b) };
                    // If both ends wrap equally often, so does everything between them.
                    let wraps = |number: i128| number.saturating_sub(sign.limits(to).0) >> to.bits();
                    match wraps(low) {
                        _ if flags.contains(sign.no_wrap()) => range.clamped(sign, (low, high)),
                        times if times == wraps(high) && high < i128::MAX / 2 => {
                            range.clamped(sign, (low - (times << to.bits()), high - (times << to.bits())))
                        }
                        _ => range,
                    }
                })
            }
            Math::And => unsigned(0, a.umax.min(b.umax)),
            Math::Or => unsigned(a.umin.max(b.umin), u64::MAX),
            Math::Umin => unsigned(a.umin.min(b.umin), a.umax.min(b.umax)),
            Math::Umax => unsigned(a.umin.max(b.umin), a.umax.max(b.umax)),
            Math::Smin => signed(a.smin.min(b.smin), a.smax.min(b.smax)),
            Math::Smax => signed(a.smin.max(b.smin), a.smax.max(b.smax)),
            Math::Lshr => unsigned(a.umin >> b.umax, a.umax >> b.umin),
            Math::Ashr => signed((a.smin >> b.umin).min(a.smin >> b.umax), (a.smax >> b.umin).max(a.smax >> b.umax)),
            Math::Udiv => unsigned(a.umin / b.umax.max(1), a.umax / b.umin.max(1)),
            Math::Urem => unsigned(0, a.umax.min(b.umax.saturating_sub(1))),
            Math::Sdiv if b.smin > 0 => {
                signed((a.smin / b.smin).min(a.smin / b.smax), (a.smax / b.smin).max(a.smax / b.smax))
            }
            Math::Srem => {
                let largest = b.smin.unsigned_abs().max(b.smax.unsigned_abs()).saturating_sub(1) as i64;
                signed(a.smin.clamp(-largest, 0), a.smax.clamp(0, largest))
            }
            Math::Popcnt | Math::Clz | Math::Ctz => {
                unsigned(0, u64::from(from.bits()) - u64::from(math != Math::Popcnt && a.umin > 0))
            }
            Math::UmulHigh => {
                let high = |a: u64, b: u64| ((u128::from(a) * u128::from(b)) >> to.bits()) as u64;
                unsigned(high(a.umin, b.umin), high(a.umax, b.umax))
            }
            Math::SmulHigh => {
                let (low, high) = Self::exact_bounds(Math::Mul, Sign::Signed, a, b);
                range.clamped(Sign::Signed, (low >> to.bits(), high >> to.bits()))
            }
            Math::Zext => unsigned(a.umin, a.umax),
            Math::Sext => signed(a.smin, a.smax),
            _ => range,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use irc_ir::Keyword;
    use irc_ir::Shape;

    fn sample(random: &mut fastrand::Rng, ty: Type) -> u64 {
        let near = [0, ty.sign_bit(), 1 << random.u32(..ty.bits()), random.u64(..)][random.usize(..4)];
        near.wrapping_add(random.i64(-3..=3) as u64) & ty.mask()
    }

    /// A few values, and the least range that has them all.
    fn cluster(random: &mut fastrand::Rng, ty: Type) -> (Vec<u64>, Range) {
        let centre = sample(random, ty);
        let member =
            |_| if random.bool() { sample(random, ty) } else { centre.wrapping_add(random.u64(..9)) & ty.mask() };
        let values: Vec<u64> = (0..3).map(member).take(1 + centre as usize % 3).collect();
        let range = values.iter().map(|&bits| Range::exactly(ty, bits)).reduce(|a, b| a.union(&b)).unwrap();
        (values, range)
    }

    #[test]
    fn every_result_lies_in_the_computed_range() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..400_000 {
            let (math, from) = (Math::ALL[random.usize(..Math::ALL.len())], Type::INTS[random.usize(..4)]);
            let to = match math.shape() {
                Shape::Int(_) | Shape::Bitwise => from,
                Shape::Equality | Shape::IntCompare | Shape::IntTest => Type::BOOL,
                _ => Type::INTS[random.usize(..4)],
            };
            if matches!(
                math.shape(),
                Shape::Float(_) | Shape::Real(_) | Shape::Single(_) | Shape::FloatCompare | Shape::Select
            ) || (math.shape() == Shape::Cast && !math.casts(from, to))
            {
                continue;
            }
            let flags = Flags::from_bits_truncate(random.u16(..)) & math.allowed_flags();
            let ((xs, a), (ys, b)) = (cluster(&mut random, from), cluster(&mut random, from));
            let range = Range::of(math, flags, from, to, &[a, b][..math.arity()]);
            for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                let defined = math.broken_flags(flags, from, to, [x, y, 0]).is_empty();
                let Some(bits) = math.apply(from, to, [x, y, 0]).filter(|_| defined) else { continue };
                assert!(range.contains(to, bits), "{math} {flags:?} {from:?} of {x} and {y} is not in {range:?}");
                if math.is_comparison() && bits == 1 {
                    assert!(a.assuming(from, math, &b).contains(from, x), "{x} {math} {y} was ruled out");
                    assert_ne!(b.order(&a).swapped().decides(math), Some(false), "{x} {math} {y}");
                }
            }
        }
    }
}
