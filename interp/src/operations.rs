//! The operations that access memory or have external effects.

use super::code::{Operation, Reg};
use super::execute::Pause;
use super::kernel::Use;
use super::machine::{Mode, State, World};
use super::memory::{Found, Kind, Pointer, Span};
use super::stop::StopKind;
use irc_ir::{AtomicKind, FuncId, Module, Symbol, Type};

type Step<T = ()> = Result<T, StopKind>;

fn undefined<T>(what: impl Into<String>) -> Step<T> {
    Err(StopKind::Undefined(what.into()))
}

impl State {
    #[inline(never)]
    pub fn operate(&mut self, world: &mut World, operation: &Operation) -> Step<Option<Pause>> {
        let module = world.module;
        match *operation {
            Operation::Load { ty, to, from, align } => self.load(module, ty, to, self.pointer(from), align)?,
            Operation::Store { ty, to, from, align } => self.store(module, ty, self.pointer(to), from, align)?,
            Operation::Copy { to, from, count } => self.copy_registers(to, from, count),
            Operation::Element { array, index, length, value, count, write } => {
                let index = Some(self.get(index)).filter(|&index| index < length);
                let element = array + count * index.ok_or_else(|| StopKind::Threw("BoundsError".into()))? as u32;
                if write {
                    self.copy_registers(element, value, count)
                } else {
                    self.copy_registers(value, element, count)
                }
            }
            Operation::Slot { to, layout } | Operation::Object { to, layout } => {
                let is_slot = matches!(operation, Operation::Slot { .. });
                let pointer = self.memory.allocate(if is_slot { Kind::Slot } else { Kind::Object }, layout)?;
                self.slots.extend(is_slot.then_some((self.frames.len(), pointer)));
                self.objects.extend((!is_slot && self.mode == Mode::Evaluate).then_some(pointer));
                self.charge_bytes(layout.size + 64);
                self.set_pointer(to, pointer);
            }
            Operation::Memcpy { args: [to, from, size], may_overlap } => {
                self.copy_bytes(module, self.pointer(to), self.pointer(from), self.get(size), may_overlap)?;
            }
            Operation::Memset { args: [to, byte, size] } if self.get(size) > 0 => {
                let span = self.writable(module, self.pointer(to), self.get(size), 1)?;
                self.memory.set(&span, self.get(size) as usize, self.get(byte) as u8);
                self.charge_bytes(self.get(size));
            }
            Operation::Memset { .. } => {}
            Operation::Atomic { atomic, ty, to, args } => {
                return self
                    .atomically(atomic, self.get(args[0]), |state| state.atomic(module, atomic.kind, ty, to, args));
            }
            Operation::AtomicAccess { atomic, ty, address, value, write } => {
                let (pointer, align) = (self.pointer(address), module.types.layout(ty).align);
                return self.atomically(atomic, pointer.address, |state| match write {
                    true => state.store(module, ty, pointer, value, align).map(|()| true),
                    false => state.load(module, ty, value, pointer, align).map(|()| false),
                });
            }
            Operation::Kernel(op) => return self.kernel_operation(module, op),
            Operation::Expose(pointer) => self.expose(self.pointer(pointer).origin)?,
            Operation::Recover(pointer) => self.set_pointer(pointer, self.memory.recover(self.get(pointer))),
            Operation::Comparable(a, b) if !self.are_comparable(self.pointer(a), self.pointer(b)) => {
                return Err(StopKind::DependsOnAddress);
            }
            Operation::SameAllocation(a, b) if !self.are_in_one_allocation(self.pointer(a), self.pointer(b)) => {
                return Err(StopKind::DependsOnAddress);
            }
            Operation::Comparable(..) | Operation::SameAllocation(..) => {}
            Operation::Assume { math, flags, from, ty, args } => {
                if let Some(flag) = math.broken_flags(flags, from, ty, args.map(|arg| self.get(arg))).words().next() {
                    return undefined(format!("the operands of `{math}` break its `{flag}`"));
                }
            }
            Operation::InBounds(register) => {
                let pointer = self.pointer(register);
                if self.memory.allocation(pointer).is_some_and(|at| pointer.address.wrapping_sub(at.base) > at.size) {
                    return undefined("an address marked `inbounds` is outside its allocation");
                }
            }
            Operation::Print(ref operands) => self.print(world, operands)?,
            Operation::Switch { operand, ref cases, default, cost } => {
                self.fuel -= i64::from(cost);
                self.pc =
                    cases.binary_search_by_key(&self.get(operand), |case| case.0).map_or(default, |at| cases[at].1);
            }
            Operation::CallIndirect { pointer, frame, to, ref params, result } => {
                let callee = self.indirect_callee(module, self.pointer(pointer), params, result)?;
                return Ok(Some(Pause::Call { callee, frame, to }));
            }
            Operation::Enter(function) => self.enter_function(module, function)?,
            Operation::Leave { function, result } => self.leave_function(module, function, result)?,
            Operation::Extern(function) => match self.call_extern(world, function) {
                Err(_) if self.mode == Mode::Run => return self.call_library(world, function),
                called => called?,
            },
            Operation::Surcharge(extra) => self.charge(extra),
            Operation::Volatile => self.note_effect(None, 0)?,
            Operation::Unsupported(word) => return Err(StopKind::Instruction(word)),
            Operation::Throw(operation) => self.throw_operation(module, operation)?,
            Operation::Unreachable => return undefined("reached `unreachable`"),
        }
        if self.fuel < 0 { Err(StopKind::OutOfFuel) } else { Ok(None) }
    }

