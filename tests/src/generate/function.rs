//! The writer of one function: the values in scope, and what the function is allowed to do.

use super::SCENARIOS;
use fastrand::Rng;
use irc_ir::Type;
use std::fmt::{self, Display, Write};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Ty {
    Scalar(Type),
    /// The type parameter, an integer.
    Generic,
    /// A pointer to 32 aligned bytes that have been written, may be written again, and hold no address.
    Bytes,
    Mixed,
    Padded,
    /// Storing it leaves three bytes as they were.
    Gapped,
    /// Four `f32`s.
    Quad,
    /// An `f16`, a `bf16` and an `i32`.
    Halves,
    Words,
    /// Its `data` is `Bytes`, and its `len` at most 4.
    Span,
    /// Never null.
    Node,
}

impl Ty {
    pub const BOOL: Ty = Ty::Scalar(Type::BOOL);
    pub const I8: Ty = Ty::Scalar(Type::I8);
    pub const I32: Ty = Ty::Scalar(Type::I32);
    pub const I64: Ty = Ty::Scalar(Type::I64);
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Scalar(ty) => f.write_str(ty.word().unwrap()),
            Ty::Generic => f.write_str("T"),
            Ty::Bytes => f.write_str("ptr"),
            Ty::Words => f.write_str("[i32; 4]"),
            _ => write!(f, "{self:?}"),
        }
    }
}

/// What a plain method, and all that it calls, may do. Its promises follow from this, and so are true.
#[derive(Clone, Copy, Default)]
pub struct Conduct {
    /// It prints, or touches memory that is not its own.
    pub shares: bool,
    pub throws: bool,
}

impl Conduct {
    pub const ANY: Conduct = Conduct { shares: true, throws: true };

    pub fn allows(self, other: Conduct) -> bool {
        self.shares >= other.shares && self.throws >= other.throws
    }
}

#[derive(Clone, Default)]
pub struct Signature {
    pub name: String,
    pub params: Vec<Ty>,
    pub result: Option<Ty>,
    pub conduct: Conduct,
    /// It calls itself, as deep as its first parameter says.
    pub recurses: bool,
    /// The most instructions that a call takes.
    pub cost: u64,
}

impl Signature {
    pub fn is_generic(&self) -> bool {
        self.params.contains(&Ty::Generic)
    }
}

pub struct Writer<'a> {
    pub random: &'a mut Rng,
    pub callees: &'a [Signature],
    pub own: &'a Signature,
    /// The values that dominate the place being written.
    pub scope: Vec<(Ty, String)>,
    /// Variables, which every join passes on as block parameters.
    pub carried: Vec<(Ty, String)>,
    /// Slots that hold one variable each.
    pub slots: Vec<(Ty, String)>,
    /// If there are any, most statements access the first bytes behind these pointers.
    pub crowded: Vec<String>,
    /// The blocks that `break` and `continue` go to in the innermost loop.
    pub loop_targets: Option<[String; 2]>,
    /// The block that throws go to.
    pub handler: Option<String>,
    /// How often the place being written may run in one call.
    pub trips: u64,
    pub depth: u32,
    pub cost: u64,
    text: String,
    names: usize,
}

