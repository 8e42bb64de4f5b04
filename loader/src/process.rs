//! The symbols of the process itself.

use crate::machine;
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;

type Handler = unsafe extern "C" fn();

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, module: *mut c_void) -> c_int;
    fn on_exit(handler: Handler, argument: *mut c_void) -> c_int;
    fn at_quick_exit(handler: Handler) -> c_int;
}

/// The C function with this name, if it registers a handler for the life of the process. The C library has some of these only in
/// its static part, where `dlsym` does not find them.
pub(crate) fn registrar(name: &str) -> Option<usize> {
    let function = match name {
        "atexit" => atexit as *const c_void,
        "__cxa_atexit" => __cxa_atexit as *const c_void,
        "on_exit" => on_exit as *const c_void,
        "at_quick_exit" => at_quick_exit as *const c_void,
        "pthread_atfork" => libc::pthread_atfork as *const c_void,
        _ => return None,
    };
    Some(function.expose_provenance())
}

/// Looks among the loader's own routines, then in the process, and last in the libraries for maths and for C++, which it may
/// not have loaded.
pub(crate) fn find(name: &str, has_foreign_code: bool) -> Option<usize> {
    fn open(library: &CStr) -> usize {
        // SAFETY: the initializers of the system's libraries are sound. They are never closed.
        unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) }.expose_provenance()
    }
    static LIBRARIES: [LazyLock<usize>; 2] =
        [LazyLock::new(|| open(c"libm.so.6")), LazyLock::new(|| open(c"libstdc++.so.6"))];
    let in_libraries = || {
        let opened = &LIBRARIES[..if name.starts_with("_Z") || name.starts_with("__cxa_") { 2 } else { 1 }];
        let name = CString::new(name).ok()?;
        let libraries = [libc::RTLD_DEFAULT].into_iter().chain(opened.iter().map(|it| crate::memory::pointer(**it)));
        // SAFETY: each handle is an open library, or stands for the process.
        libraries.map(|library| unsafe { libc::dlsym(library, name.as_ptr()) }.cast_const()).find(|it| !it.is_null())
    };
    registrar(name)
        .or_else(|| Some(machine::routine(name, has_foreign_code).or_else(in_libraries)?.expose_provenance()))
}

/// The executable or shared library that holds some code.
pub fn file_of(code: *const c_void) -> Option<PathBuf> {
    let describe = |address: *const c_void| {
        // SAFETY: zeros are a valid `Dl_info`, and `dladdr` takes any address.
        unsafe {
            let mut info = std::mem::zeroed::<libc::Dl_info>();
            (libc::dladdr(address, &mut info) != 0).then_some(info)
        }
    };
    // SAFETY: asking has no precondition.
    let (file, executable) = (describe(code)?, describe(unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void));
    if executable.is_some_and(|executable| executable.dli_fbase == file.dli_fbase) {
        // `dladdr` would give the word that the program was started with, which need not be a path.
        return Some("/proc/self/exe".into());
    }
    // SAFETY: `dladdr` gives a C string that lives as long as the library.
    Some(OsStr::from_bytes(unsafe { CStr::from_ptr(file.dli_fname) }.to_bytes()).into())
}
