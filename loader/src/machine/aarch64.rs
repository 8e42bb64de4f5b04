//! AArch64, as Arm's ELF ABI defines its relocations.

use super::{ENTRY_BYTES, Reference};
use crate::thread_local::{self, Variable};
use object::elf::*;
use std::ffi::c_void;

pub(crate) const ARCHITECTURE: object::Architecture = object::Architecture::Aarch64;

/// What a type of relocation needs, and how many bytes it changes.
pub(crate) fn classify(kind: u32) -> Option<(Reference, usize)> {
    Some(match kind {
        R_AARCH64_ABS64 => (Reference::Absolute, 8),
        R_AARCH64_ABS32 => (Reference::Absolute, 4),
        R_AARCH64_PREL64 => (Reference::Near, 8),
        R_AARCH64_PREL32 | R_AARCH64_ADR_PREL_PG_HI21 | R_AARCH64_ADD_ABS_LO12_NC => (Reference::Near, 4),
        R_AARCH64_LDST8_ABS_LO12_NC | R_AARCH64_LDST16_ABS_LO12_NC | R_AARCH64_LDST32_ABS_LO12_NC => {
            (Reference::Near, 4)
        }
        R_AARCH64_LDST64_ABS_LO12_NC | R_AARCH64_LDST128_ABS_LO12_NC => (Reference::Near, 4),
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => (Reference::Call, 4),
        R_AARCH64_ADR_GOT_PAGE | R_AARCH64_LD64_GOT_LO12_NC => (Reference::Got, 4),
        R_AARCH64_TLSDESC_ADR_PAGE21 | R_AARCH64_TLSDESC_LD64_LO12 => (Reference::ThreadLocal, 4),
        R_AARCH64_TLSDESC_ADD_LO12 | R_AARCH64_TLSDESC_CALL => (Reference::ThreadLocal, 4),
        _ => return None,
    })
}

/// Makes the bytes that will lie at `place` refer to `value`. Gives `None` if that is out of their reach.
pub(crate) fn patch(kind: u32, bytes: &mut [u8], place: usize, value: usize) -> Option<()> {
    let distance = value.wrapping_sub(place) as isize;
    let signed = |number: isize, bits: u32| {
        (-1 << (bits - 1)..1 << (bits - 1)).contains(&number).then_some(number as u32 & ((1 << bits) - 1))
    };
    // The offset within a page, in units of the access's size.
    let low_bits =
        |scale: u32| value.is_multiple_of(1 << scale).then_some((0xfff << 10, (value as u32 & 0xfff) >> scale << 10));
    let (mask, field) = match kind {
        R_AARCH64_ABS64 | R_AARCH64_PREL64 => {
            bytes.copy_from_slice(&(if kind == R_AARCH64_ABS64 { value } else { distance as usize }).to_le_bytes());
            return Some(());
        }
        R_AARCH64_ABS32 => (u32::MAX, u32::try_from(value).ok()?),
        R_AARCH64_PREL32 => (u32::MAX, i32::try_from(distance).ok()? as u32),
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => (0x03ff_ffff, signed(distance >> 2, 26)?),
        R_AARCH64_ADR_PREL_PG_HI21 | R_AARCH64_ADR_GOT_PAGE | R_AARCH64_TLSDESC_ADR_PAGE21 => {
            let pages = signed((value >> 12).wrapping_sub(place >> 12) as isize, 21)?;
            (0x60ff_ffe0, (pages & 3) << 29 | pages >> 2 << 5)
        }
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC | R_AARCH64_TLSDESC_ADD_LO12 => low_bits(0)?,
        R_AARCH64_LDST16_ABS_LO12_NC => low_bits(1)?,
        R_AARCH64_LDST32_ABS_LO12_NC => low_bits(2)?,
        R_AARCH64_LDST64_ABS_LO12_NC | R_AARCH64_LD64_GOT_LO12_NC | R_AARCH64_TLSDESC_LD64_LO12 => low_bits(3)?,
        R_AARCH64_LDST128_ABS_LO12_NC => low_bits(4)?,
        // `TLSDESC_CALL` only marks the call, for a linker that would shorten the sequence.
        _ => (0, 0),
    };
    let word = u32::from_le_bytes((&*bytes).try_into().ok()?);
    bytes.copy_from_slice(&(word & !mask | field).to_le_bytes());
    Some(())
}

