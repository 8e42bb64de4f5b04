//! Remarks that say what a pass did to a call, and why.

use super::function_context::FunctionContext;
use crate::evaluation::{Run, Verdict};
use crate::options::EvalMode;
use crate::records::{Remark, RemarkKind, Topic, site_of};
use irc_analysis::Summary;
use irc_interp::StopKind;
use irc_ir::{
    Body, Constant, Diagnostic, Effect, EffectSet, Flags, FuncId, Keyword, Note, OrderedSet, Value, format_constant,
};
use std::sync::Arc;

impl FunctionContext<'_> {
    pub fn remark(
        &self,
        kind: RemarkKind,
        body: &Body,
        call: Value,
        callee: FuncId,
        args: &[Constant],
        what: &str,
    ) -> Remark {
        let (module, inst) = (&self.module, &body[call]);
        let texts = inst.args.iter().zip(args).map(|(&arg, value)| format_constant(module, body.ty(arg), value));
        let shown = if args.is_empty() { String::new() } else { format!("({})", texts.collect::<Vec<_>>().join(", ")) };
        let message = format!("call of {}{shown} {what}", module.describe(callee));
        let diagnostic = Diagnostic::remark(module.place_in(body, inst.loc), message);
        let diagnostic = body.inline_chain(inst.loc).take(3).fold(diagnostic, |diagnostic, site| {
            diagnostic.note_at(
                module.place_in(body, site.call),
                format!("where {} is inlined", module.names.item(site.callee)),
            )
        });
        Remark {
            kind,
            function: self.name(),
            callee: module.describe(callee),
            remains: false,
            site: site_of(body, inst.loc),
            diagnostic,
        }
    }

    pub fn record(&mut self, body: &Body, call: Value, callee: FuncId, args: Vec<Constant>, remark: Remark) {
        let (loc, original) = (body.origin(body[call].loc), self.evaluations.originals[callee].id);
        self.outcome.log.remarks.record_call(loc, original, args, remark);
    }

    /// Reports a decision that rests on some of the callee's effects, or on none.
    pub fn report(&mut self, kind: RemarkKind, body: &Body, call: Value, callee: FuncId, relies_on: EffectSet) {
        if self.watches(Topic::Remarks) {
            let mut remark = self.remark(kind, body, call, callee, &[], kind.word());
            if !relies_on.is_empty() {
                remark.diagnostic = remark.diagnostic.note(format!("it is {relies_on}"));
                remark.diagnostic.notes.extend(self.promises_behind(callee, relies_on));
            }
            self.record(body, call, callee, Vec::new(), remark);
        }
    }

    pub fn report_reuse(&mut self, body: &Body, call: Value, callee: FuncId) {
        self.report(RemarkKind::Reused, body, call, callee, Effect::Consistent | Effect::EffectFreeOnReturn);
    }

    /// Reports that the whole of a function has been replaced by its result.
    pub fn report_whole(&mut self, id: FuncId, bits: u64, run: &Run) {
        if !self.watches(Topic::Remarks) {
            return;
        }
        self.outcome.describes_verdicts = true;
        let (module, function) = (&self.module, &self.module.functions[id]);
        let result =
            function.result().is_value().then(|| format_constant(module, function.result(), &Constant::Bits(bits)));
        let message =
            format!("the body of {} evaluated to {}", module.describe(id), result.as_deref().unwrap_or("nothing"));
        let notes = self.describe_run(id, run);
        let diagnostic = Diagnostic::remark(module.sources.place(function.loc), message).with_notes(notes);
        let (kind, callee) = (RemarkKind::Evaluated, module.describe(id));
        let remark = Remark { kind, function: self.name(), callee, remains: false, site: 0, diagnostic };
        let loc = function.loc;
        self.outcome.log.remarks.record_call(loc, id, Vec::new(), remark);
    }

    /// Evaluates a call, or recalls what came of that, and reports it.
    pub fn report_evaluation(&mut self, body: &Body, call: Value, callee: FuncId, args: Vec<Constant>) -> Arc<Verdict> {
        let verdict = self.evaluate(callee, args.clone());
        if self.watches(Topic::Remarks) || body[call].flags.contains(Flags::MUST_FOLD) {
            self.outcome.describes_verdicts = true;
            let remark = self.describe_verdict(body, call, callee, &args, &verdict);
            self.record(body, call, callee, args, remark);
        }
        verdict
    }

    fn describe_verdict(
        &self,
        body: &Body,
        call: Value,
        callee: FuncId,
        args: &[Constant],
        verdict: &Verdict,
    ) -> Remark {
        let (module, ty) = (&self.module, body.ty(call));
        let original = self.evaluations.originals[callee].id;
        let (kind, what, notes) = match verdict {
            Verdict::Returns(value, run) if ty.is_value() => (
                RemarkKind::Evaluated,
                format!("evaluated to {}", format_constant(module, ty, value)),
                self.describe_run(original, run),
            ),
            Verdict::Returns(_, run) => {
                (RemarkKind::Evaluated, "evaluated: it does nothing".into(), self.describe_run(original, run))
            }
            Verdict::Throws(name, _, run) => {
                let what = format!("evaluated: it throws {:?}", String::from_utf8_lossy(module.string(*name)));
                let kind =
                    if body[call].flags.contains(Flags::MUST_FOLD) { RemarkKind::Kept } else { RemarkKind::Evaluated };
                (kind, what, self.describe_run(original, run))
            }
            Verdict::Stopped(stop, fuel) => {
                let hint = if stop.kind == StopKind::OutOfFuel {
                    format!(" of {fuel} instructions (see --fuel)")
                } else {
                    String::new()
                };
                let mut notes = vec![note(format!("evaluation gave up: the run {}{hint}", stop.kind.describe(module)))];
                notes.extend(stop.notes(module));
                (RemarkKind::Kept, "kept for run time".into(), notes)
            }
            Verdict::Unproven => (RemarkKind::Kept, "kept for run time".into(), self.describe_unproven(original)),
        };
        let mut remark = self.remark(kind, body, call, callee, args, &what);
        remark.diagnostic.notes.splice(..0, notes);
        remark
    }

    fn describe_run(&self, callee: FuncId, run: &Run) -> Vec<Note> {
        let (module, summaries) = (&self.module, &self.evaluations.summaries);
        let mut notes = vec![note(format!("the run took {} instructions and had no effect", run.steps))];
        if self.options.eval == EvalMode::Proven {
            notes.extend(self.promises_behind(callee, Summary::foldable()));
        } else if let Some(cause) = summaries.explain(module, callee, Effect::EffectFree).pop() {
            let cause = cause.note(module);
            notes.push(Note { message: format!("on a path that it did not take, {}", cause.message), ..cause });
        }
        notes.extend(run.stood_in_for.iter().map(|&overlay| Note {
            message: format!(
                "it relies on the promise consistent_overlay of {}, which ran as the method it shadows",
                module.describe(overlay)
            ),
            place: module.sources.place(module.functions[overlay].loc),
        }));
        notes
    }

    fn describe_unproven(&self, callee: FuncId) -> Vec<Note> {
        let (module, state) = (&self.module, &self.evaluations);
        let at = |id: FuncId, message: String| Note { message, place: module.sources.place(module.functions[id].loc) };
        let mut notes = Vec::from_iter(state.originals[callee].plain_overlay.map(|overlay| {
            at(overlay, format!("it can reach {}, which is not consistent_overlay", module.describe(overlay)))
        }));
        for effect in (Summary::foldable() - self.summaries[callee].effects).iter() {
            notes.push(note(format!("it is not known to be {effect}:")));
            notes.extend(self.causes(callee, effect));
        }
        notes
    }

    /// The path from a function, as it was written, to what costs it an effect.
    pub fn causes(&self, id: FuncId, effect: Effect) -> Vec<Note> {
        let (module, state) = (&self.module, &self.evaluations);
        let lost = state.weakened.iter().filter(|lost| (lost.function, lost.effect) == (id, effect)).map(|lost| Note {
            message: format!("its promise does not hold over {}", module.describe(lost.overlay)),
            place: module.sources.place(module.functions[lost.overlay].loc),
        });
        let steps = state.summaries.explain(module, id, effect).into_iter().map(|step| step.note(module));
        lost.chain(steps).map(|step| Note { message: format!("  {}", step.message), ..step }).collect()
    }

    /// A note for each promise that these effects of a function rest on.
    fn promises_behind(&self, function: FuncId, effects: EffectSet) -> Vec<Note> {
        const MOST_VISITED: usize = 1000;
        let (module, state) = (&self.module, &self.evaluations);
        let mut reached: OrderedSet<(FuncId, EffectSet)> =
            [(state.originals[function].id, effects)].into_iter().collect();
        let (mut notes, mut next) = (Vec::new(), 0);
        while let Some(&(id, wanted)) = reached.get_index(next).filter(|_| next < MOST_VISITED) {
            let (original, summary) = (&state.originals[id], &state.summaries[id]);
            // Inference takes a function's own word that its recursion ends.
            let circular = if original.callees.contains(&id) { Effect::Terminates.into() } else { EffectSet::NONE };
            let promised = (wanted & original.promises) - (summary.inferred - circular);
            if !promised.is_empty() {
                let message = format!("it relies on the promise {promised} of {}", module.describe(id));
                notes.push(Note { message, place: module.sources.place(module.functions[id].loc) });
            }
            let rest = Some(wanted - promised).filter(|rest| !rest.is_empty());
            reached.extend(original.callees.iter().filter_map(|&callee| Some((callee, rest?))));
            next += 1;
        }
        notes
    }
}

pub(crate) fn note(message: String) -> Note {
    Note { message, place: None }
}
