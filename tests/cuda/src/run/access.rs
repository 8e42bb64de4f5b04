//! A thread's reads and writes of registers and memory.

use super::{Launch, Thread, malformed};
use crate::error::{Code, Result};
use crate::memory::{Region, Space};
use crate::ptx::{FIRST_FUNCTION, Instruction, Operand, Special};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intent {
    Read,
    Write,
    Update,
}

pub(super) fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl Operand {
    /// The members of a list, or else the operand alone.
    pub(super) fn members(&self) -> &[Operand] {
        if let Operand::List(members) = self { members } else { std::slice::from_ref(self) }
    }
}

impl Thread<'_> {
    pub(super) fn get(&self, operand: &Operand) -> Result<u64> {
        Ok(match *operand {
            Operand::Register(register) => self.frame.registers[register],
            Operand::Not(ref predicate) => self.get(predicate)? ^ 1,
            Operand::Constant(bits) => bits,
            Operand::Special(Special::Geometry(register, axis)) => self.geometry[register][axis].into(),
            Operand::Special(Special::Lane) => self.lane as u64,
            Operand::Special(Special::DynamicSharedSize) => self.dynamic_shared.into(),
            Operand::Variable(at) if at.space == Space::Local => self.frame.base as u64 + at.address,
            Operand::Variable(at) => at.address,
            Operand::Function(index) => FIRST_FUNCTION + index as u64,
            _ => return Err(malformed("an operand has no value")),
        })
    }

    pub(super) fn set(&mut self, operand: &Operand, bits: u64) -> Result {
        match *operand {
            Operand::Register(at) => self.frame.registers[at] = bits & self.frame.function.register_masks[at],
            Operand::Sink => {}
            _ => return Err(malformed("a result is not a register")),
        }
        Ok(())
    }

    /// The space and address that `[…]` stands for in an access of `size` bytes.
    pub(super) fn address(&self, inst: &Instruction, operand: &Operand, size: usize) -> Result<(Space, u64)> {
        let Operand::Address(base, offset) = operand else { return Err(malformed("an address has no brackets")) };
        let address = self.get(base)?.wrapping_add_signed(*offset);
        let (space, address) = match (&**base, inst.space) {
            (Operand::Variable(at), space) => {
                let is_inside = usize::try_from(*offset).is_ok_and(|offset| offset + size <= at.size) || at.size == 0;
                Code::IllegalAddress.unless(is_inside, "the access is outside its variable")?;
                // The parameters of calls are kept in local memory.
                let fits =
                    space.is_none_or(|space| space == at.space || (space, at.space) == (Space::Param, Space::Local));
                Code::IllegalAddress.unless(fits, "the variable is in another space").map(|()| (at.space, address))?
            }
            (_, Some(space)) => (space, address),
            (_, None) => Space::of_generic(address),
        };
        Code::MisalignedAddress
            .unless(address.is_multiple_of(size as u64), "the address is below the access's alignment")?;
        Ok((space, address))
    }
}

impl Launch<'_> {
    pub(super) fn bytes<'m>(
        &'m mut self,
        (local, shared): (&'m mut [u8], &'m mut Region),
        (space, address): (Space, u64),
        size: usize,
        intent: Intent,
    ) -> Result<&'m mut [u8]> {
        match (space, intent) {
            (Space::Global, _) => self.memory.global.bytes(address, size),
            (Space::Shared, _) => shared.bytes(address, size),
            (Space::Const, Intent::Read) => self.memory.constant.bytes(address, size),
            (Space::Param, Intent::Read) => self.params.bytes(address, size),
            (Space::Local, Intent::Read | Intent::Write) => {
                let found = local.get_mut(address as usize..).and_then(|rest| rest.get_mut(..size));
                found.ok_or_else(|| Code::IllegalAddress.because("the access is outside the thread's stack"))
            }
            _ => Err(Code::IllegalAddress.because(format!("the {space:?} space does not allow this access"))),
        }
    }
}
