//! The functions that only irc's own runtime calls, so that the interpreter can run legalized IR.

use super::{Call, Outcome, Step, int};
use crate::code::FIRST_PARAM;
use crate::execute::Pause;
use crate::machine::{Frame, State};
use crate::memory::Pointer;
use crate::stop::StopKind;
use irc_ir::{Module, Symbol, Type};
use std::mem::take;

const PAGE: u64 = 4096;
const FRESH_MAPPING: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

pub(super) struct Stack {
    registers: Vec<u64>,
    frames: Vec<Frame>,
    pc: u32,
    base: u32,
    slots: Vec<(usize, Pointer)>,
}

impl Call<'_, '_> {
    pub(super) fn runtime(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        Ok(match (name, signature) {
            ("mmap", "pliiil>p") => {
                let (address, size, _, flags) = (self.pointer().address, self.number(), self.int(), self.int());
                if address != 0 || flags & FRESH_MAPPING != FRESH_MAPPING {
                    return self.unsupported();
                }
                let memory = self.state.allocate(size, PAGE);
                Outcome::Address(if memory.address == 0 { Pointer { address: u64::MAX, origin: 0 } } else { memory })
            }
            // Every access is checked already, and there are no pages.
            ("mprotect" | "madvise", "pli>i") => int(0),
            // Frames are not kept on the stacks that the runtime maps, so those can be as small as it allows.
            ("getrlimit", "ip>i") => {
                let (_, limits) = (self.int(), self.pointer());
                self.write(limits, &[0; 16]).map(|()| int(0))?
            }
            // Without a key the runtime installs no guard, and the interpreter has its own limit on calls.
            ("pthread_key_create", "pp>i") => int(libc::EAGAIN),
            // No other thread can want a lock.
            ("pthread_mutexattr_init" | "pthread_mutex_trylock", "p>i")
            | ("pthread_mutexattr_setrobust", "pi>i")
            | ("pthread_mutex_init", "pp>i") => int(0),
            ("sched_getaffinity", "ilp>i") => {
                let (_, size, to) = (self.int(), self.number(), self.pointer());
                let mut cores = vec![0; size.clamp(1, PAGE) as usize];
                cores[0] = 1;
                self.write(to, &cores).map(|()| int(0))?
            }
            ("irc_switch_stacks", "ppp>") => {
                let args = [(); 3].map(|()| self.pointer());
                Outcome::Continue(self.state.switch_stacks(self.module, args)?)
            }
            _ => Outcome::Unknown,
        })
    }
}

impl State {
    /// Saves this stack at `save`, and goes on where `stack` was left. A new stack holds the address of a function, which
    /// gets `argument`.
    fn switch_stacks(&mut self, module: &Module, [argument, save, stack]: [Pointer; 3]) -> Step<Option<Pause>> {
        // A saved stack is identified by a number that is not the address of any allocation.
        self.set_pointer(FIRST_PARAM, Pointer { address: save.address, origin: 0 });
        self.store(module, Type::PTR, save, FIRST_PARAM, 8)?;
        let resumed = self.process.stacks.remove(&stack.address);
        if resumed.is_none() {
            self.load(module, Type::PTR, FIRST_PARAM, stack, 8)?;
        }
        let entry = self.symbol_of(self.pointer(FIRST_PARAM));
        let (registers, frames, slots) = (take(&mut self.registers), take(&mut self.frames), take(&mut self.slots));
        self.process.stacks.insert(save.address, Stack { registers, frames, pc: self.pc, base: self.base, slots });
        match (resumed, entry) {
            (Some(Stack { registers, frames, pc, base, slots }), _) => {
                (self.registers, self.frames, self.pc, self.base, self.slots) = (registers, frames, pc, base, slots);
                Ok(None)
            }
            (None, Some(Symbol::Function(callee))) => {
                (self.registers, self.base) = (vec![0, argument.address, argument.origin], 0);
                Ok(Some(Pause::Call { callee, frame: 0, to: 0 }))
            }
            (None, _) => Err(StopKind::Undefined("a switch to a stack that holds no function".into())),
        }
    }
}
