//! The blocks and values of one function.

mod address;
mod compact;
mod edit;
mod exit;
mod inlined;
mod inst;
mod replacements;
mod settled;

pub use address::Displacement;
pub use exit::{Edge, Exit, ExitKind};
pub use inlined::InlineSite;
pub use inst::{Block, Inst, Operands, Value, any_operand, copy_short};
pub use replacements::Replacements;

use crate::{Arena, Bits, Late, LateId, Loc, Math, Name, Op, SideTables, Symbol, Type};
use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut};

/// The contents of a [`Block`].
#[derive(PartialEq, Hash, Debug, Default)]
pub struct BlockData {
    /// Its label, which need not be unique.
    pub name: Name,
    /// The values that edges into it supply.
    pub params: Operands,
    /// In the order in which they run.
    pub insts: Vec<Value>,
    /// What follows the last instruction.
    pub exit: Exit,
}

impl Clone for BlockData {
    #[inline]
    fn clone(&self) -> Self {
        Self { name: self.name, params: copy_short(&self.params), insts: self.insts.clone(), exit: self.exit.clone() }
    }
}

/// The code of one function, in SSA form.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// May hold values that no block has any more, until [`Body::compact`].
    pub values: Arena<Value, Inst>,
    /// The first is the entry. An `extern` has none.
    pub blocks: Arena<Block, BlockData>,
    /// What each [`Op::Late`] stands for.
    pub late: Arena<LateId, Late>,
    names: Arena<Value, Name>,
    settled: settled::Settled,
    inline_sites: Vec<InlineSite>,
    constants: FxHashMap<(Op, Type), Value>,
    pub(crate) pinned: Option<Box<crate::text::Pinned>>,
}

impl Body {
    /// An empty body, with room for about so many instructions.
    pub(crate) fn with_capacity(instructions: usize) -> Self {
        let (values, names) = (Arena::with_capacity(instructions), Arena::with_capacity(instructions));
        Self { values, names, blocks: Arena::with_capacity(instructions / 4), ..Self::default() }
    }

    /// The function's parameters.
    pub fn params(&self) -> &[Value] {
        self.blocks.get(Block::ENTRY).map_or(&[], |entry| &entry.params)
    }

    /// Makes an empty block that ends in `unreachable`.
    pub fn add_block(&mut self, name: Name) -> Block {
        self.blocks.push(BlockData { name, ..BlockData::default() })
    }

    /// Makes a value that stands in no block yet.
    pub fn add(&mut self, inst: Inst, name: Name) -> Value {
        self.names.push(name);
        self.values.push(inst)
    }

    /// Adds an unnamed instruction at the end of a block.
    pub fn append(&mut self, block: Block, inst: Inst) -> Value {
        let value = self.add(inst, Name::NONE);
        self[block].insts.push(value);
        value
    }

    /// Adds a parameter to a block. The caller must add an argument to each edge into it.
    pub fn add_param(&mut self, block: Block, ty: Type, name: Name) -> Value {
        let value = self.add(Inst::new(Op::Param, ty, &[], Loc::NONE), name);
        self[block].params.push(value);
        value
    }

    /// The interned value for a constant operation.
    pub fn intern(&mut self, op: Op, ty: Type) -> Value {
        *self.constants.entry((op, ty)).or_insert_with(|| {
            self.names.push(Name::NONE);
            self.values.push(Inst::new(op, ty, &[], Loc::NONE))
        })
    }

    /// Makes [`Self::intern`] find the constants again, after they have been changed in place.
    pub(crate) fn reintern_constants(&mut self) {
        let values = Vec::from_iter(self.constants.drain().map(|(_, value)| value));
        self.constants.extend(values.into_iter().map(|it| ((self.values[it].op, self.values[it].ty), it)));
    }

