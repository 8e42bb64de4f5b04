//! The call graph, and the items that are reachable from the roots.

use irc_ir::{Arena, Body, EntityRef, FuncId, Linkage, Module, Op, OrderedSet, Side, SideTables, Symbol, Value};
use petgraph::graph::{DiGraph, NodeIndex};
use std::borrow::Borrow;

/// The symbols that one body names. A caller that keeps these can rebuild the call graph without walking unchanged bodies.
/// They refer to instructions by number, so any edit of the body makes them stale, and compaction does too.
pub struct Mentions {
    /// Each call and launch, with its target.
    calls: Vec<(Value, FuncId)>,
    addresses: Vec<Symbol>,
    uses_device: bool,
}

impl Mentions {
    /// Walks the body.
    pub fn of(body: &Body) -> Self {
        let (mut calls, mut addresses, mut uses_device) = (Vec::new(), Vec::new(), false);
        for block in body.blocks.values() {
            for &value in &block.insts {
                match body[value].op {
                    Op::Load | Op::Store | Op::Math(_) | Op::Field(..) | Op::Offset(_) => {}
                    op => {
                        calls.extend(op.symbol().and_then(as_function).map(|callee| (value, callee)));
                        uses_device |= op.side() == Some(Side::Host);
                    }
                }
            }
        }
        if body.values.values().any(|inst| matches!(inst.op, Op::Address(_))) {
            body.for_each_use(|_, value| addresses.extend(body.as_symbol(value)));
        }
        Self { calls, addresses, uses_device }
    }

    /// The calls and launches, in the order of the blocks.
    pub fn call_sites(&self) -> impl Iterator<Item = Value> {
        self.calls.iter().map(|call| call.0)
    }

    /// Each call and launch, with its target.
    pub fn sites_and_callees(&self) -> impl Iterator<Item = (Value, FuncId)> {
        self.calls.iter().copied()
    }

    /// The target of each call and launch.
    pub fn callees(&self) -> impl Iterator<Item = FuncId> {
        self.calls.iter().map(|call| call.1)
    }

    /// Like [`Body::uses_device`].
    pub fn uses_device(&self) -> bool {
        self.uses_device
    }

    /// Whether it calls or launches a function.
    pub fn calls(&self, callee: FuncId) -> bool {
        self.calls.iter().any(|call| call.1 == callee)
    }

    fn function_addresses(&self) -> impl Iterator<Item = FuncId> {
        self.addresses.iter().filter_map(|&symbol| as_function(symbol))
    }

    /// The symbols whose addresses it uses, once for each use.
    pub fn addresses(&self) -> &[Symbol] {
        &self.addresses
    }
}

/// The direct calls and launches of a resolved module.
pub struct CallGraph {
    /// What each function calls or launches.
    pub callees: Arena<FuncId, Vec<FuncId>>,
    /// The inverse of `callees`.
    pub callers: Arena<FuncId, Vec<FuncId>>,
    /// The strongly connected components, callees before their callers.
    pub components: Vec<Vec<FuncId>>,
    /// The position in `components` of each function.
    pub component: Arena<FuncId, usize>,
    /// How many instructions call each function.
    pub call_sites: Arena<FuncId, u32>,
    /// Whether a function may also be called in ways that this graph does not show.
    pub address_taken: Arena<FuncId, bool>,
}

impl CallGraph {
    /// Walks every body of the module, reached or not.
    pub fn new(module: &Module) -> Self {
        Self::from_mentions(module, |id| Mentions::of(&module.functions[id].body))
    }

    /// Like [`CallGraph::new`], for a caller that knows what each function mentions.
    pub fn from_mentions<M: Borrow<Mentions>>(module: &Module, mentions: impl Fn(FuncId) -> M) -> Self {
        let functions = &module.functions;
        let (mut callees, mut callers) = (functions.table(Vec::new()), functions.table(Vec::<FuncId>::new()));
        let (mut call_sites, mut address_taken) = (functions.table(0), taken_by_globals(module));
        let mut graph = DiGraph::<(), ()>::with_capacity(functions.len(), functions.len());
        functions.values().for_each(|_| _ = graph.add_node(()));
        for caller in functions.keys() {
            let mentions = mentions(caller);
            mentions.borrow().function_addresses().for_each(|id| address_taken[id] = true);
            for &(_, callee) in &mentions.borrow().calls {
                call_sites[callee] += 1;
                if callers[callee].last() != Some(&caller) {
                    callers[callee].push(caller);
                    callees[caller].push(callee);
                    graph.add_edge(NodeIndex::new(caller.index()), NodeIndex::new(callee.index()), ());
                }
            }
        }
        // Kosaraju's algorithm, because petgraph's Tarjan recurses on the length of a chain of calls.
        let components: Vec<Vec<FuncId>> = petgraph::algo::kosaraju_scc(&graph)
            .into_iter()
            .map(|nodes| nodes.into_iter().map(|node| FuncId::new(node.index())).collect())
            .collect();
        let mut component = functions.table(0);
        for (position, members) in components.iter().enumerate() {
            members.iter().for_each(|&member| component[member] = position);
        }
        Self { callees, callers, components, component, call_sites, address_taken }
    }

