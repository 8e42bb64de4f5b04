//! The blocks and values of one function.

use crate::{Arena, Bits, Cfg, Flags, Handle, Late, LateId, Loc, Math, Name, Op, StrId, Symbol, Type, handle};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::{Index, IndexMut};

handle! {
    /// A parameter, a constant, or an instruction together with its result.
    pub Value
}

handle! {
    /// Instructions that run in order, with parameters in place of phis, and one exit.
    pub Block
}

impl Block {
    /// The first block, whose parameters are the function's.
    pub const ENTRY: Block = Block(0);
}

/// A list of values that needs no allocation while it is short.
pub type Operands = SmallVec<[Value; 4]>;

/// The definition of a [`Value`].
#[derive(PartialEq, Hash, Debug)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Its modifiers, a subset of [`Op::allowed_flags`].
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    /// Where the source has it.
    pub loc: Loc,
    /// The operands, in the order that [`Op`] gives.
    pub args: Operands,
}

// A `SmallVec` clones itself one element at a time.
impl Clone for Inst {
    fn clone(&self) -> Self {
        Self { args: Operands::from_slice(&self.args), ..*self }
    }
}

impl Inst {
    /// An instruction with no flags.
    pub fn new(op: Op, ty: Type, args: &[Value], loc: Loc) -> Self {
        Self { op, flags: Flags::empty(), ty, loc, args: Operands::from_slice(args) }
    }

    /// Replaces its flags.
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// Whether it is an access that counts as an effect.
    pub fn is_volatile(&self) -> bool {
        self.flags.contains(Flags::VOLATILE)
    }
}

/// A way into a block, with the values for its parameters.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Edge {
    /// The block that it enters.
    pub target: Block,
    /// One for each of the target's parameters.
    pub args: Operands,
}

impl Edge {
    /// An edge that passes `args`. For one that passes nothing, convert the block.
    pub fn new(target: Block, args: &[Value]) -> Self {
        Self { target, args: Operands::from_slice(args) }
    }
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self::new(target, &[])
    }
}

/// The instruction that ends a block.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub enum ExitKind {
    /// Leaves the function, with the operand if there is one.
    Return,
    /// Takes its one edge.
    Jump,
    /// The first edge is taken on true.
    Branch,
    /// The first edge is the default, and the others go with these values, which are signed once verified.
    Switch(Box<[i128]>),
    /// Throws the name that this string holds.
    Throw(StrId),
    /// Throws the name that its operand points to, as a handler does to pass on what it has [caught](Op::Caught).
    Rethrow,
    /// Takes the first edge if the block's last instruction completes, and the second, to a handler, if that throws. The
    /// first edge is the only way into its block, and the instruction's result is defined from there on.
    Catch,
    /// Reaching it is undefined.
    #[default]
    Unreachable,
}

/// How a block ends.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct Exit {
    /// Which exit it is. That decides how many edges it has.
    pub kind: ExitKind,
    /// What is returned, or branched on.
    pub operand: Option<Value>,
    /// Where it may go next.
    pub edges: SmallVec<[Edge; 2]>,
    /// Where the source has it.
    pub loc: Loc,
}

impl Exit {
    /// A `ret`, of nothing or of a value.
    pub fn ret(operand: Option<Value>, loc: Loc) -> Self {
        Self { kind: ExitKind::Return, operand, edges: SmallVec::new(), loc }
    }

    /// A `jump`.
    pub fn jump(edge: Edge, loc: Loc) -> Self {
        Self { kind: ExitKind::Jump, operand: None, edges: smallvec![edge], loc }
    }

    /// A `br` on a `bool`.
    pub fn branch(condition: Value, on_true: Edge, on_false: Edge, loc: Loc) -> Self {
        Self { kind: ExitKind::Branch, operand: Some(condition), edges: smallvec![on_true, on_false], loc }
    }

    /// A `switch` on an integer, which takes `default` if no case equals it.
    pub fn switch(operand: Value, default: Edge, cases: impl IntoIterator<Item = (i128, Edge)>, loc: Loc) -> Self {
        let (values, edges): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        let edges = [default].into_iter().chain(edges).collect();
        Self { kind: ExitKind::Switch(values.into()), operand: Some(operand), edges, loc }
    }

    /// A `throw`.
    pub fn throw(name: StrId, loc: Loc) -> Self {
        Self { kind: ExitKind::Throw(name), loc, ..Self::default() }
    }

