//! Code that has been loaded, and what comes back from it.

use super::interface::KernelLayout;
use super::linker::Linker;
use super::native::{Arguments, Native, Tuple};
use super::thrown::{Record, Thrown, text};
use irc_loader::{Image, ThreadLocal};
use irc_lower::Guard;
use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

unsafe extern "C" {
    fn fflush(stream: *mut c_void) -> c_int;
}

const OVERFLOW: &str = "stack overflow: the calls nest too deeply, or their stack slots are too large";

/// Machine code, and what keeps it in memory.
#[derive(Clone, Debug)]
pub(super) struct LoadedCode {
    pub image: Image,
    /// The engine goes on with its work in the background for as long as any of its code may run.
    pub _engine: Arc<Mutex<Linker>>,
    pub start: unsafe extern "C" fn(),
    /// The runtime's variables, which exist once some code may throw, or launches a kernel.
    pub thrown: Option<ThreadLocal>,
    pub throw_record: Option<ThreadLocal>,
    pub kernel_throw: Option<ThreadLocal>,
    pub device_detail: Option<ThreadLocal>,
    pub prints: bool,
    /// Only code whose stack may overflow has one.
    pub guard: Option<Guard>,
}

impl LoadedCode {
    /// Gives `None` if the stack overflowed.
    ///
    /// # Safety
    /// The code is a C function that takes `A` and gives `R`, and is safe to call with these arguments.
    unsafe fn run<A: Arguments, R>(&self, args: A) -> Option<R> {
        struct Job<A, R>(*const c_void, Option<A>, Option<R>);
        unsafe extern "C" fn run_job<A: Arguments, R>(job: *mut c_void) {
            // SAFETY: it is the `Job` below, for whose call the caller vouches.
            unsafe {
                let Job::<A, R>(code, args, result) = &mut *job.cast();
                *result = args.take().map(|args| args.pass_to(*code));
            }
        }
        // SAFETY: the caller vouches for the call. The frames that an overflow abandons here have nothing to drop.
        unsafe {
            let Some(guard) = self.guard else { return Some(args.pass_to(self.start as *const c_void)) };
            let mut job = Job(self.start as *const c_void, Some(args), None);
            guard(run_job::<A, R>, (&raw mut job).cast());
            job.2
        }
    }

    /// `record` is the variable in which the runtime has described the throw.
    ///
    /// # Safety
    /// `thrown` is null or a C string.
    unsafe fn conclude(&self, thrown: *const c_char, record: Option<&ThreadLocal>) -> Result<(), Thrown> {
        // SAFETY: flushing all streams is always allowed. The variables are this thread's, and have the runtime's types.
        unsafe {
            if self.prints {
                fflush(std::ptr::null_mut());
            }
            let Some(name) = text(thrown) else { return Ok(()) };
            let buffer = self.device_detail.as_ref().map(|it| it.get().cast::<c_char>()).filter(|&buffer| *buffer != 0);
            let detail = buffer.and_then(|buffer| text(buffer));
            buffer.into_iter().for_each(|buffer| *buffer = 0);
            // A launch that failed and gave `false` leaves a stale detail, which must not be attached to another throw.
            let is_of_device =
                ["KernelException", "LaunchError", "OutOfMemory", "DeviceError", "StackOverflow"].contains(&&*name);
            let error = Thrown::new(name, detail.filter(|_| is_of_device));
            let record = record.map(|it| &*it.get().cast::<Record>()).filter(|record| record.name == thrown);
            Err(if let Some(record) = record { error.with_record(record) } else { error })
        }
    }
}

/// A function in this process that takes the tuple `A` and returns `R`, from [`Engine::function`](super::Engine::function).
#[derive(Clone, Debug)]
pub struct Function<A, R> {
    pub(super) code: LoadedCode,
    pub(super) signature: PhantomData<fn(A) -> R>,
}

impl<A: Arguments, R: Native> Function<A, R> {
    /// Runs it on this thread. If that thread's stack overflows, the error is named `StackOverflow`.
    ///
    /// # Safety
    /// The code runs unchecked, so with these arguments it must have no undefined behaviour. A Rust struct among the
    /// arguments or the result has the fields of the IR's.
    pub unsafe fn call(&self, args: A) -> Result<R, Thrown> {
        // SAFETY: the engine has checked the signature, and the caller vouches for the rest. After a throw the result
        // is zeros, which `Native` allows.
        unsafe {
            let result = self.code.run(args);
            let take = |variable: &ThreadLocal| variable.get().cast::<*const c_char>().replace(std::ptr::null());
            self.code
                .conclude(self.code.thrown.as_ref().map_or(std::ptr::null(), take), self.code.throw_record.as_ref())?;
            result.ok_or_else(|| Thrown::new("StackOverflow".into(), Some(OVERFLOW.into())))
        }
    }

    /// Its machine code, which follows C's convention. Once this has been asked for, the code lives as long as the engine or any
    /// function from it.
    pub fn address(&self) -> *const c_void {
        self.code.image.keep();
        self.code.start as *const c_void
    }

    /// Under [tiers](super::EngineOptions::tiers), whether LLVM's code has taken the place of Cranelift's.
    pub fn is_upgraded(&self) -> bool {
        self.code.image.is_replaced()
    }
}

/// A kernel for the `cpu` device that takes the tuple `A`, from [`Engine::kernel`](super::Engine::kernel).
#[derive(Clone, Debug)]
pub struct Kernel<A> {
    pub(super) code: LoadedCode,
    /// From its [`irc_lower::LaunchTable`], if it has one in place of a launcher.
    pub(super) description: Option<usize>,
    pub(super) layout: KernelLayout,
    pub(super) signature: PhantomData<fn(A)>,
}

impl<A: Arguments> Kernel<A> {
    /// Runs it on this machine's cores, and waits. The sizes are along x, y and z, and `shared` is the bytes of
    /// `dynamic_shared`. The device's memory is the host's, so a pointer may point into a `Vec`. A kernel that uses
    /// `kernel_state` takes a pointer to that object before its own arguments.
    ///
    /// # Safety
    /// As for [`Function::call`].
    pub unsafe fn launch(&self, grid: [i64; 3], block: [i64; 3], shared: i64, args: A) -> Result<(), Thrown> {
        let sizes = [grid[0], grid[1], grid[2], block[0], block[1], block[2], shared];
        let mut buffer = Vec::<u8>::with_capacity(self.layout.size as usize + self.layout.align as usize);
        // SAFETY: once it is aligned, the buffer has room for each argument at its offset, as the engine has checked
        // their sizes. A launcher and the function of a launch table have these signatures.
        unsafe {
            let params = buffer.as_mut_ptr().add(buffer.as_ptr().align_offset(self.layout.align as usize));
            args.for_each(&mut |position, from, size| {
                self.layout.offsets[position].into_iter().for_each(|at| params.add(at as usize).copy_from(from, size));
            });
            let start = self.code.start as *const c_void;
            let thrown = match self.description {
                Some(kernel) => {
                    (std::ptr::with_exposed_provenance::<c_void>(kernel), sizes.as_ptr(), params).pass_to(start)
                }
                None => (sizes.as_ptr(), params).pass_to(start),
            };
            self.code.conclude(thrown, self.code.kernel_throw.as_ref())
        }
    }
}
