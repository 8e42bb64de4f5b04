//! Runs a pass on the whole module.

use super::checks::{run_guarded, verify};
use super::recording::Before;
use crate::pass::Pass;
use crate::protocol::{FunctionUnit, ModuleUnit, Transform};
use crate::records::{Dump, LastStep, Record, Stage, Topic};
use irc_ir::{Body, FuncId, Module, OrderedMap};
use std::sync::Arc;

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
        let (changed, start) = run_guarded(transform, self, options.watch.has(Topic::Times), blame);
        self.log.stop_clock(pass, start);
        self.commit();
        if changed && options.verify_each && self.log.failure.is_none() {
            let (module, live) = (&self.module, self.live_functions());
            self.log.failure = live.into_iter().find_map(|id| verify(module, id, &module.functions[id].body, pass));
        }
        self.for_each_watched(|module, id, body, all| {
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

    /// Cleans up the functions that have been edited, which renumbers their values. The driver does this after every pass.
    /// A pass calls it only if it goes on to analyse its own edits.
    pub fn commit(&mut self) {
        std::mem::take(&mut self.edited).into_iter().for_each(|id| self.clean_up(id));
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
