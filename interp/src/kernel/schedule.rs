//! Runs the threads of a launch, one at a time.
//!
//! A thread runs until it ends, waits, or seems to spin on an atomic. A block runs until it ends or all its remaining
//! threads spin, and only then does another block start beside it. The first throw ends the launch.

use super::super::code::{FIRST_PARAM, Reg};
use super::super::machine::{Frame, Machine, State, World};
use super::super::memory::{Kind, Pointer};
use super::super::stop::{KernelFailure, Rival, StopKind, ThreadName};
use super::super::watch::Watch;
use super::Step;
use super::order::{Clock, Order};
use super::races::{Race, Shadow};
use super::taint::{Origin, Taint};
use super::warp::{self, Offer};
use irc_ir::{FuncId, Geometry, ThreadQuery, Type};
use std::collections::VecDeque;
use std::mem::swap;

/// No further block starts while so many threads are in progress.
const MOST_RESIDENT: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(in super::super) enum Status {
    #[default]
    Unstarted,
    /// Can go on at once.
    Ready,
    AtBarrier,
    AtShuffle(Offer),
    Returned,
}

/// The part of the machine's state that each thread, and the host, has for itself.
#[derive(Default)]
struct Context {
    registers: Vec<u64>,
    frames: Vec<Frame>,
    pc: u32,
    base: u32,
    slots: Vec<(usize, Pointer)>,
    watches: Vec<Watch>,
    taint: Taint,
}

impl Context {
    fn exchange(&mut self, state: &mut State) {
        swap(&mut self.registers, &mut state.registers);
        swap(&mut self.frames, &mut state.frames);
        swap(&mut self.pc, &mut state.pc);
        swap(&mut self.base, &mut state.base);
        swap(&mut self.slots, &mut state.slots);
        swap(&mut self.watches, &mut state.watches.calls);
        swap(&mut self.taint, &mut state.device.taint);
    }

    /// Where it is, and where each call in progress was made, innermost first.
    fn path(&self) -> impl Iterator<Item = u32> {
        [self.pc].into_iter().chain(self.frames.iter().skip(1).rev().map(|frame| frame.return_to))
    }
}

#[derive(Default)]
pub(super) struct Thread {
    context: Context,
    pub status: Status,
    pub clock: Clock,
}

impl Thread {
    /// Gives it the result that it waits for.
    pub fn receive(&mut self, to: Reg, bits: u64, taint: Option<Origin>) {
        self.context.taint.set(self.context.base + to, taint);
        self.context.registers[(self.context.base + to) as usize] = bits;
        self.status = Status::Ready;
    }
}

#[derive(Default)]
struct Block {
    /// The number of its first thread, counted through the whole grid.
    first: u32,
    threads: Vec<Thread>,
    shared: Vec<(Kind, Pointer)>,
}

/// A launch in progress, as the thread that is running sees it.
pub(in super::super) struct Grid {
    kernel: FuncId,
    pub(super) geometry: Geometry,
    args: Vec<u64>,
    pub(super) state: Option<(Type, Pointer)>,
    pub(super) shared: Vec<(Kind, Pointer)>,
    /// What the thread will be once it pauses.
    pub(super) status: Status,
    /// How many of its atomics have changed nothing since it last paused.
    pub(super) idle_atomics: u32,
    pub(super) order: Order,
    pub(super) shadow: Shadow,
}

impl Grid {
    pub(super) fn new(kernel: FuncId, geometry: Geometry, args: Vec<u64>, state: Option<(Type, Pointer)>) -> Self {
        let (order, shadow) = (Order::new(geometry.threads_per_block()), Shadow::default());
        Self {
            kernel,
            geometry,
            args,
            state,
            shared: Vec::new(),
            status: Status::Ready,
            idle_atomics: 0,
            order,
            shadow,
        }
    }

    pub(super) fn query(&self, query: ThreadQuery) -> [u64; 3] {
        match query {
            ThreadQuery::ThreadId => self.name(self.order.thread).thread,
            ThreadQuery::BlockId => self.name(self.order.thread).block,
            ThreadQuery::BlockDim => self.geometry.block,
            ThreadQuery::GridDim => self.geometry.grid,
        }
    }

