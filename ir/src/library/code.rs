//! Writes the IR of a library function from a formula.
//!
//! Rust's operators on an [`Expr`] append instructions to a body. The same formula gives the code for each float type, and for
//! scalars and for vectors of any length, which the IR's own generics could not express.

use crate::{Block, Body, Edge, Exit, Flags, Inst, Loc, Math, Name, Op, Reduction, Type, Value};
use std::cell::{Cell, RefCell};

/// A body under construction.
pub(super) struct Code {
    body: RefCell<Body>,
    block: Cell<Block>,
    /// The type of the function's arguments. If it is a vector, so is every value.
    shape: Type,
}

/// A float, an integer or a `bool` in each lane.
#[derive(Clone, Copy)]
pub(super) struct Expr<'c> {
    code: &'c Code,
    value: Value,
    /// The type of one lane.
    pub ty: Type,
}

/// Numbers for each float type. `scripts/coefficients.py` computes them.
pub(super) struct Table {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// An expression, or a number that takes the type of the expression that it is combined with.
pub(super) trait Operand<'c> {
    fn like(self, other: Expr<'c>) -> Expr<'c>;
}

impl<'c> Operand<'c> for Expr<'c> {
    fn like(self, _: Expr<'c>) -> Expr<'c> {
        self
    }
}

impl<'c> Operand<'c> for f64 {
    fn like(self, other: Expr<'c>) -> Expr<'c> {
        other.code.constant(other.ty, other.ty.float_bits(self))
    }
}

impl<'c> Operand<'c> for u64 {
    fn like(self, other: Expr<'c>) -> Expr<'c> {
        other.code.constant(other.ty, self)
    }
}

impl Code {
    /// The body of a function that returns `formula` of its arguments, which all have the type `shape`.
    pub fn write(shape: Type, arity: usize, formula: impl for<'c> FnOnce(&[Expr<'c>]) -> Expr<'c>) -> Body {
        let code = Code { body: RefCell::default(), block: Cell::new(Block::ENTRY), shape };
        let entry = code.new_block();
        let args: Vec<_> = (0..arity).map(|_| code.param(entry, shape.lane())).collect();
        code.end(Exit::ret(Some(formula(&args).value), Loc::NONE));
        let mut body = code.body.take();
        body.compact();
        body
    }

    fn append(&self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        self.body.borrow_mut().append(self.block.get(), Inst::new(op, ty, args, Loc::NONE).with_flags(flags))
    }

    fn constant(&self, ty: Type, bits: u64) -> Expr<'_> {
        let mut value = self.body.borrow_mut().constant(ty, bits);
        if self.shape.is_vector() {
            value = self.append(Op::Splat, Flags::empty(), self.shape.with_lane(ty), &[value]);
        }
        Expr { code: self, value, ty }
    }

    fn new_block(&self) -> Block {
        self.body.borrow_mut().add_block(Name::NONE)
    }

    fn param(&self, block: Block, ty: Type) -> Expr<'_> {
        let value = self.body.borrow_mut().add_param(block, self.shape.with_lane(ty), Name::NONE);
        Expr { code: self, value, ty }
    }

    fn end(&self, exit: Exit) {
        self.body.borrow_mut()[self.block.get()].exit = exit;
    }

    /// Continues in a new block if `condition` holds in any lane, and otherwise takes the edge.
    fn enter_if(&self, condition: Expr, otherwise: Edge) {
        let mut any = condition.value;
        if self.shape.is_vector() {
            any = self.append(Op::Reduce(Reduction::Or), Flags::empty(), Type::BOOL, &[any]);
        }
        let next = self.new_block();
        self.end(Exit::branch(any, next.into(), otherwise, Loc::NONE));
        self.block.set(next);
    }

    /// Jumps to a block with `new` in the lanes where `condition` holds, and `old` in the others.
    fn leave<'c, const N: usize>(&self, target: Block, condition: Expr<'c>, new: [Expr<'c>; N], old: [Expr<'c>; N]) {
        let merged = |at: usize| if self.shape.is_vector() { condition.select(new[at], old[at]) } else { new[at] };
        let args: [Value; N] = std::array::from_fn(|at| merged(at).value);
        self.end(Exit::jump(Edge::new(target, &args), Loc::NONE));
    }
}

/// Control flow.
impl<'c> Expr<'c> {
    /// Gives what `compute` does where this condition holds, and `otherwise` elsewhere. A vector runs `compute` if any lane needs
    /// it, so that must be defined for all operands.
    pub fn then_else<const N: usize>(self, compute: impl FnOnce() -> [Self; N], otherwise: [Self; N]) -> [Self; N] {
        let (code, join) = (self.code, self.code.new_block());
        code.enter_if(self, Edge::new(join, &otherwise.map(|it| it.value)));
        code.leave(join, self, compute(), otherwise);
        code.block.set(join);
        otherwise.map(|it| code.param(join, it.ty))
    }

