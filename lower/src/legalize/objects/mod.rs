//! Allocates each `new` object, and adds what the collector needs to free those that escape.
//!
//! An object that does not escape gets a stack slot. If it is too large for that, it gets memory from the C library, which is freed
//! when its function returns. Any other comes from the heap. A function then keeps the references that it needs after a collection
//! in a [frame], and has a [barrier](barriers) where it stores one.
//!
//! ```text
//! %a = call @f()          %a = call @f()
//! %b = new %a       =>    store %frame, %a                (a root, since `new` may collect)
//! set %c, next, %b        %b = call @irc.new(@layout, %mutator)
//!                         set %b, field, %a
//!                         call @irc.write(%c, %b)         (pins or marks %b if %c is so)
//!                         set %c, next, %b
//! ```

mod access;
mod barriers;
mod entries;
mod exits;
mod frame;
mod layouts;
mod report;
mod survey;

pub(super) use entries::pin_results;
pub(super) use exits::{free_at_exits, owners};

use super::Unit;
use super::build::{Builder, Outcome};
use crate::Collection;
use crate::device::Needs;
use barriers::{Barrier, Barriers};
use frame::Frame;
use irc_ir::{
    Axis, Block, ExitKind, Flags, FuncId, Inst, Keyword, Layout, Math, Name, Op, Side, Symbol, ThreadQuery, Type,
    Types, Value,
};
use survey::{Duty, FRAME_ALIGN, Survey};

/// The most stack that the objects of one host function may take, and the lower limit for a recursive function.
const MOST_BYTES: u64 = 16 << 10;
const MOST_BYTES_IN_RECURSION: u64 = 1 << 10;
/// The offsets in an `irc.Frame`.
const FRAME_LIVE: u64 = 16;
const FRAME_DATA: u64 = 48;

pub(super) fn allocate(unit: &mut Unit) {
    let survey = Survey::new(unit);
    let find = |(&id, &side): (&FuncId, &Side)| {
        (id, side, (survey.duty(side) > Duty::None).then(|| barriers::find(unit, &survey, id, side)))
    };
    let functions = Vec::from_iter(unit.functions.iter().map(find));
    unit.pins_results = survey.duty(Side::Host) > Duty::None;
    for (id, side, barriers) in functions {
        let frame = barriers.as_ref().and_then(|barriers| plan_frame(unit, &survey, id, side, barriers));
        let has_barriers = barriers.as_ref().is_some_and(|it| !it.before.is_empty() || !it.exits.is_empty());
        let adds_roots = unit.module.is_main(id) && !survey.roots.is_empty();
        let collects = unit.module.functions[id].kernel && survey.duty(Side::Device) == Duty::Full;
        if frame.is_some() || has_barriers || adds_roots || collects || survey.local.contains_key(&id) {
            let room = room_on_stack(unit, id);
            unit.edit(id, |unit, b| {
                let mut function = Allocator { unit, survey: &survey, id, side, room, frame: None, mutator: None };
                barriers.iter().flat_map(|it| &it.exits).for_each(|&block| function.pin_operand(b, block));
                function.prologue(b, frame, adds_roots, collects);
                function.body(b, barriers.as_ref());
            });
        }
    }
}

fn plan_frame(unit: &mut Unit, survey: &Survey, id: FuncId, side: Side, barriers: &Barriers) -> Option<Frame> {
    (side == Side::Host && survey.duty(side) == Duty::Full).then_some(())?;
    let (module, body) = (&unit.module, &unit.module.functions[id].body);
    let safepoints = Vec::from_iter(body.insts().filter(|&value| survey.is_safepoint(unit, id, body, value)));
    safepoints.first()?;
    let is_local = |value| survey.local.get(&id).is_some_and(|local| local.contains(&value));
    let is_tracked =
        |value| module.types.holds_reference(body.ty(value)) && !body[value].op.is_constant() && !is_local(value);
    match Frame::new(module, body, barriers, &safepoints, is_tracked).map_err(|it| (body.ty(it), body[it].loc)) {
        Ok(frame) => (frame.size > 0).then_some(frame),
        Err((ty, loc)) => (report::refuse(unit, ty, loc), None).1,
    }
}

