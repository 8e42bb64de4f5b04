//! Calls, parameters and returns.

use super::abi::{Abi, Chunks, Form, IS_X86_64};
use super::translator::{ACCESS, Import, POINTER, STACK_ALIGN, Scalars, Translator, scalars_of};
use crate::convention::{Convention, Style};
use crate::syntax::print_format;
use cranelift_codegen::ir::{self, ArgumentPurpose, InstBuilder, types};
use cranelift_module::FuncOrDataId;
use irc_ir::{Code, Errors, FuncId, IndirectAbi, Inst, Layout, Param, Symbol, Type, Value};
use smallvec::smallvec;

enum Callee {
    Named(FuncOrDataId),
    Address(ir::Value),
}

impl Translator<'_, '_> {
    pub(super) fn call(&mut self, inst: &Inst, callee: FuncId) -> Result<Scalars, Errors> {
        let (program, body) = (self.output.program, self.body);
        let function = &program.module.functions[callee];
        let variadic =
            Vec::from_iter(inst.args[function.signature.params.len()..].iter().map(|&arg| body.ty(arg).into()));
        let abi = Abi::new(self.types, &program.convention(callee, &variadic));
        if function.is_extern() {
            self.require_usual_convention(&abi, inst)?;
        }
        self.make_call(&abi, Callee::Named(self.output.id(Symbol::Function(callee))), None, &inst.args)
    }

    pub(super) fn call_indirect(&mut self, inst: &Inst, marks: IndirectAbi) -> Result<Scalars, Errors> {
        let param = |(position, &arg)| Param { unsigned: marks.is_unsigned(position), ..self.body.ty(arg).into() };
        let abi = self.of_c(inst.args[1..].iter().enumerate().map(param), inst.ty, marks.fixed.map(usize::from));
        self.require_usual_convention(&abi, inst)?;
        let callee = Callee::Address(self.scalar(inst.args[0]));
        self.make_call(&abi, callee, None, &inst.args[1..])
    }

    pub(super) fn print(&mut self, inst: &Inst) -> Result<Scalars, Errors> {
        let types = inst.args.iter().map(|&arg| self.body.ty(arg));
        let abi = self.of_c([Type::PTR].into_iter().chain(types.clone()).map(Param::from), Type::VOID, Some(1));
        let (format, printf) = (self.output.format(print_format(types))?, self.output.import("printf")?);
        let format = self.address_of(format);
        self.make_call(&abi, Callee::Named(printf), Some(format), &inst.args)
    }

    fn of_c(&self, params: impl Iterator<Item = Param>, result: Type, fixed: Option<usize>) -> Abi {
        let mut convention =
            Convention::new(self.types, self.output.program.machine(), Style::C, params, result.into());
        convention.fixed = fixed;
        Abi::new(self.types, &convention)
    }

    fn require_usual_convention(&self, abi: &Abi, call: &Inst) -> Result<(), Errors> {
        abi.deviation.map_or(Ok(()), |deviation| {
            let place = self.output.program.module.place_in(self.body, call.loc);
            let error = Code::Unsupported.error(place, format!("Cranelift cannot compile this call: it {deviation}"));
            Err(error.note("use the LLVM back end").into())
        })
    }

    /// `leading` is an argument that comes before `args`, and is no value of the body.
    fn make_call(
        &mut self,
        abi: &Abi,
        callee: Callee,
        leading: Option<ir::Value>,
        args: &[Value],
    ) -> Result<Scalars, Errors> {
        let (result, returning) = &abi.result;
        let mut operands = vec![None; abi.signature.params.len()];
        let result_slot = matches!(returning, Form::Address).then(|| self.temporary(self.types.layout(*result)));
        operands.iter_mut().take(1).for_each(|first| *first = result_slot.or(leading));
        for ((_, form, first), &arg) in abi.params[usize::from(leading.is_some())..].iter().zip(args) {
            operands[*first..].iter_mut().zip(self.pass(arg, form)).for_each(|(operand, value)| *operand = Some(value));
        }
        let or_padding = |(operand, param): (Option<ir::Value>, &ir::AbiParam)| match (operand, param.purpose) {
            (Some(operand), _) => operand,
            (None, ArgumentPurpose::StructArgument(size)) => self.temporary(Layout { size: size.into(), align: 8 }),
            (None, _) => self.constant(param.value_type, 0),
        };
        let operands = Vec::from_iter(operands.into_iter().zip(&abi.signature.params).map(or_padding));
        let call = self.transfer(abi, callee, &operands)?;
        let returned: Scalars =
            result_slot.map_or_else(|| self.builder.inst_results(call).into(), |slot| smallvec![slot]);
        Ok(self.receive(*result, returning, &returned))
    }

