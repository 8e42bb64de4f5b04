//! How much stack code may need.

use crate::convention::is_large;
use irc_analysis::CallGraph;
use irc_ir::{FuncId, Inst, Module, Op};

/// The stack that code may take without anyone watching for an overflow.
pub(crate) const UNGUARDED_BYTES: u64 = 16 << 10;
/// The stack that recursive code leaves free for what it calls in the C library. See [`LowerOptions::probe_ahead`].
///
/// [`LowerOptions::probe_ahead`]: crate::LowerOptions::probe_ahead
pub(crate) const HEADROOM_BYTES: u64 = 32 << 10;
/// What a frame is taken to need beside its slots.
const FRAME_BYTES: u64 = 64;

/// The bytes of the stack slot that an instruction has, or may get for a large value.
pub(crate) fn slot_size(module: &Module, inst: &Inst) -> u64 {
    match inst.op {
        Op::Alloca(ty, _) => module.types.size(ty),
        Op::Call(_) | Op::CallIndirect(_) | Op::Make if is_large(&module.types, inst.ty) => module.types.size(inst.ty),
        _ => 0,
    }
}

/// An estimate of a function's frame.
pub(crate) fn frame_bytes(module: &Module, id: FuncId) -> u64 {
    let more = |inst: &Inst| match inst.op {
        Op::Alloca(_, align) => align.into(),
        // A large value that is loaded may have to be copied.
        Op::Load if is_large(&module.types, inst.ty) => module.types.size(inst.ty),
        _ => 0,
    };
    let body = &module.functions[id].body;
    body.insts()
        .map(|value| slot_size(module, &body[value]) + more(&body[value]))
        .fold(FRAME_BYTES, u64::saturating_add)
}

/// Whether these functions may call each other to any depth, or have large frames. An address may lead to recursion,
/// through C code too.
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
