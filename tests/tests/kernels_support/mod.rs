//! Reads the programs in `kernels/`, and runs them in the interpreter.

#![allow(dead_code, reason = "each test binary uses its own part")]

use irc_analysis::{Ending, Limits, ResolveOptions, resolve};
use irc_ir::{Diagnostic, Module, Source};
use std::path::Path;

/// The name and text of each program in a folder. A file holds several, with a line of `// ---` between them.
pub fn programs(folder: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(folder);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut programs = Vec::new();
    for path in paths {
        let (name, text) = (path.file_name().unwrap().display(), std::fs::read_to_string(&path).unwrap());
        programs
            .extend((1..).zip(text.split("// ---\n")).map(|(at, text)| (format!("{name} #{at}"), text.to_string())));
    }
    programs
}

pub struct Expectation {
    pub output: String,
    /// What the report of a throw or a stop must hold.
    pub said: Vec<String>,
}

impl Expectation {
    pub fn of(text: &str) -> Self {
        let lines = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
        let said = lines("// throws: ").chain(lines("// stops: ")).map(String::from).collect();
        Self { output: lines("// prints: ").flat_map(|line| [line, "\n"]).collect(), said }
    }
}

pub struct Outcome {
    pub output: String,
    /// Empty if `@main` returned.
    pub report: String,
}

/// Links texts that are named `0.ir`, `1.ir` and so on.
pub fn resolved(texts: &[&str]) -> Result<Module, String> {
    let sources: Vec<_> = texts.iter().enumerate().map(|(at, &text)| Source::new(format!("{at}.ir"), text)).collect();
    let text = |errors: Vec<Diagnostic>| errors.iter().map(|error| format!("{error}\n")).collect::<String>();
    irc_ir::parse(&sources).and_then(|module| resolve(&module, &ResolveOptions::default())).map_err(text)
}

pub fn run(texts: &[&str]) -> Outcome {
    let module = resolved(texts).unwrap_or_else(|errors| panic!("{errors}\n{}", texts.concat()));
    let mut output = Vec::new();
    let report = match irc_analysis::run(&module, module.main().unwrap(), Limits::RUN, &mut output).ending {
        Ending::Returned(_) => String::new(),
        Ending::Stopped(stop) => {
            stop.notes(&module).iter().fold(stop.kind.describe(&module), |text, note| format!("{text}\n{note}"))
        }
    };
    Outcome { output: String::from_utf8(output).unwrap(), report }
}
