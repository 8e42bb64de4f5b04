//! Compares the registers in which a Rust struct and a struct of the IR are passed.
//!
//! Rust cannot list a type's fields. But C's convention passes a small struct's floats and integers in different
//! registers, so a call shows where the floats are. That is also when a mistake would do most harm: the callee would read
//! a register that the caller never wrote.

use irc_ir::{Type, Types};
use std::mem::MaybeUninit;

/// The bits of the two arguments that follow the struct in [`record`], which mark the first registers that it leaves free.
const MARK: u64 = 0x0123_4567_89ab_cdef;
/// The bytes of the struct's first eight, and of the rest.
const FILL: [u8; 2] = [0x11, 0x22];

/// The argument registers, but for the first integer one.
#[derive(Default)]
#[repr(C)]
struct Registers {
    integers: [u64; 3],
    floats: [u64; 5],
}

/// Stores the registers that its other arguments have arrived in.
// SAFETY: the code follows C's convention. It changes no register, and writes only the `Registers` that it is given.
#[unsafe(naked)]
unsafe extern "C" fn record<T>(to: *mut Registers, value: MaybeUninit<T>, integer: u64, float: f64) {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        "mov [rdi], rsi; mov [rdi + 8], rdx; mov [rdi + 16], rcx",
        "movq [rdi + 24], xmm0; movq [rdi + 32], xmm1; movq [rdi + 40], xmm2",
        "ret",
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x1, x2, [x0]; str x3, [x0, 16]",
        "stp d0, d1, [x0, 24]; stp d2, d3, [x0, 40]; str d4, [x0, 56]",
        "ret",
    );
}

/// Whether the first eight bytes of a struct, and the rest, are passed in floating-point registers.
pub(super) type FloatWords = [bool; 2];

/// `None` if the struct is passed in memory or as a vector, where only its layout matters.
pub(super) fn of_rust<T>() -> Option<FloatWords> {
    let size = Some(size_of::<T>()).filter(|size| (1..=32).contains(size))?;
    let (mut value, mut registers) = (MaybeUninit::<T>::uninit(), Registers::default());
    // SAFETY: the bytes lie within the value, which is never taken for a `T`. `MaybeUninit<T>` is passed as `T` is.
    unsafe {
        (0..size).for_each(|at| value.as_mut_ptr().cast::<u8>().add(at).write(FILL[usize::from(at >= 8)]));
        record(&mut registers, value, MARK, f64::from_bits(MARK));
    }
    let used = |registers: &[u64]| registers.iter().position(|&bits| bits == MARK).unwrap_or(registers.len());
    match (used(&registers.integers), used(&registers.floats)) {
        (0, 0) => None,
        // A vector fills one register, whatever its lanes are.
        (0, 1) if size > 8 => None,
        (0, _) => Some([true, size > 8]),
        (_, 0) => Some([false, false]),
        _ => Some(FILL.map(|byte| registers.floats[0] as u8 == byte)),
    }
}

/// The same for a type of the IR that has the layout of such a struct.
pub(super) fn of_ir(types: &Types, ty: Type) -> FloatWords {
    let mut scalars = Vec::new();
    types.for_each_scalar(ty, 0, &mut |scalar, offset| scalars.push((scalar, offset)));
    let is_homogeneous = scalars.len() <= 4 && scalars.iter().all(|it| it.0.is_float() && it.0 == scalars[0].0);
    [false, true].map(|is_second| {
        let mut word = scalars.iter().filter(|(_, offset)| (*offset >= 8) == is_second).peekable();
        word.peek().is_some()
            && if cfg!(target_arch = "aarch64") { is_homogeneous } else { word.all(|it| it.0.is_float()) }
    })
}
