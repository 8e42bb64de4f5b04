//! What irc says about device code, and what it writes for a launcher. None of this needs LLVM.

use crate::support::{assert_has, irc_on, output, refusal};
use serde_json::{Value, json};

#[test]
fn a_refusal_leads_from_the_kernel_through_every_call() {
    let text = "mutable struct Box { v: i64 }
        export global @counter: i64
        fn @inner(%out: ptr) { entry:
          %v: i64 = load @counter
          %box: Box = new %v  store %out, %box  ret }
        fn @outer(%out: ptr) noinline { entry:
          call @inner(%out)  ret }
        export kernel fn @run(%out: ptr) { entry:
          call @outer(%out)  ret }";
    let said = refusal(text, "check --device nvptx64");
    let chain =
        r"(?s)kernel @run uses @counter.*?:9:.*?@run calls @outer.*?@outer calls @inner.*?:7:.*?@inner does so.*?:4:";
    assert_has(&said, &[chain, "kernel @run lets a new Box escape, but nvptx64 has no allocator"]);
    assert!(!refusal(text, "check").contains("escape"));
}

#[test]
fn each_thing_that_a_side_cannot_do_is_refused() {
    let launch = "fn @main() { entry: launch @k() grid 1 block 1  ret }";
    let cases = [
        ("fn @main() { entry: barrier  ret }".into(), "@main runs `barrier` on the host"),
        ("export kernel fn @k(%p: ptr) { entry: device_free %p  ret }".into(), "runs `device_free` on the device"),
        ("device global @v: i64  fn @main() { entry: store @v, 1  ret }".into(), "treats @v, a `device` global"),
        ("shared global @s: i64  export fn @f() -> ptr { entry: ret @s }".into(), "a `shared` global, on the host"),
        (
            "mutable struct M {}  struct S { m: [M; 1] }  export kernel fn @k(%s: S) { entry: ret }".into(),
            "reference inside argument 1",
        ),
        (
            format!(
                "mutable struct M {{ v: i64 }}  kernel fn @k() {{ entry: %m: M = kernel_state  set %m, v, 1  ret }} {launch}"
            ),
            "(?s)needs a `kernel_state` of type M.*gives it no `state`",
        ),
        (
            "shared global @s: [i8; 49153]  export kernel fn @k(%p: ptr) { entry: store %p, @s  ret }".into(),
            "49153 bytes of shared memory",
        ),
        ("export device fn @f() { entry: throw \"E\" }".into(), "needs hidden parameters"),
    ];
    for (text, wanted) in cases {
        assert_has(&refusal(&text, "check --device nvptx64"), &[wanted]);
    }
}

#[test]
fn hidden_parameters_count_against_the_limit() {
    let kernel = |end: &str| format!("export kernel fn @k(%a: [i8; 4096]) {{ entry: {end} }}");
    output(&kernel("ret"), "check --device nvptx64 --arch sm_60");
    assert_has(&refusal(&kernel("throw \"E\""), "check --device nvptx64 --arch sm_60"), &["4104 bytes .* 4096"]);
}

#[test]
fn code_that_folds_away_is_no_error() {
    let text = "export global @host: i64
        fn @f(%debug: bool) { entry: br %debug, log, done  log: store @host, 1  jump done  done: ret }
        export kernel fn @k() { entry: call @f(false)  ret }";
    output(text, "check");
    refusal(text, "check -O0");
}

#[test]
fn a_barrier_under_a_branch_of_the_thread_is_warned_of() {
    let warnings = |id: &str, otherwise: &str| {
        let text = format!(
            "fn @sync() noinline {{ entry: barrier  ret }}
             export kernel fn @k() {{ entry:
               %i: i64 = {id} x  %low: bool = ult %i, 4  br %low, wait, other
               wait: call @sync()  ret
               other: {otherwise} }}"
        );
        let checked = irc_on(&text, "check");
        assert!(checked.status.success());
        String::from_utf8(checked.stderr).unwrap()
    };
    assert_has(&warnings("thread_id", "ret"), &["warning: kernel @k calls @sync, which has a barrier, under a branch"]);
    assert_eq!(warnings("block_id", "ret") + &warnings("thread_id", "throw \"BoundsError\""), "");
}

#[test]
fn hidden_parameters_go_only_where_they_are_used() {
    let text = "mutable struct Log { v: i64 }
        fn @plain(%p: ptr) noinline { entry: %old: i64 = atomic_add %p, 1  ret }
        fn @logs() noinline { entry: %log: Log = kernel_state  set %log, v, 1  ret }
        export kernel fn @quiet(%p: ptr) { entry: call @plain(%p)  ret }
        export kernel fn @loud(%p: ptr) { entry: call @plain(%p)  call @logs()  ret }";
    let one = r"\(ptr %v0\)";
    let wanted =
        [format!("@plain{one}"), format!("@logs{one}"), format!("@quiet{one}"), r"@loud\(ptr %v0, ptr %v1\)".into()];
    assert_has(&output(text, "lower --device nvptx64 --side device"), &wanted.each_ref().map(String::as_str));
}

#[test]
fn the_manifest_describes_each_parameter() {
    let text = "mutable struct M { a: i32, b: i64 }  struct Nothing {}
        fn @write(%m: M) noinline { entry: %p: ptr = field %m, M, b  store %p, 1  ret }
        export kernel fn @k(%flag: i8, %n: Nothing, %read: M, %written: M) { entry:
          %a: i32 = get %read, a  barrier  %q: i32 = sdiv 1, %a  call @write(%written)  ret }";
    let manifest: Value = serde_json::from_str(&output(text, "lower --device amdgcn --emit manifest")).unwrap();
    let object = json!({ "size": 16, "alignment": 8 });
    let parameters = json!([
        { "size": 1, "alignment": 1, "offset": 0, "intent": "in", "argument": 0 },
        { "size": 8, "alignment": 8, "offset": 8, "intent": "in", "argument": 2, "object": object },
        { "size": 8, "alignment": 8, "offset": 16, "intent": "inout", "argument": 3, "object": object },
        { "size": 8, "alignment": 8, "offset": 24, "intent": "in", "hidden": "failure" },
    ]);
    assert_eq!(manifest["kernels"][0]["parameters"], parameters);
    assert_eq!(manifest["throws"][0]["name"], "DivideError");
}

#[test]
fn a_variable_is_external_wherever_the_host_names_it() {
    let text = "device const @in_data: i64 = 1  device global @own: i64
        export const @table: ptr = @in_data
        export kernel fn @k(%out: ptr) { entry: %old: i64 = atomic_add @own, 1  store %out, %old  ret }";
    let wanted = [r"^@in_data = addrspace\(1\) externally_initialized constant", "^@own = internal"];
    assert_has(&output(text, "lower --device nvptx64 --side device"), &wanted);
}

#[test]
fn a_foreign_function_on_ve_gets_a_copy_that_llvm_cannot_remove() {
    let text = "extern fn @f([i64; 32])  export kernel fn @k(%a: [i64; 32]) { entry: call @f(%a)  call @f(%a)  ret }";
    assert_has(&output(text, "lower --device ve --side device"), &[r"memcpy.*i1 true\)\n.*@f\(ptr byval"]);
}
