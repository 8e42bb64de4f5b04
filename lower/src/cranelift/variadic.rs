//! The definitions of variadic functions, which Cranelift does not know. Such a function takes every argument register as a
//! parameter, and saves them where C's `va_list` expects them.

use super::abi::{FLOAT_REGISTERS, INTEGER_REGISTERS, IS_X86_64, Used};
use super::translator::{ACCESS, POINTER, STACK_ALIGN, Translator};
use cranelift_codegen::ir::{self, InstBuilder, types};
use irc_ir::{Inst, Layout};

/// The saved integer registers come first, and then the vector registers.
const FLOATS_START: u32 = 8 * INTEGER_REGISTERS;
const SAVED_BYTES: u32 = FLOATS_START + 16 * FLOAT_REGISTERS;
/// The frame pointer and the return address lie between a frame and its arguments.
const FRAME_RECORD_BYTES: u32 = 16;

impl Translator<'_, '_> {
    pub(super) fn save_registers(&mut self, given: &[ir::Value]) {
        let Used { integers, floats, .. } = self.abi.used;
        let slot = self.slot(Layout { size: SAVED_BYTES.into(), align: STACK_ALIGN });
        let offsets = (integers..INTEGER_REGISTERS)
            .map(|it| 8 * it)
            .chain((floats..FLOAT_REGISTERS).map(|it| FLOATS_START + 16 * it));
        let start = self.slot_address(slot);
        for (offset, &register) in offsets.rev().zip(given.iter().rev()) {
            self.builder.ins().store(ACCESS, register, start, offset as i32);
        }
        self.saved_registers = Some(slot);
    }

    pub(super) fn start_variadic(&mut self, inst: &Inst) {
        let Some(slot) = self.saved_registers else { unreachable!("only a variadic function has `va_start`") };
        let (list, saved, Used { integers, floats, stack }) =
            (self.scalar(inst.args[0]), self.slot_address(slot), self.abi.used);
        let frame = self.builder.ins().get_frame_pointer(POINTER);
        let on_stack = self.plus(frame, (FRAME_RECORD_BYTES + stack).into());
        let (next_integer, next_float) = (8 * integers, FLOATS_START + 16 * floats);
        let fields = if IS_X86_64 {
            let [integers, floats] = [next_integer, next_float].map(|offset| self.constant(types::I32, offset.into()));
            vec![(0, integers), (4, floats), (8, on_stack), (16, saved)]
        } else {
            // AArch64 keeps the end of each class's registers, and a negative offset from there.
            let [integers, floats] = [(next_integer, FLOATS_START), (next_float, SAVED_BYTES)].map(|(next, end)| {
                (self.plus(saved, end.into()), self.constant(types::I32, next.wrapping_sub(end).into()))
            });
            vec![(0, on_stack), (8, integers.0), (16, floats.0), (24, integers.1), (28, floats.1)]
        };
        fields.into_iter().for_each(|(offset, field)| _ = self.builder.ins().store(ACCESS, field, list, offset));
    }
}