    fn name(&self, thread: u32) -> ThreadName {
        let (Geometry { grid, block, .. }, size) = (self.geometry, self.geometry.threads_per_block());
        let place = |at: u64, [x, y, _]: [u64; 3]| [at % x, at / x % y, at / x / y];
        ThreadName { block: place((thread / size).into(), grid), thread: place((thread % size).into(), block) }
    }
}

/// What ended a launch early.
pub(super) struct Failure {
    kind: StopKind,
    thread: u32,
    path: Vec<u32>,
    /// The other thread that was involved, what it did, and where.
    rival: Option<(u32, &'static str, Vec<u32>)>,
}

impl Failure {
    fn of_race(race: Race) -> Self {
        let rival = Some((race.earlier.thread, race.earlier.how.verb(), vec![race.earlier.pc]));
        Failure { kind: StopKind::Undefined(race.message), thread: race.thread, path: race.path, rival }
    }
}

/// Fails unless all the threads that have not returned wait in one place, which they have reached by the same calls.
pub(super) fn check_together(first: u32, threads: &[Thread], problem: &str) -> Result<(), Box<Failure>> {
    let mut waiting = (first..).zip(threads).filter(|(_, thread)| thread.status != Status::Returned);
    let Some((leader, first)) = waiting.next() else { return Ok(()) };
    let Some((thread, other)) = waiting.find(|(_, other)| !other.context.path().eq(first.context.path())) else {
        return Ok(());
    };
    let (kind, rival) = (StopKind::Undefined(problem.into()), Some((leader, "waits", first.context.path().collect())));
    Err(Box::new(Failure { kind, thread, path: other.context.path().collect(), rival }))
}

impl Machine {
    pub(super) fn run_grid(&mut self, world: &mut World, grid: Grid) -> Step {
        let (geometry, mut host, mut resident) = (grid.geometry, Context::default(), VecDeque::new());
        host.exchange(&mut self.state);
        self.state.device.grid = Some(Box::new(grid));
        let outcome = self.run_blocks(world, geometry, &mut resident);
        let outcome = self.judge_state(outcome, &resident);
        resident.iter_mut().for_each(|block| self.retire(block));
        host.exchange(&mut self.state);
        let (Some(grid), Err(failure)) = (self.state.device.grid.take(), outcome) else { return Ok(()) };
        let sites = |path: Vec<u32>| path.into_iter().filter_map(|pc| self.site(pc)).collect();
        let rival =
            failure.rival.map(|(thread, act, path)| Rival { thread: grid.name(thread), act, stack: sites(path) });
        let thrown = if let StopKind::Threw(what) = &failure.kind { Some(what.clone()) } else { None };
        let report = KernelFailure { kernel: grid.kernel, thread: grid.name(failure.thread), thrown, rival };
        self.state.device.failure = Some((Box::new(report), sites(failure.path)));
        Err(failure.kind)
    }

    /// A race on the state counts only if neither thread was on its way to a throw.
    fn judge_state(
        &mut self,
        outcome: Result<(), Box<Failure>>,
        resident: &VecDeque<Block>,
    ) -> Result<(), Box<Failure>> {
        let Some(race) = self.state.device.grid.as_mut().and_then(|grid| grid.shadow.on_state.take()) else {
            return outcome;
        };
        let in_progress = |number: u32| {
            let mut threads =
                resident.iter().filter_map(|block| block.threads.get(number.checked_sub(block.first)? as usize));
            threads.any(|thread| thread.status != Status::Returned)
        };
        let is_excused = in_progress(race.thread) || in_progress(race.earlier.thread);
        if is_excused { outcome } else { Err(Box::new(Failure::of_race(race))) }
    }

    fn run_blocks(
        &mut self,
        world: &mut World,
        geometry: Geometry,
        resident: &mut VecDeque<Block>,
    ) -> Result<(), Box<Failure>> {
        let size = geometry.threads_per_block();
        let (mut started, mut spare) = (0, Block::default());
        loop {
            if started < geometry.blocks() && resident.len() as u64 * u64::from(size) < MOST_RESIDENT {
                let Ok(end) = u32::try_from((started + 1) * u64::from(size)) else {
                    let kind = StopKind::Limit(format!("{} threads in one launch", u32::MAX));
                    return Err(Box::new(Failure { kind, thread: 0, path: Vec::new(), rival: None }));
                };
                spare.first = end - size;
                spare.threads.resize_with(size as usize, Thread::default);
                resident.push_back(std::mem::take(&mut spare));
                started += 1;
            }
            let Some(block) = resident.front_mut() else { return Ok(()) };
            let ended = self.run_block(world, block);
            if !block.shared.is_empty() {
                // A function that returns an address in shared memory is `consistent` only within one block.
                self.state.watches.forget_results();
            }
            if ended? {
                self.retire(block);
                spare = resident.pop_front().unwrap_or_default();
            } else {
                resident.rotate_left(1);
            }
        }
    }

