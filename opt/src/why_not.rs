//! Accounts of the calls that are still there when all passes have run.

use crate::context::Context;
use crate::passes::{Extent, obstacle_to_inlining};
use crate::remarks::note;
use crate::work::Work;
use crate::{EvalMode, Remark, RemarkKind, Topic};
use irc_ir::{Body, Diagnostic, Effect, EffectSet, Flags, FuncId, Note, Op, Value};

impl Context {
    /// Reports the calls that are left and that nothing was said of. Returns an error for each that had to fold.
    pub fn report_remaining(&mut self, functions: &[FuncId]) -> Vec<Diagnostic> {
        self.log.remarks.withdraw_stale(functions.iter().map(|&id| &self.module.functions[id].body));
        let (last_word, mut errors) = (self.log.remarks.kept(), Vec::new());
        for &id in functions {
            self.with_body(id, |work, body| {
                let measures = work.watches(Topic::WhyNot).then(|| (Extent::of(&work.module, body), body.use_counts()));
                for call in body.insts() {
                    let must_fold = body[call].flags.contains(Flags::MUST_FOLD);
                    let (Op::Call(callee), true) = (body[call].op, must_fold || work.watches(Topic::Remarks)) else {
                        continue;
                    };
                    let key = (body.origin(body[call].loc), work.evaluations.originals[callee].id);
                    let said = last_word.get(&key).cloned();
                    let (args, mut remark) = said.unwrap_or_else(|| (Vec::new(), work.unevaluated(body, call, callee)));
                    errors.extend(must_fold.then(|| did_not_fold(&remark)));
                    if let Some((size, uses)) = &measures {
                        remark.diagnostic.notes.extend(work.other_ways_out(body, call, callee, *size, uses[call] > 0));
                    }
                    work.record(body, call, callee, args, Remark { remains: true, ..remark });
                }
            });
        }
        errors
    }
}

fn did_not_fold(remark: &Remark) -> Diagnostic {
    let Diagnostic { place, message, notes, .. } = remark.diagnostic.clone();
    let error = format!("this call of {} is marked `must_fold`, but did not fold", remark.callee);
    Diagnostic { notes: [note(message)].into_iter().chain(notes).collect(), ..Diagnostic::error(place, error) }
}

impl Work<'_> {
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
    fn other_ways_out(&self, body: &Body, call: Value, callee: FuncId, size: Extent, is_used: bool) -> Vec<Note> {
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
