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
use crate::protocol::ModuleUnit;
use irc_ir::{Arena, FuncId, Op, SideTables};

#[derive(Clone, Copy, PartialEq)]
enum Passed {
    Nothing,
    Always(Op),
    Several,
}

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let (module, live) = (&unit.module, unit.live_functions());
    let address_taken = unit.address_taken();
    let start = |id: FuncId| if is_private(module, address_taken, id) { Passed::Nothing } else { Passed::Several };
    let mut passed: Arena<FuncId, Vec<Passed>> =
        module.functions.iter().map(|(id, f)| vec![start(id); f.signature.params.len()]).collect();
    let (mut pending, mut queued) = (live.clone(), module.functions.table(true));
    while let Some(caller) = pending.pop() {
        queued[caller] = false;
        let body = &module.functions[caller].body;
        for inst in unit.mentions(caller).call_sites().map(|value| &body[value]) {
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
        if !constants.is_empty() {
            let body = &unit.module.functions[id].body;
            let uses = body.use_counts();
            constants.retain(|&(position, _)| uses[body.params()[position]] > 0);
        }
        if !constants.is_empty() {
            bind_parameters(&mut unit.edit(id).body, &constants);
            unit.facts_mut(id).assumes_its_callers = true;
            changed = true;
        }
    }
    changed
}
