//! From tokens to functions, by recursive descent.

use crate::lexer::{Kind, Token, tokens};
use crate::syntax::{Block, Expr, Function, Role, Statement, Term, Ty};
use irc::{Diagnostic, Place, Source};

/// The infix operators, from those that bind least.
const LEVELS: [&[&str]; 5] = [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

type Parsed<T> = Result<T, Diagnostic>;

pub fn parse(source: &Source) -> Parsed<Vec<Function>> {
    let (mut parser, mut functions) = (Parser { tokens: tokens(source)?, at: 0 }, Vec::new());
    while parser.peek().kind != Kind::End {
        functions.push(parser.function()?);
    }
    Ok(functions)
}

struct Parser<'s> {
    tokens: Vec<Token<'s>>,
    at: usize,
}

impl<'s> Parser<'s> {
    fn peek(&self) -> &Token<'s> {
        &self.tokens[self.at]
    }

    fn place(&self) -> Place {
        self.peek().place.clone()
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        self.at += usize::from(is_next);
        is_next
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::error(Some(self.place()), format!("expected {what}"))
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn take(&mut self, kind: Kind, what: &str) -> Parsed<String> {
        let text = Some(self.peek().text).filter(|_| self.peek().kind == kind).ok_or_else(|| self.expected(what))?;
        self.at += 1;
        Ok(text.trim_matches('"').into())
    }

    fn name(&mut self) -> Parsed<String> {
        self.take(Kind::Word, "a name")
    }

    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if self.peek().text != end {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    fn function(&mut self) -> Parsed<Function> {
        let role = match () {
            _ if self.eat("kernel") => Role::Kernel,
            _ if self.eat("device") => self.expect("fn").map(|()| Role::Override)?,
            _ => self.expect("fn").map(|()| Role::Plain)?,
        };
        let (place, name) = (self.place(), self.name()?);
        let type_params = if self.eat("<") { self.list(">", Self::name)? } else { Vec::new() };
        self.expect("(")?;
        let params = self.list(")", |it| Ok((it.name()?, it.expect(":").and_then(|()| it.ty())?)))?;
        let result = if self.eat("->") { self.ty()? } else { Ty::Nothing };
        let body = if self.eat(";") { None } else { Some(self.block()?) };
        Ok(Function { place, role, name, type_params, params, result, body })
    }

    fn ty(&mut self) -> Parsed<Ty> {
        if self.eat("[") {
            let element = self.ty()?;
            return self.expect("]").map(|()| Ty::Array(Box::new(element)));
        }
        Ok(match &*self.take(Kind::Word, "a type")? {
            "bool" => Ty::Bool,
            "int" => Ty::Int,
            "float" => Ty::Float,
            name => Ty::Param(name.into()),
        })
    }

    fn block(&mut self) -> Parsed<Block> {
        let mut block = Block::new();
        self.expect("{")?;
        while !self.eat("}") {
            block.push((self.place(), self.statement()?));
        }
        Ok(block)
    }

    fn statement(&mut self) -> Parsed<Statement> {
        Ok(if self.eat("if") {
            let (condition, then) = (self.expr()?, self.block()?);
            let otherwise = match self.eat("else") {
                true if self.peek().text == "if" => vec![(self.place(), self.statement()?)],
                true => self.block()?,
                false => Block::new(),
            };
            Statement::If(condition, then, otherwise)
        } else if self.eat("while") {
            Statement::While(self.expr()?, self.block()?)
        } else if self.eat("try") {
            let body = self.block()?;
            self.expect("catch")?;
            Statement::Try(body, self.take(Kind::Text, "a name").ok(), self.block()?)
        } else if self.eat("for") {
            Statement::For(self.name()?, self.expr_after("in")?, self.expr_after("..")?, self.block()?)
        } else {
            let statement = self.simple_statement()?;
            self.expect(";").map(|()| statement)?
        })
    }

    fn simple_statement(&mut self) -> Parsed<Statement> {
        Ok(match () {
            _ if self.eat("let") => {
                let (name, ty) = (self.name()?, self.eat(":").then(|| self.ty()).transpose()?);
                Statement::Let(name, ty, self.expr_after("=")?)
            }
            _ if self.eat("break") => Statement::Break,
            _ if self.eat("return") => Statement::Return((self.peek().text != ";").then(|| self.expr()).transpose()?),
            _ if self.eat("throw") => Statement::Throw(self.take(Kind::Text, "a name in quotes")?),
            _ if self.eat("print") => Statement::Print(self.arguments()?),
            _ if self.eat("launch") => Statement::Launch(self.name()?, self.arguments()?, self.expr_after("over")?),
            _ => match (self.expr()?, self.eat("=")) {
                (expr, false) => Statement::Evaluate(expr),
                (Expr { term: Term::Variable(name), .. }, true) => Statement::Assign(name, self.expr()?),
                (Expr { term: Term::Call(name, mut args), place }, true) if name == "get" => {
                    args.push(self.expr()?);
                    Statement::Evaluate(Expr { term: Term::Call("set".into(), args), place })
                }
                (Expr { place, .. }, true) => return Err(Diagnostic::error(Some(place), "this cannot be assigned")),
            },
        })
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.expect("(")?;
        self.list(")", Self::expr)
    }

    fn expr_after(&mut self, text: &str) -> Parsed<Expr> {
        self.expect(text)?;
        self.expr()
    }

    fn expr(&mut self) -> Parsed<Expr> {
        self.infix(0)
    }

    fn infix(&mut self, level: usize) -> Parsed<Expr> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.infix(level + 1)?;
        while let (place, Some(operator)) = (self.place(), operators.iter().find(|operator| self.eat(operator))) {
            left = Expr { place, term: Term::Operator(operator, vec![left, self.infix(level + 1)?]) };
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let (place, kind) = (self.place(), self.peek().kind);
        let term = match kind {
            _ if self.eat("-") => match self.operand()? {
                Expr { term: Term::Int(number), .. } => Term::Int(-number),
                operand => Term::Operator("-", vec![operand]),
            },
            _ if self.eat("!") => Term::Operator("!", vec![self.operand()?]),
            _ if self.eat("(") => self.expr().and_then(|inner| self.expect(")").map(|()| inner.term))?,
            _ if self.eat("true") => Term::Bool(true),
            _ if self.eat("false") => Term::Bool(false),
            Kind::Text => Term::Text(self.take(Kind::Text, "a text")?),
            Kind::Number => {
                let (error, text) = (self.expected("a number of 64 bits"), self.take(Kind::Number, "a number")?);
                let number = if text.contains('.') {
                    text.parse().ok().map(Term::Float)
                } else {
                    text.parse().ok().map(Term::Int)
                };
                number.ok_or(error)?
            }
            _ => match self.take(Kind::Word, "a value")? {
                name if self.peek().text == "(" => Term::Call(name, self.arguments()?),
                name => Term::Variable(name),
            },
        };
        let mut expr = Expr { place: place.clone(), term };
        while self.eat("[") {
            expr = Expr { place: place.clone(), term: Term::Call("get".into(), vec![expr, self.expr()?]) };
            self.expect("]")?;
        }
        Ok(expr)
    }
}
