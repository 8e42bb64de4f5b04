//! Running a module in this process.

mod loader;

use super::api::{Api, ContextSharing, Owned, Ref, SymbolDefinition};
use super::compiler::Llvm;
use super::error::LlvmError;
use super::fatal;
use super::reports::Reports;
use super::unit::{Emit, LlvmModule};
use crate::Library;
use crate::stages::lower_runtime_item;
use irc_ir::Host;
use loader::{Loader, Symbols, c_name};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Libraries that the process may not have loaded: the maths library, and the one for the JIT's emulated thread-local
/// storage.
const LIBRARIES: [&CStr; 2] = [c"libm.so.6", c"libgcc_s.so.1"];
const EXPORTED: u8 = 1;
const GUARD: &str = "irc_guard";
/// The intrinsics that only some processors have.
const TARGETS_INTRINSICS: [&str; 6] =
    ["@llvm.x86.", "@llvm.aarch64.", "@llvm.arm.", "@llvm.nvvm.", "@llvm.amdgcn.", "@llvm.ve."];

/// Calls a function with an argument, and gives false if the stack overflowed. The frames in between are then abandoned.
pub type Guard = unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void) -> bool;

unsafe extern "C" {
    fn fflush(stream: *mut c_void) -> c_int;
}

/// Modules that are loaded in this process. Dropping it frees their code and data, unless the process may still call
/// them: because `main` has run, or because a module has a destructor or registers a handler such as with `atexit`.
pub struct Jit {
    raw: Ref,
    reports: Arc<Reports>,
    loader: Mutex<Loader>,
    /// The fatal error that LLVM met, if any. Code from before it stays valid, but no more can be made, because LLVM
    /// would wait for its unfinished work.
    fatal_error: OnceLock<LlvmError>,
}

// SAFETY: LLVM's JIT is made to be used from any thread, and each of its modules has a context of its own. The
// loader owns the memory that it points to.
unsafe impl Send for Jit {}

impl Llvm {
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

impl Symbols for Jit {
    fn api(&self) -> &Api {
        &self.reports.api
    }

    fn define(&self, name: &str, address: *const c_void) -> Result<(), LlvmError> {
        Jit::define(self, name, address)
    }

    fn look_up(&self, name: &str) -> Result<*mut c_void, LlvmError> {
        Jit::look_up(self, name)
    }
}

impl Jit {
    pub(super) fn new(api: &Arc<Api>) -> Result<Self, LlvmError> {
        let (reports, mut raw) = (Reports::new(api), null_mut());
        // SAFETY: a null builder asks for the defaults. The JIT is disposed of before the reports are.
        let jit = unsafe {
            reports.conclude(api.check((api.LLVMOrcCreateLLJIT)(&mut raw, null_mut())))?;
            let session = (api.LLVMOrcLLJITGetExecutionSession)(raw);
            (api.LLVMOrcExecutionSessionSetErrorReporter)(session, Reports::on_jit_error, reports.as_callback_state());
            Self { raw, reports, loader: Mutex::default(), fatal_error: OnceLock::new() }
        };
        jit.search_libraries()?;
        Ok(jit)
    }

    fn loader(&self) -> MutexGuard<'_, Loader> {
        self.loader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn main_library(&self) -> Ref {
        // SAFETY: the JIT is live, and owns what this returns.
        unsafe { (self.reports.api.LLVMOrcLLJITGetMainJITDylib)(self.raw) }
    }

    /// Gives an `extern` item its address, or `irc_alloc` another allocator, before any module that uses it is added.
    pub fn define(&self, name: &str, address: *const c_void) -> Result<(), LlvmError> {
        let (api, name) = (&*self.reports.api, c_name(name)?);
        // SAFETY: the definitions take the interned name over, and the library takes them over if it accepts them.
        unsafe {
            let name = (api.LLVMOrcLLJITMangleAndIntern)(self.raw, name.as_ptr());
            let mut symbol =
                SymbolDefinition { name, address: address as u64, generic_flags: EXPORTED, target_flags: 0 };
            let unit = Owned::new((api.LLVMOrcAbsoluteSymbols)(&mut symbol, 1), api.LLVMOrcDisposeMaterializationUnit);
            api.check((api.LLVMOrcJITDylibDefine)(self.main_library(), unit.raw)).map_err(LlvmError::Failed)?;
            unit.release();
        }
        Ok(())
    }

    /// The process comes first, so that the module sees the same C library as its embedder.
    fn search_libraries(&self) -> Result<(), LlvmError> {
        let (api, mut generator) = (&*self.reports.api, null_mut());
        // SAFETY: there is no filter, and each generator that was made is handed to the library.
        unsafe {
            let for_process = api.LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess;
            self.reports.conclude(api.check(for_process(&mut generator, 0, null_mut(), null_mut())))?;
            (api.LLVMOrcJITDylibAddGenerator)(self.main_library(), generator);
            for library in LIBRARIES {
                let for_path = api.LLVMOrcCreateDynamicLibrarySearchGeneratorForPath;
                // A missing library matters only if one of its symbols is needed, and that is reported then.
                if api.check(for_path(&mut generator, library.as_ptr(), 0, null_mut(), null_mut())).is_ok() {
                    (api.LLVMOrcJITDylibAddGenerator)(self.main_library(), generator);
                }
            }
        }
        Ok(())
    }

