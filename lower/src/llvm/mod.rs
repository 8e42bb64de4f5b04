//! LLVM, loaded at run time.

mod api;
mod fatal;
mod jit;
mod library;
mod locate;
mod nvptx;
mod ptx;
mod unit;

pub use jit::{Guard, Jit};

use crate::device::require_definitions;
use crate::{Library, LowerOptions, Target, lower};
use api::{Api, OLDEST_VERSION, Owned};
use irc_ir::{Device, Diagnostic, Errors, Module, Side};
use std::ffi::c_void;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use unit::{Reports, Unit};

/// What [`Llvm::compile`] makes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Emit {
    /// Text for the target's assembler.
    Assembly,
    /// A position-independent ELF object. For `nvptx64` it is PTX, which is what the driver loads.
    Object,
}

/// Why LLVM could not do what was asked.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum LlvmError {
    /// There is no usable LLVM.
    NotFound {
        /// Each line names a place, and what was wrong with it.
        looked: Vec<String>,
    },
    /// The LLVM that was loaded cannot generate code for this machine.
    NoBackEnd(Target),
    /// The LLVM that was loaded, which has this major version, is older than this GPU.
    TooOld(Target, u32),
    /// LLVM does not accept the text.
    Invalid(String),
    /// Compiling or linking failed.
    Failed(String),
}

impl fmt::Display for LlvmError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LlvmError::NotFound { looked } => {
                writeln!(f, "native code needs LLVM {OLDEST_VERSION} or later, and none was found; irc looked at")?;
                looked.iter().try_for_each(|place| writeln!(f, "  {place}"))?;
                f.write_str(
                    "install one (`apt install libllvm19`, or Rust through rustup), or set IRC_LLVM to a libLLVM.so",
                )
            }
            LlvmError::NoBackEnd(target) => {
                write!(f, "this LLVM has no back end for {target}; set IRC_LLVM to one that has")
            }
            LlvmError::TooOld(target, version) => {
                let (name, needed) = (target.processor(), target.oldest_llvm());
                write!(f, "LLVM {version} does not know {name}; set IRC_LLVM to LLVM {needed} or later")
            }
            LlvmError::Invalid(message) => write!(f, "LLVM does not accept the module: {message}"),
            LlvmError::Failed(message) => write!(f, "LLVM failed: {message}"),
        }
    }
}

impl std::error::Error for LlvmError {}

/// A loaded LLVM. It stays in the process for good, so loading it again costs little.
#[derive(Clone)]
pub struct Llvm {
    api: Arc<Api>,
    libraries: Vec<Library>,
}

impl Llvm {
    /// Loads the library that `IRC_LLVM` names; if that is not set, the system's, or else the Rust toolchain's.
    pub fn load() -> Result<Self, LlvmError> {
        Ok(Self { api: Arc::new(locate::find()?), libraries: Vec::new() })
    }

    /// Loads this `libLLVM.so` and no other.
    pub fn load_from(path: &Path) -> Result<Self, LlvmError> {
        let not_found = |why| LlvmError::NotFound { looked: vec![format!("{}: {why}", path.display())] };
        Ok(Self { api: Arc::new(Api::open(path.as_os_str()).map_err(not_found)?), libraries: Vec::new() })
    }

    /// Reads LLVM bitcode or text, for [`LowerOptions::libraries`](crate::LowerOptions) and [`Llvm::linking`].
    pub fn read_library(&self, name: &str, bytes: &[u8]) -> Result<Library, LlvmError> {
        library::read(&Reports::new(&self.api), name, bytes)
    }

    /// From now on, links what a module needs of these libraries into it, if they are for its machine.
    pub fn linking(self, libraries: &[Library]) -> Self {
        Self { libraries: libraries.to_vec(), ..self }
    }

    /// Like [`lower`], but the host's half for `nvptx64` holds the compiled kernels, and so needs nothing else to run.
    pub fn lower_with_kernels(&self, module: &Module, options: &LowerOptions) -> Result<String, Errors> {
        crate::globals::require_room(module, options)?;
        let embeds = (options.device, options.side) == (Device::Nvptx64, Side::Host);
        // Without libraries, a device's half is meant to be linked later.
        if embeds || (options.side == Side::Device && !options.libraries.is_empty()) {
            require_definitions(module, options)?;
        }
        if !embeds {
            return lower(module, options);
        }
        let device = LowerOptions { side: Side::Device, ..options.clone() };
        let (text, target) = (lower(module, &device)?, device.target().map_err(|error| vec![error])?);
        let image = self.compile(&text, target, Emit::Assembly);
        let image = image.map_err(|error| vec![Diagnostic::error(None, error.to_string())])?;
        lower(module, &LowerOptions { device_image: Some(image), ..options.clone() })
    }

    /// Says why this LLVM cannot generate code for a machine, if it cannot.
    pub fn supports(&self, target: Target) -> Result<(), LlvmError> {
        unit::require_support(&self.api, target)
    }

    /// Optimizes LLVM text as `-O2` does, and generates code for it. What LLVM takes for a fatal error comes back as any other.
    pub fn compile(&self, text: &str, target: impl Into<Target>, emit: Emit) -> Result<Vec<u8>, LlvmError> {
        let (llvm, text, target) = (self.clone(), text.to_owned(), target.into());
        fatal::contain(&self.api, move || llvm.generate(&text, target, emit))?
    }

    fn generate(&self, text: &str, target: Target, emit: Emit) -> Result<Vec<u8>, LlvmError> {
        let emit = if let Target::Nvptx64(_) = target { Emit::Assembly } else { emit };
        let (api, reports) = (&self.api, Reports::new(&self.api));
        // SAFETY: the context is new. It is declared after the reports and before the unit, so each outlives its users.
        unsafe {
            let context = Owned::new((api.LLVMContextCreate)(), api.LLVMContextDispose);
            let unit = Unit::optimized(&reports, context.raw, text, target, &self.libraries)?;
            let Target::Nvptx64(_) = target else { return unit.emit(emit) };
            nvptx::break_cycles(api, unit.module.raw);
            unit.emit(emit).map(|code| ptx::correct(&String::from_utf8_lossy(&code)).into_bytes())
        }
    }

    /// Optimizes LLVM text for this machine, to be run in this process. What it declares is looked up in the process
    /// and the maths library.
    pub fn jit(&self, text: &str) -> Result<Jit, LlvmError> {
        self.jit_with(text, &[])
    }

    /// Like [`Llvm::jit`], with addresses for `extern` items, or for `irc_alloc` to replace the allocator.
    pub fn jit_with(&self, text: &str, symbols: &[(&str, *const c_void)]) -> Result<Jit, LlvmError> {
        let jit = self.empty_jit()?;
        symbols.iter().try_for_each(|&(name, address)| jit.define(name, address))?;
        jit.add_module(text, &self.libraries).map(|()| jit)
    }

    /// A JIT to which modules are yet to be added.
    pub fn empty_jit(&self) -> Result<Jit, LlvmError> {
        Jit::new(&self.api)
    }
}
