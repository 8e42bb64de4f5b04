//! Accesses of several sizes to the same few bytes, which gives the passes on memory something to find.

use super::function::{Ty, Writer};
use irc_ir::Type;

impl Writer<'_> {
    fn crowded_address(&mut self, alignment: u64) -> String {
        let base = self.random.choice(&self.crowded).expect("the function is a crowded one").clone();
        match self.pick(&[0, 0, 0, 1, 4, 4, 8]) / alignment * alignment {
            0 => base,
            offset => self.temporary("ptr", format!("offset {base}, i8, {offset}")),
        }
    }

    pub fn crowded_statement(&mut self) {
        let scalar =
            self.pick(&[Type::BOOL, Type::I8, Type::I32, Type::I32, Type::I32, Type::I64, Type::I64, Type::F32]);
        let (ty, alignment) = match self.random.u8(..16) {
            0 => (Ty::Mixed, 8),
            1 => (Ty::Words, 4),
            _ => (Ty::Scalar(scalar), u64::from(scalar.bits().div_ceil(8))),
        };
        let address = self.crowded_address(alignment);
        let size = self.pick(&[4, 8, 8, 16]);
        let instruction = match self.random.u8(..16) {
            0..7 => return drop(self.define(ty, format!("load {address}"))),
            7 => format!("memset {address}, {}, {size}", self.pick(&[0, 2, -1])),
            8 => format!("memmove {address}, {}, {size}", self.crowded_address(1)),
            9..12 if matches!(ty, Ty::I32 | Ty::I64) => {
                let old = self.temporary(ty, format!("load {address}"));
                format!("store {address}, {}", self.define(ty, format!("add {old}, 3")))
            }
            _ => {
                let value = self.any(ty);
                format!("store {address}, {}", self.without_nan(ty, value))
            }
        };
        self.line(instruction);
    }
}
