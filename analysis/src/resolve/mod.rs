//! Resolution: from methods and tables to the instances that the roots reach.

mod census;
mod constants;
mod draft;
mod entry;
mod explore;
mod library;
mod lint;
mod naming;
mod site;

pub use entry::{Bindings, resolve_entry};
pub use explore::{Call, Exploration, Item, ItemId, Reached, explore};
pub use lint::lint_overlays;

use draft::Draft;
use irc_ir::dispatch::{Choice, Found, Layer, Methods};
use irc_ir::{
    Arena, Body, Bound, Callee, Code, Device, Diagnostic, EntityRef, Errors, FuncId, Function, GlobalId, Instance,
    Linkage, Loc, Module, Op, OrderedMap, OrderedSet, Side, SideTables, Symbol, TableId, TableScope, Threads, Type,
    TypeKind, Value,
};
use rustc_hash::FxHashSet;
use site::Site;

const MAX_INSTANCES: usize = 1 << 21;
const MAX_ERRORS: usize = 50;

/// The tables that code is compiled under.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResolveOptions {
    /// The host's table, with or without its `@`. By default it is the base table.
    pub table: Option<String>,
    /// Picks the kernels' table.
    pub device: Device,
}

/// The table in force on each side. `None` is the base table.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Tables {
    /// For host code.
    pub host: Option<TableId>,
    /// For kernels and what they call.
    pub device: Option<TableId>,
}

impl Tables {
    /// Kernels get the table that is declared for their device, or else the one for any device.
    pub fn new(source: &Module, host: Option<TableId>, device: Device) -> Self {
        let declared_for = |scope| source.tables.keys().find(|&table| source.tables[table].scope == Some(scope));
        Self { host, device: declared_for(TableScope::Device(device)).or(declared_for(TableScope::AnyDevice)) }
    }

    fn of(self, side: Side) -> Layer {
        if side == Side::Host { self.host } else { self.device }
    }
}

/// A method with its type arguments, on one side.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct InstanceKey {
    /// The method in the unresolved module.
    pub method: FuncId,
    /// One for each of its type parameters.
    pub type_args: Vec<Type>,
    /// An `extern` counts as the host's, whoever calls it.
    pub side: Side,
}

impl InstanceKey {
    fn new(source: &Module, Choice { method, type_args }: Choice, side: Side) -> Self {
        Self { method, type_args, side: if source.functions[method].is_extern() { Side::Host } else { side } }
    }

    fn choice(&self) -> Choice {
        Choice { method: self.method, type_args: self.type_args.clone() }
    }
}

/// Makes a module of the instances that the roots reach. It has no generics or tables, and each call has its callee.
///
/// Promises are copied as written: [`crate::weaken_promises`] must see the result before anything relies on them.
pub fn resolve(source: &Module, options: &ResolveOptions) -> Result<Module, Errors> {
    resolve_on(source, options, &Threads::one())
}

/// Like [`resolve`], on these threads.
pub fn resolve_on(source: &Module, options: &ResolveOptions, threads: &Threads) -> Result<Module, Errors> {
    let host = host_table(source, options).map_err(|error| vec![error])?;
    let mut resolver = Resolver::new(source, Tables::new(source, host, options.device), FxHashSet::default());
    resolver.roots();
    resolver.finish(threads)
}

/// Resolves under `table`, and reaches each of its `consistent_overlay`s whether or not anything calls it.
pub fn resolve_overlays(source: &Module, table: TableId) -> Result<Module, Errors> {
    let mut resolver = Resolver::new(source, Tables::new(source, Some(table), Device::default()), FxHashSet::default());
    resolver.tentatively(|resolver| {
        resolver.roots();
        Some(())
    });
    let overlays = source.functions.iter().filter(|(_, f)| f.overlay == Some(table) && f.attributes.consistent_overlay);
    for (method, overlay) in overlays {
        for (int, float) in [(Type::I64, Type::F64), (Type::I8, Type::F32), (Type::I32, Type::F64)] {
            let sample = |param: &irc_ir::TypeParam| match param.bound {
                Some(Bound::Float) => float,
                Some(Bound::Length) => resolver.module.types.intern(TypeKind::Length(3)),
                _ => int,
            };
            let choice = Choice { method, type_args: overlay.type_params.iter().map(sample).collect() };
            resolver.tentatively(|resolver| Some(resolver.request(choice, Side::Host, None)));
        }
    }
    resolver.finish(&Threads::one())
}

