//! Flattens very deep loop nests on the host.
//!
//! LLVM's loop analyses take time that is quadratic in the depth of a nest, also in its back end, where they cannot be turned
//! off. The outer loops of a deep nest therefore become one loop around a `switch`, which picks the header to continue at.
//! The switch bypasses the definitions that dominated each header, so values pass between blocks through stack slots.
//!
//! ```text
//! outer:  …                      dispatch(%to):  switch %to, start [1: outer, 2: inner]
//! inner:  …                =>    outer:  …
//!         br %c, inner, outer    inner:  …
//!                                        br %c, dispatch(2), dispatch(1)
//! ```

use super::Unit;
use super::build::Builder;
use crate::reserved::calls_returning_twice;
use irc_analysis::Loops;
use irc_ir::{Block, Body, Cfg, Dominators, Edge, EdgeRef, Exit, OrderedMap, SideTables, Type, Value};

/// A function is flattened if its loops nest deeper than this.
const DEEPEST_NEST: usize = 100;
/// So many levels of the innermost loops, where the time is spent, stay as they are.
const LEVELS_KEPT: usize = 8;

pub(super) fn flatten(unit: &mut Unit) {
    for id in unit.functions.clone().into_keys().filter(|_| unit.target.is_host()).collect::<Vec<_>>() {
        let body = &unit.module.functions[id].body;
        let outer = if body.blocks.len() > DEEPEST_NEST { outer_loops(body) } else { Vec::new() };
        // After a `longjmp`, a slot would hold a later value than the one that `setjmp` saw.
        if !outer.is_empty() && !calls_returning_twice(&unit.module, body) {
            unit.edit(id, |_, b| dispatch_to(b, outer));
        }
    }
}

/// The header and the back edges of each loop that is to be flattened.
fn outer_loops(body: &Body) -> Vec<(Block, Vec<EdgeRef>)> {
    let cfg = Cfg::new(body);
    let loops = Loops::new(body, &cfg, &Dominators::new(body, &cfg)).loops;
    let mut heights = loops.table(1);
    for (id, inner) in loops.iter() {
        if let Some(parent) = inner.parent {
            heights[parent] = heights[parent].max(heights[id] + 1);
        }
    }
    let is_deep = heights.values().any(|&height| height > DEEPEST_NEST);
    let outer = loops.iter().filter(|&(id, _)| is_deep && heights[id] > LEVELS_KEPT);
    outer.map(|(_, it)| (it.header, it.back_edges.clone())).collect()
}

fn dispatch_to(b: &mut Builder, loops: Vec<(Block, Vec<EdgeRef>)>) {
    let (homes, mut slots) = (b.body.homes(), OrderedMap::default());
    let mut shared = Vec::new();
    b.body.for_each_use(|block, value| {
        shared.extend((homes[value] != block && homes[value] != Block::ENTRY).then_some(value))
    });
    for value in shared {
        slots.entry(value).or_insert_with(|| b.slot(b.ty(value)));
    }
    b.demote(&slots);

    // The entry block keeps its instructions, so that its values still dominate every use.
    let ((dispatch, target), start, zero) = (b.block_with([Type::I64]), b.new_block(), b.int(0));
    b.body[start].exit = std::mem::take(&mut b.body[Block::ENTRY].exit);
    b.block = Block::ENTRY;
    b.jump(dispatch, &[zero]);

    let mut cases = Vec::new();
    for (number, (header, back_edges)) in (1..).zip(loops) {
        let types: Vec<Type> = b.body[header].params.iter().map(|&param| b.ty(param)).collect();
        let arguments: Vec<Value> = types.iter().map(|&ty| b.slot(ty)).collect();
        for edge in back_edges {
            b.block = b.new_block();
            let old = std::mem::replace(b.body.edge_mut(edge), b.block.into());
            arguments.iter().zip(old.args).for_each(|(&slot, arg)| b.store(slot, arg));
            let number = b.int(number);
            b.jump(dispatch, &[number]);
        }
        b.block = b.new_block();
        let args: Vec<Value> = types.iter().zip(arguments).map(|(&ty, slot)| b.load(ty, slot)).collect();
        b.jump(header, &args);
        cases.push((i128::from(number), Edge::from(b.block)));
    }
    b.body[dispatch].exit = Exit::switch(target[0], start.into(), cases, b.loc);
}
