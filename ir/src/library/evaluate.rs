//! Runs the IR of a library function on constants. Folding and the interpreter so get their bits from the code that targets run.

use super::body;
use crate::{Block, Body, EntityRef, ExitKind, Keyword, Math, Op, Type};
use smallvec::SmallVec;
use std::sync::OnceLock;

/// A scalar body, with the value of each constant.
struct Program {
    body: Body,
    initial: Vec<u64>,
}

/// The function's result for arguments of the type `ty`, which is `f32` or `f64`.
#[inline(never)]
pub(crate) fn evaluate(math: Math, ty: Type, args: [u64; 3]) -> u64 {
    static PROGRAMS: [[OnceLock<Program>; 2]; Math::ALL.len()] = [const { [const { OnceLock::new() }; 2] }; _];
    let Program { body, initial } = PROGRAMS[math as usize][usize::from(ty == Type::F64)].get_or_init(|| {
        let body = body(math, ty, |_| false);
        Program { initial: body.values.keys().map(|value| body.as_bits(value).unwrap_or(0)).collect(), body }
    });
    let (mut values, mut block) = (initial.clone(), Block::ENTRY);
    let mut incoming = SmallVec::<[u64; 4]>::from_slice(&args);
    loop {
        body[block].params.iter().zip(&incoming).for_each(|(param, &bits)| values[param.index()] = bits);
        for &value in &body[block].insts {
            let inst = &body[value];
            let operands = std::array::from_fn(|at| inst.args.get(at).map_or(0, |arg| values[arg.index()]));
            let Op::Math(math) = inst.op else { unreachable!("a scalar formula has only arithmetic") };
            values[value.index()] = math.apply(body.ty(inst.args[0]), inst.ty, operands).unwrap_or(0);
        }
        let exit = &body[block].exit;
        let operand = exit.operand.map_or(0, |operand| values[operand.index()]);
        if exit.kind == ExitKind::Return {
            return operand;
        }
        let edge = &exit.edges[exit.taken(Type::BOOL, operand)];
        (block, incoming) = (edge.target, edge.args.iter().map(|arg| values[arg.index()]).collect());
    }
}
