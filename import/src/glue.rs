//! The functions that a program needs but has no text for: its start, CUDA's launches, and the `printf` of kernels.

use crate::library::Table;
use crate::read::{Linked, Reader};
use irc_ir::{
    Block, Body, Callee, Exit, FuncId, Function, Inlining, Inst, Late, Linkage, Loc, Math, Name, Op, Signature, Symbol,
    Type, Value,
};

/// The parameters of `cudaLaunchKernel` after the kernel: two for the grid, two for the block, the arguments, the shared bytes and the stream.
const LAUNCH: [Type; 7] = [Type::I64, Type::I32, Type::I64, Type::I32, Type::PTR, Type::I64, Type::PTR];

struct Writer<'r, 's> {
    reader: &'r mut Reader<'s>,
    body: Body,
    block: Block,
    loc: Loc,
}

impl<'r, 's> Writer<'r, 's> {
    fn new(reader: &'r mut Reader<'s>, params: &[Type], loc: Loc) -> (Self, Vec<Value>) {
        let mut body = Body::default();
        let block = body.add_block(reader.module.names.intern("entry"));
        let params = params.iter().map(|&ty| body.add_param(block, ty, Name::NONE)).collect();
        (Self { reader, body, block, loc }, params)
    }

    fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.body.append(self.block, Inst::new(op, ty, args, self.loc))
    }

    fn call(&mut self, name: Name, result: Type, args: &[Value]) -> Value {
        let late = self.body.late.push(Late::Call(Callee { name, type_args: Default::default() }));
        self.inst(Op::Late(late), result, args)
    }

    fn call_library(&mut self, name: &str, result: Type, args: &[Value]) -> Value {
        let name = self.reader.use_library(name);
        self.call(name, result, args)
    }

    fn load_at(&mut self, ty: Type, base: Value, bytes: u64) -> Value {
        let distance = self.body.constant(Type::I64, bytes);
        let address = self.inst(Op::Offset(Type::I8), Type::PTR, &[base, distance]);
        self.inst(Op::Load, ty, &[address])
    }

    fn ret(&mut self, value: Value) {
        self.body[self.block].exit = Exit::ret(Some(value), self.loc);
    }

    /// Gives an `inline` function that returns an `i32`.
    fn finish(self, name: Name) -> Function {
        let params = self.body.params().iter().map(|&param| self.body.ty(param));
        let mut function = Function::new(name, Signature::new(params, Type::I32));
        (function.loc, function.body, function.attributes.inlining) = (self.loc, self.body, Some(Inlining::Always));
        function
    }
}

