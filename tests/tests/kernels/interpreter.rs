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

#[test]
fn a_value_from_a_lane_that_has_returned_is_reported_only_if_it_is_used() {
    // Lanes 0 to 2 take part, and each adds the value of the lane above it. That of lane 2 is unspecified.
    let warnings = |printing_lane: u32| {
        let text = format!(
            "fn @add_next(%v: i64) -> i64 {{ entry:
               %slot: ptr = alloca i64  %next: i64 = shuffle_down %v, 1  store %slot, %next
               %kept: i64 = load %slot  %sum: i64 = add %v, %kept  ret %sum }}
             kernel fn @k() {{
             entry: %t: i64 = thread_id x  %inside: bool = ult %t, 3  br %inside, work, done
             work: %sum: i64 = call @add_next(%t)  %shown: i64 = shuffle %sum, {printing_lane}  print %shown  ret
             done: ret }}
             fn @main() {{ entry: launch @k() grid 1 block 32  ret }}"
        );
        let module = irc::parse(&[irc::Source::new("0.ir", text)]).unwrap();
        let run = irc::interpret(&module, &irc::Options::default(), irc::Limits::RUN, &mut Vec::new()).unwrap();
        Vec::from_iter(run.diagnostics.iter().map(ToString::to_string))
    };
    assert_eq!(warnings(1), [""; 0]);
    let said = warnings(2);
    assert!(said.len() == 1 && said[0].contains("0.ir:2:") && said[0].contains("a lane that has returned"), "{said:?}");
}
