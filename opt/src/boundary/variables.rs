//! Device variables that never change or are never read.
//!
//! Each is taken to keep its initial value until code that can be reached shows otherwise. Constants flow through
//! calls, launches and copies meanwhile, so a cycle through both sides does not hide one.

use super::remarks::Decision;
use crate::Pass;
use crate::context::Context;
use crate::module::{Addresses, addresses, live_functions};
use crate::passes::tidy::tidy;
use irc_analysis::{Aliasing, Overlap};
use irc_ir::{
    Arena, Block, Body, Cfg, Constant, FuncId, GlobalId, Inst, Linkage, Math, Module, Op, OrderedMap, Ordering, Side,
    Storage, Symbol, Type, Value,
};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Fact {
    Unreached,
    Bits(u64),
    Varies,
}

#[derive(Clone, Copy, PartialEq)]
struct Usage {
    read: bool,
    changed: bool,
}

const ANY: Usage = Usage { read: true, changed: true };
const READ: Usage = Usage { read: true, changed: false };

/// What is known so far of one function.
struct Frame<'a> {
    body: &'a Body,
    aliasing: Aliasing<'a>,
    addresses: Addresses,
    uses: Arena<Value, u32>,
    facts: Arena<Value, Fact>,
    reached: Arena<Block, bool>,
}

struct Solver<'a> {
    context: &'a Context,
    frames: OrderedMap<FuncId, Frame<'a>>,
    usages: Arena<GlobalId, Usage>,
    has_learned: bool,
}

pub(crate) fn simplify_variables(context: &mut Context) -> bool {
    let module = &context.module;
    let is_open = |g: &irc_ir::Global| {
        g.linkage != Linkage::Internal || g.storage != Storage::Device || g.constant || !g.init.addresses().is_empty()
    };
    if module.globals.values().all(is_open) {
        return false;
    }
    let unused = Usage { read: false, changed: false };
    let mut usages: Arena<GlobalId, Usage> =
        module.globals.values().map(|g| if is_open(g) { ANY } else { unused }).collect();
    for (_, address) in module.globals.values().flat_map(|global| global.init.addresses()) {
        if let Symbol::Global(id) = address.symbol {
            usages[id] = ANY;
        }
    }
    let live = live_functions(module);
    let Some(usages) = Solver::new(context, &live, usages).solve() else { return false };
    let changed = live.into_iter().fold(false, |changed, id| rewrite(context, id, &usages) | changed);
    for (id, _) in usages.iter().filter(|(_, usage)| **usage == READ) {
        // Each side has its own copy of a `const`.
        let global = &mut context.module.globals[id];
        (global.constant, global.storage) = (true, Storage::Host);
    }
    context.evaluations.forget_reads();
    changed
}

