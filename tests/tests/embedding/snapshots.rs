//! The tests that embedders get are those that irc has.

use irc::testing::{check_behaviour, snapshot_of_text};
use irc::{Limits, Options, Source};

#[test]
fn the_helper_writes_the_snapshots_of_irc_s_own_cases() {
    let (mut compared, options) = (0, Options::default());
    for path in irc_tests::case::all_cases() {
        let text = std::fs::read_to_string(&path).unwrap();
        if !text.contains("// flags:") {
            let ours = snapshot_of_text(&Source::new(path.file_name().unwrap().to_str().unwrap(), text), &options);
            let kept = std::fs::read_to_string(path.with_extension("snap")).unwrap();
            assert_eq!(ours.trim(), kept.splitn(3, "---\n").last().unwrap().trim(), "{}", path.display());
            compared += 1;
        }
    }
    assert!(compared > 50);
}

#[test]
fn a_rule_that_is_no_identity_is_caught() {
    let text = "fn @f(%x: i64) -> i64 opaque { entry: %y: i64 = mul %x, 3  ret %y }
                fn @main() { entry: %y: i64 = call @f(5)  print %y  throw \"Done\" }";
    let module = irc::parse(&[Source::new("test.ir", text)]).unwrap();
    let check = |rule: &str| {
        let mut options = Options::default();
        options.opt.rules.add(&Source::new("mine.rules", rule)).unwrap();
        check_behaviour(&module, &options, Limits::RUN).map_err(|errors| crate::said(&errors))
    };
    assert_eq!(check("triple: (mul ?x 3) => (add (shl ?x 1) ?x)"), Ok(()));
    let complaint = check("triple: (mul ?x 3) => (shl ?x 1)").unwrap_err();
    assert!(
        complaint.contains("rule `triple`") && complaint.contains(r#"is "10"; as written, it is "15""#),
        "{complaint}"
    );
}
