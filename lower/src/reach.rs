//! Finds the items that the roots of one side reach.

use irc_ir::{
    Code, Diagnostic, ExitKind, FuncId, Function, GlobalId, Linkage, Loc, Module, Op, OrderedMap, OrderedSet, Side,
    Storage, StrId, Symbol,
};

/// A place where one symbol names another.
#[derive(Clone, Copy)]
pub(crate) struct Mention {
    pub by: Symbol,
    pub loc: Loc,
    /// Whether the symbol is called or launched there, rather than only having its address taken.
    pub is_call: bool,
}

#[derive(Default)]
pub(crate) struct Reach {
    /// The functions that are reached, in the module's order. The globals are in that order too.
    pub functions: Vec<FuncId>,
    pub globals: Vec<GlobalId>,
    pub strings: Vec<StrId>,
    /// The functions that `call_indirect`, or C, may call through their addresses.
    pub address_taken: OrderedSet<FuncId>,
    /// The items that this side refers to but the other side owns, each with its first mention. The walk stops at
    /// these.
    pub foreign: OrderedMap<Symbol, Mention>,
    /// For each item, its mention on a shortest path from a root. A root has none.
    first_mention: OrderedMap<Symbol, Option<Mention>>,
}

impl Reach {
    /// What the host's roots reach, and what is reached from the device's roots and from the device items that the host
    /// refers to.
    pub fn of_sides(module: &Module) -> Result<(Self, Self), Diagnostic> {
        if let Some(function) = module.functions.values().find(|function| !is_resolved(function)) {
            let message = format!("{} must be resolved before it is lowered", module.names.item(function.name));
            return Err(module.error(Code::Unsupported, function.loc, message));
        }
        if let Some(function) = module.functions.values().find(|function| function.body.has_handlers()) {
            let message = format!(
                "{} has a handler, so it must be optimized before it is lowered",
                module.names.item(function.name)
            );
            return Err(module.error(Code::Unsupported, function.loc, message).note("`Level::Resolve` is enough"));
        }
        let functions = module.functions.keys().filter(|&id| module.is_root(id)).map(Symbol::Function);
        let globals = module.globals.keys().filter(|&id| module.globals[id].linkage == Linkage::Export);
        let roots = functions.chain(globals.map(Symbol::Global));
        let (device_roots, host_roots): (Vec<_>, Vec<_>) =
            roots.partition(|&root| owner(module, root) == Some(Side::Device));
        let host = Self::new(module, Side::Host, host_roots);
        let device = Self::new(module, Side::Device, device_roots.into_iter().chain(host.foreign.keys().copied()));
        Ok((host, device))
    }

    pub fn new(module: &Module, side: Side, roots: impl IntoIterator<Item = Symbol>) -> Self {
        let mut reach = Self { first_mention: roots.into_iter().map(|root| (root, None)).collect(), ..Self::default() };
        let mut next = 0;
        while let Some((&symbol, _)) = reach.first_mention.get_index(next) {
            next += 1;
            for_each_mention(module, symbol, side, |mentioned, mention| {
                if let (Symbol::Function(id), false) = (mentioned, mention.is_call) {
                    reach.address_taken.insert(id);
                }
                if owner(module, mentioned).is_some_and(|owner| owner != side) {
                    reach.foreign.entry(mentioned).or_insert(mention);
                } else {
                    reach.first_mention.entry(mentioned).or_insert(Some(mention));
                }
            });
        }
        for &symbol in reach.first_mention.keys() {
            match symbol {
                Symbol::Function(id) => reach.functions.push(id),
                Symbol::Global(id) => reach.globals.push(id),
                Symbol::Str(id) => reach.strings.push(id),
            }
        }
        reach.functions.sort_unstable();
        reach.globals.sort_unstable();
        reach.strings.sort_unstable();
        reach
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.first_mention.keys().copied()
    }

    /// The mentions that lead from a symbol back to a root.
    pub fn way_back(&self, symbol: Symbol) -> impl Iterator<Item = Mention> {
        let first = |symbol| self.first_mention.get(&symbol).copied().flatten();
        std::iter::successors(first(symbol), move |mention| first(mention.by))
    }
}

/// The side that a symbol belongs to, unless each side that names it gets its own copy.
pub(crate) fn owner(module: &Module, symbol: Symbol) -> Option<Side> {
    match symbol {
        Symbol::Function(id) if module.functions[id].kernel => Some(Side::Device),
        Symbol::Function(id) if module.is_root(id) && module.functions[id].device => Some(Side::Device),
        Symbol::Global(id) => match &module.globals[id] {
            global if global.storage != Storage::Host => Some(Side::Device),
            global => (!global.constant || global.linkage == Linkage::Extern).then_some(Side::Host),
        },
        _ => None,
    }
}

fn is_resolved(function: &Function) -> bool {
    let body = &function.body;
    function.type_params.is_empty() && body.insts().all(|inst| !matches!(body[inst].op, Op::Late(_)))
}

pub(crate) fn for_each_mention(module: &Module, by: Symbol, side: Side, mut visit: impl FnMut(Symbol, Mention)) {
    let mut mention = |symbol, loc, is_call| visit(symbol, Mention { by, loc, is_call });
    match by {
        Symbol::Function(id) => {
            let body = &module.functions[id].body;
            let address = |value| if let Op::Address(symbol) = body.values[value].op { Some(symbol) } else { None };
            for block in body.blocks.values() {
                for inst in block.insts.iter().map(|&inst| &body[inst]) {
                    inst.op.symbol().into_iter().for_each(|callee| mention(callee, inst.loc, true));
                    inst.args.iter().filter_map(|&arg| address(arg)).for_each(|to| mention(to, inst.loc, false));
                }
                block.exit.uses().filter_map(address).for_each(|to| mention(to, block.exit.loc, false));
                // The device identifies a throw by a number, so only the host needs the string.
                if let (&ExitKind::Throw(name), Side::Host) = (&block.exit.kind, side) {
                    mention(Symbol::Str(name), block.exit.loc, false);
                }
            }
        }
        Symbol::Global(id) => {
            let global = &module.globals[id];
            global.init.addresses().iter().for_each(|(_, to)| mention(to.symbol, global.loc, false));
        }
        Symbol::Str(_) => {}
    }
}
