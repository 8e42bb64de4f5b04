//! Scalar replacement of aggregates: takes apart the copies, fills and whole-aggregate accesses of a stack slot.

use super::slots::{MOST_SCALARS, Slot, Slots};
use crate::edit::Emitter;
use crate::edit::promote::slots::{SlotId, cut};
use irc_ir::{Arena, Body, Cfg, Displacement, Flags, Module, Op, Replacements, SideTables, Type, Value};

/// The scalars that a slot is cut into, by ascending offset.
type Scalars = Vec<(u64, Type)>;

/// Returns whether anything was taken apart.
pub(super) fn split(module: &Module, body: &mut Body, cfg: &Cfg, found: &Slots) -> bool {
    let mut ranges: Arena<SlotId, Vec<(u64, u64)>> = found.slots.table(Vec::new());
    for inst in
        body.insts().map(|value| &body[value]).filter(|inst| matches!(inst.op, Op::Memcpy | Op::Memmove | Op::Memset))
    {
        for (slot, offset) in inst.args[..2].iter().filter_map(|&arg| found.addresses[arg]) {
            ranges[slot].extend(body.as_bits(inst.args[2]).map(|size| (offset, offset.wrapping_add(size))));
        }
    }
    let plans: Arena<SlotId, Option<Scalars>> =
        found.slots.iter().map(|(id, slot)| plan(module, body, slot, &ranges[id])).collect();
    if plans.values().all(Option::is_none) {
        return false;
    }
    let (mut replacements, mut changed) = (Replacements::default(), false);
    for &block in &cfg.order {
        let mut out = Vec::new();
        for value in std::mem::take(&mut body[block].insts) {
            let addresses = if matches!(body[value].op, Op::Memcpy | Op::Memmove) { 2 } else { 1 };
            let planned =
                |&arg: &Value| found.addresses[arg].and_then(|(slot, offset)| Some((plans[slot].as_ref()?, offset)));
            let target = body[value].args.iter().take(addresses).find_map(planned);
            let mut emitter = Emitter { loc: body[value].loc, body, module, out: &mut out };
            match target
                .is_some_and(|(scalars, offset)| expand(&mut emitter, value, scalars, offset, &mut replacements))
            {
                true => changed = true,
                false => out.push(value),
            }
        }
        body[block].insts = out;
    }
    body.apply(replacements);
    changed
}

/// The scalars that copies of the slot are to move, if it can then be promoted.
fn plan(module: &Module, body: &Body, slot: &Slot, copied: &[(u64, u64)]) -> Option<Scalars> {
    const LARGEST_COPY: u64 = 128;
    let types = &module.types;
    let is_small = |ty: Type| types.leaf_count(ty) <= MOST_SCALARS;
    if slot.escapes
        || !slot.accesses.iter().all(|access| is_small(access.1))
        || copied.iter().any(|c| c.1 - c.0 > LARGEST_COPY)
    {
        return None;
    }
    let mut accesses = Vec::new();
    for &(offset, ty, _) in &slot.accesses {
        types.for_each_scalar(ty, offset, &mut |scalar, at| accesses.push((at, scalar, true)));
    }
    let mut scalars: Scalars = cut(module, &mut accesses)?.into_vec();
    // Bytes that only copies touch are moved as the pointers that they are declared to be, or else as integers.
    let mut declared = Vec::new();
    if let Op::Alloca(ty, _) = body[slot.root].op
        && is_small(ty)
    {
        types.for_each_scalar(ty, 0, &mut |scalar, at| declared.push((at, scalar)));
    }
    let mut edges: Vec<u64> =
        copied.iter().flat_map(|&(start, end)| [start, end]).chain(declared.iter().map(|d| d.0)).collect();
    edges.extend(scalars.iter().map(|scalar| scalar.0));
    for &(start, end) in copied {
        let mut at = start;
        while at < end {
            if let Some(&(offset, ty)) =
                scalars.iter().find(|&&(offset, ty)| offset <= at && at < offset + types.size(ty))
            {
                (offset == at && at + types.size(ty) <= end).then_some(())?;
                at += types.size(ty);
                continue;
            }
            let room = edges.iter().filter(|&&edge| edge > at).min().map_or(8, |edge| (edge - at).min(8));
            let pointer = declared.iter().find(|&&(offset, ty)| offset == at && room == 8 && types.is_address(ty));
            scalars.push((at, pointer.map_or(Type::int(8 << room.ilog2())?, |found| found.1)));
        }
    }
    scalars.sort_unstable();
    (scalars.len() as u64 <= 2 * MOST_SCALARS).then_some(scalars)
}

