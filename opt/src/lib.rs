//! The optimizer: the pass table, the e-graph and its rules, concrete evaluation, and remarks.

#![allow(missing_docs)]

mod boundary;
mod context;
mod edit;
mod egraph;
mod evaluation;
mod module;
mod options;
mod passes;
mod pipeline;
mod prepare;
mod remarks;
pub mod rules;

pub use options::{Costs, EvalMode, Extraction, Level, OptOptions};
pub use passes::Pass;
pub use pipeline::{Optimized, optimize};
pub use prepare::{AsWritten, prepare};
pub use remarks::{Remark, RemarkKind};
pub use rules::RuleSet;
