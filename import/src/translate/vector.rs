//! C's vector types.
//!
//! LLVM aligns a vector to its size and irc to its lane, so a vector is held in a struct that has LLVM's alignment. An
//! operation unwraps its operands. It works on whole vectors where irc has the type, and otherwise lane by lane.

use super::{Translator, Typed};
use crate::read::{Form, Operand, Ty};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Keyword, Math, Op, Reduction, Type, Value};

/// Whether the translation of an operation on scalars serves for irc's vectors too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Width {
    Any,
    Scalar,
}

impl Translator<'_, '_> {
    /// The vector or the array that has the lanes of a vector.
    fn unwrap(&mut self, Typed { ty, value }: Typed) -> Value {
        let lanes = self.reader.lanes_type(ty);
        if !self.reader.is_float_pair(ty) {
            return self.plain(Op::Get(0), lanes, &[value]);
        }
        let pair = [0, 1].map(|field| self.plain(Op::Get(field), Type::F32, &[value]));
        self.plain(Op::Make, lanes, &pair)
    }

    fn wrap(&mut self, ty: Ty, lanes: Value) -> Value {
        let held = self.reader.held(ty);
        if !self.reader.is_float_pair(ty) {
            return self.plain(Op::Make, held, &[lanes]);
        }
        let pair = [0, 1].map(|index| self.lane(lanes, Ty::Float(Type::F32), index));
        self.plain(Op::Make, held, &pair)
    }

    fn lane(&mut self, lanes: Value, ty: Ty, index: u64) -> Value {
        let (held, index) = (self.reader.held(ty), self.body.constant(Type::I64, index));
        self.plain(Op::GetElement, held, &[lanes, index])
    }

    pub(super) fn make_vector(&mut self, ty: Ty, lanes: &[Value]) -> Value {
        let (is_pair, held) = (self.reader.is_float_pair(ty), self.reader.held(ty));
        let inner = if is_pair { held } else { self.reader.lanes_type(ty) };
        let made = self.plain(Op::Make, inner, lanes);
        if is_pair { made } else { self.wrap(ty, made) }
    }

    /// Applies an operation to scalars, or to each lane of vectors. `lane` is the type of its result in one lane. Operands
    /// that are not vectors go to every lane.
    pub(super) fn lanewise(
        &mut self,
        operands: &[Typed],
        lane: Ty,
        width: Width,
        mut operation: impl FnMut(&mut Self, &[Typed]) -> Imported<Value>,
    ) -> Imported<Typed> {
        let Some((_, count)) = operands.first().and_then(|first| self.reader.as_vector(first.ty)) else {
            return Ok(Typed { ty: lane, value: operation(self, operands)? });
        };
        let (ty, mut unwrapped) = (self.reader.vector_type(lane, count, self.at)?, Vec::new());
        for &operand in operands {
            unwrapped.push(match self.reader.as_vector(operand.ty) {
                None => (operand, false),
                Some((ty, own)) if own == count => (Typed { ty, value: self.unwrap(operand) }, true),
                Some(_) => return malformed(self.at, "these vectors differ in length"),
            });
        }
        let are_native = unwrapped.iter().all(|(operand, _)| self.body.ty(operand.value).is_vector());
        if width == Width::Any && are_native && self.reader.lanes_type(ty).is_vector() {
            let whole = operation(self, &Vec::from_iter(unwrapped.iter().map(|entry| entry.0)))?;
            return Ok(Typed { ty, value: self.wrap(ty, whole) });
        }
        let mut lanes = Vec::new();
        for index in 0..count {
            let scalar = |&(operand, is_vector): &(Typed, bool)| match is_vector {
                true => Typed { value: self.lane(operand.value, operand.ty, index), ..operand },
                false => operand,
            };
            let scalars = Vec::from_iter(unwrapped.iter().map(scalar));
            lanes.push(operation(self, &scalars)?);
        }
        Ok(Typed { ty, value: self.make_vector(ty, &lanes) })
    }

    /// Combines the lanes of a vector of integers, if irc has the vector's type and the reduction.
    pub(super) fn reduce(&mut self, math: Math, vector: Typed) -> Option<Value> {
        let (&reduction, lanes) = (Reduction::ALL.iter().find(|it| it.math() == math)?, self.unwrap(vector));
        let ty = Some(self.body.ty(lanes)).filter(|ty| ty.is_vector() && ty.lane().is_int())?;
        Some(self.plain(Op::Reduce(reduction), ty.lane(), &[lanes]))
    }

