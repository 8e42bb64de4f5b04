//! Dead-code elimination (DCE).
//!
//! Marks the instructions that have effects and the operands of exits as live, then all that those use, and removes the
//! rest. Block parameters are marked in the same way, so a cycle of values that only use each other is removed too. A call
//! is removed if its result is unused and its callee is `effect_free`, `nothrow` and `terminates`.
//!
//! ```text
//! %a = mul %x, %x
//! %b = add %x, 1    =>   %b = add %x, 1
//! ret %b                 ret %b
//! ```

use crate::protocol::FunctionContext;
use crate::queries::is_removable;
use crate::records::{RemarkKind, Topic};
use irc_ir::{Block, Body, Cfg, Effect, Op, SideTables, Value};

/// Returns whether it removed anything. It does not change the control flow.
pub(crate) fn eliminate_dead_code(cx: &mut FunctionContext, body: &mut Body, cfg: &Cfg) -> bool {
    let mut live = body.values.table(false);
    let mut params = body.values.table((Block::ENTRY, 0));
    for &block in &cfg.order {
        (0..).zip(&body[block].params).for_each(|(position, &param)| params[param] = (block, position));
    }
    let mut pending = Vec::with_capacity(64);
    let mut mark = |value: Value, pending: &mut Vec<Value>| {
        if !std::mem::replace(&mut live[value], true) {
            pending.push(value);
        }
    };
    for data in cfg.order.iter().map(|&block| &body[block]) {
        data.insts.iter().filter(|&&value| !is_removable(cx, body, value)).for_each(|&value| mark(value, &mut pending));
        data.exit.operand.into_iter().for_each(|value| mark(value, &mut pending));
        while let Some(value) = pending.pop() {
            body[value].args.iter().for_each(|&arg| mark(arg, &mut pending));
            if let (Op::Param, (block, position)) = (body[value].op, params[value]) {
                cfg.incoming(block)
                    .iter()
                    .for_each(|&edge| mark(body.edge(edge).args[position as usize], &mut pending));
            }
        }
    }
    if cx.watches(Topic::Remarks) {
        let relies_on = Effect::EffectFree | Effect::Nothrow | Effect::Terminates;
        for &value in cfg.order.iter().flat_map(|&block| &body[block].insts).filter(|&&value| !live[value]) {
            if let Op::Call(callee) = body[value].op {
                cx.report(RemarkKind::Removed, body, value, callee, relies_on);
            }
        }
    }
    let size = body.size();
    body.retain_insts(|value| live[value]);
    let has_dead_params = cfg.order[1..].iter().flat_map(|&block| &body[block].params).any(|&param| !live[param]);
    if has_dead_params {
        body.retain_params(|param| live[param]);
    }
    has_dead_params || body.size() < size
}
