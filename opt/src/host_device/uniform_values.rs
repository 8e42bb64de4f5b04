//! The values of a kernel that are the same in every thread, and how the host can compute one.

use super::kernels::callees_from;
use super::launch::{Launch, split_before};
use crate::edit::splice;
use crate::protocol::{Context, ModuleUnit};
use crate::queries::{always_continues, body_costs_at_most, is_speculatable};
use irc_analysis::{Group, LoopId, Loops, Uniformity, Variation};
use irc_ir::{
    Arena, Attributes, Behaviour, Block, Body, Cfg, Dominators, Edge, Effect, Exit, ExitKind, Flags, FuncId, Function,
    Inst, Name, Op, OrderedSet, Replacements, Side, SideTables, Signature, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// What a loop is taken to cost, where an addition costs 2.
const LOOP_COST: u32 = 1000;
/// The most instructions that the host runs for a value which no thread may need. A launch itself takes about as long.
const MOST_SPECULATED: u64 = 20_000;
/// How often the uniformity analysis runs before all loops are given up.
const MOST_ROUNDS: u32 = 3;

pub(crate) struct UniformValues<'a> {
    context: &'a Context,
    kernel: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    homes: Arena<Value, Block>,
    /// Whether the host can compute each value from the launch's arguments.
    pub holds: Arena<Value, bool>,
}

/// Roughly what one run of an instruction costs.
pub(crate) fn cost(context: &Context, inst: &Inst) -> u32 {
    let own = |inst: &Inst| inst.op.math().map_or(0, |math| context.options.costs.of(math, inst.ty.lane()));
    let Op::Call(callee) = inst.op else { return own(inst) };
    let of_function = |id: FuncId| {
        let body = &context.module.functions[id].body;
        if context.has_loop(id) {
            LOOP_COST
        } else {
            body.insts().map(|value| own(&body[value])).fold(0, u32::saturating_add)
        }
    };
    callees_from(context, callee).into_iter().map(of_function).fold(0, u32::saturating_add)
}

impl<'a> UniformValues<'a> {
    pub fn new(context: &'a Context, id: FuncId) -> Self {
        let kernel = &context.module.functions[id];
        let (body, analyses) = (&kernel.body, context.analyses(id));
        let (cfg, dominators, loops) = (analyses.cfg(body), analyses.dominators(body), analyses.loops(body));
        let holds = body.values.table(false);
        let mut found = Self { context, kernel, cfg, dominators, loops, homes: body.homes(), holds };
        let mut whole: FxHashSet<LoopId> = found.loops.loops.keys().filter(|&id| found.is_closed(id)).collect();
        // A loop can move to the host only as a whole. Excluding one loop can make another vary, so this repeats until
        // nothing changes, and excludes all loops if that takes too long.
        for round in 1.. {
            let (before, holds) = (whole.len(), found.find_uniform_values(&whole));
            whole.retain(|&id| found.values_of(id).all(|value| holds[value]));
            if whole.len() == before {
                found.holds = holds;
                break;
            }
            whole.retain(|_| round < MOST_ROUNDS);
        }
        found
    }

    /// Runs the uniformity analysis for the whole launch. What the host could not compute in its place counts as varying.
    fn find_uniform_values(&self, whole: &FxHashSet<LoopId>) -> Arena<Value, bool> {
        let (module, body) = (&self.context.module, &self.kernel.body);
        let given = |value: Value| {
            let home = self.loops.innermost(self.homes[value]);
            let outermost = std::iter::successors(home, |&id| self.loops[id].parent).last();
            let is_movable = match body[value].op {
                Op::Const(_) => true,
                Op::Param if self.homes[value] == Block::ENTRY => !module.types.is_reference(body.ty(value)),
                Op::Param => outermost.is_some_and(|id| whole.contains(&id)),
                op => !op.is_constant() && self.can_move(value),
            };
            (!is_movable).then_some(Variation::Varying)
        };
        let group = Group { lanes: None, given: &given, facts: None, trusts_calls: true };
        let found = Uniformity::new(module, body, (self.cfg, self.dominators, self.loops), group);
        let is_given = |value: Value| matches!(body[value].op, Op::Const(_) | Op::Param) && given(value).is_none();
        let holds = |value| found.as_ref().map_or_else(|| is_given(value), |found| found.of(value).is_uniform());
        body.values.keys().map(holds).collect()
    }

    /// The values that a loop defines, and those that its branches use.
    fn values_of(&self, id: LoopId) -> impl Iterator<Item = Value> {
        let body = &self.kernel.body;
        let defined = |&block: &Block| body[block].params.iter().chain(&body[block].insts).copied();
        self.loops.blocks(id).iter().flat_map(move |block| defined(block).chain(self.inner_uses(id, *block)))
    }