    /// Returns whether the block has ended.
    fn run_block(&mut self, world: &mut World, block: &mut Block) -> Result<bool, Box<Failure>> {
        loop {
            for (number, thread) in (block.first..).zip(&mut block.threads) {
                if matches!(thread.status, Status::Unstarted | Status::Ready) {
                    self.run_thread(world, number, thread, &mut block.shared)?;
                }
            }
            let spins = block.threads.iter().any(|thread| thread.status == Status::Ready);
            let shuffled = warp::shuffle(block.first, &mut block.threads)?;
            if spins {
                return Ok(false);
            }
            if block.threads.iter().all(|thread| thread.status == Status::Returned) {
                return Ok(true);
            }
            if !shuffled {
                self.pass_barrier(block)?;
            }
        }
    }

    fn pass_barrier(&mut self, block: &mut Block) -> Result<(), Box<Failure>> {
        check_together(block.first, &block.threads, "threads of one block wait at different barriers")?;
        if let Some(grid) = &mut self.state.device.grid {
            let joined = grid.order.barrier(block.threads.iter().map(|thread| thread.clock));
            for thread in block.threads.iter_mut().filter(|thread| thread.status != Status::Returned) {
                (thread.status, thread.clock) = (Status::Ready, joined);
            }
        }
        Ok(())
    }

    fn run_thread(
        &mut self,
        world: &mut World,
        number: u32,
        thread: &mut Thread,
        shared: &mut Vec<(Kind, Pointer)>,
    ) -> Result<(), Box<Failure>> {
        thread.context.exchange(&mut self.state);
        if let Some(grid) = &mut self.state.device.grid {
            (grid.order.thread, grid.order.clock, grid.status, grid.idle_atomics) =
                (number, thread.clock, Status::Returned, 0);
            swap(&mut grid.shared, shared);
        }
        let outcome = if thread.status == Status::Unstarted { self.start_thread(world) } else { Ok(()) };
        let outcome = outcome.and_then(|()| self.resume(world));
        thread.context.exchange(&mut self.state);
        let Some(grid) = &mut self.state.device.grid else { return Ok(()) };
        swap(&mut grid.shared, shared);
        if let Err(kind) = outcome {
            let path = thread.context.path().collect();
            let alone = || Failure { kind, thread: number, path, rival: None };
            return Err(Box::new(grid.shadow.found.take().map_or_else(alone, Failure::of_race)));
        }
        (thread.status, thread.clock) = (grid.status, grid.order.clock);
        Ok(())
    }

    fn start_thread(&mut self, world: &World) -> Step {
        let Some(kernel) = self.state.device.grid.as_ref().map(|grid| grid.kernel) else { return Ok(()) };
        let entry = self.prepare(world, kernel, 0)?;
        let State { registers, frames, device, .. } = &mut self.state;
        let args = device.grid.as_ref().map_or(&[][..], |grid| &grid.args);
        registers[0] = 0;
        registers[FIRST_PARAM as usize..][..args.len()].copy_from_slice(args);
        frames.push(Frame { return_to: 0, base: 0, result: 0 });
        (self.state.base, self.state.pc) = (0, entry.start);
        Ok(())
    }

    /// Frees a block's memory, and keeps its threads' contexts for the next block to reuse.
    fn retire(&mut self, block: &mut Block) {
        let State { memory, device, .. } = &mut self.state;
        for (_, pointer) in block.shared.drain(..) {
            let size = memory.allocation(pointer).map_or(0, |at| at.size);
            device.grid.iter_mut().for_each(|grid| grid.shadow.forget(pointer.origin, size));
            memory.release(pointer);
        }
        for thread in &mut block.threads {
            thread.context.slots.drain(..).for_each(|(_, slot)| memory.release(slot));
            (thread.status, thread.clock, thread.context.taint) = Default::default();
        }
    }
}
