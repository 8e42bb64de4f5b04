//! LLVM's types, and the irc types that hold them. The two always have the same size and alignment.

use super::{Cursor, Kind, Lazy, Reader};
use crate::refusal::{Imported, Refusal, malformed, unsupported};
use irc_ir::{Arena, StructDef, Type, handle};
use rustc_hash::FxHashMap;

const MAX_INT_BITS: u32 = 4096;
const MAX_LANES: u64 = 256;

handle! {
    pub AggregateId
}

/// An LLVM type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Ty {
    Void,
    Int(u32),
    Float(Type),
    Ptr,
    Aggregate(AggregateId),
}

impl Ty {
    pub const BOOL: Ty = Ty::Int(1);
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Shape {
    Array(Ty, u64),
    Struct { fields: Vec<Ty>, packed: bool },
    Vector(Ty, u64),
}

/// `<2 x float>`, which is also how the C convention passes two floats in one register. It is held as two fields.
const FLOAT_PAIR: Shape = Shape::Vector(Ty::Float(Type::F32), 2);

struct Aggregate {
    shape: Shape,
    held: Type,
    /// How many members it has, at all levels together.
    parts: u64,
    /// Whether a union is among its members. What looks like padding may then hold data.
    has_union: bool,
}

#[derive(Default)]
pub(super) struct TypeTable {
    aggregates: Arena<AggregateId, Aggregate>,
    literal: FxHashMap<Shape, Ty>,
    /// The named types of all files, so that those which agree are one.
    named: FxHashMap<(String, Shape), Ty>,
    /// The structs that pass a value of each type as it is.
    wrappers: FxHashMap<Ty, Type>,
    /// The structs that hold wide integers, by their number of limbs.
    wide: FxHashMap<u32, Type>,
    /// The structs that stand for `byval` arguments, by size and alignment.
    byval: FxHashMap<(u64, u32), Type>,
    /// For each struct name in use, the last suffix that was added to tell two structs of that name apart.
    struct_names: FxHashMap<String, u32>,
}

/// The narrowest integer type that has room for `bits`, or that of a limb if none has.
pub fn container(bits: u32) -> Type {
    Type::INTS.into_iter().find(|ty| ty.bits() >= bits).unwrap_or(Type::I64)
}

fn int_width(word: &str) -> Option<u32> {
    word.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)
}

fn foreign_type(word: &str) -> Option<&'static str> {
    Some(match word {
        "x86_fp80" => "`long double` (`x86_fp80`)",
        "fp128" => "`__float128` (`fp128`)",
        "half" => "`_Float16` (`half`)",
        "bfloat" => "`__bf16` (`bfloat`)",
        "metadata" => "an operand of type `metadata`",
        _ => return None,
    })
}

pub(super) fn is_type_word(word: &str) -> bool {
    matches!(word, "ptr" | "void" | "float" | "double") || int_width(word).is_some() || foreign_type(word).is_some()
}

impl<'s> Reader<'s> {
    /// Notes where a named type is defined. Returns whether the name is new.
    pub(super) fn note_named_type(&mut self, name: &'s str, place: Cursor<'s>) -> bool {
        self.file.named_types.insert(name, Lazy::Unread(place)).is_none()
    }

    /// Reads the type of a value.
    pub fn ty(&mut self) -> Imported<Ty> {
        let token = self.cursor.token;
        let ty = match (token.kind, token.text) {
            (Kind::Word, "ptr") => Ty::Ptr,
            (Kind::Word, "float") => Ty::Float(Type::F32),
            (Kind::Word, "double") => Ty::Float(Type::F64),
            (Kind::Word, word) if let Some(bits) = int_width(word) => {
                if bits > MAX_INT_BITS {
                    return unsupported(token.at, format_args!("an integer of more than {MAX_INT_BITS} bits"));
                }
                Ty::Int(bits)
            }
            (Kind::Word, word) if let Some(what) = foreign_type(word) => return unsupported(token.at, what),
            (Kind::Local, name) => self.named_type(name, token.at)?,
            (Kind::Mark(b'[' | b'{' | b'<'), _) => {
                return self.nested(Self::shape).and_then(|shape| self.literal_type(shape, token.at));
            }
            _ => return self.cursor.expected("a type"),
        };
        self.cursor.advance();
        if self.cursor.eat_word("addrspace") {
            self.address_space()?;
        }
        Ok(ty)
    }

