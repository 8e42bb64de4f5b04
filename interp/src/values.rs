//! How values lie in registers, and their way to and from constants.

use super::memory::{Kind, Memory, Pointer};
use irc_ir::{Address, Constant, Image, Module, Symbol, Type, Types};
use std::sync::Arc;

/// How many registers a value takes.
pub(super) fn width(types: &Types, ty: Type) -> u64 {
    // An address takes a second one, for its origin.
    if ty.is_value() { types.scalar_count(ty) + types.address_count(ty) } else { 0 }
}

/// Where a field starts among the registers of its struct.
pub(super) fn first_register(types: &Types, ty: Type, field: usize) -> u64 {
    types.fields(ty)[..field].iter().map(|field| width(types, field.ty)).sum()
}

pub(super) fn push_constant(
    registers: &mut Vec<u64>,
    memory: &mut Memory,
    module: &Module,
    ty: Type,
    constant: &Constant,
) {
    match constant {
        Constant::Bits(bits) => registers.extend([*bits].into_iter().chain(module.types.is_address(ty).then_some(0))),
        Constant::Address(address) => {
            let pointer = memory.symbol(module, address.symbol).plus(address.offset as u64);
            registers.extend([pointer.address, pointer.origin]);
        }
        Constant::Aggregate(image) => module.types.for_each_scalar(ty, 0, &mut |scalar, offset| {
            let value = image.load(&module.types, scalar, offset).unwrap_or(Constant::Bits(0));
            push_constant(registers, memory, module, scalar, &value);
        }),
    }
}

/// The constant in some registers, unless they hold an address that means nothing outside this run.
pub(super) fn to_constant(
    registers: &mut impl Iterator<Item = u64>,
    memory: &Memory,
    module: &Module,
    ty: Type,
) -> Option<Constant> {
    let types = &module.types;
    if types.is_aggregate(ty) {
        let mut image = Some(Image::default());
        types.for_each_scalar(ty, 0, &mut |scalar, offset| match (
            &mut image,
            to_constant(registers, memory, module, scalar),
        ) {
            (Some(image), Some(value)) => image.append(offset, &value),
            _ => image = None,
        });
        return image.map(|image| Constant::Aggregate(Arc::new(image)));
    }
    let bits = if ty.is_value() { registers.next()? } else { 0 };
    if !types.is_address(ty) {
        return Some(Constant::Bits(bits));
    }
    let pointer = Pointer { address: bits, origin: registers.next()? };
    match memory.allocation(pointer).map(|allocation| (allocation.kind, allocation.base)) {
        Some((Kind::Symbol(Symbol::Global(id)), _)) if module.globals[id].thread_local => None,
        Some((Kind::Symbol(symbol), base)) if ty == Type::PTR => {
            Some(Constant::Address(Address { symbol, offset: bits.wrapping_sub(base) as i64 }))
        }
        _ => (pointer == Pointer::default()).then_some(Constant::Bits(0)),
    }
}
