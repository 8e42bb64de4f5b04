//! Errors, warnings and remarks, as data.

use crate::{Place, keywords};
use std::fmt;

keywords! {
    /// How much a [`Diagnostic`] matters.
    Severity {
        /// The input is refused.
        Error = "error",
        /// A fault in irc itself, or in a rule or a cost that it was given.
        Internal = "internal error",
        /// The input is accepted, but probably not what was meant.
        Warning = "warning",
        /// An account of a decision.
        Remark = "remark",
    }
}

/// Something to tell the user, with its place and cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whether it refuses the input.
    pub severity: Severity,
    /// One sentence, with no place and no final stop.
    pub message: String,
    /// Where it points, if that is known.
    pub place: Option<Place>,
    /// Causes and advice, in the order in which to read them.
    pub notes: Vec<Note>,
}

/// A further line of a [`Diagnostic`], which may point somewhere else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// The text of the line.
    pub message: String,
    /// What it points to, if anything.
    pub place: Option<Place>,
}

impl Diagnostic {
    /// A diagnostic with no notes.
    pub fn new(severity: Severity, place: Option<Place>, message: impl Into<String>) -> Self {
        Self { severity, message: message.into(), place, notes: Vec::new() }
    }

    /// An error with no notes.
    pub fn error(place: Option<Place>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, place, message)
    }

    /// Adds a note that points nowhere.
    pub fn note(self, message: impl Into<String>) -> Self {
        self.note_at(None, message)
    }

    /// Adds a note that points to a place of its own.
    pub fn note_at(mut self, place: Option<Place>, message: impl Into<String>) -> Self {
        self.notes.push(Note { message: message.into(), place });
        self
    }

    /// Adds "did you mean" if one of `candidates` is close to `word`.
    pub fn suggest<S: AsRef<str>>(self, word: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        match suggestion(word, candidates) {
            Some(close) => self.note(format!("did you mean `{}`?", close.as_ref())),
            None => self,
        }
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn suggestion<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let limit = (word.len() / 3).clamp(1, 3);
    let near =
        candidates.into_iter().filter(|other| word.len() < 100 && other.as_ref().len().abs_diff(word.len()) <= limit);
    let distance = |other: &str| strsim::osa_distance(&word.to_lowercase(), &other.to_lowercase());
    let scored = near.filter(|other| other.as_ref() != word).map(|other| (distance(other.as_ref()), other));
    scored.filter(|(distance, _)| *distance <= limit).min_by_key(|pair| pair.0).map(|pair| pair.1)
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.place.iter().try_for_each(|place| write!(f, " ({place})"))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        write!(f, "{}: {}", self.severity, self.message)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  = {note}"))
    }
}

impl std::error::Error for Diagnostic {}

/// Every error that one step found. It is a slice of them, and displays as one after another.
#[derive(Clone, Debug, PartialEq)]
pub struct Errors(Vec<Diagnostic>);

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter()
            .enumerate()
            .try_for_each(|(position, error)| write!(f, "{}{error}", if position == 0 { "" } else { "\n" }))
    }
}

impl std::error::Error for Errors {}

impl std::ops::Deref for Errors {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Errors {
    fn from(error: Diagnostic) -> Self {
        Self(vec![error])
    }
}

impl From<Vec<Diagnostic>> for Errors {
    fn from(errors: Vec<Diagnostic>) -> Self {
        Self(errors)
    }
}

impl From<Errors> for Vec<Diagnostic> {
    fn from(errors: Errors) -> Self {
        errors.0
    }
}

impl IntoIterator for Errors {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'e> IntoIterator for &'e Errors {
    type Item = &'e Diagnostic;
    type IntoIter = std::slice::Iter<'e, Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
