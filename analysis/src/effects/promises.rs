//! Checks promised effects: which still hold under the table in force, and which every path breaks.

use super::infer::symbol_behind;
use super::memory::Origins;
use super::paths::Paths;
use super::{Cause, Memory, Promises, Reason, Step, Summaries};
use crate::CallGraph;
use irc_ir::{
    Arena, Block, Cfg, Code, Diagnostic, Effect, EffectSet, ExitKind, FuncId, Function, Keyword, Linkage, Loc, Module,
    Op, SideTables, Symbol, Value,
};
use rustc_hash::FxHashSet;
use std::cell::OnceCell;

/// A promise that does not hold under the table in force.
#[derive(Clone, Copy, Debug)]
pub struct Weakened {
    /// The instance whose method made the promise.
    pub function: FuncId,
    /// The effect that it promised.
    pub effect: Effect,
    /// An overlay that the function reaches, and that does not keep the effect.
    pub overlay: FuncId,
}

/// For each effect, a reachable overlay that does not preserve it. Among several, that of the deepest table is kept.
type Obstacles = [Option<FuncId>; Effect::ALL.len()];

/// Removes from each function the promises that some overlay which it reaches does not preserve.
///
/// One promise may show that an overlay preserves an effect, which may in turn keep another promise valid. So this
/// starts without any doubtful promise, and restores those that become justified. No promise can then depend on itself.
pub fn weaken_promises(module: &mut Module) -> Vec<Weakened> {
    const MOST_ROUNDS: usize = 16;
    let written: Arena<FuncId, EffectSet> = module.functions.values().map(|f| f.attributes.promises).collect();
    let has_overlay = module.functions.values().any(|function| function.instance.overlay.is_some());
    if !has_overlay || written.values().all(|promises| promises.is_empty()) {
        return Vec::new();
    }
    let graph = CallGraph::new(module);
    let mut kept = module.functions.table(EffectSet::NONE);
    let mut weakened = Vec::new();
    let reached = obstacles(module, &graph, &kept, &module.functions.table(Obstacles::default()));
    let seen_by_handlers = module.functions.iter().map(|(id, it)| seen_by_handlers(it, reached[id])).collect();
    for _ in 0..MOST_ROUNDS {
        let obstacles = obstacles(module, &graph, &kept, &seen_by_handlers);
        weakened.clear();
        for id in module.functions.keys() {
            let depth = |id: FuncId| module.functions[id].instance.table_depth;
            let blocker = |effect: Effect| obstacles[id][effect as usize].filter(|&overlay| depth(overlay) > depth(id));
            let lost = written[id]
                .iter()
                .filter_map(|effect| Some(Weakened { function: id, effect, overlay: blocker(effect)? }));
            weakened.extend(lost);
            let holding = written[id].iter().filter(|&effect| blocker(effect).is_none()).collect();
            module.functions[id].attributes.promises = holding;
        }
        let summaries = Summaries::infer_with(module, &graph, Promises::Trust);
        let now = module.functions.keys().map(|id| effects_kept(module, &summaries, id)).collect();
        if std::mem::replace(&mut kept, now) == kept {
            break;
        }
    }
    weakened
}

/// The effects that an overlay preserves, so that its callers' promises of them stay valid.
fn effects_kept(module: &Module, summaries: &Summaries, overlay: FuncId) -> EffectSet {
    let quiet = |id: FuncId| summaries[id].has(Effect::EffectFreeOnReturn);
    let faithful = quiet(overlay) && module.functions[overlay].instance.shadows.is_some_and(quiet);
    if faithful { summaries[overlay].effects } else { EffectSet::NONE }
}

/// No overlay promises what it throws, or what it does before it throws, and a handler can see both.
fn seen_by_handlers(function: &Function, reached: Obstacles) -> Obstacles {
    let catches = function.body.has_handlers() || function.body.values.values().any(|inst| inst.op == Op::TryCall);
    reached.map(|overlay| overlay.filter(|_| catches))
}

