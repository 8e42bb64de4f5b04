//! What a module pass works with.

use super::attempts::Attempt;
use super::context::{Cache, Context, FunctionFacts, Phase};
use super::function_context::{FunctionUnit, Outcome, Sharing};
use crate::pass::Pass;
use crate::records::Log;
use irc_analysis::{CallGraph, Promises, Summaries, address_taken, reachable_from_mentions};
use irc_ir::{Arena, Body, FuncId, Function, Global, GlobalId, OrderedSet, SideTables, StrId, Symbol};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::{Deref, RangeFrom};
use std::sync::OnceLock;

/// The unit of a module pass. It reads as the [`Context`], and all edits go through its methods, so that no cached analysis
/// goes stale and the driver knows which functions have changed.
pub(crate) struct ModuleUnit {
    context: Context,
    pub log: Log,
    /// The pass that is running.
    pub pass: Pass,
    pub stale: Arena<FuncId, Staleness>,
    /// The functions that have been edited since they were last cleaned up.
    pub edited: BTreeSet<FuncId>,
    /// The functions that the running pass has made, each with those that it made it from.
    pub origins: FxHashMap<FuncId, Vec<FuncId>>,
    /// What has been made from each function of the original module.
    copies: FxHashMap<FuncId, Copies>,
    cache: ModuleCache,
}

/// What has changed for a function since it was last simplified. Each variant includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Staleness {
    Nothing,
    /// Only what it would cost to inline its calls.
    Callees,
    /// Its body, or what it knows of its calls' effects and results.
    Anything,
}

/// The analyses that walk the whole module. Most module passes change nothing, and the next one then reuses them.
#[derive(Default)]
struct ModuleCache {
    reachable: OnceLock<OrderedSet<Symbol>>,
    live: OnceCell<Vec<FuncId>>,
    hosts: OnceCell<Vec<FuncId>>,
    address_taken: OnceCell<Arena<FuncId, bool>>,
    /// Whether nothing has changed since the context's call graph was made.
    is_graph_current: bool,
}

pub(crate) struct Copies {
    /// The numbers that are left for naming copies.
    pub numbers: RangeFrom<usize>,
    /// How many copies have been charged to the budget for variants.
    pub variants: usize,
}

impl Deref for ModuleUnit {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// Cached analyses.
impl ModuleUnit {
    /// The functions and globals that a root reaches.
    pub fn reachable(&self) -> &OrderedSet<Symbol> {
        self.cache.reachable.get_or_init(|| {
            self.find_outlines();
            reachable_from_mentions(&self.module, |id| self.mentions(id))
        })
    }

    /// The functions with bodies that a root reaches, in the module's order.
    pub fn live_functions(&self) -> Vec<FuncId> {
        let functions = &self.module.functions;
        let is_live = |&id: &FuncId| self.reachable().contains(&Symbol::Function(id)) && !functions[id].is_extern();
        self.cache.live.get_or_init(|| functions.keys().filter(is_live).collect()).clone()
    }

    /// The live functions that launch kernels, or copy, allocate or free device memory.
    pub fn hosts(&self) -> Vec<FuncId> {
        let uses_device = |&id: &FuncId| self.mentions(id).uses_device();
        self.cache.hosts.get_or_init(|| self.live_functions().into_iter().filter(uses_device).collect()).clone()
    }

    /// Whether each function may get calls that the module does not show: through its address, or from a rewrite rule.
    pub fn address_taken(&self) -> &Arena<FuncId, bool> {
        self.cache.address_taken.get_or_init(|| {
            self.find_outlines();
            let mut taken = address_taken(&self.module, |id| self.mentions(id));
            taken.iter_mut().for_each(|(id, is_taken)| *is_taken |= self.rules_match(id));
            taken
        })
    }
}

/// Edits.
impl ModuleUnit {
    /// A function, to change. The driver will clean it up after the pass, and simplify it again later.
    pub fn edit(&mut self, id: FuncId) -> &mut Function {
        self.mark_edited(id);
        self.preserve_original(id);
        &mut self.context.module.functions[id]
    }

    /// Like [`Self::edit`], for an edit that reads the module meanwhile, makes remarks or runs function passes.
    pub fn edit_with<T>(&mut self, id: FuncId, script: impl FnOnce(&mut FunctionUnit) -> T) -> T {
        self.mark_edited(id);
        self.with_function(id, script)
    }

    /// Like [`Self::edit_with`], for an edit that only sends calls to copies of their callees.
    pub fn redirect_calls(&mut self, id: FuncId, script: impl FnOnce(&mut FunctionUnit)) {
        self.stale[id] = self.stale[id].max(Staleness::Callees);
        self.with_function(id, script);
    }

    fn preserve_original(&mut self, id: FuncId) {
        self.context.evaluations.preserve(id, || self.context.module.functions[id].body.clone());
    }

    fn mark_edited(&mut self, id: FuncId) {
        self.context_mut().facts[id].cache = Cache::default();
        self.stale[id] = Staleness::Anything;
        self.edited.insert(id);
    }

    /// Adds a function that was made from `original`. It starts with the effects of that one.
    pub fn add_copy(&mut self, original: FuncId, name: &str, function: Function) -> FuncId {
        self.origins.insert(self.stale.push(Staleness::Anything), vec![original]);
        let context = self.context_mut();
        let name = context.module.names.intern(name);
        context.summaries.add_copy(original);
        context.evaluations.add_copy(original);
        context.facts.push(FunctionFacts { launch_sizes: context.facts[original].launch_sizes, ..Default::default() });
        context.module.functions.push(Function { name, linkage: irc_ir::Linkage::Internal, ..function })
    }

