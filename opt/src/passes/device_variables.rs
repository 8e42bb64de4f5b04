//! Optimization of device variables.
//!
//! A device variable that never changes becomes a `const`, and the writes to one that is never read are removed. The
//! analysis is an interprocedural SCCP: a variable is taken to keep its initial value until reachable code shows
//! otherwise. Constants flow through calls, launches and copies, so a cycle through both host and device does not hide
//! one.
//!
//! ```text
//! device global @debug: i64 = 0
//! kernel:  %on = load @debug        =>   %on is 0, and the code that it guards is removed
//! ```

use crate::host_device::Decision;
use crate::protocol::{Context, FunctionUnit, ModuleUnit};
use crate::queries::{Addresses, GlobalUsage, addresses};
use irc_analysis::{Aliasing, Overlap};
use irc_ir::{
    Arena, Block, Body, Constant, FuncId, GlobalId, Inst, Linkage, Math, Module, Op, OrderedMap, Ordering, Side,
    SideTables, Storage, Symbol, Type, Value,
};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Lattice {
    Unreached,
    Bits(u64),
    Varies,
}

/// What is known so far of one function.
struct FunctionState<'a> {
    body: &'a Body,
    aliasing: Aliasing<'a>,
    addresses: Addresses,
    uses: Arena<Value, u32>,
    facts: Arena<Value, Lattice>,
    reached: Arena<Block, bool>,
}

struct Solver<'a> {
    context: &'a Context,
    states: OrderedMap<FuncId, FunctionState<'a>>,
    usages: Arena<GlobalId, GlobalUsage>,
    has_learned: bool,
}

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let module = &unit.module;
    let is_unanalysable = |g: &irc_ir::Global| {
        g.linkage != Linkage::Internal || g.storage != Storage::Device || g.constant || !g.init.addresses().is_empty()
    };
    if module.globals.values().all(is_unanalysable) {
        return false;
    }
    let unused = GlobalUsage::default();
    let mut usages: Arena<GlobalId, GlobalUsage> =
        module.globals.values().map(|g| if is_unanalysable(g) { GlobalUsage::ANY } else { unused }).collect();
    for (_, address) in module.globals.values().flat_map(|global| global.init.addresses()) {
        if let Symbol::Global(id) = address.symbol {
            usages[id] = GlobalUsage::ANY;
        }
    }
    let live = unit.live_functions();
    let Some(usages) = Solver::new(unit, &live, usages).solve() else { return false };
    let changed = live.into_iter().fold(false, |changed, id| rewrite(unit, id, &usages) | changed);
    let constants = Vec::from_iter(usages.keys().filter(|&id| usages[id] == GlobalUsage::READ));
    // Each side has its own copy of a `const`.
    unit.make_constant(&constants, |global| global.storage = Storage::Host);
    changed
}

fn is_write_only_atomic(inst: &Inst, uses: u32) -> bool {
    uses == 0 && matches!(inst.op, Op::Atomic(atomic) if atomic.ordering == Ordering::Relaxed)
}

/// Makes a download of a variable that never changes a copy of its initial value, or a store if that is one number.
fn copy_on_host(module: &Module, body: &mut Body, found: &Addresses, copy: Value) {
    let [target, source, size] = body[copy].args[..] else { return };
    let number = || {
        let ((id, offset), size) = (found[source]?, body.as_bits(size).filter(|&size| size <= 8)?);
        let (global, ty) = (&module.globals[id], Type::int(8 * size as u32)?);
        let offset = offset.filter(|offset| offset.saturating_add(size) <= module.types.size(global.ty))?;
        let Constant::Bits(bits) = global.init.scalar(offset, size)? else { return None };
        matches!(body[target].op, Op::Alloca(slot, _) if slot == ty).then_some((ty, bits))
    };
    match number() {
        Some((ty, bits)) => {
            body[copy] = Inst::new(Op::Store, Type::VOID, &[target, body.constant(ty, bits)], body[copy].loc)
        }
        None => body[copy].op = Op::Memcpy,
    }
}

