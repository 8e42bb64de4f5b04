//! Allocation, for C and for C++.

use super::{Call, NOTHING, Outcome, Step, int, undefined};
use crate::machine::State;
use crate::memory::{Kind, Pointer};
use crate::stop::StopKind;
use irc_ir::Layout;

const MALLOC_ALIGN: u64 = 16;

impl State {
    /// Gives null if there is no room.
    pub(super) fn allocate(&mut self, size: u64, align: u64) -> Pointer {
        let layout = Some(Layout { size, align: align.min(1 << 30) as u32 }).filter(|_| size <= self.memory.limit);
        layout.and_then(|layout| self.memory.allocate(Kind::Heap, layout).ok()).unwrap_or_default()
    }

    pub(crate) fn copy_to_heap(&mut self, bytes: &[u8]) -> Step<Pointer> {
        let copy = self.memory.allocate(Kind::Heap, Layout { size: bytes.len() as u64, align: MALLOC_ALIGN as u32 })?;
        self.memory.initialize(copy, bytes.iter().copied());
        Ok(copy)
    }
}

impl Call<'_, '_> {
    pub(super) fn heap(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        Ok(Outcome::Address(match (name, signature) {
            ("malloc", "l>p") => {
                let size = self.number();
                self.state.allocate(size, MALLOC_ALIGN)
            }
            // `operator new` and `operator new[]`.
            ("_Znwm" | "_Znam", "l>p") => {
                let size = self.number();
                let memory = Some(self.state.allocate(size, MALLOC_ALIGN)).filter(|memory| memory.address != 0);
                memory.ok_or_else(|| StopKind::Limit(format!("{} bytes of memory", self.state.memory.limit)))?
            }
            ("calloc", "ll>p") => {
                let size = self.number().saturating_mul(self.number());
                let memory = self.state.allocate(size, MALLOC_ALIGN);
                if memory.address != 0 {
                    let span = self.state.memory.check(self.module, memory, size, 1)?;
                    self.state.memory.set(&span, size as usize, 0);
                }
                memory
            }
            ("aligned_alloc" | "memalign", "ll>p") => match (self.number(), self.number()) {
                (align, size) if align.is_power_of_two() => self.state.allocate(size, align),
                _ => Pointer::default(),
            },
            ("posix_memalign", "pll>i") => {
                let (result, align, size) = (self.pointer(), self.number(), self.number());
                if !align.is_power_of_two() || align < 8 {
                    return Ok(int(libc::EINVAL));
                }
                let memory = self.state.allocate(size, align);
                if memory.address == 0 {
                    return Ok(int(libc::ENOMEM));
                }
                return self.store_pointer(result, memory).map(|()| int(0));
            }
            ("realloc", "pl>p") => {
                let (old, size) = (self.pointer(), self.number());
                let kept = self.size_of_block(old)?.min(size);
                let new = self.state.allocate(size, MALLOC_ALIGN);
                if new.address != 0 {
                    self.state.copy_bytes(self.module, new, old, kept, false)?;
                    self.free(old)?;
                }
                new
            }
            ("free" | "_ZdlPv" | "_ZdaPv", "p>") | ("_ZdlPvm" | "_ZdaPvm", "pl>") => {
                let memory = self.pointer();
                return self.free(memory).map(|()| NOTHING);
            }
            _ => return Ok(Outcome::Unknown),
        }))
    }

    fn size_of_block(&self, pointer: Pointer) -> Step<u64> {
        match self.state.memory.allocation(pointer) {
            Some(at) if at.kind == Kind::Heap && at.base == pointer.address => Ok(at.size),
            None if pointer.address == 0 => Ok(0),
            _ => undefined("`free` of an address that is not allocated"),
        }
    }

    fn free(&mut self, pointer: Pointer) -> Step {
        self.size_of_block(pointer)?;
        if pointer.address != 0 {
            self.state.memory.release(pointer);
        }
        Ok(())
    }
}
