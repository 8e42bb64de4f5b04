//! How arguments and results travel between functions.

mod aarch64;
mod x86_64;

use crate::syntax::{LlvmType, commas};
use irc_ir::{Host, Layout, Param, Type, Types};
use smallvec::{SmallVec, smallvec};
use std::fmt::{self, Display, Formatter};

/// The most scalars in an aggregate that is held in registers.
const MAX_SMALL_SCALARS: u64 = 16;
/// The most that `abi(direct)` passes as a value. LLVM's back ends crawl on larger ones, and then crash.
const MAX_DIRECT_SCALARS: u64 = 1024;

/// Whether values of this type live in memory, and are handled by address.
pub(crate) fn is_large(types: &Types, ty: Type) -> bool {
    types.is_aggregate(ty) && types.scalar_count(ty) > MAX_SMALL_SCALARS
}

/// The rule that a function's aggregates follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// As values, or by read-only pointer when large. Only for functions all of whose callers are known.
    Cheapest,
    Direct,
    Byval,
    C,
}

/// The bytes at an offset in an aggregate, as a register holds them.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub ty: LlvmType<'static>,
    pub offset: u64,
    pub attribute: Attribute,
}

impl Piece {
    fn new(ty: LlvmType<'static>, offset: u64) -> Self {
        Self { ty, offset, attribute: Attribute::None }
    }
}

pub(crate) type Pieces = SmallVec<[Piece; 2]>;

#[derive(Clone)]
pub(crate) enum Passing {
    /// It takes no room.
    Nothing,
    Value(Attribute),
    Pieces(Pieces),
    /// LLVM copies it to the stack, with this alignment.
    Byval(u32),
    /// The address of memory that nobody writes during the call.
    ReadOnly,
    /// The address of a copy, which the callee may write.
    Copy,
}

pub(crate) enum Returning {
    Nothing,
    Value(Attribute),
    Pieces(Pieces),
    /// Through a hidden first parameter.
    Memory,
}

/// What LLVM is told about a parameter or a result. It is written with a space before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribute {
    None,
    SignExtend,
    ZeroExtend,
    NoAlias,
    AlignStack(u32),
    Byval(Layout),
    ReadOnly(Layout),
    Result(Layout),
}

impl Attribute {
    pub fn is_extension(self) -> bool {
        matches!(self, Attribute::SignExtend | Attribute::ZeroExtend)
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Attribute::None => Ok(()),
            Attribute::SignExtend => f.write_str(" signext"),
            Attribute::ZeroExtend => f.write_str(" zeroext"),
            Attribute::NoAlias => f.write_str(" noalias"),
            Attribute::AlignStack(align) => write!(f, " alignstack({align})"),
            Attribute::Byval(Layout { size, align }) => write!(f, " byval([{size} x i8]) align {align}"),
            Attribute::ReadOnly(Layout { size, align }) => {
                write!(f, " noalias nocapture readonly align {align} dereferenceable({size})")
            }
            Attribute::Result(Layout { size, align }) => write!(f, " noalias sret([{size} x i8]) align {align}"),
        }
    }
}

/// One parameter of the LLVM function.
#[derive(Clone, Copy)]
pub(crate) struct Wire<'m> {
    pub ty: LlvmType<'m>,
    pub attribute: Attribute,
}

impl Display for Wire<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.ty.fmt(f)?;
        self.attribute.fmt(f)
    }
}

/// How one function is defined, or one call is made.
pub(crate) struct Convention<'m> {
    types: &'m Types,
    pub params: Vec<(Type, Passing)>,
    pub result: Type,
    pub returning: Returning,
    /// For a variadic function, how many of `params` are fixed.
    pub fixed: Option<usize>,
}

