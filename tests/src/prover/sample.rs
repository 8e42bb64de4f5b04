//! Tests a rule on edge and seeded random values.

use super::Typed;
use fastrand::Rng;
use irc_ir::{Flags, Type};
use irc_opt::rules::{Expr, Operator, Term};

pub fn edge_values(ty: Type) -> Vec<u64> {
    if ty.is_float() {
        let sizes = [0.0, 0.1, 1.0, 2.5, 128.0, 3e9, 1e19, 1e300, 1e-40, f64::INFINITY, f64::NAN];
        return sizes.into_iter().flat_map(|size| [size, -size]).map(|number| ty.float_bits(number)).collect();
    }
    let (width, least) = (u64::from(ty.bits()), ty.sign_bit());
    let values = [0, 1, 2, 7, width - 1, width, width + 1, least - 1, least, least + 1, !6, !0, 0x1234_5678_9abc_def1];
    values.map(|bits| bits & ty.mask()).to_vec()
}

fn random_value(random: &mut Rng, ty: Type) -> u64 {
    let (bits, count) = (random.u64(..), random.u32(..ty.bits()));
    ty.mask()
        & match random.u8(..6) {
            0 => random.choice(edge_values(ty)).unwrap(),
            1 if ty.is_float() => bits & (ty.float_bits(f64::INFINITY) | ty.sign_bit()),
            1 => 1 << count,
            2 => (1u64 << count).wrapping_add_signed(random.i64(-2..=2)),
            3 => (bits & ty.mask()) >> count,
            4 => random.i64(-9..=9) as u64,
            _ => bits,
        }
}

/// The value of an expression. There is none if a division in it keeps the rule from applying, or if it needs a struct.
pub(super) fn evaluate(expr: &Expr, types: &[Type], variables: &[u64]) -> Option<u64> {
    let (operator, args) = match &expr.term {
        Term::Variable(variable) => return Some(variables[*variable]),
        Term::Number(number) => return number.bits(types[expr.ty]),
        Term::Apply(operator, args) => (*operator, args),
    };
    let (from, to, mut bits) = (types[args[0].ty], types[expr.ty], [0; 3]);
    for (slot, arg) in bits.iter_mut().zip(args) {
        *slot = evaluate(arg, types, variables)?;
    }
    match operator {
        Operator::Math(math)
            if math.is_division() && !math.broken_flags(Flags::UNCHECKED, from, to, bits).is_empty() =>
        {
            None
        }
        Operator::Math(math) => math.apply(from, to, bits),
        Operator::Offset => Some(bits[0].wrapping_add(bits[1].wrapping_mul(bits[2]))),
        Operator::Get | Operator::With | Operator::Call(_) => None,
    }
}

#[derive(Debug, PartialEq)]
pub enum Sampled {
    /// The rule applied to so many samples, and was right on all.
    Holds(usize),
    /// The values of its variables.
    Fails(Vec<u64>),
}

pub fn sample(typed: &Typed, count: usize) -> Sampled {
    let (mut random, mut applied) = (Rng::with_seed(1), 0);
    let (Typed { rule, types }, variable_types) = (typed, typed.variable_types());
    let ty = types[rule.left.ty];
    let is_nan = |bits: u64| ty.is_float() && ty.float(bits).is_nan();
    for _ in 0..count {
        let values: Vec<u64> = variable_types.iter().map(|&ty| random_value(&mut random, ty)).collect();
        let value = |expr: &Expr| evaluate(expr, types, &values);
        if rule.guards.iter().all(|guard| value(guard) == Some(1))
            && let (Some(left), Some(right)) = (value(&rule.left), value(&rule.right))
        {
            if left != right && !(is_nan(left) && is_nan(right)) {
                return Sampled::Fails(values);
            }
            applied += 1;
        }
    }
    Sampled::Holds(applied)
}