fn room_on_stack(unit: &Unit, id: FuncId) -> u64 {
    // A throw abandons the threads that wait at a barrier or share its vector, so such threads could not free their
    // memory.
    let may_be_abandoned = unit.module.functions[id].kernel || unit.needs(id).contains(Needs::WAITS);
    match unit.target.is_host() && !may_be_abandoned {
        true if unit.split.graph.is_recursive(id) => MOST_BYTES_IN_RECURSION,
        true => MOST_BYTES,
        false => u64::MAX,
    }
}

/// Rewrites one function.
struct Allocator<'a, 's> {
    unit: &'a mut Unit<'s>,
    survey: &'a Survey,
    id: FuncId,
    side: Side,
    /// The stack that is left for objects.
    room: u64,
    /// The frame's layout, and its address.
    frame: Option<(Frame, Value)>,
    mutator: Option<Value>,
}

impl Allocator<'_, '_> {
    fn mutator(&mut self, b: &mut Builder) -> Value {
        let side = b.int((self.side == Side::Device).into());
        self.mutator.unwrap_or_else(|| self.unit.call(b, "irc.mutator", &[side]))
    }

    fn collect(&mut self, b: &mut Builder, mutator: Value) {
        let is_forced = b.constant(Type::BOOL, (self.unit.split.options.collection == Collection::Eager).into());
        self.unit.call(b, "irc.collect_if", &[mutator, is_forced]);
    }

    fn prologue(&mut self, b: &mut Builder, frame: Option<Frame>, adds_roots: bool, collects: bool) {
        let start = b.split_entry();
        b.loc = self.unit.module.functions[self.id].loc;
        for &global in self.survey.roots.iter().filter(|_| adds_roots) {
            let (types, ty) = (&self.unit.module.types, self.unit.module.globals[global].ty);
            let (size, runs) = (types.size(ty), layouts::runs_of(types, ty).unwrap_or_default());
            let layout = layouts::describe_roots(self.unit, size, &runs);
            let args = [self.mutator(b), b.address(Symbol::Global(global)), b.address(layout)];
            self.unit.call(b, "irc.add_root", &args);
        }
        if collects {
            // When a block's first thread starts, all the threads that used this heap before have ended.
            let ids = Vec::from_iter(
                Axis::ALL.iter().map(|&it| b.inst(Op::Thread(ThreadQuery::ThreadId, it), Type::I64, &[])),
            );
            let any = ids[1..].iter().fold(ids[0], |any, &id| b.math(Math::Or, &[any, id]));
            let is_later = b.math_with(Math::Ne, any, 0);
            report::unless(b, is_later, |b| {
                let mutator = self.mutator(b);
                self.collect(b, mutator)
            });
            b.jump(start, &[]);
        }
        let Some(frame) = frame else { return };
        let (mutator, layout) = (self.mutator(b), layouts::describe_roots(self.unit, frame.size, &frame.runs));
        let args = [mutator, b.int((FRAME_DATA + frame.size).next_power_of_two().ilog2().into()), b.address(layout)];
        let address = self.unit.call(b, exits::PUSH_FRAME, &args);
        if frame.always_live < frame.size {
            let rest = b.inside(address, FRAME_DATA + frame.always_live);
            b.clear(rest, frame.size - frame.always_live);
        }
        for (&slot, &offset) in frame.slots.iter() {
            let moved = b.inside(address, FRAME_DATA + offset);
            b.replace(slot, moved);
        }
        (self.frame, self.mutator) = (Some((frame, address)), Some(mutator));
        for block in b.body.blocks.keys() {
            let (params, target) = (b.body[block].params.clone(), if block == Block::ENTRY { start } else { block });
            let rest = std::mem::take(&mut b.body[target].insts);
            b.block = target;
            params.into_iter().for_each(|param| self.keep(b, param, param));
            b.body[target].insts.extend(rest);
        }
    }

    /// Stores a value in the frame if it has a place there. `now` is what has replaced it.
    fn keep(&mut self, b: &mut Builder, value: Value, now: Value) {
        let Some((frame, address)) = &self.frame else { return };
        let Some(&offset) = frame.values.get(&value) else { return };
        let is_aligned = self.unit.module.types.layout(b.ty(now)).align <= FRAME_ALIGN;
        let place = b.inside(*address, FRAME_DATA + offset);
        b.flagged(Op::Store, if is_aligned { Flags::empty() } else { Flags::UNALIGNED }, Type::VOID, &[place, now]);
    }

