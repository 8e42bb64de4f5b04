//! CFG simplification.
//!
//! Folds branches on constants, merges a block into its only predecessor, and bypasses blocks that only jump. It also
//! cuts a block short after a call that never returns, and drops the edges that lead straight to `unreachable`.
//!
//! ```text
//! entry:  br true, a, b
//! a:      jump c(%x)        =>   entry:  ret %x
//! b:      jump c(0)
//! c(%r):  ret %r
//! ```

use crate::protocol::FunctionContext;
use irc_ir::{Block, Body, Cfg, Edge, Exit, ExitKind, Inst, Math, Op, SideTables, Type, Value};
use std::cell::LazyCell;

/// Simplifies each exit by itself, which needs no analysis.
pub(super) fn simplify_exits(cx: &FunctionContext, body: &mut Body) {
    let has_last_call = body.values.values().any(|inst| never_returns(cx, inst));
    for block in body.blocks.keys() {
        if has_last_call {
            end_at_last_call(cx, body, block);
        }
        fold_exit(body, block);
    }
}

/// What has happened to the edges. Any change may allow more.
#[derive(PartialEq)]
pub(super) enum Progress {
    None,
    /// Some now lead past empty blocks. All values are still used.
    Bypassed,
    /// Some have gone, and with them the uses of their conditions and arguments.
    Folded,
}

/// Merges and bypasses blocks.
pub(super) fn simplify_blocks(body: &mut Body, cfg: &Cfg) -> Progress {
    merge_blocks(body, cfg);
    let has_bypassed = skip_empty_blocks(body, cfg);
    match cfg.order.iter().fold(false, |changed, &block| fold_exit(body, block) | changed) {
        true => Progress::Folded,
        false if has_bypassed => Progress::Bypassed,
        false => Progress::None,
    }
}

fn is_dead_end(body: &Body, block: Block) -> bool {
    body[block].insts.is_empty() && body[block].exit.kind == ExitKind::Unreachable
}

/// Whether two edges lead to blocks that do nothing but return the same value.
fn end_alike(body: &Body, a: &Edge, b: &Edge) -> bool {
    let result = |edge: &Edge| {
        let data = &body[edge.target];
        let passed =
            |value: Value| data.params.iter().position(|&param| param == value).map_or(value, |at| edge.args[at]);
        (data.insts.is_empty() && data.exit.kind == ExitKind::Return).then(|| data.exit.operand.map(passed))
    };
    result(a).is_some_and(|first| result(b) == Some(first))
}

fn never_returns(cx: &FunctionContext, inst: &Inst) -> bool {
    matches!(inst.op, Op::Call(callee) if !cx.summaries[callee].may_return)
}

/// Drops what follows a call that never returns.
fn end_at_last_call(cx: &FunctionContext, body: &mut Body, block: Block) {
    if let Some(position) = body[block].insts.iter().position(|&value| never_returns(cx, &body[value]))
        && (position + 1 < body[block].insts.len() || body[block].exit.kind != ExitKind::Unreachable)
    {
        body[block].insts.truncate(position + 1);
        body[block].exit = Exit::unreachable(body[block].exit.loc);
    }
}

/// Makes an exit as simple as its operand and its targets allow. Returns whether an edge has gone.
fn fold_exit(body: &mut Body, block: Block) -> bool {
    let exit = &body[block].exit;
    let Some(operand) = exit.operand.filter(|_| !exit.edges.is_empty()) else { return false };
    let goes_on = |edge: &Edge| !body[edge.target].insts.is_empty() || !body[edge.target].exit.edges.is_empty();
    // Nearly every branch is of this kind, and stays.
    if let (ExitKind::Branch, [a, b]) = (&exit.kind, &exit.edges[..])
        && !matches!(body[operand].op, Op::Const(_) | Op::Math(Math::Xor))
        && a.target != b.target
        && goes_on(a)
        && goes_on(b)
    {
        return false;
    }
    let mut useful = exit.edges.iter().enumerate().filter(|(_, edge)| !is_dead_end(body, edge.target));
    let first = useful.next().unwrap_or((0, &exit.edges[0]));
    let only = useful.all(|(_, edge)| edge == first.1 || end_alike(body, edge, first.1)).then_some(first.0);
    if let Some(taken) = body.as_bits(operand).map(|bits| exit.taken(body.ty(operand), bits)).or(only) {
        body[block].exit = Exit::jump(exit.edges[taken].clone(), exit.loc);
        return true;
    }
    match (&exit.kind, body.as_math(operand)) {
        (ExitKind::Branch, Some((Math::Xor, &[condition, flip]))) if body.as_bits(flip) == Some(1) => {
            body[block].exit.operand = Some(condition);
            body[block].exit.edges.swap(0, 1);
        }
        (ExitKind::Switch(cases), _) if cases.len() == 1 || exit.edges[1..].contains(&exit.edges[0]) => {
            shorten_switch(body, block, operand)
        }
        _ => {}
    }
    false
}

