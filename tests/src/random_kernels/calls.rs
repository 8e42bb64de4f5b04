//! Device functions. Each is written for the place that calls it, so its body may do all that is allowed there.

use super::builder::{Function, Generator};
use super::memory::Buffer;
use super::plan::Feature;
use super::types::{I32, I64, Spread, Type, Value, declarations, list};

impl Generator {
    /// The kernel's addresses and ids, which every function receives under the same names.
    fn environment(&self) -> Vec<Value> {
        let mut addresses = Vec::from(Buffer::ALL.map(Buffer::name));
        addresses.push("%alias");
        addresses.extend(self.plan.has(Feature::Barriers).then_some("%tile"));
        addresses.extend(self.plan.has(Feature::PrivateArrays).then_some("%private"));
        let ids = ["%tid", "%gid", "%block", "%threads"].map(|name| (name, I64));
        let all = addresses.into_iter().map(|name| (name, Type::Readable)).chain(ids);
        all.map(|(name, ty)| Value::named(name, ty, Spread::Thread)).collect()
    }

    pub fn call(&mut self) {
        let (name, ty, spread) = (self.name("@helper"), self.any_type(), self.any_spread());
        let depth = (self.plan.has(Feature::Recursion) && self.chance(70)).then(|| {
            let spread = self.any_spread();
            self.trip_count(spread)
        });
        let result = self.write_function(&name, (ty, spread), depth.as_ref());
        // A second call keeps the function from being specialised for one caller.
        for _ in 0..self.choose(&[1, 1, 2]) {
            let argument = self.operand(ty, spread);
            let value = self.call_with(&name, result, &argument, depth.as_ref());
            self.offer(value);
        }
    }

    fn call_with(&mut self, name: &str, result: Type, argument: &Value, depth: Option<&Value>) -> Value {
        let mut arguments = self.environment();
        arguments.extend(self.live_threads.clone().filter(|live| live.text != "%threads"));
        arguments.extend([argument].into_iter().chain(depth).cloned());
        self.define(result, Spread::Thread, format!("call {name}({})", list(arguments)))
    }

    /// Returns the type of the function's result. With a `depth`, it calls itself that many times.
    fn write_function(&mut self, name: &str, (ty, spread): (Type, Spread), depth: Option<&Value>) -> Type {
        let caller = std::mem::replace(&mut self.function, Function::new(false, Value::literal(I32, 3)));
        let (parameter, depth) = (self.fresh(ty, spread), depth.map(|depth| self.fresh(depth.ty, depth.spread)));
        let mut parameters = self.environment();
        parameters.extend(self.live_threads.clone().filter(|live| live.text != "%threads"));
        parameters.extend([&parameter].into_iter().chain(&depth).cloned());
        let (result, phase) = (Some(self.any_type()).filter(|ty| !ty.is_pointer()).unwrap_or(I32), self.phase);
        self.offer(parameter);
        self.nested(depth.as_ref().map_or(Spread::Block, |depth| depth.spread), |this| {
            this.statements(2);
            this.enter_phase(phase);
            if let Some(depth) = &depth {
                let goes_deeper = this.compare_with("ne", depth, 0);
                this.only_if(&goes_deeper, |this| {
                    let (argument, less) = (this.operand(ty, spread), this.with_literal("sub", depth, 1));
                    let value = this.call_with(name, result, &argument, Some(&less));
                    this.offer(value);
                });
            }
            this.return_result(result);
        });
        let attribute = if depth.is_some() { "" } else { self.choose(&["", " inline", " noinline", " noinline"]) };
        let body = std::mem::replace(&mut self.function, caller).text;
        self.item(format!("fn {name}({}) -> {result}{attribute} {{\n{body}}}", declarations(&parameters)));
        result
    }

    /// Returns something that depends on the function's sum.
    fn return_result(&mut self, ty: Type) {
        let record = (ty == Type::Record).then(|| self.value(ty, Spread::Thread));
        self.close_scope(0);
        let sum = self.function.sum.clone();
        let result = match record {
            Some(record) => {
                let field = self.convert(&sum, self.plan.fields[0]);
                self.define(ty, Spread::Thread, format!("with {record}, f0, {field}"))
            }
            None => self.convert(&sum, ty),
        };
        self.line(format!("ret {result}"));
    }
}
