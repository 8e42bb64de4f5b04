//! The symbols that a loader's objects can refer to.

use crate::image::{Mapped, Target};
use crate::memory::Cell;
use crate::thread_local::Block;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Weak};

/// A symbol's meaning, and the object that must stay loaded for it to be valid.
#[derive(Clone)]
pub(crate) struct Definition {
    pub target: Target,
    pub owner: Option<Arc<Mapped>>,
}

impl Definition {
    /// One that is valid for as long as the loader lives.
    pub fn of(target: Target) -> Self {
        Self { target, owner: None }
    }
}

/// Weak data that was moved out of its object. For a thread-local, the cell is the template.
pub(crate) struct Datum {
    pub cell: Cell,
    pub block: Option<Box<Block>>,
}

#[derive(Default)]
pub(crate) struct Table {
    symbols: FxHashMap<Box<str>, (Target, Option<Weak<Mapped>>)>,
    // These are dropped before the data, which their hooks may use.
    kept: FxHashMap<usize, Arc<Mapped>>,
    pub data: Vec<Datum>,
}

impl Table {
    pub fn find(&self, name: &str) -> Option<Definition> {
        let (target, owner) = self.symbols.get(name)?;
        let owner = match owner {
            Some(owner) => Some(owner.upgrade()?),
            None => None,
        };
        Some(Definition { target: *target, owner })
    }

    pub fn publish(&mut self, name: &str, definition: &Definition) {
        if self.symbols.len() == self.symbols.capacity() {
            self.symbols.retain(|_, (_, owner)| owner.as_ref().is_none_or(|owner| owner.strong_count() > 0));
            self.symbols.reserve(self.symbols.len());
        }
        self.symbols.insert(name.into(), (definition.target, definition.owner.as_ref().map(Arc::downgrade)));
    }

    pub fn keep(&mut self, image: Arc<Mapped>) {
        self.kept.insert(Arc::as_ptr(&image).addr(), image);
    }
}
