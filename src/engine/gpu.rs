//! Launching a kernel on an NVIDIA GPU, in the embedder's own context and streams.

use super::interface::KernelLayout;
use super::native::Arguments;
use super::thrown::{Thrown, text};
use irc_interp::ThreadName;
use irc_ir::{Code, Errors, Geometry};
use irc_lower::{Kernel, Role, ThrowSite};
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

type Handle = *mut c_void;

/// The bytes of a `failure` record before the payload: the site, the thread and the block.
const FAILURE_HEADER: usize = 56;
const FAILURE_BYTES: usize = FAILURE_HEADER + irc_ir::throw_record::PAYLOAD_BYTES as usize;
/// `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
const MOST_DYNAMIC_SHARED: c_int = 8;

// SAFETY: the initializers of NVIDIA's driver are sound. It is never closed.
static DRIVER: LazyLock<Result<libloading::Library, libloading::Error>> =
    LazyLock::new(|| unsafe { libloading::Library::new("libcuda.so.1") });

/// Calls a function of the driver, which must have the types that are written here.
macro_rules! driver {
    ($name:ident($($argument:expr => $ty:ty),*)) => {
        function::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name))
            .and_then(|function| check(stringify!($name), function($($argument),*)))
    };
}

/// # Safety
/// `F` is the function's type.
unsafe fn function<F: Copy>(name: &str) -> Result<F, String> {
    let library = DRIVER.as_ref().map_err(|error| format!("there is no CUDA driver ({error})"))?;
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<F>(name) }.map(|symbol| *symbol).map_err(|error| error.to_string())
}

fn check(name: &str, status: c_int) -> Result<(), String> {
    if status == 0 {
        return Ok(());
    }
    let mut reason = null();
    // SAFETY: that is its signature, and it gives a static string or leaves null.
    let reason = unsafe {
        function::<unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int>("cuGetErrorString")?(status, &mut reason);
        text(reason)
    };
    Err(format!("{name} fails: {} (CUDA error {status})", reason.as_deref().unwrap_or("unknown error")))
}

fn device_error(detail: String) -> Thrown {
    Thrown::new("DeviceError".into(), Some(detail))
}

/// A kernel on an NVIDIA GPU that takes the tuple `A`, from [`Engine::gpu_kernel`](super::Engine::gpu_kernel).
///
/// It belongs to the context that was current when it was loaded. Drop it before that context is destroyed, and after its
/// launches have ended.
#[derive(Debug)]
pub struct GpuKernel<A> {
    context: Handle,
    module: Handle,
    function: Handle,
    /// The record that the first thread to throw fills in, if any thread may.
    failure: Option<u64>,
    kernel: Kernel,
    sites: Vec<ThrowSite>,
    layout: KernelLayout,
    signature: PhantomData<fn(A)>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl<A> Send for GpuKernel<A> {}
// SAFETY: as above, and nothing here changes after loading.
unsafe impl<A> Sync for GpuKernel<A> {}

impl<A: Arguments> GpuKernel<A> {
    pub(super) fn load(
        ptx: Vec<u8>,
        kernel: Kernel,
        sites: Vec<ThrowSite>,
        layout: KernelLayout,
    ) -> Result<Self, Errors> {
        let (context, module, function) = (null_mut(), null_mut(), null_mut());
        let mut loaded =
            Self { context, module, function, failure: None, kernel, sites, layout, signature: PhantomData };
        let refusal = |why| Code::InvalidRequest.error(None, format!("cannot load the kernel on the GPU: {why}"));
        loaded.open(ptx).map_err(refusal)?;
        Ok(loaded)
    }

    fn open(&mut self, ptx: Vec<u8>) -> Result<(), String> {
        let [ptx, symbol] = [ptx, self.kernel.symbol.clone().into()].map(|text| CString::new(text).unwrap_or_default());
        // SAFETY: these are the driver's signatures, and each pointer is valid during its call.
        unsafe {
            driver!(cuCtxGetCurrent(&mut self.context => *mut Handle))?;
            if self.context.is_null() {
                return Err("this thread has no current CUDA context".into());
            }
            driver!(cuModuleLoadData(&mut self.module => *mut Handle, ptx.as_ptr() => *const c_char))?;
            driver!(cuModuleGetFunction(&mut self.function => *mut Handle, self.module => Handle, symbol.as_ptr() => *const c_char))?;
            if self.kernel.param(Role::Failure).is_some() {
                let mut address = 0;
                driver!(cuMemAlloc_v2(&mut address => *mut u64, FAILURE_BYTES => usize))?;
                self.failure = Some(address);
            }
            self.clear_failure()
        }
    }

