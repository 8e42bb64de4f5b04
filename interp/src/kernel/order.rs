//! The happens-before order among the accesses of a launch.
//!
//! Threads run one at a time, so one counter timestamps everything. Vector clocks would grow with the grid, so a thread
//! keeps only the time of the latest release that it has acquired, and is assumed to have acquired every earlier one.
//! That can miss a race, but never reports a false one.

use irc_ir::Ordering;
use rustc_hash::FxHashMap;

pub(super) type Time = u64;

/// What one thread knows.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    /// When its block last passed a barrier.
    barrier: Time,
    acquired: Time,
    /// The latest release that its relaxed atomics have read from, which a fence would acquire.
    seen: Time,
    /// Its own latest release, which its relaxed atomics pass on.
    released: Time,
}

pub(super) struct Order {
    threads_per_block: u32,
    pub now: Time,
    /// The thread that is running, counted through the whole grid.
    pub thread: u32,
    pub clock: Clock,
    /// When each thread has released.
    by_thread: FxHashMap<u32, Vec<Time>>,
    /// For each block, the barriers after which one of its threads has released, and when it first did.
    by_block: FxHashMap<u32, Vec<(Time, Time)>>,
    /// The latest release that has been written to each address.
    by_address: FxHashMap<u64, Time>,
}

impl Order {
    pub fn new(threads_per_block: u32) -> Self {
        let (by_thread, by_block, by_address) = Default::default();
        Self { threads_per_block, now: 1, thread: 0, clock: Clock::default(), by_thread, by_block, by_address }
    }

    pub fn is_in_block(&self, thread: u32) -> bool {
        thread / self.threads_per_block == self.thread / self.threads_per_block
    }

    /// Whether what `thread` did at `time` happens before what the running thread does now.
    pub fn precedes(&self, thread: u32, time: Time) -> bool {
        if thread == self.thread || (time < self.clock.barrier && self.is_in_block(thread)) {
            return true;
        }
        let own = || {
            let releases = self.by_thread.get(&thread)?;
            releases.get(releases.partition_point(|&release| release <= time)).copied()
        };
        let through_barrier = || {
            let releases = self.by_block.get(&(thread / self.threads_per_block))?;
            releases.get(releases.partition_point(|&(barrier, _)| barrier <= time)).map(|entry| entry.1)
        };
        time < self.clock.acquired && own().into_iter().chain(through_barrier()).any(|at| at <= self.clock.acquired)
    }

    /// What each thread knows after a barrier.
    pub fn barrier(&mut self, clocks: impl Iterator<Item = Clock>) -> Clock {
        self.now += 1;
        clocks.fold(Clock { barrier: self.now, ..Clock::default() }, |all, one| Clock {
            acquired: all.acquired.max(one.acquired),
            seen: all.seen.max(one.seen),
            released: all.released.max(one.released),
            ..all
        })
    }

    /// A vote or a shuffle passes on the releases of the lanes that take part, as a relaxed atomic would.
    pub fn exchange<'c>(clocks: impl Iterator<Item = &'c mut Clock>) {
        let clocks = Vec::from_iter(clocks);
        let latest = clocks.iter().map(|clock| clock.released).max().unwrap_or(0);
        clocks.into_iter().for_each(|clock| clock.seen = clock.seen.max(latest));
    }

    fn acquire(&mut self, ordering: Ordering) {
        if ordering.acquires() {
            self.clock.acquired = self.clock.acquired.max(self.clock.seen);
        }
    }

    fn release(&mut self, ordering: Ordering) {
        if !ordering.releases() {
            return;
        }
        self.now += 1;
        self.clock.released = self.now;
        self.by_thread.entry(self.thread).or_default().push(self.now);
        let releases = self.by_block.entry(self.thread / self.threads_per_block).or_default();
        if releases.last().is_none_or(|last| last.0 < self.clock.barrier) {
            releases.push((self.clock.barrier, self.now));
        }
    }

    pub fn fence(&mut self, ordering: Ordering) {
        self.acquire(ordering);
        self.release(ordering);
    }

    pub fn before_atomic(&mut self, address: u64, ordering: Ordering) {
        self.clock.seen = self.clock.seen.max(self.by_address.get(&address).copied().unwrap_or(0));
        self.acquire(ordering);
    }

    pub fn after_atomic(&mut self, address: u64, ordering: Ordering) {
        self.release(ordering);
        if self.clock.released > 0 {
            let latest = self.by_address.entry(address).or_default();
            *latest = self.clock.released.max(*latest);
        }
    }
}