    /// Adds a function that was just appended to the module, and that nothing calls yet.
    pub fn add_uncalled(&mut self, module: &Module, id: FuncId) {
        self.callees.push(Vec::new());
        self.callers.push(Vec::new());
        self.call_sites.push(0);
        self.address_taken.push(false);
        self.component.push(self.components.len());
        self.components.push(vec![id]);
        for (_, callee) in Mentions::of(&module.functions[id].body).calls {
            self.call_sites[callee] += 1;
            if self.callers[callee].last() != Some(&id) {
                self.callers[callee].push(id);
                self.callees[id].push(callee);
            }
        }
    }

    /// Groups the components, by their positions, so that each group calls only into earlier groups. Each group is in ascending order.
    pub fn waves(&self) -> Vec<Vec<usize>> {
        let (mut waves, mut heights) = (Vec::<Vec<usize>>::new(), Vec::<usize>::new());
        for (position, members) in self.components.iter().enumerate() {
            let below = members.iter().flat_map(|&id| &self.callees[id]).map(|&callee| self.component[callee]);
            let height = below.filter_map(|other| Some(heights.get(other)? + 1)).max().unwrap_or(0);
            heights.push(height);
            waves.resize_with(waves.len().max(height + 1), Vec::new);
            waves[height].push(position);
        }
        waves
    }

    /// Whether a function can reach itself by direct calls.
    pub fn is_recursive(&self, id: FuncId) -> bool {
        let shorter = std::cmp::min_by_key(&self.callees[id], &self.callers[id], |list| list.len());
        self.components[self.component[id]].len() > 1 || shorter.contains(&id)
    }
}

fn as_function(symbol: Symbol) -> Option<FuncId> {
    if let Symbol::Function(id) = symbol { Some(id) } else { None }
}

/// Whether the initial value of some global holds each function's address.
fn taken_by_globals(module: &Module) -> Arena<FuncId, bool> {
    let mut taken = module.functions.table(false);
    let held = module.globals.values().flat_map(|global| global.init.addresses());
    held.filter_map(|entry| as_function(entry.1.symbol)).for_each(|id| taken[id] = true);
    taken
}

/// Just [`CallGraph::address_taken`].
pub fn address_taken<'m>(module: &Module, mentions: impl Fn(FuncId) -> &'m Mentions) -> Arena<FuncId, bool> {
    let mut taken = taken_by_globals(module);
    module.functions.keys().flat_map(|id| mentions(id).function_addresses()).for_each(|id| taken[id] = true);
    taken
}

/// The functions and globals that the roots mention, directly or not.
pub fn reachable(module: &Module) -> OrderedSet<Symbol> {
    reachable_from_mentions(module, |id| Mentions::of(&module.functions[id].body))
}

/// Like [`reachable`], for a caller that knows what each function mentions.
pub fn reachable_from_mentions<M: Borrow<Mentions>>(
    module: &Module,
    mentions: impl Fn(FuncId) -> M,
) -> OrderedSet<Symbol> {
    let functions = module.functions.keys().filter(|&id| module.is_root(id)).map(Symbol::Function);
    let globals = module.globals.keys().filter(|&id| module.globals[id].linkage == Linkage::Export).map(Symbol::Global);
    let mut found: OrderedSet<Symbol> = functions.chain(globals).collect();
    // Most calls go to a function that has been found already, and a table says so sooner than the set.
    let (mut next, mut is_called) = (0, module.functions.table(false));
    while let Some(&symbol) = found.get_index(next) {
        next += 1;
        match symbol {
            Symbol::Function(id) => {
                let mentions = mentions(id);
                let Mentions { calls, addresses, .. } = mentions.borrow();
                let callees =
                    calls.iter().map(|call| call.1).filter(|&id| !std::mem::replace(&mut is_called[id], true));
                callees.map(Symbol::Function).chain(addresses.iter().copied()).for_each(|it| _ = found.insert(it));
            }
            Symbol::Global(id) => found.extend(module.globals[id].init.addresses().iter().map(|entry| entry.1.symbol)),
            Symbol::Str(_) => {}
        }
    }
    found
}
