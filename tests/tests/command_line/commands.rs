//! The command line as a user meets it: its output, its exit statuses and its files.

use irc_tests::case::{Answer, answer};
use std::path::Path;

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn irc(args: &str, input: &str) -> Answer {
    answer(root(), &args.split(' ').collect::<Vec<_>>(), input)
}

fn transcript(args: &str, input: &str) -> String {
    let Answer { status, stdout, stderr } = irc(args, input);
    format!("$ irc {args}\n{stdout}{stderr}[status {status}]")
}

#[test]
fn effects_are_explained() {
    insta::assert_snapshot!("effects_text", transcript("effects --table gpu examples/bounds.ir", ""));
    insta::assert_snapshot!(
        "compare_table",
        transcript("effects --compare-table gpu tests/cases/overlay/removes_an_effect.ir", "")
    );
    let args = "opt --eval proven --remarks --table gpu tests/cases/core/bounds_overlay_plain.ir -o /dev/null";
    insta::assert_snapshot!("kept_by_proven", transcript(args, ""));
}

#[test]
fn json_names_the_overlay_that_weakens_a_promise() {
    let answer = irc("effects --json --table gpu tests/cases/overlay/host_promise_does_not_hide_a_device_write.ir", "");
    let rows: Vec<serde_json::Value> = serde_json::from_str(&answer.stdout).unwrap();
    let twice = rows.iter().find(|row| row["function"] == "twice").unwrap();
    let missing = &twice["missing"][0];
    assert_eq!((&missing["effect"], &missing["weakened_by"]["overlay"]), (&"effect_free".into(), &"gpu".into()));
    assert_eq!(missing["chain"][1]["message"], "overlay(@gpu) @double stores to @last");
}

#[test]
fn a_fold_names_the_promise_that_it_relies_on() {
    let said = irc("opt --eval proven --remarks tests/cases/julia/loop_with_promise.ir", "").stderr;
    assert!(said.contains("it relies on the promise terminates of @sum_to"), "{said}");
    let without = irc("opt --eval proven --ignore-promises tests/cases/julia/recursion_with_promise.ir", "").stdout;
    assert!(without.contains("call @factorial"), "{without}");
}

#[test]
fn overlays_are_checked() {
    let module = "table @gpu
fn @half(%x: i64) -> i64 { entry: %r: i64 = sdiv %x, 2  ret %r }
overlay(@gpu) fn @half(%x: i64) -> i64 consistent_overlay { entry: %r: i64 = ashr %x, 1  ret %r }
fn @twice<T: int>(%x: T) -> T { entry: %r: T = mul %x, 2  ret %r }
overlay(@gpu) fn @twice<T: int>(%x: T) -> T consistent_overlay { entry: %r: T = shl %x, 1  ret %r }
overlay(@gpu) fn @halv(%x: i64) -> i64 { entry: ret 1 }
fn @show(%x: i32) { entry: ret }
overlay(@gpu) fn @show<T>(%x: T) { entry: ret }";
    insta::assert_snapshot!("check_overlays", transcript("check --overlays -", module));
}

#[test]
fn errors_come_several_at_a_time() {
    let module = "struct Point { x: i64, y: i64 }
fn @f(%x: i64) -> i64 {
entry:
  %y: i64 = ad %x, 1
  %z i64 = add %y, 1
  ret %z
}
fn @g() { entry: jump nowhere }
fn @h(%p: Point) { entry: %b: i8 = add 300, 1  %c: i64 = get %p, z  ret }";
    insta::assert_snapshot!("several_errors", transcript("check -", module));
}

#[test]
fn undefined_behaviour_comes_with_the_call_stack() {
    insta::assert_snapshot!("call_stack", transcript("run tests/cases/core/stop_out_of_bounds.ir", ""));
    let unwritten = irc("run -", "fn @main() { entry: %s: ptr = alloca i64  %v: i64 = load %s  ret }");
    assert!(unwritten.status == 0 && unwritten.stderr.contains("never written"), "{unwritten:?}");
}

#[test]
fn a_built_program_runs() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    assert_eq!(answer(root(), &["build", "examples/bounds.ir", "-o", program.to_str().unwrap()], "").status, 0);
    assert_eq!(std::process::Command::new(program).output().unwrap().stdout, b"7\n");
}

#[test]
fn without_llvm_only_native_code_fails() {
    let run = |args: &[&str]| {
        irc_tests::irc().args(args).current_dir(root()).env("IRC_LLVM", "no-such-library.so").output().unwrap()
    };
    let native = run(&["run", "--native", "examples/bounds.ir"]);
    assert!(native.status.code() == Some(1) && String::from_utf8_lossy(&native.stderr).contains("no-such-library.so"));
    assert!(run(&["lower", "examples/bounds.ir"]).status.success());
}

#[test]
fn cargo_run_picks_irc() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    let output = cargo.args(["run", "--quiet", "--", "--version"]).current_dir(root()).output().unwrap();
    assert!(output.stdout.starts_with(b"irc "), "{output:?}");
}
