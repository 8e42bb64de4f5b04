//! What `irc opt` says of its work, as a user meets it.

mod answers;
mod blame;
mod browser;
mod hostile;
mod kernels;
mod page;

use irc_tests::case::{Answer, answer};
use std::path::{Path, PathBuf};

const EXAMPLE: &str = "examples/weights.ir";

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn irc(args: &str, input: &str) -> Answer {
    answer(root(), &args.split(' ').collect::<Vec<_>>(), input)
}

/// Standard output of a command that succeeds and has nothing else to say.
fn output(args: &str, input: &str) -> String {
    let Answer { status, stdout, stderr } = irc(args, input);
    assert_eq!((status, stderr.as_str()), (0, ""), "irc {args}");
    stdout
}

fn transcript(args: &str, input: &str) -> String {
    let Answer { status, stdout, stderr } = irc(args, input);
    let stderr = if stderr.is_empty() { stderr } else { format!("[stderr]\n{stderr}") };
    format!("$ irc {args}\n{stdout}{stderr}[status {status}]\n")
}

fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

/// Writes the page that some arguments ask for.
fn page_of(folder: &tempfile::TempDir, args: &str, input: &str) -> PathBuf {
    let path = folder.path().join("page.html");
    assert_eq!(output(&format!("opt -q --html {} {args}", path.display()), input), "");
    path
}