    fn pin_operand(&mut self, b: &mut Builder, block: Block) {
        let exit = std::mem::take(&mut b.body[block].exit);
        (b.block, b.loc) = (block, exit.loc);
        exit.operand.into_iter().for_each(|operand| report::write(self.unit, b, None, operand));
        b.end(exit);
    }

    fn body(&mut self, b: &mut Builder, barriers: Option<&Barriers>) {
        b.rewrite(|b, value| {
            let before = barriers.and_then(|barriers| barriers.before.get(&value));
            before.into_iter().flatten().for_each(|barrier| self.barrier(b, value, barrier));
            if let Some((frame, address)) = &self.frame {
                if frame.slots.contains_key(&value) {
                    return Outcome::Remove;
                }
                if let Some(&mask) = frame.masks.get(&value) {
                    let (live, mask) = (b.inside(*address, FRAME_LIVE), b.int(mask));
                    b.store(live, mask);
                }
            }
            let now = if b.body[value].op == Op::New { self.allocate(b, value) } else { (b.place(value), value).1 };
            self.keep(b, value, now);
            if now == value { Outcome::Remove } else { Outcome::Replace(now) }
        });
        free_at_exits(self.unit, b, |exit| matches!(exit, ExitKind::Return | ExitKind::Throw(_)));
    }

    fn barrier(&mut self, b: &mut Builder, inst: Value, barrier: &Barrier) {
        match *barrier {
            Barrier::Pin(value) => report::write(self.unit, b, None, value),
            Barrier::PinUnless(object, ref guards) => {
                let holds = report::test(b, guards);
                report::unless(b, holds, |b| report::write(self.unit, b, None, object));
            }
            Barrier::Write { holder, value, ref guards } => {
                let mut holder = b.as_pointer(holder);
                if !guards.is_empty() {
                    let (holds, null) = (report::test(b, guards), b.constant(Type::PTR, 0));
                    holder = b.select(holds, holder, null);
                }
                report::write(self.unit, b, Some(holder), value);
            }
            Barrier::Dispatch => entries::dispatch(self.unit, b, inst),
        }
    }

    fn allocate(&mut self, b: &mut Builder, value: Value) -> Value {
        let Inst { ty, args, .. } = b.body[value].clone();
        let Layout { size, align } = layouts::memory_of(&self.unit.module.types, ty);
        let is_in = |sets: &rustc_hash::FxHashMap<FuncId, rustc_hash::FxHashSet<Value>>| {
            sets.get(&self.id).is_some_and(|set| set.contains(&value))
        };
        let layout = [b.int(size), b.int(align.into())];
        let memory = if is_in(&self.survey.managed) {
            self.take_from_heap(b, ty)
        } else if !is_in(&self.survey.local) {
            self.unit.call(b, "irc_alloc", &layout)
        } else if let Some(left) = self.room.checked_sub(size) {
            self.room = left;
            b.aligned_slot(self.unit.bytes(size), align)
        } else {
            let owner = b.variable(Block::ENTRY, Type::PTR, Name::NONE);
            self.unit.call(b, exits::ALLOCATE_ONCE, &[owner, layout[0], layout[1]])
        };
        initialize(b, &self.unit.module.types, memory, ty, &args)
    }

    fn take_from_heap(&mut self, b: &mut Builder, ty: Type) -> Value {
        let (mutator, layout) = (self.mutator(b), layouts::describe_object(self.unit, ty));
        let callee = match self.unit.split.options.collection {
            _ if self.side == Side::Device => "irc.new_in_kernel",
            Collection::Hooks => "irc_gc_alloc",
            Collection::Eager => (self.collect(b, mutator), "irc.new").1,
            Collection::Builtin => "irc.new",
        };
        let layout = b.address(layout);
        self.unit.call(b, callee, &[layout, mutator])
    }
}

fn initialize(b: &mut Builder, types: &Types, memory: Value, ty: Type, fields: &[Value]) -> Value {
    let covered = types.fields(ty).iter().filter(|field| !types.has_padding(field.ty));
    if covered.map(|field| types.size(field.ty)).sum::<u64>() < types.contents(ty).size {
        b.clear(memory, types.contents(ty).size);
    }
    let object = b.as_reference(memory, ty);
    for (field, &value) in (0..).zip(fields) {
        b.inst(Op::SetField(field), Type::VOID, &[object, value]);
    }
    object
}
