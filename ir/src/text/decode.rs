//! From a file's bytes to text.

use crate::code::Code;
use crate::{Diagnostic, Place, Source};
use std::sync::Arc;

const SAVE_AS_UTF8: &str = "save it as UTF-8";

impl Source {
    /// Takes the contents of a file as text. If they are not UTF-8, the error says what they are and what to do.
    ///
    /// ```
    /// let error = irc_ir::Source::decode("menu.ir", b"// caf\xe9").unwrap_err();
    /// assert!(error.to_string().starts_with("menu.ir:1:7: error: this file is not UTF-8"));
    /// ```
    pub fn decode(name: impl Into<Arc<str>>, bytes: &[u8]) -> Result<Source, Diagnostic> {
        let name = name.into();
        if let Some((format, cure)) = other_format(bytes) {
            return Err(Code::Encoding
                .error(Some(Place::new(name, 1, 1)), format!("this file is {format}"))
                .note(cure));
        }
        if let Ok(text) = str::from_utf8(bytes) {
            // Otherwise a comment would hide the rest of a file whose lines end in carriage returns alone.
            let ends_in_returns = !text.contains('\n') && text.contains('\r');
            return Ok(if ends_in_returns {
                Source::new(name, text.replace('\r', "\n"))
            } else {
                Source::new(name, text)
            });
        }
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let (line, before) = (1..).zip(valid.split('\n')).last().unwrap_or((1, ""));
        let place = Place::new(name, line, before.trim_start_matches('\u{feff}').chars().count() as u32 + 1);
        let message = format!("this file is not UTF-8; its byte {:#04x} may be Latin-1", bytes[valid.len()]);
        Err(Code::Encoding.error(Some(place), message).note(SAVE_AS_UTF8))
    }
}

/// What the first bytes show a file to be, and the cure.
fn other_format(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    Some(match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            ("LLVM bitcode", "turn it into text with `llvm-dis`, and give that to `irc import`")
        }
        [0x7f, b'E', b'L', b'F', ..] => {
            ("machine code", "irc reads its own text, and `irc import` what `clang -S -emit-llvm` writes")
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] | [1..=127, 0, 0, 0, ..] | [0, 0, 0, 1..=127, ..] => {
            ("UTF-32", SAVE_AS_UTF8)
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, ..] | [0, 1..=127, ..] => ("UTF-16", SAVE_AS_UTF8),
        _ => return None,
    })
}
