//! Checks the lowering on many random kernels.

use irc_tests::random_kernels::{check, check_for_gpus, check_under_qemu, program};
use std::panic::catch_unwind;
use std::process::ExitCode;

const USAGE: &str = "usage: random_kernels native|qemu|gpus FIRST_SEED COUNT | random_kernels print SEED";

/// Whether every kernel passed, unless the arguments make no sense.
fn campaign(args: &[String]) -> Option<bool> {
    let number = |position: usize| args.get(position)?.parse::<u64>().ok();
    let check = match args.first()?.as_str() {
        "native" => check,
        "qemu" => check_under_qemu,
        "gpus" => check_for_gpus,
        "print" => return number(1).map(|seed| print!("{}", program(seed))).map(|()| true),
        _ => return None,
    };
    let (first, count, mut failures) = (number(1)?, number(2)?, 0);
    for seed in first..first.checked_add(count)? {
        if let Err(failure) = catch_unwind(|| check(&program(seed))).unwrap_or(Err("panics".into())) {
            println!("seed {seed}: {failure}");
            failures += 1;
        }
    }
    println!("{failures} of {count} failed");
    Some(failures == 0)
}

fn main() -> ExitCode {
    let Some(passed) = campaign(&Vec::from_iter(std::env::args().skip(1))) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
