//! Running results in this process.

mod cache;
mod call;
mod dynamic;
mod gpu;
mod interface;
mod linker;
mod loaded;
mod native;
mod objects;
mod options;
mod registers;
mod relink;
mod thrown;
mod tiers;

pub use call::{Function, Kernel};
pub use dynamic::Dynamic;
pub use gpu::GpuKernel;
pub use loaded::Loaded;
pub use native::{Arguments, Native};
pub use options::EngineOptions;
pub use thrown::Thrown;

use crate::demand::Fingerprint;
use crate::lower::{Emit, Llvm, Target};
use crate::{Compiled, Compiler, Errors, Part, Request};
use interface::{Blueprint, Interface};
use irc_ir::{Host, catch_panic};
use linker::Linker;
use objects::Objects;
use relink::Renaming;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Turns results into machine code in this process.
///
/// Each [`Part`] is loaded once, and all share their globals. Old versions of a function stay valid beside new ones. Code is freed
/// once its result and every [`Function`], [`Kernel`] and [`Loaded`] that leads to it have been dropped, unless its address was
/// taken.
#[derive(Clone)]
pub struct Engine(Arc<Mutex<Linker>>);

impl Engine {
    /// An engine with the LLVM that [`Llvm::load`] finds.
    pub fn new() -> Result<Self, Errors> {
        Self::with_llvm(Llvm::load()?)
    }

    /// An engine with an LLVM of the embedder's choice.
    pub fn with_llvm(llvm: Llvm) -> Result<Self, Errors> {
        Self::with_options(EngineOptions { llvm: Some(llvm), ..EngineOptions::default() })
    }

    /// An engine with another back end, with tiers or with a disk cache. It loads no LLVM until it needs one.
    pub fn with_options(options: EngineOptions) -> Result<Self, Errors> {
        Ok(Self(Arc::new(Mutex::new(Linker::new(Objects::new(options)?)))))
    }

    fn linker(&self) -> MutexGuard<'_, Linker> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives an `extern` its address in all that the engine is asked for from now on. A [`Function`] that it has already
    /// given keeps the address that it had. Any other `extern` is looked up in the process and in the maths library.
    ///
    /// `irc_alloc` can be given another allocator, once, before anything that allocates is loaded. Its objects are never freed.
    pub fn define(&self, name: &str, address: *const c_void) -> Result<(), Errors> {
        self.linker().define(name, address)
    }

