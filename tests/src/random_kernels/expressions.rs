//! Operands, conversions, conditions and arithmetic. A `Spread` that is asked for is an upper limit.

use super::builder::Generator;
use super::memory::Buffer;
use super::plan::Feature;
use super::types::{I32, I64, Spread, Type, Value};

impl Generator {
    pub fn any_spread(&mut self) -> Spread {
        match self.rng.u32(..10) {
            0..3 => Spread::Block,
            3..6 if self.plan.has(Feature::Shuffles) => Spread::Warp,
            3..5 if self.plan.has(Feature::Barriers) => Spread::Block,
            _ => Spread::Thread,
        }
    }

    pub fn any_scalar(&mut self) -> Type {
        self.plan.scalars[self.rng.usize(..self.plan.scalars.len())]
    }

    pub fn any_type(&mut self) -> Type {
        match self.rng.u32(..6) {
            0..2 if self.plan.has(Feature::Structs) => Type::Record,
            2..5 if self.plan.has(Feature::Pointers) => self.choose(&[Type::Readable, Type::Writable]),
            _ => self.any_scalar(),
        }
    }

    /// An integer that the generator knows and the compiler may not: a literal, a parameter or an exported variable.
    pub fn setting(&mut self, ty: Type, number: i64) -> Value {
        if self.function.is_kernel && self.chance(50) {
            let parameter = self.fresh(ty, Spread::Block);
            self.arguments.push((parameter.clone(), number));
            return parameter;
        }
        self.perhaps_opaque("device global", Value::literal(ty, number))
    }

    /// The literal, or the same number loaded from an exported variable of this kind.
    pub fn perhaps_opaque(&mut self, kind: &str, literal: Value) -> Value {
        if !self.chance(self.plan.opaque_percent) {
            return literal;
        }
        let variable = self.name("@setting");
        self.item(format!("export {kind} {variable}: {} = {literal}", literal.ty));
        self.define(literal.ty, Spread::Block, format!("load {variable}"))
    }

    /// A value in scope that fits. One that is still unused is preferred.
    pub fn visible(&mut self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        let scope = &mut self.function.scope;
        let mut fitting = Vec::from_iter(scope.iter_mut().filter(|visible| fits(&visible.value)));
        if self.rng.u32(..4) > 0 && fitting.iter().any(|visible| !visible.is_used) {
            fitting.retain(|visible| !visible.is_used);
        }
        let chosen = self.rng.choice(fitting)?;
        chosen.is_used = true;
        Some(chosen.value.clone())
    }

    /// A value or a literal.
    pub fn operand(&mut self, ty: Type, spread: Spread) -> Value {
        if (ty.is_int() || ty.is_float()) && self.chance(25) {
            let edges = [-1, 1 << (ty.bits() - 1), !(-1 << (ty.bits() - 1)), self.rng.i64(..)];
            let number = if ty.is_int() && self.chance(30) { self.choose(&edges) } else { self.rng.i64(-3..12) };
            return Value::literal(ty, number);
        }
        self.value(ty, spread)
    }

    pub fn value(&mut self, ty: Type, spread: Spread) -> Value {
        let allowed = if self.chance(80) { spread..=spread } else { Spread::Block..=spread };
        if self.chance(70)
            && let Some(value) = self.visible(|value| value.ty == ty && allowed.contains(&value.spread))
        {
            return value;
        }
        match ty {
            Type::Readable | Type::Writable => self.pointer(ty, spread),
            Type::Record => {
                let [a, b, c] = self.plan.fields.map(|field| self.operand(field, spread));
                self.apply(ty, "make", &[&a, &b, &c])
            }
            _ => {
                let found = self.visible(|value| !value.ty.is_pointer() && allowed.contains(&value.spread));
                let source = found.filter(|_| self.chance(85)).unwrap_or_else(|| self.source(spread));
                self.convert(&source, ty)
            }
        }
    }

    /// A value that comes from the launch, and not from earlier arithmetic.
    fn source(&mut self, spread: Spread) -> Value {
        let axis = self.choose(&["x", "x", "y", "z"]);
        match (spread, self.rng.u32(..6)) {
            (Spread::Warp, _) => self.define(I64, spread, "lshr %tid, 5".into()),
            (Spread::Thread, 0..2) => self.define(I64, spread, format!("thread_id {axis}")),
            (Spread::Block, 0) => {
                let query = self.choose(&["block_id", "block_id", "block_dim", "grid_dim"]);
                self.define(I64, spread, format!("{query} {axis}"))
            }
            (Spread::Block, 1..3) => {
                let number = self.rng.i64(-9..200);
                self.setting(I32, number)
            }
            (Spread::Block, 3) => self.secretly_uniform(),
            _ => self.load_input(spread),
        }
    }

    /// A number that each thread loads for itself, and that is the same in all of them.
    pub fn secretly_uniform(&mut self) -> Value {
        let index = self.global_index();
        let address = self.element_of(Buffer::Equal, &index);
        self.define(I32, Spread::Block, format!("load {address}"))
    }

