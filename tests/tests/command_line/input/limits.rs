//! Each limit of `docs/reference/limits.md`.

use irc::{Module, Options, Source};
use irc_tests::case::{Answer, answer};

type Read = Result<Module, irc::Errors>;

fn check(text: &str) -> Read {
    let module = irc::parse(&[Source::new("limit.ir", text)])?;
    irc::check(&module, &Options::default()).map(|_| module)
}

fn import(text: &str) -> Read {
    irc::import(&Source::new("limit.ll", text))
}

#[track_caller]
fn assert_refused(result: Read, cause: &str) {
    let error = &result.map(drop).unwrap_err()[0];
    assert!(error.message.contains(cause) && error.place.is_some(), "{error}");
}

#[track_caller]
fn assert_refused_in_2_gib(text: &str, cause: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -v 2097152; "$0" check "$1""#]).arg(irc_tests::irc().get_program()).arg(file.path());
    let output = shell.output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
}

/// Runs, optimizes and lowers a module, on the stack that an embedder's thread has.
fn assert_compiles(module: &Module) {
    let text = irc::print(module);
    let compile = move || irc_fuzz::ir_text(text.as_bytes());
    std::thread::Builder::new().stack_size(2 << 20).spawn(compile).unwrap().join().unwrap();
}

/// `text` makes a module of a given size.
#[track_caller]
fn assert_limit(read: fn(&str) -> Read, text: impl Fn(usize) -> String, limit: usize, cause: &str) {
    assert_compiles(&read(&text(limit)).unwrap());
    assert_refused(read(&text(limit + 1)), cause);
}

fn irc(args: &[&str], input: &str) -> Answer {
    answer(".".as_ref(), args, input)
}

#[test]
fn size_of_the_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    let answer = irc(&["check", file.path().to_str().unwrap()], "");
    assert!(answer.status == 1 && answer.stderr.contains("the limit is 1 GiB"), "{answer:?}");
    let part = Source::new("part.ir", format!("//{}", " ".repeat(1 << 20)));
    assert!(irc::parse(&vec![part; 1024]).unwrap_err()[0].message.contains("the limit is 1 GiB"));
}

#[test]
fn length_of_a_number() {
    let number = |length: usize| format!("0.{}", "3".repeat(length - 2));
    assert_limit(check, |length| format!("global @g: f64 = {}", number(length)), 4096, "4096 characters");
    assert_limit(check, |length| format!("fn @f() -> f64 {{ e: ret {} }}", number(length)), 4096, "4096 characters");
}

#[test]
fn initialized_data() {
    let module = |last| format!("struct S {{ gap: [i8; 100000000000], last: i8 }} global @g: S = {{zero, {last}}}");
    check(&module(0)).unwrap();
    assert_refused(check(&module(1)), "initialized data: the limit is 1 GiB");
    let globals = String::from_iter((0..40).map(|number| format!("global @g{number}: S = {{zero, 1}}\n")));
    assert_refused_in_2_gib(&(globals + "struct S { gap: [i8; 100000000], last: i8 }"), "the limit is 1 GiB");
    let text = "@g = global { [100000000000 x i8], i8 } { [100000000000 x i8] zeroinitializer, i8 1 }";
    assert_refused(import(text), "1 GiB of initialized data");
}

#[test]
fn nesting_of_a_type() {
    let arrays = |depth| format!("export global @g: {}i8{}", "[".repeat(depth), "; 1]".repeat(depth));
    assert_limit(check, arrays, 128, "128 levels");
    assert_refused(check(&arrays(1_000_000)), "128 levels");
    let link = |level: usize| format!("struct S{level} {{ inner: S{} }}\n", level - 1);
    let structs = |depth| (2..=depth).rev().map(link).collect::<String>() + "struct S1 { inner: i8 }";
    assert_limit(check, structs, 128, "128 levels");
    assert_refused(check(&structs(5_000)), "128 levels");
}

#[test]
fn parts_of_a_type() {
    let doubled = |times| (0..times).fold("i8".to_string(), |inner, _| format!("Pair<{inner}, {inner}>"));
    let module = |times| format!("struct Pair<A, B> {{ a: A, b: B }} global @g: {}", doubled(times));
    assert_limit(check, module, 13, "too many parts: the limit is 16384");
}

#[test]
fn size_of_a_type() {
    assert_limit(check, |length| format!("export global @g: [i8; {length}]"), 1 << 40, "1099511627776 bytes");
    assert_refused(check("global @g: [[i64; 4294967296]; 4294967296]"), "too large");
}

