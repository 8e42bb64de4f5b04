//! What a whole process takes, on a stack of 2 MiB.

use crate::timing::{Rounds, time_of_processes};
use irc_tests::c::{Outcome, run};
use std::process::Command;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub processor: Duration,
    pub clock: Duration,
    pub peak_bytes: u64,
}

pub fn in_turns<const N: usize>(rounds: u32, commands: &[Command; N]) -> Outcome<Rounds<Usage, N>> {
    Rounds::measure(rounds, |rival| measure(&commands[rival]))
}

/// Confines commands to the core that this thread is on. The cores of a shared machine can differ in speed by half for minutes,
/// and the system tends to start each rival on the core that the last one did not use.
pub fn on_one_core<const N: usize>(commands: [&Command; N]) -> [Command; N] {
    // SAFETY: it takes no arguments, and touches no memory.
    let core = unsafe { libc::sched_getcpu() }.to_string();
    commands.map(|command| {
        let mut confined = Command::new("taskset");
        confined.args(["--cpu-list", &core]).arg(command.get_program()).args(command.get_args());
        confined
    })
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
