//! Whether an instruction may be removed, or run where it would not have run.

use crate::protocol::Context;
use irc_ir::{Behaviour, Body, Flags, Inst, Math, Op, Value};

/// Whether a division or the indexing of an array plainly cannot fail, wherever it stands.
fn cannot_fail(context: &Context, body: &Body, inst: &Inst) -> bool {
    body.as_bits(inst.args[1]).is_some_and(|bits| match inst.op {
        Op::Math(math) => bits != 0 && (bits != inst.ty.mask() || matches!(math, Math::Udiv | Math::Urem)),
        _ => bits < context.module.types.member_count(body.ty(inst.args[0])),
    })
}

/// Whether an instruction may run where it would not have, once it has lost its [`Flags::ASSUMPTIONS`].
pub(crate) fn is_speculatable(context: &Context, body: &Body, value: Value) -> bool {
    let inst = &body[value];
    match inst.op {
        Op::Call(callee) => context.summaries[callee].speculatable,
        Op::Thread(..) => true,
        op => op.is_pure() || (op.is_checked() && cannot_fail(context, body, inst)),
    }
}

/// Whether the instruction after this one is certain to run.
pub(crate) fn always_continues(context: &Context, body: &Body, value: Value) -> bool {
    use Behaviour::*;
    let inst = &body[value];
    match inst.op.row().behaviour {
        Pure | Allocates | Atomic | Prints | Queries => true,
        Checked(_) => inst.flags.contains(Flags::UNCHECKED) || cannot_fail(context, body, inst),
        Accesses => !inst.is_volatile(),
        Calls => {
            matches!(inst.op, Op::Call(to) if context.summaries[to].always_returns() && !context.summaries[to].convergent)
        }
        Leaf | Synchronizes | Exchanges | Opaque => false,
    }
}

/// Whether an instruction can go when nothing uses its result.
#[inline]
pub(crate) fn is_removable(context: &Context, body: &Body, value: Value) -> bool {
    match body[value].op {
        Op::Store => false,
        Op::Call(callee) => context.summaries[callee].is_removable(),
        op => match op.row().behaviour {
            Behaviour::Pure => true,
            Behaviour::Atomic | Behaviour::Prints => false,
            _ => !op.row().writes() && always_continues(context, body, value),
        },
    }
}