/// Drops the cases that go where the default does, and makes a branch of a single one.
fn shorten_switch(body: &mut Body, block: Block, operand: Value) {
    let Exit { kind: ExitKind::Switch(values), edges, loc, .. } = body[block].exit.clone() else { return };
    let default = edges[0].clone();
    let cases: Vec<(i128, Edge)> =
        values.into_iter().zip(edges.into_iter().skip(1)).filter(|case| case.1 != default).collect();
    body[block].exit = match cases.as_slice() {
        [(value, edge)] => {
            let value = body.constant(body.ty(operand), *value as u64);
            let equal = body.append(block, Inst::new(Op::Math(Math::Eq), Type::BOOL, &[operand, value], loc));
            Exit::branch(equal, edge.clone(), default, loc)
        }
        _ => Exit::switch(operand, default, cases, loc),
    };
}

/// Merges each block that has one predecessor and no parameters into that predecessor.
fn merge_blocks(body: &mut Body, cfg: &Cfg) {
    for &block in &cfg.order {
        while let (ExitKind::Jump, [Edge { target, args }]) =
            (&body[block].exit.kind, body[block].exit.edges.as_slice())
            && cfg.incoming(*target).len() == 1
            && args.is_empty()
            && *target != block
        {
            let target = *target;
            let next = std::mem::take(&mut body[target]);
            body[block].insts.extend(next.insts);
            body[block].exit = next.exit;
        }
    }
}

/// Sends edges past blocks that do nothing but jump on.
fn skip_empty_blocks(body: &mut Body, cfg: &Cfg) -> bool {
    let is_empty = |body: &Body, block: Block| body[block].insts.is_empty() && body[block].exit.kind == ExitKind::Jump;
    let uses = LazyCell::new(|| body.use_counts());
    // A block stays if later blocks use its parameters.
    let mut skippable = body.blocks.table(false);
    for &block in cfg.order[1..].iter().filter(|&&block| is_empty(body, block)) {
        let (data, next) = (&body[block], &body[block].exit.edges[0]);
        let is_local = |param: &Value| {
            let passed = next.args.iter().filter(|&arg| arg == param).count();
            passed > 0 && uses[*param] as usize == passed
        };
        // A loop keeps its single latch, because most loop analyses need one. This also keeps a cycle of empty blocks.
        let is_shared_latch =
            cfg.is_retreating(block, next.target) && (cfg.incoming(block).len() > 1 || is_empty(body, next.target));
        skippable[block] = data.params.len() <= 64 && !is_shared_latch && data.params.iter().all(is_local);
    }
    drop(uses);
    if !skippable.values().any(|&is_skippable| is_skippable) {
        return false;
    }
    let mut changed = false;
    for &from in cfg.order.iter().rev() {
        for edge in body.edges_from(from) {
            let Edge { target, args } = body.edge(edge);
            if skippable[*target] && *target != edge.from {
                let (params, mut next) = (&body[*target].params, body[*target].exit.edges[0].clone());
                next.args
                    .iter_mut()
                    .for_each(|arg| *arg = params.iter().position(|param| param == arg).map_or(*arg, |at| args[at]));
                (*body.edge_mut(edge), changed) = (next, true);
            }
        }
    }
    changed
}
