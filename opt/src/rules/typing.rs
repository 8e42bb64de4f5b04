//! Works out which parts of a rule have the same type, so that one rule serves every width.

use super::rule::{Expr, Operator, Rule, Term};
use irc_ir::{Math, Shape, Type};

/// Types to be unified: each is fixed, or stands for another, or is still free.
#[derive(Default)]
struct Unifier {
    parents: Vec<usize>,
    fixed: Vec<Option<Type>>,
    conflict: bool,
    variables: usize,
    /// The types of the result and the operands of each function that the rule calls. All its calls are of one instance.
    signatures: Vec<Vec<usize>>,
}

impl Unifier {
    fn fresh(&mut self, fixed: Option<Type>) -> usize {
        self.parents.push(self.parents.len());
        self.fixed.push(fixed);
        self.parents.len() - 1
    }

    fn find(&self, mut ty: usize) -> usize {
        while self.parents[ty] != ty {
            ty = self.parents[ty];
        }
        ty
    }

    fn unify(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.find(a), self.find(b));
        self.conflict |= self.fixed[a].zip(self.fixed[b]).is_some_and(|(a, b)| a != b);
        (self.parents[b], self.fixed[a]) = (a, self.fixed[a].or(self.fixed[b]));
        a
    }

    fn fix(&mut self, ty: usize, to: Type) -> usize {
        let fixed = self.fresh(Some(to));
        self.unify(ty, fixed)
    }

    /// The types of the variables are the first that were made, and those of the labels the next.
    fn visit(&mut self, expr: &mut Expr) -> usize {
        let label = expr.ty.checked_sub(1);
        expr.ty = match &mut expr.term {
            Term::Variable(variable) => *variable,
            Term::Number(_) => self.fresh(None),
            Term::Apply(operator, args) => {
                let args: Vec<usize> = args.iter_mut().map(|arg| self.visit(arg)).collect();
                self.application(*operator, &args)
            }
        };
        label.map_or(expr.ty, |label| self.unify(self.variables + label, expr.ty))
    }

    fn application(&mut self, operator: Operator, args: &[usize]) -> usize {
        if let Operator::Call(callee) = operator {
            if callee == self.signatures.len() {
                let signature = (0..=args.len()).map(|_| self.fresh(None)).collect();
                self.signatures.push(signature);
            }
            let signature = self.signatures[callee].clone();
            signature[1..].iter().zip(args).for_each(|(&param, &arg)| _ = self.unify(param, arg));
            return signature[0];
        }
        let Operator::Math(math) = operator else {
            self.fix(args[1], Type::I64);
            if operator == Operator::Offset {
                self.fix(args[2], Type::I64);
            }
            return if operator == Operator::Get { self.fresh(None) } else { args[0] };
        };
        match math.shape() {
            Shape::Cast => self.fresh((math == Math::Ptrtoint).then_some(Type::I64)),
            Shape::Select => {
                self.fix(args[0], Type::BOOL);
                self.unify(args[1], args[2])
            }
            _ => {
                let operands = args.iter().fold(args[0], |ty, &arg| self.unify(ty, arg));
                if math.is_test() { self.fresh(Some(Type::BOOL)) } else { operands }
            }
        }
    }
}

impl Expr {
    fn for_each_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        visit(self);
        if let Term::Apply(_, args) = &mut self.term {
            args.iter_mut().for_each(|arg| arg.for_each_mut(visit));
        }
    }

    /// Whether every operation and number in it suits these types. An aggregate is any type that is not built in.
    pub fn is_well_typed(&self, types: &[Type]) -> bool {
        let ty = types[self.ty];
        let (operator, args) = match &self.term {
            Term::Variable(_) => return true,
            Term::Number(number) => return number.bits(ty).is_some(),
            Term::Apply(operator, args) => (*operator, args),
        };
        let first = types[args[0].ty];
        let suits = match operator {
            Operator::Offset => first.is_pointer(),
            Operator::Get | Operator::With => first.word().is_none(),
            Operator::Math(math) if math.shape() == Shape::Cast => math.casts(first, ty),
            Operator::Math(Math::Select) | Operator::Call(_) => true,
            Operator::Math(math) => math.result_type(first).is_some(),
        };
        suits && args.iter().all(|arg| arg.is_well_typed(types))
    }
}

/// Fills in [`Rule::types`] and the type of each expression. A label that is the name of a type stands for that type.
pub(super) fn infer(rule: &mut Rule, labels: &[&str]) -> Result<(), String> {
    let mut unifier = Unifier { variables: rule.variables.len(), ..Unifier::default() };
    rule.variables.iter().for_each(|_| _ = unifier.fresh(None));
    labels.iter().for_each(|label| _ = unifier.fresh(Type::from_word(label).filter(|ty| ty.is_value())));
    let (left, right) = (unifier.visit(&mut rule.left), unifier.visit(&mut rule.right));
    unifier.unify(left, right);
    for guard in &mut rule.guards {
        let ty = unifier.visit(guard);
        unifier.fix(ty, Type::BOOL);
    }
    let (mut distinct, mut open) = (Vec::new(), false);
    for (side, expr) in [&mut rule.left, &mut rule.right].into_iter().chain(&mut rule.guards).enumerate() {
        expr.for_each_mut(&mut |part| {
            let root = unifier.find(part.ty);
            part.ty = distinct.iter().position(|&known| known == root).unwrap_or_else(|| {
                open |= side > 0 && unifier.fixed[root].is_none();
                distinct.push(root);
                distinct.len() - 1
            });
        });
    }
    rule.types = distinct.into_iter().map(|root| unifier.fixed[root]).collect();
    match (unifier.conflict, open) {
        (true, _) => Err(format!("the types in rule `{}` do not agree", rule.name)),
        (_, true) => Err(format!("rule `{}` has a part whose type the pattern does not decide", rule.name)),
        _ => Ok(()),
    }
}
