//! From text to tokens.

use irc::{Diagnostic, Place, Source};

/// Each comes before those that it starts with.
const SIGNS: [&str; 26] = [
    "->", "..", "==", "!=", "<=", ">=", "&&", "||", "+", "-", "*", "/", "%", "<", ">", "=", "!", "(", ")", "[", "]",
    "{", "}", ",", ":", ";",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Number,
    Text,
    Sign,
    End,
}

pub struct Token<'s> {
    pub kind: Kind,
    /// As it is written, so a text has its quotes.
    pub text: &'s str,
    pub place: Place,
}

/// The last token is [`Kind::End`].
pub fn tokens(source: &Source) -> Result<Vec<Token<'_>>, Diagnostic> {
    let (mut tokens, mut rest) = (Vec::new(), source.text.trim_start_matches('\u{feff}'));
    loop {
        rest = rest.trim_start();
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|letter| letter != '\n');
            continue;
        }
        let place = source.place(source.text.len() - rest.len());
        let (kind, length) = next(rest).map_err(|message| Diagnostic::error(Some(place.clone()), message))?;
        tokens.push(Token { kind, text: &rest[..length], place });
        rest = &rest[length..];
        if kind == Kind::End {
            return Ok(tokens);
        }
    }
}

fn next(rest: &str) -> Result<(Kind, usize), String> {
    let word = |text: &str| text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(text.len());
    Ok(match rest.chars().next() {
        None => (Kind::End, 0),
        Some('0'..='9') => match rest[word(rest)..].strip_prefix('.').map(word) {
            None | Some(0) => (Kind::Number, word(rest)),
            Some(fraction) => (Kind::Number, word(rest) + 1 + fraction),
        },
        Some('"') => (Kind::Text, rest[1..].find('"').ok_or("this text has no closing quote")? + 2),
        Some(_) if word(rest) > 0 => (Kind::Word, word(rest)),
        Some(other) => {
            let sign = SIGNS.iter().find(|&sign| rest.starts_with(sign));
            (Kind::Sign, sign.ok_or_else(|| format!("{other:?} means nothing here"))?.len())
        }
    })
}
