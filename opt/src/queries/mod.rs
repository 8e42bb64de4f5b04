//! Questions that several passes ask, and whose answers depend on the effects of callees.

mod accesses;
mod checks;
mod cost;
mod globals;
mod loops;
mod safety;

pub(crate) use accesses::MemoryAccesses;
pub(crate) use checks::{Check, checks};
pub(crate) use cost::{body_costs_at_most, inst_costs_at_most};
pub(crate) use globals::{Addresses, GlobalUsage, addresses};
pub(crate) use loops::{may_change, own_blocks, writers};
pub(crate) use safety::{always_continues, is_removable, is_speculatable};