/// Removes a function's writes to variables that never change or are never read. Returns whether the function may now
/// simplify.
fn rewrite(unit: &mut ModuleUnit, id: FuncId, usages: &Arena<GlobalId, GlobalUsage>) -> bool {
    let body = &unit.module.functions[id].body;
    let mut is_affected = false;
    body.for_each_symbol(|symbol| {
        is_affected |= matches!(symbol, Symbol::Global(global) if usages[global] != GlobalUsage::ANY)
    });
    if !is_affected {
        return false;
    }
    let (found, uses) = (addresses(&unit.module, body), body.use_counts());
    let usage = |address: Value| found[address].map_or(GlobalUsage::ANY, |(global, _)| usages[global]);
    let (mut dead, mut constant) = (Vec::new(), Vec::new());
    for (value, inst) in body.insts().map(|value| (value, &body[value])) {
        let is_write = matches!(inst.op, Op::Store | Op::ToDevice) || is_write_only_atomic(inst, uses[value]);
        dead.extend((is_write && usage(inst.args[0]) != GlobalUsage::ANY).then_some(value));
        constant.extend((inst.op == Op::ToHost && usage(inst.args[1]) == GlobalUsage::READ).then_some(value));
    }
    for &value in dead.iter().chain(&constant) {
        let reason = "the device variable never changes, or is never read";
        unit.announce(id, Decision::removed(value, reason));
    }
    unit.edit_with(id, |FunctionUnit { cx, body, .. }| {
        constant.iter().for_each(|&copy| copy_on_host(&cx.module, body, &found, copy));
        body.retain_insts(|value| !dead.contains(&value));
    });
    !dead.is_empty()
        || !constant.is_empty()
        || found.values().flatten().any(|&(global, _)| usages[global] == GlobalUsage::READ)
}

impl<'a> Solver<'a> {
    fn new(context: &'a Context, live: &[FuncId], usages: Arena<GlobalId, GlobalUsage>) -> Self {
        let module = &context.module;
        let address_taken = irc_analysis::CallGraph::new(module).address_taken;
        let state = |&id: &FuncId| {
            let body = &module.functions[id].body;
            let is_entry = module.is_root(id) || address_taken[id];
            let start = |inst: &Inst| match inst.op {
                Op::Const(bits) => Lattice::Bits(bits.get()),
                Op::Address(_) => Lattice::Varies,
                _ => Lattice::Unreached,
            };
            let mut state = FunctionState {
                body,
                aliasing: Aliasing::new(module, id, body, &context.analyses(id).cfg(body).order, &context.summaries),
                addresses: addresses(module, body),
                uses: body.use_counts(),
                facts: body.values.values().map(start).collect(),
                reached: body.blocks.table(false),
            };
            state.reached[Block::ENTRY] = is_entry;
            body.params().iter().filter(|_| is_entry).for_each(|&param| state.facts[param] = Lattice::Varies);
            (id, state)
        };
        Self { context, states: live.iter().map(state).collect(), usages, has_learned: false }
    }

    fn solve(mut self) -> Option<Arena<GlobalId, GlobalUsage>> {
        const MOST_SWEEPS: usize = 100;
        let functions: Vec<FuncId> = self.states.keys().copied().collect();
        for _ in 0..MOST_SWEEPS {
            for &id in &functions {
                self.states[&id].body.blocks.keys().for_each(|block| self.visit(id, block));
            }
            if !std::mem::take(&mut self.has_learned) {
                return Some(self.usages);
            }
        }
        None
    }

    fn learn(&mut self, id: FuncId, value: Value, fact: Lattice) {
        let known = &mut self.states[&id].facts[value];
        if fact != Lattice::Unreached && fact != *known && *known != Lattice::Varies {
            *known = if *known == Lattice::Unreached { fact } else { Lattice::Varies };
            self.has_learned = true;
        }
    }

    /// Passes values of one function to a block of the same or another.
    fn enter(&mut self, from: FuncId, args: &[Value], id: FuncId, block: Block) {
        let Some(state) = self.states.get_mut(&id) else { return };
        self.has_learned |= !std::mem::replace(&mut state.reached[block], true);
        let body = state.body;
        for (&param, &arg) in body[block].params.iter().zip(args) {
            self.learn(id, param, self.states[&from].facts[arg]);
        }
    }

    fn note(&mut self, global: GlobalId, usage: GlobalUsage) {
        let old = self.usages[global];
        self.usages[global] = old.union(usage);
        self.has_learned |= self.usages[global] != old;
    }

    fn visit(&mut self, id: FuncId, block: Block) {
        let body = self.states[&id].body;
        if !self.states[&id].reached[block] {
            return;
        }
        for (position, &value) in body[block].insts.iter().enumerate() {
            let (inst, before) = (&body[value], &body[block].insts[..position]);
            for (at, &arg) in inst.args.iter().enumerate() {
                if let Some((global, _)) = self.states[&id].addresses[arg] {
                    self.note(global, self.usage(id, value, at, before));
                }
            }
            match inst.op {
                Op::Call(callee) => self.enter(id, &inst.args, callee, Block::ENTRY),
                Op::Launch(kernel, state) => {
                    self.enter(id, &inst.args[Op::LAUNCH_SIZES + usize::from(state)..], kernel, Block::ENTRY)
                }
                _ => {}
            }
            self.learn(id, value, self.evaluate(&self.states[&id], inst, before));
        }
        let exit = &body[block].exit;
        for used in exit.uses() {
            self.states[&id].addresses[used].into_iter().for_each(|(global, _)| self.note(global, GlobalUsage::ANY));
        }
        for (position, edge) in exit.edges.iter().enumerate() {
            let is_taken = exit.operand.is_none_or(|on| match self.states[&id].facts[on] {
                Lattice::Bits(bits) => exit.taken(body.ty(on), bits) == position,
                fact => fact == Lattice::Varies,
            });
            if is_taken {
                self.enter(id, &edge.args, id, edge.target);
            }
        }
    }

