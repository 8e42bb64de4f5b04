//! How each kernel of the `cpu` device is to run.

use irc_ir::{FuncId, Layout, Loc};

/// Which threads of a block are the lanes of one vector.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Mapping {
    /// Neighbours along x, in a block whose row length is a multiple of the vector width.
    WholeRows,
    /// Neighbours along x, where the last vector of a row may be partly empty.
    Rows,
    /// Neighbours in linear thread order, which may span rows. The last vector of the block may be partly empty.
    Linear,
}

/// One form of a kernel, for the launches whose blocks suit it.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    /// The function that runs one vector, in which `thread_id` gives the first lane's id. After the `barriers` pass it
    /// runs a whole block.
    pub function: FuncId,
    pub width: u32,
    pub mapping: Mapping,
    /// How many rows of the block it runs at once.
    pub rows: u32,
    /// The memory in which each vector keeps its values across barriers.
    pub frame: Layout,
}

/// How a kernel runs.
#[derive(Clone)]
pub(super) struct Plan {
    /// A launch takes the first variant that suits it. A kernel that runs as fibers has none.
    pub variants: Vec<Variant>,
    /// Into how many [slices](super::cpu::slices) each block is cut along x.
    pub slices: u64,
    /// Along how many axes, from x on, the variants loop over a block's threads. The runtime repeats them for the other axes.
    pub axes: usize,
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