    fn can_move(&self, value: Value) -> bool {
        let (context, body, inst) = (self.context, &self.kernel.body, &self.kernel.body[value]);
        let is_address = |&value: &Value| context.module.types.holds_address(body.ty(value));
        let names_address = |id: &FuncId| {
            let function = &context.module.functions[*id];
            function.attributes.opaque || function.body.values.values().any(|inst| matches!(inst.op, Op::Address(_)))
        };
        is_speculatable(context, body, value)
            && inst.ty.is_value()
            && !inst.flags.intersects(Flags::INEXACT | Flags::MUST_FOLD)
            && match inst.op {
                Op::Get(_) => true,
                Op::Thread(..) => false,
                Op::Call(callee) if callees_from(context, callee).iter().any(names_address) => false,
                _ => !is_address(&value) && !inst.args.iter().any(is_address),
            }
    }

    /// Whether it is an outermost loop with one entry edge and one exit edge.
    fn is_closed(&self, id: LoopId) -> bool {
        let (body, loops) = (&self.kernel.body, self.loops);
        !loops.irreducible
            && loops[id].parent.is_none()
            && !body[loops[id].header].params.is_empty()
            && loops.entries(self.cfg, id).count() == 1
            && loops.exits(body, id).len() == 1
    }

    /// What the exit of a block uses, except for the arguments of edges that leave the loop.
    fn inner_uses(&self, id: LoopId, block: Block) -> Vec<Value> {
        let exit = &self.kernel.body[block].exit;
        let inner = exit.edges.iter().filter(|edge| self.loops.contains(id, edge.target));
        exit.operand.into_iter().chain(inner.flat_map(|edge| edge.args.iter().copied())).collect()
    }

    /// The outermost loop around a block, if that is uniform as a whole.
    pub fn loop_around(&self, block: Block) -> Option<LoopId> {
        let outermost = std::iter::successors(self.loops.innermost(block), |&id| self.loops[id].parent).last()?;
        let params = &self.kernel.body[self.loops[outermost].header].params;
        (params.iter().any(|&param| self.holds[param])).then_some(outermost)
    }

    /// The blocks of the uniform loop that computes a value. Inside them, the value has not yet reached its final
    /// state.
    pub fn blocks_computing(&self, value: Value) -> Vec<Block> {
        self.loop_around(self.homes[value]).map_or(Vec::new(), |id| self.loops.blocks(id).to_vec())
    }

    /// Whether a launch-wide branch, other than a check that throws, may keep all threads from computing a value.
    pub fn may_be_skipped(&self, value: Value) -> bool {
        let body = &self.kernel.body;
        let is_arm =
            |next: Block| self.cfg.incoming(next).len() == 1 && self.dominators.dominates(next, self.homes[value]);
        self.forks().any(|(block, _)| body[block].exit.successors().any(is_arm))
    }

    /// Whether the host may run the function that [`Self::extract`] gave for a value. It must be cheap, or every thread
    /// must be certain to run it.
    pub fn may_run_on_host(&self, value: Value, extracted: &Function) -> bool {
        body_costs_at_most(self.context, &extracted.body, MOST_SPECULATED) || self.is_certain(value)
    }

    /// Whether no thread can return or throw before it has computed a value.
    fn is_certain(&self, value: Value) -> bool {
        let (body, home) = (&self.kernel.body, self.homes[value]);
        let goes_on = |&inst: &Value| match body[inst].op {
            Op::Call(callee) => self.context.summaries[callee].has(Effect::Nothrow),
            op if matches!(op.row().behaviour, Behaviour::Synchronizes | Behaviour::Exchanges) => true,
            _ => always_continues(self.context, body, inst),
        };
        let (mut blocks, mut next) = (OrderedSet::from_iter([Block::ENTRY]), 0);
        while let Some(&block) = blocks.get_index(next) {
            next += 1;
            let stops = block != home && body[block].exit.edges.is_empty();
            if stops || !body[block].insts.iter().take_while(|&&inst| inst != value).all(goes_on) {
                return false;
            }
            blocks.extend(body[block].exit.successors().filter(|_| block != home));
        }
        true
    }

    /// The blocks that branch on a uniform value, each with that value. A check that only throws does not count.
    pub fn forks(&self) -> impl Iterator<Item = (Block, Value)> {
        let body = &self.kernel.body;
        let goes_on = |next: &Block| !matches!(body[*next].exit.kind, ExitKind::Throw(_) | ExitKind::Unreachable);
        body.blocks.iter().filter_map(move |(block, data)| {
            let is_fork = self.loop_around(block).is_none() && data.exit.successors().filter(goes_on).count() > 1;
            Some((block, data.exit.operand.filter(|&on| is_fork && self.holds[on])?))
        })
    }