fn host_table(source: &Module, options: &ResolveOptions) -> Result<Layer, Diagnostic> {
    let Some(wanted) = options.table.as_deref().map(|name| name.strip_prefix('@').unwrap_or(name)) else {
        return Ok(None);
    };
    let names = || source.tables.values().map(|table| &source.names[table.name]);
    names().position(|name| name == wanted).map(|position| Some(TableId::new(position))).ok_or_else(|| {
        let declared = names().collect::<Vec<_>>().join(", ");
        let error = Code::UnknownName.error(None, format!("there is no table @{wanted}")).suggest(wanted, names());
        error.note(if declared.is_empty() {
            "the module declares no table".into()
        } else {
            format!("the tables are: {declared}")
        })
    })
}

struct Resolver<'m> {
    source: &'m Module,
    methods: Methods<'m>,
    tables: Tables,
    /// The instances that another module defines, and that get no body here.
    elsewhere: FxHashSet<InstanceKey>,
    module: Module,
    /// What each function of `module` is an instance of.
    instances: OrderedSet<InstanceKey>,
    /// The call that first asked for each instance.
    requests: Arena<FuncId, Option<(FuncId, Loc)>>,
    pending: Vec<FuncId>,
    drafts: Vec<Draft<'m>>,
    depends_on_side: Arena<GlobalId, bool>,
    /// Each side's copy of a `const` that holds addresses of functions, and how many copies have been filled in.
    copies: OrderedMap<(GlobalId, Side), GlobalId>,
    filled_copies: usize,
    main: Option<FuncId>,
    errors: Vec<Diagnostic>,
}

impl<'m> Resolver<'m> {
    fn new(source: &'m Module, tables: Tables, elsewhere: FxHashSet<InstanceKey>) -> Self {
        let mut resolver = Self {
            source,
            methods: Methods::new(source),
            tables,
            elsewhere,
            module: source.without_items(),
            instances: OrderedSet::default(),
            requests: Arena::default(),
            pending: Vec::new(),
            drafts: Vec::new(),
            depends_on_side: constants::depend_on_side(source),
            copies: OrderedMap::default(),
            filled_copies: 0,
            main: None,
            errors: Vec::new(),
        };
        resolver.module.globals = source.globals.clone();
        resolver.resolve_initializers();
        resolver
    }

    fn finish(mut self, threads: &Threads) -> Result<Module, Errors> {
        self.drain();
        if !self.errors.is_empty() {
            return Err(self.errors.into());
        }
        self.find_shadowed();
        let bodies = threads.map(self.drafts, |it| it.body.values.len(), |it| (it.instance, it.into_body()));
        bodies.into_iter().for_each(|(id, body)| self.module.functions[id].body = body);
        naming::name_instances(&mut self.module, self.main);
        self.module.resolved = true;
        Ok(self.module)
    }

    fn roots(&mut self) {
        for (id, root) in self.source.functions.iter().filter(|(id, _)| self.source.is_root(*id)) {
            let side = if root.kernel || root.device { Side::Device } else { Side::Host };
            if !self.methods.sets.ancestry(self.source).leads_to(self.tables.of(side), root.overlay) {
                continue;
            }
            let Some(instance) = self.in_force(id, side, root.loc) else { continue };
            let function = &mut self.module.functions[instance];
            if function.is_extern() {
                self.errors.push(self.source.error(
                    Code::InvalidIr,
                    root.loc,
                    "a root cannot be overlaid by an `extern`",
                ));
                continue;
            }
            // An overlay that replaces a root is called from outside, so it takes the root's signature and convention.
            (function.signature, function.attributes.abi) = (root.signature.clone(), root.attributes.abi);
            (function.linkage, function.device) = (root.linkage, root.device);
            self.main = self.main.or(self.source.is_main(id).then_some(instance));
        }
    }

