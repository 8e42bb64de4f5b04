//! The threads that share the work on a module's functions. They start only once there is enough of it.

use crate::{Body, Module};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::{Mutex, OnceLock, PoisonError};

/// Fewer instructions than this are not worth waking threads for.
const LEAST_SHARED: usize = 1000;

/// The calling thread and its helpers. What they give never depends on their number.
pub struct Threads {
    jobs: Option<NonZeroUsize>,
    /// Holds `None` if there are no helpers, or the system gave none.
    helpers: OnceLock<Option<ThreadPool>>,
}

impl Threads {
    /// With no number, there is one for each core.
    pub fn new(jobs: Option<NonZeroUsize>) -> Self {
        Self { jobs, helpers: OnceLock::new() }
    }

    /// The calling thread alone.
    pub fn one() -> Self {
        Self::new(Some(NonZeroUsize::MIN))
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
        let is_worthwhile = items.len() > 1 && items.iter().map(&size).sum::<usize>() >= LEAST_SHARED;
        let Some(helpers) = is_worthwhile.then(|| self.helpers()).flatten() else {
            return items.into_iter().map(work).collect();
        };
        let mut results = Vec::from_iter(items.iter().map(|_| None));
        let mut tasks = Vec::from_iter(items.into_iter().zip(&mut results));
        // The largest come first, so that no thread is left with one of them when the others are done.
        tasks.sort_by_cached_key(|(item, _)| Reverse(size(item)));
        let (wanted, tasks) = (tasks.len() - 1, Mutex::new(tasks.into_iter()));
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work_off = || std::iter::from_fn(next).for_each(|(item, result)| *result = Some(work(item)));
        helpers.in_place_scope(|scope| {
            (0..helpers.current_num_threads().min(wanted)).for_each(|_| scope.spawn(|_| work_off()));
            work_off();
        });
        drop(tasks);
        // Every result is there. Unlike `flatten`, this reuses the vector.
        results.into_iter().map_while(|result| result).collect()
    }

    /// Drops a large value. If the helpers have started, one of them does so while the caller goes on.
    pub fn discard(&self, value: impl Send + 'static) {
        if let Some(Some(helpers)) = self.helpers.get() {
            helpers.spawn(move || drop(value));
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
