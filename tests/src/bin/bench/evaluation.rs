//! Calls that run at compile time: `irc opt` beside clang's faster constant evaluator, on the same functions.

use crate::Selection;
use crate::timing::{best_of, milliseconds, time_of_processes};
use irc_tests::c::{Outcome, run};
use std::path::Path;
use std::process::Command;

const TRIES: u32 = 5;

pub fn evaluation_time(selection: &Selection) -> Outcome<()> {
    let selected = ["loop", "recursion"].into_iter().filter(|name| selection.includes(&["evaluation", name]));
    for (row, name) in selected.enumerate() {
        if row == 0 {
            println!("\n{:<18}{:>12}{:>12}{:>14}", "time to evaluate", "clang", "irc opt", "irc is faster");
        }
        let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("evaluation").join(name);
        let mut clang = Command::new("clang-22");
        clang.args(["-std=c++20", "-fexperimental-new-constant-interpreter", "-fconstexpr-steps=2000000000"]);
        clang.args(["-S", "-emit-llvm", "-o", "-"]).arg(stem.with_extension("cpp"));
        let mut irc = irc_tests::irc();
        irc.args(["opt", "--jobs", "1"]).arg(stem.with_extension("ir"));
        let (mut rivals, mut results) = ([clang, irc], [None, None]);
        let [peer, own] = best_of(TRIES, |rival| {
            time_of_processes(|| run(&mut rivals[rival]).map(|output| results[rival] = returned(&output.stdout)))
        })?;
        if results[0].is_none() || results[0] != results[1] {
            return Err(format!("{name}: clang and irc do not both fold it to one number: {results:?}"));
        }
        let speedup = peer.div_duration_f64(own);
        println!("{name:<18}{:>12}{:>12}{speedup:>13.2}×", milliseconds(peer), milliseconds(own));
    }
    Ok(())
}

/// The constant that the output's first `ret` gives.
fn returned(output: &[u8]) -> Option<i64> {
    String::from_utf8_lossy(output)
        .lines()
        .find(|line| line.trim_start().starts_with("ret "))?
        .rsplit(' ')
        .next()?
        .parse()
        .ok()
}
