//! Reads [row walks](super::row_walks) in transposed tiles, in place of a gather in each iteration.
//!
//! A cache line's worth of each lane's row is loaded at once. Transposed, that is a vector for each of the next iterations, and
//! those wait in a stack slot. When fewer iterations are left than a tile serves, the load is a gather again. So a tile is
//! always used up when its loop ends.
//!
//! ```text
//! lane 0:  a0 a1 a2 a3           iteration k:      a0 b0 c0 d0
//! lane 1:  b0 b1 b2 b3     =>    iteration k + 1:  a1 b1 c1 d1
//! lane 2:  c0 c1 c2 c3           iteration k + 2:  a2 b2 c2 d2
//! lane 3:  d0 d1 d2 d3           iteration k + 3:  a3 b3 c3 d3
//! ```

use super::row_walks::RowWalk;
use super::state::{Variable, Vectorizer};
use super::values::lane_type;
use crate::legalize::build::Builder;
use irc_ir::{Edge, Math, Op, Type, Value};

/// The most loads of one kernel that are tiled. Each takes a few hundred instructions.
const MOST_TILED: usize = 8;
/// How much of each row a tile holds, which is one cache line. Rows often map to the same cache set, so a line that was only half
/// read could be evicted before its other half is needed.
pub(super) const ROW_BYTES: u64 = 64;
/// A shuffle within a part of a register that is this wide is cheap on every processor.
const GRANULE_BYTES: u32 = 16;

impl Vectorizer<'_> {
    /// Keeps the walks that tiles are faster for. Narrow elements would take too many shuffles.
    pub(super) fn choose_tiles(&mut self, walks: Vec<(Value, RowWalk)>) {
        let pays = |&(load, walk): &(Value, RowWalk)| {
            let size = lane_type(self.source.ty(load)).map_or(0, |lane| self.unit.module.types.size(lane));
            size >= 4
                && self.source.as_bits(walk.bound).is_none_or(|bound| bound >= ROW_BYTES / size)
                && self.is_gather(load)
        };
        self.tiled = walks.into_iter().filter(pays).take(MOST_TILED).collect();
    }

    /// Gives `None` unless the load is to be tiled, and all lanes are active. `gather` writes it in the usual way.
    pub(super) fn tiled_load(&mut self, load: Value, gather: impl FnOnce(&mut Self) -> Value) -> Option<Value> {
        let walk = *self.tiled.get(&load).filter(|_| self.mask.is_none())?;
        let ty = self.vector_type(self.source.ty(load));
        let size = self.unit.module.types.size(ty.lane());
        let register = Type::vector(ty.lane(), self.unit.split.processor.vector_bits / 8 / size as u32)?;
        let (depth, tile) = (ROW_BYTES / size, self.b.aligned_slot(self.tile, ROW_BYTES as u32));
        let ((join, result), (take, unread)) = (self.b.block_with([ty]), self.b.block_with([Type::I64]));
        let variable = self.variable(Variable::Unread(load));
        let left = self.b.load(Type::I64, variable);
        let has_some = self.b.math_with(Math::Ne, left, 0);
        self.b.leave_if(has_some, Edge::new(take, &[left]));

        let (counter, bound) = (self.held(walk.counter), self.held(walk.bound));
        let is_before = self.b.math(walk.order, &[counter, bound]);
        let distance = self.b.math(Math::Sub, &[bound, counter]);
        let is_far = self.b.math_with(Math::Uge, distance, depth - 1 + walk.lead);
        let lasts = self.b.math(Math::And, &[is_before, is_far]);
        self.divert_if(lasts, |it| {
            it.fill(tile, load, register, depth);
            let all = it.b.int(depth);
            it.b.jump(take, &[all]);
        });
        let gathered = gather(self);
        self.b.jump(join, &[gathered]);

        self.b.block = take;
        let fewer = self.b.math_with(Math::Sub, unread[0], 1);
        self.b.store(variable, fewer);
        let address = self.b.offset(tile, ty, fewer);
        let taken = self.b.load(ty, address);
        self.b.enter(join, &[taken]);
        Some(result[0])
    }

    /// Fills a tile, in squares that are one register wide. The vector of the last iteration comes first, so that the number
    /// of unread ones is an index.
    fn fill(&mut self, tile: Value, load: Value, register: Type, depth: u64) {
        let (inst, side) = (&self.source[load], u64::from(register.lanes()));
        let (groups, size) = (u64::from(self.width) / side, self.unit.module.types.size(register.lane()) as u32);
        for group in 0..groups {
            let start = |lane: u64| {
                let lane = self.b.int(group * side + lane);
                self.lane_of(inst.args[0], lane)
            };
            let starts: Vec<Value> = (0..side).map(start).collect();
            self.b.repeat(depth / side, |b, square| {
                let read = |&start: &Value| {
                    let address = b.offset(start, register, square);
                    b.flagged(Op::Load, inst.flags, register, &[address])
                };
                let rows = starts.iter().map(read).collect();
                let skipped = b.math_with(Math::Mul, square, (side * groups).wrapping_neg());
                for (position, column) in (0..).zip(transpose(b, rows, GRANULE_BYTES / size)) {
                    let index = b.math_with(Math::Add, skipped, (depth - 1 - position) * groups + group);
                    let address = b.offset(tile, register, index);
                    b.store(address, column);
                }
            });
        }
    }
}

/// Transposes a square. It first exchanges whole granules, which have `granule` lanes, and then interleaves lanes within them.
fn transpose(b: &mut Builder, mut rows: Vec<Value>, granule: u32) -> Vec<Value> {
    let (side, half) = (rows.len() as u32, granule / 2);
    for bit in (granule.ilog2()..side.ilog2()).map(|stage| 1 << stage) {
        let exchanged = |row: u32| {
            let sources = [row & !bit, row | bit].map(|at| rows[at as usize]);
            shuffle(b, sources, |lane| (lane & bit != 0, lane & !bit | row & bit))
        };
        rows = (0..side).map(exchanged).collect();
    }
    for _ in 0..granule.ilog2() {
        let interleaved = |row: u32| {
            let first = row - row % granule + row % granule / 2;
            let sources = [first, first + half].map(|at| rows[at as usize]);
            shuffle(b, sources, |lane| (lane % 2 == 1, lane - lane % granule + row % 2 * half + lane % granule / 2))
        };
        rows = (0..side).map(interleaved).collect();
    }
    rows
}

/// Picks lanes from two vectors. `source` says whether a lane of the result comes from the second, and from which lane. The
/// emitter makes one shuffle of this.
fn shuffle(b: &mut Builder, vectors: [Value; 2], source: impl Fn(u32) -> (bool, u32)) -> Value {
    let ty = b.ty(vectors[0]);
    let order = b.lanes(ty.with_lane(Type::I32), |lane| source(lane).1.into());
    let is_second = b.lanes(ty.with_lane(Type::BOOL), |lane| source(lane).0.into());
    let [first, second] = vectors.map(|vector| b.inst(Op::Permute, ty, &[vector, order]));
    b.select(is_second, second, first)
}
