//! An object in memory, from its constructors to its unmapping.

use crate::debugger::Announcement;
use crate::memory::{Pages, pointer};
use crate::thread_local::{self, Block, Variable};
use rustc_hash::FxHashMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

unsafe extern "C" {
    fn __register_frame(frames: *const c_void);
    fn __deregister_frame(frames: *const c_void);
}

/// What a symbol stands for.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Address(usize),
    ThreadLocal(Variable),
}

impl Target {
    /// For a thread-local, that of this thread's copy.
    pub fn address(self) -> *mut c_void {
        match self {
            Target::Address(address) => pointer(address),
            // SAFETY: whoever has the target holds its owner, or else the loader.
            Target::ThreadLocal(variable) => unsafe { thread_local::locate(&variable) },
        }
    }
}

/// The addresses of the functions that run when an object is loaded and when it goes.
#[derive(Default)]
pub(crate) struct Lifecycle {
    pub constructors: Vec<usize>,
    /// They run when the process ends.
    pub destructors: Vec<usize>,
    pub unload_hooks: Vec<usize>,
    /// Whether the code can register a handler with the C library, as with `atexit`.
    pub registers_handlers: bool,
}

/// The call frame information of an object, by which C++ exceptions and backtraces pass through its code.
pub(crate) struct Frames(usize);

impl Frames {
    /// # Safety
    /// The address must be that of a relocated `.eh_frame` that ends in a zero word, and that outlives the result.
    pub unsafe fn register(address: usize) -> Self {
        // SAFETY: the caller vouches for the section.
        unsafe { __register_frame(pointer(address)) };
        Self(address)
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        // SAFETY: it was registered, and is still mapped.
        unsafe { __deregister_frame(pointer(self.0)) }
    }
}

pub(crate) struct Mapped {
    /// The meaning that each of the object's global symbols got.
    pub symbols: FxHashMap<Box<str>, Target>,
    /// The address of each datum that has a local symbol.
    pub local_data: FxHashMap<Box<str>, usize>,
    /// The code of each function that it defines for others.
    pub bodies: FxHashMap<Box<str>, usize>,
    /// In a replaceable image, the address that each such function's stub jumps to.
    pub slots: FxHashMap<Box<str>, Box<AtomicUsize>>,
    pub successor: OnceLock<Arc<Mapped>>,
    pub lifecycle: Lifecycle,
    pub dependencies: Vec<Arc<Mapped>>,
    // Debuggers and unwinders must forget the code before its pages go, so these are dropped in this order.
    pub _announcement: Announcement,
    pub _frames: Vec<Frames>,
    pub _thread_locals: Box<Block>,
    pub _pages: Pages,
}

impl Mapped {
    /// Whether the process may call into it by itself, so that it must never be freed.
    pub fn is_resident(&self) -> bool {
        self.lifecycle.registers_handlers || !self.lifecycle.destructors.is_empty()
    }

    /// # Safety
    /// The constructors must be safe to run, and an image that has destructors must be resident.
    pub unsafe fn start(&self) {
        type Constructor = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char);
        let none = [std::ptr::null()];
        // SAFETY: these are the addresses of such functions, and the caller vouches for them.
        unsafe {
            // Destructors are registered first, since they run after the handlers that constructors register.
            for &destructor in &self.lifecycle.destructors {
                libc::atexit(std::mem::transmute::<*mut c_void, extern "C" fn()>(pointer(destructor)));
            }
            for &constructor in &self.lifecycle.constructors {
                std::mem::transmute::<*mut c_void, Constructor>(pointer(constructor))(0, none.as_ptr(), none.as_ptr());
            }
        }
    }

    /// Points the stubs at another image's functions. The old code stays, since a thread may be running it.
    pub fn hand_over(&self, successor: Arc<Mapped>) {
        let successor = self.successor.get_or_init(|| successor);
        for (name, slot) in &self.slots {
            successor.bodies.get(name).into_iter().for_each(|&body| slot.store(body, Ordering::Release));
        }
    }

    pub fn is_replaced(&self) -> bool {
        self.successor.get().is_some()
    }

    fn run_unload_hooks(&mut self) {
        for hook in std::mem::take(&mut self.lifecycle.unload_hooks) {
            // SAFETY: whoever loaded the object vouched for its hooks, and all that they use is still mapped.
            unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(pointer(hook))() }
        }
    }
}

/// Dropping is iterative, because a chain of images may be deeper than the stack.
impl Drop for Mapped {
    fn drop(&mut self) {
        self.run_unload_hooks();
        let mut pending = std::mem::take(&mut self.dependencies);
        while let Some(dependency) = pending.pop() {
            if let Some(mut last) = Arc::into_inner(dependency) {
                last.run_unload_hooks();
                pending.append(&mut last.dependencies);
            }
        }
    }
}
