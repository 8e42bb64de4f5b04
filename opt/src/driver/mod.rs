//! The pass manager. It alone cleans up after passes, verifies, times and records them, and schedules functions.

mod checks;
mod function;
mod module;
mod recording;
mod schedule;

pub(crate) use recording::Before;

use crate::cleanup;
use crate::pass::Pass;
use crate::protocol::{Context, FunctionUnit, ModulePass, ModuleUnit, Staleness, Transform};
use crate::records::{Log, Record};
use rustc_hash::FxHashMap;

pub(crate) struct Driver {
    pub unit: ModuleUnit,
    /// The module passes that have run so far, each with its own state.
    passes: FxHashMap<Pass, Box<dyn Transform<ModuleUnit>>>,
}

impl Driver {
    /// `records` are those that were made before the first pass.
    pub fn new(context: Context, records: Vec<Record>) -> Self {
        let mut log = Log::default();
        log.records = records;
        Self { unit: ModuleUnit::new(context, log, Pass(cleanup::NAME)), passes: FxHashMap::default() }
    }

    /// Returns whether the pass changed anything.
    pub fn run(&mut self, pass: ModulePass) -> bool {
        self.unit.run(pass.id, self.passes.entry(pass.id).or_insert_with(pass.create).as_mut())
    }

    /// Runs a script of function passes on each live function that has changed since it was last visited, callees first.
    pub fn run_on_changed(&mut self, script: impl Fn(&mut FunctionUnit, Staleness) + Sync) {
        schedule::bottom_up(&mut self.unit, script);
    }

    /// Runs a script of function passes on every live function, callees first. The script gets [`Staleness::Anything`] if more
    /// has become known of a callee.
    pub fn run_on_all(&mut self, script: impl Fn(&mut FunctionUnit, Staleness) + Sync) {
        self.unit.stale.values_mut().for_each(|stale| *stale = Staleness::Callees.max(*stale));
        self.run_on_changed(script);
    }
}
