//! Expressions and their types.

use crate::primitives::is_comparison;
use crate::syntax::{Expr, Function, Role, Term, Ty, TypeArgs};
use crate::translate::{Checked, Translator, error};
use irc::builder::Value;
use irc::{Diagnostic, Math, Place, Type};

impl Translator<'_> {
    pub fn expr(&mut self, Expr { place, term }: &Expr) -> Checked<(Value, Ty)> {
        Ok(match term {
            Term::Bool(truth) => ((*truth).into(), Ty::Bool),
            Term::Int(number) => ((*number).into(), Ty::Int),
            Term::Float(number) => ((*number).into(), Ty::Float),
            Term::Text(_) => return error(place, "a text can only be printed".into()),
            Term::Variable(name) => {
                let (variable, ty) = self.variable(name, place)?;
                (self.f.read(variable), ty)
            }
            Term::Call(name, args) => {
                let (values, types) = self.arguments(args)?;
                let result = self.result_of(name, &types, Role::Plain, place)?;
                self.call(name, &values, result, place)?
            }
            Term::Operator(operator @ ("&&" | "||"), operands) => (self.lazily(operator, operands)?, Ty::Bool),
            Term::Operator(operator, operands) => {
                let (values, ty) = self.operands(operands)?;
                self.call(operator, &values, if is_comparison(operator) { Ty::Bool } else { ty }, place)?
            }
        })
    }

    /// An expression that must have a type. A whole number takes any that is asked for.
    pub fn expr_of(&mut self, wanted: &Ty, expr: &Expr) -> Checked<Value> {
        match self.expr(expr)? {
            (value, found) if found == *wanted => Ok(value),
            (value, _) if matches!((&expr.term, wanted), (Term::Int(_), Ty::Float | Ty::Param(_))) => {
                let ty = self.ty(wanted, &expr.place)?;
                Ok(self.f.at(expr.place.clone()).constant(ty, value))
            }
            (_, found) => error(&expr.place, format!("expected {wanted}, but this is {found}")),
        }
    }

    pub fn arguments(&mut self, args: &[Expr]) -> Checked<(Vec<Value>, Vec<Ty>)> {
        args.iter().map(|arg| self.expr(arg)).collect()
    }

    /// They all have one type, which is that of the first that is not a whole number.
    fn operands(&mut self, operands: &[Expr]) -> Checked<(Vec<Value>, Ty)> {
        let leading = operands.iter().position(|operand| !matches!(operand.term, Term::Int(_))).unwrap_or(0);
        let (value, ty) = self.expr(&operands[leading])?;
        let operand = |(position, expr)| if position == leading { Ok(value) } else { self.expr_of(&ty, expr) };
        Ok((operands.iter().enumerate().map(operand).collect::<Checked<_>>()?, ty))
    }

    /// `&&` and `||` look at their second operand only if the first does not decide.
    fn lazily(&mut self, operator: &str, operands: &[Expr]) -> Checked<Value> {
        let (result, first) = (self.f.variable("either", Type::BOOL), self.expr_of(&Ty::Bool, &operands[0])?);
        self.f.assign(result, first);
        let is_open = self.f.binary(Math::Eq, first, operator == "&&");
        self.f.begin_if(is_open);
        let second = self.expr_of(&Ty::Bool, &operands[1])?;
        self.f.assign(result, second);
        self.f.end_if();
        Ok(self.f.read(result))
    }

    fn call(&mut self, name: &str, args: &[Value], result: Ty, place: &Place) -> Checked<(Value, Ty)> {
        let ty = self.ty(&result, place)?;
        Ok((self.f.at(place.clone()).call(name, args, ty), result))
    }

    /// Only the result's type is worked out here. irc picks the most specific method, for each instance and side.
    pub fn result_of(&self, name: &str, args: &[Ty], role: Role, place: &Place) -> Checked<Ty> {
        let candidates = || self.functions.iter().filter(|function| function.role == role);
        let result = |function: &Function| {
            let mut type_args = TypeArgs::new();
            let fits = function.params.iter().zip(args).all(|((_, ty), arg)| ty.matches(arg, &mut type_args));
            (fits && function.params.len() == args.len()).then(|| function.result.with(&type_args))
        };
        candidates().filter(|function| function.name == name).find_map(result).ok_or_else(|| {
            let args: Vec<String> = args.iter().map(Ty::to_string).collect();
            let what = if role == Role::Kernel { "kernel" } else { "function" };
            let message = format!("there is no {what} `{name}({})`", args.join(", "));
            Diagnostic::error(Some(place.clone()), message).suggest(name, candidates().map(|function| &function.name))
        })
    }
}
