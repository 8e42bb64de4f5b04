//! Rewrite rules: their text, their types, and the form in which they are matched.

mod matcher;
mod parse;
mod rule;
mod typing;

pub(crate) use matcher::{Check, Matcher, Opcode};
pub use rule::{Expr, Number, Operator, Rule, Term};

use irc_ir::{Errors, Source};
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

/// The rules that the optimizer uses.
#[derive(Clone)]
pub struct RuleSet {
    pub(crate) matchers: Vec<Arc<Matcher>>,
    /// For each [`Opcode`], the rules that may match a node with it.
    pub(crate) by_root: Vec<Vec<Candidate>>,
    /// The names of the functions whose calls the rules match, other than those of the math library.
    callees: Vec<String>,
}

/// A rule's entry in [`RuleSet::by_root`]. It repeats the opcodes that the pattern needs of the root's operands, so that most rules
/// can be rejected without loading their matchers.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub position: usize,
    operand_codes: [u128; 2],
}

impl Candidate {
    /// Whether it may match operands that have these codes, in either order.
    #[inline]
    pub fn accepts(&self, first: u128, second: u128) -> bool {
        let [a, b] = self.operand_codes;
        ((first & a != 0) & (second & b != 0)) | ((first & b != 0) & (second & a != 0))
    }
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
        Self { matchers: Vec::new(), by_root: vec![Vec::new(); Opcode::COUNT], callees: Vec::new() }
    }

    /// Adds the rules of a text, one to a line. They are trusted: a rule that is not an identity makes wrong code.
    pub fn add(&mut self, source: &Source) -> Result<(), Errors> {
        let rules = parse::parse(source)?;
        if let Some(rule) = rules.iter().find(|rule| self.rules().any(|known| known.name == rule.name)) {
            return Err(irc_ir::Code::InvalidRule
                .error(None, format!("{}: there is already a rule `{}`", source.name, rule.name))
                .into());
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

    pub(crate) fn mentions(&self, function: &str) -> bool {
        self.callees.iter().any(|name| name == function)
    }

    fn insert(&mut self, rule: Rule) {
        self.callees.extend(rule.callees.iter().cloned());
        let matcher = Matcher::new(rule);
        let candidate = Candidate { position: self.matchers.len(), operand_codes: matcher.operand_codes };
        matcher.roots().for_each(|code| self.by_root[code.index()].push(candidate));
        self.matchers.push(Arc::new(matcher));
    }
}
