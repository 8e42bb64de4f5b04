//! Modules and their items.

use crate::{
    Arena, Body, Device, Diagnostic, EffectSet, Handle, Image, Layout, Loc, Name, Names, OrderedSet, Place, SourceMap,
    Symbol, Type, TypeParam, Types, handle, keywords,
};
use std::borrow::Cow;

handle! {
    /// A method, or in a resolved module an instance.
    pub FuncId
}

handle! {
    pub GlobalId
}

handle! {
    pub TableId
}

handle! {
    /// An interned string literal.
    pub StrId
}

/// The kernels for which a table is the default.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TableScope {
    AnyDevice,
    Device(Device),
}

/// An overlay method table.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: Name,
    pub loc: Loc,
    pub parent: Option<TableId>,
    pub scope: Option<TableScope>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Linkage {
    /// Only this module sees it, so it may be renamed, changed or dropped.
    #[default]
    Internal,
    Export,
    /// Defined elsewhere.
    Extern,
}

/// Where a global lives.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Storage {
    Host,
    Device,
    Shared,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: Name,
    pub loc: Loc,
    pub ty: Type,
    pub linkage: Linkage,
    pub storage: Storage,
    pub constant: bool,
    /// The alignment, where that is more than the type's.
    pub align: u32,
    pub init: Image,
}

impl Global {
    /// A zeroed variable of the host that only this module sees.
    pub fn new(name: Name, ty: Type) -> Self {
        let (linkage, storage, init) = (Linkage::Internal, Storage::Host, Image::default());
        Self { name, loc: Loc::NONE, ty, linkage, storage, constant: false, align: 1, init }
    }
}

/// A parameter or a result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Param {
    pub ty: Type,
    /// The C convention extends this narrow integer with zeros.
    pub unsigned: bool,
    /// C's `restrict`.
    pub noalias: bool,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, unsigned: false, noalias: false }
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Signature {
    pub params: Vec<Param>,
    pub result: Param,
    pub variadic: bool,
}

impl Signature {
    pub fn new(params: impl IntoIterator<Item = Type>, result: Type) -> Self {
        Self { params: params.into_iter().map(Param::from).collect(), result: result.into(), variadic: false }
    }

    pub fn param_types(&self) -> impl ExactSizeIterator<Item = Type> + Clone {
        self.params.iter().map(|param| param.ty)
    }
}

keywords! {
    /// How aggregates are passed.
    Abi {
        Direct = "direct",
        Byval = "byval",
        C = "c",
    }
}

keywords! {
    Inlining {
        Always = "inline",
        Never = "noinline",
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Attributes {
    pub promises: EffectSet,
    pub consistent_overlay: bool,
    pub convergent: bool,
    /// Nothing about its result is worked out at compile time: it is not evaluated, inlined or specialised.
    pub opaque: bool,
    pub inlining: Option<Inlining>,
    pub abi: Option<Abi>,
}

keywords! {
    #[derive(Default)]
    Side {
        #[default]
        Host = "host",
        Device = "device",
    }
}

/// What a function of a resolved module was made from.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    /// The name that calls used.
    pub method: Name,
    pub type_args: Vec<Type>,
    pub side: Side,
    /// The table that the method is an overlay in.
    pub overlay: Option<Name>,
    /// How many tables lie between the base table and the method's own, the latter included.
    pub table_depth: u32,
    pub consistent_overlay: bool,
    /// For a `consistent_overlay`, the instance that `call_base` would find.
    pub shadows: Option<FuncId>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub loc: Loc,
    pub type_params: Vec<TypeParam>,
    pub signature: Signature,
    pub linkage: Linkage,
    pub kernel: bool,
    /// If it is exported, it is exported from the device's code and not from the host's.
    pub device: bool,
    pub overlay: Option<TableId>,
    pub attributes: Attributes,
    /// Filled in by resolution.
    pub instance: Instance,
    /// Has no blocks if the function is `extern`.
    pub body: Body,
}

impl Function {
    /// A plain internal function that has no blocks yet.
    pub fn new(name: Name, signature: Signature) -> Self {
        Self {
            name,
            loc: Loc::NONE,
            type_params: Vec::new(),
            signature,
            linkage: Linkage::Internal,
            kernel: false,
            device: false,
            overlay: None,
            attributes: Attributes::default(),
            instance: Instance { method: name, ..Instance::default() },
            body: Body::default(),
        }
    }

    pub fn is_extern(&self) -> bool {
        self.linkage == Linkage::Extern
    }

    pub fn result(&self) -> Type {
        self.signature.result.ty
    }
}

/// A whole program, or a library: host and device code together.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub names: Names,
    pub types: Types,
    pub sources: SourceMap,
    pub tables: Arena<TableId, Table>,
    pub globals: Arena<GlobalId, Global>,
    pub functions: Arena<FuncId, Function>,
    /// Whether it is a module of instances. Its structs are then printed once for each use, with no type parameters.
    pub resolved: bool,
    pub(crate) strings: OrderedSet<Box<[u8]>>,
}

