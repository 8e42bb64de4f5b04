//! The state of the one device, and the checks on each call.

use crate::error::{Code, Error, Result};
use crate::memory::{JUNK, Memory, Region};
use crate::ptx::{self, Module};
use crate::run::{Launch, MOST_STACK_BYTES, PrintBuffer};
use std::collections::HashMap;

const MEMORY_BYTES: usize = 2 << 30;
const MAX_GRID: [u32; 3] = [(1 << 31) - 1, 65535, 65535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
/// The shared memory of a block unless its kernel asks for more, and what `sm_70` then allows.
const DEFAULT_SHARED: u32 = 48 << 10;
const MAX_SHARED: u32 = 96 << 10;
const REGISTERS_PER_BLOCK: u32 = 64 << 10;

/// Handles are numbers that differ by kind, so that one cannot be taken for another.
pub type Handle = usize;
const FIRST_MODULE: Handle = 0xa << 32;
const FIRST_KERNEL: Handle = 0xb << 32;
const FIRST_STREAM: Handle = 0xd << 32;

enum Work {
    Launch {
        module: usize,
        kernel: usize,
        sizes: Sizes,
        params: Region,
    },
    /// The host's memory is read only when the copy runs.
    Upload {
        to: u64,
        from: usize,
        size: usize,
    },
}

#[derive(Default)]
pub struct Context {
    memory: Memory,
    /// The size of each block from `cuMemAlloc`.
    blocks: HashMap<u64, usize>,
    modules: Vec<Module>,
    unloaded: std::collections::HashSet<Handle>,
    /// The module and the function behind each handle, and the dynamic shared memory that it has been allowed.
    kernels: indexmap::IndexMap<(usize, usize), Option<u32>>,
    limits: Limits,
    /// Work runs only when the host waits for it, as late as a GPU may run it. Each item has its stream.
    queue: Vec<(Handle, Work)>,
    streams: usize,
    /// How often the host has had to wait for queued work.
    pub waits: usize,
    output: PrintBuffer,
    /// After a kernel's fault, every call fails.
    ruined: Option<Error>,
}

/// What `cuCtxSetLimit` sets.
struct Limits {
    stack: usize,
    print: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { stack: 1 << 10, print: 1 << 20 }
    }
}

#[derive(Clone, Copy)]
pub struct Sizes {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

impl Context {
    pub fn check_usable(&self) -> Result {
        self.ruined.clone().map_or(Ok(()), Err)
    }

    pub fn create_stream(&mut self) -> Handle {
        self.streams += 1;
        FIRST_STREAM + self.streams - 1
    }

    fn enqueue(&mut self, stream: Handle, work: Work) -> Result {
        let exists = stream == 0 || stream.wrapping_sub(FIRST_STREAM) < self.streams;
        Code::InvalidHandle.unless(exists, "that is no stream").map(|()| self.queue.push((stream, work)))
    }

    /// # Safety
    /// The host has `size` bytes at `from` until it has waited for the stream.
    pub unsafe fn upload(&mut self, stream: Handle, to: u64, from: *const u8, size: usize) -> Result {
        self.bytes(to, size)?;
        self.enqueue(stream, Work::Upload { to, from: from.expose_provenance(), size })
    }

    fn run(&mut self, work: Work) -> Result {
        match work {
            Work::Upload { to, from, size } => {
                let target = self.bytes(to, size)?.as_mut_ptr();
                // SAFETY: the caller of `upload` has vouched for the source.
                unsafe { std::ptr::with_exposed_provenance::<u8>(from).copy_to(target, size) };
                Ok(())
            }
            Work::Launch { module, kernel, sizes: Sizes { grid, block, shared: dynamic_shared }, params } => {
                self.module(FIRST_MODULE + module)?;
                let (module, memory, output) = (&self.modules[module], &mut self.memory, &mut self.output);
                output.capacity = self.limits.print;
                let (kernel, stack_limit) = (&module.functions[kernel], self.limits.stack);
                Launch { module, kernel, grid, block, dynamic_shared, stack_limit, params, memory, output }.run()
            }
        }
    }

    /// Waits for one stream, or for all. No stream waits for another, as if each were `CU_STREAM_NON_BLOCKING`.
    pub fn synchronize(&mut self, stream: Option<Handle>) -> Result {
        let due = Vec::from_iter(self.queue.extract_if(.., |(own, _)| stream.is_none_or(|stream| stream == *own)));
        self.waits += usize::from(!due.is_empty());
        self.ruined = due.into_iter().try_for_each(|(_, work)| self.run(work)).err();
        for byte in self.output.take() {
            // SAFETY: it takes no pointer. The text goes through the host's own buffer, as the real driver's does.
            unsafe { libc::putchar(byte.into()) };
        }
        self.check_usable()
    }

    pub fn limit(&mut self, limit: i32) -> Result<&mut usize> {
        match limit {
            0 => Ok(&mut self.limits.stack),
            1 => Ok(&mut self.limits.print),
            _ => Err(Code::UnsupportedLimit.because("the stand-in does not know this limit")),
        }
    }

