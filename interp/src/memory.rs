//! Allocations, and the checks on each access to them.

use super::stop::StopKind;
use irc_ir::{Layout, Linkage, Module, Side, Storage, Symbol};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// An address with the allocation that it was derived from.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(super) struct Pointer {
    pub address: u64,
    /// The allocation's position and generation, or zero for none.
    pub origin: u64,
}

impl Pointer {
    pub fn plus(self, bytes: u64) -> Pointer {
        Pointer { address: self.address.wrapping_add(bytes), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    Symbol(Symbol),
    Slot,
    Object,
    /// From `device_alloc`.
    Buffer,
    DynamicShared,
    /// From the C library.
    Heap,
}

impl Kind {
    pub fn describe(self, module: &Module) -> String {
        match self {
            Kind::Symbol(symbol) => module.describe_symbol(symbol),
            Kind::Slot => "a stack slot".into(),
            Kind::Object => "an object".into(),
            Kind::DynamicShared => "the launch's shared memory".into(),
            Kind::Heap => "a block from the C library".into(),
            Kind::Buffer => "a block from `device_alloc`".into(),
        }
    }
}

/// What each byte holds: nothing yet, data, or byte `k` of a pointer as `POINTER + k`.
const UNWRITTEN: u8 = 0;
const DATA: u8 = 1;
const POINTER: u8 = 2;
const POINTER_MARKS: [u8; 8] = [2, 3, 4, 5, 6, 7, 8, 9];
/// What an allocation costs the interpreter beyond its bytes.
const OVERHEAD: u64 = 64;

pub(super) struct Allocation {
    pub kind: Kind,
    pub side: Side,
    /// Later allocations have higher addresses, so this is also their age.
    pub base: u64,
    pub size: u64,
    generation: u32,
    /// Empty for a symbol until it is first accessed.
    bytes: Vec<u8>,
    marks: Vec<u8>,
    /// The origin of the pointer that starts in each group of eight bytes.
    origins: Vec<u64>,
}

/// A range that has been checked for one access.
pub(super) struct Span {
    allocation: usize,
    pub start: usize,
}

/// What a load read, apart from the bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Data,
    Unwritten,
    Pointer(u64),
    /// Bytes of one or more pointers, but not one whole pointer.
    Pieces,
}

pub(super) struct Memory {
    allocations: Vec<Allocation>,
    free: Vec<u32>,
    symbols: FxHashMap<(Symbol, Side), Pointer>,
    /// The origin of each allocation whose address has been turned into a number, by its base.
    exposed: BTreeMap<u64, u64>,
    next_address: u64,
    pub used: u64,
    pub limit: u64,
    /// The side that is running, which gets what is allocated.
    pub side: Side,
    /// Whether each side is kept from the memory of the other.
    sides_apart: bool,
}

fn undefined<T>(what: String) -> Result<T, StopKind> {
    Err(StopKind::Undefined(what))
}

impl Memory {
    pub fn new(limit: u64, sides_apart: bool) -> Self {
        let (symbols, exposed) = (FxHashMap::default(), BTreeMap::new());
        let (allocations, free, side) = (Vec::new(), Vec::new(), Side::Host);
        Self { allocations, free, symbols, exposed, next_address: 1 << 16, used: 0, limit, side, sides_apart }
    }

    /// Does something as `side` would.
    pub fn on<T>(&mut self, side: Side, action: impl FnOnce(&mut Self) -> T) -> T {
        let running = std::mem::replace(&mut self.side, side);
        let result = action(self);
        self.side = running;
        result
    }

    /// The side whose memory holds a symbol. Each side has its own copy of a `const` or a string, and its own address
    /// for a function.
    fn home(&self, module: &Module, symbol: Symbol) -> Side {
        match symbol {
            Symbol::Global(id) if module.globals[id].storage != Storage::Host => Side::Device,
            _ if module.is_read_only(symbol) => self.side,
            _ => Side::Host,
        }
    }

    /// An address above that of everything allocated so far, and below that of everything to come.
    pub fn now(&self) -> u64 {
        self.next_address
    }

    fn charge(&mut self, bytes: u64) -> Result<(), StopKind> {
        if self.used + bytes > self.limit {
            return Err(StopKind::Limit(format!("{} bytes of memory", self.limit)));
        }
        self.used += bytes;
        Ok(())
    }

