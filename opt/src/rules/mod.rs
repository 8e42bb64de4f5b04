//! Rewrite rules: their text, their types, and the form in which they are matched.

mod matcher;
mod parse;
mod typing;

pub(crate) use matcher::{Check, Code, Matcher};

use irc_ir::{Diagnostic, Errors, Math, Place, Source, Type};
use std::sync::{Arc, LazyLock};

/// The built-in rules, by topic. Those of the last file make code no simpler by themselves, so only `-O3` tries them.
const BUILT_IN: [(&str, &str); 10] = [
    ("algebra.rules", include_str!("text/algebra.rules")),
    ("bits.rules", include_str!("text/bits.rules")),
    ("shifts.rules", include_str!("text/shifts.rules")),
    ("comparisons.rules", include_str!("text/comparisons.rules")),
    ("selects.rules", include_str!("text/selects.rules")),
    ("casts.rules", include_str!("text/casts.rules")),
    ("floats.rules", include_str!("text/floats.rules")),
    ("addresses.rules", include_str!("text/addresses.rules")),
    ("aggregates.rules", include_str!("text/aggregates.rules")),
    ("explore.rules", include_str!("text/explore.rules")),
];

/// An operation in a rule.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operator {
    /// A scalar instruction.
    Math(Math),
    /// `(offset pointer ?T index)`. Elsewhere in the rule, `?T` is the size of the type.
    Offset,
    /// `(get struct ?field)`. Elsewhere in the rule, `?field` is the field's position.
    Get,
    /// `(with struct ?field value)`
    With,
}

/// A number in a rule, which takes the type of its place.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Number {
    /// Cut to the width of an integer or `bool`.
    Integer(i64),
    /// Rounded to a float.
    Float(f64),
    /// `min`: the least signed integer.
    Min,
    /// `max`: the greatest signed integer.
    Max,
    /// `width`: the number of bits.
    Width,
}

impl Number {
    /// The number in a type, unless it cannot have that type.
    pub fn bits(self, ty: Type) -> Option<u64> {
        match self {
            Number::Float(number) => ty.is_float().then(|| ty.float_bits(number)),
            Number::Integer(number) => ty.is_int_or_bool().then(|| number as u64 & ty.mask()),
            Number::Min => ty.is_int().then(|| ty.sign_bit()),
            Number::Max => ty.is_int().then(|| ty.sign_bit() - 1),
            Number::Width => ty.is_int().then(|| ty.bits().into()),
        }
    }
}

/// What an [`Expr`] is.
#[derive(Clone, PartialEq, Debug)]
pub enum Term {
    /// A position in [`Rule::variables`].
    Variable(usize),
    /// A literal.
    Number(Number),
    /// An operation and its operands.
    Apply(Operator, Vec<Expr>),
}

/// One side of a rule, a guard, or a part of either.
#[derive(Clone, PartialEq, Debug)]
pub struct Expr {
    /// The expression itself.
    pub term: Term,
    /// A position in [`Rule::types`].
    pub ty: usize,
}

/// `name: left => right if guard …`
///
/// It applies at every choice of types for which both sides are well typed and no division in them can throw, provided
/// that known bits and ranges show each guard to be true.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The name by which remarks and errors refer to it.
    pub name: String,
    written: String,
    /// The line that it was written on.
    pub place: Place,
    /// The pattern.
    pub left: Expr,
    /// What replaces it.
    pub right: Expr,
    /// Expressions of type `bool`.
    pub guards: Vec<Expr>,
    /// The names of the variables: `?x` for any value, `#c` for a constant.
    pub variables: Vec<String>,
    /// The rule's distinct types. Each is fixed, or else is that of some part of the pattern.
    pub types: Vec<Option<Type>>,
    /// Whether only saturation tries it.
    pub explores: bool,
}

impl Rule {
    /// What follows the name and its colon.
    pub fn text(&self) -> String {
        self.written.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// The rules that the optimizer uses.
#[derive(Clone)]
pub struct RuleSet {
    pub(crate) matchers: Vec<Arc<Matcher>>,
    /// For each [`Code`], the positions of the rules that may match a node with it.
    pub(crate) by_root: Vec<Vec<usize>>,
}

impl Default for RuleSet {
    /// The built-in rules.
    fn default() -> Self {
        // Every `Options::default()` asks for them.
        static PARSED: LazyLock<RuleSet> = LazyLock::new(|| {
            let mut set = RuleSet::empty();
            for (name, text) in BUILT_IN {
                let rules = parse::parse(&Source::new(name, text)).expect("the tests parse the built-in rules");
                rules.into_iter().for_each(|rule| set.insert(Rule { explores: name == "explore.rules", ..rule }));
            }
            set
        });
        PARSED.clone()
    }
}

impl RuleSet {
    /// A set with no rules. Constants are folded all the same.
    pub fn empty() -> Self {
        Self { matchers: Vec::new(), by_root: vec![Vec::new(); Code::COUNT] }
    }

    /// Adds the rules of a text, one to a line. They are trusted: a rule that is not an identity makes wrong code.
    pub fn add(&mut self, source: &Source) -> Result<(), Errors> {
        let rules = parse::parse(source)?;
        if let Some(rule) = rules.iter().find(|rule| self.rules().any(|known| known.name == rule.name)) {
            return Err(
                Diagnostic::error(None, format!("{}: there is already a rule `{}`", source.name, rule.name)).into()
            );
        }
        rules.into_iter().for_each(|rule| self.insert(rule));
        Ok(())
    }

    /// Keeps only the rules that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&Rule) -> bool) {
        let old = std::mem::replace(self, Self::empty());
        old.rules().filter(|rule| keep(rule)).for_each(|rule| self.insert(rule.clone()));
    }

    /// The rules, in the order in which they are tried.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.matchers.iter().map(|matcher| &matcher.rule)
    }

    fn insert(&mut self, rule: Rule) {
        let matcher = Matcher::new(rule);
        matcher.roots().for_each(|code| self.by_root[code.index()].push(self.matchers.len()));
        self.matchers.push(Arc::new(matcher));
    }
}
