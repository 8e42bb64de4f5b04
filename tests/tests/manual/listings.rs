//! Checks the blocks of code that no command of the manual runs.

use crate::pages::{files, pages, read, root};
use irc::{Program, RuleSet, Source};
use regex::Regex;
use std::process::Command;

/// Each block in this language that names no file, under the name of its page.
fn listings(language: &str) -> Vec<Source> {
    let mut found = Vec::new();
    for page in pages() {
        let blocks = page.blocks().into_iter().filter(|block| block.language == language && block.file().is_none());
        found.extend(blocks.map(|block| Source::new(&*page.path, block.text)));
    }
    assert!(!found.is_empty(), "the manual has no {language}");
    found
}

#[test]
fn every_block_is_of_a_kind_that_is_checked() {
    for page in pages() {
        for block in page.blocks() {
            let checked = ["console", "sh", "rust", "ir", "rules", "c", "cuda", "python", "kl", "toml", "text"];
            assert!(checked.contains(&block.language.trim_end_matches(",no_run")), "{}: {}", page.path, block.text);
            // The Python package's tests run the blocks of this page.
            assert!(block.language != "python" || page.path == "docs/guides/python.md", "{}", page.path);
            let is_used = |(file, _): (&str, bool)| {
                let stem = std::path::Path::new(file).file_stem().unwrap().to_str().unwrap();
                let mut commands = page.text.lines().filter(|line| line.starts_with("$ "));
                commands.any(|line| line.contains(stem))
            };
            assert!(block.file().is_none_or(is_used), "{}: no command uses {}", page.path, block.text);
        }
    }
}

#[test]
fn ir_and_rules_are_accepted() {
    for listing in listings("ir") {
        Program::new().include_text(&listing).unwrap_or_else(|errors| panic!("{errors}"));
    }
    for listing in listings("rules") {
        RuleSet::empty().add(&listing).unwrap_or_else(|errors| panic!("{errors}"));
    }
}

#[test]
fn c_compiles() {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    for listing in listings("c") {
        std::fs::write(&file, &*listing.text).unwrap();
        let mut cc = Command::new("cc");
        let status = cc
            .args(["-fsyntax-only", "-Werror", "-I"])
            .arg(root().join("capi/include"))
            .arg(file.path())
            .status()
            .unwrap();
        assert!(status.success(), "{}: {}", listing.name, listing.text);
    }
}

#[test]
fn rust_is_a_documentation_test() {
    let tested = read("tests/src/manual.rs");
    for listing in [listings("rust"), listings("rust,no_run")].concat() {
        assert!(tested.contains(&format!("/{}\"", listing.name)), "tests/src/manual.rs lacks {}", listing.name);
    }
}

#[test]
fn examples_are_those_in_the_repository() {
    let first = read("examples/first.rs");
    assert!(first.lines().count() <= 40 && listings("rust").iter().any(|listing| *listing.text == first));
    let programs =
        ["examples/kernel_language/programs/", "examples/kernel_language/"].map(|folder| files(folder, ".kl"));
    let known: String = programs.concat().iter().map(|path| read(path)).collect();
    listings("kl").iter().for_each(|listing| assert!(known.contains(&*listing.text), "{}", listing.text));
}

/// These commands would run the tests themselves, or take too long.
#[test]
fn long_commands_name_scripts_and_targets_that_exist() {
    let target = Regex::new(r"scripts/\w+|--bin (\w+)|--test (\w+)").unwrap();
    for listing in listings("sh") {
        for found in target.captures_iter(&listing.text) {
            let path = match (found.get(1), found.get(2)) {
                (Some(binary), _) => root().join("tests/src/bin").join(binary.as_str()),
                (_, Some(test)) => root().join("tests/tests").join(test.as_str()),
                _ => root().join(&found[0]),
            };
            assert!(path.exists() || path.with_extension("rs").exists(), "{}: {}", listing.name, &found[0]);
        }
    }
}
