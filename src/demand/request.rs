//! What a compiler is asked for.

use irc_ir::builder::Data;
use irc_ir::{Device, Host, Side, Type};
use irc_lower::{Collection, Library, LowerOptions, OnThrow};

/// About three times the inliner's threshold, so that few functions which it would have inlined start a part.
const PART_SIZE: usize = 128;

/// One function at given argument types, under a table and for a target.
///
/// ```
/// use irc::{Device, Request, Type};
///
/// let power = Request::new("power").arg(Type::F64).constant(Type::I64, 3);
/// let kernel = Request::new("fill").arg(Type::PTR).on_device().device(Device::Nvptx64).arch("sm_80");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    pub(super) name: String,
    pub(super) type_args: Vec<Type>,
    pub(super) args: Vec<(Type, Option<Data>)>,
    pub(super) table: Option<String>,
    pub(super) lowering: LowerOptions,
    pub(super) part_size: usize,
}

impl Request {
    /// Asks for the method of this name that takes no arguments, under no table, as code for this machine.
    pub fn new(name: impl Into<String>) -> Self {
        let mut lowering = LowerOptions::default();
        lowering.on_throw = Some(OnThrow::Return);
        lowering.common_data = true;
        lowering.probe_ahead = true;
        Self { name: name.into(), type_args: Vec::new(), args: Vec::new(), table: None, lowering, part_size: PART_SIZE }
            .cpu("native")
    }

    /// Adds an argument that each call will give.
    pub fn arg(mut self, ty: Type) -> Self {
        self.args.push((ty, None));
        self
    }

    /// Adds an argument whose value is compiled in. The result has no parameter for it.
    pub fn constant(mut self, ty: Type, value: impl Into<Data>) -> Self {
        self.args.push((ty, Some(value.into())));
        self
    }

    /// Gives the next type argument, which the arguments then need not imply.
    pub fn type_arg(mut self, ty: Type) -> Self {
        self.type_args.push(ty);
        self
    }

    /// Compiles under this table. Without one, host code has the base table, and device code that of its device.
    pub fn table(mut self, name: impl Into<String>) -> Self {
        self.table = Some(name.into());
        self
    }

    /// Asks for a kernel, or for a function that kernels can call.
    pub fn on_device(mut self) -> Self {
        self.lowering.side = Side::Device;
        self
    }

    /// The machine that runs kernels. By default it is the `cpu`.
    pub fn device(mut self, device: Device) -> Self {
        self.lowering.device = device;
        self
    }

    /// The GPU. By default `sm_70` or `gfx90a`.
    pub fn arch(mut self, arch: impl Into<String>) -> Self {
        self.lowering.arch = Some(arch.into());
        self
    }

    /// The machine that runs host code. By default it is this one. Another starts with its baseline processor.
    pub fn host(mut self, host: Host) -> Self {
        if host != self.lowering.host {
            (self.lowering.host, self.lowering.cpu) = (host, None);
        }
        self
    }

    /// The host's processor, as LLVM names it. By default it is `native`, which is this machine's.
    pub fn cpu(mut self, name: impl Into<String>) -> Self {
        self.lowering.cpu = Some(name.into());
        // `native` must not give one key to the results of different machines.
        self.lowering.cpu = self.lowering.processor().map(String::from).ok().or(self.lowering.cpu);
        self
    }

    /// Adds a library that will be linked in, such as `libdevice`.
    pub fn library(mut self, library: Library) -> Self {
        self.lowering.libraries.push(library);
        self
    }

    /// Writes line tables, by which a debugger or a profiler shows the front end's lines.
    pub fn line_tables(mut self) -> Self {
        self.lowering.line_tables = true;
        self
    }

    /// Chooses what frees objects. By default it is irc's own collector. Results that share objects must agree on using hooks.
    pub fn collection(mut self, collection: Collection) -> Self {
        self.lowering.collection = collection;
        self
    }

    /// Sets the size of a codegen unit. A callee that adds more instructions than this, with its own callees, is
    /// compiled as a [`Part`](super::Part) of its own, and is neither inlined nor specialised. The default is 128. With
    /// `usize::MAX` there is always just one part.
    pub fn part_size(mut self, instructions: usize) -> Self {
        self.part_size = instructions;
        self
    }
}

/// The cache key of a request. It hashes handles as numbers, so it is only meaningful within one program.
pub(super) fn identity(request: &Request) -> irc_ir::Digest {
    let Request { name, type_args, args, table, lowering, part_size } = request;
    irc_ir::Digest::of((name, type_args, args, table, lowering, part_size))
}
