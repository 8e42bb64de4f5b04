//! Splits a kernel at its barriers, and wraps it in loops over the block's threads (work-item loops).
//!
//! The input runs one vector of threads, or one thread, and the output runs a whole block. At a barrier, a vector saves
//! its live values in a frame of its own, records where to resume, and yields to the next vector. When all have run,
//! the loops start again.
//!
//! ```text
//! a; barrier; b    =>    repeat while some vector has paused:
//!                          for each vector:
//!                            switch frame.resume
//!                              start:  a; save what b needs; frame.resume = 1
//!                              1:      restore it; b; frame.resume = done
//! ```
//!
//! A thread that has returned therefore blocks no barrier. The function's entry block stays outside the loops. A value
//! that can be recomputed cheaply from that block and from the thread ids is not saved.

use super::prepare::promoted;
use super::slices;
use crate::legalize::atomics::plain_form;
use crate::legalize::build::{Builder, Outcome};
use crate::legalize::hidden::use_record;
use crate::legalize::plan::{Mapping, Plan, Variant};
use crate::legalize::unit::Unit;
use irc_ir::{
    Arena, Axis, Block, Body, Cfg, Edge, Exit, ExitKind, Flags, Inst, Keyword, Layout, Loc, Math, Name, Op, OrderedMap,
    Param, Scope, SideTables, ThreadQuery, Type, Types, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most instructions that are recomputed rather than save one value.
const MOST_RECOMPUTED: u32 = 8;
const DONE: u64 = u64::MAX;

pub(crate) fn make_loops(unit: &mut Unit) {
    for id in unit.cpu_kernels() {
        let mut variants = std::mem::take(&mut unit.plans[&id].variants);
        let launches = unit.known_launches(id).unwrap_or_default();
        let block =
            [3, 4, 5].map(|at| launches.first()?[at].filter(|&size| launches.iter().all(|it| it[at] == Some(size))));
        let slices = slices::count(unit, id, &variants, block[0]);
        let axes = variants.iter().map(|variant| looped_axes(unit, variant, block)).max().unwrap_or(Axis::ALL.len());
        variants.iter_mut().for_each(|variant| run_block(unit, variant, Extent { block, slices, axes }));
        unit.edit(id, |unit, builder| {
            let record = builder.body.params()[unit.records[&id]];
            match variants.is_empty() {
                true => builder.rewrite(|builder, value| use_record(unit, builder, value, record)),
                false => (builder.body[Block::ENTRY].exit, builder.body[Block::ENTRY].insts) = Default::default(),
            }
        });
        unit.plans[&id] = Plan { variants, slices, axes };
    }
}

/// The number of axes, from x on, along which a variant must loop. If a kernel has no barrier and never asks for `thread_id z`, then
/// threads that differ only in z run the same code, and the runtime can call the variant once for each z. The same then holds for y.
/// That saves compiling loops which nearly always run once. But an axis keeps its loop if it is known to have several threads.
fn looped_axes(unit: &Unit, variant: &Variant, block: [Option<u64>; 3]) -> usize {
    let body = &unit.module.functions[variant.function].body;
    let needed = |value: Value| match body[value].op {
        Op::Thread(ThreadQuery::ThreadId, axis) => axis as usize + 1,
        Op::Barrier => Axis::ALL.len(),
        _ => 1,
    };
    let least = match variant.mapping {
        Mapping::Linear => Axis::ALL.len(),
        _ if variant.rows > 1 => 2,
        _ => 1,
    };
    let known = block.iter().rposition(|size| size.is_some_and(|size| size > 1)).map_or(1, |axis| axis + 1);
    body.insts().map(needed).fold(least.max(known), usize::max)
}

/// The threads that one call of a variant runs.
#[derive(Clone, Copy)]
struct Extent {
    /// The sizes of a block that are the same in every launch.
    block: [Option<u64>; 3],
    slices: u64,
    axes: usize,
}

/// A barrier, with the block that ends at it and the block that resumes after it.
#[derive(Clone, Copy)]
struct Pause {
    before: Block,
    after: Block,
}

fn run_block(unit: &mut Unit, variant: &mut Variant, extent: Extent) {
    let id = variant.function;
    let mut builder = Builder::new(std::mem::take(&mut unit.module.functions[id].body));
    let (record, mut pauses) = (builder.body.params()[unit.records[&id]], Vec::new());
    builder.rewrite(|builder, value| match builder.body[value].op {
        Op::Barrier => {
            pauses.push(Pause { before: builder.block, after: builder.new_block() });
            builder.enter(pauses[pauses.len() - 1].after, &[]);
            Outcome::Remove
        }
        _ => make_plain(builder, value),
    });
    let frames = builder.body.add_param(Block::ENTRY, Type::PTR, unit.module.names.intern("frames"));
    unit.module.functions[id].signature.params.push(Param::from(Type::PTR));
    let mut frame =
        Frame { types: &unit.module.types, layout: Layout { size: 0, align: 8 }, offsets: OrderedMap::default() };
    let (blocks, start) =
        (builder.body.blocks.keys().skip(1).collect(), builder.body[Block::ENTRY].exit.edges[0].clone());
    Loops { variant: *variant, extent, record, frames, blocks, start }.write(&mut builder, &mut frame, &pauses);
    variant.frame = frame.layout;
    unit.module.functions[id].body = promoted(&unit.module, builder);
}

/// Makes an atomic on the block's own memory an ordinary access. No other core sees that memory, and the block's
/// threads take turns.
fn make_plain(builder: &mut Builder, value: Value) -> Outcome {
    match builder.body[value].op.ordering() {
        Some((_, Scope::Block)) => plain_form(builder, value).map_or(Outcome::Remove, Outcome::Replace),
        _ => Outcome::Keep,
    }
}

/// The memory that one vector has to itself for as long as its block runs.
struct Frame<'t> {
    types: &'t Types,
    layout: Layout,
    offsets: OrderedMap<Value, u64>,
}

