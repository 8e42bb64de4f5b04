//! The type that each operand position asks for. Literals take that type, the verifier checks it, and the printer
//! relies on it.

use crate::{Body, Inst, Math, Module, Op, Shape, Type};

/// The type of an instruction's operand, where the rest of the instruction decides it.
pub(crate) fn operand_type(module: &Module, body: &Body, inst: &Inst, position: usize) -> Option<Type> {
    let types = &module.types;
    let field = |ty: Type, index: usize| types.fields(ty).get(index).map(|field| field.ty);
    let element = |ty: Type| types.as_array(ty).map(|(element, _)| element);
    match (inst.op, position) {
        (Op::Math(Math::Select) | Op::Vote(_), 0) => Some(Type::BOOL),
        (Op::Lanes(Math::Select), 0) | (Op::MaskedLoad | Op::Gather, 1) => Some(inst.ty.with_lane(Type::BOOL)),
        (Op::MaskedStore | Op::Scatter, 2) => Some(body.ty(inst.args[1]).with_lane(Type::BOOL)),
        (Op::Gather, 0) => Some(inst.ty.with_lane(Type::PTR)),
        (Op::Scatter, 0) => Some(body.ty(*inst.args.get(1)?).with_lane(Type::PTR)),
        (Op::Splat, 0) => element(inst.ty),
        (Op::Math(math) | Op::Lanes(math), _) if math.is_test() => {
            inst.args.get(position ^ 1).map(|&other| body.ty(other)).filter(|&ty| ty != Type::UNKNOWN)
        }
        (Op::Math(math) | Op::Lanes(math), _) => (math.shape() != Shape::Cast).then_some(inst.ty),
        (Op::Copy, _) | (Op::With(_) | Op::WithElement | Op::Shuffle(_), 0) | (Op::Atomic(_), 1..) => Some(inst.ty),
        (Op::Make | Op::New, _) => element(inst.ty).or_else(|| field(inst.ty, position)),
        (Op::With(index), 1) => field(inst.ty, index as usize),
        (Op::SetField(index), 1) => field(body.ty(inst.args[0]), index as usize),
        (Op::WithElement, 2) => element(inst.ty),
        (Op::GetElement | Op::WithElement | Op::Offset(_) | Op::Shuffle(_), 1) | (Op::DeviceAlloc, 0) => {
            Some(Type::I64)
        }
        (Op::Memcpy | Op::Memmove | Op::Memset | Op::ToDevice | Op::ToHost, 2) => Some(Type::I64),
        (Op::Matches | Op::HasPayload(_) | Op::Payload | Op::TryCall | Op::ThrowSaved, _) => Some(Type::PTR),
        (Op::Memset, 1) => Some(Type::I8),
        (Op::Launch(..), ..Op::LAUNCH_SIZES) => Some(Type::I64),
        _ => None,
    }
    // A result that lacks its name and type is the verifier's to report.
    .filter(|&ty| ty != Type::VOID)
}

/// Whether the types of an instruction are not all known until its function is instantiated.
pub(crate) fn is_open(module: &Module, body: &Body, inst: &Inst) -> bool {
    let mut op = inst.op;
    let mut types = inst.args.iter().map(|&arg| body.ty(arg)).chain([inst.ty]).chain(op.type_operand().copied());
    types.any(|ty| module.types.is_generic(ty))
}
