//! The LLVM back end: writes a legalized module as LLVM text. It decides nothing but calling conventions and symbol
//! names.

/// Writes an instruction that has no result.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => { $writer.line(format_args!($($format)*)) };
}

/// Writes an instruction, and gives its result.
macro_rules! compute {
    ($writer:expr, $($format:tt)*) => { $writer.assign(format_args!($($format)*)) };
}

mod aggregate;
mod atomic;
mod attributes;
mod branchy;
mod call;
mod control;
mod device;
mod effort;
mod function;
mod globals;
mod intrinsics;
mod library;
mod lines;
mod loop_hints;
mod math;
mod memory;
mod module;
mod pieces;
mod print;
mod program;
mod shuffle;
mod stack;
mod support;
mod symbols;
mod thread_local;
mod vector;
mod writer;

pub(crate) use branchy::BRANCHY;
pub(crate) use module::{write_module, write_pieces};
#[cfg(feature = "cranelift")]
pub(crate) use program::Program;
