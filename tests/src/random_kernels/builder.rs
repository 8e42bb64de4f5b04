//! The generator's state, and the writing of instructions and blocks.

use super::loops::Loop;
use super::memory::Buffer;
use super::plan::{Plan, choose};
use super::tile::Phase;
use super::types::{I32, I64, Spread, Type, Value, declarations, list};
use fastrand::Rng;

pub struct Generator {
    pub rng: Rng,
    pub plan: Plan,
    /// The text of the items that are finished.
    pub items: String,
    pub function: Function,
    /// How many more instructions the program should get.
    pub budget: i32,
    /// How many branches, loops and calls enclose this point.
    pub depth: u32,
    /// The threads that reach this point together.
    pub control: Spread,
    pub phase: Phase,
    /// How many elements each [`Buffer`] needs.
    pub lengths: [i64; Buffer::ALL.len()],
    /// The kernel's scalar parameters, each with the number that it is given.
    pub arguments: Vec<(Value, i64)>,
    pub shared_bytes: i64,
    /// The block's threads below this index have not returned, unless their whole warp has. `None` once that is unknown.
    pub live_threads: Option<Value>,
    pub has_shuffled: bool,
    names: u32,
}

/// The function that is being written.
pub struct Function {
    pub text: String,
    pub is_kernel: bool,
    /// The values that dominate this point.
    pub scope: Vec<Visible>,
    pub sum: Value,
    /// The loops that a branch from here may leave or continue.
    pub loops: Vec<Loop>,
}

pub struct Visible {
    pub value: Value,
    pub is_used: bool,
    /// If it is known, a number that the value is below, as an unsigned integer.
    pub bound: Option<i64>,
}

impl Function {
    pub fn new(is_kernel: bool, sum: Value) -> Self {
        Self { text: "entry:\n".into(), is_kernel, scope: Vec::new(), sum, loops: Vec::new() }
    }
}

/// A block where paths meet. It takes the running sum, and perhaps one more value.
#[derive(Clone)]
pub struct Join {
    pub label: String,
    pub extra: Option<(Type, Spread)>,
    pub phase: Phase,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            plan: Plan::new(&mut rng),
            rng,
            items: String::new(),
            function: Function::new(true, Value::literal(I32, 1)),
            budget: 0,
            depth: 0,
            control: Spread::Block,
            phase: Phase::Owned,
            lengths: Default::default(),
            arguments: Vec::new(),
            shared_bytes: 0,
            live_threads: Some(Value::named("%threads", I64, Spread::Block)),
            has_shuffled: false,
            names: 0,
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choose(&mut self.rng, choices)
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn fresh(&mut self, ty: Type, spread: Spread) -> Value {
        Value { text: self.name("%v"), ty, spread }
    }

    pub fn item(&mut self, text: String) {
        self.items += &(text + "\n");
    }

    pub fn line(&mut self, text: String) {
        self.budget -= 1;
        self.function.text += &format!("  {text}\n");
    }

    pub fn block(&mut self, label: &str, parameters: &[&Value]) {
        self.function.text += &match parameters {
            [] => format!("{label}:\n"),
            _ => format!("{label}({}):\n", declarations(parameters.iter().copied())),
        };
    }

    pub fn define(&mut self, ty: Type, spread: Spread, instruction: String) -> Value {
        let value = self.fresh(ty, spread);
        self.line(format!("{value}: {ty} = {instruction}"));
        value
    }

    /// An instruction whose result depends on nothing but its operands.
    pub fn apply(&mut self, ty: Type, operation: &str, operands: &[&Value]) -> Value {
        let spread = operands.iter().map(|operand| operand.spread).max().unwrap_or(Spread::Block);
        self.define(ty, spread, format!("{operation} {}", list(operands)))
    }

    pub fn binary(&mut self, operation: &str, left: &Value, right: &Value) -> Value {
        self.apply(left.ty, operation, &[left, right])
    }

    pub fn with_literal(&mut self, operation: &str, left: &Value, right: i64) -> Value {
        self.binary(operation, left, &Value::literal(left.ty, right))
    }

