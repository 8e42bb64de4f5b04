//! Values that grow by a constant from each thread to the next.

use super::Uniformity;
use crate::{Facts, Range};
use irc_ir::{Block, Body, Flags, Math, Op, Type, Value};

/// How a value differs among the threads of a group.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Variation {
    /// Thread `k` has `first + k × stride`, in arithmetic that wraps around. With a stride of zero it is uniform.
    Strided {
        /// In bytes, for an address.
        stride: i64,
        /// How many of the lowest bits of `first` are known to be zero.
        zeros: u32,
    },
    /// In no known way.
    Varying,
}

impl Variation {
    /// The same in every thread.
    pub const UNIFORM: Variation = Variation::Strided { stride: 0, zeros: 0 };

    /// Whether it is the same in every thread.
    pub fn is_uniform(self) -> bool {
        self.stride() == Some(0)
    }

    /// The difference between neighbouring threads, if that is constant.
    pub fn stride(self) -> Option<i64> {
        self.parts().map(|(stride, _)| stride)
    }

    /// Uniform, or else varying.
    pub fn uniform_if(is_uniform: bool) -> Self {
        if is_uniform { Self::UNIFORM } else { Self::Varying }
    }

    fn parts(self) -> Option<(i64, u32)> {
        if let Variation::Strided { stride, zeros } = self { Some((stride, zeros)) } else { None }
    }

    pub(super) fn of_constant(body: &Body, value: Value) -> Self {
        Variation::Strided { stride: 0, zeros: body.as_bits(value).map_or(0, u64::trailing_zeros) }
    }

    /// What holds of a value that may be either.
    pub(super) fn meet(self, other: Self) -> Self {
        match (self.parts(), other.parts()) {
            (Some(a), Some(b)) if a.0 == b.0 => Variation::Strided { stride: a.0, zeros: a.1.min(b.1) },
            _ => Variation::Varying,
        }
    }
}

/// Why extending a narrow strided integer gives a strided one, which decides how to compute its first lane. That lane
/// may be inactive, so its narrow value may have wrapped around although those of the active lanes have not.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extension {
    /// The first lane's value can be extended with this instruction.
    Direct(Math),
    /// The value is a sum, a difference or a multiple that does not wrap around. Its operands are extended with this
    /// instruction, and it is computed again from them.
    OfOperands(Math),
}

