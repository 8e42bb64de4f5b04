//! The parts of the IR that the [builder](crate::builder) takes as arguments. The manual's reference defines each.
//!
//! A few enums are not `#[non_exhaustive]`: the instruction set ([`Op`], [`Math`](crate::Math) and the enums inside `Op`),
//! [`Host`](crate::Host), [`Abi`], [`Linkage`], [`Space`] and [`Storage`]. irc's own crates match on them without a wildcard, so
//! that a new variant cannot be compiled wrongly in silence. A release may still add variants, so match on them with one.

pub use irc_ir::{
    Abi, Atomic, AtomicKind, Attributes, Axis, Bound, Flags, FuncId, GlobalId, Inlining, Keyword, Layout, Linkage, Op,
    Ordering, Reduction, Scope, ShuffleKind, Side, Space, Storage, TableId, TableScope, ThreadQuery, Vote,
};
