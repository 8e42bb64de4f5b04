//! Where records gather. Each piece of work has its own log, and the logs are joined in a fixed order.

use super::record::{EGraph, LastStep, PassTime, Record, Rewrite, RuleCount, Stage};
use super::remark::Remarks;
use super::watch::{Topic, Watch};
use crate::pass::Pass;
use crate::rules::RuleSet;
use irc_ir::{Diagnostic, Module, OrderedMap};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

#[derive(Default)]
pub(crate) struct Log {
    pub records: Vec<Record>,
    pub remarks: Remarks,
    /// How often the rule at each position has fired.
    pub fired: BTreeMap<usize, u64>,
    times: OrderedMap<Pass, (u64, Duration)>,
    /// What `verify_each` has found.
    pub failure: Option<Vec<Diagnostic>>,
}

impl Log {
    pub fn append(&mut self, later: Log) {
        self.records.extend(later.records);
        self.remarks.extend(later.remarks);
        later.fired.into_iter().for_each(|(rule, count)| *self.fired.entry(rule).or_default() += count);
        later.times.into_iter().for_each(|(pass, (runs, time))| self.add_time(pass, runs, time));
        self.failure = self.failure.take().or(later.failure);
    }

    /// Changes the names of functions in all records so far.
    pub fn rename(&mut self, renamed: &FxHashMap<String, String>) {
        let names = self.records.iter_mut().flat_map(|record| match record {
            Record::Stage(Stage { function, origins, .. }) => [function].into_iter().chain(origins).collect(),
            Record::Rewrite(Rewrite { function, .. }) | Record::EGraph(EGraph { function, .. }) => vec![function],
            _ => Vec::new(),
        });
        for name in names.chain(self.remarks.iter_mut().map(|remark| &mut remark.function)) {
            renamed.get(name).into_iter().for_each(|new| name.clone_from(new));
        }
    }

    /// Counts one run of a pass, if that was being timed.
    pub fn stop_clock(&mut self, pass: Pass, start: Option<Instant>) {
        start.into_iter().for_each(|start| self.add_time(pass, 1, start.elapsed()));
    }

    fn add_time(&mut self, pass: Pass, runs: u64, time: Duration) {
        let total = self.times.entry(pass).or_default();
        *total = (total.0 + runs, total.1 + time);
    }

    pub fn into_records(self, module: &Module, watch: &Watch, rules: &RuleSet) -> Vec<Record> {
        // A `must_fold` call gets a remark even when nothing is watched, because its error is made from that remark.
        let watched = module.functions.keys().filter(|&id| watch.has(Topic::Remarks) && watch.covers(module, id));
        let watched: FxHashSet<&str> = watched.map(|id| &module.names[module.functions[id].name]).collect();
        let remarks = self.remarks.into_sorted().into_iter().filter(|remark| watched.contains(&*remark.function));
        let remarks = remarks.map(Record::Remark);
        let times = self.times.into_iter().map(|(pass, (runs, time))| Record::PassTime(PassTime { pass, runs, time }));
        let count =
            |(position, count): (usize, u64)| RuleCount { rule: rules.matchers[position].rule.name.clone(), count };
        let counts = self.fired.into_iter().map(count).map(Record::RuleCount);
        self.records.into_iter().chain(remarks).chain(times).chain(counts).collect()
    }
}

/// Counts steps towards a limit. Only one thread works while there is one.
pub(crate) struct Countdown {
    limit: u64,
    last: Mutex<Option<LastStep>>,
}

impl Countdown {
    pub fn new(limit: u64) -> Self {
        Self { limit, last: Mutex::default() }
    }

    /// Takes a step, which `describe` is given the number of, unless the limit has been reached.
    pub fn take(&self, describe: impl FnOnce(u64) -> LastStep) -> bool {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = last.as_ref().map_or(0, |step| step.number);
        if taken < self.limit {
            *last = Some(describe(taken + 1));
        }
        taken < self.limit
    }

    pub fn into_record(self) -> Option<Record> {
        self.last.into_inner().unwrap_or_else(PoisonError::into_inner).map(Record::LastStep)
    }
}
