//! What the LLVM text says, and what is refused.

use crate::support::{llvm, lowered, lowered_with, refusal, resolved};
use irc_ir::{Abi, Host, Source, parse};
use irc_lower::{Emit, LowerOptions, OnThrow, lower};
use irc_tests::with;

/// The line that defines or declares a function.
fn header<'t>(text: &'t str, name: &str) -> &'t str {
    let is_header = |line: &&str| line.starts_with("de") && line.contains(&format!(" @{name}("));
    text.lines().find(is_header).unwrap_or_else(|| panic!("there is no @{name} in\n{text}"))
}

#[test]
fn only_what_roots_reach_is_written_and_no_runtime_unasked() {
    let text = lowered(
        "global @unused: i64  fn @dead() { entry: print 1 ret }
         export fn @f(%p: ptr) nothrow { entry: call_indirect %p() ret }",
    );
    assert!(["unused", "dead", "printf", "irc_", "irc."].iter().all(|word| !text.contains(word)), "{text}");
}

#[test]
fn attributes_describe_the_lowered_code() {
    let source = "mutable struct M { x: i64 }  struct Span { data: ptr }  extern fn @promised() -> i64 total
        export fn @pure(%a: i64) -> i64 { entry: ret %a }
        export fn @reads(%p: ptr) -> i64 { entry: %v: i64 = load %p ret %v }
        export fn @reads_inside(%s: Span) -> i64 { entry: %p: ptr = get %s, data  %v: i64 = load %p ret %v }
        export fn @returns_large() -> [i64; 3] { entry: %v: [i64; 3] = make 1, 2, 3 ret %v }
        export fn @divides(%a: i64) -> i64 { entry: %q: i64 = udiv 1, %a ret %q }
        export fn @allocates() -> M { entry: %m: M = new 1 ret %m }
        export fn @calls_allocator() { entry: %m: M = call @allocates() ret }
        export fn @trusts() -> i64 { entry: %v: i64 = call @promised() ret %v }
        export fn @spins() { entry: jump again  again: jump again }
        export fn @fails() -> never { entry: throw \"E\" }";
    let text = lowered(source);
    assert!(header(&text, "pure").contains("willreturn memory(none)"));
    assert!(header(&text, "reads").contains("memory(argmem: read)"));
    assert!(header(&text, "reads_inside").contains("memory(read)"));
    assert!(header(&text, "returns_large").contains("memory(argmem: write)"));
    // A throw that returns writes `irc_thrown`, so nothing may be said of memory.
    for name in ["divides", "fails"] {
        assert!(["memory", "noreturn"].iter().all(|word| !header(&text, name).contains(word)), "{name}");
    }
    for name in ["allocates", "calls_allocator", "trusts", "promised"] {
        assert!(["memory", "willreturn", "noreturn"].iter().all(|word| !header(&text, name).contains(word)), "{name}");
    }
    assert!(!header(&text, "spins").contains("willreturn") && !text.contains("mustprogress"));
    let exiting = lowered_with(source, &with!(LowerOptions::default(), on_throw: Some(OnThrow::Exit)));
    assert!(header(&exiting, "fails").contains("noreturn"));
}

#[test]
fn ranges_and_flags_save_guards() {
    let text = lowered(
        "export fn @f(%a: i64, %b: i64, %t: [i8; 32]) -> i8 { entry:
           %small: i64 = and %b, 31  %s: i64 = shl %a, %small  %q: i64 = sdiv %s, 3
           %r: i64 = srem.unchecked %q, %b  %n: i64 = add.nsw %r, 1  %e: i8 = get %t, %small ret %e }",
    );
    assert_eq!(text.matches(" and ").count(), 1, "{text}");
    assert!(!text.contains(" br ") && !text.contains("select") && text.contains("add nsw"), "{text}");
}

#[test]
fn addresses_are_compared_as_pointers() {
    let text = lowered(
        "export fn @f(%p: ptr, %q: ptr) -> bool { entry:
           %a: i64 = ptrtoint %p  %b: i64 = ptrtoint %q  %less: bool = ult %a, %b ret %less }",
    );
    assert!(text.contains("icmp ult ptr"), "{text}");
}

