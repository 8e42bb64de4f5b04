//! The instructions whose result depends only on their operands.

use crate::ptx::{Instruction, Opcode, Type};

/// `None` if the instruction has no meaning for its types and modifiers.
pub fn compute(inst: &Instruction, args: [u64; 4], carry: &mut bool) -> Option<u64> {
    match (inst.opcode, inst.ty()) {
        (Opcode::Select, _) => Some(if args[2] == 0 { args[1] } else { args[0] }),
        (Opcode::Compare, _) => compare(inst, args[0], args[1]).map(u64::from),
        (Opcode::Convert, _) => convert(inst, args[0]),
        (_, Type::Float(ty)) => float(inst, ty, args),
        (_, ty) => integer(inst, ty, args, carry).map(|result| result as u64),
    }
}

fn integer(inst: &Instruction, ty: Type, args: [u64; 4], carry: &mut bool) -> Option<i128> {
    let ([a, b, ..], width) = (args.map(|bits| ty.read(bits)), ty.bits());
    let [raw_a, raw_b, ..] = args.map(|bits| i128::from(bits & ty.mask()));
    let product = || match inst.modifiers.first() {
        Some(&"lo" | &"wide") => Some(a.wrapping_mul(b)),
        Some(&"hi") => Some(a.wrapping_mul(b) >> width),
        _ => None,
    };
    let field = |position: u64, length: u64| ((position as u8).into(), u32::from(length as u8).min(width));
    Some(match inst.opcode {
        Opcode::Add | Opcode::Sub | Opcode::AddCarry | Opcode::SubBorrow => {
            let carried = i128::from(*carry && matches!(inst.opcode, Opcode::AddCarry | Opcode::SubBorrow));
            let adds = matches!(inst.opcode, Opcode::Add | Opcode::AddCarry);
            let result = if adds { raw_a + raw_b + carried } else { raw_a - raw_b - carried };
            *carry = if inst.has("cc") { result >> width != 0 } else { *carry };
            result
        }
        Opcode::Mul => product()?,
        Opcode::Mad => product()?.wrapping_add(args[2].into()),
        // Dividing by zero gives an unspecified value.
        Opcode::Div => a.checked_div(b).unwrap_or(-1),
        Opcode::Rem => a.checked_rem(b).unwrap_or(-1),
        Opcode::Abs => a.abs(),
        Opcode::Neg => -a,
        Opcode::Min => a.min(b),
        Opcode::Max => a.max(b),
        Opcode::And => a & b,
        Opcode::Or => a | b,
        Opcode::Xor => a ^ b,
        Opcode::Not => !a,
        Opcode::Shl => a << (args[1] as u32).min(width),
        Opcode::Shr => a >> (args[1] as u32).min(width),
        Opcode::Funnel => {
            let (both, count) = (raw_b << 32 | raw_a, args[2] as u32);
            let count = if inst.has("wrap") { count % 32 } else { count.min(32) };
            both >> if inst.has("l") { 32 - count } else { count }
        }
        Opcode::Popcount => raw_a.count_ones().into(),
        Opcode::Clz => (raw_a.leading_zeros() - (128 - width)).into(),
        Opcode::Reverse => ((raw_a as u64).reverse_bits() >> (64 - width)).into(),
        Opcode::Extract => match (field(args[1], args[2]), ty) {
            ((_, 0), _) => 0,
            ((position, length), Type::Signed(_)) => Type::Signed(length).read((a >> width.min(position)) as u64),
            ((position, length), _) => Type::Unsigned(length).read((a >> width.min(position)) as u64),
        },
        Opcode::Insert => {
            let (position, length) = field(args[2], args[3]);
            let mask = ((1 << length) - 1) << width.min(position);
            b & !mask | a << width.min(position) & mask
        }
        Opcode::Permute => {
            let bytes = (raw_b << 32 | raw_a).to_le_bytes();
            let pick =
                |selector: u64| (bytes[selector as usize & 7] as i8 >> if selector & 8 == 0 { 0 } else { 7 }) as u8;
            u32::from_le_bytes([0, 4, 8, 12].map(|shift| pick(args[2] >> shift))).into()
        }
        _ => return None,
    })
}

