//! A tiny map has one variant for every launch, no launcher, and none of LLVM's passes. It must still do what the interpreter does.

use crate::{compiler, engines};
use fastrand::Rng;
use irc::{Compiled, Compiler, Limits, OptOptions, Options, Request, Source, Type};
use irc_tests::native::processors;
use irc_tests::with;

const SEEDS: std::ops::Range<u64> = 0..60;
/// The words of each buffer, which are enough for every index.
const WORDS: usize = 640;
/// The number of blocks, their size along x, and the limit that a guard compares with.
const LAUNCHES: [[i64; 3]; 5] = [[1, 1, 1], [3, 16, 40], [2, 37, 70], [4, 64, 131], [3, 100, 300]];

/// Each guard lets a first or a last part of the threads through, or all but one. Some of the compared values wrap around.
fn guard(rng: &mut Rng) -> String {
    let comparison = rng.choice(["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge", "ne", "eq"]).unwrap();
    let (ty, limit) = rng.choice([("i64", i64::MAX), ("i32", i32::MAX.into()), ("i8", i8::MAX.into())]).unwrap();
    let (start, stride) = (rng.choice([0, 0, -45, limit - 45]).unwrap(), rng.choice([1, 1, 1, -1, 2, -3]).unwrap());
    let narrow = if ty == "i64" { "const" } else { "trunc" };
    let other = rng.choice(["%limit", "%limit", "%limit", "%narrow"]).unwrap();
    let operands = if rng.bool() { format!("%moved, {other}") } else { format!("{other}, %moved") };
    format!(
        "%narrow: {ty} = {narrow} %i  %limit: {ty} = {narrow} %n  %scaled: {ty} = mul %narrow, {stride}
         %moved: {ty} = add %scaled, {start}  %runs: bool = {comparison} {operands}"
    )
}

/// Computes `%result` from `%x` and `%y`. It never makes a NaN, whose bits would not be defined.
fn arithmetic(rng: &mut Rng, ty: &str) -> String {
    let (operations, comparison, constant): (&[&str], _, _) = match ty.starts_with('f') {
        true => (&["fadd", "fsub", "fmul", "fmin", "fmax"], "flt", "1.5"),
        false => (&["add", "sub", "mul", "xor", "shl", "ashr", "smin", "umax"], "slt", "7"),
    };
    let [first, second] = [(); 2].map(|()| *rng.choice(operations).unwrap());
    let last = match rng.u8(..4) {
        0 => format!("%less: bool = {comparison} %u, %y  %result: {ty} = select %less, %u, {constant}"),
        1 if !ty.starts_with('f') => format!("%result: {ty} = {} %u, 7", rng.choice(["sdiv", "urem"]).unwrap()),
        2 if ty.starts_with('f') => format!("%whole: i32 = fptosi %u  %result: {ty} = sitofp %whole"),
        2 => format!("%result: {ty} = {} %u", rng.choice(["popcnt", "clz", "ctz"]).unwrap()),
        _ => format!("%result: {ty} = {second} %u, {constant}"),
    };
    format!("%u: {ty} = {first} %x, %y  {last}")
}

fn kernel(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let ty = rng.choice(["i8", "i16", "i32", "i64", "f32", "f64"]).unwrap();
    let index = rng.choice(["const %i", "const %i", "sub 320, %i", "mul %i, 2", "urem %i, 37", "const %n"]).unwrap();
    let guard = if rng.u8(..4) == 0 { "%runs: bool = const true".into() } else { guard(rng) };
    format!(
        "kernel fn @k(%from: ptr, %to: ptr, %n: i64) {{
         entry:
           %thread: i64 = thread_id x  %block: i64 = block_id x  %size: i64 = block_dim x
           %first: i64 = mul %block, %size  %i: i64 = add %first, %thread
           {guard}
           br %runs, run, done
         run:
           %j: i64 = {index}  %p: ptr = offset %from, {ty}, %j  %q: ptr = offset %to, {ty}, %i
           %x: {ty} = load %p  %y: {ty} = load %q
           {}
           store %q, %result
           jump done
         done:
           ret
         }}",
        arithmetic(rng, ty)
    )
}

/// Random words whose halves, read as floats of either width, are of moderate size.
fn words(seed: u64) -> Vec<i64> {
    let mut rng = Rng::with_seed(seed);
    (0..WORDS).map(|_| (rng.u64(..) & 0x83ff_ffff_83ff_ffff | 0x4000_0000_4000_0000) as i64).collect()
}

