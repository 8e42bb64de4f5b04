//! Throws, which fire in some seeds and only threaten to in the others.

use super::builder::Generator;
use super::plan::Feature;
use super::types::{I32, I64, Spread, Value, list};

impl Generator {
    pub fn perhaps_throw(&mut self) {
        let spread = if self.chance(80) { Spread::Thread } else { self.any_spread() };
        let index = self.index(spread);
        // The thread with this index throws, if there is one and it comes this way.
        let fatal = if self.chance(45) { self.rng.i64(0..index.bound) } else { index.bound };
        let fatal = self.setting(index.value.ty, fatal);
        // Which throw comes first depends on the order of threads, so either all of them write the state or none does.
        match if self.plan.has(Feature::State) { 0 } else { self.rng.u32(..3) } {
            0 => {
                let fails = self.compare("eq", &index.value, &fatal);
                self.leave_if(&fails, Self::throw);
            }
            1 => {
                let divisor = self.binary("xor", &index.value, &fatal);
                let (operation, dividend) =
                    (self.choose(&["sdiv", "udiv", "srem", "urem"]), self.value(divisor.ty, spread));
                let quotient = self.binary(operation, &dividend, &divisor);
                self.offer(quotient);
            }
            _ => {
                let (fails, inside) =
                    (self.compare("eq", &index.value, &fatal), self.with_literal("urem", &index.value, 3));
                let (inside, outside) =
                    (self.convert(&inside, I64), Value::literal(I64, self.choose(&[3, -1, 1 << 32])));
                let position = self.apply(I64, "select", &[&fails, &outside, &inside]);
                let (elements, array) = ([(); 3].map(|()| self.operand(I32, spread)), self.name("%array"));
                self.line(format!("{array}: [i32; 3] = make {}", list(elements)));
                let element = self.define(I32, spread, format!("get {array}, {position}"));
                self.offer(element);
            }
        }
    }

    fn throw(&mut self) {
        let mut body = "throw \"Failure\"".to_owned();
        if self.plan.has(Feature::State) {
            let state = self.name("%state");
            body = format!("{state}: State = kernel_state\n  set {state}, code, 7\n  {body}");
        }
        if self.chance(40) {
            let (name, attribute) = (self.name("@fail"), self.choose(&["", " noinline"]));
            self.item(format!("fn {name}() -> never{attribute} {{\nentry:\n  {body}\n}}"));
            body = format!("call {name}()\n  unreachable");
        }
        self.line(body);
    }
}
