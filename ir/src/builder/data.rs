//! Globals, and values that are known before the program runs.

use super::{Errors, Program, put};
use crate::code::Code;
use crate::{
    Address, Constant, Diagnostic, FuncId, Global, GlobalId, Image, Linkage, Literal, Module, Name, Place, Storage,
    Symbol, Type,
};
use std::hash::{Hash, Hasher};

/// A value whose type its place gives: the initial value of a global, or a constant argument.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Data {
    /// Zeros, `false` and null, for any type.
    #[default]
    Zero,
    /// A `bool`.
    Bool(bool),
    /// An integer that fits the type as a signed or an unsigned number, or is rounded to a float.
    Int(i128),
    /// A float, which is rounded to the type.
    Float(f64),
    /// The address of these bytes, followed by a zero.
    Text(String),
    /// The address of a global.
    Global(GlobalId),
    /// The address of a plain method with no type parameters.
    Function(FuncId),
    /// The elements of an array, or the fields of an immutable struct.
    Members(Vec<Data>),
}

impl From<bool> for Data {
    fn from(truth: bool) -> Self {
        Data::Bool(truth)
    }
}

impl From<i64> for Data {
    fn from(number: i64) -> Self {
        Data::Int(number.into())
    }
}

impl From<f64> for Data {
    fn from(number: f64) -> Self {
        Data::Float(number)
    }
}

/// A variable or a `const`, for [`Program::global`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GlobalDef {
    /// Without an `@`.
    pub name: String,
    /// The type of its contents.
    pub ty: Type,
    /// What it starts as.
    pub init: Data,
    /// Whether it is a `const`.
    pub constant: bool,
    /// Where it lives.
    pub storage: Storage,
    /// Who can see it.
    pub linkage: Linkage,
    /// Where the front end's source declares it.
    pub place: Option<Place>,
}

impl GlobalDef {
    /// A zeroed variable of the host that only this program sees.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        let (storage, linkage) = (Storage::Host, Linkage::Internal);
        Self { name: name.into(), ty, init: Data::Zero, constant: false, storage, linkage, place: None }
    }
}

impl Program {
    /// Defines a global, or replaces the one with its name.
    pub fn global(&mut self, def: GlobalDef) -> Result<GlobalId, Errors> {
        let GlobalDef { name, ty, init, constant, storage, linkage, place } = def;
        let refuse = |message: String| vec![Code::BuilderMisuse.error(place.clone(), message)];
        let name = self.item_name(&name).map_err(|message| refuse(message.into()))?;
        let init = self.image(ty, &init).map_err(|error| refuse(error.message))?;
        let (module, is_zero) = (&mut self.module, init == Image::default());
        let problems = [
            (self.methods.contains_key(&name), "is a function already"),
            (storage == Storage::Shared && (constant || !is_zero), "is `shared`, so it starts unwritten"),
            (linkage == Linkage::Extern && !is_zero, "is `extern`, so it has no initial value"),
        ];
        if let Some((_, problem)) = problems.into_iter().find(|(is_found, _)| *is_found) {
            return Err(refuse(format!("{} {problem}", module.names.item(name))).into());
        }
        let loc = place.map(|place| module.sources.foreign(place)).unwrap_or_default();
        let global = Global { loc, linkage, storage, constant, init, ..Global::new(name, ty) };
        let old = self.globals.get(&name).copied();
        let old_digest = old.map(|old| module.global_digest(old));
        let id = put(&mut module.globals, old, global);
        if old_digest.is_some_and(|old| old != module.global_digest(id)) {
            self.changes.note_replaced(Symbol::Global(id));
        }
        if self.globals.insert(name, id).is_none() {
            self.changes.note_added(name, Symbol::Global(id));
        }
        self.changes.note(name);
        self.collect_garbage();
        Ok(id)
    }

    /// The bytes of a value of this type.
    #[doc(hidden)]
    pub fn image(&mut self, ty: Type, data: &Data) -> Result<Image, Diagnostic> {
        self.check_type(ty)?;
        let (module, mut image) = (&mut self.module, Image::default());
        let written = match module.types.satisfies(ty, None) {
            true => write(module, &mut image, ty, 0, data),
            false => Err("a length is not the type of a value".into()),
        };
        written.map(|()| image).map_err(|message| Code::BuilderMisuse.error(None, message))
    }
}

fn write(module: &mut Module, image: &mut Image, ty: Type, offset: u64, data: &Data) -> Result<(), String> {
    let address = |symbol| (ty == Type::PTR).then_some(Constant::Address(Address { symbol, offset: 0 }));
    let (scalar, what) = match data {
        Data::Zero => return Ok(()),
        Data::Members(members) if module.types.is_aggregate(ty) => {
            let count = module.types.member_count(ty);
            if count != members.len() as u64 {
                return Err(format!("{} has {count} members, but {} are given", module.type_text(ty), members.len()));
            }
            return (0..).zip(members).try_for_each(|(index, data)| {
                let (member, at) = module.types.member(ty, index);
                write(module, image, member, offset + at, data)
            });
        }
        Data::Members(_) => (None, "a list of members"),
        Data::Bool(truth) => ((ty == Type::BOOL).then_some(Constant::Bits((*truth).into())), "a bool"),
        Data::Int(number) => (Literal::Integer(*number).bits(ty).map(Constant::Bits), "this integer"),
        Data::Float(number) => (Literal::Decimal(*number, *number as f32).bits(ty).map(Constant::Bits), "a float"),
        Data::Text(text) => (address(Symbol::Str(module.intern_string(text.as_bytes()))), "text"),
        Data::Global(id) => (address(check_symbol(module, Symbol::Global(*id))?), "an address"),
        Data::Function(id) => (address(check_symbol(module, Symbol::Function(*id))?), "an address"),
    };
    let scalar = scalar.ok_or_else(|| format!("{what} does not fit {}", module.type_text(ty)))?;
    image.append(offset, &scalar);
    Ok(())
}

/// Whether the symbol is one of this module's, and has one address.
pub(super) fn check_symbol(module: &Module, symbol: Symbol) -> Result<Symbol, &'static str> {
    match symbol {
        Symbol::Global(id) if module.globals.get(id).is_none_or(|global| global.name == Name::NONE) => {
            Err("a global has been removed, or belongs to another program")
        }
        Symbol::Function(id) => {
            let method = module.functions.get(id).filter(|method| method.name != Name::NONE);
            let method = method.ok_or("a method has been removed, or belongs to another program")?;
            let is_plain = method.overlay.is_none() && method.type_params.is_empty();
            is_plain.then_some(symbol).ok_or("only a plain method with no type parameters has an address")
        }
        _ => Ok(symbol),
    }
}

impl Hash for Data {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Data::Zero => {}
            Data::Bool(truth) => truth.hash(state),
            Data::Int(number) => number.hash(state),
            Data::Float(number) => number.to_bits().hash(state),
            Data::Text(text) => text.hash(state),
            Data::Global(id) => id.hash(state),
            Data::Function(id) => id.hash(state),
            Data::Members(members) => members.hash(state),
        }
    }
}