impl Frame<'_> {
    fn reserve(&mut self, Layout { size, align }: Layout) -> u64 {
        let offset = self.layout.size.next_multiple_of(align.into());
        self.layout = Layout { size: offset + size.max(1), align: self.layout.align.max(align) };
        offset
    }

    /// Reserves the place in the frame where a value is saved. A vector is aligned so that it does not straddle cache
    /// lines.
    fn place(&mut self, value: Value, ty: Type) -> u64 {
        let layout = self.types.layout(ty);
        let align = if ty.is_vector() { layout.size.min(64) as u32 } else { layout.align };
        self.offsets.get(&value).copied().unwrap_or_else(|| {
            let offset = self.reserve(Layout { align, ..layout });
            *self.offsets.entry(value).or_insert(offset)
        })
    }
}

/// The loops over a block's vectors.
struct Loops {
    variant: Variant,
    extent: Extent,
    record: Value,
    frames: Value,
    /// The function's original blocks, and the block in which a thread starts.
    blocks: Vec<Block>,
    start: Edge,
}

impl Loops {
    fn write(&self, b: &mut Builder, frame: &mut Frame, pauses: &[Pause]) {
        let (live, homes) = (live_across(&b.body, pauses), b.body.homes());
        let costs = recomputation_costs(&b.body);
        let changed: Vec<_> = blocks_before(&b.body, pauses);
        let originals = b.body.clone();
        let mut variables = OrderedMap::default();
        for &value in live.iter().flatten() {
            variables.entry(value).or_insert_with(|| b.slot(b.ty(value)));
        }
        b.demote(&variables);
        (b.block, b.loc) = (Block::ENTRY, Loc::NONE);
        let (sizes, [zero, one]) = (self.sizes(b), [0, 1].map(|number| b.int(number)));
        let (current, has_paused) = (b.slot(Type::PTR), b.slot(Type::BOOL));
        let ([no, yes], (round, is_first)) =
            ([0, 1].map(|truth| b.constant(Type::BOOL, truth)), b.block_with([Type::BOOL]));
        b.enter(round, &[yes]);
        b.store(current, self.frames);
        b.store(has_paused, no);
        let open_loop = |_| {
            let (head, id) = b.block_with([Type::I64]);
            b.enter(head, &[zero]);
            (head, id[0])
        };
        // The loop along x is the innermost, and comes first.
        let mut heads = Vec::from_iter((0..self.extent.axes).map(open_loop));
        heads.reverse();
        let (own, dispatch, next) = (b.load(Type::PTR, current), b.block, b.new_block());
        let resume = (!pauses.is_empty()).then(|| frame.reserve(Layout { size: 8, align: 8 }));
        let begin = b.new_block();
        self.place_slots(b, frame, resume.map(|_| own), dispatch, begin);
        b.block = begin;
        b.end(Exit::jump(self.start.clone(), Loc::NONE));
        let mut cases = Vec::new();
        for ((number, pause), (live, changed)) in (1..).zip(pauses).zip(live.iter().zip(changed)) {
            let is_saved = |value: &&Value| costs[**value] > MOST_RECOMPUTED;
            b.block = pause.before;
            for &value in live.iter().filter(is_saved).filter(|&&value| changed.contains(&homes[value])) {
                let (saved, place) =
                    (b.load(b.ty(value), variables[&value]), b.inside(own, frame.place(value, b.ty(value))));
                b.store(place, saved);
            }
            let state = b.int(number);
            b.store(own, state);
            b.store(has_paused, yes);
            b.jump(next, &[]);
            b.block = b.new_block();
            cases.push((number.into(), b.block.into()));
            let mut known = FxHashMap::default();
            for value in live {
                let restored = if is_saved(&value) {
                    let place = b.inside(own, frame.place(*value, b.ty(*value)));
                    b.load(b.ty(*value), place)
                } else {
                    recompute(b, &originals, &costs, *value, &mut known)
                };
                b.store(variables[value], restored);
            }
            b.jump(pause.after, &[]);
        }
        for &block in &self.blocks {
            if b.body[block].exit.kind == ExitKind::Return {
                (b.block, b.loc) = (block, b.body[block].exit.loc);
                let done = b.int(DONE);
                resume.into_iter().for_each(|_| b.store(own, done));
                b.jump(next, &[]);
            }
        }
        (b.block, b.loc) = (dispatch, Loc::NONE);
        if resume.is_some() {
            b.leave_if(is_first[0], begin);
            let state = b.load(Type::I64, own);
            b.end(Exit::switch(state, next.into(), cases, Loc::NONE));
        } else {
            b.jump(begin, &[]);
        }
        b.block = next;
        frame.layout.size = frame.layout.size.next_multiple_of(frame.layout.align.into());
        let following = b.inside(own, frame.layout.size);
        b.store(current, following);
        let [width, rows] = [self.variant.width, self.variant.rows].map(|step| b.int(step.into()));
        for (&(head, id), (size, step)) in heads.iter().zip(sizes.into_iter().zip([width, rows, one])) {
            let following = b.flagged(Op::Math(Math::Add), Flags::NSW | Flags::NUW, Type::I64, &[id, step]);
            let more = b.math(Math::Ult, &[following, size]);
            b.leave_if(more, Edge::new(head, &[following]));
        }
        if resume.is_some() {
            let again = b.load(Type::BOOL, has_paused);
            b.leave_if(again, Edge::new(round, &[no]));
        }
        b.end(Exit::ret(None, Loc::NONE));
        let [x, y, z] = [0, 1, 2].map(|axis| heads.get(axis).map_or(zero, |head| head.1));
        b.block = dispatch;
        let x = self.past_earlier_slices(b, x);
        self.answer_queries(b, [x, y, z]);
    }

