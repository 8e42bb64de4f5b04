//! Random C programs, each of which prints a checksum of its state.

use super::{Build, Outcome, Unit, execute, run};
use std::process::Command;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Verdict {
    Agrees,
    /// clang's build does not finish in a second, and perhaps never does.
    Skipped,
}

/// Compares clang's build of one program with irc's, for each of the lists of flags to `irc opt`.
pub fn compare(build: &Build, seed: u64, modes: &[&[&str]]) -> Outcome<Verdict> {
    let source = build.path(&format!("seed{seed}.c"));
    // csmith leaves a file in the directory that it runs in.
    run(Command::new("csmith").args(["--seed", &seed.to_string(), "-o"]).arg(&source).current_dir(build.path("")))?;
    let unit = Unit::file(source).with_flags(["-I/usr/include/csmith"]);
    let reference = build.link(&build.clang_objects(&unit, "-O0")?)?;
    let Some(expected) = execute(&reference, Duration::from_secs(1))? else { return Ok(Verdict::Skipped) };
    let module = build.import(&build.optimizable_llvm(&unit)?)?;
    for flags in modes {
        let found = build.output(&[build.irc_object(&module, flags)?])?;
        if found != expected {
            let [found, expected] = [&found, &expected].map(|output| String::from_utf8_lossy(output));
            return Err(format!("with {flags:?}, irc's build prints {found:?} and clang's {expected:?}"));
        }
    }
    Ok(Verdict::Agrees)
}
