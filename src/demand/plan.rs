//! Divides what a request reaches into parts, and gives each a key.
//!
//! Whether a function starts a part depends only on what it reaches. A change therefore moves only the boundaries among
//! its callers, and requests that reach the same function share its part.

use super::Request;
use super::identity::Identities;
use irc_analysis::{Bindings, Exploration, InstanceKey, Item, ItemId, Reached, Tables};
use irc_ir::builder::Program;
use irc_ir::{
    Arena, Digest, Digests, EntityRef, Inlining, Module, Name, OrderedSet, Side, Symbol, TableId, Type, TypeKind, Types,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Plan<'r> {
    pub request: &'r Request,
    pub tables: Tables,
    /// The entry's constant arguments.
    pub bindings: Bindings,
    exploration: Exploration,
    facts: Arena<ItemId, Facts>,
    pub settings: Digest,
    pub identities: Identities,
}

#[derive(Clone, Copy)]
struct Facts {
    digest: Digests,
    /// Its strongly connected component. Callees have lower numbers.
    component: usize,
    /// The number of instructions that it adds to a part, with the callees that are in the same part.
    weight: usize,
    starts_part: bool,
    /// Whether it reaches device code or the address of a function. All such code must be in the entry's part.
    is_pinned: bool,
    leads_to_overlay: bool,
    /// Whether it promises an effect that could depend on an overlay. All that it reaches must then be in its part.
    is_sealed: bool,
}

/// What is in a part.
pub(super) struct Contents {
    /// The first is its root. Their order follows from their content alone.
    pub members: OrderedSet<ItemId>,
    /// The roots of the other parts that it calls.
    pub callees: OrderedSet<ItemId>,
}

impl Contents {
    pub fn root(&self) -> ItemId {
        self.members[0]
    }
}

/// How much of another part is copied into this one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Taken {
    /// Its own members.
    Part,
    /// All that it reaches.
    Everything,
}

impl<'r> Plan<'r> {
    pub fn new(
        program: &Program,
        request: &'r Request,
        options: Digest,
        tables: Tables,
        exploration: Exploration,
        bindings: Bindings,
    ) -> Self {
        // The options are part of every key, so that two compilers give different symbols wherever their code may
        // differ.
        let settings = Digest::of((&request.lowering, options));
        let mut type_digests = FxHashMap::default();
        let own = |(item, _): &(Item, Reached)| {
            let digest = digest(program, item, &mut type_digests);
            let (starts_part, is_pinned, leads_to_overlay, is_sealed) = Default::default();
            Facts { digest, component: 0, weight: 0, starts_part, is_pinned, leads_to_overlay, is_sealed }
        };
        let (facts, components): (Arena<ItemId, Facts>, _) =
            (exploration.items.values().map(own).collect(), exploration.components());
        // A function is the same wherever it stands, unless its lines are in its code, as they are in a kernel's messages.
        let identity = |id: ItemId| match request.lowering.line_tables || side(&exploration.items[id].0) == Side::Device
        {
            true => facts[id].digest.placed,
            false => facts[id].digest.code,
        };
        let identities = Identities::new(program, &exploration, &components, identity);
        let mut plan = Self { request, tables, bindings, exploration, facts, settings, identities };
        for (number, component) in (1..).zip(components) {
            plan.weigh(program, number, &component);
        }
        plan
    }

    fn weigh(&mut self, program: &Program, number: usize, component: &[ItemId]) {
        let module = program.items();
        let (mut weight, mut is_pinned, mut leads_to_overlay, mut below) = (0usize, false, false, Vec::new());
        for (item, reached) in component.iter().map(|&id| &self.exploration.items[id]) {
            if let Item::Instance(key) = item {
                weight += program.outline(key.method).size;
                leads_to_overlay |= module.functions[key.method].overlay.is_some();
            }
            leads_to_overlay |= reached.calls_fast_math;
            is_pinned |= side(item) == Side::Device || reached.calls_indirectly || !reached.headers.is_empty();
            below.extend(&reached.items);
        }
        below.sort_unstable();
        below.dedup();
        for facts in below.into_iter().map(|id: ItemId| self.facts[id]) {
            weight = weight.saturating_add(if facts.starts_part { 0 } else { facts.weight });
            (is_pinned, leads_to_overlay) = (is_pinned | facts.is_pinned, leads_to_overlay | facts.leads_to_overlay);
        }
        for &id in component {
            let (instance, reached) = (self.instance(id), self.reached(id));
            let attributes = instance.map(|key| module.functions[key.method].attributes).unwrap_or_default();
            let is_heavy = weight > self.request.part_size && !is_pinned;
            let starts_part = is_heavy && instance.is_some_and(|key| can_stand_alone(module, key));
            let may_be_promised = !attributes.promises.is_empty() || !reached.headers.is_empty();
            let is_sealed = attributes.consistent_overlay || (leads_to_overlay && may_be_promised);
            let digest = self.facts[id].digest;
            self.facts[id] =
                Facts { digest, component: number, weight, starts_part, is_pinned, leads_to_overlay, is_sealed };
        }
    }

