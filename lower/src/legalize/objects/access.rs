//! Decides whether a load or a store respects the type of the memory that it reaches.
//!
//! Memory has no types, so an address of a field can read a reference as a number, or write one where the layout has none. Either
//! would hide a reference from the collector. Where that depends on an index, the answer is a test at run time.

use irc_ir::{Body, Displacement, Op, Symbol, Type, Types, Value};

/// Holds if `bias`, plus each value times its factor, is less than `bound` as an unsigned number.
#[derive(Clone)]
pub(super) struct Guard {
    pub terms: Vec<(Value, u64)>,
    pub bias: u64,
    pub bound: u64,
}

/// What is accessed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Value(Type),
    /// So many bytes.
    Bytes(Value),
}

/// How an access fits its memory, if all the guards hold.
pub(super) enum Fit {
    /// The memory has the type of the access.
    Typed(Vec<Guard>),
    /// The memory has no references.
    Plain(Vec<Guard>),
    Unknown,
}

/// An object, a stack slot or a global.
#[derive(Clone, Copy)]
pub(super) struct Container {
    pub ty: Type,
    /// The memory holds the fields of `ty`, and not a value of it.
    pub is_object: bool,
}

impl Container {
    /// What the base of an address is.
    pub fn of(module: &irc_ir::Module, body: &Body, base: Value) -> Option<Self> {
        match body[base].op {
            _ if module.types.is_reference(body.ty(base)) => Some(Self { ty: body.ty(base), is_object: true }),
            Op::Alloca(ty, _) => Some(Self { ty, is_object: false }),
            Op::Address(Symbol::Global(id)) => Some(Self { ty: module.globals[id].ty, is_object: false }),
            _ => None,
        }
    }

    pub fn fit(self, types: &Types, body: &Body, address: Value, extent: Extent) -> Fit {
        let steps = Vec::from_iter(body.nearby_address_steps(address));
        if steps.last().is_some_and(|first| body[first.args[0]].moved_address().is_some()) {
            return Fit::Unknown;
        }
        let moves = Vec::from_iter(steps.iter().rev().map(|step| body.displacement(types, step)));
        self.follow(types, body, &moves, extent).unwrap_or(Fit::Unknown)
    }

    /// Descends into the type along with the address. `at` is the address's offset in a value of type `ty`.
    fn follow(self, types: &Types, body: &Body, mut moves: &[Displacement], extent: Extent) -> Option<Fit> {
        let (mut ty, mut at, mut is_object, mut guards) = (self.ty, 0u64, self.is_object, Vec::new());
        loop {
            while let [Displacement::Bytes(bytes), rest @ ..] = moves {
                (at, moves) = (at.wrapping_add(*bytes), rest);
            }
            if std::mem::take(&mut is_object) {
                (ty, at) = member_at(types, ty, at)?;
            }
            if !types.holds_reference(ty) {
                guards.extend(stay_within(types, body, types.size(ty), at, moves, extent)?);
                return Some(Fit::Plain(guards));
            }
            let is_same = |other: Type| other == ty || (types.is_reference(other) && types.is_reference(ty));
            match (moves, types.as_array(ty), extent) {
                ([], _, Extent::Value(accessed)) if at == 0 && is_same(accessed) => return Some(Fit::Typed(guards)),
                (&[Displacement::Scaled(index, stride), ref rest @ ..], Some((element, length)), _)
                    if stride == types.size(element) =>
                {
                    guards.push(Guard { terms: vec![(index, 1)], bias: at / stride, bound: length });
                    (ty, at, moves) = (element, at % stride, rest);
                }
                _ if types.is_reference(ty) => return None,
                _ => (ty, at) = member_at(types, ty, at)?,
            }
        }
    }
}

/// The member that holds the byte at an offset, and the offset in that.
fn member_at(types: &Types, ty: Type, at: u64) -> Option<(Type, u64)> {
    if let Some((element, _)) = types.as_array(ty) {
        return (at < types.size(ty)).then(|| (element, at % types.size(element)));
    }
    let fields = types.fields(ty);
    let field = fields[..fields.partition_point(|field| field.offset <= at)].last()?;
    (at - field.offset < types.size(field.ty)).then_some((field.ty, at - field.offset))
}

/// The guards under which an access stays in a member of `size` bytes, or `None` if it never does.
fn stay_within(
    types: &Types,
    body: &Body,
    size: u64,
    at: u64,
    moves: &[Displacement],
    extent: Extent,
) -> Option<Vec<Guard>> {
    let mut start = Guard { terms: Vec::new(), bias: at, bound: size + 1 };
    for step in moves {
        match *step {
            Displacement::Bytes(bytes) => start.bias = start.bias.wrapping_add(bytes),
            Displacement::Scaled(index, stride) => start.terms.push((index, stride)),
        }
    }
    let bytes = match extent {
        Extent::Value(ty) => types.size(ty),
        Extent::Bytes(count) if let Some(bytes) = body.as_bits(count) => bytes,
        Extent::Bytes(count) => {
            let length = Guard { terms: vec![(count, 1)], bias: 0, bound: size + 1 };
            let end = Guard { terms: [&start.terms[..], &length.terms].concat(), ..start };
            return Some(vec![start, length, end]);
        }
    };
    start.bound = size.checked_sub(bytes)? + 1;
    if start.terms.is_empty() { (start.bias < start.bound).then(Vec::new) } else { Some(vec![start]) }
}