/// An `f64` has enough bits that rounding these results again is harmless, but for `fma`.
fn float(inst: &Instruction, ty: irc_ir::Type, args: [u64; 4]) -> Option<u64> {
    let [a, b, ..] = args.map(|bits| ty.float(bits & ty.mask()));
    let result = match inst.opcode {
        Opcode::Add => a + b,
        Opcode::Sub => a - b,
        Opcode::Mul => a * b,
        Opcode::Div => a / b,
        Opcode::Reciprocal => a.recip(),
        Opcode::Sqrt => a.sqrt(),
        // A real GPU is less exact in these five.
        Opcode::Exp2 => a.exp2(),
        Opcode::Log2 => a.log2(),
        Opcode::Sin => a.sin(),
        Opcode::Cos => a.cos(),
        Opcode::ReciprocalSqrt => a.sqrt().recip(),
        Opcode::Mad => return irc_ir::Math::Fma.apply(ty, ty, [0, 1, 2].map(|at| args[at] & ty.mask())),
        Opcode::Abs => a.abs(),
        Opcode::Neg => -a,
        Opcode::Copysign => b.copysign(a),
        Opcode::Min | Opcode::Max if a.is_nan() || b.is_nan() => {
            if inst.has("NaN") {
                f64::NAN
            } else {
                a.min(b)
            }
        }
        Opcode::Min => std::cmp::min_by(a, b, f64::total_cmp),
        Opcode::Max => std::cmp::max_by(a, b, f64::total_cmp),
        _ => return None,
    };
    Some(ty.float_bits(result))
}

fn compare(inst: &Instruction, a: u64, b: u64) -> Option<bool> {
    let relation = *inst.modifiers.first()?;
    let order = match inst.ty() {
        Type::Float(ty) => ty.float(a & ty.mask()).partial_cmp(&ty.float(b & ty.mask())),
        ty => Some(ty.read(a).cmp(&ty.read(b))),
    };
    let Some(order) = order else { return Some(relation == "nan" || relation.ends_with('u')) };
    Some(match relation.trim_end_matches('u') {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" | "lo" => order.is_lt(),
        "le" | "ls" => order.is_le(),
        "gt" | "hi" => order.is_gt(),
        "ge" | "hs" => order.is_ge(),
        other => other == "num",
    })
}

fn convert(inst: &Instruction, bits: u64) -> Option<u64> {
    let (to, from) = (inst.types[0], inst.types[1]);
    let Type::Float(source) = from else {
        let number = from.read(bits);
        let (math, wide) = (if number < 0 { irc_ir::Math::Sitofp } else { irc_ir::Math::Uitofp }, irc_ir::Type::I64);
        return match to {
            Type::Float(target) => math.apply(wide, target, [number as u64, 0, 0]),
            _ => Some(to.read(number as u64) as u64),
        };
    };
    let number = source.float(bits & source.mask());
    let rounded = match inst.modifiers.first() {
        Some(&"rni") => number.round_ties_even(),
        Some(&"rzi") => number.trunc(),
        Some(&"rmi") => number.floor(),
        Some(&"rpi") => number.ceil(),
        _ => number,
    };
    let half_range = 1i128 << (to.bits() - 1);
    Some(match to {
        Type::Float(target) => target.float_bits(rounded),
        // As PTX specifies: only the conversion of a narrow float to a narrow integer gives zero.
        _ if number.is_nan() && (source.bits() == 64 || to.bits() == 64) => to.read(half_range as u64) as u64,
        Type::Signed(_) => (rounded as i128).clamp(-half_range, half_range - 1) as u64,
        Type::Unsigned(_) => (rounded as i128).clamp(0, 2 * half_range - 1) as u64,
    })
}

/// What an `atom` leaves in memory.
pub fn update(inst: &Instruction, old: u64, operand: u64, replacement: u64) -> Option<u64> {
    let ty = inst.ty();
    let (a, b) = (ty.read(old), ty.read(operand));
    inst.modifiers.iter().find_map(|&modifier| {
        Some(match (modifier, ty) {
            ("exch", _) => operand,
            ("cas", _) => {
                if a == b {
                    replacement
                } else {
                    old
                }
            }
            ("add", Type::Float(ty @ irc_ir::Type::F32)) => {
                let flushed =
                    |bits: u64| if f32::from_bits(bits as u32).is_subnormal() { bits & ty.sign_bit() } else { bits };
                flushed(ty.float_bits(ty.float(flushed(old)) + ty.float(flushed(operand))))
            }
            ("add", Type::Float(ty)) => ty.float_bits(ty.float(old) + ty.float(operand)),
            ("add", _) => old.wrapping_add(operand),
            ("min", _) => a.min(b) as u64,
            ("max", _) => a.max(b) as u64,
            ("and", _) => old & operand,
            ("or", _) => old | operand,
            ("xor", _) => old ^ operand,
            _ => return None,
        })
    })
}
