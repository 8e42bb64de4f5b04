//! What is decided about the objects of a whole module before any function changes.

use super::access::{Container, Extent, Fit};
use super::layouts::{can_describe, has_members, is_all_references, runs_of};
use crate::Collection;
use crate::legalize::Unit;
use irc_analysis::local_objects;
use irc_ir::{
    Arena, Body, Flags, FuncId, GlobalId, Linkage, Module, Op, OrderedSet, Side, SideTables, Storage, Symbol, Use,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most that a stack slot may be aligned to if it is to move into a frame.
pub(super) const FRAME_ALIGN: u32 = 16;

/// How much one side's code does for the collector.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Duty {
    None,
    /// It allocates nothing, so every object that it sees is pinned. It only counts those that it gives away.
    Counts,
    /// It reports each store of a reference, and on the host it keeps frames.
    Full,
}

pub(super) struct Survey {
    /// The `new`s that need no allocator.
    pub local: FxHashMap<FuncId, FxHashSet<Value>>,
    /// The `new`s that the collector manages.
    pub managed: FxHashMap<FuncId, FxHashSet<Value>>,
    host: Duty,
    device: Duty,
    /// The host's functions during which there may be a collection.
    collecting: OrderedSet<FuncId>,
    /// The globals that are roots.
    pub roots: OrderedSet<GlobalId>,
}

impl Survey {
    pub fn new(unit: &Unit) -> Self {
        let (module, options) = (unit.split.module, unit.split.options);
        let is_exported = |&id: &FuncId| module.functions[id].linkage == Linkage::Export && !module.is_main(id);
        // Other code can call into a program only through the addresses that it is given.
        let is_program = module.main().is_some() && !options.common_data && !unit.functions.keys().any(is_exported);
        let find_local =
            |id: FuncId| (id, FxHashSet::from_iter(local_objects(&unit.module.functions[id].body, &unit.split.proved)));
        let mut survey = Self {
            local: unit.functions_with(|_, inst| inst.op == Op::New).into_iter().map(find_local).collect(),
            managed: FxHashMap::default(),
            host: Duty::None,
            device: Duty::None,
            collecting: OrderedSet::default(),
            roots: OrderedSet::default(),
        };
        let has_references = |&id: &FuncId| {
            unit.module.functions[id].body.values.values().any(|inst| unit.module.types.holds_reference(inst.ty))
        };
        // The runtime cannot be linked if the module brings its own `irc_alloc`, or its own C library.
        if unit.side == Side::Device || !unit.functions.keys().any(has_references) || !unit.can_link("irc.new") {
            return survey;
        }
        let has_hooks = options.collection == Collection::Hooks;
        if survey.manage(unit, Side::Host, has_hooks) {
            survey.host = Duty::Full;
            survey.find_collecting(unit);
            if is_program {
                survey.find_roots(unit);
            }
        } else if !is_program || unit.split.host.functions.iter().any(|&id| passes_references_out(module, id)) {
            survey.host = Duty::Counts;
        }
        if !has_hooks && survey.manage(unit, Side::Device, false) {
            survey.device = Duty::Full;
        }
        survey
    }

    pub fn duty(&self, side: Side) -> Duty {
        if side == Side::Host { self.host } else { self.device }
    }

    /// Chooses the objects of one side that the collector manages. Gives false if it has no work there.
    fn manage(&mut self, unit: &Unit, side: Side, is_forced: bool) -> bool {
        let (module, types) = (&unit.module, &unit.module.types);
        let news = |id: FuncId| {
            let body = &module.functions[id].body;
            let is_new = move |&value: &Value| body[value].op == Op::New && can_describe(types, body.ty(value));
            body.insts().filter(is_new).map(move |value| (id, value, body.ty(value)))
        };
        let news = Vec::from_iter(unit.functions_on(side).into_iter().flat_map(news));
        if !is_forced && news.iter().all(|(id, value, _)| self.local[id].contains(value)) {
            return false;
        }
        for (id, value, ty) in news {
            // The collector cannot look inside an object on the stack.
            if !self.local[&id].contains(&value) || has_members(types, ty) {
                self.managed.entry(id).or_default().insert(value);
                self.local.entry(id).or_default().remove(&value);
            }
        }
        true
    }

