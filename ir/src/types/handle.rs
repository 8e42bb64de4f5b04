//! The handle of a type, and the mark that tells one program's types from another's.
//!
//! A handle is a position in a table, so a type of one program would mean some other type in the next. A program's table
//! therefore puts a mark in the upper bits of its handles. Marks repeat after 4,096 programs, and a table's types beyond
//! the first 524,288 have no room for one. Nothing that irc writes depends on a mark.

use crate::EntityRef;
use std::sync::atomic::{AtomicU32, Ordering};

const MARKED: u32 = 1 << 31;
/// The bits of a marked handle that hold its position.
const POSITION_BITS: u32 = 19;

/// An interned type. The scalar types have fixed handles, so most questions about them need no [`Types`](super::Types).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Type(pub(super) u32);

impl EntityRef for Type {
    #[inline]
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline]
    fn index(self) -> usize {
        (if self.0 & MARKED == 0 { self.0 } else { self.0 & ((1 << POSITION_BITS) - 1) }) as usize
    }
}

/// The upper bits of a table's handles. By default there are none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark(u32);

impl Mark {
    pub fn next() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(MARKED | NEXT.fetch_add(1, Ordering::Relaxed) << POSITION_BITS)
    }

    /// The handle of the type at this position. Those that every table has are never marked.
    pub fn handle(self, index: usize) -> Type {
        let has_room = (super::vector::END as usize..1 << POSITION_BITS).contains(&index);
        Type(index as u32 | if has_room { self.0 } else { 0 })
    }
}
