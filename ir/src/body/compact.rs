//! Compaction, which drops what no block has and renumbers the rest. It runs after every pass, so its inner loop is tuned.

use super::{Block, Body, Inst, Operands, Value};
use crate::{Cfg, EntityRef, Loc, Name, Op, Type};
use cranelift_entity::packed_option::ReservedValue;
use rustc_hash::FxHashMap;

/// Copies values into a new arena.
struct Renumbering<'b> {
    old: &'b [Inst],
    /// The new number of each old value, once it has been copied.
    numbers: Vec<Value>,
    values: Vec<Inst>,
    names: Vec<Name>,
    constants: &'b mut FxHashMap<(Op, Type), Value>,
}

impl Renumbering<'_> {
    #[inline(always)]
    fn push(&mut self, inst: Inst, name: Name) -> Value {
        self.names.push(name);
        self.values.push(inst);
        Value::new(self.values.len() - 1)
    }

    #[inline(always)]
    fn definition(&mut self, value: Value, name: Name) -> Value {
        let inst = &self.old[value.index()];
        let args = match *inst.args {
            [] => Operands::new(),
            // Lists of one and of two operands share this arm, because a branch between them would often be mispredicted.
            ref few if few.len() <= 2 => {
                let (first, last) = (self.operand(few[0]), self.operand(few[few.len() - 1]));
                Operands::from_buf_and_len([first, last, last, last], few.len())
            }
            ref many => many.iter().map(|&arg| self.operand(arg)).collect(),
        };
        self.numbers[value.index()] = self.push(Inst { args, ..*inst }, name);
        self.numbers[value.index()]
    }

    /// A definition dominates its uses, so an operand that has not been seen yet is a constant.
    #[inline(always)]
    fn operand(&mut self, value: Value) -> Value {
        let number = self.numbers[value.index()];
        if number.is_reserved_value() { self.constant(value) } else { number }
    }

    #[inline(never)]
    fn constant(&mut self, value: Value) -> Value {
        let &Inst { op, ty, .. } = &self.old[value.index()];
        assert!(op.is_constant(), "{value:?} = {op:?} is used where it is not defined");
        let next = Value::new(self.values.len());
        let number = *self.constants.entry((op, ty)).or_insert(next);
        if number == next {
            self.push(Inst::new(op, ty, &[], Loc::NONE), Name::NONE);
        }
        self.numbers[value.index()] = number;
        number
    }
}

impl Body {
    /// Drops unreachable blocks and unplaced values, and renumbers the rest in reverse postorder.
    pub fn compact(&mut self) {
        self.compact_in(&Cfg::reverse_postorder(self));
    }

    /// Like [`Body::compact`], for a caller that has the reverse postorder already.
    pub fn compact_in(&mut self, order: &[Block]) {
        if !order.iter().copied().eq(self.blocks.keys()) {
            self.keep_blocks(order);
        }
        let placed: usize = self.blocks.values().map(|data| data.params.len() + data.insts.len()).sum();
        // The next pass probably adds a few values, and should not have to move all the others for that.
        let count = placed + placed / 8 + self.constants.len();
        self.constants.clear();
        let mut new = Renumbering {
            old: self.values.values().as_slice(),
            numbers: vec![Value::reserved_value(); self.values.len()],
            values: Vec::with_capacity(count),
            names: Vec::with_capacity(count),
            constants: &mut self.constants,
        };
        for data in self.blocks.values_mut() {
            for value in data.params.iter_mut() {
                *value = new.definition(*value, self.names[*value]);
            }
            for value in &mut data.insts {
                *value = new.definition(*value, self.names[*value]);
            }
            data.exit.map_uses(|value| new.operand(value));
        }
        let Renumbering { numbers, values, names, .. } = new;
        (self.values, self.names) = (values.into(), names.into());
        self.settled = self.settled.renumbered(&numbers, self.values.len());
        if let Some(pinned) = &mut self.pinned {
            let number = |old: Value| Some(numbers[old.index()]).filter(|new| !new.is_reserved_value());
            pinned.renumber(order, number, self.values.len());
        }
    }
}
