//! The module, and the facts about it that every pass may read.

use crate::analyses::{Analyses, InlineCost, Outline};
use crate::evaluation::{Evaluations, Verdict};
use crate::options::{EvalMode, OptOptions};
use crate::records::Countdown;
use irc_analysis::{CallGraph, LaunchSizes, Mentions, Summaries, Weakened};
use irc_ir::{Address, Arena, Constant, FuncId, Global, GlobalId, Image, Module, Op, Side, Threads, Type, Value};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

pub(crate) struct Context {
    pub module: Module,
    pub options: Arc<OptOptions>,
    pub threads: Threads,
    pub graph: CallGraph,
    pub summaries: Summaries,
    pub facts: Arena<FuncId, FunctionFacts>,
    pub evaluations: Evaluations,
    pub phase: Phase,
    /// Whether the module had a kernel or a device function before any pass ran.
    pub has_device_code: bool,
    /// Whether a pass over the module is running. If it runs function passes, their changes are recorded under its name.
    pub is_in_module_pass: bool,
    /// How many more instructions inlining and specialising may add to the module.
    pub growth_left: usize,
    /// Counts steps, if there is a limit on them.
    pub countdown: Option<Countdown>,
    /// The `const`s that hold aggregates which were computed at compile time.
    pub(super) constants: FxHashMap<(Type, Arc<Image>), GlobalId>,
}

/// How far the pipeline has got.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// Calls may still become constant, so overlays that evaluation can see through are not inlined yet.
    Early,
    /// Functions are being given their final form.
    Late,
    /// Parameters have been removed. Calls no longer fit the functions as they were written, so none is evaluated.
    SignaturesChanged,
}

/// What is known about one function, besides its effects.
#[derive(Default)]
pub(crate) struct FunctionFacts {
    /// The constant that it returns whenever it returns.
    pub constant_result: Option<Op>,
    /// Whether it always returns an object that it has just allocated.
    pub returns_new_object: bool,
    /// For a kernel, the grid and block sizes that all its launches have.
    pub launch_sizes: LaunchSizes,
    /// Whether its body relies on the arguments of the calls that it has now, so that it must not get other calls.
    pub assumes_its_callers: bool,
    pub(super) cache: Cache,
}

/// What has been computed from a function's body. Any edit of the body resets it.
#[derive(Default)]
pub(super) struct Cache {
    pub analyses: Analyses,
    pub inline_cost: OnceLock<InlineCost>,
    outline: OnceLock<Outline>,
}

impl Cache {
    /// For a body that is about to go into the module.
    pub fn of(body: &irc_ir::Body) -> Self {
        Self::knowing(Outline::of(body))
    }

    fn knowing(outline: Outline) -> Self {
        Self { outline: outline.into(), ..Self::default() }
    }
}

impl Context {
    pub fn new(
        mut module: Module,
        summaries: Summaries,
        weakened: Vec<Weakened>,
        source_bodies: Option<Vec<irc_ir::Body>>,
        options: &OptOptions,
        threads: Threads,
    ) -> Self {
        let outlines: Arena<FuncId, _> = threads.map_bodies(&module, Outline::of).into();
        let graph = CallGraph::from_mentions(&module, |id| &outlines[id].mentions);
        let evaluations = Evaluations::new(&module, &graph, &summaries, weakened, source_bodies, options);
        let facts = |outline| FunctionFacts { cache: Cache::knowing(outline), ..Default::default() };
        // An effect that is known now stays true, even if a rewrite hides its proof or inlines the promise behind it.
        for id in module.functions.keys() {
            module.functions[id].attributes.promises = summaries[id].effects;
        }
        let size: usize = outlines.values().map(|outline| outline.size).sum();
        Self {
            facts: Vec::from(outlines).into_iter().map(facts).collect(),
            has_device_code: module.functions.values().any(|function| function.instance.side == Side::Device),
            module,
            options: Arc::new(options.clone()),
            threads,
            graph,
            summaries,
            evaluations,
            phase: Phase::Early,
            is_in_module_pass: false,
            growth_left: 6 * size + 20_000,
            countdown: options.step_limit.map(Countdown::new),
            constants: FxHashMap::default(),
        }
    }

    /// The cached analyses of a function in the module.
    pub fn analyses(&self, id: FuncId) -> &Analyses {
        &self.facts[id].cache.analyses
    }

    pub fn outline(&self, id: FuncId) -> &Outline {
        self.facts[id].cache.outline.get_or_init(|| Outline::of(&self.module.functions[id].body))
    }

