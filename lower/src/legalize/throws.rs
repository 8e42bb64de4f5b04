//! Lowers throws in two steps. First each throw becomes an edge of the control-flow graph, and then ordinary stores,
//! tests and returns.
//!
//! ```text
//! %r = call @f()    =>    %r = call @f()            =>    %r = call @f()
//!                         catch next, handler             %name = load @irc_thrown
//!                   handler:                              %threw = ne %name, null
//!                         %name = caught                  br %threw, handler, next
//!                         rethrow %name
//! ```
//!
//! While a throw propagates, it is kept in `irc_thrown` on the host, and in the thread's record on the `cpu` and `ve`
//! devices. A throw that ends the process, or a GPU's thread, passes through no caller and needs no edges.

use super::Unit;
use super::build::{Builder, Outcome};
use super::checks::site_key;
use crate::OnThrow;
use crate::device::Needs;
use irc_analysis::{Promises, Summaries};
use irc_ir::{Block, Effect, Exit, ExitKind, FuncId, Loc, Math, Op, Side, Type, Types, Value};
use rustc_hash::FxHashSet;

fn throws_return(unit: &Unit, side: Side) -> bool {
    if side == Side::Host { unit.on_throw == OnThrow::Return } else { !unit.target.is_gpu() }
}

/// The functions that may return with a pending throw. On the host, a `nothrow` promise is trusted, and covers the
/// function's callees.
fn throwing_functions(unit: &Unit) -> FxHashSet<FuncId> {
    let mut found: FxHashSet<FuncId> =
        unit.needs.iter().filter(|it| it.1.contains(Needs::THROWS)).map(|it| *it.0).collect();
    if unit.side == Side::Device || !throws_return(unit, Side::Host) {
        return found;
    }
    let (module, graph, host) = (unit.split.module, &unit.split.graph, &unit.split.host.functions);
    let summaries = Summaries::infer_with(module, graph, Promises::Trust);
    found.extend(host.iter().filter(|&&id| !summaries[id].has(Effect::Nothrow)));
    // Any use of the device may throw because the device itself fails, which the effects do not record.
    let uses_device = |&id: &FuncId| {
        let body = &module.functions[id].body;
        let may_fail =
            |op: Op| matches!(op, Op::Launch(..)) || (!unit.split.target.is_host() && op.side() == Some(Side::Host));
        body.insts().any(|value| may_fail(body[value].op))
    };
    let (mut pending, mut seen): (Vec<FuncId>, _) =
        (host.iter().copied().filter(uses_device).collect(), FxHashSet::default());
    while let Some(id) = pending.pop() {
        pending.extend(graph.callers[id].iter().filter(|&&caller| seen.insert(caller)));
        found.insert(id);
    }
    found
}

pub(super) fn add_edges(unit: &mut Unit) {
    let throwing = throwing_functions(unit);
    let_return(unit);
    for (id, side) in unit.functions.clone() {
        if !throws_return(unit, side) || !throwing.contains(&id) {
            continue;
        }
        let any_address_throws = side == Side::Host || unit.split.indirect_needs.contains(Needs::THROWS);
        let may_throw = |unit: &Unit, op: Op| match op {
            // An `extern` that both sides call can throw only on the host.
            Op::Call(callee) => {
                throwing.contains(&callee) && (side == Side::Host || unit.needs(callee).contains(Needs::THROWS))
            }
            op => matches!(op, Op::CallIndirect(_)) && any_address_throws,
        };
        unit.edit(id, |unit, builder| {
            let mut handler = None;
            builder.rewrite(|builder, value| {
                if !may_throw(unit, builder.body[value].op) {
                    return Outcome::Keep;
                }
                let (next, handler) = (builder.new_block(), *handler.get_or_insert_with(|| builder.new_block()));
                builder.place(value);
                builder.end(Exit::catch(next, handler.into(), builder.loc));
                builder.block = next;
                Outcome::Remove
            });
            builder.loc = Loc::NONE;
            if let Some(handler) = handler {
                builder.block = handler;
                let name = builder.inst(Op::Caught, Type::PTR, &[]);
                builder.end(Exit::rethrow(name, builder.loc));
            }
            super::objects::free_at_exits(unit, builder, |exit| *exit == ExitKind::Rethrow);
            // A root first clears any earlier throw that the embedder never took, so that it is not mistaken for a new
            // one.
            if side == Side::Host && unit.split.module.is_root(id) {
                builder.split_entry();
                let (thrown, null) = (builder.address(unit.link("irc_thrown")), builder.constant(Type::PTR, 0));
                builder.store(thrown, null);
            }
        });
    }
}