    /// Gives up an object that compiled code has returned, passed to an `extern`, or stored in untyped memory. Once each such
    /// gift has been released, the object is freed when the program no longer reaches it. Any other address is ignored.
    ///
    /// # Safety
    /// After its last release, the object and what only it reaches must not be used by other threads, or through untyped memory.
    pub unsafe fn release<T>(&self, object: *const T) {
        let Some(release) = self.linker().loader.address("irc_release") else { return };
        // SAFETY: the runtime defines it with this signature, and stays loaded as long as the engine.
        unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*const T)>(release)(object) }
    }

    /// Collects this thread's garbage now. That includes the objects which were once stored in one that has not been released,
    /// and which are otherwise kept in case they have been read from there.
    ///
    /// # Safety
    /// No other thread may be using this thread's objects. Those that no unreleased object reaches must not be used again.
    pub unsafe fn collect(&self) {
        let Some(collect) = self.linker().loader.address("irc_collect") else { return };
        // SAFETY: as in `release`.
        unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(collect)() }
    }

    /// Loads a function of the host. It is an error unless it takes the tuple `A` and returns `R`.
    pub fn function<A: Arguments, R: Native>(&self, compiled: &Compiled) -> Result<Function<A, R>, Errors> {
        self.load_result(compiled, Interface::check_function::<A, R>)?.function()
    }

    /// Loads a kernel for the `cpu` device. It is an error unless it takes the tuple `A`.
    pub fn kernel<A: Arguments>(&self, compiled: &Compiled) -> Result<Kernel<A>, Errors> {
        self.load_result(compiled, |interface| interface.check_kernel::<A>().map(drop))?.kernel()
    }

    /// Loads a kernel for `nvptx64` into the CUDA context that is current on this thread. It is an error unless it takes the
    /// tuple `A`. The kernel gets device variables of its own.
    pub fn gpu_kernel<A: Arguments>(&self, compiled: &Compiled) -> Result<GpuKernel<A>, Errors> {
        let (interface, entry, objects) = (Interface::new(compiled), compiled.entry(), self.linker().objects.clone());
        let layout = interface.check_kernel::<A>()?.clone();
        let kernel = entry.manifest().kernels.iter().find(|kernel| kernel.name == entry.symbol());
        let kernel = kernel.filter(|_| matches!(entry.target(), Target::Nvptx64(_)));
        let kernel = kernel.ok_or_else(|| interface.refusal("was not compiled for nvptx64"))?;
        let ptx = crate::lower::compile(objects.llvm()?, entry.module(), &entry.options, Emit::Assembly)?;
        GpuKernel::load(ptx, kernel.clone(), entry.manifest().throws.clone(), layout)
    }

    /// Loads a result, and gives the address of a global that it uses. An accelerator's variable has none in this process.
    pub fn global(&self, compiled: &Compiled, name: &str) -> Result<*mut c_void, Errors> {
        self.load_result(compiled, |interface| interface.check_global(name).map(drop))?.global(name)
    }

    /// Compiles a request and loads the result. If the [disk cache](EngineOptions::cache) has it, neither the optimizer nor a
    /// back end runs.
    pub fn load(&self, compiler: &mut Compiler, request: &Request) -> Result<Loaded, Errors> {
        let objects = self.linker().objects.clone();
        let fingerprint = objects.cache.as_ref().and_then(|_| compiler.fingerprint(request));
        let Some((cache, fingerprint)) = objects.cache.as_ref().zip(fingerprint) else {
            return self.load_result(&compiler.compile(request)?, |_| Ok(()));
        };
        let [of_code, of_places] =
            [fingerprint.digests.code, fingerprint.digests.placed].map(|it| objects.key(objects.backend, it));
        let found = [of_code, of_places].into_iter().find_map(|key| postcard::from_bytes(&cache.read(key)?).ok());
        // After any failure the request is compiled, which can also say more about an error.
        if let Some(Ok(Some(loaded))) = found.map(|blueprint| self.load_cached(blueprint, &fingerprint)) {
            return Ok(loaded);
        }
        let compiled = compiler.compile(request)?;
        let loaded = self.load_result(&compiled, |_| Ok(()))?;
        // A hit could not repeat the warnings.
        if let (Ok(entry), None) = (postcard::to_allocvec(&*loaded.blueprint), compiled.warnings().next()) {
            let has_places = fingerprint.shows_places || compiled.parts().any(|part| part.has_places);
            cache.write(if has_places { of_places } else { of_code }, None, &entry);
        }
        Ok(loaded)
    }

    /// Under [tiers](EngineOptions::tiers), waits until LLVM's code has taken over all that is loaded. If LLVM has failed since
    /// the last wait, this gives its latest error, and Cranelift's code stays in use.
    pub fn wait_for_tiers(&self) -> Result<(), Errors> {
        let report = self.linker().background.as_ref().map(tiers::Background::report);
        report.and_then(|report| report.recv().ok()).filter(|errors| !errors.is_empty()).map_or(Ok(()), Err)
    }

    fn load_result(
        &self,
        compiled: &Compiled,
        check: impl FnOnce(&Interface) -> Result<(), Errors>,
    ) -> Result<Loaded, Errors> {
        let (interface, target, parts) =
            (Interface::new(compiled), compiled.entry().target(), compiled.callees_first());
        check(&interface)?;
        if target != Host::default().into() {
            return Err(interface.refusal(&format!("was compiled for {target}, which this machine is not")));
        }
        let blueprint = Blueprint { parts: parts.iter().map(|part| part.summary().clone()).collect(), interface };
        let loaded = self.link(blueprint, &parts, &compiled.versions)?;
        let loaded = loaded.ok_or_else(|| irc_ir::Code::Internal.error(None, "a part was not compiled"))?;
        Ok(Loaded { warnings: compiled.warnings().cloned().collect(), ..loaded })
    }

    fn load_cached(&self, mut blueprint: Blueprint, fingerprint: &Fingerprint) -> Result<Option<Loaded>, Errors> {
        blueprint.interface.place = fingerprint.place.clone();
        let version =
            |global: &interface::Global| Some((global.symbol.clone(), *fingerprint.versions.get(&global.name)?));
        let versions = Vec::from_iter(blueprint.interface.globals.iter().filter_map(version));
        self.link(blueprint, &[], &versions)
    }

    /// `parts` is empty if all code is to come from the cache. The result is `None` if that lacks some.
    fn link(
        &self,
        blueprint: Blueprint,
        parts: &[&Arc<Part>],
        versions: &[(String, u64)],
    ) -> Result<Option<Loaded>, Errors> {
        catch_panic("loading code", || {
            let mut linker = self.linker();
            linker.sweep();
            let (renaming, mut images) = (Renaming::new(&blueprint.parts, versions, &linker.bindings), Vec::new());
            for (position, summary) in blueprint.parts.iter().enumerate() {
                let Some(image) = linker.load(summary, parts.get(position).copied(), &renaming)? else {
                    return Ok(None);
                };
                images.push(image);
            }
            let guard = if blueprint.parts.iter().any(|part| part.may_overflow) { linker.guard()? } else { None };
            let (loader, engine) = (linker.loader.clone(), self.0.clone());
            let (blueprint, renaming, warnings) = (Arc::new(blueprint), Arc::new(renaming), Vec::new());
            Ok(images.pop().map(|image| Loaded { image, loader, blueprint, renaming, guard, warnings, engine }))
        })
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
