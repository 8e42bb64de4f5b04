//! What passes share.

use crate::evaluation::Evaluations;
use crate::remarks::Remarks;
use crate::{OptOptions, RuleSet};
use irc_analysis::{Aliasing, CallGraph, LaunchSizes, Summaries, Weakened};
use irc_ir::{Arena, Block, Body, Diagnostic, FuncId, Global, GlobalId, Handle, Image, Module, Op, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub(crate) struct Context<'o> {
    /// The body of the function in hand is not in it.
    pub module: &'o mut Module,
    pub options: &'o OptOptions,
    pub rules: &'o RuleSet,
    pub function: FuncId,
    pub graph: CallGraph,
    pub summaries: Summaries,
    pub evaluations: Evaluations,
    pub remarks: Remarks,
    /// The constant that a function returns whenever it does.
    pub constant_results: FxHashMap<FuncId, Op>,
    /// The functions that return an object which they have just made.
    pub constructors: FxHashSet<FuncId>,
    /// How often each rule has fired.
    pub fired: Vec<u64>,
    /// How many more instructions inlining and specialising may add to the module.
    pub growth_left: usize,
    /// Whether evaluation is as good as over, so that overlays that it could see through may be inlined.
    pub is_late: bool,
    /// The functions that a pass over the module has changed since they were last simplified.
    pub stale: Arena<FuncId, bool>,
    /// The copy that was made of a function for some constant arguments, or `None` if that did not pay.
    pub specialisations: FxHashMap<(FuncId, crate::module::Bindings), Option<FuncId>>,
    pub copies_tried: FxHashMap<FuncId, usize>,
    /// The sizes of grid and block that all launches of a kernel have, for the kernels that were made for them.
    pub launch_sizes: FxHashMap<FuncId, LaunchSizes>,
    /// Whether calls no longer fit the functions as they were written, which are what evaluation runs.
    pub has_changed_signatures: bool,
    /// What `verify_each` has found.
    pub failure: Option<Vec<Diagnostic>>,
    constants: FxHashMap<(Type, Arc<Image>), GlobalId>,
}

impl<'o> Context<'o> {
    pub fn new(module: &'o mut Module, summaries: Summaries, weakened: Vec<Weakened>, options: &'o OptOptions) -> Self {
        let graph = CallGraph::new(module);
        let evaluations = Evaluations::new(module, &graph, &summaries, weakened, options);
        // An effect that is known now stays true, even where a rewrite hides its proof or inlines the promise behind it.
        for id in module.functions.keys() {
            module.functions[id].attributes.promises = summaries[id].effects;
        }
        let size: usize = module.functions.values().map(|function| function.body.size()).sum();
        Self {
            stale: module.functions.table(true),
            module,
            options,
            rules: &options.rules,
            function: FuncId::new(0),
            graph,
            summaries,
            evaluations,
            remarks: Remarks::default(),
            constant_results: FxHashMap::default(),
            constructors: FxHashSet::default(),
            fired: vec![0; options.rules.matchers.len()],
            growth_left: 6 * size + 20_000,
            is_late: false,
            specialisations: FxHashMap::default(),
            copies_tried: FxHashMap::default(),
            launch_sizes: FxHashMap::default(),
            has_changed_signatures: false,
            failure: None,
            constants: FxHashMap::default(),
        }
    }

    pub fn aliasing(&self, body: &Body, order: &[Block]) -> Aliasing<'_> {
        Aliasing::new(self.module, self.function, body, order, &self.summaries)
    }

    /// Whether the function in hand has places that threads must reach together, so that its branches must stay.
    pub fn is_convergent(&self) -> bool {
        self.summaries[self.function].convergent
    }

    /// A `const` that holds an aggregate which was computed at compile time.
    pub fn constant_global(&mut self, ty: Type, image: &Arc<Image>) -> GlobalId {
        let module = &mut *self.module;
        *self.constants.entry((ty, image.clone())).or_insert_with(|| {
            let texts = (module.globals.len()..).map(|number| format!("constant.{number}"));
            let text = texts.into_iter().find(|text| module.names.find(text).is_none()).unwrap_or_default();
            let name = module.names.intern(&text);
            module.globals.push(Global { constant: true, init: Image::clone(image), ..Global::new(name, ty) })
        })
    }

    /// Infers again the effects of a component of the call graph, and notes what its functions return.
    pub fn refine(&mut self, component: &[FuncId]) {
        self.summaries.solve(self.module, &self.graph, component);
        for &id in component {
            let function = &mut self.module.functions[id];
            function.attributes.promises = self.summaries[id].effects;
            let returns = function.body.blocks.values().filter(|block| block.exit.kind == irc_ir::ExitKind::Return);
            let mut results = returns.filter_map(|block| block.exit.operand).map(|value| function.body[value].op);
            let is_new =
                |op: Op| op == Op::New || matches!(op, Op::Call(callee) if self.constructors.contains(&callee));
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
}
