//! Divides a module between host and device, and checks that each side can do what is asked of it.

mod chain;
mod data_limit;
mod describe;
mod divergence;
mod externs;
mod frames;
mod manifest;
mod names;
mod needs;
mod polls;
mod split;
mod uses;
mod validate;
mod writes;

pub(crate) use data_limit::require_room;
pub use manifest::{InlinedCall, Intent, Kernel, KernelParam, Manifest, PayloadType, Role, ThrowSite, Variable};
pub(crate) use names::is_reserved_in_ptx;
pub(crate) use polls::find_polls;
pub(crate) use split::{Needs, Split};
pub(crate) use writes::may_write;

use crate::LowerOptions;
use crate::layout::global_layout;
use crate::processor::Processor;
use crate::reach::Reach;
use irc_analysis::{CallGraph, Promises, Summaries, local_objects};
use irc_ir::{Diagnostic, Errors, Layout, Module, Op, OrderedMap, OrderedSet, SideTables, Storage};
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
            allocations: FxHashMap::default(),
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
        // `dynamic_shared` memory follows the `shared` globals, and must be aligned.
        self.shared_layout.size = self.shared_layout.size.next_multiple_of(16);
    }

    fn find_launches(&mut self) {
        for body in self.host.functions.iter().map(|&id| &self.module.functions[id].body) {
            for launch in body.insts().map(|value| &body[value]) {
                if let Op::Launch(kernel, has_state) = launch.op
                    && !self.module.is_root(kernel)
                {
                    let size = |at: usize| body.as_bits(launch.args[at]).filter(|size| (1..1 << 31).contains(size));
                    self.launches.entry(kernel).or_default().push(std::array::from_fn(size));
                    let args = &launch.args[Op::LAUNCH_SIZES + usize::from(has_state)..];
                    let known = self.allocations.entry(kernel).or_insert_with(|| vec![true; args.len()]);
                    known.iter_mut().zip(args).for_each(|(known, &arg)| *known &= body[arg].op == Op::DeviceAlloc);
                }
            }
        }
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        divergence::warnings(self)
    }
}

/// Whether a module has anything that only a device can run or hold.
pub fn uses_device(module: &Module) -> bool {
    module.functions.values().any(|function| function.kernel || function.body.uses_device())
        || module.globals.values().any(|global| global.storage != Storage::Host)
}
