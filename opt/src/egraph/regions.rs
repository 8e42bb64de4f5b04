//! A large body gets one e-graph for each run of its blocks, so that time and memory stay in proportion to its size.
//!
//! To a later region, what an earlier one computes is a leaf. Only constants carry over.

use super::Role;
use super::eager::resolve;
use super::knowledge::{Classes, Graph};
use irc_ir::{Arena, Block, Body, Cfg, Constant, Dominators, Exit, Name, Replacements, Value};
use rustc_hash::FxHashMap;

/// The most instructions in a region. Inlining stops short of this, so few functions have more than one.
const LARGEST: usize = 8192;

/// The region in hand, and what the regions of a body share.
pub(super) struct Region {
    pub dominators: Dominators,
    /// Positions in the preorder of the blocks.
    span: std::ops::Range<usize>,
    pub roles: Arena<Value, Role>,
    pub uses: Arena<Value, u32>,
    pub replacements: Replacements,
    /// The values that have been given a role.
    pub cast: Vec<Value>,
    /// The addresses and aggregates that earlier regions have found to be constant.
    pub constants: FxHashMap<Value, Constant>,
    /// The block of each value that an earlier region has.
    pub earlier: Arena<Value, Option<Block>>,
}

/// `script` must [close](Region::close) the region, and returns whether it changed anything.
pub(super) fn for_each_region(body: &mut Body, mut script: impl FnMut(&mut Body, &mut Region) -> bool) -> bool {
    let mut changed = cut_long_blocks(body);
    let mut region = Region {
        dominators: Dominators::new(body, &Cfg::new(body)),
        span: 0..0,
        roles: body.values.table(Role::Skeleton(None)),
        uses: body.use_counts(),
        replacements: Replacements::default(),
        cast: Vec::with_capacity(body.values.len().min(LARGEST)),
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

/// Tidying joins the pieces again.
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

impl Region {
    /// Each follows its dominators.
    pub fn blocks(&self) -> &[Block] {
        &self.dominators.preorder[self.span.clone()]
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
        for value in self.cast.drain(..) {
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
