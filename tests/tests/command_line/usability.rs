//! Help, completions, colour and suggestions.

use irc_tests::case::{Answer, answer};

const COMMANDS: [&str; 10] =
    ["check", "fmt", "run", "effects", "opt", "lower", "build", "import", "reduce", "completions"];

fn irc(args: &str, input: &str) -> Answer {
    answer(".".as_ref(), &args.split(' ').collect::<Vec<_>>(), input)
}

#[test]
fn help_is_short_and_has_examples() {
    let mut all = irc("--help", "").stdout;
    for command in COMMANDS {
        let help = irc(&format!("{command} --help"), "").stdout;
        assert!(help.lines().count() <= 40 && help.contains("Examples:\n"), "{help}");
        all += &format!("\n$ irc {command} --help\n{help}");
    }
    insta::assert_snapshot!("help", all);
}

#[test]
fn long_help_has_every_flag_and_pass() {
    let help = irc("help opt", "").stdout;
    assert!(help.contains("--verify-each") && help.contains("Examples:"), "{help}");
    assert!(irc::Pass::ALL.iter().all(|pass| help.contains(&format!("- {pass}:"))), "{help}");
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let script = irc("completions bash", "").stdout;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let complete = |line: &str| {
        let ask = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _irc irc "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
        let output =
            std::process::Command::new("bash").args(["-c", ask]).arg(file.path()).args(line.split(' ')).output();
        format!("{line} -> {}", String::from_utf8_lossy(&output.unwrap().stdout))
    };
    insta::assert_snapshot!("completions", ["irc re", "irc lower --em", "irc opt --eval p"].map(complete).concat());
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    for args in [["check", "absent.ir"], ["check", "--absent"], ["check", "--help"]] {
        let shown = |no_colour: &str| {
            let mut irc = irc_tests::irc();
            irc.args(args).env("NO_COLOR", no_colour).env_remove("CLICOLOR");
            irc_tests::on_terminal(irc)
        };
        let piped = irc(&args.join(" "), "");
        assert!(shown("").contains("\x1b["), "{args:?}");
        assert_eq!(shown("1").replace('\r', ""), piped.stdout + &piped.stderr);
        assert!(!shown("1").contains('\x1b'), "{args:?}");
    }
}

#[test]
fn any_misspelt_name_gets_a_suggestion() {
    let cases = [
        ("command", "chekc", "", "check"),
        ("flag", "opt --remark -", "", "--remarks"),
        ("pass", "opt --passes mem2reg,inlin -", "", "inline"),
        ("device", "check --device nvptx46 -", "", "nvptx64"),
        ("GPU", "check --device nvptx64 --arch sm90 -", "", "sm_90"),
        ("GPU to lower for", "lower --device amdgcn --arch gfx9o8 -", "", "gfx908"),
        ("table in a flag", "check --table gup -", "table @gpu", "gpu"),
        ("table", "check -", "table @gpu  table @cuda : @gup", "@gpu"),
        ("item", "check -", "strcut S {}", "struct"),
        ("function", "check -", "fn @square() { entry: call @sqare()  ret }", "@square"),
        ("function's address", "check -", "fn @square() -> ptr { entry: ret @sqare }", "@square"),
        ("global", "check -", "global @count: i64  fn @f() { entry: store @cuont, 1  ret }", "@count"),
        ("instruction", "check -", "fn @f() { entry: prnit 1  ret }", "print"),
        ("modifier", "check -", "fn @f() { entry: fence.aquire  ret }", "acquire"),
        ("field", "check -", "struct S { width: i8 }  fn @f(%s: S) { entry: %w: i8 = get %s, widht  ret }", "width"),
        ("type", "check -", "struct Point {}  global @p: Piont", "Point"),
        ("type parameter", "check -", "fn @f<Item>() { entry: %p: ptr = alloca Itme  ret }", "Item"),
        ("block", "check -", "fn @f() { entry: jump doen  done: ret }", "done"),
        ("value", "check -", "fn @f(%count: i64) -> i64 { entry: ret %cuont }", "%count"),
        ("literal", "check -", "fn @f() { entry: br ture, a, a  a: ret }", "true"),
        ("attribute", "check -", "fn @f() noinlin { entry: ret }", "noinline"),
        ("struct's attribute", "check -", "struct S pakced {}", "packed"),
        ("parameter's attribute", "check -", "extern fn @f(ptr noalais)", "noalias"),
        ("optional word", "check -", "global @g: i8 algin(8)", "align"),
        ("word of a launch", "check -", "fn @f() { e: launch @k() grid 1 block 1 shraed 4  ret }", "shared"),
        ("initializer", "check -", "global @g: [i8; 2] = zreo", "zero"),
        ("capitals", "check -", "fn @f() { entry: PRINT 1  ret }", "print"),
        ("LLVM's function", "import -", "define ptr @square() {\n  ret ptr @sqare\n}", "@square"),
        ("LLVM's value", "import -", "define i8 @f(i8 %count) {\n  ret i8 %cuont\n}", "%count"),
    ];
    let transcript = |(what, args, input, meant): (&str, &str, &str, &str)| {
        let Answer { status, stderr, .. } = irc(args, input);
        let suggests = |line: &str| (line.contains("did you mean") || line.contains("similar")) && line.contains(meant);
        assert!(stderr.lines().any(suggests), "{what}: {stderr}");
        // The list of passes is the optimizer's own business.
        let lines = stderr.lines().filter(|line| !line.contains("[possible values") && !line.is_empty());
        format!("# {what}\n{}\n[status {status}]\n", lines.collect::<Vec<_>>().join("\n"))
    };
    insta::assert_snapshot!("suggestions", cases.map(transcript).join("\n"));
}

#[test]
fn no_input_is_bad_usage() {
    assert_eq!(irc("opt", "").status, 2);
}
