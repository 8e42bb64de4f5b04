//! Programs of any size, each in a shape that tempts a compiler to take more than linear time or to recurse.
//!
//! Each has a `@main` that prints what it computes from the exported `@input`.

mod device;

use std::fmt::Write;

/// A family of programs.
pub struct Shape {
    pub name: &'static str,
    /// Writes one of about so many instructions, or for arrays elements.
    pub write: fn(usize) -> String,
}

pub const SHAPES: &[Shape] = &[
    Shape { name: "straight", write: straight },
    Shape { name: "selects", write: selects },
    Shape { name: "diamonds", write: diamonds },
    Shape { name: "switch", write: switch },
    Shape { name: "loop_nest", write: loop_nest },
    Shape { name: "call_chain", write: call_chain },
    Shape { name: "call_cycle", write: call_cycle },
    Shape { name: "call_tree", write: call_tree },
    Shape { name: "slots", write: slots },
    Shape { name: "accesses", write: accesses },
    Shape { name: "methods", write: methods },
    Shape { name: "exhausting", write: exhausting },
    Shape { name: "arrays", write: arrays },
    Shape { name: "constant_chain", write: constant_chain },
    Shape { name: "variables", write: variables },
    Shape { name: "array_updates", write: array_updates },
    Shape { name: "halves", write: halves },
    Shape { name: "bounds_checks", write: bounds_checks },
    Shape { name: "launches", write: device::launches },
    Shape { name: "buffers", write: device::buffers },
    Shape { name: "copies", write: device::copies },
    Shape { name: "launchers", write: device::launchers },
    Shape { name: "uniform", write: device::uniform },
    Shape { name: "barriers", write: device::barriers },
    Shape { name: "device_variables", write: device::device_variables },
    Shape { name: "tables", write: device::tables },
    Shape { name: "shared_library", write: device::shared_library },
];

fn each(count: usize, mut write: impl FnMut(usize, usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, index| {
        _ = writeln!(text, "{}", write(index, index + 1));
        text
    })
}

/// `@f` takes the input, as `%x0`, and a second number `%y`.
fn program(items: &str, body: &str) -> String {
    format!(
        "export global @input: i64 = 12345
export global @memory: [i64; 1024]
{items}
export fn @f(%x0: i64, %y: i64) -> i64 noinline {{
entry:
{body}
}}

fn @main() {{
entry:
  %x: i64 = load @input
  %y: i64 = urem %x, 7
  %r: i64 = call @f(%x, %y)
  print %r
  ret
}}
"
    )
}

fn straight(size: usize) -> String {
    let step = |i, j| {
        format!(
            "  %a{i}: i64 = mul %x{i}, {}\n  %b{i}: i64 = lshr %a{i}, {}\n  %c{i}: i64 = xor %b{i}, %a{i}
  %d{i}: i64 = add %c{i}, %y\n  %x{j}: i64 = sub %d{i}, {i}",
            2 * i + 3,
            1 + i % 60
        )
    };
    program("", &format!("{}  ret %x{}", each(size / 5, step), size / 5))
}

/// Every other select has equal arms, which an e-graph can match in exponentially many ways.
fn selects(size: usize) -> String {
    let step = |i, j| {
        format!(
            "  %c{i}: bool = ult %x{i}, {}\n  %s{i}: i64 = select %c{i}, %x{i}, %x{i}\n  %t{i}: i64 = xor %s{i}, %y
  %x{j}: i64 = select %c{i}, %t{i}, %s{i}",
            7 * i + 1
        )
    };
    program("", &format!("{}  ret %x{}", each(size / 4, step), size / 4))
}

fn diamonds(size: usize) -> String {
    let step = |i, j| {
        format!(
            "  %c{i}: bool = ult %x{i}, {}\n  br %c{i}, left{i}, right{i}
left{i}:\n  %l{i}: i64 = mul %x{i}, %y\n  store @memory, %l{i}\n  jump join{i}(%l{i})
right{i}:\n  %r{i}: i64 = sub %x{i}, {j}\n  jump join{i}(%r{i})\njoin{i}(%x{j}: i64):",
            3 * i + 1
        )
    };
    program("", &format!("{}  ret %x{}", each(size / 7, step), size / 7))
}

