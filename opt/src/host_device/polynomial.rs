//! Polynomials over host values and thread ids, in which both sides' addresses and sizes can be compared.

use irc_ir::{Axis, Body, Flags, Math, ThreadQuery, Type, Value};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Atom {
    /// An `i64`, or the signed value of an `i32`.
    Host(Value),
    Id(ThreadQuery, Axis),
    /// How many rounds a grid-stride loop has made. The loop is known by the call that it is in, and by its counter.
    Rounds(usize, Value),
}

/// Each product of atoms with its coefficient, which is not zero. The arithmetic wraps, as that of an `i64` does.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Polynomial(BTreeMap<Vec<Atom>, u64>);

impl Polynomial {
    pub fn constant(bits: u64) -> Self {
        Self::collect([(Vec::new(), bits)])
    }

    pub fn atom(atom: Atom) -> Self {
        Self::collect([(vec![atom], 1)])
    }

    fn collect(terms: impl IntoIterator<Item = (Vec<Atom>, u64)>) -> Self {
        let mut sum = BTreeMap::<_, u64>::new();
        for (atoms, coefficient) in terms {
            let total = sum.entry(atoms).or_default();
            *total = total.wrapping_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Self(sum)
    }

    /// An `i64` of the host, or the signed value of an `i32`.
    pub fn of(body: &Body, value: Value) -> Self {
        Self::within(body, value, 5)
    }

    fn within(body: &Body, value: Value, depth: u32) -> Self {
        let ty = body.ty(value);
        let is_exact = ty == Type::I64 || body[value].flags.contains(Flags::NSW);
        let expanded = match body.as_math(value) {
            Some((Math::Shl, &[_, by])) if body.as_bits(by).is_none_or(|by| by >= ty.bits().into()) => None,
            Some((math @ (Math::Add | Math::Sub | Math::Mul | Math::Shl), &[a, b])) if depth > 0 && is_exact => {
                Self::apply(math, &Self::within(body, a, depth - 1), &Self::within(body, b, depth - 1))
            }
            Some((Math::Sext, &[narrow])) if body.ty(narrow) == Type::I32 => Some(Self::within(body, narrow, depth)),
            _ => body.as_bits(value).map(|bits| Self::constant(ty.signed(bits) as u64)),
        };
        expanded.filter(|_| [Type::I32, Type::I64].contains(&ty)).unwrap_or_else(|| Self::atom(Atom::Host(value)))
    }

    /// The result of an instruction on two `i64`s, if that is a small polynomial.
    pub fn apply(math: Math, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        const MOST_ATOMS: usize = 48;
        let result = match math {
            Math::Add => a.plus(b),
            Math::Sub => a.minus(b),
            Math::Mul => a.times(b),
            Math::Shl => a.scaled(1 << (b.as_constant()? % 64)),
            _ => return None,
        };
        (result.0.keys().map(Vec::len).sum::<usize>() <= MOST_ATOMS).then_some(result)
    }

    pub fn plus(&self, other: &Polynomial) -> Polynomial {
        Self::collect(self.0.clone().into_iter().chain(other.0.clone()))
    }

    pub fn minus(&self, other: &Polynomial) -> Polynomial {
        self.plus(&other.scaled(u64::MAX))
    }

    pub fn scaled(&self, factor: u64) -> Polynomial {
        self.times(&Self::constant(factor))
    }

    pub fn times(&self, other: &Polynomial) -> Polynomial {
        Self::collect(self.0.iter().flat_map(|(left, a)| {
            other.0.iter().map(move |(right, b)| {
                let mut atoms = [left.as_slice(), right].concat();
                atoms.sort_unstable();
                (atoms, a.wrapping_mul(*b))
            })
        }))
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    /// A constant that is neither negative nor so large that adding a few would wrap.
    pub fn as_size(&self) -> Option<u64> {
        self.as_constant().filter(|&size| size < 1 << 60)
    }

    /// The part that is the same in every thread.
    pub fn uniform_part(&self) -> Polynomial {
        let mut part = self.clone();
        part.0.retain(|atoms, _| atoms.iter().all(|atom| matches!(atom, Atom::Host(_))));
        part
    }

    pub fn rounds(&self) -> Option<Atom> {
        self.0.keys().flatten().copied().find(|atom| matches!(atom, Atom::Rounds(..)))
    }

    /// A bound on the sum, if each atom lies between zero and its own bound, and no coefficient is negative.
    pub fn most(&self, bound: impl Fn(Atom) -> Option<u64>) -> Option<u64> {
        self.0.iter().try_fold(0u64, |sum, (atoms, &coefficient)| {
            let coefficient = Some(coefficient).filter(|&it| it < 1 << 63)?;
            sum.checked_add(atoms.iter().try_fold(coefficient, |product, &atom| product.checked_mul(bound(atom)?))?)
        })
    }

    pub fn is_uniform(&self) -> bool {
        self.uniform_part() == *self
    }

    /// The constant that `unit` must be multiplied by to give this sum.
    pub fn multiple_of(&self, unit: &Polynomial) -> Option<u64> {
        self.coefficient_of(unit).filter(|&factor| unit.scaled(factor) == *self)
    }

    /// How often the first term of `unit` goes into the like term of this sum.
    pub fn coefficient_of(&self, unit: &Polynomial) -> Option<u64> {
        let (atoms, coefficient) = unit.0.first_key_value()?;
        Some(self.0.get(atoms)? / coefficient)
    }

    pub fn host_values(&self) -> impl Iterator<Item = Value> {
        self.0.keys().flatten().filter_map(|atom| if let Atom::Host(value) = atom { Some(*value) } else { None })
    }
}
