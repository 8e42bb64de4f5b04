//! What goes with every run of a pass: tidying, checking, timing, recording, and blame for a fault.

use crate::Pass;
use crate::context::Context;
use crate::module::live_functions;
use crate::passes::{Measure, Scope, tidy};
use crate::records::{Dump, LastStep, Record, Stage, Topic, Values};
use crate::work::Work;
use irc_ir::{Body, Cfg, Diagnostic, Errors, FuncId, Function, Loc, Module, OrderedMap, Severity};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Instant;

/// What is kept of a function from before a pass, to tell afterwards what the pass did.
pub(crate) struct Before {
    dump: Option<Arc<Dump>>,
    values: Option<Values>,
}

impl Before {
    pub fn new(module: &Module, id: FuncId, body: &mut Body, watch: &crate::Watch, last: Option<Arc<Dump>>) -> Self {
        body.pin_labels(module);
        body.take_replaced();
        let dump = watch.has(Topic::Stages).then(|| last.unwrap_or_else(|| Arc::new(Dump::new(module, id, body))));
        Self { dump, values: watch.has(Topic::Rewrites).then(|| Values::new(module, body)) }
    }

    /// Adds to the records that the pass has made itself. Returns the function's dump, if that is wanted.
    pub fn record(
        self,
        module: &Module,
        id: FuncId,
        body: &mut Body,
        pass: Pass,
        records: &mut Vec<Record>,
    ) -> Option<Arc<Dump>> {
        let changes = self.values.map(|values| values.changes(module, id, body, pass, records));
        records.extend(changes.into_iter().flatten());
        let (before, after) = (self.dump?, Dump::new(module, id, body));
        let is_same = (&before.text, &before.declarations) == (&after.text, &after.declarations);
        let after = if is_same { before.clone() } else { Arc::new(after) };
        let function = module.names[module.functions[id].name].into();
        records.push(Record::Stage(Stage { function, pass, before: Some(before), after: after.clone() }));
        Some(after)
    }
}

impl Work<'_> {
    /// Runs a pass. Every pass finds the body compact, and may leave it untidy. Returns whether it changed anything.
    pub fn run(&mut self, pass: Pass, body: &mut Body) -> bool {
        let Scope::Function(run) = pass.scope() else { return false };
        self.at = (pass, Loc::NONE);
        if self.is_blocked || self.outcome.log.failure.is_some() || !self.take_step(|| None) {
            return false;
        }
        let watch = &self.options.watch;
        let before = (watch.needs_labels() && watch.covers(&self.module, self.function)).then(|| {
            let last = self.last_dump.take();
            (Before::new(&self.module, self.function, body, watch, last), self.outcome.log.records.len())
        });
        let changed = self.run_guarded(pass, run, body) && !self.is_blocked;
        if changed && self.outcome.log.failure.is_none() {
            self.run_guarded(Pass::Tidy, |work, body| (tidy::tidy(work, body), true).1, body);
        }
        if let Some((before, first)) = before.filter(|_| self.outcome.log.failure.is_none()) {
            let mut records = self.outcome.log.records.split_off(first);
            self.last_dump = before.record(&self.module, self.function, body, pass, &mut records);
            self.outcome.log.records.extend(records);
        }
        changed
    }

    fn run_guarded(&mut self, pass: Pass, run: fn(&mut Work, &mut Body) -> bool, body: &mut Body) -> bool {
        let start = self.watches(Topic::Times).then(Instant::now);
        let changed = catch_unwind(AssertUnwindSafe(|| run(self, body))).unwrap_or_else(|panic| {
            let place = self.module.sources.place(self.module.functions[self.function].loc);
            blame(panic, format!("pass `{pass}` failed on {}", self.module.describe(self.function)), place)
        });
        self.outcome.log.stop_clock(pass, start);
        if changed && self.options.verify_each {
            self.outcome.log.failure = verify(&self.module, self.function, body, pass);
        }
        changed
    }
}

