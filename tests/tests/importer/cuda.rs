//! Programs that go from their source to a run in one command. Drop a file, or a folder of files, into `tests/cuda/programs`.

use irc_tests::case::{Answer, answer};
use irc_tests::cuda_programs::{Program, programs};
use irc_tests::gpu_suite::{self, Suite, stand_in};
use std::path::Path;
use std::process::Command;

fn irc(program: &Program, command: &[&str]) -> Answer {
    let arguments = program.arguments();
    answer(Path::new("."), &[command, &Vec::from_iter(arguments.iter().map(String::as_str))].concat(), "")
}

#[test]
#[ignore = "needs clang-22 and CUDA's headers"]
fn programs_run_in_the_interpreter_and_on_the_cpu() {
    for program in programs("cuda/programs") {
        let imported = irc(&program, &["import"]);
        assert_eq!(imported.status, 0, "{}: {}", program.name, imported.stderr);
        for flags in
            [&[][..], &["--native", "--verify-each"], &["--native", "-O0"], &["--native", "--backend=cranelift"]]
        {
            let ran = answer(Path::new("."), &[&["run", "-"], flags].concat(), &imported.stdout);
            assert_eq!((ran.status, &*ran.stderr, ran.stdout), (0, "", program.output()), "{} {flags:?}", program.name);
        }
        let checked = answer(Path::new("."), &["opt", "-", "-q", "--check"], &imported.stdout);
        assert_eq!(checked.status, 0, "{}: {}", program.name, checked.stderr);
    }
}

#[test]
#[ignore = "needs clang-22 and CUDA's headers"]
fn programs_run_on_the_stand_in() {
    let folder = tempfile::tempdir().unwrap();
    let mut suite = Suite::new(folder.path());
    suite.add_cuda_programs(&[]);
    suite.finish();
    let (count, failures) = gpu_suite::run(folder.path(), Some(stand_in().path()));
    assert!(count > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "needs clang-22 and CUDA's headers"]
fn faults_are_reported_with_the_lines_of_the_source() {
    for program in programs("cuda/faults") {
        let ran = irc(&program, &["run"]);
        assert_eq!(ran.status, 4, "{}: {}", program.name, ran.stderr);
        program.marked("stops").iter().for_each(|words| assert!(ran.stderr.contains(words), "{words}: {}", ran.stderr));
    }
}

#[test]
#[ignore = "needs clang-22 and CUDA's headers"]
fn each_pair_of_launches_is_fused() {
    let program = programs("cuda/programs").into_iter().find(|program| program.name == "fusion.cu").unwrap();
    let optimized = answer(Path::new("."), &["opt", "-", "--remarks=missed"], &irc(&program, &["import"]).stdout);
    assert_eq!(optimized.stdout.matches(" launch @").count(), 3, "{}", optimized.stderr);
}

#[test]
#[ignore = "needs clang-22"]
fn missing_tools_are_named() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("empty.cu"), "int main() {}").unwrap();
    let refused = answer(folder.path(), &["run", "empty.cu", "--cuda-path=."], "");
    assert!(refused.status == 1 && refused.stderr.contains("pip install"), "{}", refused.stderr);
}

#[test]
#[ignore = "needs clang-22"]
fn the_interpreters_c_library_agrees_with_the_real_one() {
    let arguments = ["operand", "-vs", "12", "--size=3", "--qui", "-s7", "--", "-v"];
    for source in ["interpreted/library.c", "programs/unusual.c"].map(irc_tests::c::source) {
        let [real, own] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        irc_tests::c::run(Command::new("clang-22").arg(&source).args(["-w", "-lm"]).current_dir(&real)).unwrap();
        let expected = Command::new(real.path().join("a.out")).args(arguments).current_dir(&real).output().unwrap();
        for flags in [&[][..], &["--native"], &["--native", "--backend=cranelift"]] {
            let ran =
                answer(own.path(), &[&["run", source.to_str().unwrap()], flags, &["--"], &arguments].concat(), "");
            assert_eq!(ran.stdout, String::from_utf8_lossy(&expected.stdout), "{flags:?}: {}", ran.stderr);
            assert_eq!(Some(ran.status), expected.status.code());
            let [wanted, written] = [&real, &own].map(|folder| std::fs::read(folder.path().join("written.txt")).ok());
            assert_eq!(written, wanted);
        }
    }
}