    /// Whether there may be a collection during this instruction. Code in other modules may cause one too.
    pub fn is_safepoint(&self, unit: &Unit, id: FuncId, body: &Body, value: Value) -> bool {
        match body[value].op {
            Op::New => self.managed.get(&id).is_some_and(|managed| managed.contains(&value)),
            Op::Call(callee) => self.collecting.contains(&callee) || !unit.functions.contains_key(&callee),
            op => op.calls_indirectly(),
        }
    }

    fn find_collecting(&mut self, unit: &Unit) {
        let has_safepoint = |&id: &FuncId| {
            let body = &unit.module.functions[id].body;
            body.insts().any(|value| self.is_safepoint(unit, id, body, value))
        };
        self.collecting = unit.functions_on(Side::Host).into_iter().filter(has_safepoint).collect();
        let mut next = 0;
        while let Some(&id) = self.collecting.get_index(next) {
            self.collecting.extend(&unit.split.graph.callers[id]);
            next += 1;
        }
    }

    /// A global can be a root only if one thread runs all the code that sees it.
    fn find_roots(&mut self, unit: &Unit) {
        let (module, host) = (&unit.module, &unit.split.host);
        let calls_out = host.functions.iter().any(|&id| module.functions[id].is_extern());
        if calls_out && !host.address_taken.is_empty() {
            return;
        }
        let is_candidate = |&id: &GlobalId| {
            let global = &module.globals[id];
            (global.linkage, global.storage, global.constant) == (Linkage::Internal, Storage::Host, false)
                && runs_of(&module.types, global.ty).is_some_and(|runs| !runs.is_empty())
        };
        let mut refused = FxHashSet::default();
        refused.extend(module.globals.values().flat_map(|it| it.init.addresses()).map(|(_, to)| to.symbol));
        for id in unit.functions_on(Side::Host) {
            let body = &module.functions[id].body;
            refused.extend(untyped_bases(module, body, &bases(body)).into_iter().filter_map(|it| body.as_symbol(it)));
        }
        self.roots.extend(
            host.globals.iter().copied().filter(is_candidate).filter(|&id| !refused.contains(&Symbol::Global(id))),
        );
    }
}

fn passes_references_out(module: &Module, id: FuncId) -> bool {
    let function = &module.functions[id];
    function.is_extern() && function.signature.param_types().any(|ty| module.types.holds_reference(ty))
}

/// For each value, the one that it is computed from by offsets alone.
pub(super) fn bases(body: &Body) -> Arena<Value, Value> {
    let mut bases: Arena<Value, Value> = body.values.keys().collect();
    for value in body.insts() {
        if let Some(address) = body[value].moved_address().filter(|_| body.ty(value).is_pointer()) {
            bases[value] = bases[address];
        }
    }
    bases
}

/// The stack slots and globals that the function uses otherwise than by loads and stores of their own types.
pub(super) fn untyped_bases(module: &Module, body: &Body, bases: &Arena<Value, Value>) -> Vec<Value> {
    let (types, mut is_untyped) = (&module.types, body.values.table(false));
    for inst in body.insts().map(|value| &body[value]) {
        for (position, &arg) in inst.args.iter().enumerate() {
            let Some(container) = Container::of(module, body, bases[arg]) else { continue };
            if container.is_object || !types.holds_reference(container.ty) {
                continue;
            }
            let accessed = match (inst.op, position) {
                _ if inst.moved_address().is_some() || inst.op.row().use_of(position) == Use::Data => continue,
                (Op::Load, _) => Some(inst.ty),
                (Op::Store, 0) => Some(body.ty(inst.args[1])),
                _ => None,
            };
            let is_typed = |ty| match container.fit(types, body, arg, Extent::Value(ty)) {
                Fit::Typed(guards) => guards.is_empty() || is_all_references(types, container.ty),
                Fit::Plain(guards) => guards.is_empty() && !types.holds_reference(ty),
                Fit::Unknown => false,
            };
            is_untyped[bases[arg]] |= inst.flags.contains(Flags::UNALIGNED) || !accessed.is_some_and(is_typed);
        }
    }
    body.blocks.values().flat_map(|block| block.exit.uses()).for_each(|value| is_untyped[bases[value]] = true);
    body.values.keys().filter(|&value| is_untyped[value]).collect()
}
