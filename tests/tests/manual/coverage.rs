//! The reference has every instruction, modifier, pass, command, flag and diagnostic code.

use crate::pages::read;
use irc::lower::LegalizePass;
use irc::{Code, Pass};
use irc_ir::{Flags, Keyword, Ordering, Scope};
use regex::Regex;

/// The words that are not written as code anywhere in a table of the page.
fn missing_from(page: &str, words: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let text = read(&format!("docs/reference/{page}.md"));
    let rows: String = text.lines().filter(|line| line.starts_with('|')).collect();
    let is_defined = |word: &String| Regex::new(&format!("`{}[` =\\[]", regex::escape(word))).unwrap().is_match(&rows);
    words.into_iter().map(Into::into).filter(|word| !is_defined(word)).collect()
}

fn words<K: Keyword>() -> impl Iterator<Item = &'static str> {
    K::ALL.iter().map(|keyword| keyword.word())
}

fn help(args: &[&str]) -> String {
    String::from_utf8(irc_tests::irc().arg("help").args(args).output().unwrap().stdout).unwrap()
}

const NONE: [&str; 0] = [];

#[test]
fn instructions_and_modifiers() {
    let modifiers = Flags::all().words().chain(words::<Ordering>()).chain(words::<Scope>());
    assert_eq!(missing_from("instructions", irc_ir::instruction_words().chain(modifiers)), NONE);
    assert_eq!(missing_from("instructions", ["no_such_word", "atomic"]), ["no_such_word", "atomic"]);
}

#[test]
fn passes() {
    assert_eq!(missing_from("passes", Pass::ALL.iter().map(|pass| pass.name()).chain(words::<LegalizePass>())), NONE);
}

#[test]
fn diagnostic_codes() {
    assert_eq!(missing_from("diagnostics", words::<Code>()), NONE);
}

#[test]
fn commands_and_flags() {
    let (overview, command) = (help(&[]), Regex::new(r"(?m)^  ([a-z]+)  ").unwrap());
    let commands: Vec<_> =
        command.captures_iter(&overview).map(|found| found[1].to_owned()).filter(|name| name != "help").collect();
    assert!(commands.len() >= 10, "{overview}");
    assert_eq!(missing_from("command-line", commands.iter().map(|name| format!("irc {name}"))), NONE);

    let flag = Regex::new(r"(?m)^ {2,6}(-\w)?(?:, )?(--[\w-]+)?").unwrap();
    let mut flags = Vec::new();
    for text in commands.iter().map(|name| help(&[name])) {
        flags.extend(
            flag.captures_iter(&text)
                .flat_map(|found| [1, 2].map(|group| found.get(group).map(|it| it.as_str().to_owned())))
                .flatten(),
        );
    }
    assert!(flags.iter().any(|flag| flag == "--on-throw"), "{flags:?}");
    assert_eq!(missing_from("command-line", flags), NONE);
}
