//! The formats of `printf`. The host's C library converts each number, so the digits are those of a native run.

use super::{Call, Step};
use std::ffi::CString;

/// No program means to print a field that is wider, and the interpreter would have to hold it.
const WIDEST: i32 = 1 << 20;

/// Splits off the bytes at the start that pass a test.
pub(super) fn take_while<'t>(text: &mut &'t [u8], test: impl Fn(&u8) -> bool) -> &'t [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| test(byte)).count());
    taken
}

pub(super) fn take_number(text: &mut &[u8]) -> Option<i32> {
    let digits = take_while(text, u8::is_ascii_digit).iter().map(|digit| i32::from(digit - b'0'));
    digits.reduce(|all, digit| all.saturating_mul(10).saturating_add(digit))
}

/// Reads a length modifier, and gives the bytes of the integer that it stands for.
pub(super) fn take_size(text: &mut &[u8]) -> usize {
    match take_while(text, |byte| b"hljztq".contains(byte)) {
        b"" => 4,
        b"h" => 2,
        b"hh" => 1,
        _ => 8,
    }
}

enum Number {
    Integer(u64),
    Float(f64),
}

/// `letter` is a conversion that takes the number's type. A negative precision stands for none.
fn convert(flags: &[u8], width: i32, precision: i32, letter: u8, number: Number) -> Vec<u8> {
    let size: &[u8] = if let Number::Integer(_) = number { b"ll" } else { b"" };
    let format = CString::new([b"%", flags, b"*.*", size, &[letter]].concat()).unwrap_or_default();
    // The integer part of a `double` has at most 309 digits.
    let mut text = vec![0u8; width.unsigned_abs() as usize + precision.max(0) as usize + 400];
    let (to, room) = (text.as_mut_ptr().cast(), text.len());
    // SAFETY: the format has one conversion, which takes exactly these arguments, and the buffer has that much room.
    let length = unsafe {
        match number {
            Number::Integer(value) => libc::snprintf(to, room, format.as_ptr(), width, precision, value),
            Number::Float(value) => libc::snprintf(to, room, format.as_ptr(), width, precision, value),
        }
    };
    text.truncate(length.max(0) as usize);
    text
}

/// A float as C++'s streams show it by default.
pub(super) fn general(value: f64) -> Vec<u8> {
    convert(b"", 0, -1, b'g', Number::Float(value))
}

impl Call<'_, '_> {
    /// Takes a format and its arguments.
    pub(super) fn format(&mut self) -> Step<Vec<u8>> {
        let (pattern, mut text) = (self.text()?, Vec::new());
        let mut rest = pattern.as_slice();
        loop {
            text.extend(take_while(&mut rest, |&byte| byte != b'%'));
            if rest.split_off_first().is_none() {
                return Ok(text);
            }
            text.extend(self.conversion(&mut rest)?);
        }
    }

    fn field(&mut self, rest: &mut &[u8]) -> i32 {
        if take_while(rest, |&byte| byte == b'*').is_empty() { take_number(rest).unwrap_or(0) } else { self.int() }
    }

    fn conversion(&mut self, rest: &mut &[u8]) -> Step<Vec<u8>> {
        let (flags, width) = (take_while(rest, |byte| b"-+ #0'".contains(byte)), self.field(rest));
        let precision = if take_while(rest, |&byte| byte == b'.').is_empty() { -1 } else { self.field(rest) };
        let unused_bits = 64 - 8 * take_size(rest);
        if !(-WIDEST..WIDEST).contains(&width) || precision > WIDEST {
            return self.unsupported();
        }
        let number = |letter, number| Ok(convert(flags, width, precision, letter, number));
        let text = match rest.split_off_first().copied() {
            Some(letter @ (b'd' | b'i')) => {
                return number(letter, Number::Integer(((self.number() as i64) << unused_bits >> unused_bits) as u64));
            }
            Some(letter @ (b'u' | b'o' | b'x' | b'X')) => {
                return number(letter, Number::Integer(self.number() << unused_bits >> unused_bits));
            }
            Some(letter) if b"feEgGaAF".contains(&letter) => {
                return number(letter, Number::Float(f64::from_bits(self.number())));
            }
            Some(b'%') => return Ok(vec![b'%']),
            Some(b'c') => vec![self.number() as u8],
            Some(b's') => {
                let start = self.pointer();
                self.text_within(start, u64::try_from(precision).unwrap_or(u64::MAX))?
            }
            Some(b'p') => match self.pointer().address {
                0 => b"(nil)".into(),
                address => format!("{address:#x}").into(),
            },
            _ => return self.unsupported(),
        };
        let padding = vec![b' '; (width.unsigned_abs() as usize).saturating_sub(text.len())];
        Ok(if flags.contains(&b'-') || width < 0 { [text, padding] } else { [padding, text] }.concat())
    }
}
