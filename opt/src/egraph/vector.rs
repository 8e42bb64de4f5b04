//! The values of vector instructions on constants.

use super::class::Class;
use irc_ir::{Constant, Image, Op, Type};
use std::sync::Arc;

fn lane_size(ty: Type) -> u64 {
    ty.lane().bits().div_ceil(8).into()
}

/// The bits of each lane of a constant vector of numbers or `bool`s.
pub(super) fn lanes(ty: Type, constant: &Constant) -> Option<Vec<u64>> {
    let Constant::Aggregate(image) = constant else { return None };
    let lane = |lane: u64| match image.scalar(lane * lane_size(ty), lane_size(ty))? {
        Constant::Bits(bits) => Some(if ty.lane() == Type::BOOL { (bits != 0).into() } else { bits }),
        _ => None,
    };
    (ty.is_vector() && ty.lane() != Type::PTR).then(|| (0..ty.lanes().into()).map(lane).collect())?
}

pub(super) fn fold(op: Op, ty: Type, args: &[&Class]) -> Option<Constant> {
    let operand = |position: usize| lanes(args[position].ty, args[position].constant.as_ref()?);
    let result: Vec<u64> = match op {
        _ if ty.lane() == Type::PTR => return None,
        Op::Splat => vec![args[0].bits()?; ty.lanes() as usize],
        Op::Permute => {
            let source = operand(0)?;
            operand(1)?.into_iter().map(|index| source[index as usize % source.len()]).collect()
        }
        Op::Reduce(reduction) => {
            let (source, combine) = (operand(0)?, |a, &b| reduction.math().apply(ty, ty, [a, b, 0]));
            return source[1..].iter().try_fold(source[0], combine).map(Constant::Bits);
        }
        _ => {
            let (math, operands) = (op.math()?, (0..args.len()).map(operand).collect::<Option<Vec<_>>>()?);
            let bits = |lane: usize| std::array::from_fn(|at| operands.get(at).map_or(0, |lanes| lanes[lane]));
            let apply = |lane| math.apply(args[0].ty.lane(), ty.lane(), bits(lane));
            (0..ty.lanes() as usize).map(apply).collect::<Option<_>>()?
        }
    };
    let mut image = Image::default();
    (0..).zip(result).for_each(|(lane, bits)| image.append(lane * lane_size(ty), &Constant::Bits(bits)));
    Some(Constant::Aggregate(Arc::new(image)))
}
