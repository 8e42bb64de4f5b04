//! Records what a pass did to a function, by comparing the function before and after.

use crate::pass::Pass;
use crate::records::{Dump, Record, Stage, Topic, Values};
use irc_ir::{Body, FuncId, Module};
use std::sync::Arc;

/// What is kept of a function from before a pass, to tell afterwards what the pass did.
#[derive(Clone)]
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
        records.push(Record::Stage(Stage {
            function,
            pass,
            origins: Vec::new(),
            before: Some(before),
            after: after.clone(),
        }));
        Some(after)
    }
}