    /// The count of what has been made from a function, and from the other copies of its original.
    pub fn copies_of(&mut self, id: FuncId) -> &mut Copies {
        self.copies.entry(self.context.original(id)).or_insert(Copies { numbers: 1.., variants: 0 })
    }

    /// Makes some globals constant, and lets `adjust` change each to suit. What was computed while they were variables is forgotten.
    pub fn make_constant(&mut self, ids: &[GlobalId], adjust: impl Fn(&mut Global)) {
        if ids.is_empty() {
            return;
        }
        let Context { facts, evaluations, module, .. } = self.context_mut();
        facts.values_mut().for_each(|facts| _ = facts.cache.inline_cost.take());
        evaluations.forget_reads();
        for &id in ids {
            module.globals[id].constant = true;
            adjust(&mut module.globals[id]);
        }
    }

    /// This leaves the cached analyses as they are.
    pub fn mark_module_pass(&mut self, is_running: bool) {
        self.context.is_in_module_pass = is_running;
    }

    pub fn facts_mut(&mut self, id: FuncId) -> &mut FunctionFacts {
        &mut self.context.facts[id]
    }

    pub fn intern_string(&mut self, bytes: &[u8]) -> StrId {
        self.context.module.intern_string(bytes)
    }

    pub fn enter(&mut self, phase: Phase) {
        self.context.phase = phase;
    }

    /// Charges instructions to the module's budget for growth, unless too little of that is left.
    pub fn try_grow(&mut self, size: usize) -> bool {
        self.context.growth_left.checked_sub(size).map(|left| self.context.growth_left = left).is_some()
    }

    /// Brings the call graph up to date. Another thread meanwhile finds what is reachable, which is usually needed next.
    pub fn update_call_graph(&mut self) {
        if std::mem::replace(&mut self.cache.is_graph_current, true) {
            return;
        }
        self.find_outlines();
        let Self { context, cache: ModuleCache { reachable, .. }, .. } = self;
        let (module, mentions) = (&context.module, |id| context.mentions(id));
        let graph = context.threads.beside(
            module.functions.len(),
            || CallGraph::from_mentions(module, mentions),
            || _ = reachable.get_or_init(|| reachable_from_mentions(module, mentions)),
        );
        context.threads.discard(std::mem::replace(&mut context.graph, graph));
    }

    /// Infers the effects of all functions from scratch.
    pub fn update_all_effects(&mut self) {
        self.update_call_graph();
        self.context.summaries = Summaries::infer_on(&self.module, &self.graph, Promises::Trust, &self.threads);
    }

    /// Updates the effects of a function that has lost the parameters which it did not need.
    pub fn keep_parameters(&mut self, id: FuncId, needed: &[bool]) {
        self.context.summaries.keep_parameters(id, needed);
    }

    /// Infers the effects of the function that was added last, which nothing calls yet.
    pub fn infer_effects_of_new(&mut self, id: FuncId) {
        let context = self.context_mut();
        context.graph.add_uncalled(&context.module, id);
        context.summaries.solve_wave(&context.module, &context.graph, &[context.graph.component[id]], &context.threads);
        context.update_facts(id);
    }

    /// Runs a script on a body that is not in the module, as if it were that of the function `id`. Nothing is merged.
    pub fn try_out<T>(
        &mut self,
        id: FuncId,
        body: Body,
        script: impl FnOnce(&mut FunctionUnit) -> T,
    ) -> (T, Body, Outcome) {
        let (options, pass) = (self.options.clone(), self.pass);
        let mut unit = FunctionUnit::new(Sharing::Exclusive(self.context_mut()), &options, pass, id, body);
        (script(&mut unit), unit.body, unit.cx.outcome)
    }
}

/// For the driver and the pipeline. Passes do not use these.
impl ModuleUnit {
    pub fn new(context: Context, log: Log, pass: Pass) -> Self {
        let stale = context.module.functions.table(Staleness::Anything);
        Self {
            context,
            origins: FxHashMap::default(),
            log,
            pass,
            stale,
            edited: BTreeSet::new(),
            copies: FxHashMap::default(),
            cache: ModuleCache { is_graph_current: true, ..ModuleCache::default() },
        }
    }

    pub fn context_mut(&mut self) -> &mut Context {
        self.cache = ModuleCache::default();
        &mut self.context
    }

    pub fn into_parts(self) -> (Context, Log) {
        (self.context, self.log)
    }

    /// Runs a script on a function, with exclusive access to the context, and merges the outcome.
    pub fn with_function<T>(&mut self, id: FuncId, script: impl FnOnce(&mut FunctionUnit) -> T) -> T {
        self.preserve_original(id);
        let body = std::mem::take(&mut self.context.module.functions[id].body);
        let (result, body, outcome) = self.try_out(id, body, script);
        self.merge(id, Attempt { body, cache: Cache::default(), outcome });
        result
    }

    /// Gives back what the attempt has replaced, so that a caller with many can [discard](irc_ir::Threads::discard) them.
    pub(super) fn merge(&mut self, id: FuncId, Attempt { body, cache, outcome }: Attempt) -> impl Send + use<> {
        let context = self.context_mut();
        let mut old = std::mem::replace(&mut context.module.functions[id].body, body);
        context.evaluations.preserve(id, || std::mem::take(&mut old));
        let old_cache = std::mem::replace(&mut context.facts[id].cache, cache);
        context.growth_left = context.growth_left.saturating_sub(outcome.growth);
        for (callee, change) in outcome.call_sites {
            let sites = &mut context.graph.call_sites[callee];
            *sites = (i64::from(*sites) + change).max(0) as u32;
        }
        self.log.append(outcome.log);
        (old, old_cache)
    }
}
