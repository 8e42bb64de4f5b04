//! Edits that sweep over a whole body: replacing values, removing code, and compaction.

use super::{Block, BlockData, Body, Edge, Inst, Replacements, Value};
use crate::{Arena, Cfg, EntityRef, SideTables};
use cranelift_entity::packed_option::ReservedValue;

/// Returns whether any has changed.
#[inline]
fn map_all(values: &mut [Value], mut map: impl FnMut(Value) -> Value) -> bool {
    values.iter_mut().fold(false, |changed, value| {
        let new = map(*value);
        changed | (std::mem::replace(value, new) != new)
    })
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
    pub fn apply(&mut self, mut replacements: Replacements) {
        if !replacements.is_empty() {
            self.pinned.iter_mut().for_each(|pinned| pinned.note(&mut replacements));
            for block in self.blocks.values_mut() {
                block.insts.retain(|&inst| {
                    if map_all(&mut self.values[inst].args, |arg| replacements.resolve(arg)) {
                        self.settled.remove(inst);
                    }
                    !replacements.contains(inst)
                });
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
            !again
        });
        if !replacements.is_empty() {
            self.retain_params(|param| !replacements.contains(param));
            self.apply(replacements);
        }
        is_settled
    }

    /// Keeps just these blocks, numbered in this order. Returns the old ones, of which those that were kept are empty.
    pub fn keep_blocks(&mut self, order: &[Block]) -> Arena<Block, BlockData> {
        let mut old = std::mem::take(&mut self.blocks);
        let mut renumbered = old.table(Block::ENTRY);
        order.iter().enumerate().for_each(|(position, &block)| renumbered[block] = Block::new(position));
        self.blocks = order.iter().map(|&block| std::mem::take(&mut old[block])).collect();
        let edges = self.blocks.values_mut().flat_map(|block| &mut block.exit.edges);
        edges.for_each(|edge| edge.target = renumbered[edge.target]);
        old
    }

    /// Drops unreachable blocks and unplaced values, and renumbers the rest in reverse postorder.
    pub fn compact(&mut self) {
        self.compact_in(&Cfg::reverse_postorder(self));
    }

    /// Like [`Body::compact`], for a caller that has the reverse postorder already.
    pub fn compact_in(&mut self, order: &[Block]) {
        if !order.iter().copied().eq(self.blocks.keys()) {
            self.keep_blocks(order);
        }
        let absent = Value::reserved_value();
        let mut new_value = self.values.table(absent);
        let size = self.values.len();
        let mut old_values = std::mem::replace(&mut self.values, Arena::with_capacity(size));
        let old_names = std::mem::replace(&mut self.names, Arena::with_capacity(size));
        let mut blocks = std::mem::take(&mut self.blocks);
        self.constants.clear();
        for data in blocks.values_mut() {
            for list in [data.params.as_mut_slice(), data.insts.as_mut_slice()] {
                for value in list {
                    let mut args = std::mem::take(&mut old_values[*value].args);
                    args.iter_mut().for_each(|arg| *arg = self.carry_operand(&old_values, &mut new_value, *arg));
                    new_value[*value] = self.add(Inst { args, ..old_values[*value] }, old_names[*value]);
                    *value = new_value[*value];
                }
            }
            data.exit.map_uses(|value| self.carry_operand(&old_values, &mut new_value, value));
        }
        self.blocks = blocks;
        self.settled = self.settled.renumbered(new_value.values().as_slice(), self.values.len());
        if let Some(pinned) = &mut self.pinned {
            pinned.renumber(order, |old| Some(new_value[old]).filter(|&new| new != absent), self.values.len());
        }
    }

    /// A definition dominates its uses, so an operand that has not been seen yet is a constant.
    #[inline(always)]
    fn carry_operand(&mut self, old: &Arena<Value, Inst>, new_value: &mut Arena<Value, Value>, value: Value) -> Value {
        if new_value[value].is_reserved_value() {
            new_value[value] = self.carry_constant(value, &old[value]);
        }
        new_value[value]
    }

    /// This is kept out of line, so that the common case stays small enough to inline.
    #[inline(never)]
    fn carry_constant(&mut self, value: Value, old: &Inst) -> Value {
        assert!(old.op.is_constant(), "{value:?} = {:?} is used where it is not defined", old.op);
        self.intern(old.op, old.ty)
    }
}
