//! Elaboration settles what depends on types: each literal takes the type that its context asks for, and fields are
//! found by name.
//!
//! A generic function is elaborated as far as its types are known, and again for each instance.

use crate::code::Code;
use crate::typing::{is_open, operand_type};
use crate::verify::{verify_function, verify_handles};
use crate::{
    Block, Body, Diagnostic, Errors, ExitKind, FuncId, Function, Inst, Late, Literal, Loc, Math, Module, Name, Op,
    Shape, Signature, Type, Value,
};
use std::borrow::Cow;

/// The body of a method with its type parameters replaced. A generic one is copied, and the copy is checked in full.
pub fn instantiate<'m>(module: &mut Module, method: &'m Function, type_args: &[Type]) -> Result<Cow<'m, Body>, Errors> {
    if method.type_params.is_empty() {
        return Ok(Cow::Borrowed(&method.body));
    }
    let mut function = method.clone();
    function.type_params.clear();
    let mut substitute = |ty: &mut Type| *ty = module.types.substitute(*ty, type_args);
    let Signature { params, result, .. } = &mut function.signature;
    params.iter_mut().chain([result]).for_each(|param| substitute(&mut param.ty));
    for inst in function.body.values.values_mut() {
        substitute(&mut inst.ty);
        inst.op.type_operand().into_iter().for_each(&mut substitute);
    }
    for late in function.body.late.values_mut() {
        match late {
            Late::Field(ty, _) => substitute(ty),
            Late::Call(callee) | Late::CallBase(callee) | Late::Launch(callee, _) => {
                callee.type_args.iter_mut().for_each(&mut substitute);
            }
            _ => {}
        }
    }
    let mut errors = Vec::new();
    if check_type_arguments(module, &function, &mut errors) && elaborate(module, &mut function, &mut errors) {
        verify_function(module, &function, &mut errors);
    }
    if errors.is_empty() { Ok(Cow::Owned(function.body)) } else { Err(errors.into()) }
}

/// Returns whether the type arguments of all calls are within the limits. A type that no value has could otherwise grow from
/// one instance to the next without end.
fn check_type_arguments(module: &mut Module, function: &Function, errors: &mut Vec<Diagnostic>) -> bool {
    let mut arguments = function.body.late.values().flat_map(|late| match late {
        Late::Call(callee) | Late::CallBase(callee) | Late::Launch(callee, _) => &callee.type_args[..],
        _ => &[],
    });
    arguments.all(|&ty| !module.types.is_too_deep(ty) || complete(module, ty, function.loc, errors))
}

/// Lays out the types that structs and globals declare.
pub(crate) fn elaborate_items(module: &mut Module, errors: &mut Vec<Diagnostic>) {
    for id in module.types.structs.keys() {
        let def = module.types.structs[id].clone();
        if def.params.is_empty() {
            let ty = module.types.intern(crate::TypeKind::Struct(id, Default::default()));
            complete(module, ty, def.loc, errors);
        } else {
            def.fields.iter().for_each(|&(_, ty)| _ = complete(module, ty, def.loc, errors));
        }
    }
    for id in module.globals.keys() {
        complete(module, module.globals[id].ty, module.globals[id].loc, errors);
    }
}

/// Elaborates and verifies one function of the module.
pub(crate) fn finish_function(module: &mut Module, id: FuncId, errors: &mut Vec<Diagnostic>) {
    if verify_handles(module, &module.functions[id], errors) {
        finish_parsed_function(module, id, errors);
    }
}

/// Like [`finish_function`], for a function whose handles are known to be in range.
pub(crate) fn finish_parsed_function(module: &mut Module, id: FuncId, errors: &mut Vec<Diagnostic>) {
    let body = std::mem::take(&mut module.functions[id].body);
    let mut function = Function { body, ..module.functions[id].clone() };
    let elaborated = elaborate(module, &mut function, errors);
    module.functions[id] = function;
    if elaborated {
        verify_function(module, &module.functions[id], errors);
    }
}

