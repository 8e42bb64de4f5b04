//! Lowering an optimized module to LLVM text, and compiling, linking or running that text.
//!
//! [`lower`] is a pure function and needs no LLVM. [`Llvm`] loads one at run time.
//!
//! ```
//! use irc::lower::{LowerOptions, lower};
//!
//! let text = "export fn @double(%x: i64) -> i64 { entry: %y: i64 = mul %x, 2  ret %y }";
//! let module = irc::parse(&[irc::Source::new("double.ir", text)])?;
//! let optimized = irc::optimize(&module, &irc::Options::default())?;
//! assert!(lower(&optimized.module, &LowerOptions::default())?.contains("shl i64"));
//! # Ok::<(), irc::Errors>(())
//! ```

pub use irc_lower::{
    Arch, Collection, Emit, InlinedCall, Intent, Jit, Kernel, KernelParam, LegalizePass, Library, LinkError, Llvm,
    LlvmError, LlvmPasses, LowerOptions, Manifest, OnThrow, PayloadType, Role, Target, ThrowSite, Variable,
    link_executable,
};

use crate::{Diagnostic, Errors, Module, Remark};
use irc_ir::{Opaque, catch_panic};
use irc_lower::CodeGenerator;

/// Who makes the machine code that runs in this process.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Backend {
    /// It makes the fastest code.
    #[default]
    Llvm,
    /// It makes code soonest, and needs no LLVM. It is in irc if the Cargo feature `cranelift` is on, as it is by default.
    Cranelift,
}

pub(crate) fn cranelift() -> Result<Box<dyn CodeGenerator>, Errors> {
    #[cfg(feature = "cranelift")]
    return Ok(Box::new(irc_lower::Cranelift::new()?));
    #[cfg(not(feature = "cranelift"))]
    Err(crate::Code::Unsupported.error(None, "this irc was built without the Cargo feature `cranelift`").into())
}

/// Compiles an optimized module for this machine, loads it into this process, and runs the constructors of its libraries.
pub fn jit(module: &Module, options: &LowerOptions, backend: Backend) -> Result<Jit, Errors> {
    catch_panic("compiling", || {
        let generator = if backend == Backend::Llvm { Box::new(Llvm::load()?) } else { cranelift()? };
        Jit::new(module.inner(), options, &*generator)
    })
}

/// Writes one half of an optimized module as LLVM text, which LLVM 19 and later read.
pub fn lower(module: &Module, options: &LowerOptions) -> Result<String, Errors> {
    catch_panic("lowering", || irc_lower::lower(module.inner(), options))
}

/// Lowers one half of an optimized module and has LLVM compile it, as `irc lower --emit obj` does. This is faster than
/// [`Llvm::compile`] on the text of [`lower`], because LLVM need not repeat irc's work, and can use several threads.
pub fn compile(llvm: &Llvm, module: &Module, options: &LowerOptions, emit: Emit) -> Result<Vec<u8>, Errors> {
    catch_panic("compiling", || irc_lower::compile(llvm, module.inner(), options, emit))
}

/// Like [`lower`], but for `nvptx64` the host's half holds the compiled kernels, and so needs nothing else to run.
pub fn lower_with_kernels(llvm: &Llvm, module: &Module, options: &LowerOptions) -> Result<String, Errors> {
    catch_panic("lowering", || irc_lower::lower_with_kernels(llvm, module.inner(), options))
}

/// Describes the kernels and device variables of an optimized module, for a launcher of your own.
pub fn manifest(module: &Module, options: &LowerOptions) -> Result<Manifest, Errors> {
    catch_panic("describing kernels", || irc_lower::manifest(module.inner(), options))
}

/// Checks an optimized module against the device that the options name, and gives every error and warning.
pub fn validate(module: &Module, options: &LowerOptions) -> Vec<Diagnostic> {
    catch_panic("validating", || Ok(irc_lower::validate(module.inner(), options))).unwrap_or_else(|error| vec![error])
}

/// One half of a module, reduced to instructions that a back end translates one at a time.
#[derive(Debug)]
#[non_exhaustive]
pub struct Legalized {
    /// It includes the parts of irc's runtime that it calls. For the `cpu` device, the interpreter can run it.
    pub module: Module,
    /// How each kernel of the `cpu` device runs.
    pub remarks: Vec<Remark>,
}

/// Runs the passes that [`lower`] starts with. After each of those in `watched`, it calls `watch` with the module.
pub fn legalize(
    module: &Module,
    options: &LowerOptions,
    watched: &[LegalizePass],
    mut watch: impl FnMut(LegalizePass, Module),
) -> Result<Legalized, Errors> {
    catch_panic("legalizing", || {
        let watch = |pass, module| watch(pass, Module::wrap(module));
        let irc_lower::Legalized { module, remarks } = irc_lower::legalize(module.inner(), options, watched, watch)?;
        Ok(Legalized { module: Module::wrap(module), remarks })
    })
}
