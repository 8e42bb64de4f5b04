//! A builder with which legalization passes write instructions into a body.

use irc_ir::{
    Block, Body, Edge, Exit, Flags, FuncId, Inst, Loc, Math, Module, Name, Op, OrderedMap, Reduction, Replacements,
    Symbol, Type, Types, Value,
};
use irc_opt::editing::splice;

/// Appends to one block of a body at a time.
pub(super) struct Builder {
    pub body: Body,
    pub block: Block,
    pub loc: Loc,
    /// The slots that [`Builder::slot`] has made. They are placed at the start of the entry block later.
    slots: Vec<Value>,
    replacements: Replacements,
}

/// What becomes of an instruction in [`Builder::rewrite`].
pub(super) enum Outcome {
    Keep,
    Replace(Value),
    Remove,
}

impl Builder {
    pub fn new(body: Body) -> Self {
        Self { body, block: Block::ENTRY, loc: Loc::NONE, slots: Vec::new(), replacements: Replacements::default() }
    }

    /// Starts a body with these parameters.
    pub fn with_params(types: impl IntoIterator<Item = Type>) -> (Self, Vec<Value>) {
        let mut builder = Self::new(Body::default());
        let (_, params) = builder.block_with(types);
        (builder, params)
    }

    pub fn finish(mut self) -> Body {
        self.settle();
        self.body.compact();
        self.body
    }

    /// Places the slots and applies the replacements that have been asked for so far.
    pub fn settle(&mut self) {
        self.body[Block::ENTRY].insts.splice(..0, self.slots.drain(..));
        self.body.apply(std::mem::take(&mut self.replacements));
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        self.replacements.insert(old, new);
    }

    /// Visits the instructions of a compact body in order. What `visit` writes is placed before the visited
    /// instruction, and may continue in new blocks. The instruction's operands already reflect earlier replacements.
    pub fn rewrite(&mut self, mut visit: impl FnMut(&mut Self, Value) -> Outcome) {
        for block in self.body.blocks.keys() {
            let (insts, exit) =
                (std::mem::take(&mut self.body[block].insts), std::mem::take(&mut self.body[block].exit));
            self.block = block;
            for value in insts {
                self.loc = self.body[value].loc;
                self.body[value].args.iter_mut().for_each(|arg| *arg = self.replacements.resolve(*arg));
                match visit(self, value) {
                    Outcome::Keep => self.place(value),
                    Outcome::Replace(new) => self.replace(value, new),
                    Outcome::Remove => {}
                }
            }
            self.body[self.block].exit = exit;
        }
        self.settle();
    }

    /// Appends an existing instruction that is not yet in any block.
    pub fn place(&mut self, value: Value) {
        self.body[self.block].insts.push(value);
    }

