//! Tells a debugger about loaded code, through the interface that GDB defines for JITs and that LLDB shares.
//!
//! The process keeps a list of objects, and calls an empty function after each change. A debugger has a breakpoint there.

use object::NativeEndian;
use object::elf::{FileHeader64, SectionHeader64};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

// The debugger finds these by their names. They are weak, so that another JIT in the same executable can define them too.
std::arch::global_asm!(
    ".pushsection .text.irc_debugger, \"ax\", %progbits",
    ".weak __jit_debug_register_code; .hidden __jit_debug_register_code; .type __jit_debug_register_code, %function",
    ".p2align 2; __jit_debug_register_code: ret; .size __jit_debug_register_code, . - __jit_debug_register_code",
    ".popsection",
    ".pushsection .data.irc_debugger, \"aw\", %progbits",
    ".weak __jit_debug_descriptor; .hidden __jit_debug_descriptor; .type __jit_debug_descriptor, %object",
    ".p2align 3; __jit_debug_descriptor: .long 1, 0; .quad 0, 0; .size __jit_debug_descriptor, 24",
    ".popsection",
);

unsafe extern "C" {
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

static LIST: Mutex<()> = Mutex::new(());

/// An object's place in the list. Dropping it takes the object out.
pub(crate) struct Announcement {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is only touched under the list's lock.
unsafe impl Send for Announcement {}
// SAFETY: the same.
unsafe impl Sync for Announcement {}

/// Lists a copy of the object in which each section has the address that it was loaded at.
pub(crate) fn announce(object: &[u8], addresses: &[Option<usize>]) -> Announcement {
    let mut object = object.to_vec();
    let header = object::from_bytes::<FileHeader64<NativeEndian>>(&object);
    let start = header.map_or(object.len(), |(header, _)| header.e_shoff.get(NativeEndian) as usize);
    let headers = object.get_mut(start..).unwrap_or_default();
    if let Ok((headers, _)) = object::slice_from_bytes_mut::<SectionHeader64<NativeEndian>>(headers, addresses.len()) {
        headers
            .iter_mut()
            .zip(addresses)
            .for_each(|(it, address)| it.sh_addr.set(NativeEndian, address.unwrap_or(0) as u64));
    }
    let _lock = LIST.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the lock guards the descriptor and all entries, each of which is live while it is listed.
    unsafe {
        let (next, size) = (__jit_debug_descriptor.first, object.len() as u64);
        let entry = Box::into_raw(Box::new(Entry { next, previous: null_mut(), object: object.as_ptr(), size }));
        next.as_mut().into_iter().for_each(|next| next.previous = entry);
        __jit_debug_descriptor.first = entry;
        notify(REGISTER, entry);
        Announcement { entry, _object: object }
    }
}

/// # Safety
/// The list must be locked.
unsafe fn notify(action: u32, entry: *mut Entry) {
    // SAFETY: the caller holds the lock, and the function does nothing.
    unsafe {
        (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (action, entry);
        __jit_debug_register_code();
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let _lock = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: as in `announce`. The entry came from a box, and is freed once it is unlisted.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            next.as_mut().into_iter().for_each(|next| next.previous = previous);
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            notify(UNREGISTER, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}
