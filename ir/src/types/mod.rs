//! Types and their layout, which is C's and the same on every target.

mod builtin;
mod handle;
mod layout;
mod vector;

use crate::{Arena, EntityRef, Loc, Name, Names, OrderedSet, handle};
use builtin::BUILTIN;
use handle::Mark;
pub use handle::Type;
use layout::Census;
use smallvec::SmallVec;
use std::fmt;

handle! {
    /// A struct declaration.
    pub StructId
}

/// How deeply types may nest. Everything that recurses on a type relies on this.
pub const MAX_TYPE_DEPTH: u32 = 128;
const MAX_TYPE_SIZE: u64 = 1 << 40;
pub(crate) const MAX_ALIGN: u32 = 1 << 16;
/// The most parts that a type may have when written out, which doubling type arguments soon pass.
const MAX_TYPE_PARTS: u32 = 1 << 14;

/// An address space other than the generic one.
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
pub enum Space {
    /// `global`
    Global,
    /// `shared`
    Shared,
    /// `constant`
    Constant,
    /// `local`
    Local,
}

/// What a type parameter may stand for.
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
pub enum Bound {
    /// `int`
    Int,
    /// `float`
    Float,
    /// The length of an array.
    Length,
}

/// A type parameter of a function or a struct.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TypeParam {
    /// Its name in messages and in the text form.
    pub name: Name,
    /// With none, it stands for the type of any value.
    pub bound: Option<Bound>,
}

/// What a [`Type`] stands for.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum TypeKind {
    /// One of the types with a fixed handle.
    Builtin(&'static str),
    /// The element type, and a length or a parameter that stands for one.
    Array(Type, Type),
    /// The lane type, and a number of lanes or a parameter that stands for one.
    Vector(Type, Type),
    /// The length of an array. It is a type so that a parameter can stand for it.
    Length(u64),
    /// A struct with its type arguments.
    Struct(StructId, SmallVec<[Type; 2]>),
    /// A type parameter of the enclosing function or struct, by position.
    Param(u32, TypeParam),
}

/// The declaration of a struct.
#[derive(Clone, Hash, Debug, PartialEq, Default)]
pub struct StructDef {
    /// The name that the text form writes.
    pub name: Name,
    /// The name that it was declared with, if a program has since given that to another struct.
    pub former_name: Name,
    /// Where it is declared.
    pub loc: Loc,
    /// Its type parameters, which the fields' types may name.
    pub params: Vec<TypeParam>,
    /// Each field's name and type, in the order of their offsets.
    pub fields: Vec<(Name, Type)>,
    /// Its values are references to objects.
    pub mutable: bool,
    /// It has no padding, and an alignment of 1 unless `align` says more.
    pub packed: bool,
    /// The C convention passes it in memory whatever its size.
    pub byval: bool,
    /// A power of two, where its alignment is more than that of its fields.
    pub align: Option<u32>,
}

/// The room that something takes in memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug, serde::Serialize)]
pub struct Layout {
    /// In bytes, with the padding at its end.
    pub size: u64,
    /// In bytes. It is a power of two.
    #[serde(rename = "alignment")]
    pub align: u32,
}

/// A field of a struct with its type arguments filled in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Field {
    /// The name that instructions pick it by.
    pub name: Name,
    /// Its type, which is never generic.
    pub ty: Type,
    /// In bytes from the start of the struct or the object.
    pub offset: u64,
}

/// Why a type has no layout.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeError {
    /// An immutable struct has itself among its parts.
    ContainsItself,
    /// It nests more than [`MAX_TYPE_DEPTH`] levels.
    TooDeep,
    /// Written out, it would have too many parts.
    TooManyParts,
    /// One value would take more than 2⁴⁰ bytes.
    TooLarge,
    /// It is, or has as a part, something of which there are no values.
    NotAValue,
    /// A struct has too few or too many type arguments, or one that breaks its bound.
    WrongArguments,
    /// There is no vector with this lane type and number of lanes.
    NoSuchVector,
}

