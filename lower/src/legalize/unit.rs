//! A module on its way through legalization, and the linking of the runtime into it.

use super::WorkLeft;
use super::build::Builder;
use super::plan::Plan;
use crate::device::{Needs, Split};
use crate::runtime::{Runtime, SHARED_BY_ALL_DEVICES, SHARED_RUNTIME, UNLOAD_KERNELS};
use crate::{OnThrow, Target};
use irc_ir::{
    Body, Copier, Diagnostic, EffectSet, FuncId, Function, Global, GlobalId, Image, Inst, Keyword, Linkage, Loc,
    Module, Name, Op, OrderedMap, OrderedSet, Side, StrId, StructId, Symbol, Type, Value,
};
use irc_opt::Remark;
use rustc_hash::FxHashMap;

/// For each throw of the source, by a key that inlining does not change, the number that it has under each chain of inlined calls.
type Sites = FxHashMap<(Loc, Name, StrId, Option<Type>), Vec<(Vec<Loc>, u64)>>;

/// The code for one machine: the host with the `cpu` device, the host alone, or an accelerator. Items keep the handles that
/// they have in the optimized module, and new ones follow them.
pub(crate) struct Unit<'s> {
    pub split: &'s Split<'s>,
    pub module: Module,
    pub side: Side,
    pub target: Target,
    pub on_throw: OnThrow,
    /// Whether the host's functions return their throws. Even under [`OnThrow::Exit`] they do if a `try_call` may catch those.
    pub(super) host_throws_return: bool,
    /// The functions that the passes work on, each with the side that it was written for. The runtime's are legal already.
    pub(super) functions: OrderedMap<FuncId, Side>,
    /// The items that must be kept although they are not exported and nothing in the unit refers to them.
    pub roots: OrderedSet<Symbol>,
    pub(super) needs: FxHashMap<FuncId, Needs>,
    /// The position of the hidden parameter with the thread's record, or on a GPU the launch's failure.
    pub(super) records: FxHashMap<FuncId, usize>,
    /// The numbers of the throws on the device.
    pub(super) sites: Sites,
    /// How each kernel of the `cpu` device runs.
    pub(super) plans: OrderedMap<FuncId, Plan>,
    /// What LLVM's optimizer must do for the kernels of the `cpu` device.
    pub work_left: WorkLeft,
    /// Whether the objects that the host returns to other code must be pinned.
    pub(super) pins_results: bool,
    /// For the types of each indirect call with references, the function that tells whether its target is the module's own.
    pub(super) finders: OrderedMap<(Vec<Type>, Type), FuncId>,
    pub remarks: Vec<Remark>,
    pub(super) errors: Vec<Diagnostic>,
    linked: FxHashMap<Symbol, Symbol>,
    linked_structs: FxHashMap<StructId, StructId>,
    items: FxHashMap<Name, Symbol>,
}

impl<'s> Unit<'s> {
    pub(super) fn new(split: &'s Split<'s>, side: Side) -> Self {
        let side = if split.target.is_host() { Side::Host } else { side };
        let target = if side == Side::Host { split.options.host.into() } else { split.target };
        let is_program = split.module.main().is_some() && side == Side::Host;
        let sides = Side::ALL.iter().filter(|&&own| own == side || split.target.is_host());
        let functions = sides.flat_map(|&own| split.reach(own).functions.iter().map(move |&id| (id, own)));
        let on_throw = split.options.on_throw.unwrap_or(if is_program { OnThrow::Exit } else { OnThrow::Return });
        let has_record = |&id: &FuncId| {
            split.module.functions[id].body.values.values().any(|inst| matches!(inst.op, Op::TryCall | Op::ThrowSaved))
        };
        let mut unit = Self {
            split,
            module: split.module.clone(),
            side,
            target,
            on_throw,
            host_throws_return: on_throw == OnThrow::Return || split.host.functions.iter().any(has_record),
            functions: functions.filter(|(id, _)| !split.module.functions[*id].is_extern()).collect(),
            roots: OrderedSet::default(),
            needs: split.device.functions.iter().map(|&id| (id, split.needs[id])).collect(),
            records: FxHashMap::default(),
            sites: FxHashMap::default(),
            plans: OrderedMap::default(),
            work_left: WorkLeft::Everything,
            pins_results: false,
            finders: OrderedMap::default(),
            remarks: Vec::new(),
            errors: Vec::new(),
            linked: FxHashMap::default(),
            linked_structs: FxHashMap::default(),
            items: FxHashMap::default(),
        };
        unit.keep_own_items();
        unit
    }

    /// The kernels, if the device is the `cpu`.
    pub(super) fn cpu_kernels(&self) -> Vec<FuncId> {
        self.split.kernels.keys().copied().filter(|_| self.split.target.is_host()).collect()
    }

