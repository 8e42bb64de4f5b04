//! How a command ends, and what it says on standard error.

use irc::explain::Format;
use irc::{Colour, Diagnostic};
use std::io::{self, IsTerminal, Write};

/// An exit status.
#[derive(Clone, Copy)]
pub struct Status(pub u8);

impl Status {
    pub const DONE: Status = Status(0);
    pub const REFUSED: Status = Status(1);
    pub const USAGE: Status = Status(2);
    pub const THREW: Status = Status(3);
    pub const STOPPED: Status = Status(4);
}

pub enum Failure {
    Refused(Vec<Diagnostic>),
    Usage(String),
    AsJson(Box<Failure>),
}

pub type Outcome = Result<Status, Failure>;

impl Failure {
    /// A flag names something that is not there.
    pub fn usage(error: Diagnostic) -> Self {
        let tips = error.notes.iter().map(|note| format!("\n  tip: {note}"));
        Failure::Usage([error.message.clone()].into_iter().chain(tips).collect())
    }

    pub fn message(message: impl ToString) -> Self {
        Diagnostic::error(None, message.to_string()).into()
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Failure::Refused(vec![error])
    }
}

impl From<irc::Errors> for Failure {
    fn from(errors: irc::Errors) -> Self {
        Failure::Refused(errors.into())
    }
}

/// Whether a stream is a terminal that understands escapes.
fn takes_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Whether what goes to a stream is to be coloured.
pub fn colour(stream: &impl IsTerminal) -> Colour {
    let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if takes_escapes(stream) && !is_unwanted { Colour::On } else { Colour::Off }
}

pub fn say(text: &str) {
    // If standard error is closed, there is nowhere to report that.
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn report<'d>(diagnostics: impl IntoIterator<Item = &'d Diagnostic>) {
    say(&Format::Text(colour(&io::stderr())).diagnostics(diagnostics));
}

pub fn as_json(failure: Failure) -> Status {
    let (errors, status) = match failure {
        Failure::Refused(errors) => (errors, Status::REFUSED),
        Failure::Usage(message) => (vec![irc::Code::InvalidRequest.error(None, message)], Status::USAGE),
        Failure::AsJson(failure) => return as_json(*failure),
    };
    say(&Format::JsonLines.diagnostics(&errors));
    status
}

/// One line on a terminal that is rewritten as work goes on, and erased when it is dropped. Elsewhere it shows nothing.
#[derive(Default)]
pub struct Progress {
    is_shown: bool,
}

impl Progress {
    const ERASE_LINE: &str = "\r\x1b[K";

    pub fn show(&mut self, text: std::fmt::Arguments) {
        self.is_shown = takes_escapes(&io::stderr());
        if self.is_shown {
            say(&format!("{}{text}", Self::ERASE_LINE));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            say(Self::ERASE_LINE);
        }
    }
}
