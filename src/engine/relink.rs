//! New symbols for code that must not be linked to what an engine has loaded before.
//!
//! A symbol is derived from a definition alone. So a global that is given an earlier definition again would find its old value, and
//! code would find an earlier copy of itself that calls an `extern`'s old address. The engine gives such a global a new symbol, and
//! also each item that refers to either. Code that was loaded before keeps what it was linked to.

use crate::demand::Summary;
use irc_ir::{Digest, OrderedSet};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The symbols that change when one result is loaded.
#[derive(Default)]
pub(super) struct Renaming(FxHashMap<String, String>);

/// A function or a global of a result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'c> {
    /// The same item in every part that has this symbol.
    Linked(&'c str),
    /// The item at the second position in the part at the first.
    Private(usize, usize),
}

impl Renaming {
    /// `versions` has the symbols of the globals that have been redefined, and `bindings` a number for each `extern`'s present
    /// address.
    pub fn new(parts: &[Arc<Summary>], versions: &[(String, u64)], bindings: &FxHashMap<String, u64>) -> Self {
        if versions.is_empty() && bindings.is_empty() {
            return Self::default();
        }
        let (users, items) = (users(parts), || parts.iter().flat_map(|part| &part.items));
        let bound =
            items().filter(|item| !item.is_defined).filter_map(|item| bindings.get_key_value(item.symbol.as_ref()?));
        let starts = BTreeSet::from_iter(versions.iter().map(|(symbol, version)| (symbol, version)).chain(bound));
        let mut causes = FxHashMap::<&str, Vec<_>>::default();
        for cause in starts {
            let (mut reached, mut next) = (OrderedSet::from_iter([Node::Linked(cause.0)]), 0);
            while let Some(&node) = reached.get_index(next) {
                next += 1;
                reached.extend(users.get(&node).into_iter().flatten().copied());
                if let Node::Linked(symbol) = node {
                    causes.entry(symbol).or_default().push(cause);
                }
            }
        }
        let defined = items().filter(|item| item.is_defined).filter_map(|item| item.symbol.as_deref());
        let rename = |symbol: &str| Some((symbol.into(), format!("{symbol}_{:.16}", Digest::of(causes.get(symbol)?))));
        Self(defined.filter_map(rename).collect())
    }

    pub fn symbol<'s>(&'s self, symbol: &'s str) -> &'s str {
        self.0.get(symbol).map_or(symbol, String::as_str)
    }

    /// The symbols of a part that change, with their new forms.
    pub fn changes<'s>(&'s self, part: &'s Summary) -> impl Iterator<Item = (&'s String, &'s String)> {
        part.items.iter().filter_map(|item| self.0.get_key_value(item.symbol.as_ref()?))
    }

    /// Tells a part under this renaming from the same part under another.
    pub fn key(&self, part: &Summary) -> Digest {
        Digest::of((part.digest, Vec::from_iter(self.changes(part))))
    }
}

/// For each item, those that mention it.
fn users(parts: &[Arc<Summary>]) -> FxHashMap<Node<'_>, Vec<Node<'_>>> {
    let mut users = FxHashMap::<_, Vec<_>>::default();
    for (position, part) in parts.iter().enumerate() {
        let node = |item: usize| part.items[item].symbol.as_deref().map_or(Node::Private(position, item), Node::Linked);
        for (user, item) in part.items.iter().enumerate() {
            item.mentions.iter().for_each(|&used| users.entry(node(used)).or_default().push(node(user)));
        }
    }
    users
}