    /// Turns the other machine's functions into declarations, and removes its exports from the roots.
    fn keep_own_items(&mut self) {
        let (split, module) = (self.split, &mut self.module);
        for (id, function) in module.functions.keys().zip(module.functions.values_mut()) {
            if self.functions.contains_key(&id) {
                function.body.compact();
            } else {
                (function.body, function.linkage) = (Body::default(), Linkage::Extern);
            }
        }
        let is_own = |id: &GlobalId| split.target.is_host() || split.reach(self.side).globals.binary_search(id).is_ok();
        for id in module.globals.keys().filter(|id| !is_own(id)) {
            (module.globals[id].linkage, module.globals[id].init) = (Linkage::Extern, Image::default());
        }
        if self.side == Side::Device {
            self.roots.extend(split.kernels.keys().map(|&id| Symbol::Function(id)));
            self.roots.extend(split.manifest.variables.iter().map(|variable| Symbol::Global(variable.global)));
        }
        self.items.extend(module.functions.iter().map(|(id, it)| (it.name, Symbol::Function(id))));
        self.items.extend(module.globals.iter().map(|(id, it)| (it.name, Symbol::Global(id))));
    }

    /// Every item that the output must contain: the exports, `@main` and [`Unit::roots`].
    pub fn all_roots(&self) -> impl Iterator<Item = Symbol> {
        let module = &self.module;
        let functions = module.functions.keys().filter(|&id| module.is_root(id) && !module.functions[id].is_extern());
        let globals = module.globals.keys().filter(|&id| module.globals[id].linkage == Linkage::Export);
        functions.map(Symbol::Function).chain(globals.map(Symbol::Global)).chain(self.roots.iter().copied())
    }

    /// The functions that contain an instruction for which `wanted` holds.
    pub(super) fn functions_with(&self, wanted: impl Fn(&Body, &Inst) -> bool) -> Vec<FuncId> {
        let has = |body: &Body| body.insts().any(|value| wanted(body, &body[value]));
        self.functions.keys().copied().filter(|&id| has(&self.module.functions[id].body)).collect()
    }

    pub(super) fn functions_on(&self, side: Side) -> Vec<FuncId> {
        self.functions.iter().filter(|entry| *entry.1 == side).map(|entry| *entry.0).collect()
    }

    pub(super) fn needs(&self, id: FuncId) -> Needs {
        self.needs.get(&id).copied().unwrap_or(Needs::empty())
    }

    /// Takes a function's body out of the module while `change` works on it, and leaves it compact.
    pub(super) fn edit<T>(&mut self, id: FuncId, change: impl FnOnce(&mut Self, &mut Builder) -> T) -> T {
        let mut builder = Builder::new(std::mem::take(&mut self.module.functions[id].body));
        let result = change(self, &mut builder);
        self.module.functions[id].body = builder.finish();
        result
    }

    fn fresh_name(&mut self, wanted: &str) -> Name {
        let texts = [wanted.to_string()].into_iter().chain((1..).map(|number| format!("{wanted}.{number}")));
        let mut names = texts.map(|text| self.module.names.intern(&text));
        names.find(|name| !self.items.contains_key(name)).unwrap_or(Name::NONE)
    }

    /// Adds an internal function, under this name or one like it.
    pub(super) fn add_function(&mut self, name: &str, function: Function) -> FuncId {
        let name = self.fresh_name(name);
        let id = self.module.functions.push(Function {
            name,
            linkage: Linkage::Internal,
            kernel: false,
            device: false,
            ..function
        });
        self.items.insert(name, Symbol::Function(id));
        id
    }

    /// Adds an internal `const` of so many words, each a number or an address.
    pub(super) fn add_table(&mut self, name: &str, words: &[irc_ir::Constant]) -> Symbol {
        let (mut init, name) = (Image::default(), self.fresh_name(name));
        (0..).zip(words).for_each(|(position, word)| init.append(8 * position, word));
        let names = Vec::from_iter((0..words.len()).map(|position| format!("word{position}")));
        let ty =
            |word: &irc_ir::Constant| if matches!(word, irc_ir::Constant::Address(_)) { Type::PTR } else { Type::I64 };
        let ty =
            self.add_struct("irc.Table", &Vec::from_iter(names.iter().map(String::as_str).zip(words.iter().map(ty))));
        let symbol = Symbol::Global(self.module.globals.push(Global { constant: true, init, ..Global::new(name, ty) }));
        self.items.insert(name, symbol);
        symbol
    }