fn is_blind_atomic(inst: &Inst, uses: u32) -> bool {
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

/// Drops a function's writes to settled variables. Returns whether it names one.
fn rewrite(context: &mut Context, id: FuncId, usages: &Arena<GlobalId, Usage>) -> bool {
    let body = &context.module.functions[id].body;
    let mut is_affected = false;
    body.for_each_symbol(|symbol| is_affected |= matches!(symbol, Symbol::Global(global) if usages[global] != ANY));
    if !is_affected {
        return false;
    }
    let (found, uses) = (addresses(&context.module, body), body.use_counts());
    let usage = |address: Value| found[address].map_or(ANY, |(global, _)| usages[global]);
    let (mut idle, mut constant) = (Vec::new(), Vec::new());
    for (value, inst) in body.insts().map(|value| (value, &body[value])) {
        let is_write = matches!(inst.op, Op::Store | Op::ToDevice) || is_blind_atomic(inst, uses[value]);
        idle.extend((is_write && usage(inst.args[0]) != ANY).then_some(value));
        constant.extend((inst.op == Op::ToHost && usage(inst.args[1]) == READ).then_some(value));
    }
    for &value in idle.iter().chain(&constant) {
        let reason = "the device variable never changes, or is never read";
        context.announce(Pass::DeviceVariables, id, Decision::removed(value, reason));
    }
    context.with_body(id, |work, body| {
        constant.iter().for_each(|&copy| copy_on_host(&work.module, body, &found, copy));
        body.retain_insts(|value| !idle.contains(&value));
        tidy(work, body);
    });
    context.stale[id] = true;
    !idle.is_empty() || !constant.is_empty() || found.values().flatten().any(|&(global, _)| usages[global] == READ)
}

impl<'a> Solver<'a> {
    fn new(context: &'a Context, live: &[FuncId], usages: Arena<GlobalId, Usage>) -> Self {
        let module = &context.module;
        let address_taken = irc_analysis::CallGraph::new(module).address_taken;
        let frame = |&id: &FuncId| {
            let body = &module.functions[id].body;
            let is_entry = module.is_root(id) || address_taken[id];
            let start = |inst: &Inst| match inst.op {
                Op::Const(bits) => Fact::Bits(bits.get()),
                Op::Address(_) => Fact::Varies,
                _ => Fact::Unreached,
            };
            let mut frame = Frame {
                body,
                aliasing: Aliasing::new(module, id, body, &Cfg::reverse_postorder(body), &context.summaries),
                addresses: addresses(module, body),
                uses: body.use_counts(),
                facts: body.values.values().map(start).collect(),
                reached: body.blocks.table(false),
            };
            frame.reached[Block::ENTRY] = is_entry;
            body.params().iter().filter(|_| is_entry).for_each(|&param| frame.facts[param] = Fact::Varies);
            (id, frame)
        };
        Self { context, frames: live.iter().map(frame).collect(), usages, has_learned: false }
    }

    fn solve(mut self) -> Option<Arena<GlobalId, Usage>> {
        const MOST_SWEEPS: usize = 100;
        let functions: Vec<FuncId> = self.frames.keys().copied().collect();
        for _ in 0..MOST_SWEEPS {
            for &id in &functions {
                self.frames[&id].body.blocks.keys().for_each(|block| self.visit(id, block));
            }
            if !std::mem::take(&mut self.has_learned) {
                return Some(self.usages);
            }
        }
        None
    }

    fn learn(&mut self, id: FuncId, value: Value, fact: Fact) {
        let known = &mut self.frames[&id].facts[value];
        if fact != Fact::Unreached && fact != *known && *known != Fact::Varies {
            *known = if *known == Fact::Unreached { fact } else { Fact::Varies };
            self.has_learned = true;
        }
    }

    /// Passes values of one function to a block of the same or another.
    fn enter(&mut self, from: FuncId, args: &[Value], id: FuncId, block: Block) {
        let Some(frame) = self.frames.get_mut(&id) else { return };
        self.has_learned |= !std::mem::replace(&mut frame.reached[block], true);
        let body = frame.body;
        for (&param, &arg) in body[block].params.iter().zip(args) {
            self.learn(id, param, self.frames[&from].facts[arg]);
        }
    }

    fn note(&mut self, global: GlobalId, usage: Usage) {
        let old = self.usages[global];
        self.usages[global] = Usage { read: old.read | usage.read, changed: old.changed | usage.changed };
        self.has_learned |= self.usages[global] != old;
    }

    fn visit(&mut self, id: FuncId, block: Block) {
        let body = self.frames[&id].body;
        if !self.frames[&id].reached[block] {
            return;
        }
        for (position, &value) in body[block].insts.iter().enumerate() {
            let (inst, before) = (&body[value], &body[block].insts[..position]);
            for (at, &arg) in inst.args.iter().enumerate() {
                if let Some((global, _)) = self.frames[&id].addresses[arg] {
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
            self.learn(id, value, self.evaluate(&self.frames[&id], inst, before));
        }
        let exit = &body[block].exit;
        for used in exit.uses() {
            self.frames[&id].addresses[used].into_iter().for_each(|(global, _)| self.note(global, ANY));
        }
        for (position, edge) in exit.edges.iter().enumerate() {
            let is_taken = exit.operand.is_none_or(|on| match self.frames[&id].facts[on] {
                Fact::Bits(bits) => exit.taken(body.ty(on), bits) == position,
                fact => fact == Fact::Varies,
            });
            if is_taken {
                self.enter(id, &edge.args, id, edge.target);
            }
        }
    }

    /// What an instruction does to the variable that one of its operands leads into.
    fn usage(&self, id: FuncId, value: Value, position: usize, before: &[Value]) -> Usage {
        let (frame, module) = (&self.frames[&id], &self.context.module);
        let (body, inst) = (frame.body, &frame.body[value]);
        let writing = |size: Option<u64>, fact: Fact| {
            let initial = size.map_or(Fact::Varies, |size| self.initial(frame, inst.args[0], size));
            Usage { read: false, changed: fact == Fact::Varies || (fact != Fact::Unreached && fact != initial) }
        };
        match (inst.op, position, module.functions[id].instance.side) {
            _ if inst.is_volatile() => ANY,
            (Op::Offset(_) | Op::Field(..), 0, _) => Usage { read: false, changed: false },
            (Op::Load, 0, Side::Device) | (Op::ToHost, 1, _) => READ,
            (Op::Store, 0, Side::Device) => {
                writing(Some(module.types.size(body.ty(inst.args[1]))), frame.facts[inst.args[1]])
            }
            (Op::ToDevice, 0, _) => {
                let size = body.as_bits(inst.args[2]);
                writing(size, size.map_or(Fact::Varies, |size| self.contents(frame, inst.args[1], size, before)))
            }
            (_, 0, Side::Device) if is_blind_atomic(inst, frame.uses[value]) => Usage { read: false, changed: true },
            _ => ANY,
        }
    }

    /// What is at an address, if that lies in a variable that has not been seen to change.
    fn initial(&self, frame: &Frame, address: Value, size: u64) -> Fact {
        let module = &self.context.module;
        let Some((id, Some(offset))) = frame.addresses[address] else { return Fact::Varies };
        let is_inside = size <= 8 && offset.saturating_add(size) <= module.types.size(module.globals[id].ty);
        match (is_inside && !self.usages[id].changed).then(|| module.globals[id].init.scalar(offset, size)).flatten() {
            Some(Constant::Bits(bits)) => Fact::Bits(bits),
            _ => Fact::Varies,
        }
    }

    /// What the instructions `before` have left at an address of the host.
    fn contents(&self, frame: &Frame, address: Value, size: u64, before: &[Value]) -> Fact {
        const MOST_STEPS: usize = 64;
        let (body, aliasing) = (frame.body, &frame.aliasing);
        let location = aliasing.locate(body, address, Some(size.min(8)));
        for &earlier in before.iter().rev().take(MOST_STEPS).filter(|_| size <= 8) {
            let inst = &body[earlier];
            match aliasing.access(body, earlier) {
                Some(access) => match access.stored {
                    Some(stored) if access.location == location => return frame.facts[stored],
                    Some(_) if aliasing.overlap(body, &access.location, &location) != Overlap::None => break,
                    _ => {}
                },
                None if inst.op == Op::ToHost && aliasing.span(body, inst, 0) == location => {
                    return self.initial(frame, inst.args[1], size);
                }
                None if aliasing.may_write(body, earlier, &location) => break,
                None => {}
            }
        }
        Fact::Varies
    }

    fn evaluate(&self, frame: &Frame, inst: &Inst, before: &[Value]) -> Fact {
        let fact = |at: usize| frame.facts[inst.args[at]];
        match inst.op {
            _ if inst.is_volatile() || !inst.ty.is_int_or_bool() => Fact::Varies,
            Op::Load => {
                let size = self.context.module.types.size(inst.ty);
                let found = match frame.addresses[inst.args[0]] {
                    Some((id, _)) if self.context.module.globals[id].storage == Storage::Device => {
                        self.initial(frame, inst.args[0], size)
                    }
                    _ => self.contents(frame, inst.args[0], size, before),
                };
                if matches!(found, Fact::Bits(2..)) && inst.ty == Type::BOOL { Fact::Varies } else { found }
            }
            Op::Math(Math::Select) if let Fact::Bits(bits) = fact(0) => fact(if bits != 0 { 1 } else { 2 }),
            Op::Math(Math::And | Math::Mul) if fact(0) == Fact::Bits(0) || fact(1) == Fact::Bits(0) => Fact::Bits(0),
            Op::Math(math) => {
                let mut args = [0; 3];
                for (at, bits) in args.iter_mut().enumerate().take(inst.args.len()) {
                    let Fact::Bits(known) = fact(at) else { return fact(at) };
                    *bits = known;
                }
                math.apply(frame.body.ty(inst.args[0]), inst.ty, args).map_or(Fact::Varies, Fact::Bits)
            }
            _ => Fact::Varies,
        }
    }
}