fn switch(size: usize) -> String {
    let cases: Vec<String> = (0..size / 3).map(|i| format!("{}: case{i}", 3 * i)).collect();
    let arm = |i, j| format!("case{i}:\n  %a{i}: i64 = mul %y, {j}\n  %b{i}: i64 = xor %a{i}, %x0\n  jump done(%b{i})");
    program(
        "",
        &format!("  switch %x0, done(%y), [{}]\n{}done(%r: i64):\n  ret %r", cases.join(", "), each(size / 3, arm)),
    )
}

/// One nest, as deep as the size allows. Each loop runs once for the input that `@main` gives.
fn loop_nest(size: usize) -> String {
    let depth = size / 7;
    let head = |i, j| {
        format!(
            "  jump head{i}(0, %x{i})\nhead{i}(%i{i}: i64, %s{i}: i64):\n  %go{i}: bool = ult %i{i}, %n
  br %go{i}, body{i}, done{i}\nbody{i}:\n  %x{j}: i64 = add %s{i}, %i{i}"
        )
    };
    let tail = |from_inside, _| {
        let i = depth - 1 - from_inside;
        let sum = if from_inside == 0 { format!("%x{depth}") } else { format!("%s{}", i + 1) };
        format!(
            "  %t{i}: i64 = xor {sum}, %y\n  %next{i}: i64 = add %i{i}, 1\n  jump head{i}(%next{i}, %t{i})\ndone{i}:"
        )
    };
    program("", &format!("  %n: i64 = lshr %x0, 13\n{}{}  ret %s0", each(depth, head), each(depth, tail)))
}

fn calling(count: usize, step: impl FnMut(usize, usize) -> String, last: &str) -> String {
    let last = format!("fn @g{count}(%x: i64, %y: i64) -> i64 {{\nentry:\n{last}\n}}");
    program(&(each(count, step) + &last), "  %r: i64 = call @g0(%x0, %y)\n  ret %r")
}

fn call_chain(size: usize) -> String {
    let link = |i, j| {
        format!(
            "fn @g{i}(%x: i64, %y: i64) -> i64 {{\nentry:\n  %a: i64 = mul %x, {}\n  %b: i64 = add %a, %y
  %r: i64 = call @g{j}(%b, %y)\n  %s: i64 = xor %r, %a\n  ret %s\n}}",
            2 * i + 3
        )
    };
    calling(size / 5, link, "  ret %x")
}

/// Only one member has an effect, so that it must travel all the way round.
fn call_cycle(size: usize) -> String {
    let link = |i, j| {
        format!(
            "fn @g{i}(%x: i64, %y: i64) -> i64 {{\nentry:\n  %stop: bool = ult %x, 5\n  br %stop, done, on\non:
  %a: i64 = sub %x, %y\n  %r: i64 = call @g{j}(%a, %y)\n  %s: i64 = add %r, {j}\n  ret %s\ndone:\n  ret %x\n}}"
        )
    };
    calling(size / 7, link, "  store @memory, %x\n  %r: i64 = call @g0(%x, %y)\n  ret %r")
}

/// Each function asks to be inlined and calls the next twice, though a run takes only one of the calls.
fn call_tree(size: usize) -> String {
    let level = |i, j| {
        format!(
            "fn @g{i}(%x: i64, %y: i64) -> i64 inline {{\nentry:\n  %odd: bool = ult %x, {j}\n  br %odd, one, other\none:
  %a: i64 = mul %x, %y\n  %r: i64 = call @g{j}(%a, %y)\n  ret %r\nother:\n  %b: i64 = sub %x, %y
  %s: i64 = call @g{j}(%b, %x)\n  ret %s\n}}"
        )
    };
    calling(size / 8, level, "  ret %x")
}

