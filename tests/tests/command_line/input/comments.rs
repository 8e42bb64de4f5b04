//! `irc fmt` keeps comments.

use irc::Source;
use irc_tests::case::all_cases;

fn format(text: &str) -> Option<String> {
    irc::format(&Source::new("in.ir", text)).ok()
}

#[test]
fn each_comment_stays_beside_its_code() {
    let text = r#"// About the file.

// About @f.
fn @f(%x: i64) -> i64 { // After the header.
entry: %y: i64 = add %x, 0x10 // After a number that is spelled otherwise.
       // Before the call.
       call @g("http://no.comment")  jump next
// Before a label.
next: ret %y
  // At the end of the body.
} // After the body.
struct S {
  // Before a field.
  a: i64, // After a field.
  b: ptr<global>, // After the last field.
}
extern fn @g(ptr) // After an extern.
// Before an extern that is left out.
extern fn @f(i64) -> i64
table @t for device global @v: i64 = 1 // After a global.
// At the end."#;
    insta::assert_snapshot!(format(text).unwrap());
}

#[test]
fn no_comment_is_lost_and_formatting_again_changes_nothing() {
    let plain = |text: &str| irc::print(&irc::parse(&[Source::new("in.ir", text)]).unwrap());
    for path in all_cases() {
        let lines = std::fs::read_to_string(&path).unwrap();
        let marked = |(number, line)| format!("{line} // after {number}.\n// before {number}.\n");
        let text: String = lines.lines().enumerate().map(marked).collect();
        let Some(formatted) = format(&text) else { continue };
        assert_eq!(formatted.matches("//").count(), text.matches("//").count(), "{path:?}:\n{formatted}");
        assert_eq!(plain(&formatted), plain(&text), "{path:?}");
        assert_eq!(format(&formatted).as_ref(), Some(&formatted), "{path:?}");
    }
}