fn obstacles(
    module: &Module,
    graph: &CallGraph,
    kept: &Arena<FuncId, EffectSet>,
    seen_by_handlers: &Arena<FuncId, Obstacles>,
) -> Arena<FuncId, Obstacles> {
    let depth = |id: Option<FuncId>| id.map_or(0, |id| module.functions[id].instance.table_depth);
    let merge =
        |a: Obstacles, b: Obstacles| std::array::from_fn(|at| if depth(b[at]) > depth(a[at]) { b[at] } else { a[at] });
    let own = |id: FuncId| {
        let itself = std::array::from_fn(|at| (depth(Some(id)) > 0 && !kept[id].has(Effect::ALL[at])).then_some(id));
        merge(itself, seen_by_handlers[id])
    };
    let calls_indirectly = |id: FuncId| {
        let body = &module.functions[id].body;
        body.insts().any(|value| body[value].op.calls_indirectly())
    };
    let mut found = module.functions.table(Obstacles::default());
    // An indirect call may reach any function whose address is taken. The first sweep collects their obstacles.
    let mut indirect = Obstacles::default();
    for _ in 0..2 {
        for component in &graph.components {
            let callees = component.iter().flat_map(|&id| &graph.callees[id]).map(|&callee| found[callee]);
            let unseen = component.iter().filter(|&&id| calls_indirectly(id)).map(|_| indirect);
            let all =
                callees.chain(unseen).chain(component.iter().map(|&id| own(id))).fold(Obstacles::default(), merge);
            component.iter().for_each(|&id| found[id] = all);
        }
        indirect =
            module.functions.keys().filter(|&id| graph.address_taken[id]).map(|id| found[id]).fold(indirect, merge);
    }
    found
}

/// Finds the promises that every path of their function breaks. `summaries` must trust promises.
pub fn broken_promises(module: &Module, summaries: &Summaries) -> Vec<(FuncId, Effect, Diagnostic)> {
    let doubtful = |id: FuncId| module.functions[id].attributes.promises - summaries[id].inferred;
    let suspects = module.functions.keys().filter(|&id| !module.functions[id].is_extern() && !doubtful(id).is_empty());
    let mut search =
        BrokenPromiseSearch { module, summaries, changeable: OnceCell::new(), verdicts: Default::default() };
    let mut broken = Vec::new();
    for id in suspects {
        let Some((effect, steps)) =
            doubtful(id).iter().find_map(|effect| Some((effect, search.always_breaks(id, effect, 0)?)))
        else {
            continue;
        };
        let function = &module.functions[id];
        let through = if function.attributes.promises == EffectSet::TOTAL { " (through `total`)" } else { "" };
        let message = format!("{} promises {effect}{through}, but breaks it on every path", module.describe(id));
        let mut error = Code::BrokenPromise.error(steps[0].place.clone(), message);
        error.notes.extend(steps.iter().map(|step| step.note(module)));
        broken.push((id, effect, error.note_at(module.sources.place(function.loc), "the promise")));
    }
    broken
}

/// The global variables that some instruction visibly may change.
fn changeable_globals(module: &Module) -> FxHashSet<Symbol> {
    let exported = module.globals.iter().filter(|(_, global)| global.linkage == Linkage::Export && !global.constant);
    let mut found: FxHashSet<Symbol> = exported.map(|(id, _)| Symbol::Global(id)).collect();
    for body in module.functions.values().map(|function| &function.body) {
        let stores = body.insts().map(|value| &body[value]).filter(|inst| matches!(inst.op, Op::Store | Op::Atomic(_)));
        found.extend(stores.filter_map(|inst| symbol_behind(body, inst.args[0])));
    }
    found
}

struct BrokenPromiseSearch<'a> {
    module: &'a Module,
    summaries: &'a Summaries,
    changeable: OnceCell<FxHashSet<Symbol>>,
    /// Cached answers, by function, effect, and whether that function is the one that makes the promise.
    verdicts: rustc_hash::FxHashMap<(FuncId, Effect, bool), Option<Vec<Step>>>,
}