    /// Adds a table that other modules may define too, unless it is there already.
    pub(super) fn add_common_table(&mut self, name: &str, words: &[irc_ir::Constant]) -> Symbol {
        if let Some(&known) = self.module.names.find(name).and_then(|name| self.items.get(&name)) {
            return known;
        }
        let table = self.add_table(name, words);
        if let Symbol::Global(id) = table {
            (self.module.globals[id].linkage, self.module.globals[id].weak) = (Linkage::Export, true);
        }
        table
    }

    /// The type `[i8; size]`.
    pub(super) fn bytes(&mut self, size: u64) -> Type {
        let ty = self.module.types.array(Type::I8, size);
        _ = self.module.types.complete(ty);
        ty
    }

    pub(super) fn text(&mut self, text: &str) -> Symbol {
        Symbol::Str(self.module.intern_string(text.as_bytes()))
    }

    /// Declares a struct.
    pub(super) fn add_struct(&mut self, name: &str, fields: &[(&str, Type)]) -> Type {
        let fields = fields.iter().map(|&(name, ty)| (self.module.names.intern(name), ty)).collect();
        let name = self.module.names.intern(name);
        let ty = self.module.types.declare(irc_ir::StructDef { name, fields, ..Default::default() });
        _ = self.module.types.complete(ty);
        ty
    }

    /// Whether the host's code holds the places of its throws.
    pub fn records_places(&self) -> bool {
        self.linked("irc.raise").is_some()
    }

    /// Calls a function of the runtime.
    pub(super) fn call(&mut self, builder: &mut Builder, name: &str, args: &[Value]) -> Value {
        let Symbol::Function(id) = self.link(name) else { unreachable!("`{name}` is a function") };
        builder.inst(Op::Call(id), self.module.functions[id].result(), args)
    }

    /// The module's copy of an item of the runtime, if it has one.
    pub fn linked(&self, name: &str) -> Option<Symbol> {
        let symbol = *self.items.get(&self.module.names.find(name)?)?;
        self.is_linked(symbol).then_some(symbol)
    }

    /// Whether an item is a copy of one of the runtime's.
    pub fn is_linked(&self, symbol: Symbol) -> bool {
        self.linked.values().any(|&copy| copy == symbol)
    }

    /// Whether this item of the runtime can be linked in, which it cannot if the module exports a name that it needs.
    pub(super) fn can_link(&self, name: &str) -> bool {
        let runtime = Runtime::of(self.target, self.split.target);
        let (mut needed, mut next) = (OrderedSet::from_iter([runtime.find(name)]), 0);
        while let Some(&symbol) = needed.get_index(next) {
            needed.extend(runtime.needs(symbol));
            next += 1;
        }
        let own = |&symbol: &Symbol| self.items.get(&self.module.names.find(runtime.name(symbol))?);
        let mut unlinked = needed.iter().filter(|symbol| !self.linked.contains_key(symbol)).filter_map(own);
        unlinked.all(|&own| header(&self.module, own).0 != Linkage::Export)
    }

    /// Whether the host's own code, apart from its kernels, needs a guard against the overflow of its stack.
    pub fn host_may_overflow(&self) -> bool {
        let functions = self.split.host.functions.iter().copied();
        self.side == Side::Host && crate::stack::may_overflow(&self.module, &self.split.graph, functions)
    }

    /// Whether a function was written for the device.
    pub fn is_device_code(&self, id: FuncId) -> bool {
        self.functions.get(&id) == Some(&Side::Device)
    }

    /// Links in an item of the runtime, with all that it needs. A JIT's part only declares those that the JIT supplies.
    pub(super) fn link(&mut self, name: &str) -> Symbol {
        let supplied: &[&str] = match self.split.options.is_part && self.side == Side::Host {
            true if self.split.target.is_host() => &SHARED_RUNTIME,
            true => &SHARED_RUNTIME[..SHARED_BY_ALL_DEVICES],
            false => &[],
        };
        self.link_except(name, supplied)
    }

    /// Gives a JIT's part the function that frees what it has loaded on a GPU.
    pub(super) fn link_unload_hook(&mut self) {
        if self.split.options.is_part && self.linked("irc.cuda.module").is_some() {
            self.link(UNLOAD_KERNELS);
        }
    }

