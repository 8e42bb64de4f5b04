//! Labels that stay with their values and blocks while a body changes, so that two printings of it can be compared.

use super::labels::Labels;
use crate::{Arena, Block, Body, EntityRef, Module, Name, Op, Replacements, SideTables, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

type Table<K> = Arena<K, Option<Arc<str>>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Pinned {
    pub(super) values: Table<Value>,
    pub(super) blocks: Table<Block>,
    /// No number is given out twice, or it would seem to be one value.
    pub(super) next_number: u32,
    replaced: Vec<(Arc<str>, Value)>,
    /// The labels of values and of blocks that went with an earlier change. They are not given out again either.
    retired: Arc<[FxHashSet<Arc<str>>; 2]>,
    /// The labels that existed when labels were last given out. A new value with the name of one that has just gone
    /// takes over its label.
    last: Arc<[FxHashSet<Arc<str>>; 2]>,
}

impl Pinned {
    pub fn note(&mut self, replacements: &mut Replacements) {
        self.replaced.iter_mut().for_each(|(_, new)| *new = replacements.resolve(*new));
        for (old, label) in self.values.iter() {
            if let Some(label) = label.as_ref().filter(|_| replacements.contains(old)) {
                self.replaced.push((label.clone(), replacements.resolve(old)));
            }
        }
    }

    /// Follows a compaction, given the old block at each new position and the new number of each value that is left.
    pub fn renumber(&mut self, order: &[Block], renumbered: impl Fn(Value) -> Option<Value>, count: usize) {
        self.blocks = order.iter().map(|&old| self.blocks.get(old).cloned().flatten()).collect();
        let mut values: Table<Value> = (0..count).map(|_| None).collect();
        for (old, label) in self.values.iter() {
            renumbered(old).into_iter().for_each(|new| values[new].clone_from(label));
        }
        self.values = values;
        self.replaced.retain_mut(|(_, new)| renumbered(*new).map(|moved| *new = moved).is_some());
    }
}

/// Labels those of `present` that have none. `wanted` gives the label that one would like, with whether that is a name.
/// Returns all their labels.
fn fill<K: EntityRef>(
    table: &mut Table<K>,
    present: &[K],
    is_barred: impl Fn(K, &str) -> bool,
    mut wanted: impl FnMut(K, bool) -> (String, bool),
) -> FxHashSet<Arc<str>> {
    let mut taken: FxHashSet<Arc<str>> = present.iter().filter_map(|&key| table[key].clone()).collect();
    let mut suffixes: FxHashMap<String, u32> = FxHashMap::default();
    for &key in present {
        let mut is_retry = false;
        while table[key].is_none() {
            let (mut text, is_name) = wanted(key, is_retry);
            if is_name && is_retry {
                let suffix = suffixes.entry(text.clone()).or_default();
                *suffix += 1;
                text = format!("{text}.{suffix}");
            }
            table[key] =
                Some(Arc::from(text)).filter(|label: &Arc<str>| !is_barred(key, label) && taken.insert(label.clone()));
            is_retry = true;
        }
    }
    taken
}

impl Body {
    /// Gives a lasting label to each value and block that has none. Call it again before each printing.
    pub fn pin_labels(&mut self, module: &Module) {
        let old = self.pinned.take();
        let (is_first, mut pinned, plain) = (old.is_none(), old.unwrap_or_default(), Labels::new(module, self));
        pinned.values.grow(self.values.len(), None);
        pinned.blocks.grow(self.blocks.len(), None);
        let mut next = pinned.next_number.max(plain.next_number);
        let mut fresh = |prefix: &str| (format!("{prefix}{}", (next, next += 1).0), false);
        let placed = self.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts)).copied();
        let values: Vec<Value> = placed.filter(|&value| self.ty(value).is_value()).collect();
        let successors: FxHashMap<&str, Value> = pinned.replaced.iter().map(|(old, new)| (&**old, *new)).collect();
        let is_barred = |value: Value, label: &str| {
            let is_succeeded = successors.get(label).is_some_and(|&new| new != value);
            pinned.retired[0].contains(label) || (is_succeeded && self[value].op != Op::Param)
        };
        let values = fill(&mut pinned.values, &values, is_barred, |value, is_retry| {
            match (plain.stem_of_value(value), self.name(value)) {
                _ if is_first => (plain.value_text(value), false),
                (Name::NONE, name) if name.number().is_none() || is_retry => fresh("%"),
                (stem, name) => (format!("%{}", module.names.text(name)), stem != Name::NONE),
            }
        });
        let is_barred = |_, label: &str| pinned.retired[1].contains(label);
        let blocks =
            fill(&mut pinned.blocks, &self.blocks.keys().collect::<Vec<_>>(), is_barred, |block, _| {
                match plain.stem_of_block(block) {
                    _ if is_first => (plain.block_text(block), false),
                    Name::NONE => fresh("b"),
                    stem => (module.names[stem].into(), true),
                }
            });
        let now = [values, blocks];
        for (side, (last, now)) in pinned.last.iter().zip(&now).enumerate() {
            Arc::make_mut(&mut pinned.retired)[side].extend(last.difference(now).cloned());
        }
        (pinned.next_number, pinned.last) = (next, Arc::new(now));
        self.pinned = Some(pinned);
    }

    /// Goes back to labels that follow from the names alone.
    pub fn unpin_labels(&mut self) {
        self.pinned = None;
    }

    /// The label that [`Body::pin_labels`] gave a value, with its `%`.
    pub fn label(&self, value: Value) -> Option<&Arc<str>> {
        self.pinned.as_ref()?.values.get(value)?.as_ref()
    }

    /// The same for a block.
    pub fn block_label(&self, block: Block) -> Option<&Arc<str>> {
        self.pinned.as_ref()?.blocks.get(block)?.as_ref()
    }

    /// Whether each value and block has a pinned label. If only some have, the others' labels could collide with theirs.
    pub(super) fn is_fully_pinned(&self) -> bool {
        let mut placed = self.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts));
        self.blocks.keys().all(|block| self.block_label(block).is_some())
            && placed.all(|&value| !self.ty(value).is_value() || self.label(value).is_some())
    }

    /// Gives the label of `old`, if it has one, to the instruction that takes its place, if that has none.
    pub fn share_label(&mut self, old: Value, new: Value) {
        let is_wanted = self.pinned.is_some() && self.label(new).is_none() && !self[new].op.is_constant();
        if let Some(pinned) = self.pinned.as_mut().filter(|_| is_wanted) {
            pinned.values.grow(self.values.len(), None);
            pinned.values[new] = pinned.values[old].clone();
        }
    }

    /// The labels of the values that [`Body::apply`] has replaced since this was last called, each with its successor.
    pub fn take_replaced(&mut self) -> Vec<(Arc<str>, Value)> {
        self.pinned.as_mut().map(|pinned| std::mem::take(&mut pinned.replaced)).unwrap_or_default()
    }
}
