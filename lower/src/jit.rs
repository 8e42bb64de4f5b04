//! Running a whole program in this process.

use crate::backend::{CodeGenerator, Input};
use crate::runtime::{GUARD, UNLOAD_HOOKS};
use crate::{Llvm, LlvmError, LowerOptions};
use irc_ir::{Code, Errors, Module};
use irc_loader::{Image, Linking, LoadError, Loader};
use std::ffi::{OsString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

unsafe extern "C" {
    fn fflush(stream: *mut c_void) -> c_int;
}

/// Calls a function with an argument, and gives false if the stack overflowed. The frames in between are then abandoned.
pub type Guard = unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void) -> bool;

/// The data with which a JIT launches a tiny kernel. It replaces the launcher function, which would add a tenth to the compile time.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct LaunchTable {
    /// The runtime's `irc.launch`. It takes `kernel`, and then the arguments of a launcher.
    pub launch: unsafe extern "C" fn(),
    /// The address of the kernel's `irc.Kernel`.
    pub kernel: usize,
}

impl LaunchTable {
    /// The table's local symbol. The emitter renames local symbols that have reserved names, and the prefix rules that out.
    pub fn symbol(launcher: &str) -> String {
        format!("irc.launch_table.{launcher}")
    }
}

/// The runtime's guard. Its handler of `SIGSEGV` belongs to the process, so it is loaded only once, from the object that the
/// first caller's `compile` gives, and is never freed.
pub fn guard(compile: impl FnOnce(Input) -> Result<Vec<u8>, Errors>) -> Result<Guard, Errors> {
    static LOADED: Mutex<Option<Guard>> = Mutex::new(None);
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(guard) = *loaded {
        return Ok(guard);
    }
    let jit = Jit::load(&Loader::default(), &compile(Input::Runtime(GUARD))?).map_err(not_loaded)?;
    jit.0.make_resident();
    let code = jit.address(GUARD).map_err(|error| Code::Internal.error(None, error.to_string()))?;
    // SAFETY: the runtime defines it with this signature.
    Ok(*loaded.insert(unsafe { std::mem::transmute::<*mut c_void, Guard>(code) }))
}

/// The diagnostic for an object that could not be loaded.
pub fn not_loaded(error: LoadError) -> Errors {
    let code = match error {
        LoadError::Undefined(_) | LoadError::DefinedTwice(_) => Code::Symbol,
        LoadError::Unsupported(_) => Code::Unsupported,
        LoadError::NoMemory(..) => Code::Limit,
    };
    code.error(None, error.to_string()).into()
}

/// A module that is loaded in this process. Dropping it frees its code and data, unless the process may still call it:
/// because `main` has run, or because the module has a destructor or registers a handler such as with `atexit`.
pub struct Jit(Image);

impl Llvm {
    /// Optimizes LLVM text for this machine, loads it into this process, and runs its constructors. What it declares is looked
    /// up in the process and the maths library.
    pub fn jit(&self, text: &str) -> Result<Jit, LlvmError> {
        self.jit_with(text, &[])
    }

    /// Like [`Llvm::jit`], with addresses for `extern` items, or for `irc_alloc` to replace the allocator.
    pub fn jit_with(&self, text: &str, symbols: &[(&str, *const c_void)]) -> Result<Jit, LlvmError> {
        let object = self.compile_for_loader(text)?;
        let loader = loader_for(&object, self).map_err(|errors| LlvmError::Failed(errors.to_string()))?;
        symbols.iter().for_each(|&(name, address)| loader.define(name, address));
        Jit::load(&loader, &object).map_err(|error| LlvmError::NotLoaded(error.to_string()))
    }
}

/// A loader that has the process's guard, if the object mentions that.
fn loader_for(object: &[u8], generator: &dyn CodeGenerator) -> Result<Loader, Errors> {
    let loader = Loader::default();
    if irc_loader::mentions(object, &[GUARD]).contains(&GUARD) {
        loader.define(GUARD, guard(|input| generator.object(input))? as *const c_void);
    }
    Ok(loader)
}

impl Jit {
    #[doc(hidden)]
    pub fn new(module: &Module, options: &LowerOptions, generator: &dyn CodeGenerator) -> Result<Self, Errors> {
        let object = generator.object(Input::Program(module, options))?;
        Self::load(&loader_for(&object, generator)?, &object).map_err(not_loaded)
    }

    fn load(loader: &Loader, object: &[u8]) -> Result<Self, LoadError> {
        // SAFETY: the hooks are the runtime's. Whoever links a library vouches for its constructors, as for a shared library's.
        unsafe { loader.load(object, &Linking { unload_hooks: &UNLOAD_HOOKS, ..Linking::default() }) }.map(Self)
    }

    /// The address of an exported function or global.
    pub fn address(&self, name: &str) -> Result<*mut c_void, LlvmError> {
        self.0.address(name).ok_or_else(|| LlvmError::NotLoaded(format!("the module has no symbol `{name}`")))
    }

    /// Runs `@main`, flushes C's streams, and returns the exit status. Under [`OnThrow::Exit`](crate::OnThrow::Exit),
    /// a throw ends this process.
    ///
    /// # Safety
    /// The program runs unchecked in this process, so it must have no undefined behaviour.
    pub unsafe fn run_main(&self) -> Result<i32, LlvmError> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.run_main_with(&[]) }
    }

    /// Like [`run_main`](Self::run_main), with the arguments that follow the program's name.
    ///
    /// # Safety
    /// The same holds.
    pub unsafe fn run_main_with(&self, arguments: &[OsString]) -> Result<i32, LlvmError> {
        let address = self.address("main")?;
        // A program may leave threads, signal handlers and streams' buffers behind, as it may when it is an executable.
        self.0.make_resident();
        // It may keep its arguments too.
        let words = [&b"irc"[..]].into_iter().chain(arguments.iter().map(|argument| argument.as_encoded_bytes()));
        let words = words.map(|word| [word, &[0]].concat().leak().as_mut_ptr().cast::<c_char>());
        let arguments = Vec::from_iter(words.chain([null_mut()])).leak();
        // SAFETY: a lowered `main` returns an `i32`, and takes these two or ignores them. The caller vouches for what it does.
        unsafe {
            let main =
                std::mem::transmute::<*mut c_void, unsafe extern "C" fn(c_int, *mut *mut c_char) -> c_int>(address);
            let status = main(arguments.len() as c_int - 1, arguments.as_mut_ptr());
            fflush(null_mut());
            Ok(status)
        }
    }
}