    fn reserve(&mut self, kind: Kind, layout: Layout) -> Pointer {
        // An address is aligned to no more than was asked, so that under-aligned access always shows.
        let align = u64::from(layout.align);
        let base = self.next_address.next_multiple_of(2 * align) + align;
        self.next_address = base + layout.size + 16;
        let position = self.free.pop().unwrap_or_else(|| {
            let (bytes, marks, origins) = (Vec::new(), Vec::new(), Vec::new());
            self.allocations.push(Allocation {
                kind,
                side: self.side,
                base,
                size: 0,
                generation: 1,
                bytes,
                marks,
                origins,
            });
            self.allocations.len() as u32 - 1
        });
        let allocation = &mut self.allocations[position as usize];
        (allocation.kind, allocation.side, allocation.base, allocation.size) = (kind, self.side, base, layout.size);
        Pointer { address: base, origin: u64::from(allocation.generation) << 32 | u64::from(position) }
    }

    pub fn allocate(&mut self, kind: Kind, layout: Layout) -> Result<Pointer, StopKind> {
        self.charge(layout.size + OVERHEAD)?;
        let pointer = self.reserve(kind, layout);
        let allocation = &mut self.allocations[pointer.origin as u32 as usize];
        if layout.size > 4096 {
            // Fresh zeros cost nothing until they are touched.
            (allocation.bytes, allocation.marks) =
                (vec![0; layout.size as usize], vec![UNWRITTEN; layout.size as usize]);
        }
        allocation.bytes.resize(layout.size as usize, 0);
        allocation.marks.resize(layout.size as usize, UNWRITTEN);
        Ok(pointer)
    }

    /// Fills memory that was just allocated. Unlike a store, that is no effect of the program.
    pub fn initialize(&mut self, pointer: Pointer, bytes: impl Iterator<Item = u8>) {
        let span = Span { allocation: pointer.origin as u32 as usize, start: 0 };
        bytes.enumerate().for_each(|(offset, byte)| self.write(&span, offset, 1, byte.into()));
    }

    pub fn release(&mut self, pointer: Pointer) {
        let allocation = &mut self.allocations[pointer.origin as u32 as usize];
        allocation.generation = allocation.generation.checked_add(1).unwrap_or(1);
        allocation.bytes.clear();
        allocation.marks.clear();
        allocation.origins.clear();
        if allocation.size > 4096 {
            (allocation.bytes, allocation.marks, allocation.origins) = Default::default();
        }
        self.used -= allocation.size + OVERHEAD;
        if !self.exposed.is_empty() {
            self.exposed.remove(&allocation.base);
        }
        self.free.push(pointer.origin as u32);
    }

    pub fn symbol(&mut self, module: &Module, symbol: Symbol) -> Pointer {
        let side = self.home(module, symbol);
        if let Some(&known) = self.symbols.get(&(symbol, side)) {
            return known;
        }
        let size = self.library_variable(module, symbol).map_or(0, |bytes| bytes.len() as u64);
        let layout = module.extent(symbol).unwrap_or(Layout { size, align: 16 });
        let pointer = match module.may_be_null(symbol) {
            true if self.sides_apart => Pointer::default(),
            // Only the linker knows, so this is an address that an evaluation can neither compare nor return.
            true => self.reserve(Kind::Heap, layout),
            false => self.on(side, |memory| memory.reserve(Kind::Symbol(symbol), layout)),
        };
        self.symbols.insert((symbol, side), pointer);
        pointer
    }

    fn library_variable(&self, module: &Module, symbol: Symbol) -> Option<[u8; 8]> {
        let Symbol::Global(id) = symbol else { return None };
        let global =
            Some(&module.globals[id]).filter(|global| self.sides_apart && global.linkage == Linkage::Extern)?;
        super::library::variable(&module.names[global.name])
    }

    /// The bytes of a global up to the last that is not zero.
    pub fn contents(&self, module: &Module, id: irc_ir::GlobalId) -> Vec<u8> {
        let symbol = Symbol::Global(id);
        let touched =
            self.symbols.get(&(symbol, self.home(module, symbol))).and_then(|&pointer| self.allocation(pointer));
        let bytes = touched.map(|at| at.bytes.as_slice()).filter(|bytes| !bytes.is_empty());
        let bytes = bytes.unwrap_or(module.globals[id].init.bytes());
        bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].to_vec()
    }

