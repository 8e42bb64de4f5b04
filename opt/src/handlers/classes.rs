//! What each function may throw, and what arrives at each handler.

use irc_analysis::{CallGraph, Facts, Promises, Summaries};
use irc_ir::{
    Arena, Behaviour, Block, Body, Cfg, Dominators, Effect, ExitKind, Flags, FuncId, Inst, Math, Module, Op,
    OrderedMap, OrderedSet, Side, SideTables, StrId, Symbol, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A set of throws that no handler can tell apart, or all foreign ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Own { name: StrId, payload: Option<Type> },
    Foreign,
}

pub(super) type Classes = OrderedSet<Class>;

/// How an instruction may throw.
#[derive(Clone)]
pub(super) enum Source {
    /// A division or an array access throws this name.
    Check(StrId),
    Call(FuncId),
    /// A device's indirect call can reach only these functions of the module.
    OneOf(Vec<FuncId>),
    Foreign,
}

/// Where the throws of one function go.
#[derive(Default)]
pub(super) struct Flow {
    pub sources: OrderedMap<Value, Source>,
    pub landing: FxHashMap<Block, Classes>,
    /// What may reach each block that ends in a `rethrow`.
    pub rethrown: FxHashMap<Block, Classes>,
}

pub(super) struct Throws {
    pub escaping: Arena<FuncId, Classes>,
    pub flows: Arena<FuncId, Flow>,
}

impl Throws {
    /// Leaves compact each body that it has looked at.
    pub fn find(module: &mut Module) -> Self {
        let graph = CallGraph::new(module);
        let summaries = Summaries::infer_with(module, &graph, Promises::Trust);
        let addressed = Vec::from_iter(module.functions.keys().filter(|&id| graph.address_taken[id]));
        let flows = module.functions.keys().map(|_| Flow::default()).collect();
        let mut throws = Self { escaping: module.functions.table(Classes::default()), flows };
        let mut callers = graph.callers.clone();
        let mut pending = OrderedSet::default();
        for &id in graph.components.iter().flatten().rev() {
            let function = &mut module.functions[id];
            // The effects leave out that a device may fail in a copy.
            let never_throws = summaries[id].has(Effect::Nothrow) && !summaries[id].needs_device_or_library;
            if function.is_extern() || (never_throws && !function.body.has_handlers()) {
                continue;
            }
            function.body.compact();
            throws.flows[id].sources = sources(module, id, &addressed);
            for source in throws.flows[id].sources.values() {
                if let Source::OneOf(targets) = source {
                    targets.iter().for_each(|&target| callers[target].push(id));
                }
            }
            pending.insert(id);
        }
        let examined = pending.clone();
        while let Some(id) = pending.pop() {
            let escaping = throws.follow(&module.functions[id].body, id);
            if escaping.len() > throws.escaping[id].len()
                && !module.functions[id].attributes.promises.has(Effect::Nothrow)
            {
                throws.escaping[id] = escaping;
                pending.extend(callers[id].iter().filter(|caller| examined.contains(*caller)));
            }
        }
        throws
    }

    pub fn of_source(&self, source: &Source) -> Classes {
        match source {
            &Source::Check(name) => Classes::from_iter([Class::Own { name, payload: None }]),
            &Source::Call(callee) => self.escaping[callee].clone(),
            Source::OneOf(callees) => callees.iter().flat_map(|&callee| &self.escaping[callee]).copied().collect(),
            Source::Foreign => Classes::from_iter([Class::Foreign]),
        }
    }

    /// Updates a function's flow, and gives what escapes it.
    fn follow(&mut self, body: &Body, id: FuncId) -> Classes {
        let (mut flow, mut escaping) = (std::mem::take(&mut self.flows[id]), Classes::default());
        let mut arrivals: Vec<(Option<Block>, Class)> = Vec::new();
        for data in body.blocks.values() {
            let handler = data.exit.handler().map(|edge| edge.target);
            for (value, source) in data.insts.iter().filter_map(|value| Some((value, flow.sources.get(value)?))) {
                let is_guarded = data.exit.kind == ExitKind::Catch && data.insts.last() == Some(value);
                arrivals
                    .extend(self.of_source(source).into_iter().map(|class| (handler.filter(|_| is_guarded), class)));
            }
            if let ExitKind::Throw(name) = data.exit.kind {
                arrivals.push((handler, Class::Own { name, payload: data.exit.operand.map(|value| body.ty(value)) }));
            }
        }
        let rethrows = body.blocks.values().any(|data| data.exit.kind == ExitKind::Rethrow);
        let dominators = rethrows.then(|| Dominators::new(body, &Cfg::new(body)));
        flow.landing.clear();
        while let Some((handler, class)) = arrivals.pop() {
            let Some(handler) = handler else {
                escaping.insert(class);
                continue;
            };
            if let (true, Some(dominators)) = (flow.landing.entry(handler).or_default().insert(class), &dominators) {
                for block in rethrows_reached(body, dominators, handler, class) {
                    flow.rethrown.entry(block).or_default().insert(class);
                    arrivals.push((body[block].exit.handler().map(|edge| edge.target), class));
                }
            }
        }
        self.flows[id] = flow;
        escaping
    }
}

