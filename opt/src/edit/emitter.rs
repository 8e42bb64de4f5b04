//! Building short sequences of instructions.

use irc_ir::{Body, Inst, Loc, Math, Name, Op, Type, Types, Value};

/// Makes instructions, for the caller to put in a block.
pub(crate) struct Emitter<'a> {
    pub body: &'a mut Body,
    pub module: &'a irc_ir::Module,
    pub out: &'a mut Vec<Value>,
    pub loc: Loc,
}

impl Emitter<'_> {
    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.body.add(Inst::new(op, ty, args, self.loc), Name::NONE);
        self.out.push(value);
        value
    }

    pub fn math(&mut self, math: Math, ty: Type, args: &[Value]) -> Value {
        self.inst(Op::Math(math), ty, args)
    }

    pub fn with_constant(&mut self, math: Math, value: Value, bits: u64) -> Value {
        let ty = self.body.ty(value);
        let constant = self.body.constant(ty, bits);
        self.math(math, if math.is_comparison() { Type::BOOL } else { ty }, &[value, constant])
    }

    pub fn member(&mut self, aggregate: Value, index: u64) -> Value {
        let ty = self.body.ty(aggregate);
        let member = self.module.types.member(ty, index).0;
        if self.module.types.as_array(ty).is_none() {
            return self.inst(Op::Get(index as u32), member, &[aggregate]);
        }
        let index = self.body.constant(Type::I64, index);
        self.inst(Op::GetElement, member, &[aggregate, index])
    }

    /// A value of all zeros. An aggregate must be small.
    pub fn zero(&mut self, ty: Type) -> Value {
        if !self.module.types.is_aggregate(ty) {
            return self.body.constant(ty, 0);
        }
        let members: Vec<Value> = self.module.types.members(ty).map(|(member, _)| self.zero(member)).collect();
        self.inst(Op::Make, ty, &members)
    }

    /// Widens an integer with zeros, or cuts it.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.body.ty(value).cmp(&ty) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.math(Math::Zext, ty, &[value]),
            std::cmp::Ordering::Greater => self.math(Math::Trunc, ty, &[value]),
        }
    }

    /// The bytes of a number or a `bool`, as an integer.
    pub fn bits_of(&mut self, value: Value) -> Value {
        let ty = self.body.ty(value);
        let integer = Type::int(ty.bits().max(8)).unwrap_or(ty);
        if ty.is_float() { self.math(Math::Bitcast, integer, &[value]) } else { self.resize(value, integer) }
    }

    /// What a load of `ty` gives, `offset` bytes into a stored `value`. [`can_extract`] must have said yes.
    pub fn extract(&mut self, value: Value, offset: u64, ty: Type) -> Value {
        let from = self.body.ty(value);
        if from == ty {
            return value;
        }
        if let Some((index, start)) = member_at(&self.module.types, from, offset) {
            let member = self.member(value, index);
            return self.extract(member, offset - start, ty);
        }
        let bits = self.bits_of(value);
        let shifted = if offset == 0 { bits } else { self.with_constant(Math::Lshr, bits, 8 * offset) };
        let part = self.resize(shifted, Type::int(ty.bits().max(8)).unwrap_or(ty));
        match ty {
            Type::BOOL => self.with_constant(Math::Ne, part, 0),
            _ if ty.is_float() => self.math(Math::Bitcast, ty, &[part]),
            _ => part,
        }
    }
}

/// The member of an aggregate in which a byte lies, and where that starts.
fn member_at(types: &Types, ty: Type, offset: u64) -> Option<(u64, u64)> {
    let index = match types.as_array(ty) {
        _ if !types.is_aggregate(ty) => return None,
        Some((element, length)) => offset.checked_div(types.size(element)).filter(|&index| index < length)?,
        None => types.fields(ty).iter().rposition(|field| field.offset <= offset && types.size(field.ty) > 0)? as u64,
    };
    Some((index, types.member(ty, index).1))
}

pub(crate) fn is_number(ty: Type) -> bool {
    ty.is_int_or_bool() || ty.is_float()
}

/// Whether a load of `ty`, `offset` bytes into a stored value of type `from`, can be computed from that value.
pub(crate) fn can_extract(types: &Types, from: Type, offset: u64, ty: Type) -> bool {
    match member_at(types, from, offset) {
        _ if from == ty => offset == 0,
        Some((index, start)) => can_extract(types, types.member(from, index).0, offset - start, ty),
        None => is_number(from) && is_number(ty) && offset + types.size(ty) <= types.size(from),
    }
}
