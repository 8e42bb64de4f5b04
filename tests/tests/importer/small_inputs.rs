//! The importer on small hand-written inputs. Drop an `.ll` file into `accepted` or `refused`.

use irc_ir::Source;
use std::path::Path;

/// The module as text, which must parse again, or else the errors.
fn import(name: &str, text: &str) -> Result<String, String> {
    let lines = |errors: irc_ir::Errors| errors.iter().map(|error| format!("{error}\n")).collect::<String>();
    let printed = irc_ir::print(&irc_import::import(&[Source::new(name, text)], &Default::default()).map_err(lines)?);
    if let Err(errors) = irc_ir::parse(&[Source::new("imported", printed.as_str())]) {
        panic!("{text}\nis imported as\n{printed}\nwhich does not parse:\n{}", lines(errors));
    }
    Ok(printed)
}

fn import_file(path: &Path) -> Result<String, String> {
    import(&path.file_name().unwrap().to_string_lossy(), &std::fs::read_to_string(path).unwrap())
}

#[test]
fn accepted() {
    insta::glob!("accepted/*.ll", |path| insta::assert_snapshot!(import_file(path).unwrap()));
}

#[test]
fn refused() {
    insta::glob!("refused/*.ll", |path| insta::assert_snapshot!(import_file(path).unwrap_err()));
}

#[test]
fn deep_nesting_is_refused() {
    const DEPTH: usize = 100_000;
    let chain: String = (0..DEPTH).map(|level| format!("%t{level} = type {{ %t{} }}\n", level + 1)).collect();
    for text in [
        format!("@g = external global {}", "[1 x ".repeat(DEPTH)),
        format!("@g = global ptr {}", "getelementptr (i8, ptr ".repeat(DEPTH)),
        format!("@g = external global %t0\n{chain}"),
    ] {
        assert!(import("deep.ll", &text).unwrap_err().contains("levels deep"));
    }
}

/// [`import`] panics if a damaged input is accepted as something that does not parse.
#[test]
fn damaged_input_is_imported_or_refused_with_a_place() {
    let samples = [
        include_str!("accepted/calls.ll"),
        include_str!("accepted/control.ll"),
        include_str!("accepted/data.ll"),
        include_str!("accepted/memory.ll"),
        include_str!("accepted/vectors.ll"),
    ];
    let split = |text: &'static str| text.split_inclusive([' ', '\n', '(']).collect::<Vec<_>>();
    let strays = ["", "é", "\"", "i1 ", "i200 ", "float ", "void ", "99999999999999999999 ", "\n"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut words = split(samples[random.usize(..samples.len())]);
        for _ in 0..random.usize(1..3) {
            let (own, stray) = (words[random.usize(..words.len())], strays[random.usize(..strays.len())]);
            let position = random.usize(..words.len());
            words[position] = if random.bool() { own } else { stray };
        }
        if let Err(errors) = import("damaged.ll", &words.concat()) {
            assert!(errors.starts_with("damaged.ll:"), "{}\n{errors}", words.concat());
        }
    }
}
