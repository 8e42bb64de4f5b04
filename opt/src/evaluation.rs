//! Running calls at compile time: which ones may run, their budget, and a memo of the results.
//!
//! The interpreter runs each function as it was written, not as the passes have left it. So what folds does not depend
//! on what was inlined first.

use crate::edit::is_number;
use crate::options::{EvalMode, OptOptions};
use irc_analysis::{CallGraph, Summaries, Weakened};
use irc_interp::{Evaluation, Evaluator, Limits, StackEntry, Stop, StopKind};
use irc_ir::{
    Arena, Block, Body, Constant, Effect, EffectSet, ExitKind, FuncId, Function, Inlining, Module, OrderedSet,
    SideTables, StrId, Value,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The whole module may take this many times the fuel of one call.
const MODULE_BUDGET: u64 = 10;
/// How many bytes the results of all calls may take together.
const MODULE_BYTES: u64 = 256 << 20;
/// The fuel that a call gets even when the module's budget is spent, so that cheap calls always fold.
const LEAST_FUEL: u64 = 10_000;
/// How many times its fuel a call may take with the loads and stores of its stack slots.
const RECOUNT_FUEL: u64 = 16;
/// If a function has a longer chain of calls below it than this, and has been optimized to a little arithmetic, that
/// arithmetic is evaluated instead. Each link of such a chain may be evaluated, and running the whole chain below each
/// would take quadratic time.
const DEEPEST_RUN_AGAIN: u32 = 32;

/// The fixed cost of a [preview](Evaluations::preview). One unit of cost is roughly the time that the passes spend on one IR value.
const LEAST_PREVIEW_COST: usize = 256;
/// A preview is charged one unit for this many bytes of memory that it may have to set up.
const BYTES_PER_VALUE: u64 = 1024;

/// A function and its arguments.
pub(crate) type Call = (FuncId, Vec<Constant>);

/// What a remark says about a run that ended.
#[derive(Default)]
pub(crate) struct Run {
    pub steps: u64,
    pub stood_in_for: Vec<FuncId>,
}

pub(crate) enum Verdict {
    Returns(Constant, Run),
    /// It throws this name, at this instruction.
    Throws(StrId, StackEntry, Run),
    /// The run gave up. It had been given this much fuel.
    Stopped(Stop, u64),
    /// Under `--eval proven`, the callee's effects did not allow the run.
    Unproven,
}

/// What was true of each function before any pass changed it.
pub(crate) struct Original {
    /// The function itself, or the one that it is a specialised copy of.
    pub id: FuncId,
    pub promises: EffectSet,
    /// An overlay that it can reach and that is not `consistent_overlay`.
    pub plain_overlay: Option<FuncId>,
    pub callees: Vec<FuncId>,
    /// The length of the longest chain of calls from it, where a cycle counts once.
    height: u32,
    /// An upper bound on the number of values in the function and in those that it reaches by direct calls.
    extent: usize,
}

pub(crate) struct Evaluations {
    pub evaluator: Evaluator,
    /// Runs a call again with its stack slots and handlers, so that a remark gives the count that `irc run --stats` does.
    counter: Option<Evaluator>,
    pub originals: Arena<FuncId, Original>,
    pub summaries: Summaries,
    pub weakened: Vec<Weakened>,
    /// The promises that a run was seen to break.
    pub contradicted: OrderedSet<(FuncId, Effect)>,
    memo: FxHashMap<Call, Arc<Verdict>>,
    /// How often a call of each function has used up its fuel.
    exhaustions: FxHashMap<FuncId, u32>,
    budget: u64,
    result_bytes: u64,
    /// The part of a preview's cost that does not depend on the callee.
    preview_overhead: usize,
}

impl Evaluations {
    pub fn new(
        module: &Module,
        graph: &CallGraph,
        summaries: &Summaries,
        weakened: Vec<Weakened>,
        source_bodies: Option<Vec<Body>>,
        options: &OptOptions,
    ) -> Self {
        let mut plain_overlay = module.functions.table(None);
        let is_plain = |&id: &FuncId| {
            module.functions[id].instance.overlay.is_some() && !module.functions[id].instance.consistent_overlay
        };
        let addressed = module.functions.keys().filter(|&id| graph.address_taken[id]).collect::<Vec<_>>();
        let calls_indirectly =
            |id: FuncId| module.functions[id].body.values.values().any(|inst| inst.op.calls_indirectly());
        // The second sweep adds what indirect calls may reach.
        for _ in (0..2).filter(|_| options.eval == EvalMode::Proven) {
            let indirect = addressed.iter().find_map(|&id| plain_overlay[id]);
            for component in &graph.components {
                let below =
                    component.iter().flat_map(|&id| &graph.callees[id]).find_map(|&callee| plain_overlay[callee]);
                let unseen = indirect.filter(|_| component.iter().any(|&id| calls_indirectly(id)));
                let found = component.iter().copied().find(is_plain).or(below).or(unseen);
                component.iter().for_each(|&id| plain_overlay[id] = found);
            }
        }
        let mut heights = module.functions.table(0);
        for (height, wave) in (0..).zip(graph.waves()) {
            wave.into_iter().flat_map(|position| &graph.components[position]).for_each(|&id| heights[id] = height);
        }
        let mut extents = module.functions.table(0usize);
        for component in &graph.components {
            let own = component.iter().map(|&id| module.functions[id].body.values.len());
            let below = component.iter().flat_map(|&id| &graph.callees[id]).map(|&callee| extents[callee]);
            let extent = own.chain(below).fold(0, usize::saturating_add);
            component.iter().for_each(|&id| extents[id] = extent);
        }
        let constants = module.globals.values().filter(|global| global.constant).map(|it| module.types.size(it.ty));
        let bytes = constants.fold((module.functions.len() * size_of::<u64>()) as u64, u64::saturating_add);
        let original = |(id, function): (FuncId, &irc_ir::Function)| Original {
            id,
            promises: function.attributes.promises,
            plain_overlay: plain_overlay[id],
            callees: graph.callees[id].clone(),
            height: heights[id],
            extent: extents[id],
        };
        let evaluator = || Evaluator::new(module, summaries, Limits::EVALUATION, options.externs.clone());
        let counter = |bodies: Vec<Body>| {
            let mut counter = evaluator();
            module.functions.keys().zip(bodies).for_each(|(id, body)| counter.preserve(id, || body));
            counter
        };
        Self {
            evaluator: evaluator(),
            counter: source_bodies.map(counter),
            originals: module.functions.iter().map(original).collect(),
            summaries: summaries.clone(),
            weakened,
            contradicted: OrderedSet::default(),
            memo: FxHashMap::default(),
            result_bytes: 0,
            preview_overhead: LEAST_PREVIEW_COST + (bytes / BYTES_PER_VALUE) as usize,
            exhaustions: FxHashMap::default(),
            budget: options.fuel.max(Limits::EVALUATION.fuel).saturating_mul(MODULE_BUDGET),
        }
    }

    /// Records a function that was just added to the module as a copy of `of`.
    pub fn add_copy(&mut self, of: FuncId) {
        self.originals.push(Original { callees: Vec::new(), ..self.originals[of] });
    }

    /// Keeps a function's body as it was written, before that is first changed. A copy is never evaluated itself.
    pub fn preserve(&mut self, id: FuncId, body: impl FnOnce() -> Body) {
        if self.originals[id].id == id {
            self.evaluator.preserve(id, body);
        }
    }

    /// Forgets the runs that gave up at a variable, since it may now be known never to change.
    pub fn forget_reads(&mut self) {
        self.memo.retain(|_, verdict| !matches!(**verdict, Verdict::Stopped(Stop { kind: StopKind::Reads(_), .. }, _)));
    }

    /// The `extern`s at which a run gave up.
    pub fn wanted_bodies(&self, module: &Module) -> Vec<irc_ir::Name> {
        let wanted = |verdict: &Arc<Verdict>| match **verdict {
            Verdict::Stopped(Stop { kind: StopKind::NoBody(id), .. }, _) => Some(id),
            _ => None,
        };
        let ids: std::collections::BTreeSet<FuncId> = self.memo.values().filter_map(wanted).collect();
        ids.into_iter().map(|id| module.functions[id].name).collect()
    }

    fn note_contradictions(&mut self, stop: &Stop) {
        let broken: &[Effect] = match stop.kind {
            StopKind::Threw(_) => &[Effect::Nothrow],
            StopKind::Writes(_) => &[Effect::EffectFree, Effect::EffectFreeOnReturn],
            _ => &[],
        };
        // A write does not contradict `effect_free_on_return` alone, because the path might still have thrown.
        for entry in stop
            .stack
            .iter()
            .filter(|entry| broken.iter().take(1).any(|&e| self.originals[entry.function].promises.has(e)))
        {
            self.contradicted.extend(broken.iter().map(|&effect| (entry.function, effect)));
        }
    }

    /// The verdict on a call, if it is known without running anything. Otherwise, the key under which it would be
    /// memoized.
    pub fn recall(
        &self,
        options: &OptOptions,
        summaries: &Summaries,
        callee: FuncId,
        args: Vec<Constant>,
    ) -> Result<Arc<Verdict>, Call> {
        let Original { id, plain_overlay, .. } = self.originals[callee];
        if options.eval == EvalMode::Proven && (plain_overlay.is_some() || !summaries[id].is_foldable()) {
            return Ok(Arc::new(Verdict::Unproven));
        }
        let key = (id, args);
        self.memo.get(&key).cloned().ok_or(key)
    }

    /// Runs a call on a separate interpreter, with little fuel, and records nothing. The cost is subtracted from `allowance`.
    /// Gives `None` if the allowance is too small, the run does not return, or the result is an aggregate.
    pub fn preview(
        &self,
        module: &Module,
        options: &OptOptions,
        (id, args): &Call,
        allowance: &mut usize,
    ) -> Option<Constant> {
        *allowance = allowance.checked_sub(self.originals[*id].extent.saturating_add(self.preview_overhead))?;
        let evaluation = self.evaluator.evaluate_apart(module, *id, args, options.fuel.min(LEAST_FUEL));
        evaluation.outcome.ok().filter(|result| !matches!(result, Constant::Aggregate(_)))
    }

    /// Runs a call, unless its verdict is known. `summaries` are the current ones.
    pub fn evaluate(
        &mut self,
        module: &mut Module,
        options: &OptOptions,
        summaries: &Summaries,
        callee: FuncId,
        args: Vec<Constant>,
    ) -> Arc<Verdict> {
        let key = match self.recall(options, summaries, callee, args) {
            Ok(known) => return known,
            Err(key) => key,
        };
        if self.originals[key.0].height > DEEPEST_RUN_AGAIN
            && let Some(result) = apply_formula(&module.functions[callee], &key.1)
        {
            let run = Run { steps: module.functions[callee].body.size() as u64, stood_in_for: Vec::new() };
            return self.memo.entry(key).or_insert(Arc::new(Verdict::Returns(result, run))).clone();
        }
        let id = key.0;
        // A function whose calls keep running out gets less each time, so that it does not starve the others.
        let exhaustions = self.exhaustions.get(&id).copied().unwrap_or(0);
        let share = options
            .fuel
            .checked_shr(exhaustions)
            .unwrap_or(0)
            .max(options.fuel.min(1 << 21) >> (exhaustions / 8).min(63));
        let fuel = share.min(self.budget).max(LEAST_FUEL).min(options.fuel);
        let evaluation = self.evaluator.evaluate(module, id, &key.1, fuel);
        self.budget = self.budget.saturating_sub(evaluation.steps);
        let has_ended = |run: &Evaluation| matches!(run.outcome, Ok(_) | Err(Stop { kind: StopKind::Threw(_), .. }));
        let counter = self.counter.as_mut().filter(|_| has_ended(&evaluation));
        let recount =
            counter.map(|it| it.evaluate(module, id, &key.1, fuel.saturating_mul(RECOUNT_FUEL))).filter(has_ended);
        let run =
            Run { steps: recount.as_ref().unwrap_or(&evaluation).instructions, stood_in_for: evaluation.stood_in_for };
        if let Ok(Constant::Aggregate(image)) = &evaluation.outcome {
            self.result_bytes += image.bytes().len() as u64;
        }
        let verdict = Arc::new(match evaluation.outcome {
            Ok(Constant::Aggregate(image)) if self.result_bytes > MODULE_BYTES && image.bytes().len() > 1024 => {
                Verdict::Stopped(
                    Stop::from(StopKind::Limit(format!("{MODULE_BYTES} bytes for the results of all calls"))),
                    fuel,
                )
            }
            Ok(constant) => Verdict::Returns(constant, run),
            Err(stop) => {
                self.note_contradictions(&stop);
                if matches!(stop.kind, StopKind::OutOfFuel | StopKind::Limit(_)) {
                    self.exhaustions.insert(id, exhaustions + 1);
                }
                match &stop.kind {
                    // A throw on a device reports its position to the host, so it must stay where it is.
                    StopKind::Threw(name)
                        if module.functions[id].instance.side == irc_ir::Side::Host
                            && !name.contains('\u{fffd}')
                            && !evaluation.has_payload
                            && let Some(&site) = stop.stack.first() =>
                    {
                        Verdict::Throws(module.intern_string(name.as_bytes()), site, run)
                    }
                    _ => Verdict::Stopped(stop, fuel),
                }
            }
        });
        self.memo.insert(key, verdict.clone());
        verdict
    }
}

/// The result of a function that has been optimized down to a little arithmetic, which inlining would fold anyway.
fn apply_formula(callee: &Function, args: &[Constant]) -> Option<Constant> {
    const LARGEST: usize = 8;
    let Function { body, attributes, .. } = callee;
    if body.blocks.len() != 1
        || body.size() > LARGEST
        || attributes.opaque
        || attributes.inlining == Some(Inlining::Never)
    {
        return None;
    }
    let bits = |(&param, arg): (&Value, &Constant)| {
        if let Constant::Bits(bits) = *arg { Some((param, bits)) } else { None }
    };
    let mut known: FxHashMap<Value, u64> = body.params().iter().zip(args).filter_map(bits).collect();
    for value in body.insts() {
        let ((math, args), mut operands) = (body.as_math(value)?, [0; 3]);
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = body.as_bits(arg).or_else(|| known.get(&arg).copied())?;
        }
        known.insert(value, math.apply(body.ty(args[0]), body.ty(value), operands)?);
    }
    let exit = &body[Block::ENTRY].exit;
    let result = exit.operand.filter(|&result| exit.kind == ExitKind::Return && is_number(body.ty(result)))?;
    body.as_bits(result).or_else(|| known.get(&result).copied()).map(Constant::Bits)
}
