//! Fills in the manifest of a module.

use super::manifest::{Intent, Kernel, KernelParam, Manifest, Role, Variable};
use super::names::Namer;
use super::split::Split;
use super::writes::may_write;
use crate::device::Needs;
use crate::layout::global_layout;
use irc_ir::{FuncId, GlobalId, Layout, Linkage, Storage, Symbol};

const POINTER: Layout = Layout { size: 8, align: 8 };

impl Manifest {
    pub(super) fn new(split: &Split) -> Self {
        let (module, mut namer) = (split.module, Namer::new(split));
        let kernels =
            split.kernels.keys().map(|&id| Kernel::new(split, id, namer.name(Symbol::Function(id)))).collect();
        let is_visible = |&&id: &&GlobalId| {
            let is_used = split.host.foreign.contains_key(&Symbol::Global(id));
            module.globals[id].storage == Storage::Device && (is_used || module.globals[id].linkage == Linkage::Export)
        };
        let variable = |&id: &GlobalId| Variable {
            global: id,
            name: module.names[module.globals[id].name].into(),
            symbol: namer.name(Symbol::Global(id)),
            layout: global_layout(module, id),
            constant: module.globals[id].constant,
        };
        Self {
            device: split.options.device,
            arch: split.target.is_gpu().then(|| split.target.processor()),
            kernels,
            variables: split.device.globals.iter().filter(is_visible).map(variable).collect(),
            throws: split.throws.iter().cloned().collect(),
        }
    }
}

impl Kernel {
    fn new(split: &Split, id: FuncId, symbol: String) -> Self {
        let (module, function) = (split.module, &split.module.functions[id]);
        let name = module.names[function.name].into();
        let mut kernel = Self { function: id, name, symbol, params: Vec::new(), shared_bytes: shared_bytes(split, id) };
        for (position, &param) in function.body.params().iter().enumerate() {
            let ty = function.body.ty(param);
            let object = module.types.is_reference(ty).then(|| module.types.contents(ty));
            let is_written = object.is_some() && may_write(module, id, param, None);
            if module.types.size(ty) > 0 {
                kernel.push(Role::Argument(position), module.types.layout(ty), object, is_written);
            }
        }
        if split.needs[id].contains(Needs::STATE) {
            let uses = &split.kernels[&id];
            let object =
                uses.states.first().map_or(Layout { size: 0, align: 1 }, |&(ty, ..)| module.types.contents(ty));
            kernel.push(Role::State, POINTER, Some(object), uses.writes_state);
        }
        // The `cpu` device's launcher passes the thread's record separately from the kernel's parameters.
        if split.needs[id].contains(Needs::CONTEXT) && !split.target.is_host() {
            kernel.push(if split.target.is_gpu() { Role::Failure } else { Role::Thread }, POINTER, None, false);
        }
        kernel
    }

    fn push(&mut self, role: Role, layout: Layout, object: Option<Layout>, is_written: bool) {
        let offset = self.parameter_layout().size.next_multiple_of(layout.align.into());
        let intent = if is_written { Intent::InOut } else { Intent::In };
        self.params.push(KernelParam { role, layout, offset, object, intent });
    }
}

fn shared_bytes(split: &Split, kernel: FuncId) -> u64 {
    let used = split.kernels[&kernel].shared_globals.iter();
    let add = |total: u64, Layout { size, align }| total.next_multiple_of(align.into()) + size.max(1);
    if split.target.is_gpu() {
        used.map(|&id| global_layout(split.module, id)).fold(0, add)
    } else {
        split.shared_layout.size
    }
}
