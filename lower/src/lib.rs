//! Lowering a resolved module to LLVM text, and compiling, linking or running that text.
//!
//! [`lower`] is a pure function and needs no LLVM. [`Llvm`] loads one at run time, and with [`link_executable`] it is
//! all that touches files or the environment. `docs/targets.md` describes the code that comes out.

mod attributes;
mod convention;
mod device;
mod effort;
mod emit;
mod globals;
mod legalize;
mod library;
mod lines;
mod link;
mod llvm;
mod options;
mod processor;
mod program;
mod reach;
mod runtime;
mod stack;
mod stages;
mod symbols;
mod syntax;
mod target;

pub use device::{Intent, Kernel, KernelParam, Manifest, Role, ThrowSite, Variable, manifest, validate};
pub use legalize::LegalizePass;
pub use library::Library;
pub use link::{LinkError, link_executable};
pub use llvm::{Emit, Jit, Llvm, LlvmError};
pub use options::{LowerOptions, OnThrow};
pub use stages::{Legalized, legalize, lower};
pub use target::{Arch, Target};
#[doc(hidden)]
pub use {
    llvm::Guard,
    stages::{Lowered, lower_in_full},
};