#[test]
fn large_values_are_not_copied_needlessly() {
    let text = lowered(
        "const @table: [i64; 100] = zero
         fn @at(%t: [i64; 100], %i: i64) -> i64 { entry: %v: i64 = get %t, %i ret %v }
         export fn @sum(%i: i64) -> i64 { entry: %t: [i64; 100] = load @table  %v: i64 = call @at(%t, %i)
           jump loop(%t, 0)
         loop(%a: [i64; 100], %n: i64): %more: bool = ult %n, 100  br %more, step, done
         step: %b: [i64; 100] = with %a, %n, %v  %next: i64 = add %n, 1  jump loop(%b, %next)
         done: %r: i64 = get %a, %i ret %r }",
    );
    assert_eq!(text.matches("call void @llvm.memcpy").count(), 1, "{text}");
}

#[test]
fn internal_functions_follow_the_chosen_convention() {
    let source = "struct P { a: i64, b: f64 }
        fn @plain(%p: P, %t: [i8; 99]) { entry: ret }
        fn @direct(%p: P, %t: [i8; 99]) abi(direct) { entry: ret }
        export fn @f(%p: P, %t: [i8; 99]) { entry: call @plain(%p, %t) call @direct(%p, %t) ret }";
    let cheapest = lowered(source);
    assert!(header(&cheapest, "plain").contains("({ i64, double } %v0, ptr noalias nocapture readonly"));
    let byval = lowered_with(source, &with!(LowerOptions::default(), abi: Some(Abi::Byval)));
    assert_eq!(header(&byval, "plain").matches("byval").count(), 2);
    assert!(header(&byval, "direct").contains("({ i64, double } %v0, [99 x i8] %v1)"));
}

/// The signatures are clang's, apart from how it names a struct's type.
#[test]
fn c_signatures_are_clangs() {
    let stack = |size| format!("void(ptr noalias sret([{size} x i8]) align 1, ptr byval([{size} x i8]) align 8)");
    let rows = [
        ("{}", "void()", "void()"),
        ("{ a: bool }", "i8(i8)", "i8(i64)"),
        ("{ a: i8, b: i16, c: i8 }", "i48(i48)", "i48(i64)"),
        ("{ a: i8, b: i64 }", "{ i8, i64 }(i8, i64)", "[2 x i64]([2 x i64])"),
        ("{ a: f32, b: i32, c: f32 }", "{ i64, float }(i64, float)", "[2 x i64]([2 x i64])"),
        ("{ a: [f32; 3] }", "{ <2 x float>, float }(<2 x float>, float)", "[3 x float]([3 x float] alignstack(8))"),
        ("{ p: ptr, q: ptr }", "{ ptr, ptr }(ptr, ptr)", "[2 x i64]([2 x ptr])"),
        ("align(16) { a: i64, b: i64 }", "{ i64, i64 }(i64, i64)", "i128([2 x i64])"),
        ("packed { a: i8, b: i32 }", &stack(5), "i40(i64)"),
        ("{ a: [i8; 17] }", &stack(17), "void(ptr noalias sret([17 x i8]) align 1, ptr)"),
        ("byval { a: i8 }", &stack(1), "void(ptr noalias sret([1 x i8]) align 1, ptr)"),
    ];
    for (shape, x86_64, aarch64) in rows {
        let source = format!("struct S {shape}  extern fn @f(S) -> S  export const @used: ptr = @f");
        for (host, expected) in [(Host::X86_64, x86_64), (Host::Aarch64, aarch64)] {
            let text = lowered_with(&source, &with!(LowerOptions::default(), host));
            assert_eq!(header(&text, "f").replace(" @f", ""), format!("declare {expected} nounwind"), "{shape}");
        }
    }
}

