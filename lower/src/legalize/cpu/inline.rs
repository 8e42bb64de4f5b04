//! Inlines the callees of each kernel of the `cpu` device. They are then vectorized with the kernel, and their barriers
//! become visible to the `barriers` pass.
//!
//! ```text
//! kernel fn @k(%p: ptr) {          kernel fn @k(%p: ptr) {
//!   call @publish(%p)        =>      store %p, 1
//!                                    barrier
//! ```

use crate::device::Needs;
use crate::legalize::unit::Unit;
use irc_analysis::CallGraph;
use irc_ir::{FuncId, Inlining, Op, Replacements};

/// No kernel grows past this many instructions.
const LARGEST: usize = 20_000;

pub(crate) fn inline_callees(unit: &mut Unit) {
    let kernels = unit.cpu_kernels();
    let Some(graph) = (!kernels.is_empty()).then(|| CallGraph::new(&unit.module)) else { return };
    // A kernel that spins runs as fibers whatever it calls.
    for id in kernels.into_iter().filter(|&id| !unit.split.needs[id].contains(Needs::POLLS)) {
        let mut body = std::mem::take(&mut unit.module.functions[id].body);
        let (mut size, mut replacements, mut pending) =
            (body.size(), Replacements::default(), Vec::from_iter(body.blocks.keys()));
        while let Some(mut block) = pending.pop() {
            let (insts, exit) = (std::mem::take(&mut body[block].insts), std::mem::take(&mut body[block].exit));
            for value in insts {
                match body[value].op {
                    Op::Call(callee)
                        if is_wanted(unit, &graph, callee)
                            && size + unit.module.functions[callee].body.size() <= LARGEST =>
                    {
                        let (callee, first_new, caller) = (&unit.module.functions[callee], body.blocks.len(), block);
                        // The callee's entry becomes a new block, so that this loop also visits the calls in it.
                        let start = body.add_block(irc_ir::Name::NONE);
                        body[caller].exit = irc_ir::Exit::jump(start.into(), body[value].loc);
                        block = irc_opt::editing::splice(&mut body, start, value, callee, &mut replacements);
                        pending.extend(body.blocks.keys().skip(first_new).filter(|&new| new != block));
                        size += callee.body.size();
                    }
                    _ => body[block].insts.push(value),
                }
            }
            body[block].exit = exit;
        }
        body.apply(replacements);
        body.compact();
        unit.module.functions[id].body = body;
    }
}

/// `noinline` is respected unless the callee waits for other threads, which would otherwise cost each thread a stack.
fn is_wanted(unit: &Unit, graph: &CallGraph, id: FuncId) -> bool {
    let callee = &unit.module.functions[id];
    let is_forbidden = callee.attributes.opaque || callee.attributes.inlining == Some(Inlining::Never);
    // A large value is passed by address, and only a real call keeps it separate from the memory that it was loaded
    // from.
    let mut types = callee.signature.param_types().chain([callee.result()]);
    let spills = types.any(|ty| crate::layout::is_large(&unit.module.types, ty));
    let owns_memory = || !crate::legalize::objects::owners(unit, &callee.body).is_empty();
    let is_possible = !callee.is_extern() && !callee.signature.variadic && !graph.is_recursive(id) && !spills;
    is_possible && !owns_memory() && (!is_forbidden || unit.needs(id).contains(Needs::WAITS))
}
