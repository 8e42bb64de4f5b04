//! Kernels in the interpreter. Each program in `kernels/` states what it prints, and how it ends, in its comments.

use irc_tests::kernels::{Expectation, programs, run};

#[test]
fn programs_do_what_they_state() {
    for (name, text) in programs("kernels/runs").into_iter().chain(programs("kernels/stops")) {
        let (outcome, expected) = (run(&[&text]), Expectation::of(&text));
        assert_eq!(outcome.output, expected.output, "{name}: {}", outcome.report);
        assert_eq!(outcome.report.is_empty(), expected.said.is_empty(), "{name}: {}", outcome.report);
        for words in expected.said {
            assert!(outcome.report.contains(&words), "{name}: no `{words}` in\n{}", outcome.report);
        }
    }
}

fn optimized(text: &str) -> String {
    let source = irc::parse(&[irc::Source::new("0.ir", text)]).unwrap();
    irc::print(&irc::optimize(&source, &irc::Options::default()).unwrap().module)
}

#[test]
fn formatting_and_optimizing_change_no_result() {
    for (name, text) in programs("kernels/runs") {
        let formatted = irc::print(&irc::parse(&[irc::Source::new("0.ir", text.as_str())]).unwrap());
        let expected = run(&[&text]);
        for rewritten in [formatted, optimized(&text)] {
            let outcome = run(&[&rewritten]);
            assert_eq!(outcome.output, expected.output, "{name}:\n{rewritten}");
            assert_eq!(outcome.report.lines().next(), expected.report.lines().next(), "{name}:\n{rewritten}");
        }
    }
}

#[test]
fn an_exported_device_function_stays_one() {
    let text = "table @gpu for device
        fn @lanes() -> i64 { entry: ret 1 }
        overlay(@gpu) fn @lanes() -> i64 { entry: ret 32 }
        export device fn @width() -> i64 { entry: %n: i64 = call @lanes() ret %n }";
    let twice = optimized(&optimized(text));
    assert!(twice.contains("export device fn @width") && twice.contains("ret 32"), "{twice}");
}

#[test]
fn contraction_does_not_spread_to_what_is_unmarked() {
    let text = optimized(
        "export fn @f(%a: f32, %b: f32, %out: ptr) -> f32 {
        entry:
          %p: f32 = fmul.contract %a, %b
          %loose: f32 = fadd.contract %p, 1.0
          store %out, %loose
          %q: f32 = fmul %a, %b
          %strict: f32 = fadd %q, 1.0
          ret %strict
        }",
    );
    assert!(["fmul.contract ", "fadd.contract ", "fmul ", "fadd "].iter().all(|word| text.contains(word)), "{text}");
}
