//! Shuffles, whose results are dropped where the lane that they come from has returned or does not exist.

use super::builder::Generator;
use super::types::{I32, I64, Spread, Type, Value};

impl Generator {
    pub fn shuffle(&mut self) {
        let live_threads = self.live_threads.clone().expect("a shuffle stands only where the live lanes are known");
        self.has_shuffled = true;
        let ty = Some(self.any_scalar()).filter(|&ty| ty != Type::Bool).unwrap_or(I32);
        let spread = if self.chance(85) { Spread::Thread } else { Spread::Block };
        let value = self.value(ty, spread);
        let operand = if self.chance(55) {
            let number = self.choose(&[0, 1, 1, 2, 3, 4, 5, 8, 15, 16, 17, 31]);
            self.setting(I64, number)
        } else {
            let spread = self.any_spread();
            let lane = self.masked(spread, 32).value;
            self.convert(&lane, I64)
        };
        let operation = self.choose(&["shuffle", "shuffle_up", "shuffle_down", "shuffle_xor"]);
        let mut result = self.binary(operation, &value, &operand);
        result.spread = if operation == "shuffle" { operand.spread.max(Spread::Warp) } else { Spread::Thread };
        // Threads return from the top of the block, so every lane below a live one is live.
        let is_full = self.plan.block_threads() % 32 == 0 && live_threads.text == "%threads";
        if is_full || operation == "shuffle_up" {
            return self.offer(result);
        }
        let thread = Value::named("%tid", I64, Spread::Thread);
        let source = match operation {
            "shuffle_down" => self.binary("add", &thread, &operand),
            "shuffle_xor" => self.binary("xor", &thread, &operand),
            _ => {
                let first = Value { spread: Spread::Warp, ..self.with_literal("and", &thread, -32) };
                self.binary("add", &first, &operand)
            }
        };
        let is_live = self.compare("ult", &source, &live_threads);
        let result = self.apply(ty, "select", &[&is_live, &result, &Value::literal(ty, 5)]);
        self.offer(result);
    }
}
