//! Lowering a resolved module to LLVM text, and compiling, linking or running that text.
//!
//! [`lower`] is a pure function and needs no LLVM. [`Llvm`] loads one at run time. It and [`link_executable`] are all
//! that touches files or the environment.
//!
//! The modules are layers. Each uses only those that are listed before it.
//!
//! | layer | holds |
//! |---|---|
//! | `target`, `processor`, `library`, `options` | The machines, and what a caller can choose |
//! | `layout`, `reserved`, `reach`, `stack`, `escape`, `syntax` | Small questions about a module, and LLVM's syntax |
//! | `convention` | Calling conventions |
//! | `device` | The division between host and device, its validation and the manifest |
//! | `runtime`, `legalize` | The passes from IR to IR, and the runtime that they link in |
//! | `emit`, `stages` | Writing LLVM text, and the order of all the steps |
//! | `backend`, `llvm`, `cranelift` | Machine code: the trait for back ends, and its two implementations |
//! | `jit`, `link` | Loading a program into this process, and the system's linker |

mod backend;
mod convention;
#[cfg(feature = "cranelift")]
mod cranelift;
mod device;
mod emit;
mod escape;
mod jit;
mod layout;
mod legalize;
mod library;
mod link;
mod llvm;
mod options;
mod processor;
mod reach;
mod reserved;
mod runtime;
mod stack;
mod stages;
mod syntax;
mod target;

pub use backend::{CodeGenerator, Input};
#[cfg(feature = "cranelift")]
pub use cranelift::Cranelift;
pub use device::{
    InlinedCall, Intent, Kernel, KernelParam, Manifest, PayloadType, Role, ThrowSite, Variable, manifest, uses_device,
    validate,
};
pub use escape::escaping;
pub use jit::{Guard, Jit, LaunchTable, guard, not_loaded};
pub use legalize::LegalizePass;
pub use library::Library;
pub use link::{LinkError, link_executable};
pub use llvm::{Emit, Llvm, LlvmError, compile, lower_with_kernels};
pub use options::{Collection, LlvmPasses, LowerOptions, OnThrow};
pub use runtime::{GUARD, SHARED_RUNTIME, UNLOAD_HOOKS};
pub use stages::{KernelText, Legalized, Lowered, Text, legalize, lower, lower_in_full};
pub use target::{Arch, Target};
