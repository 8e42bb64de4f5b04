//! Value-range analysis: what is known of each value at each point, from its definition, from the branches that lead
//! there, and from the steps of loop counters.

mod conditions;
mod counters;
mod floats;
mod guards;
mod order;
mod slice;
mod threads;

pub(crate) use conditions::{Condition, Term, for_each_condition};
pub(crate) use counters::step_of;
pub use threads::LaunchSizes;

use crate::Range;
use guards::{Guard, Guards};
use irc_ir::{
    Arena, Block, Body, Cfg, Dominators, EdgeRef, ExitKind, Flags, Math, Module, Op, SideTables, Type, Value,
};
use smallvec::SmallVec;

/// A block, or one of the edges that leave it.
#[derive(Clone, Copy)]
pub(crate) enum Point {
    In(Block),
    On(EdgeRef),
}

impl Point {
    fn block(self) -> Block {
        match self {
            Point::In(block) | Point::On(EdgeRef { from: block, .. }) => block,
        }
    }
}

/// The ranges of a body's integers, at their definitions and under the branches that test them.
pub struct Facts<'a> {
    sizes: LaunchSizes,
    body: &'a Body,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    homes: Arena<Value, Block>,
    /// Where in `ranges` each value's range at its definition is. A value with none may be anything.
    known: Arena<Value, u32>,
    ranges: Vec<Range>,
    guards: Guards,
}

impl<'a> Facts<'a> {
    /// Analyses a body that may run in a launch of any size, or in none.
    pub fn new(body: &'a Body, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        Self::in_launch(body, cfg, dominators, LaunchSizes::default())
    }

    /// The same, for a kernel whose launches all have these sizes.
    pub fn in_launch(body: &'a Body, cfg: &'a Cfg, dominators: &'a Dominators, sizes: LaunchSizes) -> Self {
        Self::analyse((body, cfg, dominators), sizes, body.homes(), |_| true, |_| true)
    }

    /// Like [`Facts::in_launch`], for a caller that asks about each value only where it is defined or used. A branch on a value
    /// that has no other use then tells nothing. `uses` are the body's [counts](Body::use_counts).
    pub fn at_uses(
        body: &'a Body,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
        sizes: LaunchSizes,
        uses: &Arena<Value, u32>,
    ) -> Self {
        Self::analyse((body, cfg, dominators), sizes, body.homes(), |_| true, |value| uses[value] > 1)
    }

    /// Like [`Facts::new`], but analyses only what can tell something about `subjects`. Of other values it may know nothing.
    pub fn about(
        body: &'a Body,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
        subjects: impl IntoIterator<Item = Value>,
    ) -> Self {
        let homes = body.homes();
        let is_in_slice = slice::of(body, cfg, &homes, subjects);
        let is_wanted = |value: Value| is_in_slice[value];
        Self::analyse((body, cfg, dominators), LaunchSizes::default(), homes, is_wanted, is_wanted)
    }

