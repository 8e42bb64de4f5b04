//! Installs the libraries, and runs C programs against them under AddressSanitizer.

use std::path::Path;
use std::process::Command;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// With `UPDATE_HEADER` set, this writes the header.
#[test]
fn the_header_is_what_the_source_gives() {
    let (config, mut generated) = (cbindgen::Config::from_root_or_default(HERE), Vec::new());
    let builder = cbindgen::Builder::new().with_config(config).with_src(Path::new(HERE).join("src/lib.rs"));
    builder.generate().unwrap().write(&mut generated);
    let path = Path::new(HERE).join("include/irc.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == generated, "run this test with UPDATE_HEADER=1");
}

#[test]
fn the_guide_shows_the_example() {
    assert!(include_str!("../../docs/guides/c.md").contains(include_str!("../examples/first.c")));
}

#[test]
#[ignore = "needs LLVM, and a C compiler with AddressSanitizer"]
fn c_programs_run_cleanly_against_both_libraries() {
    let prefix = tempfile::tempdir().unwrap();
    output_of(Command::new(Path::new(HERE).join("install")).arg(prefix.path()).arg("quick"));
    for (source, expected) in [("examples/first.c", "2.25\n1 4 9 16\n"), ("tests/mistakes.c", "done\n")] {
        for library in ["-lirc_c", "-l:libirc_c.a"] {
            let mut cc = Command::new("cc");
            cc.arg(Path::new(HERE).join(source)).current_dir(&prefix);
            output_of(cc.args([
                "-Wall",
                "-Wextra",
                "-Werror",
                "-fsanitize=address",
                "-Iinclude",
                "-Llib",
                library,
                "-lm",
            ]));
            let mut program = Command::new(prefix.path().join("a.out"));
            assert_eq!(output_of(program.env("LD_LIBRARY_PATH", prefix.path().join("lib"))), expected);
        }
    }
}
