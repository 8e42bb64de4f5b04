//! Infers the effect summary of one function from its body and the summaries of its callees.

use super::memory::Origins;
use super::paths::{Ending, Future, Paths};
use super::solve::Solver;
use super::{Cause, Memory, Reason, Summaries, Summary};
use crate::CallGraph;
use irc_ir::{
    Behaviour, Block, Body, Cfg, Effect, ExitKind, FuncId, Inst, Loc, Module, Op, Ordering, Row, Side, Symbol, Type,
    Use, Value,
};

/// The paths through one function. They stay the same while its call cycle is solved, and take the most time to find.
pub(super) struct ControlFlow {
    cfg: Cfg,
    paths: Paths,
}

/// What the paths through a function assume of its calls.
struct Callees<'a> {
    module: &'a Module,
    graph: &'a CallGraph,
    summaries: &'a Summaries,
    caller: FuncId,
    unseen: Summary,
    /// Until a call cycle is solved, a call within it is assumed to return if its type allows, and is not assumed to
    /// terminate.
    recursive: Summary,
    recursive_never: Summary,
}

impl<'a> Callees<'a> {
    fn new(module: &'a Module, graph: &'a CallGraph, summaries: &'a Summaries, caller: FuncId) -> Self {
        let unseen = Summary::unknown(Cause { reason: Reason::NoBody, loc: Loc::NONE });
        let recursive = Summary { effects: Effect::Nothrow.into(), may_return: true, ..Summary::best() };
        let recursive_never = Summary { effects: irc_ir::EffectSet::NONE, ..Summary::best() };
        Self { module, graph, summaries, caller, unseen, recursive, recursive_never }
    }

    fn in_cycle(&self, callee: FuncId) -> bool {
        self.graph.component[callee] == self.graph.component[self.caller]
    }

    fn of(&self, op: Op) -> Option<&Summary> {
        match op {
            Op::Call(id) if !self.in_cycle(id) => Some(&self.summaries[id]),
            Op::Call(id) if self.module.functions[id].result() == Type::NEVER => Some(&self.recursive_never),
            Op::Call(_) => Some(&self.recursive),
            Op::CallIndirect(_) | Op::TryCall | Op::ThrowSaved | Op::Launch(..) => Some(&self.unseen),
            _ => None,
        }
    }

    /// Whether the instruction is certain to cost the caller `terminates`.
    fn may_hang(&self, op: Op) -> bool {
        match op {
            Op::Call(id) if self.in_cycle(id) => !self.module.functions[id].attributes.promises.has(Effect::Terminates),
            Op::Call(id) => !self.summaries[id].has(Effect::Terminates),
            op => op.calls_indirectly(),
        }
    }
}

impl ControlFlow {
    /// The summaries of the callees that are outside the function's call cycle must be solved.
    pub fn of(module: &Module, graph: &CallGraph, summaries: &Summaries, id: FuncId) -> Option<Self> {
        let function = &module.functions[id];
        let body = &function.body;
        // Inference assumes that a throw ends the function, and that this body is the one that runs.
        if function.is_extern() || function.attributes.weak || body.has_handlers() {
            return None;
        }
        let (cfg, callees) = (Cfg::new(body), Callees::new(module, graph, summaries, id));
        let may_hang = |value: Value| callees.may_hang(body[value].op);
        Some(Self { paths: Paths::new(module, body, &cfg, |value| callees.of(body[value].op), may_hang), cfg })
    }
}

/// Weakens a function's summary to what its body allows. A lost effect keeps its first cause, so that the causes in a
/// call cycle never form a circle.
pub(super) fn summarize(
    solver: &Solver,
    id: FuncId,
    ControlFlow { cfg, paths }: &ControlFlow,
    summary: Summary,
) -> Summary {
    let &Solver { module, graph, solved, .. } = solver;
    let (body, callees) = (&module.functions[id].body, Callees::new(module, graph, solved, id));
    let callee = |value: Value| callees.of(body[value].op);
    let origins = Origins::new(module, body, cfg, solver);
    let side = module.functions[id].instance.side;
    let mut inference =
        EffectInference { module, body, solver, origins, side, summary, future: Future::default(), loc: Loc::NONE };
    let mut futures = Vec::new();
    for &block in &paths.live {
        let insts = paths.insts(body, block);
        // The future changes only at calls. Push the future after each call, so that the first call's is on top.
        let mut before = paths.at_exit[block];
        for callee in insts.iter().rev().filter_map(|&value| callee(value)) {
            futures.push(before);
            before = before.before_call(callee);
        }
        let mut after = before;
        for &value in insts {
            if !futures.is_empty() && callee(value).is_some() {
                after = futures.pop().unwrap_or(after);
            }
            (inference.future, inference.loc) = (after, body[value].loc);
            match body[value].op {
                Op::Call(target) => inference.call(target, &body[value].args, callees.in_cycle(target)),
                _ => inference.inst(value, paths.throwing[value]),
            }
        }
        inference.loc = body[block].exit.loc;
        if paths.endings[block] == Ending::Unproved {
            inference.lose(Effect::Terminates, Reason::Loops);
        }
        if paths.cut[block].is_none() {
            inference.exit(block);
        }
    }
    inference.summary.may_return |= paths.at_entry.may_return;
    inference.summary.must_throw = paths.at_entry.must_throw();
    inference.summary
}