    /// The interned value for a scalar constant. Bits beyond the type's width are dropped.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(Op::Const(Bits::new(bits & ty.mask())), ty)
    }

    /// The interned value for a symbol's address.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.intern(Op::Address(symbol), Type::PTR)
    }

    /// The type of a value, which is [`Type::VOID`] for an instruction with no result.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The bits of a value that is a scalar constant.
    #[inline]
    pub fn as_bits(&self, value: Value) -> Option<u64> {
        if let Op::Const(bits) = self[value].op { Some(bits.get()) } else { None }
    }

    /// The instruction and operands of a value that is scalar arithmetic.
    #[inline]
    pub fn as_math(&self, value: Value) -> Option<(Math, &[Value])> {
        if let Op::Math(math) = self[value].op { Some((math, &self[value].args)) } else { None }
    }

    /// The name that the printer prefers for a value, or [`Name::NONE`].
    pub fn name(&self, value: Value) -> Name {
        self.names[value]
    }

    /// Names a value. Names need not be unique.
    pub fn set_name(&mut self, value: Value, name: Name) {
        self.names[value] = name;
    }

    /// The instruction's name in the text form.
    pub fn word(&self, value: Value) -> &'static str {
        match self[value].op {
            Op::Late(id) => self.late[id].word(),
            op => op.word(),
        }
    }

    /// Every instruction, block by block.
    pub fn insts(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.insts.iter().copied())
    }

    /// Whether it catches any throw.
    pub fn has_handlers(&self) -> bool {
        self.blocks.values().any(|block| block.exit.handler().is_some())
    }

    /// The place and the word of an instruction or an exit that only legalization writes, if the body has one.
    pub fn low_level_form(&self) -> Option<(Loc, &'static str)> {
        self.blocks.values().find_map(|block| match block.exit.kind {
            ExitKind::Rethrow if block.exit.operand.is_none() => Some((block.exit.loc, "rethrow")),
            _ => {
                let found = block.insts.iter().map(|&value| &self[value]).find(|inst| inst.op.row().is_low_level);
                found.map(|inst| (inst.loc, inst.op.word()))
            }
        })
    }

    /// Whether it launches a kernel, or copies, allocates or frees device memory.
    pub fn uses_device(&self) -> bool {
        self.insts().any(|value| self[value].op.side() == Some(crate::Side::Host))
    }

    /// The number of instructions and exits.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| block.insts.len() + 1).sum()
    }

    /// Calls `visit` for each use of a value.
    pub fn for_each_use(&self, mut visit: impl FnMut(Block, Value)) {
        for (block, data) in self.blocks.iter() {
            data.insts.iter().for_each(|&inst| self[inst].args.iter().for_each(|&arg| visit(block, arg)));
            data.exit.for_each_use(|value| visit(block, value));
        }
    }

    /// How many operands and edge arguments name each value.
    pub fn use_counts(&self) -> Arena<Value, u32> {
        let mut counts = self.values.table(0);
        for data in self.blocks.values() {
            for &inst in &data.insts {
                match *self[inst].args {
                    // Like `any_operand`, this does not branch on whether there are two.
                    ref args if matches!(args.len(), 1 | 2) => {
                        counts[args[0]] += 1;
                        counts[args[args.len() - 1]] += args.len() as u32 - 1;
                    }
                    ref args => args.iter().for_each(|&arg| counts[arg] += 1),
                }
            }
            data.exit.for_each_use(|value| counts[value] += 1);
        }
        counts
    }

    /// The block of each parameter and instruction. Constants count as the first block's.
    pub fn homes(&self) -> Arena<Value, Block> {
        let mut homes = self.values.table(Block::ENTRY);
        for (block, data) in self.blocks.iter() {
            data.params.iter().chain(&data.insts).for_each(|&value| homes[value] = block);
        }
        homes
    }

    /// Calls `visit` for each mention of a function, global or string.
    pub fn for_each_symbol(&self, mut visit: impl FnMut(Symbol)) {
        self.insts().filter_map(|inst| self[inst].op.symbol()).for_each(&mut visit);
        self.for_each_use(|_, value| {
            if let Op::Address(symbol) = self[value].op {
                visit(symbol);
            }
        });
    }

    /// Renames the functions, globals and strings that are mentioned.
    pub fn map_symbols(&mut self, mut map: impl FnMut(Symbol) -> Symbol) {
        self.constants.retain(|(op, _), _| !matches!(op, Op::Address(_)));
        for (value, inst) in self.values.iter_mut().filter(|(_, inst)| inst.op.symbol().is_some()) {
            inst.op = inst.op.map_symbol(&mut map);
            if let Op::Address(_) = inst.op {
                self.constants.insert((inst.op, Type::PTR), value);
            }
        }
    }
}

impl Index<Value> for Body {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.values[value]
    }
}

impl IndexMut<Value> for Body {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        self.settled.remove(value);
        &mut self.values[value]
    }
}

impl Index<Block> for Body {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Body {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
