//! Kernels compiled for the `cpu` device do what the interpreter does.

mod device_support;

use device_support::{assert_has, filter, irc_on, kernel_programs, output};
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

/// The program brings its own few C functions, so that no cross toolchain has to be installed.
#[test]
#[ignore = "needs clang-22, ld.lld-22 and qemu-aarch64"]
fn threads_wait_for_each_other_on_aarch64() {
    let library = include_str!("../device/aarch64_libc.c");
    let program = include_str!("../device/many_blocks.ir");
    let folder = tempfile::tempdir().unwrap();
    output(program, &format!("lower --target aarch64 --emit obj -o {}/program.o", folder.path().display()));
    let flags = ["--target=aarch64-linux-gnu", "-w", "-ffreestanding", "-nostdlib", "-static", "--ld-path=ld.lld-22"];
    filter(
        Command::new("clang-22").args(flags).args(["program.o", "-xc", "-", "-o", "main"]).current_dir(&folder),
        library,
    );
    assert_eq!(filter(Command::new("qemu-aarch64").arg(folder.path().join("main")), ""), output(program, "run"));
}
