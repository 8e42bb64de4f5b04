//! The conditions that branches establish, and where each holds.

use super::{Condition, for_each_condition};
use crate::Range;
use irc_ir::{Arena, Block, Body, Cfg, Dominators, SideTables, Value, handle};
use smallvec::SmallVec;

handle!(pub(super) GuardId);

/// A condition that holds in a block and all that it dominates.
pub(super) struct Guard {
    pub condition: Condition,
    pub block: Block,
    /// The nearest guard of the same value that also holds there.
    pub outer: Option<GuardId>,
    /// The value's range under this guard and the outer ones. It is set when the analysis reaches the block.
    pub range: Option<Range>,
}

/// The positions, in the preorder of the blocks, at which a value's innermost guard changes.
type Timeline = SmallVec<[(u32, Option<GuardId>); 4]>;

pub(super) struct Guards {
    /// In the preorder of their blocks.
    pub all: Arena<GuardId, Guard>,
    timelines: Vec<Timeline>,
    /// Each value's index among the timelines. It is out of range for a value that has no guard.
    timeline_of: Arena<Value, u32>,
}

impl Guards {
    pub fn new(body: &Body, cfg: &Cfg, dominators: &Dominators, is_wanted: impl Fn(Value) -> bool) -> Self {
        let (mut all, mut timeline_of) = (Arena::with_capacity(2 * body.blocks.len()), body.values.table(u32::MAX));
        let mut timelines = Vec::with_capacity(body.blocks.len());
        for (position, &block) in (0..).zip(&dominators.preorder) {
            let mut ways_in = cfg.incoming(block).iter().filter(|edge| !dominators.dominates(block, edge.from));
            let (Some(&edge), None) = (ways_in.next(), ways_in.next()) else { continue };
            for_each_condition(body, edge, |condition| {
                if !is_wanted(condition.subject) {
                    return;
                }
                if timeline_of[condition.subject] == u32::MAX {
                    timeline_of[condition.subject] = timelines.len() as u32;
                    timelines.push(Timeline::new());
                }
                let timeline = &mut timelines[timeline_of[condition.subject] as usize];
                let outer = advance(timeline, &all, dominators, position);
                timeline.push((position, Some(all.push(Guard { condition, block, outer, range: None }))));
            });
        }
        timelines.iter_mut().for_each(|timeline| _ = advance(timeline, &all, dominators, u32::MAX));
        Self { all, timelines, timeline_of }
    }

    /// The nearest guard of a value that holds in the block at this position.
    #[inline]
    pub fn innermost(&self, value: Value, position: u32) -> Option<&Guard> {
        let timeline = self.timelines.get(self.timeline_of[value] as usize)?;
        let passed = timeline.partition_point(|change| change.0 <= position);
        Some(&self.all[timeline[..passed].last()?.1?])
    }
}

/// Ends the guards that do not reach `position`, and returns the innermost one that does.
fn advance(
    timeline: &mut Timeline,
    all: &Arena<GuardId, Guard>,
    dominators: &Dominators,
    position: u32,
) -> Option<GuardId> {
    loop {
        let guard = timeline.last()?.1?;
        let end = dominators.subtree(all[guard].block).end;
        if position < end {
            return Some(guard);
        }
        timeline.push((end, all[guard].outer));
    }
}
