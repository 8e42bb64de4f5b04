//! Typed 32-bit handles, and the vectors that they index. Both come from `cranelift-entity`.

use cranelift_entity::{EntityRef, PrimaryMap};

/// A vector that is indexed by handles of one kind. It owns those entities, or holds one fact about each.
pub type Arena<K, V> = PrimaryMap<K, V>;

/// Declares a handle type, which is an [`EntityRef`].
#[macro_export]
macro_rules! handle {
    ($(#[$doc:meta])* $vis:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        $vis struct $name(u32);

        $crate::entity_impl!($name);
    };
}

/// Makes and resizes side tables, which have exactly one entry for each entity.
///
/// Passes iterate over these and rely on their length, which a `SecondaryMap` does not keep.
pub trait SideTables<K: EntityRef, V> {
    /// A side table with `value` for each entity of this arena.
    fn table<T: Clone>(&self, value: T) -> Arena<K, T>;

    /// Extends a side table to cover the entities that were added since it was made.
    fn grow(&mut self, len: usize, value: V)
    where
        V: Clone;

    /// Forgets all but the first `len` entities. Their handles will be given out again.
    fn truncate(&mut self, len: usize);
}

impl<K: EntityRef, V> SideTables<K, V> for Arena<K, V> {
    fn table<T: Clone>(&self, value: T) -> Arena<K, T> {
        vec![value; self.len()].into()
    }

    fn grow(&mut self, len: usize, value: V)
    where
        V: Clone,
    {
        self.extend(std::iter::repeat_n(value, len.saturating_sub(self.len())));
    }

    fn truncate(&mut self, len: usize) {
        let mut items = Vec::from(std::mem::take(self));
        items.truncate(len);
        *self = items.into();
    }
}
