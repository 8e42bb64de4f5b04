//! Replacing all uses of values, without use lists.

use super::inst::Value;
use crate::EntityRef;

/// Pending replacements of values. A body has no use lists, so a pass collects these and applies them in one sweep.
#[derive(Default, Debug)]
pub struct Replacements(Vec<Value>);

impl Replacements {
    /// Notes that uses of `old` are to become uses of `new`, or of whatever replaces that.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        self.0.extend((self.0.len()..=old.index()).map(Value::new));
        self.0[old.index()] = new;
    }

    /// Whether nothing has been inserted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the value is to be replaced.
    #[inline]
    pub fn contains(&self, value: Value) -> bool {
        self.0.get(value.index()).is_some_and(|&next| next != value)
    }

    /// The value that finally stands for this one.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        if self.contains(value) { self.follow(value) } else { value }
    }

    /// Finds the end of a chain of replacements, and shortens the chain.
    fn follow(&mut self, value: Value) -> Value {
        let mut last = value;
        while self.contains(last) {
            last = self.0[last.index()];
        }
        let mut step = value;
        while step != last {
            step = std::mem::replace(&mut self.0[step.index()], last);
        }
        last
    }
}
