//! Kernels in the interpreter. Each program in `kernels/` states what it prints, and how it ends, in its comments.

mod kernels_support;

use kernels_support::{Expectation, programs, run};

#[test]
fn programs_do_what_they_state() {
    for (name, text) in programs("runs").into_iter().chain(programs("stops")) {
        let (outcome, expected) = (run(&[&text]), Expectation::of(&text));
        assert_eq!(outcome.output, expected.output, "{name}: {}", outcome.report);
        assert_eq!(outcome.report.is_empty(), expected.said.is_empty(), "{name}: {}", outcome.report);
        for words in expected.said {
            assert!(outcome.report.contains(&words), "{name}: no `{words}` in\n{}", outcome.report);
        }
    }
}
