//! Decides where the host waits for an NVIDIA GPU.
//!
//! Launches and uploads are only queued. The host waits before the first thing by which it, or anyone else, could tell that
//! they are not over: output, a call with effects, a throw, a return to other code, or a write to memory while an upload may
//! still read it. The runtime itself waits for a download, and for a kernel that prints, may throw or has objects to copy back.
//!
//! ```text
//! loop:                          loop:
//!   launch @step(%p) …             launch @step(%p) …
//!   br %more, loop, done    =>     br %more, loop, done
//! done:                          done:
//!                                  call @irc.cuda.wait()
//!   print "done"                   print "done"
//! ```

use super::build::{Builder, Outcome};
use super::launches::throw_failure;
use super::unit::Unit;
use crate::Target;
use irc_ir::{
    Arena, Behaviour, Block, Body, Effect, ExitKind, FuncId, Linkage, Op, OrderedMap, OrderedSet, Side, SideTables,
    Symbol, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// What may be in the queue.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Queued {
    Nothing,
    Launches,
    Uploads,
}

impl Unit<'_> {
    pub(super) fn has_queue(&self) -> bool {
        self.side == Side::Host && matches!(self.split.target, Target::Nvptx64(_))
    }
}

pub(super) fn place(unit: &mut Unit) {
    if !unit.has_queue() {
        return;
    }
    let (split, own) = (unit.split, unit.functions_on(Side::Host));
    let mut users = OrderedSet::from_iter(unit.functions_with(|_, inst| inst.op.side() == Some(Side::Host)));
    let callers = |id: FuncId| split.graph.callers.get(id).into_iter().flatten().copied().filter(|id| own.contains(id));
    for position in 0.. {
        let Some(&id) = users.get_index(position) else { break };
        users.extend(callers(id));
    }
    // An edge to a handler leaves no room for a wait, so such a function waits after each launch.
    users.retain(|&id| !unit.module.functions[id].body.has_handlers());
    let roots = FxHashSet::from_iter(unit.all_roots());
    let is_private = |&id: &FuncId| {
        unit.module.functions[id].linkage == Linkage::Internal
            && !roots.contains(&Symbol::Function(id))
            && split.graph.address_taken.get(id) == Some(&false)
            && callers(id).all(|caller| users.contains(&caller))
    };
    // Launches may be in the queue when one of these is called, and when it returns.
    let private = FxHashSet::from_iter(users.iter().copied().filter(is_private));
    for id in users {
        let (before, at_exits) = Planner { unit, private: &private }.plan(id);
        unit.edit(id, |unit, builder| {
            let mut wait = |builder: &mut Builder, tolerated: Queued| {
                // A loop may have an upload before it only in its first iteration.
                let name = if tolerated == Queued::Nothing { "irc.cuda.wait" } else { "irc.cuda.wait_if_uploading" };
                let failure = unit.call(builder, name, &[]);
                throw_failure(unit, id, builder, failure);
            };
            for (block, tolerated) in at_exits {
                let exit = std::mem::take(&mut builder.body[block].exit);
                (builder.block, builder.loc) = (block, exit.loc);
                wait(builder, tolerated);
                builder.end(exit);
            }
            builder.rewrite(|builder, value| {
                before.get(&value).into_iter().for_each(|&tolerated| wait(builder, tolerated));
                Outcome::Keep
            });
        });
    }
}

struct Planner<'p, 's> {
    unit: &'p Unit<'s>,
    private: &'p FxHashSet<FuncId>,
}

impl Planner<'_, '_> {
    /// The instructions that need a wait before them, and the blocks that need one before their exit, each with what
    /// may stay in the queue.
    fn plan(&self, id: FuncId) -> (FxHashMap<Value, Queued>, OrderedMap<Block, Queued>) {
        let body = &self.unit.module.functions[id].body;
        let at_boundary = if self.private.contains(&id) { Queued::Launches } else { Queued::Nothing };
        let mut on_entry: Arena<Block, Option<Queued>> = body.blocks.table(None);
        on_entry[Block::ENTRY] = Some(at_boundary);
        let (mut pending, mut before, mut at_exits) = (vec![Block::ENTRY], FxHashMap::default(), OrderedMap::default());
        while let Some(block) = pending.pop() {
            let mut queued = on_entry[block].unwrap_or(Queued::Nothing);
            for &value in &body[block].insts {
                let (tolerated, added) = self.classify(body, value);
                if queued > tolerated {
                    before.insert(value, tolerated);
                    queued = tolerated;
                }
                queued = if added > queued { added } else { queued };
            }
            let tolerated = match body[block].exit.kind {
                ExitKind::Return => at_boundary,
                ExitKind::Throw(_) | ExitKind::Rethrow => Queued::Nothing,
                _ => Queued::Uploads,
            };
            at_exits.extend((queued > tolerated).then_some((block, tolerated)));
            for next in body[block].exit.successors() {
                if on_entry[next] < Some(queued) {
                    on_entry[next] = Some(queued);
                    pending.push(next);
                }
            }
        }
        (before, at_exits)
    }

    /// The most that may be queued when an instruction runs, and what it adds to the queue.
    fn classify(&self, body: &Body, value: Value) -> (Queued, Queued) {
        let (inst, row) = (&body[value], body[value].op.row());
        let is_harmless = |callee: FuncId| {
            let proved = (irc_ir::EntityRef::index(callee) < self.unit.split.module.functions.len())
                .then(|| &self.unit.split.proved[callee]);
            proved.is_some_and(|it| {
                it.effects.includes(Effect::EffectFree | Effect::Nothrow) && !it.needs_device_or_library
            })
        };
        let tolerated = match (inst.op, row.behaviour) {
            (Op::Launch(..), _) => return (Queued::Uploads, Queued::Launches),
            (Op::ToDevice, _) => return (Queued::Uploads, Queued::Uploads),
            (Op::Call(callee), _) if self.private.contains(&callee) => return (Queued::Launches, Queued::Launches),
            (Op::Call(callee), _) if is_harmless(callee) => Queued::Launches,
            (Op::DeviceAlloc | Op::DeviceFree | Op::ToHost, _) => Queued::Uploads,
            _ if inst.is_volatile() => Queued::Nothing,
            (_, Behaviour::Accesses) if row.writes() => Queued::Launches,
            (_, Behaviour::Allocates) => Queued::Launches,
            (_, Behaviour::Pure | Behaviour::Checked(_) | Behaviour::Accesses) => Queued::Uploads,
            _ => Queued::Nothing,
        };
        (tolerated, Queued::Nothing)
    }
}
