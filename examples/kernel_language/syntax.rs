//! The tree that the parser makes.

use irc::Place;
use std::collections::HashMap;
use std::fmt;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Nothing,
    Bool,
    Int,
    Float,
    Array(Box<Ty>),
    /// A type parameter.
    Param(String),
}

/// The type that each type parameter stands for.
pub type TypeArgs = HashMap<String, Ty>;

impl Ty {
    /// Whether some choice of type arguments, which this adds to, makes it `other`.
    pub fn matches(&self, other: &Ty, args: &mut TypeArgs) -> bool {
        match (self, other) {
            (Ty::Param(name), _) => args.entry(name.clone()).or_insert_with(|| other.clone()) == other,
            (Ty::Array(pattern), Ty::Array(element)) => pattern.matches(element, args),
            _ => self == other,
        }
    }

    pub fn with(&self, args: &TypeArgs) -> Ty {
        match self {
            Ty::Param(name) => args.get(name).unwrap_or(self).clone(),
            Ty::Array(element) => Ty::Array(Box::new(element.with(args))),
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Nothing => f.write_str("nothing"),
            Ty::Bool => f.write_str("bool"),
            Ty::Int => f.write_str("int"),
            Ty::Float => f.write_str("float"),
            Ty::Array(element) => write!(f, "[{element}]"),
            Ty::Param(name) => f.write_str(name),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// In kernels, it takes the place of the plain function.
    Override,
    Kernel,
}

pub struct Function {
    pub place: Place,
    pub role: Role,
    pub name: String,
    pub type_params: Vec<String>,
    pub params: Vec<(String, Ty)>,
    pub result: Ty,
    /// A primitive is only declared.
    pub body: Option<Block>,
}

pub type Block = Vec<(Place, Statement)>;

pub enum Statement {
    Let(String, Option<Ty>, Expr),
    Assign(String, Expr),
    If(Expr, Block, Block),
    While(Expr, Block),
    For(String, Expr, Expr, Block),
    Break,
    Return(Option<Expr>),
    Throw(String),
    /// The handler catches throws of this name, or else all.
    Try(Block, Option<String>, Block),
    Print(Vec<Expr>),
    /// The kernel, its arguments, and the number of threads.
    Launch(String, Vec<Expr>, Expr),
    Evaluate(Expr),
}

pub struct Expr {
    pub place: Place,
    pub term: Term,
}

pub enum Term {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Variable(String),
    /// Indexing is a call too, of `get` or `set`.
    Call(String, Vec<Expr>),
    Operator(&'static str, Vec<Expr>),
}
