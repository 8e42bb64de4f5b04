//! LLVM, loaded at run time.

mod api;
mod compiler;
mod error;
mod fatal;
mod items;
mod library;
mod loadable;
mod locate;
mod merge;
mod nvptx;
mod pipeline;
mod ptx;
mod reports;
mod subset;
mod unit;

pub use compiler::{Llvm, compile, lower_with_kernels};
pub use error::LlvmError;
pub use unit::Emit;
