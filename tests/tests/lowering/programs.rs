//! Each program in `tests/lower` states what it prints and throws, and must do so natively.

use crate::support::{build_and_run, llvm, lowered, lowered_with, run_object, succeed};
use irc_ir::{Abi, Host, Keyword};
use irc_lower::{Emit, LowerOptions};
use irc_tests::with;
use std::process::{Command, Output};
use std::{fs, path::PathBuf};

fn programs() -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/lower")).unwrap();
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    let programs: Vec<_> = entries.map(|entry| read(entry.unwrap().path())).collect();
    assert!(!programs.is_empty());
    programs
}

#[track_caller]
fn assert_behaves(source: &str, output: &Output, context: &str) {
    let stated = |prefix: &str| -> String {
        source.lines().filter_map(|line| line.strip_prefix(prefix)).flat_map(|line| [line, "\n"]).collect()
    };
    assert_eq!(String::from_utf8_lossy(&output.stdout), stated("// prints: "), "{context}");
    let (status, stderr) = match stated("// throws: ") {
        thrown if thrown.is_empty() => (0, thrown),
        thrown => (3, format!("uncaught throw: {thrown}")),
    };
    assert_eq!(
        (output.status.code(), &*String::from_utf8_lossy(&output.stderr)),
        (Some(status), &*stderr),
        "{context}"
    );
}

#[test]
fn programs_behave_under_every_convention() {
    for (path, source) in programs() {
        for abi in [None, Some(Abi::Byval), Some(Abi::C)] {
            let text = lowered_with(&source, &with!(LowerOptions::default(), abi));
            assert_behaves(&source, &build_and_run(&text), &format!("{} under {abi:?}", path.display()));
        }
    }
}

#[test]
fn programs_compile_for_every_host() {
    for (path, source) in programs() {
        for &host in Host::ALL {
            let text = lowered_with(&source, &with!(LowerOptions::default(), host));
            let assembly =
                llvm().compile(&text, host, Emit::Assembly).unwrap_or_else(|error| panic!("{path:?}: {error}"));
            assert!(String::from_utf8(assembly).unwrap().contains("main:"));
        }
    }
}

#[test]
#[ignore = "needs llc-22"]
fn programs_behave_with_no_llvm_optimizer() {
    for (path, source) in programs() {
        let input = tempfile::NamedTempFile::new().unwrap();
        fs::write(&input, lowered(&source)).unwrap();
        let flags = ["-O2", "-filetype=obj", "-relocation-model=pic", "-o", "-"];
        let object = succeed(Command::new("llc-22").args(flags).arg(input.path())).stdout;
        assert_behaves(&source, &run_object(&object), &path.display().to_string());
    }
}
