//! A loaded LLVM, and compiling text with it.

use super::api::{Api, Owned};
use super::error::LlvmError;
use super::reports::Reports;
use super::unit::{Emit, LlvmModule};
use super::{fatal, library, locate, nvptx, ptx, unit};
use crate::device::{require_definitions, require_room};
use crate::{Library, LowerOptions, Target, lower};
use irc_ir::{Code, Device, Errors, Module, Side};
use std::path::Path;
use std::sync::Arc;

/// A loaded LLVM. It is never unloaded, so loading it again costs little.
#[derive(Clone)]
pub struct Llvm {
    pub(super) api: Arc<Api>,
    pub(super) libraries: Vec<Library>,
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

    /// Says why this LLVM cannot generate code for a machine, if it cannot.
    pub fn supports(&self, target: Target) -> Result<(), LlvmError> {
        unit::require_support(&self.api, target)
    }

    /// Optimizes LLVM text much as `-O2` does, and generates code for it. What LLVM takes for a fatal error comes back as any other.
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
            let unit = LlvmModule::optimized(&reports, context.raw, text, target, &self.libraries)?;
            let Target::Nvptx64(_) = target else { return unit.emit(emit) };
            nvptx::break_cycles(api, unit.module.raw);
            unit.emit(emit).map(|code| ptx::correct(&String::from_utf8_lossy(&code)).into_bytes())
        }
    }
}

/// Like [`lower`], but the host's half for `nvptx64` holds the compiled kernels, and so needs nothing else to run.
pub fn lower_with_kernels(llvm: &Llvm, module: &Module, options: &LowerOptions) -> Result<String, Errors> {
    require_room(module, options)?;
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
    let image = llvm.compile(&text, target, Emit::Assembly);
    let image = image.map_err(|error| vec![Code::Llvm.error(None, error.to_string())])?;
    lower(module, &LowerOptions { device_image: Some(image), ..options.clone() })
}
