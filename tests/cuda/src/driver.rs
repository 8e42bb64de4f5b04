//! The state of the one device, and the checks on each call.

use crate::error::{Code, Error, Result};
use crate::memory::{JUNK, Memory, Region};
use crate::ptx::{self, Module};
use crate::run::Launch;
use std::collections::HashMap;

const MEMORY_BYTES: usize = 2 << 30;
const MAX_GRID: [u32; 3] = [(1 << 31) - 1, 65535, 65535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_SHARED: u32 = 48 << 10;

/// Handles are numbers that differ by kind, so that one cannot be taken for another.
pub type Handle = usize;
const FIRST_MODULE: Handle = 0xa << 32;
const FIRST_KERNEL: Handle = 0xb << 32;

#[derive(Default)]
pub struct Context {
    memory: Memory,
    /// The size of each block from `cuMemAlloc`.
    blocks: HashMap<u64, usize>,
    modules: Vec<Module>,
    /// The module and the function behind each handle.
    kernels: Vec<(usize, usize)>,
    /// A launch is asynchronous, so what it prints and how it fails show only when the host waits for it.
    output: Vec<u8>,
    pending: Option<Error>,
    /// After a kernel's fault, every call fails.
    ruined: Option<Error>,
}

pub struct Sizes {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

impl Context {
    pub fn check_usable(&self) -> Result {
        self.ruined.clone().map_or(Ok(()), Err)
    }

    pub fn synchronize(&mut self) -> Result {
        for byte in self.output.drain(..) {
            // SAFETY: it takes no pointer. The text goes through the host's own buffer, as the real driver's does.
            unsafe { libc::putchar(byte.into()) };
        }
        self.ruined = self.pending.take();
        self.check_usable()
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

    fn module(&self, handle: Handle) -> Result<&Module> {
        self.modules
            .get(handle.wrapping_sub(FIRST_MODULE))
            .ok_or_else(|| Code::InvalidHandle.because("that is no module"))
    }

    pub fn kernel(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let found =
            self.module(module)?.functions.iter().position(|function| function.is_kernel && function.name == name);
        self.kernels
            .push((module - FIRST_MODULE, found.ok_or_else(|| Code::NotFound.because(format!("no kernel `{name}`")))?));
        Ok(FIRST_KERNEL + self.kernels.len() - 1)
    }

    pub fn variable(&self, module: Handle, name: &str) -> Result<(u64, usize)> {
        let found = self.module(module)?.visible.get(name).map(|at| (at.address + at.space.window(), at.size));
        found.ok_or_else(|| Code::NotFound.because(format!("no visible variable `{name}`")))
    }

    /// `argument` gives the bytes of a parameter from its position and size.
    pub fn launch(
        &mut self,
        kernel: Handle,
        sizes: Sizes,
        argument: impl Fn(usize, usize) -> Result<Vec<u8>>,
    ) -> Result {
        let found = self.kernels.get(kernel.wrapping_sub(FIRST_KERNEL));
        let &(module, kernel) = found.ok_or_else(|| Code::InvalidHandle.because("that is no kernel"))?;
        let (module, Sizes { grid, block, shared }) = (&self.modules[module], sizes);
        let within =
            |sizes: [u32; 3], limits: [u32; 3]| sizes.iter().zip(limits).all(|(size, most)| (1..=most).contains(size));
        let fits = within(grid, MAX_GRID) && within(block, MAX_BLOCK) && block.iter().product::<u32>() <= MAX_BLOCK[0];
        Code::InvalidValue.unless(fits && shared <= MAX_SHARED, "a size is zero, or past its limit")?;
        let (kernel, mut params) = (&module.functions[kernel], Region::starting_at(0));
        let is_bounded = kernel.most_threads.is_none_or(|most| u64::from(block.iter().product::<u32>()) <= most);
        Code::InvalidValue.unless(is_bounded, "the block is larger than the kernel's `.maxntid`")?;
        for (position, param) in kernel.params.iter().enumerate() {
            params.place(param.address, argument(position, param.size)?);
        }
        let (memory, output) = (&mut self.memory, &mut self.output);
        let mut launch = Launch { module, kernel, grid, block, dynamic_shared: shared, params, memory, output };
        self.pending = self.pending.take().or_else(|| launch.run().err());
        Ok(())
    }
}
