//! What the tests of device code share. They go through the command line.

use irc_tests::irc;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Runs a program with this text as its standard input.
pub fn feed(command: &mut Command, input: &[u8]) -> Output {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap_or_else(|error| panic!("{command:?} does not start: {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

/// What a program that must succeed writes.
pub fn filter(command: &mut Command, input: &str) -> String {
    let output = feed(command, input.as_bytes());
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn irc_on(text: &str, args: &str) -> Output {
    feed(irc().args(args.split(' ')).arg("-"), text.as_bytes())
}

pub fn output(text: &str, args: &str) -> String {
    filter(irc().args(args.split(' ')).arg("-"), text)
}

pub fn refusal(text: &str, args: &str) -> String {
    let output = irc_on(text, args);
    assert_eq!(output.status.code(), Some(1), "{text}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, patterns: &[&str]) {
    for pattern in patterns {
        assert!(regex::Regex::new(&format!("(?m){pattern}")).unwrap().is_match(text), "no `{pattern}` in:\n{text}");
    }
}

/// The name and text of each program with a kernel under these folders of `tests`. A file may hold several.
pub fn kernel_programs(folders: &[&str]) -> Vec<(String, String)> {
    let mut pending: Vec<PathBuf> =
        folders.iter().map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).collect();
    let mut programs = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "ir") {
            let text = std::fs::read_to_string(&path).unwrap();
            let parts = (1..).zip(text.split("// ---\n")).filter(|(_, part)| part.contains("kernel fn"));
            programs.extend(parts.map(|(number, part)| (format!("{} #{number}", path.display()), part.into())));
        }
    }
    assert!(!programs.is_empty());
    programs.sort();
    programs
}
