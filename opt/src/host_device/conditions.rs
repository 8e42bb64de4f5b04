//! What the branches of a kernel say about the threads that reach a block.

use super::footprint::{Guard, Reach};
use irc_ir::{Block, Body, Cfg, Dominators, ExitKind, Math, SideTables, Type, Value};

/// A branch on a guard, and the value of its condition in the threads that the guard admits.
pub(super) type Test<'k> = (&'k Guard, bool);

/// The threads that are certain to reach a block.
pub(super) fn reach_of<'k>(
    body: &Body,
    cfg: &Cfg,
    target: Block,
    as_test: impl Fn(Value) -> Option<Test<'k>>,
) -> Reach {
    const MOST_BLOCKS: usize = 200;
    let test = |block: Block| as_test(body[block].exit.operand.filter(|_| body[block].exit.kind == ExitKind::Branch)?);
    let can_avoid = |assumed: Option<&Guard>| {
        let (mut seen, mut pending) = (body.blocks.table(false), vec![Block::ENTRY]);
        while let Some(block) = pending.pop() {
            let exit = &body[block].exit;
            match test(block) {
                _ if block == target || std::mem::replace(&mut seen[block], true) => {}
                _ if exit.kind == ExitKind::Return => return true,
                Some((guard, admitted)) if Some(guard) == assumed => {
                    pending.push(exit.edges[usize::from(!admitted)].target)
                }
                _ => pending.extend(exit.successors()),
            }
        }
        false
    };
    if cfg.order.len() > MOST_BLOCKS {
        return Reach::Some;
    }
    if !can_avoid(None) {
        return Reach::All;
    }
    let mut guards = cfg.order.iter().filter_map(|&block| test(block)).map(|(guard, _)| guard);
    guards.find(|guard| !can_avoid(Some(guard))).cloned().map_or(Reach::Some, Reach::Guarded)
}

/// Pairs of values of which the first is less than the second, as signed numbers, in every thread that reaches a block, and
/// that goes on to `next` if that is given.
pub(super) fn upper_bounds(
    body: &Body,
    cfg: &Cfg,
    dominators: &Dominators,
    block: Block,
    next: Option<Block>,
) -> Vec<(Value, Value)> {
    const MOST_BRANCHES: usize = 32;
    let taken = |(from, to): (Block, Block)| {
        let exit = Some(&body[from].exit)
            .filter(|exit| exit.kind == ExitKind::Branch && exit.edges[0].target != exit.edges[1].target)?;
        Some((exit.operand?, exit.edges[0].target == to))
    };
    let above = std::iter::successors(Some(block), |&block| dominators.parent(block)).take(MOST_BRANCHES);
    let only_edges = above.filter_map(|to| if let [edge] = *cfg.incoming(to) { Some((edge.from, to)) } else { None });
    let mut pending = Vec::from_iter(only_edges.chain(next.map(|next| (block, next))).filter_map(taken));
    let mut found = Vec::new();
    for _ in 0..MOST_BRANCHES {
        let Some((condition, holds)) = pending.pop() else { break };
        let Some((math, &[a, b])) = body.as_math(condition) else { continue };
        let is_positive = |value: Value| body.as_bits(value).is_some_and(|bits| body.ty(value).signed(bits) >= 0);
        match (math, holds) {
            (Math::And, true) | (Math::Or, false) if body.ty(a) == Type::BOOL => {
                pending.extend([(a, holds), (b, holds)])
            }
            (Math::Slt, true) | (Math::Sge, false) => found.push((a, b)),
            (Math::Sgt, true) | (Math::Sle, false) => found.push((b, a)),
            (Math::Ult, true) | (Math::Uge, false) if is_positive(b) => found.push((a, b)),
            _ => {}
        }
    }
    found
}
