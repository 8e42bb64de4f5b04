//! The named effects. Each is a guarantee, so the empty set is the safe assumption.

use crate::Keyword;
use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

/// One guarantee about a call.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[derive(serde::Serialize)]
#[serde(into = "&'static str")]
#[non_exhaustive]
pub enum Effect {
    /// Equal arguments give the same ending and an identical result. Says nothing of what is written.
    Consistent,
    /// Nothing that outlives the call is changed. Says nothing of what is read.
    EffectFree,
    /// The same, on every path that returns.
    EffectFreeOnReturn,
    /// It never throws. It may still run forever.
    Nothrow,
    /// It returns or throws.
    Terminates,
}

/// A set of [`Effect`]s.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct EffectSet(u8);

impl EffectSet {
    /// No guarantee at all.
    pub const NONE: Self = Self(0);
    /// Every effect.
    pub const TOTAL: Self = Self((1 << Effect::ALL.len()) - 1);

    /// Whether the effect is a member.
    pub fn has(self, effect: Effect) -> bool {
        self.includes(effect.into())
    }

    /// Whether every member of `other` is one of this set.
    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it guarantees nothing.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members, in the order in which [`Effect`] declares them.
    pub fn iter(self) -> impl Iterator<Item = Effect> {
        Effect::ALL.iter().copied().filter(move |&effect| self.has(effect))
    }

    /// Adds what the members imply.
    pub fn closed(self) -> Self {
        if self.has(Effect::EffectFree) { self | Effect::EffectFreeOnReturn } else { self }
    }
}

impl From<Effect> for EffectSet {
    fn from(effect: Effect) -> Self {
        Self(1 << effect as u8)
    }
}

impl FromIterator<Effect> for EffectSet {
    fn from_iter<I: IntoIterator<Item = Effect>>(effects: I) -> Self {
        effects.into_iter().fold(Self::NONE, |set, effect| set | effect)
    }
}

impl<T: Into<EffectSet>> BitOr<T> for EffectSet {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<EffectSet>> BitOr<T> for Effect {
    type Output = EffectSet;

    fn bitor(self, other: T) -> EffectSet {
        other.into() | self
    }
}

impl BitAnd for EffectSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl<T: Into<EffectSet>> Sub<T> for EffectSet {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

/// The shortest attributes that mean this set.
impl fmt::Display for EffectSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.closed() == Self::TOTAL {
            return f.write_str("total");
        }
        let shown = if self.has(Effect::EffectFree) { *self - Effect::EffectFreeOnReturn } else { *self };
        f.write_str(&shown.iter().map(Effect::word).collect::<Vec<_>>().join(" "))
    }
}