    /// What an instruction does to the variable that one of its operands leads into.
    fn usage(&self, id: FuncId, value: Value, position: usize, before: &[Value]) -> GlobalUsage {
        let (state, module) = (&self.states[&id], &self.context.module);
        let (body, inst) = (state.body, &state.body[value]);
        let writing = |size: Option<u64>, fact: Lattice| {
            let initial = size.map_or(Lattice::Varies, |size| self.initial(state, inst.args[0], size));
            GlobalUsage {
                read: false,
                changed: fact == Lattice::Varies || (fact != Lattice::Unreached && fact != initial),
            }
        };
        match (inst.op, position, module.functions[id].instance.side) {
            _ if inst.is_volatile() => GlobalUsage::ANY,
            (Op::Offset(_) | Op::Field(..), 0, _) => GlobalUsage::default(),
            (Op::Load, 0, Side::Device) | (Op::ToHost, 1, _) => GlobalUsage::READ,
            (Op::Store, 0, Side::Device) => {
                writing(Some(module.types.size(body.ty(inst.args[1]))), state.facts[inst.args[1]])
            }
            (Op::ToDevice, 0, _) => {
                let size = body.as_bits(inst.args[2]);
                writing(size, size.map_or(Lattice::Varies, |size| self.contents(state, inst.args[1], size, before)))
            }
            (_, 0, Side::Device) if is_write_only_atomic(inst, state.uses[value]) => GlobalUsage::CHANGED,
            _ => GlobalUsage::ANY,
        }
    }

    /// What is at an address, if that lies in a variable that has not been seen to change.
    fn initial(&self, state: &FunctionState, address: Value, size: u64) -> Lattice {
        let module = &self.context.module;
        let Some((id, Some(offset))) = state.addresses[address] else { return Lattice::Varies };
        let is_inside = size <= 8 && offset.saturating_add(size) <= module.types.size(module.globals[id].ty);
        match (is_inside && !self.usages[id].changed).then(|| module.globals[id].init.scalar(offset, size)).flatten() {
            Some(Constant::Bits(bits)) => Lattice::Bits(bits),
            _ => Lattice::Varies,
        }
    }

    /// What the instructions `before` have left at an address of the host.
    fn contents(&self, state: &FunctionState, address: Value, size: u64, before: &[Value]) -> Lattice {
        const MOST_STEPS: usize = 64;
        let (body, aliasing) = (state.body, &state.aliasing);
        let location = aliasing.locate(body, address, Some(size.min(8)));
        for &earlier in before.iter().rev().take(MOST_STEPS).filter(|_| size <= 8) {
            let inst = &body[earlier];
            match aliasing.access(body, earlier) {
                Some(access) => match access.stored {
                    Some(stored) if access.location == location => return state.facts[stored],
                    Some(_) if aliasing.overlap(body, &access.location, &location) != Overlap::None => break,
                    _ => {}
                },
                None if inst.op == Op::ToHost && aliasing.span(body, inst, 0) == location => {
                    return self.initial(state, inst.args[1], size);
                }
                None if aliasing.may_write(body, earlier, &location) => break,
                None => {}
            }
        }
        Lattice::Varies
    }

    fn evaluate(&self, state: &FunctionState, inst: &Inst, before: &[Value]) -> Lattice {
        let fact = |at: usize| state.facts[inst.args[at]];
        match inst.op {
            _ if inst.is_volatile() || !inst.ty.is_int_or_bool() => Lattice::Varies,
            Op::Load => {
                let size = self.context.module.types.size(inst.ty);
                let found = match state.addresses[inst.args[0]] {
                    Some((id, _)) if self.context.module.globals[id].storage == Storage::Device => {
                        self.initial(state, inst.args[0], size)
                    }
                    _ => self.contents(state, inst.args[0], size, before),
                };
                if matches!(found, Lattice::Bits(2..)) && inst.ty == Type::BOOL { Lattice::Varies } else { found }
            }
            Op::Math(Math::Select) if let Lattice::Bits(bits) = fact(0) => fact(if bits != 0 { 1 } else { 2 }),
            Op::Math(Math::And | Math::Mul) if fact(0) == Lattice::Bits(0) || fact(1) == Lattice::Bits(0) => {
                Lattice::Bits(0)
            }
            Op::Math(math) => {
                let mut args = [0; 3];
                for (at, bits) in args.iter_mut().enumerate().take(inst.args.len()) {
                    let Lattice::Bits(known) = fact(at) else { return fact(at) };
                    *bits = known;
                }
                math.apply(state.body.ty(inst.args[0]), inst.ty, args).map_or(Lattice::Varies, Lattice::Bits)
            }
            _ => Lattice::Varies,
        }
    }
}
