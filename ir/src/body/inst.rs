//! Values, and the instructions that define them.

use crate::{Flags, Loc, Op, Type, handle};
use smallvec::SmallVec;

handle! {
    /// A parameter, a constant, or an instruction together with its result.
    pub Value
}

handle! {
    /// Instructions that run in order, with parameters in place of phis, and one exit.
    pub Block
}

impl Block {
    /// The first block, whose parameters are the function's.
    pub const ENTRY: Block = Block(0);
}

/// A list of values that needs no allocation while it is short.
pub type Operands = SmallVec<[Value; 4]>;

/// Copies a list that is usually short. `SmallVec`'s own ways go element by element or call `memcpy`, and both are slow for so few.
#[inline(always)]
pub fn copy_short<T: Copy>(items: &[T]) -> SmallVec<[T; 4]> {
    match *items {
        [] => SmallVec::new(),
        [first, ..] if items.len() <= 4 => {
            let at = |position: usize| items[position.min(items.len() - 1)];
            SmallVec::from_buf_and_len([first, at(1), at(2), at(3)], items.len())
        }
        _ => SmallVec::from_slice(items),
    }
}

/// Whether `test` holds for any operand. It does not short-circuit, and if there is only one operand, it tests that twice.
///
/// Most instructions have one operand or two. A loop would have to branch on which, and the processor cannot predict that.
#[inline(always)]
pub fn any_operand(operands: &[Value], mut test: impl FnMut(Value) -> bool) -> bool {
    let (Some(&first), Some(&last)) = (operands.first(), operands.last()) else { return false };
    let found = test(first) | test(last);
    if operands.len() <= 2 {
        return found;
    }
    operands[1..operands.len() - 1].iter().fold(found, |found, &operand| found | test(operand))
}

/// The definition of a [`Value`].
#[derive(PartialEq, Hash, Debug)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Its modifiers, a subset of [`Op::allowed_flags`].
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    /// Where the source has it.
    pub loc: Loc,
    /// The operands, in the order that [`Op`] gives.
    pub args: Operands,
}

impl Clone for Inst {
    #[inline]
    fn clone(&self) -> Self {
        Self { args: copy_short(&self.args), ..*self }
    }
}

impl Inst {
    /// An instruction with no flags.
    #[inline]
    pub fn new(op: Op, ty: Type, args: &[Value], loc: Loc) -> Self {
        Self { op, flags: Flags::empty(), ty, loc, args: copy_short(args) }
    }

    /// Replaces its flags.
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// Whether it is an access that counts as an effect.
    pub fn is_volatile(&self) -> bool {
        self.flags.contains(Flags::VOLATILE)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_instruction_stays_small() {
        assert_eq!(size_of::<super::Op>(), 12);
        assert_eq!(size_of::<super::Inst>(), 48);
    }
}
