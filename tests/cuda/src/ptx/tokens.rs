//! Splits PTX into words and marks.

use crate::error::{Code, Error, Result};

pub struct Tokens<'t> {
    /// Each with its line, last first.
    rest: Vec<(&'t str, usize)>,
    pub line: usize,
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$%.".contains(letter)
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut rest = Vec::new();
        for (line, text) in (1..).zip(text.lines()) {
            let mut text = text.split("//").next().unwrap_or("").trim();
            while let Some(first) = text.chars().next() {
                let length = match first {
                    '"' => text[1..].find('"').map_or(text.len(), |end| end + 2),
                    _ if is_word(first) => text.find(|letter| !is_word(letter)).unwrap_or(text.len()),
                    _ => first.len_utf8(),
                };
                rest.push((&text[..length], line));
                text = text[length..].trim_start();
            }
        }
        rest.reverse();
        Self { rest, line: 0 }
    }

    /// Empty at the end.
    pub fn peek(&self) -> &'t str {
        self.rest.last().map_or("", |token| token.0)
    }

    pub fn take(&mut self) -> Result<&'t str> {
        let (token, line) = self.rest.pop().ok_or_else(|| self.error("the text ends too soon"))?;
        self.line = line;
        Ok(token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take().is_ok()
    }

    pub fn expect(&mut self, wanted: &str) -> Result {
        let found = self.take()?;
        if found == wanted { Ok(()) } else { Err(self.error(format!("expected `{wanted}`, found `{found}`"))) }
    }

    pub fn skip_past(&mut self, token: &str) -> Result {
        while self.take()? != token {}
        Ok(())
    }

    pub fn name(&mut self) -> Result<&'t str> {
        let name = self.take()?;
        let is_valid = name.starts_with(|first: char| is_word(first) && !first.is_ascii_digit()) && !name.contains('.');
        if is_valid { Ok(name) } else { Err(self.error(format!("`{name}` is not a name"))) }
    }

    pub fn at_number(&self) -> bool {
        self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// An integer, or the bits of a float.
    pub fn number(&mut self) -> Result<u64> {
        let (negative, text) = (self.eat("-"), self.take()?.trim_end_matches('U'));
        let hex = ["0x", "0f", "0d"].into_iter().find_map(|prefix| text.strip_prefix(prefix));
        let number = hex.map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
        let number = number.map_err(|_| self.error(format!("`{text}` is not a number")))?;
        Ok(if negative { number.wrapping_neg() } else { number })
    }

    /// Reads `+ N`, if it is there.
    pub fn offset(&mut self) -> Result<u64> {
        if self.eat("+") || self.peek() == "-" { self.number() } else { Ok(0) }
    }

    pub fn error(&self, why: impl std::fmt::Display) -> Error {
        Code::InvalidPtx.because(format!("line {}: {why}", self.line))
    }
}
