//! Why something is not imported.

use irc_ir::{Code, Diagnostic, Loc, Module};
use rustc_hash::FxHashSet;

pub type Imported<T> = Result<T, Refusal>;

#[derive(Debug)]
pub enum Refusal {
    /// A byte offset in the source, and what is wrong there.
    At(usize, String),
    /// It depends on something that has been refused already, so there is nothing new to say.
    Inherited,
}

pub fn malformed<T>(at: usize, message: impl Into<String>) -> Imported<T> {
    Err(Refusal::At(at, message.into()))
}

/// Refuses valid LLVM that irc has no counterpart for.
pub fn unsupported<T>(at: usize, what: impl std::fmt::Display) -> Imported<T> {
    malformed(at, format!("cannot import {what}"))
}

/// The refusals so far. Each message is given only at its first place, because one `long double` can cause dozens.
#[derive(Default)]
pub struct Refusals {
    found: Vec<(usize, String)>,
    messages: FxHashSet<String>,
}

impl Refusals {
    const MOST_SHOWN: usize = 50;

    pub fn add(&mut self, refusal: Refusal) {
        if let Refusal::At(at, message) = refusal
            && self.messages.insert(message.clone())
        {
            self.found.push((at, message));
        }
    }

    /// Refuses the use of a name that is not defined.
    pub fn unknown<T>(
        &self,
        at: usize,
        (kind, sigil): (&str, char),
        name: &str,
        known: impl Iterator<Item: AsRef<str>>,
    ) -> Imported<T> {
        let close = (self.found.len() < Self::MOST_SHOWN).then(|| irc_ir::suggestion(name, known)).flatten();
        let advice = close.map_or(String::new(), |close| format!("; did you mean `{sigil}{}`?", close.as_ref()));
        malformed(at, format!("there is no {kind} `{sigil}{name}`{advice}"))
    }

    /// The errors in source order. `start` is the position of the source's first byte.
    pub fn into_diagnostics(mut self, module: &Module, start: Loc) -> Vec<Diagnostic> {
        self.found.sort();
        let hidden = self.found.len().saturating_sub(Self::MOST_SHOWN);
        let shown = self.found.into_iter().take(Self::MOST_SHOWN);
        let rest = (hidden > 0).then(|| Code::Import.error(None, format!("{hidden} more errors are not shown")));
        shown.map(|(at, message)| module.error(Code::Import, start.plus(at), message)).chain(rest).collect()
    }
}