    /// The values that a uniform one is computed from, itself included.
    fn inputs(&self, value: Value) -> OrderedSet<Value> {
        let (body, mut found, mut loops, mut next) = (&self.kernel.body, OrderedSet::from_iter([value]), Vec::new(), 0);
        while let Some(&value) = found.get_index(next) {
            next += 1;
            found.extend(body[value].args.iter().copied());
            let Some(id) = self.loop_around(self.homes[value]).filter(|id| !loops.contains(id)) else { continue };
            loops.push(id);
            found.extend(self.loops.entries(self.cfg, id).flat_map(|edge| body.edge(edge).args.iter().copied()));
            for &block in self.loops.blocks(id) {
                found.extend(body[block].params.iter().chain(&body[block].insts).copied());
                found.extend(self.inner_uses(id, block));
            }
        }
        found
    }

    /// Whether a uniform value, with all that it is computed from, costs at least so much.
    pub fn costs_at_least(&self, value: Value, least: u32) -> bool {
        let (mut found, mut next, mut total) = (OrderedSet::from_iter([value]), 0, 0u32);
        while let Some(&value) = found.get_index(next).filter(|_| total < least) {
            next += 1;
            found.extend(self.kernel.body[value].args.iter().copied());
            total = total.saturating_add(match self.loop_around(self.homes[value]) {
                Some(_) => LOOP_COST,
                None => cost(self.context, &self.kernel.body[value]),
            });
        }
        total >= least
    }

    /// A function of the kernel's parameters that gives a uniform value.
    pub fn extract(&self, value: Value) -> Function {
        let (needed, old, mut body) = (self.inputs(value), &self.kernel.body, self.kernel.body.clone());
        let mut current = Block::ENTRY;
        body[current].insts.clear();
        for &block in &self.cfg.order {
            match self.loop_around(block) {
                None => body[current].insts.extend(old[block].insts.iter().filter(|&inst| needed.contains(inst))),
                Some(id) if self.loops[id].header == block && needed.contains(&old[block].params[0]) => {
                    let after = body.add_block(Name::NONE);
                    for entry in self.loops.entries(self.cfg, id) {
                        body[current].exit = Exit::jump(old.edge(entry).clone(), old[entry.from].exit.loc);
                    }
                    self.loops.exits(old, id).into_iter().for_each(|exit| *body.edge_mut(exit) = after.into());
                    current = after;
                }
                Some(_) => {}
            }
        }
        body[current].exit = Exit::ret(Some(value), self.kernel.loc);
        body.compact();
        body.values.values_mut().for_each(|inst| inst.flags -= Flags::ASSUMPTIONS);
        let signature = Signature::new(self.kernel.signature.param_types(), old.ty(value));
        Function { signature, kernel: false, attributes: Attributes::default(), ..self.kernel.with_body(body) }
    }
}

impl ModuleUnit {
    /// Adds what [`UniformValues::extract`] gave as a function of the host, with copies of the device's instances that it
    /// calls. Gives `None` unless it is safe to run whether or not any thread would have.
    pub(crate) fn add_to_host(&mut self, kernel: FuncId, extracted: Function) -> Option<FuncId> {
        let id = self.derive(kernel, extracted);
        if !self.summaries[id].speculatable {
            return None;
        }
        let mut copies = FxHashMap::from_iter([(id, id)]);
        for callee in callees_from(self, id).into_iter().skip(1) {
            copies.insert(callee, self.derive(callee, self.module.functions[callee].clone()));
        }
        for &copy in copies.values() {
            let function = self.edit(copy);
            function.instance.side = Side::Host;
            for inst in function.body.values.values_mut() {
                inst.op = if let Op::Call(callee) = inst.op { Op::Call(copies[&callee]) } else { inst.op };
            }
        }
        Some(id)
    }
}

/// Puts the body of such a function before a launch, and gives its result. Unless the function is cheap, a launch that
/// starts no thread skips it and gets zero.
pub(crate) fn compute_before(context: &Context, body: &mut Body, launch: &Launch, id: FuncId) -> Value {
    let (function, loc) = (&context.module.functions[id], body[launch.value].loc);
    let call = body.add(Inst::new(Op::Call(id), function.result(), &launch.args, loc), Name::NONE);
    let ((before, rest), mut results) = (split_before(body, launch.value), Replacements::default());
    let start = body.add_block(Name::NONE);
    body[before].exit = if body_costs_at_most(context, &function.body, MOST_SPECULATED) {
        Exit::jump(start.into(), loc)
    } else {
        let skip = Edge::new(rest, &[body.constant(function.result(), 0)]);
        Exit::branch(launch.test_for_threads(body, before), start.into(), skip, loc)
    };
    let after = splice(body, start, call, function, &mut results);
    body[after].exit = Exit::jump(Edge::new(rest, &[results.resolve(call)]), loc);
    body.add_param(rest, function.result(), Name::NONE)
}
