//! Diagnostics as text, with the source line.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use irc_ir::{Diagnostic, Severity};
use std::borrow::Cow;

/// Whether text has terminal colours in it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Colour {
    /// Plain text.
    Off,
    /// ANSI escapes.
    On,
}

/// A diagnostic for a person to read. It ends in a newline.
pub fn render(diagnostic: &Diagnostic, colour: Colour) -> String {
    let level = match diagnostic.severity {
        Severity::Internal => Level::ERROR.with_name("internal error"),
        Severity::Warning => Level::WARNING,
        Severity::Remark => Level::NOTE.with_name("remark"),
        _ => Level::ERROR,
    };
    let mut group = Group::with_title(level.primary_title(shortened(&diagnostic.message)));
    // Paths and notes are written as they are, so what came from the input must not reach the terminal as control codes.
    if let Some(place) = &diagnostic.place {
        let file: String = place.file.chars().map(harmless).collect();
        group = match place.excerpt() {
            Some((line, start)) => {
                let word =
                    line[start..].find(|c: char| c.is_whitespace() || ",:()".contains(c)).unwrap_or(line.len() - start);
                let snippet = Snippet::source(line).line_start(place.line as usize).path(file);
                group.element(snippet.annotation(AnnotationKind::Primary.span(start..start + word)))
            }
            None => group.element(Origin::path(file).line(place.line as usize).char_column(place.column as usize)),
        };
    }
    let notes =
        diagnostic.notes.iter().map(|note| shortened(&note.to_string()).chars().map(harmless).collect::<String>());
    let group = group.elements(notes.map(|note| Level::NOTE.no_name().message(note)));
    let renderer = if colour == Colour::On { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n"
}

/// A name in generated input may be of any length. The cause is at the start or the end.
fn shortened(text: &str) -> Cow<'_, str> {
    const KEPT: usize = 500;
    if text.len() <= 2 * KEPT {
        return text.into();
    }
    let (start, end) = (text.floor_char_boundary(KEPT), text.ceil_char_boundary(text.len() - KEPT));
    format!("{}…{}", &text[..start], &text[end..]).into()
}

pub(crate) fn harmless(letter: char) -> char {
    if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter }
}
