//! Several files as one module.

use irc_tests::kernels::{resolved, run};

#[test]
fn private_names_stay_apart() {
    let file = |gain: i64, name: &str| {
        format!(
            "device global @gain: i64 = {gain}
            fn @helper(%x: i64) -> i64 {{ entry: %y: i64 = add %x, {gain} ret %y }}
            kernel fn @k() {{ entry: %g: i64 = load @gain %y: i64 = call @helper(%g) print %y ret }}
            export fn @{name}() {{ entry: launch @k() grid 1 block 1 ret }}"
        )
    };
    let main = "extern fn @a() extern fn @b() fn @main() { entry: call @a() call @b() ret }";
    assert_eq!(run(&[&file(1, "a"), &file(10, "b"), main]).output, "2\n20\n");
}

#[test]
fn other_methods_of_a_private_name_still_combine() {
    let first = "table @gpu for device
        fn @f(%x: i64) { entry: print 1 ret }
        overlay(@gpu) fn @f(%x: i64) { entry: print 2 ret }
        fn @f(%x: f64) { entry: print 3 ret }
        export kernel fn @first() { entry: call @f(0) call @f(true) ret }";
    let second = "fn @f(%x: i64) { entry: print 4 ret }
        kernel fn @second() { entry: call @f(0) call @f(0.5) ret }
        fn @main() { entry: launch @first() grid 1 block 1 launch @second() grid 1 block 1 ret }";
    let third = "table @gpu for device overlay(@gpu) fn @f(%x: bool) { entry: print 5 ret }";
    assert_eq!(run(&[first, second, third]).output, "2\n5\n4\n3\n");
}

#[test]
fn a_private_name_hides_an_exported_one() {
    let library = "export global @n: i64 = 1 export fn @f() { entry: %n: i64 = load @n print %n ret }
        export fn @g() { entry: call @f() ret }";
    let main = "global @n: i64 = 2 fn @f() { entry: %n: i64 = load @n print %n ret }
        fn @main() { entry: call @f() call @g() ret }";
    assert_eq!(run(&[library, main]).output, "2\n1\n");
}

#[test]
fn a_call_follows_the_convention_of_the_definition() {
    let library = "struct P { x: i64 } export fn @f(%p: P) abi(byval) { entry: %x: i64 = get %p, x print %x ret }";
    let main = "extern fn @f(P) abi(direct) fn @main() { entry: %p: P = make 7 call @f(%p) ret }";
    let module = resolved(&[library, main]).unwrap();
    assert!(module.functions.values().all(|function| !function.is_extern()));
    assert_eq!(run(&[library, main]).output, "7\n");
}

#[test]
fn a_disagreement_names_both_places() {
    let cases = [
        ("export fn @f(%x: i64) { entry: ret }", "extern fn @f(i32)", "parameter types"),
        ("export fn @f() { entry: ret }", "extern fn @f() -> i64", "result type"),
        ("extern fn @f() abi(byval)", "extern fn @f()", "convention"),
        ("export device global @g: i64", "extern global @g: i64", "where it lives"),
        ("export global @g: i64", "export global @g: i64", "twice"),
        ("fn @main() { entry: ret }", "fn @main() { entry: ret }", "twice"),
    ];
    for (first, second, words) in cases {
        let error = resolved(&[first, second]).err().unwrap_or_default();
        assert!([words, "0.ir:1:", "1.ir:1:"].iter().all(|part| error.contains(part)), "{second}: {error}");
    }
}
