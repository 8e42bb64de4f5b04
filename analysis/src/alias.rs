//! Alias analysis: whether two accesses, or an access and an instruction, may touch the same bytes.

use crate::{Escapes, Memory, Summaries};
use irc_ir::{Behaviour, Body, Displacement, Inst, Math, Module, Op, Ordering, Symbol, Type, Use, Value};
use smallvec::SmallVec;

/// A range of bytes at `base + offset + Σ scale × index`. The arithmetic wraps, as that of addresses does.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Location {
    /// The pointer or reference that the address is computed from.
    pub base: Value,
    /// Each index with its scale in bytes.
    pub indices: SmallVec<[(Value, i64); 2]>,
    /// The constant part, in bytes.
    pub offset: i64,
    /// The number of bytes, or `None` if it is unknown.
    pub size: Option<u64>,
}

/// Whether two locations share bytes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Overlap {
    /// They share none.
    None,
    /// Nothing is known.
    Maybe,
    /// They overlap, and the second starts this many bytes after the first.
    At(i64),
}

/// A plain read or write of one value.
#[derive(Clone, Debug)]
pub struct Access {
    /// The bytes that it touches.
    pub location: Location,
    /// The type of the value.
    pub ty: Type,
    /// What is written, or `None` for a read.
    pub stored: Option<Value>,
}

/// Answers which of one function's accesses may touch the same bytes.
pub struct Aliasing<'a> {
    module: &'a Module,
    summaries: &'a Summaries,
    escapes: Escapes,
    /// The parameters marked `noalias`.
    restricted: SmallVec<[Value; 4]>,
}

impl<'a> Aliasing<'a> {
    /// `order` lists the body's blocks, each after its dominators.
    pub fn new(
        module: &'a Module,
        id: irc_ir::FuncId,
        body: &Body,
        order: &[irc_ir::Block],
        summaries: &'a Summaries,
    ) -> Self {
        let params = body.params().iter().zip(&module.functions[id].signature.params);
        let restricted = params.filter(|(_, param)| param.noalias).map(|(&value, _)| value).collect();
        Self { module, summaries, escapes: Escapes::new(body, order, summaries), restricted }
    }

    /// Whether nothing but this function can reach the memory.
    pub fn is_private(&self, location: &Location) -> bool {
        self.escapes.private_root(location.base).is_some()
    }

    /// The slot or object that an address lies in, if nothing but this function can reach that.
    pub fn private_root(&self, address: Value) -> Option<Value> {
        self.escapes.private_root(address)
    }

    /// Takes an address apart into a base, indices and an offset.
    #[inline(always)]
    pub fn locate(&self, body: &Body, address: Value, size: Option<u64>) -> Location {
        let mut location = Location { base: address, indices: SmallVec::new(), offset: 0, size };
        for step in body.nearby_address_steps(address) {
            match body.displacement(&self.module.types, step) {
                Displacement::Bytes(bytes) => location.shift(bytes as i64),
                Displacement::Scaled(index, size) => location.add_index(body, index, size as i64),
            }
            location.base = step.args[0];
        }
        if location.indices.len() > 1 {
            location.indices.sort_unstable();
        }
        location
    }

    /// Describes an instruction as an [`Access`], unless it is volatile or is not a plain read or write.
    #[inline(always)]
    pub fn access(&self, body: &Body, value: Value) -> Option<Access> {
        let (inst, types) = (&body[value], &self.module.types);
        let (field, stored) = match inst.op {
            _ if inst.is_volatile() => return None,
            Op::Load => (None, None),
            Op::Store => (None, Some(inst.args[1])),
            Op::GetField(index) => (Some(index), None),
            Op::SetField(index) => (Some(index), Some(inst.args[1])),
            _ => return None,
        };
        let ty = body.ty(stored.unwrap_or(value));
        let mut location = self.locate(body, inst.args[0], Some(types.size(ty)));
        location.shift(field.map_or(0, |index| types.member(body.ty(inst.args[0]), index.into()).1 as i64));
        Some(Access { location, ty, stored })
    }

    /// The bytes at one address operand of a copy or a `memset`.
    pub fn span(&self, body: &Body, inst: &Inst, position: usize) -> Location {
        self.locate(body, inst.args[position], body.as_bits(inst.args[2]).filter(|&size| size <= i64::MAX as u64))
    }

