//! Drops `noalias` from the parameters of functions that synchronize with other threads.
//!
//! In irc, `noalias` is only about the pointers of one thread. LLVM takes it to mean that no other thread writes the
//! memory during the call either, and would move accesses across barriers, fences and atomics.
//!
//! ```text
//! fn @f(%p: ptr noalias) { … barrier … }    =>    fn @f(%p: ptr) { … barrier … }
//! ```

use super::Unit;
use irc_analysis::CallGraph;
use irc_ir::{Behaviour, Op};
use rustc_hash::FxHashSet;

pub(super) fn drop_where_shared(unit: &mut Unit) {
    let module = &unit.module;
    if !unit.functions.keys().any(|&id| module.functions[id].signature.params.iter().any(|param| param.noalias)) {
        return;
    }
    let mut pending = unit.functions_with(|_, inst| match inst.op {
        Op::Call(callee) => module.functions[callee].attributes.convergent,
        Op::CallIndirect(_) | Op::TryCall => true,
        op => matches!(op.row().behaviour, Behaviour::Atomic | Behaviour::Synchronizes),
    });
    let (graph, mut seen) = (CallGraph::new(module), FxHashSet::default());
    while let Some(id) = pending.pop() {
        pending.extend(graph.callers[id].iter().filter(|&&caller| seen.insert(caller)));
        unit.module.functions[id].signature.params.iter_mut().for_each(|param| param.noalias = false);
    }
}
