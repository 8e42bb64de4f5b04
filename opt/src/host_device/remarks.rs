//! Remarks of the host-device passes: what they did, and what stopped them.

use super::kernels::callees_from;
use crate::protocol::{Context, ModuleUnit};
use crate::queries::checks;
use crate::records::{Remark, RemarkKind, Topic, site_of};
use irc_ir::{Body, Diagnostic, Effect, FuncId, Loc, Module, Op, Value};

/// A reason, with the places in the source that it speaks of.
pub(crate) struct Obstacle(Vec<(Loc, String)>);

impl Obstacle {
    pub fn at(loc: Loc, text: impl Into<String>) -> Self {
        Self(vec![(loc, text.into())])
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::at(Loc::NONE, text)
    }

    /// Why a kernel may not return, down to the fact that is missing for its first check. `subject` names it.
    pub fn not_returning(context: &Context, kernel: FuncId, subject: &str) -> Self {
        if context.summaries[kernel].has(Effect::Nothrow) {
            return Self::at(context.module.functions[kernel].loc, format!("{subject} is not known to terminate"));
        }
        let first = |id: FuncId| Some((id, checks(context, id).into_iter().next()?));
        let with_bodies =
            callees_from(context, kernel).into_iter().filter(|&id| !context.module.functions[id].is_extern());
        let Some((id, check)) = with_bodies.filter(|&id| !context.summaries[id].has(Effect::Nothrow)).find_map(first)
        else {
            return Self::at(context.module.functions[kernel].loc, format!("{subject} may throw"));
        };
        let at = context.module.functions[id].body.origin(check.loc);
        Self::at(at, format!("{subject} may throw {} at this check", check.thrown)).and(Self(check.causes))
    }

    pub fn and(mut self, other: Obstacle) -> Self {
        self.0.extend(other.0);
        self
    }
}

/// How a remark names an instruction.
pub(super) fn subject(module: &Module, body: &Body, value: Value) -> String {
    match body[value].op {
        Op::Launch(id, _) | Op::Call(id) => format!("{} of {}", body.word(value), module.describe(id)),
        _ => format!("`{}`", body.word(value)),
    }
}

const REMOVED: &str = "removed";

/// What a pass made of one instruction of the host.
pub(crate) struct Decision {
    pub value: Value,
    pub kind: RemarkKind,
    pub outcome: String,
    pub reason: Obstacle,
}

impl Decision {
    pub fn done(value: Value, kind: RemarkKind, outcome: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { value, kind, outcome: outcome.into(), reason: Obstacle::plain(reason) }
    }

    pub fn removed(value: Value, reason: &str) -> Self {
        Self::done(value, RemarkKind::Removed, REMOVED, reason)
    }

    pub fn refused(value: Value, outcome: &str, reason: Obstacle) -> Self {
        Self { value, kind: RemarkKind::Refused, outcome: outcome.into(), reason }
    }
}

impl ModuleUnit {
    /// Makes a remark on what the running pass has decided about an instruction of the function `host`.
    pub fn announce(&mut self, host: FuncId, decision: Decision) {
        if !self.options.watch.has(Topic::Remarks) || !self.options.watch.covers(&self.module, host) {
            return;
        }
        let (module, body) = (&self.module, &self.module.functions[host].body);
        let (inst, subject) = (&body[decision.value], subject(module, body, decision.value));
        let message = format!("{subject} {}", decision.outcome);
        let mut diagnostic = Diagnostic::remark(module.place_in(body, inst.loc), message);
        for (loc, text) in decision.reason.0 {
            diagnostic = diagnostic.note_at(module.sources.place(loc), text);
        }
        if let Some(outermost) = body.inline_chain(inst.loc).last() {
            let note = format!("where {} is inlined", module.names.item(outermost.callee));
            diagnostic = diagnostic.note_at(module.place_in(body, outermost.call), note);
        }
        let callee = inst.op.symbol().map_or_else(String::new, |symbol| module.describe_symbol(symbol));
        let function = module.names[module.functions[host].name].into();
        let remark = Remark {
            kind: decision.kind,
            function,
            callee,
            remains: decision.kind.is_missed(),
            site: site_of(body, inst.loc),
            diagnostic,
        };
        let loc = body.origin(inst.loc);
        self.log.remarks.record_host_device(self.pass, loc, remark, decision.outcome == REMOVED);
    }
}
