//! Finds the code that may allocate an array. Only that has to free any.

use crate::syntax::{Block, Expr, Function, Statement, Term};
use std::collections::HashSet;

/// The names of the functions that may allocate.
pub struct Allocating<'a>(HashSet<&'a str>);

impl<'a> Allocating<'a> {
    pub fn find(functions: &'a [Function]) -> Self {
        let mut found = Self(HashSet::from(["zeros"]));
        let is_new = |found: &Self, function: &Function| {
            !found.0.contains(&*function.name) && function.body.as_ref().is_some_and(|body| found.block(body))
        };
        while let Some(function) = functions.iter().find(|function| is_new(&found, function)) {
            found.0.insert(&function.name);
        }
        found
    }

    pub fn block(&self, block: &Block) -> bool {
        block.iter().any(|(_, statement)| self.statement(statement))
    }

    pub fn statement(&self, statement: &Statement) -> bool {
        match statement {
            Statement::Let(.., expr) | Statement::Assign(_, expr) | Statement::Evaluate(expr) => self.expr(expr),
            Statement::Return(result) => result.iter().any(|expr| self.expr(expr)),
            Statement::If(condition, then, otherwise) => {
                self.expr(condition) || self.block(then) || self.block(otherwise)
            }
            Statement::While(condition, body) => self.expr(condition) || self.block(body),
            Statement::For(_, start, end, body) => self.expr(start) || self.expr(end) || self.block(body),
            Statement::Try(body, _, handler) => self.block(body) || self.block(handler),
            Statement::Print(args) => args.iter().any(|arg| self.expr(arg)),
            Statement::Launch(_, args, count) => args.iter().chain([count]).any(|arg| self.expr(arg)),
            Statement::Break | Statement::Throw(_) => false,
        }
    }

    fn expr(&self, expr: &Expr) -> bool {
        match &expr.term {
            Term::Call(name, _) if self.0.contains(&**name) => true,
            Term::Call(_, args) | Term::Operator(_, args) => args.iter().any(|arg| self.expr(arg)),
            _ => false,
        }
    }
}
