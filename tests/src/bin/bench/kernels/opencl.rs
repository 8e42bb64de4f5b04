//! Running a kernel on an OpenCL runtime. Its objects last until the worker's process ends.

use super::icd::{self, Functions, Handle, check, create};
use super::source::{Argument, Kernel};
use super::worker::Subject;
use irc_tests::c::Outcome;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::Duration;

pub struct OpenClKernel {
    kernel: Kernel,
    cl: Functions,
    queue: Handle,
    compiled: Handle,
    /// For each argument, its buffer. A scalar has null.
    buffers: Vec<Handle>,
}

impl OpenClKernel {
    pub fn build(library: &Path, kernel: Kernel) -> Outcome<Self> {
        let (platform, cl) = icd::open(library)?;
        let mut device = null_mut();
        // SAFETY: each handle comes from a call of this runtime that succeeded, and each pointer has its true length beside it.
        unsafe {
            check("find a CPU", (cl.get_device_ids)(platform, icd::DEVICE_TYPE_CPU, 1, &mut device, null_mut()))?;
            let context =
                create("a context", |status| (cl.create_context)(null(), 1, &device, null(), null(), status))?;
            let profiling = icd::QUEUE_PROFILING_ENABLE;
            let queue = create("a queue", |status| (cl.create_command_queue)(context, device, profiling, status))?;
            let compiled = compile(&cl, context, device, &kernel.text)?;
            let arguments = (0..).zip(&kernel.arguments);
            let buffers = arguments.map(|(position, argument)| pass(&cl, context, compiled, position, argument));
            let buffers = buffers.collect::<Outcome<_>>()?;
            Ok(Self { kernel, cl, queue, compiled, buffers })
        }
    }
}

/// # Safety
/// The handles must be a context and its device, from the runtime that `cl` belongs to.
unsafe fn compile(cl: &Functions, context: Handle, device: Handle, text: &str) -> Outcome<Handle> {
    // SAFETY: the caller vouches for the handles, and each pointer has its true length beside it.
    unsafe {
        let (start, length) = (text.as_ptr(), text.len());
        let program =
            create("a program", |status| (cl.create_program_with_source)(context, 1, &start, &length, status))?;
        if let Err(failure) =
            check("build the kernel", (cl.build_program)(program, 1, &device, c"".as_ptr(), null(), null()))
        {
            let mut log = vec![0; 1 << 20];
            (cl.get_program_build_info)(
                program,
                device,
                icd::PROGRAM_BUILD_LOG,
                log.len(),
                log.as_mut_ptr(),
                null_mut(),
            );
            return Err(format!("{failure}\n{}", String::from_utf8_lossy(&log).trim_end_matches('\0')));
        }
        create("the kernel `k`", |status| (cl.create_kernel)(program, c"k".as_ptr(), status))
    }
}

/// Sets an argument, and returns its buffer, or null for a scalar.
///
/// # Safety
/// The handles must be a context and a kernel in it, from the runtime that `cl` belongs to.
unsafe fn pass(cl: &Functions, context: Handle, kernel: Handle, position: u32, argument: &Argument) -> Outcome<Handle> {
    // SAFETY: the caller vouches for the handles. The runtime copies what each pointer leads to, whose size it is given.
    unsafe {
        let set = |size, value| check("set an argument", (cl.set_kernel_arg)(kernel, position, size, value));
        match argument {
            Argument::Scalar(_, bits) => set(size_of::<u32>(), std::ptr::from_ref(bits).cast()).map(|()| null_mut()),
            Argument::Buffer { contents, .. } => {
                let (size, start) = (size_of_val(&contents[..]), contents.as_ptr().cast());
                let buffer = create("a buffer", |status| {
                    (cl.create_buffer)(context, icd::MEM_COPY_HOST_PTR, size, start, status)
                })?;
                set(size_of::<Handle>(), (&raw const buffer).cast()).map(|()| buffer)
            }
        }
    }
}

impl Subject for OpenClKernel {
    /// This is the runtime's own figure. It leaves out the queueing and the waiting, which irc's time includes.
    fn run(&mut self) -> Outcome<Duration> {
        let (Self { cl, queue, compiled, .. }, Kernel { grid, block, .. }) = (&*self, &self.kernel);
        let (threads, mut event) = ([grid[0] * block[0], grid[1] * block[1]], null_mut());
        let (threads, block) = (threads.as_ptr(), block.as_ptr());
        let (mut start, mut end) = (0, 0);
        // SAFETY: the handles are this runtime's, both arrays have two sizes, and a timestamp is a `u64`. The kernel's first
        // line gives buffers that are long enough.
        unsafe {
            let status =
                (cl.enqueue_nd_range_kernel)(*queue, *compiled, 2, null(), threads, block, 0, null(), &mut event);
            check("launch the kernel", status)?;
            check("run the kernel", (cl.wait_for_events)(1, &event))?;
            for (name, time) in [(icd::PROFILING_COMMAND_START, &mut start), (icd::PROFILING_COMMAND_END, &mut end)] {
                check(
                    "time the kernel",
                    (cl.get_event_profiling_info)(event, name, size_of::<u64>(), time, null_mut()),
                )?;
            }
            check("release an event", (cl.release_event)(event))?;
        }
        Ok(Duration::from_nanos(end - start))
    }

    fn results(&mut self) -> Outcome<Vec<u32>> {
        const BLOCKING: u32 = 1;
        let mut results = Vec::new();
        for (position, _, length) in self.kernel.outputs() {
            let mut output = vec![0u32; length];
            let (buffer, size, to) = (self.buffers[position], size_of_val(&output[..]), output.as_mut_ptr().cast());
            // SAFETY: the handles are this runtime's, and the read ends before the call returns, within `output`.
            let status = unsafe {
                (self.cl.enqueue_read_buffer)(self.queue, buffer, BLOCKING, 0, size, to, 0, null(), null_mut())
            };
            check("read a buffer", status)?;
            results.extend(output);
        }
        Ok(results)
    }
}
