//! What surrounds every run of a pass: a clock, blame for a panic, and the verifier.

use crate::pass::Pass;
use crate::protocol::Transform;
use irc_ir::{Body, Cfg, Code, Diagnostic, FuncId, Module, Place};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

/// Runs a pass, and gives the time at which it started if `is_timed`. A panic goes on as a [`Diagnostic`], whose message
/// and place `blame` gives.
pub(super) fn run_guarded<Unit>(
    transform: &mut (impl Transform<Unit> + ?Sized),
    unit: &mut Unit,
    is_timed: bool,
    blame: impl FnOnce(&Unit) -> (String, Option<Place>),
) -> (bool, Option<Instant>) {
    let start = is_timed.then(Instant::now);
    let changed = catch_unwind(AssertUnwindSafe(|| transform.run(unit))).unwrap_or_else(|panic| {
        let (message, place) = blame(unit);
        resume_unwind(Box::new(Diagnostic::from_panic(panic, place, message)))
    });
    (changed, start)
}

/// The errors in a body that a pass has changed, if there are any.
pub(super) fn verify(module: &Module, id: FuncId, body: &Body, pass: Pass) -> Option<Vec<Diagnostic>> {
    let mut function = module.functions[id].with_body(body.clone());
    // Blocks that the pass has made unreachable need not be valid.
    let cfg = Cfg::new(body);
    body.blocks
        .keys()
        .filter(|&block| !cfg.is_reachable(block))
        .for_each(|block| function.body[block] = Default::default());
    let mut errors = Vec::new();
    irc_ir::verify_function(module, &function, &mut errors);
    let blamed = |error: Diagnostic| {
        let message = format!("pass `{pass}` broke {}: {}", module.describe(id), error.message);
        Code::Internal.error(error.place, message).with_notes(error.notes)
    };
    (!errors.is_empty()).then(|| errors.into_iter().map(blamed).collect())
}
