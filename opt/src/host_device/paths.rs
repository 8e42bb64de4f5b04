//! Bounded searches along the paths of a host function: forward for a reader of some bytes, and backward for a copy
//! that has already put them in place.

use super::footprint::Root;
use super::host_function::{HostFunction, Region, Transfer};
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

impl HostFunction<'_> {
    /// Whether the instruction defines a value that the region's address or size depends on.
    fn displaces(&self, value: Value, region: &Region) -> bool {
        region.depends_on(value) && !matches!(self.body[value].op, Op::Alloca(..))
    }

    /// The first thing found that may observe the bytes which `writer` leaves in a region. Later runs of `writer`
    /// itself do not count.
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
                    return Some(self.obstacle(value, "gives it another address in the next iteration"));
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
                    return Some(Obstacle::at(body.origin(exit.loc), "it has another address in the next iteration"));
                }
                pending.push((next, 0));
            }
        }
        None
    }

    /// Why the source and the target of a copy may differ before the instruction at `start`.
    ///
    /// The search of a path succeeds at an instruction for which `equalizes` holds, or at an edge for which `assumed`
    /// does.
    pub fn last_change(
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
                if let Some(end) = ends.iter().position(|end| self.writes(value, end) || self.displaces(value, end)) {
                    return Some(
                        self.obstacle(value, ["may change the copy's target", "may change the copy's source"][end]),
                    );
                }
            }
            if block == Block::ENTRY || body[block].params.iter().any(|&p| ends.iter().any(|end| end.depends_on(p))) {
                return Some(Obstacle::plain("no earlier copy has made its source and target equal"));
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
