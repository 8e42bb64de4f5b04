//! Loops. Each has a counter, so it ends after a few iterations whatever else it does.

use super::builder::{Generator, Join};
use super::plan::Feature;
use super::types::{I32, I64, Spread, Value, list};

#[derive(Clone)]
pub struct Loop {
    latch: Join,
    exit: Join,
    /// The threads that go through its body together. No branch to the latch or the exit may divide them.
    control: Spread,
}

/// The values of a loop's counter, which stays below `bound`.
struct Range {
    start: Value,
    end: Value,
    step: Value,
    bound: i64,
}

impl Generator {
    /// A number from 0 to 4.
    pub fn trip_count(&mut self, spread: Spread) -> Value {
        match (spread, self.rng.u32(..10)) {
            (Spread::Block, 0..5) => {
                let count = self.choose(&[0, 1, 2, 3, 3, 4, 4]);
                self.setting(self.plan.index, count)
            }
            (Spread::Block, 5..8) if self.plan.has(Feature::Barriers) => self.secretly_uniform(),
            _ => self.masked(spread, 4).value,
        }
    }

    fn range(&mut self, spread: Spread) -> Range {
        // In a block-stride loop the counter is consecutive, and threads differ only in the last iteration.
        if spread == Spread::Thread && self.chance(30) {
            let (start, threads) = (self.local_index().value, self.plan.block_threads());
            let end = self.rng.i64(1..=3 * threads);
            let step = self.convert(&Value::named("%threads", I64, Spread::Block), start.ty);
            return Range { end: self.setting(start.ty, end), start, step, bound: end.max(threads) + threads };
        }
        // A uniform count may still leave the body divergent, by its breaks.
        let spread = if self.chance(25) { Spread::Block } else { spread };
        let end = self.trip_count(spread);
        Range { start: Value::literal(end.ty, 0), step: Value::literal(end.ty, 1), end, bound: 5 }
    }

    pub fn counted_loop(&mut self) {
        let spread = self.any_spread();
        let (range, outer) = (self.range(spread), self.function.scope.len());
        let (head, latch, exit) = (self.name("loop"), self.new_join("latch"), self.new_join("exit"));
        let first = latch.extra.map(|(ty, spread)| self.operand(ty, spread));
        self.line(format!("jump {head}({})", list([&range.start, &self.function.sum].into_iter().chain(&first))));

        let control = self.control.max(spread);
        let (counter, sum) = (self.fresh(range.start.ty, range.start.spread), self.fresh(I32, Spread::Thread));
        let carried = latch.extra.map(|(ty, spread)| self.fresh(ty, spread.max(control)));
        self.block(&head, &Vec::from_iter([&counter, &sum].into_iter().chain(&carried)));
        self.function.sum = sum;
        self.offer_index(counter.clone(), range.bound);
        carried.into_iter().for_each(|carried| self.offer(carried));
        self.nested(spread, |this| {
            this.loop_body(&head, &counter, &range, Loop { latch, exit: exit.clone(), control })
        });

        // The header's values dominate the exit. There, each thread sees those of its own last iteration.
        for visible in &mut self.function.scope[outer..] {
            visible.value.spread = visible.value.spread.max(control);
            visible.is_used &= self.rng.bool();
        }
        self.start_join(&exit, control);
    }

    fn loop_body(&mut self, head: &str, counter: &Value, range: &Range, this: Loop) {
        if self.chance(50) {
            let compute = self.choose(&[Self::arithmetic, Self::read]);
            compute(self);
        }
        let (kept, tests_first) = (self.function.scope.len(), self.chance(60));
        if tests_first {
            let (goes_on, body) = (self.compare("slt", counter, &range.end), self.name("body"));
            let leave = self.edge(&this.exit, kept);
            self.line(format!("br {goes_on}, {body}, {leave}"));
            self.block(&body, &[]);
        }
        self.function.loops.push(this.clone());
        self.statements(3);
        self.function.loops.pop();
        // The sum then depends on the number of iterations, whatever the body does.
        self.add_to_sum(counter);
        self.jump(&this.latch, kept);

        self.start_join(&this.latch, this.control);
        let carried = this.latch.extra.and_then(|_| self.function.scope.pop()).map(|visible| visible.value);
        let next = self.without_wrap("add", counter, &range.step);
        let again = format!("{head}({})", list([&next, &self.function.sum].into_iter().chain(&carried)));
        if tests_first {
            self.line(format!("jump {again}"));
        } else {
            let (goes_on, leave) = (self.compare("slt", &next, &range.end), self.edge(&this.exit, kept));
            self.line(format!("br {goes_on}, {again}, {leave}"));
        }
    }

    /// The enclosing loops whose threads are all here.
    pub fn loops_to_leave(&self) -> Vec<Loop> {
        self.function.loops.iter().filter(|enclosing| enclosing.control == self.control).cloned().collect()
    }

    pub fn break_or_continue(&mut self) {
        let target = self.choose(&self.loops_to_leave());
        let join = if self.chance(65) { target.exit } else { target.latch };
        let spread = if self.chance(80) { target.control } else { Spread::Block };
        let (condition, kept, most) = (self.condition(spread), self.function.scope.len(), self.rng.u32(0..2));
        self.leave_if(&condition, |this| this.arm(spread, most, &join, kept));
    }

    /// A cycle of two blocks, either of which may be entered first.
    pub fn irreducible_loop(&mut self) {
        let (spread, kept) = (self.any_spread(), self.function.scope.len());
        let (count, condition) = (self.trip_count(spread), self.condition(spread));
        let (sides, exit) = (["ping", "pong"].map(|stem| self.name(stem)), self.new_join("exit"));
        self.line(format!("br {condition}, {0}(0, {sum}), {1}(0, {sum})", sides[0], sides[1], sum = self.function.sum));
        self.nested(spread, |this| {
            for (side, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
                let (counter, sum) = (this.fresh(count.ty, this.control), this.fresh(I32, Spread::Thread));
                this.block(side, &[&counter, &sum]);
                this.function.sum = sum;
                this.offer(counter.clone());
                this.statements(1);
                let leave = this.edge(&exit, kept);
                let (goes_on, next) = (this.compare("slt", &counter, &count), this.with_literal("add", &counter, 1));
                this.line(format!("br {goes_on}, {other}({next}, {}), {leave}", this.function.sum));
            }
        });
        self.start_join(&exit, spread);
    }
}