    pub fn entry(&self) -> ItemId {
        ItemId::new(0)
    }

    pub fn item(&self, id: ItemId) -> &Item {
        &self.exploration.items[id].0
    }

    pub fn instance(&self, id: ItemId) -> Option<&InstanceKey> {
        if let Item::Instance(key) = self.item(id) { Some(key) } else { None }
    }

    pub fn reached(&self, id: ItemId) -> &Reached {
        &self.exploration.items[id].1
    }

    pub fn is_pinned(&self, id: ItemId) -> bool {
        self.facts[id].is_pinned
    }

    /// The name and the [version](Identities::version) of each global that has had another definition.
    pub fn versions(&self, program: &Program) -> Vec<(String, u64)> {
        let module = program.items();
        let version = |(id, (item, _)): (ItemId, &(Item, Reached))| match (item, self.identities.version(id)) {
            (&Item::Global(global, _), version @ 1..) => {
                Some((module.names[module.globals[global].name].into(), version))
            }
            _ => None,
        };
        self.exploration.items.iter().filter_map(version).collect()
    }

    pub fn into_names(self) -> Vec<Name> {
        self.exploration.names
    }

    pub fn is_divided(&self) -> bool {
        !self.contents(self.entry(), &FxHashMap::default()).callees.is_empty()
    }

    /// The parts other than the entry's, each after all that it calls; and the entry's.
    pub fn parts(&self) -> (Vec<Contents>, Contents) {
        let entry = self.contents(self.entry(), &FxHashMap::default());
        let (mut roots, mut parts) = (entry.callees.clone(), Vec::new());
        while let Some(&root) = roots.get_index(parts.len()) {
            parts.push(self.contents(root, &FxHashMap::default()));
            roots.extend(&parts[parts.len() - 1].callees);
        }
        parts.sort_by_key(|part| self.facts[part.root()].component);
        (parts, entry)
    }

    /// Everything as one part.
    pub fn whole(&self) -> Contents {
        self.contents(self.entry(), &FxHashMap::from_iter([(self.entry(), Taken::Everything)]))
    }

    pub fn contents(&self, root: ItemId, taken: &FxHashMap<ItemId, Taken>) -> Contents {
        let (mut members, mut unbounded) = (OrderedSet::default(), FxHashSet::default());
        let mut pending = vec![(root, false)];
        while let Some((id, is_inside_seal)) = pending.pop() {
            let takes_all = is_inside_seal || self.facts[id].is_sealed || taken.get(&id) == Some(&Taken::Everything);
            if members.insert(id) | (takes_all && unbounded.insert(id)) {
                let joins = |to: &ItemId| {
                    let Facts { starts_part, component, .. } = self.facts[*to];
                    takes_all || !starts_part || component == self.facts[id].component || taken.contains_key(to)
                };
                pending.extend(self.reached(id).items.iter().copied().filter(joins).map(|to| (to, takes_all)));
            }
        }
        let mentioned = members.iter().flat_map(|&id| &self.reached(id).items);
        Contents { callees: mentioned.copied().filter(|to| !members.contains(to)).collect(), members }
    }

    /// The tables that a part's look-ups go through, on the host and on the device. Without overlays none matters.
    pub fn tables_of(&self, module: &Module, contents: &Contents) -> [Vec<TableId>; 2] {
        let methods =
            |&id: &ItemId| self.instance(id).map(|key| &key.method).into_iter().chain(&self.reached(id).headers);
        let has_overlay = contents.members.iter().flat_map(methods).any(|&id| module.functions[id].overlay.is_some())
            || contents.members.iter().any(|&id| self.reached(id).calls_fast_math);
        [(Side::Host, self.tables.host), (Side::Device, self.tables.device)].map(|(wanted, top)| {
            let matters = has_overlay && contents.members.iter().any(|&id| side(self.item(id)) == wanted);
            std::iter::successors(top.filter(|_| matters), |&table| module.tables[table].parent).collect()
        })
    }

    /// Covers all inputs of the whole request.
    pub fn digests(&self, program: &Program) -> Digests {
        let whole = self.whole();
        let digest = |pick: fn(Digests) -> Digest| {
            Digest::of((
                self.key(program, &whole, pick, |callee| pick(self.facts[callee].digest)),
                self.request.part_size,
            ))
        };
        Digests { code: digest(|digests| digests.code), placed: digest(|digests| digests.placed) }
    }