pub(super) fn propagate(unit: &mut Unit) {
    for (id, side) in unit.functions.clone() {
        let is_throwing = |exit: &Exit| matches!(exit.kind, ExitKind::Throw(_) | ExitKind::Rethrow | ExitKind::Catch);
        if unit.module.functions[id].body.blocks.values().any(|block| is_throwing(&block.exit)) {
            unit.edit(id, |unit, builder| {
                let record = unit.records.get(&id).map(|&position| builder.body.params()[position]);
                let mut function = Thrower { unit, id, side, record };
                builder.rewrite(|builder, value| function.inst(builder, value));
                builder.body.blocks.keys().for_each(|block| function.exit(builder, block));
            });
        }
    }
}

/// Lets functions with the result `never` return, which they do to pass a throw on. That includes `extern` ones that
/// the host calls.
fn let_return(unit: &mut Unit) {
    let host_returns = unit.side == Side::Host && throws_return(unit, Side::Host);
    let own = unit.functions.iter().filter(|it| throws_return(unit, *it.1)).map(|it| *it.0);
    let mut returning: Vec<FuncId> =
        own.chain(unit.split.host.functions.iter().copied().filter(|_| host_returns)).collect();
    returning.retain(|&id| unit.module.functions[id].result() == Type::NEVER);
    returning.iter().for_each(|&id| unit.module.functions[id].signature.result.ty = Type::VOID);
    let returning: FxHashSet<FuncId> = returning.into_iter().collect();
    for (id, side) in unit.functions.clone() {
        let any_address_returns = throws_return(unit, side);
        for inst in unit.module.functions[id].body.values.values_mut().filter(|inst| inst.ty == Type::NEVER) {
            if matches!(inst.op, Op::Call(callee) if returning.contains(&callee))
                || (inst.op.symbol().is_none() && any_address_returns)
            {
                inst.ty = Type::VOID;
            }
        }
    }
}

struct Thrower<'t, 's> {
    unit: &'t mut Unit<'s>,
    id: FuncId,
    side: Side,
    record: Option<Value>,
}

impl Thrower<'_, '_> {
    /// The address and the type of the variable that holds a pending throw.
    fn status(&mut self, builder: &mut Builder) -> (Value, Type) {
        match self.record {
            Some(record) => (record, Type::I64),
            None => (builder.address(self.unit.link("irc_thrown")), Type::PTR),
        }
    }

    /// Lowers an instruction. A handler's `caught` reads the pending throw and clears it.
    fn inst(&mut self, builder: &mut Builder, value: Value) -> Outcome {
        if builder.body[value].op != Op::Caught {
            return Outcome::Keep;
        }
        let (status, ty) = self.status(builder);
        let (thrown, none) = (builder.load(ty, status), builder.constant(ty, 0));
        builder.store(status, none);
        Outcome::Replace(thrown)
    }

    fn exit(&mut self, builder: &mut Builder, block: Block) {
        let exit = builder.body[block].exit.clone();
        (builder.block, builder.loc) = (block, exit.loc);
        let thrown = match (exit.kind, exit.operand) {
            (ExitKind::Throw(name), _) if self.side == Side::Device => {
                let key = site_key(&builder.body, self.unit.module.functions[self.id].instance.method, name, exit.loc);
                builder.int(self.unit.sites[&key])
            }
            (ExitKind::Throw(name), _) => builder.address(irc_ir::Symbol::Str(name)),
            (ExitKind::Rethrow, Some(thrown)) => thrown,
            (ExitKind::Catch, _) => {
                let (status, ty) = self.status(builder);
                let thrown = builder.load(ty, status);
                let has_thrown = builder.math_with(Math::Ne, thrown, 0);
                return builder.end(Exit::branch(has_thrown, exit.edges[1].clone(), exit.edges[0].clone(), exit.loc));
            }
            _ => return,
        };
        if throws_return(self.unit, self.side) {
            let (status, result) = (self.status(builder).0, self.unit.module.functions[self.id].result());
            builder.store(status, thrown);
            let zeros = result.is_value().then(|| zero(builder, &self.unit.module.types, result));
            return builder.end(Exit::ret(zeros, exit.loc));
        }
        match self.record {
            Some(record) => {
                self.unit.call(builder, "irc.record_throw", &[record, thrown]);
                self.unit.call(builder, "irc.end_thread", &[])
            }
            None => self.unit.call(builder, "irc.throw", &[thrown]),
        };
        builder.end(Exit::unreachable(exit.loc));
    }
}

fn zero(builder: &mut Builder, types: &Types, ty: Type) -> Value {
    if !types.is_aggregate(ty) || ty.is_vector() {
        return builder.constant(ty, 0);
    }
    let slot = builder.slot(ty);
    builder.clear(slot, types.size(ty));
    builder.load(ty, slot)
}
