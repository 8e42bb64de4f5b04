//! Each answer in text and in JSON.

use super::{EXAMPLE, irc, json_lines, output, transcript};
use insta::assert_snapshot;
use irc::{Options, Pass, RuleSet, Source};

fn transcripts(flags: &[&str], file: &str, input: &str) -> String {
    flags.iter().map(|flags| transcript(&format!("opt {flags} {file}"), input)).collect::<Vec<_>>().join("\n")
}

#[test]
fn remarks() {
    let flags =
        ["-q --remarks=applied --func is_aligned", "--remarks=missed --func main", "-q --remarks --json --func total"];
    assert_snapshot!(transcripts(&flags, EXAMPLE, ""));
    let count = |sorts: &str| json_lines(&output(&format!("opt -q --json --remarks{sorts} {EXAMPLE}"), "")).len();
    assert_eq!(count(""), count("=applied") + count("=missed"));
    assert_eq!(count(""), count("=missed,applied"));
    assert!(irc(&format!("lower --remarks=missed {EXAMPLE}"), "").stderr.contains("kept"));
}

#[test]
fn why_not() {
    assert_snapshot!(transcripts(&["-q --why-not @weight", "-q --why-not row_bytes --func total"], EXAMPLE, ""));
    assert!(output(&format!("opt -q --why-not {EXAMPLE}"), "").contains("call of @total(4) kept"));
}

#[test]
fn explain() {
    let flags = ["-q --explain %term", "-q --explain @total", "-q --json --explain %stride", "-q --explain %more"];
    assert_snapshot!(transcripts(&flags, EXAMPLE, ""));
}

#[test]
fn a_value_is_followed_through_memory_calls_and_loops() {
    let module = "fn @twice(%x: i64) -> i64 { entry: %t: i64 = add %x, %x  ret %t }
export fn @f(%p: ptr, %x: i64) -> i64 { entry:
  store %p, 3
  %a: i64 = load %p
  %b: i64 = add %a, 1
  %other: i64 = mul %x, 4
  %r: i64 = mul %b, 5
  %c: i64 = call @twice(%x)
  %d: i64 = sub %c, %x
  jump loop(0)
loop(%i: i64):
  %k: i64 = mul %x, %x
  print %r, %d, %k, %other
  %j: i64 = add %i, 1
  %go: bool = slt %j, %x
  br %go, loop(%j), done
done:
  ret %j }";
    assert_snapshot!(transcripts(
        &["-q --explain r", "-q --explain %c", "-q --explain %d", "-q --explain %k"],
        "-",
        module
    ));
}

#[test]
fn a_long_chain_of_causes_is_cut_short() {
    let step = |n: usize| format!("%v{}: i64 = add %v{n}, 3\n", n + 1);
    let module =
        format!("export fn @f(%v0: i64) -> i64 {{ entry: {} ret %v500 }}", (0..500).map(step).collect::<String>());
    let said = output("opt -q --explain %v500 -", &module);
    assert!(
        said.contains("only the nearest") && said.ends_with("add %v0, 1500\n") && said.lines().count() < 150,
        "{said}"
    );
}

#[test]
fn saturation_shows_its_chain_and_the_forms_that_lost() {
    let module = "export fn @f(%x: i64, %y: i64, %z: i64) -> i64 { entry:
  %a: i64 = add %x, %y
  %b: i64 = add %a, %z
  %r: i64 = sub %b, %x
  ret %r }";
    assert_snapshot!(transcripts(&["-O3 --explain %r"], "-", module));
}

#[test]
fn each_copy_of_a_kernel_links_to_the_one_before() {
    let module = "kernel fn @fill(%p: ptr, %v: i64) { entry: %w: i64 = mul %v, 2  store %p, %w  ret }
        export fn @f(%p: ptr) { entry: launch @fill(%p, 3) grid 1 block 1  ret }";
    let stages = json_lines(&output("opt -q --json --print-changed --func fill -", module));
    let mut function = &stages[0]["function"];
    assert_eq!(function, "fill.0");
    for stage in &stages[1..] {
        if stage["function"] != *function {
            assert_eq!(stage["origins"][0], *function);
            function = &stage["function"];
        }
    }
    assert_eq!(function, "fill");
}

#[test]
fn stages() {
    let flags = [
        "-q --func total --print-changed=mem2reg,rewrite",
        "-q --func weight --print-before inline --print-after inline",
        "-q --func row_bytes --print-after dse",
        "-q --func row_bytes --print-after saturate",
        "-q --func row_bytes --print-changed=licm",
        "-q --func row_bytes --print-changed --json",
    ];
    assert_snapshot!(transcripts(&flags, EXAMPLE, ""));
}

