//! The state of the vectorizer while it works on one kernel. The other files here add its methods.

use crate::legalize::build::Builder;
use crate::legalize::plan::Mapping;
use crate::legalize::unit::Unit;
use irc_analysis::{StepId, Uniformity, Waiting};
use irc_ir::{Block, Body, Loc, OrderedMap, OrderedSet, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Vectorizer<'v> {
    pub unit: &'v Unit<'v>,
    /// The kernel as it runs for one thread.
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
    /// What stands for the source's values in the step in hand.
    pub local: FxHashMap<Value, Value>,
    /// The same for those that the whole block shares.
    pub invariant: FxHashMap<Value, Value>,
    /// The block of the source that is being vectorized.
    pub current: Block,
    /// The lanes that run it, unless all do.
    pub mask: Option<Value>,
    pub copies: OrderedMap<StepId, MaskedCopy>,
    /// The block for each step in each copy. Those from `written` on are yet to be filled.
    pub blocks: OrderedMap<(Version, StepId), Block>,
    pub slow: OrderedSet<(Loc, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    /// A value of the source.
    Of(Value),
    /// What edges have brought so far to a parameter of a block.
    Incoming(Value),
    /// The lanes that wait at a step.
    Mask(StepId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Version {
    Unmasked,
    /// It ends at this step.
    Masked(StepId),
}

pub(super) struct MaskedCopy {
    pub waiting: FxHashMap<StepId, Waiting>,
    /// The steps that may be reached with no lane waiting at them.
    pub may_be_empty: FxHashSet<StepId>,
}