    pub(super) fn link_except(&mut self, name: &str, supplied: &[&str]) -> Symbol {
        let runtime = Runtime::of(self.target, self.split.target);
        let root = runtime.find(name);
        if let Some(&known) = self.linked.get(&root) {
            return known;
        }
        let is_supplied = |symbol: Symbol| supplied.contains(&runtime.name(symbol));
        let (mut pending, mut new) = (vec![root], OrderedMap::default());
        while let Some(symbol) = pending.pop() {
            if !self.linked.contains_key(&symbol) && !new.contains_key(&symbol) {
                match self.claim_name(runtime, symbol) {
                    Ok(name) if is_supplied(symbol) => _ = new.insert(symbol, name),
                    Ok(name) => (new.insert(symbol, name), pending.extend(runtime.needs(symbol))).1,
                    Err(own) => _ = self.linked.insert(symbol, own),
                }
            }
        }
        let mut copier = Copier::new(&runtime.module, &mut self.module);
        copier.swap_structs(&mut self.linked_structs);
        self.linked.iter().for_each(|(&original, &copy)| copier.identify(original, copy));
        let copy = |&symbol: &Symbol| match symbol {
            Symbol::Function(id) if is_supplied(symbol) => Symbol::Function(copier.header(id)),
            Symbol::Function(id) => Symbol::Function(copier.function(id)),
            Symbol::Global(id) => Symbol::Global(copier.global(id)),
            Symbol::Str(_) => symbol,
        };
        let copies: Vec<Symbol> = new.keys().map(copy).collect();
        copier.complete();
        copier.swap_structs(&mut self.linked_structs);
        for ((original, name), copy) in new.into_iter().zip(copies) {
            self.rename(copy, name);
            if let (Symbol::Function(id), true) = (copy, is_supplied(original)) {
                let function = &mut self.module.functions[id];
                (function.name, function.linkage) = (self.module.names.intern(runtime.name(original)), Linkage::Extern);
                function.attributes.weak = false;
            }
            self.linked.insert(original, copy);
        }
        self.linked[&root]
    }

    /// Chooses the name for the copy of a runtime item. Gives `Err` with the module's own item if that can be used
    /// instead.
    fn claim_name(&mut self, runtime: &Runtime, symbol: Symbol) -> Result<Name, Symbol> {
        let (text, linkage) = (runtime.name(symbol), header(&runtime.module, symbol).0);
        let name = self.module.names.intern(text);
        let Some(&own) = self.items.get(&name) else { return Ok(name) };
        let fits = match (own, symbol) {
            (Symbol::Function(own), Symbol::Function(wanted)) => {
                self.module.functions[own].signature == runtime.module.functions[wanted].signature
            }
            _ => false,
        };
        match (linkage, header(&self.module, own)) {
            (Linkage::Internal, _) => return Ok(self.fresh_name(text)),
            (_, (Linkage::Internal, _)) => {
                let fresh = self.fresh_name(text);
                self.rename(own, fresh);
            }
            (Linkage::Extern, (Linkage::Extern, _)) if fits => return Err(own),
            (_, (Linkage::Extern, _)) => {}
            // The module may bring its own allocator.
            _ if text == "irc_alloc" && fits => return Err(own),
            (_, (Linkage::Export, loc)) => {
                self.errors.push(crate::reserved::needed_by_runtime(&self.module, text, loc))
            }
        }
        Ok(name)
    }

    pub(super) fn rename(&mut self, symbol: Symbol, name: Name) {
        match symbol {
            Symbol::Function(id) => self.module.functions[id].name = name,
            Symbol::Global(id) => self.module.globals[id].name = name,
            Symbol::Str(_) => {}
        }
        self.items.insert(name, symbol);
    }

    /// Renames an internal function, so that another item can take its name.
    pub(super) fn vacate(&mut self, id: FuncId, suffix: &str) -> Name {
        let old = self.module.functions[id].name;
        let fresh = self.fresh_name(&format!("{}.{suffix}", &self.module.names[old]));
        self.rename(Symbol::Function(id), fresh);
        old
    }

    /// A copy of the module without its unused items. Promises are removed, since they describe the code before
    /// legalization.
    pub fn snapshot(&self) -> Module {
        let mut module = self.module.clone();
        let in_progress = self.plans.values().flat_map(|plan| &plan.variants).map(|it| Symbol::Function(it.function));
        for root in self.roots.iter().copied().chain(in_progress) {
            match root {
                Symbol::Function(id) => module.functions[id].linkage = Linkage::Export,
                Symbol::Global(id) => module.globals[id].linkage = Linkage::Export,
                Symbol::Str(_) => {}
            }
        }
        module.functions.values_mut().for_each(|function| function.attributes.promises = EffectSet::NONE);
        irc_opt::editing::collect_garbage(&mut module);
        module
    }
}

fn header(module: &Module, symbol: Symbol) -> (Linkage, Loc) {
    match symbol {
        Symbol::Function(id) => (module.functions[id].linkage, module.functions[id].loc),
        Symbol::Global(id) => (module.globals[id].linkage, module.globals[id].loc),
        Symbol::Str(_) => (Linkage::Internal, Loc::NONE),
    }
}
