//! The initial contents of globals.

use super::{Form, Gep, Operand, Reader, Ty};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Address, Constant, Image, Math, Symbol};

/// A limit on all initializers together. Zeros before the last non-zero byte are stored, so a short text could
/// otherwise ask for any amount of memory.
const MAX_DATA_SIZE: u64 = 1 << 30;

/// What a linker can work out: a number, added to an address if there is one.
#[derive(Clone, Copy)]
struct Relocated {
    symbol: Option<Symbol>,
    bits: u64,
}

impl Reader<'_> {
    pub(super) fn image(&mut self, initializer: &Operand) -> Imported<Image> {
        let mut image = Image::default();
        self.write(&mut image, initializer, 0)?;
        self.data_size += image.bytes().len() as u64;
        Ok(image)
    }

    fn write(&mut self, image: &mut Image, operand: &Operand, offset: u64) -> Imported<()> {
        match &operand.form {
            Form::Zero => {}
            _ if self.data_size + offset > MAX_DATA_SIZE => {
                return unsupported(operand.at, "more than 1 GiB of initialized data");
            }
            Form::Bytes(bytes) => image.append_bytes(offset, bytes),
            Form::Bits(limbs) => {
                (offset..).step_by(8).zip(limbs).for_each(|(at, &limb)| image.append(at, &Constant::Bits(limb)));
            }
            Form::Members(members) => {
                self.refuse_packed_bits(operand.ty, operand.at)?;
                for (index, member) in (0..).zip(members) {
                    self.write(image, member, offset + self.member(operand.ty, index).map_or(0, |(_, at)| at))?;
                }
            }
            Form::Splat(lane) => {
                self.refuse_packed_bits(operand.ty, operand.at)?;
                for (_, at) in Vec::from_iter(self.members(operand.ty)) {
                    self.write(image, lane, offset + at)?;
                }
            }
            _ => match self.relocated(operand)? {
                Relocated { symbol: None, bits } => image.append(offset, &Constant::Bits(bits)),
                Relocated { symbol: Some(symbol), bits } => {
                    image.append(offset, &Constant::Address(Address { symbol, offset: bits as i64 }));
                }
            },
        }
        Ok(())
    }

    fn relocated(&mut self, operand: &Operand) -> Imported<Relocated> {
        let refuse = || unsupported(operand.at, "an initializer that is neither a number nor an address plus a number");
        if !matches!(operand.ty, Ty::Ptr | Ty::Int(64)) {
            return refuse();
        }
        Ok(match &operand.form {
            Form::Zero => Relocated { symbol: None, bits: 0 },
            Form::Bits(limbs) => Relocated { symbol: None, bits: limbs[0] },
            Form::Global(name) => Relocated { symbol: Some(self.symbol(name, operand.at)?), bits: 0 },
            Form::Cast(_, inner) => self.relocated(inner)?,
            Form::Gep(gep) => {
                let base = self.relocated(&gep.base)?;
                Relocated { bits: base.bits.wrapping_add(self.displacement(gep)?), ..base }
            }
            Form::Binary(math, operands) => {
                let (a, b) = (self.relocated(&operands[0])?, self.relocated(&operands[1])?);
                let (symbol, bits) = match (math, a.symbol, b.symbol) {
                    (Math::Add, symbol, None) | (Math::Add, None, symbol) => (symbol, a.bits.wrapping_add(b.bits)),
                    (Math::Sub, symbol, None) => (symbol, a.bits.wrapping_sub(b.bits)),
                    (Math::Sub, first, second) if first == second => (None, a.bits.wrapping_sub(b.bits)),
                    _ => return refuse(),
                };
                Relocated { symbol, bits }
            }
            Form::Local(_) | Form::Bytes(_) | Form::Members(_) | Form::Splat(_) => return refuse(),
        })
    }

    fn displacement(&mut self, gep: &Gep) -> Imported<u64> {
        let (mut ty, mut total) = (gep.pointee, 0u64);
        for (position, index) in gep.indices.iter().enumerate() {
            let Some(count) = index.as_signed() else { return malformed(index.at, "expected an integer literal") };
            let (inner, bytes) = match if position == 0 { Some(ty) } else { self.element(ty) } {
                Some(element) => (element, self.size(element).wrapping_mul(count as u64)),
                None => self.indexed_field(ty, index).map(|(_, field, offset)| (field, offset))?,
            };
            (ty, total) = (inner, total.wrapping_add(bytes));
        }
        Ok(total)
    }
}
