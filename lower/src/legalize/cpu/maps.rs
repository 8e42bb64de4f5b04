//! Recognises the modules whose kernels are all *maps*: short, vectorized, and with no loop, barrier, call or stack slot.
//!
//! Nothing is left for LLVM to do with a map but to clean up, and to hoist what is invariant out of the loop over its threads. Its
//! other passes would take as long again as generating the code, and the user of a JIT waits for them.

use crate::LlvmPasses;
use crate::legalize::plan::Variant;
use crate::legalize::unit::Unit;
use irc_ir::{Body, Cfg, Op, Side};

/// The most instructions of a variant that is a map. It may hold two copies of the kernel, one of them masked.
const LARGEST: usize = 400;

/// Whether all the unit's kernels, which must have been vectorized, are maps, and the host's functions have no loops. It is false for
/// any module but a JIT's part, since the others have the runtime to optimize too.
pub(super) fn has_only_maps(unit: &Unit) -> bool {
    let (options, functions) = (unit.split.options, &unit.module.functions);
    let is_map = |variant: &Variant| variant.width > 1 && is_straight(&functions[variant.function].body);
    options.is_part
        && options.llvm_passes == LlvmPasses::Short
        && options.libraries.is_empty()
        && !unit.plans.is_empty()
        && unit.plans.values().all(|plan| !plan.variants.is_empty() && plan.variants.iter().all(is_map))
        && unit.functions_on(Side::Host).into_iter().all(|id| !Cfg::new(&functions[id].body).has_cycle())
}

fn is_straight(body: &Body) -> bool {
    let needs_more = |op: Op| matches!(op, Op::Barrier | Op::Call(_) | Op::CallIndirect(_) | Op::Alloca(..));
    body.size() <= LARGEST && !body.insts().any(|value| needs_more(body[value].op)) && !Cfg::new(body).has_cycle()
}
