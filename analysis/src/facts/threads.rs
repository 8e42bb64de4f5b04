//! The ranges of thread ids and of a launch's sizes.

use crate::Range;
use crate::range::Sign;
use irc_ir::{Axis, Geometry, ThreadQuery, Type};

/// The three sizes of a grid and the three of its blocks, where they are known. None is zero.
pub type LaunchSizes = [Option<u64>; 6];

pub(super) fn range_of(query: ThreadQuery, axis: Axis, sizes: &LaunchSizes) -> Range {
    let position = query.size_position(axis);
    let limit = [Geometry::MAX_GRID, Geometry::MAX_BLOCK].as_flattened()[position];
    let most = i128::from(sizes[position].unwrap_or(limit));
    let bounds = if query.is_size() { (1, most) } else { (0, most - 1) };
    Range::full(Type::I64).clamped(Sign::Unsigned, bounds).tightened(Type::I64)
}
