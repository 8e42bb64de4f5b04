//! Questions and edits that concern whole functions and their callers.

use irc_analysis::reachable;
use irc_ir::{Arena, Body, EntityRef, FuncId, Module, Op, OrderedSet, Replacements, SideTables, Symbol, Threads};

/// Some of a function's parameters, by position, each with a constant.
pub(crate) type Bindings = Vec<(usize, Op)>;

/// Whether all calls of a function are known, so that the optimizer may change its parameters.
pub(crate) fn is_private(module: &Module, address_taken: &Arena<FuncId, bool>, id: FuncId) -> bool {
    let function = &module.functions[id];
    let is_special =
        function.is_extern() || function.kernel || function.signature.variadic || function.attributes.opaque;
    !is_special && !module.is_root(id) && !address_taken[id]
}

/// Makes a body use constants in place of some of its parameters.
pub(crate) fn bind_parameters(body: &mut Body, constants: &Bindings) {
    let mut replacements = Replacements::default();
    for &(position, op) in constants {
        let param = body.params()[position];
        replacements.insert(param, body.intern(op, body.ty(param)));
    }
    body.apply(replacements);
}

/// Drops what no root reaches, and puts the functions in the order of the source.
pub fn collect_garbage(module: &mut Module) {
    keep_only(module, &reachable(module), &Threads::one());
}

/// The same, for a caller that knows what the roots reach.
pub(crate) fn keep_only(module: &mut Module, live: &OrderedSet<Symbol>, threads: &Threads) {
    fn keep<K: EntityRef, V>(items: &mut Arena<K, V>, order: impl Fn(K, &V) -> Option<irc_ir::Loc>) -> Arena<K, K> {
        let mut renumbered = items.table(K::new(0));
        let old = std::mem::take(items);
        let mut kept: Vec<_> =
            old.keys().zip(Vec::from(old)).filter_map(|(id, item)| Some((order(id, &item)?, id, item))).collect();
        kept.sort_by_key(|entry| entry.0);
        kept.into_iter().for_each(|(_, id, item)| renumbered[id] = items.push(item));
        renumbered
    }
    let functions =
        keep(&mut module.functions, |id, function| live.contains(&Symbol::Function(id)).then_some(function.loc));
    let globals = keep(&mut module.globals, |id, _| live.contains(&Symbol::Global(id)).then_some(irc_ir::Loc::NONE));
    let renumber = |symbol| match symbol {
        Symbol::Function(id) => Symbol::Function(functions[id]),
        Symbol::Global(id) => Symbol::Global(globals[id]),
        Symbol::Str(_) => symbol,
    };
    module.functions.values_mut().for_each(|function| function.instance.shadows = None);
    let bodies = module.functions.values_mut().map(|function| &mut function.body);
    threads.map(bodies.collect(), |body| body.values.len(), |body| body.map_symbols(renumber));
    module
        .globals
        .values_mut()
        .flat_map(|global| global.init.symbols_mut())
        .for_each(|symbol| *symbol = renumber(*symbol));
}

/// The items whose entry in `mask` is true.
pub(crate) fn kept<T: Copy>(items: &[T], mask: &[bool]) -> impl Iterator<Item = T> {
    items.iter().zip(mask).filter(|(_, is_kept)| **is_kept).map(|(item, _)| *item)
}
