//! The table of passes.

mod constant_function;
pub(crate) mod cost;
mod dead_loops;
mod hoist;
mod inline;
mod loads;
mod loop_memory;
mod params;
mod promote;
mod propagate;
mod ranges;
mod rotate;
mod select;
mod stores;
mod thread;
pub(crate) mod tidy;
mod versions;
mod widen;

pub use inline::splice;
pub(crate) use inline::{Extent, Measure, obstacle_to_inlining};
pub use promote::{promote_slots_of, promote_whole_slots};
pub(crate) use versions::updates_large_values;

use crate::context::Context;
use crate::work::Work;
use crate::{boundary, egraph, module};
use irc_ir::{Body, keywords};

/// Each returns whether it changed anything.
pub(crate) enum Scope {
    Function(fn(&mut Work, &mut Body) -> bool),
    Module(fn(&mut Context) -> bool),
}

macro_rules! passes {
    ($($variant:ident $word:literal $scope:ident $run:path, $summary:literal;)*) => {
        keywords! {
            /// One of the optimizer's passes.
            Pass { $(#[doc = $summary] $variant = $word,)* }
        }

        impl Pass {
            /// What the pass does, in one line.
            pub fn summary(self) -> &'static str {
                match self { $(Pass::$variant => $summary,)* }
            }

            pub(crate) fn scope(self) -> Scope {
                match self { $(Pass::$variant => Scope::$scope($run),)* }
            }
        }
    };
}

passes! {
    Promote "promote" Function promote::promote, "Turns stack slots and objects that do not escape into values.";
    Rewrite "rewrite" Function egraph::rewrite, "Folds, evaluates calls, applies rules and numbers values, in the e-graph.";
    Saturate "saturate" Function egraph::saturate, "Does the same with equality saturation.";
    Tidy "tidy" Function tidy::always, "Folds branches, merges blocks and drops dead code. Follows every other pass.";
    Inline "inline" Function inline::inline, "Puts small callees, and those called once, in place of their calls.";
    Propagate "propagate" Function propagate::propagate, "Propagates constants optimistically, through loops too.";
    Params "params" Function params::simplify_params, "Splits block parameters that are structs, and merges those that go in step.";
    Ranges "ranges" Function ranges::use_ranges, "Drops the checks and branches that ranges decide.";
    Loads "loads" Function loads::forward_loads, "Replaces loads by the values that were stored or loaded before.";
    Stores "stores" Function stores::drop_dead_stores, "Drops stores that nothing can read.";
    Thread "thread" Function thread::thread_jumps, "Sends an edge straight past a branch that it decides.";
    Select "select" Function select::branches_to_selects, "Turns branches around little work into selects.";
    Rotate "rotate" Function rotate::rotate_loops, "Moves a loop's test to its end.";
    Widen "widen" Function widen::widen_counters, "Counts in 64 bits where a narrow counter would be extended on every trip.";
    Hoist "hoist" Function hoist::hoist, "Moves what a loop does not change out of it.";
    LoopMemory "loop-memory" Function loop_memory::promote_in_loops, "Keeps what a loop updates in a value, and stores it once.";
    DeadLoops "dead-loops" Function dead_loops::drop_dead_loops, "Drops loops that end and leave nothing behind.";
    Versions "versions" Function versions::read_newest_versions, "Reads a large value from its newest version, so that it can be updated in place.";
    ConstantFunction "constant-function" Function constant_function::fold_whole, "Evaluates a function that has no parameters, and leaves only its result.";
    Globals "globals" Module module::simplify_globals, "Makes globals that are never written const, and drops those never read.";
    Arguments "arguments" Module module::propagate_arguments, "Gives a function the constants that all its callers pass.";
    Specialise "specialise" Module module::specialise, "Copies a function for some constant arguments, where that pays.";
    DeadArguments "dead-arguments" Module module::drop_dead_arguments, "Drops parameters and results that nothing uses.";
    LaunchConstants "launch-constants" Module boundary::specialise_kernels, "Compiles kernels for the constant arguments and sizes of their launches.";
    DeviceVariables "device-variables" Module boundary::simplify_variables, "Folds device variables that never change, and drops those never read.";
    Needless "needless" Module boundary::drop_needless, "Drops the copies, launches and kernels' stores that make no difference.";
    MoveCopies "move-copies" Module boundary::move_copies, "Moves copies between host and device out of loops.";
    Fuse "fuse" Module boundary::fuse_launches, "Makes one launch of two, where every dependence stays within a thread.";
    UniformWork "uniform-work" Module boundary::move_uniform_work, "Runs once on the host the costly work that every thread would repeat.";
    Split "split" Module boundary::split_kernels, "Makes two kernels of one that branches on a launch-wide value.";
    KernelParameters "kernel-parameters" Module boundary::drop_unused_parameters, "Drops the parameters that a kernel does not use.";
    DistinctBuffers "distinct-buffers" Module boundary::mark_distinct_buffers, "Marks a kernel's parameters `noalias` where its launches allow that.";
    UnusedBuffers "unused-buffers" Module boundary::drop_unused_buffers, "Drops device allocations that are only freed.";
}

impl Pass {
    pub(crate) fn is_for_module(self) -> bool {
        matches!(self.scope(), Scope::Module(_))
    }
}
