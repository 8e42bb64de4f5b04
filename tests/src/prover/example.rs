//! Writes a program from a rule's pattern, on which the rule may fire.

use super::sample::{edge_values, evaluate};
use super::{Typed, parts};
use crate::literal;
use fastrand::Rng;
use irc_ir::{Math, Type};
use irc_opt::rules::{Expr, Operator, Term};
use std::fmt::Write;

const CALLS: usize = 24;

/// What stands for a variable.
#[derive(Clone, Copy)]
enum Binding {
    /// A constant; or the position of a field, or the size of an element.
    Fixed(u64),
    Parameter,
    /// An operation on a parameter and a constant, which gives ranges something to know.
    Bounded(Math, u64),
}

fn small_constant(random: &mut Rng, ty: Type) -> u64 {
    let numbers = [2, 3, 4, 5, 7, 15, 16, -2, -4, -16, 1, 0, -1, 0xff, 0x1ff, i64::from(ty.bits()) - 1, 66];
    let number = random.choice(numbers).unwrap();
    if ty.is_float() { ty.float_bits(number as f64) } else { number as u64 & ty.mask() }
}

fn bind(typed: &Typed, variable: usize, ty: Type, random: &mut Rng) -> Binding {
    let named_by = parts(&typed.rule.left).into_iter().find_map(|part| match &part.term {
        Term::Apply(operator, args) if !matches!(operator, Operator::Math(_)) => {
            (args[1].term == Term::Variable(variable)).then_some(*operator)
        }
        _ => None,
    });
    match named_by {
        Some(Operator::Offset) => Binding::Fixed(4),
        Some(_) => Binding::Fixed(random.u64(..2)),
        None if typed.rule.variables[variable].starts_with('#') => Binding::Fixed(small_constant(random, ty)),
        None if ty.is_int() && random.bool() => {
            let bounds = [Math::Lshr, Math::Shl, Math::Umin, Math::Umax, Math::Smax, Math::And, Math::Or];
            Binding::Bounded(random.choice(bounds).unwrap(), small_constant(random, ty))
        }
        None => Binding::Parameter,
    }
}

fn type_name(ty: Type) -> &'static str {
    ty.word().unwrap_or("Pair")
}

struct Writer<'a> {
    types: &'a [Type],
    bindings: &'a [Binding],
    text: String,
    values: usize,
}

impl Writer<'_> {
    fn define(&mut self, ty: Type, instruction: &str) -> String {
        self.values += 1;
        writeln!(self.text, "  %{}: {} = {instruction}", self.values, type_name(ty)).unwrap();
        format!("%{}", self.values)
    }

    fn constant(&mut self, ty: Type, bits: u64) -> String {
        self.define(ty, &format!("const {}", literal(ty, bits)))
    }

    fn expr(&mut self, expr: &Expr) -> String {
        let ty = self.types[expr.ty];
        match &expr.term {
            Term::Number(number) => self.constant(ty, number.bits(ty).expect("it is well typed")),
            Term::Variable(variable) => match self.bindings[*variable] {
                Binding::Fixed(bits) => self.constant(ty, bits),
                Binding::Parameter => format!("%p{variable}"),
                Binding::Bounded(math, bits) => self.define(ty, &format!("{math} %p{variable}, {}", literal(ty, bits))),
            },
            Term::Apply(operator, args) => {
                let mut operands: Vec<String> = args.iter().map(|arg| self.expr(arg)).collect();
                let is_first = |arg: &Expr| matches!(arg.term, Term::Variable(field) if matches!(self.bindings[field], Binding::Fixed(0)));
                let word = match operator {
                    Operator::Math(math) => return self.define(ty, &format!("{math} {}", operands.join(", "))),
                    Operator::Offset => "offset",
                    Operator::Get => "get",
                    Operator::With => "with",
                    Operator::Call(_) => unreachable!("no built-in rule calls a function"),
                };
                operands[1] = match operator {
                    Operator::Offset => "i32".into(),
                    _ => if is_first(&args[1]) { "first" } else { "second" }.into(),
                };
                self.define(ty, &format!("{word} {}", operands.join(", ")))
            }
        }
    }

    fn argument(&mut self, ty: Type, field: Type, bits: u64) -> String {
        if ty.is_pointer() {
            return self.define(ty, &format!("offset @memory, i8, {}", bits % 8));
        }
        if ty.word().is_some() {
            return self.constant(ty, bits);
        }
        let fields = [bits, !bits].map(|bits| self.constant(field, bits & field.mask()));
        self.define(ty, &format!("make {}", fields.join(", ")))
    }

    fn print(&mut self, ty: Type, field: Type, value: &str) {
        let shown = if ty.is_pointer() {
            let [address, base] = [value, "@memory"].map(|of| self.define(Type::I64, &format!("ptrtoint {of}")));
            self.define(Type::I64, &format!("sub {address}, {base}"))
        } else if ty.word().is_none() {
            ["first", "second"].map(|name| self.define(field, &format!("get {value}, {name}"))).join(", ")
        } else {
            value.into()
        };
        writeln!(self.text, "  print {shown}").unwrap();
    }
}

