//! Runs a program before and after optimizing it, in each mode and on several inputs.

use super::{SCENARIOS, externs};
use crate::native::{self, Loaded};
use crate::with;
use fastrand::Rng;
use irc::lower::{Collection, LowerOptions};
use irc::{Ending, EvalMode, Extraction, Level, Limits, Module, OptOptions, Options, Pass, Source, StopKind};
use irc_ir::{Effect, Image, Opaque};
use std::sync::LazyLock;

/// What the original program did on its inputs, which shows whether the check was worth much.
#[derive(Clone, Copy, Default, Debug)]
pub struct Tally {
    pub returned: u64,
    pub threw: u64,
    pub endless: u64,
}

#[derive(PartialEq, Debug)]
enum Behaviour {
    Ends { output: String, thrown: Option<String>, exported: Vec<(String, Vec<u8>)> },
    Endless,
}

static MODES: LazyLock<[(&str, OptOptions); 6]> = LazyLock::new(|| {
    // Evaluation is to give up on an endless loop quickly.
    let plain = with!(OptOptions::default(), fuel: 200_000, verify_each: true);
    [
        ("-O0", with!(plain.clone(), level: Level::Resolve)),
        ("--eval traced", plain.clone()),
        ("--eval proven", with!(plain.clone(), eval: EvalMode::Proven, verify_each: false)),
        ("--eval off", with!(plain.clone(), eval: EvalMode::Off)),
        ("-O3", with!(plain.clone(), level: Level::Saturate, verify_each: false)),
        ("-O3 --extract worst", with!(plain, level: Level::Saturate, extraction: Extraction::Worst)),
    ]
});

/// Each pass once, so that it meets code which the usual order would have cleaned first.
fn shuffled_passes(seed: u64) -> Vec<Pass> {
    let mut passes = Pass::ALL.to_vec();
    Rng::with_seed(seed).shuffle(&mut passes);
    passes
}

/// Each scenario with a small number and with another. Their bytes also suit a spinning program.
fn inputs() -> Vec<u64> {
    let mut random = Rng::with_seed(1);
    let large = [0x7f, u32::MAX.into(), 0x8000_0000, 0x80, 0x1234_5678_9abc, 0xfe];
    (0..SCENARIOS).flat_map(|at| [random.u64(..5), large[at as usize]].map(|value| value * SCENARIOS + at)).collect()
}

fn under_overlays(opt: OptOptions) -> Options {
    let mut options = with!(Options::default(), opt);
    options.tables.table = Some("inner".into());
    options
}

