//! Runs a kernel: one block at a time, whose threads take turns.

mod access;
mod arithmetic;
mod meet;
mod printf;
mod step;

use crate::error::{Code, Error, Result};
use crate::memory::{JUNK, Memory, Region};
use crate::ptx::{DYNAMIC_SHARED, Function, Instruction, Module, Operand};

pub use printf::PrintBuffer;

/// The most local memory that a thread may have.
pub const MOST_STACK_BYTES: usize = 512 << 10;
const WARP_SIZE: usize = 32;
const STEPS_IN_A_TURN: u64 = 200;
/// A launch that takes more is taken to hang.
const MOST_STEPS: u64 = 1 << 30;

pub struct Launch<'l> {
    pub module: &'l Module,
    pub kernel: &'l Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// The stack that a thread has for calls whose depth the driver cannot work out.
    pub stack_limit: usize,
    pub params: Region,
    pub memory: &'l mut Memory,
    /// What `vprintf` has written.
    pub output: &'l mut PrintBuffer,
}

struct Frame<'l> {
    function: &'l Function,
    next: usize,
    registers: Vec<u64>,
    /// Where its variables start in the thread's local memory.
    base: usize,
    /// The stack that this call and those before it take, beyond the first call of each function.
    recursion_bytes: usize,
    /// The caller's variables that get its results.
    results: &'l [Operand],
}

#[derive(Clone, Copy)]
enum Status<'l> {
    Running,
    /// At an instruction that several threads run together.
    Waiting(&'l Instruction),
    Exited,
}

struct Thread<'l> {
    /// `%tid`, `%ntid`, `%ctaid` and `%nctaid`.
    geometry: [[u32; 3]; 4],
    lane: usize,
    dynamic_shared: u32,
    frame: Frame<'l>,
    callers: Vec<Frame<'l>>,
    local: Vec<u8>,
    carry: bool,
    status: Status<'l>,
}

impl<'l> Frame<'l> {
    /// Puts the frame's variables on top of `local`.
    fn new(function: &'l Function, results: &'l [Operand], local: &mut Vec<u8>) -> Self {
        let base = (local.len() + 1).next_multiple_of(256);
        local.resize(base + function.frame_size as usize, JUNK);
        let registers = function.register_masks.iter().map(|mask| u64::from_le_bytes([JUNK; 8]) & mask).collect();
        Self { function, next: 0, registers, base, recursion_bytes: 0, results }
    }
}

impl Thread<'_> {
    fn locate(&self, error: Error) -> Error {
        let (function, [thread, _, block, _]) = (self.frame.function, self.geometry);
        let line = function.instructions.get(self.frame.next.wrapping_sub(1)).map_or(0, |inst| inst.line);
        error
            .code
            .because(format!("line {line}, in {}, thread {thread:?} of block {block:?}: {}", function.name, error.why))
    }
}

fn positions([x, y, z]: [u32; 3]) -> impl DoubleEndedIterator<Item = [u32; 3]> {
    (0..z).flat_map(move |z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])))
}

impl<'l> Launch<'l> {
    /// Blocks and threads go last first, so that nothing can rely on the order in which irc's interpreter runs them.
    pub fn run(&mut self) -> Result {
        let mut steps = 0;
        positions(self.grid).rev().try_for_each(|block| self.run_block(block, &mut steps))
    }

    fn run_block(&mut self, block: [u32; 3], steps: &mut u64) -> Result {
        let mut shared = self.module.shared.clone();
        shared.place(DYNAMIC_SHARED, vec![JUNK; self.dynamic_shared as usize]);
        let start = |(number, id)| {
            let (geometry, mut local) = ([id, self.block, block, self.grid], Vec::new());
            let (frame, lane, dynamic_shared) =
                (Frame::new(self.kernel, &[], &mut local), number % WARP_SIZE, self.dynamic_shared);
            Thread {
                geometry,
                lane,
                dynamic_shared,
                frame,
                callers: Vec::new(),
                local,
                carry: false,
                status: Status::Running,
            }
        };
        let mut threads: Vec<Thread> = positions(self.block).enumerate().map(start).collect();
        while threads.iter().any(|thread| !matches!(thread.status, Status::Exited)) {
            for thread in threads.iter_mut().rev() {
                let end_of_turn = *steps + STEPS_IN_A_TURN;
                while matches!(thread.status, Status::Running) && *steps < end_of_turn {
                    self.step(thread, &mut shared).map_err(|error| thread.locate(error))?;
                    *steps += 1;
                }
            }
            Code::LaunchTimeout.unless(*steps < MOST_STEPS, "the kernel does not end")?;
            meet::release(&mut threads)?;
        }
        Ok(())
    }
}

fn malformed(why: &str) -> Error {
    Code::LaunchFailed.because(why)
}
