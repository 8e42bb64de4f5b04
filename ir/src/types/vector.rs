//! Vector types. There are few of them, so each has the same handle in every module.

use super::{BUILTIN, Type};
use crate::EntityRef;

/// The lane counts, whose `Length` types follow the built-in types.
pub(super) const COUNTS: [u32; 6] = [2, 4, 8, 16, 32, 64];
/// The lane types are those from `bool` to `ptr`.
pub(super) const LANES: std::ops::RangeInclusive<u32> = Type::BOOL.0..=Type::PTR.0;
const FIRST: u32 = (BUILTIN.len() + COUNTS.len()) as u32;
pub(super) const END: u32 = FIRST + (Type::PTR.0 - Type::BOOL.0 + 1) * COUNTS.len() as u32;

impl Type {
    /// The type `vec<lane, count>`, if there is one: the lanes are numbers, `bool`s or `ptr`s, and there are 2, 4, 8, 16,
    /// 32 or 64 of them.
    pub fn vector(lane: Type, count: u32) -> Option<Type> {
        let column = COUNTS.iter().position(|&allowed| allowed == count).filter(|_| LANES.contains(&lane.0))?;
        Some(Type::new(FIRST as usize + (lane.0 - Type::BOOL.0) as usize * COUNTS.len() + column))
    }

    /// The type of a vector's lanes, and their number.
    #[inline]
    pub fn as_vector(self) -> Option<(Type, u32)> {
        let (position, columns) = (self.0.wrapping_sub(FIRST), COUNTS.len() as u32);
        self.is_vector().then(|| (Type(Type::BOOL.0 + position / columns), 2 << (position % columns)))
    }

    /// Whether it is a vector whose lane type and count are known.
    #[inline]
    pub fn is_vector(self) -> bool {
        (FIRST..END).contains(&self.0)
    }

    /// The type of a vector's lanes. Any other type is its own.
    #[inline]
    pub fn lane(self) -> Type {
        self.as_vector().map_or(self, |(lane, _)| lane)
    }

    /// The number of a vector's lanes. Any other type has one.
    #[inline]
    pub fn lanes(self) -> u32 {
        self.as_vector().map_or(1, |(_, count)| count)
    }

    /// A vector of as many lanes of another type; or, if this is no vector, that type itself.
    pub fn with_lane(self, lane: Type) -> Type {
        Type::vector(lane, self.lanes()).unwrap_or(lane)
    }
}