/// A program that prints the pattern's value on edge values, with random constants and bounds on its variables.
/// There is none if that choice fails a guard, or if the types do not suit the host.
pub fn example(typed: &Typed, random: &mut Rng) -> Option<String> {
    let (Typed { rule, types }, variable_types) = (typed, typed.variable_types());
    let open = types.iter().zip(&rule.types).filter(|(ty, fixed)| fixed.is_none() && ty.word().is_some());
    let has_struct = types.iter().any(|ty| ty.word().is_none());
    let field = if has_struct { Type::I32 } else { Type::I64 };
    if open.map(|(&ty, _)| ty).any(|ty| (has_struct && ty != field) || (ty.is_pointer() && ty != Type::PTR)) {
        return None;
    }
    let bindings: Vec<_> = variable_types.iter().enumerate().map(|(at, &ty)| bind(typed, at, ty, random)).collect();
    let mut writer = Writer { types, bindings: &bindings, text: String::new(), values: 0 };
    let result_type = types[rule.left.ty];
    for _ in 0..CALLS {
        let raw: Vec<u64> = variable_types.iter().map(|&ty| random.choice(edge_values(ty)).unwrap()).collect();
        let bound = |at: usize| match (bindings[at], variable_types[at]) {
            (Binding::Fixed(bits), _) => Some(bits),
            (Binding::Parameter, _) => Some(raw[at]),
            (Binding::Bounded(math, bits), ty) => math.apply(ty, ty, [raw[at], bits, 0]),
        };
        let values: Vec<u64> = (0..raw.len()).map(bound).collect::<Option<_>>()?;
        let applies = rule.guards.iter().all(|guard| evaluate(guard, types, &values) == Some(1));
        if !applies || (!has_struct && evaluate(&rule.left, types, &values).is_none()) {
            return None;
        }
        let args: Vec<_> = variable_types.iter().zip(raw).map(|(&ty, bits)| writer.argument(ty, field, bits)).collect();
        let result = writer.define(result_type, &format!("call @pattern({})", args.join(", ")));
        writer.print(result_type, field, &result);
    }
    let calls = std::mem::take(&mut writer.text);
    let (result, body) = (writer.expr(&rule.left), writer.text);
    let params: Vec<_> =
        variable_types.iter().enumerate().map(|(at, &ty)| format!("%p{at}: {}", type_name(ty))).collect();
    let (params, result_type) = (params.join(", "), type_name(result_type));
    Some(format!(
        "struct Pair {{ first: i32, second: i32 }}\nglobal @memory: [i64; 2]\n\
         fn @pattern({params}) -> {result_type} {{\nentry:\n{body}  ret {result}\n}}\n\
         fn @main() {{\nentry:\n{calls}  ret\n}}\n"
    ))
}
