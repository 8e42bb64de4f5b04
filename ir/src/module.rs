//! Modules and their items.

use crate::code::Code;
use crate::{
    Arena, Body, Device, Diagnostic, EffectSet, EntityRef, Errors, Image, Layout, Loc, Name, Names, OrderedSet, Place,
    SourceMap, Symbol, Type, TypeParam, Types, handle,
};
use std::borrow::Cow;

handle! {
    /// A method, or in a resolved module an instance.
    pub FuncId
}

handle! {
    /// A variable or a `const` of a module.
    pub GlobalId
}

handle! {
    /// An overlay table of a module.
    pub TableId
}

handle! {
    /// An interned string literal.
    pub StrId
}

/// The kernels for which a table is the default.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum TableScope {
    /// Those of every device that has no table of its own.
    AnyDevice,
    /// Those of this device.
    Device(Device),
}

/// An overlay method table.
#[derive(Clone, Hash, Debug)]
pub struct Table {
    /// Without its `@`.
    pub name: Name,
    /// Where it is declared.
    pub loc: Loc,
    /// The table that look-up tries next, if that is not the base table.
    pub parent: Option<TableId>,
    /// The kernels that are compiled under it.
    pub scope: Option<TableScope>,
}

/// Who can see an item.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Linkage {
    /// Only this module sees it, so it may be renamed, changed or dropped.
    #[default]
    Internal,
    /// Defined here, and a root: other code may use it.
    Export,
    /// Defined elsewhere.
    Extern,
}

/// Where a global lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Storage {
    /// In the host's memory. Each side that uses such a `const` gets its own copy.
    Host,
    /// In the device's memory, for as long as the program runs.
    Device,
    /// One for each block of a launch, and unwritten at its start.
    Shared,
}

/// A variable or a `const` that lives as long as the program.
#[derive(Clone, Hash, Debug)]
pub struct Global {
    /// Without its `@`.
    pub name: Name,
    /// Where it is declared.
    pub loc: Loc,
    /// The type of its contents. Its name stands for a `ptr` to them.
    pub ty: Type,
    /// Who can see it.
    pub linkage: Linkage,
    /// Where it lives.
    pub storage: Storage,
    /// Writing it is undefined.
    pub constant: bool,
    /// Other modules may define it too, and linking keeps one definition.
    pub weak: bool,
    /// Each of the host's threads has its own.
    pub thread_local: bool,
    /// The alignment, where that is more than the type's.
    pub align: u32,
    /// What it starts as.
    pub init: Image,
}

impl Global {
    /// A zeroed variable of the host that only this module sees.
    pub fn new(name: Name, ty: Type) -> Self {
        let (linkage, storage, init) = (Linkage::Internal, Storage::Host, Image::default());
        Self {
            name,
            loc: Loc::NONE,
            ty,
            linkage,
            storage,
            constant: false,
            weak: false,
            thread_local: false,
            align: 1,
            init,
        }
    }
}

/// A parameter or a result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Param {
    /// Its type. That of a result may be [`Type::VOID`] or [`Type::NEVER`].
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

/// What a function takes and gives.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Signature {
    /// The fixed parameters.
    pub params: Vec<Param>,
    /// The result, whose type is [`Type::VOID`] if there is none.
    pub result: Param,
    /// It takes further arguments, as in C.
    pub variadic: bool,
}

impl Signature {
    /// A signature that is not variadic, and marks no parameter.
    pub fn new(params: impl IntoIterator<Item = Type>, result: Type) -> Self {
        Self { params: params.into_iter().map(Param::from).collect(), result: result.into(), variadic: false }
    }

    /// The types of the fixed parameters.
    pub fn param_types(&self) -> impl ExactSizeIterator<Item = Type> + Clone {
        self.params.iter().map(|param| param.ty)
    }
}

/// How aggregates are passed.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Abi {
    /// `direct`
    Direct,
    /// `byval`
    Byval,
    /// `c`
    C,
}

/// What a function asks of the inliner.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Inlining {
    /// `inline`
    #[strum(serialize = "inline")]
    Always,
    /// `noinline`
    #[strum(serialize = "noinline")]
    Never,
}

/// What is written after a function's signature.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Attributes {
    /// The effects that its author vouches for.
    pub promises: EffectSet,
    /// It promises to return exactly when the method that it shadows does, and with the same result.
    pub consistent_overlay: bool,
    /// Threads must reach it together, whatever its body has.
    pub convergent: bool,
    /// Nothing about its result is worked out at compile time: it is not evaluated, inlined or specialised.
    pub opaque: bool,
    /// Another module's definition may take its place.
    pub weak: bool,
    /// By default the optimizer decides.
    pub inlining: Option<Inlining>,
    /// By default its linkage decides.
    pub abi: Option<Abi>,
}

