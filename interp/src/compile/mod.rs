//! From a body to the machine's code.

mod flow;
mod kernel;
mod throws;
mod vector;

use super::code::{Binary, Code, Entry, FIRST_PARAM, Instr, Operation, Reg, ZERO};
use super::kernel::KernelOp;
use super::machine::{Mode, World};
use super::memory::Memory;
use super::stop::StackEntry;
use super::throws::CAUGHT_WIDTH;
use super::values::{first_register, width};
use super::watch::is_watched;
use irc_ir::{
    Arena, Atomic, AtomicKind, Block, Body, Flags, FuncId, Inst, Layout, Loc, Math, Module, Op, Shape, SideTables,
    Storage, Symbol, Type, Value,
};

/// Registers for the constants that one instruction needs in registers: three operands, each perhaps a pointer.
const SCRATCH: u32 = 6;

/// Returns `None` if a call would need more than `most` registers.
pub(super) fn compile(
    code: &mut Code,
    memory: &mut Memory,
    world: &World,
    mode: Mode,
    id: FuncId,
    most: u64,
) -> Option<Entry> {
    let (module, function) = (world.module, &world.module.functions[id]);
    let body = world.bodies.get(&id).unwrap_or(&function.body);
    let width = |ty: Type| width(&module.types, ty);
    let mut registers = body.values.table(ZERO);
    let mut next = u64::from(FIRST_PARAM);
    if function.is_extern() {
        next += function.signature.param_types().chain([function.result()]).map(width).sum::<u64>();
    }
    let (mut outgoing, mut parallel) = (0, 0);
    for block in body.blocks.values() {
        for &value in block.params.iter().chain(&block.insts) {
            registers[value] = next as Reg;
            next += match body[value].op {
                // An indirect call needs registers for its result even if that is unused.
                Op::CallIndirect(_) => width(body.ty(value)).max(2),
                Op::Caught | Op::TryCall | Op::ThrowSaved => CAUGHT_WIDTH,
                _ => width(body.ty(value)),
            };
            if matches!(body[value].op, Op::Call(_) | Op::CallIndirect(_) | Op::TryCall | Op::Print | Op::Launch(..)) {
                outgoing = outgoing.max(body[value].args.iter().map(|&arg| width(body.ty(arg))).sum());
            }
        }
        parallel = parallel.max(block.params.iter().map(|&param| width(body.ty(param))).sum());
    }
    let frame = next + parallel.max(SCRATCH.into());
    let entry = Entry { start: code.instrs.len() as u32, registers: u32::try_from(frame + 1 + outgoing).ok()? };
    if u64::from(entry.registers) > most {
        return None;
    }
    let site = StackEntry { function: id, loc: function.loc };
    let (uses, scratch, frame) = (body.use_counts(), next as Reg, frame as Reg);
    Compiler { code, memory, module, body, mode, registers, uses, relative: Default::default(), scratch, frame, site }
        .function();
    Some(entry)
}

struct Compiler<'a> {
    code: &'a mut Code,
    memory: &'a mut Memory,
    module: &'a Module,
    body: &'a Body,
    mode: Mode,
    registers: Arena<Value, Reg>,
    uses: Arena<Value, u32>,
    /// The addresses that are only compared with or subtracted from another, which evaluation allows within one
    /// allocation.
    relative: rustc_hash::FxHashSet<Value>,
    scratch: Reg,
    /// Where the frames of callees start.
    frame: Reg,
    site: StackEntry,
}