/// None of these can be walked member by member.
#[test]
fn extreme_types_in_every_use() {
    let doubled = |times: usize, fields: &str| {
        let level = |level| format!("struct D{level} {{ a: D{0}, b: D{0} }}\n", level - 1);
        format!("struct D0 {{ {fields} }}\n{}", (1..=times).map(level).collect::<String>())
    };
    let deepest = format!("{}i64{}", "[".repeat(127), "; 1]".repeat(127));
    let types = [
        (String::new(), "[i8; 500000000000]"),
        (String::new(), "[ptr; 50000000000]"),
        (String::new(), &deepest),
        (doubled(0, ""), "[D0; 500000000000]"),
        (doubled(0, ""), "[[[D0; 4000]; 4000]; 4000]"),
        (doubled(100, ""), "D100"),
        (doubled(100, "") + "struct M { a: D100, b: i32 }", "M"),
        (doubled(36, "p: ptr"), "D36"),
    ];
    let uses = [
        "export fn @f(%p: ptr, %q: ptr) { e: %v: T = load %p  store %q, %v  ret }",
        "extern fn @x(T) -> T  export fn @f(%a: T) -> T { e: %b: T = call @x(%a)  ret %b }",
        "const @c: T = zero  export global @g: T  fn @same(%a: T) -> T noinline { e: ret %a }
         fn @main() { e: %v: T = load @c  %w: T = call @same(%v)  store @g, %w  ret }",
        "export global @g: T  fn @main() { e: %p: ptr = alloca T  %v: T = load %p  store @g, %v  ret }",
        "kernel fn @k(%a: T, %p: ptr) { e: store %p, %a  ret }
         export fn @f(%a: T, %p: ptr) { e: launch @k(%a, %p) grid 1 block 1  ret }",
        "mutable struct O { a: T }  export fn @f(%o: O) -> O { e: %v: T = get %o, a  %n: O = new %v  ret %n }",
    ];
    for ((declarations, ty), code) in types.iter().flat_map(|ty| uses.map(|code| (ty, code))) {
        assert_compiles(&check(&format!("{declarations}\n{}", code.replace('T', ty))).unwrap());
    }
    let make = |level| format!("%d{level}: D{level} = make %d{0}, %d{0}\n", level - 1);
    let makes: String = (1..=36).map(make).collect();
    let code = format!("export fn @f(%p: ptr) {{ e: %d0: D0 = make 1\n{makes} store %p, %d36  ret }}");
    assert_compiles(&check(&(doubled(36, "n: i64") + &code)).unwrap());
}

#[test]
fn a_message_about_a_long_line_or_name_is_short() {
    let long_name = format!("fn @main() {{ e: call @{}() ret }}", "a".repeat(1 << 20));
    for (text, place) in [(long_name, "<stdin>:1:17"), ("global @é: i8 ".repeat(50_000), "<stdin>:1:22")] {
        let answer = irc(&["check", "-"], &text);
        assert!(answer.status == 1 && answer.stderr.len() < 10_000 && answer.stderr.contains(place), "{answer:?}");
    }
}

#[test]
fn alignment() {
    assert_limit(check, |power| format!("global @g: i8 align({})", 1 << power), 16, "at most 65536");
    assert_limit(import, |power| format!("@g = global i8 0, align {}", 1 << power), 16, "at most 65536");
}

#[test]
fn instances() {
    // Each of eight parameters takes each of eight types.
    let types = ["bool", "i8", "i16", "i32", "i64", "f32", "f64", "ptr"];
    let calls = types.map(|ty| format!("call @f<{ty}, A, B, C, D, E, F, G>()")).join("\n");
    let main = format!("fn @main() {{ entry: call @f<{}>() ret }}", types.join(", "));
    assert_refused(check(&format!("fn @f<A, B, C, D, E, F, G, H>() {{ entry: {calls} ret }} {main}")), "2097152");

    // Each level doubles the types too. Their bodies would not fit in the memory that the shell allows.
    let level = |i, j| {
        format!(
            "fn @f{i}<T>(%x: T) {{ entry: %a: A<T> = make %x  %b: B<T> = make %x  call @f{j}(%a)  call @f{j}(%b)  ret }}\n"
        )
    };
    let text = String::from_iter((0..30).map(|i| level(i, i + 1)))
        + "struct A<T> { v: T }  struct B<T> { v: T }  fn @f30<T>(%x: T) { entry: ret }  fn @main() { entry: call @f0(1)  ret }";
    assert_refused_in_2_gib(&text, "2097152");
}

