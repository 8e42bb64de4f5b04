//! What a JIT waits for: compiling again after a change, and the way from the builder to LLVM text.

use crate::Selection;
use crate::timing::{best_of, time_of_processes, time_of_this_thread};
use irc::builder::{FunctionBuilder, Value};
use irc::ir::{Axis, ThreadQuery};
use irc::{Compiler, Device, Digest, Errors, Level, Math, OptOptions, Place, Program, Request, Type};
use irc_ir::Opaque;
use irc_tests::c::{Outcome, run};
use irc_tests::with;
use std::num::NonZeroUsize;
use std::process::Command;
use std::time::Duration;

const FUNCTIONS: usize = 1000;
const KERNEL_INSTRUCTIONS: usize = 200;
const TRIES: u32 = 15;

fn compiler(level: Level) -> Compiler {
    Compiler::with_options(with!(OptOptions::default(), level, jobs: Some(NonZeroUsize::MIN)))
}

fn timed<T>(work: impl FnOnce() -> Result<T, Errors>) -> Outcome<(Duration, T)> {
    let start = time_of_this_thread();
    work().map(|result| (time_of_this_thread() - start, result)).map_err(|errors| errors[0].to_string())
}

fn microseconds(time: Duration) -> String {
    format!("{} µs", time.as_micros())
}

/// How the functions call each other, and which of them are asked for.
struct Shape {
    name: &'static str,
    /// Function `n` calls so many, from `n * callees + 1` on.
    callees: usize,
    requests: usize,
}

const SHAPES: [Shape; 3] = [
    Shape { name: "one request, 4 callees each", callees: 4, requests: 1 },
    Shape { name: "one request, 10 callees each", callees: 10, requests: 1 },
    Shape { name: "1,000 requests, no calls", callees: 0, requests: FUNCTIONS },
];

/// A loop of seeded arithmetic with a branch in it, and then the calls: about 30 instructions.
fn define_function(program: &mut Program, shape: &Shape, number: usize, seed: u64) -> Result<(), Errors> {
    let (mut f, mut random) = (program.function(&format!("f{number}")), fastrand::Rng::with_seed(seed));
    let (x, state, left) = (f.param("x", Type::I64), f.variable("state", Type::I64), f.variable("left", Type::I64));
    f.returns(Type::I64);
    f.assign(state, x);
    f.assign(left, x);
    let mut stir = |f: &mut FunctionBuilder| {
        for _ in 0..3 {
            let old = f.read(state);
            let term = f.binary([Math::Mul, Math::Lshr, Math::Shl][random.usize(..3)], old, random.i64(3..40));
            let new = f.binary([Math::Add, Math::Xor][random.usize(..2)], term, x);
            f.assign(state, new);
        }
    };
    f.begin_while(|f| {
        let count = f.read(left);
        let fewer = f.binary(Math::Lshr, count, 1);
        f.assign(left, fewer);
        f.binary(Math::Ne, count, 0)
    });
    stir(&mut f);
    let now = f.read(state);
    let is_negative = f.binary(Math::Slt, now, 0);
    f.begin_if(is_negative);
    stir(&mut f);
    f.end_if();
    f.end_loop();
    stir(&mut f);
    let callees = (1..=shape.callees).map(|nth| number * shape.callees + nth).filter(|&callee| callee < FUNCTIONS);
    let result = callees.fold(f.read(state), |value, callee| f.call(&*format!("f{callee}"), &[value], Type::I64));
    f.ret(result);
    f.finish().map(drop)
}

fn compile_all(compiler: &mut Compiler, requests: &[Request]) -> Result<Vec<Digest>, Errors> {
    requests.iter().map(|request| Ok(compiler.compile(request)?.digest())).collect()
}

/// The times of the first compile, of the same with no division into parts, and of defining one leaf again and compiling.
fn recompile(shape: &Shape) -> Outcome<[Duration; 3]> {
    let requests: Vec<_> =
        (0..shape.requests).map(|number| Request::new(format!("f{number}")).arg(Type::I64)).collect();
    let whole: Vec<_> = requests.iter().map(|request| request.clone().part_size(usize::MAX)).collect();
    let (leaf, mut seeds) = (FUNCTIONS * 3 / 4, Vec::from_iter(0..FUNCTIONS as u64));
    let (mut kept, mut expected) = (None, Vec::new());
    best_of(TRIES, |rival| {
        if rival == 2 {
            let compiler: &mut Compiler = kept.as_mut().ok_or("nothing was compiled")?;
            seeds[leaf] += FUNCTIONS as u64;
            let (time, digests) = timed(|| {
                define_function(compiler.program(), shape, leaf, seeds[leaf])?;
                compile_all(compiler, &requests)
            })?;
            expected = digests;
            return Ok(time);
        }
        let mut fresh = compiler(Level::Eager);
        timed(|| (0..FUNCTIONS).try_for_each(|number| define_function(fresh.program(), shape, number, seeds[number])))?;
        let (time, digests) = timed(|| compile_all(&mut fresh, [&requests, &whole][rival]))?;
        if rival == 0 && kept.replace(fresh).is_some() && digests != expected {
            return Err(format!("{}: compiling again gave other code than compiling afresh", shape.name));
        }
        Ok(time)
    })
}