impl Reader<'_> {
    /// The name under which the module will have a function of the library.
    pub fn use_library(&mut self, name: &str) -> Name {
        if !self.needs.names.contains(name) {
            self.needs.names.insert(name.into());
        }
        self.module.names.intern(name)
    }

    /// The function that launches a kernel. It takes what `cudaLaunchKernel` does, except for the kernel.
    pub fn launcher(&mut self, kernel: FuncId) -> FuncId {
        if let Some(&known) = self.launchers.get(&kernel) {
            return known;
        }
        let Function { name, loc, ref signature, .. } = self.module.functions[kernel];
        let types = Vec::from_iter(signature.param_types());
        let own_name = self.module.names.intern(&format!("cuda.launch.{}", &self.module.names[name]));
        let all_sizes = self.module.types.array(Type::I64, Op::LAUNCH_SIZES as u64);
        _ = self.module.types.complete(all_sizes);
        let (mut w, params) = Writer::new(self, &LAUNCH, loc);
        let sizes = w.call_library("cuda.sizes", all_sizes, &[&params[..4], &params[5..6]].concat());
        let mut operands = Vec::new();
        for position in 0..Op::LAUNCH_SIZES as u64 {
            let index = w.body.constant(Type::I64, position);
            operands.push(w.inst(Op::GetElement, Type::I64, &[sizes, index]));
        }
        for (position, ty) in (0..).zip(types) {
            let address = w.load_at(Type::PTR, params[4], 8 * position);
            operands.push(w.inst(Op::Load, ty, &[address]));
        }
        let late = w.body.late.push(Late::Launch(Callee { name, type_args: Default::default() }, false));
        let ok = w.inst(Op::Late(late), Type::BOOL, &operands);
        let status = w.call_library("cuda.launched", Type::I32, &[operands[0], ok]);
        w.ret(status);
        let function = w.finish(own_name);
        *self.launchers.entry(kernel).or_insert(self.module.functions.push(function))
    }

    /// The function that prints a kernel's format with values that lie in memory as the members of `buffer`.
    pub fn printer(&mut self, buffer: Option<Type>, loc: Loc) -> FuncId {
        if let Some(&known) = self.printers.get(&buffer) {
            return known;
        }
        let name = self.module.names.intern(&format!("cuda.printf.{}", self.printers.len()));
        let members = Vec::from_iter(buffer.into_iter().flat_map(|ty| self.module.types.members(ty)));
        let (mut w, params) = Writer::new(self, &[Type::PTR; 2], loc);
        let mut args = vec![params[0]];
        members.into_iter().for_each(|(ty, offset)| args.push(w.load_at(ty, params[1], offset)));
        let count = w.call_library("printf", Type::I32, &args);
        w.ret(count);
        let base = w.finish(name);
        let (mut w, params) = Writer::new(self, &[Type::PTR; 2], loc);
        let count = w.call_library("vprintf", Type::I32, &params);
        w.ret(count);
        let overlay = w.finish(name);
        let [base, overlay] = [base, overlay].map(|function| self.module.functions.push(function));
        self.needs.overlays.push((overlay, Table::Nvptx64));
        *self.printers.entry(buffer).or_insert(base)
    }

    /// Defines `cudaLaunchKernel` for the calls whose kernel is not known: it looks for the stub among all.
    fn define_launch_by_address(&mut self, id: FuncId) {
        let Function { name, loc, .. } = self.module.functions[id];
        let stubs = Vec::from_iter(self.stubs.clone().into_iter().map(|(stub, kernel)| (stub, self.launcher(kernel))));
        let (mut w, params) = Writer::new(self, &[&[Type::PTR][..], &LAUNCH].concat(), loc);
        for (stub, launcher) in stubs {
            let address = w.body.address(Symbol::Function(stub));
            let is_it = w.inst(Op::Math(Math::Eq), Type::BOOL, &[params[0], address]);
            let [found, next] = [(); 2].map(|()| w.body.add_block(Name::NONE));
            w.body[w.block].exit = Exit::branch(is_it, found.into(), next.into(), loc);
            w.block = found;
            let status = w.call(w.reader.module.functions[launcher].name, Type::I32, &params[1..]);
            w.ret(status);
            w.block = next;
        }
        const INVALID_DEVICE_FUNCTION: u64 = 98;
        let code = w.body.constant(Type::I32, INVALID_DEVICE_FUNCTION);
        let status = w.call_library("cuda.record", Type::I32, &[code]);
        w.ret(status);
        self.module.functions[id] = w.finish(name);
    }

    /// Adds what had to wait for the bodies of functions.
    pub fn add_glue(&mut self, Linked { constructors, destructors, aliases, .. }: Linked) {
        if let (Some(&Symbol::Function(id)), true) = (self.externals.get("cudaLaunchKernel"), self.needs.has_device)
            && self.module.functions[id].is_extern()
        {
            self.define_launch_by_address(id);
        }
        for (name, original) in aliases {
            let copy = Function { name, linkage: Linkage::Export, ..self.module.functions[original].clone() };
            self.module.functions.push(copy);
        }
        let Some(main) = self.module.main() else { return };
        let (mut body, loc) = (std::mem::take(&mut self.module.functions[main].body), self.module.functions[main].loc);
        let rest = std::mem::take(&mut body[Block::ENTRY].insts);
        let mut w = Writer { reader: self, body, block: Block::ENTRY, loc };
        // Destructors are registered first, since they run after the handlers that constructors register.
        for id in destructors {
            let address = w.body.address(Symbol::Function(id));
            w.call_library("atexit", Type::I32, &[address]);
        }
        for id in constructors {
            let (name, result) = (w.reader.module.functions[id].name, w.reader.module.functions[id].result());
            w.call(name, result, &[]);
        }
        w.body[Block::ENTRY].insts.extend(rest);
        self.module.functions[main].body = w.body;
    }
}
