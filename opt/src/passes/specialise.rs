//! Function specialisation.
//!
//! If a call passes constants that decide branches, divisions or further calls in its callee, the pass copies the
//! callee for those constants and simplifies the copy. It keeps the copy only if that is at least a quarter cheaper
//! than the original.
//!
//! ```text
//! call @convert(%x, 2)   =>   call @convert.for1(%x, 2)
//! ```

use crate::edit::{Bindings, bind_parameters};
use crate::options::EvalMode;
use crate::protocol::{Attempt, Context, FunctionPass, FunctionUnit, ModuleUnit, Transform};
use crate::records::RemarkKind;
use irc_ir::{Body, EffectSet, Flags, FuncId, Op, OrderedMap, SideTables, Value};
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

/// The most instructions in a function that is copied.
const LARGEST: usize = 1500;
/// A function that costs less than this always gets the whole trial.
const SMALL: usize = 100;
/// The most copies of one function that are tried.
const MOST_COPIES: usize = 8;

pub(super) struct Specialiser {
    /// The passes that show whether a copy pays.
    trial: Vec<FunctionPass>,
    /// The copy that was made of a function for some constant arguments, or `None` if it did not pay.
    copies: FxHashMap<(FuncId, Bindings), Option<FuncId>>,
    /// How many copies of each original function have been tried.
    attempts: FxHashMap<FuncId, usize>,
}

impl Transform<ModuleUnit> for Specialiser {
    fn run(&mut self, unit: &mut ModuleUnit) -> bool {
        let live = unit.live_functions();
        // Other passes ignore a dead copy, so what they have concluded about the module may not hold for it.
        let is_reusable = |copy: FuncId| live.binary_search(&copy).is_ok() && !unit.facts[copy].assumes_its_callers;
        self.copies.retain(|_, copy| copy.is_none_or(is_reusable));
        let (candidates, known) = (candidates_in(unit, &live), unit.module.functions.len());
        let untried = Vec::from_iter(candidates.keys().filter(|key| self.may_try(unit, key)));
        let tasks = Vec::from_iter(untried.iter().map(|(id, bindings)| (*id, bindings)));
        let attempts = unit.attempt_all(&tasks, |trial, bindings| self.run_trial(trial, bindings));
        untried.into_iter().zip(attempts).for_each(|(key, attempt)| self.conclude(unit, key, attempt));
        if !self.redirect(unit, candidates) {
            return false;
        }
        // A recursive call in a new copy goes to the copy too, if it passes the same constants. Otherwise the copy would be
        // inlined, and each later round would make and inline another.
        let new = Vec::from_iter(unit.module.functions.keys().skip(known));
        let calls = candidates_in(unit, &new);
        self.redirect(unit, calls);
        unit.update_call_graph();
        true
    }
}

/// For a callee and a set of constant arguments, its calls and the functions that they are in.
type Candidates = OrderedMap<(FuncId, Bindings), Vec<(FuncId, Value)>>;

/// The calls in some functions that may be worth a copy of their callees.
fn candidates_in(context: &Context, callers: &[FuncId]) -> Candidates {
    let module = &context.module;
    let is_copyable = |id: &FuncId| {
        let function = &module.functions[*id];
        !(function.is_extern() || function.signature.variadic || function.attributes.opaque)
    };
    let deciding = module.functions.table(OnceLock::new());
    let calls_in = |caller: FuncId| {
        let body = &module.functions[caller].body;
        let is_constant = |arg: &Value| body[*arg].op.is_constant();
        let candidate = |call: Value| {
            let inst = &body[call];
            let Op::Call(id) = inst.op else { return None };
            // If evaluation is restricted, a copy must not fold what evaluation would have left alone.
            let is_left = inst.args.iter().all(is_constant) && context.options.eval != EvalMode::Traced;
            if is_left
                || !is_copyable(&id)
                || inst.flags.contains(Flags::MUST_FOLD)
                || !inst.args.iter().any(is_constant)
            {
                return None;
            }
            let deciding = deciding[id].get_or_init(|| deciding_parameters(&module.functions[id].body));
            let constants =
                inst.args.iter().enumerate().filter(|(position, arg)| deciding[*position] && is_constant(arg));
            let bindings: Bindings = constants.map(|(position, &arg)| (position, body[arg].op)).collect();
            (!bindings.is_empty()).then_some(((id, bindings), (caller, call)))
        };
        Vec::from_iter(context.mentions(caller).call_sites().filter_map(candidate))
    };
    let mut wanted = Candidates::default();
    for (key, call) in context.map_functions(callers.to_vec(), calls_in).into_iter().flatten() {
        wanted.entry(key).or_default().push(call);
    }
    wanted
}