    /// The instance that a non-generic method resolves to under the table of `side`.
    fn in_force(&mut self, method: FuncId, side: Side, loc: Loc) -> Option<FuncId> {
        let plain = &self.source.functions[method];
        let callee = Callee { name: plain.name, type_args: Default::default() };
        let args: Vec<Type> = plain.signature.param_types().collect();
        let found = self
            .choose(self.tables.of(side), &callee, &args, Type::UNKNOWN, loc)
            .map_err(|e| self.errors.push(e))
            .ok()?;
        let instance = self.instance_for(found, &args, side);
        self.check_result(instance, plain.result(), loc).map_err(|error| self.errors.push(error)).ok()?;
        Some(instance)
    }

    fn address(&mut self, symbol: Symbol, side: Side, loc: Loc) -> Symbol {
        match symbol {
            Symbol::Function(method) => self.in_force(method, side, loc).map_or(symbol, Symbol::Function),
            Symbol::Global(id) if self.depends_on_side[id] => Symbol::Global(self.copy_for(id, side)),
            _ => symbol,
        }
    }

    fn choose(&self, top: Layer, callee: &Callee, args: &[Type], result: Type, loc: Loc) -> Result<Found, Diagnostic> {
        self.methods.sets.look_up(self.source, &self.module.types, top, callee, args, result).map_err(|failure| {
            let args = self.module.types_text(args.iter().copied());
            self.methods.explain(failure, self.source.sources.place(loc), top, callee.name, &args)
        })
    }

    fn check_result(&self, callee: FuncId, written: Type, loc: Loc) -> Result<(), Diagnostic> {
        let (module, result) = (&self.module, self.module.functions[callee].result());
        if written == result || written == Type::UNKNOWN {
            return Ok(());
        }
        let (name, result, written) = (module.describe(callee), module.type_text(result), module.type_text(written));
        let error =
            module.error(Code::ResultType, loc, format!("{name} returns {result}, but {written} is expected here"));
        let method = self.instances[callee.index()].method;
        let is_own = self.source.functions.get(method).is_some();
        Err(if is_own { self.methods.note_method(error, "the method found is", method) } else { error })
    }

    fn instance_for(&mut self, found: Found, args: &[Type], side: Side) -> FuncId {
        match found {
            Found::Method(choice) => self.request(choice, side, None),
            Found::Library(math) => self.library_instance(math, args[0], side),
        }
    }

    /// The instance for a choice. A new one has only its header until [`Self::finish`].
    fn request(&mut self, choice: Choice, side: Side, caller: Option<(FuncId, Loc)>) -> FuncId {
        let method = &self.source.functions[choice.method];
        let (index, new) = self.instances.insert_full(InstanceKey::new(self.source, choice, side));
        if !new {
            return FuncId::new(index);
        }
        let InstanceKey { type_args, side, .. } = self.instances[index].clone();
        let is_elsewhere = self.elsewhere.contains(&self.instances[index]);
        let mut signature = method.signature.clone();
        for param in signature.params.iter_mut().chain([&mut signature.result]) {
            param.ty = self.module.types.substitute(param.ty, &type_args);
        }
        let instance = Instance {
            method: method.name,
            type_args,
            side,
            overlay: method.overlay.map(|table| self.source.tables[table].name),
            table_depth: self.methods.sets.ancestry(self.source).depth(method.overlay),
            consistent_overlay: method.attributes.consistent_overlay,
            shadows: None,
        };
        let id = self.module.functions.push(Function {
            loc: method.loc,
            linkage: if method.is_extern() || is_elsewhere { Linkage::Extern } else { Linkage::Internal },
            kernel: method.kernel,
            attributes: irc_ir::Attributes {
                consistent_overlay: false,
                // The linker may take another definition.
                opaque: method.attributes.opaque || method.attributes.weak,
                ..method.attributes
            },
            instance,
            ..Function::new(method.name, signature)
        });
        self.requests.push(caller);
        self.pending.extend((!is_elsewhere).then_some(id));
        id
    }

