//! When each name of a program last changed.

use super::Stamp;
use crate::{Name, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

/// A moment in the life of one program.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Revision {
    program: Stamp,
    number: u64,
}

impl Revision {
    /// Whether the two revisions are of the same program, so that handles from one are valid in the other.
    pub fn is_of_same_program(self, other: Revision) -> bool {
        self.program == other.program
    }
}

/// What has been defined since when.
#[derive(Default, Debug)]
pub struct Changes {
    now: Revision,
    names: FxHashMap<Name, u64>,
    tables: u64,
    /// When each method or global last took the place of a different definition.
    replaced: FxHashMap<Symbol, u64>,
    removed: FxHashSet<Name>,
}

impl Changes {
    /// The program as it is.
    pub fn now(&self) -> Revision {
        self.now
    }

    /// Whether any table, or a method or global with one of these names, has been defined since then.
    pub fn touch(&self, names: &[Name], since: Revision) -> bool {
        let is_later = |number: &u64| *number > since.number;
        let any_name = || names.iter().filter_map(|name| self.names.get(name)).any(is_later);
        since != self.now && (!since.is_of_same_program(self.now) || is_later(&self.tables) || any_name())
    }

    /// Zero for an item that has its first definition, and otherwise greater than for any item that was replaced earlier.
    pub fn version(&self, item: Symbol) -> u64 {
        self.replaced.get(&item).copied().unwrap_or(0)
    }

    pub(super) fn note_replaced(&mut self, item: Symbol) {
        self.now.number += 1;
        self.replaced.insert(item, self.now.number);
    }

    pub(super) fn note_removed(&mut self, name: Name) {
        self.removed.insert(name);
        self.note(name);
    }

    /// An item that has the name of a removed one counts as its replacement, so that a variable starts afresh.
    pub(super) fn note_added(&mut self, name: Name, item: Symbol) {
        if self.removed.contains(&name) {
            self.note_replaced(item);
        }
    }

    pub(super) fn note(&mut self, name: Name) {
        self.now.number += 1;
        self.names.insert(name, self.now.number);
    }

    pub(super) fn note_table(&mut self) {
        self.now.number += 1;
        self.tables = self.now.number;
    }
}
