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
use irc_ir::{Arena, Block, Body, Cfg, Effect, Op, SideTables, Value, any_operand};

/// Removes dead instructions and block parameters. It does not change the control flow.
pub(super) fn eliminate_dead_code(cx: &mut FunctionContext, body: &mut Body, cfg: &Cfg) {
    let mut doubtful = Vec::new();
    let live = live_values(cx, body, cfg, &mut doubtful);
    if cx.watches(Topic::Remarks) {
        let relies_on = Effect::EffectFree | Effect::Nothrow | Effect::Terminates;
        for &value in cfg.order.iter().flat_map(|&block| &body[block].insts).filter(|&&value| !live[value]) {
            if let Op::Call(callee) = body[value].op {
                cx.report(RemarkKind::Removed, body, value, callee, relies_on);
            }
        }
    }
    doubtful.into_iter().for_each(|block| body[block].insts.retain(|&value| live[value]));
    if cfg.order[1..].iter().any(|&block| body[block].params.iter().any(|&param| !live[param])) {
        body.retain_params(|param| live[param]);
    }
}

/// One backward sweep sees each use before its definition, except for the arguments of back edges. A worklist follows those.
///
/// It adds to `doubtful` all blocks that may have a dead instruction.
fn live_values(cx: &FunctionContext, body: &Body, cfg: &Cfg, doubtful: &mut Vec<Block>) -> Arena<Value, bool> {
    let (mut live, mut headers) = (body.values.table(false), Vec::new());
    for &block in cfg.order.iter().rev() {
        let data = &body[block];
        data.exit.operand.into_iter().for_each(|value| live[value] = true);
        for edge in data.exit.edges.iter().filter(|edge| !edge.args.is_empty()) {
            body[edge.target].params.iter().zip(&edge.args).for_each(|(&param, &arg)| live[arg] |= live[param]);
        }
        for &value in data.insts.iter().rev() {
            if live[value] || !is_removable(cx, body, value) {
                live[value] = true;
                // This serves as a loop with no branch to mispredict, since it visits every operand.
                _ = any_operand(&body[value].args, |arg| std::mem::replace(&mut live[arg], true));
            } else if doubtful.last() != Some(&block) {
                doubtful.push(block);
            }
        }
        if !data.params.is_empty() && cfg.incoming(block).last().is_some_and(|edge| cfg.is_retreating(edge.from, block))
        {
            headers.push(block);
        }
    }
    let mut pending: Vec<Value> = headers.iter().flat_map(|&block| &body[block].params).copied().collect();
    pending.retain(|&param| live[param]);
    if pending.is_empty() {
        return live;
    }
    let mut params = body.values.table((Block::ENTRY, 0u32));
    for &block in &cfg.order {
        (0..).zip(&body[block].params).for_each(|(position, &param)| params[param] = (block, position));
    }
    while let Some(value) = pending.pop() {
        let mut mark = |value: Value| pending.extend((!std::mem::replace(&mut live[value], true)).then_some(value));
        body[value].args.iter().for_each(|&arg| mark(arg));
        if let (Op::Param, (block, position)) = (body[value].op, params[value]) {
            cfg.incoming(block).iter().for_each(|&edge| mark(body.edge(edge).args[position as usize]));
        }
    }
    live
}