    fn transfer(&mut self, abi: &Abi, callee: Callee, operands: &[ir::Value]) -> Result<ir::Inst, Errors> {
        let (signature, needs_count) =
            (self.builder.import_signature(abi.signature.clone()), abi.is_variadic && IS_X86_64);
        let address = match callee {
            Callee::Named(id) => match self.import(id) {
                Import::Function(function) if self.builder.func.dfg.ext_funcs[function].colocated && !needs_count => {
                    let known = self.builder.func.dfg.ext_funcs[function].clone();
                    let function = self.builder.import_function(ir::ExtFuncData { signature, ..known });
                    return Ok(self.builder.ins().call(function, operands));
                }
                _ => self.address_of(id),
            },
            Callee::Address(address) => address,
        };
        if !needs_count {
            return Ok(self.builder.ins().call_indirect(signature, address, operands));
        }
        // A variadic callee needs the number of vector registers in `al`. The loader has a routine that sets it, and goes on to
        // the address in the pinned register.
        let routine = self.output.import("irc_call_variadic")?;
        let (routine, saved) = (self.address_of(routine), self.builder.ins().get_pinned_reg(POINTER));
        self.builder.ins().set_pinned_reg(address);
        let call = self.builder.ins().call_indirect(signature, routine, operands);
        self.builder.ins().set_pinned_reg(saved);
        Ok(call)
    }

    /// A slot for a value, with room for a last chunk that reaches past its end.
    fn buffer(&mut self, ty: Type) -> (ir::Value, u64) {
        let Layout { size, align } = self.types.layout(ty);
        let size = size.next_multiple_of(8) + 8;
        (self.temporary(Layout { size, align: align.max(STACK_ALIGN) }), size)
    }

    fn pass(&mut self, value: Value, form: &Form) -> Scalars {
        let ty = self.body.ty(value);
        match form {
            Form::Nothing => Scalars::new(),
            Form::Scalars if self.is_large(ty) => {
                let address = self.scalar(value);
                self.read(address, ty)
            }
            Form::Scalars => self.get(value),
            Form::Chunks(chunks) => {
                let (buffer, size) = self.buffer(ty);
                self.clear(buffer, size);
                self.write(buffer, value);
                chunks.iter().map(|&(ty, offset)| self.builder.ins().load(ty, ACCESS, buffer, offset as i32)).collect()
            }
            Form::OnStack(size) if u64::from(*size) > self.types.size(ty) => {
                let (buffer, _) = self.buffer(ty);
                self.write(buffer, value);
                smallvec![buffer]
            }
            Form::OnStack(_) | Form::Address => smallvec![self.in_memory(value)],
            Form::Copy => smallvec![self.copy_of(value)],
        }
    }

    /// `given` starts with what was passed for the value, and may go on.
    fn receive(&mut self, ty: Type, form: &Form, given: &[ir::Value]) -> Scalars {
        match form {
            Form::Nothing => Scalars::new(),
            Form::Scalars => {
                // LLVM defines only the lowest bit of a `bool` inside an aggregate.
                let kinds = scalars_of(self.types, ty);
                let clean = |((ty, _), &scalar)| if ty == Type::BOOL { self.masked(scalar, 1) } else { scalar };
                let scalars: Scalars = kinds.into_iter().zip(given).map(clean).collect();
                if !self.is_large(ty) {
                    return scalars;
                }
                let (buffer, size) = self.buffer(ty);
                self.clear(buffer, size);
                self.write_scalars(buffer, ty, &scalars);
                smallvec![buffer]
            }
            Form::Chunks(chunks) => self.join(ty, chunks, given),
            Form::OnStack(_) if self.types.layout(ty).align > STACK_ALIGN => {
                let (buffer, _) = self.buffer(ty);
                self.copy(buffer, given[0], self.types.size(ty));
                self.borrow(buffer, ty)
            }
            Form::OnStack(_) | Form::Address | Form::Copy => self.borrow(given[0], ty),
        }
    }

    /// The chunks are stored in order, so each overwrites what the one before it had too much.
    fn join(&mut self, ty: Type, chunks: &Chunks, given: &[ir::Value]) -> Scalars {
        let (buffer, _) = self.buffer(ty);
        for (&(_, offset), &chunk) in chunks.iter().zip(given) {
            self.builder.ins().store(ACCESS, chunk, buffer, offset as i32);
        }
        self.borrow(buffer, ty)
    }

    pub(super) fn receive_arguments(&mut self, prologue: ir::Block) {
        let (abi, given) = (self.abi, self.builder.block_params(prologue).to_vec());
        self.result_address = matches!(abi.result.1, Form::Address).then(|| given[0]);
        if abi.is_variadic {
            self.save_registers(&given);
        }
        for ((ty, form, first), &param) in abi.params.iter().zip(self.body.params()) {
            let scalars = self.receive(*ty, form, &given[*first..]);
            self.set(param, scalars);
        }
    }

    /// A `@main` that has no result returns zero.
    pub(super) fn return_value(&mut self, value: Option<Value>) {
        let returned = match (&self.abi.result.1, value, self.result_address) {
            (Form::Nothing, ..) => Scalars::new(),
            (_, None, _) => smallvec![self.constant(types::I32, 0)],
            (_, Some(value), Some(address)) => {
                self.write(address, value);
                Scalars::new()
            }
            (form, Some(value), None) => self.pass(value, form),
        };
        self.builder.ins().return_(&returned);
    }
}
