//! The functions that end a program, jump, or call back into it.

use super::files::ERROR;
use super::{Call, NOTHING, Outcome, Step, int, undefined};
use crate::code::{FIRST_PARAM, Reg};
use crate::execute::Pause;
use crate::machine::Frame;
use crate::memory::Pointer;
use crate::stop::StopKind;
use irc_ir::{FuncId, Type};
use std::ops::Range;

/// A call of `setjmp`, to return from again.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    depth: usize,
    own: Frame,
    caller: Frame,
    pc: u32,
    base: u32,
}

/// A `qsort` in progress. It is a binary insertion sort, which is stable as glibc's is, and is easy to suspend for a comparison.
pub(super) struct Sort {
    depth: usize,
    /// The elements that are sorted so far, by their positions. The next one is being inserted.
    order: Vec<u64>,
    /// Where in that order it may belong.
    places: Range<usize>,
}

/// Where `qsort` takes the result of a comparison, and where the comparison's frame starts. Both are beyond its own registers.
const COMPARED: Reg = 16;
const CALLBACK_FRAME: Reg = 18;

impl Call<'_, '_> {
    pub(super) fn control(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        Ok(match (name, signature) {
            ("exit" | "_exit" | "_Exit", "i>") if self.state.device.grid.is_none() => {
                self.state.process.exit_status = Some(self.int());
                if name != "exit" {
                    self.state.process.exit_handlers.clear();
                }
                Outcome::Continue(Some(Pause::Finished))
            }
            ("abort", ">") => return Err(StopKind::Aborted),
            ("__assert_fail", "ppip>") => {
                let (test, file, line) = (self.text()?, self.text()?, format!(":{}: ", self.int()));
                let message = [&file, line.as_bytes(), &self.text()?, b": Assertion `", &test, b"' failed.\n"].concat();
                self.put(ERROR, &message, NOTHING)?;
                return Err(StopKind::Aborted);
            }
            ("atexit", "p>i") | ("__cxa_atexit", "ppp>i") => {
                let handler = self.pointer();
                let handler = self.function_at(handler)?;
                let params = Vec::from_iter(self.module.functions[handler].signature.param_types());
                let argument = match params[..] {
                    [] => Vec::new(),
                    [Type::PTR] if name != "atexit" => vec![self.number(), self.number()],
                    _ => return undefined("a handler for the program's end takes other parameters than it will get"),
                };
                self.state.process.exit_handlers.push((handler, argument));
                int(0)
            }
            // The guard of a local static variable in C++.
            ("__cxa_guard_acquire", "p>i") => {
                let guard = self.pointer();
                int((self.read(guard, 1)? == [0]).into())
            }
            ("__cxa_guard_release", "p>") => {
                let guard = self.pointer();
                self.write(guard, &[1]).map(|()| NOTHING)?
            }
            // `std::ios_base::Init`: the streams need no setting up.
            ("_ZNSt8ios_base4InitC1Ev" | "_ZNSt8ios_base4InitD1Ev", "p>") => NOTHING,
            ("getenv", "p>p") => Outcome::Address(Pointer::default()),
            ("setjmp" | "_setjmp", "p>i") | ("__sigsetjmp", "pi>i") => {
                let (buffer, state) = (self.pointer(), &mut *self.state);
                let [.., caller, own] = state.frames[..] else { return self.unsupported() };
                let jump = Jump { depth: state.frames.len(), own, caller, pc: state.pc, base: state.base };
                state.process.jumps.insert(buffer.address, jump);
                int(0)
            }
            ("longjmp" | "_longjmp" | "siglongjmp", "pi>") => {
                let (buffer, value, state) = (self.pointer(), self.int(), &mut *self.state);
                let is_active = |jump: &Jump| state.frames.get(jump.depth - 2) == Some(&jump.caller);
                let Some(jump) = state.process.jumps.get(&buffer.address).copied().filter(is_active) else {
                    return undefined(
                        "`longjmp` to a call of `setjmp` that was never made, or whose caller has returned",
                    );
                };
                state.release_slots(jump.depth);
                state.watches.unwind_to(jump.depth - 1);
                state.process.sorts.retain(|sort| sort.depth < jump.depth);
                state.frames.truncate(jump.depth - 1);
                state.frames.push(jump.own);
                (state.pc, state.base) = (jump.pc, jump.base);
                int(if value == 0 { 1 } else { value })
            }
            ("qsort", "pllp>") => self.sort()?,
            _ => Outcome::Unknown,
        })
    }

    pub(super) fn function_at(&self, pointer: Pointer) -> Step<FuncId> {
        match self.state.symbol_of(pointer) {
            Some(irc_ir::Symbol::Function(id)) => Ok(id),
            _ => undefined("the C library is given an address that is no function's"),
        }
    }

    /// Runs again after each comparison, with its arguments still in place.
    fn sort(&mut self) -> Step<Outcome> {
        let (start, count, size, compare) = (self.pointer(), self.number(), self.number(), self.pointer());
        let (depth, state) = (self.state.frames.len(), &mut *self.state);
        let middle = |places: &Range<usize>| places.start.midpoint(places.end);
        let mut sort = match state.process.sorts.pop_if(|sort| sort.depth == depth) {
            Some(sort) if (state.get(COMPARED) as i32) > 0 => {
                Sort { places: sort.places.start..middle(&sort.places), ..sort }
            }
            Some(sort) => Sort { places: middle(&sort.places) + 1..sort.places.end, ..sort },
            None if count == 0 || size == 0 => return Ok(NOTHING),
            None => {
                state.memory.check(self.module, start, count.saturating_mul(size), 1)?;
                Sort { depth, order: Vec::new(), places: 0..0 }
            }
        };
        if sort.places.is_empty() {
            sort.order.insert(sort.places.start, sort.order.len() as u64);
            sort.places = 0..sort.order.len();
        }
        if sort.order.len() as u64 == count {
            let copy = state.allocate(count * size, 1);
            state.copy_bytes(self.module, copy, start, count * size, false)?;
            for (to, from) in (0..).zip(sort.order) {
                state.copy_bytes(self.module, start.plus(to * size), copy.plus(from * size), size, false)?;
            }
            state.memory.release(copy);
            return Ok(NOTHING);
        }
        let callee = state.indirect_callee(self.module, compare, &[Type::PTR; 2], Type::I32)?;
        let needed = (state.base + CALLBACK_FRAME + FIRST_PARAM + 4) as usize;
        state.registers.resize(state.registers.len().max(needed), 0);
        state.set_pointer(CALLBACK_FRAME + FIRST_PARAM, start.plus(sort.order[middle(&sort.places)] * size));
        state.set_pointer(CALLBACK_FRAME + FIRST_PARAM + 2, start.plus(sort.order.len() as u64 * size));
        state.process.sorts.push(sort);
        state.pc -= 1;
        Ok(Outcome::Continue(Some(Pause::Call { callee, frame: CALLBACK_FRAME, to: COMPARED })))
    }
}
