//! Random copies and launches must do the same before and after optimizing, with the race detector watching both.
//!
//! `IRC_BOUNDARY_SEEDS=FIRST..END` runs other seeds.

mod program;

use irc::{Ending, Limits, Options, Source, StopKind};
use irc_tests::with;
use std::collections::BTreeMap;

const SEEDS: std::ops::Range<u64> = 0..400;

/// Each must happen in some program, or the test says nothing of it.
const OUTCOMES: &[&str] = &[
    "specialised",
    "has `noalias` parameters",
    "passes fewer arguments",
    "`to_device` removed",
    "`to_host` removed",
    "`device_alloc` removed",
    "`store` removed",
    "launch of @raise removed",
    "moved before its loop",
    "moved after its loop",
    "stays in its loop",
    "fused with that of",
    "not fused",
    "no longer stores to a temporary buffer",
    "has work done once, on the host",
    "keeps uniform work",
    "split in two",
];

#[derive(PartialEq, Debug)]
struct Observed {
    output: String,
    thrown: Option<String>,
    exported: BTreeMap<String, Vec<u8>>,
}

fn parse(text: &str) -> Result<irc::Module, String> {
    irc::parse(&[Source::new("random.ir", text)]).map_err(describe)
}

fn describe(errors: irc::Errors) -> String {
    errors.iter().map(|error| irc::render(error, irc::Colour::Off)).collect()
}

fn observe(text: &str) -> Result<Observed, String> {
    let (mut output, limits) = (Vec::new(), with!(Limits::RUN, fuel: 10_000_000));
    let run = irc::interpret(&parse(text)?, &Options::default(), limits, &mut output).map_err(describe)?;
    let thrown = match run.report.ending {
        _ if !run.report.unwritten_reads.is_empty() => return Err(describe(run.diagnostics.into())),
        Ending::Returned(_) => None,
        Ending::Stopped(irc::Stop { kind: StopKind::Threw(name), .. }) => Some(name.to_string()),
        Ending::Stopped(_) => return Err(describe(run.diagnostics.into())),
    };
    let output = String::from_utf8_lossy(&output).into();
    Ok(Observed { output, thrown, exported: run.report.exported.into_iter().collect() })
}

/// Gives the messages of the remarks.
fn compare(text: &str) -> Result<Vec<String>, String> {
    let mut options = Options::default();
    (options.opt.watch, options.opt.verify_each) = (irc::Watch::new([irc::Topic::Remarks]), true);
    let before = observe(text).map_err(|error| format!("as written: {error}"))?;
    let optimized = irc::optimize(&parse(text)?, &options).map_err(describe)?;
    let after = observe(&irc::print(&optimized.module))?;
    if before != after {
        return Err(format!("as written: {before:?}\noptimized: {after:?}"));
    }
    Ok(optimized.remarks().map(|remark| remark.diagnostic.message.clone()).collect())
}

#[test]
fn optimizing_changes_nothing_that_can_be_observed() {
    let seeds = std::env::var("IRC_BOUNDARY_SEEDS").map_or(SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut unseen = OUTCOMES.to_vec();
    for seed in seeds {
        let text = program::program(seed);
        let outcome = std::panic::catch_unwind(|| compare(&text)).unwrap_or_else(|_| Err("irc panicked".into()));
        let remarks = outcome.unwrap_or_else(|error| {
            let path = format!("{}/boundary-{seed}.ir", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&path, &text).unwrap();
            panic!("seed {seed}, kept as {path}:\n{error}")
        });
        unseen.retain(|outcome| !remarks.iter().any(|remark| remark.contains(outcome)));
    }
    assert!(unseen.is_empty(), "no program led to: {unseen:?}");
}
