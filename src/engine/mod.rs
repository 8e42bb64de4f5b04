//! Running results in this process.

mod call;
mod native;
mod registers;
mod relink;

pub use call::{Function, Kernel, Thrown};
pub use native::{Arguments, Native};

use crate::{Compiled, Errors, Part};
use call::{LoadedCode, Query};
use irc_ir::{Code, Digest, Host, Linkage, Op, Opaque, Side, Storage};
use irc_lower::{Jit, Llvm, LlvmError, Role};
use native::Form;
use relink::Renaming;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Turns results into machine code in this process, with an LLVM that is found at run time.
///
/// Each [`Part`] is loaded once, and all share their globals. Old versions of a function stay valid beside new ones:
/// nothing is freed until the engine, its clones and everything obtained from them are dropped.
#[derive(Clone)]
pub struct Engine(Arc<Mutex<State>>);

struct State {
    llvm: Llvm,
    jit: Jit,
    loaded: FxHashSet<Digest>,
    /// The address that each `extern` was last given.
    defined: FxHashMap<String, usize>,
    /// For each `extern` that has been given a second address, the new symbol that replaces its name.
    aliases: FxHashMap<String, String>,
    alias_count: u64,
}

impl Engine {
    /// An engine with the LLVM that [`Llvm::load`] finds.
    pub fn new() -> Result<Self, Errors> {
        Self::with_llvm(Llvm::load().map_err(failure)?)
    }

    /// An engine with an LLVM of the embedder's choice.
    pub fn with_llvm(llvm: Llvm) -> Result<Self, Errors> {
        let jit = llvm.empty_jit().map_err(failure)?;
        let (loaded, defined, aliases) = Default::default();
        Ok(Self(Arc::new(Mutex::new(State { llvm, jit, loaded, defined, aliases, alias_count: 0 }))))
    }

