//! Running a kernel that irc has compiled, through its exported launcher.

use super::source::{Argument, Kernel};
use super::worker::Subject;
use irc_tests::c::Outcome;
use libloading::Library;
use std::error::Error;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::time::{Duration, Instant};

/// The alignment that OpenCL runtimes give their buffers.
const ALIGNMENT: usize = 128;

type Launcher = unsafe extern "C" fn(sizes: *const [i64; 7], parameters: *const u64) -> *const c_char;

/// Loads a library for the rest of the process's life, since threads that it starts may outlast any owner.
pub fn load_library(path: &Path) -> Outcome<&'static Library> {
    // SAFETY: the benchmark has built this library, or its user has named it as an OpenCL runtime to be run.
    let library = unsafe { Library::new(path) }
        .map_err(|error| format!("cannot load {}: {}", path.display(), error.source().unwrap_or(&error)))?;
    Ok(Box::leak(Box::new(library)))
}

/// # Safety
/// `F` must be the type of a pointer to the function of that name.
pub unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Outcome<F> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    unsafe { library.get::<F>(name) }.map(|symbol| *symbol).map_err(|_| format!("the library has no `{name}`"))
}

pub struct NativeKernel {
    kernel: Kernel,
    launcher: Launcher,
    /// The arguments, laid out as a C struct would be.
    parameters: Vec<u64>,
    /// For each argument, the memory of its buffer and where in that the buffer starts. A scalar has no memory.
    buffers: Vec<(Vec<u32>, usize)>,
}

impl NativeKernel {
    pub fn load(library: &Path, kernel: Kernel) -> Outcome<Self> {
        // SAFETY: this is the documented signature of an exported kernel on the `cpu` device.
        let launcher = unsafe { function::<Launcher>(load_library(library)?, "k")? };
        let (mut bytes, mut buffers) = (Vec::new(), Vec::new());
        for argument in &kernel.arguments {
            match argument {
                Argument::Scalar(_, bits) => {
                    bytes.extend(bits.to_ne_bytes());
                    buffers.push((Vec::new(), 0));
                }
                Argument::Buffer { contents, .. } => {
                    let mut memory = vec![0; contents.len() + ALIGNMENT / size_of::<u32>()];
                    let start = memory.as_ptr().align_offset(ALIGNMENT);
                    memory[start..][..contents.len()].copy_from_slice(contents);
                    bytes.resize(bytes.len().next_multiple_of(8), 0);
                    bytes.extend(memory.as_mut_ptr().wrapping_add(start).expose_provenance().to_ne_bytes());
                    buffers.push((memory, start));
                }
            }
        }
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        let parameters = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
        Ok(Self { kernel, launcher, parameters, buffers })
    }
}

impl Subject for NativeKernel {
    fn run(&mut self) -> Outcome<Duration> {
        let Kernel { grid, block, .. } = self.kernel;
        let sizes = [grid[0], grid[1], 1, block[0], block[1], 1, 0].map(|size| size as i64);
        let start = Instant::now();
        // SAFETY: the kernel was compiled for these arguments, and its first line gives buffers that are long enough.
        let thrown = unsafe { (self.launcher)(&sizes, self.parameters.as_ptr()) };
        let time = start.elapsed();
        if thrown.is_null() {
            return Ok(time);
        }
        // SAFETY: a launcher returns null or a constant C string.
        Err(format!("the launch threw {}", unsafe { CStr::from_ptr(thrown) }.to_string_lossy()))
    }

    fn results(&mut self) -> Outcome<Vec<u32>> {
        let outputs = self.kernel.outputs().flat_map(|(position, _, length)| {
            let (memory, start) = &self.buffers[position];
            &memory[*start..][..length]
        });
        Ok(outputs.copied().collect())
    }
}