    /// Optimizes LLVM text with what it needs of the libraries, and adds it. It sees the exports of the other modules.
    pub fn add_module(&self, text: &str, libraries: &[Library]) -> Result<(), LlvmError> {
        if text.contains("@irc_guard(") {
            // This fails harmlessly if the guard has been defined already.
            _ = self.define(GUARD, self.guard()? as *const c_void);
        }
        // A fatal error would leave this JIT unusable, so a module that is likely to cause one is first compiled
        // outside it.
        if TARGETS_INTRINSICS.iter().any(|prefix| text.contains(prefix)) {
            Llvm { api: self.reports.api.clone(), libraries: libraries.to_vec() }.compile(
                text,
                Host::default(),
                Emit::Object,
            )?;
        }
        self.add_checked_module(text, libraries)
    }

    /// The function that calls another and survives the overflow of the stack. Its handler of `SIGSEGV` belongs to the
    /// process, so there is one for all JITs, and it is never freed.
    #[doc(hidden)]
    pub fn guard(&self) -> Result<Guard, LlvmError> {
        static LOADED: OnceLock<Result<Guard, LlvmError>> = OnceLock::new();
        let load = || {
            let text = lower_runtime_item(GUARD).map_err(|errors| LlvmError::Failed(errors.to_string()))?;
            let jit = ManuallyDrop::new(Self::new(&self.reports.api)?);
            jit.add_checked_module(&text, &[])?;
            // SAFETY: the runtime defines it with this signature.
            jit.address(GUARD).map(|code| unsafe { std::mem::transmute::<*mut c_void, Guard>(code) })
        };
        LOADED.get_or_init(load).clone()
    }

    fn add_checked_module(&self, text: &str, libraries: &[Library]) -> Result<(), LlvmError> {
        let api = &*self.reports.api;
        // SAFETY: the shared context owns the plain one, and lives on for as long as the JIT holds the module.
        unsafe {
            let (shared, context) = match api.sharing {
                ContextSharing::Wrap(wrap) => {
                    let context = (api.LLVMContextCreate)();
                    (wrap(context), context)
                }
                ContextSharing::Unwrap { create, inner } => {
                    let shared = create();
                    (shared, inner(shared))
                }
            };
            let shared = Owned::new(shared, api.LLVMOrcDisposeThreadSafeContext);
            let unit = LlvmModule::optimized(&self.reports, context, text, Host::default().into(), libraries)?;
            self.loader().prepare(self, unit.module.raw)?;
            let module = (api.LLVMOrcCreateNewThreadSafeModule)(unit.module.release(), shared.raw);
            self.reports.conclude(api.check((api.LLVMOrcLLJITAddLLVMIRModule)(self.raw, self.main_library(), module)))
        }
    }

    /// The address of an exported function or global. The first call generates the machine code, links it, and runs the
    /// constructors of its libraries.
    pub fn address(&self, name: &str) -> Result<*mut c_void, LlvmError> {
        let address = self.look_up(name)?;
        self.loader().finish(self).map(|()| address)
    }

    /// Looks up a symbol, which generates the code of the modules that it needs.
    fn look_up(&self, name: &str) -> Result<*mut c_void, LlvmError> {
        self.fatal_error.get().cloned().map_or(Ok(()), Err)?;
        let (api, name, jit) = (self.reports.api.clone(), c_name(name)?, self.raw.expose_provenance());
        let look_up = move || {
            let (jit, mut address) = (std::ptr::with_exposed_provenance_mut(jit), 0);
            // SAFETY: the JIT is live while its owner waits, and for good after a fatal error. The name outlives the call.
            (unsafe { api.check((api.LLVMOrcLLJITLookup)(jit, &mut address, name.as_ptr())) }, address)
        };
        let contained = fatal::contain(&self.reports.api, look_up);
        let (result, address) = contained.map_err(|error| self.fatal_error.get_or_init(|| error).clone())?;
        self.reports.conclude(result).map(|()| address as *mut c_void)
    }

    /// Runs `@main`, flushes C's streams, and returns the exit status. Under [`OnThrow::Exit`](crate::OnThrow::Exit),
    /// a throw ends this process.
    ///
    /// # Safety
    /// The program runs unchecked in this process, so it must have no undefined behaviour.
    pub unsafe fn run_main(&self) -> Result<i32, LlvmError> {
        let address = self.address("main")?;
        // A program may leave threads, signal handlers and streams' buffers behind, as it may when it is an executable.
        self.loader().is_resident = true;
        let mut name = *b"irc\0";
        let mut arguments: [*mut c_char; 2] = [name.as_mut_ptr().cast(), null_mut()];
        // SAFETY: a lowered `main` returns an `i32`, and takes these two or ignores them.
        // The caller vouches for what it does.
        unsafe {
            let main =
                std::mem::transmute::<*mut c_void, unsafe extern "C" fn(c_int, *mut *mut c_char) -> c_int>(address);
            let status = main(1, arguments.as_mut_ptr());
            fflush(null_mut());
            Ok(status)
        }
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        self.loader().is_resident |= self.fatal_error.get().is_some();
        if self.loader().is_resident {
            return std::mem::forget(self.reports.clone());
        }
        self.loader().stop_workers(self);
        let api = &*self.reports.api;
        // SAFETY: the JIT is live, and is not used again. Nobody is left to hear of a failure.
        let _ = unsafe { api.check((api.LLVMOrcDisposeLLJIT)(self.raw)) };
    }
}
