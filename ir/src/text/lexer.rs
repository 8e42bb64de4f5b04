//! Splits text into tokens, on demand.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    /// A keyword, or the name of a type, field or block.
    Word,
    /// `%name`
    Value,
    /// `@name` or `@"text"`
    Item,
    Number,
    Text,
    Arrow,
    Ellipsis,
    Punct(u8),
    /// A character that starts no token, or text that lacks its closing quote.
    Invalid,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

const NAME_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 128 {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_' || byte as u8 == b'.';
        byte += 1;
    }
    table
};

/// Whether an item may have this name without quotes.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.bytes().next().is_some_and(|first| !first.is_ascii_digit()) && name_end(name, 0) == name.len()
}

#[inline(always)]
pub(super) fn name_end(text: &str, mut at: usize) -> usize {
    let bytes = text.as_bytes();
    while let Some(&byte) = bytes.get(at) {
        match byte {
            _ if NAME_BYTES[usize::from(byte)] => at += 1,
            0x80.. if let Some(length) = letter_length(text, at) => at += length,
            _ => break,
        }
    }
    at
}

#[cold]
fn letter_length(text: &str, at: usize) -> Option<usize> {
    text[at..].chars().next().filter(|letter| letter.is_alphanumeric()).map(char::len_utf8)
}

fn line_end(bytes: &[u8], at: usize) -> usize {
    memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length)
}

/// The end of the quoted text that opens at `at`, or as an error the end of its line.
fn quoted_end(bytes: &[u8], mut at: usize) -> Result<usize, usize> {
    loop {
        at += 1;
        match bytes.get(at) {
            Some(b'"') => return Ok(at + 1),
            Some(b'\\') if matches!(bytes.get(at + 1), Some(b'"' | b'\\')) => at += 1,
            None | Some(b'\n') => return Err(at),
            Some(_) => {}
        }
    }
}

/// The position of the next token.
#[inline(always)]
pub(super) fn skip_blanks(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\n')) {
        at += 1;
    }
    if matches!(bytes.get(at), Some(b'\t' | b'\r' | b'\x0c' | b'/' | 0xef)) { skip_rare_blanks(bytes, at) } else { at }
}

#[cold]
fn skip_rare_blanks(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes.get(at) {
            Some(b' ' | b'\n' | b'\t' | b'\r' | b'\x0c') => at += 1,
            Some(b'/') if bytes.get(at + 1) == Some(&b'/') => at = line_end(bytes, at),
            Some(0xef) if bytes[at..].starts_with("\u{feff}".as_bytes()) => at += 3,
            _ => return at,
        }
    }
}

/// The position after the bracket that closes the one at `at`, found without making tokens.
pub(super) fn skip_group(bytes: &[u8], mut at: usize) -> Option<usize> {
    let (open, close) = if bytes[at] == b'[' { (b'[', b']') } else { (b'{', b'}') };
    let mut depth = 0usize;
    loop {
        let next = at + memchr::memchr3(open, close, b'"', &bytes[at..])?;
        // No quote lies between, so two slashes before it on its line start a comment.
        let line_start = memchr::memrchr(b'\n', &bytes[at..next]).map_or(at, |newline| at + newline);
        at = match bytes[next] {
            _ if memchr::memmem::find(&bytes[line_start..next], b"//").is_some() => line_end(bytes, next),
            b'"' => quoted_end(bytes, next).unwrap_or_else(|end| end),
            bracket => {
                depth = if bracket == open { depth + 1 } else { depth - 1 };
                next + 1
            }
        };
        if depth == 0 {
            return Some(at);
        }
    }
}

fn number_end(text: &str, start: usize) -> usize {
    let (end, bytes) = (name_end(text, start + 1), text.as_bytes());
    let exponent = matches!(bytes[end - 1], b'e' | b'E') && matches!(bytes.get(end), Some(b'-' | b'+'));
    if exponent && !text[start..end].contains('x') { name_end(text, end + 1) } else { end }
}

/// The first token at or after `at`.
#[inline(always)]
pub(super) fn token_at(text: &str, at: usize) -> Token {
    let bytes = text.as_bytes();
    let start = skip_blanks(bytes, at);
    let (kind, end) = match bytes.get(start) {
        Some(&punct @ (b',' | b':' | b'=' | b'(' | b')')) => (Kind::Punct(punct), start + 1),
        Some(b'%')
            if let end = name_end(text, start + 1)
                && end > start + 1 =>
        {
            (Kind::Value, end)
        }
        Some(b'a'..=b'z') => (Kind::Word, name_end(text, start + 1)),
        _ => rarer_token(text, start),
    };
    Token { kind, start, end }
}

/// The kind and the end of the token at `start`, if it is none of those that [`token_at`] finds by itself.
#[inline(never)]
fn rarer_token(text: &str, start: usize) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let quoted = |kind, open| quoted_end(bytes, open).map_or_else(|end| (Kind::Invalid, end), |end| (kind, end));
    match bytes[start..] {
        [] => (Kind::End, start),
        [punct @ (b'{' | b'}' | b'[' | b']' | b'<' | b'>' | b';' | b'+'), ..] => (Kind::Punct(punct), start + 1),
        [b'@', b'"', ..] => quoted(Kind::Item, start + 1),
        [b'@', ..]
            if let end = name_end(text, start + 1)
                && end > start + 1 =>
        {
            (Kind::Item, end)
        }
        [b'"', ..] => quoted(Kind::Text, start),
        [b'-', b'>', ..] => (Kind::Arrow, start + 2),
        [b'0'..=b'9' | b'-', ..] => (Kind::Number, number_end(text, start)),
        _ => match name_end(text, start) {
            end if end == start => (Kind::Invalid, text.ceil_char_boundary(start + 1)),
            end if &bytes[start..end] == b"..." => (Kind::Ellipsis, end),
            end => (Kind::Word, end),
        },
    }
}
