//! The instructions that stay out of the graph, because nothing about them has changed.
//!
//! An instruction is [settled](Body::is_settled) once a run has found no other form of it. While none of its operands is in the
//! graph, no rule can match it and no new node can equal it, so it sleeps. When a value enters the graph, all the sleepers that are
//! connected to it through their operands wake. So a run finds what it would with the whole body in the graph. No rule is tried on
//! a sleeper that wakes, since none matched it before.

use irc_ir::{Arena, Block, Body, Dominators, Inst, Op, SideTables, Value};

/// An instruction is compared with the sleepers that use its first operand. If there are more than this, it stays awake.
const MOST_USERS: usize = 16;
const END: u32 = u32::MAX;

pub(super) struct Sleepers {
    is_asleep: Arena<Value, bool>,
    /// Where in `uses` the list of the sleepers that use each value starts.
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

fn are_twins(a: &Inst, b: &Inst) -> bool {
    let is_mirrored = || matches!((&a.args[..], &b.args[..]), ([x, y], [v, w]) if (x, y) == (w, v));
    let swapped = || a.op.math()?.swapped().map(if a.ty.is_vector() { Op::Lanes } else { Op::Math });
    a.ty == b.ty && ((a.op == b.op && a.args == b.args) || (is_mirrored() && swapped() == Some(b.op)))
}

impl Sleepers {
    pub fn new(body: &Body) -> Self {
        let uses = Vec::with_capacity(body.values.len() / 2);
        Self { is_asleep: body.values.table(false), first_use: body.values.table(END), uses }
    }

    fn uses_from(&self, first: u32) -> impl Iterator<Item = &Use> {
        std::iter::successors(self.uses.get(first as usize), |last| self.uses.get(last.next as usize))
    }

    /// Lets a settled instruction sleep, unless it may repeat one that dominates it. Returns whether it does sleep.
    pub fn try_add(&mut self, body: &Body, dominators: &Dominators, value: Value, block: Block) -> bool {
        let Some(operand) = variables(body, value).next() else { return false };
        let is_in_the_way = |(position, earlier): (usize, &Use)| {
            position == MOST_USERS
                || (dominators.dominates(earlier.block, block) && are_twins(&body[earlier.user], &body[value]))
        };
        if self.uses_from(self.first_use[operand]).enumerate().any(is_in_the_way) {
            return false;
        }
        for operand in variables(body, value) {
            let next = std::mem::replace(&mut self.first_use[operand], self.uses.len() as u32);
            self.uses.push(Use { user: value, block, next });
        }
        self.is_asleep[value] = true;
        true
    }

    /// Wakes the sleepers that are connected to a value, and gives each after its operands.
    pub fn wake(&mut self, body: &Body, start: Value) -> Vec<Value> {
        let mut woken = Vec::new();
        if self.is_asleep[start] || self.first_use[start] != END {
            let mut pending = vec![start];
            while let Some(value) = pending.pop() {
                if std::mem::take(&mut self.is_asleep[value]) {
                    woken.push(value);
                    pending.extend(variables(body, value));
                }
                let first = std::mem::replace(&mut self.first_use[value], END);
                pending.extend(self.uses_from(first).map(|it| it.user));
            }
            woken.sort_unstable();
        }
        woken
    }
}