    /// Compares two locations. It errs towards [`Overlap::Maybe`].
    pub fn overlap(&self, body: &Body, a: &Location, b: &Location) -> Overlap {
        if a.base != b.base {
            // Two references point to the same object or to disjoint ones, so different fields never overlap.
            let is_field = |at: &Location| at.indices.is_empty() && self.module.types.is_reference(body.ty(at.base));
            let are_other_fields = is_field(a)
                && is_field(b)
                && self.overlap(body, a, &Location { base: a.base, ..b.clone() }) == Overlap::None;
            return if !are_other_fields && self.may_share_allocation(body, a.base, b.base) {
                Overlap::Maybe
            } else {
                Overlap::None
            };
        }
        let distance = b.offset.wrapping_sub(a.offset);
        let (Some(a_size), Some(b_size)) = (a.size, b.size) else { return Overlap::Maybe };
        if a.indices == b.indices {
            let apart = if distance >= 0 { distance as u64 >= a_size } else { distance.unsigned_abs() >= b_size };
            return if apart { Overlap::None } else { Overlap::At(distance) };
        }
        // Whatever the indices are, they move both addresses by multiples of this power of two.
        let scales = a.indices.iter().chain(&b.indices).map(|index| index.1.trailing_zeros());
        let period = 1u64 << scales.min().unwrap_or(0).min(62);
        let within = distance as u64 % period;
        if within >= a_size && period - within >= b_size { Overlap::None } else { Overlap::Maybe }
    }

    fn may_share_allocation(&self, body: &Body, a: Value, b: Value) -> bool {
        let (a, b) = (body.nearby_base_of(a), body.nearby_base_of(b));
        let is_local = |value: Value| matches!(body[value].op, Op::Alloca(..) | Op::New);
        let is_distinct = |value: Value| is_local(value) || matches!(body[value].op, Op::Address(_));
        // An argument cannot point into memory that this call allocates, and cannot alias a `noalias` parameter.
        let predates = |other: Value, own: Value| {
            (is_local(own) || self.restricted.contains(&own)) && (is_distinct(other) || body.params().contains(&other))
        };
        let (private_a, private_b) = (self.escapes.private_root(a), self.escapes.private_root(b));
        let are_apart =
            private_a != private_b || (is_distinct(a) && is_distinct(b)) || predates(a, b) || predates(b, a);
        a == b || !are_apart
    }

    /// Whether the bytes lie in a string or a `const`.
    pub fn is_read_only(&self, body: &Body, location: &Location) -> bool {
        matches!(body[location.base].op, Op::Address(symbol) if self.module.is_read_only(symbol))
    }

    /// Whether the bytes are dereferenceable wherever the address is defined, so that a load of them can be speculated.
    pub fn is_always_readable(&self, body: &Body, access: &Access) -> bool {
        let (location, types) = (&access.location, &self.module.types);
        let extent = match body[location.base].op {
            Op::Address(Symbol::Global(id)) if self.module.globals[id].storage != irc_ir::Storage::Host => None,
            Op::Address(symbol) => self.module.extent(symbol),
            Op::New => Some(types.contents(body.ty(location.base))),
            _ => None,
        };
        let wanted = types.layout(access.ty);
        extent.zip(u64::try_from(location.offset).ok()).is_some_and(|(extent, offset)| {
            let aligned = extent.align >= wanted.align && offset.is_multiple_of(wanted.align.into());
            location.indices.is_empty() && aligned && offset + wanted.size <= extent.size
        })
    }

    fn call_touches(&self, body: &Body, args: &[Value], memory: Memory, location: &Location) -> bool {
        let base = body.nearby_base_of(location.base);
        let shared = match body[base].op {
            Op::Alloca(..) | Op::New => Memory::OTHER,
            Op::Address(Symbol::Global(id)) => Memory::OTHER | Memory::global(id),
            _ => Memory::OTHER | Memory::GLOBAL,
        };
        let mut lent = args.iter().enumerate().filter(|(position, _)| memory.has_argument(*position));
        (memory.meets(shared) && !self.is_private(location))
            || lent.any(|(_, &arg)| {
                self.module.types.holds_address(body.ty(arg)) && self.may_share_allocation(body, arg, base)
            })
    }

    fn touches(&self, body: &Body, address: Value, location: &Location) -> bool {
        self.may_share_allocation(body, address, location.base)
    }

