//! Value-range propagation (LLVM's correlated value propagation).
//!
//! Uses the ranges, known bits and orderings that hold at each instruction, including those that the branches above it
//! imply. It removes bounds checks and branches that they decide, and makes signed operations unsigned. The e-graph
//! cannot do this, because a fact that holds only under a branch is not an equality.
//!
//! ```text
//!       %small = ult %i, 8                %small = ult %i, 8
//!       br %small, a, b           =>      br %small, a, b
//! a:    %ok = ult %i, 16            a:    jump c
//!       br %ok, c, fail
//! ```

use crate::edit::jump;
use crate::protocol::FunctionUnit;
use irc_analysis::Facts;
use irc_ir::{Block, Body, Exit, ExitKind, Flags, Math, Op, Replacements, SideTables, Type, Value};

enum Change {
    Constant(Value, u64),
    Same(Value, Value),
    Unsigned(Value, Math),
    /// An operand that has only one possible value here.
    Operand(Value, usize, u64),
    Unused(Value),
    Returns(Block, Type, u64),
    Take(Block, usize),
    Exit(Block, Exit),
}

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let cfg = analyses.cfg(body);
    let dominators = analyses.dominators(body);
    let sizes = cx.facts[cx.function].launch_sizes;
    let uses = body.use_counts();
    let (facts, mut changes) = (Facts::at_uses(body, cfg, dominators, sizes, &uses), Vec::new());
    for (block, data) in body.blocks.iter() {
        for &value in &data.insts {
            let may_fail = !body[value].op.is_pure();
            match body[value].op {
                Op::Math(_) | Op::GetElement | Op::WithElement
                    if may_fail && facts.may_throw(&cx.module, value, block) =>
                {
                    changes.extend(
                        body.as_math(value).and_then(|(math, args)| unsigned_form(&facts, block, value, math, args)),
                    );
                }
                Op::Math(_) | Op::GetElement | Op::WithElement if uses[value] == 0 => {
                    changes.push(Change::Unused(value))
                }
                Op::Math(math) => changes.extend(simpler(body, &facts, block, value, math)),
                Op::Call(_) | Op::Store | Op::SetField(_) | Op::Print | Op::Offset(_) | Op::GetElement => {
                    let variables = body[value].args.iter().enumerate().filter(|(_, arg)| is_variable(body, **arg));
                    changes.extend(variables.filter_map(|(at, &arg)| {
                        Some(Change::Operand(value, at, facts.range(arg, block).constant()?))
                    }));
                }
                _ => {}
            }
        }
        if let (ExitKind::Return, Some(result)) =
            (&data.exit.kind, data.exit.operand.filter(|&value| is_variable(body, value)))
        {
            changes.extend(
                facts.range(result, block).constant().map(|bits| Change::Returns(block, body.ty(result), bits)),
            );
        }
        // A condition that is computed last in its block has been tried above, and the cleanup folds a branch on a constant.
        let is_tried = |&last: &Value| {
            Some(last) == data.exit.operand && body.as_math(last).is_some_and(|(math, _)| math.is_comparison())
        };
        if !data.insts.last().is_some_and(is_tried) {
            let taken = facts.taken_edge(block).map(|edge| Change::Take(block, edge));
            changes.extend(taken.or_else(|| possible_cases(body, &facts, block)));
        }
    }
    if changes.is_empty() {
        return false;
    }
    let (mut replacements, mut unused) = (Replacements::default(), body.values.table(false));
    for change in changes {
        match change {
            Change::Constant(value, bits) => replacements.insert(value, body.constant(body.ty(value), bits)),
            Change::Same(value, other) => replacements.insert(value, other),
            Change::Unsigned(value, math) => {
                (body[value].op, body[value].flags) = (Op::Math(math), body[value].flags & math.allowed_flags())
            }
            Change::Operand(value, position, bits) => {
                body[value].args[position] = body.constant(body.ty(body[value].args[position]), bits)
            }
            Change::Unused(value) => unused[value] = true,
            Change::Take(block, position) => jump(body, block, body[block].exit.edges[position].clone()),
            Change::Returns(block, ty, bits) => body[block].exit.operand = Some(body.constant(ty, bits)),
            Change::Exit(block, exit) => body[block].exit = exit,
        }
    }
    body.retain_insts(|value| !unused[value]);
    body.apply(replacements);
    true
}

fn is_variable(body: &Body, value: Value) -> bool {
    body.ty(value).is_int_or_bool() && body.as_bits(value).is_none()
}

fn unsigned_form(facts: &Facts, block: Block, value: Value, math: Math, args: &[Value]) -> Option<Change> {
    let unsigned = match math {
        Math::Sdiv => Math::Udiv,
        Math::Srem => Math::Urem,
        Math::Ashr => Math::Lshr,
        _ => return None,
    };
    let signed_operands = if math == Math::Ashr { &args[..1] } else { args };
    signed_operands.iter().all(|&arg| facts.range(arg, block).smin >= 0).then_some(Change::Unsigned(value, unsigned))
}

fn simpler(body: &Body, facts: &Facts, block: Block, value: Value, math: Math) -> Option<Change> {
    let (ty, args) = (body.ty(value), body[value].args.as_slice());
    if math == Math::Select {
        return facts.truth(args[0], block).map(|chosen| Change::Same(value, args[if chosen { 1 } else { 2 }]));
    }
    if !ty.is_int_or_bool() {
        return None;
    }
    let constant =
        if ty == Type::BOOL { facts.truth(value, block).map(u64::from) } else { facts.range(value, block).constant() };
    if let Some(bits) = constant {
        return Some(Change::Constant(value, bits));
    }
    let holds = |comparison, a, b| facts.compare(comparison, a, b, block) == Some(true);
    let first_if =
        |comparison: Math, a, b| holds(comparison, a, b).then_some(a).or_else(|| holds(comparison, b, a).then_some(b));
    let same = match (math, args) {
        (Math::And, &[x, mask]) => {
            (!facts.range(x, block).zeros & !facts.range(mask, block).ones & ty.mask() == 0).then_some(x)
        }
        (Math::Urem, &[x, divisor]) => holds(Math::Ult, x, divisor).then_some(x),
        (Math::Smin, &[a, b]) => first_if(Math::Sle, a, b),
        (Math::Smax, &[a, b]) => first_if(Math::Sge, a, b),
        (Math::Umin, &[a, b]) => first_if(Math::Ule, a, b),
        (Math::Umax, &[a, b]) => first_if(Math::Uge, a, b),
        _ => None,
    };
    let is_exact = body[value].flags.contains(Flags::EXACT);
    same.map(|same| Change::Same(value, same))
        .or_else(|| unsigned_form(facts, block, value, math, args).filter(|_| !is_exact))
}

/// A switch without the cases that its operand cannot have, and without its default if the cases cover all it can.
fn possible_cases(body: &Body, facts: &Facts, block: Block) -> Option<Change> {
    let Exit { kind: ExitKind::Switch(values), operand: Some(operand), edges, loc } = &body[block].exit else {
        return None;
    };
    let (ty, range) = (body.ty(*operand), facts.range(*operand, block));
    let cases = values.iter().copied().zip(edges[1..].iter().cloned());
    let mut cases: Vec<_> = cases.filter(|&(value, _)| range.contains(ty, value as u64 & ty.mask())).collect();
    let default = if range.umax - range.umin < cases.len() as u64 { cases.pop()?.1 } else { edges[0].clone() };
    (cases.len() < values.len()).then(|| Change::Exit(block, Exit::switch(*operand, default, cases, *loc)))
}
