//! Reads the text of rules.

use super::rule::{Expr, Number, Operator, Rule, Term};
use super::typing;
use irc_ir::{Errors, Keyword, Math, Place, Source, SourceMap};

/// Matching keeps the parts of a pattern in an array of this length.
pub(super) const MOST_PARTS: usize = 32;

pub(super) fn parse(source: &Source) -> Result<Vec<Rule>, Errors> {
    let (mut rules, mut errors, mut offset) = (Vec::new(), Vec::new(), 0);
    for (number, line) in (1..).zip(source.text.split_inclusive('\n')) {
        let code = line.split_once("//").map_or(line, |(code, _)| code).trim_end();
        let mut parser = Parser {
            rest: code.trim_start_matches('\u{feff}').trim_start(),
            variables: Vec::new(),
            callees: Vec::new(),
            labels: Vec::new(),
            parts: 0,
        };
        match (!parser.rest.is_empty()).then(|| parser.rule(Place::new(source.name.clone(), number, 1))) {
            Some(Ok(rule)) => rules.push(rule),
            Some(Err(message)) => {
                let mut map = SourceMap::default();
                let loc = map.add(source.clone()).map(|start| start.plus(offset + code.len() - parser.rest.len()));
                errors.push(irc_ir::Code::InvalidRule.error(loc.and_then(|loc| map.place(loc)), message));
            }
            None => {}
        }
        offset += line.len();
    }
    if errors.is_empty() { Ok(rules) } else { Err(errors.into()) }
}

struct Parser<'s> {
    rest: &'s str,
    variables: Vec<String>,
    /// The name of each function that the pattern calls, and its number of operands.
    callees: Vec<(&'s str, usize)>,
    /// The names given to types, as in `?x:n`.
    labels: Vec<&'s str>,
    parts: usize,
}

impl<'s> Parser<'s> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(format!("expected `{token}`")) }
    }

    fn word(&self) -> &'s str {
        &self.rest
            [..self.rest.find(|c: char| matches!(c, '(' | ')' | ':') || c.is_whitespace()).unwrap_or(self.rest.len())]
    }

    fn rule(&mut self, place: Place) -> Result<Rule, String> {
        let (start, name) = (self.rest, self.word());
        if name.is_empty() || !self.eat(name) || !self.eat(":") {
            return Err("expected a rule: `name: pattern => result`".into());
        }
        let (written, left) = (self.rest.into(), self.expr(true)?);
        if !matches!(left.term, Term::Apply(..)) {
            return Err("a pattern must be an operation".into());
        }
        self.expect("=>")?;
        let (right, mut guards) = (self.side()?, Vec::new());
        if !self.rest.is_empty() {
            self.expect("if")?;
            while guards.is_empty() || !self.rest.is_empty() {
                guards.push(self.side()?);
            }
        }
        let variables = std::mem::take(&mut self.variables);
        let mut rule = Rule {
            name: name.into(),
            written,
            place,
            left,
            right,
            guards,
            variables,
            callees: self.callees.iter().map(|callee| callee.0.into()).collect(),
            types: Vec::new(),
            explores: false,
        };
        self.rest = start;
        typing::infer(&mut rule, &self.labels).map(|()| rule)
    }

    fn side(&mut self) -> Result<Expr, String> {
        self.parts = 0;
        self.expr(false)
    }

    fn expr(&mut self, binds: bool) -> Result<Expr, String> {
        self.parts += 1;
        if self.parts > MOST_PARTS / 2 {
            // `not` and `neg` each add a part that is not written.
            return Err(format!("an expression has at most {} parts", MOST_PARTS / 2));
        }
        if self.eat("(") { self.application(binds) } else { Ok(Expr { term: self.atom(binds)?, ty: self.label() }) }
    }

    /// Until types are inferred, an expression's type is the number of its label, or zero if it has none.
    fn label(&mut self) -> usize {
        if !self.eat(":") {
            return 0;
        }
        let label = self.word();
        self.eat(label);
        self.labels.push(label);
        self.labels.iter().take_while(|&&known| known != label).count() + 1
    }

    fn atom(&mut self, binds: bool) -> Result<Term, String> {
        let word = self.word();
        let term = match word {
            "min" => Term::Number(Number::Min),
            "max" => Term::Number(Number::Max),
            "width" => Term::Number(Number::Width),
            "true" | "false" => Term::Number(Number::Integer((word == "true").into())),
            _ if let Some(known) = self.variables.iter().position(|name| name == word) => Term::Variable(known),
            _ if word.starts_with(['?', '#']) && !binds => return Err(format!("the pattern does not have `{word}`")),
            _ if word.starts_with(['?', '#']) => {
                self.variables.push(word.into());
                Term::Variable(self.variables.len() - 1)
            }
            _ if let Ok(number) = word.parse() => Term::Number(Number::Integer(number)),
            _ if let Ok(number) = word.parse() => Term::Number(Number::Float(number)),
            _ => return Err("expected `?variable`, `#constant`, a number or `(`".into()),
        };
        self.eat(word);
        Ok(term)
    }

    /// Only a function that the pattern has matched is certain to exist, so the rest of the rule can call no other.
    fn call(&mut self, name: &'s str, binds: bool) -> Result<Expr, String> {
        let position = |parser: &Self| parser.callees.iter().position(|callee| callee.0 == name);
        if !binds && position(self).is_none() {
            return Err(format!("the pattern does not call `@{name}`, and that is not in the math library"));
        }
        self.eat(self.word());
        let (ty, mut args) = (self.label(), Vec::new());
        while args.is_empty() || !self.eat(")") {
            args.push(self.expr(binds)?);
        }
        let position = position(self).unwrap_or_else(|| {
            self.callees.push((name, args.len()));
            self.callees.len() - 1
        });
        if self.callees[position].1 != args.len() {
            return Err(format!("the calls of `@{name}` differ in their number of operands"));
        }
        Ok(Expr { term: Term::Apply(Operator::Call(position), args), ty })
    }

    fn application(&mut self, binds: bool) -> Result<Expr, String> {
        let word = self.word();
        let (operator, arity) = match word {
            "not" => (Operator::Math(Math::Xor), 1),
            "neg" => (Operator::Math(Math::Sub), 1),
            "offset" => (Operator::Offset, 3),
            "get" => (Operator::Get, 2),
            "with" => (Operator::With, 3),
            _ if let Some(math) = Math::from_word(word) => (Operator::Math(math), math.arity()),
            _ if let Some(name) = word.strip_prefix('@') => match Math::of_method(name, false) {
                Some(math) => (Operator::Math(math), math.arity()),
                None => return self.call(name, binds),
            },
            _ => return Err(format!("there is no operation `{word}`")),
        };
        self.eat(word);
        let ty = self.label();
        let mut args = (0..arity).map(|_| self.expr(binds)).collect::<Result<Vec<_>, _>>()?;
        let number = |number| Expr { term: Term::Number(Number::Integer(number)), ty: 0 };
        match word {
            "not" => args.push(number(-1)),
            "neg" => args.insert(0, number(0)),
            "offset" | "get" | "with" if !matches!(args[1].term, Term::Variable(_)) => {
                return Err(format!("the second operand of `{word}` must be a variable"));
            }
            _ => {}
        }
        self.expect(")").map(|()| Expr { term: Term::Apply(operator, args), ty })
    }
}