/// Which parameters a branch, a division or a call depends on.
fn deciding_parameters(body: &Body) -> Vec<bool> {
    if body.size() > LARGEST {
        return vec![false; body.params().len()];
    }
    let mut decides = body.values.table(false);
    for data in body.blocks.values().rev() {
        data.exit.operand.into_iter().filter(|_| !data.exit.edges.is_empty()).for_each(|value| decides[value] = true);
        for &value in data.insts.iter().rev() {
            let inst = &body[value];
            let passed_on = match inst.op {
                Op::Math(math) if math.is_division() => &inst.args[1..],
                Op::CallIndirect(_) => &inst.args[..1],
                Op::Call(_) => &inst.args[..],
                op if op.is_pure() && decides[value] => &inst.args[..],
                _ => &[],
            };
            passed_on.iter().for_each(|&arg| decides[arg] = true);
        }
    }
    body.params().iter().map(|&param| decides[param]).collect()
}

/// An estimate of how expensive a body is to run. Calls and divisions count most, since a copy can often remove them.
fn run_cost(body: &Body) -> usize {
    let of_inst = |value: Value| match body[value].op {
        Op::Math(math) if math.is_division() && body.as_bits(body[value].args[1]).is_none() => 12,
        Op::CallIndirect(_) => 24,
        Op::Call(_) => 12,
        _ => 1,
    };
    body.insts().map(of_inst).sum::<usize>() + body.blocks.len()
}

impl Specialiser {
    pub fn new(trial: &[FunctionPass]) -> Self {
        Self { trial: trial.to_vec(), copies: FxHashMap::default(), attempts: FxHashMap::default() }
    }

    /// Whether a copy has not been tried yet and may be. If so, it is charged to the budgets.
    fn may_try(&mut self, unit: &mut ModuleUnit, key: &(FuncId, Bindings)) -> bool {
        !self.copies.contains_key(key) && {
            let attempts = self.attempts.entry(unit.original(key.0)).or_insert(0);
            *attempts += 1;
            *attempts <= MOST_COPIES && unit.try_grow(unit.module.functions[key.0].body.size())
        }
    }

    /// Sends calls to the copies that there are for them. Returns whether there were any.
    fn redirect(&self, unit: &mut ModuleUnit, candidates: Candidates) -> bool {
        let copy_for = |(key, calls)| Some((self.copies.get(&key).copied()??, calls));
        let copies = Vec::from_iter(candidates.into_iter().filter_map(copy_for));
        for (copy, calls) in &copies {
            for &(caller, call) in calls {
                unit.redirect_calls(caller, |FunctionUnit { cx, body, .. }| {
                    cx.report(RemarkKind::Specialised, body, call, *copy, EffectSet::NONE);
                    body[call].op = Op::Call(*copy);
                });
            }
        }
        !copies.is_empty()
    }

    /// Simplifies a copy for some constant arguments. It keeps the parameters of the original.
    /// A copy that does not pay is replaced by an empty body.
    fn run_trial(&self, trial: &mut FunctionUnit, bindings: &Bindings) {
        let ([first @ .., last], before) = (&self.trial[..], run_cost(&trial.body)) else { return };
        bind_parameters(&mut trial.body, bindings);
        first.iter().for_each(|&pass| _ = trial.run(pass));
        // The last pass only follows up on the others, so it is skipped if a large copy has saved little so far.
        if before < SMALL || saves(&trial.body, before, 8) {
            trial.run(*last);
        }
        if !saves(&trial.body, before, 4) {
            trial.body = Body::default();
        }
    }

    /// Keeps a copy if it pays. A trial that needed the module to itself is repeated first.
    fn conclude(&mut self, unit: &mut ModuleUnit, key: &(FuncId, Bindings), attempt: Option<Attempt>) {
        let (id, bindings) = (key.0, &key.1);
        let (body, mut outcome) = attempt.map(|it| (it.body, it.outcome)).unwrap_or_else(|| {
            let body = unit.module.functions[id].body.clone();
            let ((), body, outcome) = unit.try_out(id, body, |trial| self.run_trial(trial, bindings));
            (body, outcome)
        });
        // The copy may yet be dropped, so its remarks are held back.
        let remarks = std::mem::take(&mut outcome.log.remarks);
        unit.log.append(outcome.log);
        let copy = (!body.blocks.is_empty()).then(|| {
            unit.log.remarks.extend(remarks);
            add_copy(unit, id, body)
        });
        self.copies.insert(key.clone(), copy);
    }
}

/// Whether a body saves at least `1 / share` of the cost `before`.
fn saves(body: &Body, before: usize, share: usize) -> bool {
    run_cost(body) + (before / share).max(3) <= before
}

fn add_copy(unit: &mut ModuleUnit, id: FuncId, body: Body) -> FuncId {
    let (names, original) = (&unit.module.names, &unit.module.functions[id]);
    let mut candidates = (1..).map(|number| format!("{}.for{number}", &names[original.name]));
    let name = candidates.find(|text| names.find(text).is_none()).unwrap_or_default();
    unit.add_copy(id, &name, original.with_body(body))
}
