//! Clang's convention for AMD's device functions: aggregates are spread over up to 16 registers of 32 bits.

use super::passing::{Passing, Piece, Pieces, Returning, scalars};
use super::wire::Attribute;
use crate::syntax::LlvmType;
use irc_ir::{Type, Types};
use smallvec::smallvec;

const REGISTERS: u64 = 16;

/// How many argument registers are still free.
pub(super) struct Registers(u64);

impl Registers {
    pub fn new() -> Self {
        Self(REGISTERS)
    }

    pub fn take(&mut self, types: &Types, ty: Type) {
        self.0 = self.0.saturating_sub(register_count(types, ty));
    }

    pub fn passing(&mut self, types: &Types, ty: Type) -> Passing {
        if is_one_scalar(types, ty) {
            Passing::Value(Attribute::None)
        } else if let Some(piece) = packed(types, ty) {
            self.0 = self.0.saturating_sub(types.size(ty).div_ceil(4));
            Passing::Pieces(smallvec![piece])
        } else if register_count(types, ty) <= self.0 {
            self.take(types, ty);
            Passing::Pieces(flattened(types, ty))
        } else {
            Passing::ByRef
        }
    }
}

pub(super) fn returning(types: &Types, ty: Type) -> Returning {
    match packed(types, ty) {
        _ if is_one_scalar(types, ty) => Returning::Value(Attribute::None),
        Some(piece) => Returning::Pieces(smallvec![piece]),
        None if register_count(types, ty) <= REGISTERS => Returning::Pieces(flattened(types, ty)),
        None => Returning::Memory,
    }
}

fn is_one_scalar(types: &Types, ty: Type) -> bool {
    types.scalar_count(ty) == 1 && types.size(scalars(types, ty)[0].0) == types.size(ty)
}

fn packed(types: &Types, ty: Type) -> Option<Piece> {
    let carrier = match types.size(ty) {
        ..=2 => LlvmType::Int(16),
        3..=4 => LlvmType::Int(32),
        5..=8 => LlvmType::Array(2, "i32"),
        _ => return None,
    };
    Some(Piece::new(carrier, 0))
}

/// How many registers an aggregate takes. This is clang's estimate, which counts an array by its size.
fn register_count(types: &Types, ty: Type) -> u64 {
    match types.is_aggregate(ty) && types.as_array(ty).is_none() {
        true => types.fields(ty).iter().map(|field| register_count(types, field.ty)).sum(),
        false => types.size(ty).div_ceil(4),
    }
}

fn flattened(types: &Types, ty: Type) -> Pieces {
    let mut pieces = Pieces::new();
    flatten(types, ty, 0, &mut pieces);
    pieces
}

/// Adds the scalars of clang's LLVM type for `ty`. Padding that LLVM would not add by itself is an array of bytes there,
/// and takes registers too.
fn flatten(types: &Types, ty: Type, base: u64, pieces: &mut Pieces) {
    if !types.is_aggregate(ty) {
        return pieces.push(Piece::new(LlvmType::scalar_in_memory(ty), base));
    }
    let align = llvm_align(types, ty);
    let mut end = 0;
    let pad = |pieces: &mut Pieces, from: u64, to: u64, align: u64| {
        if from.next_multiple_of(align) != to {
            pieces.push(Piece::new(LlvmType::bytes(to - from), base + from));
        }
    };
    for (member, offset) in filled_members(types, ty) {
        pad(pieces, end, offset, llvm_align(types, member).min(align));
        flatten(types, member, base + offset, pieces);
        end = offset + types.size(member);
    }
    pad(pieces, end, types.size(ty), align);
}

/// The alignment of clang's LLVM type, which is packed if a member or the size would otherwise be out of place.
fn llvm_align(types: &Types, ty: Type) -> u64 {
    if !types.is_aggregate(ty) {
        return types.size(ty);
    }
    let members: Vec<_> = filled_members(types, ty).map(|(member, at)| (llvm_align(types, member), at)).collect();
    let largest = members.iter().map(|member| member.0).max().unwrap_or(1);
    let fits = members.iter().all(|&(align, at)| at.is_multiple_of(align)) && types.size(ty).is_multiple_of(largest);
    if fits { largest } else { 1 }
}

fn filled_members(types: &Types, ty: Type) -> impl Iterator<Item = (Type, u64)> {
    types.members(ty).filter(|&(member, _)| types.size(member) > 0)
}
