//! Dead-argument elimination.
//!
//! Removes the parameters that an internal function does not use, and its result if no caller uses that. Evaluation
//! runs functions as they were written, so no call can be evaluated once this pass has changed a signature. It
//! therefore runs last.
//!
//! ```text
//! fn @log(%x, %unused) -> i64   =>   fn @log(%x)
//! ```

use crate::edit::{is_private, kept};
use crate::protocol::{ModuleUnit, Phase};
use irc_ir::{Arena, Block, Effect, ExitKind, FuncId, Function, Inst, Linkage, Op, SideTables, Type};

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    const MOST_ROUNDS: usize = 4;
    (0..MOST_ROUNDS).take_while(|_| drop_once(unit)).count() > 0
}

fn drop_once(unit: &mut ModuleUnit) -> bool {
    let (live, module) = (unit.live_functions(), &unit.module);
    let address_taken = unit.address_taken();
    let mut needed: Arena<FuncId, Vec<bool>> = module.functions.table(Vec::new());
    let mut result_is_used = module.functions.table(false);
    for (&id, mut uses) in
        live.iter().zip(unit.map_functions(live.clone(), |id| module.functions[id].body.use_counts()))
    {
        let body = &module.functions[id].body;
        for (call, inst) in unit.mentions(id).call_sites().map(|value| (value, &body[value])) {
            let Op::Call(callee) = inst.op else { continue };
            result_is_used[callee] |= uses[call] > 0;
            // A recursive call that only passes a parameter on does not count as a use of it.
            inst.args
                .iter()
                .zip(body.params())
                .filter(|(arg, param)| callee == id && arg == param)
                .for_each(|(&arg, _)| uses[arg] -= 1);
        }
        needed[id] = body.params().iter().map(|&param| uses[param] > 0).collect();
    }
    let mut is_changed = module.functions.table(false);
    for &id in &live {
        let has_waste =
            needed[id].contains(&false) || (module.functions[id].result().is_value() && !result_is_used[id]);
        is_changed[id] =
            has_waste && is_private(module, address_taken, id) && module.functions[id].attributes.abi.is_none();
    }
    if !is_changed.values().any(|&changed| changed) {
        return false;
    }
    let mut has_lost_promise = false;
    for id in module.functions.keys() {
        let function = &unit.module.functions[id];
        let is_changed_call = |inst: &Inst| matches!(inst.op, Op::Call(callee) if is_changed[callee]);
        if live.binary_search(&id).is_err() && !function.is_extern() {
            // The calls in a dead function are not updated, so its body must go.
            let declaration = Function::new(function.name, function.signature.clone());
            *unit.edit(id) = Function { linkage: Linkage::Extern, ..declaration };
        } else if unit.mentions(id).call_sites().any(|call| is_changed_call(&function.body[call])) {
            for inst in unit.edit(id).body.values.values_mut().filter(|inst| is_changed_call(inst)) {
                let Op::Call(callee) = inst.op else { continue };
                inst.args = kept(&inst.args, &needed[callee]).collect();
                inst.ty = if inst.ty.is_value() && !result_is_used[callee] { Type::VOID } else { inst.ty };
            }
        }
        if is_changed[id] {
            has_lost_promise |= change_signature(unit, id, &needed[id], result_is_used[id]);
        }
    }
    unit.commit();
    unit.enter(Phase::SignaturesChanged);
    // The next round must not take for proved what rested on such a promise.
    if has_lost_promise {
        unit.update_all_effects();
    } else {
        unit.update_call_graph();
    }
    true
}

/// Returns whether the function has lost a promise.
fn change_signature(unit: &mut ModuleUnit, id: FuncId, needed: &[bool], is_result_used: bool) -> bool {
    unit.facts_mut(id).constant_result = None;
    unit.keep_parameters(id, needed);
    let is_proved_consistent = unit.summaries[id].inferred.has(Effect::Consistent);
    let Function { body, signature, attributes, .. } = unit.edit(id);
    body[Block::ENTRY].params = kept(body.params(), needed).collect();
    signature.params = kept(&signature.params, needed).collect();
    if signature.result.ty.is_value() && !is_result_used {
        signature.result = Type::VOID.into();
        let returns = body.blocks.values_mut().filter(|block| block.exit.kind == ExitKind::Return);
        returns.for_each(|block| block.exit.operand = None);
    }
    // Calls that differed only in a dropped argument are now equal, and the promise did not cover them.
    let loses_promise = needed.contains(&false) && !is_proved_consistent && attributes.promises.has(Effect::Consistent);
    if loses_promise {
        attributes.promises = attributes.promises - Effect::Consistent;
    }
    loses_promise
}
