//! Kernels compiled for the `cpu` device do what the interpreter does.

use crate::support::{assert_has, filter, irc_on, kernel_programs, output};
use irc_tests::native::{emulate_aarch64, interpret};
use std::process::Command;

#[test]
fn native_kernels_agree_with_the_interpreter() {
    for (name, text) in kernel_programs(&["kernels/runs", "device"]) {
        if text.contains("fn @main") {
            let expected = irc_on(&text, "run");
            assert!(matches!(expected.status.code(), Some(0 | 3)), "{name}: {expected:?}");
            for level in ["-O0", "-O2"] {
                let found = irc_on(&text, &format!("run --native {level}"));
                assert_eq!((&found.status, &found.stdout), (&expected.status, &expected.stdout), "{name}: {found:?}");
            }
        }
    }
}

/// The interpreter runs the legalized module, and would see a read outside an allocation.
#[test]
fn a_masked_load_of_a_whole_vector_stays_within_the_buffer_s_padding() {
    let text = include_str!("../../kernels/runs/edges.ir");
    irc_tests::random_kernels::check(text).unwrap();
    let whole_load = r"= load %[\w.]+\n.*= splat 0.*\n.*= select";
    assert_has(&output(text, "lower --emit ir --target x86_64"), &[whole_load]);
}

#[test]
fn blocks_are_cut_into_slices_unless_their_threads_cooperate() {
    let slices = |text: &str| {
        // The number of slices is the last word but one of the kernel's plan.
        let (legalized, plan) = (output(text, "lower --emit ir"), r"\.plan: .* = \{.*, (\d+), \d+ *\}");
        regex::Regex::new(plan).unwrap().captures(&legalized).unwrap()[1].to_string()
    };
    let text = include_str!("../../kernels/runs/slices.ir");
    assert_eq!(slices(text), "3");
    for cooperation in ["barrier", "%seen: i64 = atomic_add.block %p, 1", "print %i"] {
        assert_eq!(
            slices(&text.replace("store %p, %new", &format!("store %p, %new  {cooperation}"))),
            "1",
            "{cooperation}"
        );
    }
}

const THROWS_BETWEEN_BARRIERS: &str = "
    fn @ratio(%a: i64, %b: i64) -> i64 noinline { entry:
      %r: i64 = sdiv %a, %b  ret %r }
    kernel fn @k() { entry:
      %t: i64 = thread_id y  %b: i64 = block_id x  %n: i64 = mul %t, %b  %d: i64 = sub %n, 15
      barrier  %r: i64 = call @ratio(1, %d)  barrier  ret }
    fn @main() { entry: launch @k() grid 4 block (1, 6, 1) ret }";

#[test]
#[ignore = "needs cc"]
fn a_built_program_says_what_was_thrown_where_and_by_whom() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    output(THROWS_BETWEEN_BARRIERS, &format!("build -o {}", program.display()));
    let ran = Command::new(program).output().unwrap();
    assert_eq!(ran.status.code(), Some(3));
    let wanted = r"thread \(0, 5, 0\) of block \(3, 0, 0\) of kernel @k threw DivideError in @ratio \(.*:3:\d+\)";
    assert_has(&String::from_utf8_lossy(&ran.stderr), &["KernelException", wanted]);
}

#[test]
#[ignore = "needs cc"]
fn an_embedder_launches_an_exported_kernel() {
    let kernel = "export kernel fn @fill(%divisor: i32, %out: ptr) { entry:
        %t: i64 = thread_id x  %p: ptr = offset %out, i32, %t  %v: i32 = sdiv 12, %divisor  store %p, %v  ret }";
    let embedder = r#"
        #include <stdio.h>
        const char *fill(const long sizes[7], const void *params), *irc_device_detail(void);
        int main(void) {
            int out[2];
            long sizes[7] = {1, 1, 1, 2, 1, 1, 0};
            struct { int divisor; int *out; } good = {4, out}, bad = {0, out};
            printf("%d ", !fill(sizes, &good));
            printf("%d %s ", out[1], fill(sizes, &bad));
            puts(irc_device_detail());
        }"#;
    let folder = tempfile::tempdir().unwrap();
    output(kernel, &format!("lower --emit obj -o {}/kernel.o", folder.path().display()));
    filter(Command::new("cc").args(["kernel.o", "-xc", "-", "-pthread", "-o", "main"]).current_dir(&folder), embedder);
    assert_has(&filter(&mut Command::new(folder.path().join("main")), ""), &["^1 3 KernelException .* DivideError"]);
}

#[test]
#[ignore = "needs clang-22, ld.lld-22, qemu-aarch64 and a C library for AArch64"]
fn kernels_agree_with_the_interpreter_on_aarch64() {
    for (name, text) in kernel_programs(&["kernels/runs", "device"]).iter().filter(|it| it.1.contains("fn @main")) {
        let source = irc::parse(&[irc::Source::new("0.ir", text.as_str())]).unwrap();
        let module = irc::optimize(&source, &irc::Options::default()).unwrap().module;
        interpret(&module).unwrap().compare(name, emulate_aarch64(&module)).unwrap();
    }
}

#[test]
fn a_remark_says_how_each_kernel_runs() {
    let text = "
        export kernel fn @gather(%to: ptr, %from: ptr, %indices: ptr) { entry:
          %t: i64 = thread_id x  %at: ptr = offset %indices, i64, %t  %i: i64 = load %at
          %p: ptr = offset %from, f32, %i
          %x: f32 = load %p
          %q: ptr = offset %to, f32, %t  store %q, %x  ret }
        export kernel fn @spin(%flag: ptr) { entry: jump look
          look: %seen: i32 = atomic_load %flag  %is_set: bool = ne %seen, 0  br %is_set, done, look
          done: ret }";
    let said = String::from_utf8(irc_on(text, "lower --cpu x86-64-v3 --target x86_64 --remarks").stderr).unwrap();
    assert_has(
        &said,
        &["@gather runs 16 threads at a time", r"this load is a gather.*:5:", "@spin runs as fibers", "may spin"],
    );
}