impl BrokenPromiseSearch<'_> {
    /// The first violation of the effect, if every path through the function has one.
    fn always_breaks(&mut self, id: FuncId, effect: Effect, depth: u32) -> Option<Vec<Step>> {
        const DEEPEST: u32 = 32;
        let summary = &self.summaries[id];
        let excused = depth > 0 && summary.has(effect);
        if self.module.functions[id].is_extern() || summary.inferred.has(effect) || excused || depth > DEEPEST {
            return None;
        }
        if let Some(known) = self.verdicts.get(&(id, effect, depth == 0)) {
            return known.clone();
        }
        self.verdicts.insert((id, effect, depth == 0), None);
        let verdict = match effect {
            Effect::Nothrow if summary.must_throw && self.never_returns_as_written(id) => {
                Some(self.summaries.explain(self.module, id, effect))
            }
            Effect::Nothrow => None,
            _ => self.search_paths(id, effect, depth),
        };
        self.verdicts.insert((id, effect, depth == 0), verdict.clone());
        verdict
    }

    /// Whether every path ends in a `throw` of this body, rather than in a call that does not return.
    fn never_returns_as_written(&self, id: FuncId) -> bool {
        let last = self.summaries.explain(self.module, id, Effect::Nothrow).pop();
        last.is_some_and(|step| matches!(step.reason, Reason::Throws(_)))
    }

    fn search_paths(&mut self, id: FuncId, effect: Effect, depth: u32) -> Option<Vec<Step>> {
        let (module, summaries) = (self.module, self.summaries);
        let (function, body) = (&module.functions[id], &module.functions[id].body);
        let cfg = Cfg::new(body);
        let callee = |value: Value| if let Op::Call(callee) = body[value].op { Some(&summaries[callee]) } else { None };
        let (paths, origins) =
            (Paths::new(module, body, &cfg, callee, |_| false), Origins::new(module, body, &cfg, summaries));
        let step = |reason, loc: Loc| Step { function: id, reason, place: module.place_in(body, loc) };
        // A path that throws before the violation keeps the promise, unless the promise also covers throwing paths.
        let throwing_keeps = match effect {
            Effect::Terminates => true,
            Effect::EffectFree => !function.attributes.promises.has(Effect::Nothrow),
            _ => false,
        };
        let (mut first, mut seen, mut stack) = (None, body.blocks.table(false), vec![Block::ENTRY]);
        'paths: while let Some(block) = stack.pop() {
            if std::mem::replace(&mut seen[block], true) {
                continue;
            }
            for &value in paths.insts(body, block) {
                if let Some((reason, below)) = self.breach(id, value, effect, &origins, depth) {
                    first.get_or_insert([step(reason, body[value].loc)].into_iter().chain(below).collect());
                    continue 'paths;
                }
                let unseen = matches!(body[value].op, Op::CallIndirect(_) | Op::Launch(..) | Op::ThrowSaved);
                let may_throw =
                    unseen || paths.throwing[value] || callee(value).is_some_and(|c| !c.has(Effect::Nothrow));
                if may_throw && throwing_keeps {
                    return None;
                }
            }
            let exit = &body[block].exit;
            let is_fresh = |value: Value| origins.of(value) == Memory::FRESH && body[value].op == Op::New;
            match exit.kind {
                _ if paths.cut[block].is_some() && matches!(effect, Effect::EffectFreeOnReturn) => {}
                _ if paths.cut[block].is_some() => return None,
                ExitKind::Return if effect == Effect::Consistent && exit.operand.is_some_and(is_fresh) => {
                    first.get_or_insert(vec![step(Reason::ReturnsFresh, exit.loc)]);
                }
                ExitKind::Throw(_) if effect == Effect::EffectFreeOnReturn => {}
                ExitKind::Return | ExitKind::Throw(_) | ExitKind::Unreachable => return None,
                _ => stack.extend(exit.successors()),
            }
        }
        let endless = summaries[id].cause(effect).filter(|_| effect == Effect::Terminates);
        let verdict = first.or(endless.map(|Cause { reason, loc }| vec![step(reason, loc)]));
        // These two effects promise nothing about paths that throw, so a function that may throw does not always break
        // them.
        verdict
            .filter(|_| !matches!(effect, Effect::EffectFreeOnReturn | Effect::Consistent) || summaries[id].may_return)
    }

    /// The way in which this instruction is certain to violate the effect, if there is one.
    fn breach(
        &mut self,
        id: FuncId,
        value: Value,
        effect: Effect,
        origins: &Origins,
        depth: u32,
    ) -> Option<(Reason, Vec<Step>)> {
        let body = &self.module.functions[id].body;
        let (inst, word) = (&body[value], body.word(value));
        let writing = matches!(effect, Effect::EffectFree | Effect::EffectFreeOnReturn);
        let reason = match inst.op {
            Op::Call(callee) if !writing || self.summaries[callee].writes.meets(Memory::GLOBAL | Memory::OTHER) => {
                let below = self.always_breaks(callee, effect, depth + 1)?;
                let stays_inside = below.last().is_some_and(|step| step.reason == Reason::ReturnsFresh);
                return (!stays_inside).then_some((Reason::Calls(callee), below));
            }
            Op::Print | Op::Barrier | Op::Fence(..) | Op::Shuffle(_) | Op::Vote(_) if writing => {
                Reason::Instruction(word)
            }
            Op::Store | Op::SetField(_) | Op::Atomic(_) if writing => {
                // A callee's argument may point to a stack slot of the promising function, so only that function's own
                // arguments count.
                let lasting = if depth == 0 { Memory::GLOBAL | Memory::ARGUMENTS } else { Memory::GLOBAL };
                let memory = origins.of(inst.args[0]);
                (!memory.is_empty() && (memory - lasting).is_empty())
                    .then(|| Reason::Writes(word, symbol_behind(body, inst.args[0])))?
            }
            Op::Load if effect == Effect::Consistent => Reason::Reads(
                word,
                Some(symbol_behind(body, inst.args[0]).filter(|symbol| {
                    self.changeable.get_or_init(|| changeable_globals(self.module)).contains(symbol)
                })?),
            ),
            _ => return None,
        };
        Some((reason, Vec::new()))
    }
}
