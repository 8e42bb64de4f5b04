//! The entry points. Each is unsafe to call in the way that NVIDIA's is: its host pointers must be null or valid.
//!
//! Only the current versions are here (`cuMemAlloc_v2`): the names without a suffix take 32-bit sizes in the real driver.

#![allow(non_snake_case, reason = "these are NVIDIA's names")]

use crate::driver::{Context, Handle, Sizes};
use crate::error::{Code, Result, describe};
use crate::memory::Space;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

const PRIMARY_CONTEXT: Handle = 0xc << 32;
// Values of `CUjit_option` and `CUfunction_attribute`.
const ERROR_LOG: c_int = 5;
const ERROR_LOG_BYTES: c_int = 6;
const MOST_DYNAMIC_SHARED: c_int = 8;

static INITIALIZED: AtomicBool = AtomicBool::new(false);
static CONTEXT: Mutex<Option<Context>> = Mutex::new(None);

thread_local! {
    /// Each host thread must make the context its own.
    static IS_CURRENT: Cell<bool> = const { Cell::new(false) };
}

fn check_initialized() -> Result {
    Code::NotInitialized.unless(INITIALIZED.load(Ordering::SeqCst), "`cuInit` has not succeeded")
}

fn check_device(device: c_int) -> Result {
    check_initialized().and(Code::InvalidDevice.unless(device == 0, "there is only device 0"))
}

fn in_context<T>(action: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
    check_initialized()?;
    let mut context = CONTEXT.lock().unwrap_or_else(PoisonError::into_inner);
    let current = context.as_mut().filter(|_| IS_CURRENT.get());
    let context = current.ok_or_else(|| Code::InvalidContext.because("this thread has no current context"))?;
    context.check_usable().and_then(|()| action(context))
}

fn on_host<T>(pointer: *const T) -> Result {
    let is_host = !pointer.is_null() && (pointer as u64) < Space::GLOBAL_START;
    Code::InvalidValue.unless(is_host, "a host pointer is null, or is the device's")
}

fn put<T>(target: Option<&mut T>, value: T) -> Result {
    target.map(|target| *target = value).ok_or_else(|| Code::InvalidValue.because("the result's pointer is null"))
}

/// # Safety
/// `pointer` is null, or the address of text that ends in a zero.
unsafe fn text<'t>(pointer: *const c_char) -> Result<&'t str> {
    on_host(pointer)?;
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| Code::InvalidValue.because("the text is not ASCII"))
}

