//! Upper bounds on the time that code takes.
//!
//! No optimization may turn a short run into a long one. A pass that runs code speculatively, where the original
//! program might have skipped it, first asks here whether that code is cheap.

use crate::analyses::{Analyses, is_large};
use crate::protocol::Context;
use irc_analysis::{LoopId, Loops};
use irc_ir::{Body, Cfg, ExitKind, Op, SideTables, Type, Value};

/// How deep calls are followed. Anything deeper is taken to be unbounded.
const DEEPEST_CALL: usize = 8;

/// Whether an instruction, with all that it calls, runs at most `budget` instructions for any operands.
pub(crate) fn inst_costs_at_most(context: &Context, body: &Body, value: Value, budget: u64) -> bool {
    steps_of_inst(context, body, value, budget, 0).is_some()
}

/// Whether a whole body, with all that it calls, runs at most `budget` instructions.
pub(crate) fn body_costs_at_most(context: &Context, body: &Body, budget: u64) -> bool {
    steps_of_body(context, body, &Analyses::default(), budget, 0).is_some()
}

fn steps_of_inst(context: &Context, body: &Body, value: Value, budget: u64, depth: usize) -> Option<u64> {
    let (inst, types) = (&body[value], &context.module.types);
    let steps = match inst.op {
        Op::Call(callee) => {
            steps_of_body(context, &context.module.functions[callee].body, context.analyses(callee), budget, depth + 1)?
        }
        // A part of a large value is read where it lies.
        Op::Get(_) | Op::GetElement => 0,
        _ if is_large(types, inst.ty) => types.size(inst.ty) / 8,
        _ => 0,
    };
    (steps < budget).then_some(steps + 1)
}

fn steps_of_body(context: &Context, body: &Body, analyses: &Analyses, budget: u64, depth: usize) -> Option<u64> {
    if body.blocks.is_empty() || depth > DEEPEST_CALL || body.size() as u64 > budget {
        return None;
    }
    let mut runs = body.blocks.table(1u64);
    if let Some((cfg, dominators, loops)) = analyses.for_loops(body) {
        if loops.irreducible {
            return None;
        }
        for id in loops.loops.keys() {
            let iterations = count_iterations(body, cfg, dominators, loops, id, budget)?;
            loops.blocks(id).iter().for_each(|&block| runs[block] = runs[block].saturating_mul(iterations));
        }
    }
    let mut left = budget;
    for (block, data) in body.blocks.iter() {
        left = left.checked_sub(runs[block])?;
        for &value in &data.insts {
            left -= runs[block] * steps_of_inst(context, body, value, left / runs[block], depth)?;
        }
    }
    Some(budget - left)
}

/// How often a loop's header runs at most, if the loop counts from one constant to another in at most `most` steps.
fn count_iterations(
    body: &Body,
    cfg: &Cfg,
    dominators: &irc_ir::Dominators,
    loops: &Loops,
    id: LoopId,
    most: u64,
) -> Option<u64> {
    let (header, entries) = (loops[id].header, loops.entries(cfg, id).collect::<Vec<_>>());
    let (&[entry], &[back]) = (&entries[..], &loops[id].back_edges[..]) else { return None };
    let mut tests = loops.exits(body, id).into_iter().filter(|exit| dominators.dominates(exit.from, back.from));
    tests.find_map(|test| {
        let exit = Some(&body[test.from].exit).filter(|exit| exit.kind == ExitKind::Branch)?;
        let (comparison, &[tested, limit]) = body.as_math(exit.operand?)? else { return None };
        let is_counter = |at: &usize| [body[header].params[*at], body.edge(back).args[*at]].contains(&tested);
        let position = (0..body[header].params.len()).find(is_counter)?;
        let (counter, next) = (body[header].params[position], body.edge(back).args[position]);
        let (step, &[from, by]) = body.as_math(next)? else { return None };
        let (ty, limit, by) = (body.ty(counter), body.as_bits(limit)?, body.as_bits(by).filter(|_| from == counter)?);
        let mut now = body.as_bits(body.edge(entry).args[position])?;
        for iterations in 1..=most {
            let then = step.apply(ty, ty, [now, by, 0])?;
            let outcome = comparison.apply(ty, Type::BOOL, [if tested == counter { now } else { then }, limit, 0])?;
            if !loops.contains(id, exit.edges[exit.taken(Type::BOOL, outcome)].target) {
                return Some(iterations);
            }
            now = then;
        }
        None
    })
}
