//! Carries flags over to the instruction that replaces another. A flag is a fact about the operands at one place, so
//! the e-graph leaves them out, and only what plainly follows is kept.

use irc_ir::{Body, Flags, Math, Op, Value};

/// The flags that hold for `new`, which has the value of `old` and stands where that did.
pub(super) fn carried(body: &Body, old: Value, new: Value) -> Flags {
    let (before, after) = (&body[old], &body[new]);
    let (ty, flags) = (before.ty, before.flags & Flags::ASSUMPTIONS);
    let constant = |inst: &irc_ir::Inst| inst.args.get(1).and_then(|&arg| body.as_bits(arg));
    if flags.is_empty() || after.args.is_empty() {
        return Flags::empty();
    }
    let is_same_base = before.args[0] == after.args[0];
    let inner = Some(&body[before.args[0]]).filter(|inner| inner.args.first() == Some(&after.args[0]));
    match (before.op, after.op) {
        (Op::Offset(_) | Op::Field(..), Op::Offset(_) | Op::Field(..)) if is_same_base => flags & Flags::INBOUNDS,
        (Op::Offset(_), Op::Offset(_)) => inner
            .filter(|inner| matches!(inner.op, Op::Offset(_)))
            .map_or(Flags::empty(), |inner| flags & inner.flags & Flags::INBOUNDS),
        (Op::Math(from), Op::Math(to)) => match (from, to, constant(before), constant(after)) {
            (Math::Sub, Math::Add, Some(bits), Some(_)) if is_same_base && bits != ty.sign_bit() => flags & Flags::NSW,
            (Math::Mul, Math::Shl, Some(bits), Some(count))
                if is_same_base && Some(bits) == 1u64.checked_shl(count as u32) =>
            {
                if bits == ty.sign_bit() {
                    flags & Flags::NUW
                } else {
                    flags
                }
            }
            (Math::Add, Math::Shl, None, Some(1)) if is_same_base && before.args[1] == before.args[0] => flags,
            (Math::Add | Math::Sub, Math::Add, Some(second), Some(sum)) if let Some(inner) = inner => {
                let signed = |bits: u64| i128::from(ty.signed(bits));
                let second = if from == Math::Add { signed(second) } else { -signed(second) };
                let is_exact = inner.op == Op::Math(Math::Add)
                    && constant(inner).is_some_and(|first| signed(first) + second == signed(sum));
                if is_exact { flags & inner.flags & Flags::NSW } else { Flags::empty() }
            }
            (Math::Sdiv, Math::Udiv, ..) | (Math::Ashr, Math::Lshr, ..) if before.args == after.args => {
                flags & Flags::UNCHECKED
            }
            _ => Flags::empty(),
        },
        _ => Flags::empty(),
    }
}
