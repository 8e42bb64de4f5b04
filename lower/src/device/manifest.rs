//! The one description of each kernel's parameters. The kernel's signature and the launch code are both made from it.

use super::names::Namer;
use super::{Needs, Split, global_layout, may_write};
use irc_ir::{Device, FuncId, GlobalId, Keyword, Layout, Linkage, Loc, Module, Storage, Symbol};
use serde_json::{Value as Json, json};

const POINTER: Layout = Layout { size: 8, align: 8 };

/// All that a launcher needs to know of a module's device code.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// The machine that runs the kernels.
    pub device: Device,
    /// The GPU, if the device is one.
    pub arch: Option<&'static str>,
    /// Those that the host launches, and the exported ones.
    pub kernels: Vec<Kernel>,
    /// The device variables that the host uses, and the exported ones.
    pub variables: Vec<Variable>,
    /// A failed thread reports a position in this list, counted from 1.
    pub throws: Vec<ThrowSite>,
}

/// How to launch one kernel.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The kernel in the optimized module.
    pub function: FuncId,
    /// Its name there, without the `@`.
    pub name: String,
    /// Its name in the device's code.
    pub symbol: String,
    /// In the order of the native function's. An argument that takes no room has none.
    pub params: Vec<KernelParam>,
    /// The bytes of `shared` globals that each block needs.
    pub shared_bytes: u64,
}

/// One parameter of a kernel's native function.
#[derive(Clone, Copy, Debug)]
pub struct KernelParam {
    /// What the launcher passes in it.
    pub role: Role,
    /// That of the parameter itself: for an object, a pointer's.
    pub layout: Layout,
    /// Where it lies when each parameter follows the last at its own alignment.
    pub offset: u64,
    /// For a `mutable struct`, the object that it points to, which the launcher copies to the device.
    pub object: Option<Layout>,
    /// Whether the object must be copied back.
    pub intent: Intent,
}

/// What a kernel's parameter stands for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// The argument at this position in the source.
    Argument(usize),
    /// The launch's `state` object.
    State,
    /// On a GPU, a zeroed record in which the first thread to throw describes itself.
    Failure,
    /// Elsewhere, the record that tells a thread which one it is.
    Thread,
}

/// Which way a parameter's data goes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Intent {
    /// To the device only.
    In,
    /// An object that the kernel may write, so the launcher copies it back.
    InOut,
}

/// A device variable that the host can look up.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The variable in the optimized module.
    pub global: GlobalId,
    /// Its name there, without the `@`.
    pub name: String,
    /// Its name in the device's code.
    pub symbol: String,
    /// Its size and alignment.
    pub layout: Layout,
    /// Whether it is a `const`.
    pub constant: bool,
}

/// A place in device code that throws.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ThrowSite {
    /// What is thrown.
    pub name: String,
    /// The function that the source has it in.
    pub function: String,
    /// As `file:line:column`.
    pub place: Option<String>,
}

impl ThrowSite {
    pub(crate) fn new(module: &Module, id: FuncId, name: &[u8], loc: Loc) -> Self {
        let body = &module.functions[id].body;
        let inlined = body.inline_chain(loc).next().map(|site| module.names.item(site.callee));
        Self {
            name: String::from_utf8_lossy(name).into(),
            function: inlined.unwrap_or_else(|| module.describe(id)),
            place: module.place_in(body, loc).map(|place| place.to_string()),
        }
    }
}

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

    /// The form that `docs/targets.md` describes.
    pub fn to_json(&self) -> String {
        let variable = |Variable { name, symbol, layout, constant, .. }: &Variable| json!({ "name": name, "symbol": symbol, "size": layout.size, "alignment": layout.align, "constant": constant });
        let throw = |(number, site): (u64, &ThrowSite)| json!({ "site": number, "name": site.name, "function": site.function, "place": site.place });
        let manifest = json!({
            "device": self.device.word(),
            "arch": self.arch,
            "kernels": self.kernels.iter().map(Kernel::to_json).collect::<Json>(),
            "variables": self.variables.iter().map(variable).collect::<Json>(),
            "throws": (1..).zip(&self.throws).map(throw).collect::<Json>(),
        });
        format!("{manifest:#}\n")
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
        // The `cpu` device's own launcher hands the thread over apart from the parameters.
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

    /// That of a buffer that holds each parameter at its offset.
    pub fn parameter_layout(&self) -> Layout {
        let size = self.params.last().map_or(0, |last| last.offset + last.layout.size);
        Layout { size, align: self.params.iter().map(|param| param.layout.align).max().unwrap_or(1) }
    }

    /// The parameter with this role, unless the kernel needs none.
    pub fn param(&self, role: Role) -> Option<&KernelParam> {
        self.params.iter().find(|param| param.role == role)
    }

    fn to_json(&self) -> Json {
        let params: Json = self.params.iter().copied().map(KernelParam::to_json).collect();
        json!({ "name": self.name, "symbol": self.symbol, "parameters": params, "shared_bytes": self.shared_bytes })
    }
}

impl KernelParam {
    fn to_json(self) -> Json {
        let intent = if self.intent == Intent::InOut { "inout" } else { "in" };
        let mut json = json!({ "size": self.layout.size, "alignment": self.layout.align, "offset": self.offset, "intent": intent });
        match self.role {
            Role::Argument(position) => json["argument"] = position.into(),
            Role::State => json["hidden"] = "state".into(),
            Role::Failure => json["hidden"] = "failure".into(),
            Role::Thread => json["hidden"] = "thread".into(),
        }
        if let Some(object) = self.object {
            json["object"] = json!({ "size": object.size, "alignment": object.align });
        }
        json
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