    pub fn set_limit(&mut self, limit: i32, value: usize) -> Result {
        Code::InvalidValue.unless(limit != 0 || value <= MOST_STACK_BYTES, "no thread can have so much stack")?;
        Code::InvalidValue.unless(limit != 1 || !self.output.is_in_use, "a kernel has printed already")?;
        self.limit(limit).map(|limit| *limit = value)
    }

    pub fn allow_shared(&mut self, kernel: Handle, bytes: u32) -> Result {
        let found = self.kernels.get_index_mut(kernel.wrapping_sub(FIRST_KERNEL));
        let (&(module, kernel), allowed) = found.ok_or_else(|| Code::InvalidHandle.because("that is no kernel"))?;
        let total = bytes.saturating_add(self.modules[module].static_shared_bytes(kernel));
        Code::InvalidValue
            .unless(total <= MAX_SHARED, "no block can have so much shared memory")
            .map(|()| *allowed = Some(bytes))
    }

    pub fn allocate(&mut self, size: usize) -> Result<u64> {
        Code::InvalidValue.unless(size > 0, "the size is zero")?;
        Code::OutOfMemory.unless(size <= MEMORY_BYTES - self.blocks.values().sum::<usize>(), "the device is full")?;
        let address = self.memory.global.allocate(vec![JUNK; size], 256);
        self.blocks.insert(address, size);
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result {
        Code::InvalidValue.unless(address == 0 || self.blocks.remove(&address).is_some(), "no block starts there")?;
        self.memory.global.release(address);
        Ok(())
    }

    /// Device memory that the host copies.
    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        if size == 0 {
            return Ok(&mut []);
        }
        self.memory.bytes(address, size).map_err(|error| Code::InvalidValue.because(error.why))
    }

    pub fn load(&mut self, text: &str) -> Result<Handle> {
        self.modules.push(ptx::load(text, &mut self.memory)?);
        Ok(FIRST_MODULE + self.modules.len() - 1)
    }

    pub fn unload(&mut self, module: Handle) -> Result {
        self.module(module)?;
        self.unloaded.insert(module);
        Ok(())
    }

    fn module(&self, handle: Handle) -> Result<&Module> {
        self.modules
            .get(handle.wrapping_sub(FIRST_MODULE))
            .filter(|_| !self.unloaded.contains(&handle))
            .ok_or_else(|| Code::InvalidHandle.because("that is no module"))
    }

    pub fn kernel(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let found =
            self.module(module)?.functions.iter().position(|function| function.is_kernel && function.name == name);
        let found = found.ok_or_else(|| Code::NotFound.because(format!("no kernel `{name}`")))?;
        let entry = self.kernels.entry((module - FIRST_MODULE, found));
        let handle = FIRST_KERNEL + entry.index();
        entry.or_default();
        Ok(handle)
    }

    pub fn variable(&self, module: Handle, name: &str) -> Result<(u64, usize)> {
        let found = self.module(module)?.visible.get(name).map(|at| (at.address + at.space.window(), at.size));
        found.ok_or_else(|| Code::NotFound.because(format!("no visible variable `{name}`")))
    }

    /// `argument` gives the bytes of a parameter from its position and size.
    pub fn launch(
        &mut self,
        stream: Handle,
        kernel: Handle,
        sizes: Sizes,
        argument: impl Fn(usize, usize) -> Result<Vec<u8>>,
    ) -> Result {
        let found = self.kernels.get_index(kernel.wrapping_sub(FIRST_KERNEL));
        let (&(module, kernel), allowed) = found.ok_or_else(|| Code::InvalidHandle.because("that is no kernel"))?;
        self.module(FIRST_MODULE + module)?;
        let (positions, module, Sizes { grid, block, shared }) = ((module, kernel), &self.modules[module], sizes);
        let within =
            |sizes: [u32; 3], limits: [u32; 3]| sizes.iter().zip(limits).all(|(size, most)| (1..=most).contains(size));
        let fits = within(grid, MAX_GRID) && within(block, MAX_BLOCK) && block.iter().product::<u32>() <= MAX_BLOCK[0];
        Code::InvalidValue.unless(fits, "a size is zero, or past its limit")?;
        let most_shared = allowed.unwrap_or(DEFAULT_SHARED.saturating_sub(module.static_shared_bytes(kernel)));
        Code::InvalidValue.unless(shared <= most_shared, "the kernel has not been allowed so much shared memory")?;
        let (kernel, mut params) = (&module.functions[kernel], Region::starting_at(0));
        let is_bounded = kernel.most_threads.is_none_or(|most| u64::from(block.iter().product::<u32>()) <= most);
        Code::InvalidValue.unless(is_bounded, "the block is larger than the kernel's `.maxntid`")?;
        // The assembler keeps to a bound. Without one, it is free to give each value a register of its own.
        let registers = block.iter().product::<u32>().next_multiple_of(32) * kernel.most_registers();
        let has_registers = kernel.most_threads.is_some() || registers <= REGISTERS_PER_BLOCK;
        Code::LaunchOutOfResources.unless(has_registers, "the block may need more registers than there are")?;
        for (position, param) in kernel.params.iter().enumerate() {
            params.place(param.address, argument(position, param.size)?);
        }
        self.enqueue(stream, Work::Launch { module: positions.0, kernel: positions.1, sizes, params })?;
        Ok(())
    }
}
