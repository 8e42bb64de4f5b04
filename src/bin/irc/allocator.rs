//! The command's memory allocator.

use std::ffi::{c_int, c_long};

/// An optimizer makes and drops many small tables, at which this is much quicker than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` in `mimalloc.h`, which the Rust bindings do not name.
const PURGE_DELAY: c_int = 15;

unsafe extern "C" {
    fn mi_option_set(option: c_int, value: c_long);
}

/// Has the allocator keep free pages for a second, and not for 10 ms. The next pass soon wants them again, and giving them back
/// to the system interrupts every other thread. Call this before starting any thread.
pub fn keep_free_pages() {
    // SAFETY: it only stores a number, which no other thread reads yet.
    unsafe { mi_option_set(PURGE_DELAY, 1000) }
}
