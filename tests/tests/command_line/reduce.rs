//! `irc reduce`, as a library function and as a command.

use irc::{Ending, Limits, Module, Options, Source, StopKind, Verdict};
use irc_tests::case::answer;
use irc_tests::generate::{COMPARING, GENERAL};
use irc_tests::with;
use std::os::unix::process::ExitStatusExt;

fn parsed(text: &str) -> Module {
    irc::parse(&[Source::new("test.ir", text)]).unwrap_or_else(|errors| panic!("{}\n{text}", errors[0]))
}

fn under_overlays() -> Options {
    let mut options = Options::default();
    (options.tables.table, options.opt.fuel) = (Some("inner".into()), 20_000);
    options
}

/// What a program prints and whether it throws, if it is well defined.
fn behaviour(module: &Module, options: &Options) -> Option<(Vec<u8>, bool)> {
    let mut output = Vec::new();
    let report = irc::interpret(module, options, with!(Limits::RUN, fuel: 200_000), &mut output).ok()?.report;
    match report.ending {
        _ if !report.unwritten_reads.is_empty() => None,
        Ending::Returned(_) => Some((output, false)),
        Ending::Stopped(stop) => matches!(stop.kind, StopKind::Threw(_)).then_some((output, true)),
    }
}

fn is_miscompiled(text: &str, options: &Options) -> bool {
    let module = parsed(text);
    let Some(before) = behaviour(&module, options) else { return false };
    let optimized = parsed(&irc::print(&irc::optimize(&module, options).unwrap().module));
    behaviour(&optimized, &Options::default()).is_some_and(|after| after != before)
}

/// Options with a wrong rule, and the first few generated programs of 500 lines or more that it breaks.
fn broken_by(rule: &str, count: usize) -> (Options, Vec<String>) {
    let mut options = under_overlays();
    options.opt.rules.add(&Source::new("wrong.rules", rule)).unwrap();
    let is_wanted = |text: &String| text.lines().count() >= 500 && is_miscompiled(text, &options);
    let programs: Vec<_> = (0..300).map(GENERAL.write).filter(is_wanted).take(count).collect();
    assert_eq!(programs.len(), count);
    (options, programs)
}

#[track_caller]
fn assert_small_and_still_wrong(small: &str, options: &Options) {
    assert!(small.lines().count() < 20 && is_miscompiled(small, options), "{small}");
    assert!(!is_miscompiled(small, &under_overlays()), "{small}");
}

#[test]
fn what_a_wrong_rule_breaks_goes_from_500_lines_below_20() {
    for rule in ["wrong: (sub ?x ?y) => ?x", "wrong: (xor ?x ?y) => ?y", "wrong: (slt ?x ?y) => 0"] {
        let (options, programs) = broken_by(rule, 2);
        for program in programs {
            let small = irc::reduce(&parsed(&program), &options, |text| is_miscompiled(text, &options));
            assert_small_and_still_wrong(&small.unwrap().unwrap(), &options);
        }
    }
}

/// Only this process has the rule, so the command's test asks it through two named pipes.
#[test]
fn the_command_does_the_same() {
    let (options, programs) = broken_by("wrong: (sub ?x ?y) => ?x", 1);
    let folder = tempfile::tempdir().unwrap();
    let (question, verdict) = (folder.path().join("question"), folder.path().join("verdict"));
    assert!(std::process::Command::new("mkfifo").args([&question, &verdict]).status().unwrap().success());
    let judged = options.clone();
    // It is left waiting for a question when the command ends.
    std::thread::spawn(move || {
        while let Ok(text) = std::fs::read_to_string(&question) {
            std::fs::write(&verdict, is_miscompiled(&text, &judged).to_string()).unwrap();
        }
    });
    let test = "cat {} >question && $(cat verdict)";
    let flags = ["reduce", "-", "--table", "inner", "--timeout", "60", "--test", test];
    assert_small_and_still_wrong(&answer(folder.path(), &flags, &programs[0]).stdout, &options);
}

#[test]
fn candidates_are_valid_and_always_the_same() {
    for program in [(GENERAL.write)(1), (COMPARING.write)(1)] {
        let candidates = || {
            let mut all = Vec::new();
            let test = |text: &str| {
                irc::interpret(&parsed(text), &under_overlays(), with!(Limits::RUN, fuel: 0), &mut Vec::new())
                    .map_or_else(|errors| assert_eq!(errors[0].message, "there is no @main to run"), drop);
                all.push(text.to_string());
                text.matches("  br ").count() >= 2 && text.contains("print")
            };
            irc::reduce(&parsed(&program), &under_overlays(), test).unwrap();
            all
        };
        let first = candidates();
        assert!(first.len() > 20 && first == candidates());
    }
}

