//! What a caller needs to know of a result, in a form that the disk cache can keep.

use super::native::{Arguments, Form, Native, Shape};
use crate::Compiled;
use crate::demand::Summary;
use irc_ir::{Code, Errors, Host, Opaque, Place, Side, Storage};
use irc_lower::Role;
use std::sync::Arc;

/// All that is needed to load a result, apart from its objects. The parts come after those that they call.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Blueprint {
    pub parts: Vec<Arc<Summary>>,
    pub interface: Interface,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Interface {
    /// As the text form writes it.
    name: String,
    #[serde(skip)]
    pub place: Option<Place>,
    pub symbol: String,
    is_on_host: bool,
    params: Vec<Shape>,
    result: Shape,
    kernel: Option<KernelLayout>,
    pub globals: Vec<Global>,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Global {
    pub name: String,
    pub symbol: String,
    /// The accelerator that holds it, if the host does not.
    accelerator: Option<String>,
}

/// The buffer of a kernel's parameters.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct KernelLayout {
    pub size: u64,
    pub align: u32,
    /// An empty argument has no offset.
    pub offsets: Vec<Option<u64>>,
}

impl Interface {
    pub fn new(compiled: &Compiled) -> Self {
        let entry = compiled.entry();
        let (module, function) = (entry.module().inner(), entry.function());
        let kernel = entry.manifest().kernels.iter().find(|kernel| kernel.name == entry.symbol());
        let state = kernel.and_then(|kernel| kernel.param(Role::State));
        let layout = |kernel: &irc_lower::Kernel| {
            let offset = |position| kernel.param(Role::Argument(position)).map(|param| param.offset);
            let irc_ir::Layout { size, align } = kernel.parameter_layout();
            let offsets = state
                .map(|state| Some(state.offset))
                .into_iter()
                .chain((0..function.signature.params.len()).map(offset));
            KernelLayout { size, align, offsets: offsets.collect() }
        };
        let is_on_accelerator = |symbol: &str| {
            entry.device_target() != Host::default().into()
                && module.globals.values().any(|it| it.storage == Storage::Device && &module.names[it.name] == symbol)
        };
        let global = |(name, symbol): &(String, String)| Global {
            name: name.clone(),
            symbol: symbol.clone(),
            accelerator: is_on_accelerator(symbol).then(|| entry.device_target().to_string()),
        };
        Self {
            name: module.names.item(function.instance.method),
            place: module.sources.place(function.loc),
            symbol: entry.symbol().into(),
            is_on_host: entry.options.side == Side::Host,
            params: state
                .map(|_| irc_ir::Type::PTR)
                .into_iter()
                .chain(function.signature.param_types())
                .map(|ty| Shape::new(module, ty))
                .collect(),
            result: Shape::new(module, function.result()),
            kernel: kernel.map(layout),
            globals: compiled.parts().flat_map(|part| &part.globals).map(global).collect(),
        }
    }

    pub fn refusal(&self, problem: &str) -> Errors {
        Code::InvalidRequest.error(self.place.clone(), format!("{} {problem}", self.name)).into()
    }

    pub fn check_function<A: Arguments, R: Native>(&self) -> Result<(), Errors> {
        if self.is_on_host {
            self.check_signature::<A, R>()
        } else {
            Err(self.refusal("is device code, which the host cannot call"))
        }
    }

    pub fn check_kernel<A: Arguments>(&self) -> Result<&KernelLayout, Errors> {
        let layout = self.kernel.as_ref().ok_or_else(|| self.refusal("is no kernel"))?;
        self.check_signature::<A, ()>().map(|()| layout)
    }

    /// The symbol of a global that the host can address.
    pub fn check_global(&self, name: &str) -> Result<&str, Errors> {
        match self.globals.iter().find(|global| global.name == name) {
            None => Err(self.refusal(&format!("uses no global @{name}"))),
            Some(Global { accelerator: Some(device), .. }) => {
                Err(self.refusal(&format!("has @{name} on the device ({device}), where the host cannot address it")))
            }
            Some(global) => Ok(&global.symbol),
        }
    }

    fn check_signature<A: Arguments, R: Native>(&self) -> Result<(), Errors> {
        let forms = A::forms();
        if forms.len() == self.params.len()
            && forms.iter().zip(&self.params).all(|(form, shape)| form.fits(shape))
            && Form::of::<R>().fits(&self.result)
        {
            return Ok(());
        }
        let params = Vec::from_iter(self.params.iter().map(|shape| &*shape.text)).join(", ");
        let (args, wanted) = (std::any::type_name::<A>(), std::any::type_name::<R>());
        Err(self.refusal(&format!("is ({params}) -> {}, and not {args} -> {wanted}", self.result.text)))
    }
}