    /// Applies `step` to each lane of the state for as long as `goes_on` holds there.
    pub fn repeat<const N: usize>(
        start: [Self; N],
        goes_on: impl FnOnce([Self; N]) -> Self,
        step: impl FnOnce([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let code = start[0].code;
        let (header, done) = (code.new_block(), code.new_block());
        code.end(Exit::jump(Edge::new(header, &start.map(|it| it.value)), Loc::NONE));
        code.block.set(header);
        let state = start.map(|it| code.param(header, it.ty));
        let condition = goes_on(state);
        code.enter_if(condition, done.into());
        code.leave(header, condition, step(state), state);
        code.block.set(done);
        state
    }
}

macro_rules! comparisons {
    ($($name:ident $float:ident $unsigned:ident,)*) => {$(
        pub fn $name(self, other: impl Operand<'c>) -> Self {
            self.math(if self.ty.is_float() { Math::$float } else { Math::$unsigned }, Type::BOOL, &[other.like(self)])
        }
    )*};
}

/// Instructions. Integers are unsigned. A shift's count must be less than the width, and a divisor must not be zero.
impl<'c> Expr<'c> {
    /// An instruction whose first operand this is, and whose result has the type `ty`.
    pub fn math(self, math: Math, ty: Type, others: &[Self]) -> Self {
        let (code, args) = (self.code, Vec::from_iter([self].iter().chain(others).map(|arg| arg.value)));
        let op = if code.shape.is_vector() { Op::Lanes(math) } else { Op::Math(math) };
        let flags = if math.is_shift() || math.is_division() { Flags::UNCHECKED } else { Flags::empty() };
        Expr { code, value: code.append(op, flags, code.shape.with_lane(ty), &args), ty }
    }

    comparisons! { lt Flt Ult, gt Fgt Ugt, ge Fge Uge, eq Feq Eq, ne Fne Ne, }

    pub fn select(self, on_true: Self, on_false: impl Operand<'c>) -> Self {
        self.math(Math::Select, on_true.ty, &[on_true, on_false.like(on_true)])
    }

    /// This value, except that it is `other` where the condition holds.
    pub fn unless(self, condition: Self, other: impl Operand<'c>) -> Self {
        condition.select(other.like(self), self)
    }

    /// The minimum, except that a NaN in `self` stays.
    pub fn at_most(self, bound: impl Operand<'c>) -> Self {
        let bound = bound.like(self);
        self.unless(bound.lt(self), bound)
    }

    /// The maximum, except that a NaN in `self` stays.
    pub fn at_least(self, bound: impl Operand<'c>) -> Self {
        let bound = bound.like(self);
        self.unless(bound.gt(self), bound)
    }

    pub fn abs(self) -> Self {
        self.math(Math::Fabs, self.ty, &[])
    }

    pub fn sqrt(self) -> Self {
        self.math(Math::Sqrt, self.ty, &[])
    }

    /// Converts a float to the other float type, or an integer to the other integer type.
    pub fn to(self, ty: Type) -> Self {
        let [wider, narrower] = if ty.is_float() { [Math::Fpext, Math::Fptrunc] } else { [Math::Zext, Math::Trunc] };
        if ty == self.ty { self } else { self.math(if ty.bits() > self.ty.bits() { wider } else { narrower }, ty, &[]) }
    }

    /// The bits of a float.
    pub fn bits(self) -> Self {
        self.math(Math::Bitcast, if self.ty == Type::F32 { Type::I32 } else { Type::I64 }, &[])
    }

    /// The float that has these bits.
    pub fn float(self) -> Self {
        self.math(Math::Bitcast, if self.ty == Type::I32 { Type::F32 } else { Type::F64 }, &[])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $float:ident $integer:ident,)*) => {$(
        impl<'c, O: Operand<'c>> std::ops::$operator<O> for Expr<'c> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.math(if self.ty.is_float() { Math::$float } else { Math::$integer }, self.ty, &[other.like(self)])
            }
        }
    )*};
}

operators! {
    Add add Fadd Add, Sub sub Fsub Sub, Mul mul Fmul Mul, Div div Fdiv Udiv, Rem rem Urem Urem,
    BitAnd bitand And And, BitOr bitor Or Or, BitXor bitxor Xor Xor, Shl shl Shl Shl, Shr shr Lshr Lshr,
}

macro_rules! operators_on_numbers {
    ($($number:ident $operator:ident $method:ident,)*) => {$(
        impl<'c> std::ops::$operator<Expr<'c>> for $number {
            type Output = Expr<'c>;

            fn $method(self, other: Expr<'c>) -> Expr<'c> {
                self.like(other).$method(other)
            }
        }
    )*};
}

operators_on_numbers! { f64 Add add, f64 Sub sub, f64 Div div, u64 Sub sub, }

impl std::ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.math(Math::Fneg, self.ty, &[])
    }
}

impl std::ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ self.ty.mask()
    }
}
