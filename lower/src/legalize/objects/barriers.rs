//! Finds where a function must tell the collector that it stores a reference, or lets one out of sight.

use super::access::{Container, Extent, Fit, Guard};
use super::layouts::{has_members, is_all_references, runs_of};
use super::survey::{Duty, FRAME_ALIGN, Survey, bases, untyped_bases};
use crate::legalize::Unit;
use irc_ir::{Arena, Block, Body, ExitKind, FuncId, Inst, Module, Op, OrderedSet, Side, Symbol, Use, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// What is done before an instruction.
#[derive(Clone)]
pub(super) enum Barrier {
    /// The references in the value leave the collector's sight.
    Pin(Value),
    /// The object is pinned unless the guards hold.
    PinUnless(Value, Vec<Guard>),
    /// The value is stored in the object if the guards hold, and otherwise in untyped memory.
    Write { holder: Value, value: Value, guards: Vec<Guard> },
    /// The arguments of an indirect call are pinned, unless the callee is one of the module's own functions.
    Dispatch,
}

pub(super) struct Barriers {
    pub before: FxHashMap<Value, Vec<Barrier>>,
    /// The blocks whose exit lets its operand out of sight.
    pub exits: Vec<Block>,
    /// The stack slots with references that only typed accesses reach, so that a frame can hold them.
    pub slots: OrderedSet<Value>,
    /// What each address is computed from.
    pub bases: Arena<Value, Value>,
}

struct Finder<'f> {
    unit: &'f Unit<'f>,
    module: &'f Module,
    body: &'f Body,
    survey: &'f Survey,
    duty: Duty,
    local: Option<&'f FxHashSet<Value>>,
    /// For each address in an object, the `field` that it starts from.
    origins: FxHashMap<Value, Value>,
    exposed: FxHashSet<Value>,
    found: Barriers,
}

pub(super) fn find(unit: &Unit, survey: &Survey, id: FuncId, side: Side) -> Barriers {
    let (module, body) = (&unit.module, &unit.module.functions[id].body);
    let bases = bases(body);
    let untyped = FxHashSet::from_iter(untyped_bases(module, body, &bases));
    let is_private = |value: &Value| match body[*value].op {
        Op::Alloca(ty, align) if !untyped.contains(value) => {
            align.max(module.types.layout(ty).align) <= FRAME_ALIGN
                && runs_of(&module.types, ty).is_some_and(|runs| !runs.is_empty())
        }
        _ => false,
    };
    let (slots, before) = (body.insts().filter(is_private).collect(), FxHashMap::default());
    let found = Barriers { before, exits: Vec::new(), slots, bases };
    let (duty, local, origins, exposed) =
        (survey.duty(side), survey.local.get(&id), FxHashMap::default(), FxHashSet::default());
    let mut finder = Finder { unit, module, body, survey, duty, local, origins, exposed, found };
    body.insts().for_each(|value| finder.inst(id, value));
    // The host's entries get [wrappers](super::entries) for their results instead.
    let returns_out = side == Side::Device && unit.split.device.address_taken.contains(&id);
    for (block, data) in body.blocks.iter() {
        data.exit.uses().for_each(|value| finder.expose(value));
        let leaves =
            matches!(data.exit.kind, ExitKind::Throw(_)) || (data.exit.kind == ExitKind::Return && returns_out);
        if leaves && data.exit.operand.is_some_and(|value| finder.is_tracked(value)) {
            finder.found.exits.push(block);
        }
    }
    finder.found
}