/// The global or function that an address is directly computed from.
pub(super) fn symbol_behind(body: &Body, address: Value) -> Option<Symbol> {
    body.as_symbol(body.nearby_base_of(address))
}

struct EffectInference<'a> {
    module: &'a Module,
    body: &'a Body,
    solver: &'a Solver<'a>,
    origins: Origins,
    side: Side,
    summary: Summary,
    /// What may happen after the current instruction.
    future: Future,
    loc: Loc,
}

impl EffectInference<'_> {
    fn lose(&mut self, effect: Effect, reason: Reason) {
        self.summary.inferred = self.summary.inferred - effect;
        self.summary.causes[effect as usize].get_or_insert_with(|| Cause { reason, loc: self.body.origin(self.loc) });
    }

    fn vary(&mut self, reason: Reason) {
        if !self.future.must_throw() {
            self.summary.varies = true;
            self.lose(Effect::Consistent, reason);
        }
    }

    fn decide_by(&mut self, memory: Memory, reason: impl FnOnce(&Self) -> Reason) {
        if !memory.shared().is_empty() && !self.future.must_throw() {
            self.summary.deciding_reads |= memory.shared();
            if self.summary.inferred.has(Effect::Consistent) {
                self.lose(Effect::Consistent, reason(self));
            }
        }
    }

    /// Records a write. `on_return` is the part of `memory` that is written even if the instruction returns normally.
    fn change(&mut self, memory: Memory, on_return: Memory, reason: impl FnOnce(&Self) -> Reason) {
        let (memory, on_return) =
            (memory.shared(), if self.future.is_failing() { Memory::NONE } else { on_return.shared() });
        self.summary.writes |= memory;
        self.summary.writes_on_return |= on_return;
        if !memory.is_empty() && self.summary.inferred.has(Effect::EffectFreeOnReturn) {
            let reason = reason(self);
            self.lose(Effect::EffectFree, reason);
            if !on_return.is_empty() {
                self.lose(Effect::EffectFreeOnReturn, reason);
            }
        }
    }

    fn read(&mut self, word: &'static str, address: Value) {
        let memory = self.origins.of(address);
        self.summary.reads |= memory.shared();
        self.decide_by(memory, |inference| Reason::Reads(word, symbol_behind(inference.body, address)));
    }

    fn write(&mut self, word: &'static str, address: Value) {
        let memory = self.origins.of(address);
        self.change(memory, memory, |inference| Reason::Writes(word, symbol_behind(inference.body, address)));
    }

    fn capture(&mut self, memory: Memory) {
        self.summary.captures |= memory.shared();
        if memory.meets(Memory::FRESH) {
            self.vary(Reason::LeaksAddress);
        }
    }

    /// Records an instruction that has external effects, and may read and write whatever its operands point to.
    fn interact(&mut self, word: &'static str, args: &[Value]) {
        let memory = self.origins.of_all(args) | Memory::OTHER;
        self.summary.reads |= memory.shared();
        self.change(memory, memory, |_| Reason::Instruction(word));
    }

    fn inst(&mut self, value: Value, may_throw: bool) {
        let inst = &self.body[value];
        let row = inst.op.row();
        self.summary.speculatable &=
            matches!(row.behaviour, Behaviour::Pure | Behaviour::Checked(_)) && inst.flags.is_empty();
        self.summary.needs_device_or_library |= row.side.is_some();
        self.summary.convergent |= row.is_convergent;
        if row.behaviour == Behaviour::Pure && !row.operands.contains(&Use::Captured) {
            return;
        }
        let (word, args) = (inst.op.word(), inst.args.as_slice());
        if may_throw {
            self.lose(Effect::Nothrow, Reason::MayThrow(word));
        }
        if inst.is_volatile() {
            self.interact(word, args);
            self.vary(Reason::Instruction(word));
        }
        match row.behaviour {
            Behaviour::Leaf | Behaviour::Checked(_) => {}
            Behaviour::Pure | Behaviour::Allocates | Behaviour::Accesses => self.use_operands(inst, row, word),
            Behaviour::Atomic => {
                self.use_operands(inst, row, word);
                self.vary(Reason::Instruction(word));
                if inst.op.ordering().is_some_and(|(ordering, _)| ordering != Ordering::Relaxed) {
                    self.interact(word, args);
                }
            }
            Behaviour::Prints => {
                self.summary.reads |= (self.origins.of_all(args) | Memory::OTHER).shared();
                self.change(Memory::OTHER, Memory::OTHER, |_| Reason::Instruction(word));
            }
            Behaviour::Exchanges => {
                self.interact(word, &[]);
                self.vary(Reason::Instruction(word));
            }
            Behaviour::Synchronizes => {
                self.summary.reads |= Memory::ANY;
                self.change(Memory::ANY, Memory::ANY, |_| Reason::Instruction(word));
            }
            Behaviour::Queries => self.vary(Reason::Instruction(word)),
            Behaviour::Calls | Behaviour::Opaque => self.unseen(value),
        }
    }

    fn use_operands(&mut self, inst: &Inst, row: &Row, word: &'static str) {
        for (position, &arg) in inst.args.iter().enumerate() {
            let usage = row.use_of(position);
            if usage.reads() {
                self.read(word, arg);
            }
            if usage.writes() {
                self.write(word, arg);
            }
            if usage == Use::Captured {
                self.capture(self.origins.of(arg));
            }
        }
    }

    /// Records an instruction that runs code, or copies memory, which inference cannot follow.
    fn unseen(&mut self, value: Value) {
        let inst = &self.body[value];
        let (word, reason) = (inst.op.word(), Reason::Instruction(inst.op.word()));
        let may_throw = inst.op.row().throws;
        let may_hang = match inst.op {
            Op::Launch(kernel, _) => !self.solver[kernel].has(Effect::Terminates),
            op => op.calls_indirectly(),
        };
        self.future.may_hang |= may_hang;
        self.interact(word, &inst.args);
        self.summary.reads |= Memory::GLOBAL;
        self.change(Memory::GLOBAL, Memory::GLOBAL, |_| reason);
        self.vary(reason);
        self.capture(self.origins.of_all(&inst.args));
        self.summary.needs_device_or_library = true;
        self.summary.convergent |= self.side == Side::Device;
        if inst.op == Op::VaStart {
            // The variadic arguments are now read through memory, where pointers are not tracked.
            self.summary.captures |= Memory::ANY;
        }
        [(may_throw, Effect::Nothrow), (may_hang, Effect::Terminates)]
            .into_iter()
            .filter(|row| row.0)
            .for_each(|row| self.lose(row.1, reason));
    }

    fn call(&mut self, target: FuncId, args: &[Value], recursive: bool) {
        let (callee, reason) = (&self.solver[target], Reason::Calls(target));
        let seen = |inference: &Self, memory: Memory| inference.origins.through_call(memory, args);
        self.summary.convergent |= callee.convergent;
        self.summary.speculatable &= callee.speculatable;
        self.summary.needs_device_or_library |= callee.needs_device_or_library;
        self.summary.reads |= seen(self, callee.reads).shared();
        self.change(seen(self, callee.writes), seen(self, callee.writes_on_return), |_| reason);
        let promised = |effect| {
            self.solver.promises() == super::Promises::Trust
                && self.module.functions[target].attributes.promises.has(effect)
        };
        let unproved_cycle = recursive && !promised(Effect::Terminates);
        let trusted = promised(Effect::Consistent);
        if unproved_cycle {
            self.lose(Effect::Terminates, Reason::Recurses(target));
        }
        for effect in [Effect::Nothrow, Effect::Terminates].into_iter().filter(|&effect| !callee.has(effect)) {
            self.lose(effect, reason);
        }
        // Reads that decide how the callee ends also decide how the caller ends, unless the caller throws in any case.
        self.future = self.future.before_call(callee);
        self.future.may_hang |= unproved_cycle;
        self.future.may_return |= recursive;
        self.decide_by(seen(self, callee.deciding_reads), |_| reason);
        if callee.varies {
            self.vary(reason);
        }
        let captured = seen(self, callee.captures);
        self.capture(if trusted { captured.shared() } else { captured });
    }

    fn exit(&mut self, block: Block) {
        let exit = &self.body[block].exit;
        match exit.kind {
            ExitKind::Throw(name) => {
                self.lose(Effect::Nothrow, Reason::Throws(name));
                self.summary.captures |= self.origins.of_all(exit.operand.as_slice()).shared();
            }
            ExitKind::Rethrow => self.lose(Effect::Nothrow, Reason::Instruction("rethrow")),
            ExitKind::Unreachable => self.summary.speculatable = false,
            ExitKind::Return => {
                let returned = exit.operand.map_or(Memory::NONE, |value| self.origins.of(value));
                self.summary.returns |= returned;
                // This does not set `varies`, because a caller that does not return the object is still consistent.
                if returned.meets(Memory::FRESH) {
                    self.lose(Effect::Consistent, Reason::ReturnsFresh);
                }
            }
            _ => {}
        }
    }
}