/// What the interpreter leaves in the second buffer, after all the launches.
fn interpreted(kernel: &str) -> Vec<i64> {
    let launch = |[grid, block, n]: [i64; 3]| format!("launch @k(@from, @to, {n}) grid {grid} block {block}\n");
    let text = format!(
        "{kernel}
         device global @from: [i64; {WORDS}] = {:?}
         device global @to: [i64; {WORDS}] = {:?}
         global @copy: [i64; {WORDS}]
         fn @main() {{
         entry:
           {} to_host @copy, @to, {}
           jump show(0)
         show(%i: i64):
           %p: ptr = offset @copy, i64, %i  %word: i64 = load %p  print %word
           %next: i64 = add %i, 1  %more: bool = ult %next, {WORDS}
           br %more, show(%next), done
         done:
           ret
         }}",
        words(1),
        words(2),
        String::from_iter(LAUNCHES.map(launch)),
        8 * WORDS
    );
    let (module, mut output) = (irc::parse(&[Source::new("map.ir", text)]).unwrap(), Vec::new());
    let run = irc::interpret(&module, &Options::default(), Limits::RUN, &mut output).unwrap();
    assert!(run.diagnostics.is_empty(), "{}\n{kernel}", crate::said(&run.diagnostics));
    String::from_utf8(output).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

fn compile(kernel: &str, cpu: &str) -> Compiled {
    let mut compiler =
        Compiler::with_options(with!(OptOptions::default(), watch: irc::Watch::new([irc::Topic::Remarks])));
    crate::define(&mut compiler, kernel);
    compiler.compile(&Request::new("k").arg(Type::PTR).arg(Type::PTR).arg(Type::I64).on_device().cpu(cpu)).unwrap()
}

/// How the remark says that the kernel runs.
fn widths(compiled: &Compiled) -> &str {
    let remark = compiled.remarks().find(|remark| remark.kind == irc::RemarkKind::Vectorized).unwrap();
    remark.diagnostic.message.split_once(" runs ").unwrap().1
}

#[test]
fn random_tiny_maps_agree_with_the_interpreter() {
    let engines = engines();
    for (seed, kernel) in SEEDS.map(|seed| (seed, kernel(seed))) {
        let expected = interpreted(&kernel);
        for (position, cpu) in processors().into_iter().enumerate() {
            let compiled = compile(&kernel, cpu);
            assert!(widths(&compiled).ends_with("threads at a time"), "it is no tiny map:\n{kernel}");
            // Cranelift's code is the same for every processor.
            for engine in &engines[..if position == 0 { 3 } else { 1 }] {
                let loaded = engine.kernel::<(*const i64, *mut i64, i64)>(&compiled).unwrap();
                let (from, mut to) = (words(1), words(2));
                for [grid, block, n] in LAUNCHES {
                    // SAFETY: the interpreter has found no access outside such buffers.
                    unsafe { loaded.launch([grid, 1, 1], [block, 1, 1], 0, (from.as_ptr(), to.as_mut_ptr(), n)) }
                        .unwrap();
                    engine.wait_for_tiers().unwrap();
                }
                assert!(to == expected, "seed {seed}, for {cpu}:\n{kernel}");
            }
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_a_short_kernel_with_one_dimension_has_a_single_variant() {
    let widths_of = |axis: &str, ty: &str, steps: usize| {
        let step = |at: usize| format!("%y{at}: {ty} = mul %x{at}, %x{at}  %x{}: {ty} = xor %y{at}, {at} ", at + 1);
        let kernel = format!(
            "kernel fn @k(%from: ptr, %to: ptr, %n: i64) {{ entry: %i: i64 = thread_id {axis}  %p: ptr = offset %to, {ty}, %i
               %x0: {ty} = load %p  {}  store %p, %x{steps}  ret }}",
            String::from_iter((0..steps).map(step))
        );
        widths(&compile(&kernel, "x86-64-v3")).to_owned()
    };
    let two = "16 threads at a time, or 8 if its blocks' rows are no multiple of 16";
    assert_eq!(widths_of("x", "i32", 2), "16 threads at a time");
    assert_eq!(widths_of("x", "i64", 2), "8 threads at a time");
    assert_eq!(widths_of("y", "i32", 2), two);
    assert_eq!(widths_of("x", "i32", 40), two);
}

#[test]
fn a_launch_table_reports_bad_sizes_and_outlives_its_result() {
    let compiled = compiler("kernel fn @k(%p: ptr) { entry: store %p, 7  ret }")
        .compile(&Request::new("k").arg(Type::PTR).on_device());
    let (kernel, mut cell) = (engines()[0].kernel::<(*mut i64,)>(&compiled.unwrap()).unwrap(), 0);
    // SAFETY: the one thread writes the cell.
    let mut launch = |block: i64| unsafe { kernel.launch([1; 3], [block, 1, 1], 0, (&raw mut cell,)) };
    assert_eq!(launch(1 << 20).unwrap_err().name, "LaunchError");
    assert_eq!((launch(1), cell), (Ok(()), 7));
}

#[test]
fn a_tiny_map_may_have_any_name() {
    let [engine, ..] = engines();
    for name in ["__k", "irc_k", "irc.launch_table", "π", "##kernel#12", "7"] {
        let mut compiler = compiler(&format!("kernel fn @\"{name}\"(%p: ptr) {{ entry: store %p, 7  ret }}"));
        let compiled = compiler.compile(&Request::new(name).arg(Type::PTR).on_device()).unwrap();
        let (kernel, mut cell) = (engine.kernel::<(*mut i64,)>(&compiled).unwrap(), 0);
        // SAFETY: the one thread writes the cell.
        assert_eq!((unsafe { kernel.launch([1; 3], [1; 3], 0, (&raw mut cell,)) }, cell), (Ok(()), 7), "{name}");
    }
}
