//! Barriers, and the tile through which the threads of a block talk. It has one element for each thread.

use super::builder::Generator;
use super::indices::Index;
use super::memory::Buffer;
use super::plan::Feature;
use super::types::{I32, I64, Spread, Type, Value};

/// What threads may do to the tile between two barriers, so that they cannot race.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Each reads and writes its own element.
    Owned,
    /// Each reads any element.
    Reading,
    /// Each applies the program's atomic operation to any element.
    Accumulating,
}

impl Generator {
    /// Places the tile and writes all of it, before any thread can return.
    pub fn create_tile(&mut self) {
        let (element, threads) = (self.plan.tile_element, self.plan.block_threads());
        let address = match self.rng.u32(..5) {
            0 | 1 => {
                self.item(format!("shared global @tile: [{element}; {threads}]"));
                "offset @tile, i8, 0".into()
            }
            2 | 3 => {
                self.shared_bytes = threads * i64::from(element.bits() / 8);
                "dynamic_shared".into()
            }
            _ => {
                self.reserve(Buffer::Tiles, self.plan.all_threads());
                let start = self.define(I64, Spread::Block, "mul %block, %threads".into());
                format!("offset %tiles, {element}, {start}")
            }
        };
        self.line(format!("%tile: ptr = {address}"));
        self.write_tile();
    }

    /// The phase changes only where the whole block is, so the whole block is here to change it back.
    pub fn enter_phase(&mut self, phase: Phase) {
        if phase != self.phase {
            self.barrier(phase);
        }
    }

    fn barrier(&mut self, next: Phase) {
        assert!(self.control == Spread::Block, "a barrier would stand where threads have diverged");
        self.line("barrier".into());
        self.phase = next;
    }

    /// Passes a barrier, and uses the tile after it.
    pub fn next_phase(&mut self) {
        let accumulates = self.plan.has(Feature::Atomics) && self.plan.tile_element.is_int() && self.chance(50);
        let next = match self.phase {
            Phase::Owned | Phase::Reading if accumulates => Phase::Accumulating,
            Phase::Reading => Phase::Owned,
            Phase::Owned | Phase::Accumulating => Phase::Reading,
        };
        self.barrier(next);
        self.access_tile();
    }

    fn tile_element(&mut self, index: &Value) -> Value {
        self.offset("%tile", self.plan.tile_element, index)
    }

    fn own_tile_element(&mut self) -> Value {
        let index = self.local_index();
        let index = if self.plan.tile_is_reversed { self.reversed(&index) } else { index };
        self.tile_element(&index.value)
    }

    fn any_tile_element(&mut self) -> Value {
        let spread = if self.chance(70) { Spread::Thread } else { self.any_spread() };
        let (Index { mut value, bound }, threads) = (self.index(spread), self.plan.block_threads());
        if bound > threads {
            value = self.with_literal("urem", &value, threads);
        }
        self.tile_element(&value)
    }

    fn write_tile(&mut self) {
        let (address, value) = (self.own_tile_element(), self.value(self.plan.tile_element, Spread::Thread));
        self.line(format!("store {address}, {value}"));
    }

    pub fn read_tile(&mut self) {
        let address = self.any_tile_element();
        let value = self.load_constant(self.plan.tile_element, &address);
        self.offer(value);
    }

    pub fn access_tile(&mut self) {
        let reads_own = self.chance(20);
        match self.phase {
            Phase::Owned if reads_own => {
                let address = self.own_tile_element();
                let value = self.load(self.plan.tile_element, &address);
                self.offer(value);
            }
            Phase::Owned => self.write_tile(),
            Phase::Reading => self.read_tile(),
            Phase::Accumulating => {
                let address = self.any_tile_element();
                self.accumulate(self.plan.tile_element, &address);
            }
        }
    }

    /// A tree reduction, in which half as many threads work after each barrier.
    pub fn reduce_tile(&mut self) {
        let (element, threads) = (self.plan.tile_element, self.plan.block_threads());
        let (head, exit, thread) = (self.name("halve"), self.name("reduced"), self.local_index().value);
        let first = self.setting(thread.ty, 1 << threads.ilog2());
        let (step, sum) = (self.fresh(thread.ty, Spread::Block), self.fresh(I32, Spread::Thread));
        self.barrier(Phase::Reading);
        self.line(format!("jump {head}({first}, {})", self.function.sum));
        self.block(&head, &[&step, &sum]);
        self.function.sum = sum;
        let partner = self.without_wrap("add", &thread, &step);
        let (is_low, exists) = (self.compare("slt", &thread, &step), self.compare_with("slt", &partner, threads));
        let works = self.binary("and", &is_low, &exists);
        self.only_if(&works, |this| {
            let [own, other] = [&thread, &partner].map(|index| this.tile_element(index));
            let mut value = this.load(element, &other);
            if element != Type::Record {
                let old = this.load(element, &own);
                value = this.combine(&old, &value);
            }
            this.line(format!("store {own}, {value}"));
        });
        self.barrier(Phase::Reading);
        let half = self.with_literal("lshr", &step, 1);
        let goes_on = self.compare_with("ne", &half, 0);
        self.line(format!("br {goes_on}, {head}({half}, {}), {exit}", self.function.sum));
        self.block(&exit, &[]);
        self.read_tile();
    }
}