impl Context {
    pub fn run_on_module(&mut self, pass: Pass) -> bool {
        let (Scope::Module(run), None) = (pass.scope(), &self.log.failure) else { return false };
        let step = |number| LastStep { number, pass, function: None, ground: None, place: None };
        if self.countdown.as_ref().is_some_and(|countdown| !countdown.take(step)) {
            return false;
        }
        let options = self.options.clone();
        let mut before = OrderedMap::default();
        self.for_each_labelled(|module, id, body, _| {
            before.insert(id, Before::new(module, id, body, &options.watch, None));
        });
        let start = options.watch.has(Topic::Times).then(Instant::now);
        let changed = catch_unwind(AssertUnwindSafe(|| run(self)))
            .unwrap_or_else(|panic| blame(panic, format!("pass `{pass}` failed on the module"), None));
        self.measures = self.module.functions.table(Measure::new());
        self.log.stop_clock(pass, start);
        if changed && options.verify_each && self.log.failure.is_none() {
            let (module, live) = (&self.module, live_functions(&self.module));
            self.log.failure = live.into_iter().find_map(|id| verify(module, id, &module.functions[id].body, pass));
        }
        self.for_each_labelled(|module, id, body, all| {
            let mut records = Vec::new();
            if let Some(before) = before.swap_remove(&id) {
                before.record(module, id, body, pass, &mut records);
            } else if options.watch.has(Topic::Stages) {
                let (function, after) = (module.names[module.functions[id].name].into(), Dump::new(module, id, body));
                records.push(Record::Stage(Stage { function, pass, before: None, after: Arc::new(after) }));
            }
            all.extend(records);
        });
        changed
    }

    /// Visits the live functions that are watched, if any topic names values.
    fn for_each_labelled(&mut self, mut visit: impl FnMut(&Module, FuncId, &mut Body, &mut Vec<Record>)) {
        if self.options.watch.needs_labels() && self.log.failure.is_none() {
            for id in live_functions(&self.module) {
                if self.options.watch.covers(&self.module, id) {
                    let mut body = std::mem::take(&mut self.module.functions[id].body);
                    visit(&self.module, id, &mut body, &mut self.log.records);
                    self.module.functions[id].body = body;
                }
            }
        }
    }
}

/// Lets a panic go on as a [`Diagnostic`], unless it is one already.
fn blame(panic: Box<dyn Any + Send>, message: String, place: Option<irc_ir::Place>) -> ! {
    resume_unwind(Box::new(as_diagnostic(panic, message, place)))
}

fn as_diagnostic(panic: Box<dyn Any + Send>, message: String, place: Option<irc_ir::Place>) -> Diagnostic {
    panic.downcast::<Diagnostic>().map(|known| *known).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Diagnostic::new(Severity::Internal, place, message).note(cause.unwrap_or("it panicked"))
    })
}

/// Turns a panic into an error, since the process is an embedder's.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Errors>) -> Result<T, Errors> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(as_diagnostic(panic, "the optimizer failed between passes".into(), None).into()))
}

fn verify(module: &Module, id: FuncId, body: &Body, pass: Pass) -> Option<Vec<Diagnostic>> {
    let mut function = Function { body: body.clone(), ..module.functions[id].clone() };
    // What a pass has cut off is left as it was, and need not make sense.
    let cfg = Cfg::new(body);
    body.blocks
        .keys()
        .filter(|&block| !cfg.is_reachable(block))
        .for_each(|block| function.body[block] = Default::default());
    let mut errors = Vec::new();
    irc_ir::verify_function(module, &function, &mut errors);
    let blamed = |error: Diagnostic| {
        let message = format!("pass `{pass}` broke {}: {}", module.describe(id), error.message);
        Diagnostic { severity: Severity::Internal, message, ..error }
    };
    (!errors.is_empty()).then(|| errors.into_iter().map(blamed).collect())
}
