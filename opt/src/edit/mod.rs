//! Edits that several passes share. They know nothing of effects, options or the driver.

mod blocks;
mod emitter;
mod module;
mod promote;
mod splice;

pub(crate) use blocks::{
    block_on, copy_block, copyable_blocks, demote, jump, new_slot, place_slots, preheader, split_edges, store,
};
pub(crate) use emitter::{Emitter, can_extract, is_number};
pub use module::collect_garbage;
pub(crate) use module::{Bindings, bind_parameters, is_private, keep_only, kept};
pub use promote::promote_slots_of;
pub(crate) use promote::{promote_and_split_slots, promote_whole_slots, repair_ssa};
pub use splice::splice;
