//! Operands as values, and aggregates.

use super::{Translator, Typed};
use crate::read::{Form, Operand, Ty};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Flags, Op, Type, Value};

/// A constant aggregate is built member by member, so a short text could otherwise ask for any number of instructions.
const MAX_CONSTANT_PARTS: u64 = 4096;

impl<'s> Translator<'_, 's> {
    /// Reads an operand whose type has been read.
    pub(super) fn operand(&mut self, ty: Ty) -> Imported<Value> {
        let operand = self.reader.operand(ty)?;
        self.value(&operand)
    }

    pub(super) fn typed_operand(&mut self) -> Imported<Typed> {
        let ty = self.reader.ty()?;
        Ok(Typed { ty, value: self.operand(ty)? })
    }

    /// Reads a comma and then an operand with its type.
    pub(super) fn next_operand(&mut self) -> Imported<Typed> {
        self.reader.cursor.expect(b',')?;
        self.typed_operand()
    }

    /// Reads an operand with its type, which must be `ty`.
    pub(super) fn operand_of(&mut self, ty: Ty) -> Imported<Value> {
        let at = self.reader.cursor.at();
        if self.reader.ty()? == ty { self.operand(ty) } else { malformed(at, "this operand has the wrong type") }
    }

    pub(super) fn next_operand_of(&mut self, ty: Ty) -> Imported<Value> {
        self.reader.cursor.expect(b',')?;
        self.operand_of(ty)
    }

    pub(super) fn value(&mut self, operand: &Operand<'s>) -> Imported<Value> {
        let Operand { ty, at, .. } = *operand;
        Ok(match (&operand.form, ty) {
            (Form::Local(name), _) => self.local(name, ty, at)?,
            (Form::Global(name), _) if self.reader.file.dynamic_shared.contains(name) => {
                self.plain(Op::DynamicShared, Type::PTR, &[])
            }
            (Form::Global(name), _) => self.body.address(self.reader.symbol(name, at)?),
            _ if self.reader.parts(ty) > MAX_CONSTANT_PARTS => {
                return unsupported(at, format_args!("a constant operand of more than {MAX_CONSTANT_PARTS} parts"));
            }
            (Form::Zero, _) => self.zero(ty),
            (Form::Bits(limbs), Ty::Int(65..)) => self.make_constant(ty, Type::I64, limbs.iter().copied()),
            (Form::Bits(limbs), _) => self.body.constant(self.reader.held(ty), limbs[0]),
            (Form::Bytes(bytes), _) => self.make_constant(ty, Type::I8, bytes.iter().map(|&byte| byte.into())),
            (Form::Members(members), _) => {
                let members = members.iter().map(|member| self.value(member)).collect::<Imported<Vec<_>>>()?;
                self.make(ty, &members)
            }
            (Form::Splat(lane), _) => {
                let lanes = vec![self.value(lane)?; self.reader.members(ty).count()];
                self.make(ty, &lanes)
            }
            (Form::Gep(gep), _) => self.element_address(gep, Flags::empty())?,
            (Form::Cast(math, inner), _) => {
                let value = self.value(inner)?;
                self.cast(*math, Typed { ty: inner.ty, value }, ty)?
            }
            (Form::Binary(math, operands), _) => {
                let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.arithmetic(*math, Flags::empty(), ty, a, b)?
            }
        })
    }

    pub(super) fn zero(&mut self, ty: Ty) -> Value {
        match ty {
            Ty::Int(bits @ 65..) => self.make_constant(ty, Type::I64, (0..bits.div_ceil(64)).map(|_| 0)),
            Ty::Aggregate(_) => {
                let members: Vec<_> = self.reader.members(ty).collect();
                let zeros: Vec<_> = members.into_iter().map(|(member, _)| self.zero(member)).collect();
                self.make(ty, &zeros)
            }
            _ => self.body.constant(self.reader.held(ty), 0),
        }
    }

    pub(super) fn make(&mut self, ty: Ty, members: &[Value]) -> Value {
        if self.reader.as_vector(ty).is_some() {
            return self.make_vector(ty, members);
        }
        let held = self.reader.held(ty);
        self.plain(Op::Make, held, members)
    }

    fn make_constant(&mut self, ty: Ty, member: Type, bits: impl Iterator<Item = u64>) -> Value {
        let members: Vec<_> = bits.map(|bits| self.body.constant(member, bits)).collect();
        self.make(ty, &members)
    }

    /// `{ value, flag }`
    pub(super) fn flagged(&mut self, Typed { ty, value }: Typed, flag: Value) -> Imported<Typed> {
        let ty = self.reader.flagged_type(ty, self.at)?;
        Ok(Typed { ty, value: self.make(ty, &[value, flag]) })
    }

    pub(super) fn extract_value(&mut self) -> Imported<Typed> {
        let mut current = self.typed_operand()?;
        while self.reader.cursor.eat_comma() {
            let index = self.reader.cursor.number("an index")?;
            current = self.member(current, index)?;
        }
        // The aggregate may have come from memory, with anything in the bits that an odd width leaves over.
        if let Ty::Int(bits @ 2..) = current.ty {
            current.value = self.clear_excess(current.value, bits);
        }
        Ok(current)
    }

    pub(super) fn insert_value(&mut self) -> Imported<Typed> {
        let (whole, mut new) = (self.typed_operand()?, self.next_operand()?);
        let mut path: Vec<(Typed, u32)> = Vec::new();
        while self.reader.cursor.eat_comma() {
            let owner = path.last().map_or(Ok(whole), |&(outer, index)| self.member(outer, index))?;
            path.push((owner, self.reader.cursor.number("an index")?));
        }
        for (owner, index) in path.into_iter().rev() {
            if self.member_type(owner.ty, index)? != new.ty {
                return malformed(self.at, "the inserted value does not have the member's type");
            }
            let held = self.body.ty(owner.value);
            let value = if self.reader.element(owner.ty).is_some() {
                let index = self.body.constant(Type::I64, index.into());
                self.plain(Op::WithElement, held, &[owner.value, index, new.value])
            } else {
                self.plain(Op::With(index), held, &[owner.value, new.value])
            };
            new = Typed { ty: owner.ty, value };
        }
        Ok(new)
    }

    fn member_type(&self, ty: Ty, index: u32) -> Imported<Ty> {
        match self.reader.member(ty, index.into()).filter(|_| self.reader.as_vector(ty).is_none()) {
            Some((member, _)) => Ok(member),
            None => malformed(self.at, format!("the aggregate has no member {index}")),
        }
    }

    fn member(&mut self, owner: Typed, index: u32) -> Imported<Typed> {
        let ty = self.member_type(owner.ty, index)?;
        let held = self.reader.held(ty);
        let value = if self.reader.element(owner.ty).is_some() {
            let index = self.body.constant(Type::I64, index.into());
            self.plain(Op::GetElement, held, &[owner.value, index])
        } else {
            self.plain(Op::Get(index), held, &[owner.value])
        };
        Ok(Typed { ty, value })
    }
}