impl Compiler<'_> {
    fn function(&mut self) {
        let (id, body) = (self.site.function, self.body);
        let function = &self.module.functions[id];
        if is_watched(self.module, self.mode, id) {
            self.operation(Operation::Enter(id));
        }
        if function.is_extern() {
            self.operation(Operation::Extern(id));
            self.operation(Operation::Leave { function: id, result: FIRST_PARAM });
            return self.emit(Instr::Return { from: FIRST_PARAM, count: self.width(function.result()), cost: 1 });
        }
        // A shadowed method that runs in place of an overlay must end the watch on that overlay when it returns.
        let mut must_leave = self.code.shadowed.contains(&id) || is_watched(self.module, self.mode, id);
        for value in body.insts() {
            if body.as_math(value).is_some_and(|(math, _)| self.relative_pointers(math, &body[value]).is_some()) {
                self.relative.extend(&body[value].args);
            }
            let slot = match body[value].op {
                Op::Alloca(ty, align) => Some((ty, align)),
                Op::Spill => Some((body.ty(body[value].args[0]), 1)),
                _ => None,
            };
            if let Some((ty, align)) = slot {
                let layout = self.module.types.layout(ty);
                self.locate(body[value].loc);
                self.operation(Operation::Slot {
                    to: self.registers[value],
                    layout: Layout { align: layout.align.max(align), ..layout },
                });
                must_leave = true;
            }
        }
        self.blocks(must_leave);
    }

    fn locate(&mut self, loc: Loc) {
        self.site.loc = self.body.origin(loc);
    }

    fn emit(&mut self, instr: Instr) {
        self.code.instrs.push(instr);
        self.code.sites.push(self.site);
    }

    fn operation(&mut self, operation: Operation) {
        self.code.operations.push(operation);
        self.emit(Instr::Operation(self.code.operations.len() as u32 - 1));
    }

    fn width(&self, ty: Type) -> u32 {
        width(&self.module.types, ty) as u32
    }

    fn copy(&mut self, to: Reg, from: Reg, count: u32) {
        match count {
            _ if to == from => {}
            ..=4 => (0..count).for_each(|at| self.emit(Instr::Move { to: to + at, from: from + at, constant: 0 })),
            _ => self.operation(Operation::Copy { to, from, count }),
        }
    }

    fn set(&mut self, to: Reg, constant: u64) {
        self.emit(Instr::Move { to, from: ZERO, constant });
    }

    /// Puts any value into the registers that start at `to`, and returns the register after them.
    fn place(&mut self, to: Reg, value: Value) -> Reg {
        let count = self.width(self.body.ty(value));
        match self.body[value].op {
            Op::Const(bits) => (to..to + count).for_each(|register| self.set(register, bits.get())),
            Op::Address(Symbol::Global(global))
                if self.mode == Mode::Run && self.module.globals[global].storage == Storage::Shared =>
            {
                self.operation(Operation::Kernel(KernelOp::Shared { to, global }));
            }
            Op::Address(symbol) => {
                let pointer = self.memory.symbol(self.module, symbol);
                self.set(to, pointer.address);
                self.set(to + 1, pointer.origin);
            }
            _ => self.copy(to, self.registers[value], count),
        }
        to + count
    }

    fn place_all(&mut self, to: Reg, values: &[Value]) {
        values.iter().fold(to, |to, &value| self.place(to, value));
    }

    /// The registers of a value. A constant is first put in the scratch registers of operand `position`.
    fn operand(&mut self, value: Value, position: usize) -> Reg {
        if !self.body[value].op.is_constant() {
            return self.registers[value];
        }
        let scratch = self.scratch + 2 * position as u32;
        self.place(scratch, value);
        scratch
    }

    /// The first three operands, with the last repeated if there are fewer.
    fn operands(&mut self, inst: &Inst) -> [Reg; 3] {
        let mut last = ZERO;
        std::array::from_fn(|position| {
            last = inst.args.get(position).map_or(last, |&arg| self.operand(arg, position));
            last
        })
    }

    /// A register and a constant that, combined by `or`, give a scalar.
    fn register_or_constant(&self, value: Value) -> (Reg, u64) {
        self.body.as_bits(value).map_or((self.registers[value], 0), |bits| (ZERO, bits))
    }

    fn inst(&mut self, value: Value) {
        let (inst, to, types) = (&self.body[value], self.registers[value], &self.module.types);
        let subject = inst.args.first().map_or(Type::VOID, |&arg| self.body.ty(arg));
        let align = |ty: Type| if inst.flags.contains(Flags::UNALIGNED) { 1 } else { types.layout(ty).align };
        self.locate(inst.loc);
        if inst.is_volatile() {
            self.operation(Operation::Volatile);
        }
        match inst.op {
            Op::Math(math) => self.math(math, value),
            Op::Lanes(math) => self.lane_math(math, inst, to),
            Op::Splat => self.splat(inst, to),
            Op::Permute => self.permute(inst, to),
            Op::Reduce(reduction) => self.reduce(reduction, inst, to),
            Op::LaneOffset(element) => self.lane_offset(element, inst, to),
            Op::MaskedLoad | Op::MaskedStore | Op::Gather | Op::Scatter => self.masked_access(inst, to),
            Op::Spill => {
                let from = self.operand(inst.args[0], 0);
                self.operation(Operation::Store { ty: subject, to, from, align: 1 });
            }
            Op::Caught | Op::Matches | Op::HasPayload(_) | Op::Payload | Op::TryCall | Op::ThrowSaved => {
                self.handler_inst(inst, to)
            }
            Op::AtomicLoad(ordering, scope) | Op::AtomicStore(ordering, scope) => {
                let ([address, stored, _], write) = (self.operands(inst), !inst.ty.is_value());
                let (ty, value) = if write { (self.body.ty(inst.args[1]), stored) } else { (inst.ty, to) };
                let atomic = Atomic { kind: AtomicKind::Exchange, ordering, scope };
                self.operation(Operation::AtomicAccess { atomic, ty, address, value, write });
            }
            Op::Copy | Op::Make => self.place_all(to, &inst.args),
            Op::Sizeof(ty) => self.set(to, types.size(ty)),
            Op::Get(field) => {
                let from = self.registers[inst.args[0]] + first_register(types, subject, field as usize) as Reg;
                self.copy(to, from, self.width(inst.ty));
            }
            Op::With(field) => {
                self.place(to, inst.args[0]);
                self.place(to + first_register(types, subject, field as usize) as Reg, inst.args[1]);
            }
            Op::GetElement | Op::WithElement => {
                let (write, [array, index, stored]) = (inst.op == Op::WithElement, self.operands(inst));
                self.copy(to, array, if write { self.width(subject) } else { 0 });
                let (array, value) = if write { (to, stored) } else { (array, to) };
                let (length, count) = (types.member_count(subject), self.width(types.member(subject, 0).0));
                self.operation(Operation::Element { array, index, length, value, count, write });
            }
            Op::New => {
                self.operation(Operation::Object { to, layout: types.contents(inst.ty) });
                for (&arg, field) in inst.args.iter().zip(types.fields(inst.ty)) {
                    let (to, from) = (self.field_address(to, field.offset), self.operand(arg, 1));
                    self.operation(Operation::Store { ty: field.ty, to, from, align: 1 });
                }
            }
            Op::GetField(field) | Op::SetField(field) => {
                let ((ty, offset), [object, stored, _]) = (types.member(subject, field.into()), self.operands(inst));
                let address = self.field_address(object, offset);
                self.operation(match inst.op {
                    Op::GetField(_) => Operation::Load { ty, to, from: address, align: 1 },
                    _ => Operation::Store { ty, to: address, from: stored, align: 1 },
                });
            }
            Op::Load => {
                let from = self.operand(inst.args[0], 0);
                self.operation(Operation::Load { ty: inst.ty, to, from, align: align(inst.ty) });
            }
            Op::Store => {
                let (ty, [to, from, _]) = (self.body.ty(inst.args[1]), self.operands(inst));
                self.operation(Operation::Store { ty, to, from, align: align(ty) });
            }
            Op::Offset(_) | Op::Field(..) => self.address(inst, to),
            Op::Memcpy | Op::Memmove | Op::Memset | Op::Atomic(_) => {
                let args = self.operands(inst);
                self.operation(match inst.op {
                    Op::Memset => Operation::Memset { args },
                    Op::Atomic(atomic) => Operation::Atomic { atomic, ty: inst.ty, to, args },
                    op => Operation::Memcpy { args, may_overlap: op == Op::Memmove },
                });
            }
            Op::Call(callee) => {
                self.place_all(self.frame + FIRST_PARAM, &inst.args);
                self.emit(Instr::Call { callee, frame: self.frame, to });
            }
            Op::CallIndirect(_) => {
                self.place_all(self.frame + FIRST_PARAM, &inst.args[1..]);
                let (pointer, params) =
                    (self.operand(inst.args[0], 0), inst.args[1..].iter().map(|&arg| self.body.ty(arg)).collect());
                self.operation(Operation::CallIndirect { pointer, frame: self.frame, to, params, result: inst.ty });
            }
            Op::Print => {
                let mut next = self.frame;
                let mut operands = Vec::new();
                for &arg in &inst.args {
                    operands.push((self.body.ty(arg), next));
                    next = self.place(next, arg);
                }
                self.operation(Operation::Print(operands.into()));
            }
            Op::Alloca(..) => {}
            Op::Launch(..) | Op::DeviceAlloc | Op::DeviceFree | Op::ToDevice | Op::ToHost => self.kernel_inst(inst, to),
            Op::Thread(..) | Op::KernelState | Op::DynamicShared => self.kernel_inst(inst, to),
            Op::Barrier | Op::Fence(..) | Op::Shuffle(_) | Op::Vote(_) => self.kernel_inst(inst, to),
            Op::Param | Op::Const(_) | Op::Address(_) | Op::Late(_) | Op::VaStart => {
                self.operation(Operation::Unsupported(inst.op.word()));
            }
        }
    }

    fn field_address(&mut self, object: Reg, offset: u64) -> Reg {
        let to = self.scratch + 4;
        self.emit(Instr::Offset { to, pointer: object, index: ZERO, scale: 0, constant: offset as i64 });
        to
    }

    fn address(&mut self, inst: &Inst, to: Reg) {
        let (types, pointer) = (&self.module.types, self.operand(inst.args[0], 0));
        let (size, (index, constant)) = match inst.op {
            Op::Offset(ty) => (types.size(ty), self.register_or_constant(inst.args[1])),
            Op::Field(ty, field) => (1, (ZERO, types.member(ty, field.into()).1)),
            _ => return,
        };
        let (index, scale) = u32::try_from(size).map(|scale| (index, scale)).unwrap_or_else(|_| {
            self.emit(Instr::Mul64(Binary { to: self.scratch + 2, a: index, b: ZERO, constant: size }));
            (self.scratch + 2, 1)
        });
        self.emit(Instr::Offset { to, pointer, index, scale, constant: constant.wrapping_mul(size) as i64 });
        if inst.flags.contains(Flags::INBOUNDS) {
            self.operation(Operation::InBounds(to));
        }
    }

    /// The two pointers, if an instruction takes their distance or orders them and nothing else sees their addresses.
    fn relative_pointers(&self, math: Math, inst: &Inst) -> Option<[Value; 2]> {
        let pointer = |value: Value| match self.body.as_math(value)? {
            (Math::Ptrtoint, &[pointer]) if self.uses[value] == 1 && self.body.ty(value) == Type::I64 => Some(pointer),
            _ => None,
        };
        let is_relative = self.mode == Mode::Evaluate && (math == Math::Sub || math.negated().is_some());
        is_relative.then(|| Some([pointer(inst.args[0])?, pointer(inst.args[1])?]))?
    }

    fn math(&mut self, math: Math, value: Value) {
        let (inst, to) = (&self.body[value], self.registers[value]);
        let (from, ty) = (self.body.ty(inst.args[0]), inst.ty);
        if let Some([a, b]) = self.relative_pointers(math, inst) {
            let check = Operation::SameAllocation(self.operand(a, 0), self.operand(b, 1));
            self.operation(check);
        }
        if inst.flags.intersects(Flags::ASSUMPTIONS) {
            let args = self.operands(inst);
            self.assume(math, inst.flags, from, ty, args);
        }
        if let Some(form) = Instr::binary(math, from) {
            let swap = self.body[inst.args[0]].op.is_constant() && math.swapped() == Some(math);
            let (a, (b, constant)) = (
                self.operand(inst.args[usize::from(swap)], 0),
                self.register_or_constant(inst.args[usize::from(!swap)]),
            );
            return self.emit(form(Binary { to, a, b, constant }));
        }
        let args = self.operands(inst);
        self.general_math(math, from, ty, to, args, !self.relative.contains(&value));
    }

    fn assume(&mut self, math: Math, flags: Flags, from: Type, ty: Type, args: [Reg; 3]) {
        if flags.intersects(Flags::ASSUMPTIONS) {
            self.operation(Operation::Assume { math, flags, from, ty, args });
        }
    }

    /// Arithmetic that has no form of its own. With `exposes`, a pointer that becomes a number can be recovered from it.
    fn general_math(&mut self, math: Math, from: Type, ty: Type, to: Reg, args: [Reg; 3], exposes: bool) {
        let [a, b, c] = args;
        match math {
            Math::Select if self.width(ty) > 4 => self.select_wide(to, args, self.width(ty)),
            Math::Select => (0..self.width(ty)).for_each(|at| {
                self.emit(Instr::Select { to: to + at, condition: a, on_true: b + at, on_false: c + at });
            }),
            Math::Ptrcast => self.copy(to, a, 2),
            Math::Zext | Math::Bitcast => self.copy(to, a, 1),
            _ => self.emit(Instr::Math { math, from, ty, to, args }),
        }
        match math {
            Math::Ptrtoint if exposes => self.operation(Operation::Expose(a)),
            Math::Inttoptr => self.operation(Operation::Recover(to)),
            _ if math.shape() == Shape::Equality && self.mode == Mode::Evaluate && self.width(from) == 2 => {
                self.operation(Operation::Comparable(a, b));
            }
            _ => {}
        }
    }

    /// Gives where the code of the last instruction starts.
    fn block_insts(&mut self, block: Block, skipped: Option<Value>) -> u32 {
        let insts = self.body[block].insts.iter().filter(|&&value| Some(value) != skipped);
        insts.fold(self.here(), |_, &value| (self.here(), self.inst(value)).0)
    }
}
