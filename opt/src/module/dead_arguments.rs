//! Drops the parameters and results that nothing uses. Signatures change here, so no call is evaluated afterwards.

use super::{is_private, live_functions};
use crate::context::Context;
use crate::passes::tidy::tidy;
use irc_analysis::{CallGraph, Promises, Summaries};
use irc_ir::{Arena, Block, Effect, ExitKind, FuncId, Op, Type, Value};

pub(crate) fn drop_dead_arguments(context: &mut Context) -> bool {
    const MOST_ROUNDS: usize = 4;
    let mut changed = false;
    for _ in 0..MOST_ROUNDS {
        if !drop_once(context) {
            break;
        }
        changed = true;
    }
    changed
}

fn drop_once(context: &mut Context) -> bool {
    let (live, module) = (live_functions(&context.module), &mut context.module);
    let address_taken = CallGraph::new(module).address_taken;
    let mut needed: Arena<FuncId, Vec<bool>> = module.functions.table(Vec::new());
    let mut result_is_used = module.functions.table(false);
    for &id in &live {
        let body = &module.functions[id].body;
        let mut uses = body.use_counts();
        for (call, inst) in body.insts().map(|value| (value, &body[value])) {
            let Op::Call(callee) = inst.op else { continue };
            result_is_used[callee] |= uses[call] > 0;
            // Handing a parameter on to itself is no use of it.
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
            has_waste && is_private(module, &address_taken, id) && module.functions[id].attributes.abi.is_none();
    }
    if !is_changed.values().any(|&changed| changed) {
        return false;
    }
    let mut touched = Vec::new();
    for (id, function) in module.functions.keys().zip(module.functions.values_mut()) {
        let (body, mut is_touched) = (&mut function.body, is_changed[id]);
        for inst in body.values.values_mut() {
            if let Op::Call(callee) = inst.op
                && is_changed[callee]
            {
                inst.args = kept(&inst.args, &needed[callee]).collect();
                inst.ty = if inst.ty.is_value() && !result_is_used[callee] { Type::VOID } else { inst.ty };
                is_touched = true;
            }
        }
        if is_changed[id] {
            body[Block::ENTRY].params = kept::<Value>(body.params(), &needed[id]).collect();
            function.signature.params = kept(&function.signature.params, &needed[id]).collect();
            if function.signature.result.ty.is_value() && !result_is_used[id] {
                function.signature.result = Type::VOID.into();
                body.blocks
                    .values_mut()
                    .filter(|block| block.exit.kind == ExitKind::Return)
                    .for_each(|block| block.exit.operand = None);
            }
            // Calls that differed only in a dropped argument are now equal, and the promise did not cover them.
            if needed[id].contains(&false) && !context.summaries[id].inferred.has(Effect::Consistent) {
                function.attributes.promises = function.attributes.promises - Effect::Consistent;
            }
            context.constant_results.remove(&id);
        }
        // What no root reaches is not kept in step, and must not be looked at again.
        match live.binary_search(&id) {
            Ok(_) => touched.extend(is_touched.then_some(id)),
            Err(_) if !function.is_extern() => {
                *function = irc_ir::Function {
                    linkage: irc_ir::Linkage::Extern,
                    ..irc_ir::Function::new(function.name, function.signature.clone())
                }
            }
            Err(_) => {}
        }
    }
    touched.into_iter().for_each(|id| context.with_body(id, tidy));
    context.has_changed_signatures = true;
    context.graph = CallGraph::new(&context.module);
    context.summaries = Summaries::infer_with(&context.module, &context.graph, Promises::Trust);
    true
}

fn kept<T: Copy>(items: &[T], needed: &[bool]) -> impl Iterator<Item = T> {
    items.iter().zip(needed).filter(|(_, needed)| **needed).map(|(item, _)| *item)
}
