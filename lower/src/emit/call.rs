//! Calls, parameters and returns: converts between irc's values and the LLVM arguments and results that a convention
//! asks for.

use super::memory::Volatility;
use super::writer::{AlignedAddress, Writer, argument};
use crate::Target;
use crate::convention::{Attribute, Convention, Passing, Piece, Returning, Style};
use crate::syntax::{Operand, commas, put};
use irc_ir::{FuncId, IndirectAbi, Inst, Layout, Param, Symbol, Type, Value};
use smallvec::SmallVec;

type Operands<'m> = SmallVec<[Operand<'m>; 8]>;

/// The hidden parameter through which a result in memory is returned.
const RESULT_ADDRESS: Operand = Operand::Register(0);

impl<'m> Writer<'m> {
    pub(super) fn call(&mut self, inst: &Inst, callee: FuncId) -> Operand<'m> {
        let program = self.program;
        let fixed = program.module.functions[callee].signature.params.len();
        let variadic: Vec<Param> = inst.args.iter().skip(fixed).map(|&arg| self.body.ty(arg).into()).collect();
        let convention = program.convention(callee, &variadic);
        let (operand, is_foreign) =
            (program.symbols.operand(Symbol::Function(callee)), program.module.functions[callee].is_extern());
        if program.graph.is_recursive(callee) && program.graph.is_recursive(self.id) {
            return self.call_recursively(&convention, operand, &inst.args);
        }
        self.write_call(&convention, operand, &inst.args, is_foreign)
    }

    /// LLVM's IPSCCP miscompiles a recursion that passes its parameters on in another order. It cannot see through `freeze`.
    fn call_recursively(&mut self, convention: &Convention<'m>, callee: Operand, args: &[Value]) -> Operand<'m> {
        let held: Operands = args.iter().map(|&arg| self.operands[arg]).collect();
        for &arg in args {
            let typed = self.typed(arg);
            if matches!(typed.value, Operand::Register(_)) && !self.types.is_aggregate(self.body.ty(arg)) {
                self.operands[arg] = compute!(self, "freeze {typed}");
            }
        }
        let result = self.write_call(convention, callee, args, false);
        args.iter().zip(held).for_each(|(&arg, operand)| self.operands[arg] = operand);
        result
    }

    pub(super) fn call_indirect(&mut self, inst: &Inst, abi: IndirectAbi) -> Operand<'m> {
        let args = &inst.args[1..];
        let param = |(position, &arg)| Param { unsigned: abi.is_unsigned(position), ..self.body.ty(arg).into() };
        let params = args.iter().enumerate().map(param);
        let mut convention = Convention::new(self.types, self.program.machine(), Style::C, params, inst.ty.into());
        convention.fixed = abi.fixed.map(usize::from);
        if let Returning::Value(extension) = &mut convention.returning {
            // An indirect callee may treat a narrow result as signed or as unsigned, so no extension is assumed.
            *extension = Attribute::None;
        }
        self.write_call(&convention, self.operands[inst.args[0]], args, true)
    }

    /// Writes a call. A foreign callee is one that irc may not have compiled.
    fn write_call(
        &mut self,
        convention: &Convention<'m>,
        callee: Operand,
        args: &[Value],
        is_foreign: bool,
    ) -> Operand<'m> {
        let mut operands = Operands::new();
        let mut result_slot = Operand::ZERO;
        if let Returning::Memory = convention.returning {
            result_slot = self.slot_for(convention.result).address;
            operands.push(self.narrow(result_slot, convention.memory_space));
        }
        for ((_, passing), &arg) in convention.params.iter().zip(args) {
            self.pass(arg, passing, is_foreign, &mut operands);
        }
        let returned = self.write_call_line(convention, callee, &operands);
        let ty = convention.result;
        match &convention.returning {
            Returning::Nothing => Operand::ZERO,
            Returning::Value(_) => self.receive_registers(ty, returned),
            Returning::Memory => self.receive_memory(ty, result_slot),
            Returning::InSpace(space) => self.widen(returned, *space),
            Returning::Pieces(pieces) if pieces.len() == 1 => self.join(ty, pieces, [returned]),
            Returning::Pieces(pieces) => {
                let all = convention.result_type();
                let parts: Operands =
                    (0..pieces.len()).map(|index| compute!(self, "extractvalue {all} {returned}, {index}")).collect();
                self.join(ty, pieces, parts)
            }
        }
    }

    fn write_call_line(&mut self, convention: &Convention, callee: Operand, operands: &[Operand]) -> Operand<'m> {
        let returned = self.register();
        match convention.returning {
            Returning::Nothing | Returning::Memory => put!(self.text, "  call"),
            _ => put!(self.text, "  {returned} = call"),
        }
        if callee == Operand::Word("@irc_alloc") {
            self.text.push_str(" noalias");
        }
        put!(self.text, "{} {} ", convention.result_attribute(), convention.result_type());
        if let Some(fixed) = convention.fixed {
            let wires = convention.wires(fixed);
            put!(self.text, "({}{}) ", commas(wires.iter().map(|wire| wire.ty)), convention.ellipsis(wires.len()));
        }
        let wires = convention.all_wires();
        let args = wires.iter().zip(operands).map(|(&wire, &operand)| argument(wire, operand));
        // Nothing else tells LLVM that the code behind an address may hold a barrier.
        let is_convergent = self.program.target.is_gpu() && matches!(callee, Operand::Register(_));
        put!(self.text, "{callee}({}){}\n", commas(args), if is_convergent { " convergent" } else { "" });
        returned
    }

    fn pass(&mut self, arg: Value, passing: &Passing, is_foreign: bool, operands: &mut Operands<'m>) {
        let layout = self.types.layout(self.body.ty(arg));
        match *passing {
            Passing::Nothing => {}
            Passing::Value(_) => operands.push(self.in_registers(arg)),
            Passing::InSpace(space) => operands.push(self.narrow(self.operands[arg], space)),
            Passing::Byval(_) if self.program.target == Target::Ve && is_foreign => {
                // This back end does not copy a `byval` argument, but LLVM's passes assume that it does. The copy is
                // volatile so that they keep it.
                let slot = self.slot(layout);
                self.write(slot, arg, Volatility::Volatile);
                operands.push(slot.address);
            }
            Passing::Byval(_) | Passing::ByRef if self.program.target.stack_space() != 0 => {
                let slot = self.copy_of(arg);
                operands.push(self.narrow(slot.address, self.program.target.stack_space()));
            }
            Passing::Pieces(ref pieces) => operands.extend(self.split(arg, pieces)),
            Passing::Byval(align) if align > layout.align => {
                let slot = self.slot(Layout { align, ..layout });
                self.write(slot, arg, Volatility::Plain);
                operands.push(slot.address);
            }
            Passing::Byval(_) | Passing::ByRef | Passing::ReadOnly => operands.push(self.in_memory(arg).address),
            Passing::Copy => operands.push(self.copy_of(arg).address),
        }
    }

    pub(super) fn receive_arguments(&mut self) {
        let convention = self.convention;
        let first = u32::from(matches!(convention.returning, Returning::Memory));
        let mut registers = (first..).map(Operand::Register);
        for (&(ty, ref passing), &param) in convention.params.iter().zip(self.body.params()) {
            let mut next = || registers.next().unwrap_or(Operand::ZERO);
            self.operands[param] = match passing {
                Passing::Nothing => Operand::ZERO,
                Passing::Value(_) => self.receive_registers(ty, next()),
                Passing::Pieces(pieces) => self.join(ty, pieces, pieces.iter().map(|_| next())),
                &Passing::InSpace(space) => self.widen(next(), space),
                Passing::Byval(_) | Passing::ByRef => {
                    let address = self.widen(next(), convention.memory_space);
                    self.receive_at(param, address)
                }
                Passing::ReadOnly | Passing::Copy => self.receive_at(param, next()),
            };
        }
    }

    fn receive_at(&mut self, param: Value, address: Operand<'m>) -> Operand<'m> {
        let ty = self.body.ty(param);
        self.params_in_memory.insert(param, self.aligned(address, ty));
        self.receive_memory(ty, address)
    }

    /// A `@main` that has no result returns zero.
    pub(super) fn write_return(&mut self, value: Option<Value>) {
        let convention = self.convention;
        let ty = convention.result_type();
        let returned = match (&convention.returning, value) {
            (Returning::Nothing, _) => return emit!(self, "ret void"),
            (_, None) => Operand::Int(0),
            (Returning::Memory, Some(value)) => {
                let address = self.widen(RESULT_ADDRESS, convention.memory_space);
                self.write(self.aligned(address, convention.result), value, Volatility::Plain);
                return emit!(self, "ret void");
            }
            (Returning::Value(_), Some(value)) => self.in_registers(value),
            (&Returning::InSpace(space), Some(value)) => self.narrow(self.operands[value], space),
            (Returning::Pieces(pieces), Some(value)) => match self.split(value, pieces)[..] {
                [only] => only,
                ref parts => pieces.iter().zip(parts).enumerate().fold(Operand::ZERO, |all, (index, (piece, part))| {
                    compute!(self, "insertvalue {ty} {all}, {} {part}, {index}", piece.ty)
                }),
            },
        };
        emit!(self, "ret {ty} {returned}");
    }

    /// Gives a value as an LLVM value, loading it if it is large.
    fn in_registers(&mut self, value: Value) -> Operand<'m> {
        let ty = self.body.ty(value);
        if self.is_large(ty) { self.read(self.place_of(value), ty, Volatility::Plain) } else { self.operands[value] }
    }

    fn receive_registers(&mut self, ty: Type, value: Operand<'m>) -> Operand<'m> {
        if !self.is_large(ty) {
            return value;
        }
        let slot = self.slot_for(ty);
        self.clear(slot, self.types.size(ty));
        self.write_registers(slot, ty, value, Volatility::Plain);
        slot.address
    }

    /// Receives a value that was passed in memory which nothing else will write.
    fn receive_memory(&mut self, ty: Type, address: Operand<'m>) -> Operand<'m> {
        if self.is_large(ty) { address } else { self.read(self.aligned(address, ty), ty, Volatility::Plain) }
    }

    /// A slot for an aggregate, with room for pieces that reach past its end.
    fn piece_buffer(&mut self, ty: Type) -> (AlignedAddress<'m>, u64) {
        let Layout { size, align } = self.types.layout(ty);
        let size = size.next_multiple_of(8);
        (self.slot(Layout { size, align: align.max(8) }), size)
    }

    fn split(&mut self, value: Value, pieces: &[Piece]) -> Operands<'m> {
        let (buffer, size) = self.piece_buffer(self.body.ty(value));
        self.clear(buffer, size);
        self.write(buffer, value, Volatility::Plain);
        let load = |piece: &Piece| {
            let place = self.inside(buffer, piece.offset);
            compute!(self, "load {}{}, {place}", access_of(piece).word(), piece.ty)
        };
        pieces.iter().map(load).collect()
    }

    fn join(&mut self, ty: Type, pieces: &[Piece], values: impl IntoIterator<Item = Operand<'m>>) -> Operand<'m> {
        let (buffer, _) = self.piece_buffer(ty);
        for (piece, value) in pieces.iter().zip(values) {
            let place = self.inside(buffer, piece.offset);
            emit!(self, "store {}{} {value}, {place}", access_of(piece).word(), piece.ty);
        }
        self.receive_memory(ty, buffer.address)
    }
}

/// The access is volatile where a `half` is reinterpreted as an integer. LLVM would otherwise compute on the float, and
/// change a NaN.
fn access_of(piece: &Piece) -> Volatility {
    if piece.has_halves() { Volatility::Volatile } else { Volatility::Plain }
}