    /// The allocation that a pointer was derived from, if that is still alive.
    pub fn allocation(&self, pointer: Pointer) -> Option<&Allocation> {
        let allocation = self.allocations.get(pointer.origin as u32 as usize);
        allocation.filter(|allocation| u64::from(allocation.generation) == pointer.origin >> 32)
    }

    pub fn expose(&mut self, origin: u64) {
        if let Some(allocation) = self.allocation(Pointer { address: 0, origin }) {
            self.exposed.insert(allocation.base, origin);
        }
    }

    pub fn recover(&self, address: u64) -> Pointer {
        let below = self.exposed.range(..=address).next_back().map(|(_, &origin)| Pointer { address, origin });
        let inside = |pointer: &Pointer| self.allocation(*pointer).is_some_and(|a| address - a.base <= a.size);
        below.filter(inside).unwrap_or(Pointer { address, origin: 0 })
    }

    /// Checks that `size` bytes at `pointer` may be accessed at all.
    #[inline]
    pub fn check(&mut self, module: &Module, pointer: Pointer, size: u64, align: u32) -> Result<Span, StopKind> {
        if let Some(allocation) = self.allocation(pointer) {
            let start = pointer.address.wrapping_sub(allocation.base);
            let inside = start.checked_add(size).is_some_and(|end| end <= allocation.bytes.len() as u64);
            if inside && allocation.side == self.side && pointer.address & u64::from(align - 1) == 0 {
                return Ok(Span { allocation: pointer.origin as u32 as usize, start: start as usize });
            }
        }
        self.check_slowly(module, pointer, size, align)
    }

    #[cold]
    fn check_slowly(&mut self, module: &Module, pointer: Pointer, size: u64, align: u32) -> Result<Span, StopKind> {
        let Some(allocation) = self.allocation(pointer) else {
            return undefined(match pointer {
                Pointer { origin: 1.., .. } => "access to memory after its end of life".into(),
                Pointer { address: 0, .. } => "access through a null pointer".into(),
                _ => format!(
                    "access at address {:#x}, which is outside every allocation that it may reach",
                    pointer.address
                ),
            });
        };
        let (kind, length, start) = (allocation.kind, allocation.size, pointer.address.wrapping_sub(allocation.base));
        let (what, side, is_filled) = (kind.describe(module), allocation.side, allocation.bytes.len() as u64 == length);
        if side != self.side && self.sides_apart {
            let why = match kind {
                Kind::Symbol(Symbol::Global(id)) if module.globals[id].storage != Storage::Host => "",
                Kind::Symbol(symbol) if module.is_read_only(symbol) => {
                    "; each side has its own copy, at its own address"
                }
                _ => "",
            };
            return undefined(format!("the {} accesses {what}, which is {side} memory{why}", self.side));
        }
        if let Kind::Symbol(Symbol::Global(id)) = kind
            && !is_filled
            && self.sides_apart
            && module.globals[id].storage == Storage::Shared
        {
            return undefined(format!("{what} is `shared`, so only a thread can take its address"));
        }
        if matches!(kind, Kind::Symbol(Symbol::Global(id)) if module.globals[id].linkage == Linkage::Extern)
            && length == 0
        {
            return Err(StopKind::Instruction("extern global"));
        }
        if start.checked_add(size).is_none_or(|end| end > length) {
            let start = start as i64;
            return undefined(format!(
                "out of bounds: {size} bytes at offset {start} are outside {what}, of {length} bytes"
            ));
        }
        if !pointer.address.is_multiple_of(align.into()) {
            return undefined(format!(
                "misaligned access: offset {start} of {what} is below the type's alignment of {align}"
            ));
        }
        let span = Span { allocation: pointer.origin as u32 as usize, start: start as usize };
        if let (Kind::Symbol(symbol), false) = (kind, is_filled) {
            self.fill(module, symbol, span.allocation)?;
        }
        Ok(span)
    }

