//! Analyses, none of which changes what a module means: which method a call reaches, what a function may do, which
//! values a variable may take, and which accesses may alias.

mod alias;
mod call_graph;
mod effects;
mod escape;
mod facts;
mod loops;
mod range;
mod resolve;
mod termination;
mod uniformity;

pub use alias::{Access, Aliasing, Location, Overlap};
pub use call_graph::{CallGraph, Mentions, address_taken, reachable, reachable_from_mentions};
pub use effects::{
    Cause, Memory, Promises, Reason, Step, Summaries, Summary, Weakened, broken_promises, weaken_promises,
};
pub use escape::{Escapes, local_objects};
pub use facts::{Facts, LaunchSizes};
pub use loops::{Loop, LoopId, Loops};
pub use range::Range;
pub use resolve::{
    Bindings, Call, Exploration, InstanceKey, Item, ItemId, Reached, ResolveOptions, Tables, explore, lint_overlays,
    resolve, resolve_entry, resolve_on, resolve_overlays,
};
pub use termination::terminates;
pub use uniformity::{Extension, Group, Schedule, Step as ScheduleStep, StepId, Uniformity, Variation, Waiting};
