//! Optimistic propagation of constants and copies: nothing is reached, and nothing varies, until that is shown.

use crate::work::Work;
use irc_ir::{Arena, Block, Body, Math, Op, Replacements, Value};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Fact {
    Unreached,
    Bits(u64),
    /// It has the same value as this one. A value that is like no other is the same as itself.
    Same(Value),
}

struct Solver<'a> {
    body: &'a Body,
    facts: Arena<Value, Fact>,
    reached: Arena<Block, bool>,
    /// Whether a block that the sweep has passed has learned something.
    again: bool,
}

pub(super) fn propagate(_: &mut Work, body: &mut Body) -> bool {
    const MOST_SWEEPS: usize = 40;
    // Without a cycle, folding finds all that this could.
    if !body.blocks.iter().any(|(block, data)| data.exit.successors().any(|next| next <= block)) {
        return false;
    }
    let known = |(value, inst): (Value, &irc_ir::Inst)| match inst.op {
        Op::Const(bits) => Fact::Bits(bits.get()),
        Op::Address(_) => Fact::Same(value),
        _ => Fact::Unreached,
    };
    let mut solver =
        Solver { body, facts: body.values.iter().map(known).collect(), reached: body.blocks.table(false), again: true };
    body.params().iter().for_each(|&param| solver.facts[param] = Fact::Same(param));
    solver.reached[Block::ENTRY] = true;
    for _ in 0..MOST_SWEEPS {
        if std::mem::take(&mut solver.again) {
            body.blocks.keys().for_each(|block| solver.visit(block));
        }
    }
    if solver.again {
        return false;
    }
    let (facts, mut replacements) = (solver.facts, Replacements::default());
    for (value, &fact) in facts.iter().filter(|(value, _)| !body[*value].op.is_constant()).collect::<Vec<_>>() {
        match fact {
            Fact::Bits(bits) => replacements.insert(value, body.constant(body.ty(value), bits)),
            Fact::Same(other) if other != value => replacements.insert(value, other),
            _ => {}
        }
    }
    if replacements.is_empty() {
        return false;
    }
    // A value may dominate its copy only once the edges that are never taken have gone.
    for block in body.blocks.keys() {
        let exit = &body[block].exit;
        if let Some((operand, Fact::Bits(bits))) =
            exit.operand.filter(|_| !exit.edges.is_empty()).map(|value| (value, facts[value]))
        {
            let edge = exit.edges[exit.taken(body.ty(operand), bits)].clone();
            crate::edit::jump(body, block, edge);
        }
    }
    body.apply(replacements);
    true
}

impl Solver<'_> {
    /// Lowers a value's fact. One that would change from one thing to another varies.
    fn learn(&mut self, value: Value, fact: Fact) -> bool {
        let old = self.facts[value];
        self.facts[value] = if old == Fact::Unreached || old == fact { fact } else { Fact::Same(value) };
        self.facts[value] != old
    }

    fn visit(&mut self, block: Block) {
        let body = self.body;
        if !self.reached[block] {
            return;
        }
        for &value in &body[block].insts {
            let fact = body.as_math(value).and_then(|(math, args)| self.math(math, value, args));
            self.learn(value, fact.unwrap_or(Fact::Same(value)));
        }
        let exit = &body[block].exit;
        let taken = exit.operand.and_then(|value| match self.facts[value] {
            Fact::Bits(bits) => Some(exit.taken(body.ty(value), bits)),
            _ => None,
        });
        for (_, edge) in
            exit.edges.iter().enumerate().filter(|(position, _)| taken.is_none_or(|taken| taken == *position))
        {
            let mut changed = !std::mem::replace(&mut self.reached[edge.target], true);
            for (&param, &arg) in body[edge.target].params.iter().zip(&edge.args) {
                changed |= self.learn(param, self.facts[arg]);
            }
            self.again |= changed && edge.target <= block;
        }
    }

    fn math(&self, math: Math, value: Value, args: &[Value]) -> Option<Fact> {
        let (from, to) = (self.body.ty(args[0]), self.body.ty(value));
        let fact = |position: usize| self.facts[args[position.min(args.len() - 1)]];
        match (math, fact(0), fact(1), fact(2)) {
            (Math::Select, Fact::Bits(condition), a, b) => Some(if condition != 0 { a } else { b }),
            (Math::Select, _, a, b) => (a == b).then_some(a),
            _ if to.is_pointer() => None,
            (_, Fact::Bits(a), Fact::Bits(b), Fact::Bits(c)) => math.apply(from, to, [a, b, c]).map(Fact::Bits),
            (Math::And | Math::Mul, Fact::Bits(0), ..) | (Math::And | Math::Mul, _, Fact::Bits(0), _) => {
                Some(Fact::Bits(0))
            }
            (Math::Or, Fact::Bits(ones), ..) | (Math::Or, _, Fact::Bits(ones), _) if ones == to.mask() => {
                Some(Fact::Bits(ones))
            }
            (Math::Add | Math::Or | Math::Xor, Fact::Bits(0), other, _) | (Math::Mul, Fact::Bits(1), other, _) => {
                Some(other)
            }
            (Math::Add | Math::Or | Math::Xor | Math::Sub, other, Fact::Bits(0), _)
            | (Math::Mul, other, Fact::Bits(1), _) => Some(other),
            (Math::Eq | Math::Ne, a, b, _) if a == b => Some(Fact::Bits((math == Math::Eq).into())),
            _ => None,
        }
    }
}