impl Finder<'_> {
    /// Whether a value may hold a reference to an object in the heap.
    fn is_tracked(&self, value: Value) -> bool {
        self.module.types.holds_reference(self.body.ty(value))
            && !self.body[value].op.is_constant()
            && !self.local.is_some_and(|local| local.contains(&value))
    }

    fn add(&mut self, at: Value, barrier: Barrier) {
        self.found.before.entry(at).or_default().push(barrier);
    }

    fn pin(&mut self, at: Value, value: Value) {
        if self.is_tracked(value) {
            self.add(at, Barrier::Pin(value));
        }
    }

    fn write(&mut self, at: Value, holder: Value, value: Value, guards: Vec<Guard>) {
        if self.duty == Duty::Full && self.is_tracked(value) {
            self.add(at, Barrier::Write { holder, value, guards });
        }
    }

    /// If this is an address in an object, pins the object where the address is taken.
    fn expose(&mut self, address: Value) {
        if let Some(&field) = self.origins.get(&address).filter(|_| self.duty == Duty::Full)
            && self.exposed.insert(field)
        {
            self.pin(field, self.body[field].args[0]);
        }
    }

    /// Whether the address leads into a slot or a global that the collector scans.
    fn is_root(&self, address: Value) -> bool {
        let base = self.found.bases[address];
        self.found.slots.contains(&base)
            || matches!(self.body.as_symbol(base), Some(Symbol::Global(id)) if self.survey.roots.contains(&id))
    }

    fn fit(&self, address: Value, extent: Extent) -> Fit {
        let object = Container { ty: self.body.ty(self.found.bases[address]), is_object: true };
        object.fit(&self.module.types, self.body, address, extent)
    }

    fn inst(&mut self, id: FuncId, value: Value) {
        let (inst, types) = (&self.body[value], &self.module.types);
        if let Some(address) = inst.moved_address() {
            let starts = types.is_reference(self.body.ty(address)) && inst.ty.is_pointer();
            let origin = if starts { Some(value) } else { self.origins.get(&address).copied() };
            return self.origins.extend(origin.map(|origin| (value, origin)));
        }
        for position in 0..inst.args.len() {
            if self.origins.contains_key(&inst.args[position]) {
                self.use_of_address(value, inst, position);
            }
        }
        match inst.op {
            Op::New if self.survey.managed.get(&id).is_some_and(|managed| managed.contains(&value)) => {}
            Op::New if self.duty == Duty::Counts && !self.is_tracked(value) => {}
            Op::SetField(_) => self.write(value, inst.args[0], inst.args[1], Vec::new()),
            Op::Store => self.store(value, inst.args[0], inst.args[1]),
            Op::Call(callee) if self.unit.functions.contains_key(&callee) => {
                let fixed = self.module.functions[callee].signature.params.len();
                inst.args.iter().skip(fixed).for_each(|&arg| self.pin(value, arg));
            }
            Op::Call(callee) if self.module.names[self.module.functions[callee].name] == *"irc_release" => {}
            Op::CallIndirect(_) if self.duty == Duty::Full && self.unit.functions[&id] == Side::Host => {
                if inst.args.iter().any(|&arg| self.is_tracked(arg)) || types.holds_reference(inst.ty) {
                    self.add(value, Barrier::Dispatch);
                }
            }
            // A launch ends before its objects can die, and they hold no references.
            Op::Launch(..) => {}
            op => {
                let hides = |position: usize| match op.row().use_of(position) {
                    Use::Flows => op.math().is_some() && !types.holds_reference(inst.ty),
                    usage => usage.escapes(),
                };
                (0..inst.args.len()).filter(|&position| hides(position)).for_each(|at| self.pin(value, inst.args[at]));
            }
        }
    }

    fn store(&mut self, at: Value, address: Value, value: Value) {
        if !self.is_tracked(value) || self.is_root(address) {
            return;
        }
        match self.origins.contains_key(&address).then(|| self.fit(address, Extent::Value(self.body.ty(value)))) {
            Some(Fit::Typed(guards)) => self.write(at, self.found.bases[address], value, guards),
            _ => self.pin(at, value),
        }
    }

    /// Looks at an operand that is an address in an object.
    fn use_of_address(&mut self, value: Value, inst: &Inst, position: usize) {
        let (address, types) = (inst.args[position], &self.module.types);
        let object = self.found.bases[address];
        let usage = inst.op.row().use_of(position);
        let is_kept = match inst.op {
            Op::Call(callee) if self.unit.functions.contains_key(&callee) => {
                let summary = &self.unit.split.proved[callee];
                (summary.captures | summary.returns).has_argument(position)
            }
            _ => usage.escapes(),
        };
        if is_kept {
            return self.expose(address);
        }
        let may_hide = usage.reads() && inst.op != Op::Print && has_members(types, self.body.ty(object));
        if !may_hide || self.duty != Duty::Full || (inst.op == Op::Load && is_all_references(types, inst.ty)) {
            return;
        }
        let fit = match inst.op {
            Op::Load | Op::MaskedLoad | Op::Atomic(_) | Op::AtomicLoad(..) => self.fit(address, Extent::Value(inst.ty)),
            Op::Memcpy | Op::Memmove | Op::ToDevice => self.fit(address, Extent::Bytes(inst.args[2])),
            _ => Fit::Unknown,
        };
        match fit {
            Fit::Typed(guards) | Fit::Plain(guards) if guards.is_empty() => {}
            Fit::Typed(guards) | Fit::Plain(guards) => self.add(value, Barrier::PinUnless(object, guards)),
            Fit::Unknown => self.expose(address),
        }
    }
}
