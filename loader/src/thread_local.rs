//! Thread-local variables. The C library has room only for those of shared libraries, so these use the emulation in libgcc.

use crate::memory::pointer;
use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;

/// Describes a block of which each thread gets a copy when it first asks. It is libgcc's `__emutls_object`.
#[repr(C)]
pub(crate) struct Block {
    size: usize,
    align: usize,
    /// libgcc's number for the block.
    index: AtomicUsize,
    template: usize,
}

impl Block {
    pub fn new(size: usize, align: usize, template: usize) -> Box<Self> {
        Box::new(Self { size: size.max(1), align, index: AtomicUsize::new(0), template })
    }

    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }
}

/// A variable in a block. Code passes the address of one to [`locate`].
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Variable {
    pub block: usize,
    pub offset: usize,
}

/// Gives the address of this thread's copy. It stands in for `__tls_get_addr`.
///
/// # Safety
/// The block and its template must be live.
pub(crate) unsafe extern "C" fn locate(variable: &Variable) -> *mut c_void {
    unsafe extern "C" {
        fn __emutls_get_address(block: *mut Block) -> *mut c_void;
    }
    // SAFETY: the caller vouches for the block, in which the variable lies.
    unsafe { __emutls_get_address(pointer(variable.block)).byte_add(variable.offset) }
}
