//! Accounts of what was done to each call, and why.

use crate::evaluation::{Run, Verdict};
use crate::work::Work;
use crate::{EvalMode, Pass, Topic};
use irc_analysis::{StopKind, Summary};
use irc_ir::{
    Body, Constant, Diagnostic, Effect, EffectSet, Flags, FuncId, Loc, Note, OrderedMap, OrderedSet, Severity, Value,
    format_constant, keywords,
};
use std::sync::Arc;

keywords! {
    /// What became of a call, a launch or a copy.
    RemarkKind {
        /// It was run at compile time and replaced by its result, or by its throw.
        Evaluated = "evaluated",
        /// It was not evaluated.
        Kept = "kept",
        /// Its callee's body took its place.
        Inlined = "inlined",
        /// It now calls a copy made for its constant arguments.
        Specialised = "specialised",
        /// It took the result of an equal call before it.
        Reused = "reused",
        /// Nothing used its result, and it did nothing else.
        Removed = "removed",
        /// A copy left its loop, or a kernel's work went to the host.
        Moved = "moved",
        /// A launch became one with the launch before it.
        Fused = "fused",
        /// A launch became a choice between two kernels.
        Split = "split",
        /// A kernel of the `cpu` device runs its threads as the lanes of vectors.
        Vectorized = "vectorized",
        /// A change across the line between host and device was not safe, or was past a budget.
        Refused = "refused",
    }
}

impl RemarkKind {
    /// Whether it tells of something that was not done.
    pub fn is_missed(self) -> bool {
        matches!(self, RemarkKind::Kept | RemarkKind::Refused)
    }
}

/// One decision about one call.
#[derive(Clone, Debug)]
pub struct Remark {
    /// What was decided.
    pub kind: RemarkKind,
    /// The function that the call stood in at the time, without the `@`.
    pub function: String,
    /// The function that was called, as messages name it.
    pub callee: String,
    /// Whether it tells why something is still in the result. A call that is kept for run time may yet be inlined.
    pub remains: bool,
    /// The place of the call, and the reasons.
    pub diagnostic: Diagnostic,
}

/// The same call is met again in each round and in each copy of its function, but is reported once.
#[derive(Default)]
pub(crate) struct Remarks(OrderedMap<(Loc, FuncId, Vec<Constant>, bool), Remark>, Across);

/// The last word of each pass across the line on each instruction.
type Across = OrderedMap<(Loc, Pass, bool), Remark>;

impl Remarks {
    pub fn extend(&mut self, more: Remarks) {
        self.0.extend(more.0);
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Remark> {
        self.0.values_mut().chain(self.1.values_mut())
    }

    /// What is done to an instruction withdraws what was refused it, and its removal withdraws every refusal.
    pub fn record_across(&mut self, pass: Pass, loc: Loc, remark: Remark, is_gone: bool) {
        let is_refusal = remark.kind == RemarkKind::Refused;
        if !is_refusal {
            self.1.retain(|&(at, by, refused), _| !(refused && at == loc && (by == pass || is_gone)));
        }
        self.1.insert((loc, pass, is_refusal), remark);
    }

    /// The last word on each call that was kept, by its place and its callee.
    pub fn kept(&self) -> OrderedMap<(Loc, FuncId), (Vec<Constant>, Remark)> {
        let kept = self.0.iter().filter(|(_, remark)| remark.kind == RemarkKind::Kept);
        kept.map(|((loc, callee, args, _), remark)| ((*loc, *callee), (args.clone(), remark.clone()))).collect()
    }

    /// A call that could not be evaluated is not "kept" if it went later, with its branch or its whole function.
    pub fn withdraw_stale<'b>(&mut self, bodies: impl Iterator<Item = &'b Body>) {
        let mut surviving = rustc_hash::FxHashSet::default();
        for body in bodies.filter(|_| !self.0.is_empty()) {
            let exits = body.blocks.values().map(|block| block.exit.loc);
            for loc in body.insts().map(|value| body[value].loc).chain(exits) {
                let calls = body.inline_chain(loc).map(|site| site.call);
                surviving.extend([loc].into_iter().chain(calls).map(|loc| body.origin(loc)));
            }
        }
        self.0.retain(|key, remark| remark.kind != RemarkKind::Kept || surviving.contains(&key.0));
    }

    pub fn into_sorted(self) -> Vec<Remark> {
        let calls = self.0.into_iter().map(|(key, remark)| (key.0, remark));
        let mut all: Vec<_> = calls.chain(self.1.into_iter().map(|(key, remark)| (key.0, remark))).collect();
        all.sort_by_key(|entry| entry.0);
        all.into_iter().map(|entry| entry.1).collect()
    }
}

impl Work<'_> {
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
        let diagnostic = Diagnostic::new(Severity::Remark, module.place_in(body, inst.loc), message);
        let diagnostic = body.inline_chain(inst.loc).take(3).fold(diagnostic, |diagnostic, site| {
            diagnostic.note_at(
                module.place_in(body, site.call),
                format!("where {} is inlined", module.names.item(site.callee)),
            )
        });
        Remark { kind, function: self.name(), callee: module.describe(callee), remains: false, diagnostic }
    }

    pub fn record(&mut self, body: &Body, call: Value, callee: FuncId, args: Vec<Constant>, remark: Remark) {
        let is_about_evaluation = matches!(remark.kind, RemarkKind::Evaluated | RemarkKind::Kept);
        let key = (body.origin(body[call].loc), self.evaluations.originals[callee].id, args, is_about_evaluation);
        self.outcome.log.remarks.0.insert(key, remark);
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
        let (module, function) = (&self.module, &self.module.functions[id]);
        let result =
            function.result().is_value().then(|| format_constant(module, function.result(), &Constant::Bits(bits)));
        let message =
            format!("the body of {} evaluated to {}", module.describe(id), result.as_deref().unwrap_or("nothing"));
        let notes = self.describe_run(id, run);
        let diagnostic =
            Diagnostic { notes, ..Diagnostic::new(Severity::Remark, module.sources.place(function.loc), message) };
        let (kind, callee) = (RemarkKind::Evaluated, module.describe(id));
        let remark = Remark { kind, function: self.name(), callee, remains: false, diagnostic };
        let key = (function.loc, id, Vec::new(), true);
        self.outcome.log.remarks.0.insert(key, remark);
    }

    /// Evaluates a call, or recalls what came of that, and reports it.
    pub fn report_evaluation(&mut self, body: &Body, call: Value, callee: FuncId, args: Vec<Constant>) -> Arc<Verdict> {
        let verdict = self.evaluate(callee, args.clone());
        if self.watches(Topic::Remarks) || body[call].flags.contains(Flags::MUST_FOLD) {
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
            Verdict::Throws(name, run) => {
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