/// Every slot is written at the start, may be written in a block of its own, and is read at the end.
fn slots(size: usize) -> String {
    let count = size / 8;
    let start = each(count, |i, _| format!("  %p{i}: ptr = alloca i64\n  store %p{i}, %y"));
    let middle = each(count, |i, j| {
        format!(
            "  %c{i}: bool = ult %x0, {}\n  br %c{i}, set{i}, on{i}\nset{i}:\n  store %p{i}, {j}\n  jump on{i}\non{i}:",
            i * 7919 % 30_000
        )
    });
    let end = each(count, |i, j| format!("  %v{i}: i64 = load %p{i}\n  %x{j}: i64 = add %x{i}, %v{i}"));
    program("", &format!("{start}{middle}{end}  ret %x{count}"))
}

fn accesses(size: usize) -> String {
    let step = |i, j| {
        format!(
            "  %p{i}: ptr = offset %base, i64, {}\n  %v{i}: i64 = load %p{i}\n  %x{j}: i64 = add %x{i}, %v{i}
  %q{i}: ptr = offset %base, i64, {}\n  store %q{i}, %x{j}",
            i * 37 % 1000,
            i * 101 % 997
        )
    };
    program("", &format!("  %base: ptr = offset @memory, i64, %y\n{}  ret %x{}", each(size / 5, step), size / 5))
}

/// Every other method is generic.
fn methods(size: usize) -> String {
    let method = |i, j| {
        let (params, other) = if i % 2 == 0 { ("", "i64") } else { ("<T>", "T") };
        format!(
            "struct S{i} {{ v: i64 }}\nfn @m{params}(%y: {other}, %s: S{i}) -> i64 {{\nentry:\n  %v: i64 = get %s, v\n  %r: i64 = mul %v, {}\n  ret %r\n}}",
            2 * j + 1
        )
    };
    let call =
        |i, j| format!("  %s{i}: S{i} = make %x{i}\n  %m{i}: i64 = call @m(%y, %s{i})\n  %x{j}: i64 = xor %m{i}, %y");
    let fallback = "fn @m<T, U>(%y: T, %s: U) -> i64 {\nentry:\n  ret 0\n}";
    program(&(each(size / 6, method) + fallback), &format!("{}  ret %x{}", each(size / 6, call), size / 6))
}

/// The calls stand behind a branch that a run does not take. They are of many functions, each with its own fuel to burn.
fn exhausting(size: usize) -> String {
    const CALLS_OF_EACH: usize = 20;
    let (count, functions) = (size * 2 / 5, size * 2 / 5 / CALLS_OF_EACH + 1);
    let spinner = |i, j| {
        format!(
            "fn @spin{i}(%seed: i64) -> i64 noinline {{\nentry:\n  jump loop(%seed)\nloop(%x: i64):
  %a: i64 = mul %x, 6364136223846793005\n  %b: i64 = add %a, {}\n  %more: bool = ne %b, 1\n  br %more, loop(%b), done
done:\n  ret %x\n}}",
            2 * j + 1
        )
    };
    let call = |i, j| format!("  %r{i}: i64 = call @spin{}({j})\n  %x{j}: i64 = xor %x{i}, %r{i}", i / CALLS_OF_EACH);
    let start = "  %skip: bool = ne %x0, 0\n  br %skip, out, calls\nout:\n  ret %y\ncalls:";
    program(&each(functions, spinner), &format!("{start}\n{}  ret %x{count}", each(count, call)))
}

