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
use crate::protocol::{Context, ModuleUnit, Phase};
use irc_ir::{Arena, Block, Effect, ExitKind, FuncId, Function, Linkage, Op, SideTables, Type};

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    const MOST_ROUNDS: usize = 4;
    let changed = (0..MOST_ROUNDS).take_while(|_| drop_once(unit)).count() > 0;
    if changed {
        unit.update_call_graph();
    }
    changed
}

/// What one function uses.
struct Usage {
    parameters: Vec<bool>,
    /// The callees whose results it uses.
    results: Vec<FuncId>,
}

impl Usage {
    fn of(context: &Context, id: FuncId) -> Self {
        let body = &context.module.functions[id].body;
        let (mut uses, mut results) = (body.use_counts(), Vec::new());
        for (call, inst) in context.mentions(id).call_sites().map(|value| (value, &body[value])) {
            let Op::Call(callee) = inst.op else { continue };
            results.extend((uses[call] > 0).then_some(callee));
            // A recursive call that only passes a parameter on does not count as a use of it.
            let passed_on = inst.args.iter().zip(body.params()).filter(|(arg, param)| callee == id && arg == param);
            passed_on.for_each(|(&arg, _)| uses[arg] -= 1);
        }
        Self { parameters: body.params().iter().map(|&param| uses[param] > 0).collect(), results }
    }
}

fn drop_once(unit: &mut ModuleUnit) -> bool {
    let (live, module) = (unit.live_functions(), &unit.module);
    let address_taken = unit.address_taken();
    let mut needed: Arena<FuncId, Vec<bool>> = module.functions.table(Vec::new());
    let mut result_is_used = module.functions.table(false);
    let context: &Context = unit;
    for (&id, usage) in live.iter().zip(context.map_functions(live.clone(), |id| Usage::of(context, id))) {
        usage.results.into_iter().for_each(|callee| result_is_used[callee] = true);
        needed[id] = usage.parameters;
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
    let (mut has_lost_promise, mut dead) = (false, Vec::new());
    for id in module.functions.keys() {
        let function = &unit.module.functions[id];
        if live.binary_search(&id).is_err() && !function.is_extern() {
            // The calls in a dead function are not updated, so its body must go.
            let declaration = Function::new(function.name, function.signature.clone());
            dead.push(std::mem::replace(unit.edit(id), Function { linkage: Linkage::Extern, ..declaration }));
        } else {
            let calls = unit.mentions(id).sites_and_callees();
            for (call, callee) in Vec::from_iter(calls.filter(|&(_, callee)| is_changed[callee])) {
                let inst = &mut unit.edit(id).body[call];
                inst.args = kept(&inst.args, &needed[callee]).collect();
                inst.ty = if inst.ty.is_value() && !result_is_used[callee] { Type::VOID } else { inst.ty };
            }
        }
        if is_changed[id] {
            has_lost_promise |= change_signature(unit, id, &needed[id], result_is_used[id]);
        }
    }
    unit.threads.discard(dead);
    unit.commit();
    unit.enter(Phase::SignaturesChanged);
    // The next round must not take for proved what rested on such a promise.
    if has_lost_promise {
        unit.update_all_effects();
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
