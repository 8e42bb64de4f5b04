//! The work of a program's loader that LLVM's JIT leaves out.
//!
//! The JIT aligns nothing to more than a page, does not run constructors and destructors, and has an `atexit` of its own
//! whose handlers never run. Each module is changed just before it is added, and the rest is done once it is linked.

use super::super::api::{Api, Ref};
use super::super::library::{EXTERNAL_LINKAGE, Kind, defined, is_visible, name_of};
use crate::llvm::error::LlvmError;
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;

/// The smallest size of a page on any host.
const PAGE: u32 = 4096;

/// The runtime's own destructor. It runs when the JIT is dropped, and so does not make the modules resident.
const STOP_WORKERS: &CStr = c"irc_stop_workers";

/// What the loader needs of the JIT.
pub(super) trait Symbols {
    fn api(&self) -> &Api;
    fn define(&self, name: &str, address: *const c_void) -> Result<(), LlvmError>;
    /// Gives a symbol's address, without running any constructor.
    fn look_up(&self, name: &str) -> Result<*mut c_void, LlvmError>;
}

type Handler = unsafe extern "C" fn();

unsafe extern "C" {
    fn atexit(handler: Handler) -> c_int;
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, module: *mut c_void) -> c_int;
    fn on_exit(handler: Handler, argument: *mut c_void) -> c_int;
    fn at_quick_exit(handler: Handler) -> c_int;
    fn pthread_atfork(before: Handler, in_parent: Handler, in_child: Handler) -> c_int;
}

/// The C functions that register a handler for the life of the process. The JIT shadows some with its own, and the C
/// library has others only in its static part, so the loader defines them for modules.
fn registrars() -> [(&'static CStr, *const c_void); 5] {
    [
        (c"atexit", atexit as *const c_void),
        (c"__cxa_atexit", __cxa_atexit as *const c_void),
        (c"on_exit", on_exit as *const c_void),
        (c"at_quick_exit", at_quick_exit as *const c_void),
        (c"pthread_atfork", pthread_atfork as *const c_void),
    ]
}

/// An element of `llvm.global_ctors` or `llvm.global_dtors`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Structor {
    priority: u32,
    function: Option<Handler>,
    data: *const c_void,
}

/// What is left to do once a module is linked. Each task has the symbol of the data that it needs.
enum Task {
    /// Copies a variable's initial value, of so many bytes, to its aligned memory.
    Initialize(String, NonNull<u8>, usize),
    /// Registers so many destructors.
    Destroy(String, usize),
    /// Runs so many constructors.
    Construct(String, usize),
}

#[derive(Default)]
pub(super) struct Loader {
    tasks: Vec<Task>,
    /// The memory of the variables that are aligned to more than a page.
    aligned: Vec<(NonNull<u8>, Layout)>,
    symbols_made: u64,
    /// Whether the process may yet call into the modules by itself, so that they must never be freed.
    pub is_resident: bool,
    has_workers: bool,
}

impl Loader {
    fn new_symbol(&mut self) -> String {
        self.symbols_made += 1;
        format!("irc.loader.{}", self.symbols_made)
    }

    /// # Safety
    /// `module` is live and optimized, and is about to be added to `jit`.
    pub unsafe fn prepare(&mut self, jit: &impl Symbols, module: Ref) -> Result<(), LlvmError> {
        let api = jit.api();
        // SAFETY: the caller vouches for the module, which owns each of these items.
        unsafe {
            for (name, address) in registrars() {
                let function = (api.LLVMGetNamedFunction)(module, name.as_ptr());
                if !function.is_null() && (api.LLVMIsDeclaration)(function) != 0 {
                    let symbol = self.new_symbol();
                    rename(api, function, &symbol);
                    jit.define(&symbol, address)?;
                    self.is_resident = true;
                }
            }
            self.has_workers |= !(api.LLVMGetNamedFunction)(module, STOP_WORKERS.as_ptr()).is_null();
            let is_too_aligned = |&it: &Ref| (api.LLVMGetAlignment)(it) > PAGE && (api.LLVMIsThreadLocal)(it) == 0;
            for variable in Vec::from_iter(defined(api, module, Kind::Variables).filter(is_too_aligned)) {
                self.move_to_aligned_memory(jit, module, variable)?;
            }
            // Destructors are registered first, since they run after the handlers that constructors register.
            for (name, is_destructors) in [(c"llvm.global_dtors", true), (c"llvm.global_ctors", false)] {
                let list = (api.LLVMGetNamedGlobal)(module, name.as_ptr());
                if !list.is_null() {
                    let count = (api.LLVMGetArrayLength2)((api.LLVMGlobalGetValueType)(list)) as usize;
                    if is_destructors
                        && count == 1
                        && !(api.LLVMGetNamedFunction)(module, STOP_WORKERS.as_ptr()).is_null()
                    {
                        (api.LLVMDeleteGlobal)(list);
                        continue;
                    }
                    let task = if is_destructors { Task::Destroy } else { Task::Construct };
                    let symbol = self.publish(api, list);
                    self.tasks.push(task(symbol, count));
                    self.is_resident |= is_destructors && count > 0;
                }
            }
        }
        Ok(())
    }

