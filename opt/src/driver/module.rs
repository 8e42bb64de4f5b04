//! Runs a pass on the whole module.

use super::checks::{run_guarded, verify};
use super::recording::Before;
use crate::pass::Pass;
use crate::protocol::{FunctionUnit, ModuleUnit, Transform};
use crate::records::{Dump, LastStep, Record, Stage, Topic};
use irc_ir::{Body, FuncId, Module, OrderedMap};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The functions from before a pass that one was made from, perhaps by way of others that the pass made.
fn sources_of(made: &FxHashMap<FuncId, Vec<FuncId>>, id: FuncId) -> Vec<FuncId> {
    let (mut sources, mut pending) = (Vec::new(), vec![id]);
    while let Some(id) = pending.pop() {
        match made.get(&id) {
            Some(from) => pending.extend(from.iter().rev()),
            None => sources.push(id),
        }
    }
    sources
}

impl ModuleUnit {
    /// Runs a pass, and cleans up the functions that it has edited. Returns whether it changed anything.
    pub(super) fn run(&mut self, pass: Pass, transform: &mut dyn Transform<ModuleUnit>) -> bool {
        let step = |number| LastStep { number, pass, function: None, ground: None, place: None };
        if self.log.failure.is_some() || self.countdown.as_ref().is_some_and(|countdown| !countdown.take(step)) {
            return false;
        }
        self.pass = pass;
        let (options, mut before) = (self.options.clone(), OrderedMap::default());
        self.for_each_watched(|module, id, body, _| {
            before.insert(id, Before::new(module, id, body, &options.watch, None));
        });
        let blame = |_: &Self| (format!("pass `{pass}` failed on the module"), None);
        self.mark_module_pass(true);
        let (changed, start) = run_guarded(transform, self, options.watch.has(Topic::Times), blame);
        self.log.stop_clock(pass, start);
        self.commit();
        self.mark_module_pass(false);
        let made = std::mem::take(&mut self.origins);
        if changed && options.verify_each && self.log.failure.is_none() {
            let (module, live) = (&self.module, self.live_functions());
            self.log.failure = live.into_iter().find_map(|id| verify(module, id, &module.functions[id].body, pass));
        }
        self.for_each_watched(|module, id, body, all| {
            let mut records = Vec::new();
            if let Some(before) = before.get(&id).cloned() {
                before.record(module, id, body, pass, &mut records);
            } else {
                let (sources, name) =
                    (sources_of(&made, id), |id: FuncId| String::from(&module.names[module.functions[id].name]));
                match sources[..] {
                    [only] if let Some(before) = before.get(&only) => {
                        _ = before.clone().record(module, id, body, pass, &mut records)
                    }
                    _ if options.watch.has(Topic::Stages) => {
                        let after = Arc::new(Dump::new(module, id, body));
                        records.push(Record::Stage(Stage {
                            function: name(id),
                            pass,
                            origins: Vec::new(),
                            before: None,
                            after,
                        }));
                    }
                    _ => {}
                }
                if let Some(Record::Stage(stage)) = records.last_mut() {
                    stage.origins = sources.into_iter().filter(|&source| source != id).map(name).collect();
                }
            }
            all.extend(records);
        });
        changed
    }

    /// Cleans up the functions that have been edited, which renumbers their values. The driver does this after every pass.
    /// A pass calls it only if it goes on to analyse its own edits.
    pub fn commit(&mut self) {
        let edited = std::mem::take(&mut self.edited).into_iter().filter(|&id| !self.module.functions[id].is_extern());
        let tasks = Vec::from_iter(edited.map(|id| (id, ())));
        let attempts = self.attempt_all(&tasks, |unit, ()| unit.clean_up());
        self.merge_all(tasks.iter().map(|task| task.0).zip(attempts), Self::clean_up);
    }

    /// Like [`Self::commit`], for one function.
    pub fn clean_up(&mut self, id: FuncId) {
        self.edited.remove(&id);
        if !self.module.functions[id].is_extern() {
            self.with_function(id, |unit| unit.clean_up());
        }
    }

    /// Visits the live functions that are watched, if some topic names their values.
    fn for_each_watched(&mut self, mut visit: impl FnMut(&Module, FuncId, &mut Body, &mut Vec<Record>)) {
        if self.options.watch.needs_labels() && self.log.failure.is_none() {
            for id in self.live_functions() {
                if self.options.watch.covers(&self.module, id) {
                    self.with_function(id, |FunctionUnit { cx, body, .. }| {
                        let mut records = Vec::new();
                        visit(&cx.module, id, body, &mut records);
                        cx.outcome.log.records = records;
                    });
                }
            }
        }
    }
}
