//! The checks that are left in a function, and why none of the known facts decides them.

use crate::protocol::Context;
use irc_analysis::Facts;
use irc_ir::{Block, Body, ExitKind, FuncId, Loc, Math, Module, Op, Type, Value};

/// A branch to a throw, or an instruction that may throw.
pub(crate) struct Check {
    pub loc: Loc,
    /// The name that it throws.
    pub thrown: String,
    /// The fact that is missing, and then the places that it speaks of.
    pub causes: Vec<(Loc, String)>,
}

/// How a message names a value.
fn name(module: &Module, body: &Body, value: Value) -> String {
    let inst = &body[value];
    match inst.op {
        Op::Const(bits) => irc_ir::format_constant(module, inst.ty, &irc_ir::Constant::Bits(bits.get())),
        Op::Get(index) if let Some(field) = module.types.fields(body.ty(inst.args[0])).get(index as usize) => {
            format!("the field `{}` of {}", &module.names[field.name], name(module, body, inst.args[0]))
        }
        _ if body.name(value) != irc_ir::Name::NONE => format!("%{}", module.names.text(body.name(value))),
        Op::Param => "a parameter".into(),
        op => format!("the result of `{}`", op.word()),
    }
}

/// The name that a block throws, if it does nothing but prepare for that.
fn thrown_by(module: &Module, body: &Body, block: Block) -> Option<String> {
    let thrown = |data: &irc_ir::BlockData| match data.exit.kind {
        ExitKind::Throw(name) => Some(String::from_utf8_lossy(module.string(name)).into()),
        _ => None,
    };
    let never_returns = |&value: &Value| match body[value].op {
        Op::Call(callee) if module.functions[callee].result() == Type::NEVER => Some(
            module.functions[callee]
                .body
                .blocks
                .values()
                .find_map(thrown)
                .unwrap_or_else(|| format!("the error of {}", module.describe(callee))),
        ),
        _ => None,
    };
    thrown(&body[block]).or_else(|| body[block].insts.iter().find_map(never_returns))
}

/// The operands of an ordering of integers that has this outcome, with the lesser first.
fn ordered(body: &Body, condition: Value, holds: bool) -> Option<(Value, Value)> {
    let (math, &[a, b]) = body.as_math(condition)? else { return None };
    match if holds { math } else { math.negated()? } {
        Math::Slt | Math::Sle | Math::Ult | Math::Ule => Some((a, b)),
        Math::Sgt | Math::Sge | Math::Ugt | Math::Uge => Some((b, a)),
        _ => None,
    }
}

pub(crate) fn checks(context: &Context, id: FuncId) -> Vec<Check> {
    const MOST_GUARDS: usize = 64;
    let (module, body) = (&context.module, &context.module.functions[id].body);
    let (cfg, dominators) = (context.analyses(id).cfg(body), context.analyses(id).dominators(body));
    let (facts, mut found) = (Facts::new(body, cfg, dominators), Vec::new());
    let (name, origin) = (|value| name(module, body, value), |value: Value| body.origin(body[value].loc));
    let guard_into = |block: Block| {
        let [edge] = *cfg.incoming(block) else { return None };
        let exit = Some(&body[edge.from].exit).filter(|exit| exit.kind == ExitKind::Branch)?;
        Some((ordered(body, exit.operand?, exit.edges[0].target == block)?, body.origin(exit.loc)))
    };
    for &block in &cfg.order {
        for &value in &body[block].insts {
            if let irc_ir::Behaviour::Checked(thrown) = body[value].op.row().behaviour
                && let Some(&operand) = body[value].args.get(1).filter(|_| facts.may_throw(module, value, block))
            {
                let causes = vec![(
                    origin(operand),
                    format!("nothing rules out the values of {} at which it fails", name(operand)),
                )];
                found.push(Check { loc: body[value].loc, thrown: thrown.into(), causes });
            }
        }
        let exit = &body[block].exit;
        let failing = |side: usize| Some((side, thrown_by(module, body, exit.edges[side].target)?));
        let (ExitKind::Branch, Some(condition)) = (&exit.kind, exit.operand) else { continue };
        let Some((side, thrown)) = failing(0).or_else(|| failing(1)) else { continue };
        let causes = match ordered(body, condition, side == 1) {
            None => vec![(origin(condition), format!("nothing decides {}", name(condition)))],
            Some((index, limit)) => {
                let above = std::iter::successors(Some(block), |&block| dominators.parent(block)).take(MOST_GUARDS);
                match above.filter_map(guard_into).find(|&((lesser, other), _)| lesser == index && other != limit) {
                    Some(((_, other), guard)) => vec![
                        (guard, format!("a guard keeps {} below {}", name(index), name(other))),
                        (origin(limit), format!("but nothing relates that to {}", name(limit))),
                    ],
                    None => vec![(origin(limit), format!("nothing keeps {} within {}", name(index), name(limit)))],
                }
            }
        };
        found.push(Check { loc: exit.loc, thrown, causes });
    }
    found
}