    /// A cast from or to a vector.
    pub(super) fn vector_cast(&mut self, math: Math, from: Typed, to: Ty) -> Imported<Value> {
        let (source, target) = (self.reader.as_vector(from.ty), self.reader.as_vector(to));
        match source.zip(target).filter(|(source, target)| source.1 == target.1) {
            Some(((source, _), (target, _))) if math != Math::Bitcast || source != Ty::BOOL => {
                let (held_from, held_to) = (self.reader.held(source), self.reader.held(target));
                let width = if math.casts(held_from, held_to) { Width::Any } else { Width::Scalar };
                let cast = |this: &mut Self, lane: &[Typed]| match this.body.ty(lane[0].value) {
                    whole if whole.is_vector() => Ok(this.convert(math, lane[0].value, whole.with_lane(held_to))),
                    _ => this.cast(math, lane[0], target),
                };
                Ok(self.lanewise(&[from], target, width, cast)?.value)
            }
            _ if math == Math::Bitcast
                && self.bits_in_memory(from.ty).is_some_and(|it| Some(it) == self.bits_in_memory(to)) =>
            {
                let (align, held) = (self.reader.align(to), self.reader.held(to));
                let slot = self.slot(from.ty, align);
                self.plain(Op::Store, Type::VOID, &[slot, from.value]);
                Ok(self.plain(Op::Load, held, &[slot]))
            }
            _ => self.wrong_operands(math.word()),
        }
    }

    /// The width of a type whose bits lie in memory one after the other.
    fn bits_in_memory(&self, ty: Ty) -> Option<u64> {
        match (ty, self.reader.as_vector(ty)) {
            (_, Some((lane, count))) => Some(self.bits_in_memory(lane)? * count),
            (Ty::Int(bits @ (8 | 16 | 32 | 64 | 128)), _) => Some(bits.into()),
            (Ty::Float(float), _) => Some(float.bits().into()),
            _ => None,
        }
    }

    /// Reads a vector operand, and gives it with the type and number of its lanes.
    fn vector_operand(&mut self, word: &str) -> Imported<(Typed, Ty, u64)> {
        let vector = self.typed_operand()?;
        let Some((lane, count)) = self.reader.as_vector(vector.ty) else { return self.wrong_operands(word) };
        Ok((vector, lane, count))
    }

    /// Reads the index of a lane. An index out of range gives poison and must not throw, so it is clamped to the last
    /// lane.
    fn lane_index(&mut self, count: u64) -> Imported<Value> {
        let Typed { ty: Ty::Int(bits @ ..=64), value } = self.next_operand()? else {
            return unsupported(self.at, "an index of a lane that is not an integer of at most 64 bits");
        };
        if let Some(index) = self.body.as_bits(value) {
            return Ok(self.body.constant(Type::I64, index.min(count - 1)));
        }
        let index = self.resize(value, bits, 64, false);
        Ok(self.math_with(Math::Umin, index, count - 1))
    }

    pub(super) fn extract_element(&mut self) -> Imported<Typed> {
        let (vector, ty, count) = self.vector_operand("extractelement")?;
        let (operands, held) = ([self.unwrap(vector), self.lane_index(count)?], self.reader.held(ty));
        Ok(Typed { ty, value: self.plain(Op::GetElement, held, &operands) })
    }

    pub(super) fn insert_element(&mut self) -> Imported<Typed> {
        let (vector, lane, count) = self.vector_operand("insertelement")?;
        let (lanes, new, index) = (self.unwrap(vector), self.next_operand_of(lane)?, self.lane_index(count)?);
        let changed = self.plain(Op::WithElement, self.body.ty(lanes), &[lanes, index, new]);
        Ok(Typed { ty: vector.ty, value: self.wrap(vector.ty, changed) })
    }

    pub(super) fn shuffle_vector(&mut self) -> Imported<Typed> {
        let (first, lane, count) = self.vector_operand("shufflevector")?;
        let second = Typed { ty: first.ty, value: self.next_operand_of(first.ty)? };
        let picks = self.shuffle_mask(2 * count)?;
        let ty = self.reader.vector_type(lane, picks.len() as u64, self.at)?;
        let (sources, result) = ([first, second].map(|source| self.unwrap(source)), self.reader.lanes_type(ty));
        if result.is_vector() && self.body.ty(sources[0]).is_vector() && picks.iter().all(|&pick| pick < count) {
            let indices = Vec::from_iter(picks.iter().map(|&pick| self.body.constant(Type::I32, pick)));
            let indices = self.plain(Op::Make, result.with_lane(Type::I32), &indices);
            let permuted = self.plain(Op::Permute, result, &[sources[0], indices]);
            return Ok(Typed { ty, value: self.wrap(ty, permuted) });
        }
        let lanes = picks.iter().map(|&pick| self.lane(sources[usize::from(pick >= count)], lane, pick % count));
        let lanes = Vec::from_iter(lanes);
        Ok(Typed { ty, value: self.make_vector(ty, &lanes) })
    }

    /// Reads a shuffle's constant mask. `choices` is the number of input lanes.
    fn shuffle_mask(&mut self, choices: u64) -> Imported<Vec<u64>> {
        self.reader.cursor.expect(b',')?;
        let mask = self.reader.typed_operand()?;
        let pick = |index: &Operand| index.as_signed().map(|it| it as u64).filter(|&it| it < choices);
        let picks = self.reader.as_vector(mask.ty).and_then(|(_, count)| match &mask.form {
            Form::Zero => Some(vec![0; count as usize]),
            Form::Splat(index) => Some(vec![pick(index)?; count as usize]),
            Form::Members(indices) => indices.iter().map(pick).collect(),
            _ => None,
        });
        picks.map_or_else(|| malformed(mask.at, "a shuffle's mask must be a vector of the numbers of lanes"), Ok)
    }
}