impl Uniformity<'_> {
    /// The variation of arithmetic or of an address, where it says more than whether the operands are all uniform.
    pub(super) fn strided(&self, value: Value, block: Block) -> Option<Variation> {
        use Math::*;
        let (inst, types) = (&self.body[value], &self.module.types);
        let operand = |position: usize| self.at(*inst.args.get(position)?, block).parts();
        let constant =
            |position: usize| Some(self.body.ty(inst.args[position]).signed(self.body.as_bits(inst.args[position])?));
        let (a, a_zeros) = operand(0)?;
        // The lanes then differ only in their lowest bits, which count from zero.
        let width = self.group.lanes.filter(|lanes| a == 1 && a_zeros >= lanes.ilog2()).map(u32::ilog2);
        let is_coarse = |position: usize| {
            operand(position).zip(width).is_some_and(|((stride, zeros), width)| stride == 0 && zeros >= width)
        };
        let (stride, zeros) = match inst.op {
            Op::Copy | Op::Math(Trunc | Ptrcast) => (a, a_zeros),
            Op::Field(..) => (a, 0),
            Op::Offset(element) => (a.wrapping_add(operand(1)?.0.wrapping_mul(types.size(element) as i64)), 0),
            Op::Math(Add) => (a.wrapping_add(operand(1)?.0), a_zeros.min(operand(1)?.1)),
            Op::Math(Sub) => (a.wrapping_sub(operand(1)?.0), a_zeros.min(operand(1)?.1)),
            Op::Math(Mul) => {
                let (b, b_zeros) = operand(1)?;
                let scaled = |stride: i64, by: usize| {
                    if stride == 0 { Some(0) } else { Some(stride.wrapping_mul(constant(by)?)) }
                };
                (scaled(a, 1)?.wrapping_add(scaled(b, 0)?), a_zeros + b_zeros)
            }
            Op::Math(Shl) => {
                let count = constant(1)? as u32 & (inst.ty.bits() - 1);
                (a << count, a_zeros + count)
            }
            Op::Math(math @ (Sext | Zext)) => self.extension(inst.args[0], math, block).map(|_| (a, a_zeros))?,
            Op::Math(Select) if a == 0 => self.at(inst.args[1], block).meet(self.at(inst.args[2], block)).parts()?,
            Op::Math(Lshr | Ashr) if constant(1)? as u32 & (inst.ty.bits() - 1) >= width? => (0, 0),
            Op::Math(Udiv | Slt | Sge | Ult | Uge) if is_coarse(1) => (0, 0),
            Op::Math(And) if is_coarse(1) => (0, a_zeros),
            Op::Math(Or | Xor | Urem) if is_coarse(1) => (1, width?),
            Op::Math(And) if constant(1)?.trailing_ones() >= width? => (1, a_zeros),
            _ => return None,
        };
        let stride = if inst.ty.is_int() { inst.ty.signed(stride as u64) } else { stride };
        Some(Variation::Strided { stride, zeros: zeros.min(64) })
    }

    /// Whether the lanes of an integer ascend within one aligned power-of-two range, and so cross neither zero nor the
    /// sign bit.
    fn is_aligned_run(&self, value: Value, block: Block) -> bool {
        self.at(value, block).parts().zip(self.group.lanes).is_some_and(|((stride, zeros), lanes)| {
            let span = i128::from(stride) * i128::from(lanes - 1);
            span > 0 && span < 1 << zeros.min(self.body.ty(value).bits() - 1)
        })
    }

    /// Whether a strided integer is known not to wrap around between the first lane and the last, when it is read as signed or
    /// as unsigned. The first lane must be running in this block.
    pub fn never_wraps(&self, value: Value, block: Block, is_signed: bool) -> bool {
        let (Some(stride), Some(lanes)) = (self.at(value, block).stride(), self.group.lanes) else { return false };
        let (span, math) =
            (i128::from(stride) * i128::from(lanes - 1), if is_signed { Math::Sext } else { Math::Zext });
        let has_room = |facts: &Facts| holds_shifted(self.body.ty(value), math, facts.range(value, block), span);
        span == 0 || self.is_aligned_run(value, block) || self.group.facts.is_some_and(has_room)
    }

    /// How `sext` or `zext` of a value, in this block, is strided, if it is known to be.
    pub fn extension(&self, value: Value, math: Math, block: Block) -> Option<Extension> {
        self.extension_within(value, math, block, 8)
    }

    fn extension_within(&self, value: Value, math: Math, block: Block, depth: u32) -> Option<Extension> {
        let (inst, stride) = (&self.body[value], self.at(value, block).stride()?);
        if stride == 0 || self.is_aligned_run(value, block) {
            return Some(Extension::Direct(math));
        }
        let (ty, span) = (inst.ty, i128::from(stride) * i128::from(self.group.lanes? - 1));
        let range = self.group.facts.map(|facts| facts.range(value, block));
        let math = if range.is_some_and(|range| range.smin >= 0) { [math, Math::Sext] } else { [math; 2] };
        math.into_iter().find_map(|math| {
            // A running lane's value is in the range, and the first lane's is at most `span` before it.
            let fits = range.is_some_and(|range| holds_shifted(ty, math, range, -span));
            let is_exact = inst.flags.contains(if math == Math::Sext { Flags::NSW } else { Flags::NUW })
                && matches!(inst.op, Op::Math(Math::Add | Math::Sub | Math::Mul | Math::Shl))
                && depth > 0
                && i128::from(stride) == self.exact_stride(value, math, block)?;
            let extends = |&arg: &Value| self.extension_within(arg, math, block, depth - 1).is_some();
            match () {
                _ if fits => Some(Extension::Direct(math)),
                _ => (is_exact && inst.args.iter().all(extends)).then_some(Extension::OfOperands(math)),
            }
        })
    }

    /// The stride of arithmetic on extended operands. It equals the narrow stride only if that has not wrapped around.
    fn exact_stride(&self, value: Value, math: Math, block: Block) -> Option<i128> {
        let (operation, &[a, b]) = self.body.as_math(value)? else { return None };
        let stride = |arg: Value| self.at(arg, block).stride().map(i128::from);
        let number = |arg: Value| {
            let bits = self.body.as_bits(arg)?;
            Some(if math == Math::Sext { i128::from(self.body.ty(arg).signed(bits)) } else { bits.into() })
        };
        match operation {
            Math::Add => Some(stride(a)? + stride(b)?),
            Math::Sub => Some(stride(a)? - stride(b)?),
            Math::Mul => number(b).zip(stride(a)).or(number(a).zip(stride(b))).map(|(by, stride)| by * stride),
            _ => Some(stride(a)? << number(b).filter(|count| (0..self.body.ty(a).bits().into()).contains(count))?),
        }
    }
}

/// Whether a range still fits the type after `shift` is added to it. `math` is `sext` for a signed range, and `zext` otherwise.
fn holds_shifted(ty: Type, math: Math, range: Range, shift: i128) -> bool {
    let ends = match math {
        Math::Sext => [range.smin, range.smax].map(i128::from),
        _ => [range.umin, range.umax].map(i128::from),
    };
    ends.into_iter().all(|end| holds(ty, math, end + shift))
}

/// Whether the type has this number, as `sext` or as `zext` reads it.
fn holds(ty: Type, math: Math, number: i128) -> bool {
    let least = if math == Math::Sext { i128::from(ty.signed(ty.sign_bit())) } else { 0 };
    (least..=least + i128::from(ty.mask())).contains(&number)
}