#[test]
fn every_kind_of_part_can_go() {
    let module = parsed(
        r#"table @outer  table @inner : @outer for device
        struct Inner packed { pad: i8, wanted: i32, tail: [i64; 3] }
        struct Outer align(32) { head: f64, inner: Inner }
        export global @data: [Outer; 4] align(64) = [{1.5, {1, 77, [1, 2, 3]}}, zero, zero, {2.5, {2, 5, [4, 5, 6]}}]
        export fn @pick(%unused: f32, %k: i8 unsigned, %p: ptr noalias) -> i32 noinline nothrow abi(c) at "a.c":1:1 {
        entry:
          switch %k, other(1), [1: other(2), 2: read, 3: other(3)]
        read:
          %o: Outer = load.volatile %p at "a.c":2:1
          %i: Inner = get %o, inner
          %w: i32 = get %i, wanted
          print "wanted", %w, %k
          ret %w
        other(%n: i32):
          ret %n
        }"#,
    );
    let test = |text: &str| ["77", "switch", "load", ", wanted\n"].iter().all(|word| text.contains(word));
    insta::assert_snapshot!("every_part", irc::reduce(&module, &Options::default(), test).unwrap().unwrap());
}

#[test]
fn a_module_that_does_not_resolve_is_reduced_too() {
    let module = parsed(
        "fn @half<T>(%x: T, %y: i8) -> T { entry: %a: T = add %x, 1  %b: T = sdiv %a, 2  ret %b }
         fn @main() { entry: %a: i64 = call @half(1, 1i8)  %b: f64 = call @half(2.0, 1i8)  print %a, %b  ret }",
    );
    let test = |text: &str| {
        irc::check(&parsed(text), &Options::default()).is_err_and(|errors| errors[0].message.contains("needs integers"))
    };
    insta::assert_snapshot!("generic", irc::reduce(&module, &Options::default(), test).unwrap().unwrap());
}

const SMALL: &str = "fn @unused() { entry: ret }
    fn @main() { entry: %a: i64 = add 1, 2  %b: i64 = mul %a, %a  print %a, %b  ret }";
const REDUCED: &str = "fn @main() {\nentry:\n  %b: i64 = mul 0, 0\n  ret\n}\n";

#[test]
fn the_test_can_refuse_the_input_or_stop_the_search() {
    let (module, options) = (parsed(SMALL), Options::default());
    assert_eq!(irc::reduce(&module, &options, |_| false), Ok(None));
    let mut verdicts = [Verdict::Interesting, Verdict::Stop].into_iter();
    assert_eq!(irc::reduce(&module, &options, |_| verdicts.next().unwrap()), Ok(Some(irc::print(&module))));
}

#[test]
fn the_command_gives_its_test_the_file() {
    for test in ["grep -q mul", "grep mul {} | grep -q i64", "grep -q mul {} || { grep -q print {} && sleep 600; }"] {
        let answer = answer(".".as_ref(), &["reduce", "-", "--test", test, "--timeout", "1"], SMALL);
        assert!(answer.stdout == REDUCED && answer.stderr.starts_with("reduced to 5 of 12 lines"), "{answer:?}");
    }
}

#[test]
fn the_command_says_why_it_cannot_start() {
    let folder = tempfile::tempdir().unwrap();
    let said = [&["--test", "echo no fault here; exit 3 #"][..], &["--test", "true", "--table", "gpu"]].map(|flags| {
        let answer = answer(folder.path(), &[&["reduce", "-", "-o", "out.ir"], flags].concat(), SMALL);
        format!("{}[status {}]\n", answer.stderr, answer.status)
    });
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    insta::assert_snapshot!("refusals", said.concat());
}

fn command(folder: &std::path::Path, test: &str) -> std::process::Command {
    std::fs::write(folder.join("in.ir"), SMALL).unwrap();
    let mut irc = irc_tests::irc();
    irc.args(["reduce", "in.ir", "--test", test]).current_dir(folder).env("TMPDIR", folder);
    irc
}

#[test]
fn an_interrupt_keeps_the_best_so_far() {
    // It passes until `print` goes, which is after `@unused` has.
    let test = "grep -q mul {} && { grep -q print {} || { kill -TERM $PPID; sleep 600; }; }";
    let folder = tempfile::tempdir().unwrap();
    let printed = command(folder.path(), test).output().unwrap();
    let written = command(folder.path(), test).args(["-o", "out.ir"]).output().unwrap();
    assert_eq!([printed.status.signal(), written.status.signal()], [Some(libc::SIGTERM); 2]);
    let best = std::fs::read_to_string(folder.path().join("out.ir")).unwrap();
    assert!(best.contains("print") && !best.contains("unused") && printed.stdout == best.as_bytes(), "{best}");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_terminal_shows_progress() {
    let folder = tempfile::tempdir().unwrap();
    let shown = irc_tests::on_terminal(command(folder.path(), "grep -q mul"));
    assert!(shown.contains("\r\x1b[K12 of 12 lines left, at test 1\r"), "{shown:?}");
}