/// One of the two machines that a module's code runs on.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[derive(serde::Serialize)]
#[serde(into = "&'static str")]
pub enum Side {
    /// `host`
    #[default]
    Host,
    /// `device`
    Device,
}

/// What a function of a resolved module was made from.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    /// The name that calls used.
    pub method: Name,
    /// One for each of the method's type parameters.
    pub type_args: Vec<Type>,
    /// The side whose table its calls were resolved under.
    pub side: Side,
    /// The table that the method is an overlay in.
    pub overlay: Option<Name>,
    /// How many tables lie between the base table and the method's own, the latter included.
    pub table_depth: u32,
    /// The method promises to agree with the one that it shadows.
    pub consistent_overlay: bool,
    /// For a `consistent_overlay`, the instance that `call_base` would find.
    pub shadows: Option<FuncId>,
}

/// A method as written, or in a resolved module an instance of one.
#[derive(Clone, Debug)]
pub struct Function {
    /// Without its `@`. Methods share a name; instances do not.
    pub name: Name,
    /// Where its header is.
    pub loc: Loc,
    /// Empty for an instance.
    pub type_params: Vec<TypeParam>,
    /// What it takes and gives.
    pub signature: Signature,
    /// Who can see it.
    pub linkage: Linkage,
    /// It is launched, and never called.
    pub kernel: bool,
    /// If it is exported, it is exported from the device's code and not from the host's.
    pub device: bool,
    /// The table that it is an overlay in.
    pub overlay: Option<TableId>,
    /// Its promises and hints.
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

    /// A copy of the function with the given body. Unlike `clone`, it does not copy the old body.
    pub fn with_body(&self, body: Body) -> Self {
        let Self { type_params, signature, instance, .. } = self;
        Self {
            type_params: type_params.clone(),
            signature: signature.clone(),
            instance: instance.clone(),
            body,
            ..*self
        }
    }

    /// Whether its body is in other code.
    pub fn is_extern(&self) -> bool {
        self.linkage == Linkage::Extern
    }

    /// The type that it returns.
    pub fn result(&self) -> Type {
        self.signature.result.ty
    }
}

/// A whole program, or a library: host and device code together.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The text of every [`Name`] in it.
    pub names: Names,
    /// What every [`Type`] in it stands for.
    pub types: Types,
    /// Where every [`Loc`] in it points.
    pub sources: SourceMap,
    /// Empty once it is resolved.
    pub tables: Arena<TableId, Table>,
    /// Its variables and `const`s.
    pub globals: Arena<GlobalId, Global>,
    /// Its methods, or once it is resolved its instances.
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

    /// Whether it is a definition of `@main`.
    pub fn is_main(&self, id: FuncId) -> bool {
        &self.names[self.functions[id].name] == "main" && !self.functions[id].is_extern()
    }

    /// Whether a function has this name, or is an instance or a copy of a method that has.
    pub fn is_named(&self, id: FuncId, name: &str) -> bool {
        [self.functions[id].name, self.functions[id].instance.method].iter().any(|&own| &self.names[own] == name)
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

    /// Whether it is an `extern weak` item, whose address is null if nothing defines it.
    pub fn may_be_null(&self, symbol: Symbol) -> bool {
        match symbol {
            Symbol::Global(id) => self.globals[id].weak && self.globals[id].linkage == Linkage::Extern,
            Symbol::Function(id) => self.functions[id].attributes.weak && self.functions[id].is_extern(),
            Symbol::Str(_) => false,
        }
    }

    /// The contents of memory that never changes, where this module has them.
    pub fn read_only_image(&self, symbol: Symbol) -> Option<Cow<'_, Image>> {
        match symbol {
            Symbol::Global(id) => {
                let global = &self.globals[id];
                (global.constant && global.linkage != Linkage::Extern && !global.weak)
                    .then_some(Cow::Borrowed(&global.init))
            }
            Symbol::Str(id) => {
                let mut image = Image::default();
                image.append_bytes(0, self.string(id));
                Some(Cow::Owned(image))
            }
            Symbol::Function(_) => None,
        }
    }

    /// A type as the text form writes it.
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

    /// Like [`Module::describe`], for any symbol.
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

    /// An error at a position that is not inside an inlined call.
    pub fn error(&self, code: Code, loc: Loc, message: impl Into<String>) -> Diagnostic {
        code.error(self.sources.place(loc), message)
    }

    /// Types the literals and finds the fields of a module that was built, and then verifies it.
    pub fn finish(&mut self) -> Result<(), Errors> {
        let mut errors = Vec::new();
        crate::elaborate::elaborate_items(self, &mut errors);
        for id in self.functions.keys() {
            crate::elaborate::finish_function(self, id, &mut errors);
        }
        crate::verify::verify_items(self, crate::verify::Callees::Here, &mut errors);
        if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
    }
}