    fn clear_failure(&self) -> Result<(), String> {
        static ZEROS: [u8; FAILURE_BYTES] = [0; FAILURE_BYTES];
        let Some(address) = self.failure else { return Ok(()) };
        // SAFETY: these are the driver's signatures. A copy may return before it has arrived, and other streams would not wait for it.
        unsafe {
            driver!(cuMemcpyHtoD_v2(address => u64, ZEROS.as_ptr() => *const u8, FAILURE_BYTES => usize))?;
            driver!(cuStreamSynchronize(null_mut() => Handle))
        }
    }

    /// Queues a launch on a `CUstream`, and does not wait. The sizes are as for [`Kernel::launch`](super::Kernel::launch).
    /// Nothing is copied: each pointer, object and state is passed as an address on the device.
    ///
    /// # Safety
    /// The kernel's context is current, and the stream is one of its own. The kernel runs unchecked, so with these arguments it
    /// must have no undefined behaviour.
    pub unsafe fn launch(
        &self,
        stream: *mut c_void,
        grid: [i64; 3],
        block: [i64; 3],
        shared: i64,
        args: A,
    ) -> Result<(), Thrown> {
        let refusal = |detail| Thrown::new("LaunchError".into(), Some(detail));
        let sizes = [grid[0], grid[1], grid[2], block[0], block[1], block[2], shared];
        if Geometry::new(sizes).is_none() {
            return Err(refusal(format!(
                "grid {grid:?} block {block:?} with {shared} more shared bytes is past the limits"
            )));
        }
        if sizes[..6].contains(&0) {
            return Ok(());
        }
        let mut buffer = vec![0u8; self.layout.size as usize];
        let start = buffer.as_mut_ptr();
        // SAFETY: the buffer has room for each parameter at its offset, as the engine has checked their sizes, and the driver
        // copies them before it returns. The caller vouches for the rest.
        unsafe {
            args.for_each(&mut |position, from, size| {
                self.layout.offsets[position].into_iter().for_each(|at| start.add(at as usize).copy_from(from, size));
            });
            if let Some((param, address)) = self.kernel.param(Role::Failure).zip(self.failure) {
                start.add(param.offset as usize).cast::<u64>().write_unaligned(address);
            }
            let pointers = Vec::from_iter(self.kernel.params.iter().map(|param| start.add(param.offset as usize)));
            if shared > 0 {
                let most = Geometry::MAX_SHARED as c_int;
                // If this GPU has not so much, the launch says so.
                _ = driver!(cuFuncSetAttribute(self.function => Handle, MOST_DYNAMIC_SHARED => c_int, most => c_int));
            }
            let [gx, gy, gz, bx, by, bz, shared] = sizes.map(|size| size as c_uint);
            driver!(cuLaunchKernel(
                self.function => Handle, gx => c_uint, gy => c_uint, gz => c_uint, bx => c_uint, by => c_uint, bz => c_uint,
                shared => c_uint, stream => Handle, pointers.as_ptr() => *const *mut u8, null() => *const c_void
            ))
            .map_err(refusal)
        }
    }

    /// Waits for a stream, and gives the first throw of this kernel's launches since the last wait. A kernel that is `nothrow`
    /// needs no call of this.
    ///
    /// # Safety
    /// The kernel's context is current, and the stream is one of its own. No launch of the kernel is running on another stream.
    pub unsafe fn wait(&self, stream: *mut c_void) -> Result<(), Thrown> {
        let mut record = [0u8; FAILURE_BYTES];
        // SAFETY: these are the driver's signatures, and both records have that size.
        unsafe {
            driver!(cuStreamSynchronize(stream => Handle)).map_err(device_error)?;
            let Some(address) = self.failure else { return Ok(()) };
            driver!(cuMemcpyDtoH_v2(record.as_mut_ptr() => *mut u8, address => u64, FAILURE_BYTES => usize))
                .map_err(device_error)?;
        }
        let word = |at: usize| u64::from_le_bytes(record.as_chunks().0[at]);
        let Some(site) = (word(0) as usize).checked_sub(1).and_then(|at| self.sites.get(at)) else { return Ok(()) };
        self.clear_failure().map_err(device_error)?;
        let thread = ThreadName { thread: [1, 2, 3].map(word), block: [4, 5, 6].map(word) };
        Err(Thrown::of_kernel(&self.kernel.name, site, thread, &record[FAILURE_HEADER..]))
    }
}

impl<A> Drop for GpuKernel<A> {
    fn drop(&mut self) {
        let mut earlier = null_mut();
        // SAFETY: these are the driver's signatures, and the handles are its own. There is nobody to tell of a failure.
        unsafe {
            if self.module.is_null() || driver!(cuCtxGetCurrent(&mut earlier => *mut Handle)).is_err() {
                return;
            }
            _ = driver!(cuCtxSetCurrent(self.context => Handle));
            self.failure.into_iter().for_each(|address| _ = driver!(cuMemFree_v2(address => u64)));
            _ = driver!(cuModuleUnload(self.module => Handle));
            _ = driver!(cuCtxSetCurrent(earlier => Handle));
        }
    }
}