#[test]
fn each_dump_and_each_narrowed_module_is_valid_input() {
    let dumps = output(&format!("opt -q --print-before all --print-after all {EXAMPLE}"), "");
    let narrowed =
        ["total", "total --func main --func weight"].map(|name| output(&format!("opt --func {name} {EXAMPLE}"), ""));
    assert!(narrowed[0].contains("extern fn @weight") && !narrowed[0].contains("@main"), "{}", narrowed[0]);
    let dumps: Vec<&str> = dumps.split("// @").skip(1).flat_map(|dump| Some(dump.split_once('\n')?.1)).collect();
    assert!(dumps.len() > 10);
    for text in dumps.into_iter().chain(narrowed.iter().map(String::as_str)) {
        let checked =
            irc::parse(&[Source::new("dump.ir", text)]).and_then(|dump| irc::check(&dump, &Options::default()));
        assert!(checked.is_ok(), "{checked:?}\n{text}");
    }
}

#[test]
fn a_diff_is_coloured_only_on_request() {
    use irc::explain::{Format, Question, StageChoice};
    let module = irc::parse(&[Source::new("f.ir", "export fn @f(%x: i8) -> i8 { entry: %0: i8 = mul %x, 2  ret %0 }")]);
    let question = Question::Stages(StageChoice { changed: Pass::ALL.to_vec(), ..StageChoice::default() });
    let mut options = Options::default();
    options.opt.watch = irc::Watch::new(question.topics().iter().copied());
    let records = irc::optimize(&module.unwrap(), &options).unwrap().records;
    let diff = |colour| question.answer(&records, Format::Text(colour)).unwrap();
    assert!(
        diff(irc::Colour::On).contains("\x1b[31m-  %0: i8 = mul %x, 2\x1b[0m\n\x1b[32m+  %0: i8 = shl %x, 1\x1b[0m\n")
    );
    assert!(diff(irc::Colour::Off).contains("-  %0: i8 = mul %x, 2\n+  %0: i8 = shl %x, 1\n   ret %0\n"));
}

#[test]
fn the_e_graph() {
    assert_snapshot!(transcripts(&["-q --func is_aligned --egraph -"], EXAMPLE, ""));
}

#[test]
fn rules_are_listed_counted_and_disabled() {
    let flags =
        ["-q --count-rules", "-q --count-rules --json --func total", "--disable-rule mul-to-shift --func total"];
    assert_snapshot!(transcripts(&flags, EXAMPLE, ""));
    let mut again = RuleSet::empty();
    again.add(&Source::new("listed.rules", output("opt --list-rules", ""))).unwrap();
    let sides = |set: &RuleSet| set.rules().map(|rule| (rule.left.clone(), rule.right.clone())).collect::<Vec<_>>();
    assert_eq!(sides(&again), sides(&RuleSet::default()));
    let listed = output("opt --list-rules --rules examples/hasty.rules --disable-rule triple", "");
    assert!(listed.ends_with("// examples/hasty.rules\nhalve:  (sdiv ?x 2) => (ashr ?x 1)\n"), "{listed}");
    assert_eq!(json_lines(&output("opt --list-rules --json", "")).len(), again.rules().count());
}

#[test]
fn passes_are_listed_and_timed() {
    let listed = output("opt --list-passes", "");
    let names: Vec<_> = listed.lines().flat_map(|line| Pass::from_name(line.split(' ').next()?)).collect();
    assert_eq!(names, Pass::ALL);
    assert!(listed.starts_with("mem2reg  ") && listed.contains(Pass::ALL[0].summary()));
    let timed =
        |flags: &str| output(&format!("opt -q --time-passes --passes dse,dse --func count{flags} {EXAMPLE}"), "");
    let without_times =
        |text: String| regex::Regex::new(r" *\d+\.\d\S*").unwrap().replace_all(&text, " N").into_owned();
    assert_snapshot!(without_times(timed("")));
    let time = &json_lines(&timed(" --json"))[0];
    assert!(time["pass"] == "dse" && time["runs"] == 2 && time["seconds"].is_f64(), "{time}");
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let flags = [
        "--func totl",
        "--func total.i64",
        "--why-not @wieght",
        "--explain %strde",
        "--disable-rule mul-to-shfit",
        "--remarks=mised",
        "--func count",
        "--html examples/bounds.ir",
    ];
    assert_snapshot!(transcripts(&flags, EXAMPLE, ""));
    for flag in ["--print-after inlin", "--print-before inlin", "--print-changed=inlin"] {
        let answer = irc(&format!("opt {flag} {EXAMPLE}"), "");
        assert!(answer.status == 2 && answer.stderr.contains("similar value exists: 'inline'"), "{answer:?}");
    }
}

#[test]
fn asking_changes_nothing() {
    let flags = "--explain --why-not --print-changed --count-rules --verify-each --check --html /dev/null";
    assert_eq!(irc(&format!("opt {flags} {EXAMPLE}"), "").stdout, output(&format!("opt {EXAMPLE}"), ""));
}
