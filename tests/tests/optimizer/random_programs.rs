//! Optimizing keeps what random programs do. The `random_programs` binary of this package tries more seeds.

use irc_tests::generate::{COMPARING, GENERAL, Kind, SPINNING, Tally, check, check_natively};

fn tally(kind: &Kind, seeds: u64) -> Tally {
    let mut tally = Tally::default();
    for seed in 0..seeds {
        check(&(kind.write)(seed), kind.fuel, &mut tally).unwrap_or_else(|why| panic!("{} {seed}: {why}", kind.name));
    }
    tally
}

#[test]
fn optimizing_keeps_output_throws_globals_and_effects() {
    let tally = tally(&GENERAL, 110);
    assert!(tally.endless == 0 && tally.threw > 50 && tally.returned > tally.threw, "{tally:?}");
}

#[test]
fn comparisons_are_decided_rightly() {
    let tally = tally(&COMPARING, 100);
    assert_eq!((tally.endless, tally.threw), (0, 0));
}

#[test]
fn loops_that_never_end_are_kept_and_not_said_to_end() {
    let tally = tally(&SPINNING, 250);
    assert!(tally.endless > 500 && tally.returned > 500, "{tally:?}");
}

#[test]
fn native_code_agrees_with_the_interpreter() {
    for seed in 0..6 {
        check_natively(&(GENERAL.write)(seed)).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}

#[test]
fn the_check_sees_a_false_promise() {
    let text = "table @inner  export global @input: i64
        fn @spin(%n: i64) terminates { entry: jump again  again: %odd: bool = ne %n, 0  br %odd, again, done  done: ret }
        fn @main() { entry: %n: i64 = load @input  call @spin(%n)  ret }";
    let failure = check(text, SPINNING.fuel, &mut Tally::default()).unwrap_err();
    assert!(failure.starts_with("-O0") && failure.contains("fuel"), "{failure}");
}
