//! The pieces of LLVM's text form. Each is small and `Copy`, and is written straight into the output.

use irc_ir::{EntityRef, StrId, Type, Types};
use std::fmt::{self, Display, Formatter, Write};

/// Like `write!` to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt(&mut $out, format_args!($($format)*));
    }};
}
pub(crate) use put;

#[derive(Clone, Copy)]
pub(crate) enum LlvmType<'m> {
    Word(&'static str),
    Int(u64),
    /// A pointer in one of LLVM's address spaces.
    Pointer(u32),
    Array(u64, &'static str),
    Vector(u32, &'static str),
    /// An aggregate as a value. Only its members matter: memory is always reached through irc's own offsets.
    Aggregate(&'m Types, Type),
}

impl<'m> LlvmType<'m> {
    pub const PTR: Self = LlvmType::Word("ptr");
    pub const VOID: Self = LlvmType::Word("void");

    /// The type of a value that is held in registers.
    pub fn of(types: &'m Types, ty: Type) -> Self {
        if types.is_aggregate(ty) && !ty.is_vector() { LlvmType::Aggregate(types, ty) } else { Self::plain(ty) }
    }

    /// The type of a scalar or a vector.
    pub fn plain(ty: Type) -> Self {
        Self::shaped(ty, scalar_word(ty.lane()))
    }

    /// The LLVM scalar type `lane`, or a vector of it if `ty` is a vector.
    pub fn shaped(ty: Type, lane: &'static str) -> Self {
        if ty.is_vector() { LlvmType::Vector(ty.lanes(), lane) } else { LlvmType::Word(lane) }
    }

    /// How it appears in the name of an overloaded intrinsic.
    pub fn suffix(self) -> String {
        match self {
            LlvmType::Vector(count, lane) => format!("v{count}{}", LlvmType::Word(lane).suffix()),
            LlvmType::Word("half") => "f16".into(),
            LlvmType::Word("float") => "f32".into(),
            LlvmType::Word("double") => "f64".into(),
            LlvmType::Word("ptr") => "p0".into(),
            _ => self.to_string(),
        }
    }

    /// A type with the size of `ty`, for memory that holds one.
    pub fn in_memory(types: &Types, ty: Type) -> Self {
        if types.is_aggregate(ty) { LlvmType::bytes(types.size(ty)) } else { Self::scalar_in_memory(ty) }
    }

    /// The type with which a scalar or a vector is loaded and stored.
    pub fn scalar_in_memory(ty: Type) -> Self {
        Self::shaped(ty, if ty.lane() == Type::BOOL { "i8" } else { scalar_word(ty.lane()) })
    }

    pub fn bytes(count: u64) -> Self {
        LlvmType::Array(count, "i8")
    }
}

/// Every pointer and reference is held as a generic `ptr`, and is cast to its own space where it is used. A half float
/// is held as its bits: LLVM's back ends change those of a `half` or a `bfloat` that they merely move.
pub(crate) fn scalar_word(ty: Type) -> &'static str {
    match ty {
        Type::BOOL => "i1",
        Type::I8 => "i8",
        Type::I16 | Type::F16 | Type::BF16 => "i16",
        Type::I32 => "i32",
        Type::I64 => "i64",
        Type::F32 => "float",
        Type::F64 => "double",
        _ if ty.is_value() => "ptr",
        _ => "void",
    }
}

impl Display for LlvmType<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            LlvmType::Word(word) => f.write_str(word),
            LlvmType::Int(bits) => write!(f, "i{bits}"),
            LlvmType::Pointer(0) => f.write_str("ptr"),
            LlvmType::Pointer(space) => write!(f, "ptr addrspace({space})"),
            LlvmType::Array(length, element) => write!(f, "[{length} x {element}]"),
            LlvmType::Vector(count, lane) => write!(f, "<{count} x {lane}>"),
            LlvmType::Aggregate(types, ty) if types.scalar_count(ty) == 0 => f.write_str("{}"),
            LlvmType::Aggregate(types, ty) => match types.as_array(ty) {
                Some((element, length)) => write!(f, "[{length} x {}]", LlvmType::of(types, element)),
                None => write!(f, "{{ {} }}", commas(types.fields(ty).iter().map(|at| LlvmType::of(types, at.ty)))),
            },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Operand<'m> {
    Register(u32),
    Int(i64),
    /// The bits of a `double`, which is how LLVM spells a `float` too.
    Float(u64),
    /// A keyword, or a symbol with its `@`.
    Word(&'m str),
    /// One of the module's strings.
    Str(StrId),
    /// One of the formats of `print`.
    Text(usize),
}

impl Operand<'_> {
    pub const ZERO: Self = Operand::Word("zeroinitializer");

    pub fn bool(value: bool) -> Self {
        Operand::Word(if value { "true" } else { "false" })
    }

    pub fn constant(ty: Type, bits: u64) -> Self {
        match ty {
            Type::BOOL => Operand::bool(bits != 0),
            Type::F32 => Operand::Float(widen_exactly(bits as u32)),
            Type::F16 | Type::BF16 => Operand::Int(Type::I16.signed(bits)),
            Type::F64 => Operand::Float(bits),
            _ if ty.is_int() => Operand::Int(ty.signed(bits)),
            _ => Operand::Word("null"),
        }
    }
}

/// Widens an `f32` to an `f64` bit by bit. The processor's own conversion would change a signalling NaN.
fn widen_exactly(bits: u32) -> u64 {
    match f32::from_bits(bits) {
        nan if nan.is_nan() => u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29,
        number => f64::from(number).to_bits(),
    }
}

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Operand::Register(number) => f.write_str("%v").and_then(|()| number.fmt(f)),
            Operand::Int(number) => number.fmt(f),
            Operand::Float(bits) => write!(f, "0x{bits:016X}"),
            Operand::Word(word) => f.write_str(word),
            Operand::Str(id) => write!(f, "@irc.str.{}", id.index()),
            Operand::Text(number) => write!(f, "@irc.text.{number}"),
        }
    }
}

/// An operand after its type.
#[derive(Clone, Copy)]
pub(crate) struct Typed<'m> {
    pub ty: LlvmType<'m>,
    pub value: Operand<'m>,
}

impl<'m> Typed<'m> {
    /// A scalar or a vector.
    pub fn plain(ty: Type, value: Operand<'m>) -> Self {
        Self { ty: LlvmType::plain(ty), value }
    }
}

impl Display for Typed<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.ty.fmt(f)?;
        f.write_char(' ')?;
        self.value.fmt(f)
    }
}

/// The format with which `printf` writes a line of `i64`s, `f64`s and texts.
pub(crate) fn print_format(types: impl Iterator<Item = Type>) -> String {
    let conversion = |ty| match ty {
        Type::I64 => "%lld",
        Type::F64 => "%.17g",
        _ => "%s",
    };
    types.map(conversion).collect::<Vec<_>>().join(" ") + "\n"
}

/// Items with commas between them.
pub(crate) fn commas(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        items.clone().enumerate().try_for_each(|(position, item)| {
            f.write_str(if position == 0 { "" } else { ", " })?;
            item.fmt(f)
        })
    })
}

/// Bytes as they stand between double quotes.
pub(crate) fn escaped(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        let hex = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into()),
            _ => ['\\', hex(byte >> 4), hex(byte & 15)].into_iter().try_for_each(|letter| f.write_char(letter)),
        })
    })
}