    fn analyse(
        (body, cfg, dominators): (&'a Body, &'a Cfg, &'a Dominators),
        sizes: LaunchSizes,
        homes: Arena<Value, Block>,
        is_wanted: impl Fn(Value) -> bool,
        needs_guards: impl Fn(Value) -> bool,
    ) -> Self {
        let mut facts = Self {
            sizes,
            body,
            cfg,
            dominators,
            homes,
            known: body.values.table(u32::MAX),
            ranges: Vec::with_capacity(body.values.len() / 2),
            guards: Guards::new(body, cfg, dominators, needs_guards),
        };
        let mut guards = facts.guards.all.keys().peekable();
        for &block in &dominators.preorder {
            while let Some(id) = guards.next_if(|&id| facts.guards.all[id].block == block) {
                let Guard { condition: Condition { subject, comparison, other }, outer, .. } = facts.guards.all[id];
                let outer = outer.and_then(|outer| facts.guards.all[outer].range);
                let (range, ty) = (outer.unwrap_or_else(|| facts.at_definition(subject)), body.ty(subject));
                facts.guards.all[id].range = Some(range.assuming(ty, comparison, &facts.term(other, ty, block)));
            }
            facts.define_values(block, &is_wanted);
        }
        facts
    }

    fn define_values(&mut self, block: Block, is_wanted: impl Fn(Value) -> bool) {
        let body = self.body;
        for (position, &param) in body[block].params.iter().enumerate() {
            if block != Block::ENTRY && is_wanted(param) && body.ty(param).is_int_or_bool() {
                self.define(param, self.param_range(block, position));
            }
        }
        for &value in body[block].insts.iter().filter(|&&value| is_wanted(value)) {
            let inst = &body[value];
            match inst.op {
                _ if !inst.ty.is_int_or_bool() => {}
                Op::Thread(query, axis) => self.define(value, threads::range_of(query, axis, &self.sizes)),
                Op::Copy => self.define(value, self.range(inst.args[0], block)),
                Op::Math(math) if body.ty(inst.args[0]).is_float() => {
                    self.range_from_floats(math, inst, block).into_iter().for_each(|range| self.define(value, range));
                }
                Op::Math(math) => {
                    let (from, range) = (body.ty(inst.args[0]), |&arg: &Value| self.range(arg, block));
                    self.define(value, Range::of_operands(math, inst.flags, from, inst.ty, &inst.args, range));
                }
                _ => {}
            }
        }
    }

    fn define(&mut self, value: Value, range: Range) {
        self.known[value] = self.ranges.len() as u32;
        self.ranges.push(range);
    }

    fn at_definition(&self, value: Value) -> Range {
        let ty = self.body.ty(value);
        match self.body.as_bits(value) {
            Some(bits) => Range::exactly(ty, bits),
            None => self.ranges.get(self.known[value] as usize).copied().unwrap_or_else(|| Range::full(ty.lane())),
        }
    }

    fn innermost_guard(&self, value: Value, block: Block) -> Option<&Guard> {
        self.guards.innermost(value, self.dominators.subtree(block).start)
    }

    /// The nearest conditions on a value that hold at a point.
    pub(crate) fn conditions(&self, value: Value, point: Point) -> SmallVec<[Condition; 4]> {
        const MOST: usize = 8;
        let mut found = SmallVec::new();
        if let Point::On(edge) = point {
            for_each_condition(self.body, edge, |it| found.extend((it.subject == value).then_some(it)));
        }
        let outer = |guard: &&Guard| Some(&self.guards.all[guard.outer?]);
        let chain = std::iter::successors(self.innermost_guard(value, point.block()), outer);
        chain.take(MOST).for_each(|guard| found.push(guard.condition));
        found
    }

    pub(crate) fn term(&self, term: Term, ty: Type, block: Block) -> Range {
        match term {
            Term::Value(value) => self.range(value, block),
            Term::Bits(bits) => Range::exactly(ty, bits),
        }
    }

    /// The values that `value` may have anywhere in `block`.
    pub fn range(&self, value: Value, block: Block) -> Range {
        let guarded = self.innermost_guard(value, block).and_then(|guard| guard.range);
        guarded.unwrap_or_else(|| self.at_definition(value))
    }

    pub(crate) fn range_at(&self, value: Value, point: Point) -> Range {
        let (ty, block) = (self.body.ty(value), point.block());
        let range = self.range(value, block);
        if matches!(point, Point::In(_)) || self.body.as_bits(value).is_some() {
            return range;
        }
        let narrow = |range: Range, c: &Condition| range.assuming(ty, c.comparison, &self.term(c.other, ty, block));
        self.conditions(value, point).iter().fold(range, narrow)
    }

    /// The values that `value` may have when an edge is taken.
    pub fn range_on(&self, value: Value, edge: EdgeRef) -> Range {
        self.range_at(value, Point::On(edge))
    }

    /// Whether a term is defined outside the region that `block` dominates, and so is invariant there.
    pub(crate) fn is_defined_before(&self, term: Term, block: Block) -> bool {
        let Term::Value(value) = term else { return true };
        self.homes[value] != block && self.dominators.dominates(self.homes[value], block)
    }

    /// The block that defines a value. A constant counts as the entry's.
    pub fn home(&self, value: Value) -> Block {
        self.homes[value]
    }

    /// The value that a comparison of two integers would have in a block, if that is certain.
    pub fn compare(&self, comparison: Math, a: Value, b: Value, block: Block) -> Option<bool> {
        self.decide(comparison, a, Term::of(self.body, b), Point::In(block))
    }

    /// The value of a `bool` in a block, if that is certain.
    pub fn truth(&self, value: Value, block: Block) -> Option<bool> {
        self.truth_within(value, block, 2)
    }

    fn truth_within(&self, value: Value, block: Block, depth: u32) -> Option<bool> {
        if let Some(bits) = self.range(value, block).constant() {
            return Some(bits != 0);
        }
        let (math, &[a, b]) = self.body.as_math(value)? else { return None };
        if math.negated().is_some() {
            return self.compare(math, a, b, block);
        }
        let depth = depth.checked_sub(1).filter(|_| self.body.ty(a) == Type::BOOL)?;
        let operands = [a, b].map(|operand| self.truth_within(operand, block, depth));
        let ranges =
            operands.map(|truth| truth.map_or(Range::full(Type::BOOL), |t| Range::exactly(Type::BOOL, t.into())));
        Range::of(math, Flags::empty(), Type::BOOL, Type::BOOL, &ranges).constant().map(|bits| bits != 0)
    }

    /// The position of the edge that a block's exit is certain to take, if it has a choice.
    pub fn taken_edge(&self, block: Block) -> Option<usize> {
        let exit = &self.body[block].exit;
        let bits = match (&exit.kind, exit.operand?) {
            (ExitKind::Branch, condition) => self.truth(condition, block)?.into(),
            (ExitKind::Switch(_), value) => self.range(value, block).constant()?,
            _ => return None,
        };
        Some(exit.taken(self.body.ty(exit.operand?), bits))
    }

    /// Whether a division or an array access in `block` may throw. No other instruction throws by itself.
    pub fn may_throw(&self, module: &Module, value: Value, block: Block) -> bool {
        let inst = &self.body[value];
        match inst.op {
            Op::Math(math) if math.is_division() && !inst.flags.contains(Flags::UNCHECKED) => {
                let [a, b] = [0, 1].map(|position| self.range(inst.args[position], block));
                let ruled_out =
                    |bits| self.decide(Math::Ne, inst.args[1], Term::Bits(bits), Point::In(block)) == Some(true);
                let overflows =
                    || math == Math::Sdiv && a.contains(inst.ty, inst.ty.sign_bit()) && !ruled_out(inst.ty.mask());
                Range::division_may_fail(math, inst.flags, inst.ty, &a, &b) && (!ruled_out(0) || overflows())
            }
            Op::GetElement | Op::WithElement if !inst.flags.contains(Flags::UNCHECKED) => {
                let length = Term::Bits(module.types.member_count(self.body.ty(inst.args[0])));
                self.decide(Math::Ult, inst.args[1], length, Point::In(block)) != Some(true)
            }
            op => op.is_checked() && !inst.flags.contains(Flags::UNCHECKED),
        }
    }
}
