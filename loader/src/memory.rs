//! Memory for code, and for data that outlives its object.

use crate::error::LoadError;
use std::alloc::Layout;

pub(crate) fn page_size() -> usize {
    // SAFETY: asking has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Zeroed pages, which cost nothing until they are touched.
pub(crate) struct Pages {
    mapping: (usize, usize),
    pub start: usize,
}

impl Pages {
    pub fn new(size: usize, align: usize) -> Result<Self, LoadError> {
        let length = size.max(1) + align.saturating_sub(page_size());
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the system chooses the address, so nothing is overwritten.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), length, protection, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(refusal(length));
        }
        let base = base.expose_provenance();
        Ok(Self { mapping: (base, length), start: base.next_multiple_of(align) })
    }

    /// Makes the first `size` bytes executable and no longer writable.
    pub fn seal(&self, size: usize) -> Result<(), LoadError> {
        unsafe extern "C" {
            fn __clear_cache(start: *mut libc::c_void, end: *mut libc::c_void);
        }
        // SAFETY: the range lies in this mapping.
        unsafe {
            if libc::mprotect(pointer(self.start), size, libc::PROT_READ | libc::PROT_EXEC) != 0 {
                return Err(refusal(size));
            }
            __clear_cache(pointer(self.start), pointer(self.start + size));
        }
        Ok(())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this owns the mapping.
        unsafe { libc::munmap(pointer(self.mapping.0), self.mapping.1) };
    }
}

fn refusal(size: usize) -> LoadError {
    LoadError::NoMemory(size, std::io::Error::last_os_error().to_string())
}

/// Zeroed memory for one variable. A small one is on the heap, since a process may have only so many mappings.
pub(crate) enum Cell {
    Heap(usize, Layout),
    Mapped(Pages),
}

impl Cell {
    pub fn new(size: usize, align: usize) -> Result<Self, LoadError> {
        const MOST_ON_HEAP: usize = 64 << 10;
        let Some(layout) = Layout::from_size_align(size.max(1), align).ok().filter(|_| size <= MOST_ON_HEAP) else {
            return Pages::new(size, align).map(Cell::Mapped);
        };
        // SAFETY: the layout's size is not zero.
        let start = unsafe { std::alloc::alloc_zeroed(layout) };
        if start.is_null() { Err(refusal(size)) } else { Ok(Cell::Heap(start.expose_provenance(), layout)) }
    }

    pub fn start(&self) -> usize {
        match self {
            Cell::Heap(start, _) => *start,
            Cell::Mapped(pages) => pages.start,
        }
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        if let Cell::Heap(start, layout) = *self {
            // SAFETY: it was allocated with this layout.
            unsafe { std::alloc::dealloc(pointer(start), layout) }
        }
    }
}

pub(crate) fn pointer<T>(address: usize) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address)
}

/// # Safety
/// So many bytes at the address must be writable.
pub(crate) unsafe fn write(address: usize, bytes: &[u8]) {
    // SAFETY: the caller vouches for the memory.
    unsafe { pointer::<u8>(address).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
}