    pub fn mentions(&self, id: FuncId) -> &Mentions {
        &self.outline(id).mentions
    }

    /// Has the threads find the outlines that are not known.
    pub(super) fn find_outlines(&self) {
        let unknown = self.facts.iter().filter(|(_, facts)| facts.cache.outline.get().is_none());
        self.map_functions(unknown.map(|(id, _)| id).collect(), |id| _ = self.outline(id));
    }

    /// Shares work on some functions among the threads, and gives the results in their order.
    pub fn map_functions<T: Send>(&self, functions: Vec<FuncId>, work: impl Fn(FuncId) -> T + Sync) -> Vec<T> {
        self.threads.map(functions, |&id| self.module.functions[id].body.values.len(), work)
    }

    /// Whether a function has a loop of its own.
    pub fn has_loop(&self, id: FuncId) -> bool {
        self.analyses(id).cfg(&self.module.functions[id].body).has_cycle()
    }

    pub fn inline_cost(&self, id: FuncId) -> InlineCost {
        *self.facts[id].cache.inline_cost.get_or_init(|| InlineCost::of(&self.module, &self.module.functions[id]))
    }

    /// The function that this one is a copy of, or itself.
    pub fn original(&self, id: FuncId) -> FuncId {
        self.evaluations.originals[id].id
    }

    pub fn may_evaluate(&self) -> bool {
        self.options.eval != EvalMode::Off && self.phase != Phase::SignaturesChanged
    }

    pub(super) fn evaluate(&mut self, callee: FuncId, args: Vec<Constant>) -> Arc<Verdict> {
        self.evaluations.evaluate(&mut self.module, &self.options, &self.summaries, callee, args)
    }

    /// Evaluates the calls in a function whose arguments are all literals, so that parallel work on it need not abort
    /// at them.
    pub fn evaluate_ahead(&mut self, id: FuncId) {
        let body = &self.module.functions[id].body;
        let literal = |&arg: &Value| match body[arg].op {
            Op::Const(bits) => Some(Constant::Bits(bits.get())),
            Op::Address(symbol) => Some(Constant::Address(Address { symbol, offset: 0 })),
            _ => None,
        };
        let call = |value: Value| match body[value].op {
            Op::Call(callee) => Some((callee, body[value].args.iter().map(literal).collect::<Option<Vec<_>>>()?)),
            _ => None,
        };
        if self.may_evaluate() && self.options.passes.is_none() {
            let calls: Vec<_> = self.outline(id).literal_calls.iter().copied().filter_map(call).collect();
            calls.into_iter().for_each(|(callee, args)| _ = self.evaluate(callee, args));
        }
    }

    pub(super) fn constant_global(&mut self, ty: Type, image: &Arc<Image>) -> GlobalId {
        let module = &mut self.module;
        *self.constants.entry((ty, image.clone())).or_insert_with(|| {
            let texts = (module.globals.len()..).map(|number| format!("constant.{number}"));
            let text = texts.into_iter().find(|text| module.names.find(text).is_none()).unwrap_or_default();
            let name = module.names.intern(&text);
            module.globals.push(Global { constant: true, init: Image::clone(image), ..Global::new(name, ty) })
        })
    }

    /// Updates the facts about a function, once its effects have been inferred again.
    pub fn update_facts(&mut self, id: FuncId) {
        self.module.functions[id].attributes.promises = self.summaries[id].effects;
        let (function, results) = (&self.module.functions[id], &self.outline(id).results);
        if function.attributes.opaque {
            return;
        }
        let is_new =
            |&op: &Op| op == Op::New || matches!(op, Op::Call(callee) if self.facts[callee].returns_new_object);
        // Two calls of a `consistent` function may be merged, and would then give the same object.
        let may_be_new = !self.summaries[id].is_reusable() && self.module.types.is_reference(function.result());
        let returns_new_object = may_be_new && results.iter().all(is_new);
        let constant = results.first().copied().filter(|&op| op.is_constant() && results.iter().all(|&it| it == op));
        let facts = &mut self.facts[id];
        facts.returns_new_object |= returns_new_object;
        facts.constant_result = constant.or(facts.constant_result);
    }
}

impl Context {
    /// Whether some rule speaks of this function's calls. It must be a plain method, and be total.
    pub fn rules_match(&self, id: FuncId) -> bool {
        let (function, summary) = (&self.module.functions[id], &self.summaries[id]);
        self.options.rules.mentions(&self.module.names[function.instance.method])
            && function.instance.overlay.is_none()
            && function.result().is_value()
            && summary.effects == irc_ir::EffectSet::TOTAL
            && !summary.convergent
    }
}
