//! The System V convention: an aggregate of up to 16 bytes travels in 8-byte pieces, if there are registers for all.

use super::passing::{Passing, Piece, Pieces, Returning, any_part, is_marked_byval, scalars, wire_word};
use crate::syntax::LlvmType;
use irc_ir::{Type, Types};

/// The argument registers that are still free.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    integer: u32,
    vector: u32,
}

impl Registers {
    pub fn new(returning: &Returning) -> Self {
        Self { integer: 6 - u32::from(matches!(returning, Returning::Memory)), vector: 8 }
    }

    pub fn take_scalar(&mut self, ty: Type) {
        let free = if ty.is_float() { &mut self.vector } else { &mut self.integer };
        *free = free.saturating_sub(1);
    }

    pub fn passing(&mut self, types: &Types, ty: Type) -> Passing {
        match classify(types, ty) {
            Some((pieces, needed)) if needed.integer <= self.integer && needed.vector <= self.vector => {
                self.integer -= needed.integer;
                self.vector -= needed.vector;
                Passing::Pieces(pieces)
            }
            _ => Passing::Byval(types.layout(ty).align.max(8)),
        }
    }
}

pub(super) fn returning(types: &Types, ty: Type) -> Returning {
    classify(types, ty).map_or(Returning::Memory, |(pieces, _)| Returning::Pieces(pieces))
}

/// Whether LLVM would return some of a value's floats on the x87 stack, as it does from the third on. That changes
/// signalling NaNs, and a caller that ignores the floats does not always pop them.
pub(super) fn returns_on_x87(types: &Types, ty: Type) -> bool {
    !ty.is_vector()
        && (scalars(types, ty).iter().filter(|at| at.0.is_float()).count() > 2
            || any_part(types, ty, 0, &|part, _| part.is_vector()))
}

/// The pieces of an aggregate and the registers that they need, unless it must travel in memory.
fn classify(types: &Types, ty: Type) -> Option<(Pieces, Registers)> {
    let size = types.size(ty);
    let needs_memory = |part, offset| is_marked_byval(types, part) || offset % u64::from(types.layout(part).align) != 0;
    if size > 16 || any_part(types, ty, 0, &needs_memory) {
        return None;
    }
    let scalars = scalars(types, ty);
    let (mut pieces, mut needed) = (Pieces::new(), Registers { integer: 0, vector: 0 });
    for group in scalars.chunk_by(|a, b| a.1 / 8 == b.1 / 8) {
        let offset = group[0].1 / 8 * 8;
        let all_floats = group.iter().all(|(scalar, _)| scalar.is_float());
        *(if all_floats { &mut needed.vector } else { &mut needed.integer }) += 1;
        let carrier = match *group {
            [(Type::BOOL, at)] if at == offset => LlvmType::Int(8),
            [(only, at)] if at == offset => LlvmType::Word(wire_word(only)),
            _ if all_floats => LlvmType::Word("<2 x float>"),
            _ => LlvmType::Int((size - offset).min(8) * 8),
        };
        pieces.push(Piece::new(carrier, offset));
    }
    Some((pieces, needed))
}
