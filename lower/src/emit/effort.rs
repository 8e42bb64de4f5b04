//! The functions on which LLVM's optimizer would take quadratic time or worse, however they were cut up. It is told to leave
//! them as irc has optimized them.

use super::program::Program;
use irc_analysis::Loops;
use irc_ir::{Cfg, Dominators, FuncId, Op};

const DEEPEST_LOOP: usize = 100;
const LARGEST_CYCLE: usize = 500;
/// A bound on the arguments of the `phi`s that LLVM would make of a function's slots.
const MOST_PHI_ARGUMENTS: usize = 100_000;

pub(crate) fn is_too_hard(program: &Program, id: FuncId) -> bool {
    let (body, graph) = (&program.module.functions[id].body, &program.graph);
    let is_intricate = || {
        let cfg = Cfg::new(body);
        let loops = Loops::new(body, &cfg, &Dominators::new(body, &cfg));
        let is_deep = |id| std::iter::successors(Some(id), |&id| loops[id].parent).nth(DEEPEST_LOOP).is_some();
        let slots = body.values.values().filter(|inst| matches!(inst.op, Op::Alloca(..))).count();
        let widest_join = body.blocks.keys().map(|block| cfg.incoming(block).len()).max().unwrap_or(0);
        loops.loops.keys().any(is_deep) || slots * widest_join > MOST_PHI_ARGUMENTS
    };
    program.target.is_host()
        && (graph.components[graph.component[id]].len() > LARGEST_CYCLE
            || (body.blocks.len() > DEEPEST_LOOP && is_intricate()))
}
