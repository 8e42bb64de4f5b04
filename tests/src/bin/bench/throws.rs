//! What it costs that code may throw, and what a throw costs.

use crate::Selection;
use crate::timing::{Rounds, milliseconds, time_of_this_thread};
use crate::usage::in_turns;
use irc::lower::{Backend, LowerOptions, OnThrow};
use irc::{Compiler, Engine, Errors, Options, Request, Source, Type};
use irc_tests::c::{Build, Outcome, kept_directory, run};
use irc_tests::with;
use std::path::Path;
use std::process::Command;

pub fn cost_of_throws(selection: &Selection) -> Outcome<()> {
    if !selection.includes(&["throws"]) {
        return Ok(());
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("throws");
    let text = std::fs::read_to_string(folder.join("recursion.ir")).map_err(|error| error.to_string())?;
    println!("\n{:<34}{:>12}{:>12}{:>10}", "throws", "peer", "irc", "time");
    recursion(Source::new("recursion.ir", text))?;
    deep_catch(&folder)
}

/// Compares an engine's code with code in which a throw ends the process.
fn recursion(source: Source) -> Outcome<()> {
    let load = || -> Result<_, Errors> {
        let optimized = irc::optimize(&irc::parse(std::slice::from_ref(&source))?, &Options::default())?;
        let options = with!(LowerOptions::default(), on_throw: Some(OnThrow::Exit), cpu: Some("native".into()));
        let mut compiler = Compiler::new();
        compiler.program().include_text(&source)?;
        let compiled = compiler.compile(&Request::new("fibonacci").arg(Type::I64))?;
        Ok((
            irc::lower::jit(&optimized.module, &options, Backend::Llvm)?,
            Engine::new()?.function::<(i64,), i64>(&compiled)?,
        ))
    };
    let (jit, returning) = load().map_err(|errors| errors.to_string())?;
    let address = jit.address("fibonacci").map_err(|error| error.to_string())?;
    // SAFETY: that is the function's type.
    let exiting = unsafe { std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn(i64) -> i64>(address) };
    let rounds = Rounds::<_, 2>::measure(31, |rival| {
        let start = time_of_this_thread();
        // SAFETY: the function touches no memory.
        let result = if rival == 0 { Ok(exiting(33)) } else { unsafe { returning.call((33,)) } };
        (result == Ok(3_524_578)).then(|| time_of_this_thread() - start).ok_or("the result is wrong".into())
    })?;
    let times = [0, 1].map(|rival| milliseconds(rounds.median(|times| times[rival])));
    print_row("recursion, beside `--on-throw exit`", times, rounds.median(|[peer, own]| own.div_duration_f64(*peer)));
    Ok(())
}

fn deep_catch(folder: &Path) -> Outcome<()> {
    let build = Build::new(&kept_directory("bench").join("throws"));
    let programs = [build.path("peer"), build.path("own")];
    run(Command::new("clang++-22").arg("-O2").arg(folder.join("deep.cpp")).arg("-o").arg(&programs[0]))?;
    run(irc_tests::irc().arg("build").arg(folder.join("deep.ir")).arg("-o").arg(&programs[1]))?;
    let mut commands = programs.map(Command::new);
    if run(&mut commands[0])?.stdout != run(&mut commands[1])?.stdout {
        return Err("the programs that catch differ in output".into());
    }
    let rounds = in_turns(5, &commands)?;
    let times = [0, 1].map(|rival| milliseconds(rounds.median(|usages| usages[rival].processor)));
    print_row(
        "ten frames up, beside C++",
        times,
        rounds.median(|[peer, own]| own.processor.div_duration_f64(peer.processor)),
    );
    Ok(())
}

fn print_row(name: &str, [peer, own]: [String; 2], ratio: f64) {
    println!("{name:<34}{peer:>12}{own:>12}{ratio:>9.3}×");
}