    /// The id along x of the thread that has this position in the current slice.
    fn past_earlier_slices(&self, b: &mut Builder, position: Value) -> Value {
        if self.extent.slices == 1 {
            return position;
        }
        let inner = std::mem::replace(&mut b.block, Block::ENTRY);
        let slice = b.read_query(self.record, ThreadQuery::ThreadId, Axis::X);
        // The mask changes nothing, but tells LLVM that ids are small.
        let slice = b.math_with(Math::And, slice, self.extent.slices.next_power_of_two() - 1);
        let first = b.math_with(Math::Mul, slice, slices::WIDTH);
        b.block = inner;
        b.math(Math::Add, &[first, position])
    }

    /// The loops' trip counts along x, y and z.
    fn sizes(&self, b: &mut Builder) -> [Value; 3] {
        let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| match self.extent.block[axis as usize] {
            _ if axis as usize >= self.extent.axes => b.int(1),
            Some(size) => b.int(if axis == Axis::X { size / self.extent.slices } else { size }),
            None => b.read_query(self.record, ThreadQuery::BlockDim, axis),
        });
        if self.variant.mapping != Mapping::Linear {
            return [x, y, z];
        }
        let plane = b.math(Math::Mul, &[x, y]);
        [b.math(Math::Mul, &[plane, z]), b.int(1), b.int(1)]
    }

    /// Allocates a thread's stack slots. They are cleared for each thread, and lie in its frame if the kernel has a
    /// barrier.
    fn place_slots(&self, b: &mut Builder, frame: &mut Frame, own: Option<Value>, dispatch: Block, begin: Block) {
        for value in self.blocks.iter().flat_map(|&block| b.body[block].insts.clone()).collect::<Vec<_>>() {
            let Op::Alloca(ty, align) = b.body[value].op else { continue };
            let natural = frame.types.layout(ty);
            b.block = dispatch;
            let place = match own {
                Some(own) => b.inside(own, frame.reserve(Layout { align: natural.align.max(align), ..natural })),
                None => b.aligned_slot(ty, align),
            };
            if !b.body[value].flags.contains(Flags::UNINIT) {
                b.block = begin;
                b.clear(place, natural.size);
            }
            b.replace(value, place);
        }
    }

    /// Replaces thread ids by the loop counters, and the other queries by loads from the block's record.
    fn answer_queries(&self, b: &mut Builder, ids: [Value; 3]) {
        let mut known = FxHashMap::default();
        b.block = Block::ENTRY;
        for value in b.body.insts().collect::<Vec<_>>() {
            if let Op::Thread(query, axis) = b.body[value].op {
                let read = || {
                    if query == ThreadQuery::ThreadId {
                        ids[axis as usize]
                    } else {
                        b.read_query(self.record, query, axis)
                    }
                };
                let answer = *known.entry((query, axis)).or_insert_with(read);
                b.replace(value, answer);
            }
        }
    }
}

