//! Promotion of memory to registers (mem2reg), with scalar replacement of aggregates (SROA).
//!
//! A stack slot or an object whose address does not escape becomes SSA values, with block parameters where its values
//! meet. Copies of a small aggregate are first split into copies of its scalars. The algorithm is in [`crate::edit`],
//! because other passes use it to repair SSA form.
//!
//! ```text
//! %p = alloca i64
//! store %p, %x        =>   ret %x
//! %v = load %p
//! ret %v
//! ```

use crate::analyses::Analyses;
use crate::edit::{Emitter, promote_and_split_slots};
use crate::protocol::{FunctionContext, FunctionUnit};
use irc_ir::{AtomicKind, Behaviour, Body, Math, Op, Ordering, Replacements, SideTables, Type, Value};

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    body.values.values().any(|inst| matches!(inst.op, Op::Alloca(..) | Op::New))
        && expand_private_atomics(cx, body, analyses) | promote_and_split_slots(&cx.module, body, analyses)
}

/// Turns atomics on a stack slot that no other thread can reach into plain accesses. Returns whether there were any.
///
/// Plain accesses let the slot be promoted, and a GPU has no atomics for a thread's own memory.
fn expand_private_atomics(cx: &FunctionContext, body: &mut Body, analyses: &Analyses) -> bool {
    let is_atomic = |value: &Value| body[*value].op.row().behaviour == Behaviour::Atomic;
    if !body.values.values().any(|inst| inst.op.ordering().is_some()) {
        return false;
    }
    let aliasing = cx.aliasing(body, &analyses.cfg(body).order);
    let mut is_private = body.values.table(false);
    for value in body.insts().filter(is_atomic) {
        is_private[value] = aliasing.private_root(body[value].args[0]).is_some();
    }
    let mut replacements = Replacements::default();
    for block in body.blocks.keys() {
        let mut out = Vec::new();
        for value in std::mem::take(&mut body[block].insts) {
            let inst = body[value].clone();
            let Some((ordering, scope)) = inst.op.ordering().filter(|_| is_private[value]) else {
                out.push(value);
                continue;
            };
            let mut emitter = Emitter { body, module: &cx.module, out: &mut out, loc: inst.loc };
            // Programs use a sequentially consistent atomic on a dummy variable as a fence.
            if ordering == Ordering::Sequential {
                emitter.inst(Op::Fence(ordering, scope), Type::VOID, &[]);
            }
            let Op::Atomic(atomic) = inst.op else {
                body[value].op = if inst.ty.is_value() { Op::Load } else { Op::Store };
                out.push(value);
                continue;
            };
            let (old, operand) = (emitter.inst(Op::Load, inst.ty, &inst.args[..1]), inst.args[inst.args.len() - 1]);
            let new = match atomic.kind.combiner(inst.ty) {
                Some(math) => emitter.math(math, inst.ty, &[old, operand]),
                None if atomic.kind == AtomicKind::Exchange => operand,
                None => {
                    let expected = emitter.math(Math::Eq, Type::BOOL, &[old, inst.args[1]]);
                    emitter.math(Math::Select, inst.ty, &[expected, operand, old])
                }
            };
            emitter.inst(Op::Store, Type::VOID, &[inst.args[0], new]);
            replacements.insert(value, old);
        }
        body[block].insts = out;
    }
    body.apply(replacements);
    is_private.values().any(|&is_private| is_private)
}