#[test]
fn nesting_and_width_in_llvm() {
    let arrays = |depth| format!("@g = external global {}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
    assert_limit(import, arrays, 100, "100 levels");
    assert_refused(import(&arrays(1_000_000)), "100 levels");
    assert_limit(import, |bits| format!("@g = global i{bits} 0"), 4096, "4096");
    let store = |parts: usize| {
        format!("define void @f(ptr %p) {{\n store [{} x i8] zeroinitializer, ptr %p\n ret void\n}}", parts - 1)
    };
    assert_limit(import, store, 4096, "4096 parts");
}

#[test]
fn what_never_ends() {
    assert_refused(check("struct A { b: [B; 2] } struct B { a: A }"), "contains itself");
    assert_refused(check("struct A<T> { a: A<[T; 1]> } global @g: A<i8>"), "128 levels");
    assert_refused(check("table @a : @b table @b : @c table @c : @a"), "cycle");
    assert_refused(check("table @a : @a"), "cycle");
    assert_refused(import("%A = type { %A }\n@g = external global %A"), "contains itself");
    assert_refused(import("declare void @f() #0\nattributes #0 = { #0 }"), "contains itself");
    let growing = "fn @f<T>() { entry: call @f<[T; 1]>() ret } fn @main() { entry: call @f<i8>() ret }";
    assert_refused_in_2_gib(growing, "never end");
    let rotating = "fn @f<A, B, C, D, E, F>(%a: A) { e: %x: A = add %a, %a  %b: B = load null  call @f<B, C, D, E, F, A>(%b)  ret }
        fn @main() { e: call @f<i8, i16, i32, i64, i8, f32>(0i8)  ret }";
    assert_refused(check(rotating), "needs integers");
}

#[test]
fn number_of_errors() {
    let module: String = (0..1000).map(|number| format!("fn @f{number}() {{ e: call @g{number}() ret }}\n")).collect();
    assert_eq!(check(&module).map(drop).unwrap_err().len(), 50);
}

/// Calls in progress, and a slot of this many bytes.
fn program(depth: u64, bytes: u64) -> String {
    format!(
        "fn @down(%n: i64) -> i64 noinline {{
           entry: %done: bool = eq %n, 0  br %done, last, more
           more: %m: i64 = sub %n, 1  %r: i64 = call @down(%m)  %s: i64 = xor %r, %n  ret %s
           last: %r0: i64 = call @slot(%n)  ret %r0 }}
         fn @slot(%i: i64) -> i64 noinline {{
           entry: %a: ptr = alloca [i8; {bytes}] align(8)  %p: ptr = offset %a, i8, %i  store %p, 7
             jump scan(0)
           scan(%j: i64): %q: ptr = offset %a, i8, %j  %b: i8 = load %q  %k: i64 = add %j, 1
             %found: bool = eq %b, 0  br %found, end, scan(%k)
           end: ret %k }}
         fn @main() {{ entry: %r: i64 = call @down({depth})  print %r  ret }}"
    )
}

#[test]
fn depth_and_memory_of_a_run() {
    assert_eq!(irc(&["run", "-"], &program(1_999_000, 100 << 20)).status, 0);
    for (program, limit) in [(program(2_000_000, 8), "2000000 calls"), (program(0, 3 << 30), "2147483648 bytes")] {
        let answer = irc(&["run", "-"], &program);
        assert!(answer.status == 4 && answer.stderr.contains(limit) && answer.stderr.len() < 10_000, "{answer:?}");
    }
}

#[test]
fn depth_memory_and_fuel_at_compile_time() {
    for (program, fuel, cause) in [
        (program(199_000, 8), "50000000", "evaluated"),
        (program(300_000, 8), "50000000", "200000 calls"),
        (program(0, 65 << 20), "50000000", "67108864 bytes"),
        (program(1000, 8), "100", "fuel"),
    ] {
        let answer = irc(&["opt", "--remarks", "--fuel", fuel, "-"], &program);
        assert!(answer.status == 0 && answer.stderr.contains(cause), "{cause}: {answer:?}");
    }
}

#[test]
fn the_globals_of_machine_code() {
    let run = |count: u32| {
        let globals = String::from_iter((0..count).map(|n| format!("export global @g{n}: [i8; 900000000]\n")));
        irc(&["run", "--native", "-"], &(globals + "fn @main() { e: store.volatile @g1, 1i8  print 1  ret }"))
    };
    assert_eq!(run(2).stdout, "1\n");
    let refused = run(3);
    assert!(
        refused.status == 1 && refused.stderr.contains(":3:15") && refused.stderr.contains("2000000000"),
        "{refused:?}"
    );
}