fn complete(module: &mut Module, ty: Type, loc: Loc, errors: &mut Vec<Diagnostic>) -> bool {
    let Err(error) = module.types.complete(ty) else { return true };
    let text = if module.types.contains(ty) { module.type_text(ty) } else { "of another module".into() };
    errors.push(module.error(Code::InvalidType, loc, format!("the type {text} {error}")));
    false
}

/// Returns whether the function is fit to be verified.
fn elaborate(module: &mut Module, function: &mut Function, errors: &mut Vec<Diagnostic>) -> bool {
    let (result, loc) = (function.result(), function.loc);
    let mut declared = function.signature.param_types().chain(result.is_value().then_some(result));
    if !declared.all(|ty| complete(module, ty, loc, errors)) {
        return false;
    }
    for inst in function.body.values.values() {
        let mut op = match inst.op {
            Op::Late(id) if let Late::Field(ty, _) = function.body.late[id] => Op::Field(ty, 0),
            op => op,
        };
        let own = (inst.ty.is_value() || matches!(inst.op, Op::Param)).then_some(inst.ty);
        if !own.into_iter().chain(op.type_operand().copied()).all(|ty| complete(module, ty, inst.loc, errors)) {
            return false;
        }
    }
    let generic = !function.type_params.is_empty();
    let before = errors.len();
    let mut elaborator = Elaborator { module, body: &mut function.body, generic, errors, insts: Vec::new() };
    elaborator.body.blocks.keys().for_each(|block| elaborator.block(block, result));
    errors.len() == before
}

struct Elaborator<'a> {
    module: &'a Module,
    body: &'a mut Body,
    generic: bool,
    /// The instructions of the current block so far, with a `splat` for each literal that stands for a vector.
    insts: Vec<Value>,
    errors: &'a mut Vec<Diagnostic>,
}

