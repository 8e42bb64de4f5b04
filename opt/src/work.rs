//! What passes on one function have to work with.
//!
//! Several functions may be worked on at once, so such a pass only reads the [`Context`], and its [`Outcome`] is taken in
//! afterwards. Evaluating a call for the first time does change the context. Work that shares it then gives up, and is
//! done again alone.

use crate::context::Context;
use crate::evaluation::Verdict;
use crate::passes::Measure;
use crate::records::{Dump, Ground, LastStep, Log, Topic};
use crate::{OptOptions, Pass};
use irc_analysis::Aliasing;
use irc_ir::{Block, Body, Constant, FuncId, GlobalId, Image, Loc, Type};
use rustc_hash::FxHashMap;
use std::ops::Deref;
use std::sync::Arc;

enum Access<'c> {
    Shared(&'c Context),
    Alone(&'c mut Context),
}

/// What work on a function leaves, beside the new body.
#[derive(Default)]
pub(crate) struct Outcome {
    pub log: Log,
    /// How many instructions inlining has added.
    pub growth: usize,
    /// How many calls of each function have come or gone.
    pub call_sites: FxHashMap<FuncId, i64>,
}

pub(crate) struct Work<'c> {
    access: Access<'c>,
    pub options: &'c OptOptions,
    pub function: FuncId,
    pub outcome: Outcome,
    /// Whether it has had to give up. What it has done is then worth nothing.
    pub is_blocked: bool,
    /// The pass that is running, and the place of the instruction that it is at, if it says.
    pub at: (Pass, Loc),
    /// The function as the last pass left it, if stages are recorded.
    pub last_dump: Option<Arc<Dump>>,
    is_watched: bool,
}

impl Deref for Work<'_> {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        match &self.access {
            Access::Shared(context) => context,
            Access::Alone(context) => context,
        }
    }
}

impl Context {
    /// Works on a body that is, or is to become, that of a function. The outcome is not taken in.
    pub fn work_alone<T>(&mut self, id: FuncId, script: impl FnOnce(&mut Work) -> T) -> (T, Outcome) {
        let options = self.options.clone();
        let mut work = Work::new(Access::Alone(self), &options, id);
        (script(&mut work), work.outcome)
    }

    /// Takes a function's body out of the module while `script` changes it.
    pub fn with_body<T>(&mut self, id: FuncId, script: impl FnOnce(&mut Work, &mut Body) -> T) -> T {
        let mut body = std::mem::take(&mut self.module.functions[id].body);
        let (result, outcome) = self.work_alone(id, |work| script(work, &mut body));
        self.take_in(id, body, outcome);
        result
    }

    /// Works on a copy of a function's body, unless that turns out to need the context to itself.
    pub fn attempt(&self, id: FuncId, script: impl FnOnce(&mut Work, &mut Body)) -> Option<(Body, Outcome)> {
        let mut work = Work::new(Access::Shared(self), &self.options, id);
        let mut body = self.module.functions[id].body.clone();
        script(&mut work, &mut body);
        (!work.is_blocked).then_some((body, work.outcome))
    }

    pub fn take_in(&mut self, id: FuncId, body: Body, outcome: Outcome) {
        self.module.functions[id].body = body;
        self.measures.grow(self.module.functions.len(), Measure::new());
        self.measures[id] = Measure::new();
        self.log.append(outcome.log);
        self.growth_left = self.growth_left.saturating_sub(outcome.growth);
        for (callee, change) in outcome.call_sites {
            let sites = &mut self.graph.call_sites[callee];
            *sites = (i64::from(*sites) + change).max(0) as u32;
        }
    }
}

impl<'c> Work<'c> {
    fn new(access: Access<'c>, options: &'c OptOptions, function: FuncId) -> Self {
        let (outcome, at) = (Outcome::default(), (Pass::Tidy, Loc::NONE));
        let mut work =
            Self { access, options, function, outcome, is_blocked: false, at, last_dump: None, is_watched: false };
        work.is_watched = options.watch.covers(&work.module, function);
        work
    }

    pub fn watches(&self, topic: Topic) -> bool {
        self.options.watch.has(topic) && self.is_watched
    }

    /// The function's name as records give it.
    pub fn name(&self) -> String {
        self.module.names[self.module.functions[self.function].name].into()
    }

    pub fn aliasing(&self, body: &Body, order: &[Block]) -> Aliasing<'_> {
        Aliasing::new(&self.module, self.function, body, order, &self.summaries)
    }

    /// Whether the function has places that threads must reach together, so that its branches must stay.
    pub fn is_convergent(&self) -> bool {
        self.summaries[self.function].convergent
    }

    /// How many instructions call a function, as far as this work can tell.
    pub fn call_sites(&self, callee: FuncId) -> i64 {
        i64::from(self.graph.call_sites[callee]) + self.outcome.call_sites.get(&callee).unwrap_or(&0)
    }

    /// Counts a step, unless the limit on them has been reached. A pass as a whole has no ground.
    #[inline]
    pub fn take_step(&self, ground: impl FnOnce() -> Option<Ground>) -> bool {
        self.countdown.as_ref().is_none_or(|countdown| {
            countdown.take(|number| {
                let (pass, place) = (self.at.0, self.module.sources.place(self.at.1));
                LastStep { number, pass, function: Some(self.name()), ground: ground(), place }
            })
        })
    }

    pub fn evaluate(&mut self, callee: FuncId, args: Vec<Constant>) -> Arc<Verdict> {
        match &mut self.access {
            Access::Alone(context) => context.evaluate(callee, args),
            Access::Shared(context) => context.recall(callee, args).unwrap_or_else(|_| {
                self.is_blocked = true;
                Arc::new(Verdict::Unproven)
            }),
        }
    }

    /// A `const` that holds an aggregate which was computed at compile time. `None` if the work is blocked.
    pub fn constant_global(&mut self, ty: Type, image: &Arc<Image>) -> Option<GlobalId> {
        let global = match &mut self.access {
            Access::Alone(context) => Some(context.constant_global(ty, image)),
            Access::Shared(context) => context.constants.get(&(ty, image.clone())).copied(),
        };
        self.is_blocked |= global.is_none();
        global
    }
}
