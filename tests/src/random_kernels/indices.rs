//! Indices with known bounds, in the shapes that a vectorizer tells apart: uniform, consecutive, strided and varying.

use super::builder::Generator;
use super::plan::Layout;
use super::types::{I32, I64, Spread, Type, Value};

/// An integer from zero up to, but not including, its bound.
pub struct Index {
    pub value: Value,
    pub bound: i64,
}

impl Generator {
    /// The value as the program's index type, which it is known to fit.
    fn narrowed(&mut self, name: &str, bound: i64) -> Index {
        Index { value: self.convert(&Value::named(name, I64, Spread::Thread), self.plan.index), bound }
    }

    /// The thread's index in its block.
    pub fn local_index(&mut self) -> Index {
        self.narrowed("%tid", self.plan.block_threads())
    }

    /// The thread's index in the launch.
    pub fn global_index(&mut self) -> Index {
        self.narrowed("%gid", self.plan.all_threads())
    }

    /// An operation that wraps around in neither sense, and that may say so.
    pub fn without_wrap(&mut self, operation: &str, left: &Value, right: &Value) -> Value {
        let modifier = self.choose(&["", "", ".nsw", ".nsw", ".nuw"]);
        self.binary(&format!("{operation}{modifier}"), left, right)
    }

    /// The low bits of any value. The bound is a power of two.
    pub fn masked(&mut self, spread: Spread, bound: i64) -> Index {
        let value = self.value(self.plan.index, spread);
        Index { value: self.with_literal("and", &value, bound - 1), bound }
    }

    /// A thread's id, a loop's counter, or the like.
    pub fn plain_index(&mut self, spread: Spread) -> Index {
        let known = self.function.scope.iter().filter(|visible| visible.value.spread <= spread);
        let known = known.filter_map(|visible| Some(Index { value: visible.value.clone(), bound: visible.bound? }));
        let known = self.rng.choice(Vec::from_iter(known));
        match (known, spread, self.rng.u32(..10)) {
            (Some(index), Spread::Thread, 0..3) | (Some(index), Spread::Block | Spread::Warp, 0..7) => index,
            (_, Spread::Thread, 0..6) => self.global_index(),
            (_, Spread::Thread, 6..8) => self.local_index(),
            (_, Spread::Thread, _) => {
                let axis = self.choose(&[0, 0, usize::from(self.plan.block[1] > 1)]);
                let id = self.define(I64, spread, format!("thread_id {}", ["x", "y"][axis]));
                self.narrowed(&id.text, self.plan.block[axis])
            }
            _ => self.masked(spread, 4),
        }
    }

    pub fn index(&mut self, spread: Spread) -> Index {
        if self.chance(12) {
            return self.masked(spread, 64);
        }
        let mut index = self.plain_index(spread);
        for _ in 0..self.choose(&[0, 1, 1, 1, 2]) {
            index = self.reshape(index, spread);
        }
        index
    }

    fn reshape(&mut self, index: Index, spread: Spread) -> Index {
        let Index { value, bound } = &index;
        let (ty, small, log) = (value.ty, self.rng.i64(2..=5), self.rng.i64(1..=5));
        let (value, bound) = match self.rng.u32(..10) {
            0 => {
                let distance = self.setting(ty, log);
                (self.without_wrap("add", value, &distance), bound + log)
            }
            1 if *bound < 600 => {
                let stride = self.setting(ty, small);
                (self.without_wrap("mul", value, &stride), (bound - 1) * small + 1)
            }
            1 | 2 => return self.reversed(&index),
            3 => {
                let (operation, right) =
                    self.choose(&[("lshr", log), ("ashr", log), ("sdiv", 1 << log), ("udiv", 1 << log)]);
                (self.with_literal(operation, value, right), ((bound - 1) >> log) + 1)
            }
            4 => {
                let (operation, right) =
                    self.choose(&[("and", (1 << log) - 1), ("srem", 1 << log), ("urem", 1 << log)]);
                (self.with_literal(operation, value, right), 1 << log)
            }
            5 | 6 => {
                let other = self.plain_index(spread);
                let addend = self.convert(&other.value, ty);
                (self.without_wrap("add", value, &addend), bound + other.bound - 1)
            }
            // A byte wraps around within a run of threads, and every lane's address is still good.
            7 => {
                let (byte, start) = (self.convert(value, Type::Int(8)), self.rng.i64(0..256));
                let byte = self.with_literal("add", &byte, start);
                if self.chance(50) {
                    (self.apply(ty, "zext", &[&byte]), 256)
                } else {
                    let signed = self.apply(ty, "sext", &[&byte]);
                    (self.with_literal("add", &signed, 128), 256)
                }
            }
            // An `i32` wraps around, and then wraps back.
            8 => {
                let distance = self.choose(&[1 << 31, 1 << 32]) - self.rng.i64(1..=*bound);
                let [forth, back] = [(); 2].map(|()| self.setting(I32, distance));
                let narrow = self.convert(value, I32);
                let wrapped = self.binary("add", &narrow, &forth);
                (self.binary("sub", &wrapped, &back), *bound)
            }
            _ => {
                let last = self.rng.i64(0..*bound);
                let (operation, limit) = (self.choose(&["smin", "umin"]), self.setting(ty, last));
                (self.binary(operation, value, &limit), last + 1)
            }
        };
        Index { value, bound }
    }

    pub fn reversed(&mut self, index: &Index) -> Index {
        let last = self.setting(index.value.ty, index.bound - 1);
        Index { value: self.without_wrap("sub", &last, &index.value), bound: index.bound }
    }

    /// The index of an element of the output that no other thread touches.
    pub fn owned_index(&mut self) -> Index {
        let index = self.global_index();
        let (ty, threads) = (index.value.ty, index.bound);
        let (value, bound) = match self.plan.layout {
            Layout::Consecutive => return index,
            Layout::Reversed => return self.reversed(&index),
            Layout::Interleaved(count) => {
                let first = self.without_wrap("mul", &index.value, &Value::literal(ty, count));
                let neighbour = match self.rng.i64(0..=count) {
                    fixed if fixed < count => Value::literal(ty, fixed),
                    _ => self.masked(Spread::Thread, 2).value,
                };
                (self.without_wrap("add", &first, &neighbour), threads * count)
            }
            Layout::Planar => {
                let spread = self.any_spread();
                let plane = self.masked(spread, 2).value;
                let start = self.without_wrap("mul", &plane, &Value::literal(ty, threads));
                (self.without_wrap("add", &start, &index.value), threads * 2)
            }
            Layout::Flipped(bits) => (self.with_literal("xor", &index.value, bits), threads + bits),
            Layout::Rotated(distance) => {
                let moved = self.without_wrap("add", &index.value, &Value::literal(ty, distance));
                (self.with_literal("urem", &moved, threads), threads)
            }
        };
        Index { value, bound }
    }
}
