//! NVIDIA's convention. An aggregate is an array of bytes in the `.param` space, whether LLVM has it as a value or
//! `byval`, so long as LLVM lays the value out as irc does.

use super::passing::{MAX_DIRECT_SCALARS, Passing, Piece, Returning, any_part, natural_align};
use super::wire::Attribute;
use crate::syntax::{LlvmType, scalar_word};
use irc_ir::{Type, Types};
use smallvec::smallvec;

pub(super) fn direct_passing(types: &Types, ty: Type) -> Passing {
    if is_plain(types, ty) { Passing::Value(Attribute::None) } else { Passing::Byval(types.layout(ty).align) }
}

pub(super) fn returning(types: &Types, ty: Type) -> Returning {
    if is_plain(types, ty) {
        return Returning::Value(Attribute::None);
    }
    let unit = natural_align(types, ty).min(8);
    let word = Type::int(unit * 8).map_or("i8", scalar_word);
    Returning::Pieces(smallvec![Piece::new(LlvmType::Array(types.size(ty) / u64::from(unit), word), 0)])
}

/// Whether LLVM lays out the type's value exactly as irc lays it out in memory.
fn is_plain(types: &Types, ty: Type) -> bool {
    let differs = |part: Type, _| {
        part == Type::BOOL
            || part.is_vector()
            || (types.size(part) == 0 && types.layout(part).align > 1)
            || types.struct_def(part).is_some_and(|def| !def.mutable && (def.packed || def.align.is_some()))
    };
    types.scalar_count(ty) <= MAX_DIRECT_SCALARS && !any_part(types, ty, 0, &differs)
}
