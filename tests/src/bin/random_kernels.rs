//! Checks the lowering on many random kernels.

use irc_tests::random_kernels::{check, check_for_gpus, check_quickly, check_under_qemu, program, programs};
use std::panic::catch_unwind;
use std::process::ExitCode;

const USAGE: &str = "usage: random_kernels native|quick|qemu|gpus FIRST_SEED COUNT | random_kernels print SEED";
const SEEDS_IN_A_PROGRAM: u64 = 10;

/// Whether every kernel passed, unless the arguments make no sense.
fn campaign(args: &[String]) -> Option<bool> {
    let number = |position: usize| args.get(position)?.parse::<u64>().ok();
    let check = match args.first()?.as_str() {
        "native" => check,
        "quick" => check_quickly,
        "qemu" => check_under_qemu,
        "gpus" => check_for_gpus,
        "print" => return number(1).map(|seed| print!("{}", program(seed))).map(|()| true),
        _ => return None,
    };
    let (first, count, mut failures) = (number(1)?, number(2)?, 0);
    let failure = |text: String| catch_unwind(|| check(&text)).unwrap_or(Err("panics".into())).err();
    let end = first.checked_add(count)?;
    for start in (first..end).step_by(SEEDS_IN_A_PROGRAM as usize) {
        let seeds = start..end.min(start + SEEDS_IN_A_PROGRAM);
        let Some(together) = failure(programs(seeds.clone())) else { continue };
        let alone =
            Vec::from_iter(seeds.clone().filter_map(|seed| Some(format!("seed {seed}: {}", failure(program(seed))?))));
        failures += alone.len().max(1);
        println!(
            "{}",
            if alone.is_empty() { format!("seeds {seeds:?} together: {together}") } else { alone.join("\n") }
        );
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
