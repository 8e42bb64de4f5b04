//! Prints the worst error of each function of the math library.

use irc::Type;
use irc_tests::c::Outcome;
use irc_tests::math::{Checker, Function};
use std::process::ExitCode;

const USAGE: &str = "usage: math_accuracy (all | COUNT) [NAME…]
`all` checks each f32 function of one argument on every input, and the others on 10^8. A name is as in `exp` or `exp_f32`.";

/// Gives whether every error is allowed.
fn measure(count: Option<u64>, names: &[String]) -> Outcome<bool> {
    let is_wanted =
        |it: &Function| names.is_empty() || names.iter().any(|name| *name == it.name() || name == it.method());
    let (checker, functions, mut passes) = (Checker::new()?, Vec::from_iter(Function::all().filter(is_wanted)), true);
    if functions.is_empty() {
        return Err(USAGE.into());
    }
    for function in functions {
        let worst = match count {
            None if function.ty == Type::F32 && function.math.arity() == 1 => checker.exhaustive(function)?,
            _ => checker.sampled(function, count.unwrap_or(100_000_000))?,
        };
        let (args, verdict) =
            (&worst.args[..function.math.arity()], if worst.is_allowed(function) { "" } else { "  TOO LARGE" });
        println!("{:<14}{:.3} ULP at {args:?}{verdict}", function.name(), worst.ulps);
        passes &= worst.is_allowed(function);
    }
    Ok(passes)
}

fn main() -> ExitCode {
    let args = Vec::from_iter(std::env::args().skip(1));
    let outcome = match args.split_first() {
        Some((count, names)) if count == "all" || count.parse::<u64>().is_ok() => measure(count.parse().ok(), names),
        _ => Err(USAGE.into()),
    };
    ExitCode::from(u8::from(!outcome.unwrap_or_else(|error| {
        eprintln!("{error}");
        false
    })))
}
