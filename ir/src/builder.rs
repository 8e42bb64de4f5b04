//! Building a function without going through text.

use crate::{
    Block, Callee, Edge, Exit, Flags, FuncId, Function, Inst, Late, Literal, Loc, Math, Module, Name, Op, Place,
    Symbol, Type, Value,
};

/// Appends instructions to a new function. Nothing is checked until [`Module::finish`].
///
/// ```
/// use irc_ir::{Builder, Function, Math, Module, Signature, Type};
///
/// let mut module = Module::default();
/// let header = Function::new(module.names.intern("twice"), Signature::new([Type::I32], Type::I32));
/// let mut builder = Builder::new(&mut module, header);
/// let (x, two) = (builder.params()[0], builder.integer(2));
/// let product = builder.math(Math::Mul, Type::I32, &[x, two]);
/// builder.ret(Some(product));
/// builder.finish();
/// assert!(module.finish().is_ok());
/// assert!(irc_ir::print(&module).contains("mul %0, 2"));
/// ```
pub struct Builder<'m> {
    /// The module that the function will join.
    pub module: &'m mut Module,
    /// The function so far.
    pub function: Function,
    block: Block,
    loc: Loc,
}

impl<'m> Builder<'m> {
    /// Starts in the first block of `function`, which must have none yet.
    pub fn new(module: &'m mut Module, mut function: Function) -> Self {
        let block = function.body.add_block(module.names.intern("entry"));
        for param in &function.signature.params {
            function.body.add_param(block, param.ty, Name::NONE);
        }
        Self { module, loc: function.loc, function, block }
    }

    /// Adds the function to the module.
    pub fn finish(self) -> FuncId {
        self.module.functions.push(self.function)
    }

    /// The values of the function's parameters.
    pub fn params(&self) -> &[Value] {
        self.function.body.params()
    }

    /// The type of a value of this function.
    pub fn ty(&self, value: Value) -> Type {
        self.function.body.values.get(value).map_or(Type::UNKNOWN, |inst| inst.ty)
    }

    /// Gives the instructions that follow a position in the front end's source.
    pub fn set_place(&mut self, place: Place) {
        self.loc = self.module.sources.foreign(place);
    }

    /// Makes a block, which ends in `unreachable` until it is given another end.
    pub fn block(&mut self, name: &str) -> Block {
        self.function.body.add_block(self.module.names.intern(name))
    }

    /// Gives a block one more parameter.
    pub fn block_param(&mut self, block: Block, ty: Type) -> Value {
        self.function.body.add_param(block, ty, Name::NONE)
    }

    /// Appends to this block from now on.
    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    /// The scalar with these bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.body.constant(ty, bits)
    }

    /// A number that takes its type from the place where it is used.
    pub fn integer(&mut self, value: i128) -> Value {
        let late = self.function.body.late.push(Late::Literal(Literal::Integer(value)));
        self.function.body.add(Inst::new(Op::Late(late), Type::UNKNOWN, &[], self.loc), Name::NONE)
    }

    /// The address of a function, global or string.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.function.body.address(symbol)
    }

    /// The address of constant bytes, to which a zero is added.
    pub fn string(&mut self, text: &[u8]) -> Value {
        let id = self.module.intern_string(text);
        self.address(Symbol::Str(id))
    }

    /// Appends any instruction. `ty` is that of the result, or [`Type::VOID`].
    pub fn inst(&mut self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        self.function.body.append(self.block, Inst::new(op, ty, args, self.loc).with_flags(flags))
    }

    /// Appends an instruction that names a field or a callee.
    pub fn late(&mut self, late: Late, ty: Type, args: &[Value]) -> Value {
        let id = self.function.body.late.push(late);
        self.inst(Op::Late(id), Flags::empty(), ty, args)
    }

    /// Appends scalar arithmetic with no flags.
    pub fn math(&mut self, math: Math, ty: Type, args: &[Value]) -> Value {
        self.inst(Op::Math(math), Flags::empty(), ty, args)
    }

    /// Appends a call, whose method resolution will pick.
    pub fn call(&mut self, callee: &str, result: Type, args: &[Value]) -> Value {
        let callee = Callee { name: self.module.names.intern(callee), type_args: Default::default() };
        self.late(Late::Call(callee), result, args)
    }

    /// Ends the current block.
    pub fn exit(&mut self, exit: Exit) {
        self.function.body[self.block].exit = Exit { loc: self.loc, ..exit };
    }

    /// Ends the current block by returning.
    pub fn ret(&mut self, value: Option<Value>) {
        self.exit(Exit::ret(value, self.loc));
    }

    /// Ends the current block by going to another.
    pub fn jump(&mut self, edge: impl Into<Edge>) {
        self.exit(Exit::jump(edge.into(), self.loc));
    }

    /// Ends the current block by going to one of two.
    pub fn branch(&mut self, condition: Value, on_true: impl Into<Edge>, on_false: impl Into<Edge>) {
        self.exit(Exit::branch(condition, on_true.into(), on_false.into(), self.loc));
    }
}
