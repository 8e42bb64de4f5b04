//! Proves rewrite rules with Z3, and tests them where that takes too long.

mod encode;
mod example;
mod sample;
mod z3;

pub use encode::{counterexample_query, disagreement_query};
pub use example::example;
pub use sample::{Sampled, edge_values, sample};
pub use z3::{Answer, solve};

use irc_ir::{EntityRef, Type, Types};
use irc_opt::rules::{Expr, Operator, Rule, Term};

/// Every scalar type of the IR.
pub fn scalar_types() -> Vec<Type> {
    (0..).map(Type::new).take_while(|ty| ty.word().is_some()).filter(|ty| ty.is_value()).collect()
}

/// A rule with a choice of its types.
#[derive(Clone)]
pub struct Typed<'r> {
    pub rule: &'r Rule,
    pub types: Vec<Type>,
}

impl std::fmt::Display for Typed<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let open = self.types.iter().zip(&self.rule.types).filter(|(_, fixed)| fixed.is_none());
        write!(f, "{}", self.rule.name)?;
        open.into_iter().try_for_each(|(ty, _)| write!(f, " {}", ty.word().unwrap_or("struct")))
    }
}

impl Typed<'_> {
    fn variable_types(&self) -> Vec<Type> {
        let mut types = vec![Type::UNKNOWN; self.rule.variables.len()];
        for part in parts(&self.rule.left) {
            if let Term::Variable(variable) = part.term {
                types[variable] = self.types[part.ty];
            }
        }
        types
    }
}

/// An expression and all that is in it.
fn parts(expr: &Expr) -> Vec<&Expr> {
    let args: &[Expr] = if let Term::Apply(_, args) = &expr.term { args } else { &[] };
    std::iter::once(expr).chain(args.iter().flat_map(parts)).collect()
}

/// Every choice of types at which a rule can apply.
pub fn typings(rule: &Rule) -> Vec<Typed<'_>> {
    let is_struct = |position: usize| {
        parts(&rule.left).iter().any(
            |part| matches!(&part.term, Term::Apply(Operator::Get | Operator::With, args) if args[0].ty == position),
        )
    };
    let mut choices = vec![Vec::new()];
    for (position, fixed) in rule.types.iter().enumerate() {
        let candidates = match fixed {
            Some(ty) => vec![*ty],
            // To a rule, any type that is not built in is a struct.
            None if is_struct(position) => vec![Types::default().array(Type::I64, 2)],
            None => scalar_types(),
        };
        choices = choices.iter().flat_map(|types| candidates.iter().map(|&ty| [&types[..], &[ty]].concat())).collect();
    }
    let suits =
        |types: &Vec<Type>| [&rule.left, &rule.right].into_iter().chain(&rule.guards).all(|e| e.is_well_typed(types));
    choices.into_iter().filter(suits).map(|types| Typed { rule, types }).collect()
}
