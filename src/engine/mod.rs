//! Running results in this process.

mod call;
mod native;

pub use call::{Function, Kernel, Thrown};
pub use native::{Arguments, Native};

use crate::{Compiled, Errors, Part};
use call::{Code, Query};
use irc_ir::{Diagnostic, Digest, Host, Linkage, Op, Side};
use irc_lower::{Jit, Llvm, LlvmError, Role};
use native::Form;
use rustc_hash::FxHashSet;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Turns results into machine code in this process, with an LLVM that is found at run time.
///
/// Each [`Part`] is loaded once, and all share their globals. Old versions of a function stay good beside new ones:
/// nothing is freed until the engine, its clones and all that came from them are dropped.
#[derive(Clone)]
pub struct Engine(Arc<Mutex<State>>);

struct State {
    llvm: Llvm,
    jit: Jit,
    loaded: FxHashSet<Digest>,
}

impl Engine {
    /// An engine with the LLVM that [`Llvm::load`] finds.
    pub fn new() -> Result<Self, Errors> {
        Self::with_llvm(Llvm::load().map_err(failure)?)
    }

    /// An engine with an LLVM of the embedder's choice.
    pub fn with_llvm(llvm: Llvm) -> Result<Self, Errors> {
        let jit = llvm.empty_jit().map_err(failure)?;
        Ok(Self(Arc::new(Mutex::new(State { llvm, jit, loaded: FxHashSet::default() }))))
    }

    /// Gives an `extern` its address, or `irc_alloc` another allocator, before anything that uses it is loaded. Any
    /// other `extern` is looked up in the process and in the maths library.
    pub fn define(&self, name: &str, address: *const c_void) -> Result<(), Errors> {
        self.state().jit.define(name, address).map_err(failure)
    }

    /// Loads a function of the host. It is an error unless it takes the tuple `A` and returns `R`.
    pub fn function<A: Arguments, R: Native>(&self, compiled: &Compiled) -> Result<Function<A, R>, Errors> {
        if compiled.entry().options.side != Side::Host {
            return Err(refusal(compiled.entry(), "is device code, which the host cannot call"));
        }
        check_signature::<A, R>(compiled.entry())?;
        Ok(Function { code: self.load(compiled)?, signature: PhantomData })
    }

    /// Loads a kernel for the `cpu` device. It is an error unless it takes the tuple `A`.
    ///
    /// To run one on a GPU, ask for a host function that launches it.
    pub fn kernel<A: Arguments>(&self, compiled: &Compiled) -> Result<Kernel<A>, Errors> {
        let part = compiled.entry();
        let kernel = part.manifest().kernels.iter().find(|kernel| kernel.name == part.symbol());
        let kernel = kernel.ok_or_else(|| refusal(part, "is no kernel"))?;
        if kernel.param(Role::State).is_some() {
            return Err(refusal(part, "uses `kernel_state`: ask for a host function that launches it with one"));
        }
        check_signature::<A, ()>(part)?;
        let offset = |position| kernel.param(Role::Argument(position)).map(|param| param.offset);
        let offsets = (0..part.function().signature.params.len()).map(offset).collect();
        Ok(Kernel { code: self.load(compiled)?, layout: kernel.parameter_layout(), offsets, signature: PhantomData })
    }

    /// Loads a result, and gives the address of a global that it uses.
    pub fn global(&self, compiled: &Compiled, name: &str) -> Result<*mut c_void, Errors> {
        let symbol = compiled.global_symbol(name);
        let symbol = symbol.ok_or_else(|| refusal(compiled.entry(), &format!("uses no global @{name}")))?;
        self.load(compiled)?;
        self.state().jit.address(symbol).map_err(failure)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn load(&self, compiled: &Compiled) -> Result<Code, Errors> {
        let (mut state, entry) = (self.state(), compiled.entry());
        if entry.target() != Host::default().into() {
            return Err(refusal(entry, &format!("was compiled for {}, which this machine is not", entry.target())));
        }
        let new: Vec<&Part> = compiled.parts().filter(|part| !state.loaded.contains(&part.digest())).collect();
        let symbols = compiled.parts().map(Part::symbol).collect();
        new.iter().try_for_each(|part| state.find_externs(part, &symbols))?;
        new.into_iter().try_for_each(|part| state.add(part))?;
        let start = state.jit.address(entry.symbol()).map_err(failure)?;
        let prints = compiled
            .parts()
            .flat_map(|part| part.module().functions.values())
            .any(|function| function.body.insts().any(|inst| function.body[inst].op == Op::Print));
        // SAFETY: these are the addresses of code. The runtime's two, which only some modules have, are `Query`s.
        unsafe {
            let query = |name| state.jit.address(name).ok().map(|code| std::mem::transmute::<*mut c_void, Query>(code));
            let (take_thrown, device_detail) = (query("irc_take_thrown"), query("irc_device_detail"));
            let start = std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(start);
            Ok(Code { _engine: self.clone(), start, take_thrown, device_detail, prints })
        }
    }
}

impl State {
    /// A module that fails to link would take with it the globals that it was the first to have.
    fn find_externs(&self, part: &Part, parts: &FxHashSet<&str>) -> Result<(), Errors> {
        let module = part.module();
        let functions = module.functions.values().map(|it| (it.name, it.linkage, it.loc));
        let items = functions.chain(module.globals.values().map(|it| (it.name, it.linkage, it.loc)));
        for (name, _, loc) in items.filter(|&(_, linkage, _)| linkage == Linkage::Extern) {
            let text = &module.names[name];
            let is_provided = parts.contains(text)
                || text.starts_with("irc_")
                || part.options.libraries.iter().any(|library| library.defines(text))
                || (part.device_llvm().is_some() && !part.llvm().contains(text));
            if !is_provided && self.jit.address(text).is_err() {
                let error = module.error(loc, format!("this process has no {}", module.names.item(name)));
                return Err(error.note("give its address to `Engine::define`").into());
            }
        }
        Ok(())
    }

    fn add(&mut self, part: &Part) -> Result<(), Errors> {
        let libraries = &part.options.libraries;
        let embed = || self.llvm.clone().linking(libraries).lower_with_kernels(part.module(), &part.options);
        let with_kernels = part.device_llvm().map(|_| embed()).transpose()?;
        self.jit.add_module(with_kernels.as_deref().unwrap_or(part.llvm()), libraries).map_err(failure)?;
        self.loaded.insert(part.digest());
        Ok(())
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}

fn check_signature<A: Arguments, R: Native>(part: &Part) -> Result<(), Errors> {
    let (module, function, forms) = (part.module(), part.function(), A::forms());
    let params = function.signature.param_types();
    if forms.len() == params.len()
        && forms.iter().zip(params.clone()).all(|(form, ty)| form.fits(&module.types, ty))
        && Form::of::<R>().fits(&module.types, function.result())
    {
        return Ok(());
    }
    let result = if function.result().is_value() { module.type_text(function.result()) } else { "()".into() };
    let (args, wanted) = (std::any::type_name::<A>(), std::any::type_name::<R>());
    Err(refusal(part, &format!("is {} -> {result}, and not {args} -> {wanted}", module.types_text(params))))
}

fn refusal(part: &Part, problem: &str) -> Errors {
    let (module, function) = (part.module(), part.function());
    module.error(function.loc, format!("{} {problem}", module.names.item(function.instance.method))).into()
}

fn failure(error: LlvmError) -> Errors {
    Diagnostic::error(None, error.to_string()).into()
}