    pub fn ty(&self, value: Value) -> Type {
        self.body.ty(value)
    }

    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.flagged(op, Flags::empty(), ty, args)
    }

    pub fn flagged(&mut self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        self.body.append(self.block, Inst::new(op, ty, args, self.loc).with_flags(flags))
    }

    /// Writes a copy of a function that returns nothing, in place of a call of it.
    pub fn inline(&mut self, module: &Module, id: FuncId, args: &[Value]) {
        let call = self.body.add(Inst::new(Op::Call(id), Type::VOID, args, self.loc), Name::NONE);
        self.block = splice(&mut self.body, self.block, call, &module.functions[id], &mut self.replacements);
    }

    pub fn int(&mut self, number: u64) -> Value {
        self.body.constant(Type::I64, number)
    }

    /// A scalar, or a vector with that in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let scalar = self.body.constant(ty.lane(), bits);
        if ty.is_vector() { self.inst(Op::Splat, ty, &[scalar]) } else { scalar }
    }

    /// A vector with a constant for each lane.
    pub fn lanes(&mut self, ty: Type, bits: impl Fn(u32) -> u64) -> Value {
        let lanes: Vec<Value> = (0..ty.lanes()).map(|lane| self.body.constant(ty.lane(), bits(lane))).collect();
        self.inst(Op::Make, ty, &lanes)
    }

    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.body.address(symbol)
    }

    /// Arithmetic or a comparison, on scalars or on vectors.
    pub fn math(&mut self, math: Math, args: &[Value]) -> Value {
        let ty = self.ty(args[args.len() - 1]);
        self.typed_math(math, if math.is_test() { ty.with_lane(Type::BOOL) } else { ty }, args)
    }

    /// The same with a constant as the second operand.
    pub fn math_with(&mut self, math: Math, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.ty(value), bits);
        self.math(math, &[value, constant])
    }

    /// Converts a scalar, or each lane of a vector.
    pub fn cast(&mut self, math: Math, value: Value, lane: Type) -> Value {
        let ty = self.ty(value).with_lane(lane);
        if ty == self.ty(value) { value } else { self.typed_math(math, ty, &[value]) }
    }

    fn typed_math(&mut self, math: Math, ty: Type, args: &[Value]) -> Value {
        self.inst(if self.ty(args[0]).is_vector() { Op::Lanes(math) } else { Op::Math(math) }, ty, args)
    }

    pub fn select(&mut self, condition: Value, on_true: Value, on_false: Value) -> Value {
        self.math(Math::Select, &[condition, on_true, on_false])
    }

    pub fn not(&mut self, truth: Value) -> Value {
        self.math_with(Math::Xor, truth, 1)
    }

    pub fn reduce(&mut self, reduction: Reduction, vector: Value) -> Value {
        self.inst(Op::Reduce(reduction), self.ty(vector).lane(), &[vector])
    }

    /// Whether a `bool`, or any lane of a vector of them, is true.
    pub fn any(&mut self, truth: Value) -> Value {
        if self.ty(truth).is_vector() { self.reduce(Reduction::Or, truth) } else { truth }
    }

    /// A field, an element or a lane.
    pub fn member(&mut self, types: &Types, whole: Value, index: u64) -> Value {
        let (ty, position) = (types.member(self.ty(whole), index).0, self.int(index));
        match types.as_array(self.ty(whole)) {
            Some(_) => self.inst(Op::GetElement, ty, &[whole, position]),
            None => self.inst(Op::Get(index as u32), ty, &[whole]),
        }
    }

    /// The address `bytes` bytes after `address`, in the same allocation.
    pub fn inside(&mut self, address: Value, bytes: u64) -> Value {
        let distance = self.int(bytes);
        if bytes == 0 {
            address
        } else {
            self.flagged(Op::Offset(Type::I8), Flags::INBOUNDS, self.ty(address), &[address, distance])
        }
    }

    pub fn offset(&mut self, address: Value, element: Type, index: Value) -> Value {
        self.inst(Op::Offset(element), self.ty(address), &[address, index])
    }

    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.inst(Op::Load, ty, &[address])
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.inst(Op::Store, Type::VOID, &[address, value]);
    }

    pub fn clear(&mut self, address: Value, bytes: u64) {
        let args = [address, self.body.constant(Type::I8, 0), self.int(bytes)];
        self.inst(Op::Memset, Type::VOID, &args);
    }

    /// A value of all zeros.
    pub fn zero(&mut self, types: &Types, ty: Type) -> Value {
        if !types.is_aggregate(ty) || ty.is_vector() {
            return self.constant(ty, 0);
        }
        let slot = self.slot(ty);
        self.clear(slot, types.size(ty));
        self.load(ty, slot)
    }

    /// Reinterprets a `ptr` as a reference. No instruction does that, so it goes through memory.
    pub fn as_reference(&mut self, address: Value, ty: Type) -> Value {
        let memory = self.inst(Op::Spill, Type::PTR, &[address]);
        self.load(ty, memory)
    }

    /// The address of an object.
    pub fn as_pointer(&mut self, object: Value) -> Value {
        self.as_reference(object, Type::PTR)
    }

    /// A stack slot that is not cleared.
    pub fn slot(&mut self, ty: Type) -> Value {
        self.aligned_slot(ty, 1)
    }

    pub fn aligned_slot(&mut self, ty: Type, align: u32) -> Value {
        let inst = Inst::new(Op::Alloca(ty, align), Type::PTR, &[], Loc::NONE).with_flags(Flags::UNINIT);
        self.slots.push(self.body.add(inst, Name::NONE));
        self.slots[self.slots.len() - 1]
    }

    /// A cleared slot that serves as a variable until mem2reg turns it into SSA values. It is appended to `home`.
    pub fn variable(&mut self, home: Block, ty: Type, name: Name) -> Value {
        let slot = self.body.add(Inst::new(Op::Alloca(ty, 1), Type::PTR, &[], Loc::NONE), name);
        self.body[home].insts.push(slot);
        slot
    }

    pub fn new_block(&mut self) -> Block {
        self.body.add_block(Name::NONE)
    }

    pub fn block_with(&mut self, types: impl IntoIterator<Item = Type>) -> (Block, Vec<Value>) {
        let block = self.new_block();
        (block, types.into_iter().map(|ty| self.body.add_param(block, ty, Name::NONE)).collect())
    }

    /// Ends the current block.
    pub fn end(&mut self, exit: Exit) {
        self.body[self.block].exit = exit;
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.end(Exit::jump(Edge::new(target, args), self.loc));
    }

    /// Jumps to a block, and continues writing there.
    pub fn enter(&mut self, target: Block, args: &[Value]) {
        self.jump(target, args);
        self.block = target;
    }

    /// Takes an edge if the condition holds, and otherwise continues in a new block.
    pub fn leave_if(&mut self, condition: Value, edge: impl Into<Edge>) {
        let next = self.new_block();
        self.end(Exit::branch(condition, edge.into(), next.into(), self.loc));
        self.block = next;
    }

    /// Branches on a condition. `write` fills and ends the block for true, and the builder continues in a new block for
    /// false.
    pub fn divert_if(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let diverted = self.new_block();
        self.leave_if(condition, diverted);
        let next = std::mem::replace(&mut self.block, diverted);
        write(self);
        self.block = next;
    }

    /// Writes a loop that runs `body` for each index below a positive count.
    pub fn repeat(&mut self, count: u64, body: impl FnOnce(&mut Self, Value)) {
        let ((head, index), zero) = (self.block_with([Type::I64]), self.int(0));
        self.enter(head, &[zero]);
        body(self, index[0]);
        let next = self.math_with(Math::Add, index[0], 1);
        let more = self.math_with(Math::Ult, next, count);
        self.leave_if(more, Edge::new(head, &[next]));
    }

    /// Moves the entry block's instructions to a new block, and returns that. The entry block then only jumps there,
    /// and the builder is left in it.
    pub fn split_entry(&mut self) -> Block {
        let (start, entry) = (self.new_block(), &mut self.body[Block::ENTRY]);
        (self.body[start].insts, self.body[start].exit) =
            (std::mem::take(&mut entry.insts), std::mem::take(&mut entry.exit));
        self.block = Block::ENTRY;
        self.jump(start, &[]);
        start
    }

    /// Demotes values to stack slots (reg2mem). Each is stored to its slot at the end of its block, and loaded by the
    /// other blocks that use it.
    pub fn demote(&mut self, variables: &OrderedMap<Value, Value>) {
        let homes = self.body.homes();
        for block in self.body.blocks.keys() {
            let (insts, mut exit) =
                (std::mem::take(&mut self.body[block].insts), std::mem::take(&mut self.body[block].exit));
            self.block = block;
            let route = |builder: &mut Self, value: Value| match variables.get(&value) {
                Some(&variable) if homes[value] != block => builder.load(builder.ty(value), variable),
                _ => value,
            };
            for value in insts {
                (0..self.body[value].args.len())
                    .for_each(|at| self.body[value].args[at] = route(self, self.body[value].args[at]));
                self.place(value);
            }
            exit.map_uses(|value| route(self, value));
            self.end(exit);
        }
        for (&value, &variable) in variables {
            self.block = homes[value];
            self.store(variable, value);
        }
    }
}