macro_rules! entry_points {
    ($(fn $name:ident($($param:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($param: $ty),*) -> c_int {
            let call = || -> Result { $body };
            let Err(error) = call() else { return 0 };
            eprintln!("CUDA stand-in: {}: {}", stringify!($name), error.why);
            error.code as c_int
        }
    )*};
}

entry_points! {
    fn cuInit(flags: c_uint) {
        Code::InvalidValue.unless(flags == 0, "the flags must be zero")?;
        let is_hidden = std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|devices| devices != "0");
        Code::NoDevice.unless(!is_hidden, "CUDA_VISIBLE_DEVICES hides the device")?;
        INITIALIZED.store(true, Ordering::SeqCst);
        Ok(())
    }

    fn cuGetErrorString(result: c_int, text: Option<&mut *const c_char>) {
        put(text, describe(result).ok_or_else(|| Code::InvalidValue.because("that is no error"))?.as_ptr())
    }

    fn cuDeviceGet(device: Option<&mut c_int>, ordinal: c_int) {
        check_device(ordinal).and_then(|()| put(device, 0))
    }

    fn cuDevicePrimaryCtxRetain(context: Option<&mut Handle>, device: c_int) {
        check_device(device)?;
        CONTEXT.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default();
        put(context, PRIMARY_CONTEXT)
    }

    fn cuCtxSetCurrent(context: Handle) {
        check_initialized()?;
        let is_retained = context == PRIMARY_CONTEXT && CONTEXT.lock().is_ok_and(|context| context.is_some());
        Code::InvalidContext.unless(context == 0 || is_retained, "that is no context").map(|()| IS_CURRENT.set(is_retained))
    }

    fn cuCtxGetCurrent(context: Option<&mut Handle>) {
        check_initialized()?;
        put(context, if IS_CURRENT.get() { PRIMARY_CONTEXT } else { 0 })
    }

    fn cuModuleUnload(module: Handle) {
        in_context(|context| context.unload(module))
    }

    fn cuCtxSynchronize() {
        in_context(|context| context.synchronize(None))
    }

    fn cuStreamCreate(stream: Option<&mut Handle>, flags: c_uint) {
        Code::InvalidValue.unless(flags == 1, "the stand-in has only streams that do not block")?;
        put(stream, in_context(|context| Ok(context.create_stream()))?)
    }

    fn cuStreamSynchronize(stream: Handle) {
        in_context(|context| context.synchronize(Some(stream)))
    }

    // This one is not NVIDIA's. It tells a test how often the host has waited for queued work.
    fn standInCountWaits(count: Option<&mut usize>) {
        put(count, in_context(|context| Ok(context.waits))?)
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: Handle) {
        on_host(from)?;
        // SAFETY: as with NVIDIA's, the caller keeps the source until it has waited.
        in_context(|context| unsafe { context.upload(stream, to, from, size) })
    }

    fn cuModuleLoadData(module: Option<&mut Handle>, image: *const c_char) {
        // SAFETY: an image of PTX ends in a zero.
        let image = unsafe { text(image) }?;
        put(module, in_context(|context| context.load(image))?)
    }

    fn cuModuleLoadDataEx(
        module: Option<&mut Handle>, image: *const c_char, count: c_uint, options: *const c_int, values: *const usize,
    ) {
        // SAFETY: an image of PTX ends in a zero.
        let image = unsafe { text(image) }?;
        // SAFETY: both lists have `count` entries.
        let value = |option| (0..count as usize).find(|&at| unsafe { *options.add(at) } == option).map(|at| unsafe { *values.add(at) });
        let loaded = in_context(|context| context.load(image));
        if let (Err(error), Some(log), Some(room @ 1..)) = (&loaded, value(ERROR_LOG), value(ERROR_LOG_BYTES)) {
            let text = [&error.why.as_bytes()[..error.why.len().min(room - 1)], &[0]].concat();
            // SAFETY: the log has `room` bytes.
            unsafe { (log as *mut u8).copy_from(text.as_ptr(), text.len()) };
        }
        put(module, loaded?)
    }

    fn cuCtxGetLimit(value: Option<&mut usize>, limit: c_int) {
        put(value, in_context(|context| context.limit(limit).map(|value| *value))?)
    }

    fn cuCtxSetLimit(limit: c_int, value: usize) {
        in_context(|context| context.set_limit(limit, value))
    }

    fn cuFuncSetAttribute(kernel: Handle, attribute: c_int, value: c_int) {
        Code::InvalidValue.unless(attribute == MOST_DYNAMIC_SHARED, "the stand-in does not know this attribute")?;
        in_context(|context| context.allow_shared(kernel, value as u32))
    }

    fn cuModuleGetFunction(kernel: Option<&mut Handle>, module: Handle, name: *const c_char) {
        // SAFETY: a name ends in a zero.
        let name = unsafe { text(name) }?;
        put(kernel, in_context(|context| context.kernel(module, name))?)
    }

    fn cuModuleGetGlobal_v2(address: Option<&mut u64>, size: Option<&mut usize>, module: Handle, name: *const c_char) {
        // SAFETY: a name ends in a zero.
        let name = unsafe { text(name) }?;
        let found = in_context(|context| context.variable(module, name))?;
        put(address, found.0).or(put(size, found.1))
    }

    fn cuMemAlloc_v2(address: Option<&mut u64>, size: usize) {
        put(address, in_context(|context| context.allocate(size))?)
    }

    fn cuMemFree_v2(address: u64) {
        in_context(|context| context.free(address))
    }

    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) {
        in_context(|context| {
            let target = context.synchronize(Some(0)).and_then(|()| context.bytes(to, size))?;
            // SAFETY: the host has `size` bytes there, which are not the device's.
            if size == 0 { Ok(()) } else { on_host(from).map(|()| unsafe { from.copy_to(target.as_mut_ptr(), size) }) }
        })
    }

    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) {
        in_context(|context| {
            let source = context.synchronize(Some(0)).and_then(|()| context.bytes(from, size))?;
            // SAFETY: the host has room for `size` bytes there, which are not the device's.
            if size == 0 { Ok(()) } else { on_host(to).map(|()| unsafe { to.copy_from(source.as_ptr(), size) }) }
        })
    }

    fn cuLaunchKernel(
        kernel: Handle,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared: c_uint,
        stream: Handle,
        params: *const *const u8,
        extra: *const u8,
    ) {
        Code::InvalidValue.unless(extra.is_null(), "the offsets in a packed buffer differ between GPUs")?;
        let argument = |position: usize, size: usize| {
            // SAFETY: there is a pointer for each of the kernel's parameters.
            let pointer = on_host(params).map(|()| unsafe { *params.add(position) })?;
            // SAFETY: it points to as many bytes as the parameter has.
            on_host(pointer).map(|()| unsafe { std::slice::from_raw_parts(pointer, size) }.to_vec())
        };
        let sizes = Sizes { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared };
        in_context(|context| context.launch(stream, kernel, sizes, argument))
    }
}
