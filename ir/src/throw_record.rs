//! The layout of a throw in memory. `try_call` writes it, `throw_saved` reads it, and so do embedders.
//!
//! `irc.Throw` in the runtime has the same layout.

use crate::{Digest, Module, Type};

/// The most bytes of a payload. The record starts with that many.
pub const PAYLOAD_BYTES: u64 = 64;
/// The offset of the name's address, which is null if nothing was thrown.
pub const NAME: u64 = 64;
/// The offset of the payload's [`type_id`], which is zero if there is no payload.
pub const TYPE_ID: u64 = 72;
/// The size of the whole record.
pub const BYTES: u64 = 160;
/// Its alignment. A payload that asks for more is stored unaligned.
pub const ALIGN: u32 = 8;

/// The number by which a handler knows a payload's type that another module has thrown. It covers the name and the layout.
pub fn type_id(module: &Module, ty: Type) -> u64 {
    let mut scalars = Vec::new();
    module.types.for_each_scalar(ty, 0, &mut |scalar, offset| scalars.push((module.type_text(scalar), offset)));
    let fields = module.types.fields(ty).iter().map(|field| (module.type_text(field.ty), field.offset));
    let digest = Digest::of((module.type_text(ty), scalars, Vec::from_iter(fields)));
    digest.as_bytes().first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)) | 1
}
