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
pub fn least_of<const N: usize>(tries: u32, commands: &[Command; N]) -> Outcome<[Usage; N]> {
    let mut least = [Usage { processor: Duration::MAX, clock: Duration::MAX, peak_bytes: u64::MAX }; N];
    for _ in 0..tries {
        for (command, least) in commands.iter().zip(&mut least) {
            let Usage { processor, clock, peak_bytes } = measure(command)?;
            least.processor = processor.min(least.processor);
            least.clock = clock.min(least.clock);
            least.peak_bytes = peak_bytes.min(least.peak_bytes);
        }
    }
    Ok(least)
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
