//! What an engine must know of a part to link it and to free it. It is small, and is kept in the disk cache beside the code.

use irc_ir::{Digest, Linkage, Module, Op, OrderedSet, Storage, Symbol};
use irc_lower::{LowerOptions, escaping, uses_device};

/// A function or a global of a part.
#[derive(Clone, PartialEq, Eq, Hash, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Item {
    /// `None` if other modules can neither define it nor see it.
    pub symbol: Option<String>,
    pub is_defined: bool,
    /// The positions of the items that it mentions.
    pub mentions: Vec<usize>,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Summary {
    pub digest: Digest,
    pub items: Vec<Item>,
    /// The shared functions whose addresses it gives away. Nothing can tell when those are no longer called.
    pub escaping: Vec<String>,
    /// Whether it gives away the address of an item of its own, or has a library that may. It can then be neither freed nor
    /// replaced by another compilation.
    pub is_pinned: bool,
    /// Whether it loads kernels on a GPU.
    pub uses_accelerator: bool,
    pub prints: bool,
    pub may_overflow: bool,
}

impl Summary {
    pub(super) fn new(module: &Module, options: &LowerOptions, digest: Digest, may_overflow: bool) -> Self {
        let symbols = module.functions.keys().map(Symbol::Function).chain(module.globals.keys().map(Symbol::Global));
        let symbols = OrderedSet::from_iter(symbols);
        let item = |&symbol: &Symbol| {
            let mut mentions = OrderedSet::default();
            let mut note = |used| mentions.extend(symbols.get_index_of(&used));
            let (name, linkage) = match symbol {
                Symbol::Function(id) => {
                    module.functions[id].body.for_each_symbol(note);
                    (module.functions[id].name, module.functions[id].linkage)
                }
                Symbol::Global(id) => {
                    module.globals[id].init.addresses().iter().for_each(|(_, to)| note(to.symbol));
                    (module.globals[id].name, module.globals[id].linkage)
                }
                Symbol::Str(_) => unreachable!("a string is no item"),
            };
            let symbol = (linkage != Linkage::Internal).then(|| module.names[name].into());
            Item { symbol, is_defined: linkage != Linkage::Extern, mentions: mentions.into_iter().collect() }
        };
        let items = Vec::from_iter(symbols.iter().map(item));
        let uses_accelerator = options.device != irc_ir::Device::Cpu && uses_device(module);
        let (mut shared, mut is_pinned) = (Vec::new(), !options.libraries.is_empty());
        for (symbol, item) in
            escaping(module).into_iter().filter_map(|it| Some((it, &items[symbols.get_index_of(&it)?])))
        {
            match (symbol, &item.symbol) {
                (Symbol::Global(id), _) if module.globals[id].storage == Storage::Shared => {}
                (Symbol::Global(id), _) if module.globals[id].storage == Storage::Device && uses_accelerator => {
                    is_pinned = true
                }
                (Symbol::Function(_), Some(name)) => shared.push(name.clone()),
                (_, name) => is_pinned |= name.is_none(),
            }
        }
        let prints = module.functions.values().any(|it| it.body.insts().any(|inst| it.body[inst].op == Op::Print));
        Self { digest, items, escaping: shared, is_pinned, uses_accelerator, prints, may_overflow }
    }
}
