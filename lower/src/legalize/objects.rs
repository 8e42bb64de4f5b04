//! Allocates each `new` object: in a stack slot if it does not escape, and otherwise with `irc_alloc`. An object that
//! does not escape but is too large for the stack gets memory from the C library, which is freed when its function
//! returns.
//!
//! ```text
//! %o = new %x    =>    %p = call @irc_alloc(size, align)
//!                      %o = %p, as a reference
//!                      set %o, field, %x
//! ```

use super::Unit;
use super::build::{Builder, Outcome};
use crate::device::Needs;
use irc_analysis::local_objects;
use irc_ir::{Block, Body, ExitKind, FuncId, Inst, Layout, Name, Op, Symbol, Type, Types, Value};
use rustc_hash::FxHashSet;

/// The most stack that the objects of one host function may take, and the lower limit for a recursive function.
const MOST_BYTES: u64 = 16 << 10;
const MOST_BYTES_IN_RECURSION: u64 = 1 << 10;
const ALLOCATE: &str = "irc.alloc_once";

pub(super) fn allocate(unit: &mut Unit) {
    for id in unit.functions_with(|_, inst| inst.op == Op::New) {
        let local: FxHashSet<Value> =
            local_objects(&unit.module.functions[id].body, &unit.split.proved).into_iter().collect();
        unit.edit(id, |unit, builder| {
            let mut room = room_on_stack(unit, id);
            builder.split_entry();
            builder.rewrite(|builder, value| {
                let Inst { op: Op::New, ty, args, .. } = builder.body[value].clone() else { return Outcome::Keep };
                let Layout { size, align } = unit.module.types.contents(ty);
                // An empty object still takes memory, so that two of them have different addresses.
                let layout = [builder.int(size.max(align.into())), builder.int(align.into())];
                let memory = if !local.contains(&value) {
                    unit.call(builder, "irc_alloc", &layout)
                } else if let Some(left) = room.checked_sub(size) {
                    room = left;
                    builder.aligned_slot(unit.bytes(size), align)
                } else {
                    let owner = builder.variable(Block::ENTRY, Type::PTR, Name::NONE);
                    unit.call(builder, ALLOCATE, &[owner, layout[0], layout[1]])
                };
                Outcome::Replace(initialize(builder, &unit.module.types, memory, ty, &args))
            });
            free_at_exits(unit, builder, |exit| matches!(exit, ExitKind::Return | ExitKind::Throw(_)));
        });
    }
}

fn room_on_stack(unit: &Unit, id: FuncId) -> u64 {
    // A throw abandons the threads that wait at a barrier or share its vector, so such threads could not free their
    // memory.
    let may_be_abandoned = unit.module.functions[id].kernel || unit.needs(id).contains(Needs::WAITS);
    match unit.target.is_host() && !may_be_abandoned {
        true if unit.split.graph.is_recursive(id) => MOST_BYTES_IN_RECURSION,
        true => MOST_BYTES,
        false => u64::MAX,
    }
}

fn initialize(builder: &mut Builder, types: &Types, memory: Value, ty: Type, fields: &[Value]) -> Value {
    let covered = types.fields(ty).iter().filter(|field| !types.has_padding(field.ty));
    if covered.map(|field| types.size(field.ty)).sum::<u64>() < types.contents(ty).size {
        builder.clear(memory, types.contents(ty).size);
    }
    let object = builder.as_reference(memory, ty);
    for (field, &value) in (0..).zip(fields) {
        builder.inst(Op::SetField(field), Type::VOID, &[object, value]);
    }
    object
}

/// The slots in which a function holds memory that it must free, or null. They are cleared when it is called.
pub(super) fn owners(unit: &Unit, body: &Body) -> Vec<Value> {
    let Some(Symbol::Function(allocate)) = unit.linked(ALLOCATE) else { return Vec::new() };
    body.insts().filter(|&value| body[value].op == Op::Call(allocate)).map(|call| body[call].args[0]).collect()
}

pub(super) fn free_at_exits(unit: &mut Unit, builder: &mut Builder, wanted: impl Fn(&ExitKind) -> bool) {
    let owners = owners(unit, &builder.body);
    for block in builder.body.blocks.keys().filter(|_| !owners.is_empty()) {
        if wanted(&builder.body[block].exit.kind) {
            (builder.block, builder.loc) = (block, builder.body[block].exit.loc);
            for &owner in &owners {
                let memory = builder.load(Type::PTR, owner);
                unit.call(builder, "free", &[memory]);
            }
        }
    }
}