pub fn recompile_time(selection: &Selection) -> Outcome<()> {
    if selection.includes(&["embedding", "recompile"]) {
        println!(
            "\n{:<30}{:>12}{:>12}{:>12}{:>10}",
            "one leaf of 1,000 changes", "as one part", "first", "again", "of first"
        );
        for shape in &SHAPES {
            let [first, whole, again] = recompile(shape)?;
            let (share, [first, whole, again]) =
                (100.0 * again.div_duration_f64(first), [first, whole, again].map(microseconds));
            println!("{:<30}{whole:>12}{first:>12}{again:>12}{share:>9.2}%", shape.name);
        }
    }
    Ok(())
}

/// A stencil whose taps each check their index, with a line of source for each.
fn define_kernel(program: &mut Program) -> Result<usize, Errors> {
    let mut f = program.function("stencil");
    let (out, input, length) =
        (f.kernel().param("out", Type::PTR), f.param("input", Type::PTR), f.param("length", Type::I64));
    let [block, size, thread] =
        [ThreadQuery::BlockId, ThreadQuery::BlockDim, ThreadQuery::ThreadId].map(|query| f.thread(query, Axis::X));
    let (first, sum) = (f.binary(Math::Mul, block, size), f.variable("sum", Type::F64));
    let index = f.binary(Math::Add, first, thread);
    f.assign(sum, 0.0);
    for tap in 0..24 {
        let at = f.at(Place::new("stencil.lang", tap + 2, 5)).binary(Math::Add, index, i64::from(tap) - 12);
        let is_inside = f.binary(Math::Ult, at, length);
        f.begin_if(is_inside);
        let address = f.offset(input, Type::F64, at);
        let (sample, old): (Value, _) = (f.load(Type::F64, address), f.read(sum));
        let term = f.binary(Math::Fmul, sample, 1.0 / f64::from(tap + 3));
        let new = f.binary(Math::Fadd, old, term);
        f.assign(sum, new);
        f.end_if();
    }
    let (address, total) = (f.offset(out, Type::F64, index), f.read(sum));
    f.store(address, total);
    f.finish().map(|id| program.module().inner().functions[id].body.size())
}

pub fn kernel_latency(selection: &Selection) -> Outcome<()> {
    if !selection.includes(&["embedding", "latency"]) {
        return Ok(());
    }
    let request =
        Request::new("stencil").arg(Type::PTR).arg(Type::PTR).arg(Type::I64).on_device().device(Device::Nvptx64);
    let build =
        |mut compiler: Compiler| timed(|| Ok((define_kernel(compiler.program())?, compiler.compile(&request)?)));
    let (_, (size, as_written)) = build(compiler(Level::Resolve))?;
    if size.abs_diff(KERNEL_INSTRUCTIONS) > 5 {
        return Err(format!("the kernel has {size} instructions"));
    }
    // LLVM gets the kernel as it was built; and, to show what starting takes, a module with nothing in it.
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let (text, files) = (as_written.entry().llvm(), ["kernel.ll", "empty.ll"].map(|name| folder.path().join(name)));
    for (file, text) in files.iter().zip([text, text.lines().next().unwrap_or_default()]) {
        std::fs::write(file, text).map_err(|error| error.to_string())?;
    }
    let [peer, start, own] = best_of(4 * TRIES, |rival| match files.get(rival) {
        Some(file) => time_of_processes(|| run(Command::new("opt-22").args(["-O2", "-S"]).arg(file))),
        None => Ok(build(compiler(Level::Eager))?.0),
    })?;
    println!("\n{:<30}{:>12}{:>12}{:>10}", format!("a kernel of {size} instructions"), "opt -O2", "irc", "of opt");
    for (name, peer) in [("opt's whole process", peer), ("less its start", peer.saturating_sub(start))] {
        println!(
            "{name:<30}{:>12}{:>12}{:>9.2}%",
            microseconds(peer),
            microseconds(own),
            100.0 * own.div_duration_f64(peer)
        );
    }
    Ok(())
}
