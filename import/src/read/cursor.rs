//! LLVM's tokens, read one at a time from any place in the text.

use crate::refusal::{Imported, malformed};
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Word,
    Number,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `name:`
    Label,
    /// `"text"`
    Text,
    /// `c"text"`
    Bytes,
    /// `#0`, or a debug record such as `#dbg_declare`
    Hash,
    /// `!name`
    Metadata,
    Mark(u8),
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub kind: Kind,
    /// Without sigil, quotes or colon, and with escapes as they are written.
    pub text: &'s str,
    pub at: usize,
    pub starts_line: bool,
}

/// A place in the text. A copy is a bookmark.
#[derive(Clone, Copy)]
pub struct Cursor<'s> {
    source: &'s str,
    pub token: Token<'s>,
    token_end: usize,
}

fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'s> Cursor<'s> {
    pub fn new(source: &'s str) -> Self {
        let token = Token { kind: Kind::End, text: "", at: 0, starts_line: true };
        let byte_order_mark = source.len() - source.trim_start_matches('\u{feff}').len();
        let mut cursor = Self { source, token, token_end: byte_order_mark };
        cursor.advance();
        cursor.token.starts_line = true;
        cursor
    }

    pub fn at(&self) -> usize {
        self.token.at
    }

    /// Moves on, and returns the token that was current.
    pub fn advance(&mut self) -> Token<'s> {
        let (mut at, mut starts_line) = (self.token_end, false);
        loop {
            match self.byte(at) {
                Some(b' ' | b'\t' | b'\r') => at += 1,
                Some(b'\n') => (at, starts_line) = (at + 1, true),
                Some(b';') => at = self.line_end(at),
                _ => break,
            }
        }
        let (kind, text, end) = self.scan(at);
        self.token_end = end;
        std::mem::replace(&mut self.token, Token { kind, text, at, starts_line: starts_line || kind == Kind::End })
    }

    fn byte(&self, at: usize) -> Option<u8> {
        self.source.as_bytes().get(at).copied()
    }

    fn line_end(&self, at: usize) -> usize {
        memchr::memchr(b'\n', &self.source.as_bytes()[at..]).map_or(self.source.len(), |length| at + length)
    }

    fn scan(&self, at: usize) -> (Kind, &'s str, usize) {
        let Some(first) = self.byte(at) else { return (Kind::End, "", at) };
        let (kind, start) = match first {
            b'%' => (Kind::Local, at + 1),
            b'@' => (Kind::Global, at + 1),
            b'#' => (Kind::Hash, at + 1),
            b'!' => (Kind::Metadata, at + 1),
            b'c' if self.byte(at + 1) == Some(b'"') => (Kind::Bytes, at + 1),
            b'"' => (Kind::Text, at),
            b'0'..=b'9' | b'-' => (Kind::Number, at),
            _ if is_name_byte(first) => (Kind::Word, at),
            _ => return self.mark(at, first),
        };
        let (text, end) = if self.byte(start) == Some(b'"') {
            let inside = &self.source[start + 1..];
            match inside.bytes().position(|byte| byte == b'"' || byte == b'\n') {
                Some(length) if inside.as_bytes()[length] == b'"' => (&inside[..length], start + length + 2),
                _ => return self.mark(at, first),
            }
        } else {
            let belongs = |byte: &u8| is_name_byte(*byte) || (kind == Kind::Number && *byte == b'+');
            let end = start + self.source[start..].bytes().take_while(belongs).count();
            (&self.source[start..end], end)
        };
        if start == at && self.byte(end) == Some(b':') { (Kind::Label, text, end + 1) } else { (kind, text, end) }
    }

    fn mark(&self, at: usize, first: u8) -> (Kind, &'s str, usize) {
        let end = self.source.ceil_char_boundary(at + 1);
        (Kind::Mark(first), &self.source[at..end], end)
    }

    pub fn peek(&self) -> Token<'s> {
        let mut ahead = *self;
        ahead.advance();
        ahead.token
    }

    /// The text from the current token to the end of its line.
    pub fn rest_of_line(&self) -> &'s str {
        &self.source[self.at()..self.line_end(self.at())]
    }

    /// Moves to the first token of a later line.
    pub fn skip_line(&mut self) {
        self.token_end = self.line_end(self.token.at);
        self.advance();
    }

    /// Moves past the bracketed text that starts here, and returns it.
    pub fn skip_brackets(&mut self) -> Imported<&'s str> {
        let (start, mut depth) = (self.at(), 0usize);
        loop {
            let token = self.advance();
            match token.kind {
                Kind::Mark(b'(' | b'[' | b'{') => depth += 1,
                Kind::Mark(b')' | b']' | b'}') if depth <= 1 => return Ok(&self.source[start..=token.at]),
                Kind::Mark(b')' | b']' | b'}') => depth -= 1,
                _ => {}
            }
            if self.token.starts_line {
                return malformed(start, "this bracket is not closed on its line");
            }
        }
    }

    pub fn is(&self, mark: u8) -> bool {
        self.token.kind == Kind::Mark(mark)
    }

    /// The current token, if it is a word.
    pub fn word(&self) -> Option<&'s str> {
        (self.token.kind == Kind::Word).then_some(self.token.text)
    }

    fn advance_if(&mut self, condition: bool) -> bool {
        if condition {
            self.advance();
        }
        condition
    }

    pub fn eat(&mut self, mark: u8) -> bool {
        self.advance_if(self.is(mark))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.advance_if(self.word() == Some(word))
    }

    /// Takes a comma, unless it is the one that leads to the metadata at the end of a line.
    pub fn eat_comma(&mut self) -> bool {
        self.advance_if(self.is(b',') && self.peek().kind != Kind::Metadata)
    }

    /// Ends an item or an instruction. Attached metadata holds only hints and debugging information.
    pub fn end_line(&mut self) -> Imported<()> {
        if self.is(b',') && self.peek().kind == Kind::Metadata {
            self.skip_line();
        }
        if self.token.starts_line { Ok(()) } else { self.expected("the end of the line") }
    }

    pub fn expect(&mut self, mark: u8) -> Imported<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{}`", char::from(mark))) }
    }

    pub fn expect_word(&mut self, word: &str) -> Imported<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Imported<Token<'s>> {
        if self.token.kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    pub fn number<T: FromStr>(&mut self, what: &str) -> Imported<T> {
        match self.token.text.parse() {
            Ok(number) if self.advance_if(self.token.kind == Kind::Number) => Ok(number),
            _ => self.expected(what),
        }
    }

    /// The number after `align`.
    pub fn alignment(&mut self) -> Imported<u32> {
        let at = self.at();
        let align: u32 = self.number("an alignment")?;
        if align.is_power_of_two() { Ok(align) } else { malformed(at, "an alignment is a power of two") }
    }

    pub fn expected<T>(&self, what: &str) -> Imported<T> {
        let written = &self.source[self.at()..self.token_end];
        match self.token.kind {
            Kind::End => malformed(self.at(), format!("expected {what}, found the end of the file")),
            _ => malformed(self.at(), format!("expected {what}, found `{written:.40}`")),
        }
    }
}

/// The bytes that quoted text stands for.
pub fn unescape(text: &str) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((high << 4 | low) as u8, 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