    /// Reads the number after `addrspace`. A device's pointers all become generic ones.
    pub(super) fn address_space(&mut self) -> Imported<u32> {
        if self.file.side == irc_ir::Side::Host {
            return unsupported(self.cursor.at(), "a pointer into another address space");
        }
        self.cursor.expect(b'(')?;
        let space = self.cursor.number("an address space")?;
        self.cursor.expect(b')').map(|()| space)
    }

    pub fn result_type(&mut self) -> Imported<Ty> {
        if self.cursor.eat_word("void") { Ok(Ty::Void) } else { self.ty() }
    }

    fn shape(&mut self) -> Imported<Shape> {
        if self.cursor.eat(b'[') {
            let (element, length) = self.sequence(b']')?;
            return Ok(Shape::Array(element, length));
        }
        let packed = self.cursor.eat(b'<');
        if packed && !self.cursor.is(b'{') {
            return self.sequence(b'>').map(|(lane, count)| Shape::Vector(lane, count));
        }
        self.cursor.expect(b'{')?;
        let fields = self.list(b'}', Self::ty)?;
        if packed {
            self.cursor.expect(b'>')?;
        }
        Ok(Shape::Struct { fields, packed })
    }

    fn sequence(&mut self, close: u8) -> Imported<(Ty, u64)> {
        let length = self.cursor.number("a length")?;
        self.cursor.expect_word("x")?;
        let element = self.ty()?;
        self.cursor.expect(close)?;
        Ok((element, length))
    }

    fn named_type(&mut self, name: &'s str, at: usize) -> Imported<Ty> {
        let place = match self.file.named_types.get(name) {
            Some(Lazy::Read(ty)) => return Ok(*ty),
            Some(Lazy::Unread(place)) => *place,
            Some(Lazy::Refused) => return Err(Refusal::Inherited),
            Some(Lazy::Reading) => return malformed(at, format!("the type `%{name}` contains itself")),
            None => return self.file.refusals.unknown(at, ("type", '%'), name, self.file.named_types.keys()),
        };
        self.file.named_types.insert(name, Lazy::Reading);
        let ty = self.elsewhere(place, |reader| {
            let opaque = reader.cursor.eat_word("opaque");
            let shape = if opaque { Shape::Struct { fields: Vec::new(), packed: false } } else { reader.shape()? };
            let key = (name.to_owned(), shape.clone());
            let known = reader.types.named.get(&key).copied();
            let ty = known.map_or_else(|| reader.aggregate(shape, name, place.at()), Ok)?;
            Ok(*reader.types.named.entry(key).or_insert(ty))
        });
        self.file.named_types.insert(name, ty.as_ref().map_or(Lazy::Refused, |ty| Lazy::Read(*ty)));
        ty
    }

    fn literal_type(&mut self, shape: Shape, at: usize) -> Imported<Ty> {
        if let Some(&ty) = self.types.literal.get(&shape) {
            return Ok(ty);
        }
        let ty = self.aggregate(shape.clone(), "anon", at)?;
        self.types.literal.insert(shape, ty);
        Ok(ty)
    }

    /// `{ ty, i1 }`, the result type of an operation that may overflow or fail.
    pub fn flagged_type(&mut self, ty: Ty, at: usize) -> Imported<Ty> {
        self.literal_type(Shape::Struct { fields: vec![ty, Ty::BOOL], packed: false }, at)
    }

    pub fn array_type(&mut self, element: Ty, length: u64, at: usize) -> Imported<Ty> {
        self.literal_type(Shape::Array(element, length), at)
    }

    pub fn vector_type(&mut self, lane: Ty, count: u64, at: usize) -> Imported<Ty> {
        self.literal_type(Shape::Vector(lane, count), at)
    }

    /// LLVM packs the lanes of a vector of `i1` into bits, where irc would give each a byte.
    pub fn refuse_packed_bits(&self, ty: Ty, at: usize) -> Imported<()> {
        match self.as_vector(ty) {
            Some((Ty::BOOL, _)) => unsupported(at, "a vector of `i1` in memory"),
            _ => Ok(()),
        }
    }

    /// irc's vector with these lanes, or an array if there is none.
    fn lanes_of(&mut self, lane: Ty, count: u64) -> Type {
        let lane = self.held(lane);
        Type::vector(lane, count as u32).unwrap_or_else(|| self.module.types.array(lane, count))
    }