impl fmt::Display for TypeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TypeError::ContainsItself => write!(f, "contains itself; hold it by `ptr` or make it a `mutable struct`"),
            TypeError::TooDeep => write!(f, "nests too deeply: the limit is {MAX_TYPE_DEPTH} levels"),
            TypeError::TooManyParts => write!(f, "has too many parts: the limit is {MAX_TYPE_PARTS}"),
            TypeError::TooLarge => write!(f, "is too large: the limit is {MAX_TYPE_SIZE} bytes"),
            TypeError::NotAValue => write!(f, "is not the type of a value"),
            TypeError::NoSuchVector => write!(f, "is no vector: that has 2, 4, 8, 16, 32 or 64 numbers, bools or ptrs"),
            TypeError::WrongArguments => write!(f, "does not fit the type parameters of its struct"),
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Info {
    generic: bool,
    /// The nesting of the type as written, and the number of its parts.
    depth: u32,
    parts: u32,
    /// The nesting of its values.
    value_depth: u32,
    layout: Option<Layout>,
    /// For a struct, the layout of its fields: that of the object, if it is mutable.
    contents: Option<Layout>,
    fields: Vec<Field>,
    census: Census,
    in_progress: bool,
}

/// Every type of a module.
#[derive(Clone, Debug)]
pub struct Types {
    kinds: OrderedSet<TypeKind>,
    info: Arena<Type, Info>,
    mark: Mark,
    /// The declarations that [`TypeKind::Struct`] refers to.
    pub structs: Arena<StructId, StructDef>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            kinds: OrderedSet::default(),
            info: Arena::default(),
            mark: Mark::default(),
            structs: Arena::default(),
        };
        for (word, bits) in BUILTIN {
            let (ty, bytes) = (types.intern(TypeKind::Builtin(word)), bits.div_ceil(8));
            let layout = ty.is_value().then_some(Layout { size: bytes.into(), align: bytes.into() });
            types.info[ty] = Info { layout, census: Census::scalar(ty, bytes.into()), parts: 1, ..Info::default() };
        }
        let counts = vector::COUNTS.map(|count| types.intern(TypeKind::Length(count.into())));
        for (lane, count) in vector::LANES.flat_map(|lane| counts.map(|count| (Type(lane), count))) {
            let vector = types.intern(TypeKind::Vector(lane, count));
            _ = types.lay_out_array(vector);
        }
        types
    }
}

