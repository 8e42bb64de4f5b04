//! Finds the loads with which each thread walks along a row of its own, so that a loop's later elements can be read early.
//!
//! Such a load moves on by one element in each iteration of a counted loop. The loop writes no memory and has no other exit, so
//! the elements ahead are certain to be read, and to be unchanged by then.
//!
//! ```text
//! loop(%k):
//!   %p = offset %row, f32, %k
//!   %x: f32 = load %p
//!   %next = add %k, 1
//!   %more = slt %next, %n
//!   br %more, loop(%next), done
//! ```

use crate::legalize::cpu::prepare::only_computes;
use irc_analysis::{LoopId, Loops, Uniformity};
use irc_ir::{Arena, Block, Body, Dominators, ExitKind, Flags, Inst, Math, Op, Type, Types, Value};

/// How far back the computation of an address is followed.
const DEEPEST: u32 = 8;

/// The counter and the bound of a loop, which tell how many more times a load in it will run.
#[derive(Clone, Copy)]
pub(super) struct RowWalk {
    /// It grows by one in each iteration.
    pub counter: Value,
    pub bound: Value,
    /// The comparison that holds while the counter has not passed the bound.
    pub order: Math,
    /// The load runs at least `bound - counter + 1 - lead` more times, which includes this one.
    pub lead: u64,
}

pub(super) fn find(
    types: &Types,
    body: &Body,
    dominators: &Dominators,
    loops: &Loops,
    uniformity: &Uniformity,
) -> Vec<(Value, RowWalk)> {
    let (homes, mut found) = (body.homes(), Vec::new());
    for id in loops.loops.keys().filter(|&id| loops[id].is_innermost && loops[id].back_edges.len() == 1) {
        let (subject, latch) = (InnerLoop { types, body, loops, id, homes: &homes }, loops[id].back_edges[0].from);
        let Some((test, walk)) = subject.exit_test().filter(|&(test, _)| dominators.dominates(test, latch)) else {
            continue;
        };
        let is_uniform = |value: Value| uniformity.of(value).is_uniform();
        let keeps_lanes_together =
            |&block: &Block| uniformity.schedule.start(block).is_some_and(|step| !uniformity.diverges(step));
        let blocks = loops.blocks(id);
        let is_in_lockstep =
            is_uniform(walk.counter) && is_uniform(walk.bound) && blocks.iter().all(keeps_lanes_together);
        let writes = blocks.iter().flat_map(|&block| &body[block].insts).any(|&value| !only_reads(&body[value]));
        if writes || !is_in_lockstep {
            continue;
        }
        for &block in blocks.iter().filter(|&&block| dominators.dominates(block, latch)) {
            let follows_test = block != test && dominators.dominates(test, block);
            let walk = RowWalk { lead: walk.lead + u64::from(follows_test), ..walk };
            let loads = body[block].insts.iter().filter(|&&value| subject.reads_the_next_element(value));
            found.extend(loads.map(|&load| (load, walk)));
        }
    }
    found
}

fn only_reads(inst: &Inst) -> bool {
    only_computes(inst) || (inst.op == Op::Load && !inst.is_volatile())
}

/// An innermost loop with one back edge.
struct InnerLoop<'a> {
    types: &'a Types,
    body: &'a Body,
    loops: &'a Loops,
    id: LoopId,
    homes: &'a Arena<Value, Block>,
}

impl InnerLoop<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        !self.loops.contains(self.id, self.homes[value])
    }

    /// What a parameter of the header becomes in the next iteration.
    fn next(&self, param: Value) -> Option<Value> {
        let found = &self.loops[self.id];
        let position = self.body[found.header].params.iter().position(|&other| other == param)?;
        Some(self.body.edge(found.back_edges[0]).args[position])
    }

    /// The block with the loop's only exit, if that compares a counter with an invariant bound. The returned walk holds for a load
    /// that comes before the test in each iteration.
    fn exit_test(&self) -> Option<(Block, RowWalk)> {
        let (body, &[edge]) = (self.body, &self.loops.exits(self.body, self.id)[..]) else { return None };
        let exit = &body[edge.from].exit;
        let (math, &[a, b]) = body.as_math(exit.operand.filter(|_| exit.kind == ExitKind::Branch)?)? else {
            return None;
        };
        let stays = if edge.position == 0 { math.negated()? } else { math };
        let (stays, tested, bound) = if self.is_invariant(a) { (stays.swapped()?, b, a) } else { (stays, a, b) };
        let order = match stays {
            Math::Slt | Math::Sle => Math::Sle,
            Math::Ult | Math::Ule | Math::Ne => Math::Ule,
            _ => return None,
        };
        let counter = body[tested].args.first().copied().unwrap_or(tested);
        let next = self.next(counter).filter(|&next| [counter, next].contains(&tested))?;
        let counts = matches!(body.as_math(next), Some((Math::Add, &[from, by])) if from == counter && body.as_bits(by) == Some(1));
        let walk = RowWalk { counter, bound, order, lead: (tested == next).into() };
        (counts && body.ty(counter).is_int() && self.is_invariant(bound)).then_some((edge.from, walk))
    }

    fn reads_the_next_element(&self, value: Value) -> bool {
        let inst = &self.body[value];
        inst.op == Op::Load && self.step(inst.args[0], Flags::empty(), DEEPEST) == Some(self.types.size(inst.ty) as i64)
    }

    /// How much an address or an integer grows from each iteration to the next. In the operand of an extension, arithmetic must
    /// not wrap around, so `exact` is then the flag that it must have: `nsw` or `nuw`.
    fn step(&self, value: Value, exact: Flags, depth: u32) -> Option<i64> {
        if self.is_invariant(value) {
            return Some(0);
        }
        let (inst, depth) = (&self.body[value], depth.checked_sub(1)?);
        let of = |position: usize| self.step(inst.args[position], exact, depth);
        let number = |value: Value| {
            let bits = self.body.as_bits(value)?;
            if exact == Flags::NUW { bits.try_into().ok() } else { Some(self.body.ty(value).signed(bits)) }
        };
        let size = |element: Type| i64::try_from(self.types.size(element)).ok();
        match inst.op {
            Op::Param => {
                let next = &self.body[self.next(value)?];
                match (next.op, &next.args[..]) {
                    (Op::Math(Math::Add), &[from, by]) if from == value && next.flags.contains(exact) => number(by),
                    (Op::Offset(element), &[from, by]) if from == value => number(by)?.checked_mul(size(element)?),
                    _ => None,
                }
            }
            Op::Field(..) => of(0),
            Op::Offset(element) => of(0)?.checked_add(of(1)?.checked_mul(size(element)?)?),
            Op::Math(Math::Ptrcast) => of(0),
            Op::Math(Math::Sext) if exact != Flags::NUW => self.step(inst.args[0], Flags::NSW, depth),
            Op::Math(Math::Zext) => self.step(inst.args[0], Flags::NUW, depth),
            Op::Math(Math::Add) if inst.flags.contains(exact) => of(0)?.checked_add(of(1)?),
            Op::Math(Math::Sub) if inst.flags.contains(exact) => of(0)?.checked_sub(of(1)?),
            op if op.is_pure() || matches!(op, Op::Thread(..)) => {
                inst.args.iter().all(|&arg| self.step(arg, exact, depth) == Some(0)).then_some(0)
            }
            _ => None,
        }
    }
}
