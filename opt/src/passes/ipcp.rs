//! Interprocedural constant propagation (IPCP).
//!
//! If every call of an internal function passes the same constant for a parameter, the function uses that constant. The
//! analysis is optimistic: a parameter is constant until some call shows otherwise, so a recursive call that passes it
//! on does not hide it.
//!
//! ```text
//! fn @scale(%x, %k) { … mul %x, %k … }   =>   fn @scale(%x, %k) { … mul %x, 3 … }
//! call @scale(%a, 3)
//! call @scale(%b, 3)
//! ```

use crate::edit::{bind_parameters, is_private};
use crate::protocol::{Context, ModuleUnit};
use irc_ir::{Arena, FuncId, Op, SideTables};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
enum Passed {
    Nothing,
    Always(Op),
    Several,
}

/// What one call passes for one parameter.
struct Argument {
    callee: FuncId,
    position: usize,
    source: Source,
}

enum Source {
    Known(Passed),
    /// The caller's own parameter at this position.
    Parameter(usize),
}

/// The arguments of a function's calls, where the callee is `wanted`.
fn arguments(context: &Context, caller: FuncId, wanted: impl Fn(FuncId) -> bool) -> Vec<Argument> {
    let (body, mentions, mut found) = (&context.module.functions[caller].body, context.mentions(caller), Vec::new());
    for (call, callee) in mentions.sites_and_callees().filter(|&(_, callee)| wanted(callee)) {
        for (position, &arg) in body[call].args.iter().enumerate() {
            let source = match body[arg].op {
                op if op.is_constant() => Source::Known(Passed::Always(op)),
                Op::Param if let Some(own) = body.params().iter().position(|&it| it == arg) => Source::Parameter(own),
                _ => Source::Known(Passed::Several),
            };
            found.push(Argument { callee, position, source });
        }
    }
    found
}

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let (module, live) = (&unit.module, unit.live_functions());
    let address_taken = unit.address_taken();
    let is_private =
        Arena::<FuncId, _>::from_iter(module.functions.keys().map(|id| is_private(module, address_taken, id)));
    let start = |id: FuncId| if is_private[id] { Passed::Nothing } else { Passed::Several };
    let mut passed: Arena<FuncId, Vec<Passed>> =
        module.functions.iter().map(|(id, f)| vec![start(id); f.signature.params.len()]).collect();
    let context: &Context = unit;
    let calls = context.map_functions(live.clone(), |id| (id, arguments(context, id, |callee| is_private[callee])));
    let calls = FxHashMap::from_iter(calls);
    let (mut pending, mut queued) = (live.clone(), module.functions.table(true));
    while let Some(caller) = pending.pop() {
        queued[caller] = false;
        for &Argument { callee, position, ref source } in &calls[&caller] {
            let new = match *source {
                Source::Known(known) => known,
                Source::Parameter(own) => passed[caller][own],
            };
            let old = passed[callee][position];
            if new != Passed::Nothing && new != old && old != Passed::Several {
                passed[callee][position] = if old == Passed::Nothing { new } else { Passed::Several };
                pending.extend((!std::mem::replace(&mut queued[callee], true)).then_some(callee));
            }
        }
    }
    let constants = |id: FuncId| {
        let constant = |(position, passed): (usize, &Passed)| {
            if let Passed::Always(op) = *passed { Some((position, op)) } else { None }
        };
        Vec::from_iter(passed[id].iter().enumerate().filter_map(constant))
    };
    let used_constants = |id: FuncId| {
        let body = &module.functions[id].body;
        let uses = body.use_counts();
        (id, Vec::from_iter(constants(id).into_iter().filter(|&(position, _)| uses[body.params()[position]] > 0)))
    };
    let mut found =
        unit.map_functions(live.into_iter().filter(|&id| !constants(id).is_empty()).collect(), used_constants);
    found.retain(|(_, constants)| !constants.is_empty());
    for (id, constants) in &found {
        bind_parameters(&mut unit.edit(*id).body, constants);
        unit.facts_mut(*id).assumes_its_callers = true;
    }
    !found.is_empty()
}