    fn fill(&mut self, module: &Module, symbol: Symbol, position: usize) -> Result<(), StopKind> {
        let size = self.allocations[position].size;
        self.charge(size)?;
        let (text, provided) = (module.read_only_image(symbol), self.library_variable(module, symbol));
        let image = match symbol {
            Symbol::Global(id) => &module.globals[id].init,
            _ => text.as_deref().ok_or(StopKind::Undefined("access to a function's code".into()))?,
        };
        let allocation = &mut self.allocations[position];
        (allocation.bytes, allocation.marks) = (vec![0; size as usize], vec![DATA; size as usize]);
        let bytes = provided.as_ref().map_or(image.bytes(), |bytes| bytes);
        allocation.bytes[..bytes.len()].copy_from_slice(bytes);
        for &(offset, address) in image.addresses() {
            let pointer = self.symbol(module, address.symbol).plus(address.offset as u64);
            self.write_pointer(&Span { allocation: position, start: 0 }, offset as usize, pointer);
        }
        Ok(())
    }

    #[inline]
    pub fn read(&self, span: &Span, offset: usize, size: usize) -> (u64, Found) {
        fn word(bytes: &[u8]) -> u64 {
            match *bytes {
                [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
                _ => bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            }
        }
        let (allocation, at) = (&self.allocations[span.allocation], span.start + offset);
        let marks = &allocation.marks[at..at + size];
        let found = match word(marks) {
            all if all == 0x0101_0101_0101_0101 >> (64 - 8 * size) => Found::Data,
            all if all == u64::from_le_bytes(POINTER_MARKS) => Found::Pointer(allocation.origins[at / 8]),
            _ if marks.iter().any(|&mark| mark >= POINTER) => Found::Pieces,
            _ => Found::Unwritten,
        };
        (word(&allocation.bytes[at..at + size]), found)
    }

    /// Exposes the allocations of the pointers that have bytes in a range.
    pub fn expose_within(&mut self, span: &Span, range: Range<usize>) {
        for at in range.map(|offset| span.start + offset) {
            let allocation = &self.allocations[span.allocation];
            let start = allocation.marks[at].checked_sub(POINTER).and_then(|position| at.checked_sub(position.into()));
            if let Some(&origin) = start.and_then(|start| allocation.origins.get(start / 8)) {
                self.expose(origin);
            }
        }
    }

    #[inline]
    pub fn write(&mut self, span: &Span, offset: usize, size: usize, bits: u64) {
        let (allocation, at) = (&mut self.allocations[span.allocation], span.start + offset);
        allocation.bytes[at..at + size].copy_from_slice(&bits.to_le_bytes()[..size]);
        allocation.marks[at..at + size].fill(DATA);
    }

    pub fn write_pointer(&mut self, span: &Span, offset: usize, pointer: Pointer) {
        self.write(span, offset, 8, pointer.address);
        if pointer.origin != 0 {
            let (allocation, at) = (&mut self.allocations[span.allocation], span.start + offset);
            allocation.marks[at..at + 8].copy_from_slice(&POINTER_MARKS);
            allocation.origins.resize(allocation.bytes.len() / 8 + 1, 0);
            allocation.origins[at / 8] = pointer.origin;
        }
    }

    pub fn set(&mut self, span: &Span, size: usize, byte: u8) {
        let (allocation, range) = (&mut self.allocations[span.allocation], span.start..span.start + size);
        allocation.bytes[range.clone()].fill(byte);
        allocation.marks[range].fill(DATA);
    }

    /// Copies bytes as they are, unwritten ones and whole pointers included. Returns whether it cut a pointer in two.
    pub fn copy(&mut self, to: &Span, from: &Span, size: usize) -> bool {
        let (source, range) = (&self.allocations[from.allocation], from.start..from.start + size);
        let (bytes, mut marks) = (source.bytes[range.clone()].to_vec(), source.marks[range].to_vec());
        let (mut pointers, mut pieces, mut at) = (Vec::new(), Vec::new(), 0);
        while at < size && !source.origins.is_empty() {
            if marks[at..].starts_with(&POINTER_MARKS) {
                let address = self.read(from, at, 8).0;
                pointers.push((at, Pointer { address, origin: source.origins[(from.start + at) / 8] }));
                at += 7;
            } else if marks[at] >= POINTER {
                marks[at] = DATA;
                pieces.push(at);
            }
            at += 1;
        }
        pieces.iter().for_each(|&at| self.expose_within(from, at..at + 1));
        let target = &mut self.allocations[to.allocation];
        target.bytes[to.start..to.start + size].copy_from_slice(&bytes);
        target.marks[to.start..to.start + size].copy_from_slice(&marks);
        pointers.into_iter().for_each(|(at, pointer)| self.write_pointer(to, at, pointer));
        !pieces.is_empty()
    }
}
