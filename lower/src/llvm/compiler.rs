//! A loaded LLVM, and compiling text with it.

use super::api::{Api, Owned};
use super::error::LlvmError;
use super::merge::merge;
use super::pipeline::Passes;
use super::reports::Reports;
use super::unit::{Emit, LlvmModule};
use super::{fatal, library, loadable, locate, nvptx, ptx, unit};
use crate::backend::{CodeGenerator, Input};
use crate::device::{require_definitions, require_room};
use crate::emit::{write_module, write_pieces};
use crate::legalize::Unit;
use crate::{KernelText, Library, LowerOptions, Target, lower};
use irc_ir::{Device, Digest, Errors, Host, Module, Side, Threads};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A loaded LLVM. It is never unloaded, so loading it again costs little.
#[derive(Clone)]
pub struct Llvm {
    pub(super) api: Arc<Api>,
    pub(super) libraries: Vec<Library>,
}

/// What LLVM is to make of a text.
#[derive(Clone, Copy)]
struct Task {
    target: Target,
    passes: Passes,
    emit: Emit,
    destination: Destination,
}

/// What will link an object.
#[derive(Clone, Copy)]
enum Destination {
    Linker,
    Loader,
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
        self.run(
            text.into(),
            Task { target: target.into(), passes: Passes::Full, emit, destination: Destination::Linker },
        )
    }

    /// Like [`Llvm::compile`], for an object that irc's own loader can take.
    pub(crate) fn compile_for_loader(&self, text: &str) -> Result<Vec<u8>, LlvmError> {
        let (target, passes) = (Host::default().into(), Passes::Full);
        self.run(text.into(), Task { target, passes, emit: Emit::Object, destination: Destination::Loader })
    }

    /// Gives a part's object without legalizing it again. The object may lack a launcher, so tiers need [`CodeGenerator::object`].
    #[doc(hidden)]
    pub fn compile_kernels(&self, KernelText { text, target, work_left }: &KernelText) -> Result<Vec<u8>, Errors> {
        let passes = Passes::for_kernels(*work_left);
        let task = Task { target: *target, passes, emit: Emit::Object, destination: Destination::Loader };
        Ok(self.clone().linking(&[]).run(text.clone(), task)?)
    }

    /// Writes a legalized module as text, in several pieces if it is large, and compiles that.
    fn compile_unit(&self, unit: &Unit, emit: Emit, destination: Destination) -> Result<Vec<u8>, Errors> {
        let passes = Passes::for_unit(unit, !self.libraries.is_empty());
        let task = Task { target: unit.target, passes, emit, destination };
        // The short pipeline does not look from one function into another, so it loses nothing by the division.
        let is_divided = (passes, emit) == (Passes::Short, Emit::Object);
        let mut texts = if is_divided { write_pieces(unit)? } else { vec![write_module(unit)?] };
        if texts.len() == 1 {
            return Ok(self.run(texts.remove(0), task)?);
        }
        let objects = Threads::new(unit.split.options.jobs).map(texts, String::len, |text| self.run(text, task));
        let objects = objects.into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(merge(&objects).map_err(|error| LlvmError::Failed(format!("its objects cannot be merged: {error}")))?)
    }

    fn run(&self, text: String, task: Task) -> Result<Vec<u8>, LlvmError> {
        let llvm = self.clone();
        fatal::contain(&self.api, move || llvm.generate(&text, task))?
    }

    /// The shared library that was loaded.
    #[doc(hidden)]
    pub fn file(&self) -> Option<PathBuf> {
        irc_loader::file_of(self.api.LLVMContextCreate as *const _)
    }

    fn generate(&self, text: &str, Task { target, passes, emit, destination }: Task) -> Result<Vec<u8>, LlvmError> {
        let emit = if let Target::Nvptx64(_) = target { Emit::Assembly } else { emit };
        let (api, reports) = (&self.api, Reports::new(&self.api));
        // SAFETY: the context is new. It is declared after the reports and before the unit, so each outlives its users.
        unsafe {
            let context = Owned::new((api.LLVMContextCreate)(), api.LLVMContextDispose);
            let unit = LlvmModule::optimized(&reports, context.raw, text, target, passes, &self.libraries)?;
            if let Destination::Loader = destination {
                loadable::prepare(api, unit.module.raw);
            }
            let Target::Nvptx64(_) = target else { return unit.emit(emit) };
            nvptx::break_cycles(api, unit.module.raw);
            unit.emit(emit).map(|code| ptx::correct(&String::from_utf8_lossy(&code)).into_bytes())
        }
    }
}

impl CodeGenerator for Llvm {
    fn object(&self, input: Input) -> Result<Vec<u8>, Errors> {
        let mut options = input.options();
        let llvm = self.clone().linking(&options.libraries);
        // A host's part that has no kernels needs nothing of the GPU's back end.
        if let Input::Program(module, _) | Input::Part(module, _) = input
            && (matches!(input, Input::Program(..)) || crate::uses_device(module))
        {
            options.device_image = device_image(&llvm, module, &options)?;
        }
        input.legalized(&options, |unit| llvm.compile_unit(unit, Emit::Object, Destination::Loader))
    }

    fn identity(&self) -> Digest {
        Digest::of(self.file())
    }
}

/// Lowers one half of an optimized module, and compiles it with the libraries that the options name.
pub fn compile(llvm: &Llvm, module: &Module, options: &LowerOptions, emit: Emit) -> Result<Vec<u8>, Errors> {
    let llvm = llvm.clone().linking(&options.libraries);
    let options = LowerOptions { device_image: device_image(&llvm, module, options)?, ..options.clone() };
    Input::Program(module, &options).legalized(&options, |unit| llvm.compile_unit(unit, emit, Destination::Linker))
}

/// Like [`lower`], but the host's half for `nvptx64` holds the compiled kernels, and so needs nothing else to run.
pub fn lower_with_kernels(llvm: &Llvm, module: &Module, options: &LowerOptions) -> Result<String, Errors> {
    lower(module, &LowerOptions { device_image: device_image(llvm, module, options)?, ..options.clone() })
}

/// The PTX that the chosen half is to hold, if it holds any.
fn device_image(llvm: &Llvm, module: &Module, options: &LowerOptions) -> Result<Option<Vec<u8>>, Errors> {
    require_room(module, options)?;
    let embeds = (options.device, options.side) == (Device::Nvptx64, Side::Host);
    // Without libraries, a device's half is meant to be linked later.
    if embeds || (options.side == Side::Device && !options.libraries.is_empty()) {
        require_definitions(module, options)?;
    }
    if !embeds {
        return Ok(options.device_image.clone());
    }
    let device = LowerOptions { side: Side::Device, ..options.clone() };
    Ok(Some(llvm.compile(&lower(module, &device)?, device.target()?, Emit::Assembly)?))
}
