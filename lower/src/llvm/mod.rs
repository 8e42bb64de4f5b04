//! LLVM, loaded at run time.

mod api;
mod compiler;
mod error;
mod fatal;
mod jit;
mod library;
mod locate;
mod nvptx;
mod pipeline;
mod ptx;
mod reports;
mod unit;

pub use compiler::{Llvm, lower_with_kernels};
pub use error::LlvmError;
pub use jit::{Guard, Jit};
pub use unit::Emit;
