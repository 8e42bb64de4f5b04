//! The limit on the stack of a GPU's thread.

use super::chain;
use super::split::Split;
use crate::layout::is_large;
use irc_ir::{Code, Diagnostic, FuncId, Op, SideTables, Symbol, Value};

const MOST_ERRORS: usize = 50;

/// An error for each root whose slots, with those of the calls below it, exceed the limit. A recursion counts once.
pub(super) fn too_large(split: &Split) -> Vec<Diagnostic> {
    let (module, Some(limit)) = (split.module, split.target.stack_limit()) else { return Vec::new() };
    // Only what certainly takes stack counts, so that nothing is refused which might fit.
    let size = |id: FuncId, value: Value| {
        let (inst, types) = (&module.functions[id].body[value], &module.types);
        match inst.op {
            Op::Alloca(ty, _) => types.size(ty),
            Op::New => types.contents(inst.ty).size,
            Op::Call(_) | Op::CallIndirect(_) | Op::Make if is_large(types, inst.ty) => types.size(inst.ty),
            _ => 0,
        }
    };
    // The bytes of the deepest chain of calls from each function, and the largest slot on it.
    let mut deepest = module.functions.table((0u64, None::<(u64, FuncId, Value)>));
    for &id in split.graph.components.iter().flatten() {
        let slots = || module.functions[id].body.insts().map(|value| (size(id, value), id, value));
        let below = split.graph.callees[id].iter().map(|&callee| deepest[callee]).max().unwrap_or_default();
        deepest[id] = (slots().map(|slot| slot.0).fold(below.0, u64::saturating_add), slots().max().max(below.1));
    }
    let roots = split.device.functions.iter().filter(|&&id| module.functions[id].kernel || module.is_root(id));
    let refuse = |&root: &FuncId| {
        let (total, (bytes, id, slot)) = (deepest[root].0, deepest[root].1.filter(|_| deepest[root].0 > limit)?);
        let action =
            format!("needs {total} bytes of stack in each thread, but the limit on {} is {limit}", split.target);
        let (reach, loc) = (split.reach_of(root), module.functions[id].body[slot].loc);
        let error = chain::report(module, &reach, Code::Limit, (Symbol::Function(id), loc), &action);
        Some(error.note(format!("its largest slot has {bytes} bytes; keep so much in memory from `device_alloc`")))
    };
    roots.filter_map(refuse).take(MOST_ERRORS).collect()
}