    /// A `throw` of the name that a value points to.
    pub fn rethrow(name: Value, loc: Loc) -> Self {
        Self { kind: ExitKind::Rethrow, operand: Some(name), loc, ..Self::default() }
    }

    /// A `catch`.
    pub fn catch(completed: Block, handler: Edge, loc: Loc) -> Self {
        Self { kind: ExitKind::Catch, operand: None, edges: smallvec![completed.into(), handler], loc }
    }

    /// An `unreachable`.
    pub fn unreachable(loc: Loc) -> Self {
        Self { loc, ..Self::default() }
    }

    /// The position of the edge that is taken when the operand has these bits.
    pub fn taken(&self, ty: Type, bits: u64) -> usize {
        match &self.kind {
            ExitKind::Branch => usize::from(bits == 0),
            ExitKind::Switch(cases) => {
                cases.iter().position(|&case| case == ty.signed(bits).into()).map_or(0, |at| at + 1)
            }
            _ => 0,
        }
    }

    /// The target of each edge. A block that two edges enter comes twice.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.edges.iter().map(|edge| edge.target)
    }

    /// The operand and the arguments of every edge.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand.into_iter().chain(self.edges.iter().flat_map(|edge| edge.args.iter().copied()))
    }

    /// Replaces each of [`Exit::uses`].
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        self.operand = self.operand.map(&mut map);
        for edge in &mut self.edges {
            edge.args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
    }
}

/// The contents of a [`Block`].
#[derive(Clone, PartialEq, Hash, Debug, Default)]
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

/// A position inside a call that was inlined.
#[derive(Clone, Copy, Debug)]
pub struct InlineSite {
    /// The position in the callee's own source.
    pub origin: Loc,
    /// The name of the function that was inlined.
    pub callee: Name,
    /// The call, which may itself have been inlined.
    pub call: Loc,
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
    inline_sites: Vec<InlineSite>,
    constants: FxHashMap<(Op, Type), Value>,
    pub(crate) pinned: Option<Box<crate::text::Pinned>>,
}

impl Body {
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

    /// Gives a block one more parameter. The edges into it are the caller's to mend.
    pub fn add_param(&mut self, block: Block, ty: Type, name: Name) -> Value {
        let value = self.add(Inst::new(Op::Param, ty, &[], Loc::NONE), name);
        self[block].params.push(value);
        value
    }

    /// The one value for a constant operation.
    pub fn intern(&mut self, op: Op, ty: Type) -> Value {
        *self.constants.entry((op, ty)).or_insert_with(|| {
            self.names.push(Name::NONE);
            self.values.push(Inst::new(op, ty, &[], Loc::NONE))
        })
    }

