//! The functions that lowering adds besides variants.

use super::Lowering;
use super::classes::{Class, Classes};
use super::encoding::FOREIGN_SITE;
use super::writer::Writer;
use irc_ir::throw_record::{self, type_id};
use irc_ir::{
    Body, Edge, Exit, FuncId, Function, Inlining, Inst, Loc, Math, Name, Op, OrderedMap, Side, Signature, Symbol, Type,
    Value,
};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Helpers {
    /// The struct that variants return, by their result and the payloads that they carry.
    pub outcomes: FxHashMap<(Option<Type>, Vec<Type>), Type>,
    /// Each side's `@irc.rethrow`, and the classes that it may get.
    rethrows: OrderedMap<Side, (FuncId, Classes)>,
    classify: Option<FuncId>,
}

/// A function that runs one instruction for a `try_call`. Its argument is a frame that holds the operands and the result.
pub(super) struct Thunk {
    pub function: FuncId,
    /// Each operand that is not a constant, with its offset in the frame. The result goes to the start.
    pub operands: Vec<(Value, u64)>,
    pub frame_bytes: u64,
}

impl Lowering<'_> {
    fn add_helper(&mut self, stem: &str, signature: Signature, side: Side, body: Body) -> FuncId {
        let mut function = Function { body, ..Function::new(self.fresh_name(stem), signature) };
        function.instance.side = side;
        self.module.functions.push(function)
    }

    /// The function that throws what a status stands for. It takes the status, every carried payload, and a record.
    pub(super) fn rethrow_helper(&mut self, side: Side, classes: &Classes) -> FuncId {
        if !self.helpers.rethrows.contains_key(&side) {
            let params = [&[Type::I64], &*self.encoding.carried, &[Type::PTR]].concat();
            let id = self.add_helper("irc.rethrow", Signature::new(params, Type::NEVER), side, Body::default());
            self.module.functions[id].attributes.inlining = Some(Inlining::Never);
            self.helpers.rethrows.insert(side, (id, Classes::default()));
        }
        let (id, known) = &mut self.helpers.rethrows[&side];
        known.extend(classes);
        *id
    }

    /// Writes the helpers that must wait until all sites are known.
    pub(super) fn finish_helpers(&mut self) {
        for (side, (id, classes)) in std::mem::take(&mut self.helpers.rethrows) {
            let (mut w, params) =
                Writer::with_params(&Vec::from_iter(self.module.functions[id].signature.param_types()));
            let (entry, default, mut cases) = (w.block, w.new_block(), Vec::new());
            for site in self.encoding.sites() {
                if site.side != side || !classes.contains(&Class::Own { name: site.name, payload: site.payload }) {
                    continue;
                }
                w.block = w.new_block();
                let operand = site.payload.map(|ty| match self.encoding.carried.iter().position(|&it| it == ty) {
                    Some(position) => params[1 + position],
                    None => w.load(&self.module.types, ty, (params[params.len() - 1], 0)),
                });
                let loc = w.body.inlined_loc(&Body::default(), site.method, site.loc, Loc::NONE);
                w.end(Exit { operand, ..Exit::throw(site.name, loc) });
                cases.push((self.encoding.status(site).into(), w.block.into()));
            }
            w.body[entry].exit = Exit::switch(params[0], default.into(), cases, Loc::NONE);
            self.module.functions[id].body = w.finish();
        }
    }

    /// The function that gives the status of the foreign throw in a record.
    pub(super) fn classify_helper(&mut self) -> FuncId {
        if let Some(known) = self.helpers.classify {
            return known;
        }
        let ((mut w, record), same_text) = (Writer::with_params(&[Type::PTR]), self.same_text_helper());
        let name = w.load(&self.module.types, Type::PTR, (record[0], throw_record::NAME));
        let id = w.load(&self.module.types, Type::I64, (record[0], throw_record::TYPE_ID));
        let mut tests = Vec::new();
        for tested in self.encoding.tested_names() {
            let text = w.body.address(Symbol::Str(tested));
            tests.push((w.inst(Op::Call(same_text), Type::BOOL, &[name, text]), self.encoding.name_bits(tested)));
        }
        for ty in self.encoding.tested_types() {
            tests.push((w.math_with(Math::Eq, id, type_id(self.module, ty)), self.encoding.type_bits(ty)));
        }
        let mut status = w.int(FOREIGN_SITE << self.encoding.site_field().shift);
        for (holds, bits) in tests {
            let marked = w.math_with(Math::Or, status, bits);
            status = w.math(Math::Select, &[holds, marked, status]);
        }
        w.end(Exit::ret(Some(status), Loc::NONE));
        let id = self.add_helper("irc.classify", Signature::new([Type::PTR], Type::I64), Side::Host, w.finish());
        *self.helpers.classify.insert(id)
    }

    /// A function that compares two C strings.
    fn same_text_helper(&mut self) -> FuncId {
        let (mut w, texts) = Writer::with_params(&[Type::PTR; 2]);
        let (head, zero) = (w.new_block(), w.int(0));
        let position = w.body.add_param(head, Type::I64, Name::NONE);
        w.jump(Edge::new(head, &[zero]));
        w.block = head;
        let [a, b] = [texts[0], texts[1]].map(|text| {
            let address = w.inst(Op::Offset(Type::I8), Type::PTR, &[text, position]);
            w.inst(Op::Load, Type::I8, &[address])
        });
        let (are_equal, is_inside) = (w.math(Math::Eq, &[a, b]), w.math_with(Math::Ne, a, 0));
        let goes_on = w.math(Math::And, &[are_equal, is_inside]);
        let done = w.fork(goes_on);
        let next = w.math_with(Math::Add, position, 1);
        w.jump(Edge::new(head, &[next]));
        w.body[done].exit = Exit::ret(Some(are_equal), Loc::NONE);
        let id = self.add_helper("irc.same_text", Signature::new([Type::PTR; 2], Type::BOOL), Side::Host, w.finish());
        let attributes = &mut self.module.functions[id].attributes;
        (attributes.promises, attributes.inlining) = (irc_ir::Effect::Terminates.into(), Some(Inlining::Never));
        id
    }

    /// Moves an instruction of `from`, which is the body of `owner`, into a thunk.
    pub(super) fn thunk(&mut self, owner: FuncId, from: &Body, inst: &Inst) -> Thunk {
        let ((mut w, frame), types) = (Writer::with_params(&[Type::PTR]), &self.module.types);
        let room =
            |ty: Type| if ty.is_value() { types.size(ty).next_multiple_of(throw_record::ALIGN.into()) } else { 0 };
        let (mut operands, mut frame_bytes, mut args) = (Vec::new(), room(inst.ty), Vec::new());
        for &arg in &inst.args {
            let Inst { op, ty, .. } = from[arg];
            args.push(if op.is_constant() {
                w.body.intern(op, ty)
            } else {
                w.load(types, ty, (frame[0], frame_bytes))
            });
            if !op.is_constant() {
                operands.push((arg, frame_bytes));
                frame_bytes += room(ty);
            }
        }
        w.loc = from.origin(inst.loc);
        let result = w.body.append(w.block, Inst::new(inst.op, inst.ty, &args, w.loc).with_flags(inst.flags));
        if inst.ty.is_value() {
            w.store(types, (frame[0], 0), result);
        }
        w.end(if inst.ty == Type::NEVER { Exit::unreachable(w.loc) } else { Exit::ret(None, w.loc) });
        let stem = format!("{}.guarded", &self.module.names[self.module.functions[owner].name]);
        let function = self.add_helper(&stem, Signature::new([Type::PTR], Type::VOID), Side::Host, w.finish());
        self.module.functions[function].loc = self.module.functions[owner].loc;
        Thunk { function, operands, frame_bytes }
    }
}
