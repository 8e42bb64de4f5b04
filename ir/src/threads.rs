//! The threads that share the work on a module's functions. They start only once there is enough of it.

use crate::{Body, Module};
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// Fewer instructions than this are not worth waking threads for.
const LEAST_SHARED: usize = 1000;
/// How long a thread polls before it sleeps. The optimizer shares out work hundreds of times a second, and waking a thread each
/// time would cost as much as a small batch takes.
const PATIENCE: Duration = Duration::from_micros(250);

/// The calling thread and its helpers. What they give never depends on their number. A clone has the same helpers.
#[derive(Clone)]
pub struct Threads {
    jobs: Option<NonZeroUsize>,
    /// Holds `None` if there are no helpers, or the system gave none.
    helpers: Arc<OnceLock<Option<ThreadPool>>>,
}

impl Threads {
    /// With no number, there is one for each core.
    pub fn new(jobs: Option<NonZeroUsize>) -> Self {
        Self { jobs, helpers: Arc::default() }
    }

    /// The calling thread alone.
    pub fn one() -> Self {
        Self::new(Some(NonZeroUsize::MIN))
    }

    fn is_alone(&self) -> bool {
        self.jobs == Some(NonZeroUsize::MIN)
    }

    fn helpers_for(&self, size: usize) -> Option<&ThreadPool> {
        (size >= LEAST_SHARED).then(|| self.helpers()).flatten()
    }

    fn helpers(&self) -> Option<&ThreadPool> {
        let start = || {
            let count = self.jobs.or_else(|| std::thread::available_parallelism().ok())?.get() - 1;
            (count > 0).then(|| ThreadPoolBuilder::new().num_threads(count).build().ok())?
        };
        self.helpers.get_or_init(start).as_ref()
    }

    /// The result for each item, in the order of the items. `size` estimates an item's work, in instructions or a smaller unit.
    pub fn map<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        size: impl Fn(&T) -> usize,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let sizes = if items.len() > 1 && !self.is_alone() { items.iter().map(size).collect() } else { Vec::new() };
        let Some(helpers) = self.helpers_for(sizes.iter().sum()) else {
            return items.into_iter().map(work).collect();
        };
        let mut results = Vec::from_iter(items.iter().map(|_| None));
        let mut tasks = Vec::from_iter(sizes.into_iter().zip(items.into_iter().zip(&mut results)));
        // The largest come first, so that no thread is left with one of them when the others are done.
        tasks.sort_by_cached_key(|&(size, _)| Reverse(size));
        let (wanted, tasks) = (tasks.len() - 1, Mutex::new(tasks.into_iter()));
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work_off = || std::iter::from_fn(next).for_each(|(_, (item, result))| *result = Some(work(item)));
        fork(helpers, std::iter::repeat_n(work_off, helpers.current_num_threads().min(wanted)), work_off);
        drop(tasks);
        // Every result is there. Unlike `flatten`, this reuses the vector.
        results.into_iter().map_while(|result| result).collect()
    }

    /// Runs both closures, and gives the result of `own`. `size` estimates the work of `other`, which a helper does if it is large.
    pub fn beside<R>(&self, size: usize, own: impl FnOnce() -> R, other: impl FnOnce() + Send) -> R {
        match self.helpers_for(size) {
            Some(helpers) => fork(helpers, std::iter::once(other), own),
            None => {
                other();
                own()
            }
        }
    }

    /// Drops a large value. If the helpers have started, one of them does so while the caller goes on.
    pub fn discard(&self, value: impl Send + 'static) {
        if let Some(Some(helpers)) = self.helpers.get() {
            helpers.spawn(move || {
                drop(value);
                stay_awake();
            });
        }
    }

    /// The result for the body of each function of a module.
    pub fn map_bodies<R: Send>(&self, module: &Module, work: impl Fn(&Body) -> R + Sync) -> Vec<R> {
        self.map(module.functions.values().map(|it| &it.body).collect(), |body| body.values.len(), work)
    }

    /// Divides items into runs of about the same size, at most one for each thread, for work that costs something to set up.
    pub(crate) fn shares<T>(&self, items: Vec<T>, size: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
        let total: usize = items.iter().map(&size).sum();
        let most = total / (4 * LEAST_SHARED);
        let count = (most > 1).then(|| self.helpers()).flatten().map_or(1, |it| most.min(it.current_num_threads() + 1));
        let (mut shares, mut before) = (Vec::from_iter((0..count).map(|_| Vec::new())), 0);
        for item in items {
            let middle = before + size(&item) / 2;
            before += size(&item);
            shares[middle * count / (total + 1)].push(item);
        }
        shares
    }
}

/// Gives each task to a helper, does `own` meanwhile, and returns when all are done.
fn fork<R>(
    helpers: &ThreadPool,
    tasks: impl ExactSizeIterator<Item = impl FnOnce() + Send>,
    own: impl FnOnce() -> R,
) -> R {
    // This only says when to stop polling. The scope does the waiting, also after a panic.
    let running = &AtomicUsize::new(tasks.len());
    helpers.in_place_scope(|scope| {
        for task in tasks {
            scope.spawn(move |_| {
                task();
                stay_awake();
                running.fetch_sub(1, Ordering::Relaxed);
            });
        }
        let result = own();
        poll(|| running.load(Ordering::Relaxed) == 0);
        result
    })
}

/// Has the calling helper poll for more work when its task has ended.
fn stay_awake() {
    rayon::spawn(|| poll(|| rayon::yield_now() == Some(Yield::Executed)));
}

/// Waits a short while for something to happen, and lets any other thread have the core meanwhile.
fn poll(has_happened: impl Fn() -> bool) {
    let start = Instant::now();
    while !has_happened() && start.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
}
