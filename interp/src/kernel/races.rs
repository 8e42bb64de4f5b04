//! Finds data races, by remembering a few of the accesses to each piece of memory.

use super::super::execute::Pause;
use super::super::machine::State;
use super::super::memory::{Kind, Pointer};
use super::super::stop::StopKind;
use super::Step;
use super::order::{Order, Time};
use super::schedule::Status;
use irc_ir::{Atomic, Module, Scope};
use rustc_hash::FxHashMap;

const PAGE: u64 = 256;
/// After this many atomics that change nothing, a thread is assumed to be spinning, and others get to run.
const PATIENCE: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(in super::super) enum Use {
    Read,
    Write,
    Atomic(Scope),
}

impl Use {
    pub(super) fn verb(self) -> &'static str {
        match self {
            Use::Read => "reads it",
            Use::Write => "writes it",
            Use::Atomic(Scope::Block) => "updates it with an atomic of `block` scope",
            Use::Atomic(_) => "updates it with an atomic",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct RecordedAccess {
    pub thread: u32,
    pub pc: u32,
    pub how: Use,
    time: Time,
}

impl RecordedAccess {
    fn conflicts_with(self, how: Use, order: &Order) -> bool {
        let compatible = match (self.how, how) {
            (Use::Read, Use::Read) => true,
            (Use::Atomic(a), Use::Atomic(b)) => a.min(b) != Scope::Block || order.is_in_block(self.thread),
            _ => false,
        };
        !compatible && !order.precedes(self.thread, self.time)
    }
}

/// The last write, and two reads or atomics since then by different threads, so that any next thread differs from one
/// of them.
#[derive(Clone, Copy, Default)]
struct Cell {
    write: Option<RecordedAccess>,
    others: [Option<RecordedAccess>; 2],
}

impl Cell {
    /// Returns an earlier access that races with this one.
    fn record(&mut self, access: RecordedAccess, order: &Order) -> Option<RecordedAccess> {
        let mut earlier = self.write.iter().chain(self.others.iter().flatten()).copied();
        let rival = earlier.find(|earlier| earlier.conflicts_with(access.how, order));
        if access.how == Use::Write {
            *self = Cell { write: Some(access), others: [None; 2] };
            return rival;
        }
        let is_covered = |slot: &Option<RecordedAccess>| {
            slot.is_none_or(|old| old.how == access.how && order.precedes(old.thread, old.time))
        };
        let is_stale = |slot: &Option<RecordedAccess>| slot.is_some_and(|old| order.precedes(old.thread, old.time));
        if let Some(at) = self.others.iter().position(is_covered).or_else(|| self.others.iter().position(is_stale)) {
            self.others[at] = Some(access);
        }
        rival
    }
}

/// The cells of up to [`PAGE`] bytes. They start as wide as a word, and are split when an access needs that.
struct Page {
    grain: u64,
    cells: Vec<Cell>,
}

impl Page {
    fn cells(&mut self, start: u64, end: u64) -> &mut [Cell] {
        let grain = 1 << (start | end | self.grain).trailing_zeros();
        if grain < self.grain {
            let copies = (self.grain / grain) as usize;
            self.cells = self.cells.iter().flat_map(|&cell| std::iter::repeat_n(cell, copies)).collect();
            self.grain = grain;
        }
        let (start, end) = ((start / grain) as usize, (end / grain) as usize);
        if self.cells.len() < end {
            self.cells.resize(end, Cell::default());
        }
        &mut self.cells[start..end]
    }
}

pub(super) struct Race {
    pub message: String,
    pub thread: u32,
    pub path: Vec<u32>,
    pub earlier: RecordedAccess,
}

#[derive(Default)]
pub(super) struct Shadow {
    /// By the allocation, and the page within it.
    pages: FxHashMap<(u64, u64), Page>,
    /// The race that is stopping the running thread.
    pub found: Option<Race>,
    /// The first race on the launch's state. It is not reported if one of the threads goes on to throw.
    pub on_state: Option<Race>,
    /// Set while an atomic runs, whose load and store are one access.
    atomic: Option<Scope>,
}

impl Shadow {
    pub fn forget(&mut self, origin: u64, size: u64) {
        (0..size.div_ceil(PAGE)).for_each(|page| _ = self.pages.remove(&(origin, page)));
    }

    /// Returns an earlier access that races with this one, and the offset at which they meet.
    fn record(
        &mut self,
        origin: u64,
        start: u64,
        size: u64,
        access: RecordedAccess,
        order: &Order,
    ) -> Option<(RecordedAccess, u64)> {
        let mut found = None;
        for number in start / PAGE..(start + size).div_ceil(PAGE) {
            let page = self.pages.entry((origin, number)).or_insert_with(|| Page { grain: 8, cells: Vec::new() });
            let (from, to) = (start.max(number * PAGE), (start + size).min((number + 1) * PAGE));
            let cells = page.cells(from - number * PAGE, to - number * PAGE);
            let offsets = (from..).step_by(((to - from) as usize / cells.len().max(1)).max(1));
            for (cell, offset) in cells.iter_mut().zip(offsets) {
                found = found.or(cell.record(access, order).map(|rival| (rival, offset)));
            }
        }
        found
    }
}

impl State {
    /// Notes an access by the running thread, which has been checked to lie inside its allocation.
    #[inline(never)]
    pub(in super::super) fn note_access(&mut self, module: &Module, pointer: Pointer, size: u64, how: Use) -> Step {
        let (Some(grid), Some(allocation)) = (&mut self.device.grid, self.memory.allocation(pointer)) else {
            return Ok(());
        };
        match allocation.kind {
            Kind::Slot => return Ok(()),
            Kind::Symbol(symbol) if module.is_read_only(symbol) => return Ok(()),
            _ => {}
        }
        let (how, thread) = (grid.shadow.atomic.map_or(how, Use::Atomic), grid.order.thread);
        let (access, start) =
            (RecordedAccess { thread, pc: self.pc, how, time: grid.order.now }, pointer.address - allocation.base);
        let Some((earlier, offset)) = grid.shadow.record(pointer.origin, start, size, access, &grid.order) else {
            return Ok(());
        };
        let is_state = grid.state.is_some_and(|(_, state)| state.origin == pointer.origin);
        if is_state && grid.shadow.on_state.is_some() {
            return Ok(());
        }
        let what = if is_state { "the launch's state".into() } else { allocation.kind.describe(module) };
        let message = format!(
            "a data race at offset {offset} of {what}: one thread {} and another {}",
            how.verb(),
            earlier.how.verb()
        );
        let path = [self.pc].into_iter().chain(self.frames.iter().skip(1).rev().map(|frame| frame.return_to)).collect();
        let slot = if is_state { &mut grid.shadow.on_state } else { &mut grid.shadow.found };
        let race = slot.insert(Race { message, thread, path, earlier });
        if is_state { Ok(()) } else { Err(StopKind::Undefined(race.message.clone())) }
    }

    /// Runs `update`, which says whether it changed memory, as one atomic of the running thread.
    pub(in super::super) fn atomically(
        &mut self,
        atomic: Atomic,
        address: u64,
        update: impl FnOnce(&mut Self) -> Step<bool>,
    ) -> Step<Option<Pause>> {
        if let Some(grid) = &mut self.device.grid {
            grid.order.before_atomic(address, atomic.ordering);
            grid.shadow.atomic = Some(atomic.scope);
        }
        let changed = update(self)?;
        let Some(grid) = &mut self.device.grid else { return Ok(None) };
        grid.shadow.atomic = None;
        grid.order.after_atomic(address, atomic.ordering);
        grid.idle_atomics += u32::from(!changed);
        if grid.idle_atomics < PATIENCE {
            return Ok(None);
        }
        grid.status = Status::Ready;
        Ok(Some(Pause::Waiting))
    }
}
