//! Runs one instruction of one thread.

use super::access::{Intent, word};
use super::{Frame, Launch, MOST_STACK_BYTES, Status, Thread, arithmetic, malformed};
use crate::error::{Code, Result};
use crate::memory::{Region, Space};
use crate::ptx::{FIRST_FUNCTION, Instruction, Label, Opcode, Operand, Variable};

/// What a call saves at least: where to return to, and a register.
const CALL_BYTES: usize = 16;

impl<'l> Launch<'l> {
    pub(super) fn step(&mut self, thread: &mut Thread<'l>, shared: &mut Region) -> Result {
        let function = thread.frame.function;
        let inst =
            function.instructions.get(thread.frame.next).ok_or_else(|| malformed("it runs off its function's end"))?;
        thread.frame.next += 1;
        if inst.guard.as_ref().map(|guard| thread.get(guard)).transpose()? == Some(0) {
            return Ok(());
        }
        let operands = &inst.operands;
        match inst.opcode {
            Opcode::Move => thread.transfer(inst)?,
            Opcode::ConvertAddress => {
                let (address, window) = (thread.get(&operands[1])?, inst.space.map_or(0, Space::window));
                let converted =
                    if inst.has("to") { address.wrapping_sub(window) } else { address.wrapping_add(window) };
                thread.set(&operands[0], converted)?;
            }
            Opcode::IsInSpace => {
                let (space, _) = Space::of_generic(thread.get(&operands[1])?);
                thread.set(&operands[0], (Some(space) == inst.space).into())?;
            }
            Opcode::Load => self.load(thread, shared, inst)?,
            Opcode::Store => self.store(thread, shared, inst)?,
            Opcode::Atomic => self.atomic(thread, shared, inst)?,
            Opcode::Fence => {}
            Opcode::Barrier | Opcode::Shuffle | Opcode::Vote => thread.status = Status::Waiting(inst),
            Opcode::Branch => thread.branch(&operands[0], None)?,
            Opcode::BranchIndexed => thread.branch(&operands[1], Some(thread.get(&operands[0])?))?,
            Opcode::Call => self.call(thread, shared, operands)?,
            Opcode::Return => thread.leave()?,
            Opcode::Exit => thread.status = Status::Exited,
            Opcode::Trap => return Err(Code::LaunchFailed.because("it reaches `trap`")),
            _ => {
                let mut args = [0; 4];
                args.iter_mut()
                    .zip(&operands[1..])
                    .try_for_each(|(arg, operand)| thread.get(operand).map(|bits| *arg = bits))?;
                let result = arithmetic::compute(inst, args, &mut thread.carry);
                thread
                    .set(&operands[0], result.ok_or_else(|| malformed("the instruction does not take this type"))?)?;
            }
        }
        Ok(())
    }

    fn load(&mut self, thread: &mut Thread, shared: &mut Region, inst: &Instruction) -> Result {
        let (ty, targets) = (inst.ty(), inst.operands[0].members());
        let size = ty.size() * targets.len();
        let place = thread.address(inst, &inst.operands[1], size)?;
        let bytes = self.bytes((&mut thread.local, shared), place, size, Intent::Read)?.to_vec();
        let mut parts = targets.iter().zip(bytes.chunks(ty.size()));
        parts.try_for_each(|(target, bytes)| thread.set(target, ty.read(word(bytes)) as u64))
    }

    fn store(&mut self, thread: &mut Thread, shared: &mut Region, inst: &Instruction) -> Result {
        let mut bytes = Vec::new();
        for source in inst.operands[1].members() {
            bytes.extend(&thread.get(source)?.to_le_bytes()[..inst.ty().size()]);
        }
        let place = thread.address(inst, &inst.operands[0], bytes.len())?;
        self.bytes((&mut thread.local, shared), place, bytes.len(), Intent::Write)?.copy_from_slice(&bytes);
        Ok(())
    }

    fn atomic(&mut self, thread: &mut Thread, shared: &mut Region, inst: &Instruction) -> Result {
        let (size, operands) = (inst.ty().size(), &inst.operands);
        let (operand, replacement) = (thread.get(&operands[2])?, thread.get(&operands[operands.len() - 1])?);
        let place = thread.address(inst, &operands[1], size)?;
        let bytes = self.bytes((&mut thread.local, shared), place, size, Intent::Update)?;
        let old = word(bytes);
        let new =
            arithmetic::update(inst, old, operand, replacement).ok_or_else(|| malformed("`atom` has no operation"))?;
        bytes.copy_from_slice(&new.to_le_bytes()[..size]);
        thread.set(&operands[0], old)
    }

