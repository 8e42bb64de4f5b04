//! Explains why each call that is left was not evaluated, inlined or removed, and why each check is left.

use crate::options::EvalMode;
use crate::passes::{CallerSize, obstacle_to_inlining};
use crate::protocol::{FunctionContext, FunctionUnit, ModuleUnit, note};
use crate::queries::{Check, checks};
use crate::records::{Remark, RemarkKind, Topic, site_of};
use irc_ir::{Body, Code, Diagnostic, Effect, EffectSet, Flags, FuncId, Loc, Module, Note, Op, Value};

/// Makes a remark on each call that is left. Returns an error for each of those that is marked `must_fold`.
pub(crate) fn report_remaining_calls(unit: &mut ModuleUnit) -> Vec<Diagnostic> {
    let (functions, mut remarks) = (unit.live_functions(), std::mem::take(&mut unit.log.remarks));
    remarks.withdraw_stale(functions.iter().map(|&id| &unit.module.functions[id].body));
    let (last_remarks, mut errors) = (remarks.kept(), Vec::new());
    unit.log.remarks = remarks;
    let is_asked = [Topic::Remarks, Topic::Checks].into_iter().any(|topic| unit.options.watch.has(topic));
    for id in functions {
        let body = &unit.module.functions[id].body;
        if !is_asked && !unit.mentions(id).call_sites().any(|call| body[call].flags.contains(Flags::MUST_FOLD)) {
            continue;
        }
        unit.with_function(id, |FunctionUnit { cx, body, .. }| {
            let measures = cx.watches(Topic::WhyNot).then(|| (CallerSize::of(&cx.module, body), body.use_counts()));
            for call in body.insts() {
                let must_fold = body[call].flags.contains(Flags::MUST_FOLD);
                let (Op::Call(callee), true) = (body[call].op, must_fold || cx.watches(Topic::Remarks)) else {
                    continue;
                };
                let key = (body.origin(body[call].loc), cx.evaluations.originals[callee].id);
                let said = last_remarks.get(&key).cloned();
                let (args, mut remark) = said.unwrap_or_else(|| (Vec::new(), cx.unevaluated(body, call, callee)));
                errors.extend(must_fold.then(|| did_not_fold(&remark)));
                if let Some((size, uses)) = &measures {
                    remark.diagnostic.notes.extend(cx.other_obstacles(body, call, callee, *size, uses[call] > 0));
                }
                cx.record(body, call, callee, args, Remark { remains: true, ..remark });
            }
        });
        if unit.options.watch.has(Topic::Checks) && unit.options.watch.covers(&unit.module, id) {
            let remarks = Vec::from_iter(checks(unit, id).into_iter().map(|check| on_check(&unit.module, id, check)));
            unit.log.remarks.checks.extend(remarks);
        }
    }
    unit.log.remarks.note_inlined();
    errors
}

fn on_check(module: &Module, id: FuncId, Check { loc, thrown, causes }: Check) -> (Loc, Remark) {
    let (body, function) = (&module.functions[id].body, module.names[module.functions[id].name].into());
    let notes = causes.into_iter().map(|(loc, message)| Note { message, place: module.sources.place(loc) });
    let diagnostic =
        Diagnostic::remark(module.place_in(body, loc), format!("check for {thrown} kept in {}", module.describe(id)));
    let (kind, site, diagnostic) =
        (RemarkKind::Check, site_of(body, loc), diagnostic.with_notes(notes.collect::<Vec<_>>()));
    (body.origin(loc), Remark { kind, function, callee: String::new(), remains: true, site, diagnostic })
}

fn did_not_fold(remark: &Remark) -> Diagnostic {
    let Diagnostic { place, message, notes, .. } = remark.diagnostic.clone();
    let error = format!("this call of {} is marked `must_fold`, but did not fold", remark.callee);
    Code::MustFold.error(place, error).note(message).with_notes(notes)
}

impl FunctionContext<'_> {
    fn unevaluated(&self, body: &Body, call: Value, callee: FuncId) -> Remark {
        let reason = match body[call].args.iter().position(|&arg| !body[arg].op.is_constant()) {
            _ if self.options.eval == EvalMode::Off => "evaluation is switched off".into(),
            Some(position) => format!("argument {} is not constant", position + 1),
            None => "its arguments were not constant while calls were evaluated".into(),
        };
        let mut remark = self.remark(RemarkKind::Kept, body, call, callee, &[], "kept");
        remark.diagnostic.notes.insert(0, note(reason));
        remark
    }

    /// Why a call was not inlined, and what it lacks to be removed or to share a result.
    fn other_obstacles(&self, body: &Body, call: Value, callee: FuncId, size: CallerSize, is_used: bool) -> Vec<Note> {
        let obstacle = obstacle_to_inlining(self, body, call, callee, size);
        let reason =
            obstacle.map_or("that came within reach only after inlining had ended".into(), |why| why.to_string());
        let mut notes = vec![note(format!("it is not inlined: {reason}"))];
        let (needed, loss): (EffectSet, _) = match is_used {
            true => (Effect::Consistent | Effect::EffectFreeOnReturn, "equal calls cannot share a result"),
            false => (Effect::EffectFree | Effect::Nothrow | Effect::Terminates, "it cannot be removed"),
        };
        let summary = &self.summaries[callee];
        notes.extend(summary.convergent.then(|| note(format!("{loss}: it is convergent"))));
        for effect in (needed - summary.effects).iter() {
            notes.push(note(format!("{loss}: it is not known to be {effect}")));
            notes.extend(self.causes(self.evaluations.originals[callee].id, effect));
        }
        notes
    }
}
