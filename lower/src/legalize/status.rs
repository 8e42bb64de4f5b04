//! How the host's functions learn that a call has thrown.
//!
//! Finding a thread-local variable takes a call in a library. So a function that its own module calls returns a flag beside its
//! result, and only other calls are followed by a look at the pending throw. If such a function is also an *entry*, which other code
//! may call, a wrapper with the original signature takes its name and its address.
//!
//! ```text
//! export fn @f(%x) -> i64    =>    fn @f.body(%x) -> {result: i64, threw: bool}
//!                                  export fn @f(%x) -> i64
//! ```
//!
//! An entry may be called while a throw is pending that nobody has taken yet. If it leads to a look at the pending throw, it sets
//! that one aside until it returns.

use super::Unit;
use super::build::{Builder, Outcome};
use super::wrappers::{as_function, redirect_addresses, wrap};
use crate::layout::is_large;
use irc_ir::{
    Block, Body, Exit, ExitKind, FuncId, Math, Module, Op, OrderedMap, OrderedSet, Side, Type, Value, throw_record,
};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Statuses {
    /// The functions that return a flag, each with its original result and its new one.
    flagged: OrderedMap<FuncId, (Type, Type)>,
    /// The entries that set a pending throw aside.
    careful: Vec<FuncId>,
}

/// The instructions that a `catch` follows.
fn guarded(body: &Body) -> impl Iterator<Item = Op> {
    let blocks = body.blocks.values().filter(|block| block.exit.kind == ExitKind::Catch);
    blocks.filter_map(|block| Some(body[*block.insts.last()?].op))
}

/// Chooses the functions that return a flag, changes their signatures, and adds the wrappers.
pub(super) fn plan(unit: &mut Unit) -> Statuses {
    if unit.side == Side::Device || !unit.host_throws_return {
        return Statuses::default();
    }
    let (module, own, try_call) =
        (&unit.module, unit.functions_on(Side::Host), unit.linked("irc.try_call").and_then(as_function));
    let (mut flagged, mut looking) = (OrderedSet::default(), OrderedSet::default());
    for &id in &own {
        let body = &module.functions[id].body;
        looking.extend(try_call.filter(|&it| body.values.values().any(|inst| inst.op == Op::Call(it))).map(|_| id));
        for op in guarded(body) {
            match op {
                Op::Call(callee) if unit.functions.contains_key(&callee) && can_return_flag(module, callee) => {
                    flagged.insert(callee)
                }
                _ => looking.insert(id),
            };
        }
    }
    let mut next = 0;
    while let Some(&id) = looking.get_index(next) {
        looking.extend(unit.split.graph.callers.get(id).into_iter().flatten());
        next += 1;
    }
    let (mut statuses, mut wrappers, mut pairs) = (Statuses::default(), FxHashMap::default(), FxHashMap::default());
    for id in own {
        if !unit.split.module.is_root(id) && !unit.split.host.address_taken.contains(&id) {
            continue;
        }
        // A function returns zeros when it throws, so its wrapper only has to drop the flag.
        let entry = if flagged.contains(&id) { *wrappers.entry(id).or_insert(wrap(unit, id)) } else { id };
        statuses.careful.extend(looking.contains(&id).then_some(entry));
    }
    for id in flagged {
        let result = unit.module.functions[id].result();
        let pair = || unit.add_struct("irc.Status", &[("result", result), ("threw", Type::BOOL)]);
        let both = if result.is_value() { *pairs.entry(result).or_insert_with(pair) } else { Type::BOOL };
        unit.module.functions[id].signature.result = both.into();
        statuses.flagged.insert(id, (result, both));
    }
    redirect_addresses(&mut unit.module, &wrappers);
    statuses
}

fn can_return_flag(module: &Module, id: FuncId) -> bool {
    const MOST_SCALARS: u64 = 8;
    let (function, types) = (&module.functions[id], &module.types);
    let is_small = |ty: Type| !ty.is_value() || (!is_large(types, ty) && types.scalar_count(ty) <= MOST_SCALARS);
    !function.signature.variadic && is_small(function.result())
}

impl Statuses {
    /// Whether a function returns a flag, or calls one that does.
    pub fn concern(&self, id: FuncId, body: &Body) -> bool {
        let is_flagged =
            |value: Value| matches!(body[value].op, Op::Call(callee) if self.flagged.contains_key(&callee));
        !self.flagged.is_empty() && (self.flagged.contains_key(&id) || body.insts().any(is_flagged))
    }

    /// A function's result, without its flag.
    pub fn result_of(&self, module: &Module, id: FuncId) -> Type {
        self.flagged.get(&id).map_or(module.functions[id].result(), |&(result, _)| result)
    }

    /// Takes apart what each call returns. Gives the flag for each block that ends in such a call and a `catch`.
    pub fn receive(&self, builder: &mut Builder) -> FxHashMap<Block, Value> {
        let ends = builder.body.blocks.values().filter(|block| block.exit.kind == ExitKind::Catch);
        let (last, mut flags) =
            (OrderedSet::from_iter(ends.filter_map(|block| block.insts.last().copied())), FxHashMap::default());
        builder.rewrite(|builder, value| {
            let Op::Call(callee) = builder.body[value].op else { return Outcome::Keep };
            let Some(&(result, both)) = self.flagged.get(&callee) else { return Outcome::Keep };
            let args = builder.body[value].args.clone();
            let call = builder.inst(Op::Call(callee), both, &args);
            if last.contains(&value) {
                let flag = if result.is_value() { builder.inst(Op::Get(1), Type::BOOL, &[call]) } else { call };
                flags.insert(builder.block, flag);
            }
            if result.is_value() {
                Outcome::Replace(builder.inst(Op::Get(0), result, &[call]))
            } else {
                Outcome::Remove
            }
        });
        flags
    }

    /// Ends the block with a return from the function `id`.
    pub fn ret(&self, builder: &mut Builder, id: FuncId, result: Option<Value>, threw: bool) {
        let returned = self.flagged.get(&id).map(|&(_, both)| {
            let flag = builder.constant(Type::BOOL, threw.into());
            result.map_or(flag, |result| builder.inst(Op::Make, both, &[result, flag]))
        });
        builder.end(Exit::ret(returned.or(result), builder.loc));
    }

    /// Has each entry that needs it set a pending throw aside, and put that back when it returns.
    pub fn keep_pending_throws(&self, unit: &mut Unit) {
        for &id in &self.careful {
            unit.edit(id, |unit, b| {
                b.loc = unit.module.functions[id].loc;
                let start = b.split_entry();
                let returns =
                    Vec::from_iter(b.body.blocks.keys().filter(|&it| b.body[it].exit.kind == ExitKind::Return));
                let saved = b.aligned_slot(unit.bytes(throw_record::BYTES), throw_record::ALIGN);
                let thrown = b.address(unit.link("irc_thrown"));
                let name = b.load(Type::PTR, thrown);
                let is_clear = b.math_with(Math::Eq, name, 0);
                b.leave_if(is_clear, start);
                unit.call(b, "irc.take_throw", &[saved]);
                b.jump(start, &[]);
                for block in returns {
                    let (end, exit) = (b.new_block(), b.body[block].exit.clone());
                    (b.block, b.body[end].exit) = (block, exit);
                    b.leave_if(is_clear, end);
                    unit.call(b, "irc.restore_throw", &[saved]);
                    b.jump(end, &[]);
                }
            });
        }
    }
}
