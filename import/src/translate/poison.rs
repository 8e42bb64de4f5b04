//! Drops the flags whose violation LLVM tolerates but irc does not.
//!
//! In LLVM a broken flag gives poison, which is harmless until it is used. So an optimizer computes `add nsw` ahead of the
//! test that rules out overflow, and clang's `ffs` counts the zeros of 0 and then selects the other arm. In irc a broken
//! flag is undefined at once. A flag therefore stays only where the poison would be certain to matter: it would be branched
//! on, be part of an address, or leave as a stored value, an argument or a result, before the block ends or calls anything.

use irc_ir::{Arena, Behaviour, Body, Flags, Math, Op, SideTables, Value};

/// `frozen` has the operands of `freeze`, whose users do not see their poison.
pub(super) fn drop_speculated_flags(body: &mut Body, frozen: &[Value]) {
    let mut is_frozen = body.values.table(false);
    frozen.iter().for_each(|&value| is_frozen[value] = true);
    // A run is a sequence of instructions of which all run if the first does.
    let (mut demanded_in, mut run): (Arena<Value, u32>, u32) = (body.values.table(0), 0);
    for block in body.blocks.keys() {
        run += 1;
        body[block].exit.operand.into_iter().for_each(|value| demanded_in[value] = run);
        for position in (0..body[block].insts.len()).rev() {
            let value = body[block].insts[position];
            let inst = &body[value];
            // One lane may be poison while the others are used.
            let is_demanded = demanded_in[value] == run && !is_frozen[value] && !inst.ty.is_vector();
            let demands = match (inst.op, inst.op.row().behaviour) {
                (Op::Math(Math::Select), _) => &inst.args[..usize::from(is_demanded)],
                (Op::Math(_) | Op::Offset(_) | Op::Field(..), _) if is_demanded => &inst.args[..],
                (_, Behaviour::Pure | Behaviour::Checked(_) | Behaviour::Allocates) => &[],
                (_, Behaviour::Accesses | Behaviour::Atomic) => &inst.args[..],
                _ => {
                    run += 1;
                    // A call that takes a float may stand for an intrinsic, which LLVM speculates.
                    if inst.args.iter().any(|&arg| body.ty(arg).is_float()) { &[] } else { &inst.args[..] }
                }
            };
            demands.iter().for_each(|&arg| demanded_in[arg] = run);
            if !is_demanded {
                // A division by zero is undefined at once in LLVM too.
                let kept = if inst.op.is_checked() { Flags::UNCHECKED } else { Flags::empty() };
                body[value].flags -= Flags::ASSUMPTIONS - kept;
            }
        }
    }
}
