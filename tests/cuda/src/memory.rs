//! The device's state spaces.

use crate::error::{Code, Result};
use std::collections::BTreeMap;

/// What memory and registers hold before they are written, so that nothing can rely on zeros.
pub const JUNK: u8 = 0xa5;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Space {
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    const WINDOW: u64 = 1 << 40;
    /// No host has memory here, so a host that follows a device's pointer crashes.
    pub const GLOBAL_START: u64 = 0x0dec << 48;

    pub fn from_word(word: &str) -> Option<Space> {
        Some(match word {
            "global" => Space::Global,
            "const" => Space::Const,
            "shared" => Space::Shared,
            "local" => Space::Local,
            "param" => Space::Param,
            _ => return None,
        })
    }

    /// What `cvta` adds to an address in this space.
    pub fn window(self) -> u64 {
        self as u64 * Self::WINDOW
    }

    /// The space that a generic address lies in, and the address within it.
    pub fn of_generic(address: u64) -> (Space, u64) {
        let windows = [Space::Const, Space::Shared, Space::Local, Space::Param];
        let space = windows.into_iter().find(|&space| address / Self::WINDOW == space as u64).unwrap_or(Space::Global);
        (space, address - space.window())
    }
}

/// The allocations of one space, with gaps between them so that an overrun shows.
#[derive(Clone)]
pub struct Region {
    allocations: BTreeMap<u64, Vec<u8>>,
    next: u64,
}

impl Region {
    pub fn starting_at(next: u64) -> Self {
        Self { allocations: BTreeMap::new(), next }
    }

    /// The address is aligned to no more than was asked.
    pub fn allocate(&mut self, bytes: Vec<u8>, align: u64) -> u64 {
        let address = self.next.next_multiple_of(2 * align) + align;
        self.next = address + bytes.len() as u64 + 256;
        self.place(address, bytes);
        address
    }

    pub fn place(&mut self, address: u64, bytes: Vec<u8>) {
        self.allocations.insert(address, bytes);
    }

    pub fn release(&mut self, address: u64) {
        self.allocations.remove(&address);
    }

    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let below = self.allocations.range_mut(..=address).next_back();
        let found = below.and_then(|(base, bytes)| bytes.get_mut((address - base) as usize..)?.get_mut(..size));
        found.ok_or_else(|| Code::IllegalAddress.because(format!("no allocation holds {size} bytes at {address:#x}")))
    }
}

/// The memory that outlives a launch.
pub struct Memory {
    pub global: Region,
    pub constant: Region,
}

impl Default for Memory {
    fn default() -> Self {
        Self { global: Region::starting_at(Space::GLOBAL_START), constant: Region::starting_at(1 << 28) }
    }
}

impl Memory {
    /// The bytes at a generic address, as the host may copy them.
    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        match Space::of_generic(address) {
            (Space::Const, address) => self.constant.bytes(address, size),
            _ => self.global.bytes(address, size),
        }
    }
}