    /// Converts a scalar, or a field of a struct, to a scalar type.
    pub fn convert(&mut self, value: &Value, to: Type) -> Value {
        let operation = match (value.ty, to) {
            (from, _) if from == to => return value.clone(),
            (Type::Record, _) => {
                let field = self.rng.usize(..3);
                let field = self.field(value, field);
                return self.convert(&field, to);
            }
            (Type::Int(_), Type::Bool) => {
                let mask = self.choose(&[1, 1, 2, 3, 4, 5, 8, 16, 32]);
                let (bits, operation) = (self.with_literal("and", value, mask), self.choose(&["eq", "ne"]));
                return self.compare_with(operation, &bits, 0);
            }
            (_, Type::Bool) => {
                let (operation, limit) = (self.choose(&["flt", "fle", "fgt", "fge", "fne"]), self.rng.i64(0..12));
                return self.compare_with(operation, value, limit);
            }
            (Type::Bool, Type::Int(_)) => "zext",
            (Type::Bool, _) => {
                return self.apply(to, "select", &[value, &Value::literal(to, 3), &Value::literal(to, -1)]);
            }
            (Type::Int(from), Type::Int(bits)) if from > bits => "trunc",
            (Type::Int(_), Type::Int(_)) => self.choose(&["sext", "zext"]),
            (Type::Int(_), _) => self.choose(&["sitofp", "uitofp"]),
            (_, Type::Int(_)) => self.choose(&["fptosi", "fptosi", "fptoui"]),
            (from, _) if from.bits() < to.bits() => "fpext",
            (from, _) if from.bits() > to.bits() => "fptrunc",
            _ => {
                let wide = self.convert(value, Type::Float(32));
                return self.convert(&wide, to);
            }
        };
        self.apply(to, operation, &[value])
    }

    fn field(&mut self, record: &Value, field: usize) -> Value {
        self.define(self.plan.fields[field], record.spread, format!("get {record}, f{field}"))
    }

    /// Replaces a NaN, whose bits are unspecified.
    pub fn without_nan(&mut self, value: &Value) -> Value {
        if !value.ty.is_float() {
            return value.clone();
        }
        let is_number = self.compare("feq", value, value);
        self.apply(value.ty, "select", &[&is_number, value, &Value::literal(value.ty, 7)])
    }

    /// An `i32` that depends on as much of the value as a few instructions allow.
    pub fn digest(&mut self, value: &Value) -> Value {
        let simpler = match value.ty {
            Type::Readable | Type::Writable => self.load(self.plan.element, value),
            Type::Record => {
                let field = self.rng.usize(..3);
                self.field(value, field)
            }
            Type::Float(_) | Type::Bfloat => {
                let number = self.without_nan(value);
                self.apply(Type::Int(value.ty.bits()), "bitcast", &[&number])
            }
            I64 => {
                let high = self.with_literal("lshr", value, 31);
                let mixed = self.binary("add", value, &high);
                return self.convert(&mixed, I32);
            }
            Type::Bool | Type::Int(_) => return self.convert(value, I32),
        };
        self.digest(&simpler)
    }

    pub fn condition(&mut self, spread: Spread) -> Value {
        match self.rng.u32(..10) {
            // A comparison with an index leaves whole runs of threads on each side.
            0..4 => {
                let index = self.plain_index(spread);
                let limit = self.rng.i64(0..=index.bound);
                let limit = self.setting(index.value.ty, limit);
                let operation = self.choose(&["slt", "slt", "ult", "sge", "ugt", "sle", "eq", "ne"]);
                self.compare(operation, &index.value, &limit)
            }
            4..6 => {
                let ty = self.any_scalar();
                let operation = match ty {
                    Type::Bool => self.choose(&["eq", "ne"]),
                    Type::Int(_) => self.choose(&["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]),
                    _ => self.choose(&["flt", "fle", "fgt", "fge", "feq", "fne"]),
                };
                let (left, right) = (self.value(ty, spread), self.operand(ty, spread));
                self.compare(operation, &left, &right)
            }
            _ => self.value(Type::Bool, spread),
        }
    }

    pub fn arithmetic(&mut self) {
        let (ty, spread) = (self.any_type(), self.any_spread());
        let left = self.value(ty, spread);
        let result = match ty {
            _ if ty.is_pointer() || self.chance(15) => {
                let (condition, right) = (self.condition(spread), self.operand(ty, spread));
                self.apply(ty, "select", &[&condition, &left, &right])
            }
            Type::Record => {
                let field = self.rng.usize(..3);
                let new = self.operand(self.plan.fields[field], spread);
                self.define(ty, spread, format!("with {left}, f{field}, {new}"))
            }
            Type::Int(_) if self.chance(12) => {
                let operation = self.choose(&["popcnt", "clz", "ctz"]);
                self.apply(ty, operation, &[&left])
            }
            Type::Int(_) if self.chance(12) => {
                let (operation, divisor) = (self.choose(&["sdiv", "udiv", "srem", "urem"]), self.rng.i64(2..10));
                let divisor = self.setting(ty, divisor);
                self.binary(operation, &left, &divisor)
            }
            Type::Float(_) | Type::Bfloat if self.chance(25) => {
                let operation = self.choose(&["fneg", "fabs", "sqrt", "floor", "ceil"]);
                self.apply(ty, operation, &[&left])
            }
            Type::Float(_) | Type::Bfloat if self.chance(10) => {
                let [factor, addend] = [(); 2].map(|()| self.operand(ty, spread));
                self.apply(ty, "fma", &[&left, &factor, &addend])
            }
            _ => {
                let right = self.operand(ty, spread);
                self.combine(&left, &right)
            }
        };
        self.offer(result);
    }

    /// Any operation on two scalars that cannot fail.
    pub fn combine(&mut self, left: &Value, right: &Value) -> Value {
        let operations: &[_] = match left.ty {
            Type::Bool => &["and", "or", "xor"],
            Type::Int(_) if self.chance(60) => &["add", "add", "sub", "mul", "xor"],
            Type::Int(_) => &["and", "or", "shl", "lshr", "ashr", "smin", "smax", "umin", "umax"],
            _ => &["fadd", "fadd", "fsub", "fmul", "fmul", "fdiv", "fmin", "fmax"],
        };
        let operation = self.choose(operations);
        self.binary(operation, left, right)
    }
}
