//! The pages of the manual, their blocks of code, and their links.

use regex::Regex;
use std::fs::read_to_string;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

pub fn read(path: &str) -> String {
    read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The files in a folder that have this extension, in order, relative to the root.
pub fn files(folder: &str, extension: &str) -> Vec<String> {
    let names = root().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut paths: Vec<_> =
        names.filter(|name| name.ends_with(extension)).map(|name| format!("{folder}{name}")).collect();
    paths.sort();
    paths
}

pub struct Page {
    /// Relative to the root.
    pub path: String,
    pub text: String,
}

pub struct Block<'p> {
    pub language: &'p str,
    pub text: &'p str,
    /// Where `text` is in the page.
    pub span: Range<usize>,
}

pub fn pages() -> Vec<Page> {
    let paths = ["", "docs/", "docs/guides/", "docs/reference/"].into_iter().flat_map(|folder| files(folder, ".md"));
    paths.map(|path| Page { text: read(&path), path }).collect()
}

impl Page {
    pub fn blocks(&self) -> Vec<Block<'_>> {
        let fence = Regex::new("(?ms)^```([\\w,]*)\n(.*?)^```$").unwrap();
        let blocks = fence.captures_iter(&self.text).map(|found| [1, 2].map(|group| found.get(group).unwrap()));
        blocks
            .map(|[language, text]| Block { language: language.as_str(), text: text.as_str(), span: text.range() })
            .collect()
    }
}

impl Block<'_> {
    /// The file that its first line names, and whether the block continues an earlier one of that name.
    pub fn file(&self) -> Option<(&str, bool)> {
        let found = Regex::new(r"^// ([\w/]+\.\w+)(, continued)?\n").unwrap().captures(self.text)?;
        Some((found.get(1)?.as_str(), found.get(2).is_some()))
    }
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&page.text) {
            let own = root().join(&page.path);
            let target = if found[1].is_empty() { own } else { own.with_file_name(&found[1]) };
            let has_heading = |wanted: regex::Match| {
                let text = read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.path, &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = read("README.md");
    for page in pages().iter().filter(|page| page.path != "README.md") {
        assert!(readme.contains(&format!("]({})", page.path)), "{}", page.path);
    }
}
