//! The manual's examples and links. Its Rust is compiled and run as documentation of the `irc-tests` library.

use crate::{files, root, said};
use irc::{Program, RuleSet, Source};
use std::fs::read_to_string;
use std::path::PathBuf;

fn pages() -> Vec<PathBuf> {
    [files("docs", "md"), files(".", "md")].concat()
}

/// Each block of code in this language, under the name of its page.
fn blocks(language: &str) -> Vec<Source> {
    let fence = regex::Regex::new(&format!("(?ms)^```{language}\n(.*?)^```$")).unwrap();
    let of_page = |page: &PathBuf| {
        let (name, text) = (page.file_name().unwrap().to_str().unwrap(), read_to_string(page).unwrap());
        fence.captures_iter(&text).map(|found| Source::new(name, &found[1])).collect::<Vec<_>>()
    };
    let blocks: Vec<_> = pages().iter().flat_map(of_page).collect();
    assert!(!blocks.is_empty(), "the manual has no {language}");
    blocks
}

#[test]
fn its_ir_and_its_rules_are_accepted() {
    for block in blocks("ir") {
        Program::new().include_text(&block).unwrap_or_else(|errors| panic!("{}", said(&errors)));
    }
    for block in blocks("rules") {
        RuleSet::empty().add(&block).unwrap_or_else(|errors| panic!("{}", said(&errors)));
    }
}

#[test]
fn its_rust_is_tested_and_its_examples_are_those_in_the_repository() {
    let read = |path: &str| read_to_string(root().join(path)).unwrap();
    let (rust, tested) = (blocks("rust"), read("tests/src/manual.rs"));
    for block in &rust {
        assert!(tested.contains(&format!("/{}\"", block.name)), "tests/src/manual.rs lacks {}", block.name);
    }
    let first = read("examples/first.rs");
    assert!(first.lines().count() <= 40 && rust.iter().any(|block| *block.text == first));
    let programs =
        files("examples/kernel_language/programs", "kl").into_iter().map(|path| read_to_string(path).unwrap());
    let known: String = programs.chain([read("examples/kernel_language/prelude.kl")]).collect();
    blocks("kl").iter().for_each(|block| assert!(known.contains(&*block.text), "{}", block.text));
}

#[test]
fn its_links_lead_somewhere_and_the_readme_lists_each_page() {
    let link = regex::Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for page in pages() {
        for found in link.captures_iter(&read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |wanted: regex::Match| {
                read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            assert!(target.exists() && found.get(2).is_none_or(has_heading), "{}: {}", page.display(), &found[0]);
        }
    }
    let readme = read_to_string(root().join("README.md")).unwrap();
    for page in files("docs", "md") {
        assert!(readme.contains(&format!("](docs/{})", page.file_name().unwrap().display())), "{}", page.display());
    }
}
