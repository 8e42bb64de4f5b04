//! The small steps that most functions share: a float's format, powers of two, signs and polynomials.

use super::code::{Expr, Operand, Table};
use crate::Type;

/// 2 to the power of `exponent`, which must be that of a normal `f64`.
pub(super) fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The format of a float.
impl<'c> Expr<'c> {
    /// The first number for an `f32`, and the second for an `f64`.
    pub fn by_type<T>(self, single: T, double: T) -> T {
        if self.ty == Type::F32 { single } else { double }
    }

    /// The number of bits of the significand that are stored.
    pub fn fraction_bits(self) -> u64 {
        self.by_type(23, 52)
    }

    pub fn bias(self) -> u64 {
        self.by_type(127, 1023)
    }

    /// The least power of two from which all floats are whole numbers.
    pub fn least_whole(self) -> f64 {
        two_to(self.fraction_bits() as i64)
    }

    pub fn least_normal(self) -> f64 {
        two_to(1 - self.bias() as i64)
    }

    pub fn numbers<const N: usize>(self, table: &Table) -> [f64; N] {
        std::array::from_fn(|at| self.by_type(table.single, table.double)[at])
    }
}

impl<'c> Expr<'c> {
    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// The sign bit, as an integer in which no other bit is set.
    pub fn sign(self) -> Self {
        self.bits() & self.ty.sign_bit()
    }

    /// Negates the float where `sign` has its top bit set. It must have no other.
    pub fn flipped_by(self, sign: Self) -> Self {
        (self.bits() ^ sign).float()
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        (self.abs().bits() | other.sign()).float()
    }

    /// Keeps so many leading bits of the significand.
    pub fn leading(self, count: u64) -> Self {
        (self.bits() & (u64::MAX << (self.fraction_bits() + 1 - count))).float()
    }

    /// Keeps the leading half of the significand, so that the product of two such numbers is exact.
    pub fn head(self) -> Self {
        self.leading(self.by_type(12, 26))
    }

    /// Rounds a small number to the nearest whole `n`. Also gives an integer whose low bits are `n + offset`.
    ///
    /// A sum this large has no bits left for a fraction, so the addition itself rounds.
    pub fn nearest(self, offset: u64) -> (Self, Self) {
        let shifter = 1.5 * self.least_whole() + offset as f64;
        let shifted = self + shifter;
        (shifted - shifter, shifted.bits())
    }

    /// 2 to the power of this whole number, which must give a normal float.
    pub fn power_of_two(self) -> Self {
        (self.nearest(self.bias()).1 << self.fraction_bits()).float()
    }

    /// Converts an integer that fits the fraction of the float of its width. Few processors can convert vectors of `i64`s, but all
    /// can do this.
    pub fn small_to_float(self) -> Self {
        let (least_whole, ty) = if self.ty == Type::I32 { (two_to(23), Type::F32) } else { (two_to(52), Type::F64) };
        (self | ty.float_bits(least_whole)).float() - least_whole
    }

    /// The polynomial with these coefficients, lowest first.
    ///
    /// The constant term is added last, for accuracy. The rest go by Estrin's scheme, in which few operations wait for each other.
    pub fn polynomial(self, table: &Table) -> Self {
        let coefficients = self.by_type(table.single, table.double);
        let mut terms: Vec<Self> = coefficients[1..].iter().map(|number| number.like(self)).collect();
        let mut power = self;
        while terms.len() > 1 {
            terms = terms.chunks(2).map(|two| two.get(1).map_or(two[0], |&high| two[0] + high * power)).collect();
            power = if terms.len() > 1 { power * power } else { power };
        }
        coefficients[0] + self * terms[0]
    }
}
