//! The division of a module into its host and device halves, with all that both halves must agree on.

use super::manifest::{Kernel, Manifest, ThrowSite, Variable};
use crate::processor::Processor;
use crate::reach::Reach;
use crate::{LowerOptions, Target};
use irc_analysis::{CallGraph, LaunchSizes, Summaries};
use irc_ir::{Arena, FuncId, Geometry, GlobalId, Layout, Module, OrderedMap, OrderedSet, Side, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

bitflags::bitflags! {
    /// What a function does, itself or through its callees.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Needs: u16 {
        /// It takes the launch's state.
        const STATE = 1;
        /// It takes the record of the launch's failure (on a GPU) or of the thread (elsewhere).
        const CONTEXT = 1 << 1;
        const THROWS = 1 << 2;
        /// It waits for other threads.
        const WAITS = 1 << 3;
        const PRINTS = 1 << 4;
        /// Its running time is not bounded by its size.
        const UNBOUNDED = 1 << 5;
        /// It uses the result of an atomic or a volatile load, and so can observe other threads.
        const OBSERVES = 1 << 6;
        /// It has a loop that may be waiting for another thread.
        const POLLS = 1 << 7;
        /// It may recurse, so the depth of its calls is not known.
        const RECURSES = 1 << 8;
        /// It uses the block's shared memory.
        const SHARES = 1 << 9;
        const HIDDEN = Self::STATE.bits() | Self::CONTEXT.bits();
    }
}

/// What one kernel uses, itself or through its callees.
#[derive(Clone, Default)]
pub(crate) struct KernelUses {
    /// The `shared` globals, in the module's order.
    pub shared_globals: Vec<GlobalId>,
    /// Each type as which it reads the launch's state, with one `kernel_state` instruction that does so.
    pub states: Vec<(Type, FuncId, Value)>,
    pub writes_state: bool,
    /// About how many instructions a thread runs, unless it has loops.
    pub instructions: u64,
    /// About how much stack a thread needs, unless it recurses.
    pub stack_bytes: u64,
}

/// The analysis of a module that its host and device halves are both lowered from.
pub(crate) struct Split<'m> {
    pub module: &'m Module,
    pub options: &'m LowerOptions,
    /// The machine that runs the kernels.
    pub target: Target,
    pub processor: Processor,
    pub graph: CallGraph,
    pub host: Reach,
    pub device: Reach,
    pub kernels: OrderedMap<FuncId, KernelUses>,
    /// The greatest `stack_bytes` of any kernel.
    pub most_kernel_stack: u64,
    pub needs: Arena<FuncId, Needs>,
    /// The needs of an indirect call on the device.
    pub indirect_needs: Needs,
    /// The sizes of each launch, for the kernels that only this module can launch.
    pub(super) launches: FxHashMap<FuncId, Vec<LaunchSizes>>,
    /// For the same kernels, whether each parameter gets the result of a `device_alloc` in every launch.
    pub(super) allocations: FxHashMap<FuncId, Vec<bool>>,
    pub throws: OrderedSet<ThrowSite>,
    /// Where each `shared` global lies in a block's memory, on a device that has no such address space.
    pub shared_offsets: OrderedMap<GlobalId, u64>,
    pub shared_layout: Layout,
    /// The effects that are inferred from the code alone, ignoring promises.
    pub proved: Summaries,
    /// The `new`s that need no allocation.
    pub local_objects: Arena<FuncId, FxHashSet<Value>>,
    pub manifest: Manifest,
}

impl Split<'_> {
    /// The constant sizes of each launch of a kernel, unless other code may launch it too.
    pub fn launches(&self, kernel: FuncId) -> Option<&[LaunchSizes]> {
        self.launches.get(&kernel).map(Vec::as_slice)
    }

    /// Whether a kernel's parameter is known to be the start of a buffer from `device_alloc`.
    pub fn is_allocation(&self, kernel: FuncId, position: usize) -> bool {
        self.allocations.get(&kernel).is_some_and(|all| all.get(position) == Some(&true))
    }

    /// A bound on the size of a kernel's blocks.
    pub fn most_threads(&self, kernel: FuncId) -> u64 {
        let threads = |sizes: &LaunchSizes| {
            sizes[3..].iter().fold(1, |all: u64, size| all.saturating_mul(size.unwrap_or(u64::MAX)))
        };
        let most = self.launches(kernel).and_then(|launches| launches.iter().map(threads).max());
        most.unwrap_or(u64::MAX).min(Geometry::MAX_THREADS_PER_BLOCK)
    }

    pub fn reach(&self, side: Side) -> &Reach {
        if side == Side::Host { &self.host } else { &self.device }
    }

    /// The items that one root of the device reaches. Computing this is slow, so it is only done for a message.
    pub(super) fn reach_of(&self, root: FuncId) -> Reach {
        Reach::new(self.module, Side::Device, [Symbol::Function(root)])
    }

    /// The position of a kernel in the manifest.
    pub fn kernel_number(&self, id: FuncId) -> Option<usize> {
        self.kernels.get_index_of(&id)
    }

    pub fn kernel(&self, id: FuncId) -> Option<&Kernel> {
        self.manifest.kernels.get(self.kernel_number(id)?)
    }

    pub fn variable(&self, id: GlobalId) -> Option<&Variable> {
        let variables = &self.manifest.variables;
        variables.get(variables.binary_search_by_key(&id, |variable| variable.global).ok()?)
    }
}
