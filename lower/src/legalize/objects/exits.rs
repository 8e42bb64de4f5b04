//! What a function gives back when it returns or throws: its frame, and the memory of its large local objects.

use crate::legalize::Unit;
use crate::legalize::build::Builder;
use irc_ir::{Body, ExitKind, Op, Symbol, Type, Value};

pub(super) const ALLOCATE_ONCE: &str = "irc.alloc_once";
pub(super) const PUSH_FRAME: &str = "irc.push_frame";

fn calls_of(unit: &Unit, body: &Body, name: &str) -> Vec<Value> {
    let Some(Symbol::Function(callee)) = unit.linked(name) else { return Vec::new() };
    body.insts().filter(|&value| body[value].op == Op::Call(callee)).collect()
}

/// The slots in which a function holds memory that it must free, or null. They are cleared when it is called.
pub(in crate::legalize) fn owners(unit: &Unit, body: &Body) -> Vec<Value> {
    calls_of(unit, body, ALLOCATE_ONCE).into_iter().map(|call| body[call].args[0]).collect()
}

pub(in crate::legalize) fn free_at_exits(unit: &mut Unit, b: &mut Builder, wanted: impl Fn(&ExitKind) -> bool) {
    let (owners, frames) = (owners(unit, &b.body), calls_of(unit, &b.body, PUSH_FRAME));
    for block in b.body.blocks.keys().filter(|_| !owners.is_empty() || !frames.is_empty()) {
        if wanted(&b.body[block].exit.kind) {
            (b.block, b.loc) = (block, b.body[block].exit.loc);
            for &owner in &owners {
                let memory = b.load(Type::PTR, owner);
                unit.call(b, "free", &[memory]);
            }
            frames.iter().for_each(|&frame| _ = unit.call(b, "irc.pop_frame", &[frame]));
        }
    }
}