    pub fn copy_registers(&mut self, to: Reg, from: Reg, count: u32) {
        let from = (self.base + from) as usize;
        self.registers.copy_within(from..from + count as usize, (self.base + to) as usize);
        self.charge_bytes(u64::from(count) * 2);
    }

    pub fn symbol_of(&self, pointer: Pointer) -> Option<Symbol> {
        if let Kind::Symbol(symbol) = self.memory.allocation(pointer)?.kind { Some(symbol) } else { None }
    }

    #[inline]
    fn readable(&mut self, module: &Module, pointer: Pointer, size: u64, align: u32) -> Step<Span> {
        match self.symbol_of(pointer) {
            Some(symbol) if self.mode == Mode::Evaluate && !module.is_read_only(symbol) => Err(StopKind::Reads(symbol)),
            Some(symbol @ Symbol::Global(id)) if self.mode == Mode::Evaluate && module.globals[id].weak => {
                Err(StopKind::Reads(symbol))
            }
            _ => self.access(module, pointer, size, align, Use::Read),
        }
    }

    #[inline]
    fn writable(&mut self, module: &Module, pointer: Pointer, size: u64, align: u32) -> Step<Span> {
        match self.symbol_of(pointer) {
            Some(symbol) if module.is_read_only(symbol) => {
                return undefined(format!("a write to {}, which is const", module.describe_symbol(symbol)));
            }
            Some(symbol) => self.note_effect(Some(symbol), 0)?,
            None if self.watches.is_empty() => {}
            None => self.note_effect(None, self.memory.allocation(pointer).map_or(u64::MAX, |at| at.base))?,
        }
        self.access(module, pointer, size, align, Use::Write)
    }

    #[inline]
    fn access(&mut self, module: &Module, pointer: Pointer, size: u64, align: u32, how: Use) -> Step<Span> {
        let span = self.memory.check(module, pointer, size, align)?;
        if self.device.grid.is_some() {
            self.note_access(module, pointer, size, how)?;
        }
        Ok(span)
    }

    fn expose(&mut self, origin: u64) -> Step {
        if self.mode == Mode::Evaluate && origin != 0 {
            return Err(StopKind::DependsOnAddress);
        }
        self.memory.expose(origin);
        Ok(())
    }

