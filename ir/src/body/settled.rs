//! Marks by which a pass tells the instructions that it has already dealt with from those that are new or have changed.

use super::{Body, Value};
use crate::EntityRef;

/// One flag for each value. The table may be shorter than the body's arena.
#[derive(Clone, Debug, Default)]
pub(super) struct Settled(Vec<bool>);

impl Settled {
    #[inline]
    pub fn contains(&self, value: Value) -> bool {
        self.0.get(value.index()) == Some(&true)
    }

    #[inline]
    pub fn remove(&mut self, value: Value) {
        self.0.get_mut(value.index()).into_iter().for_each(|mark| *mark = false);
    }

    /// The same marks, once each value has the number that `new_value` gives it, if any.
    pub fn renumbered(&self, new_value: &[Value], count: usize) -> Self {
        let mut marks = vec![false; if self.0.is_empty() { 0 } else { count }];
        for (&mark, new) in self.0.iter().zip(new_value) {
            marks.get_mut(new.index()).into_iter().for_each(|it| *it = mark);
        }
        Self(marks)
    }
}

impl Body {
    /// Marks an instruction. The mark goes when the instruction is borrowed to be changed, or an operand is replaced. It stays
    /// after [`Body::apply_renaming`], and after an edit straight through [`Body::values`]. So a pass may use marks to skip work, but
    /// never to justify a change.
    pub fn settle(&mut self, value: Value) {
        let marks = &mut self.settled.0;
        marks.resize(marks.len().max(self.values.len()), false);
        marks[value.index()] = true;
    }

    /// Whether an instruction is as it was when it was [marked](Self::settle).
    #[inline]
    pub fn is_settled(&self, value: Value) -> bool {
        self.settled.contains(value)
    }

    /// Removes all marks.
    pub fn unsettle(&mut self) {
        self.settled = Settled::default();
    }
}
