//! Throws: their payloads, finding a handler, and what a handler asks.

use super::code::{Reg, ThrowOp};
use super::machine::{Machine, Mode, State};
use super::memory::{Kind, Pointer};
use super::stop::StopKind;
use super::values::width;
use irc_ir::throw_record::{self, type_id};
use irc_ir::{Layout, Module, OrderedSet, Side, Type};
use rustc_hash::FxHashMap;

type Step<T = ()> = Result<T, StopKind>;

/// The registers of a `caught`: two for the name's address, one for the payload's type, and then the payload's.
pub(super) const CAUGHT_WIDTH: u64 = PAYLOAD as u64 + throw_record::PAYLOAD_BYTES;
const TYPE: Reg = 2;
const PAYLOAD: Reg = 3;

#[derive(Default)]
pub(super) struct Throws {
    /// The payload of the throw that is under way: its type and its registers.
    pub payload: Option<(Type, Vec<u64>)>,
    /// The last throw that was caught, which the handler's first instruction reads.
    caught: (Pointer, Option<(Type, Vec<u64>)>),
    /// The types of the payloads that have been caught. A register holds one more than a type's position here.
    types: OrderedSet<Type>,
    names: FxHashMap<(Side, String), Pointer>,
}

impl State {
    pub fn throw_operation(&mut self, module: &Module, operation: ThrowOp) -> Step {
        match operation {
            ThrowOp::Throw { name, payload } => {
                self.throws.payload = payload.map(|(ty, from)| self.copy_of(module, ty, from));
                return Err(StopKind::Threw(String::from_utf8_lossy(module.string(name)).into()));
            }
            ThrowOp::Rethrow(caught) => {
                self.throws.payload = self.payload_type(caught).map(|ty| self.copy_of(module, ty, caught + PAYLOAD));
                return self.throw_named(module, self.pointer(caught));
            }
            ThrowOp::Caught(to) => {
                let (name, payload) = std::mem::take(&mut self.throws.caught);
                let number = payload.as_ref().map_or(0, |&(ty, _)| self.throws.types.insert_full(ty).0 + 1);
                self.set_pointer(to, name);
                self.set(to + TYPE, number as u64);
                (to + PAYLOAD..).zip(payload.into_iter().flat_map(|it| it.1)).for_each(|(to, bits)| self.set(to, bits));
            }
            ThrowOp::Matches { to, caught, name } => {
                let is_equal = self.read_text(module, self.pointer(caught))? == module.string(name);
                self.set(to, is_equal.into());
            }
            ThrowOp::HasPayload { to, caught, ty } => self.set(to, (self.payload_type(caught) == Some(ty)).into()),
            ThrowOp::Payload { caught, ty, .. } if self.payload_type(caught) != Some(ty) => {
                return Err(StopKind::Undefined(format!("the throw has no payload of type {}", module.type_text(ty))));
            }
            ThrowOp::Payload { to, caught, ty } => {
                self.copy_registers(to, caught + PAYLOAD, width(&module.types, ty) as u32)
            }
            ThrowOp::Save { record, caught } => self.save(module, self.pointer(record), caught)?,
            ThrowOp::ThrowSaved { record, scratch } => return self.throw_saved(module, self.pointer(record), scratch),
        }
        Ok(())
    }

    fn copy_of(&self, module: &Module, ty: Type, from: Reg) -> (Type, Vec<u64>) {
        (ty, self.window(from, width(&module.types, ty) as u32).into())
    }

    fn payload_type(&self, caught: Reg) -> Option<Type> {
        self.throws.types.get_index((self.get(caught + TYPE) as usize).checked_sub(1)?).copied()
    }

    fn throw_named(&mut self, module: &Module, name: Pointer) -> Step {
        Err(StopKind::Threw(String::from_utf8_lossy(&self.read_text(module, name)?).into()))
    }

    /// Writes a record of the throw in the registers of a `caught`, or of none.
    fn save(&mut self, module: &Module, record: Pointer, caught: Option<Reg>) -> Step {
        self.write_bytes(module, record, &[0; throw_record::BYTES as usize])?;
        let Some(caught) = caught else { return Ok(()) };
        if let Some(ty) = self.payload_type(caught) {
            self.store(module, ty, record, caught + PAYLOAD, 1)?;
            self.write_bytes(module, record.plus(throw_record::TYPE_ID), &type_id(module, ty).to_le_bytes())?;
        }
        self.store(module, Type::PTR, record.plus(throw_record::NAME), caught, throw_record::ALIGN)
    }

    fn throw_saved(&mut self, module: &Module, record: Pointer, scratch: Reg) -> Step {
        self.load(module, Type::PTR, scratch, record.plus(throw_record::NAME), throw_record::ALIGN)?;
        self.load(module, Type::I64, scratch + TYPE, record.plus(throw_record::TYPE_ID), throw_record::ALIGN)?;
        let id = self.get(scratch + TYPE);
        if let Some(&ty) = self.throws.types.iter().find(|&&ty| type_id(module, ty) == id) {
            self.load(module, ty, scratch + PAYLOAD, record, 1)?;
            self.throws.payload = Some(self.copy_of(module, ty, scratch + PAYLOAD));
        }
        self.throw_named(module, self.pointer(scratch))
    }

    /// The address of a throw's name, for a handler on the current side.
    fn address_of_name(&mut self, name: &str) -> Step<Pointer> {
        let key = (self.memory.side, name.to_owned());
        if let Some(&known) = self.throws.names.get(&key) {
            return Ok(known);
        }
        let size = name.len() as u64 + 1;
        let address = self.memory.allocate(Kind::Object, Layout { size, align: 1 })?;
        self.memory.initialize(address, name.bytes().chain([0]));
        Ok(*self.throws.names.entry(key).or_insert(address))
    }
}

impl Machine {
    /// Goes to the innermost handler around the instruction that has thrown. Returns whether there is one.
    pub fn catch(&mut self, module: &Module, name: &str) -> Step<bool> {
        let (state, handlers) = (&mut self.state, &self.code.handlers);
        // The program counter has moved past the instruction, and so has each call's return address.
        let handler_at = |pc: u32| {
            let found = handlers.get(handlers.partition_point(|(code, _)| code.end < pc))?;
            (found.0.start < pc).then_some(found.1)
        };
        let callers =
            state.frames.iter().enumerate().skip(1).rev().map(|(depth, frame)| (depth, frame.return_to, frame.base));
        let mut places = [(state.frames.len(), state.pc, state.base)].into_iter().chain(callers);
        let Some((depth, pc, base)) = places.find_map(|(depth, pc, base)| Some((depth, handler_at(pc)?, base))) else {
            return Ok(false);
        };
        if state.mode == Mode::Run
            && let Some(broken) = state.broken_by_throw(module, name, depth)
        {
            return Err(broken);
        }
        state.release_slots(depth + 1);
        state.watches.unwind_to(depth);
        state.frames.truncate(depth);
        (state.pc, state.base, state.device.failure) = (pc, base, None);
        state.throws.caught = (state.address_of_name(name)?, state.throws.payload.take());
        Ok(true)
    }
}
