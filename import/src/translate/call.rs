//! Calls, with their arguments and results.

use super::memory::MemoryOperands;
use super::{Translator, Typed};
use crate::library;
use crate::read::{Form, Passing, Prototype, Ty, container, is_stub};
use crate::refusal::{Imported, Refusal, malformed, unsupported};
use irc_ir::{
    Callee, Effect, EffectSet, Flags, FuncId, Function, IndirectAbi, Late, Linkage, Op, Param, Side, Signature, Symbol,
    Type, Value,
};

impl Translator<'_, '_> {
    pub(super) fn call(&mut self) -> Imported<Option<Typed>> {
        let (attributes, result) = (self.reader.attributes()?, self.reader.result_type()?);
        let fixed = self.fixed_count()?;
        if self.reader.cursor.word() == Some("asm") && self.reader.file.side == Side::Device {
            return self.inline_ptx(result);
        }
        let callee = self.reader.operand(Ty::Ptr)?;
        self.reader.is_own_convention =
            self.reader.file.side == Side::Device || matches!(callee.form, Form::Global(name) if is_stub(name));
        if let Form::Global(name) = callee.form
            && let Some(name) = name.strip_prefix("llvm.")
        {
            return self.intrinsic(name, result, callee.at);
        }
        let callee = self.value(&callee)?;
        let result = self.reader.result(result, &attributes, self.at)?;
        let mut prototype = Prototype { params: Vec::new(), result, variadic: fixed.is_some() };
        let mut args = Vec::new();
        for (operand, attributes) in self.reader.arguments()? {
            let (passing, value) = (self.reader.parameter(operand.ty, &attributes, operand.at)?, self.value(&operand)?);
            args.push(self.sent(value, &passing));
            prototype.params.push(passing);
        }
        self.calls_returning_twice |= self.reader.attributes()?.returns_twice;
        let value = match self.cuda_call(callee, &args)? {
            Some(value) => value,
            None => self.call_address(callee, &prototype.signature(), fixed, args)?,
        };
        Ok((result.ty != Ty::Void).then(|| Typed { ty: result.ty, value: self.received(value, &result) }))
    }

    /// Reads the callee's parameter types, if they are written, and returns their number if it is variadic.
    fn fixed_count(&mut self) -> Imported<Option<u16>> {
        if !self.reader.cursor.eat(b'(') {
            return Ok(None);
        }
        let params = self
            .reader
            .list(b')', |reader| if reader.cursor.eat_word("...") { Ok(None) } else { reader.ty().map(Some) })?;
        let fixed = params.iter().position(Option::is_none).map(u16::try_from).transpose();
        fixed.or_else(|_| unsupported(self.at, "a variadic call with so many fixed arguments"))
    }

    /// Calls an address. The call is direct if the address is that of a function of exactly this type. `signature`
    /// lists every argument.
    fn call_address(
        &mut self,
        callee: Value,
        signature: &Signature,
        fixed: Option<u16>,
        args: Vec<Value>,
    ) -> Imported<Value> {
        let Some((named, extra)) = signature.params.split_at_checked(fixed.map_or(args.len(), usize::from)) else {
            return malformed(self.at, "this call has too few arguments");
        };
        let passed_as = |param: &Param| (param.ty, param.unsigned);
        if let Op::Address(Symbol::Function(id)) = self.body[callee].op
            && let declared = &self.reader.module.functions[id].signature
            && declared.variadic == signature.variadic
            && declared.result.ty == signature.result.ty
            && declared.params.iter().map(passed_as).eq(named.iter().map(passed_as))
            && extra.iter().all(|param| !param.unsigned)
        {
            return Ok(self.call_by_name(id, &args));
        }
        let (mut abi, mut operands) = (IndirectAbi { unsigned: 0, fixed }, vec![callee]);
        for (position, (param, arg)) in signature.params.iter().zip(args).enumerate() {
            match position {
                _ if !param.unsigned => {}
                ..32 => abi.unsigned |= 1 << position,
                _ => return unsupported(self.at, "an indirect call with an unsigned narrow argument after the 32nd"),
            }
            operands.push(arg);
        }
        Ok(self.plain(Op::CallIndirect(abi), signature.result.ty, &operands))
    }

