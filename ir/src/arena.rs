//! Typed 32-bit handles, and the vectors that they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// An index that is good for one kind of entity only.
pub trait Handle: Copy {
    /// The handle of the entity at this position.
    fn new(index: usize) -> Self;
    /// The entity's position in its arena.
    fn index(self) -> usize;
}

/// Declares a [`Handle`] type.
#[macro_export]
macro_rules! handle {
    ($(#[$doc:meta])* $vis:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        $vis struct $name(u32);

        impl $crate::Handle for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// Owns the entities of one kind, or holds one fact about each of them.
#[derive(Clone, Hash, Debug, PartialEq)]
pub struct Arena<K, V> {
    items: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for Arena<K, V> {
    fn default() -> Self {
        Self { items: Vec::new(), key: PhantomData }
    }
}

impl<K: Handle, V> Arena<K, V> {
    /// An empty arena with room for so many entities.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), key: PhantomData }
    }

    /// A side table with `value` for each entity of this arena.
    pub fn table<T: Clone>(&self, value: T) -> Arena<K, T> {
        Arena { items: vec![value; self.len()], key: PhantomData }
    }

    /// Adds an entity, and gives its handle.
    pub fn push(&mut self, item: V) -> K {
        self.items.push(item);
        K::new(self.items.len() - 1)
    }

    /// The number of entities, which is also the index of the next.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether it has no entities.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Like indexing, for a handle that may be out of range.
    pub fn get(&self, key: K) -> Option<&V> {
        self.items.get(key.index())
    }

    /// Every handle, in order. The iterator does not borrow the arena.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + use<K, V> {
        (0..self.len()).map(K::new)
    }

    /// Every entity with its handle, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> {
        self.keys().zip(&self.items)
    }

    /// Every entity, in the order of the handles.
    pub fn values(&self) -> std::slice::Iter<'_, V> {
        self.items.iter()
    }

    /// Every entity in order, to change.
    pub fn values_mut(&mut self) -> std::slice::IterMut<'_, V> {
        self.items.iter_mut()
    }

    /// Every entity in order, by value.
    pub fn into_values(self) -> std::vec::IntoIter<V> {
        self.items.into_iter()
    }

    /// Forgets all but the first `len` entities. Their handles will be given out again.
    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
    }

    /// Extends a side table to cover entities made since it was.
    pub fn grow(&mut self, len: usize, value: V)
    where
        V: Clone,
    {
        if len > self.len() {
            self.items.resize(len, value);
        }
    }
}

impl<K: Handle, V> Index<K> for Arena<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.items[key.index()]
    }
}

impl<K: Handle, V> IndexMut<K> for Arena<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.items[key.index()]
    }
}

impl<K, V> FromIterator<V> for Arena<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), key: PhantomData }
    }
}

/// Declares a field-less enum whose variants each have a word in the text form.
#[macro_export]
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        pub enum $name { $($(#[$variant_doc])* #[doc = concat!("\n\nWritten `", $word, "`.")] $variant,)* }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// How the variant is written.
            pub const fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            /// The variant that is written so.
            pub fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }
    };
}
