//! x86-64, as the System V ABI defines its relocations.

use super::{ENTRY_BYTES, Reference};
use crate::thread_local::{self, Variable};
use object::elf::*;
use std::ffi::c_void;

pub(crate) const ARCHITECTURE: object::Architecture = object::Architecture::X86_64;

/// What a type of relocation needs, and how many bytes it changes.
pub(crate) fn classify(kind: u32) -> Option<(Reference, usize)> {
    Some(match kind {
        R_X86_64_64 => (Reference::Absolute, 8),
        R_X86_64_32 => (Reference::Absolute, 4),
        R_X86_64_PC32 => (Reference::Near, 4),
        R_X86_64_PC64 => (Reference::Near, 8),
        R_X86_64_PLT32 => (Reference::Call, 4),
        R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => (Reference::Got, 4),
        R_X86_64_TLSGD => (Reference::ThreadLocal, 4),
        R_X86_64_TLSLD => (Reference::OwnThreadLocals, 4),
        R_X86_64_DTPOFF32 => (Reference::ThreadLocalOffset, 4),
        R_X86_64_DTPOFF64 => (Reference::ThreadLocalOffset, 8),
        _ => return None,
    })
}

/// Makes the bytes that will lie at `place` refer to `value`. Gives `None` if that is out of their reach.
pub(crate) fn patch(kind: u32, bytes: &mut [u8], place: usize, value: usize) -> Option<()> {
    match kind {
        R_X86_64_64 | R_X86_64_DTPOFF64 => bytes.copy_from_slice(&value.to_le_bytes()),
        R_X86_64_32 | R_X86_64_DTPOFF32 => bytes.copy_from_slice(&i32::try_from(value as isize).ok()?.to_le_bytes()),
        R_X86_64_PC64 => bytes.copy_from_slice(&value.wrapping_sub(place).to_le_bytes()),
        _ => bytes.copy_from_slice(&i32::try_from(value.wrapping_sub(place) as isize).ok()?.to_le_bytes()),
    }
    Some(())
}

/// Code that jumps to the address that `slot` holds: `movabs r11, slot` and `jmp [r11]`.
pub(crate) fn stub(slot: usize) -> [u8; ENTRY_BYTES] {
    let mut code = [0xcc; ENTRY_BYTES];
    code[..2].copy_from_slice(&[0x49, 0xbb]);
    code[2..10].copy_from_slice(&slot.to_le_bytes());
    code[10..13].copy_from_slice(&[0x41, 0xff, 0x23]);
    code
}

/// The argument of `__tls_get_addr`.
pub(crate) fn thread_local_entry(variable: Variable) -> [usize; 3] {
    [variable.block, variable.offset, 0]
}

pub(crate) fn routine(name: &str, has_foreign_code: bool) -> Option<*const c_void> {
    match name {
        "__tls_get_addr" if has_foreign_code && is_x86_feature_detected!("avx512f") => {
            Some(locate_saving_registers as *const c_void)
        }
        "__tls_get_addr" => Some(thread_local::locate as *const c_void),
        "irc_switch_stacks" => Some(switch_stacks as *const c_void),
        "irc_call_variadic" => Some(call_variadic as *const c_void),
        _ => None,
    }
}

/// LLVM assumes that `__tls_get_addr` preserves the registers that AVX-512 added. irc's own code is written not to depend on that.
// SAFETY: it keeps the stack aligned, and restores all that it changes besides what a C function may.
#[unsafe(naked)]
unsafe extern "C" fn locate_saving_registers(variable: *const Variable) -> *mut c_void {
    std::arch::naked_asm!(
        "push rbp; mov rbp, rsp; sub rsp, 1024; and rsp, -64",
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "vmovaps [rsp + 64 * \\n - 1024], zmm\\n",
        ".endr",
        "call {locate}",
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "vmovaps zmm\\n, [rsp + 64 * \\n - 1024]",
        ".endr",
        "leave; ret",
        locate = sym thread_local::locate,
    );
}

/// Saves the stack pointer at `save`, and goes to the address on top of `stack`, with `fiber` as the first argument.
// SAFETY: when another switch comes back, this restores every register that C's convention preserves.
#[unsafe(naked)]
unsafe extern "C" fn switch_stacks(fiber: *mut c_void, save: *mut *mut c_void, stack: *mut c_void) {
    std::arch::naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "lea rax, [rip + 2f]; push rax",
        "mov [rsi], rsp; mov rsp, rdx",
        "pop rax; jmp rax",
        "2: pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
    );
}

/// Goes on to the function in `r15`, and tells it that any vector register may hold an argument. Cranelift cannot set `al` itself.
// SAFETY: it changes only `rax`, which holds no argument.
#[unsafe(naked)]
unsafe extern "C" fn call_variadic() {
    std::arch::naked_asm!("mov eax, 8; jmp r15");
}
