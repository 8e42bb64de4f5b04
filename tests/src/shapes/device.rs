//! Shapes with many kernels, launches, buffers, barriers, device variables or tables.

use super::{each, program};

/// The start of a kernel in which `%p` is the thread's own element of `%to`.
const OWN_ELEMENT: &str = "entry:\n  %i: i64 = thread_id x\n  %p: ptr = offset %to, i64, %i";
const SIZES: &str = "grid 1 block 4";

/// `steps` works on the buffer `%d0`, which starts with the input, and leaves the result in `last`.
fn on_device(items: &str, steps: &str, last: &str) -> String {
    let start = "  store @memory, %x0\n  %d0: ptr = device_alloc 32\n  to_device %d0, @memory, 32";
    program(items, &format!("{start}\n{steps}  to_host @memory, {last}, 32\n  %r: i64 = load @memory\n  ret %r"))
}

/// A kernel that reads its thread's element of `%from`, and writes that of `%to`.
fn elementwise(name: &str, addend: &str) -> String {
    format!(
        "kernel fn @{name}(%to: ptr, %from: ptr, %c: i64) {{\n{OWN_ELEMENT}\n  %q: ptr = offset %from, i64, %i
  %v: i64 = load %q\n  %m: i64 = mul %v, %v\n  %s: i64 = add %m, {addend}\n  store %p, %s\n  ret\n}}"
    )
}

pub fn launches(size: usize) -> String {
    let kernels = each(size / 10, |i, j| elementwise(&format!("k{i}"), &j.to_string()));
    on_device(&kernels, &each(size / 10, |i, _| format!("  launch @k{i}(%d0, %d0, %y) {SIZES}")), "%d0")
}

/// All are allocated at the start and freed at the end.
pub fn buffers(size: usize) -> String {
    let count = size / 10;
    let steps = [
        each(count, |_, j| format!("  %d{j}: ptr = device_alloc 32")),
        each(count, |i, j| format!("  launch @k(%d{j}, %d{i}, %y) {SIZES}")),
        each(count, |i, _| format!("  device_free %d{i}")),
    ];
    on_device(&elementwise("k", "%c"), &steps.concat(), &format!("%d{count}"))
}

pub fn copies(size: usize) -> String {
    let step =
        |i, _| format!("  to_device %d0, @memory, 32\n  launch @k(%d0, %d0, {i}) {SIZES}\n  to_host @memory, %d0, 32");
    on_device(&elementwise("k", "%c"), &each(size / 10, step), "%d0")
}

/// Each export has a kernel of its own.
pub fn launchers(size: usize) -> String {
    let launcher = |i, j: usize| {
        format!(
            "{}\nexport fn @run{i}(%host: ptr, %y: i64) {{\nentry:\n  %d: ptr = device_alloc 32\n  to_device %d, %host, 32
  launch @k{i}(%d, %d, %y) {SIZES}\n  to_host %host, %d, 32\n  device_free %d\n  ret\n}}",
            elementwise(&format!("k{i}"), &j.to_string())
        )
    };
    on_device(&each(size / 16, launcher), "  call @run0(@memory, %y)\n", "%d0")
}

/// One kernel, whose steps lead from `%v0` to `%v{count}`.
fn one_kernel(items: &str, count: usize, step: impl FnMut(usize, usize) -> String) -> String {
    let steps = each(count, step);
    let kernel = format!(
        "{items}kernel fn @k(%to: ptr, %y: i64) {{\n{OWN_ELEMENT}\n  %v0: i64 = load %p\n{steps}  store %p, %v{count}\n  ret\n}}"
    );
    on_device(&kernel, &format!("  launch @k(%d0, %y) {SIZES}\n"), "%d0")
}

/// Each step has costly work that is the same in every thread.
pub fn uniform(size: usize) -> String {
    one_kernel("", size / 5, |i, j| {
        format!(
            "  %a{i}: i64 = add %y, {j}\n  %b{i}: i64 = udiv %a{i}, 7\n  %c{i}: i64 = urem %b{i}, 1009
  %m{i}: i64 = mul %v{i}, %c{i}\n  %v{j}: i64 = xor %m{i}, %v{i}"
        )
    })
}

pub fn barriers(size: usize) -> String {
    one_kernel("shared global @tile: [i64; 4]\n", size / 7, |i, j| {
        format!(
            "  %own{i}: ptr = offset @tile, i64, %i\n  store %own{i}, %v{i}\n  barrier
  %other{i}: ptr = offset @tile, i64, {}\n  %w{i}: i64 = load %other{i}\n  barrier\n  %v{j}: i64 = add %v{i}, %w{i}",
            i % 4
        )
    })
}

/// Every other variable changes.
pub fn device_variables(size: usize) -> String {
    let variables = each(size / 4, |i, j| format!("device global @g{i}: i64 = {j}"));
    one_kernel(&variables, size / 4, |i, j| {
        let read = if i % 2 == 0 { format!("load @g{i}") } else { format!("atomic_or @g{i}, {j}") };
        format!("  %w{i}: i64 = {read}\n  %m{i}: i64 = mul %v{i}, 3\n  %v{j}: i64 = add %m{i}, %w{i}")
    })
}

/// A chain of tables, each with an overlay of a function of its own.
pub fn tables(size: usize) -> String {
    let count = size / 10;
    let table = |i, j| {
        format!(
            "table @t{j} : @t{i}{}\nfn @g{i}(%x: i64) -> i64 {{\nentry:\n  ret %x\n}}
overlay(@t{j}) fn @g{i}(%x: i64) -> i64 {{\nentry:\n  %m: i64 = mul %x, %x\n  %r: i64 = add %m, {j}\n  ret %r\n}}",
            if j == count { " for device" } else { "" }
        )
    };
    one_kernel(&format!("table @t0\n{}", each(count, table)), count, |i, j| format!("  %v{j}: i64 = call @g{i}(%v{i})"))
}

/// Many kernels, each of which reaches all of one large library.
pub fn shared_library(size: usize) -> String {
    let link = |i, j| {
        format!(
            "fn @g{i}(%x: i64) -> i64 noinline {{\nentry:\n  %odd: i64 = or %x, 1\n  %q: i64 = urem {}, %odd
  %r: i64 = call @g{j}(%q)\n  %s: i64 = add %r, %x\n  ret %s\n}}
export kernel fn @k{i}(%to: ptr, %y: i64) {{\n{OWN_ELEMENT}\n  %r: i64 = call @g0(%y)\n  store %p, %r\n  ret\n}}",
            1000 + i
        )
    };
    let items = format!("{}fn @g{}(%x: i64) -> i64 {{\nentry:\n  ret %x\n}}", each(size / 10, link), size / 10);
    on_device(&items, &format!("  launch @k0(%d0, %y) {SIZES}\n"), "%d0")
}
