//! The entry point: runs the pipeline, starts again if a promise turns out to be false, and finishes the module.

use crate::driver::Driver;
use crate::edit::keep_only;
use crate::evaluation::Evaluations;
use crate::options::{Level, OptOptions};
use crate::pipeline;
use crate::prepare::AsWritten;
use crate::protocol::{Context, ModuleUnit};
use crate::records::{Countdown, Record, Remark};
use crate::why_not::report_remaining_calls;
use irc_analysis::{Promises, Summaries, broken_promises};
use irc_ir::{Code, Diagnostic, Errors, FuncId, Module, Name, OrderedSet, Threads};

/// The result of [`optimize`].
pub struct Optimized {
    /// It has only what its roots reach, and each function promises the effects that it is known to have.
    pub module: Module,
    /// The promises that were seen to be broken.
    pub warnings: Vec<Diagnostic>,
    /// What [`OptOptions::watch`] asked for.
    pub records: Vec<Record>,
    /// The `extern`s at which evaluation gave up, in order.
    pub wanted_bodies: Vec<Name>,
}

impl Optimized {
    /// The remarks among the records.
    pub fn remarks(&self) -> impl Iterator<Item = &Remark> {
        self.records.iter().filter_map(Record::as_remark)
    }
}

/// Optimizes a module. The errors are calls that had to fold and did not, or else [internal](irc_ir::Severity::Internal).
pub fn optimize(mut input: AsWritten, options: &OptOptions, threads: &Threads) -> Result<Optimized, Errors> {
    const MOST_ATTEMPTS: usize = 8;
    let mut names = OrderedSet::from_iter(crate::Pass::ALL.iter().copied());
    if let Some(own) = options.own_passes.iter().find(|own| !names.insert(own.id)) {
        return Err(Code::InvalidRequest.error(None, format!("two passes are named `{}`", own.id)).into());
    }
    let (mut warnings, mut attempts) = (Vec::new(), 0);
    irc_ir::catch_panic("optimizing", move || {
        loop {
            let doubtful = |id: FuncId| {
                input.summaries[id].effects != input.summaries[id].inferred && !input.module.functions[id].is_extern()
            };
            attempts += 1;
            let spare = (attempts < MOST_ATTEMPTS && input.module.functions.keys().any(doubtful))
                .then(|| without_bodies(&mut input));
            let context = Context::new(
                input.module,
                input.summaries,
                input.weakened,
                input.source_bodies,
                options,
                threads.clone(),
            );
            let mut driver = Driver::new(context, input.records);
            pipeline::run(&mut driver);
            // If evaluation saw a promise broken, earlier passes may have relied on it, so everything is redone without
            // it.
            let Some(mut spare) = spare.filter(|_| !driver.unit.evaluations.contradicted.is_empty()) else {
                return conclude(driver.unit, warnings);
            };
            let Context { module, evaluations: Evaluations { evaluator, contradicted, .. }, .. } =
                driver.unit.into_parts().0;
            let mut originals = evaluator.into_bodies();
            for ((id, function), latest) in spare.module.functions.iter_mut().zip(Vec::from(module.functions)) {
                function.body = originals.remove(&id).unwrap_or(latest.body);
            }
            input = without_promises(spare, &contradicted, &mut warnings);
        }
    })
}

/// A copy of all but the bodies, of which the evaluator keeps the originals anyway.
fn without_bodies(input: &mut AsWritten) -> AsWritten {
    let bodies = Vec::from_iter(input.module.functions.values_mut().map(|it| std::mem::take(&mut it.body)));
    let copy = input.clone();
    input.module.functions.values_mut().zip(bodies).for_each(|(it, body)| it.body = body);
    copy
}

fn conclude(mut unit: ModuleUnit, warnings: Vec<Diagnostic>) -> Result<Optimized, Errors> {
    unit.log.failure.take().map_or(Ok(()), Err)?;
    if unit.options.level != Level::Resolve {
        let unfolded = report_remaining_calls(&mut unit);
        if !unfolded.is_empty() && unit.countdown.is_none() {
            return Err(unfolded.into());
        }
    }
    let (wanted_bodies, live) = (unit.evaluations.wanted_bodies(&unit.module), unit.reachable().clone());
    let (Context { mut module, summaries, options, countdown, threads, evaluations, facts, graph, .. }, log) =
        unit.into_parts();
    // This comes first, because `keep_only` briefly holds two tables of all functions.
    threads.discard((evaluations, facts, graph));
    let mut records = log.into_records(&module, &options.watch, &options.rules);
    records.extend(countdown.and_then(Countdown::into_record));
    for function in module.functions.values_mut() {
        function.body.unpin_labels();
        function.body.unsettle();
    }
    write_effects(&mut module, &summaries);
    keep_only(&mut module, &live, &threads);
    Ok(Optimized { module, warnings, records, wanted_bodies })
}

fn without_promises(
    mut input: AsWritten,
    broken: &OrderedSet<(FuncId, irc_ir::Effect)>,
    warnings: &mut Vec<Diagnostic>,
) -> AsWritten {
    let module = &mut input.module;
    for &(id, effect) in broken {
        let function = &mut module.functions[id];
        function.attributes.promises = function.attributes.promises - effect;
        if effect != irc_ir::Effect::EffectFreeOnReturn {
            let message = format!("{} promises {effect}, but a call of it was seen to break that", module.describe(id));
            let warning = Code::BrokenPromise.warning(module.sources.place(module.functions[id].loc), message);
            warnings.push(warning.note("the module is optimized without that promise"));
        }
    }
    AsWritten { summaries: Summaries::infer(&input.module, Promises::Trust), ..input }
}

fn write_effects(module: &mut Module, summaries: &Summaries) {
    // A promise has to hold only for the calls that are made. A specialised copy may break it on every path, and the
    // output must still be valid input.
    for (id, effect, _) in broken_promises(module, summaries) {
        let promises = &mut module.functions[id].attributes.promises;
        *promises = (*promises & summaries[id].inferred) - effect;
    }
    for (id, function) in module.functions.keys().zip(module.functions.values_mut()) {
        function.attributes.convergent |= summaries[id].convergent;
    }
}
