//! The optimizer.
//!
//! Its modules are layers. Each uses only those that are listed before it.
//!
//! | layer | holds |
//! |---|---|
//! | `pass`, `own_pass`, `rules`, `records`, `options` | What a user asks for, and the account that the optimizer gives |
//! | `analyses`, `edit`, `evaluation` | Cached analyses, edits of a body, and running calls at compile time |
//! | `protocol` | What a pass is, and what it is given to work with |
//! | `queries`, `cleanup` | Questions that several passes ask, and the cleanup that follows every pass |
//! | `driver` | Running a pass: cleanup, verification, timing, recording and scheduling |
//! | `egraph`, `host_device` | The machinery behind two families of passes |
//! | `passes` | One file for each pass, and the table of all passes |
//! | `handlers`, `prepare`, `pipeline`, `why_not`, `optimize` | The order in which the passes run, and what comes before and after them |

mod analyses;
mod cleanup;
mod driver;
mod edit;
mod egraph;
mod evaluation;
mod handlers;
mod host_device;
mod optimize;
mod options;
mod own_pass;
mod pass;
mod passes;
mod pipeline;
mod prepare;
mod protocol;
mod queries;
pub mod records;
pub mod rules;
mod why_not;

/// The edits that legalization shares with the optimizer.
pub mod editing {
    pub use crate::edit::{collect_garbage, promote_slots_of, splice};
}

pub use handlers::lower_handlers;
pub use optimize::{Optimized, optimize};
pub use options::{Costs, EvalMode, Extraction, Level, OptOptions, Progress};
pub use own_pass::{FunctionEditor, Node, OwnPass, Point};
pub use pass::Pass;
pub use prepare::{AsWritten, prepare};
pub use records::{Record, Remark, RemarkKind, Topic, Watch};
pub use rules::RuleSet;
