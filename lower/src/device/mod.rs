//! The line between host and device: what lies on each side, what crosses it, and what may not.

mod chain;
mod divergence;
mod externs;
mod frames;
mod manifest;
mod names;
mod needs;
mod polls;
mod uses;
mod validate;
mod writes;

pub use manifest::{Intent, Kernel, KernelParam, Manifest, Role, ThrowSite, Variable};
pub(crate) use names::is_reserved_in_ptx;
pub(crate) use needs::Needs;
pub(crate) use polls::find_polls;
pub(crate) use writes::may_write;

use crate::processor::Processor;
use crate::reach::Reach;
use crate::{LowerOptions, Target};
use irc_analysis::{CallGraph, LaunchSizes, Promises, Summaries, local_objects};
use irc_ir::{
    Arena, Diagnostic, Errors, FuncId, Geometry, GlobalId, Layout, Module, Op, OrderedMap, OrderedSet, Side,
    SideTables, Storage, Symbol, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Checks an optimized module against the device that the options name, and gives every error and warning. It needs no
/// LLVM.
pub fn validate(module: &Module, options: &LowerOptions) -> Vec<Diagnostic> {
    match Split::unchecked(module, options) {
        Ok(split) => [validate::errors(&split), externs::undefined(&split), split.warnings()].concat(),
        Err(error) => vec![error],
    }
}

/// Refuses a module whose code for a GPU uses an `extern` that none of the libraries defines.
pub(crate) fn require_definitions(module: &Module, options: &LowerOptions) -> Result<(), Errors> {
    let errors = externs::undefined(&Split::new(module, options)?);
    if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}

/// Describes the kernels and device variables of an optimized module, as [`lower`](crate::lower) writes them.
pub fn manifest(module: &Module, options: &LowerOptions) -> Result<Manifest, Errors> {
    Split::new(module, options).map(|split| split.manifest)
}

/// What both halves of a module agree on.
pub(crate) struct Split<'m> {
    pub module: &'m Module,
    pub options: &'m LowerOptions,
    /// The machine that runs the kernels.
    pub target: Target,
    pub processor: Processor,
    pub graph: CallGraph,
    pub host: Reach,
    pub device: Reach,
    pub kernels: OrderedMap<FuncId, uses::Uses>,
    /// The greatest of their `stack_bytes`.
    pub most_kernel_stack: u64,
    pub needs: Arena<FuncId, Needs>,
    /// What a call through an address needs on the device.
    pub indirect_needs: Needs,
    /// The sizes of each launch, for the kernels all of whose launches are in sight.
    launches: FxHashMap<FuncId, Vec<LaunchSizes>>,
    pub throws: OrderedSet<ThrowSite>,
    /// Where each `shared` global lies in a block's memory, on a device that has no such address space.
    pub shared_offsets: OrderedMap<GlobalId, u64>,
    pub shared_layout: Layout,
    /// The effects that hold whatever the module promises.
    pub proved: Summaries,
    /// The `new`s that need no allocation.
    pub local_objects: Arena<FuncId, FxHashSet<Value>>,
    pub manifest: Manifest,
}

impl<'m> Split<'m> {
    pub fn new(module: &'m Module, options: &'m LowerOptions) -> Result<Self, Errors> {
        let split = Self::unchecked(module, options).map_err(|error| vec![error])?;
        let errors = validate::errors(&split);
        if errors.is_empty() { Ok(split) } else { Err(errors.into()) }
    }

    fn unchecked(module: &'m Module, options: &'m LowerOptions) -> Result<Self, Diagnostic> {
        let target = options.device_target()?;
        let (host, device) = Reach::of_sides(module)?;
        let graph = CallGraph::new(module);
        let mut split = Self {
            module,
            options,
            target,
            processor: Processor::find(options.host, options.cpu.as_deref())?,
            kernels: OrderedMap::default(),
            host,
            device,
            most_kernel_stack: 0,
            needs: module.functions.table(Needs::empty()),
            indirect_needs: Needs::empty(),
            launches: FxHashMap::default(),
            throws: OrderedSet::default(),
            shared_offsets: OrderedMap::default(),
            shared_layout: Layout { size: 0, align: 16 },
            proved: Summaries::infer_with(module, &graph, Promises::Ignore),
            graph,
            local_objects: module.functions.table(FxHashSet::default()),
            manifest: Manifest::default(),
        };
        split.find_local_objects();
        split.place_shared_globals();
        needs::infer(&mut split);
        split.kernels = uses::of_kernels(&split);
        split.most_kernel_stack = split.kernels.values().map(|uses| uses.stack_bytes).max().unwrap_or(0);
        split.manifest = Manifest::new(&split);
        split.find_launches();
        Ok(split)
    }

    fn find_local_objects(&mut self) {
        for &id in self.host.functions.iter().chain(&self.device.functions) {
            let body = &self.module.functions[id].body;
            if body.insts().any(|inst| body[inst].op == Op::New) {
                self.local_objects[id].extend(local_objects(body, &self.proved));
            }
        }
    }

    fn place_shared_globals(&mut self) {
        for &id in self.device.globals.iter().filter(|&&id| self.module.globals[id].storage == Storage::Shared) {
            let Layout { size, align } = global_layout(self.module, id);
            let offset = self.shared_layout.size.next_multiple_of(align.into());
            self.shared_offsets.insert(id, offset);
            self.shared_layout = Layout { size: offset + size.max(1), align: align.max(self.shared_layout.align) };
        }
        // `dynamic_shared` follows.
        self.shared_layout.size = self.shared_layout.size.next_multiple_of(16);
    }

    fn find_launches(&mut self) {
        for body in self.host.functions.iter().map(|&id| &self.module.functions[id].body) {
            for launch in body.insts().map(|value| &body[value]) {
                if let Op::Launch(kernel, _) = launch.op
                    && !self.module.is_root(kernel)
                {
                    let size = |at: usize| body.as_bits(launch.args[at]).filter(|size| (1..1 << 31).contains(size));
                    self.launches.entry(kernel).or_default().push(std::array::from_fn(size));
                }
            }
        }
    }

    /// The constant sizes of each launch of a kernel, unless other code may launch it too.
    pub fn launches(&self, kernel: FuncId) -> Option<&[LaunchSizes]> {
        self.launches.get(&kernel).map(Vec::as_slice)
    }

    /// A bound on the size of a kernel's blocks.
    pub fn most_threads(&self, kernel: FuncId) -> u64 {
        let threads = |sizes: &LaunchSizes| {
            sizes[3..].iter().fold(1, |all: u64, size| all.saturating_mul(size.unwrap_or(u64::MAX)))
        };
        let most = self.launches(kernel).and_then(|launches| launches.iter().map(threads).max());
        most.unwrap_or(u64::MAX).min(Geometry::MAX_THREADS_PER_BLOCK)
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        divergence::warnings(self)
    }

    pub fn reach(&self, side: Side) -> &Reach {
        if side == Side::Host { &self.host } else { &self.device }
    }

    /// What one root of the device alone reaches. Finding that is slow, so it is only for a message.
    fn reach_of(&self, root: FuncId) -> Reach {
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

pub(crate) fn global_layout(module: &Module, id: GlobalId) -> Layout {
    let (global, layout) = (&module.globals[id], module.types.layout(module.globals[id].ty));
    Layout { align: layout.align.max(global.align), ..layout }
}
