//! The line between host and device: what lies on each side, what crosses it, and what may not.

mod chain;
mod divergence;
mod manifest;
mod names;
mod needs;
mod validate;
mod writes;

pub use manifest::{Intent, Kernel, KernelParam, Manifest, Role, ThrowSite, Variable};
pub(crate) use names::cpu_symbol;
pub(crate) use needs::Needs;
pub(crate) use writes::may_write;

use crate::reach::Reach;
use crate::{LowerOptions, Target};
use irc_analysis::{Promises, Summaries, local_objects};
use irc_ir::{
    Arena, Diagnostic, Errors, FuncId, GlobalId, Layout, Linkage, Module, Op, OrderedMap, OrderedSet, Side, Storage,
    Symbol, Value,
};
use rustc_hash::FxHashSet;

/// Checks an optimized module against the device that the options name, and gives every error and warning. It needs no
/// LLVM.
pub fn validate(module: &Module, options: &LowerOptions) -> Vec<Diagnostic> {
    match Split::unchecked(module, options) {
        Ok(split) => [validate::errors(&split), split.warnings()].concat(),
        Err(error) => vec![error],
    }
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
    pub host: Reach,
    pub device: Reach,
    /// What each kernel alone reaches.
    pub kernels: OrderedMap<FuncId, Reach>,
    pub needs: Arena<FuncId, Needs>,
    /// What a call through an address needs on the device.
    pub indirect_needs: Needs,
    /// The instructions after which a thread of the `cpu` device may give the others a turn.
    pub polls: FxHashSet<(FuncId, Value)>,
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
        let kernels = device.functions.iter().filter(|&&id| module.functions[id].kernel);
        let mut split = Self {
            module,
            options,
            target,
            kernels: kernels.map(|&id| (id, Reach::new(module, Side::Device, [Symbol::Function(id)]))).collect(),
            host,
            device,
            needs: module.functions.table(Needs::empty()),
            indirect_needs: Needs::empty(),
            polls: FxHashSet::default(),
            throws: OrderedSet::default(),
            shared_offsets: OrderedMap::default(),
            shared_layout: Layout { size: 0, align: 16 },
            proved: Summaries::infer(module, Promises::Ignore),
            local_objects: module.functions.table(FxHashSet::default()),
            manifest: Manifest::default(),
        };
        split.find_local_objects();
        split.place_shared_globals();
        needs::infer(&mut split);
        split.manifest = Manifest::new(&split);
        if target.is_host() {
            split.share_declarations();
        }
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

    /// Both halves go into one LLVM module, and the host's declares the externs and strings for both.
    fn share_declarations(&mut self) {
        let module = self.module;
        self.host.add(self.device.symbols().filter(|&symbol| match symbol {
            Symbol::Function(id) => module.functions[id].is_extern(),
            Symbol::Global(id) => module.globals[id].linkage == Linkage::Extern,
            Symbol::Str(_) => true,
        }));
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        divergence::warnings(self)
    }

    pub fn reach(&self, side: Side) -> &Reach {
        if side == Side::Host { &self.host } else { &self.device }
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