fn messages(errors: irc::Errors) -> String {
    errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn parsed(text: &str) -> Result<Module, String> {
    irc::parse(&[Source::new("random.ir", text)]).map_err(messages)
}

/// The interpreter has no C library, so it gets definitions that do the same.
fn with_externs(text: &str) -> Result<Module, String> {
    irc::parse(&[Source::new("random.ir", text), Source::new("library.ir", externs::definitions_for(text))])
        .map_err(messages)
}

/// The module that `options` make of a source, as it reads back from its text.
fn compiled(source: &Module, options: &Options) -> Result<Module, String> {
    let optimized = irc::optimize(source, options).map_err(messages)?;
    if !optimized.warnings.is_empty() {
        return Err(messages(optimized.warnings.into()));
    }
    with_externs(&irc::print(&optimized.module))
}

/// The interpreter checks every promise but `terminates`, for which there is the fuel.
fn behaviours(source: &Module, table: Option<&str>, fuel: u64) -> Result<Vec<Behaviour>, String> {
    let tables = with!(irc::ResolveOptions::default(), table: table.map(Into::into));
    let mut module = irc_analysis::resolve(source.inner(), &tables).map_err(messages)?;
    if table.is_some() {
        irc_analysis::weaken_promises(&mut module);
    }
    let main = module.main().ok_or("there is no @main")?;
    let global = module.globals.keys().find(|&id| &module.names[module.globals[id].name] == "input");
    let run = |input: u64| {
        let (mut image, mut output) = (Image::default(), Vec::new());
        image.append(0, &irc_ir::Constant::Bits(input));
        module.globals[global.ok_or("there is no @input")?].init = image;
        let mut report = irc_interp::run(&module, main, with!(Limits::RUN, fuel), &mut output);
        let thrown = match report.ending {
            Ending::Returned(_) => None,
            Ending::Stopped(stop) => match stop.kind {
                StopKind::Threw(what) => Some(what),
                StopKind::OutOfFuel if !module.functions[main].attributes.promises.has(Effect::Terminates) => {
                    return Ok(Behaviour::Endless);
                }
                kind => return Err(format!("on input {input}, the program {}", kind.describe(&module))),
            },
        };
        report.exported.sort();
        Ok(Behaviour::Ends { output: String::from_utf8_lossy(&output).into(), thrown, exported: report.exported })
    };
    inputs().into_iter().map(run).collect()
}

/// Checks a program that takes less than `fuel` if it ends at all. The error names the mode that failed.
pub fn check(text: &str, fuel: u64, tally: &mut Tally) -> Result<(), String> {
    let as_written = |error| format!("as written: {error}");
    let source = parsed(text).map_err(as_written)?;
    let expected = with_externs(text).and_then(|whole| behaviours(&whole, Some("inner"), fuel)).map_err(as_written)?;
    for behaviour in &expected {
        match behaviour {
            Behaviour::Ends { thrown: None, .. } => tally.returned += 1,
            Behaviour::Ends { .. } => tally.threw += 1,
            Behaviour::Endless => tally.endless += 1,
        }
    }
    let passes = shuffled_passes(text.len() as u64);
    let names = format!("--passes {}", passes.iter().map(ToString::to_string).collect::<Vec<_>>().join(","));
    let by_hand = (names.as_str(), with!(MODES[1].1.clone(), passes: Some(passes)));
    for (mode, options) in MODES.iter().map(|(name, options)| (*name, options)).chain([(by_hand.0, &by_hand.1)]) {
        let module = compiled(&source, &under_overlays(options.clone()));
        let found =
            module.and_then(|module| behaviours(&module, None, fuel)).map_err(|error| format!("{mode}: {error}"))?;
        if let Some(at) = (0..found.len()).find(|&at| found[at] != expected[at]) {
            return Err(format!(
                "{mode}: differs on input {}:\n{:?}\nin place of\n{:?}",
                inputs()[at],
                found[at],
                expected[at]
            ));
        }
    }
    Ok(())
}

/// Compares native code at each level with the interpreter, on every input of a program that ends.
pub fn check_natively(text: &str) -> Result<(), String> {
    let source = parsed(text)?;
    let expected = behaviours(&with_externs(text)?, Some("inner"), Limits::RUN.fuel)?;
    for (flag, level) in [("-O0", Level::Resolve), ("-O2", Level::default()), ("-O3", Level::Saturate)] {
        let module =
            irc::optimize(&source, &under_overlays(with!(OptOptions::default(), level))).map_err(messages)?.module;
        // The default level runs as users run it.
        let collection = if level == Level::default() { Collection::Builtin } else { Collection::Eager };
        let options = with!(LowerOptions::default(), cpu: Some("native".into()), collection);
        let backends =
            [("LLVM", Loaded::new(&module, &options)?), ("Cranelift", Loaded::by_cranelift(&module, &options)?)];
        for (input, expected) in inputs().into_iter().zip(&expected) {
            let Behaviour::Ends { output, thrown, .. } = expected else { return Err("it does not end".into()) };
            let expected = native::Behaviour { status: if thrown.is_some() { 3 } else { 0 }, output: output.clone() };
            for (backend, loaded) in &backends {
                loaded.set("input", input)?;
                expected.compare(&format!("through {backend} at {flag}, on input {input}"), loaded.run())?;
            }
        }
    }
    Ok(())
}
