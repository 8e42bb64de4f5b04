//! Cuts blocks into slices that different cores can run, so that a launch of a few long-running blocks keeps every core busy.
//!
//! That is right only if a block's threads do not cooperate. The size of a slice is a constant in the kernel's loop, so the
//! block's size along x must be known.

use crate::device::Needs;
use crate::legalize::plan::{Mapping, Variant};
use crate::legalize::unit::Unit;
use irc_analysis::LaunchSizes;
use irc_ir::{FuncId, Inst, Op, Scope};

/// The threads of a slice along x. It is a multiple of every vector's width.
pub(super) const WIDTH: u64 = 32;
/// A launch with this many blocks has enough for all cores.
const MANY_BLOCKS: u64 = 256;

/// How many slices each block of a kernel has, if its rows are `row` threads long.
pub(super) fn count(unit: &Unit, id: FuncId, variants: &[Variant], row: Option<u64>) -> u64 {
    let is_large = |sizes: &LaunchSizes| {
        sizes[..3].iter().fold(1, |all: u64, size| all.saturating_mul(size.unwrap_or(1))) >= MANY_BLOCKS
    };
    let pays = unit.needs(id).contains(Needs::UNBOUNDED)
        && unit.known_launches(id).is_some_and(|launches| !launches.iter().all(is_large));
    // An atomic of a block's scope becomes a plain access, and a callee might have one.
    let stands_alone = |inst: &Inst| {
        !matches!(inst.op, Op::Call(_) | Op::CallIndirect(_))
            && inst.op.ordering().is_none_or(|it| it.1 != Scope::Block)
    };
    let suits = |variant: &Variant| {
        let body = &unit.module.functions[variant.function].body;
        variant.mapping == Mapping::WholeRows && body.insts().all(|value| stands_alone(&body[value]))
    };
    // Besides cooperation, slices would change the order of printed lines, and which thread is the first to throw.
    let stays_whole =
        unit.needs(id).intersects(Needs::SHARES | Needs::WAITS | Needs::POLLS | Needs::PRINTS | Needs::THROWS);
    match row.filter(|row| row.is_multiple_of(WIDTH)) {
        Some(row) if pays && !stays_whole && !variants.is_empty() && variants.iter().all(suits) => row / WIDTH,
        _ => 1,
    }
}