    /// Gives an `extern` its address in all that the engine is asked for from now on. A [`Function`] that it has already
    /// given keeps the address that it had. Any other `extern` is looked up in the process and in the maths library.
    ///
    /// `irc_alloc` can be given another allocator, once, before anything that allocates is loaded.
    pub fn define(&self, name: &str, address: *const c_void) -> Result<(), Errors> {
        let mut state = self.state();
        if state.defined.get(name) != Some(&address.addr()) && state.jit.define(name, address).is_err() {
            if name.starts_with("irc_") {
                let problem =
                    format!("`{name}` is in use already, and belongs to the runtime, so it cannot be replaced");
                return Err(Code::InvalidRequest.error(None, problem).into());
            }
            state.alias_count += 1;
            let alias = format!("{name}.binding.{}", state.alias_count);
            state.jit.define(&alias, address).map_err(failure)?;
            state.aliases.insert(name.into(), alias);
        }
        state.defined.insert(name.into(), address.addr());
        Ok(())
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

    /// Loads a result, and gives the address of a global that it uses. An accelerator's variable has none in this process.
    pub fn global(&self, compiled: &Compiled, name: &str) -> Result<*mut c_void, Errors> {
        let symbol = compiled.global_symbol(name);
        let symbol = symbol.ok_or_else(|| refusal(compiled.entry(), &format!("uses no global @{name}")))?;
        let (entry, module) = (compiled.entry(), compiled.entry().module().inner());
        let is_on_device = |it: &irc_ir::Global| it.storage == Storage::Device && &module.names[it.name] == symbol;
        if entry.device_target() != Host::default().into() && module.globals.values().any(is_on_device) {
            let problem =
                format!("has @{name} on the device ({}), where the host cannot address it", entry.device_target());
            return Err(refusal(entry, &problem));
        }
        let mut state = self.state();
        let renaming = irc_ir::catch_panic("loading code", || state.load(compiled))?;
        state.jit.address(renaming.symbol(symbol)).map_err(failure)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn load(&self, compiled: &Compiled) -> Result<LoadedCode, Errors> {
        let mut state = self.state();
        let renaming = irc_ir::catch_panic("loading code", || state.load(compiled))?;
        let start = state.jit.address(renaming.symbol(compiled.entry().symbol())).map_err(failure)?;
        let prints = compiled
            .parts()
            .flat_map(|part| part.module().inner().functions.values())
            .any(|function| function.body.insts().any(|inst| function.body[inst].op == Op::Print));
        let guard =
            compiled.parts().any(|part| part.may_overflow).then(|| state.jit.guard()).transpose().map_err(failure)?;
        // SAFETY: these are the addresses of code. The runtime's two, which only some modules have, are `Query`s.
        unsafe {
            let query = |name| state.jit.address(name).ok().map(|code| std::mem::transmute::<*mut c_void, Query>(code));
            let (take_thrown, device_detail) = (query("irc_take_thrown"), query("irc_device_detail"));
            let start = std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(start);
            Ok(LoadedCode { _engine: self.clone(), start, take_thrown, device_detail, prints, guard })
        }
    }
}

impl State {
    /// Adds the parts that are not loaded yet, and gives the symbols that the result has here.
    fn load(&mut self, compiled: &Compiled) -> Result<Renaming, Errors> {
        let entry = compiled.entry();
        if entry.target() != Host::default().into() {
            return Err(refusal(entry, &format!("was compiled for {}, which this machine is not", entry.target())));
        }
        let renaming = Renaming::new(compiled, &self.aliases);
        let new: Vec<&Part> = compiled.parts().filter(|part| !self.loaded.contains(&renaming.key(part))).collect();
        let symbols = compiled.parts().map(Part::symbol).collect();
        new.iter().try_for_each(|part| self.find_externs(part, &symbols))?;
        new.into_iter().try_for_each(|part| self.add(part, &renaming))?;
        Ok(renaming)
    }

    /// Checks that every `extern` can be found, before loading. A module that failed to link would take with it the
    /// globals that it was the first to define.
    fn find_externs(&self, part: &Part, parts: &FxHashSet<&str>) -> Result<(), Errors> {
        let module = part.module().inner();
        let functions = module.functions.values().map(|it| (it.name, it.linkage, it.loc));
        let items = functions.chain(module.globals.values().map(|it| (it.name, it.linkage, it.loc)));
        for (name, _, loc) in items.filter(|&(_, linkage, _)| linkage == Linkage::Extern) {
            let text = &module.names[name];
            let is_provided = parts.contains(text)
                || text.starts_with("irc_")
                || part.options.libraries.iter().any(|library| library.defines(text))
                || (part.device_llvm().is_some() && !part.llvm().contains(text));
            if !is_provided && self.jit.address(text).is_err() {
                let error = module.error(Code::Symbol, loc, format!("this process has no {}", module.names.item(name)));
                return Err(error.note("give its address to `Engine::define`").into());
            }
        }
        Ok(())
    }

    fn add(&mut self, part: &Part, renaming: &Renaming) -> Result<(), Errors> {
        let (libraries, renamed) = (&part.options.libraries, renaming.apply(part));
        let module = renamed.as_ref().or(part.device_llvm().map(|_| part.module().inner()));
        let lower =
            |module| irc_lower::lower_with_kernels(&self.llvm.clone().linking(libraries), module, &part.options);
        let text = module.map(lower).transpose()?;
        self.jit.add_module(text.as_deref().unwrap_or(part.llvm()), libraries).map_err(failure)?;
        self.loaded.insert(renaming.key(part));
        Ok(())
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}

fn check_signature<A: Arguments, R: Native>(part: &Part) -> Result<(), Errors> {
    let (module, function, forms) = (part.module().inner(), part.function(), A::forms());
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
    let (module, function) = (part.module().inner(), part.function());
    module
        .error(Code::InvalidRequest, function.loc, format!("{} {problem}", module.names.item(function.instance.method)))
        .into()
}

fn failure(error: LlvmError) -> Errors {
    Code::Llvm.error(None, error.to_string()).into()
}
