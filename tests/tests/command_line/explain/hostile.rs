//! Names and strings that look like the syntax of an output stay text in it.

use super::browser::Browser;
use super::{irc, json_lines, output, page_of};
use std::process::Command;

/// It tries to end a script, a comment, a string and a line, and then to start something of its own.
const NAME: &str = "</script><!--<img src=x onerror=alert(1)>\"]; x [label=\"\\N &lt; {code} %r:\n\x1b[2J\u{2028}";

/// As the text form writes it.
fn quoted() -> String {
    format!("\"{}\"", NAME.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\x1b', "\\x1b"))
}

fn module() -> String {
    "export global @count: i64 = 0
     fn @NAME(%x: i64) -> i64 noinline { entry:
       store @count, %x  %r: i64 = mul %x, 8 at NAME:3:4
       %p: ptr = offset NAME, i8, %x  %c: i8 = load %p  print NAME, %c  ret %r }
     fn @main() { entry: %r: i64 = call @NAME(1) at NAME:7:8  %s: i64 = call @NAME(2)  print %s  ret }"
        .replace("NAME", &quoted())
}

const EVERYTHING: &str = "opt -q --remarks --why-not --explain --print-changed --print-after all -";

#[test]
fn in_json() {
    let records = json_lines(&output(&format!("{EVERYTHING} --json"), &module()));
    assert!(records.iter().any(|record| record["record"] == "stage" && record["function"] == NAME));
    assert!(records.iter().any(|record| record["record"] == "remark" && record["place"]["file"] == NAME));
}

#[test]
fn on_a_terminal() {
    let said = output(EVERYTHING, &module()) + &output("opt -q --explain %r -", &module());
    assert!(said.contains(&format!("%r in @{}", quoted())), "{said}");
    assert!(said.chars().all(|letter| letter == '\n' || !letter.is_control()), "{said:?}");
    let narrowed = irc_tests::case::answer(super::root(), &["opt", "--func", NAME, "-"], &module());
    assert_eq!(output("check -", &narrowed.stdout), "");
    assert!(narrowed.stdout.contains(&format!("fn @{}(", quoted())), "{narrowed:?}");
}

#[test]
#[ignore = "needs graphviz"]
fn in_graphviz() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.dot");
    output(&format!("opt -q --egraph {} -", path.display()), &module());
    let drawn = Command::new("dot").arg("-Tjson").arg(&path).output().expect("dot is installed");
    assert!(drawn.status.success() && drawn.stderr.is_empty(), "{drawn:?}");
    let drawn: serde_json::Value = serde_json::from_slice(&drawn.stdout).unwrap();
    let objects = drawn["objects"].as_array().unwrap();
    assert!(objects.iter().all(|object| object["name"] != "x"));
    let texts =
        objects.iter().flat_map(|object| object["_ldraw_"].as_array()).flatten().flat_map(|op| op["text"].as_str());
    let texts: Vec<&str> = texts.collect();
    for wanted in [format!("@{} in rewrite", quoted()), format!("(call @{} 1)", quoted())] {
        assert!(texts.contains(&wanted.as_str()), "{wanted} is not among {texts:#?}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn in_llvm() {
    let (native, interpreted) = (irc("run --native -", &module()), output("run -", &module()));
    assert!(interpreted.starts_with(NAME));
    assert_eq!((native.status, native.stdout), (0, interpreted));
    let exported = module().replacen("fn @", "export fn @", 1);
    assert!(irc("lower -", &exported).stderr.contains("cannot be the name of a symbol"));
    let (llvm, name) = (output("lower -", &module()), NAME.replace("\n\x1b", ""));
    assert!(llvm.chars().all(|letter| letter == '\n' || !letter.is_control()), "{llvm:?}");
    let llvm = output("lower -", &exported.replace("\\n\\x1b", ""));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.ll"), llvm).unwrap();
    let symbols = Command::new("sh").args(["-c", "llvm-as-22 in.ll && llvm-nm-22 in.bc"]).current_dir(&folder).output();
    let symbols = symbols.unwrap();
    assert!(String::from_utf8_lossy(&symbols.stdout).contains(&format!(" T {name}\n")), "{symbols:?}");
}

#[test]
#[ignore = "needs chromium"]
fn in_the_page() {
    let folder = tempfile::tempdir().unwrap();
    let mut page = Browser::chromium();
    page.open(&page_of(&folder, "-", &module()), "");
    let item = format!("@{}", quoted());
    assert!(page.texts(".remark summary").iter().any(|remark| remark.contains(&item)));
    assert_eq!(page.evaluate("document.querySelector('.margin[title$=\":7:8\"]').title"), format!("{NAME}:7:8"));
    page.click(".stage .item", &item);
    assert_eq!(page.texts("#name"), [item]);
    assert!(page.texts(".string").contains(&quoted()));
    page.click(".stage .value", "%r");
    assert_eq!(page.texts(".stage.current .lit").len(), 2);
    assert!(page.texts("img").is_empty());
    assert_eq!(page.complaints(), [serde_json::Value::Null; 0]);
}
