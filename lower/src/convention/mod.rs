//! Calling conventions: how arguments and results pass between functions.

mod aarch64;
mod amdgcn;
mod call;
mod libraries;
mod nvptx64;
mod passing;
mod wire;
mod x86_64;

pub(crate) use call::{Convention, Machine, Style, pointer_space};
pub(crate) use libraries::adapt;
#[cfg(feature = "cranelift")]
pub(crate) use passing::any_part;
pub(crate) use passing::{Passing, Piece, Returning};
pub(crate) use wire::{Attribute, Wire};
