//! What an atomic instruction does, how it is ordered, and which threads it concerns.

use crate::{Math, Type};

/// What an atomic instruction stores in place of the value that it reads.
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
pub enum AtomicKind {
    /// `atomic_add`
    #[strum(serialize = "atomic_add")]
    Add,
    /// `atomic_min`
    #[strum(serialize = "atomic_min")]
    Min,
    /// `atomic_max`
    #[strum(serialize = "atomic_max")]
    Max,
    /// `atomic_umin`
    #[strum(serialize = "atomic_umin")]
    Umin,
    /// `atomic_umax`
    #[strum(serialize = "atomic_umax")]
    Umax,
    /// `atomic_and`
    #[strum(serialize = "atomic_and")]
    And,
    /// `atomic_or`
    #[strum(serialize = "atomic_or")]
    Or,
    /// `atomic_xor`
    #[strum(serialize = "atomic_xor")]
    Xor,
    /// `atomic_xchg`
    #[strum(serialize = "atomic_xchg")]
    Exchange,
    /// `atomic_cas`
    #[strum(serialize = "atomic_cas")]
    CompareExchange,
}

impl AtomicKind {
    /// The instruction that combines the old value with the operand, unless the operand simply replaces it.
    pub fn combiner(self, ty: Type) -> Option<Math> {
        Some(match self {
            AtomicKind::Add if ty.is_float() => Math::Fadd,
            AtomicKind::Add => Math::Add,
            AtomicKind::Min if ty.is_float() => Math::Fmin,
            AtomicKind::Max if ty.is_float() => Math::Fmax,
            AtomicKind::Min => Math::Smin,
            AtomicKind::Max => Math::Smax,
            AtomicKind::Umin => Math::Umin,
            AtomicKind::Umax => Math::Umax,
            AtomicKind::And => Math::And,
            AtomicKind::Or => Math::Or,
            AtomicKind::Xor => Math::Xor,
            AtomicKind::Exchange | AtomicKind::CompareExchange => return None,
        })
    }
}

/// How an atomic orders the accesses around it, as in C.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Ordering {
    /// `relaxed`
    #[default]
    Relaxed,
    /// `acquire`
    Acquire,
    /// `release`
    Release,
    /// `acq_rel`
    #[strum(serialize = "acq_rel")]
    AcquireRelease,
    /// `seq_cst`
    #[strum(serialize = "seq_cst")]
    Sequential,
}

impl Ordering {
    /// Whether later accesses stay after it.
    pub fn acquires(self) -> bool {
        !matches!(self, Ordering::Relaxed | Ordering::Release)
    }

    /// Whether earlier accesses stay before it.
    pub fn releases(self) -> bool {
        !matches!(self, Ordering::Relaxed | Ordering::Acquire)
    }
}

/// The threads among which an atomic is one.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// `block`
    Block,
    /// `device`
    #[default]
    Device,
    /// `system`
    System,
}

/// An atomic instruction that reads, changes and writes one scalar.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Atomic {
    /// The change.
    pub kind: AtomicKind,
    /// How it orders other accesses.
    pub ordering: Ordering,
    /// The threads for which it is indivisible.
    pub scope: Scope,
}
