//! The few OpenCL functions that the benchmark calls, found as the `cl_khr_icd` extension specifies.
//!
//! A runtime's library need not export them. Each of its objects starts with a pointer to a table of them, whose order the
//! extension fixes. Reading that table needs no ICD loader, which would choose among the installed runtimes by itself.

use super::native::{function, load_library};
use irc_tests::c::Outcome;
use std::ffi::{c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;

/// Any OpenCL object.
pub type Handle = *mut c_void;
/// A list of properties or events, a callback or its data. The benchmark passes null for each.
type Unused = *const c_void;
type Status = i32;

pub const DEVICE_TYPE_CPU: u64 = 1 << 1;
pub const QUEUE_PROFILING_ENABLE: u64 = 1 << 1;
pub const MEM_COPY_HOST_PTR: u64 = 1 << 5;
pub const PROGRAM_BUILD_LOG: u32 = 0x1183;
pub const PROFILING_COMMAND_START: u32 = 0x1282;
pub const PROFILING_COMMAND_END: u32 = 0x1283;

/// Declares the struct of functions, from each one's position in the table and its C signature.
macro_rules! functions {
    ($($position:literal $name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Functions {
            /// # Safety
            /// `table` must be a runtime's dispatch table.
            unsafe fn read(table: *const *const c_void) -> Option<Self> {
                // SAFETY: every version of OpenCL has these entries, and each is null or a function of that signature.
                unsafe { Some(Self { $($name: table.add($position).cast::<Option<_>>().read()?,)* }) }
            }
        }
    };
}

functions! {
    2 get_device_ids(Handle, u64, u32, *mut Handle, *mut u32) -> Status;
    4 create_context(Unused, u32, *const Handle, Unused, Unused, *mut Status) -> Handle;
    9 create_command_queue(Handle, Handle, u64, *mut Status) -> Handle;
    14 create_buffer(Handle, u64, usize, *const c_void, *mut Status) -> Handle;
    26 create_program_with_source(Handle, u32, *const *const u8, *const usize, *mut Status) -> Handle;
    30 build_program(Handle, u32, *const Handle, *const c_char, Unused, Unused) -> Status;
    33 get_program_build_info(Handle, Handle, u32, usize, *mut u8, *mut usize) -> Status;
    34 create_kernel(Handle, *const c_char, *mut Status) -> Handle;
    38 set_kernel_arg(Handle, u32, usize, *const c_void) -> Status;
    41 wait_for_events(u32, *const Handle) -> Status;
    44 release_event(Handle) -> Status;
    45 get_event_profiling_info(Handle, u32, usize, *mut u64, *mut usize) -> Status;
    48 enqueue_read_buffer(Handle, Handle, u32, usize, usize, *mut c_void, u32, Unused, *mut Handle) -> Status;
    59 enqueue_nd_range_kernel(Handle, Handle, u32, Unused, *const usize, *const usize, u32, Unused, *mut Handle) -> Status;
}

pub fn check(action: &str, status: Status) -> Outcome<()> {
    if status == 0 { Ok(()) } else { Err(format!("OpenCL cannot {action}: error {status}")) }
}

/// Calls a function that returns an object, and gives its status through a pointer.
pub fn create(what: &str, call: impl FnOnce(*mut Status) -> Handle) -> Outcome<Handle> {
    let mut status = 0;
    let object = call(&mut status);
    check(&format!("create {what}"), status).map(|()| object)
}

/// A runtime's first platform, and its functions.
pub fn open(path: &Path) -> Outcome<(Handle, Functions)> {
    type GetPlatforms = unsafe extern "C" fn(u32, *mut Handle, *mut u32) -> Status;
    type GetExtension = unsafe extern "C" fn(*const c_char) -> Option<GetPlatforms>;
    let not_a_runtime = || format!("{} is not the library of an OpenCL runtime", path.display());
    let (library, mut platform) = (load_library(path)?, null_mut());
    // SAFETY: the extension gives both signatures, and says that a platform starts with a pointer to the table.
    unsafe {
        let get_extension: GetExtension =
            function(library, "clGetExtensionFunctionAddress").map_err(|_| not_a_runtime())?;
        let get_platforms = get_extension(c"clIcdGetPlatformIDsKHR".as_ptr()).ok_or_else(not_a_runtime)?;
        check("find a platform", get_platforms(1, &mut platform, null_mut()))?;
        let table = platform.cast::<*const *const c_void>().as_ref().ok_or_else(not_a_runtime)?;
        Ok((platform, Functions::read(*table).ok_or_else(not_a_runtime)?))
    }
}
