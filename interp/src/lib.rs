//! The interpreter. One machine runs whole programs, evaluates calls for the optimizer, and tests overlays.
//!
//! Each function is compiled, when first called, to code for a register machine. A scalar takes one register, a pointer
//! two (its address and the allocation it was derived from), and an aggregate those of its scalars.

mod code;
mod compile;
mod evaluate;
mod execute;
mod kernel;
mod library;
mod machine;
mod memory;
mod operations;
mod overlays;
mod print;
mod run;
mod stop;
mod throws;
mod values;
mod watch;

pub use evaluate::{Evaluation, Evaluator, ExternMeaning, Scalar};
pub use library::{Environment, ReadFile};
pub use machine::Limits;
pub use overlays::check_overlays;
pub use run::{Ending, RunReport, run, run_with};
pub use stop::{KernelFailure, Rival, StackEntry, Stop, StopKind, ThreadName};
