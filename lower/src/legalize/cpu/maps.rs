//! Recognises the kernels that leave LLVM's optimizer little or nothing to do. The user of a JIT waits for every pass.
//!
//! A *map* is short, is vectorized if the back end uses vectors, and has no loop, barrier, call or stack slot. LLVM need only clean it up, and hoist what is
//! invariant out of the loop over its threads. Its other passes would take as long again as generating the code.
//!
//! A *tiny map*, such as SAXPY, has a few instructions and one dimension. It gets one variant in place of two, which irc inlines into
//! the loop over the blocks. LLVM's code generator then does all that is left.

use super::prepare::only_computes;
use crate::LlvmPasses;
use crate::layout::is_large;
use crate::legalize::plan::Variant;
use crate::legalize::unit::Unit;
use irc_ir::{Axis, Body, Cfg, ExitKind, FuncId, Inst, Op, Side, ThreadQuery};

/// The most instructions of a variant that is a map. It may hold two copies of the kernel, one of them masked.
const LARGEST: usize = 400;
/// The most instructions of a tiny map, before it is vectorized.
const LARGEST_TINY: usize = 32;

/// What LLVM's optimizer must do for a unit's kernels.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum WorkLeft {
    /// The unit is one tiny map.
    Nothing,
    /// Its kernels are maps, and the host's functions have no loops.
    CleanUp,
    Everything,
}

/// Only a JIT's part can do with fewer passes, since any other module has the runtime to optimize too.
fn may_skip_passes(unit: &Unit) -> bool {
    let options = unit.split.options;
    options.is_part && options.llvm_passes == LlvmPasses::Short && options.libraries.is_empty()
}

/// Whether a kernel is a tiny map, and is all that its unit has. It must not have been vectorized yet.
pub(super) fn is_tiny(unit: &Unit, id: FuncId) -> bool {
    let (module, kernel) = (&unit.module, &unit.module.functions[id]);
    let is_simple = |inst: &Inst| match inst.op {
        // The rows of a block with several dimensions are often too short to fill a wide vector.
        Op::Thread(ThreadQuery::ThreadId, axis) => axis == Axis::X,
        Op::Load | Op::Store => true,
        op => only_computes(inst) && op.math().is_none_or(|math| !math.is_in_library()),
    };
    let (body, exits) = (&kernel.body, [ExitKind::Return, ExitKind::Jump, ExitKind::Branch]);
    may_skip_passes(unit)
        && unit.functions_on(Side::Host).is_empty()
        && unit.functions_on(Side::Device) == [id]
        && body.size() <= LARGEST_TINY
        && body.insts().all(|value| is_simple(&body[value]))
        && body.values.values().all(|inst| !is_large(&module.types, inst.ty))
        && body.blocks.values().all(|block| exits.contains(&block.exit.kind))
        && !Cfg::new(body).has_cycle()
}

/// The kernels must have their variants. `has_tiny_map` is what [`is_tiny`] said before that.
pub(super) fn work_left(unit: &Unit, has_tiny_map: bool) -> WorkLeft {
    let functions = &unit.module.functions;
    let is_map = |variant: &Variant| {
        (variant.width > 1 || unit.split.options.has_scalar_kernels) && is_straight(&functions[variant.function].body)
    };
    let has_only_maps = may_skip_passes(unit)
        && !unit.plans.is_empty()
        && unit.plans.values().all(|plan| !plan.variants.is_empty() && plan.variants.iter().all(is_map))
        && unit.functions_on(Side::Host).into_iter().all(|id| !Cfg::new(&functions[id].body).has_cycle());
    match (has_only_maps, has_tiny_map) {
        (true, true) => WorkLeft::Nothing,
        (true, false) => WorkLeft::CleanUp,
        (false, _) => WorkLeft::Everything,
    }
}

fn is_straight(body: &Body) -> bool {
    let needs_more = |op: Op| matches!(op, Op::Barrier | Op::Call(_) | Op::CallIndirect(_) | Op::Alloca(..));
    body.size() <= LARGEST && !body.insts().any(|value| needs_more(body[value].op)) && !Cfg::new(body).has_cycle()
}
