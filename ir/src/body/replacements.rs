//! Replacing all uses of values, without use lists.

use super::inst::Value;
use crate::EntityRef;
use cranelift_entity::packed_option::PackedOption;

/// Pending replacements of values. A body has no use lists, so a pass collects these and applies them in one sweep.
#[derive(Default, Debug)]
pub struct Replacements(Vec<PackedOption<Value>>);

impl Replacements {
    /// Notes that uses of `old` are to become uses of `new`, or of whatever replaces that.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if self.0.len() <= old.index() {
            self.cover((old.index() + 1).max(2 * self.0.len()));
        }
        self.0[old.index()] = Some(new).filter(|&new| new != old).into();
    }

    /// Extends the table to cover `count` values, so that the bounds check on a look-up always goes the same way.
    pub(super) fn cover(&mut self, count: usize) {
        self.0.resize(count.max(self.0.len()), None.into());
    }

    /// Whether nothing has been inserted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    fn next(&self, value: Value) -> Option<Value> {
        self.0.get(value.index())?.expand()
    }

    /// Whether the value is to be replaced.
    #[inline(always)]
    pub fn contains(&self, value: Value) -> bool {
        self.0.get(value.index()).is_some_and(PackedOption::is_some)
    }

    /// The value that finally stands for this one.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        if self.contains(value) { self.follow(value) } else { value }
    }

    /// Finds the end of a chain of replacements, and shortens the chain.
    fn follow(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(next) = self.next(last) {
            last = next;
        }
        let mut step = value;
        while let Some(next) = self.next(step) {
            (self.0[step.index()], step) = (last.into(), next);
        }
        last
    }
}
