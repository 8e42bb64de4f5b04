//! Bounds on the time and the stack that code takes.
//!
//! No rewrite may make a short run long, or multiply the stack that a program needs. Passes that run code where it would
//! not have run, or that merge two stack frames, ask here first.

use crate::context::Context;
use crate::edit::find_loops;
use irc_analysis::{LoopId, Loops};
use irc_ir::{Body, Cfg, ExitKind, Function, Module, Op, Type, Types, Value};

/// How deep calls are followed. Anything deeper is taken to be unbounded.
const DEEPEST_CALL: usize = 8;

/// Whether values of a type live in memory, so that making one is a copy and updating one is best done in place.
pub(crate) fn is_large(types: &Types, ty: Type) -> bool {
    const MOST_BYTES_IN_REGISTERS: u64 = 256;
    types.is_aggregate(ty) && types.size(ty) > MOST_BYTES_IN_REGISTERS
}

/// Whether an instruction, with all that it calls, runs at most `budget` instructions for any operands.
pub(crate) fn inst_costs_at_most(context: &Context, body: &Body, value: Value, budget: u64) -> bool {
    steps_of_inst(context, body, value, budget, 0).is_some()
}

/// The same for a whole body, which must be compact.
pub(crate) fn body_costs_at_most(context: &Context, body: &Body, budget: u64) -> bool {
    steps_of_body(context, body, budget, 0).is_some()
}

fn steps_of_inst(context: &Context, body: &Body, value: Value, budget: u64, depth: usize) -> Option<u64> {
    let (inst, types) = (&body[value], &context.module.types);
    let steps = match inst.op {
        Op::Call(callee) => steps_of_body(context, &context.module.functions[callee].body, budget, depth + 1)?,
        // A part of a large value is read where it lies.
        Op::Get(_) | Op::GetElement => 0,
        _ if is_large(types, inst.ty) => types.size(inst.ty) / 8,
        _ => 0,
    };
    (steps < budget).then_some(steps + 1)
}

fn steps_of_body(context: &Context, body: &Body, budget: u64, depth: usize) -> Option<u64> {
    if body.blocks.is_empty() || depth > DEEPEST_CALL || body.size() as u64 > budget {
        return None;
    }
    let mut runs = body.blocks.table(1u64);
    if let Some((cfg, dominators, loops)) = find_loops(body) {
        if loops.irreducible {
            return None;
        }
        for id in loops.loops.keys() {
            let iterations = count_iterations(body, &cfg, &dominators, &loops, id, budget)?;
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

/// Roughly the bytes of stack that a body needs: for its slots, its objects, and the large values that it makes.
pub(crate) fn frame_size(module: &Module, body: &Body) -> u64 {
    let types = &module.types;
    let is_constant = |address: Value| matches!(body[address].op, Op::Address(symbol) if module.is_read_only(symbol));
    let bytes = |value: Value| match body[value].op {
        Op::Alloca(ty, _) => types.size(ty),
        Op::New => types.contents(body.ty(value)).size,
        Op::Load if is_constant(body[value].args[0]) => 0,
        Op::Load | Op::Make | Op::Call(_) | Op::CallIndirect(_) if is_large(types, body.ty(value)) => {
            types.size(body.ty(value))
        }
        _ => 0,
    };
    body.insts().map(bytes).fold(0, u64::saturating_add)
}

/// What inlining a function adds to its caller's frame, which already has room for the result.
pub(crate) fn frame_added_by(module: &Module, callee: &Function) -> u64 {
    let result = Some(callee.result()).filter(|&ty| is_large(&module.types, ty));
    frame_size(module, &callee.body).saturating_sub(result.map_or(0, |ty| module.types.size(ty)))
}
