//! The manifest: the one description of each kernel's parameters. The kernel's signature and the launch code are both
//! made from it.

use irc_ir::throw_record::type_id;
use irc_ir::{Body, Device, FuncId, GlobalId, InlineSite, Layout, Loc, Module, Type};
use serde::{Serialize, Serializer};

/// All that a launcher needs to know of a module's device code.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The machine that runs the kernels.
    pub device: Device,
    /// The GPU, if the device is one.
    pub arch: Option<&'static str>,
    /// The kernels that the host launches, and the exported ones.
    pub kernels: Vec<Kernel>,
    /// The device variables that the host uses, and the exported ones.
    pub variables: Vec<Variable>,
    /// A failed thread reports a position in this list, counted from 1.
    #[serde(serialize_with = "numbered")]
    pub throws: Vec<ThrowSite>,
}

/// How to launch one kernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The kernel in the optimized module.
    #[doc(hidden)]
    #[serde(skip)]
    pub function: FuncId,
    /// Its name in that module, without the `@`.
    pub name: String,
    /// Its name in the device's code.
    pub symbol: String,
    /// The parameters of the native function, in order. An argument of size zero has no parameter.
    #[serde(rename = "parameters")]
    pub params: Vec<KernelParam>,
    /// The bytes of `shared` globals that each block needs.
    pub shared_bytes: u64,
}

/// One parameter of a kernel's native function.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelParam {
    /// The size and alignment of the parameter itself. For an object, they are those of a pointer.
    #[serde(flatten)]
    pub layout: Layout,
    /// Its offset in a buffer that holds all the parameters in order, each at its own alignment.
    pub offset: u64,
    /// Whether the object must be copied back.
    pub intent: Intent,
    /// What the launcher passes in it.
    #[serde(flatten, serialize_with = "role_entry")]
    pub role: Role,
    /// For a `mutable struct`, the object that it points to, which the launcher copies to the device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Layout>,
}

/// What a kernel's parameter stands for.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Intent {
    /// To the device only.
    In,
    /// An object that the kernel may write, so the launcher copies it back.
    InOut,
}

/// A device variable that the host can look up.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variable {
    /// The variable in the optimized module.
    #[doc(hidden)]
    #[serde(skip)]
    pub global: GlobalId,
    /// Its name in that module, without the `@`.
    pub name: String,
    /// Its name in the device's code.
    pub symbol: String,
    /// Its size and alignment.
    #[serde(flatten)]
    pub layout: Layout,
    /// Whether it is a `const`.
    pub constant: bool,
}

/// A place in device code that throws.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize)]
#[non_exhaustive]
pub struct ThrowSite {
    /// What is thrown.
    pub name: String,
    /// The function that contains it in the source, before any inlining.
    pub function: String,
    /// Its place in the source, as `file:line:column`.
    pub place: Option<String>,
    /// The calls that it was inlined through, innermost first. Those that have no place are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inlined_through: Vec<InlinedCall>,
    /// What the failure record holds after the thread's ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<PayloadType>,
}

/// A call that was inlined.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize)]
#[non_exhaustive]
pub struct InlinedCall {
    /// The function that was called.
    pub callee: String,
    /// The place of the call, as `file:line:column`.
    pub place: String,
}

/// The type of a throw's payload.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize)]
#[non_exhaustive]
pub struct PayloadType {
    /// As the text form writes it.
    #[serde(rename = "type")]
    pub name: String,
    /// In bytes.
    pub size: u64,
    #[serde(skip)]
    pub(crate) id: u64,
}

impl ThrowSite {
    /// `body` is that of the function `id`.
    pub(crate) fn new(
        module: &Module,
        (id, body): (FuncId, &Body),
        name: &[u8],
        payload: Option<Type>,
        loc: Loc,
    ) -> Self {
        let inlined = body.inline_chain(loc).next().map(|site| module.names.item(site.callee));
        let place = |loc: Loc| module.place_in(body, loc).map(|place| place.to_string());
        let call =
            |site: InlineSite| Some(InlinedCall { callee: module.names.item(site.callee), place: place(site.call)? });
        let describe =
            |ty| PayloadType { name: module.type_text(ty), size: module.types.size(ty), id: type_id(module, ty) };
        Self {
            name: String::from_utf8_lossy(name).into(),
            function: inlined.unwrap_or_else(|| module.describe(id)),
            place: place(loc),
            inlined_through: body.inline_chain(loc).filter_map(call).collect(),
            payload: payload.map(describe),
        }
    }

    /// The `place` of an `irc.Throw`: C strings that give the place, and then the callee and the place of each inlined call.
    pub(crate) fn place_list(&self) -> Option<String> {
        let calls = self.inlined_through.iter().flat_map(|call| [&call.callee, &call.place]);
        Some(
            [self.place.as_ref()?].into_iter().chain(calls).map(|text| text.replace('\0', "\u{fffd}") + "\0").collect(),
        )
    }
}

impl Manifest {
    /// The JSON that `irc lower --emit manifest` writes.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }
}

/// Adds to each throw the number that a failed thread reports for it.
fn numbered<S: Serializer>(throws: &[ThrowSite], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Numbered<'t> {
        site: u64,
        #[serde(flatten)]
        throw: &'t ThrowSite,
    }
    serializer.collect_seq((1..).zip(throws).map(|(site, throw)| Numbered { site, throw }))
}

/// Writes an argument as `"argument": 2`, and any other role as `"hidden": "state"` or the like.
fn role_entry<S: Serializer>(role: &Role, serializer: S) -> Result<S::Ok, S::Error> {
    match role {
        Role::Argument(position) => serializer.collect_map([("argument", position)]),
        hidden => serializer.collect_map([("hidden", hidden)]),
    }
}

impl Kernel {
    /// The layout of a buffer that holds each parameter at its offset.
    pub fn parameter_layout(&self) -> Layout {
        let size = self.params.last().map_or(0, |last| last.offset + last.layout.size);
        Layout { size, align: self.params.iter().map(|param| param.layout.align).max().unwrap_or(1) }
    }

    /// The parameter with this role, unless the kernel needs none.
    pub fn param(&self, role: Role) -> Option<&KernelParam> {
        self.params.iter().find(|param| param.role == role)
    }
}
