//! Sparse conditional constant propagation (SCCP), extended to copies.
//!
//! It is optimistic: every block is taken to be unreachable, and every value to be constant, until that is shown to be
//! false. So it finds constants that go round a loop, which folding cannot.
//!
//! ```text
//!       jump loop(1)
//! loop(%k):
//!       %n = mul %k, %k       =>   every use of %k and %n becomes 1
//!       br %c, loop(%n), done
//! ```

use crate::edit::jump;
use crate::protocol::FunctionUnit;
use irc_ir::{Arena, Block, Body, Cfg, Math, Op, Replacements, SideTables, Value};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Lattice {
    Unreached,
    Bits(u64),
    /// It is a copy of this value. A value of which nothing is known is a copy of itself.
    Same(Value),
}

struct Solver<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    facts: Arena<Value, Lattice>,
    reached: Arena<Block, bool>,
    /// Whether a back edge has changed what is known of its target, so that another sweep is needed.
    again: bool,
}

pub(super) fn run(FunctionUnit { body, analyses, .. }: &mut FunctionUnit) -> bool {
    const MOST_SWEEPS: usize = 40;
    let cfg = analyses.cfg(body);
    // Without a cycle, folding finds all that this could.
    if !cfg.has_cycle() {
        return false;
    }
    let known = |(value, inst): (Value, &irc_ir::Inst)| match inst.op {
        Op::Const(bits) => Lattice::Bits(bits.get()),
        Op::Param | Op::Math(_) => Lattice::Unreached,
        _ => Lattice::Same(value),
    };
    let mut solver = Solver {
        body,
        cfg,
        facts: body.values.iter().map(known).collect(),
        reached: body.blocks.table(false),
        again: true,
    };
    body.params().iter().for_each(|&param| solver.facts[param] = Lattice::Same(param));
    solver.reached[Block::ENTRY] = true;
    for _ in 0..MOST_SWEEPS {
        if std::mem::take(&mut solver.again) {
            cfg.order.iter().for_each(|&block| solver.visit(block));
        }
    }
    if solver.again {
        return false;
    }
    let (facts, mut replacements) = (solver.facts, Replacements::default());
    for (value, &fact) in facts.iter() {
        match fact {
            _ if body[value].op.is_constant() => {}
            Lattice::Bits(bits) => replacements.insert(value, body.constant(body.ty(value), bits)),
            Lattice::Same(other) if other != value => replacements.insert(value, other),
            _ => {}
        }
    }
    if replacements.is_empty() {
        return false;
    }
    // A value may dominate its copy only once the edges that are never taken have gone.
    for block in body.blocks.keys() {
        let exit = &body[block].exit;
        if let Some((operand, Lattice::Bits(bits))) =
            exit.operand.filter(|_| !exit.edges.is_empty()).map(|value| (value, facts[value]))
        {
            let edge = exit.edges[exit.taken(body.ty(operand), bits)].clone();
            jump(body, block, edge);
        }
    }
    body.apply(replacements);
    true
}

impl Solver<'_> {
    /// Moves a value down the lattice. Returns whether it moved.
    fn learn(&mut self, value: Value, fact: Lattice) -> bool {
        let old = self.facts[value];
        self.facts[value] = if old == Lattice::Unreached || old == fact { fact } else { Lattice::Same(value) };
        self.facts[value] != old
    }

    fn visit(&mut self, block: Block) {
        let body = self.body;
        if !self.reached[block] {
            return;
        }
        for &value in &body[block].insts {
            // Only arithmetic is followed, and a value that is at the bottom of the lattice stays there.
            if self.facts[value] != Lattice::Same(value) {
                let fact = body.as_math(value).and_then(|(math, args)| self.math(math, value, args));
                self.learn(value, fact.unwrap_or(Lattice::Same(value)));
            }
        }
        let exit = &body[block].exit;
        let taken = exit.operand.and_then(|value| match self.facts[value] {
            Lattice::Bits(bits) => Some(exit.taken(body.ty(value), bits)),
            _ => None,
        });
        for (_, edge) in
            exit.edges.iter().enumerate().filter(|(position, _)| taken.is_none_or(|taken| taken == *position))
        {
            let mut changed = !std::mem::replace(&mut self.reached[edge.target], true);
            for (&param, &arg) in body[edge.target].params.iter().zip(&edge.args) {
                changed |= self.learn(param, self.facts[arg]);
            }
            self.again |= changed && self.cfg.is_retreating(block, edge.target);
        }
    }

    fn math(&self, math: Math, value: Value, args: &[Value]) -> Option<Lattice> {
        let (from, to) = (self.body.ty(args[0]), self.body.ty(value));
        let fact = |position: usize| self.facts[args[position.min(args.len() - 1)]];
        match (math, fact(0), fact(1), fact(2)) {
            (Math::Select, Lattice::Bits(condition), a, b) => Some(if condition != 0 { a } else { b }),
            (Math::Select, _, a, b) => (a == b).then_some(a),
            _ if to.is_pointer() => None,
            (_, Lattice::Bits(a), Lattice::Bits(b), Lattice::Bits(c)) => {
                math.apply(from, to, [a, b, c]).map(Lattice::Bits)
            }
            (Math::And | Math::Mul, Lattice::Bits(0), ..) | (Math::And | Math::Mul, _, Lattice::Bits(0), _) => {
                Some(Lattice::Bits(0))
            }
            (Math::Or, Lattice::Bits(ones), ..) | (Math::Or, _, Lattice::Bits(ones), _) if ones == to.mask() => {
                Some(Lattice::Bits(ones))
            }
            (Math::Add | Math::Or | Math::Xor, Lattice::Bits(0), other, _)
            | (Math::Mul, Lattice::Bits(1), other, _) => Some(other),
            (Math::Add | Math::Or | Math::Xor | Math::Sub, other, Lattice::Bits(0), _)
            | (Math::Mul, other, Lattice::Bits(1), _) => Some(other),
            (Math::Eq | Math::Ne, a, b, _) if a == b => Some(Lattice::Bits((math == Math::Eq).into())),
            _ => None,
        }
    }
}
