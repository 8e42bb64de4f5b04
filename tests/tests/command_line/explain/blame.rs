//! Finding what is at fault: the rewrite that changes a program, and the pass that fails.

use super::{EXAMPLE, irc, json_lines, root, transcript};
use irc::explain::{Comparison, Culprit, bisect};
use irc::records::Justification;
use irc::{Limits, Options, Source};
use irc_tests::case::{all_cases, answer};
use irc_tests::with;

fn compared(text: &str, rules: &str) -> Comparison {
    let (module, mut options) = (irc::parse(&[Source::new("test.ir", text)]).unwrap(), Options::default());
    options.opt.rules.add(&Source::new("test.rules", rules)).unwrap();
    bisect(&module, &options, Limits::RUN, |_| ()).unwrap()
}

fn culprit(text: &str, rules: &str) -> Culprit {
    match compared(text, rules) {
        Comparison::Different(culprit) => *culprit,
        other => panic!("{other:?}"),
    }
}

/// A program whose `%x` is -7, which the optimizer cannot know.
fn program(body: &str) -> String {
    format!("export global @x: i64 = -7\nfn @main() -> i32 {{ entry: %x: i64 = load @x\n{body} }}")
}

const HALVE: &str = "halve: (sdiv ?x 2) => (ashr ?x 1)";

#[test]
fn a_wrong_rule_is_named_at_the_one_use_that_does_harm() {
    // The rule is right for the other 99 values, which are even.
    let step = |n| {
        format!(
            "%a{n}: i64 = add %x, {}  %h{n}: i64 = sdiv %a{n}, 2  print %h{n}\n",
            if n == 61 { 0 } else { 2 * n + 1 }
        )
    };
    let text = program(&((0..100).map(step).collect::<String>() + "ret 0"));
    assert!(matches!(compared(&text, ""), Comparison::Same));
    let culprit = culprit(&text, HALVE);
    assert_eq!(culprit.rule.as_deref(), Some("halve"));
    assert_eq!(culprit.diagnostic.place.unwrap().line, 3 + 61);
    assert_eq!(culprit.rewrites.iter().map(|rewrite| &rewrite.value).collect::<Vec<_>>(), ["%h61"]);
    assert_eq!(culprit.diagnostic.notes[0].message, "line 62 of the output is \"-4\"; as written, it is \"-3\"");
}

#[test]
fn a_sound_rule_that_builds_on_a_wrong_one_is_not_blamed() {
    // The wrong form costs more than the right one, until a built-in rule simplifies it.
    let culprit = culprit(&program("%r: i64 = xor %x, 8  print %r  ret 0"), "spin: (xor ?x 8) => (mul ?x 256)");
    assert_eq!(culprit.step.unwrap().ground, Some(Justification::Rule("mul-to-shift".into())));
    assert_eq!(culprit.rule.as_deref(), Some("spin"));
}

#[test]
fn each_kind_of_difference_is_seen() {
    let said = |rest: &str| {
        let culprit = culprit(&program(&format!("%h: i64 = sdiv %x, 2  %odd: bool = eq %h, -3  {rest}")), HALVE);
        assert_eq!(culprit.rule.as_deref(), Some("halve"));
        culprit.diagnostic.notes[0].message.clone()
    };
    assert_eq!(said("%s: i32 = zext %odd  ret %s"), "the program returns 0; as written, it returns 1");
    assert_eq!(said("store @x, %h  ret 0"), "the program leaves another value in @x");
    assert_eq!(said("br %odd, a, b  a: ret 0  b: throw \"E\""), "the program throws E; as written, it returns 0");
    assert_eq!(said("br %odd, a, b  a: ret 0  b: jump b"), "the program does not end; as written, it returns 0");
    assert_eq!(
        said("br %odd, a, b  a: print 1  ret 0  b: ret 0"),
        "line 1 of the output is missing; as written, it is \"1\""
    );
}

#[test]
fn no_case_raises_a_false_alarm() {
    let (mut same, mut options) = (0, Options::default());
    options.opt.fuel = 100_000;
    for path in all_cases() {
        let Ok(module) = irc::parse(&[Source::new("case.ir", std::fs::read_to_string(&path).unwrap())]) else {
            continue;
        };
        match bisect(&module, &options, with!(Limits::RUN, fuel: 1_000_000), |_| ()) {
            Ok(Comparison::Different(culprit)) => panic!("{}: {}", path.display(), culprit.diagnostic),
            Ok(Comparison::Same) => same += 1,
            _ => {}
        }
    }
    assert!(same > 100, "{same}");
}

#[test]
fn check_says_what_it_found_and_keeps_wrong_code_back() {
    let undefined = "fn @main() { entry: unreachable }";
    let runs = [("opt -q --check -", "fn @main() { entry: ret }"), ("opt --check -", undefined), ("opt --check -", "")];
    insta::assert_snapshot!(runs.map(|(args, input)| transcript(args, input)).join("\n"));
    let wrong = irc(&format!("opt --check --json --rules examples/hasty.rules {EXAMPLE}"), "");
    assert_eq!((wrong.status, wrong.stdout.as_str()), (1, ""));
    assert_eq!(json_lines(&wrong.stderr)[1]["steps"][0]["rule"], "halve");
}

#[test]
fn an_internal_error_leaves_files_that_repeat_it() {
    let folder = tempfile::tempdir().unwrap();
    let args =
        "-O3 --inject-fault --table gpu --rules examples/hasty.rules --disable-rule mul-to-shift examples/bounds.ir";
    let mut command = irc_tests::irc();
    let failed = command.arg("lower").args(args.split(' ')).current_dir(root()).env("TMPDIR", folder.path());
    let failed = failed.output().unwrap();
    let (said, kept) = (String::from_utf8(failed.stderr).unwrap(), folder.path().read_dir().unwrap().next().unwrap());
    let (kept, headline) = (kept.unwrap().path(), "internal error: pass `rewrite` failed on @prime");
    assert_eq!((failed.status.code(), said.lines().next()), (Some(1), Some(headline)), "{said}");
    assert!(said.contains("a fault was injected") && said.contains(kept.join("input.ir").to_str().unwrap()), "{said}");

    let input = std::fs::read_to_string(kept.join("input.ir")).unwrap();
    let line = input.lines().next().unwrap();
    let flags =
        "-O3 --eval=traced --fuel=50000000 --device=cpu --table='gpu' --disable-rule=mul-to-shift --rules=added.rules";
    assert_eq!(line, format!("// irc opt {flags} input.ir"));
    let line = line.replace('\'', "");
    let words: Vec<&str> = line.split(' ').skip(2).collect();
    assert_eq!(
        answer(&kept, &words, "").stdout,
        irc(&format!("opt {}", args.replace("--inject-fault ", "")), "").stdout
    );
    let again = irc_tests::irc().args(words).arg("--inject-fault").current_dir(&kept).env("TMPDIR", &kept).output();
    assert!(again.unwrap().stderr.starts_with(headline.as_bytes()));
}
