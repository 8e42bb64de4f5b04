//! Lays out a function's frame, which holds the references that are live across its safepoints.
//!
//! A value is stored in the frame where it is defined. Before each safepoint the function stores one word, which says which of the
//! frame's first 64 runs are live. Any further ones start as null and are always live.

use super::barriers::Barriers;
use super::layouts::{Run, runs_of};
use super::survey::FRAME_ALIGN;
use crate::reserved::calls_returning_twice;
use irc_ir::{Arena, Block, Body, Cfg, Module, Op, OrderedMap, SideTables, Type, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

const MASK_BITS: usize = 64;
/// Liveness may visit so many blocks for each block and instruction. The values that are left then count as always live.
const STEPS: usize = 64;

#[derive(Default)]
pub(super) struct Frame {
    pub size: u64,
    pub runs: Vec<Run>,
    /// The offset of each value.
    pub values: FxHashMap<Value, u64>,
    /// The offset of each stack slot that moves into the frame.
    pub slots: OrderedMap<Value, u64>,
    /// The data from this offset on is always live.
    pub always_live: u64,
    /// The live runs at each safepoint.
    pub masks: FxHashMap<Value, u64>,
}

/// A place in the frame for one value at a time.
struct Home {
    ty: Type,
    offset: u64,
    bits: u64,
    /// The position after which it is free.
    end: usize,
}

/// The positions at which a value is needed, with the position of its definition before all of them.
struct Life {
    start: usize,
    ranges: Vec<Range<usize>>,
}

impl Frame {
    /// `is_tracked` says which values may refer to the heap. The error is a value whose type has too many runs.
    pub fn new(
        module: &Module,
        body: &Body,
        barriers: &Barriers,
        safepoints: &[Value],
        is_tracked: impl Fn(Value) -> bool,
    ) -> Result<Self, Value> {
        let (mut frame, mut liveness) = (Self::default(), Liveness::new(body, barriers, is_tracked));
        let positions = Vec::from_iter(safepoints.iter().map(|&value| liveness.positions[value]));
        let crossed = |range: &Range<usize>| {
            positions.partition_point(|&at| at < range.start)..positions.partition_point(|&at| at < range.end)
        };
        // After a `longjmp`, values come to life again on a path that the graph does not have.
        let is_exact = !calls_returning_twice(module, body);
        let (mut masks, mut homes, mut always) = (vec![0; safepoints.len()], Vec::<Home>::new(), Vec::new());
        let mut values = Vec::from_iter(liveness.uses.keys().copied());
        values.sort_by_key(|&value| liveness.positions[value]);
        for value in values {
            let Some(life) = liveness.of(value).filter(|_| is_exact) else {
                always.push(value);
                continue;
            };
            if life.ranges.iter().all(|range| crossed(range).is_empty()) {
                continue;
            }
            let ty = if module.types.is_reference(body.ty(value)) { Type::PTR } else { body.ty(value) };
            let runs = runs_of(&module.types, body.ty(value)).ok_or(value)?;
            let at = match homes.iter().position(|home| home.ty == ty && home.end <= life.start) {
                Some(free) => free,
                None if frame.runs.len() + runs.len() <= MASK_BITS => {
                    let bits = (u64::MAX >> (MASK_BITS - runs.len())) << frame.runs.len();
                    homes.push(Home { ty, offset: frame.append(module, ty, &runs), bits, end: 0 });
                    homes.len() - 1
                }
                None => {
                    always.push(value);
                    continue;
                }
            };
            homes[at].end = life.ranges.iter().map(|range| range.end).fold(life.start, usize::max);
            life.ranges.iter().flat_map(crossed).for_each(|safepoint| masks[safepoint] |= homes[at].bits);
            frame.values.insert(value, homes[at].offset);
        }
        let others = u64::MAX.checked_shl(frame.runs.len() as u32).unwrap_or(0);
        frame.masks = safepoints.iter().zip(masks).map(|(&value, mask)| (value, mask | others)).collect();
        frame.always_live = frame.size;
        for value in always {
            let offset = frame.append(module, body.ty(value), &runs_of(&module.types, body.ty(value)).ok_or(value)?);
            frame.values.insert(value, offset);
        }
        for &slot in &barriers.slots {
            let Op::Alloca(ty, align) = body[slot].op else { continue };
            frame.size = frame.size.next_multiple_of(align.max(1).into());
            let offset = frame.append(module, ty, &runs_of(&module.types, ty).ok_or(slot)?);
            frame.slots.insert(slot, offset);
        }
        Ok(frame)
    }

    fn append(&mut self, module: &Module, ty: Type, runs: &[Run]) -> u64 {
        let layout = module.types.layout(ty);
        let offset = self.size.next_multiple_of(layout.align.min(FRAME_ALIGN).into());
        self.size = offset + layout.size;
        self.runs.extend(runs.iter().map(|run| run.moved(offset)));
        offset
    }
}

/// Liveness by a walk back from each use. Positions number the parameters, instructions and exits of a compact body in order.
struct Liveness {
    cfg: Cfg,
    homes: Arena<Value, Block>,
    positions: Arena<Value, usize>,
    extents: Arena<Block, Range<usize>>,
    /// Each use, with the first position at which it no longer needs the value.
    uses: OrderedMap<Value, Vec<(Block, usize)>>,
    steps_left: usize,
}

impl Liveness {
    fn new(body: &Body, barriers: &Barriers, is_tracked: impl Fn(Value) -> bool) -> Self {
        let (mut positions, mut extents) = (body.values.table(0), body.blocks.table(0..0));
        let (mut uses, mut next) = (OrderedMap::<Value, Vec<_>>::default(), 0);
        for (block, data) in body.blocks.iter() {
            let start = next;
            data.params.iter().for_each(|&param| positions[param] = start);
            // An object must outlive each use of an address in it. A callee looks after its own arguments.
            let mut add = |operand: Value, at: usize, is_needed_during: bool| {
                let base = barriers.bases[operand];
                if is_tracked(base) {
                    uses.entry(base).or_default().push((block, at + usize::from(is_needed_during || base != operand)));
                }
            };
            for (at, &value) in (start + 1..).zip(&data.insts) {
                positions[value] = at;
                body[value].args.iter().for_each(|&arg| add(arg, at, body[value].op == Op::New));
            }
            next = start + data.insts.len() + 2;
            data.exit.uses().for_each(|value| add(value, next - 1, false));
            extents[block] = start..next;
        }
        Self { cfg: Cfg::new(body), homes: body.homes(), positions, extents, uses, steps_left: STEPS * next }
    }

    /// Gives `None` once the steps have run out.
    fn of(&mut self, value: Value) -> Option<Life> {
        let (home, start) = (self.homes[value], self.positions[value]);
        let (mut ends, mut pending) = (OrderedMap::<Block, usize>::default(), self.uses[&value].clone());
        while let Some((block, end)) = pending.pop() {
            if block != home && !ends.contains_key(&block) {
                let incoming = self.cfg.incoming(block);
                self.steps_left = self.steps_left.checked_sub(incoming.len())?;
                pending.extend(incoming.iter().map(|edge| (edge.from, self.extents[edge.from].end)));
            }
            ends.entry(block).and_modify(|known| *known = end.max(*known)).or_insert(end);
        }
        let range = |(block, end)| if block == home { start + 1..end } else { self.extents[block].start..end };
        Some(Life { start, ranges: ends.into_iter().map(range).collect() })
    }
}