    /// Whether the instruction has an operand that may point to the bytes, and that it uses in a way for which `wanted`
    /// holds.
    fn uses(&self, body: &Body, inst: &Inst, wanted: impl Fn(Use) -> bool, location: &Location) -> bool {
        let mut used = inst.args.iter().enumerate().filter(|(position, _)| wanted(inst.op.row().use_of(*position)));
        used.any(|(_, &arg)| self.module.types.holds_address(body.ty(arg)) && self.touches(body, arg, location))
    }

    /// Whether a launch may access the bytes. Of the host's memory, it reaches only the objects that it is given.
    fn lends(&self, body: &Body, launch: &Inst, location: &Location) -> bool {
        launch.args.iter().any(|&arg| self.module.types.is_reference(body.ty(arg)) && self.touches(body, arg, location))
    }

    /// Whether an instruction that is no plain [`Access`] may have changed the bytes once it has returned.
    pub fn may_write(&self, body: &Body, value: Value, location: &Location) -> bool {
        let inst = &body[value];
        match inst.op {
            _ if !may_write_memory(inst) || self.is_read_only(body, location) => false,
            Op::New => body.nearby_base_of(location.base) == value,
            Op::ToDevice | Op::DeviceAlloc | Op::DeviceFree => false,
            Op::Launch(..) => self.lends(body, inst, location),
            Op::Memcpy | Op::Memmove | Op::Memset | Op::ToHost => {
                self.overlap(body, &self.span(body, inst, 0), location) != Overlap::None
            }
            Op::Call(callee) => self.call_touches(body, &inst.args, self.summaries[callee].writes_on_return, location),
            op if is_confined_to_operands(op) => self.uses(body, inst, Use::writes, location),
            _ => self.call_touches(body, &inst.args, Memory::ANY, location),
        }
    }

    /// Whether an instruction that is no plain [`Access`] may look at the bytes. What a throw exposes is not counted.
    pub fn may_read(&self, body: &Body, value: Value, location: &Location) -> bool {
        let inst = &body[value];
        match inst.op {
            Op::ToHost | Op::DeviceAlloc | Op::DeviceFree => false,
            Op::Launch(..) => self.lends(body, inst, location),
            Op::Memcpy | Op::Memmove | Op::ToDevice => {
                self.overlap(body, &self.span(body, inst, 1), location) != Overlap::None
            }
            Op::Call(callee) => self.call_touches(body, &inst.args, self.summaries[callee].reads, location),
            Op::Memset | Op::New => inst.is_volatile(),
            op if is_confined_to_operands(op) => {
                self.uses(body, inst, |usage| usage.reads() || (usage.writes() && inst.is_volatile()), location)
            }
            _ => may_write_memory(inst) && self.call_touches(body, &inst.args, Memory::ANY, location),
        }
    }

    /// Whether an instruction may change memory, by its kind and its callee's summary.
    pub fn is_writer(&self, inst: &Inst) -> bool {
        may_write_memory(inst)
            && !matches!(inst.op, Op::Call(callee) if self.summaries[callee].writes_on_return.is_empty())
    }
}

/// Whether an instruction reaches memory only through its operands, and makes no other thread's writes visible.
fn is_confined_to_operands(op: Op) -> bool {
    matches!(op.row().behaviour, Behaviour::Accesses | Behaviour::Prints)
        || (op.row().behaviour == Behaviour::Atomic && op.ordering().is_some_and(|it| it.0 == Ordering::Relaxed))
}

fn may_write_memory(inst: &Inst) -> bool {
    use Behaviour::*;
    let row = inst.op.row();
    match row.behaviour {
        Leaf | Pure | Checked(_) | Queries | Prints => false,
        // An allocation writes only if it has operands to initialize its memory with.
        Allocates => row.rest.is_some() || !row.operands.is_empty(),
        Accesses => row.writes(),
        Atomic | Synchronizes | Exchanges | Calls | Opaque => true,
    }
}

impl Location {
    fn shift(&mut self, bytes: i64) {
        self.offset = self.offset.wrapping_add(bytes);
    }

    fn add_index(&mut self, body: &Body, index: Value, scale: i64) {
        let (variable, constant) = match body.as_math(index) {
            Some((Math::Add, &[variable, by])) if let Some(bits) = body.as_bits(by) => (variable, bits),
            _ => (index, 0),
        };
        self.shift((constant as i64).wrapping_mul(scale));
        self.indices.push((variable, scale));
    }

    /// The values that the address is computed from.
    pub fn inputs(&self) -> impl Iterator<Item = Value> {
        [self.base].into_iter().chain(self.indices.iter().map(|index| index.0))
    }
}