fn address(emitter: &mut Emitter, base: Value, offset: u64) -> Value {
    let bytes = emitter.body.constant(Type::I64, offset);
    if offset == 0 { base } else { emitter.inst(Op::Offset(Type::I8), emitter.body.ty(base), &[base, bytes]) }
}

/// A `memcpy` needs no alignment, so a scalar access that replaces it is aligned only if its address shows that.
fn alignment(emitter: &Emitter, mut address: Value, ty: Type) -> Flags {
    let (body, types, mut bits) = (&*emitter.body, &emitter.module.types, 0);
    for step in body.nearby_address_steps(address) {
        let (Displacement::Bytes(multiple) | Displacement::Scaled(_, multiple)) = body.displacement(types, step);
        (bits, address) = (bits | multiple, step.args[0]);
    }
    bits |= u64::from(match body[address].op {
        Op::Alloca(slot, _) => types.layout(slot).align,
        Op::Address(symbol) => emitter.module.extent(symbol).map_or(1, |extent| extent.align),
        _ if types.is_reference(body.ty(address)) => types.contents(body.ty(address)).align,
        _ => 1,
    });
    if bits.is_multiple_of(types.size(ty)) { Flags::empty() } else { Flags::UNALIGNED }
}

fn load(emitter: &mut Emitter, base: Value, offset: u64, ty: Type) -> Value {
    if emitter.module.types.is_aggregate(ty) {
        let members: Vec<Value> =
            emitter.module.types.members(ty).map(|(member, at)| load(emitter, base, offset + at, member)).collect();
        return emitter.inst(Op::Make, ty, &members);
    }
    let address = address(emitter, base, offset);
    let value = emitter.inst(Op::Load, ty, &[address]);
    emitter.body[value].flags = alignment(emitter, address, ty);
    value
}

fn store(emitter: &mut Emitter, base: Value, offset: u64, value: Value) {
    let ty = emitter.body.ty(value);
    if emitter.module.types.is_aggregate(ty) {
        for (index, (_, at)) in (0..).zip(emitter.module.types.members(ty)) {
            let member = emitter.member(value, index);
            store(emitter, base, offset + at, member);
        }
        return;
    }
    let address = address(emitter, base, offset);
    let store = emitter.inst(Op::Store, Type::VOID, &[address, value]);
    emitter.body[store].flags = alignment(emitter, address, ty);
}

/// Emits scalar accesses for an instruction that touches a slot at `offset`. Returns whether it did.
fn expand(
    emitter: &mut Emitter,
    value: Value,
    scalars: &Scalars,
    offset: u64,
    replacements: &mut Replacements,
) -> bool {
    let inst = emitter.body[value].clone();
    let args = inst.args.as_slice();
    let size = args.get(2).and_then(|&size| emitter.body.as_bits(size)).unwrap_or(0);
    // A `bool` is copied as the byte that it is, whatever that holds.
    let covered = scalars.iter().filter(|scalar| (offset..offset.saturating_add(size)).contains(&scalar.0));
    let covered = covered.map(|&(at, ty)| (at - offset, if ty == Type::BOOL { Type::I8 } else { ty }));
    match inst.op {
        Op::Load if emitter.module.types.is_aggregate(inst.ty) => {
            replacements.insert(value, load(emitter, args[0], 0, inst.ty))
        }
        Op::Store if emitter.module.types.is_aggregate(emitter.body.ty(args[1])) => store(emitter, args[0], 0, args[1]),
        Op::Memcpy | Op::Memmove => {
            let loaded: Vec<_> = covered.map(|(at, ty)| (at, load(emitter, args[1], at, ty))).collect();
            loaded.into_iter().for_each(|(at, part)| store(emitter, args[0], at, part));
        }
        Op::Memset => {
            let Some(byte) = emitter.body.as_bits(args[1]).map(|bits| bits & 0xff) else { return false };
            for (at, ty) in covered {
                let ty = if byte != 0 && emitter.module.types.is_address(ty) { Type::I64 } else { ty };
                let filled = emitter.body.constant(ty, byte * (u64::MAX / 0xff));
                store(emitter, args[0], at, filled);
            }
        }
        _ => return false,
    }
    true
}