    fn call(&mut self, thread: &mut Thread<'l>, shared: &mut Region, operands: &'l [Operand]) -> Result {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (results.as_slice(), rest),
            _ => (&[][..], operands),
        };
        let address = thread.get(rest.first().ok_or_else(|| malformed("the call has no target"))?)?;
        let callee = self.module.functions.get(address.wrapping_sub(FIRST_FUNCTION) as usize).filter(|f| !f.is_kernel);
        let callee = callee.ok_or_else(|| Code::IllegalAddress.because("it calls an address that is no function's"))?;
        let args = if let Some(Operand::List(args)) = rest.get(1) { args.as_slice() } else { &[] };
        let (sources, mut frame) =
            (thread.places(args, &callee.params)?, Frame::new(callee, results, &mut thread.local));
        let recurses = thread.callers.iter().chain([&thread.frame]).any(|caller| std::ptr::eq(caller.function, callee));
        frame.recursion_bytes =
            thread.frame.recursion_bytes + usize::from(recurses) * (CALL_BYTES + callee.frame_size as usize);
        let fits = thread.local.len() <= MOST_STACK_BYTES && frame.recursion_bytes <= self.stack_limit;
        Code::IllegalAddress.unless(fits, "the stack overflows")?;
        for (source, param) in sources.into_iter().zip(&callee.params) {
            thread.local.copy_within(source..source + param.size, frame.base + param.address as usize);
        }
        thread.callers.push(std::mem::replace(&mut thread.frame, frame));
        if callee.is_defined { Ok(()) } else { self.vprintf(thread, shared).and_then(|()| thread.leave()) }
    }
}

impl Thread<'_> {
    /// A `mov`, which may pack several registers into one or the reverse.
    fn transfer(&mut self, inst: &Instruction) -> Result {
        let (targets, sources) = (inst.operands[0].members(), inst.operands[1].members());
        let width = |parts: &[Operand]| inst.ty().bits() as usize / parts.len().max(1);
        let mut bits = 0;
        for (position, source) in sources.iter().enumerate() {
            bits |= (self.get(source)? & u64::MAX >> (64 - width(sources))) << (position * width(sources));
        }
        targets
            .iter()
            .enumerate()
            .try_for_each(|(position, target)| self.set(target, bits >> (position * width(targets))))
    }

    fn branch(&mut self, label: &Operand, index: Option<u64>) -> Result {
        let labels = &self.frame.function.labels;
        let named = if let Operand::Label(label) = label { labels.get(*label) } else { None };
        let target = match (named, index) {
            (Some(Label::Table(targets)), Some(index)) => targets.get(index as usize).map(|&label| &labels[label]),
            _ => named,
        };
        let Some(&Label::At(next)) = target else { return Err(malformed("the branch has no target")) };
        self.frame.next = next;
        Ok(())
    }

    /// Where the variables of a call lie in local memory, if they are what the callee declares.
    fn places(&self, given: &[Operand], declared: &[Variable]) -> Result<Vec<usize>> {
        let fits = |(given, declared): (&Operand, &Variable)| matches!(given, Operand::Variable(at) if at.space == Space::Local && at.size == declared.size);
        if given.len() != declared.len() || !given.iter().zip(declared).all(fits) {
            return Err(malformed("the call does not fit its callee's parameters or results"));
        }
        given.iter().map(|variable| self.get(variable).map(|address| address as usize)).collect()
    }

    fn leave(&mut self) -> Result {
        let Some(caller) = self.callers.pop() else {
            self.status = Status::Exited;
            return Ok(());
        };
        let Frame { function, base, results, .. } = std::mem::replace(&mut self.frame, caller);
        for (target, result) in self.places(results, &function.results)?.into_iter().zip(&function.results) {
            let source = base + result.address as usize;
            self.local.copy_within(source..source + result.size, target);
        }
        self.local.truncate(self.frame.base + self.frame.function.frame_size as usize);
        Ok(())
    }
}