    /// Resolves the bodies of all requested instances. It goes depth first, so that types which grow without end soon
    /// reach the limit on nesting.
    fn drain(&mut self) {
        while let Some(id) = self.next_pending().filter(|_| self.errors.len() < MAX_ERRORS) {
            let (before, were_few) = (self.errors.len(), self.instances.len() < census::COUNT_FROM);
            self.draft(id);
            let excess = match self.instances.len() {
                count if count > MAX_INSTANCES => Some(self.instances[id.index()].method),
                count if count >= census::COUNT_FROM && were_few => self.find_excess(),
                _ => None,
            };
            if let Some(method) = excess {
                let message = format!("too many instances: the limit is {MAX_INSTANCES}");
                self.errors.push(self.source.error(Code::Limit, self.source.functions[method].loc, message));
                self.pending.clear();
            }
            if self.errors.len() > before {
                let errors = self
                    .errors
                    .split_off(before)
                    .into_iter()
                    .map(|error| self.in_context(error, id))
                    .collect::<Vec<_>>();
                self.errors.extend(errors);
                if self.request_chain(id).filter(|&caller| self.is_generic(caller)).count()
                    > irc_ir::MAX_TYPE_DEPTH as usize / 16
                {
                    self.pending.clear();
                }
            }
        }
    }

    fn next_pending(&mut self) -> Option<FuncId> {
        while self.fill_next_copy() {}
        self.pending.pop()
    }

    fn is_generic(&self, id: FuncId) -> bool {
        !self.module.functions[id].instance.type_args.is_empty()
    }

    /// An instance, the one that asked for it, and so on up to a root.
    fn request_chain(&self, id: FuncId) -> impl Iterator<Item = FuncId> {
        std::iter::successors(Some(id), |&id| self.requests[id].map(|(caller, _)| caller))
    }

    fn in_context(&self, mut error: Diagnostic, id: FuncId) -> Diagnostic {
        let module = &self.module;
        let method = |id: FuncId| self.instances[id.index()].method;
        let nesting =
            |id: FuncId| module.functions[id].instance.type_args.iter().map(|&ty| module.types.nesting(ty)).max();
        let mut namesakes = self.request_chain(id).filter(|&other| method(other) == method(id));
        if namesakes.nth(4).is_some_and(|earlier| nesting(earlier) < nesting(id)) {
            let name = module.describe(id);
            let message = format!("the instances of {name} never end: each calls one with a larger type");
            return Code::Limit.error(self.requests[id].and_then(|(_, loc)| module.sources.place(loc)), message);
        }
        for id in self.request_chain(id).take_while(|&id| self.is_generic(id)).take(4) {
            let args = module.types_text(module.functions[id].signature.param_types());
            let place = self.requests[id].and_then(|(_, loc)| module.sources.place(loc));
            let shown = &args[..args.floor_char_boundary(200)];
            error = error.note_at(place, format!("in the instance of {} for {shown}", module.describe(id)));
        }
        error
    }