    /// Gives a variable a new symbol, by which it can be looked up.
    unsafe fn publish(&mut self, api: &Api, variable: Ref) -> String {
        let symbol = self.new_symbol();
        // SAFETY: the caller vouches for the variable.
        unsafe {
            rename(api, variable, &symbol);
            (api.LLVMSetLinkage)(variable, EXTERNAL_LINKAGE);
        }
        symbol
    }

    /// Makes the module refer to memory from the allocator, and keeps the variable only for its initial value.
    unsafe fn move_to_aligned_memory(
        &mut self,
        jit: &impl Symbols,
        module: Ref,
        variable: Ref,
    ) -> Result<(), LlvmError> {
        let api = jit.api();
        // SAFETY: the caller vouches for the module and its variable, which is not used once it is deleted. The layout's
        // size is not zero.
        unsafe {
            let (ty, name) = ((api.LLVMGlobalGetValueType)(variable), name_of(api, variable));
            let size = (api.LLVMABISizeOfType)((api.LLVMGetModuleDataLayout)(module), ty) as usize;
            let layout = Layout::from_size_align(size.max(1), (api.LLVMGetAlignment)(variable) as usize).ok();
            let allocated = layout.and_then(|layout| Some((NonNull::new(alloc_zeroed(layout))?, layout)));
            let (memory, layout) = allocated.ok_or_else(|| LlvmError::Failed(format!("no memory for `{name}`")))?;
            self.aligned.push((memory, layout));
            let symbol = if is_visible(api, variable) { name } else { self.new_symbol() };
            let image = self.publish(api, variable);
            (api.LLVMReplaceAllUsesWith)(variable, (api.LLVMAddGlobal)(module, ty, c_name(&symbol)?.as_ptr()));
            (api.LLVMSetAlignment)(variable, PAGE);
            // If the symbol is taken, an earlier module has the same common variable, and that one is kept.
            let is_first = jit.define(&symbol, memory.as_ptr().cast()).is_ok();
            if is_first && (api.LLVMIsNull)((api.LLVMGetInitializer)(variable)) == 0 {
                self.tasks.push(Task::Initialize(image, memory, size));
            } else {
                (api.LLVMDeleteGlobal)(variable);
            }
        }
        Ok(())
    }

    /// Ends the threads that run kernels, whose code is about to go.
    pub fn stop_workers(&self, jit: &impl Symbols) {
        if let Some(Ok(stop)) = self.has_workers.then(|| jit.look_up(&STOP_WORKERS.to_string_lossy())) {
            // SAFETY: the runtime defines it with this signature.
            unsafe { std::mem::transmute::<*mut c_void, Handler>(stop)() }
        }
    }

    /// Links the modules that have tasks left, and runs those tasks.
    pub fn finish(&mut self, jit: &impl Symbols) -> Result<(), LlvmError> {
        // A constructor may read the variables of any module.
        self.tasks.sort_by_key(|task| !matches!(task, Task::Initialize(..)));
        for task in std::mem::take(&mut self.tasks) {
            // SAFETY: each symbol is that of a variable of the size and type that `prepare` found. Whoever added a module
            // has vouched for its constructors, as for those of a shared library.
            unsafe {
                match task {
                    Task::Initialize(image, to, size) => to.as_ptr().copy_from(jit.look_up(&image)?.cast(), size),
                    Task::Destroy(list, count) => by_priority(jit.look_up(&list)?, count).for_each(|it| _ = atexit(it)),
                    Task::Construct(list, count) => by_priority(jit.look_up(&list)?, count).for_each(|it| it()),
                }
            }
        }
        Ok(())
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        for &(memory, layout) in self.aligned.iter().filter(|_| !self.is_resident) {
            // SAFETY: it was allocated with this layout, and the code that used it is gone.
            unsafe { dealloc(memory.as_ptr(), layout) }
        }
    }
}

/// # Safety
/// `item` is a live function or variable.
unsafe fn rename(api: &Api, item: Ref, name: &str) {
    // SAFETY: LLVM copies the name.
    unsafe { (api.LLVMSetValueName2)(item, name.as_ptr().cast(), name.len()) }
}

/// # Safety
/// `list` points to so many [`Structor`]s.
unsafe fn by_priority(list: *const c_void, count: usize) -> impl Iterator<Item = Handler> {
    // SAFETY: the caller vouches for the list.
    let mut entries: Vec<Structor> = (0..count).map(|at| unsafe { list.cast::<Structor>().add(at).read() }).collect();
    entries.sort_by_key(|entry| entry.priority);
    entries.into_iter().filter_map(|entry| entry.function)
}

pub(super) fn c_name(name: &str) -> Result<CString, LlvmError> {
    CString::new(name).map_err(|_| LlvmError::Failed(format!("the symbol {name:?} has a zero byte in it")))
}
