//! Each limit of `docs/limits.md`.

use irc::{Options, Source};
use irc_tests::case::{Answer, answer};

fn check(text: &str) -> Result<(), irc::Errors> {
    irc::check(&irc::parse(&[Source::new("limit.ir", text)])?, &Options::default()).map(drop)
}

fn import(text: &str) -> Result<(), irc::Errors> {
    irc::import(&Source::new("limit.ll", text)).map(drop)
}

#[track_caller]
fn assert_refused(result: Result<(), irc::Errors>, cause: &str) {
    let error = &result.unwrap_err()[0];
    assert!(error.message.contains(cause) && error.place.is_some(), "{error}");
}

/// `text` makes a module of a given size.
#[track_caller]
fn assert_limit(read: fn(&str) -> Result<(), irc::Errors>, text: impl Fn(usize) -> String, limit: usize, cause: &str) {
    read(&text(limit)).unwrap();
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
}

#[test]
fn nesting_and_width_in_llvm() {
    let arrays = |depth| format!("@g = external global {}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
    import(&arrays(99)).unwrap();
    assert_refused(import(&arrays(101)), "100 levels");
    assert_refused(import(&arrays(1_000_000)), "100 levels");
    assert_limit(import, |bits| format!("@g = global i{bits} 0"), 4096, "4096");
}

#[test]
fn what_never_ends() {
    assert_refused(check("struct A { b: [B; 2] } struct B { a: A }"), "contains itself");
    assert_refused(check("struct A<T> { a: A<[T; 1]> } global @g: A<i8>"), "128 levels");
    assert_refused(check("table @a : @b table @b : @c table @c : @a"), "cycle");
    assert_refused(check("table @a : @a"), "cycle");
    assert_refused(import("%A = type { %A }\n@g = external global %A"), "contains itself");
    let growing = "fn @f<T>() { entry: call @f<[T; 1]>() ret } fn @main() { entry: call @f<i8>() ret }";
    assert_refused(check(growing), "never end");
}

#[test]
fn number_of_errors() {
    let module: String = (0..1000).map(|number| format!("fn @f{number}() {{ e: call @g{number}() ret }}\n")).collect();
    assert_eq!(check(&module).unwrap_err().len(), 50);
}

/// Calls in progress, and a slot of this many bytes.
fn program(depth: u64, bytes: u64) -> String {
    format!(
        "fn @down(%n: i64) -> i64 noinline {{
           entry: %done: bool = eq %n, 0  br %done, last, more
           more: %m: i64 = sub %n, 1  %r: i64 = call @down(%m)  %s: i64 = xor %r, %n  ret %s
           last: %r0: i64 = call @slot(%n)  ret %r0 }}
         fn @slot(%i: i64) -> i64 noinline {{
           entry: %a: ptr = alloca [i8; {bytes}]  %p: ptr = offset %a, i8, %i  store %p, 7  %v: i64 = load %a  ret %v }}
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
        (program(200_000, 8), "50000000", "200000 calls"),
        (program(0, 65 << 20), "50000000", "67108864 bytes"),
        (program(1000, 8), "100", "fuel"),
    ] {
        let answer = irc(&["opt", "--remarks", "--fuel", fuel, "-"], &program);
        assert!(answer.status == 0 && answer.stderr.contains(cause), "{cause}: {answer:?}");
    }
}
