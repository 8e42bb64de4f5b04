//! What differs between processors: relocations, stubs, and the routines that only assembly can express.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub(crate) use aarch64::{ARCHITECTURE, classify, patch, routine, stub, thread_local_entry};
#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::{ARCHITECTURE, classify, patch, routine, stub, thread_local_entry};

/// The room for one stub, or for one entry that describes a thread-local.
pub(crate) const ENTRY_BYTES: usize = 24;

/// What a relocation needs of its symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reference {
    /// Its whole address.
    Absolute,
    /// Its distance from the code, so it must lie in the same image.
    Near,
    /// A jump to it, which can go through a stub.
    Call,
    /// An entry of the global offset table that holds its address.
    Got,
    /// An entry that describes the thread-local.
    ThreadLocal,
    /// An entry that describes the start of the object's own thread-locals.
    #[cfg_attr(target_arch = "aarch64", expect(dead_code))]
    OwnThreadLocals,
    /// Its offset from that start.
    #[cfg_attr(target_arch = "aarch64", expect(dead_code))]
    ThreadLocalOffset,
}
