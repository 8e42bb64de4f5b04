//! The AAPCS64 convention. LLVM itself keeps an array's elements together when registers run out.

use super::passing::{Passing, Piece, Returning, any_part, is_marked_byval, natural_align, scalars, wire_word};
use super::wire::Attribute;
use crate::syntax::LlvmType;
use irc_ir::{Type, Types};
use smallvec::smallvec;

pub(super) fn passing(types: &Types, ty: Type) -> Passing {
    let (size, align) = (types.size(ty), natural_align(types, ty));
    let piece = match float_array(types, ty) {
        Some(floats) => Piece { attribute: Attribute::AlignStack(align.clamp(8, 16)), ..Piece::new(floats, 0) },
        None if needs_memory(types, ty) => return Passing::Copy,
        None if align == 16 => Piece::new(LlvmType::Int(128), 0),
        None => {
            let only_addresses =
                scalars(types, ty).iter().filter(|at| types.is_address(at.0)).count() as u64 * 8 == size;
            let word = if only_addresses { "ptr" } else { "i64" };
            Piece::new(if size <= 8 { LlvmType::Word(word) } else { LlvmType::Array(2, word) }, 0)
        }
    };
    Passing::Pieces(smallvec![piece])
}

pub(super) fn returning(types: &Types, ty: Type) -> Returning {
    let layout = types.layout(ty);
    let carrier = match float_array(types, ty) {
        Some(floats) => floats,
        None if needs_memory(types, ty) => return Returning::Memory,
        None if layout.size <= 8 || layout.align == 16 => LlvmType::Int(layout.size * 8),
        None => LlvmType::Array(2, "i64"),
    };
    Returning::Pieces(smallvec![Piece::new(carrier, 0)])
}

fn needs_memory(types: &Types, ty: Type) -> bool {
    types.size(ty) > 16 || any_part(types, ty, 0, &|part, _| is_marked_byval(types, part))
}

/// The array type that passes a homogeneous floating-point aggregate: one to four floats of one type, with no padding.
fn float_array(types: &Types, ty: Type) -> Option<LlvmType<'static>> {
    let count = types.scalar_count(ty);
    let disqualifies = |part, _| is_marked_byval(types, part) || types.as_array(part).is_some_and(|array| array.1 == 0);
    if count > 4 || any_part(types, ty, 0, &disqualifies) {
        return None;
    }
    let scalars = scalars(types, ty);
    let &(element, _) = scalars.first()?;
    let is_homogeneous = element.is_float() && scalars.iter().all(|&(scalar, _)| scalar == element);
    (is_homogeneous && types.size(ty) == count * types.size(element))
        .then(|| LlvmType::Array(count, wire_word(element)))
}
