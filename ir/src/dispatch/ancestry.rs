//! Constant-time answers about the tree of tables, so that a long chain of them does not slow each look-up.

use super::Layer;
use crate::{Arena, Module, SideTables, TableId};
use std::ops::Range;

pub struct Ancestry {
    /// Each table's depth, and the preorder numbers of itself and its descendants.
    nodes: Arena<TableId, (u32, Range<u32>)>,
}

impl Ancestry {
    pub fn new(source: &Module) -> Self {
        let (mut children, mut pending) = (source.tables.table(Vec::new()), Vec::new());
        for (id, table) in source.tables.iter() {
            match table.parent {
                Some(parent) => children[parent].push(id),
                None => pending.push((id, 1)),
            }
        }
        let (mut nodes, mut preorder) = (source.tables.table((0, 0..0)), Vec::new());
        while let Some((id, depth)) = pending.pop() {
            let number = preorder.len() as u32;
            nodes[id] = (depth, number..number + 1);
            preorder.push(id);
            pending.extend(children[id].iter().map(|&child| (child, depth + 1)));
        }
        for (id, parent) in preorder.into_iter().rev().filter_map(|id| Some((id, source.tables[id].parent?))) {
            nodes[parent].1.end = nodes[parent].1.end.max(nodes[id].1.end);
        }
        Self { nodes }
    }

    /// How many tables lie between the base table and this one, which is included.
    pub fn depth(&self, layer: Layer) -> u32 {
        layer.map_or(0, |table| self.nodes[table].0)
    }

    /// Whether a look-up that starts in `top` can come to `layer`.
    pub fn leads_to(&self, top: Layer, layer: Layer) -> bool {
        layer.is_none_or(|layer| top.is_some_and(|top| self.nodes[layer].1.contains(&self.nodes[top].1.start)))
    }
}
