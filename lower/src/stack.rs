//! How much stack code may need.

use crate::layout::is_large;
use irc_analysis::CallGraph;
use irc_ir::{FuncId, Inst, Module, Op};

/// Code that takes no more stack than this runs without a guard against overflow.
pub(crate) const UNGUARDED_BYTES: u64 = 16 << 10;
/// The stack that recursive code leaves free for what it calls in the C library. See [`LowerOptions::probe_ahead`].
///
/// [`LowerOptions::probe_ahead`]: crate::LowerOptions::probe_ahead
pub(crate) const HEADROOM_BYTES: u64 = 32 << 10;
/// The assumed size of a frame apart from its slots.
const FRAME_BYTES: u64 = 64;

/// An estimate of a function's frame. Any large value but a parameter may get a slot, and so may any object.
pub(crate) fn frame_bytes(module: &Module, id: FuncId) -> u64 {
    let (body, types) = (&module.functions[id].body, &module.types);
    let bytes = |inst: &Inst| match inst.op {
        Op::Alloca(ty, align) => types.size(ty) + u64::from(align),
        Op::New => types.contents(inst.ty).size,
        _ if is_large(types, inst.ty) => types.size(inst.ty),
        _ => 0,
    };
    let values = body.values.iter().filter(|(value, inst)| inst.op != Op::Param || !body.params().contains(value));
    values.map(|(_, inst)| bytes(inst)).fold(FRAME_BYTES, u64::saturating_add)
}

/// Whether these functions may recurse or have large frames. An indirect call counts as recursion, which may also go
/// through C code.
pub(crate) fn may_overflow(module: &Module, graph: &CallGraph, functions: impl Iterator<Item = FuncId>) -> bool {
    let mut total = 0;
    functions.filter(|&id| !module.functions[id].is_extern()).any(|id| {
        total = frame_bytes(module, id).saturating_add(total);
        total > UNGUARDED_BYTES || may_recurse(graph, id)
    })
}

pub(crate) fn may_recurse(graph: &CallGraph, id: FuncId) -> bool {
    graph.is_recursive(id) || graph.address_taken[id]
}
