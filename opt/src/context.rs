//! What passes share.

use crate::OptOptions;
use crate::evaluation::Evaluations;
use crate::passes::Measure;
use crate::records::{Countdown, Log};
use crate::threads::Threads;
use irc_analysis::{CallGraph, LaunchSizes, Summaries, Weakened};
use irc_ir::{Arena, FuncId, Global, GlobalId, Image, Module, Op, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub(crate) struct Context {
    pub module: Module,
    pub options: Arc<OptOptions>,
    pub threads: Threads,
    pub graph: CallGraph,
    pub summaries: Summaries,
    pub evaluations: Evaluations,
    pub log: Log,
    pub countdown: Option<Countdown>,
    /// The constant that a function returns whenever it does.
    pub constant_results: FxHashMap<FuncId, Op>,
    /// The functions that return an object which they have just made.
    pub constructors: FxHashSet<FuncId>,
    /// How many more instructions inlining and specialising may add to the module.
    pub growth_left: usize,
    pub measures: Arena<FuncId, Measure>,
    /// Whether evaluation is as good as over, so that overlays that it could see through may be inlined.
    pub is_late: bool,
    /// The functions that a pass over the module has changed since they were last simplified.
    pub stale: Arena<FuncId, bool>,
    /// The copy that was made of a function for some constant arguments, or `None` if that did not pay.
    pub specialisations: FxHashMap<(FuncId, crate::module::Bindings), Option<FuncId>>,
    pub copies_tried: FxHashMap<FuncId, usize>,
    /// The numbers that are left to name the kernels which are made from each original.
    pub derived_counts: FxHashMap<FuncId, std::ops::RangeFrom<usize>>,
    /// The sizes of grid and block that all launches of a kernel have, for the kernels that were made for them.
    pub launch_sizes: FxHashMap<FuncId, LaunchSizes>,
    /// Whether calls no longer fit the functions as they were written, which are what evaluation runs.
    pub has_changed_signatures: bool,
    /// The `const`s that hold aggregates which were computed at compile time.
    pub constants: FxHashMap<(Type, Arc<Image>), GlobalId>,
}

impl Context {
    pub fn new(mut module: Module, summaries: Summaries, weakened: Vec<Weakened>, options: &OptOptions) -> Self {
        let graph = CallGraph::new(&module);
        let evaluations = Evaluations::new(&module, &graph, &summaries, weakened, options);
        // An effect that is known now stays true, even where a rewrite hides its proof or inlines the promise behind it.
        for id in module.functions.keys() {
            module.functions[id].attributes.promises = summaries[id].effects;
        }
        let size: usize = module.functions.values().map(|function| function.body.size()).sum();
        Self {
            stale: module.functions.table(true),
            measures: module.functions.table(Measure::new()),
            module,
            options: Arc::new(options.clone()),
            threads: Threads::new(options),
            graph,
            summaries,
            evaluations,
            log: Log::default(),
            countdown: options.step_limit.map(Countdown::new),
            constant_results: FxHashMap::default(),
            constructors: FxHashSet::default(),
            growth_left: 6 * size + 20_000,
            is_late: false,
            specialisations: FxHashMap::default(),
            copies_tried: FxHashMap::default(),
            derived_counts: FxHashMap::default(),
            launch_sizes: FxHashMap::default(),
            has_changed_signatures: false,
            constants: FxHashMap::default(),
        }
    }

    pub fn constant_global(&mut self, ty: Type, image: &Arc<Image>) -> GlobalId {
        let module = &mut self.module;
        *self.constants.entry((ty, image.clone())).or_insert_with(|| {
            let texts = (module.globals.len()..).map(|number| format!("constant.{number}"));
            let text = texts.into_iter().find(|text| module.names.find(text).is_none()).unwrap_or_default();
            let name = module.names.intern(&text);
            module.globals.push(Global { constant: true, init: Image::clone(image), ..Global::new(name, ty) })
        })
    }

    /// Notes the effects of a function, once they have been inferred again, and what it returns.
    pub fn learn_from(&mut self, id: FuncId) {
        let function = &mut self.module.functions[id];
        function.attributes.promises = self.summaries[id].effects;
        let returns = function.body.blocks.values().filter(|block| block.exit.kind == irc_ir::ExitKind::Return);
        let mut results = returns.filter_map(|block| block.exit.operand).map(|value| function.body[value].op);
        let is_new = |op: Op| op == Op::New || matches!(op, Op::Call(callee) if self.constructors.contains(&callee));
        // A call that promises `consistent` may be merged with another, and its object with it.
        let is_plain = !function.attributes.opaque && !self.summaries[id].is_reusable();
        if is_plain && self.module.types.is_reference(function.result()) && results.clone().all(is_new) {
            self.constructors.insert(id);
        }
        if let Some(first) = results.next().filter(|op| op.is_constant() && !function.attributes.opaque)
            && results.all(|other| other == first)
        {
            self.constant_results.insert(id, first);
        }
    }
}
