//! New symbols for code that must not be linked to what an engine has loaded before.
//!
//! A symbol is derived from a definition alone, and a JIT never forgets one. So a global that is given an earlier
//! definition again would find its old value, and an `extern` could have only one address. The engine gives such an
//! item a new symbol, and also each item that refers to it. Code that was loaded before keeps what it was linked to.

use crate::{Compiled, Part};
use irc_ir::{Digest, Linkage, Module, Opaque, OrderedSet, Symbol};
use rustc_hash::FxHashMap;

/// The symbols that change when one result is loaded.
#[derive(Default)]
pub(super) struct Renaming(FxHashMap<String, String>);

/// A function or a global of a result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'c> {
    /// The same item in every part that has this symbol.
    Linked(&'c str),
    /// An item of the part at this position.
    Private(usize, Symbol),
}

impl Renaming {
    /// `aliases` has the symbol of each `extern` that has been bound again.
    pub fn new(compiled: &Compiled, aliases: &FxHashMap<String, String>) -> Self {
        if compiled.versions.is_empty() && aliases.is_empty() {
            return Self::default();
        }
        let users = users(compiled);
        let versions = compiled.versions.iter().map(|(symbol, version)| (&**symbol, Digest::of((symbol, version))));
        let bindings = aliases.iter().map(|(name, alias)| (&**name, Digest::of(alias)));
        let mut causes = FxHashMap::<&str, std::collections::BTreeSet<Digest>>::default();
        for (start, cause) in versions.chain(bindings) {
            let (mut reached, mut next) = (OrderedSet::from_iter([Node::Linked(start)]), 0);
            while let Some(&node) = reached.get_index(next) {
                next += 1;
                reached.extend(users.get(&node).into_iter().flatten().copied());
                if let Node::Linked(symbol) = node {
                    causes.entry(symbol).or_default().insert(cause);
                }
            }
        }
        let rename = |(symbol, causes): (&str, _)| {
            let new = aliases.get(symbol).cloned().unwrap_or_else(|| format!("{symbol}_{:.16}", Digest::of(causes)));
            (symbol.to_string(), new)
        };
        Self(causes.into_iter().map(rename).collect())
    }

    pub fn symbol<'s>(&'s self, symbol: &'s str) -> &'s str {
        self.0.get(symbol).map_or(symbol, String::as_str)
    }

    /// The items of a part that get other symbols, with those.
    fn changes<'s>(&'s self, part: &'s Part) -> impl Iterator<Item = (Symbol, &'s str)> {
        items(part.module().inner())
            .filter_map(|item| Some((item, &**self.0.get(linked_name(part.module().inner(), item)?)?)))
    }

    /// Tells a part under this renaming from the same part under another.
    pub fn key(&self, part: &Part) -> Digest {
        Digest::of((part.digest(), Vec::from_iter(self.changes(part).map(|(_, symbol)| symbol))))
    }

    /// The part's module with its new symbols, unless none changes.
    pub fn apply(&self, part: &Part) -> Option<Module> {
        let mut renamed = None;
        for (item, symbol) in self.changes(part) {
            let module = renamed.get_or_insert_with(|| part.module().inner().clone());
            match (item, module.names.intern(symbol)) {
                (Symbol::Function(id), name) => module.functions[id].name = name,
                (Symbol::Global(id), name) => module.globals[id].name = name,
                (Symbol::Str(_), _) => {}
            }
        }
        renamed
    }
}

fn items(module: &Module) -> impl Iterator<Item = Symbol> {
    module.functions.keys().map(Symbol::Function).chain(module.globals.keys().map(Symbol::Global))
}

/// The symbol of an item that other modules can define or see.
fn linked_name(module: &Module, item: Symbol) -> Option<&str> {
    let (name, linkage) = match item {
        Symbol::Function(id) => (module.functions[id].name, module.functions[id].linkage),
        Symbol::Global(id) => (module.globals[id].name, module.globals[id].linkage),
        Symbol::Str(_) => return None,
    };
    (linkage != Linkage::Internal).then(|| &module.names[name])
}

/// For each item, those that mention it.
fn users(compiled: &Compiled) -> FxHashMap<Node<'_>, Vec<Node<'_>>> {
    let mut users = FxHashMap::<_, Vec<_>>::default();
    for (position, module) in compiled.parts().map(|part| part.module().inner()).enumerate() {
        let node = |item| linked_name(module, item).map_or(Node::Private(position, item), Node::Linked);
        for user in items(module) {
            let mut note = |used| users.entry(node(used)).or_default().push(node(user));
            match user {
                Symbol::Function(id) => module.functions[id].body.for_each_symbol(note),
                Symbol::Global(id) => module.globals[id].init.addresses().iter().for_each(|(_, to)| note(to.symbol)),
                Symbol::Str(_) => {}
            }
        }
    }
    users
}
