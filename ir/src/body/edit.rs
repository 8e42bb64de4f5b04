//! Edits that sweep over a whole body: replacing values and removing code.

use super::{Block, BlockData, Body, Edge, Replacements, Value, any_operand};
use crate::{Arena, Cfg, EntityRef, Op, SideTables};
use cranelift_entity::packed_option::ReservedValue;

/// Returns whether any has changed.
#[inline]
fn map_all(values: &mut [Value], mut map: impl FnMut(Value) -> Value) -> bool {
    let mut changed = false;
    for value in values {
        let new = map(*value);
        if new != *value {
            (*value, changed) = (new, true);
        }
    }
    changed
}

impl Body {
    /// Replaces every operand and edge argument in the body's blocks.
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        for block in self.blocks.values_mut() {
            for &inst in &block.insts {
                if map_all(&mut self.values[inst].args, &mut map) {
                    self.settled.remove(inst);
                }
            }
            block.exit.map_uses(&mut map);
        }
    }

    /// Rewrites every use of a replaced value, and takes replaced instructions out of their blocks.
    pub fn apply(&mut self, replacements: Replacements) {
        self.apply_renaming(replacements, self.values.next_key());
    }

    /// Like [`Body::apply`], for SSA repair. Block parameters numbered `first_new` or higher are taken to be new names for the
    /// values that they replace. So replacing an operand by one of them leaves the instruction [settled](Body::is_settled).
    pub fn apply_renaming(&mut self, mut replacements: Replacements, first_new: Value) {
        if !replacements.is_empty() {
            replacements.cover(self.values.len());
            self.pinned.iter_mut().for_each(|pinned| pinned.note(&mut replacements));
            for block in self.blocks.values_mut() {
                let mut loses_any = false;
                for &inst in &block.insts {
                    if any_operand(&self.values[inst].args, |arg| replacements.contains(arg)) {
                        for position in 0..self.values[inst].args.len() {
                            let old = self.values[inst].args[position];
                            let new = replacements.resolve(old);
                            self.values[inst].args[position] = new;
                            if new != old && !(new >= first_new && self.values[new].op == Op::Param) {
                                self.settled.remove(inst);
                            }
                        }
                    }
                    loses_any |= replacements.contains(inst);
                }
                if loses_any {
                    block.insts.retain(|&inst| !replacements.contains(inst));
                }
                block.exit.map_uses(|value| replacements.resolve(value));
            }
        }
    }

    /// Takes instructions out of their blocks. Nothing may still use their results.
    pub fn retain_insts(&mut self, mut keep: impl FnMut(Value) -> bool) {
        self.blocks.values_mut().for_each(|block| block.insts.retain(|&inst| keep(inst)));
    }

    /// Drops block parameters, other than the function's own, with the arguments that edges give them.
    pub fn retain_params(&mut self, keep: impl Fn(Value) -> bool) {
        let loses: Arena<Block, bool> = self
            .blocks
            .iter()
            .map(|(id, block)| id != Block::ENTRY && !block.params.iter().all(|&p| keep(p)))
            .collect();
        for block in self.blocks.keys() {
            for position in 0..self[block].exit.edges.len() {
                let Edge { target, args } = &self[block].exit.edges[position];
                if loses[*target] {
                    let kept = args.iter().zip(&self[*target].params).filter(|(_, param)| keep(**param));
                    self[block].exit.edges[position].args = kept.map(|(arg, _)| *arg).collect();
                }
            }
        }
        for block in self.blocks.keys().filter(|&block| loses[block]) {
            self[block].params.retain(|param| keep(*param));
        }
    }

    /// Replaces each block parameter that gets the same value on every edge. Returns false if another round might find
    /// more.
    pub fn replace_trivial_params(&mut self, cfg: &Cfg) -> bool {
        const MOST_SWEEPS: usize = 8;
        let mut replacements = Replacements::default();
        let is_settled = (0..MOST_SWEEPS).any(|_| {
            let mut again = false;
            for &block in &cfg.order[1..] {
                for (position, &param) in self[block].params.iter().enumerate() {
                    if replacements.contains(param) {
                        continue;
                    }
                    let args = cfg.incoming(block).iter().map(|&edge| self.edge(edge).args[position]);
                    let mut others = args.map(|arg| replacements.resolve(arg)).filter(|&arg| arg != param);
                    if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                        replacements.insert(param, only);
                        again = true;
                    }
                }
            }
            // Without a back edge, every argument was final when its block was visited.
            !(again && cfg.has_cycle())
        });
        if !replacements.is_empty() {
            self.retain_params(|param| !replacements.contains(param));
            self.apply(replacements);
        }
        is_settled
    }

    /// Keeps just these blocks, numbered in this order. Returns the others, in no particular order.
    pub fn keep_blocks(&mut self, order: &[Block]) -> Vec<BlockData> {
        let mut renumbered = self.blocks.table(Block::reserved_value());
        order.iter().enumerate().for_each(|(position, &block)| renumbered[block] = Block::new(position));
        // Blocks are large, so they are permuted in place. Each swap puts one where it belongs.
        let (mut blocks, mut destinations) =
            (Vec::from(std::mem::take(&mut self.blocks)), Vec::from(renumbered.clone()));
        for position in 0..blocks.len() {
            while let destination = destinations[position]
                && !destination.is_reserved_value()
                && destination.index() != position
            {
                blocks.swap(position, destination.index());
                destinations.swap(position, destination.index());
            }
        }
        let dropped = blocks.split_off(order.len());
        // A body is kept for long, so spare capacity is given back. Moving to a new vector does that, where `shrink_to_fit` might not.
        if blocks.capacity() > blocks.len() + blocks.len() / 4 {
            blocks = blocks.split_off(0);
        }
        let edges = blocks.iter_mut().flat_map(|block| &mut block.exit.edges);
        edges.for_each(|edge| edge.target = renumbered[edge.target]);
        self.blocks = blocks.into();
        dropped
    }
}
