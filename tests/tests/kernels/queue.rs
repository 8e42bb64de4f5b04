//! Work on a GPU is queued. The stand-in driver runs it only when the host waits, so a missing wait shows.

use irc_tests::case::answer;
use irc_tests::gpu_suite::stand_in;
use std::process::Command;

/// `@waits` gives how often the host has waited for queued work.
const COUNTER: &str = r#"
extern fn @dlopen(ptr, i32) -> ptr
extern fn @dlsym(ptr, ptr) -> ptr
fn @waits() -> i64 noinline {
entry:
  %count: ptr = alloca i64
  %driver: ptr = call @dlopen("libcuda.so.1", 2i32)
  %ask: ptr = call @dlsym(%driver, "standInCountWaits")
  %status: i32 = call_indirect %ask(%count)
  %waits: i64 = load %count
  ret %waits
}
kernel fn @add(%sum: ptr, %term: i64) { entry: %old: i64 = load %sum  %new: i64 = add %old, %term  store %sum, %new  ret }
"#;

/// The exit status, and what was printed.
fn on_stand_in(text: &str) -> (i32, String) {
    let driver = stand_in();
    let built = answer(driver.path(), &["build", "--device=nvptx64", "-", "-o", "program"], &[COUNTER, text].concat());
    assert_eq!(built.status, 0, "{}", built.stderr);
    let ran = Command::new(driver.path().join("program")).env("LD_LIBRARY_PATH", driver.path()).output().unwrap();
    (ran.status.code().unwrap(), String::from_utf8_lossy(&ran.stdout).into())
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_thousand_launches_wait_once() {
    // The helper may write to memory, so the upload must be over before the first call.
    for (step, waits) in [("launch @add(%sum, %i) grid 1 block 1", 1), ("call @helper(%sum, %i)", 2)] {
        let text = format!(
            "fn @helper(%sum: ptr, %i: i64) noinline {{ entry: launch @add(%sum, %i) grid 1 block 1  ret }}
             const @zero: i64 = 0
             fn @main() {{
             entry: %host: ptr = alloca i64  %sum: ptr = device_alloc 8  to_device %sum, @zero, 8  jump again(0)
             again(%i: i64): {step}  %next: i64 = add %i, 1  %more: bool = ult %next, 1000  br %more, again(%next), done
             done: to_host %host, %sum, 8  %total: i64 = load %host  %waits: i64 = call @waits()  print %total, %waits  ret
             }}"
        );
        assert_eq!(on_stand_in(&text), (0, format!("499500 {waits}\n")), "{step}");
    }
}
