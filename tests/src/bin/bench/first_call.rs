//! What the user of a JIT waits for: the way from the first call of the builder to a function that can be called.

use crate::Selection;
use crate::timing::{Rounds, milliseconds};
use irc::ir::{Axis, ThreadQuery};
use irc::lower::Backend;
use irc::{Compiler, Engine, EngineOptions, Errors, Math, OptOptions, Program, Request, Source, Type};
use irc_tests::c::Outcome;
use irc_tests::with;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

const ROUNDS: u32 = 51;
const REDEFINITIONS: [i64; 2] = [2000, 200_000];

/// Defines `@f`, which differs for each seed, and gives the request for it.
type Subject = fn(&mut Program, i64) -> Result<Request, Errors>;

const SUBJECTS: [(&str, Subject); 3] =
    [("300 instructions", arithmetic::<150>), ("a trivial function", arithmetic::<1>), ("a trivial kernel", kernel)];

fn arithmetic<const PAIRS: usize>(program: &mut Program, seed: i64) -> Result<Request, Errors> {
    let (mut f, mut random) = (program.function("f"), fastrand::Rng::with_seed(1));
    let x = f.param("x", Type::I64);
    f.returns(Type::I64);
    let mut values = vec![x, f.binary(Math::Mul, x, 2 * seed + 3)];
    for _ in 1..PAIRS {
        let (last, earlier) = (values[values.len() - 1], values[random.usize(..values.len())]);
        let term = f.binary([Math::Mul, Math::Lshr, Math::Shl][random.usize(..3)], earlier, random.i64(3..40));
        values.push(f.binary([Math::Add, Math::Xor][random.usize(..2)], last, term));
    }
    f.ret(values[values.len() - 1]);
    f.finish().map(|_| Request::new("f").arg(Type::I64))
}

fn kernel(program: &mut Program, seed: i64) -> Result<Request, Errors> {
    let mut f = program.function("f");
    f.kernel();
    let to = f.param("to", Type::PTR);
    let i = f.thread(ThreadQuery::ThreadId, Axis::X);
    let (address, value) = (f.offset(to, Type::I64, i), f.binary(Math::Add, i, seed));
    f.store(address, value);
    f.finish().map(|_| Request::new("f").arg(Type::PTR).on_device())
}

fn compiler() -> Compiler {
    Compiler::with_options(with!(OptOptions::default(), jobs: Some(NonZeroUsize::MIN)))
}

fn engine(options: EngineOptions) -> Outcome<Engine> {
    Engine::with_options(options).map_err(|errors| errors.to_string())
}

/// By the clock, since LLVM works on a thread of its own. The code is dropped, so a second call loads it again.
fn wait(engine: &Engine, subject: Subject, seed: i64) -> Outcome<Duration> {
    let (mut compiler, start) = (compiler(), Instant::now());
    let loaded = subject(compiler.program(), seed).and_then(|request| engine.load(&mut compiler, &request));
    loaded.map(|_| start.elapsed()).map_err(|errors| errors.to_string())
}

pub fn time_to_first_call(selection: &Selection) -> Outcome<()> {
    if !selection.includes(&["embedding", "first-call"]) {
        return Ok(());
    }
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let cranelift = engine(with!(EngineOptions::default(), backend: Backend::Cranelift))?;
    let engines = [
        engine(EngineOptions::default())?,
        cranelift,
        engine(with!(EngineOptions::default(), cache: Some(folder.path().into())))?,
    ];
    println!(
        "\n{:<22}{:>12}{:>12}{:>9}{:>12}{:>9}",
        "to the first call", "LLVM", "Cranelift", "faster", "cache hit", "faster"
    );
    for (name, subject) in SUBJECTS {
        // This fills the cache, and loads what each engine needs of the runtime.
        engines.iter().try_for_each(|engine| wait(engine, subject, 0).map(drop))?;
        let rounds = Rounds::<_, 3>::measure(ROUNDS, |rival| wait(&engines[rival], subject, 0))?;
        let time = |rival: usize| milliseconds(rounds.median(|times| times[rival]));
        let gain = |rival: usize| rounds.median(|times| times[0].div_duration_f64(times[rival]));
        println!("{name:<22}{:>12}{:>12}{:>8.1}×{:>12}{:>8.1}×", time(0), time(1), gain(1), time(2), gain(2));
    }
    let [.., (_, function), (_, kernel)] = SUBJECTS;
    print!("{:<22}", "kernel over function");
    for (engine, width) in engines.iter().zip([11, 11, 20]) {
        let rounds = Rounds::<_, 2>::measure(ROUNDS, |rival| wait(engine, [function, kernel][rival], 0))?;
        print!("{:>width$.2}×", rounds.median(|[function, kernel]| kernel.div_duration_f64(*function)));
    }
    println!();
    Ok(())
}

fn resident_bytes() -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status").map_err(|error| error.to_string())?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok());
    kilobytes
        .map(|kilobytes| kilobytes * 1024.0)
        .ok_or_else(|| "the system does not say how much memory is in use".into())
}

pub fn memory_of_redefinitions(selection: &Selection) -> Outcome<()> {
    if !selection.includes(&["redefinitions"]) {
        return Ok(());
    }
    let (engine, mut compiler) = (engine(with!(EngineOptions::default(), backend: Backend::Cranelift))?, compiler());
    println!("\n{:<22}{:>12}", "redefinitions", "memory");
    for version in 1..=REDEFINITIONS[1] {
        let text = format!("fn @f(%x: i64) -> i64 {{ entry: %r: i64 = add %x, {version}  ret %r }}");
        let defined = compiler.program().include_text(&Source::new("cell.ir", text));
        let f = defined
            .and_then(|()| engine.load(&mut compiler, &Request::new("f").arg(Type::I64))?.function::<(i64,), i64>());
        // SAFETY: the function touches no memory.
        if unsafe { f.map_err(|errors| errors.to_string())?.call((1,)) } != Ok(version + 1) {
            return Err(format!("version {version} gives a wrong result"));
        }
        if REDEFINITIONS.contains(&version) {
            println!("{version:<22}{:>12}", crate::usage::megabytes(resident_bytes()? as u64));
        }
    }
    Ok(())
}