/// One constant is read piece by piece, and the other is loaded whole, passed on, and indexed.
fn arrays(size: usize) -> String {
    let length = size * 2 / 5;
    let numbers = |seed: usize| (0..length).map(|i| (i * seed % 65_521).to_string()).collect::<Vec<_>>().join(", ");
    let items = format!(
        "const @table: [i64; {length}] = [{}]\nconst @whole: [i64; {length}] = [{}]
fn @pick(%a: [i64; {length}], %i: i64) -> i64 {{\nentry:\n  %v: i64 = get %a, %i\n  ret %v\n}}",
        numbers(31),
        numbers(7919)
    );
    let count = size / 25;
    let read = |i, j| {
        format!(
            "  %p{i}: ptr = offset @table, i64, {}\n  %v{i}: i64 = load %p{i}\n  %w{i}: i64 = get %all, {i}
  %a{i}: i64 = mul %x{i}, %v{i}\n  %x{j}: i64 = add %a{i}, %w{i}",
            i * 7
        )
    };
    let end = format!("  %last: i64 = call @pick(%all, %y)\n  %r: i64 = add %x{count}, %last\n  ret %r");
    program(&items, &format!("  %all: [i64; {length}] = load @whole\n{}{end}", each(count, read)))
}

/// Each link calls the next with a constant, so each of the calls is evaluated.
fn constant_chain(size: usize) -> String {
    let link = |i, j| {
        format!(
            "fn @g{i}(%x: i64, %y: i64) -> i64 {{\nentry:\n  %r: i64 = call @g{j}({i}, {j})\n  %s: i64 = add %r, %x\n  ret %s\n}}"
        )
    };
    calling(size / 3, link, "  ret %y")
}

/// Each variable changes in one case of a `switch` in a loop, so all are live on every edge.
fn variables(size: usize) -> String {
    let count = size / 6;
    let slots = each(count, |i, _| format!("  %p{i}: ptr = alloca i64\n  store %p{i}, %x0"));
    let cases: Vec<String> = (0..count).map(|i| format!("{i}: case{i}")).collect();
    let arms = each(count, |i, j| {
        format!(
            "case{i}:\n  %v{i}: i64 = load %p{i}\n  %w{i}: i64 = add %v{i}, %next\n  store %p{}, %w{i}\n  jump loop(%next)",
            j % count
        )
    });
    let head = format!("loop(%i: i64):\n  %next: i64 = add %i, 1\n  switch %i, done, [{}]", cases.join(", "));
    program("", &format!("{slots}  jump loop(%y)\n{head}\n{arms}done:\n  %r: i64 = load %p0\n  ret %r"))
}

/// Each element of one array value is read and replaced.
fn array_updates(size: usize) -> String {
    let (count, ty) = (size / 3, format!("[i64; {}]", size / 3));
    let step = |i, j| {
        format!("  %v{i}: i64 = get %a{i}, {i}\n  %w{i}: i64 = add %v{i}, %y\n  %a{j}: {ty} = with %a{i}, {i}, %w{i}")
    };
    let body = format!("  %a0: {ty} = load @array\n{}  store @array, %a{count}\n  ret %w0", each(count, step));
    program(&format!("export global @array: {ty}"), &body)
}

fn halves(size: usize) -> String {
    let step = |i, j| format!("  %m{i}: f16 = fmul %h{i}, %scale\n  %h{j}: f16 = fadd %m{i}, {}.5", i % 50);
    let start = "  %h0: f16 = sitofp %y\n  %scale: f16 = fdiv 1.0, %h0";
    program("", &format!("{start}\n{}  %r: i64 = fptosi %h{}\n  ret %r", each(size / 2, step), size / 2))
}

/// Each read is behind a check that may throw, at an index that depends on the read before it.
fn bounds_checks(size: usize) -> String {
    let at = "fn @at(%i: i64, %n: i64) -> i64 {\nentry:\n  %ok: bool = ult %i, %n\n  br %ok, read, fail
read:\n  %p: ptr = offset @memory, i64, %i\n  %v: i64 = load %p\n  ret %v\nfail:\n  throw \"BoundsError\"\n}";
    let step = |i, j| {
        format!(
            "  %i{i}: i64 = add %s{i}, {}\n  %v{i}: i64 = call @at(%i{i}, %x0)\n  %s{j}: i64 = add %s{i}, %v{i}",
            i % 1000
        )
    };
    program(at, &format!("  %s0: i64 = const %y\n{}  ret %s{}", each(size / 8, step), size / 8))
}
