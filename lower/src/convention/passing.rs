//! The ways in which one value can be passed or returned, and questions that several targets ask about aggregates.

use super::wire::Attribute;
use crate::syntax::{LlvmType, scalar_word};
use irc_ir::{Type, Types};
use smallvec::{SmallVec, smallvec};

/// The most scalars that `abi(direct)` passes as a value. LLVM's back ends are very slow on larger values, and crash on
/// the largest.
pub(super) const MAX_DIRECT_SCALARS: u64 = 1024;

/// The bytes at an offset in an aggregate, as a register holds them.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub ty: LlvmType<'static>,
    pub offset: u64,
    pub attribute: Attribute,
}

impl Piece {
    pub fn new(ty: LlvmType<'static>, offset: u64) -> Self {
        Self { ty, offset, attribute: Attribute::None }
    }

    pub fn has_halves(self) -> bool {
        matches!(self.ty, LlvmType::Word("half") | LlvmType::Array(_, "half") | LlvmType::Vector(_, "half"))
    }
}

pub(crate) type Pieces = SmallVec<[Piece; 2]>;

#[derive(Clone)]
pub(crate) enum Passing {
    /// The value has size zero, and is not passed.
    Nothing,
    Value(Attribute),
    Pieces(Pieces),
    /// LLVM copies it to the stack, with this alignment.
    Byval(u32),
    /// The address of memory that nobody writes during the call.
    ReadOnly,
    /// The address of a copy, which the callee may write.
    Copy,
    /// AMD's `byref`: the address of memory that the callee does not write, on the stack or among a kernel's parameters.
    ByRef,
    /// A pointer in the LLVM address space with this number.
    InSpace(u32),
}

pub(crate) enum Returning {
    Nothing,
    Value(Attribute),
    Pieces(Pieces),
    InSpace(u32),
    /// Through a hidden first parameter.
    Memory,
}

/// The type in which C passes a scalar. A `bf16` travels in the same registers as an `f16`, and LLVM cannot move a `bfloat`
/// without a support routine.
pub(super) fn wire_word(ty: Type) -> &'static str {
    if ty.is_half() { "half" } else { scalar_word(ty) }
}

/// The scalars of an aggregate that is known to be small, with their offsets.
pub(super) fn scalars(types: &Types, ty: Type) -> SmallVec<[(Type, u64); 16]> {
    let mut scalars = smallvec![];
    types.for_each_scalar(ty, 0, &mut |scalar, offset| scalars.push((scalar, offset)));
    scalars
}

/// Whether `test` holds for a small aggregate or for any part of it, given the part's type and offset.
pub(crate) fn any_part(types: &Types, ty: Type, offset: u64, test: &impl Fn(Type, u64) -> bool) -> bool {
    test(ty, offset)
        || (types.is_aggregate(ty)
            && types.scalar_count(ty) > 0
            && types.members(ty).any(|(member, at)| any_part(types, member, offset + at, test)))
}

pub(super) fn is_marked_byval(types: &Types, ty: Type) -> bool {
    types.struct_def(ty).is_some_and(|def| def.byval && !def.mutable)
}

/// The alignment that the members ask for. It leaves out what the struct itself adds.
pub(super) fn natural_align(types: &Types, ty: Type) -> u32 {
    match types.struct_def(ty) {
        Some(def) if def.packed => 1,
        Some(_) => types.fields(ty).iter().map(|field| types.layout(field.ty).align).max().unwrap_or(1),
        None => types.layout(ty).align,
    }
}
