//! Work on copies of several bodies at once, which changes nothing until it is merged.

use super::context::{Cache, Context};
use super::function_context::{FunctionUnit, Outcome, Sharing};
use super::module_unit::ModuleUnit;
use crate::evaluation::Verdict;
use crate::pass::Pass;
use irc_ir::{Body, FuncId};

/// A script costs several times as much for each instruction as an analysis does. Scaling the sizes by this factor lets smaller
/// batches be shared among threads.
const SCRIPT_WEIGHT: usize = 4;

/// The result of work on a function, before it is merged into the module.
pub(crate) struct Attempt {
    pub body: Body,
    pub(super) cache: Cache,
    pub outcome: Outcome,
}

impl ModuleUnit {
    /// Runs a script on a copy of each function's body, and passes it the data of that task. Gives `None` for the
    /// functions that turn out to need exclusive access.
    pub fn attempt_all<T: Sync>(
        &mut self,
        tasks: &[(FuncId, T)],
        script: impl Fn(&mut FunctionUnit, &T) + Sync,
    ) -> Vec<Option<Attempt>> {
        let pass = self.pass;
        let run = |context: &Context, positions: Vec<usize>| {
            let size = |&at: &usize| SCRIPT_WEIGHT * context.module.functions[tasks[at].0].body.values.len();
            context.threads.map(positions, size, |at| context.attempt(tasks[at].0, pass, |it| script(it, &tasks[at].1)))
        };
        let (mut attempts, mut misleading) = (run(self, (0..tasks.len()).collect()), Vec::new());
        for (position, attempt) in attempts.iter_mut().enumerate() {
            let Some(Attempt { outcome, .. }) = attempt.as_mut().filter(|it| !it.outcome.guesses.is_empty()) else {
                continue;
            };
            let was_right = |((callee, args), guess)| match (&*self.context_mut().evaluate(callee, args), guess) {
                (Verdict::Returns(result, _), Some(guess)) => *result == guess,
                (verdict, guess) => matches!((verdict, guess), (Verdict::Stopped(..), None)),
            };
            if !outcome.guesses.drain(..).all(was_right) {
                *attempt = None;
            } else if outcome.describes_verdicts {
                misleading.push(position);
            }
        }
        // Their code is right, but their remarks do not say why an evaluation failed, or how many instructions it ran. A second
        // attempt takes the same path, and now finds that out.
        let repeated = run(self, misleading.clone());
        misleading.into_iter().zip(repeated).for_each(|(position, attempt)| attempts[position] = attempt);
        attempts
    }

    /// Merges attempts in their order, and calls `redo` for each function that has none, or whose attempt cannot be used.
    pub fn merge_all(
        &mut self,
        attempts: impl IntoIterator<Item = (FuncId, Option<Attempt>)>,
        mut redo: impl FnMut(&mut Self, FuncId),
    ) {
        let mut replaced = Vec::new();
        for (id, attempt) in attempts {
            // Each attempt assumed that the whole budget for growth was its own.
            match attempt.filter(|attempt| attempt.outcome.growth <= self.growth_left) {
                Some(attempt) => replaced.push(self.merge(id, attempt)),
                None => redo(self, id),
            }
        }
        self.threads.discard(replaced);
    }
}

impl Context {
    fn attempt(&self, id: FuncId, pass: Pass, script: impl FnOnce(&mut FunctionUnit)) -> Option<Attempt> {
        let body = self.module.functions[id].body.clone();
        let mut unit = FunctionUnit::new(Sharing::Shared(self), &self.options, pass, id, body);
        script(&mut unit);
        let FunctionUnit { cx, body, .. } = unit;
        (!cx.is_aborted).then(|| Attempt { cache: Cache::of(&body), body, outcome: cx.outcome })
    }
}