    pub fn compare(&mut self, operation: &str, left: &Value, right: &Value) -> Value {
        self.apply(Type::Bool, operation, &[left, right])
    }

    pub fn compare_with(&mut self, operation: &str, left: &Value, right: i64) -> Value {
        self.compare(operation, left, &Value::literal(left.ty, right))
    }

    /// Offers a value to later instructions. If none takes it, it is added to the sum.
    pub fn offer(&mut self, value: Value) {
        self.function.scope.push(Visible { value, is_used: false, bound: None });
    }

    /// Offers a value that later instructions may also use as an index, and need not use at all.
    pub fn offer_index(&mut self, value: Value, bound: i64) {
        self.function.scope.push(Visible { value, is_used: true, bound: Some(bound) });
    }

    /// Ends the scope of all but the first `kept` values.
    pub fn close_scope(&mut self, kept: usize) {
        for visible in self.function.scope.split_off(kept).into_iter().filter(|visible| !visible.is_used) {
            self.add_to_sum(&visible.value);
        }
    }

    pub fn add_to_sum(&mut self, value: &Value) {
        let (mut sum, bits) = (self.function.sum.clone(), self.digest(value));
        if self.chance(40) {
            sum = self.with_literal("mul", &sum, 31);
        }
        self.function.sum = self.binary("add", &sum, &bits);
    }

    /// Writes code that only some threads may reach.
    pub fn nested<T>(&mut self, spread: Spread, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.control;
        (self.control, self.depth) = (outer.max(spread), self.depth + 1);
        let result = write(self);
        (self.control, self.depth) = (outer, self.depth - 1);
        result
    }

    pub fn new_join(&mut self, stem: &str) -> Join {
        let extra = self.chance(50).then(|| (self.any_type(), self.any_spread()));
        Join { label: self.name(stem), extra, phase: self.phase }
    }

    /// Ends the scope of all but `kept` values, and gives the text of an edge to the join.
    pub fn edge(&mut self, join: &Join, kept: usize) -> String {
        let extra = join.extra.map(|(ty, spread)| self.operand(ty, spread));
        self.close_scope(kept);
        self.enter_phase(join.phase);
        format!("{}({})", join.label, list([&self.function.sum].into_iter().chain(&extra)))
    }

    pub fn jump(&mut self, join: &Join, kept: usize) {
        let edge = self.edge(join, kept);
        self.line(format!("jump {edge}"));
    }

    /// Starts the join's block. Threads within `paths` of each other came by the same path.
    pub fn start_join(&mut self, join: &Join, paths: Spread) {
        let sum = self.fresh(I32, Spread::Thread);
        let extra = join.extra.map(|(ty, spread)| self.fresh(ty, spread.max(paths)));
        self.block(&join.label, &Vec::from_iter([&sum].into_iter().chain(&extra)));
        (self.function.sum, self.phase) = (sum, join.phase);
        if let Some(extra) = extra {
            self.offer(extra);
        }
    }

    /// Writes `if condition { body }`.
    pub fn only_if(&mut self, condition: &Value, body: impl FnOnce(&mut Self)) {
        let (then, join) = (self.name("then"), Join { label: self.name("join"), extra: None, phase: self.phase });
        let kept = self.function.scope.len();
        let skip = self.edge(&join, kept);
        self.line(format!("br {condition}, {then}, {skip}"));
        self.block(&then, &[]);
        self.nested(condition.spread, |this| {
            body(this);
            this.jump(&join, kept);
        });
        self.start_join(&join, condition.spread);
    }

    /// Writes `if condition { body }` for a body that ends its own last block, and does not come back.
    pub fn leave_if(&mut self, condition: &Value, body: impl FnOnce(&mut Self)) {
        let (leave, stay) = (self.name("leave"), self.name("stay"));
        let (kept, sum, phase) = (self.function.scope.len(), self.function.sum.clone(), self.phase);
        self.line(format!("br {condition}, {leave}, {stay}"));
        self.block(&leave, &[]);
        self.nested(condition.spread, body);
        self.function.scope.truncate(kept);
        (self.function.sum, self.phase) = (sum, phase);
        self.block(&stay, &[]);
    }
}
