//! The instructions that stay out of the graph, because nothing about them has changed.
//!
//! An instruction is [settled](Body::is_settled) once a run has found no other form of it. If its operands are unchanged too, no
//! rule can match it. And while one of them is outside the graph, no new node can equal it. So it sleeps until a node needs it as
//! an operand, or until its last operand enters the graph. A run therefore finds what it would with the whole body in the graph.

use super::regions::Role;
use irc_ir::{Arena, Block, Body, Dominators, Inst, Op, SideTables, Value};

/// An instruction is compared with the sleepers that use one of its operands. If there are more than this, it stays awake.
const MOST_USERS: usize = 16;
const END: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Untouched,
    Asleep,
    /// It is in the graph, or is about to be added.
    Woken,
}

pub(super) struct Sleepers {
    states: Arena<Value, State>,
    /// Where in `uses` the list of the sleepers that wait for each value starts.
    first_use: Arena<Value, u32>,
    uses: Vec<Use>,
}

#[derive(Clone, Copy)]
struct Use {
    user: Value,
    block: Block,
    next: u32,
}

/// The operands that are not constants.
pub(super) fn variables(body: &Body, value: Value) -> impl Iterator<Item = Value> + Clone {
    body[value].args.iter().copied().filter(|&arg| !body[arg].op.is_constant())
}

/// The operands that are not in the graph.
fn awaited(body: &Body, roles: &Arena<Value, Role>, value: Value) -> impl Iterator<Item = Value> {
    variables(body, value).filter(|&arg| roles[arg] == Role::Skeleton(None))
}

fn are_twins(a: &Inst, b: &Inst) -> bool {
    let is_mirrored = || matches!((&a.args[..], &b.args[..]), ([x, y], [v, w]) if (x, y) == (w, v));
    let swapped = || a.op.math()?.swapped().map(if a.ty.is_vector() { Op::Lanes } else { Op::Math });
    a.ty == b.ty && ((a.op == b.op && a.args == b.args) || (is_mirrored() && swapped() == Some(b.op)))
}

impl Sleepers {
    pub fn new(body: &Body) -> Self {
        let uses = Vec::with_capacity(body.values.len() / 2);
        Self { states: body.values.table(State::Untouched), first_use: body.values.table(END), uses }
    }

    fn uses_from(&self, first: u32) -> impl Iterator<Item = &Use> {
        std::iter::successors(self.uses.get(first as usize), |last| self.uses.get(last.next as usize))
    }

    /// Lets an unchanged instruction sleep, unless all its operands are in the graph, or it may repeat a sleeper that dominates
    /// it. Returns whether it does sleep.
    pub fn try_add(
        &mut self,
        body: &Body,
        (roles, dominators): (&Arena<Value, Role>, &Dominators),
        value: Value,
        block: Block,
    ) -> bool {
        let Some(operand) = awaited(body, roles, value).next() else { return false };
        let is_in_the_way = |(position, earlier): (usize, &Use)| {
            position == MOST_USERS
                || (dominators.dominates(earlier.block, block) && are_twins(&body[earlier.user], &body[value]))
        };
        if self.uses_from(self.first_use[operand]).enumerate().any(is_in_the_way) {
            return false;
        }
        for operand in awaited(body, roles, value) {
            let next = std::mem::replace(&mut self.first_use[operand], self.uses.len() as u32);
            self.uses.push(Use { user: value, block, next });
        }
        self.states[value] = State::Asleep;
        true
    }

    /// Notes that a value enters the graph. Gives the sleepers that must enter with it, each after its operands.
    pub fn wake(&mut self, body: &Body, roles: &Arena<Value, Role>, start: Value) -> Vec<Value> {
        let mut woken = Vec::new();
        if self.states[start] != State::Asleep && self.first_use[start] == END {
            return woken;
        }
        let mut pending = vec![start];
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut self.states[value], State::Woken) == State::Asleep {
                woken.push(value);
                pending.extend(awaited(body, roles, value));
            }
            let first = std::mem::replace(&mut self.first_use[value], END);
            let is_ready = |&user: &Value| awaited(body, roles, user).all(|arg| self.states[arg] == State::Woken);
            pending.extend(self.uses_from(first).map(|it| it.user).filter(is_ready));
        }
        woken.sort_unstable();
        woken
    }
}