    pub(super) fn call_by_name(&mut self, id: FuncId, args: &[Value]) -> Value {
        let function = &self.reader.module.functions[id];
        let late = self.body.late.push(Late::Call(Callee { name: function.name, type_args: Default::default() }));
        self.plain(Op::Late(late), function.result(), args)
    }

    pub(super) fn call_library(&mut self, name: &str, args: &[Value]) -> Imported<Value> {
        let types = args.iter().map(|&arg| self.body.ty(arg));
        let Some(function) = library::find(name).filter(|function| function.signature.param_types().eq(types)) else {
            return malformed(self.at, "the arguments of this call have the wrong types");
        };
        let late = Late::Call(Callee { name: self.reader.use_library(name), type_args: Default::default() });
        let late = self.body.late.push(late);
        Ok(self.plain(Op::Late(late), function.result(), args))
    }

    /// Calls a routine of the C or compiler library that stands in for an instruction, declaring it if need be.
    pub(super) fn call_routine(&mut self, name: &str, result: Type, args: &[Value]) -> Imported<Value> {
        let signature = Signature::new(args.iter().map(|&arg| self.body.ty(arg)), result);
        let (module, own_name) = (&self.reader.module, self.reader.module.names.find(name));
        let is_hidden = || {
            let names = module.functions.values().map(|it| it.name).chain(module.globals.values().map(|it| it.name));
            own_name.is_some_and(|own| names.into_iter().any(|name| name == own))
        };
        let symbol = match self.reader.externals.get(name) {
            Some(&symbol @ Symbol::Function(_)) => symbol,
            _ if self.reader.file.symbols.get(name) == Some(&None) => return Err(Refusal::Inherited),
            None if !is_hidden() => self.declare_routine(name, signature.clone()),
            _ => {
                return unsupported(
                    self.at,
                    format_args!("what needs the library's `{name}`, which this module hides"),
                );
            }
        };
        let callee = self.body.address(symbol);
        self.call_address(callee, &signature, None, args.to_vec())
    }

    fn declare_routine(&mut self, name: &str, signature: Signature) -> Symbol {
        // Routines on floats are total. A division is not, since it may trap, and neither is `abort`.
        let is_total = signature.params.iter().any(|param| param.ty.is_float()) || signature.result.ty.is_float();
        let mut function = Function::new(self.reader.module.names.intern(name), signature);
        (function.linkage, function.loc) = (Linkage::Extern, self.reader.loc(self.at));
        function.attributes.promises = if is_total { EffectSet::TOTAL } else { Effect::Nothrow.into() };
        let symbol = Symbol::Function(self.reader.module.functions.push(function));
        self.reader.externals.insert(name.into(), symbol);
        symbol
    }

    /// What irc passes for an argument or a result.
    pub(super) fn sent(&mut self, value: Value, passing: &Passing) -> Value {
        match (passing.byval, passing.ty) {
            (Some((_, align)), _) => {
                self.load_whole(MemoryOperands { address: value, align, flags: Flags::empty() }, passing.param.ty)
            }
            (None, Ty::Int(bits @ 2..=64)) => {
                let value = self.extended(value, bits, passing.signed);
                self.change_container(value, passing.param.ty, false)
            }
            _ => value,
        }
    }

    /// The inverse of [`Self::sent`].
    pub(super) fn received(&mut self, value: Value, passing: &Passing) -> Value {
        match (passing.byval, passing.ty) {
            (Some((pointee, align)), _) => {
                let address = self.slot(pointee, align);
                self.store_whole(MemoryOperands { address, align, flags: Flags::empty() }, value);
                address
            }
            (None, Ty::Int(bits @ 2..)) => {
                let value = if bits <= 64 { self.change_container(value, container(bits), false) } else { value };
                self.clear_excess(value, bits)
            }
            _ => value,
        }
    }
}
