//! How each kernel of the `cpu` device is to run.

use irc_ir::{FuncId, Layout, Loc};

/// Which threads of a block are the lanes of one vector.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Mapping {
    /// Neighbours along x, in a block whose rows are a multiple of the width.
    WholeRows,
    /// The same, but the last vector of a row may lack some lanes.
    Rows,
    /// Neighbours in the order that warps follow, which may span rows. The last vector of the block may lack some lanes.
    Linear,
}

/// One form of a kernel, for the launches whose blocks suit it.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    /// It runs one vector, whose first lane's ids `thread_id` gives, and after the `barriers` pass one block.
    pub function: FuncId,
    pub width: u32,
    pub mapping: Mapping,
    /// The memory in which each vector keeps its values across barriers.
    pub frame: Layout,
}

/// How a kernel runs.
pub(super) struct Plan {
    /// A launch takes the first that suits it. There are none for a kernel that runs as fibers.
    pub variants: Vec<Variant>,
}

/// Why a kernel does not get a faster form.
pub(super) struct Obstacle {
    /// It completes a sentence that starts with "it".
    pub reason: String,
    pub loc: Loc,
}

impl Obstacle {
    pub fn new(reason: impl Into<String>, loc: Loc) -> Self {
        Self { reason: reason.into(), loc }
    }
}