    /// The one value for a scalar. Bits beyond the type's width are dropped.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(Op::Const(Bits::new(bits & ty.mask())), ty)
    }

    /// The one value for a symbol's address.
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

    /// The place and the word of an instruction or an exit that only legalization writes, if the body has one.
    pub fn low_level_form(&self) -> Option<(Loc, &'static str)> {
        self.blocks.values().find_map(|block| match block.exit.kind {
            ExitKind::Catch => Some((block.exit.loc, "catch")),
            ExitKind::Rethrow => Some((block.exit.loc, "rethrow")),
            _ => {
                let found = block.insts.iter().map(|&value| &self[value]).find(|inst| inst.op.row().is_low_level);
                found.map(|inst| (inst.loc, inst.op.word()))
            }
        })
    }

    /// The number of instructions and exits.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| block.insts.len() + 1).sum()
    }

    /// Calls `visit` for each use of a value.
    pub fn for_each_use(&self, mut visit: impl FnMut(Block, Value)) {
        for (block, data) in self.blocks.iter() {
            let mut visit_all = |args: &[Value]| args.iter().for_each(|&arg| visit(block, arg));
            data.insts.iter().for_each(|&inst| visit_all(&self[inst].args));
            visit_all(data.exit.operand.as_slice());
            data.exit.edges.iter().for_each(|edge| visit_all(&edge.args));
        }
    }

    /// How many operands and edge arguments name each value.
    pub fn use_counts(&self) -> Arena<Value, u32> {
        let mut counts = self.values.table(0);
        self.for_each_use(|_, value| counts[value] += 1);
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
        for value in self.values.keys() {
            match &mut self.values[value].op {
                Op::Address(symbol) => {
                    *symbol = map(*symbol);
                    self.constants.insert((Op::Address(*symbol), Type::PTR), value);
                }
                Op::Call(callee) | Op::Launch(callee, _) => {
                    if let Symbol::Function(renamed) = map(Symbol::Function(*callee)) {
                        *callee = renamed;
                    }
                }
                _ => {}
            }
        }
    }

    /// Replaces every operand and edge argument in the body's blocks.
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        for block in self.blocks.values_mut() {
            for &inst in &block.insts {
                self.values[inst].args.iter_mut().for_each(|arg| *arg = map(*arg));
            }
            block.exit.map_uses(&mut map);
        }
    }

    /// Rewrites every use of a replaced value, and takes replaced instructions out of their blocks.
    pub fn apply(&mut self, mut replacements: Replacements) {
        if !replacements.is_empty() {
            self.pinned.iter_mut().for_each(|pinned| pinned.note(&mut replacements));
            for block in self.blocks.values_mut() {
                block.insts.retain(|&inst| {
                    self.values[inst].args.iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
                    !replacements.contains(inst)
                });
                block.exit.map_uses(|value| replacements.resolve(value));
            }
        }
    }

    /// Takes instructions out of their blocks. Nothing may still use their results.
    pub fn retain_insts(&mut self, mut keep: impl FnMut(Value) -> bool) {
        self.blocks.values_mut().for_each(|block| block.insts.retain(|&inst| keep(inst)));
    }

    /// Drops block parameters, other than the function's own, with the arguments that edges give them.
    pub fn retain_params(&mut self, keep: impl Fn(Value) -> bool) {
        let loses: Arena<Block, bool> = self
            .blocks
            .iter()
            .map(|(id, block)| id != Block::ENTRY && !block.params.iter().all(|&p| keep(p)))
            .collect();
        for block in self.blocks.keys() {
            for position in 0..self[block].exit.edges.len() {
                let Edge { target, args } = &self[block].exit.edges[position];
                if loses[*target] {
                    let kept = args.iter().zip(&self[*target].params).filter(|(_, param)| keep(**param));
                    self[block].exit.edges[position].args = kept.map(|(arg, _)| *arg).collect();
                }
            }
        }
        for block in self.blocks.keys().filter(|&block| loses[block]) {
            self[block].params.retain(|param| keep(*param));
        }
    }

    /// Replaces each parameter that is given the same value on every edge. Returns whether it has found all of them.
    pub fn replace_trivial_params(&mut self, cfg: &Cfg) -> bool {
        const MOST_SWEEPS: usize = 8;
        let mut replacements = Replacements::default();
        let is_settled = (0..MOST_SWEEPS).any(|_| {
            let mut again = false;
            for &block in &cfg.order[1..] {
                for (position, &param) in self[block].params.iter().enumerate() {
                    if replacements.contains(param) {
                        continue;
                    }
                    let args = cfg.incoming(block).iter().map(|&edge| self.edge(edge).args[position]);
                    let mut others = args.map(|arg| replacements.resolve(arg)).filter(|&arg| arg != param);
                    if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                        replacements.insert(param, only);
                        again = true;
                    }
                }
            }
            !again
        });
        if !replacements.is_empty() {
            self.retain_params(|param| !replacements.contains(param));
            self.apply(replacements);
        }
        is_settled
    }

    /// Keeps just these blocks, numbered in this order. Returns the old ones, of which those that were kept are empty.
    pub fn keep_blocks(&mut self, order: &[Block]) -> Arena<Block, BlockData> {
        let mut old = std::mem::take(&mut self.blocks);
        let mut renumbered = old.table(Block::ENTRY);
        order.iter().enumerate().for_each(|(position, &block)| renumbered[block] = Block::new(position));
        self.blocks = order.iter().map(|&block| std::mem::take(&mut old[block])).collect();
        let edges = self.blocks.values_mut().flat_map(|block| &mut block.exit.edges);
        edges.for_each(|edge| edge.target = renumbered[edge.target]);
        old
    }

    /// Drops unreachable blocks and unplaced values, and renumbers the rest in reverse postorder.
    pub fn compact(&mut self) {
        const ABSENT: Value = Value(u32::MAX);
        let order = Cfg::reverse_postorder(self);
        let mut new_block = self.blocks.table(Block::ENTRY);
        order.iter().enumerate().for_each(|(position, &block)| new_block[block] = Block::new(position));
        let mut new_value = self.values.table(ABSENT);
        let size = self.values.len();
        let mut old_values = std::mem::replace(&mut self.values, Arena::with_capacity(size));
        let old_names = std::mem::replace(&mut self.names, Arena::with_capacity(size));
        let mut old_blocks = std::mem::replace(&mut self.blocks, Arena::with_capacity(order.len()));
        self.constants.clear();
        for &block in &order {
            let mut data = std::mem::take(&mut old_blocks[block]);
            for list in [data.params.as_mut_slice(), data.insts.as_mut_slice()] {
                for value in list {
                    let mut args = std::mem::take(&mut old_values[*value].args);
                    args.iter_mut().for_each(|arg| *arg = self.carry_operand(&old_values, &mut new_value, *arg));
                    new_value[*value] = self.add(Inst { args, ..old_values[*value] }, old_names[*value]);
                    *value = new_value[*value];
                }
            }
            data.exit.map_uses(|value| self.carry_operand(&old_values, &mut new_value, value));
            data.exit.edges.iter_mut().for_each(|edge| edge.target = new_block[edge.target]);
            self.blocks.push(data);
        }
        if let Some(pinned) = &mut self.pinned {
            pinned.renumber(&order, |old| Some(new_value[old]).filter(|&new| new != ABSENT), self.values.len());
        }
    }

    /// A definition dominates its uses, so an operand that has not been seen yet is a constant.
    #[inline]
    fn carry_operand(&mut self, old: &Arena<Value, Inst>, new_value: &mut Arena<Value, Value>, value: Value) -> Value {
        if new_value[value].0 == u32::MAX {
            assert!(old[value].op.is_constant(), "{value:?} = {:?} is used where it is not defined", old[value].op);
            new_value[value] = self.intern(old[value].op, old[value].ty);
        }
        new_value[value]
    }

    /// The position, in this body, of what stood at `loc` in `callee` once that is inlined at `call`.
    pub fn inlined_loc(&mut self, callee: &Body, name: Name, loc: Loc, call: Loc) -> Loc {
        // Deeper chains lose their middle, which keeps inlining a long chain of calls linear.
        const MAX_DEPTH: usize = 8;
        let chain: SmallVec<[InlineSite; MAX_DEPTH]> = callee.inline_chain(loc).take(MAX_DEPTH - 1).collect();
        let outermost =
            InlineSite { origin: callee.origin(chain.last().map_or(loc, |site| site.call)), callee: name, call };
        [outermost].into_iter().chain(chain.into_iter().rev()).fold(call, |call, site| {
            self.inline_sites.push(InlineSite { call, ..site });
            Loc::inlined(self.inline_sites.len() - 1)
        })
    }

    /// Makes the positions of `other` mean the same in this body, which has inlined nothing.
    pub fn inherit_inline_sites(&mut self, other: &Body) {
        self.inline_sites.clone_from(&other.inline_sites);
    }

    /// The inlined calls that a position lies in, innermost first.
    pub fn inline_chain(&self, loc: Loc) -> impl Iterator<Item = InlineSite> {
        let site = |loc: Loc| self.inline_sites.get(loc.inline_site()?).copied();
        std::iter::successors(site(loc), move |inner| site(inner.call))
    }

    /// The position in the source that wrote the instruction, whether or not that was inlined.
    pub fn origin(&self, loc: Loc) -> Loc {
        self.inline_chain(loc).next().map_or(loc, |site| site.origin)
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

/// Values that are to give way to others. Bodies keep no use lists: a pass collects these and applies them at once.
#[derive(Default, Debug)]
pub struct Replacements(Vec<Value>);

impl Replacements {
    /// Notes that uses of `old` are to become uses of `new`, or of whatever replaces that.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        self.0.extend((self.0.len()..=old.index()).map(Value::new));
        self.0[old.index()] = new;
    }

    /// Whether nothing has been inserted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the value is to be replaced.
    #[inline]
    pub fn contains(&self, value: Value) -> bool {
        self.0.get(value.index()).is_some_and(|&next| next != value)
    }

    /// The value that finally stands for this one.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        let mut last = value;
        while self.contains(last) {
            last = self.0[last.index()];
        }
        let mut step = value;
        while step != last {
            step = std::mem::replace(&mut self.0[step.index()], last);
        }
        last
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_instruction_stays_small() {
        assert_eq!(size_of::<super::Op>(), 12);
        assert_eq!(size_of::<super::Inst>(), 48);
    }
}
