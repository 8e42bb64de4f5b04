//! Two-way branches, switches and early returns.

use super::builder::{Generator, Join};
use super::plan::Feature;
use super::types::{I64, Spread, Value, list};

impl Generator {
    pub fn branch(&mut self) {
        let (spread, join, kept) = (self.any_spread(), self.new_join("join"), self.function.scope.len());
        let [then, otherwise] = ["then", "else"].map(|stem| self.name(stem));
        let mut condition = self.condition(spread);
        // A short-circuit `&&` or `||` gives one arm two predecessors.
        if self.chance(25) {
            let second = self.name("also");
            let (yes, no) = if self.chance(50) { (&second, &otherwise) } else { (&then, &second) };
            self.line(format!("br {condition}, {yes}, {no}"));
            self.block(&second, &[]);
            let spread = spread.min(self.any_spread());
            condition = self.condition(spread);
        }
        self.line(format!("br {condition}, {then}, {otherwise}"));
        let sum = self.function.sum.clone();
        for (label, most) in [(then, 3), (otherwise, self.choose(&[0, 2]))] {
            self.block(&label, &[]);
            self.function.sum = sum.clone();
            self.arm(spread, most, &join, kept);
        }
        self.start_join(&join, spread);
    }

    /// Writes up to `most` statements, and a jump to the join.
    pub fn arm(&mut self, spread: Spread, most: u32, join: &Join, kept: usize) {
        self.nested(spread, |this| {
            this.statements(most);
            this.jump(join, kept);
        });
    }

    pub fn switch(&mut self) {
        let (spread, join, kept) = (self.any_spread(), self.new_join("join"), self.function.scope.len());
        let cases = Vec::from_iter((0..self.rng.u32(2..=3)).map(|_| Join { extra: None, ..self.new_join("case") }));
        let selector = self.masked(spread, 8).value;
        let edges = Vec::from_iter([&join].into_iter().chain(&cases).map(|target| self.edge(target, kept)));
        // Each case has a number, and some have two.
        let mut numbers = Vec::from_iter(0..6);
        self.rng.shuffle(&mut numbers);
        let table = numbers.iter().take(self.rng.usize(3..=5)).zip(edges[1..].iter().cycle());
        let table = list(table.map(|(number, edge)| format!("{number}: {edge}")));
        self.line(format!("switch {selector}, {}, [{table}]", edges[0]));
        for (at, case) in cases.iter().enumerate() {
            self.start_join(case, spread);
            let falls_through = self.chance(25);
            self.arm(spread, 1, cases.get(at + 1).filter(|_| falls_through).unwrap_or(&join), kept);
        }
        self.start_join(&join, spread);
    }

    pub fn early_return(&mut self) {
        let condition = match self.live_threads.clone() {
            Some(live) if self.depth == 0 && self.chance(60) => self.return_from_top(&live),
            _ => {
                let spread = if self.chance(70) { Spread::Thread } else { self.any_spread() };
                if spread.max(self.control) == Spread::Thread {
                    // In a loop, a shuffle that is already written would come after this return.
                    if self.has_shuffled && self.depth > 0 {
                        return;
                    }
                    self.live_threads = None;
                }
                self.condition(spread)
            }
        };
        self.leave_if(&condition, |this| {
            if this.plan.has(Feature::Barriers) && this.chance(60) {
                this.access_tile();
            }
            if this.chance(50) {
                this.store_sum();
            }
            this.line("ret".into());
        });
    }

    /// A condition that holds for the block's last threads, so that shuffles can still tell which lanes are left.
    fn return_from_top(&mut self, live: &Value) -> Value {
        let threads = self.plan.block_threads();
        let staying = self.rng.i64(threads / 3..=threads);
        let staying = self.setting(I64, staying);
        if self.plan.has(Feature::Shuffles) {
            self.live_threads = Some(self.binary("umin", live, &staying));
        }
        let thread = self.local_index().value;
        let staying = self.convert(&staying, thread.ty);
        self.compare("sge", &thread, &staying)
    }
}
