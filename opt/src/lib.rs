//! The optimizer: the pass table, the e-graph and its rules, concrete evaluation, and remarks.

mod boundary;
mod context;
mod driver;
mod edit;
mod egraph;
mod evaluation;
mod module;
mod options;
mod passes;
mod pipeline;
mod prepare;
pub mod records;
mod remarks;
pub mod rules;
mod schedule;
mod threads;
mod why_not;
mod work;

/// The changes to a module that legalization shares with the optimizer.
#[doc(hidden)]
pub mod editing {
    pub use crate::module::collect_garbage;
    pub use crate::passes::{promote_slots_of, splice};
}

pub use options::{Costs, EvalMode, Extraction, Level, OptOptions, Progress};
pub use passes::Pass;
pub use pipeline::{Optimized, optimize};
pub use prepare::{AsWritten, prepare};
pub use records::{Record, Topic, Watch};
pub use remarks::{Remark, RemarkKind};
pub use rules::RuleSet;