    /// Whether places in the source are in the line tables, or in the symbol of some function whose address is taken.
    pub fn shows_places(&self) -> bool {
        self.request.lowering.line_tables
            || (self.identities.digest(self.entry()).is_some() && self.identities.uses_device(self.entry()))
    }

    /// A digest of all inputs of a part. `pick` chooses among the digests of each item. It covers the parts that this one calls
    /// through their keys.
    pub fn key(
        &self,
        program: &Program,
        contents: &Contents,
        pick: fn(Digests) -> Digest,
        key_of: impl Fn(ItemId) -> Digest,
    ) -> Digest {
        let (module, Contents { members, callees }) = (program.items(), contents);
        let number = |to| members.get_index_of(to).or_else(|| Some(members.len() + callees.get_index_of(to)?));
        let (mut digests, mut numbers) = (Vec::new(), Vec::new());
        for &id in members {
            let Reached { items, headers, calls_fast_math, .. } = self.reached(id);
            numbers.extend([side(self.item(id)) as usize, usize::from(*calls_fast_math), items.len(), headers.len()]);
            numbers.extend(items.iter().filter_map(number));
            digests.push(pick(self.facts[id].digest));
            digests.extend(headers.iter().map(|&header| pick(program.outline(header).digest)));
        }
        digests.extend(callees.iter().map(|&callee| key_of(callee)));
        let names = |chain: Vec<TableId>| Vec::from_iter(chain.iter().map(|&id| &module.names[module.tables[id].name]));
        // Globals and functions among the constants are the first items that the entry leads to.
        let symbol = |symbol| match symbol {
            Symbol::Str(id) => (0, module.string(id)),
            Symbol::Global(id) => (1, module.names[module.globals[id].name].as_bytes()),
            Symbol::Function(id) => (2, module.names[module.functions[id].name].as_bytes()),
        };
        let bindings = self.bindings.iter().filter(|_| contents.root() == self.entry()).map(|(position, image)| {
            (position, image.bytes(), Vec::from_iter(image.addresses().iter().map(|(at, to)| (at, symbol(to.symbol)))))
        });
        Digest::of((
            self.settings,
            digests,
            numbers,
            self.tables_of(module, contents).map(names),
            Vec::from_iter(bindings),
        ))
    }
}

pub(super) fn side(item: &Item) -> Side {
    let (Item::Instance(InstanceKey { side, .. }) | Item::Global(_, side)) = item;
    *side
}

fn digest(program: &Program, item: &Item, types: &mut FxHashMap<Type, Digest>) -> Digests {
    let module = program.items();
    match item {
        Item::Global(id, _) => {
            let code = module.global_digest(*id);
            Digests { code, placed: Digest::of((code, module.sources.place(module.globals[*id].loc))) }
        }
        Item::Instance(key) => match program.outline(key.method).digest {
            method if key.type_args.is_empty() => method,
            method => {
                let args = key.type_args.iter().map(|&ty| *types.entry(ty).or_insert_with(|| module.type_digest(ty)));
                let args = Vec::from_iter(args);
                Digests { code: Digest::of((method.code, &args)), placed: Digest::of((method.placed, &args)) }
            }
        },
    }
}

/// Whether a function can be the root of a part: its callers, which then see an `extern`, lose only the chance to
/// inline or specialise it.
fn can_stand_alone(module: &Module, key: &InstanceKey) -> bool {
    let method = &module.functions[key.method];
    let types = method.signature.param_types().chain([method.result()]).chain(key.type_args.iter().copied());
    // An object that passes to or from an `extern` is pinned, and would never be freed.
    let takes_object = may_hold_reference(&module.types, types.clone());
    let is_special = method.is_extern() || method.kernel || method.overlay.is_some() || method.signature.variadic;
    // Back ends agree only on C's convention, and not on how that passes a wide vector.
    let has_vector = types.clone().any(Type::is_vector);
    let has_own_convention = has_vector || method.attributes.abi.is_some_and(|abi| abi != irc_ir::Abi::C);
    !takes_object && !is_special && !has_own_convention && method.attributes.inlining != Some(Inlining::Always)
}

/// Whether these types, which may be generic, mention a `mutable struct`.
fn may_hold_reference(types: &Types, roots: impl Iterator<Item = Type>) -> bool {
    let (mut found, mut next) = (OrderedSet::from_iter(roots), 0);
    while let Some(&ty) = found.get_index(next) {
        match types.kind(ty) {
            _ if types.is_reference(ty) => return true,
            TypeKind::Array(element, _) => _ = found.insert(*element),
            TypeKind::Struct(id, args) => found.extend(types.structs[*id].fields.iter().map(|it| &it.1).chain(args)),
            _ => {}
        }
        next += 1;
    }
    false
}