impl Module {
    /// A module with the same names, types, strings and sources, and no items.
    pub fn without_items(&self) -> Module {
        let Module { names, types, sources, strings, .. } = self;
        let (names, types, sources, strings) = (names.clone(), types.clone(), sources.clone(), strings.clone());
        Module { names, types, sources, strings, ..Module::default() }
    }

    /// Interns a string literal, given without its final zero.
    pub fn intern_string(&mut self, bytes: &[u8]) -> StrId {
        StrId::new(self.strings.get_index_of(bytes).unwrap_or_else(|| self.strings.insert_full(bytes.into()).0))
    }

    /// A string literal without its final zero.
    pub fn string(&self, id: StrId) -> &[u8] {
        &self.strings[id.index()]
    }

    /// The function that a program starts in.
    pub fn main(&self) -> Option<FuncId> {
        self.functions.keys().find(|&id| self.is_main(id))
    }

    pub fn is_main(&self, id: FuncId) -> bool {
        &self.names[self.functions[id].name] == "main" && !self.functions[id].is_extern()
    }

    /// Whether code outside the module may call it.
    pub fn is_root(&self, id: FuncId) -> bool {
        self.functions[id].linkage == Linkage::Export || self.is_main(id)
    }

    /// The memory behind a symbol. That of a function, or of an `extern` global, is not known.
    pub fn extent(&self, symbol: Symbol) -> Option<Layout> {
        match symbol {
            Symbol::Global(id) if self.globals[id].linkage != Linkage::Extern => {
                let Layout { size, align } = self.types.layout(self.globals[id].ty);
                Some(Layout { size, align: align.max(self.globals[id].align) })
            }
            Symbol::Str(id) => Some(Layout { size: self.string(id).len() as u64 + 1, align: 1 }),
            _ => None,
        }
    }

    /// Whether the memory behind a symbol never changes.
    pub fn is_read_only(&self, symbol: Symbol) -> bool {
        !matches!(symbol, Symbol::Global(id) if !self.globals[id].constant)
    }

    /// The contents of memory that never changes, where this module has them.
    pub fn read_only_image(&self, symbol: Symbol) -> Option<Cow<'_, Image>> {
        match symbol {
            Symbol::Global(id) => {
                let global = &self.globals[id];
                (global.constant && global.linkage != Linkage::Extern).then_some(Cow::Borrowed(&global.init))
            }
            Symbol::Str(id) => {
                let mut image = Image::default();
                image.append_bytes(0, self.string(id));
                Some(Cow::Owned(image))
            }
            Symbol::Function(_) => None,
        }
    }

    pub fn type_text(&self, ty: Type) -> String {
        let mut text = String::new();
        self.types.write(&mut text, ty, &self.names);
        text
    }

    /// Types as a parameter list: `(i64, ptr)`.
    pub fn types_text(&self, types: impl IntoIterator<Item = Type>) -> String {
        format!("({})", types.into_iter().map(|ty| self.type_text(ty)).collect::<Vec<_>>().join(", "))
    }

    /// A function as messages name it: by the name that the source calls it by.
    pub fn describe(&self, id: FuncId) -> String {
        let instance = &self.functions[id].instance;
        let name = self.names.item(instance.method);
        match instance.overlay {
            Some(table) => format!("overlay({}) {name}", self.names.item(table)),
            None => name,
        }
    }

    pub fn describe_symbol(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::Global(id) => self.names.item(self.globals[id].name),
            Symbol::Function(id) => self.describe(id),
            Symbol::Str(_) => "a string".into(),
        }
    }

    /// Where the source has what stands at `loc` in `body`.
    pub fn place_in(&self, body: &Body, loc: Loc) -> Option<Place> {
        self.sources.place(body.origin(loc))
    }

    pub fn error(&self, loc: Loc, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.sources.place(loc), message)
    }

    /// Types the literals and finds the fields of a module that was built, and then verifies it.
    pub fn finish(&mut self) -> Result<(), Vec<Diagnostic>> {
        let mut errors = Vec::new();
        crate::elaborate::elaborate_items(self, &mut errors);
        for id in self.functions.keys() {
            crate::elaborate::finish_function(self, id, &mut errors);
        }
        crate::verify::verify_items(self, &mut errors);
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}
