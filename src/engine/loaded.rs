//! A result whose machine code is in this process.

use super::call::{Function, Kernel, LoadedCode};
use super::interface::Blueprint;
use super::linker::Linker;
use super::native::{Arguments, Native};
use super::relink::Renaming;
use irc_ir::{Code, Diagnostic, Errors};
use irc_loader::{Image, Loader};
use irc_lower::{Guard, LaunchTable};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

/// The machine code for a request, from [`Engine::load`](super::Engine::load).
#[derive(Clone)]
pub struct Loaded {
    /// That of the entry's part, which holds those that it calls.
    pub(super) image: Image,
    pub(super) loader: Loader,
    pub(super) blueprint: Arc<Blueprint>,
    pub(super) renaming: Arc<Renaming>,
    pub(super) guard: Option<Guard>,
    pub(super) warnings: Vec<Diagnostic>,
    pub(super) engine: Arc<Mutex<Linker>>,
}

impl Loaded {
    /// The function of the host. It is an error unless it takes the tuple `A` and returns `R`.
    pub fn function<A: Arguments, R: Native>(&self) -> Result<Function<A, R>, Errors> {
        self.blueprint.interface.check_function::<A, R>()?;
        Ok(Function { code: self.code(self.entry()?), signature: PhantomData })
    }

    /// The kernel for the `cpu` device. It is an error unless it takes the tuple `A`.
    pub fn kernel<A: Arguments>(&self) -> Result<Kernel<A>, Errors> {
        let layout = self.blueprint.interface.check_kernel::<A>()?.clone();
        let table = self.image.local_address(&LaunchTable::symbol(&self.blueprint.interface.symbol));
        // SAFETY: only a launch table has that name, which ends in a digest of the source.
        let table = table.map(|address| unsafe { address.cast::<LaunchTable>().read() });
        let start = table.map_or_else(|| self.entry(), |table| Ok(table.launch))?;
        Ok(Kernel {
            code: self.code(start),
            description: table.map(|table| table.kernel),
            layout,
            signature: PhantomData,
        })
    }

    /// The address of a global that the code uses. It is valid for as long as the engine lives.
    pub fn global(&self, name: &str) -> Result<*mut c_void, Errors> {
        let symbol = self.renaming.symbol(self.blueprint.interface.check_global(name)?);
        self.loader.address(symbol).ok_or_else(|| missing(symbol))
    }

    /// What [`Compiled::warnings`](crate::Compiled::warnings) gives.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    fn entry(&self) -> Result<unsafe extern "C" fn(), Errors> {
        let symbol = self.renaming.symbol(&self.blueprint.interface.symbol);
        let start = self.image.address(symbol).ok_or_else(|| missing(symbol))?;
        // SAFETY: it is the address of code, and is called only with the signature that was checked.
        Ok(unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(start) })
    }

    fn code(&self, start: unsafe extern "C" fn()) -> LoadedCode {
        LoadedCode {
            image: self.image.clone(),
            start,
            thrown: self.loader.thread_local("irc_thrown"),
            throw_record: self.loader.thread_local("irc_throw_record"),
            kernel_throw: self.loader.thread_local("irc_kernel_throw"),
            device_detail: self.loader.thread_local("irc_detail"),
            prints: self.blueprint.parts.iter().any(|part| part.prints),
            guard: self.guard,
            _engine: self.engine.clone(),
        }
    }
}

impl std::fmt::Debug for Loaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Loaded").field("symbol", &self.blueprint.interface.symbol).finish_non_exhaustive()
    }
}

fn missing(symbol: &str) -> Errors {
    Code::Internal.error(None, format!("the machine code lacks `{symbol}`")).into()
}
