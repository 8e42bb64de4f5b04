//! The formats of `scanf`. The host's C library parses each number.

use super::format::{take_number, take_size, take_while};
use super::strings::is_space;
use super::{Call, Step};
use std::ffi::c_char;

/// Calls a function like `strtol`, and gives its result with the number of bytes that it read.
fn parse(text: &[u8], function: impl FnOnce(*const c_char, &mut *mut c_char) -> u64) -> (u64, usize) {
    let (terminated, mut end) = ([text, &[0]].concat(), std::ptr::null_mut());
    let bits = function(terminated.as_ptr().cast(), &mut end);
    (bits, end.addr().saturating_sub(terminated.as_ptr().addr()))
}

pub(super) fn parse_integer(text: &[u8], base: i32, is_signed: bool) -> (u64, usize) {
    // SAFETY: `parse` gives a string that ends in a zero.
    parse(text, |start, end| unsafe {
        if is_signed { libc::strtoll(start, end, base) as u64 } else { libc::strtoull(start, end, base) }
    })
}

pub(super) fn parse_float(text: &[u8], is_double: bool) -> (u64, usize) {
    // SAFETY: `parse` gives a string that ends in a zero.
    parse(text, |start, end| unsafe {
        if is_double { libc::strtod(start, end).to_bits() } else { libc::strtof(start, end).to_bits().into() }
    })
}

/// Reads what follows the `[` of a conversion, and gives the test of whether a byte is in that set.
fn take_set<'f>(format: &mut &'f [u8]) -> Option<impl Fn(&u8) -> bool + use<'f>> {
    let members = format.strip_prefix(b"^").unwrap_or(format);
    let is_negated = members.len() < format.len();
    let (members, rest) = members.split_at(1 + members.get(1..)?.iter().position(|&byte| byte == b']')?);
    *format = &rest[1..];
    Some(move |byte: &u8| {
        let (mut rest, mut is_member) = (members, false);
        while let [low, b'-', high, after @ ..] | [low @ high, after @ ..] = rest {
            (is_member, rest) = (is_member || (low..=high).contains(&byte), after);
        }
        is_member != is_negated
    })
}

impl Call<'_, '_> {
    /// Takes a format and its arguments. Gives what `scanf` returns, and how many bytes it has read.
    pub(super) fn scan(&mut self, whole: &[u8]) -> Step<(i32, usize)> {
        let pattern = self.text()?;
        let (mut format, mut input, mut assigned) = (pattern.as_slice(), whole, 0);
        let ran_out = loop {
            let Some(&byte) = format.split_off_first() else { break false };
            if is_space(&byte) {
                take_while(&mut input, is_space);
                continue;
            }
            if byte != b'%' || format.split_off(..usize::from(format.first() == Some(&b'%'))) == Some(b"%") {
                match input.strip_prefix(&[byte]) {
                    Some(rest) => input = rest,
                    None => break input.is_empty(),
                }
                continue;
            }
            let is_stored = take_while(&mut format, |&byte| byte == b'*').is_empty();
            let (width, size) = (take_number(&mut format).map(|width| width as usize), take_size(&mut format));
            let Some(&letter) = format.split_off_first() else { return self.unsupported() };
            if !b"c[n".contains(&letter) {
                take_while(&mut input, is_space);
            }
            let mut field = &input[..width.unwrap_or(if letter == b'c' { 1 } else { usize::MAX }).min(input.len())];
            let number = |(bits, length): (u64, usize)| (bits.to_le_bytes()[..size].to_vec(), length);
            let string = |text: &[u8]| ([text, &[0]].concat(), text.len());
            let mut word = || take_while(&mut field, |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte));
            let (bytes, length) = match letter {
                b'n' => number(((whole.len() - input.len()) as u64, 0)),
                b'd' | b'u' => number(parse_integer(word(), 10, letter == b'd')),
                b'i' => number(parse_integer(word(), 0, true)),
                b'o' => number(parse_integer(word(), 8, false)),
                b'x' | b'X' => number(parse_integer(word(), 16, false)),
                b'f' | b'e' | b'g' | b'a' | b'E' | b'G' => number(parse_float(word(), size == 8)),
                b'c' => (field.to_vec(), field.len()),
                b's' => string(take_while(&mut field, |byte| !is_space(byte))),
                b'[' if let Some(test) = take_set(&mut format) => string(take_while(&mut field, test)),
                _ => return self.unsupported(),
            };
            if length == 0 && letter != b'n' {
                break input.is_empty();
            }
            input = &input[length..];
            if is_stored {
                let to = self.pointer();
                self.write(to, &bytes)?;
                assigned += i32::from(letter != b'n');
            }
        };
        Ok((if ran_out && assigned == 0 { libc::EOF } else { assigned }, whole.len() - input.len()))
    }
}
