//! What a function pass works with.
//!
//! Several functions may be optimized at once, so a function pass only reads the [`Context`]. What it has to add goes into
//! its [`Outcome`], which the driver merges afterwards. The exception is the first evaluation of a call, which does change
//! the context. Work that shares the context aborts there, and is redone with exclusive access, unless it can guess the result.
//! Evaluating a function that has effects seldom succeeds, so that is guessed to fail. And a large function, which is expensive
//! to redo, previews a few calls on an interpreter of its own. All [guesses](super::attempts) are checked afterwards.

use super::context::Context;
use crate::analyses::Analyses;
use crate::evaluation::{Call, Run, Verdict};
use crate::options::OptOptions;
use crate::pass::Pass;
use crate::records::{Dump, Justification, LastStep, Log, Topic};
use irc_analysis::Aliasing;
use irc_ir::{Block, Body, Constant, FuncId, GlobalId, Image, Loc, OrderedMap, Type};
use rustc_hash::FxHashMap;
use std::ops::Deref;
use std::sync::Arc;

/// The unit of a function pass.
pub(crate) struct FunctionUnit<'c> {
    pub cx: FunctionContext<'c>,
    /// While the pass runs, the module does not have the function's current body.
    pub body: Body,
    pub analyses: Analyses,
}

pub(super) enum Sharing<'c> {
    Shared(&'c Context),
    Exclusive(&'c mut Context),
}

/// What work on a function produces, besides the new body.
#[derive(Default)]
pub(crate) struct Outcome {
    pub log: Log,
    /// How many instructions inlining has added.
    pub growth: usize,
    /// The change in the number of calls of each function.
    pub call_sites: FxHashMap<FuncId, i64>,
    /// The calls that were not evaluated, in order, each with the result that was guessed, or `None` if it was taken to fail.
    pub(super) guesses: OrderedMap<Call, Option<Constant>>,
    /// Whether a remark says what came of an evaluation.
    pub(super) describes_verdicts: bool,
}

/// A view of the [`Context`] for the work on one function.
pub(crate) struct FunctionContext<'c> {
    context: Sharing<'c>,
    pub options: &'c OptOptions,
    pub function: FuncId,
    pub outcome: Outcome,
    /// Whether it needed exclusive access and did not have it. All its results are then discarded.
    pub is_aborted: bool,
    /// The pass that is running.
    pub pass: Pass,
    /// The position of the instruction that the pass is working on, if the pass keeps track of that.
    pub loc: Loc,
    /// The function as the last pass left it, if stages are recorded.
    pub last_dump: Option<Arc<Dump>>,
    is_watched: bool,
    /// The remaining budget for previews. It starts at the function's number of values, which estimates the cost of redoing it.
    preview_allowance: usize,
}

impl Deref for FunctionContext<'_> {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        match &self.context {
            Sharing::Shared(context) => context,
            Sharing::Exclusive(context) => context,
        }
    }
}

impl<'c> FunctionUnit<'c> {
    pub(super) fn new(context: Sharing<'c>, options: &'c OptOptions, pass: Pass, function: FuncId, body: Body) -> Self {
        let (outcome, loc, last_dump) = (Outcome::default(), Loc::NONE, None);
        let (is_aborted, is_watched) = (false, false);
        // If remarks are watched, an attempt that used a preview is repeated. A step limit would count its steps twice.
        let preview_allowance = if options.step_limit.is_some() { 0 } else { body.values.len() };
        let mut cx = FunctionContext {
            context,
            options,
            function,
            outcome,
            is_aborted,
            pass,
            loc,
            last_dump,
            is_watched,
            preview_allowance,
        };
        cx.is_watched = options.watch.covers(&cx.module, function);
        Self { cx, body, analyses: Analyses::default() }
    }
}

impl FunctionContext<'_> {
    pub fn watches(&self, topic: Topic) -> bool {
        let is_of_step = matches!(topic, Topic::Stages | Topic::Rewrites | Topic::EGraphs);
        self.options.watch.has(topic) && self.is_watched && !(is_of_step && self.is_in_module_pass)
    }

    /// The function's name as records give it.
    pub fn name(&self) -> String {
        self.module.names[self.module.functions[self.function].name].into()
    }

    pub fn aliasing(&self, body: &Body, order: &[Block]) -> Aliasing<'_> {
        Aliasing::new(&self.module, self.function, body, order, &self.summaries)
    }

    /// Whether the function has convergent instructions, such as barriers. Its blocks must then not be duplicated.
    pub fn is_convergent(&self) -> bool {
        self.summaries[self.function].convergent
    }

    /// How many instructions call a function, not counting what other threads are changing.
    pub fn call_sites(&self, callee: FuncId) -> i64 {
        i64::from(self.graph.call_sites[callee]) + self.outcome.call_sites.get(&callee).unwrap_or(&0)
    }

    /// Counts a step, and returns false if the step limit forbids it. The run of a whole pass has no justification.
    #[inline]
    pub fn take_step(&self, ground: impl FnOnce() -> Option<Justification>) -> bool {
        self.countdown.as_ref().is_none_or(|countdown| {
            countdown.take(|number| {
                let (pass, place) = (self.pass, self.module.sources.place(self.loc));
                LastStep { number, pass, function: Some(self.name()), ground: ground(), place }
            })
        })
    }

    pub fn evaluate(&mut self, callee: FuncId, args: Vec<Constant>) -> Arc<Verdict> {
        let context = match &mut self.context {
            Sharing::Exclusive(context) => return context.evaluate(callee, args),
            Sharing::Shared(context) => *context,
        };
        context.evaluations.recall(self.options, &context.summaries, callee, args).unwrap_or_else(|call| {
            let guess = self.outcome.guesses.entry(call).or_insert_with_key(|call| {
                if self.is_aborted || !context.summaries[callee].is_foldable() {
                    return None;
                }
                let result =
                    context.evaluations.preview(&context.module, self.options, call, &mut self.preview_allowance);
                self.is_aborted = result.is_none();
                result
            });
            Arc::new(guess.clone().map_or(Verdict::Unproven, |result| Verdict::Returns(result, Run::default())))
        })
    }

    /// A `const` that holds an aggregate which was computed at compile time. `None` if the work has to abort.
    pub fn constant_global(&mut self, ty: Type, image: &Arc<Image>) -> Option<GlobalId> {
        let global = match &mut self.context {
            Sharing::Exclusive(context) => Some(context.constant_global(ty, image)),
            Sharing::Shared(context) => context.constants.get(&(ty, image.clone())).copied(),
        };
        self.is_aborted |= global.is_none();
        global
    }
}