impl<'m> Convention<'m> {
    pub fn new(types: &'m Types, host: Host, style: Style, params: impl Iterator<Item = Param>, result: Param) -> Self {
        let is_empty = |ty: Type| types.size(ty) == 0;
        let fits_a_value = |ty: Type| match style {
            Style::Direct => types.scalar_count(ty) <= MAX_DIRECT_SCALARS,
            _ => !is_large(types, ty),
        };
        let extension = |param: Param| match (style, host) {
            (Style::Cheapest, _) | (_, Host::Aarch64) => Attribute::None,
            (_, Host::X86_64) => x86_64::extension(param),
        };
        let returning = match (result.ty, style, host) {
            (ty, ..) if is_empty(ty) => Returning::Nothing,
            (ty, ..) if !types.is_aggregate(ty) => Returning::Value(extension(result)),
            (ty, Style::C, Host::X86_64) => x86_64::returning(types, ty),
            (ty, Style::C, Host::Aarch64) => aarch64::returning(types, ty),
            (ty, ..) if fits_a_value(ty) => Returning::Value(Attribute::None),
            _ => Returning::Memory,
        };
        let mut registers = x86_64::Registers::new(&returning);
        let mut passing = |param: Param| match (param.ty, style, host) {
            (ty, ..) if is_empty(ty) => Passing::Nothing,
            (ty, ..) if !types.is_aggregate(ty) => {
                registers.take_scalar(ty);
                let restricted = param.noalias && types.is_address(ty);
                Passing::Value(if restricted { Attribute::NoAlias } else { extension(param) })
            }
            (ty, Style::C, Host::X86_64) => registers.passing(types, ty),
            (ty, Style::C, Host::Aarch64) => aarch64::passing(types, ty),
            (ty, Style::Byval, _) => Passing::Byval(types.layout(ty).align),
            (ty, ..) if fits_a_value(ty) => Passing::Value(Attribute::None),
            _ => Passing::ReadOnly,
        };
        let params = params.map(|param| (param.ty, passing(param))).collect();
        Self { types, params, result: result.ty, returning, fixed: None }
    }

    /// The LLVM parameters that stand for the result and for the first `count` parameters.
    pub fn wires(&self, count: usize) -> SmallVec<[Wire<'m>; 8]> {
        let pointer = |attribute| Wire { ty: LlvmType::PTR, attribute };
        let mut wires = smallvec![];
        if let Returning::Memory = self.returning {
            wires.push(pointer(Attribute::Result(self.types.layout(self.result))));
        }
        for (ty, passing) in self.params.iter().take(count) {
            let layout = self.types.layout(*ty);
            match *passing {
                Passing::Nothing => {}
                Passing::Value(attribute) => wires.push(Wire { ty: LlvmType::of(self.types, *ty), attribute }),
                Passing::Pieces(ref pieces) => {
                    wires.extend(pieces.iter().map(|piece| Wire { ty: piece.ty, attribute: piece.attribute }));
                }
                Passing::Byval(align) => wires.push(pointer(Attribute::Byval(Layout { align, ..layout }))),
                Passing::ReadOnly => wires.push(pointer(Attribute::ReadOnly(layout))),
                Passing::Copy => wires.push(pointer(Attribute::None)),
            }
        }
        wires
    }

    pub fn all_wires(&self) -> SmallVec<[Wire<'m>; 8]> {
        self.wires(self.params.len())
    }

    pub fn result_attribute(&self) -> Attribute {
        if let Returning::Value(attribute) = self.returning { attribute } else { Attribute::None }
    }

    /// The LLVM function's result type.
    pub fn result_type(&self) -> impl Display {
        fmt::from_fn(move |f| match &self.returning {
            Returning::Nothing | Returning::Memory => f.write_str("void"),
            Returning::Value(_) => LlvmType::of(self.types, self.result).fmt(f),
            Returning::Pieces(pieces) if pieces.len() == 1 => pieces[0].ty.fmt(f),
            Returning::Pieces(pieces) => write!(f, "{{ {} }}", commas(pieces.iter().map(|piece| piece.ty))),
        })
    }

    /// What follows a list of `count` fixed LLVM parameters.
    pub fn ellipsis(&self, count: usize) -> &'static str {
        match (self.fixed, count) {
            (None, _) => "",
            (Some(_), 0) => "...",
            (Some(_), _) => ", ...",
        }
    }

    /// Whether the callee reads an argument through a pointer that the source does not show.
    pub fn passes_memory(&self) -> bool {
        self.params.iter().any(|(_, passing)| matches!(passing, Passing::Byval(_) | Passing::ReadOnly | Passing::Copy))
    }
}

/// The scalars of an aggregate that is known to be small, with their offsets.
fn scalars(types: &Types, ty: Type) -> SmallVec<[(Type, u64); 16]> {
    let mut scalars = smallvec![];
    types.for_each_scalar(ty, 0, &mut |scalar, offset| scalars.push((scalar, offset)));
    scalars
}

/// Whether `test` holds for a small aggregate or for any part of it, given the part's type and offset.
fn any_part(types: &Types, ty: Type, offset: u64, test: &impl Fn(Type, u64) -> bool) -> bool {
    test(ty, offset)
        || (types.is_aggregate(ty)
            && types.scalar_count(ty) > 0
            && types.members(ty).any(|(member, at)| any_part(types, member, offset + at, test)))
}

fn is_marked_byval(types: &Types, ty: Type) -> bool {
    types.struct_def(ty).is_some_and(|def| def.byval && !def.mutable)
}
