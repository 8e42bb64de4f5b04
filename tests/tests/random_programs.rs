//! Optimizing keeps what random programs do. The `random_programs` binary of this package tries more seeds.

use irc_tests::generate::{PROGRAM_FUEL, SPINNING_FUEL, Tally, check, check_natively, program, spinning_program};

#[test]
fn optimizing_keeps_output_throws_globals_and_effects() {
    let mut tally = Tally::default();
    for seed in 0..150 {
        check(&program(seed), PROGRAM_FUEL, &mut tally).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
    assert!(tally.endless == 0 && tally.threw > 100 && tally.returned > tally.threw, "{tally:?}");
}

#[test]
fn loops_that_never_end_are_kept_and_not_said_to_end() {
    let mut tally = Tally::default();
    for seed in 0..600 {
        check(&spinning_program(seed), SPINNING_FUEL, &mut tally).unwrap_or_else(|why| panic!("seed {seed}: {why}"));
    }
    assert!(tally.endless > 1000 && tally.returned > 1000, "{tally:?}");
}

#[test]
fn native_code_agrees_with_the_interpreter() {
    for seed in 0..6 {
        check_natively(&program(seed)).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}

#[test]
fn the_check_sees_a_false_promise() {
    let text = "table @inner  export global @input: i64
        fn @spin(%n: i64) terminates { entry: jump again  again: %odd: bool = ne %n, 0  br %odd, again, done  done: ret }
        fn @main() { entry: %n: i64 = load @input  call @spin(%n)  ret }";
    let failure = check(text, SPINNING_FUEL, &mut Tally::default()).unwrap_err();
    assert!(failure.starts_with("-O0") && failure.contains("fuel"), "{failure}");
}