fn sources(module: &mut Module, id: FuncId, addressed: &[FuncId]) -> OrderedMap<Value, Source> {
    let is_check = |inst: &Inst| inst.op.is_checked() && !inst.flags.contains(Flags::UNCHECKED);
    let body = &module.functions[id].body;
    let (mut checks, mut found) = (Vec::new(), OrderedMap::default());
    if body.insts().any(|value| is_check(&body[value])) {
        let cfg = Cfg::new(body);
        let dominators = Dominators::new(body, &cfg);
        let facts = Facts::new(body, &cfg, &dominators);
        for (block, data) in body.blocks.iter() {
            for &value in data.insts.iter().filter(|&&it| is_check(&body[it]) && facts.may_throw(module, it, block)) {
                if let Behaviour::Checked(name) = body[value].op.row().behaviour {
                    checks.push((value, name));
                }
            }
        }
    }
    found.extend(body.insts().filter_map(|value| Some((value, source_of_call(module, id, &body[value], addressed)?))));
    found.extend(checks.into_iter().map(|(value, name)| (value, Source::Check(module.intern_string(name.as_bytes())))));
    found
}

fn source_of_call(module: &Module, id: FuncId, inst: &Inst, addressed: &[FuncId]) -> Option<Source> {
    let (body, side) = (&module.functions[id].body, module.functions[id].instance.side);
    match inst.op {
        // It is an error if such a call throws.
        Op::Call(_) if inst.flags.contains(Flags::MUST_FOLD) => None,
        Op::Call(callee) if module.functions[callee].attributes.promises.has(Effect::Nothrow) => None,
        Op::Call(callee) if !module.functions[callee].is_extern() => Some(Source::Call(callee)),
        Op::CallIndirect(_) if side == Side::Device => {
            let fits = |&callee: &FuncId| {
                let function = &module.functions[callee];
                let result_fits = inst.ty == Type::VOID || [inst.ty, Type::NEVER].contains(&function.result());
                let args = inst.args[1..].iter().map(|&arg| body.ty(arg));
                function.instance.side == side && result_fits && function.signature.param_types().eq(args)
            };
            Some(Source::OneOf(addressed.iter().copied().filter(fits).collect()))
        }
        op if matches!(op, Op::Call(_)) || op.row().throws || op.side() == Some(Side::Host) => {
            (side == Side::Host).then_some(Source::Foreign)
        }
        _ => None,
    }
}

/// The `caught` of a handler. Promoting slots may have put other instructions before it.
pub(super) fn caught_in(body: &Body, handler: Block) -> Option<Value> {
    body[handler].insts.iter().copied().find(|&value| body[value].op == Op::Caught)
}

/// The blocks that throw a class on, of those that the handler's tests let it reach.
fn rethrows_reached(body: &Body, dominators: &Dominators, handler: Block, class: Class) -> Vec<Block> {
    let Some(caught) = caught_in(body, handler) else { return Vec::new() };
    let (mut pending, mut seen, mut found) = (vec![handler], FxHashSet::from_iter([handler]), Vec::new());
    while let Some(block) = pending.pop() {
        let exit = &body[block].exit;
        found.extend((exit.kind == ExitKind::Rethrow && exit.operand == Some(caught)).then_some(block));
        let condition = exit.operand.filter(|_| exit.kind == ExitKind::Branch);
        let skipped = condition.and_then(|condition| decide(body, condition, caught, class, 4)).map(usize::from);
        let taken = exit.successors().enumerate().filter(|&(position, _)| Some(position) != skipped);
        pending.extend(taken.map(|it| it.1).filter(|&next| dominators.dominates(handler, next) && seen.insert(next)));
    }
    found
}

/// The value of a condition when `caught` is of this class, if that is enough to tell.
fn decide(body: &Body, condition: Value, caught: Value, class: Class, depth: u32) -> Option<bool> {
    let (Inst { op, args, .. }, Class::Own { name, payload }) = (&body[condition], class) else { return None };
    let operand = |position: usize| decide(body, args[position], caught, class, depth.checked_sub(1)?);
    match *op {
        Op::Const(bits) => Some(bits.get() != 0),
        Op::Matches if args[0] == caught => Some(body.as_symbol(args[1]) == Some(Symbol::Str(name))),
        Op::HasPayload(ty) if args[0] == caught => Some(payload == Some(ty)),
        Op::Math(Math::Xor) => Some(operand(0)? != operand(1)?),
        Op::Math(math @ (Math::And | Math::Or)) => match ([operand(0), operand(1)], math == Math::Or) {
            (known, decisive) if known.contains(&Some(decisive)) => Some(decisive),
            ([first, second], _) => first.and(second),
        },
        _ => None,
    }
}
