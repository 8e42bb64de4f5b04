//! The table of passes. Each pass has one file here and one row below. [`crate::pipeline`] has the order in which they run.

mod block_params;
mod dead_arguments;
mod device_variables;
mod distinct_buffers;
mod dse;
mod evaluate_function;
mod fuse;
mod global_opt;
mod if_conversion;
mod in_place_updates;
mod inline;
mod ipcp;
mod jump_threading;
mod kernel_parameters;
mod launch_constants;
mod licm;
mod load_forwarding;
mod loop_deletion;
mod loop_rotate;
mod mem2reg;
mod move_copies;
mod needless;
mod ranges;
mod rewrite;
mod saturate;
mod scalar_promotion;
mod sccp;
mod specialise;
mod split;
mod uniform_work;
mod unused_buffers;
mod widen_induction;

pub(crate) use in_place_updates::updates_large_values;
pub(crate) use inline::{CallerSize, obstacle_to_inlining};

use crate::cleanup;
use crate::own_pass::FunctionEditor;
use crate::pass::Pass;
use crate::protocol::{FunctionPass, FunctionUnit, ModulePass};

/// A pass, with the code that runs it.
#[derive(Clone, Copy)]
pub(crate) enum Row {
    Function(FunctionPass),
    Module(ModulePass),
}

/// Each row gives a constant for the pipeline, the name for `--passes`, the [`Transform`](crate::protocol::Transform) and a
/// summary.
macro_rules! passes {
    (
        function { $($function:ident $function_name:expr, $run:expr, $function_summary:literal;)* }
        module { $($module:ident $module_name:expr, $create:expr, $module_summary:literal;)* }
    ) => {
        $(pub(crate) const $function: FunctionPass = FunctionPass { id: Pass($function_name), transform: $run };)*
        $(pub(crate) const $module: ModulePass = ModulePass { id: Pass($module_name), create: || Box::new($create) };)*

        const ROWS: &[(Row, &str)] =
            &[$((Row::Function($function), $function_summary),)* $((Row::Module($module), $module_summary),)*];

        impl Pass {
            /// Every pass. The function passes come first, and then the module passes.
            pub const ALL: &[Pass] = &[$($function.id,)* $($module.id,)*];
        }
    };
}

passes! {
    function {
        MEM2REG "mem2reg", mem2reg::run, "Promotes stack slots and objects that do not escape to values, with SROA.";
        REWRITE "rewrite", rewrite::run, "Folds constants, evaluates calls, applies rules and numbers values, in an e-graph.";
        SATURATE "saturate", saturate::run, "Does what `rewrite` does, with equality saturation.";
        CLEANUP cleanup::NAME, |_| true, "Runs CFG simplification, DCE and compaction. It follows every pass that changes code.";
        INLINE "inline", inline::run, "Inlines small callees, and those that are called once.";
        SCCP "sccp", sccp::run, "Propagates constants and copies optimistically, through loops too.";
        BLOCK_PARAMS "block-params", block_params::run, "Splits block parameters that are structs, and merges congruent ones.";
        RANGES "ranges", ranges::run, "Removes the checks and branches that value ranges decide.";
        LOAD_FORWARDING "load-forwarding", load_forwarding::run, "Replaces loads by values that were stored or loaded before.";
        DSE "dse", dse::run, "Removes dead stores.";
        JUMP_THREADING "jump-threading", jump_threading::run, "Sends an edge past a branch whose outcome it decides.";
        IF_CONVERSION "if-conversion", if_conversion::run, "Turns branches around cheap code into selects.";
        LOOP_ROTATE "loop-rotate", loop_rotate::run, "Moves a loop's exit test to its end.";
        WIDEN_INDUCTION "widen-induction", widen_induction::run, "Widens narrow induction variables to 64 bits.";
        LICM "licm", licm::run, "Moves loop-invariant code out of loops.";
        SCALAR_PROMOTION "scalar-promotion", scalar_promotion::run, "Keeps memory that a loop updates in a value, and stores it once.";
        LOOP_DELETION "loop-deletion", loop_deletion::run, "Removes loops that terminate and have no effect.";
        IN_PLACE_UPDATES "in-place-updates", in_place_updates::run, "Reads a large value from its newest version, so that updates need no copy.";
        EVALUATE_FUNCTION "evaluate-function", evaluate_function::run, "Evaluates an export that has no parameters, and leaves only its result.";
    }
    module {
        GLOBAL_OPT "global-opt", global_opt::run, "Makes variables constant if they never change, and removes those never read.";
        IPCP "ipcp", ipcp::run, "Propagates into a function the constants that all its callers pass.";
        SPECIALISE "specialise", specialise::Specialiser::new(&[REWRITE, SCCP, REWRITE]), "Copies a function for some constant arguments, where that pays.";
        DEAD_ARGUMENTS "dead-arguments", dead_arguments::run, "Removes parameters and results that nothing uses.";
        LAUNCH_CONSTANTS "launch-constants", launch_constants::run, "Specialises kernels for the constant arguments and sizes of their launches.";
        DEVICE_VARIABLES "device-variables", device_variables::run, "Folds device variables that never change, and removes those never read.";
        NEEDLESS "needless", needless::run, "Removes dead copies, launches and kernel stores.";
        MOVE_COPIES "move-copies", |unit: &mut _| move_copies::run(unit, &[LOOP_ROTATE, LICM]), "Moves copies between host and device out of loops.";
        FUSE "fuse", fuse::run, "Fuses two launches, where every dependence stays within a thread.";
        UNIFORM_WORK "uniform-work", uniform_work::run, "Computes once on the host the expensive values that all threads share.";
        SPLIT "split", split::run, "Makes two kernels of one that branches on a uniform value.";
        KERNEL_PARAMETERS "kernel-parameters", kernel_parameters::run, "Removes the parameters that a kernel does not use.";
        DISTINCT_BUFFERS "distinct-buffers", distinct_buffers::run, "Marks a kernel's parameters `noalias` where all its launches allow that.";
        UNUSED_BUFFERS "unused-buffers", unused_buffers::run, "Removes device allocations that are only freed.";
    }
}

impl Pass {
    /// The pass that has this name.
    pub fn from_name(name: &str) -> Option<Pass> {
        Pass::ALL.iter().copied().find(|pass| pass.name() == name)
    }

    /// What the pass does, in one line.
    pub fn summary(self) -> &'static str {
        match self.position() {
            Some(position) => ROWS[position].1,
            None if self == Pass::HANDLERS => "Turns handlers into branches, before any other pass but the first.",
            None => "It is the embedder's own.",
        }
    }

    pub(crate) fn row(self) -> Row {
        self.position()
            .map_or(Row::Function(FunctionPass { id: self, transform: run_own }), |position| ROWS[position].0)
    }

    fn position(self) -> Option<usize> {
        Pass::ALL.iter().position(|&pass| pass == self)
    }
}

fn run_own(FunctionUnit { cx, body, .. }: &mut FunctionUnit) -> bool {
    let own = cx.options.own_passes.iter().find(|own| own.id == cx.pass);
    own.is_some_and(|own| FunctionEditor::run(own, &cx.module, cx.function, body))
}