impl<'a> Writer<'a> {
    pub fn new(random: &'a mut Rng, callees: &'a [Signature], own: &'a Signature) -> Self {
        let scope = own.params.iter().enumerate().map(|(position, &ty)| (ty, format!("%p{position}"))).collect();
        let (carried, slots, text) = (Vec::new(), Vec::new(), String::new());
        Self {
            random,
            callees,
            own,
            scope,
            carried,
            slots,
            crowded: Vec::new(),
            loop_targets: None,
            handler: None,
            trips: 1,
            depth: 0,
            cost: 0,
            text,
            names: 0,
        }
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn line(&mut self, instruction: impl Display) {
        self.cost += self.trips;
        let instruction = instruction.to_string();
        writeln!(self.text, "  {instruction}").unwrap();
        if let Some(handler) = self.handler.clone().filter(|_| super::handlers::may_throw(&instruction)) {
            let next = self.fresh("next");
            self.line(format!("catch {next}, {}", self.edge(&handler, "")));
            self.label(next);
        }
    }

    pub fn label(&mut self, label: impl Display) {
        writeln!(self.text, "{label}:").unwrap();
    }

    /// A value that later code will not pick up.
    pub fn temporary(&mut self, ty: impl Display, instruction: impl Display) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name}: {ty} = {instruction}"));
        name
    }

    pub fn define(&mut self, ty: Ty, instruction: impl Display) -> String {
        let name = self.temporary(ty, instruction);
        self.scope.push((ty, name.clone()));
        name
    }

    /// A value in scope, more likely a recent one.
    pub fn existing(&mut self, ty: Ty) -> Option<String> {
        let all = self.scope.iter().chain(&self.carried).filter(|entry| entry.0 == ty);
        let names: Vec<&String> = all.map(|entry| &entry.1).collect();
        let skipped = if self.random.bool() { names.len().saturating_sub(3) } else { 0 };
        self.random.choice(&names[skipped..]).map(|name| name.to_string())
    }

    pub fn any(&mut self, ty: Ty) -> String {
        let is_scalar = matches!(ty, Ty::Scalar(_) | Ty::Generic);
        match self.existing(ty).filter(|_| self.random.u8(..6) > 0) {
            Some(name) => name,
            None if is_scalar => self.constant(ty),
            None => self.compound(ty),
        }
    }

    pub fn int_type(&mut self) -> Ty {
        if self.own.is_generic() && self.random.bool() {
            return Ty::Generic;
        }
        Ty::Scalar(self.pick(&[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::I64]))
    }

    pub fn any_type(&mut self) -> Ty {
        let others = [
            Ty::BOOL,
            Ty::Scalar(Type::F32),
            Ty::Scalar(Type::F64),
            Ty::Scalar(Type::F16),
            Ty::Scalar(Type::BF16),
            Ty::Gapped,
            Ty::Quad,
            Ty::Halves,
            Ty::Bytes,
            Ty::Mixed,
            Ty::Padded,
            Ty::Words,
            Ty::Span,
            Ty::Node,
        ];
        if self.one_in(3) { self.pick(&others) } else { self.int_type() }
    }

    pub fn statements(&mut self, most: usize) {
        for _ in 0..self.random.usize(..=most) {
            match self.random.u8(..20) {
                0..11 if !self.crowded.is_empty() => (0..self.random.u8(1..4)).for_each(|_| {
                    self.crowded_statement();
                    self.observe();
                }),
                0..4 => _ = self.scalar(),
                4..7 => self.assign(),
                7..11 => self.memory_statement(),
                11..13 if self.own.conduct.shares && self.one_in(5) => self.call_extern(),
                11..13 => self.call(),
                13 => self.show(),
                14 => self.aggregate_statement(),
                _ if self.depth < 3 => self.control_statement(),
                _ => self.assign(),
            }
            if self.random.bool() {
                self.observe();
            }
        }
    }

    /// Mixes the latest number into the last variable, so that a wrong one shows in the end.
    pub fn observe(&mut self) {
        let Some((Ty::Scalar(ty), value)) = self.scope.last().cloned() else { return };
        let wide = match ty {
            Type::I64 => value,
            _ => self.temporary("i64", format!("{} {value}", if ty.is_float() { "fptosi" } else { "zext" })),
        };
        let scaled = self.temporary("i64", format!("mul {}, 33", self.checksum()));
        self.carried.last_mut().unwrap().1 = self.temporary("i64", format!("add {scaled}, {wide}"));
    }

    fn checksum(&self) -> &str {
        &self.carried[self.carried.len() - 1].1
    }

    /// Gives a variable a new value, which mostly depends on its old one.
    pub fn assign(&mut self) {
        let position = self.random.usize(..self.carried.len() - 1);
        let (ty, old) = self.carried[position].clone();
        let value = if self.random.bool() { self.computed(ty) } else { self.any(ty) };
        let math = self.pick(&["add", "xor", "sub", "or"]);
        let combines = (matches!(ty, Ty::Scalar(ty) if ty.is_int()) || ty == Ty::Generic) && !self.one_in(3);
        self.carried[position].1 = if combines { self.define(ty, format!("{math} {old}, {value}")) } else { value };
    }

    pub fn show(&mut self) {
        let recent = self.scope.iter().rev().take(4).chain(&self.carried);
        let shown: Vec<_> =
            recent.filter(|entry| matches!(entry.0, Ty::Scalar(_) | Ty::Generic)).map(|e| &*e.1).collect();
        if self.own.conduct.shares && !shown.is_empty() {
            self.line(format!("print {}", shown.join(", ")));
        }
    }

    pub fn leave(&mut self) {
        let result = match self.own.result {
            None => String::new(),
            Some(Ty::Bytes) => self.lasting_pointer(),
            Some(ty) => self.carried.iter().find(|entry| entry.0 == ty).expect("it is a variable").1.clone(),
        };
        let result = match self.own.result {
            Some(Ty::I64) => self.temporary("i64", format!("xor {result}, {}", self.checksum())),
            Some(Ty::Scalar(ty)) if ty.is_int() => {
                let narrow = self.temporary(Ty::Scalar(ty), format!("trunc {}", self.checksum()));
                self.temporary(Ty::Scalar(ty), format!("xor {result}, {narrow}"))
            }
            _ => result,
        };
        self.line(format!("ret {result}"));
    }

    fn declare_variables(&mut self) {
        let others: Vec<Ty> = (0..self.random.usize(1..4)).map(|_| self.any_type()).collect();
        for ty in self.own.result.into_iter().chain(others) {
            let initial = self.any(ty);
            self.carried.push((ty, initial));
        }
        self.carried.push((Ty::I64, "0i64".into()));
        self.crowded = (0..self.pick(&[0, 0, 0, 1, 1, 2])).map(|_| self.any(Ty::Bytes)).collect();
    }

    fn body(&mut self) {
        self.declare_variables();
        let size = self.pick(&[3, 6, 10]);
        self.statements(size);
        if self.own.recurses {
            self.recurse();
        }
        self.assign();
        self.leave();
    }

    fn finish(self, prefix: &str, attributes: &[&str]) -> (String, u64) {
        let Signature { name, params, result, recurses, .. } = self.own;
        let params: Vec<_> = params.iter().enumerate().map(|(position, ty)| format!("%p{position}: {ty}")).collect();
        let generics = if self.own.is_generic() { "<T: int>" } else { "" };
        let result = result.map_or(String::new(), |ty| format!(" -> {ty}"));
        let header = format!("{prefix}fn @{name}{generics}({}){result} {}", params.join(", "), attributes.join(" "));
        (format!("\n{header} {{\nentry:\n{}}}\n", self.text), self.cost * if *recurses { 4 } else { 1 })
    }

    pub fn method(mut self) -> (String, u64) {
        self.body();
        let Conduct { shares, throws } = self.own.conduct;
        let true_promises =
            [("terminates", true), ("nothrow", !throws), ("consistent", !shares), ("effect_free", !shares)];
        let mut attributes = vec![self.pick(&["", "", "noinline", "noinline", "inline"])];
        attributes.extend(true_promises.into_iter().filter(|row| row.1 && self.one_in(3)).map(|row| row.0));
        self.finish("", &attributes)
    }

    /// An overlay that does something else altogether, or one that wraps the method it shadows.
    pub fn overlay(mut self, table: &str) -> (String, u64) {
        let mut attributes = vec![self.pick(&["", "noinline"])];
        if self.one_in(3) {
            self.body();
        } else {
            let effect = self.pick(&["", "print \"overlaid\"", "store @reason, 7"]);
            self.line(effect);
            let args: Vec<_> = self.scope.iter().map(|param| &*param.1).collect();
            let call = format!("call_base @{}({})", self.own.name, args.join(", "));
            let result = self.named_if_any(self.own.result, call);
            self.line(format!("ret {result}"));
            attributes.push(self.pick(&["", "consistent_overlay", "consistent_overlay"]));
        }
        self.finish(&format!("overlay(@{table}) "), &attributes)
    }

    /// A throw ends the program, so the input picks one of several scenarios as well as the values in it.
    pub fn main(mut self, kernels: usize) -> String {
        let input = self.temporary("i64", "load @input");
        let scenario = self.temporary("i64", format!("urem {input}, {SCENARIOS}"));
        let rest = self.define(Ty::I64, format!("udiv {input}, {SCENARIOS}"));
        self.define(Ty::I32, format!("trunc {rest}"));
        self.define(Ty::I8, format!("trunc {rest}"));
        let cases: Vec<_> = (1..SCENARIOS).map(|number| format!("{number}: scenario{number}")).collect();
        self.line(format!("switch {scenario}, scenario0, [{}]", cases.join(", ")));
        for number in 0..SCENARIOS {
            self.label(format!("scenario{number}"));
            self.scope.truncate(3);
            (self.carried, self.slots) = (Vec::new(), Vec::new());
            self.declare_variables();
            for _ in 0..2 {
                self.statements(2);
                self.call();
                self.show();
            }
            if kernels > 0 && self.one_in(3) {
                self.launch(kernels);
            }
            self.show_memory();
            self.line("call @show_long()");
            self.leave();
        }
        self.finish("", &[]).0
    }
}
