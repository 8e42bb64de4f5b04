//! The programs in `examples/`.

use irc_tests::c::run;
use irc_tests::example_binary;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

fn kernel_language(command: &str, program: &Path) -> (i32, String, String) {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| example_binary("kernel_language"));
    let mut process = Command::new(&*BINARY);
    process.arg(command).arg(program.file_name().unwrap()).current_dir(program.parent().unwrap());
    let Output { status, stdout, stderr } = process.output().unwrap();
    (status.code().unwrap_or(-1), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn programs() -> Vec<PathBuf> {
    let programs = crate::files("examples/kernel_language/programs", "kl");
    assert!(programs.len() > 4);
    programs
}

#[test]
fn the_first_example_runs() {
    assert_eq!(run(&mut Command::new(example_binary("first"))).unwrap().stdout, b"1.5 cubed is 3.375\n");
}

#[test]
fn the_example_s_own_collector_frees_all_but_the_results() {
    let said = String::from_utf8(run(&mut Command::new(example_binary("own_collector"))).unwrap().stdout).unwrap();
    let numbers = Vec::from_iter(said.split([' ', ';']).filter_map(|word| word.parse::<u32>().ok()));
    assert!(numbers[0] == 25_150 && numbers[1] + numbers[2] == 25_150 && numbers[2] < 1000, "{said}");
}

#[test]
fn the_kernel_language_frees_its_arrays() {
    // Each of the three ways makes 8 GB of arrays.
    let program = "fn fresh(x: int) -> [int] { let a = zeros(1000000, 0); a[7] = x; return a; }
        fn tree(depth: int) -> int { let a = fresh(1); if depth == 0 { return a[7]; } return tree(depth - 1) + tree(depth - 1); }
        fn fail() { let a = fresh(0); throw \"Failed\"; }
        fn main() {
            let first = fresh(5);
            let latest = first;
            for i in 0..1000 { latest = fresh(latest[7] + 1); }
            let tries = 0;
            while tries < 1000 { try { fail(); } catch { tries = tries + 1; } }
            print(first[7], latest[7], tree(9));
        }";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("garbage.kl"), program).unwrap();
    let mut capped = Command::new("sh");
    capped.args(["-c", "ulimit -v 2000000 && exec \"$0\" run garbage.kl"]).arg(example_binary("kernel_language"));
    assert_eq!(run(capped.current_dir(&folder)).unwrap().stdout, b"5 1005 512\n");
}

#[test]
fn each_kernel_program_prints_what_it_says() {
    for program in programs() {
        let text = std::fs::read_to_string(&program).unwrap();
        let stated = |kind| text.lines().filter_map(move |line| line.strip_prefix(kind));
        let (status, stdout, stderr) = kernel_language("run", &program);
        assert_eq!(stdout.lines().collect::<Vec<_>>(), stated("// prints: ").collect::<Vec<_>>(), "{stderr}");
        match stated("// throws: ").next() {
            Some(thrown) => assert!(status == 3 && stderr.starts_with(&format!("uncaught {thrown}")), "{stderr}"),
            None => assert_eq!((status, &*stderr), (0, "")),
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn each_kernel_program_compiles_to_ptx_with_its_own_lines() {
    for program in programs() {
        let (status, ptx, stderr) = kernel_language("ptx", &program);
        assert_eq!((status, &*stderr), (0, ""));
        assert!(irc_tests::nvidia::ptxas(&ptx, "sm_70").unwrap().contains("Compiling entry function"));
        assert!(ptx.contains(program.file_name().unwrap().to_str().unwrap()), "{ptx}");
        assert!(!ptx.contains("vprintf"), "the device's overrides print nothing:\n{ptx}");
    }
}

#[test]
fn errors_point_into_the_kernel_language() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |text: &str| {
        std::fs::write(folder.path().join("wrong.kl"), text).unwrap();
        let (status, _, stderr) = kernel_language("run", &folder.path().join("wrong.kl"));
        assert_eq!(status, 1, "{text}");
        stderr
    };
    let programs = [
        "fn main() { print(1 +); }",
        "fn main() { let count = 1; print(cuont); }",
        "fn main() { let x = 1; x = 2.5; }",
        // irc finds these.
        "fn main() { break; }",
        "fn sign(x: int) -> int { if x > 0 { return 1; } }\nfn main() {}",
        "fn odd<T>(x: T) -> T { return x % 2; }\nfn main() { print(odd(1.5)); }",
        "fn main() { print(index()); }",
    ];
    insta::assert_snapshot!(programs.map(refusal).join("\n"));
}
