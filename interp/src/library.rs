//! The `extern`s that irc's own runtime calls, so that the interpreter can run legalized IR.
//!
//! The machine that they describe has one core, so the runtime starts no thread.

use super::code::{FIRST_PARAM, Reg};
use super::execute::Pause;
use super::machine::{Frame, State, World};
use super::memory::{Kind, Pointer};
use super::stop::StopKind;
use irc_ir::{FuncId, Layout, Module, Symbol, Type};
use rustc_hash::FxHashMap;
use std::mem::take;

type Step<T = ()> = Result<T, StopKind>;

const PAGE: u32 = 4096;
/// The flags `MAP_PRIVATE` and `MAP_ANONYMOUS`.
const FRESH_MAPPING: u64 = 0x22;

/// What a program has done through these functions.
#[derive(Default)]
pub(super) struct Process {
    /// The status that it gave `exit`.
    pub exit_status: Option<i32>,
    pub standard_error: Vec<u8>,
    /// The stacks that are switched away from, by the address at which each was saved.
    stacks: FxHashMap<u64, Stack>,
}

struct Stack {
    registers: Vec<u64>,
    frames: Vec<Frame>,
    pc: u32,
    base: u32,
    slots: Vec<(usize, Pointer)>,
}

impl State {
    /// Runs a function of the C library, and leaves the result in the registers of the first argument.
    pub(super) fn call_library(&mut self, world: &World, id: FuncId) -> Step<Option<Pause>> {
        const A: Reg = FIRST_PARAM;
        let (module, function) = (world.module, &world.module.functions[id]);
        let name = &module.names[function.instance.method];
        let params: Vec<Type> = function.signature.param_types().collect();
        use Type as T;
        match (name, params.as_slice(), function.result(), function.signature.variadic) {
            ("aligned_alloc", [T::I64, T::I64], T::PTR, false) if self.get(A).is_power_of_two() => {
                let memory = self.allocate(self.get(A + 1), self.get(A).min(1 << 30) as u32);
                self.set_pointer(A, memory.unwrap_or_default());
            }
            ("free", [T::PTR], T::VOID, false) => self.free(self.pointer(A))?,
            ("mmap", [T::PTR, T::I64, T::I32, T::I32, T::I32, T::I64], T::PTR, false)
                if self.get(A) == 0 && self.get(A + 4) & FRESH_MAPPING == FRESH_MAPPING =>
            {
                let memory = self.allocate(self.get(A + 2), PAGE);
                self.set_pointer(A, memory.unwrap_or(Pointer { address: u64::MAX, origin: 0 }));
            }
            // Neither has anything to do: every access is checked already, and output is not buffered.
            ("mprotect", [T::PTR, T::I64, T::I32], T::I32, false) | ("fflush", [T::PTR], T::I32, false) => {
                self.set(A, 0)
            }
            // Frames are not kept on the stacks that the runtime maps, so those can be as small as it allows.
            ("getrlimit", [T::I32, T::PTR], T::I32, false) => {
                self.write_bytes(module, self.pointer(A + 1), &[0; 16])?;
                self.set(A, 0);
            }
            // EAGAIN. Without a key the runtime installs no guard, and the interpreter has its own limit on calls.
            ("pthread_key_create", [T::PTR, T::PTR], T::I32, false) => self.set(A, 11),
            // No other thread can want a lock.
            ("pthread_mutexattr_init" | "pthread_mutexattr_setrobust", [T::PTR, ..], T::I32, false)
            | ("pthread_mutex_init" | "pthread_mutex_trylock", [T::PTR, ..], T::I32, false) => self.set(A, 0),
            ("sched_getaffinity", [T::I32, T::I64, T::PTR], T::I32, false) => {
                let mut cores = vec![0; self.get(A + 1).clamp(1, PAGE.into()) as usize];
                cores[0] = 1;
                self.write_bytes(module, self.pointer(A + 2), &cores)?;
                self.set(A, 0);
            }
            ("snprintf", [T::PTR, T::I64, T::PTR], T::I32, true) => {
                let mut text = self.format(module, id, A + 3)?;
                let (length, room) = (text.len(), self.get(A + 2) as usize);
                text.truncate(room.saturating_sub(1));
                text.extend((room > 0).then_some(0));
                self.write_bytes(module, self.pointer(A), &text)?;
                self.set(A, length as u64);
            }
            ("dprintf", [T::I32, T::PTR], T::I32, true) if self.get(A) == 2 => {
                let text = self.format(module, id, A + 1)?;
                self.set(A, text.len() as u64);
                self.process.standard_error.extend(text);
            }
            ("exit", [T::I32], T::VOID | T::NEVER, false) if self.device.grid.is_none() => {
                self.process.exit_status = Some(self.get(A) as i32);
                return Ok(Some(Pause::Finished));
            }
            ("irc_switch_stacks", [T::PTR, T::PTR, T::PTR], T::VOID, false) => {
                return self.switch_stacks(module, [A, A + 2, A + 4].map(|at| self.pointer(at)));
            }
            _ => return Err(StopKind::NoBody(id)),
        }
        Ok(None)
    }

    fn allocate(&mut self, size: u64, align: u32) -> Option<Pointer> {
        (size <= self.memory.limit).then(|| self.memory.allocate(Kind::Heap, Layout { size, align }).ok())?
    }

    fn free(&mut self, pointer: Pointer) -> Step {
        match self.memory.allocation(pointer) {
            Some(at) if at.kind == Kind::Heap && at.base == pointer.address => self.memory.release(pointer),
            None if pointer.address == 0 => {}
            _ => return Err(StopKind::Undefined("`free` of an address that is not allocated".into())),
        }
        Ok(())
    }

    /// Formats as `printf` does, for the conversions `%s`, `%d` and `%lld`. The arguments follow the format's registers.
    fn format(&mut self, module: &Module, id: FuncId, format: Reg) -> Step<Vec<u8>> {
        let (pattern, mut next, mut text) = (self.read_text(module, self.pointer(format))?, format + 2, Vec::new());
        let mut rest = pattern.as_slice();
        loop {
            let has_argument = (self.base + next) as usize + 1 < self.registers.len();
            rest = match rest {
                [] => return Ok(text),
                [b'%', b's', rest @ ..] if has_argument => {
                    text.extend(self.read_text(module, self.pointer(next))?);
                    next += 2;
                    rest
                }
                [b'%', b'd', after @ ..] | [b'%', b'l', b'l', b'd', after @ ..] if has_argument => {
                    let ty = if rest[1] == b'd' { Type::I32 } else { Type::I64 };
                    text.extend(ty.signed(self.get(next)).to_string().bytes());
                    next += 1;
                    after
                }
                [b'%', ..] => return Err(StopKind::NoBody(id)),
                [letter, rest @ ..] => (text.push(*letter), rest).1,
            };
        }
    }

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