    /// Reads one scalar. If it is no pointer, the result has no origin.
    #[inline]
    fn read_scalar(&mut self, span: &Span, offset: usize, ty: Type, is_address: bool) -> Step<Pointer> {
        let size = ty.bits().div_ceil(8) as usize;
        let (address, found) = self.memory.read(span, offset, size);
        match found {
            Found::Pointer(origin) if is_address => return Ok(Pointer { address, origin }),
            Found::Data => {}
            Found::Unwritten if self.mode == Mode::Evaluate => return Err(StopKind::Unwritten),
            Found::Unwritten => self.unwritten_reads.extend(self.warned.insert(self.pc).then_some(self.pc)),
            _ if self.mode == Mode::Evaluate => return Err(StopKind::DependsOnAddress),
            _ => self.memory.expose_within(span, offset..offset + size),
        }
        Ok(match ty {
            _ if is_address => self.memory.recover(address),
            Type::BOOL => Pointer { address: (address != 0).into(), origin: 0 },
            _ => Pointer { address, origin: 0 },
        })
    }

    pub fn load(&mut self, module: &Module, ty: Type, mut to: Reg, from: Pointer, align: u32) -> Step {
        let (types, size) = (&module.types, module.types.size(ty));
        let (span, mut result) = (self.readable(module, from, size, align)?, Ok(()));
        types.for_each_scalar(ty, 0, &mut |scalar, offset| {
            let is_address = types.holds_address(scalar);
            match self.read_scalar(&span, offset as usize, scalar, is_address) {
                Ok(pointer) if is_address => self.set_pointer(to, pointer),
                Ok(bits) => self.set(to, bits.address),
                Err(stop) => result = Err(stop),
            }
            to += 1 + u32::from(is_address);
        });
        self.charge_bytes(8 * size);
        result
    }

    pub fn store(&mut self, module: &Module, ty: Type, to: Pointer, mut from: Reg, align: u32) -> Step {
        let (types, size) = (&module.types, module.types.size(ty));
        let span = self.writable(module, to, size, align)?;
        types.for_each_scalar(ty, 0, &mut |scalar, offset| {
            if types.holds_address(scalar) {
                self.memory.write_pointer(&span, offset as usize, self.pointer(from));
                from += 2;
            } else {
                self.memory.write(&span, offset as usize, scalar.bits().div_ceil(8) as usize, self.get(from));
                from += 1;
            }
        });
        self.charge_bytes(8 * size);
        Ok(())
    }

    pub fn copy_bytes(&mut self, module: &Module, to: Pointer, from: Pointer, size: u64, may_overlap: bool) -> Step {
        if size == 0 {
            return Ok(());
        }
        let (source, target) = (self.readable(module, from, size, 1)?, self.writable(module, to, size, 1)?);
        if !may_overlap && to != from && to.address.abs_diff(from.address) < size {
            return undefined("the two ranges of a `memcpy` overlap; `memmove` allows that");
        }
        self.charge_bytes(size + 64);
        let cut_a_pointer = self.memory.copy(&target, &source, size as usize);
        if cut_a_pointer && self.mode == Mode::Evaluate { Err(StopKind::DependsOnAddress) } else { Ok(()) }
    }

    /// Returns whether memory changed. The last two registers of `args` are the same unless it is a compare-and-swap.
    fn atomic(&mut self, module: &Module, kind: AtomicKind, ty: Type, to: Reg, args: [Reg; 3]) -> Step<bool> {
        let ([address, expected, operand], align) = (args, module.types.layout(ty).align);
        let address = self.pointer(address);
        self.load(module, ty, to, address, align)?;
        let old = self.get(to);
        match kind.combiner(ty) {
            Some(math) => {
                let new = math.apply(ty, ty, [old, self.get(operand), 0]).unwrap_or(0);
                self.set(to, new);
                self.store(module, ty, address, to, align)?;
                self.set(to, old);
                Ok(new != old)
            }
            None if kind == AtomicKind::CompareExchange && old != self.get(expected) => Ok(false),
            None => self.store(module, ty, address, operand, align).map(|()| self.get(operand) != old),
        }
    }

    fn is_inside(&self, pointer: Pointer, past_end: u64) -> bool {
        self.memory.allocation(pointer).is_some_and(|at| pointer.address.wrapping_sub(at.base) < at.size + past_end)
    }

