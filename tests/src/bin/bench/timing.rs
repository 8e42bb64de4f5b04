//! Timing on a noisy machine: processor time, rivals taking turns, and several tries.

use irc_tests::c::Outcome;
use std::cmp::Ordering;
use std::time::Duration;

/// The least time of each of `N` rivals, which `measure` is asked for in turn.
pub fn best_of<const N: usize>(
    tries: u32,
    mut measure: impl FnMut(usize) -> Outcome<Duration>,
) -> Outcome<[Duration; N]> {
    let mut best = [Duration::MAX; N];
    for _ in 0..tries {
        for (rival, best) in best.iter_mut().enumerate() {
            *best = measure(rival)?.min(*best);
        }
    }
    Ok(best)
}

/// Rounds in which each of `N` rivals was measured once.
pub struct Rounds<T, const N: usize>(Vec<[T; N]>);

impl<T: Copy + Default, const N: usize> Rounds<T, N> {
    pub fn measure(rounds: u32, mut measure: impl FnMut(usize) -> Outcome<T>) -> Outcome<Self> {
        let mut all = vec![[T::default(); N]; rounds as usize];
        for round in &mut all {
            for (rival, result) in round.iter_mut().enumerate() {
                *result = measure(rival)?;
            }
        }
        Ok(Self(all))
    }

    /// The median of a figure of each round. A shared machine changes speed for seconds on end, so a ratio is taken
    /// within a round: the least times of two rivals may come from different speeds.
    pub fn median<F: PartialOrd + Copy>(&self, figure: impl Fn(&[T; N]) -> F) -> F {
        let mut figures = Vec::from_iter(self.0.iter().map(figure));
        figures.sort_by(|left, right| left.partial_cmp(right).unwrap_or(Ordering::Equal));
        figures[figures.len() / 2]
    }

    pub fn least<F: Ord>(&self, figure: impl Fn(&[T; N]) -> F) -> Option<F> {
        self.0.iter().map(figure).min()
    }
}

/// The processor time of the processes that `work` starts and waits for.
pub fn time_of_processes<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<Duration> {
    let before = time_of_ended_children();
    work().map(|_| time_of_ended_children() - before)
}

fn time_of_ended_children() -> Duration {
    // SAFETY: `rusage` is plain numbers, so zeros are valid, and `getrusage` writes nothing but it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

/// The processor time that this thread has had.
pub fn time_of_this_thread() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `clock_gettime` writes nothing but `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn milliseconds(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