#[test]
fn refusals_say_where_and_why() {
    let rows = [
        ("export fn @f(%a: i8) { entry: ret }\nexport fn @f(%a: i16) { entry: ret }", "the other export (test.ir:"),
        ("export fn @printf() { entry: print 1 ret }", "@printf cannot be exported"),
        ("export fn @floor(%x: f64) -> f64 { entry: %y: f64 = floor %x ret %y }", "@floor cannot be exported"),
        ("export fn @llvm.trap() { entry: ret }", "cannot be the name of a symbol"),
        ("export fn @f(%a: [i8; 2]) abi(byval) { entry: ret } export const @p: ptr = @f", "must follow `abi(c)`"),
    ];
    for (source, expected) in rows {
        let message = refusal(source);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_unresolved_module_is_refused() {
    let module = parse(&[Source::new("test.ir", "fn @main() { entry: call @main() ret }")]).unwrap();
    assert!(lower(&module, &LowerOptions::default()).unwrap_err()[0].message.contains("must be resolved"));
}

#[test]
fn in_a_large_function_loops_are_hinted_unless_they_may_gain() {
    let source = |padding: usize, ty: &str, add: &str, end: &str| {
        format!(
            "export fn @f(%list: ptr, %n: i64) -> {ty} {{ entry: {} jump chase(%list)
             chase(%node: ptr): %link: ptr = load %node  %is_last: bool = eq %link, null  br %is_last, sum(0, 0), chase(%link)
             sum(%i: i64, %total: {ty}): %p: ptr = offset %node, {ty}, %i  %x: {ty} = load %p  %new: {ty} = {add} %total, %x
               %next: i64 = add %i, 1  %more: bool = slt %next, {end}  br %more, sum(%next, %new), done
             done: ret %new }}",
            "store.volatile %list, %list ".repeat(padding)
        )
    };
    let hints = |source: String| {
        let text = lowered(&source);
        Vec::from_iter(text.split("\"llvm.loop.").skip(1).map(|rest| rest.split('"').next().unwrap().to_string()))
    };
    assert!(hints(source(1, "i64", "add", "%n")).is_empty());
    assert_eq!(hints(source(400, "i64", "add", "4")), ["disable_nonforced"]);
    assert_eq!(hints(source(400, "f64", "fadd", "%n")), ["disable_nonforced"]);
    let mut both = hints(source(400, "i64", "add", "%n"));
    both.sort();
    assert_eq!(both, ["disable_nonforced", "unroll.disable"]);
    crate::support::jit(&source(400, "i64", "add", "%n")).address("f").unwrap();
}

#[test]
fn a_long_function_with_no_neighbours_is_branchy_and_its_loops_are_still_vectorized() {
    // `@f` adds to so many neighbours in memory, and has a loop for the loop vectorizer.
    let source = |padding: usize, neighbours: usize| {
        let update = |i| {
            format!(
                "%p{i}: ptr = offset %a, i32, {i}  %x{i}: i32 = load %p{i}  %y{i}: i32 = xor %x{i}, %k  store %p{i}, %y{i} "
            )
        };
        format!(
            "export fn @f(%a: ptr, %k: i32, %n: i64) -> i32 {{ entry: {} {} jump sum(0, 0)
             sum(%i: i64, %total: i32): %p: ptr = offset %a, i32, %i  %x: i32 = load %p  %new: i32 = add %total, %x
               %next: i64 = add %i, 1  %more: bool = slt %next, %n  br %more, sum(%next, %new), done
             done: ret %new }}",
            "store.volatile %a, 0i8 ".repeat(padding),
            String::from_iter((0..neighbours).map(update)),
        )
    };
    for (padding, neighbours, is_branchy) in [(1, 2, false), (100, 2, true), (100, 4, false)] {
        let source = source(padding, neighbours);
        assert_eq!(header(&lowered(&source), "f").contains("irc-branchy"), is_branchy, "{padding} {neighbours}");
        let options = with!(LowerOptions::default(), host: Host::X86_64);
        let code = irc_lower::compile(&llvm(), &resolved(&source), &options, Emit::Assembly).unwrap();
        let code = String::from_utf8(code).unwrap();
        assert!(code.contains("paddd") && (neighbours < 4 || code.contains("movdqu\t%xmm")), "{code}");
    }
}