/// Code that jumps to the address that `slot` holds: `ldr x16, .+16`, `ldar x16, [x16]`, `br x16`, and then the slot's address.
pub(crate) fn stub(slot: usize) -> [u8; ENTRY_BYTES] {
    let mut code = [0; ENTRY_BYTES];
    code[..12].copy_from_slice([0x5800_0090, 0xc8df_fe10, 0xd61f_0200].map(u32::to_le_bytes).as_flattened());
    code[16..].copy_from_slice(&slot.to_le_bytes());
    code
}

/// A TLS descriptor: the function that resolves it, and then what that function needs.
pub(crate) fn thread_local_entry(variable: Variable) -> [usize; 3] {
    [(resolve_descriptor as *const c_void).expose_provenance(), variable.block, variable.offset]
}

pub(crate) fn routine(name: &str, _has_foreign_code: bool) -> Option<*const c_void> {
    (name == "irc_switch_stacks").then_some(switch_stacks as *const c_void)
}

/// Gives the distance of a variable from the thread pointer.
// SAFETY: the convention of descriptors preserves every register but `x0`. This saves all that a C function may change.
#[unsafe(naked)]
unsafe extern "C" fn resolve_descriptor(descriptor: *const [usize; 3]) -> isize {
    std::arch::naked_asm!(
        "stp x29, x30, [sp, -16]!; mov x29, sp",
        "stp x1, x2, [sp, -16]!; stp x3, x4, [sp, -16]!; stp x5, x6, [sp, -16]!; stp x7, x8, [sp, -16]!",
        "stp x9, x10, [sp, -16]!; stp x11, x12, [sp, -16]!; stp x13, x14, [sp, -16]!; stp x15, x16, [sp, -16]!",
        "stp x17, x18, [sp, -16]!",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "str q\\n, [sp, -16]!",
        ".endr",
        "add x0, x0, 8; bl {locate}",
        "mrs x1, tpidr_el0; sub x0, x0, x1",
        ".irp n, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0",
        "ldr q\\n, [sp], 16",
        ".endr",
        "ldp x17, x18, [sp], 16",
        "ldp x15, x16, [sp], 16; ldp x13, x14, [sp], 16; ldp x11, x12, [sp], 16; ldp x9, x10, [sp], 16",
        "ldp x7, x8, [sp], 16; ldp x5, x6, [sp], 16; ldp x3, x4, [sp], 16; ldp x1, x2, [sp], 16",
        "ldp x29, x30, [sp], 16",
        "ret",
        locate = sym thread_local::locate,
    );
}

/// Saves the stack pointer at `save`, and goes to the address on top of `stack`, with `fiber` as the first argument.
// SAFETY: when another switch comes back, this restores every register that C's convention preserves.
#[unsafe(naked)]
unsafe extern "C" fn switch_stacks(fiber: *mut c_void, save: *mut *mut c_void, stack: *mut c_void) {
    std::arch::naked_asm!(
        "stp x19, x20, [sp, -16]!; stp x21, x22, [sp, -16]!; stp x23, x24, [sp, -16]!; stp x25, x26, [sp, -16]!",
        "stp x27, x28, [sp, -16]!; str x30, [sp, -16]!",
        "stp d8, d9, [sp, -16]!; stp d10, d11, [sp, -16]!; stp d12, d13, [sp, -16]!; stp d14, d15, [sp, -16]!",
        "adr x9, 2f; stp x9, x29, [sp, -16]!",
        "mov x9, sp; str x9, [x1]; mov sp, x2",
        "ldp x9, x29, [sp], 16; br x9",
        "2: ldp d14, d15, [sp], 16; ldp d12, d13, [sp], 16; ldp d10, d11, [sp], 16; ldp d8, d9, [sp], 16",
        "ldr x30, [sp], 16; ldp x27, x28, [sp], 16",
        "ldp x25, x26, [sp], 16; ldp x23, x24, [sp], 16; ldp x21, x22, [sp], 16; ldp x19, x20, [sp], 16",
        "ret",
    );
}