/// The values that are live across each barrier. Those of the entry block, and the addresses of slots, stay valid and
/// are left out.
fn live_across(body: &Body, pauses: &[Pause]) -> Vec<Vec<Value>> {
    let mut live = vec![Vec::new(); pauses.len()];
    if pauses.is_empty() {
        return live;
    }
    let (cfg, homes, mut users) = (Cfg::new(body), body.homes(), OrderedMap::<Value, Vec<Block>>::default());
    body.for_each_use(|block, value| {
        if ![block, Block::ENTRY].contains(&homes[value]) && !matches!(body[value].op, Op::Alloca(..)) {
            users.entry(value).or_default().push(block);
        }
    });
    let (mut resumed, mut seen) = (body.blocks.table(None), body.blocks.table(None));
    pauses.iter().enumerate().for_each(|(number, pause)| resumed[pause.after] = Some(number));
    for (value, mut pending) in users {
        while let Some(block) = pending.pop() {
            if block != homes[value] && seen[block].replace(value) != Some(value) {
                resumed[block].into_iter().for_each(|number: usize| live[number].push(value));
                pending.extend(cfg.incoming(block).iter().map(|edge| edge.from));
            }
        }
    }
    live
}

/// For each barrier, the blocks that may have run since the previous barrier. A value that they do not define has been
/// saved already.
fn blocks_before(body: &Body, pauses: &[Pause]) -> Vec<FxHashSet<Block>> {
    let (cfg, resumed): (_, FxHashSet<Block>) = (Cfg::new(body), pauses.iter().map(|pause| pause.after).collect());
    let search = |pause: &Pause| {
        let (mut found, mut pending) = (FxHashSet::default(), vec![pause.before]);
        while let Some(block) = pending.pop() {
            if found.insert(block) && !resumed.contains(&block) {
                pending.extend(cfg.incoming(block).iter().map(|edge| edge.from));
            }
        }
        found
    };
    pauses.iter().map(search).collect()
}

/// How many instructions it takes to compute each value again. Values that need nothing cost zero.
fn recomputation_costs(body: &Body) -> Arena<Value, u32> {
    let homes = body.homes();
    let is_free = |value: Value| homes[value] == Block::ENTRY || matches!(body[value].op, Op::Alloca(..));
    let mut costs: Arena<Value, u32> =
        body.values.keys().map(|value| if is_free(value) { 0 } else { u32::MAX }).collect();
    for block in Cfg::reverse_postorder(body) {
        for &value in body[block].insts.iter().filter(|&&value| !is_free(value)) {
            let inst = &body[value];
            // The back end may use `contract` or `reassoc` in one place and not in another, so recomputing it could give
            // another value.
            let is_cheap = inst.op.math().is_none_or(|math| !math.is_in_library());
            if (inst.op.is_pure() && is_cheap && !inst.flags.intersects(Flags::INEXACT))
                || matches!(inst.op, Op::Thread(..))
            {
                costs[value] = inst.args.iter().fold(1, |sum, &arg| costs[arg].saturating_add(sum));
            }
        }
    }
    costs
}

fn recompute(
    b: &mut Builder,
    originals: &Body,
    costs: &Arena<Value, u32>,
    value: Value,
    known: &mut FxHashMap<Value, Value>,
) -> Value {
    if let Some(known) = known.get(&value).copied().or((costs[value] == 0).then_some(value)) {
        return known;
    }
    let args = originals[value].args.iter().map(|&arg| recompute(b, originals, costs, arg, known)).collect();
    let copy = b.body.add(Inst { args, ..originals[value] }, Name::NONE);
    b.place(copy);
    *known.entry(value).or_insert(copy)
}
