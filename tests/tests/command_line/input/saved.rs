//! Files as people save them.

use irc::Source;

const IR: &str = "// Grüße, 你好, مرحبا { \"
global @greeting: ptr = \"héllo 世界 🌍\"
fn @main() { // }
entry:
  %text: ptr = load @greeting
  print %text
  ret
}
";

const LLVM: &str = "; Grüße, 你好, مرحبا { \"
@greeting = constant [7 x i8] c\"世界\\00\"
define ptr @text() { ; }
  ret ptr @greeting
}
";

type Reader = fn(Source) -> Result<irc::Module, irc::Errors>;
const PARSE: Reader = |source| irc::parse(&[source]);
const IMPORT: Reader = |source| irc::import(&source);

fn read(reader: Reader, bytes: &[u8]) -> String {
    match Source::decode("input", bytes).map_err(irc::Errors::from).and_then(reader) {
        Ok(module) => irc::print(&module),
        Err(errors) => errors.iter().map(|error| format!("{error}\n")).collect(),
    }
}

#[test]
fn harmless_differences_change_nothing() {
    let changes: [fn(&str) -> String; 6] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| text.replace("  ", "\t").replace(" = ", "\t=\t"),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{}", text.replace('\n', " \t\r\n\r\n").trim_end()),
    ];
    for (reader, clean) in [(PARSE, IR), (IMPORT, LLVM)] {
        let expected = read(reader, clean.as_bytes());
        assert!(expected.contains("fn @"), "{expected}");
        for changed in changes.map(|change| change(clean)) {
            assert_eq!(read(reader, changed.as_bytes()), expected, "{changed:?}");
        }
    }
    assert!(read(PARSE, IR.as_bytes()).contains("héllo 世界 🌍"));
}

#[test]
fn other_formats_are_named_with_their_cure() {
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let inputs = [
        ("UTF-16", PARSE, utf16("\u{feff}fn", u16::to_le_bytes)),
        ("UTF-16 with no mark", IMPORT, utf16("define", u16::to_be_bytes)),
        ("UTF-32", PARSE, "\u{feff}fn".chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect()),
        ("Latin-1", PARSE, b"table @t\n// caf\xe9\n".into()),
        ("bitcode", IMPORT, b"BC\xc0\xde\x35\x14".into()),
        ("an object file", PARSE, b"\x7fELF\x02".into()),
        ("LLVM text", PARSE, LLVM.into()),
        ("LLVM text that starts with a global", PARSE, b"@count = global i32 0\n".into()),
        ("LLVM text that starts with a function", PARSE, b"define void @f() {\n  ret void\n}".into()),
        ("irc's text to import", IMPORT, IR.into()),
    ];
    let said = inputs.map(|(what, reader, bytes)| format!("# {what}\n{}", read(reader, &bytes)));
    insta::assert_snapshot!("other_formats", said.join("\n"));
}

#[test]
fn the_commands_decode_their_files() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), b"; caf\xe9").unwrap();
    for command in ["check", "import"] {
        let answer = irc_tests::case::answer(folder.path(), &[command, "in"], "");
        assert!(
            answer.status == 1 && answer.stderr.contains("Latin-1") && answer.stderr.contains("in:1:6"),
            "{answer:?}"
        );
    }
}

#[test]
fn places_count_lines_and_characters() {
    let text = format!("{}{}\n{IR}", IR.repeat(9), "é世🌍a".repeat(500));
    let (source, mut expected) = (Source::new("input", format!("\u{feff}{text}")), (1, 1));
    for (offset, letter) in text.char_indices() {
        let place = source.place('\u{feff}'.len_utf8() + offset);
        assert_eq!((place.line, place.column), expected);
        expected = if letter == '\n' { (expected.0 + 1, 1) } else { (expected.0, expected.1 + 1) };
    }
}
