//! What a whole process takes, on a stack of 2 MiB.

use crate::timing::time_of_processes;
use irc_tests::c::{Outcome, run};
use std::process::Command;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Usage {
    pub processor: Duration,
    pub clock: Duration,
    pub peak_bytes: u64,
}

/// The least of each figure in several tries, for commands that take turns.
pub fn least_of<const N: usize>(tries: usize, commands: &[Command; N]) -> Outcome<[Usage; N]> {
    Ok(in_turns(tries, commands)?.map(|usages| ranked(&usages, 0)))
}

/// The median, for commands of unlike length: only a short one can fit in a shared machine's quiet moments.
pub fn median_of<const N: usize>(tries: usize, commands: &[Command; N]) -> Outcome<[Usage; N]> {
    Ok(in_turns(tries, commands)?.map(|usages| ranked(&usages, tries / 2)))
}

fn in_turns<const N: usize>(tries: usize, commands: &[Command; N]) -> Outcome<[Vec<Usage>; N]> {
    let mut all = [const { Vec::new() }; N];
    for _ in 0..tries {
        for (command, usages) in commands.iter().zip(&mut all) {
            usages.push(measure(command)?);
        }
    }
    Ok(all)
}

/// Each figure at this rank among its kind, from the least.
fn ranked(usages: &[Usage], rank: usize) -> Usage {
    fn figure<T: Ord + Copy>(usages: &[Usage], rank: usize, of: fn(&Usage) -> T) -> T {
        *Vec::from_iter(usages.iter().map(of)).select_nth_unstable(rank).1
    }
    Usage {
        processor: figure(usages, rank, |usage| usage.processor),
        clock: figure(usages, rank, |usage| usage.clock),
        peak_bytes: figure(usages, rank, |usage| usage.peak_bytes),
    }
}

fn measure(command: &Command) -> Outcome<Usage> {
    // A child's peak starts at its parent's, so a small parent stands between: GNU `time`.
    let mut wrapped = Command::new("prlimit");
    wrapped.args(["--stack=2097152", "time", "--format=%M"]).arg(command.get_program()).args(command.get_args());
    let (start, mut said) = (Instant::now(), Vec::new());
    let processor = time_of_processes(|| run(&mut wrapped).map(|output| said = output.stderr))?;
    let kilobytes = String::from_utf8_lossy(&said).lines().last().and_then(|line| line.parse::<u64>().ok());
    let kilobytes = kilobytes.ok_or_else(|| format!("{wrapped:?} gives no peak memory"))?;
    Ok(Usage { processor, clock: start.elapsed(), peak_bytes: kilobytes << 10 })
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
