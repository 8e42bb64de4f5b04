//! What one call reaches in a [`Program`], found by dispatch alone. No body is copied or checked.
//!
//! It makes each look-up that resolution would. A look-up picks the same method from any set of methods that has the
//! winner, so resolving just the methods found here gives what resolving the whole program would.

use super::site::Site;
use super::{InstanceKey, MAX_INSTANCES, Tables};
use irc_ir::builder::Program;
use irc_ir::dispatch::{Found, Layer, MethodSets, Methods};
use irc_ir::{
    Arena, Callee, Code, Diagnostic, EntityRef, FuncId, GlobalId, Loc, Name, OrderedSet, Side, SideTables, Storage,
    Symbol, Type, handle,
};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

handle! {
    /// One of the items of an [`Exploration`].
    pub ItemId
}

/// A call from outside the program.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The name of the methods.
    pub name: &'a str,
    /// The leading type arguments.
    pub type_args: &'a [Type],
    /// The type of each argument.
    pub args: &'a [Type],
    /// What its constant arguments hold the addresses of.
    pub symbols: &'a [Symbol],
    /// The side that it is made on.
    pub side: Side,
}

/// Something that a call needs.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Item {
    /// Code, or an `extern`.
    Instance(InstanceKey),
    /// A global, with the side whose table picks the functions in its initial value.
    Global(GlobalId, Side),
}

/// What one item leads to.
#[derive(Clone, Debug, Default)]
pub struct Reached {
    /// What it calls, launches, names or shadows, in the order of its code.
    pub items: Vec<ItemId>,
    /// The methods whose headers resolution reads: those whose address the item takes, and all methods of a name whose
    /// look-up fails.
    pub headers: Vec<FuncId>,
    /// Whether it calls through an address.
    pub calls_indirectly: bool,
    /// Whether it calls an overlay of `@math.fast`, which is no item.
    pub calls_fast_math: bool,
}

/// The items that a call reaches.
#[derive(Debug)]
pub struct Exploration {
    /// The first is the instance that the call itself picks.
    pub items: Arena<ItemId, (Item, Reached)>,
    /// The names of the globals that are reached, and every name that was looked up, whether or not a method was found.
    /// Exploring again gives the same result unless one of these, or a table, changes.
    pub names: Vec<Name>,
}

impl Exploration {
    /// The strongly connected components of the items, callees before their callers.
    pub fn components(&self) -> Vec<Vec<ItemId>> {
        let mut graph = DiGraph::<(), ()>::with_capacity(self.items.len(), self.items.len());
        self.items.keys().for_each(|_| _ = graph.add_node(()));
        for (from, (_, reached)) in self.items.iter() {
            for to in &reached.items {
                graph.add_edge(NodeIndex::new(from.index()), NodeIndex::new(to.index()), ());
            }
        }
        let ids = |nodes: Vec<NodeIndex>| nodes.into_iter().map(|node| ItemId::new(node.index())).collect();
        petgraph::algo::kosaraju_scc(&graph).into_iter().map(ids).collect()
    }
}

/// Explores from a call, whose types must be the program's. It is an error if no method fits that call itself, or if
/// there are endlessly many instances. Resolution reports all other faults.
pub fn explore(program: &mut Program, tables: Tables, call: Call) -> Result<Exploration, Diagnostic> {
    let name = program.items().names.find(call.name).filter(|_| !program.methods(call.name).is_empty());
    let name = name.ok_or_else(|| {
        if irc_ir::Math::of_method(call.name, false).is_some() {
            return in_library(call.name);
        }
        let known = program.items().functions.values().map(|method| &program.items().names[method.name]);
        Code::UnknownName.error(None, format!("there is no function @{}", call.name)).suggest(call.name, known)
    })?;
    let (sets, named, items) = Default::default();
    let mut explorer = Explorer { program, tables, sets, named, items, pending: Vec::new() };
    let (callee, top) = (Callee { name, type_args: call.type_args.into() }, tables.of(call.side));
    explorer.learn(name);
    let source = explorer.program.items();
    match explorer.sets.look_up(source, &source.types, top, &callee, call.args, Type::UNKNOWN) {
        Ok(Found::Method(choice)) => explorer.item(Item::Instance(InstanceKey::new(source, choice, call.side))),
        Ok(Found::Library(_)) => return Err(in_library(call.name)),
        Err(failure) => {
            let args = source.types_text(call.args.iter().copied());
            return Err(Methods { source, sets: explorer.sets }.explain(failure, None, top, name, &args));
        }
    };
    let mut reached = Arena::<ItemId, Reached>::default();
    let first = reached.push(Reached::default());
    call.symbols.iter().for_each(|&symbol| explorer.symbol(symbol, call.side, &mut reached[first]));
    // The search is depth first, so that types which grow without end soon reach the limit on nesting.
    while let Some(id) = explorer.pending.pop() {
        reached.grow(explorer.items.len(), Reached::default());
        match explorer.items[id.index()].clone() {
            Item::Instance(key) => explorer.instance(&key, &mut reached[id])?,
            Item::Global(global, side) => explorer.global(global, side, &mut reached[id]),
        }
    }
    let globals = &explorer.program.items().globals;
    let global = |item: &Item| if let Item::Global(id, _) = *item { Some(globals[id].name) } else { None };
    let names = explorer.named.into_keys().chain(explorer.items.iter().filter_map(global)).collect();
    Ok(Exploration { items: explorer.items.into_iter().zip(Vec::from(reached)).collect(), names })
}

