//! The library as an embedder uses it.

use irc::{Module, Options, RemarkKind, Scalar, Source};
use std::sync::Arc;

fn parse(text: &str) -> Module {
    irc::parse(&[Source::new("test.ir", text)]).unwrap_or_else(|errors| panic!("{}", errors[0]))
}

#[test]
fn printing_and_parsing_round_trip() {
    let mut parsed = 0;
    for path in irc_tests::case::all_cases() {
        // Some cases are there to be refused.
        let Ok(module) = irc::parse(&[Source::new("case.ir", std::fs::read_to_string(&path).unwrap())]) else {
            continue;
        };
        let text = irc::print(&module);
        assert_eq!(irc::print(&parse(&text)), text, "{}", path.display());
        parsed += 1;
    }
    assert!(parsed > 100);
}

#[test]
fn odd_literals_and_names_round_trip() {
    let text = r#"mutable struct M { next: M }

const @"a \"b\"\n": [f32; 3] = [nan.7fc00001, -inf, 1e-45]
global @p: ptr = @"a \"b\"\n" + 4

fn @größe<T: float, N: length>(%a: [T; N]) -> T at "front.jl":3:7 {
entry:
  %x: T = fadd 0.1, 1e300 at "front.jl":4:1
  print "\xff\0\t", -128i8, 2.5f32
  ret %x
}
"#;
    assert_eq!(irc::print(&parse(text)), text);
}

#[test]
fn damaged_input_is_refused_or_compiled_but_never_panics() {
    let (mut random, cases) = (fastrand::Rng::with_seed(7), irc_tests::case::all_cases());
    let mut options = Options::default();
    (options.opt.verify_each, options.opt.fuel) = (true, 10_000);
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..6000 {
        let text = std::fs::read_to_string(&cases[random.usize(..cases.len())]).unwrap();
        let mut words: Vec<&str> = text.split_inclusive([' ', '\n', '(', ',', ':']).collect();
        let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
        words[at] = if random.u8(..4) == 0 { "" } else { other };
        match irc::parse(&[Source::new("damaged.ir", words.concat())])
            .and_then(|module| irc::optimize(&module, &options))
        {
            Ok(_) => accepted += 1,
            Err(errors) => {
                let text: String = errors.iter().map(|error| irc::render(error, irc::Colour::Off)).collect();
                assert!(text.contains("damaged.ir:") && !text.contains("fault in irc"), "{text}\n{}", words.concat());
                refused += 1;
            }
        }
    }
    assert!(accepted > 500 && refused > 500, "{accepted} accepted, {refused} refused");
}

#[test]
fn an_extern_can_be_given_a_meaning() {
    let module = parse(
        "extern fn @isqrt(i64) -> i64
         export fn @known() -> i64 { entry: %r: i64 = call @isqrt(50)  ret %r }
         export fn @declined() -> i64 { entry: %r: i64 = call @isqrt(-1)  ret %r }",
    );
    let mut options = Options::default();
    let isqrt = |args: &[Scalar]| if let [Scalar::Int(n)] = args { n.checked_isqrt().map(Scalar::Int) } else { None };
    options.opt.externs.insert("isqrt".into(), Arc::new(isqrt));
    let text = irc::print(&irc::optimize(&module, &options).unwrap().module);
    assert!(text.contains("ret 7") && text.contains("call @isqrt(-1)"), "{text}");
}

#[test]
fn calls_that_never_end_share_a_budget_and_leave_others_their_turn() {
    let endless: String = (0..300).map(|n| format!("%v{n}: i64 = call @wait({})\n", 2 * n + 1)).collect();
    let module = parse(&format!(
        "fn @wait(%x: i64) -> i64 noinline {{
         entry: jump loop(%x)
         loop(%v: i64): %next: i64 = add %v, 2  %stop: bool = eq %next, 0  br %stop, done, loop(%next)
         done: ret %v }}
         export fn @probe(%x: i64) -> i64 {{ entry: {endless} %r: i64 = call @wait(-100)  ret %r }}"
    ));
    let mut options = Options::default();
    options.opt.watch = irc::Watch::new([irc::Topic::Remarks]);
    let remarks: Vec<_> = irc::optimize(&module, &options).unwrap().remarks().cloned().collect();
    let fuel = |note: &irc::Note| note.message.split("fuel of ").nth(1)?.split(' ').next()?.parse::<u64>().ok();
    let spent: Vec<u64> = remarks.iter().flat_map(|remark| &remark.diagnostic.notes).filter_map(fuel).collect();
    assert!(spent.len() == 300 && spent.iter().sum::<u64>() < 4 * options.opt.fuel, "{spent:?}");
    assert_eq!(remarks.iter().filter(|remark| remark.kind == RemarkKind::Evaluated).count(), 1);
}

#[test]
fn errors_pass_for_a_standard_error() {
    let parse = |text| -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
        Ok(irc::parse(&[irc::Source::new("two.ir", text)])?)
    };
    let error = parse("fn @f() { entry: print %first, %second  ret }").err().unwrap();
    assert_eq!(
        error.to_string(),
        "two.ir:1:24: error: %first is not defined\ntwo.ir:1:32: error: %second is not defined"
    );
}
