//! The state of the vectorizer while it works on one kernel. The other files here add its methods.

use super::row_walks::RowWalk;
use crate::legalize::build::Builder;
use crate::legalize::plan::Mapping;
use crate::legalize::unit::Unit;
use irc_analysis::{StepId, Uniformity, Waiting};
use irc_ir::{Block, Body, Loc, OrderedMap, OrderedSet, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Vectorizer<'v> {
    pub unit: &'v Unit<'v>,
    /// The scalar kernel, which is called the source here.
    pub source: &'v Body,
    pub uniformity: &'v Uniformity<'v>,
    pub width: u32,
    pub mapping: Mapping,
    pub uses: irc_ir::Arena<Value, u32>,
    pub b: Builder,
    /// The block that holds the variables.
    pub home: Block,
    /// The kernel's hidden parameter, in the source.
    pub record: Value,
    pub variables: FxHashMap<Variable, Value>,
    /// The vectorized form of each source value, within the current step.
    pub local: FxHashMap<Value, Value>,
    /// The vectorized form of the values that are the same for the whole block.
    pub invariant: FxHashMap<Value, Value>,
    /// The block of the source that is being vectorized.
    pub current: Block,
    /// The mask of the active lanes, or `None` if all are active.
    pub mask: Option<Value>,
    pub copies: OrderedMap<StepId, MaskedCopy>,
    /// The output block for each step in each copy. Those from index `written` on have not been filled yet.
    pub blocks: OrderedMap<(Version, StepId), Block>,
    pub slow: OrderedSet<(Loc, String)>,
    /// The source's parameters that are known to be the starts of buffers from `device_alloc`.
    pub allocations: FxHashSet<Value>,
    /// The loads that are read in transposed tiles.
    pub tiled: FxHashMap<Value, RowWalk>,
    /// The type of a tile's stack slot.
    pub tile: Type,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    /// A value of the source.
    Of(Value),
    /// The arguments that edges have passed so far to a block parameter.
    Incoming(Value),
    /// The lanes that wait at a step.
    Mask(StepId),
    /// How many vectors are left in the tile of a load.
    Unread(Value),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Version {
    Unmasked,
    /// A masked copy, which ends at this step.
    Masked(StepId),
}

pub(super) struct MaskedCopy {
    pub waiting: FxHashMap<StepId, Waiting>,
    /// The steps that may be reached with no lane waiting at them.
    pub may_be_empty: FxHashSet<StepId>,
}
