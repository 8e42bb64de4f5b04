//! Runs a pass on one function.

use super::checks::{run_guarded, verify};
use super::recording::Before;
use crate::protocol::{FunctionPass, FunctionUnit};
use crate::records::Topic;
use crate::{Pass, cleanup};
use irc_ir::Loc;

/// Makes a body compact again. The driver runs it by itself, and the table of passes lists it so that it can be named.
const CLEANUP: FunctionPass = FunctionPass {
    id: Pass(cleanup::NAME),
    transform: |unit| {
        cleanup::clean_up(unit);
        true
    },
};

impl FunctionUnit<'_> {
    /// Runs a pass, and cleans up after it. Returns whether it changed anything.
    pub fn run(&mut self, pass: FunctionPass) -> bool {
        let cx = &mut self.cx;
        (cx.pass, cx.loc) = (pass.id, Loc::NONE);
        if cx.is_aborted || self.has_failed() || !self.cx.take_step(|| None) {
            return false;
        }
        let cx = &mut self.cx;
        let watch = &cx.options.watch;
        let before =
            (watch.needs_labels() && watch.covers(&cx.module, cx.function) && !cx.is_in_module_pass).then(|| {
                let last = cx.last_dump.take();
                (Before::new(&cx.module, cx.function, &mut self.body, watch, last), cx.outcome.log.records.len())
            });
        let changed = self.transform(pass) && !self.cx.is_aborted;
        if changed && !self.has_failed() {
            self.clean_up();
        }
        if let Some((before, first)) = before.filter(|_| !self.has_failed()) {
            let cx = &mut self.cx;
            let mut records = cx.outcome.log.records.split_off(first);
            cx.last_dump = before.record(&cx.module, cx.function, &mut self.body, pass.id, &mut records);
            cx.outcome.log.records.extend(records);
        }
        changed
    }

    pub(super) fn clean_up(&mut self) {
        self.transform(CLEANUP);
    }

    fn has_failed(&self) -> bool {
        self.cx.outcome.log.failure.is_some()
    }

    fn transform(&mut self, FunctionPass { id: pass, mut transform }: FunctionPass) -> bool {
        let is_timed = self.cx.watches(Topic::Times);
        let (changed, start) = run_guarded(&mut transform, self, is_timed, |Self { cx, .. }| {
            let place = cx.module.sources.place(cx.module.functions[cx.function].loc);
            (format!("pass `{pass}` failed on {}", cx.module.describe(cx.function)), place)
        });
        let cx = &mut self.cx;
        cx.outcome.log.stop_clock(pass, start);
        if changed && (cx.options.verify_each || cx.options.own_passes.iter().any(|own| own.id == pass)) {
            cx.outcome.log.failure = verify(&cx.module, cx.function, &self.body, pass);
        } else if cx.options.verify_each && !cx.is_aborted {
            assert!(
                self.analyses.are_valid_for(&self.body),
                "pass `{pass}` changed the control flow without saying so"
            );
        }
        changed
    }
}
