//! Where values and globals live: in registers or in memory, with what alignment, and in which address space.

use crate::target::Target;
use irc_ir::{Global, GlobalId, Layout, Module, Space, Storage, Type, Types};

/// The most scalars in an aggregate that is held in registers.
const MAX_SMALL_SCALARS: u64 = 16;

/// Whether values of this type live in memory, and are handled by address.
pub(crate) fn is_large(types: &Types, ty: Type) -> bool {
    types.is_aggregate(ty) && !ty.is_vector() && types.scalar_count(ty) > MAX_SMALL_SCALARS
}

pub(crate) fn global_layout(module: &Module, id: GlobalId) -> Layout {
    let (global, layout) = (&module.globals[id], module.types.layout(module.globals[id].ty));
    Layout { align: layout.align.max(global.align), ..layout }
}

/// LLVM's address space for a global on the device.
pub(crate) fn global_space(target: Target, global: &Global) -> u32 {
    match global.storage {
        Storage::Shared => target.space(Space::Shared),
        _ if global.constant && target.space(Space::Constant) != 0 => target.space(Space::Constant),
        _ => target.space(Space::Global),
    }
}
