//! Checks the optimizer on many random programs.

use irc_tests::generate::{self, PROGRAM_FUEL, SPINNING_FUEL, Tally};
use std::process::ExitCode;

const USAGE: &str = "usage: random_programs FIRST_SEED [COUNT] [--spinning] [--native | --print]
       random_programs FILE [--spinning] [--native]";

fn main() -> ExitCode {
    let (flags, operands): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    let known = ["--spinning", "--native", "--print"];
    let [is_spinning, is_native, prints] = known.map(|flag| flags.iter().any(|given| given == flag));
    let (write, fuel): (fn(u64) -> String, _) =
        if is_spinning { (generate::spinning_program, SPINNING_FUEL) } else { (generate::program, PROGRAM_FUEL) };
    let seeded = |first: u64, count: u64| (first..first + count).map(|seed| (format!("seed {seed}"), write(seed)));
    let numbers: Vec<Option<u64>> = operands.iter().map(|operand| operand.parse().ok()).collect();
    let programs: Box<dyn Iterator<Item = (String, String)>> = match numbers[..] {
        _ if flags.iter().any(|flag| !known.contains(&flag.as_str())) => return usage(),
        [Some(first)] => Box::new(seeded(first, 1)),
        [Some(first), Some(count)] => Box::new(seeded(first, count)),
        [None] if let Ok(text) = std::fs::read_to_string(&operands[0]) => {
            Box::new([(operands[0].clone(), text)].into_iter())
        }
        _ => return usage(),
    };
    if prints {
        programs.for_each(|(_, text)| print!("{text}"));
        return ExitCode::SUCCESS;
    }
    let (mut tally, mut failures) = (Tally::default(), 0);
    for (name, text) in programs {
        let check =
            || if is_native { generate::check_natively(&text) } else { generate::check(&text, fuel, &mut tally) };
        if let Err(failure) =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)).unwrap_or(Err("panics".into()))
        {
            println!("{name}: {failure}");
            failures += 1;
        }
    }
    println!("{failures} failed; runs as written: {tally:?}");
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn usage() -> ExitCode {
    eprintln!("{USAGE}");
    ExitCode::from(2)
}
