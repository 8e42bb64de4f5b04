//! Checks the optimizer on many random programs.

use irc_tests::generate::{COMPARING, GENERAL, Kind, SPINNING, Tally, check, check_natively};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

const USAGE: &str =
    "usage: random_programs general|comparing|spinning (FIRST_SEED [COUNT] | FILE) [--native | --print]";

/// The name and text of each program that the operands ask for.
fn programs(kind: &Kind, operands: &[String]) -> Option<Box<dyn Iterator<Item = (String, String)>>> {
    let (first, count, write): (u64, u64, _) = match operands {
        [seed] if let Ok(seed) = seed.parse() => (seed, 1, kind.write),
        [file] => return Some(Box::new(std::iter::once((file.clone(), std::fs::read_to_string(file).ok()?)))),
        [first, count] => (first.parse().ok()?, count.parse().ok()?, kind.write),
        _ => return None,
    };
    Some(Box::new((first..first.checked_add(count)?).map(move |seed| (format!("seed {seed}"), write(seed)))))
}

/// Whether every program passed, unless the arguments make no sense.
fn campaign(mut args: Vec<String>) -> Option<bool> {
    let flag = args.pop_if(|arg| ["--native", "--print"].contains(&arg.as_str())).unwrap_or_default();
    let (name, operands) = args.split_first()?;
    let kind = [GENERAL, COMPARING, SPINNING].into_iter().find(|kind| kind.name == name)?;
    let programs = programs(&kind, operands)?;
    if flag == "--print" {
        programs.for_each(|(_, text)| print!("{text}"));
        return Some(true);
    }
    let (mut tally, mut failures) = (Tally::default(), 0);
    for (name, text) in programs {
        let check = || if flag == "--native" { check_natively(&text) } else { check(&text, kind.fuel, &mut tally) };
        if let Err(failure) = catch_unwind(AssertUnwindSafe(check)).unwrap_or(Err("panics".into())) {
            println!("{name}: {failure}");
            failures += 1;
        }
    }
    println!("{failures} failed");
    if flag != "--native" {
        println!("runs as written: {tally:?}");
    }
    Some(failures == 0)
}

fn main() -> ExitCode {
    let Some(passed) = campaign(std::env::args().skip(1).collect()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
