//! The place that `irc effects` blames for a missing effect.

use irc_tests::case::answer;

/// Inference tries no proof for any loop once one of them has no counter.
#[test]
fn a_loop_that_ends_is_not_blamed_for_one_that_may_not() {
    let text = "export fn @walk(%start: ptr) {
        entry:
          jump counted(0)
        counted(%i: i64):
          %next: i64 = add %i, 1
          %more: bool = slt %next, 10
          br %more, counted(%next), chase(%start)
        chase(%node: ptr):
          %link: ptr = load %node
          %goes_on: bool = ne %link, null
          br %goes_on, chase(%link), done
        done:
          ret
        }";
    let report = answer(".".as_ref(), &["effects", "-"], text).stdout;
    assert!(report.contains("@walk has a loop that is not known to end (<stdin>:11:11)"), "{report}");
}
