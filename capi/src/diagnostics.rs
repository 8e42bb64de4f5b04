//! Lists of errors, warnings and remarks.

use irc::{Colour, Diagnostic, Place, Severity, Thrown};
use std::ffi::{CString, c_char};

/// How much a diagnostic matters.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum IrcSeverity {
    /// Something has failed.
    Error = 0,
    /// Something is probably a mistake.
    Warning = 1,
    /// It says what the optimizer did, or why it did not.
    Remark = 2,
}

/// One diagnostic. It and its texts belong to its list.
#[repr(C)]
pub struct IrcDiagnostic {
    /// How much it matters.
    pub severity: IrcSeverity,
    /// A stable name for its kind.
    pub code: *const c_char,
    /// One sentence.
    pub message: *const c_char,
    /// All of it for a person to read, with the source's line and the notes.
    pub rendered: *const c_char,
    /// Where it points. If that is not known, this is empty and the line is zero.
    pub file: *const c_char,
    /// It counts from one.
    pub line: u32,
    /// It counts from one.
    pub column: u32,
}

/// A list of diagnostics.
#[derive(Default)]
pub struct IrcDiagnostics {
    entries: Vec<IrcDiagnostic>,
    texts: Vec<CString>,
}

impl IrcDiagnostics {
    pub fn new<'d>(diagnostics: impl IntoIterator<Item = &'d Diagnostic>) -> Self {
        let mut list = Self::default();
        for diagnostic @ Diagnostic { code, message, place, .. } in diagnostics {
            let severity = match diagnostic.severity {
                Severity::Warning => IrcSeverity::Warning,
                Severity::Remark => IrcSeverity::Remark,
                _ => IrcSeverity::Error,
            };
            list.push(severity, [&code.to_string(), message, &irc::render(diagnostic, Colour::Off)], place.as_ref());
        }
        list
    }

    pub fn of_throw(thrown: &Thrown) -> Self {
        let (mut list, message) = (Self::default(), thrown.to_string());
        list.push(
            IrcSeverity::Error,
            [&thrown.name, &message, &format!("uncaught throw: {message}\n")],
            thrown.place(),
        );
        list
    }

    fn push(&mut self, severity: IrcSeverity, texts: [&str; 3], place: Option<&Place>) {
        let mut keep = |text: &str| {
            self.texts.push(CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default());
            self.texts[self.texts.len() - 1].as_ptr()
        };
        let ([code, message, rendered], file) = (texts.map(&mut keep), keep(place.map_or("", |place| &place.file)));
        let (line, column) = place.map_or((0, 0), |place| (place.line, place.column));
        self.entries.push(IrcDiagnostic { severity, code, message, rendered, file, line, column });
    }
}

/// The length of a list. Null is an empty one.
#[unsafe(no_mangle)]
pub extern "C" fn irc_diagnostics_count(list: Option<&IrcDiagnostics>) -> usize {
    list.map_or(0, |list| list.entries.len())
}

/// A diagnostic of a list, or null if there are not so many.
#[unsafe(no_mangle)]
pub extern "C" fn irc_diagnostics_get(list: Option<&IrcDiagnostics>, index: usize) -> Option<&IrcDiagnostic> {
    list?.entries.get(index)
}

/// Frees a list, and its diagnostics.
#[unsafe(no_mangle)]
pub extern "C" fn irc_diagnostics_free(list: Option<Box<IrcDiagnostics>>) {
    drop(list);
}