fn in_library(name: &str) -> Diagnostic {
    let error = Code::InvalidRequest
        .error(None, format!("@{name} of the math library is compiled only as part of its callers"));
    error.note("define a function that calls it, and ask for that")
}

struct Explorer<'p> {
    program: &'p mut Program,
    tables: Tables,
    sets: MethodSets,
    /// The methods of each name that is in `sets`.
    named: FxHashMap<Name, Vec<FuncId>>,
    items: OrderedSet<Item>,
    pending: Vec<ItemId>,
}

impl Explorer<'_> {
    /// Adds the methods of a name, in an order that does not depend on when each was defined.
    fn learn(&mut self, name: Name) {
        let (program, source) = (&*self.program, self.program.items());
        self.named.entry(name).or_insert_with(|| {
            let mut methods = program.methods(&source.names[name]).to_vec();
            methods.sort_by_cached_key(|&id| {
                let place = source.sources.place(source.functions[id].loc);
                (place.map(|place| (place.file, place.line, place.column)), program.outline(id).digest)
            });
            methods.iter().for_each(|&id| self.sets.add(source, id));
            methods
        });
    }

    fn item(&mut self, item: Item) -> ItemId {
        let (index, is_new) = self.items.insert_full(item);
        self.pending.extend(is_new.then(|| ItemId::new(index)));
        ItemId::new(index)
    }

    fn follow(&mut self, found: Option<Found>, name: Name, side: Side, reached: &mut Reached) {
        match found {
            Some(Found::Method(choice)) => {
                let key = InstanceKey::new(self.program.items(), choice, side);
                reached.items.push(self.item(Item::Instance(key)));
            }
            Some(Found::Library(math)) => reached.calls_fast_math |= math.is_approximate(),
            None => reached.headers.extend(&self.named[&name]),
        }
    }

    fn look_up(&mut self, top: Layer, callee: &Callee, args: &[Type], result: Type, side: Side, reached: &mut Reached) {
        self.learn(callee.name);
        let source = self.program.items();
        self.follow(
            self.sets.look_up(source, &source.types, top, callee, args, result).ok(),
            callee.name,
            side,
            reached,
        );
    }

    fn symbol(&mut self, symbol: Symbol, side: Side, reached: &mut Reached) {
        let source = self.program.items();
        match symbol {
            Symbol::Function(id) => {
                let plain = &source.functions[id];
                let callee = Callee { name: plain.name, type_args: Default::default() };
                let args: Vec<Type> = plain.signature.param_types().collect();
                reached.headers.push(id);
                self.look_up(self.tables.of(side), &callee, &args, Type::UNKNOWN, side, reached);
            }
            Symbol::Global(id) => {
                let side = match source.globals[id].storage {
                    Storage::Host if source.globals[id].constant => side,
                    Storage::Host => Side::Host,
                    Storage::Device | Storage::Shared => Side::Device,
                };
                reached.items.push(self.item(Item::Global(id, side)));
            }
            Symbol::Str(_) => {}
        }
    }

    fn global(&mut self, id: GlobalId, side: Side, reached: &mut Reached) {
        for (_, address) in self.program.items().globals[id].init.addresses().to_vec() {
            self.symbol(address.symbol, side, reached);
        }
    }

    fn instance(&mut self, key: &InstanceKey, reached: &mut Reached) -> Result<(), Diagnostic> {
        let source = self.program.items();
        let (method, outline) = (&source.functions[key.method], self.program.outline(key.method));
        if self.items.len() > MAX_INSTANCES {
            return Err(source.error(
                Code::Limit,
                method.loc,
                format!("too many instances: the limit is {MAX_INSTANCES}"),
            ));
        }
        let (body, symbols) = (&method.body, outline.symbols.clone());
        reached.calls_indirectly = outline.calls_indirectly;
        let site = |&value| {
            let Site { callee, top, side, args, .. } =
                Site::at(source, self.tables, key.method, key.side, body, value)?;
            Some((
                callee.clone(),
                top,
                side,
                args.iter().map(|&arg| body.ty(arg)).collect(),
                body.ty(value),
                body[value].loc,
            ))
        };
        let sites: Vec<(Callee, Layer, Side, Vec<Type>, Type, Loc)> = outline.late.iter().filter_map(site).collect();
        let (name, loc) = (method.name, method.loc);
        let shadowing = method.attributes.consistent_overlay.then(|| Vec::from_iter(method.signature.param_types()));

        for (mut callee, top, side, mut args, mut result, loc) in sites {
            self.substitute(callee.type_args.iter_mut().chain(&mut args).chain([&mut result]), key, callee.name, loc)?;
            self.look_up(top, &callee, &args, result, side, reached);
        }
        symbols.into_iter().for_each(|symbol| self.symbol(symbol, key.side, reached));
        if let Some(mut args) = shadowing {
            self.substitute(&mut args, key, name, loc)?;
            let source = self.program.items();
            self.follow(self.sets.shadowed(source, &source.types, &key.choice(), &args), name, key.side, reached);
        }
        Ok(())
    }

    fn substitute<'t>(
        &mut self,
        types: impl IntoIterator<Item = &'t mut Type>,
        caller: &InstanceKey,
        callee: Name,
        loc: Loc,
    ) -> Result<(), Diagnostic> {
        for ty in types.into_iter().filter(|_| !caller.type_args.is_empty()) {
            *ty = self.program.types().substitute(*ty, &caller.type_args);
            let source = self.program.items();
            if source.types.is_too_deep(*ty) {
                let name = source.names.item(callee);
                let message = format!("the instances of {name} never end: each calls one with a larger type");
                return Err(source.error(Code::Limit, loc, message));
            }
        }
        Ok(())
    }
}
