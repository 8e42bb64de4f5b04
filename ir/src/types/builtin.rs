//! The types that have the same handle in every module, and what that alone says of them.

use super::{Space, Type};
use crate::EntityRef;

pub(super) const BUILTIN: [(&str, u8); 17] = [
    ("nothing", 0),
    ("never", 0),
    ("?", 0),
    ("bool", 1),
    ("i8", 8),
    ("i16", 16),
    ("i32", 32),
    ("i64", 64),
    ("f16", 16),
    ("bf16", 16),
    ("f32", 32),
    ("f64", 64),
    ("ptr", 64),
    ("ptr<global>", 64),
    ("ptr<shared>", 64),
    ("ptr<constant>", 64),
    ("ptr<local>", 64),
];

impl Type {
    /// The type of an instruction or function with no result.
    pub const VOID: Type = Type(0);
    /// The result of a function that does not return.
    pub const NEVER: Type = Type(1);
    /// Not known yet: a literal before its place is seen, or the unnamed result of an unresolved call.
    pub const UNKNOWN: Type = Type(2);
    /// One bit as a value, and a byte in memory.
    pub const BOOL: Type = Type(3);
    /// An integer of 8 bits. The instruction decides whether an integer is signed.
    pub const I8: Type = Type(4);
    /// An integer of 16 bits.
    pub const I16: Type = Type(5);
    /// An integer of 32 bits.
    pub const I32: Type = Type(6);
    /// An integer of 64 bits, which is also the type of sizes and indices.
    pub const I64: Type = Type(7);
    /// IEEE 754 half precision.
    pub const F16: Type = Type(8);
    /// The upper half of an `f32`.
    pub const BF16: Type = Type(9);
    /// IEEE 754 single precision.
    pub const F32: Type = Type(10);
    /// IEEE 754 double precision.
    pub const F64: Type = Type(11);
    /// An untyped address in the generic space.
    pub const PTR: Type = Type(12);
    /// The integer types, narrowest first.
    pub const INTS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

    /// The type `ptr<space>`.
    pub fn pointer_in(space: Space) -> Type {
        Type(Type::PTR.0 + 1 + space as u32)
    }

    /// The integer type of this width, if there is one.
    pub fn int(bits: u32) -> Option<Type> {
        Type::INTS.into_iter().find(|ty| ty.bits() == bits)
    }

    /// The built-in type that is written as this one word.
    pub fn from_word(word: &str) -> Option<Type> {
        Some(match word {
            "never" => Type::NEVER,
            "bool" => Type::BOOL,
            "i8" => Type::I8,
            "i16" => Type::I16,
            "i32" => Type::I32,
            "i64" => Type::I64,
            "f16" => Type::F16,
            "bf16" => Type::BF16,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "ptr" => Type::PTR,
            _ => return None,
        })
    }

    /// How a built-in type is written.
    pub fn word(self) -> Option<&'static str> {
        BUILTIN.get(self.index()).map(|row| row.0)
    }

    /// Whether there are values of this type.
    #[inline]
    pub fn is_value(self) -> bool {
        self > Type::UNKNOWN
    }

    /// Whether it is an integer type. `bool` is not.
    #[inline]
    pub fn is_int(self) -> bool {
        (Type::I8..=Type::I64).contains(&self)
    }

    /// Whether `and`, `or` and `xor` take it.
    #[inline]
    pub fn is_int_or_bool(self) -> bool {
        (Type::BOOL..=Type::I64).contains(&self)
    }

    /// Whether it is one of the four floating-point types.
    #[inline]
    pub fn is_float(self) -> bool {
        (Type::F16..=Type::F64).contains(&self)
    }

    /// Whether it is `f16` or `bf16`.
    #[inline]
    pub fn is_half(self) -> bool {
        self == Type::F16 || self == Type::BF16
    }

    /// Whether it is a `ptr` in any space. A reference is not.
    #[inline]
    pub fn is_pointer(self) -> bool {
        self >= Type::PTR && self.index() < BUILTIN.len()
    }

    /// The width of a scalar. A reference has 64 bits. Ask a vector's [lane](Type::lane) for its width.
    #[inline]
    pub fn bits(self) -> u32 {
        debug_assert!(!self.is_vector(), "a vector has no width of its own");
        BUILTIN.get(self.index()).map_or(64, |row| row.1.into())
    }

    /// All of a scalar's bits set. Scalars are held zero-extended in a `u64`.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> ((64 - self.bits()) & 63)
    }

    /// The bits of the least signed value.
    #[inline]
    pub fn sign_bit(self) -> u64 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// Reads a scalar's bits as a signed number.
    #[inline]
    pub fn signed(self, bits: u64) -> i64 {
        let unused = (64 - self.bits()) & 63;
        (bits << unused) as i64 >> unused
    }
}