    fn are_in_one_allocation(&self, a: Pointer, b: Pointer) -> bool {
        a.origin == b.origin && (a.origin == 0 || (self.is_inside(a, 1) && self.is_inside(b, 1)))
    }

    fn are_comparable(&self, a: Pointer, b: Pointer) -> bool {
        // Objects and functions have addresses of their own even where they take no room.
        let is_distinct = |pointer: Pointer| match self.memory.allocation(pointer) {
            Some(at)
                if matches!(at.kind, Kind::Object | Kind::Symbol(Symbol::Function(_)))
                    && pointer.address == at.base =>
            {
                true
            }
            _ => pointer == Pointer::default() || self.is_inside(pointer, 0),
        };
        a.origin == b.origin || (is_distinct(a) && is_distinct(b))
    }

    /// The bytes up to the first zero.
    pub fn read_text(&mut self, module: &Module, start: Pointer) -> Step<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let span = self.readable(module, start.plus(text.len() as u64), 1, 1)?;
            match self.read_scalar(&span, 0, Type::I8, false)?.address {
                0 => return Ok(text),
                byte => text.push(byte as u8),
            }
        }
    }

    pub fn read_bytes(&mut self, module: &Module, from: Pointer, size: u64) -> Step<Vec<u8>> {
        if size == 0 {
            return Ok(Vec::new());
        }
        let span = self.readable(module, from, size, 1)?;
        (0..size as usize).map(|offset| Ok(self.read_scalar(&span, offset, Type::I8, false)?.address as u8)).collect()
    }

    pub fn write_bytes(&mut self, module: &Module, to: Pointer, bytes: &[u8]) -> Step {
        if !bytes.is_empty() {
            let span = self.writable(module, to, bytes.len() as u64, 1)?;
            bytes.iter().enumerate().for_each(|(offset, &byte)| self.memory.write(&span, offset, 1, byte.into()));
        }
        Ok(())
    }

    fn print(&mut self, world: &mut World, operands: &[(Type, Reg)]) -> Step {
        self.note_effect(None, 0)?;
        let mut line = Vec::new();
        for (position, &(ty, register)) in operands.iter().enumerate() {
            line.extend((position > 0).then_some(b' '));
            match ty.is_pointer() {
                true => line.extend(self.read_text(world.module, self.pointer(register))?),
                false => line.extend(super::print::scalar_text(ty, self.get(register)).bytes()),
            }
        }
        line.push(b'\n');
        world.output.write_all(&line).map_err(|error| StopKind::Output(error.kind()))
    }

    pub fn indirect_callee(&self, module: &Module, pointer: Pointer, params: &[Type], result: Type) -> Step<FuncId> {
        let at_start = self.memory.allocation(pointer).is_some_and(|at| at.base == pointer.address);
        let Some(Symbol::Function(callee)) = self.symbol_of(pointer).filter(|_| at_start) else {
            return undefined("`call_indirect` of an address that is no function's");
        };
        if let Some(at) = self.memory.allocation(pointer).filter(|at| at.side != self.memory.side) {
            let (name, here) = (module.describe(callee), self.memory.side);
            return undefined(format!("the {here} calls {name} through an address that the {} took", at.side));
        }
        let signature = &module.functions[callee].signature;
        let fixed = if signature.variadic { params.len().min(signature.params.len()) } else { params.len() };
        let dropped = result == Type::VOID && !module.types.is_aggregate(signature.result.ty);
        let result_fits = dropped || [result, Type::NEVER].contains(&signature.result.ty);
        if signature.param_types().eq(params[..fixed].iter().copied()) && result_fits {
            return Ok(callee);
        }
        let text = |params: String, result| format!("{params} -> {}", module.type_text(result));
        let called = text(module.types_text(params.iter().copied()), result);
        let declared = text(module.types_text(signature.param_types()), signature.result.ty);
        undefined(format!("{} is called as {called}, but its type is {declared}", module.describe(callee)))
    }
}
