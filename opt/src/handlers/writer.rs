//! Appends instructions to the blocks of a body.

use irc_ir::throw_record::ALIGN;
use irc_ir::{Block, Body, Edge, Exit, Flags, Inst, Loc, Math, Name, Op, Type, Types, Value};

pub(super) struct Writer {
    pub body: Body,
    pub block: Block,
    pub loc: Loc,
    /// What goes to the start of the entry block.
    prologue: Vec<Value>,
}

impl Writer {
    pub fn new(body: Body) -> Self {
        Self { body, block: Block::ENTRY, loc: Loc::NONE, prologue: Vec::new() }
    }

    pub fn with_params(types: &[Type]) -> (Self, Vec<Value>) {
        let mut writer = Self::new(Body::default());
        let entry = writer.new_block();
        let params = types.iter().map(|&ty| writer.body.add_param(entry, ty, Name::NONE)).collect();
        (writer, params)
    }

    pub fn finish(mut self) -> Body {
        self.body[Block::ENTRY].insts.splice(..0, self.prologue);
        self.body.compact();
        self.body
    }

    /// Puts what `write` writes at the start of the function.
    pub fn at_entry<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.body[self.block].insts.len();
        let result = write(self);
        self.prologue.extend(self.body[self.block].insts.drain(start..));
        result
    }

    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.body.append(self.block, Inst::new(op, ty, args, self.loc))
    }

    pub fn int(&mut self, bits: u64) -> Value {
        self.body.constant(Type::I64, bits)
    }

    /// A scalar, or a vector with that in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let scalar = self.body.constant(ty.lane(), bits & ty.lane().mask());
        if ty.is_vector() { self.inst(Op::Splat, ty, &[scalar]) } else { scalar }
    }

    pub fn math(&mut self, math: Math, args: &[Value]) -> Value {
        let (first, last) = (self.body.ty(args[0]), self.body.ty(args[args.len() - 1]));
        let op = if first.is_vector() { Op::Lanes(math) } else { Op::Math(math) };
        self.inst(op, if math.is_test() { last.with_lane(Type::BOOL) } else { last }, args)
    }

    pub fn math_with(&mut self, math: Math, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.body.ty(value), bits);
        self.math(math, &[value, constant])
    }

    pub fn zero(&mut self, types: &Types, ty: Type) -> Value {
        const MOST_WRITTEN_OUT: u64 = 16;
        if !types.is_aggregate(ty) {
            return self.body.constant(ty, 0);
        }
        if types.scalar_count(ty) <= MOST_WRITTEN_OUT && types.member_count(ty) <= MOST_WRITTEN_OUT {
            let members: Vec<Value> = types.members(ty).map(|(member, _)| self.zero(types, member)).collect();
            return self.inst(Op::Make, ty, &members);
        }
        let args =
            [self.inst(Op::Alloca(ty, 1), Type::PTR, &[]), self.body.constant(Type::I8, 0), self.int(types.size(ty))];
        self.inst(Op::Memset, Type::VOID, &args);
        self.inst(Op::Load, ty, &args[..1])
    }

    /// A stack slot of so many bytes, with a record's alignment.
    pub fn slot(&mut self, types: &mut Types, size: u64) -> Value {
        let bytes = types.array(Type::I8, size);
        _ = types.complete(bytes);
        self.at_entry(|writer| writer.inst(Op::Alloca(bytes, ALIGN), Type::PTR, &[]))
    }

    /// Accesses the memory at an offset into a [slot](Self::slot). It stores `value` if there is one, and otherwise loads.
    fn access(&mut self, types: &Types, ty: Type, (base, offset): (Value, u64), value: Option<Value>) -> Value {
        let distance = self.int(offset);
        let address = if offset == 0 { base } else { self.inst(Op::Offset(Type::I8), Type::PTR, &[base, distance]) };
        let access = match value {
            Some(value) => self.inst(Op::Store, Type::VOID, &[address, value]),
            None => self.inst(Op::Load, ty, &[address]),
        };
        self.body[access].flags.set(Flags::UNALIGNED, types.layout(ty).align > ALIGN);
        access
    }

    pub fn load(&mut self, types: &Types, ty: Type, place: (Value, u64)) -> Value {
        self.access(types, ty, place, None)
    }

    pub fn store(&mut self, types: &Types, place: (Value, u64), value: Value) {
        self.access(types, self.body.ty(value), place, Some(value));
    }

    pub fn new_block(&mut self) -> Block {
        self.body.add_block(Name::NONE)
    }

    pub fn end(&mut self, exit: Exit) {
        self.body[self.block].exit = exit;
    }

    pub fn jump(&mut self, edge: Edge) {
        self.end(Exit::jump(edge, self.loc));
    }

    /// Branches on a condition, and goes on in the block for true. Gives the block for false.
    pub fn fork(&mut self, condition: Value) -> Block {
        let (on_true, on_false) = (self.new_block(), self.new_block());
        self.end(Exit::branch(condition, on_true.into(), on_false.into(), self.loc));
        self.block = on_true;
        on_false
    }
}
