//! Errors, warnings and remarks, as data.

use crate::Place;
use crate::code::Code;
use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How much a [`Diagnostic`] matters.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[derive(serde::Serialize)]
#[serde(into = "&'static str")]
#[non_exhaustive]
pub enum Severity {
    /// The input is refused.
    Error,
    /// A fault in irc itself, or in a rule or a cost that it was given.
    #[strum(serialize = "internal error")]
    Internal,
    /// The input is accepted, but probably not what was meant.
    Warning,
    /// An account of a decision.
    Remark,
}

/// An error, a warning or a remark, with its place and cause.
///
/// ```
/// # use irc_ir::{Code, Source, parse};
/// let errors = parse(&[Source::new("bad.ir", "fn @f() { entry: print %x  ret }")]).unwrap_err();
/// assert_eq!(errors[0].code, Code::UnknownName);
/// assert_eq!(errors[0].to_string(), "bad.ir:1:24: error: %x is not defined");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it refuses the input.
    #[serde(rename = "record")]
    pub severity: Severity,
    /// What kind of thing it reports. Match on this rather than on the message.
    pub code: Code,
    /// One sentence, with no place and no final stop.
    pub message: String,
    /// Where it points, if that is known.
    pub place: Option<Place>,
    /// Causes and advice, in the order in which to read them.
    pub notes: Vec<Note>,
}

/// A further line of a [`Diagnostic`], which may point somewhere else.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Note {
    /// The text of the line.
    pub message: String,
    /// What it points to, if anything.
    pub place: Option<Place>,
}

impl Code {
    /// An error with this code and no notes.
    pub fn error(self, place: Option<Place>, message: impl Into<String>) -> Diagnostic {
        let severity = if self == Code::Internal { Severity::Internal } else { Severity::Error };
        Diagnostic { code: self, ..Diagnostic::new(severity, place, message) }
    }

    /// A warning with this code and no notes.
    pub fn warning(self, place: Option<Place>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { code: self, ..Diagnostic::new(Severity::Warning, place, message) }
    }
}

impl Diagnostic {
    /// A front end's own diagnostic, with no notes. Its code is [`Code::Other`].
    pub fn new(severity: Severity, place: Option<Place>, message: impl Into<String>) -> Self {
        Self { severity, code: Code::Other, message: message.into(), place, notes: Vec::new() }
    }

    /// A remark with no notes.
    pub fn remark(place: Option<Place>, message: impl Into<String>) -> Self {
        Self { code: Code::Remark, ..Self::new(Severity::Remark, place, message) }
    }

    /// A front end's own error, with no notes.
    pub fn error(place: Option<Place>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, place, message)
    }

    /// The internal error for a caught panic. A panic that already carries a `Diagnostic` gives that one.
    #[doc(hidden)]
    pub fn from_panic(panic: Box<dyn Any + Send>, place: Option<Place>, message: impl Into<String>) -> Self {
        panic.downcast::<Self>().map(|known| *known).unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Code::Internal.error(place, message).note(cause.unwrap_or("it panicked"))
        })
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

    /// Adds notes after those that it has.
    pub fn with_notes(mut self, notes: impl IntoIterator<Item = Note>) -> Self {
        self.notes.extend(notes);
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

/// Runs one step of compilation, and turns a panic in it into an internal error, because the process is an embedder's.
///
/// `step` completes the message "irc failed while …".
pub fn catch_panic<T, E: From<Diagnostic>>(step: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Diagnostic::from_panic(panic, None, format!("irc failed while {step}")).into()))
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
