//! If-conversion.
//!
//! A branch whose arms are cheap, have no effects and meet again at once is replaced by running both arms and selecting
//! the results.
//!
//! ```text
//!       br %c, then, join(%x)
//! then: %y = add %x, 1          =>   %y = add %x, 1
//!       jump join(%y)                %r = select %c, %y, %x
//! join(%r):
//! ```

use crate::analyses::is_large;
use crate::edit::jump;
use crate::protocol::FunctionUnit;
use crate::queries::is_speculatable;
use irc_ir::{Block, Body, Edge, Exit, ExitKind, Flags, Inst, Math, Name, Op};

/// The most that both arms and the selects may cost together, where an addition costs 2.
const BUDGET: u32 = 11;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let mut changed = join_returns(body);
    if changed {
        analyses.refresh(body);
    }
    let cfg = analyses.cfg(body);
    let mut predecessors: irc_ir::Arena<Block, usize> =
        body.blocks.keys().map(|block| cfg.incoming(block).len()).collect();
    for &block in cfg.order.iter().rev() {
        let exit = &body[block].exit;
        let (ExitKind::Branch, Some(condition)) = (&exit.kind, exit.operand) else { continue };
        let is_arm = |target: Block| {
            predecessors[target] == 1 && body[target].params.is_empty() && body[target].exit.kind == ExitKind::Jump
        };
        let through =
            |edge: &Edge| is_arm(edge.target).then(|| (Some(edge.target), body[edge.target].exit.edges[0].clone()));
        let [first, second] =
            [0, 1].map(|position| through(&exit.edges[position]).unwrap_or((None, exit.edges[position].clone())));
        let (mut joined, other) = (first.1, second.1);
        let moved: Vec<_> =
            [first.0, second.0].into_iter().flatten().flat_map(|arm| &body[arm].insts).copied().take(8).collect();
        let cost_of = |&value: &irc_ir::Value| match body[value].op {
            _ if !is_speculatable(cx, body, value) => BUDGET + 1,
            Op::Math(math) => cx.options.costs.of(math, body.ty(value)).max(2),
            Op::Call(_) => BUDGET + 1,
            _ if is_large(&cx.module.types, body.ty(value)) => BUDGET + 1,
            _ => 2,
        };
        let differing = joined.args.iter().zip(&other.args).filter(|(a, b)| a != b);
        let selects =
            differing.map(|(&arg, _)| if cx.module.types.is_aggregate(body.ty(arg)) { BUDGET + 1 } else { 3 });
        if joined.target != other.target
            || moved.iter().map(cost_of).chain(selects).fold(0, u32::saturating_add) > BUDGET
        {
            continue;
        }
        let loc = exit.loc;
        [first.0, second.0].into_iter().flatten().for_each(|arm| body[arm] = Default::default());
        moved.iter().for_each(|&value| body[value].flags -= Flags::ASSUMPTIONS);
        body[block].insts.extend(moved);
        for (arg, other) in joined.args.iter_mut().zip(other.args).filter(|(arg, other)| *arg != other) {
            *arg =
                body.append(block, Inst::new(Op::Math(Math::Select), body.ty(other), &[condition, *arg, other], loc));
        }
        predecessors[joined.target] -= 1;
        jump(body, block, joined);
        changed = true;
    }
    changed
}

/// Makes the two arms of a branch meet, where both do little and then return.
fn join_returns(body: &mut Body) -> bool {
    let mut changed = false;
    for block in body.blocks.keys() {
        let (ExitKind::Branch, [first, second]) = (&body[block].exit.kind, body[block].exit.edges.as_slice()) else {
            continue;
        };
        let is_short =
            |arm: &Block| body[*arm].insts.len() <= 3 && body[*arm].insts.iter().all(|&value| body[value].op.is_pure());
        let arms = [first.target, second.target];
        let results = arms
            .map(|arm| body[arm].exit.operand.filter(|_| body[arm].exit.kind == ExitKind::Return && is_short(&arm)));
        let ([Some(a), Some(b)], true) = (results, arms[0] != arms[1]) else { continue };
        let join = body.add_block(Name::NONE);
        let result = body.add_param(join, body.ty(a), Name::NONE);
        body[join].exit = Exit::ret(Some(result), body[arms[0]].exit.loc);
        arms.into_iter().zip([a, b]).for_each(|(arm, value)| jump(body, arm, Edge::new(join, &[value])));
        changed = true;
    }
    changed
}