impl Elaborator<'_> {
    fn block(&mut self, block: Block, result: Type) {
        let mut insts = std::mem::take(&mut self.body[block].insts);
        for value in insts.drain(..) {
            self.inst(value);
            self.insts.push(value);
        }
        insts.append(&mut self.insts);
        let exit = &self.body[block].exit;
        if matches!(exit.kind, ExitKind::Switch(_)) || exit.uses().any(|value| self.body.ty(value) == Type::UNKNOWN) {
            self.exit(block, result);
            insts.append(&mut self.insts);
        }
        self.body[block].insts = insts;
    }

    fn exit(&mut self, block: Block, result: Type) {
        let mut exit = std::mem::take(&mut self.body[block].exit);
        let wanted = (exit.kind == ExitKind::Return).then_some(result).filter(|ty| ty.is_value());
        exit.operand = exit.operand.map(|operand| self.typed(operand, wanted));
        for edge in &mut exit.edges {
            for (position, arg) in edge.args.iter_mut().enumerate() {
                *arg = self.typed(*arg, self.body[edge.target].params.get(position).map(|&param| self.body.ty(param)));
            }
        }
        if let (ExitKind::Switch(cases), Some(operand)) = (&mut exit.kind, exit.operand)
            && let ty = self.body.ty(operand)
            && ty.is_int()
        {
            for case in cases {
                match Literal::Integer(*case).bits(ty) {
                    Some(bits) => *case = ty.signed(bits).into(),
                    None => self.error(exit.loc, format!("the case {case} does not fit {}", self.module.type_text(ty))),
                }
            }
        }
        self.body[block].exit = exit;
    }

    fn inst(&mut self, value: Value) {
        let open = self.generic && is_open(self.module, self.body, &self.body[value]);
        if let Op::Late(id) = self.body[value].op
            && !open
        {
            self.find_field(value, self.body.late[id].clone());
        }
        self.find_vector_form(value);
        for position in 0..self.body[value].args.len() {
            let inst = &self.body[value];
            let arg = inst.args[position];
            if self.body.ty(arg) != Type::UNKNOWN {
                continue;
            }
            let wanted = match inst.op {
                Op::Late(id) if self.body.late[id].callee().is_none() => continue,
                Op::Make | Op::New | Op::WithElement | Op::Splat if open => continue,
                Op::Math(math) if math.shape() == Shape::FloatCompare => {
                    operand_type(self.module, self.body, inst, position).or(Some(Type::F64))
                }
                _ => operand_type(self.module, self.body, inst, position),
            };
            self.body[value].args[position] = self.typed(arg, wanted);
        }
    }

    /// Scalars and vectors share the words of arithmetic and of `offset`.
    fn find_vector_form(&mut self, value: Value) {
        let inst = &self.body[value];
        let has_vector_operand = |count: usize| inst.args.iter().take(count).any(|&arg| self.body.ty(arg).is_vector());
        self.body[value].op = match inst.op {
            // A `select` on one `bool` chooses between whole values, whatever they are.
            Op::Math(Math::Select) if has_vector_operand(1) => Op::Lanes(Math::Select),
            Op::Math(math) if math != Math::Select && (inst.ty.is_vector() || has_vector_operand(2)) => Op::Lanes(math),
            Op::Offset(element) if inst.ty.is_vector() => Op::LaneOffset(element),
            _ => return,
        };
    }

    fn find_field(&mut self, value: Value, late: Late) {
        let (types, inst) = (&self.module.types, &self.body[value]);
        let subject = inst.args.first().map_or(Type::UNKNOWN, |&arg| self.body.ty(arg));
        let (owner, name) = match late {
            Late::Get(name) | Late::With(name) | Late::Set(name) => (subject, name),
            Late::Field(ty, name) if !types.is_generic(ty) => (ty, name),
            _ => return,
        };
        let Some(index) = types.fields(owner).iter().position(|field| field.name == name) else {
            return self.no_such_field(inst.loc, owner, name);
        };
        self.body[value].op = match late {
            Late::Get(_) if types.is_reference(owner) => Op::GetField(index as u32),
            Late::Get(_) => Op::Get(index as u32),
            Late::With(_) => Op::With(index as u32),
            Late::Set(_) => Op::SetField(index as u32),
            _ => Op::Field(owner, index as u32),
        };
    }

    fn no_such_field(&mut self, loc: Loc, owner: Type, name: Name) {
        let Module { names, types, .. } = self.module;
        let message = format!("{} has no field `{}`", self.module.type_text(owner), &names[name]);
        let fields = types.fields(owner).iter().map(|field| &names[field.name]);
        self.errors.push(self.module.error(Code::UnknownName, loc, message).suggest(&names[name], fields));
    }

    /// The constant for `value` in a place that wants the given type, if it is a literal.
    fn typed(&mut self, value: Value, wanted: Option<Type>) -> Value {
        let Op::Late(id) = self.body[value].op else { return value };
        let Late::Literal(literal) = self.body.late[id] else { return value };
        let ty = wanted.unwrap_or(literal.default_type());
        if self.module.types.is_generic(ty) {
            return value;
        }
        if ty.is_vector() {
            let (lane, loc) = (self.typed(value, Some(ty.lane())), self.body[value].loc);
            let splat = self.body.add(Inst::new(Op::Splat, ty, &[lane], loc), Name::NONE);
            self.insts.push(splat);
            return splat;
        }
        let null = (literal == Literal::Null && self.module.types.is_address(ty)).then_some(0);
        if let Some(bits) = null.or(literal.bits(ty)) {
            return self.body.constant(ty, bits);
        }
        let wanted = self.module.type_text(ty);
        let message = match literal {
            Literal::Integer(number) if ty.is_int() => format!("the literal {number} does not fit {wanted}"),
            Literal::Integer(number) => format!("expected {wanted}, but {number} is an integer"),
            Literal::Decimal(number, _) => format!("expected {wanted}, but {number:?} is a float"),
            Literal::Null => format!("expected {wanted}, but `null` is a ptr"),
        };
        self.error(self.body[value].loc, message);
        value
    }

    fn error(&mut self, loc: Loc, message: String) {
        self.errors.push(self.module.error(Code::InvalidIr, loc, message));
    }
}