    fn draft(&mut self, id: FuncId) {
        let InstanceKey { method, type_args, side } = self.instances[id.index()].clone();
        let method = &self.source.functions[method];
        let body = match irc_ir::instantiate(&mut self.module, method, &type_args) {
            Ok(body) => body,
            Err(errors) => return self.errors.extend(errors),
        };
        let (mut resolved, mut late) = (Vec::new(), Vec::new());
        for (value, inst) in body.values.iter() {
            if let Op::Late(_) = inst.op {
                late.push(value);
            } else if inst.op.symbol().is_some() {
                resolved.push((value, (inst.op.map_symbol(|symbol| self.address(symbol, side, method.loc)), inst.ty)));
            }
        }
        for value in late {
            match self.resolve_call(&body, value, id) {
                Ok(call) => resolved.push((value, call)),
                Err(error) => self.errors.push(error),
            }
        }
        self.drafts.push(Draft { instance: id, body, resolved });
    }

    /// The operation and the type that a call or a launch resolves to. Any other instruction keeps its own.
    fn resolve_call(&mut self, body: &Body, value: Value, caller: FuncId) -> Result<(Op, Type), Diagnostic> {
        let (inst, key) = (&body[value], &self.instances[caller.index()]);
        let Some(site) = Site::at(self.source, self.tables, key.method, key.side, body, value) else {
            return Ok((inst.op, inst.ty));
        };
        let args: Vec<Type> = site.args.iter().map(|&arg| body.ty(arg)).collect();
        let (launch, side) = (site.launch, site.side);
        let choice = match self.choose(site.top, site.callee, &args, inst.ty, inst.loc)? {
            Found::Method(choice) => choice,
            Found::Library(math) if launch.is_none() => return self.call_library(inst, args[0], math, side),
            Found::Library(_) => {
                return Err(self.source.error(Code::NoMethod, inst.loc, "the math library has no kernel to launch"));
            }
        };
        if self.source.functions[choice.method].kernel != launch.is_some() {
            let problem =
                if launch.is_some() { "is no kernel, so it cannot be launched" } else { "is a kernel: use `launch`" };
            return Err(self.source.error(
                Code::NoMethod,
                inst.loc,
                format!("{} {problem}", self.methods.signature_text(choice.method)),
            ));
        }
        let target = self.request(choice, side, Some((caller, inst.loc)));
        if let Some(state) = launch {
            return Ok((Op::Launch(target, state), inst.ty));
        }
        self.check_result(target, inst.ty, inst.loc)?;
        Ok((Op::Call(target), self.module.functions[target].result()))
    }

    /// Resolves all that `request` asks for. If that finds an error, everything is rolled back.
    fn tentatively<T>(&mut self, request: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.drain();
        let (count, errors, main) = (self.module.functions.len(), self.errors.len(), self.main);
        let (copies, drafts) = (self.copies.len(), self.drafts.len());
        let result = request(self);
        self.drain();
        if self.errors.len() == errors {
            return result;
        }
        self.module.functions.truncate(count);
        self.forget_copies(copies);
        self.drafts.truncate(drafts);
        self.requests.truncate(count);
        self.instances.truncate(count);
        self.errors.truncate(errors);
        self.pending.clear();
        self.main = main;
        None
    }

    /// A shadowed method is not part of the program, so it is no error if it does not resolve.
    fn find_shadowed(&mut self) {
        let mut next = 0;
        while next < self.module.functions.len() {
            let id = FuncId::new(next);
            next += 1;
            if self.module.functions[id].instance.consistent_overlay {
                self.module.functions[id].instance.shadows = self.tentatively(|resolver| resolver.shadowed_by(id));
            }
        }
    }

    fn shadowed_by(&mut self, id: FuncId) -> Option<FuncId> {
        let (overlay, key) = (&self.module.functions[id], &self.instances[id.index()]);
        let (args, result): (Vec<Type>, _) = (overlay.signature.param_types().collect(), overlay.result());
        let found = self.methods.sets.shadowed(self.source, &self.module.types, &key.choice(), &args)?;
        let shadowed = self.instance_for(found, &args, key.side);
        let other = self.module.functions[shadowed].result();
        (other == result || [other, result].contains(&Type::NEVER)).then_some(shadowed)
    }
}
