//! Values known at compile time.

use crate::{FuncId, GlobalId, StrId, Type, Types};
use std::sync::Arc;

/// Something that has an address for as long as the program runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Symbol {
    /// A variable or a `const`.
    Global(GlobalId),
    /// A function's code.
    Function(FuncId),
    /// A string literal.
    Str(StrId),
}

/// An address that is known at compile time only relative to a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Address {
    /// What it points into.
    pub symbol: Symbol,
    /// In bytes from the symbol's start.
    pub offset: i64,
}

/// A value of some type that the context gives.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Constant {
    /// A scalar, zero-extended. For a pointer it is null.
    Bits(u64),
    /// A pointer that is not null.
    Address(Address),
    /// An array or an immutable struct, as it lies in memory.
    Aggregate(Arc<Image>),
}

/// Bytes as they lie in memory, little-endian, with the addresses among them kept symbolic.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct Image {
    /// Zeros at the end are left out.
    bytes: Vec<u8>,
    /// By ascending offset. Each covers eight bytes, which are zero in `bytes`.
    addresses: Vec<(u64, Address)>,
}

impl Image {
    /// The bytes up to the last that is not zero.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Each address with the offset at which it lies, in ascending order.
    pub fn addresses(&self) -> &[(u64, Address)] {
        &self.addresses
    }

    /// Puts nulls in place of the addresses that are `wanted`, and returns those.
    pub fn take_addresses(&mut self, wanted: impl Fn(&Address) -> bool) -> Vec<(u64, Address)> {
        self.addresses.extract_if(.., |(_, address)| wanted(address)).collect()
    }

    /// The symbol of each address, to rename.
    pub fn symbols_mut(&mut self) -> impl Iterator<Item = &mut Symbol> {
        self.addresses.iter_mut().map(|(_, address)| &mut address.symbol)
    }

    /// Adds bytes at an offset past everything added so far.
    pub fn append_bytes(&mut self, offset: u64, bytes: &[u8]) {
        if let Some(last) = bytes.iter().rposition(|&byte| byte != 0) {
            // Growing for the gap and then again for the bytes would double the capacity, which is costly after a long gap.
            self.bytes.resize(offset as usize + last + 1, 0);
            self.bytes[offset as usize..].copy_from_slice(&bytes[..=last]);
        }
    }

    /// Adds a value at an offset past everything added so far.
    pub fn append(&mut self, offset: u64, value: &Constant) {
        match value {
            Constant::Bits(bits) => self.append_bytes(offset, &bits.to_le_bytes()),
            Constant::Address(address) => self.addresses.push((offset, *address)),
            Constant::Aggregate(image) => {
                self.append_bytes(offset, &image.bytes);
                self.addresses.extend(image.addresses.iter().map(|&(at, address)| (offset + at, address)));
            }
        }
    }

    fn bytes_in(&self, offset: u64, size: u64) -> &[u8] {
        let clamp = |at: u64| at.min(self.bytes.len() as u64) as usize;
        &self.bytes[clamp(offset)..clamp(offset + size)]
    }

    /// The addresses that overlap the range.
    fn addresses_in(&self, offset: u64, size: u64) -> &[(u64, Address)] {
        let first = self.addresses.partition_point(|entry| entry.0 + 8 <= offset);
        let end = self.addresses.partition_point(|entry| entry.0 < offset + size);
        &self.addresses[first..end.max(first)]
    }

    /// Whether the range holds only zero bytes, and no part of an address.
    pub fn is_zero(&self, offset: u64, size: u64) -> bool {
        self.addresses_in(offset, size).is_empty() && self.bytes_in(offset, size).iter().all(|&byte| byte == 0)
    }

    /// The scalar of `size` bytes at `offset`, whatever its type. `None` if it is only part of an address.
    pub fn scalar(&self, offset: u64, size: u64) -> Option<Constant> {
        match self.addresses_in(offset, size) {
            [] => {
                Some(Constant::Bits(self.bytes_in(offset, size).iter().rfold(0, |bits, &b| bits << 8 | u64::from(b))))
            }
            [(at, address)] if *at == offset && size == 8 => Some(Constant::Address(*address)),
            _ => None,
        }
    }

    /// What a load of `ty` at `offset` gives. `None` if that mixes up addresses and numbers.
    pub fn load(&self, types: &Types, ty: Type, offset: u64) -> Option<Constant> {
        if types.is_aggregate(ty) {
            let mut image = Some(Image::default());
            types.for_each_scalar(ty, 0, &mut |scalar, at| match (&mut image, self.load(types, scalar, offset + at)) {
                (Some(image), Some(value)) => image.append(at, &value),
                _ => image = None,
            });
            return image.map(|image| Constant::Aggregate(Arc::new(image)));
        }
        match self.scalar(offset, types.size(ty))? {
            Constant::Bits(bits) if ty == Type::BOOL => Some(Constant::Bits((bits != 0).into())),
            Constant::Bits(bits) => (bits == 0 || !types.is_address(ty)).then_some(Constant::Bits(bits)),
            address => (ty == Type::PTR).then_some(address),
        }
    }
}
