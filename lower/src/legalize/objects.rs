//! Gives each new object its memory: a stack slot if it does not escape, and else what `irc_alloc` returns.
//!
//! ```text
//! %o = new %x    =>    %p = call @irc_alloc(size, align)
//!                      %o = %p, as a reference
//!                      set %o, field, %x
//! ```

use super::Unit;
use super::build::Outcome;
use irc_analysis::local_objects;
use irc_ir::{Inst, Layout, Op, Type, Value};
use rustc_hash::FxHashSet;

pub(super) fn allocate(unit: &mut Unit) {
    for id in unit.functions_with(|_, inst| inst.op == Op::New) {
        let local: FxHashSet<Value> =
            local_objects(&unit.module.functions[id].body, &unit.split.proved).into_iter().collect();
        unit.edit(id, |unit, builder| {
            builder.rewrite(|builder, value| {
                let Inst { op: Op::New, ty, args, .. } = builder.body[value].clone() else { return Outcome::Keep };
                let Layout { size, align } = unit.module.types.contents(ty);
                let memory = if local.contains(&value) {
                    builder.aligned_slot(unit.bytes(size), align)
                } else {
                    // Two empty objects are still two.
                    let args = [builder.int(size.max(align.into())), builder.int(align.into())];
                    unit.call(builder, "irc_alloc", &args)
                };
                let types = &unit.module.types;
                if types
                    .fields(ty)
                    .iter()
                    .filter(|it| !types.has_padding(it.ty))
                    .map(|it| types.size(it.ty))
                    .sum::<u64>()
                    < size
                {
                    builder.clear(memory, size);
                }
                let object = builder.as_reference(memory, ty);
                (0..)
                    .zip(args)
                    .for_each(|(field, arg)| _ = builder.inst(Op::SetField(field), Type::VOID, &[object, arg]));
                Outcome::Replace(object)
            });
        });
    }
}
