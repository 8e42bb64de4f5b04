//! What the generator knows of a value.

use std::fmt::{self, Display};

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Bool,
    Int(u32),
    Float(u32),
    Bfloat,
    /// The program's one struct.
    Record,
    /// The address of an element that the thread may read.
    Readable,
    /// The address of an element that the thread owns.
    Writable,
}

pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);

impl Type {
    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::Bfloat)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Readable | Self::Writable)
    }

    /// The bits that it takes in memory. For the struct, this is an upper bound.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 8,
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Bfloat => 16,
            Self::Record => 192,
            Self::Readable | Self::Writable => 64,
        }
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => write!(out, "bool"),
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float(bits) => write!(out, "f{bits}"),
            Self::Bfloat => write!(out, "bf16"),
            Self::Record => write!(out, "Record"),
            Self::Readable | Self::Writable => write!(out, "ptr"),
        }
    }
}

/// The threads that are sure to agree on a value or a path. This is the truth at run time, which a compiler cannot always
/// prove.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    Block,
    Warp,
    Thread,
}

/// An operand: a name or a literal.
#[derive(Clone)]
pub struct Value {
    pub text: String,
    pub ty: Type,
    pub spread: Spread,
}

impl Value {
    pub fn named(text: &str, ty: Type, spread: Spread) -> Self {
        Self { text: text.into(), ty, spread }
    }

    /// A literal, with a suffix so that it can stand anywhere. An integer wraps around to fit its type.
    pub fn literal(ty: Type, number: i64) -> Self {
        let text = match ty {
            Type::Bool => (number & 1 == 1).to_string(),
            Type::Int(bits) => format!("{}{ty}", number << (64 - bits) >> (64 - bits)),
            _ => format!("{number}.0{ty}"),
        };
        Self { text, ty, spread: Spread::Block }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// The values as the parameters of a block or a function.
pub fn declarations<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    list(values.into_iter().map(|value| format!("{value}: {}", value.ty)))
}
