//! Constants across calls. A parameter is constant until some call shows otherwise, so cycles do not hide one.

use super::{bind_parameters, is_private, live_functions};
use crate::context::Context;
use irc_analysis::CallGraph;
use irc_ir::{Arena, FuncId, Op};

#[derive(Clone, Copy, PartialEq)]
enum Passed {
    Nothing,
    Always(Op),
    Several,
}

pub(crate) fn propagate_arguments(context: &mut Context) -> bool {
    let (module, live) = (&context.module, live_functions(&context.module));
    let address_taken = CallGraph::new(module).address_taken;
    let start = |id: FuncId| if is_private(module, &address_taken, id) { Passed::Nothing } else { Passed::Several };
    let mut passed: Arena<FuncId, Vec<Passed>> =
        module.functions.iter().map(|(id, f)| vec![start(id); f.signature.params.len()]).collect();
    let (mut pending, mut queued) = (live.clone(), module.functions.table(true));
    while let Some(caller) = pending.pop() {
        queued[caller] = false;
        let body = &module.functions[caller].body;
        for inst in body.insts().map(|value| &body[value]) {
            let Op::Call(callee) = inst.op else { continue };
            for (position, &arg) in inst.args.iter().enumerate().take(passed[callee].len()) {
                let new = match body[arg].op {
                    op if op.is_constant() => Passed::Always(op),
                    Op::Param if let Some(own) = body.params().iter().position(|&param| param == arg) => {
                        passed[caller][own]
                    }
                    _ => Passed::Several,
                };
                let old = passed[callee][position];
                if new != Passed::Nothing && new != old && old != Passed::Several {
                    passed[callee][position] = if old == Passed::Nothing { new } else { Passed::Several };
                    pending.extend((!std::mem::replace(&mut queued[callee], true)).then_some(callee));
                }
            }
        }
    }
    let mut changed = false;
    for id in live {
        let constant = |(position, passed): (usize, &Passed)| {
            if let Passed::Always(op) = *passed { Some((position, op)) } else { None }
        };
        let mut constants: Vec<_> = passed[id].iter().enumerate().filter_map(constant).collect();
        let body = &mut context.module.functions[id].body;
        if !constants.is_empty() {
            let uses = body.use_counts();
            constants.retain(|&(position, _)| uses[body.params()[position]] > 0);
            (context.stale[id], changed) =
                (context.stale[id] || !constants.is_empty(), changed || !constants.is_empty());
            if !constants.is_empty() {
                // A specialised copy now suits only the calls that it already has.
                context.specialisations.retain(|_, copy| *copy != Some(id));
            }
            bind_parameters(body, &constants);
        }
    }
    changed
}
