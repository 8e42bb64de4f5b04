//! Searches along the host's paths for what needs some bytes, and for what has already put them in place.

use super::footprint::Root;
use super::host::{Host, Region, Transfer};
use super::remarks::Obstacle;
use irc_ir::{Block, EdgeRef, ExitKind, Op, Value};
use rustc_hash::FxHashSet;

const TOO_FAR: &str = "the function is too large to follow every path from here";

/// The steps that a search has left.
struct Budget(usize);

impl Budget {
    fn is_spent_by(&mut self, steps: usize) -> bool {
        self.0 = self.0.saturating_sub(steps);
        self.0 == 0
    }
}

impl Host<'_> {
    /// Whether running an instruction makes the region's description mean other bytes.
    fn displaces(&self, value: Value, region: &Region) -> bool {
        region.depends_on(value) && !matches!(self.body[value].op, Op::Alloca(..))
    }

    /// What may see the bytes that `writer` leaves in a region. Its own later runs are not counted.
    pub fn next_reader(&self, writer: Value, region: &Region) -> Option<Obstacle> {
        let (body, outlives) = (self.body, self.outlives(region));
        let (mut seen, mut pending) = (FxHashSet::default(), vec![(self.homes[writer], self.position(writer) + 1)]);
        let mut budget = Budget(self.search_budget);
        'paths: while let Some((block, first)) = pending.pop() {
            for &value in &body[block].insts[first..] {
                if budget.is_spent_by(1) {
                    return Some(Obstacle::plain(TOO_FAR));
                }
                if value != writer && self.reads(value, region) {
                    return Some(self.obstacle(value, "may read what it writes"));
                }
                if outlives && self.may_throw(value) {
                    return Some(self.obstacle(value, "may throw, and the bytes can be seen after that"));
                }
                if self.overwrites(value, region) || (region.root == Root::Host(value) && self.is_private(region.root))
                {
                    continue 'paths;
                }
                if self.displaces(value, region) {
                    return Some(self.obstacle(value, "gives it other bytes on the next trip"));
                }
            }
            let exit = &body[block].exit;
            if outlives && matches!(exit.kind, ExitKind::Return | ExitKind::Throw(_)) {
                return Some(Obstacle::at(body.origin(exit.loc), "the bytes can be seen once the function has ended"));
            }
            if budget.is_spent_by(exit.edges.len()) {
                return Some(Obstacle::plain(TOO_FAR));
            }
            for next in exit.successors().filter(|&next| seen.insert(next)) {
                if body[next].params.iter().any(|&param| region.depends_on(param)) {
                    return Some(Obstacle::at(body.origin(exit.loc), "it has other bytes on the next trip"));
                }
                pending.push((next, 0));
            }
        }
        None
    }

    /// What may keep the two ends of a copy from being equal before the instruction at `start`.
    ///
    /// A path back from there ends well at an instruction that `equalizes` them, or at an edge that is `assumed` to.
    pub fn last_difference(
        &self,
        copy: &Transfer,
        start: (Block, usize),
        equalizes: impl Fn(Value) -> bool,
        assumed: impl Fn(EdgeRef) -> bool,
    ) -> Option<Obstacle> {
        let (body, ends) = (self.body, [&copy.target, &copy.source]);
        let (mut seen, mut pending, mut budget) = (FxHashSet::default(), vec![start], Budget(self.search_budget));
        'paths: while let Some((block, end)) = pending.pop() {
            for &value in body[block].insts[..end].iter().rev() {
                if budget.is_spent_by(1) {
                    return Some(Obstacle::plain(TOO_FAR));
                }
                if equalizes(value) {
                    continue 'paths;
                }
                if ends.iter().any(|end| self.writes(value, end) || self.displaces(value, end)) {
                    return Some(self.obstacle(value, "may change one of its ends"));
                }
            }
            if block == Block::ENTRY || body[block].params.iter().any(|&p| ends.iter().any(|end| end.depends_on(p))) {
                return Some(Obstacle::plain("no earlier copy has made its ends equal"));
            }
            if budget.is_spent_by(self.cfg.incoming(block).len()) {
                return Some(Obstacle::plain(TOO_FAR));
            }
            for edge in self.cfg.incoming(block).iter().filter(|&&edge| !assumed(edge)) {
                if seen.insert(edge.from) {
                    pending.push((edge.from, body[edge.from].insts.len()));
                }
            }
        }
        None
    }

    /// Whether an instruction copies, in either direction, at least the bytes that `copy` does.
    pub fn repeats(&self, value: Value, copy: &Transfer) -> bool {
        let pairs_up = |a: &Region, b: &Region| {
            let distance = copy.target.start_within(a).filter(|_| a.root != Root::Object && b.root != Root::Object);
            distance.is_some() && distance == copy.source.start_within(b)
        };
        self.transfers
            .get(&value)
            .is_some_and(|other| pairs_up(&other.target, &other.source) || pairs_up(&other.source, &other.target))
    }
}
