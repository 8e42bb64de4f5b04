//! Follows the values that a shuffle took from a lane that has returned or does not exist.
//!
//! Such a value is unspecified, but getting one is no mistake: a reduction over part of a warp leaves them in lanes whose
//! results it ignores. So the value is tainted, as is all that is computed from it. The shuffle is reported only once a
//! tainted value decides a branch, forms an address, is printed, or is stored outside the thread's stack slots. A thread
//! runs one instruction at a time while it holds any taint, and at full speed otherwise.

use super::super::code::{Binary, Code, Instr, Operation, Reg, Test, with_fast_forms};
use super::super::machine::State;
use super::super::memory::Kind;
use super::KernelOp;
use rustc_hash::FxHashMap;

/// The shuffle that a value comes from, by the `pc` after it.
pub(super) type Origin = u32;

/// The tainted values of one thread.
#[derive(Default)]
pub(in super::super) struct Taint {
    /// The tainted registers, by position in the thread's stack, each with the bits that it held. If the bits differ,
    /// the register has been overwritten.
    registers: FxHashMap<u32, (Origin, u64)>,
    /// The registers that the last instruction has tainted, whose bits are still to be noted.
    fresh: Vec<(u32, Origin)>,
    /// By address in a stack slot.
    slots: FxHashMap<u64, Origin>,
}

impl Taint {
    pub fn is_empty(&self) -> bool {
        self.registers.is_empty() && self.fresh.is_empty() && self.slots.is_empty()
    }

    pub(super) fn set(&mut self, position: u32, origin: Option<Origin>) {
        self.registers.remove(&position);
        self.fresh.extend(origin.map(|origin| (position, origin)));
    }
}

impl State {
    pub(super) fn taint_of(&self, register: Reg) -> Option<Origin> {
        let &(origin, bits) = self.device.taint.registers.get(&(self.base + register))?;
        (bits == self.get(register)).then_some(origin)
    }

    fn derive_taint(&mut self, to: Reg, from: &[Reg]) {
        let origin = from.iter().find_map(|&register| self.taint_of(register));
        self.device.taint.set(self.base + to, origin);
    }

    /// `to` is a position in the stack.
    fn copy_taint(&mut self, to: u32, from: Reg, count: u32) {
        let origins: Vec<_> = (from..from + count).map(|register| self.taint_of(register)).collect();
        (to..).zip(origins).for_each(|(position, origin)| self.device.taint.set(position, origin));
    }

    fn report_taint(&mut self, used: impl IntoIterator<Item = Reg>) {
        let origins: Vec<_> = used.into_iter().filter_map(|register| self.taint_of(register)).collect();
        self.device.unspecified_shuffles.extend(origins);
    }

    /// Notes what the instruction that is about to run does with tainted values.
    pub(in super::super) fn follow_taint(&mut self, code: &Code, types: &irc_ir::Types) {
        let Taint { registers, fresh, .. } = &mut self.device.taint;
        registers.extend(fresh.drain(..).map(|(at, origin)| (at, (origin, self.registers[at as usize]))));
        macro_rules! follow {
            (
                binary { $($math:ident: $narrow:ident $narrow_ty:ident $wide:ident $wide_ty:ident,)* }
                test { $($comparison:ident: $if_narrow:ident $if_narrow_ty:ident $if_wide:ident $if_wide_ty:ident,)* }
            ) => {
                match code.instrs[self.pc as usize] {
                    $(Instr::$narrow(Binary { to, a, b, .. }) | Instr::$wide(Binary { to, a, b, .. }))|* => {
                        self.derive_taint(to, &[a, b])
                    }
                    $(Instr::$if_narrow(Test { a, b, .. }) | Instr::$if_wide(Test { a, b, .. }))|* => {
                        self.report_taint([a, b])
                    }
                    Instr::Move { to, from, .. } => self.derive_taint(to, &[from]),
                    Instr::Select { to, condition, on_true, on_false } => {
                        self.derive_taint(to, &[condition, if self.get(condition) != 0 { on_true } else { on_false }])
                    }
                    Instr::Math { math, to, args, .. } => self.derive_taint(to, &args[..math.arity()]),
                    Instr::Offset { to, pointer, index, .. } => self.derive_taint(to, &[pointer, index]),
                    Instr::Jump { .. } | Instr::Call { .. } => {}
                    Instr::Return { from, count, .. } => {
                        self.frames.last().map(|frame| frame.result).into_iter().for_each(|to| self.copy_taint(to, from, count))
                    }
                    Instr::Operation(operation) => self.follow_operation(&code.operations[operation as usize], types),
                }
            };
        }
        with_fast_forms!(follow);
    }

    /// Any other operation drops the taint, so that a report is missed rather than wrong.
    fn follow_operation(&mut self, operation: &Operation, types: &irc_ir::Types) {
        let width = |ty| super::super::values::width(types, ty) as u32;
        match *operation {
            Operation::Copy { to, from, count } => self.copy_taint(self.base + to, from, count),
            Operation::Load { ty, to, from, .. } => {
                self.report_taint([from]);
                let origin = self.device.taint.slots.get(&self.get(from)).copied().filter(|_| width(ty) == 1);
                (to..to + width(ty)).for_each(|register| self.device.taint.set(self.base + register, origin));
            }
            Operation::Store { ty, to, from, .. } => {
                self.report_taint([to]);
                if self.memory.allocation(self.pointer(to)).is_some_and(|at| at.kind == Kind::Slot) {
                    let (start, origin) = (self.get(to), self.taint_of(from).filter(|_| width(ty) == 1));
                    self.device.taint.slots.retain(|address, _| address.wrapping_sub(start) >= types.size(ty));
                    self.device.taint.slots.extend(origin.map(|origin| (start, origin)));
                } else {
                    self.report_taint(from..from + width(ty));
                }
            }
            Operation::Memcpy { args: [to, _, size], .. } | Operation::Memset { args: [to, _, size] } => {
                self.report_taint([to, size]);
                let (start, size) = (self.get(to), self.get(size));
                self.device.taint.slots.retain(|address, _| address.wrapping_sub(start) >= size);
            }
            Operation::Atomic { args, .. } => self.report_taint(args),
            Operation::AtomicAccess { address, value, write, .. } => {
                self.report_taint([address].into_iter().chain(write.then_some(value)))
            }
            Operation::Print(ref operands) => self.report_taint(operands.iter().map(|&(_, register)| register)),
            Operation::Switch { operand, .. } => self.report_taint([operand]),
            Operation::Kernel(KernelOp::Query { to, .. }) => self.derive_taint(to, &[]),
            _ => {}
        }
    }
}
