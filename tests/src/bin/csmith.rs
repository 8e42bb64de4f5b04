//! Compares irc with clang on many random programs.

use irc_tests::c::csmith::{self, Verdict};
use irc_tests::c::{Build, kept_directory};
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const USAGE: &str = "usage: csmith [--count COUNT] [--first SEED] [-- FLAGS FOR `irc opt`]";
const WORKERS: usize = 2;

struct Campaign {
    count: u64,
    flags: Vec<String>,
    next_seed: AtomicU64,
    /// How many of the `count` comparisons a worker has taken on.
    claimed: AtomicU64,
    skipped: AtomicU64,
    failed_seeds: Mutex<Vec<u64>>,
}

impl Campaign {
    fn from_arguments() -> Option<Self> {
        let (mut arguments, mut count, mut first) = (std::env::args().skip(1), 100, 1);
        while let Some(option) = arguments.next() {
            match option.as_str() {
                "--count" => count = arguments.next()?.parse().ok()?,
                "--first" => first = arguments.next()?.parse().ok()?,
                "--" => break,
                _ => return None,
            }
        }
        let (flags, next_seed, failed_seeds) = (arguments.collect(), first.into(), Mutex::default());
        Some(Self { count, flags, next_seed, claimed: 0.into(), skipped: 0.into(), failed_seeds })
    }

    fn work(&self) {
        while let done = self.claimed.fetch_add(1, Relaxed)
            && done < self.count
        {
            if done > 0 && done.is_multiple_of(25) {
                eprintln!("{done} of {}", self.count);
            }
            while self.is_skipped(self.next_seed.fetch_add(1, Relaxed)) {
                self.skipped.fetch_add(1, Relaxed);
            }
        }
    }

    /// Tries one program, and keeps its files if it fails.
    fn is_skipped(&self, seed: u64) -> bool {
        let directory = kept_directory(&format!("csmith/{seed}"));
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        let verdict = csmith::compare(&Build::new(&directory), seed, &[&flags]);
        match &verdict {
            Ok(_) => std::fs::remove_dir_all(directory).expect("the program's files can be removed"),
            Err(failure) => {
                println!("seed {seed} fails; its files are in {}\n{failure}", directory.display());
                self.failed_seeds.lock().unwrap().push(seed);
            }
        }
        verdict == Ok(Verdict::Skipped)
    }
}

fn main() -> ExitCode {
    let Some(campaign) = Campaign::from_arguments() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    std::thread::scope(|scope| (0..WORKERS).for_each(|_| _ = scope.spawn(|| campaign.work())));
    let mut failed = campaign.failed_seeds.into_inner().unwrap();
    failed.sort_unstable();
    println!("{} compared, {} skipped, {} failed", campaign.count, campaign.skipped.into_inner(), failed.len());
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!("failing seeds: {failed:?}");
    ExitCode::FAILURE
}
