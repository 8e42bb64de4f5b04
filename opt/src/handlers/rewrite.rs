//! Rewrites one body, so that every throw which a handler or a variant's caller gets is a value.

use super::Lowering;
use super::classes::{Class, Classes, Source, caught_in};
use super::encoding::{BitField, FOREIGN_SITE, Site};
use super::writer::Writer;
use irc_ir::{
    Block, Body, Edge, Exit, ExitKind, Flags, FuncId, Math, Name, Op, Reduction, Replacements, StrId, Symbol, Type,
    Value, throw_record,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A throw, as values. Whatever else it has is in the function's record.
#[derive(Clone)]
struct Pending {
    status: Value,
    carried: Vec<Value>,
}

/// A throw that a handler has caught. It has a record of its own, since later throws overwrite the function's.
#[derive(Clone)]
struct Caught {
    pending: Pending,
    record: Option<Value>,
}

struct Rewriter<'l, 'm> {
    cx: &'l mut Lowering<'m>,
    w: Writer,
    id: FuncId,
    /// What the function returns, if it is a variant.
    outcome: Option<Type>,
    record: Option<Value>,
    /// The parameters that were added to each handler.
    landings: FxHashMap<Block, Pending>,
    caught: FxHashMap<Value, Caught>,
    /// The `caught`s whose names are used.
    named: FxHashSet<Value>,
    replacements: Replacements,
}

/// Gives the new body of a function, or that of its variant.
pub(super) fn rewrite(cx: &mut Lowering, id: FuncId, variant: Option<FuncId>) -> Body {
    let mut w = Writer::new(cx.module.functions[id].body.clone());
    let outcome = variant.map(|variant| cx.module.functions[variant].result());
    let takes_record = variant.is_some() && cx.encoding.needs_record(&cx.throws.escaping[id]);
    let record = takes_record.then(|| w.body.add_param(Block::ENTRY, Type::PTR, cx.module.names.intern("thrown")));
    let (mut landings, status) = (FxHashMap::default(), cx.module.names.intern("status"));
    for block in w.body.blocks.keys().filter(|&block| caught_in(&cx.module.functions[id].body, block).is_some()) {
        let types = cx.throws.flows[id].landing.get(&block).map(|classes| cx.encoding.carried_by(classes));
        let status = w.body.add_param(block, Type::I64, status);
        let carried = types.into_iter().flatten().map(|ty| w.body.add_param(block, ty, Name::NONE)).collect();
        landings.insert(block, Pending { status, carried });
    }
    let (named, blocks) = (names_in_use(&w.body), w.body.blocks.keys());
    let (caught, replacements) = Default::default();
    let mut rewriter = Rewriter { cx, w, id, outcome, record, landings, caught, named, replacements };
    blocks.for_each(|block| rewriter.block(block));
    rewriter.w.body.apply(rewriter.replacements);
    rewriter.w.finish()
}

fn names_in_use(body: &Body) -> FxHashSet<Value> {
    let asks = |value: &Value| matches!(body[*value].op, Op::Matches | Op::HasPayload(_) | Op::Payload);
    let in_insts = body.insts().filter(|value| !asks(value)).flat_map(|value| body[value].args.iter().copied());
    let in_exits = body.blocks.values().flat_map(|data| {
        data.exit.uses().skip(usize::from(data.exit.kind == ExitKind::Rethrow && data.exit.operand.is_some()))
    });
    in_insts.chain(in_exits).filter(|&value| body[value].op == Op::Caught).collect()
}

impl Rewriter<'_, '_> {
    fn block(&mut self, block: Block) {
        let (insts, exit) =
            (std::mem::take(&mut self.w.body[block].insts), std::mem::take(&mut self.w.body[block].exit));
        self.w.block = block;
        for &value in &insts {
            self.w.loc = self.w.body[value].loc;
            let handler = exit.handler().filter(|_| exit.kind == ExitKind::Catch && insts.last() == Some(&value));
            let source = self.cx.throws.flows[self.id].sources.get(&value);
            let is_caught = handler.is_some() || self.returns_throws();
            let result =
                match source.filter(|source| is_caught && !self.cx.throws.of_source(source).is_empty()).cloned() {
                    Some(source) => self.guard(value, source, handler),
                    None => self.plain(block, value),
                };
            result.into_iter().for_each(|result| self.replacements.insert(value, result));
        }
        self.w.loc = exit.loc;
        match (&exit.kind, exit.operand) {
            (ExitKind::Catch, _) => self.w.jump(exit.edges[0].clone()),
            (&ExitKind::Throw(name), payload) if exit.handler().is_some() || self.returns_throws() => {
                self.throw(name, payload, exit.handler())
            }
            (ExitKind::Rethrow, Some(caught)) => self.rethrow(block, caught, exit.handler()),
            (ExitKind::Return, result) if self.returns_throws() => {
                let status = self.w.int(0);
                self.return_outcome(&Pending { status, carried: Vec::new() }, result);
            }
            _ => self.w.end(exit),
        }
    }

    fn returns_throws(&self) -> bool {
        self.outcome.is_some()
    }

    /// Writes an instruction whose throws, if it has any, go their usual way. Gives what replaces it.
    fn plain(&mut self, block: Block, value: Value) -> Option<Value> {
        let inst = self.w.body[value].clone();
        let caught = inst.args.first().and_then(|arg| self.caught.get(arg)).cloned();
        let encoding = &self.cx.encoding;
        match (inst.op, caught) {
            (Op::Caught, _) => return self.catch(block, value),
            (Op::Matches, Some(caught)) if let Some(Symbol::Str(name)) = self.w.body.as_symbol(inst.args[1]) => {
                return Some(self.test(caught.pending.status, encoding.name_field(), encoding.name_bits(name)));
            }
            (Op::HasPayload(ty), Some(caught)) => {
                return Some(self.test(caught.pending.status, encoding.type_field(), encoding.type_bits(ty)));
            }
            (Op::Payload, Some(Caught { record: Some(record), .. })) if !encoding.carried.contains(&inst.ty) => {
                return Some(self.w.load(&self.cx.module.types, inst.ty, (record, 0)));
            }
            (Op::Payload, Some(caught)) => return Some(self.carried(&caught.pending, inst.ty)),
            _ => self.w.body[self.w.block].insts.push(value),
        }
        None
    }

    fn test(&mut self, status: Value, field: BitField, bits: u64) -> Value {
        let found = self.w.math_with(Math::And, status, field.mask);
        self.w.math_with(Math::Eq, found, bits)
    }

    fn is_foreign(&mut self, status: Value) -> Value {
        let field = self.cx.encoding.site_field();
        self.test(status, field, FOREIGN_SITE << field.shift)
    }

    /// The throw's payload of this type, or zeros if it has none.
    fn carried(&mut self, pending: &Pending, ty: Type) -> Value {
        let own = pending.carried.iter().copied().find(|&value| self.w.body.ty(value) == ty);
        own.unwrap_or_else(|| self.w.zero(&self.cx.module.types, ty))
    }

    fn record(&mut self) -> Value {
        if let Some(record) = self.record {
            return record;
        }
        let (types, null) = (&mut self.cx.module.types, self.w.body.constant(Type::PTR, 0));
        let record = self.w.slot(types, throw_record::BYTES);
        // A handler that wants the name reads this before it knows whether the throw is foreign.
        self.w.at_entry(|w| w.store(types, (record, throw_record::NAME), null));
        *self.record.insert(record)
    }

    fn copy_record(&mut self, to: Value, from: Value) {
        let size = self.w.int(throw_record::BYTES);
        self.w.inst(Op::Memcpy, Type::VOID, &[to, from, size]);
    }

    /// Gives the throw's name, if that is used.
    fn catch(&mut self, block: Block, value: Value) -> Option<Value> {
        let classes = self.cx.throws.flows[self.id].landing.get(&block).cloned().unwrap_or_default();
        let record = self.cx.encoding.needs_record(&classes).then(|| {
            let (own, shared) = (self.w.slot(&mut self.cx.module.types, throw_record::BYTES), self.record());
            self.copy_record(own, shared);
            own
        });
        let pending = self.landings[&block].clone();
        let status = pending.status;
        self.caught.insert(value, Caught { pending, record });
        self.named.contains(&value).then(|| self.name(status, record, &classes))
    }

    fn name(&mut self, status: Value, record: Option<Value>, classes: &Classes) -> Value {
        let mut result = match record.filter(|_| classes.contains(&Class::Foreign)) {
            Some(record) => self.w.load(&self.cx.module.types, Type::PTR, (record, throw_record::NAME)),
            None => self.w.body.constant(Type::PTR, 0),
        };
        for class in classes {
            let &Class::Own { name, .. } = class else { continue };
            let is_it = self.test(status, self.cx.encoding.name_field(), self.cx.encoding.name_bits(name));
            let text = self.w.body.address(Symbol::Str(name));
            result = self.w.math(Math::Select, &[is_it, text, result]);
        }
        result
    }

    /// Ends the block by taking a throw to a handler, or else out of the variant.
    fn raise(&mut self, pending: &Pending, handler: Option<&Edge>) {
        let Some(mut edge) = handler.cloned() else { return self.return_outcome(pending, None) };
        if let Some(landing) = self.landings.get(&edge.target).cloned() {
            edge.args.push(pending.status);
            for param in landing.carried {
                edge.args.push(self.carried(pending, self.w.body.ty(param)));
            }
        }
        self.w.jump(edge);
    }

    fn return_outcome(&mut self, pending: &Pending, result: Option<Value>) {
        let Some(outcome) = self.outcome else { return };
        let (ty, mut fields) = (self.cx.module.functions[self.id].result(), vec![pending.status]);
        fields.extend(ty.is_value().then(|| result.unwrap_or_else(|| self.w.zero(&self.cx.module.types, ty))));
        for ty in self.cx.encoding.carried_by(&self.cx.throws.escaping[self.id]) {
            fields.push(self.carried(pending, ty));
        }
        let outcome = self.w.inst(Op::Make, outcome, &fields);
        self.w.end(Exit::ret(Some(outcome), self.w.loc));
    }

    fn throw(&mut self, name: StrId, payload: Option<Value>, handler: Option<&Edge>) {
        let (instance, ty) = (&self.cx.module.functions[self.id].instance, payload.map(|value| self.w.body.ty(value)));
        let site = Site {
            side: instance.side,
            name,
            payload: ty,
            method: instance.method,
            loc: self.w.body.origin(self.w.loc),
        };
        let status = self.w.int(self.cx.encoding.status(site));
        if let Some((payload, _)) = payload.zip(ty).filter(|(_, ty)| !self.cx.encoding.carried.contains(ty)) {
            let record = self.record();
            self.w.store(&self.cx.module.types, (record, 0), payload);
        }
        self.raise(&Pending { status, carried: payload.into_iter().collect() }, handler);
    }

    fn rethrow(&mut self, block: Block, caught: Value, handler: Option<&Edge>) {
        // The handler's tests may leave nothing to throw on.
        let Some(mut classes) = self.cx.throws.flows[self.id].rethrown.get(&block).cloned() else {
            return self.w.end(Exit::unreachable(self.w.loc));
        };
        let Caught { pending, record } = self.caught[&caught].clone();
        let record = record.filter(|_| self.cx.encoding.needs_record(&classes));
        if handler.is_some() || self.returns_throws() {
            if let Some(record) = record {
                let shared = self.record();
                self.copy_record(shared, record);
            }
            return self.raise(&pending, handler);
        }
        if let (true, Some(record)) = (classes.shift_remove(&Class::Foreign), record) {
            let is_foreign = self.is_foreign(pending.status);
            let own = self.w.fork(is_foreign);
            self.w.inst(Op::ThrowSaved, Type::VOID, &[record]);
            self.w.end(Exit::unreachable(self.w.loc));
            self.w.block = own;
        }
        if !classes.is_empty() {
            let helper = self.cx.rethrow_helper(self.cx.module.functions[self.id].instance.side, &classes);
            let mut args = vec![pending.status];
            args.extend(self.cx.encoding.carried.clone().into_iter().map(|ty| self.carried(&pending, ty)));
            args.push(record.unwrap_or_else(|| self.w.body.constant(Type::PTR, 0)));
            self.w.inst(Op::Call(helper), Type::NEVER, &args);
        }
        self.w.end(Exit::unreachable(self.w.loc));
    }

    /// Writes an instruction whose throws go to a handler, or out of the variant. Gives what replaces it.
    fn guard(&mut self, value: Value, source: Source, handler: Option<&Edge>) -> Option<Value> {
        let inst = self.w.body[value].clone();
        let result = match source {
            Source::Check(name) => {
                self.check(value, name, handler);
                None
            }
            Source::Call(callee) => self.call_variant(callee, &inst.args, handler),
            Source::OneOf(callees) => self.dispatch(value, &callees, handler),
            Source::Foreign => self.try_call(value, handler),
        };
        let (result, name) = (result.filter(|_| inst.ty.is_value())?, self.w.body.name(value));
        self.w.body.set_name(result, name);
        Some(result)
    }

    fn check(&mut self, value: Value, name: StrId, handler: Option<&Edge>) {
        let (w, types) = (&mut self.w, &self.cx.module.types);
        let (math, [first, second]) = (w.body[value].op.math(), [0, 1].map(|at| w.body[value].args[at]));
        let ty = w.body.ty(first);
        let mut fails = match math {
            Some(_) => w.math_with(Math::Eq, second, 0),
            None => w.math_with(Math::Uge, second, types.member_count(ty)),
        };
        if math == Some(Math::Sdiv) {
            let both = [w.math_with(Math::Eq, first, ty.lane().sign_bit()), w.math_with(Math::Eq, second, u64::MAX)];
            let overflows = w.math(Math::And, &both);
            fails = w.math(Math::Or, &[fails, overflows]);
        }
        if w.body.ty(fails).is_vector() {
            fails = w.inst(Op::Reduce(Reduction::Or), Type::BOOL, &[fails]);
        }
        let passed = w.fork(fails);
        self.throw(name, None, handler);
        let w = &mut self.w;
        w.block = passed;
        // Value ranges show that an array access cannot throw here. The remainder by 1 is that by -1, and cannot overflow.
        if math == Some(Math::Srem) {
            let (negates, one) = (w.math_with(Math::Eq, second, u64::MAX), w.constant(ty, 1));
            w.body[value].args[1] = w.math(Math::Select, &[negates, one, second]);
        }
        w.body[value].flags.set(Flags::UNCHECKED, math.is_some());
        w.body[passed].insts.push(value);
    }

    fn call_variant(&mut self, callee: FuncId, args: &[Value], handler: Option<&Edge>) -> Option<Value> {
        let (variant, mut args) = (self.cx.variant(callee), args.to_vec());
        if self.cx.encoding.needs_record(&self.cx.throws.escaping[callee]) {
            args.insert(self.cx.module.functions[callee].signature.params.len(), self.record());
        }
        let (module, w) = (&self.cx.module, &mut self.w);
        let (ty, returned) = (module.functions[variant].result(), module.functions[callee].result());
        let outcome = w.inst(Op::Call(variant), ty, &args);
        let get = |(index, field): (u32, &irc_ir::Field)| w.inst(Op::Get(index), field.ty, &[outcome]);
        let mut fields = Vec::from_iter((0..).zip(module.types.fields(ty)).map(get)).into_iter();
        let (status, result) = (fields.next()?, returned.is_value().then(|| fields.next()).flatten());
        let threw =
            if returned == Type::NEVER { w.body.constant(Type::BOOL, 1) } else { w.math_with(Math::Ne, status, 0) };
        let next = w.fork(threw);
        self.raise(&Pending { status, carried: fields.collect() }, handler);
        self.w.block = next;
        result
    }

    /// Calls the variant of whichever of the callees an indirect call means. Any other callee cannot throw.
    fn dispatch(&mut self, value: Value, callees: &[FuncId], handler: Option<&Edge>) -> Option<Value> {
        let (inst, after) = (self.w.body[value].clone(), self.w.new_block());
        let merged = inst.ty.is_value().then(|| self.w.body.add_param(after, inst.ty, Name::NONE));
        for &callee in callees {
            if self.cx.throws.escaping[callee].is_empty() {
                continue;
            }
            let address = self.w.body.address(Symbol::Function(callee));
            let is_it = self.w.math(Math::Eq, &[inst.args[0], address]);
            let other = self.w.fork(is_it);
            match (self.call_variant(callee, &inst.args[1..], handler), merged) {
                (None, Some(_)) => self.w.end(Exit::unreachable(self.w.loc)),
                (result, _) => self.w.jump(Edge::new(after, merged.and(result).as_slice())),
            }
            self.w.block = other;
        }
        let result = self.w.body.append(self.w.block, inst);
        self.w.jump(Edge::new(after, merged.and(Some(result)).as_slice()));
        self.w.block = after;
        merged
    }

    fn try_call(&mut self, value: Value, handler: Option<&Edge>) -> Option<Value> {
        let inst = self.w.body[value].clone();
        let (thunk, classify, record) =
            (self.cx.thunk(self.id, &self.w.body, &inst), self.cx.classify_helper(), self.record());
        let (w, types) = (&mut self.w, &mut self.cx.module.types);
        let frame = w.slot(types, thunk.frame_bytes);
        thunk.operands.into_iter().for_each(|(operand, offset)| w.store(types, (frame, offset), operand));
        let code = w.body.address(Symbol::Function(thunk.function));
        w.inst(Op::TryCall, Type::VOID, &[code, frame, record]);
        let (name, null) = (w.load(types, Type::PTR, (record, throw_record::NAME)), w.body.constant(Type::PTR, 0));
        let threw = w.math(Math::Ne, &[name, null]);
        let next = w.fork(threw);
        let status = w.inst(Op::Call(classify), Type::I64, &[record]);
        let carried = self.cx.encoding.carried.iter().map(|&ty| w.load(types, ty, (record, 0))).collect();
        self.raise(&Pending { status, carried }, handler);
        self.w.block = next;
        inst.ty.is_value().then(|| self.w.load(&self.cx.module.types, inst.ty, (frame, 0)))
    }
}