    /// The type in which a vector's lanes are worked on.
    pub fn lanes_type(&mut self, vector: Ty) -> Type {
        match self.as_vector(vector) {
            Some((lane, count)) if self.is_float_pair(vector) => {
                let lane = self.held(lane);
                let array = self.module.types.array(lane, count);
                _ = self.module.types.complete(array);
                array
            }
            Some((lane, count)) => self.lanes_of(lane, count),
            None => self.held(vector),
        }
    }

    fn aggregate(&mut self, shape: Shape, name: &str, at: usize) -> Imported<Ty> {
        let (held, parts) = match &shape {
            Shape::Array(element, length) => {
                self.refuse_packed_bits(*element, at)?;
                let held = self.held(*element);
                (self.module.types.array(held, *length), self.parts(*element).saturating_mul(*length))
            }
            Shape::Struct { fields, packed } => {
                fields.iter().try_for_each(|&field| self.refuse_packed_bits(field, at))?;
                let held: Vec<Type> = fields.iter().map(|&field| self.held(field)).collect();
                let definition = StructDef { packed: *packed, loc: self.loc(at), ..StructDef::default() };
                let parts = fields.iter().map(|&field| self.parts(field)).fold(0, u64::saturating_add);
                (self.declare_struct(name, &held, definition), parts)
            }
            _ if shape == FLOAT_PAIR => {
                let definition = StructDef { align: Some(8), ..StructDef::default() };
                (self.declare_struct("float2", &[Type::F32; 2], definition), 2)
            }
            &Shape::Vector(lane @ (Ty::Int(1 | 8 | 16 | 32 | 64) | Ty::Float(_)), count @ 1..=MAX_LANES) => {
                let (lanes, size) = (self.lanes_of(lane, count), self.size(lane) * count);
                let name = format!("v{count}{}", self.held(lane).word().unwrap_or_default());
                let definition = StructDef { align: Some(size.next_power_of_two() as u32), ..StructDef::default() };
                (self.declare_struct(&name, &[lanes], definition), count)
            }
            Shape::Vector(..) => {
                let what = format_args!("a vector that is not of 1 to {MAX_LANES} floats or integers of C's widths");
                return unsupported(at, what);
            }
        };
        if let Err(error) = self.module.types.complete(held) {
            return malformed(at, format!("this type {error}"));
        }
        let has_union = match &shape {
            Shape::Array(element, _) => self.has_union(*element),
            Shape::Struct { fields, .. } => name.starts_with("union") || fields.iter().any(|&it| self.has_union(it)),
            Shape::Vector(..) => false,
        };
        Ok(Ty::Aggregate(self.types.aggregates.push(Aggregate { shape, held, parts, has_union })))
    }

    fn has_union(&self, ty: Ty) -> bool {
        matches!(ty, Ty::Aggregate(id) if self.types.aggregates[id].has_union)
    }

    fn declare_struct(&mut self, name: &str, fields: &[Type], definition: StructDef) -> Type {
        let name = self.fresh_struct_name(name);
        let names = &mut self.module.names;
        let fields = fields.iter().enumerate().map(|(index, &ty)| (names.intern(&format!("f{index}")), ty)).collect();
        let ty = self.module.types.declare(StructDef { name: names.intern(&name), fields, ..definition });
        // An error is ignored here. Callers that can make a struct too large or too deep check again, and report it.
        _ = self.module.types.complete(ty);
        ty
    }

    fn fresh_struct_name(&mut self, wanted: &str) -> String {
        let is_valid = wanted.starts_with(|first: char| first.is_ascii_alphabetic())
            && wanted.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.')
            && Type::from_word(wanted).is_none();
        let (stem, taken) = (if is_valid { wanted } else { "anon" }, &mut self.types.struct_names);
        let mut name = stem.to_owned();
        while taken.contains_key(&name) {
            let suffix = taken.entry(stem.to_owned()).or_default();
            *suffix += 1;
            name = format!("{stem}.{suffix}");
        }
        taken.insert(name.clone(), 0);
        name
    }

    /// The irc type that holds a value: an odd width is zero-extended, and a wide integer is a struct of limbs.
    pub fn held(&mut self, ty: Ty) -> Type {
        match ty {
            Ty::Void => Type::VOID,
            Ty::BOOL => Type::BOOL,
            Ty::Int(bits @ ..=64) => container(bits),
            Ty::Int(bits) => self.wide_struct(bits.div_ceil(64)),
            Ty::Float(ty) => ty,
            Ty::Ptr => Type::PTR,
            Ty::Aggregate(id) => self.types.aggregates[id].held,
        }
    }

