//! Runs the `console` blocks of each page in one shell, in a scratch folder, and compares what they print.
//!
//! A block whose first line names a file is saved under that name when the shell reaches it. With `INSTA_UPDATE=always`, the page
//! is rewritten with what the commands printed.

use crate::pages::{Page, pages, root};
use regex::Regex;
use std::fmt::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

/// What the shell prints after each block.
const END_OF_BLOCK: &str = "<end of block>\n";

/// At the top of the scratch folder, `cargo run` means the checkout's programs.
const PRELUDE: &str = r#"exec 2>&1
PATH=$IRC_FOLDER:$PATH
top=$PWD
cargo() {
  if [ "$PWD" = "$top" ] && [ "$1" = run ]; then (cd "$CHECKOUT" && "$CARGO" "$@"); else "$CARGO" "$@"; fi
}
"#;

fn script(page: &Page) -> String {
    let mut script = PRELUDE.to_owned();
    for block in page.blocks() {
        if let Some((file, is_continued)) = block.file() {
            let redirection = if is_continued { ">>" } else { ">" };
            writeln!(script, "cat {redirection} {file} <<'END_OF_FILE'\n{}END_OF_FILE", block.text).unwrap();
        } else if block.language == "console" {
            for command in block.text.lines().filter_map(|line| line.strip_prefix("$ ")) {
                writeln!(script, "cat <<'END_OF_LINE'\n$ {command}\nEND_OF_LINE\n{command}").unwrap();
            }
            writeln!(script, "printf '{END_OF_BLOCK}'").unwrap();
        }
    }
    script
}

/// The page with the outputs that its commands give now.
fn rerun(page: &Page) -> String {
    let scratch = tempfile::tempdir().unwrap();
    symlink(root().join("examples"), scratch.path().join("examples")).unwrap();
    symlink(root(), scratch.path().join("irc")).unwrap();
    let irc = std::path::PathBuf::from(irc_tests::irc().get_program());
    let mut shell = Command::new("bash");
    shell.args(["-c", &script(page)]).current_dir(&scratch);
    shell
        .env("IRC_FOLDER", irc.parent().unwrap())
        .env("CUDA_HOME", irc_tests::nvidia::root())
        .env("CHECKOUT", root())
        .env("CARGO", env!("CARGO"));
    // A new crate is to use the versions that have been downloaded already, and its tests must compare their snapshots.
    shell.env("CARGO_NET_OFFLINE", "true").env_remove("INSTA_UPDATE");
    let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap();

    let (mut text, mut done, mut outputs) = (String::new(), 0, printed.split(END_OF_BLOCK));
    for block in page.blocks().into_iter().filter(|block| block.language == "console") {
        text += &page.text[done..block.span.start];
        text += outputs.next().unwrap_or_else(|| panic!("{}: the shell ended early:\n{printed}", page.path));
        done = block.span.end;
    }
    text + &page.text[done..]
}

/// The count of steps follows every change to the order of the passes, and the manual need not.
fn steady(text: &str) -> String {
    Regex::new(r"step \d+ of \d+").unwrap().replace_all(text, "step").into_owned()
}

fn check_pages(is_wanted: impl Fn(&Page) -> bool) {
    let pages: Vec<_> =
        pages().into_iter().filter(|page| page.text.contains("```console") && is_wanted(page)).collect();
    assert!(!pages.is_empty());
    let reruns = std::thread::scope(|scope| {
        let threads = Vec::from_iter(pages.iter().map(|page| scope.spawn(|| rerun(page))));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    let mut differences = String::new();
    for (page, now) in pages.iter().zip(reruns) {
        let shown = steady(&page.text);
        if steady(&now) == shown {
            continue;
        }
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            std::fs::write(root().join(&page.path), now).unwrap();
        } else {
            let now = steady(&now);
            let diff = similar::TextDiff::from_lines(&shown, &now);
            write!(differences, "{}", diff.unified_diff().header(&page.path, "now")).unwrap();
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

/// Whether a page needs an outside program, or builds irc anew.
fn is_demanding(page: &Page) -> bool {
    ["$ clang", ".cu\n", "$ cargo new", "--profile quick"].iter().any(|command| page.text.contains(command))
}

#[test]
fn commands_print_what_is_shown() {
    check_pages(|page| !is_demanding(page));
}

#[test]
#[ignore = "needs clang-22, and builds irc twice"]
fn so_do_those_that_need_clang_or_a_new_build() {
    check_pages(is_demanding);
}

#[test]
fn a_stale_output_is_noticed() {
    let page = Page { path: "made-up.md".into(), text: "```console\n$ echo new\nold\n```\n".into() };
    assert_eq!(rerun(&page), "```console\n$ echo new\nnew\n```\n");
}
