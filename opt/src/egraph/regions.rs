//! A large body gets one e-graph for each run of its blocks, so that time and memory stay in proportion to its size.
//!
//! To a later region, what an earlier one computes is a leaf. Only constants carry over.

use super::analysis::Graph;
use super::canonical::resolve;
use crate::analyses::Analyses;
use crate::egraph::analysis::Classes;
use egg::Id;
use irc_ir::{Arena, Block, Body, Constant, Dominators, Exit, Name, Replacements, SideTables, Value};
use rustc_hash::FxHashMap;

/// The most instructions in a region. Inlining stops short of this, so few functions have more than one.
pub(super) const LARGEST: usize = 8192;

/// What building the graph has decided about a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It keeps its place. It has a class only if a node uses it.
    Skeleton(Option<Id>),
    /// It may be replaced by any form in its class.
    Floating(Id),
    /// It is [settled](Body::is_settled), as is every instruction that it is computed from. No rule is tried on it.
    Unchanged(Id),
    /// It keeps its place, but its result is known to be that of a class.
    Known(Id),
    /// It is removed, because its class has the same value and it has no effect.
    Redundant(Id),
    /// A call with no result that evaluation has shown to do nothing.
    Removable,
}

/// The current region, and what all regions of a body share.
pub(super) struct Region<'d> {
    pub dominators: &'d Dominators,
    /// Positions in the preorder of the blocks.
    span: std::ops::Range<usize>,
    pub roles: Arena<Value, Role>,
    pub uses: Arena<Value, u32>,
    pub replacements: Replacements,
    /// The values that have been given a role.
    pub assigned: Vec<Value>,
    /// The addresses and aggregates that earlier regions have found to be constant.
    pub constants: FxHashMap<Value, Constant>,
    /// The block of each value that an earlier region has.
    pub earlier: Arena<Value, Option<Block>>,
}

/// `script` must [close](Region::close) the region, and returns whether it changed anything.
pub(super) fn for_each_region(
    body: &mut Body,
    analyses: &mut Analyses,
    mut script: impl FnMut(&mut Body, &mut Region) -> bool,
) -> bool {
    let mut changed = cut_long_blocks(body);
    if changed {
        analyses.refresh(body);
    }
    let mut region = Region {
        dominators: analyses.dominators(body),
        span: 0..0,
        roles: body.values.table(Role::Skeleton(None)),
        uses: body.use_counts(),
        replacements: Replacements::default(),
        assigned: Vec::with_capacity(body.values.len().min(LARGEST)),
        constants: FxHashMap::default(),
        earlier: Arena::default(),
    };
    while !region.is_last() {
        region.open_next(body);
        changed |= script(body, &mut region);
    }
    if !region.replacements.is_empty() {
        body.map_uses(|value| region.replacements.resolve(value));
    }
    changed
}

/// Splits blocks that are larger than a region. The cleanup joins the pieces again.
fn cut_long_blocks(body: &mut Body) -> bool {
    let count = body.blocks.len();
    for block in body.blocks.keys() {
        while body[block].insts.len() > LARGEST {
            let (rest, start) = (body.add_block(Name::NONE), body[block].insts.len() - LARGEST);
            let jump = Exit::jump(rest.into(), body[block].exit.loc);
            body[rest].insts = body[block].insts.split_off(start);
            body[rest].exit = std::mem::replace(&mut body[block].exit, jump);
        }
    }
    body.blocks.len() > count
}

impl Region<'_> {
    /// The blocks of the region, each after its dominators.
    pub fn blocks(&self) -> &[Block] {
        &self.dominators.preorder[self.span.clone()]
    }

    /// Whether it is the only region of its body.
    pub fn is_whole(&self) -> bool {
        self.span.start == 0 && self.is_last()
    }

    fn is_last(&self) -> bool {
        self.span.end == self.dominators.preorder.len()
    }

    fn open_next(&mut self, body: &mut Body) {
        let (start, mut size) = (self.span.end, 0);
        let fits = |&&block: &&Block| {
            size += body[block].insts.len();
            size <= LARGEST
        };
        self.span = start..start + self.dominators.preorder[start..].iter().take_while(fits).count();
        for &block in self.dominators.preorder[self.span.clone()].iter().filter(|_| start > 0) {
            for &value in &body.blocks[block].insts {
                body.values[value].args.iter_mut().for_each(|arg| *arg = self.replacements.resolve(*arg));
            }
        }
    }

    /// Forgets the graph, once it has been written back.
    pub fn close(&mut self, graph: &Graph, body: &Body) {
        if self.is_last() {
            return;
        }
        for value in self.assigned.drain(..) {
            if let Role::Floating(class) | Role::Known(class) | Role::Redundant(class) = self.roles[value]
                && let Some(constant) = &graph.class(resolve(graph, class)).constant
                && let kept = self.replacements.resolve(value)
                && !body[kept].op.is_constant()
            {
                self.constants.insert(kept, constant.clone());
            }
            self.roles[value] = Role::Skeleton(None);
        }
        self.roles.grow(body.values.len(), Role::Skeleton(None));
        self.earlier.grow(body.values.len(), None);
        for &block in &self.dominators.preorder[self.span.clone()] {
            body[block].params.iter().chain(&body[block].insts).for_each(|&value| self.earlier[value] = Some(block));
        }
    }
}