    fn wide_struct(&mut self, limbs: u32) -> Type {
        if let Some(&ty) = self.types.wide.get(&limbs) {
            return ty;
        }
        let definition = StructDef { align: Some(16), ..StructDef::default() };
        let ty = self.declare_struct(&format!("int{}", limbs * 64), &vec![Type::I64; limbs as usize], definition);
        self.types.wide.insert(limbs, ty);
        ty
    }

    /// A struct that goes on the stack as `pointee` does. It holds plain integers, so that padding survives a copy.
    pub(super) fn byval_struct(&mut self, pointee: Ty, align: u32, at: usize) -> Imported<Type> {
        // The optimizer can follow a pointer to a kernel only if it stays one.
        if self.is_own_convention && !self.has_union(pointee) && align <= self.align(pointee) {
            let known = self.types.wrappers.get(&pointee).copied();
            let (held, definition) = (self.held(pointee), StructDef { byval: true, ..StructDef::default() });
            let wrapper = known.unwrap_or_else(|| self.declare_struct("argument", &[held], definition));
            return Ok(*self.types.wrappers.entry(pointee).or_insert(wrapper));
        }
        let size = self.size(pointee);
        // Every stack argument is aligned to at least eight bytes anyway.
        let align = if self.is_own_convention { align } else { align.max(8) };
        if let Some(&ty) = self.types.byval.get(&(size, align)) {
            return Ok(ty);
        }
        if align > 8 && !size.is_multiple_of(align.into()) {
            return unsupported(at, "a `byval` argument whose size is no multiple of its alignment");
        }
        let word_size = 1 << (size | u64::from(align)).trailing_zeros().min(3);
        let words = self.module.types.array(container(8 * word_size), size / u64::from(word_size));
        let definition = StructDef { byval: true, align: (align > 8).then_some(align), ..StructDef::default() };
        let ty = self.declare_struct(&format!("byval{size}"), &[words], definition);
        self.types.byval.insert((size, align), ty);
        Ok(ty)
    }

    pub fn size(&mut self, ty: Ty) -> u64 {
        let held = self.held(ty);
        self.module.types.size(held)
    }

    pub fn align(&mut self, ty: Ty) -> u32 {
        let held = self.held(ty);
        self.module.types.layout(held).align
    }

    /// How many values it takes to build one of this type, the value itself included.
    pub fn parts(&self, ty: Ty) -> u64 {
        if let Ty::Aggregate(id) = ty { self.types.aggregates[id].parts.saturating_add(1) } else { 1 }
    }

    fn shape_of(&self, ty: Ty) -> Option<&Shape> {
        if let Ty::Aggregate(id) = ty { Some(&self.types.aggregates[id].shape) } else { None }
    }

    /// The element type, if `ty` is an array.
    pub fn element(&self, ty: Ty) -> Option<Ty> {
        if let Shape::Array(element, _) = self.shape_of(ty)? { Some(*element) } else { None }
    }

    pub fn is_float_pair(&self, ty: Ty) -> bool {
        self.shape_of(ty) == Some(&FLOAT_PAIR)
    }

    /// The type and number of the lanes, if `ty` is a vector.
    pub fn as_vector(&self, ty: Ty) -> Option<(Ty, u64)> {
        if let &Shape::Vector(lane, count) = self.shape_of(ty)? { Some((lane, count)) } else { None }
    }

    /// The type of a vector's lanes. Any other type is its own.
    pub fn lane(&self, ty: Ty) -> Ty {
        self.as_vector(ty).map_or(ty, |(lane, _)| lane)
    }

    /// The type and offset of a field or an element, if there is one at `index`.
    pub fn member(&self, ty: Ty, index: u64) -> Option<(Ty, u64)> {
        let Ty::Aggregate(id) = ty else { return None };
        let Aggregate { shape, held, .. } = &self.types.aggregates[id];
        let member = match shape {
            Shape::Array(element, length) => (index < *length).then_some(*element)?,
            Shape::Struct { fields, .. } => *fields.get(index as usize)?,
            Shape::Vector(lane, count) => {
                let bits = match *lane {
                    Ty::Float(float) => float.bits(),
                    Ty::Int(bits) => bits,
                    _ => return None,
                };
                return (index < *count).then(|| (*lane, index * u64::from(bits.div_ceil(8))));
            }
        };
        Some((member, self.module.types.member(*held, index).1))
    }

    pub fn members(&self, ty: Ty) -> impl Iterator<Item = (Ty, u64)> {
        (0..).map_while(move |index| self.member(ty, index))
    }
}
