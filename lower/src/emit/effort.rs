//! Limits on LLVM's optimizer, for the functions of the host on which it would take quadratic time or worse.

use crate::Target;
use irc_analysis::{CallGraph, Loops};
use irc_ir::{Arena, Cfg, Dominators, FuncId, Function, Module, Op, SideTables};

const LARGEST_CYCLE: usize = 500;
/// A bound on the arguments of the `phi`s that LLVM would make of a function's stack slots.
const MOST_PHI_ARGUMENTS: usize = 100_000;
/// LLVM inlines a chain of calls from the bottom up, and optimizes all that it has gathered again at each link.
const LONGEST_INLINED_CHAIN: usize = 24;
/// To choose the top of a loop, LLVM takes time that is cubic in the cases of a `switch` in it, unless it optimizes for size.
const WIDEST_REPEATED_SWITCH: usize = 1024;
/// Block placement takes quadratic time in the cases of any `switch`.
const WIDEST_SWITCH: usize = 4096;

/// How much LLVM may do with a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Full,
    /// It is optimized, but not inlined.
    NoInlining,
    /// It is optimized for size, and not inlined.
    ForSize,
    /// It stays as irc has optimized it.
    NoOptimization,
}

pub(crate) fn decide(module: &Module, graph: &CallGraph, target: Target) -> Arena<FuncId, Effort> {
    let mut efforts = module.functions.table(Effort::Full);
    if !target.is_host() {
        return efforts;
    }
    // The number of functions in the longest chain of calls that LLVM could inline into each.
    let mut chains = module.functions.table(0);
    for members in &graph.components {
        let callees = members.iter().flat_map(|&id| &graph.callees[id]);
        let chain = 1 + callees.map(|&callee| chains[callee]).max().unwrap_or(0);
        for &id in members {
            let function = &module.functions[id];
            let has_huge_switch = function.body.blocks.values().any(|block| block.exit.edges.len() > WIDEST_SWITCH);
            if members.len() > LARGEST_CYCLE || has_huge_switch || needs_too_many_phis(function) {
                efforts[id] = Effort::NoOptimization;
            } else if repeats_a_wide_switch(function) {
                efforts[id] = Effort::ForSize;
            } else if chain >= LONGEST_INLINED_CHAIN {
                efforts[id] = Effort::NoInlining;
            } else {
                chains[id] = chain;
            }
        }
    }
    efforts
}

fn repeats_a_wide_switch(Function { body, .. }: &Function) -> bool {
    let mut wide = body.blocks.keys().filter(|&block| body[block].exit.edges.len() > WIDEST_REPEATED_SWITCH).peekable();
    wide.peek().is_some() && {
        let cfg = Cfg::new(body);
        let loops = Loops::new(body, &cfg, &Dominators::new(body, &cfg));
        wide.any(|block| loops.innermost(block).is_some())
    }
}

fn needs_too_many_phis(Function { body, .. }: &Function) -> bool {
    let slots = body.values.values().filter(|inst| matches!(inst.op, Op::Alloca(..))).count();
    let widest_join = || {
        let cfg = Cfg::new(body);
        body.blocks.keys().map(|block| cfg.incoming(block).len()).max().unwrap_or(0)
    };
    slots * body.blocks.len() > MOST_PHI_ARGUMENTS && slots * widest_join() > MOST_PHI_ARGUMENTS
}