impl Types {
    /// The one handle for a type. It has no layout until it is [completed](Self::complete).
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        if let Some(index) = self.kinds.get_index_of(&kind) {
            return self.mark.handle(index);
        }
        let mut info = Info { generic: matches!(kind, TypeKind::Param(..)), parts: 1, ..Info::default() };
        for part in Self::parts(&kind).iter().filter_map(|&part| self.info.get(part)) {
            info.generic |= part.generic;
            info.depth = info.depth.max(part.depth + 1);
            info.parts = info.parts.saturating_add(part.parts);
        }
        self.kinds.insert(kind);
        self.mark.handle(self.info.push(info).index())
    }

    /// A table whose own types no other table [contains](Self::contains).
    pub(crate) fn distinct() -> Self {
        Self { mark: Mark::next(), ..Self::default() }
    }

    /// A table of only the built-in types, which gives the same handles as this one to the same sequence of types.
    pub fn emptied(&self) -> Self {
        Self { mark: self.mark, ..Self::default() }
    }

    /// Every type, in the order in which they were interned.
    pub fn all(&self) -> impl Iterator<Item = Type> {
        (0..self.kinds.len()).map(|index| self.mark.handle(index))
    }

    pub(crate) fn parts(kind: &TypeKind) -> SmallVec<[Type; 2]> {
        match kind {
            TypeKind::Array(element, length) | TypeKind::Vector(element, length) => [*element, *length].into(),
            TypeKind::Struct(_, args) => args.clone(),
            _ => SmallVec::new(),
        }
    }

    /// The type `[element; length]`.
    pub fn array(&mut self, element: Type, length: u64) -> Type {
        let length = self.intern(TypeKind::Length(length));
        self.intern(TypeKind::Array(element, length))
    }

    /// Declares a struct with no type parameters and returns its type.
    pub fn declare(&mut self, definition: StructDef) -> Type {
        let id = self.structs.push(definition);
        self.intern(TypeKind::Struct(id, SmallVec::new()))
    }

    /// What a type of this table stands for.
    pub fn kind(&self, ty: Type) -> &TypeKind {
        &self.kinds[ty.index()]
    }

    /// Whether the handle is one of this table's.
    pub fn contains(&self, ty: Type) -> bool {
        ty.index() < self.kinds.len() && ty == self.mark.handle(ty.index())
    }

    /// Whether, as it is written, it passes [`MAX_TYPE_DEPTH`] or has too many parts.
    pub fn is_too_deep(&self, ty: Type) -> bool {
        self.info[ty].depth > MAX_TYPE_DEPTH || self.info[ty].parts > MAX_TYPE_PARTS
    }

    /// Whether a type parameter occurs in it.
    pub fn is_generic(&self, ty: Type) -> bool {
        self.info[ty].generic
    }

    /// How many levels of arguments it has as it is written.
    pub fn nesting(&self, ty: Type) -> u32 {
        self.info[ty].depth
    }

    /// The declaration of a struct type, mutable or not.
    pub fn struct_def(&self, ty: Type) -> Option<&StructDef> {
        match self.kind(ty) {
            TypeKind::Struct(id, _) => self.structs.get(*id),
            _ => None,
        }
    }

    /// Whether it is a `mutable struct`.
    pub fn is_reference(&self, ty: Type) -> bool {
        self.struct_def(ty).is_some_and(|def| def.mutable)
    }

    /// Whether its values have members: it is an array, a vector or an immutable struct.
    #[inline]
    pub fn is_aggregate(&self, ty: Type) -> bool {
        ty.index() >= BUILTIN.len() && !self.is_reference(ty)
    }

    /// Whether it is a pointer or a reference.
    pub fn is_address(&self, ty: Type) -> bool {
        ty.is_pointer() || self.is_reference(ty)
    }

    /// Whether a pointer or a reference is among its scalars.
    pub fn holds_address(&self, ty: Type) -> bool {
        self.address_count(ty) > 0
    }

    /// Whether a reference is among its scalars.
    pub fn holds_reference(&self, ty: Type) -> bool {
        self.info[ty].census.references > 0
    }

    /// Whether a `bool` is among its scalars.
    pub fn holds_bool(&self, ty: Type) -> bool {
        self.info[ty].census.bools > 0
    }

    /// Whether some of its bytes belong to no scalar.
    pub fn has_padding(&self, ty: Type) -> bool {
        self.info[ty].census.bytes < self.size(ty)
    }

    /// How many of its scalars are pointers or references.
    pub fn address_count(&self, ty: Type) -> u64 {
        self.info[ty].census.addresses
    }

    /// How many scalars and empty aggregates one value holds, which is the cost of taking it apart.
    pub fn leaf_count(&self, ty: Type) -> u64 {
        self.scalar_count(ty).saturating_add(self.info[ty].census.empties)
    }

    /// How many scalars one value holds.
    pub fn scalar_count(&self, ty: Type) -> u64 {
        self.info[ty].census.scalars
    }

    /// The element type and length of an array whose length is known. A vector is indexed and laid out as one.
    pub fn as_array(&self, ty: Type) -> Option<(Type, u64)> {
        let (TypeKind::Array(element, length) | TypeKind::Vector(element, length)) = self.kind(ty) else { return None };
        let TypeKind::Length(length) = self.kind(*length) else { return None };
        Some((*element, *length))
    }

    /// The layout of a value. The type must have been [completed](Self::complete), as those of a verified module are.
    pub fn layout(&self, ty: Type) -> Layout {
        self.info[ty].layout.unwrap_or(Layout { size: 0, align: 1 })
    }

    /// The size of a value, in bytes. That of a reference is 8.
    pub fn size(&self, ty: Type) -> u64 {
        self.layout(ty).size
    }

    /// The layout of the object that a reference refers to; for any other type, that of the value.
    pub fn contents(&self, ty: Type) -> Layout {
        self.info[ty].contents.unwrap_or_else(|| self.layout(ty))
    }

    /// The fields of a completed struct that is not generic. Any other type has none.
    pub fn fields(&self, ty: Type) -> &[Field] {
        &self.info[ty].fields
    }

    /// How many fields or elements it has.
    pub fn member_count(&self, ty: Type) -> u64 {
        self.as_array(ty).map_or(self.fields(ty).len() as u64, |(_, length)| length)
    }

    /// The type and offset of a field or an element.
    pub fn member(&self, ty: Type, index: u64) -> (Type, u64) {
        match self.as_array(ty) {
            Some((element, _)) => (element, index * self.size(element)),
            None => (self.fields(ty)[index as usize].ty, self.fields(ty)[index as usize].offset),
        }
    }

    /// The type and offset of each field or element.
    pub fn members(&self, ty: Type) -> impl Iterator<Item = (Type, u64)> {
        (0..self.member_count(ty)).map(move |index| self.member(ty, index))
    }

    /// Calls `visit` with the type and offset of each scalar in a value of `ty` that lies at `base`.
    pub fn for_each_scalar(&self, ty: Type, base: u64, visit: &mut impl FnMut(Type, u64)) {
        if !self.is_aggregate(ty) {
            visit(ty, base);
        } else if self.scalar_count(ty) > 0 {
            self.members(ty).for_each(|(member, offset)| self.for_each_scalar(member, base + offset, visit));
        }
    }

    /// Whether `ty` may stand for a parameter with this bound.
    pub fn satisfies(&self, ty: Type, bound: Option<Bound>) -> bool {
        match (self.kind(ty), bound) {
            (TypeKind::Param(_, own), None) => own.bound != Some(Bound::Length),
            (TypeKind::Param(_, own), _) => own.bound == bound,
            (TypeKind::Length(_), _) => bound == Some(Bound::Length),
            (_, None) => ty.is_value(),
            (_, Some(Bound::Int)) => ty.is_int(),
            (_, Some(Bound::Float)) => ty.is_float(),
            (_, Some(Bound::Length)) => false,
        }
    }

    /// Replaces each type parameter by the argument at its position.
    pub fn substitute(&mut self, ty: Type, args: &[Type]) -> Type {
        if !self.is_generic(ty) {
            return ty;
        }
        let kind = match self.kind(ty).clone() {
            TypeKind::Param(position, _) => return args.get(position as usize).copied().unwrap_or(ty),
            TypeKind::Array(element, length) => {
                TypeKind::Array(self.substitute(element, args), self.substitute(length, args))
            }
            TypeKind::Vector(lane, count) => {
                TypeKind::Vector(self.substitute(lane, args), self.substitute(count, args))
            }
            TypeKind::Struct(id, own) => TypeKind::Struct(id, own.iter().map(|&a| self.substitute(a, args)).collect()),
            other => other,
        };
        self.intern(kind)
    }

    /// Appends a type as the text form writes it.
    pub fn write(&self, out: &mut String, ty: Type, names: &Names) {
        match self.kind(ty) {
            TypeKind::Builtin(word) => out.push_str(word),
            _ if self.is_too_deep(ty) => out.push('…'),
            TypeKind::Length(length) => out.push_str(itoa::Buffer::new().format(*length)),
            TypeKind::Param(_, param) => out.push_str(&names[param.name]),
            TypeKind::Array(element, length) => {
                out.push('[');
                self.write(out, *element, names);
                out.push_str("; ");
                self.write(out, *length, names);
                out.push(']');
            }
            TypeKind::Vector(lane, count) => {
                out.push_str("vec<");
                self.write(out, *lane, names);
                out.push_str(", ");
                self.write(out, *count, names);
                out.push('>');
            }
            TypeKind::Struct(id, args) => {
                out.push_str(&names[self.structs[*id].name]);
                for (position, &arg) in args.iter().enumerate() {
                    out.push_str(if position == 0 { "<" } else { ", " });
                    self.write(out, arg, names);
                }
                out.push_str(if args.is_empty() { "" } else { ">" });
            }
        }
    }
}
