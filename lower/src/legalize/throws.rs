//! Lowers throws in two steps. First each throw becomes an edge of the control-flow graph, and then ordinary stores,
//! tests and returns.
//!
//! ```text
//! %r = call @f()    =>    %r = call @f()            =>    %both = call @f()
//!                         catch next, handler             %threw = get %both, threw
//!                   handler:                              br %threw, handler, next
//!                         rethrow
//! ```
//!
//! The module's own handlers are gone by now, so a throw only passes outwards. Meanwhile it is pending: in thread-local variables
//! on the host, and in the thread's record on the `cpu` and `ve` devices. The host's functions also [tell their
//! callers](super::status) of it. A throw that ends the process, or a GPU's thread, passes through no caller and needs no edges.

use super::Unit;
use super::build::{Builder, Outcome};
use super::checks::site_number;
use super::record::{FAILURE_PAYLOAD, PAYLOAD};
use super::status;
use super::wrappers::as_function;
use crate::OnThrow;
use crate::device::{Needs, ThrowSite};
use irc_analysis::{Promises, Summaries};
use irc_ir::{Block, Effect, Exit, ExitKind, Flags, FuncId, Inst, Loc, Math, Op, Side, StrId, Symbol, Type, Value};
use rustc_hash::FxHashSet;

fn throws_return(unit: &Unit, side: Side) -> bool {
    if side == Side::Host { unit.host_throws_return } else { !unit.target.is_gpu() }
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
    for id in unit.functions_with(|_, inst| matches!(inst.op, Op::TryCall | Op::ThrowSaved)) {
        let callee = |op: Op| if op == Op::TryCall { "irc.try_call" } else { "irc.raise_saved" };
        unit.edit(id, |unit, builder| {
            builder.rewrite(|builder, value| match builder.body[value].clone() {
                Inst { op: op @ (Op::TryCall | Op::ThrowSaved), args, .. } => {
                    Outcome::Replace(unit.call(builder, callee(op), &args))
                }
                _ => Outcome::Keep,
            })
        });
    }
    let throwing =
        FxHashSet::from_iter(throwing.into_iter().chain(unit.linked("irc.raise_saved").and_then(as_function)));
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
                builder.end(Exit::rethrow(None, builder.loc));
            }
            super::objects::free_at_exits(unit, builder, |exit| *exit == ExitKind::Rethrow);
        });
    }
}

pub(super) fn propagate(unit: &mut Unit) {
    let statuses = status::plan(unit);
    for (id, side) in unit.functions.clone() {
        let is_throwing = |exit: &Exit| matches!(exit.kind, ExitKind::Throw(_) | ExitKind::Rethrow | ExitKind::Catch);
        let body = &unit.module.functions[id].body;
        if body.blocks.values().any(|block| is_throwing(&block.exit)) || statuses.concern(id, body) {
            unit.edit(id, |unit, builder| {
                let record = unit.records.get(&id).map(|&position| builder.body.params()[position]);
                let flags = statuses.receive(builder);
                let mut function = Thrower { unit, id, side, record, statuses: &statuses };
                builder.body.blocks.keys().for_each(|block| function.exit(builder, block, flags.get(&block).copied()));
            });
        }
    }
    statuses.keep_pending_throws(unit);
}

/// The `place` of a throw's record.
pub(super) fn place_of(unit: &mut Unit, builder: &mut Builder, site: &ThrowSite) -> Value {
    match site.place_list() {
        Some(text) => builder.address(unit.text(&text)),
        None => builder.constant(Type::PTR, 0),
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
    statuses: &'t status::Statuses,
}

impl Thrower<'_, '_> {
    /// `flag` says whether the block's last instruction has thrown, if that returns its status.
    fn exit(&mut self, builder: &mut Builder, block: Block, flag: Option<Value>) {
        let exit = builder.body[block].exit.clone();
        (builder.block, builder.loc) = (block, exit.loc);
        match exit.kind {
            ExitKind::Catch => {
                let has_thrown = flag.unwrap_or_else(|| self.is_pending(builder));
                return builder.end(Exit::branch(has_thrown, exit.edges[1].clone(), exit.edges[0].clone(), exit.loc));
            }
            ExitKind::Return => return self.statuses.ret(builder, self.id, exit.operand, false),
            ExitKind::Throw(name) if self.side == Side::Device => self.throw_on_device(builder, name, &exit),
            ExitKind::Throw(name) => self.throw_on_host(builder, name, exit.operand),
            ExitKind::Rethrow => {}
            _ => return,
        }
        if !throws_return(self.unit, self.side) {
            return builder.end(Exit::unreachable(exit.loc));
        }
        if self.side == Side::Host && self.unit.on_throw == OnThrow::Exit {
            self.unit.call(builder, "irc.exit_unless_handled", &[]);
        }
        let result = self.statuses.result_of(&self.unit.module, self.id);
        let zeros = result.is_value().then(|| builder.zero(&self.unit.module.types, result));
        self.statuses.ret(builder, self.id, zeros, true);
    }

    fn is_pending(&mut self, builder: &mut Builder) -> Value {
        let (address, ty) = match self.record {
            Some(record) => (record, Type::I64),
            None => (builder.address(self.unit.link("irc_thrown")), Type::PTR),
        };
        let thrown = builder.load(ty, address);
        builder.math_with(Math::Ne, thrown, 0)
    }

    fn throw_on_host(&mut self, builder: &mut Builder, name: StrId, payload: Option<Value>) {
        let (unit, text) = (&mut *self.unit, builder.address(Symbol::Str(name)));
        if !unit.host_throws_return {
            unit.call(builder, "irc.throw", &[text]);
            return;
        }
        let site =
            ThrowSite::new(&unit.module, (self.id, &builder.body), b"", payload.map(|it| builder.ty(it)), builder.loc);
        let place = place_of(unit, builder, &site);
        let Some((payload, ty)) = payload.zip(site.payload) else {
            unit.call(builder, "irc.raise", &[text, place]);
            return;
        };
        let (memory, type_name) =
            (builder.inst(Op::Spill, Type::PTR, &[payload]), builder.address(unit.text(&ty.name)));
        let args = [text, place, memory, builder.int(ty.id), type_name, builder.int(ty.size)];
        unit.call(builder, "irc.raise_with", &args);
    }

    fn throw_on_device(&mut self, builder: &mut Builder, name: StrId, exit: &Exit) {
        let site = builder.int(site_number(self.unit, self.id, &builder.body, name, exit));
        let Some(record) = self.record else { unreachable!("device code that throws has a record") };
        let store_payload = |unit: &Unit, builder: &mut Builder, offset: u64| {
            let Some(payload) = exit.operand else { return };
            let is_aligned = unit.module.types.layout(builder.ty(payload)).align <= 8;
            let (address, flags) =
                (builder.inside(record, offset), if is_aligned { Flags::empty() } else { Flags::UNALIGNED });
            builder.flagged(Op::Store, flags, Type::VOID, &[address, payload]);
        };
        if !self.unit.target.is_gpu() {
            store_payload(self.unit, builder, PAYLOAD);
            return builder.store(record, site);
        }
        let is_first = self.unit.call(builder, "irc.record_throw", &[record, site]);
        if exit.operand.is_some() {
            let (is_late, end) = (builder.not(is_first), builder.new_block());
            builder.leave_if(is_late, end);
            store_payload(self.unit, builder, FAILURE_PAYLOAD);
            builder.enter(end, &[]);
        }
        self.unit.call(builder, "irc.end_thread", &[]);
    }
}
