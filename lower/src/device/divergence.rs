//! The warning for a barrier that some threads of a block may reach and others not.

use super::{Split, chain};
use irc_ir::{Arena, Block, Body, Cfg, Diagnostic, ExitKind, FuncId, Op, Severity, Symbol, ThreadQuery, Value};
use rustc_hash::FxHashSet;

pub(super) fn warnings(split: &Split) -> Vec<Diagnostic> {
    let module = split.module;
    let with_barriers = functions_with_barriers(split);
    if with_barriers.is_empty() {
        return Vec::new();
    }
    let (varying, mut warnings) = (Varying::new(split), Vec::new());
    for &id in split.device.functions.iter().filter(|id| with_barriers.contains(id)) {
        let (body, cfg) = (&module.functions[id].body, Cfg::new(&module.functions[id].body));
        let diverges = |block: Block| body[block].exit.operand.is_some_and(|value| varying.has(id, value));
        for &block in &cfg.order {
            let deed = |&value: &Value| match body[value].op {
                Op::Barrier => Some((body[value].loc, "has a barrier".into())),
                Op::Call(callee) if with_barriers.contains(&callee) => {
                    Some((body[value].loc, format!("calls {}, which has a barrier,", module.describe(callee))))
                }
                _ => None::<(_, String)>,
            };
            let Some((loc, deed)) = body[block].insts.iter().find_map(deed) else { continue };
            if let Some(branch) = find_controlling(body, &cfg, block, diverges) {
                let deed = format!("{deed} under a branch that depends on the thread");
                let warning =
                    chain::report(module, &split.device, Severity::Warning, (Symbol::Function(id), loc), &deed)
                        .note_at(module.place_in(body, body[branch].exit.loc), "threads may part here")
                        .note("the threads of a block that have not returned must all wait at the same barrier");
                warnings.push(warning);
            }
        }
    }
    warnings.dedup();
    warnings
}

fn functions_with_barriers(split: &Split) -> FxHashSet<FuncId> {
    let mut found = FxHashSet::default();
    let convergent = || split.device.functions.iter().filter(|&&id| split.proved[id].convergent);
    loop {
        let before = found.len();
        for &id in convergent().rev() {
            let body = &split.module.functions[id].body;
            let waits = |op| op == Op::Barrier || matches!(op, Op::Call(callee) if found.contains(&callee));
            if body.insts().any(|inst| waits(body[inst].op)) {
                found.insert(id);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

/// A branch that is `wanted` and decides, directly or not, whether `block` runs. A path that throws does not count as
/// avoiding it.
fn find_controlling(body: &Body, cfg: &Cfg, block: Block, wanted: impl Fn(Block) -> bool) -> Option<Block> {
    let (mut pending, mut seen) = (vec![block], FxHashSet::default());
    while let Some(goal) = pending.pop() {
        let returns = cfg.order.iter().copied().filter(|&block| body[block].exit.kind == ExitKind::Return);
        let (avoids, reaches) = (leading_to(body, cfg, returns, Some(goal)), leading_to(body, cfg, [goal], None));
        for &branch in &cfg.order {
            let targets = || body[branch].exit.successors();
            if targets().any(|to| avoids[to]) && targets().any(|to| reaches[to] && !avoids[to]) {
                if wanted(branch) {
                    return Some(branch);
                }
                pending.extend(seen.insert(branch).then_some(branch));
            }
        }
    }
    None
}

/// The blocks from which one of the goals can be reached without passing `barred`.
fn leading_to(
    body: &Body,
    cfg: &Cfg,
    goals: impl IntoIterator<Item = Block>,
    barred: Option<Block>,
) -> Arena<Block, bool> {
    let (mut found, mut pending) = (body.blocks.table(false), Vec::from_iter(goals));
    while let Some(block) = pending.pop() {
        if Some(block) != barred && !std::mem::replace(&mut found[block], true) {
            pending.extend(cfg.incoming(block).iter().map(|edge| edge.from));
        }
    }
    found
}

/// The values that are computed from a thread's id or an atomic's result.
#[derive(Default)]
struct Varying {
    values: FxHashSet<(FuncId, Value)>,
    /// The functions whose results vary even if their arguments do not.
    results: FxHashSet<FuncId>,
}

impl Varying {
    fn new(split: &Split) -> Self {
        let mut varying = Self::default();
        // A result is judged before any caller's arguments are, so that one call does not taint another.
        for enters_callees in [false, true] {
            loop {
                let before = varying.values.len() + varying.results.len();
                split.device.functions.iter().for_each(|&id| varying.sweep(split, id, enters_callees));
                if varying.values.len() + varying.results.len() == before {
                    break;
                }
            }
        }
        varying
    }

    fn has(&self, id: FuncId, value: Value) -> bool {
        self.values.contains(&(id, value))
    }

    fn sweep(&mut self, split: &Split, id: FuncId, enters_callees: bool) {
        let body = &split.module.functions[id].body;
        for block in body.blocks.values() {
            for &value in &block.insts {
                let inst = &body[value];
                let is_source = match inst.op {
                    Op::Thread(ThreadQuery::ThreadId, _) | Op::Atomic(_) => true,
                    Op::Call(callee) => self.results.contains(&callee),
                    _ => false,
                };
                if is_source || inst.args.iter().any(|&arg| self.has(id, arg)) {
                    self.values.insert((id, value));
                }
                if let (Op::Call(callee), true) = (inst.op, enters_callees) {
                    self.pass((id, &inst.args), (callee, split.module.functions[callee].body.params()));
                }
            }
            block.exit.edges.iter().for_each(|edge| self.pass((id, &edge.args), (id, &body[edge.target].params)));
            let returned = block.exit.operand.filter(|_| block.exit.kind == ExitKind::Return);
            if !enters_callees && returned.is_some_and(|value| self.has(id, value)) {
                self.results.insert(id);
            }
        }
    }

    fn pass(&mut self, (from, args): (FuncId, &[Value]), (to, params): (FuncId, &[Value])) {
        for (&arg, &param) in args.iter().zip(params) {
            if self.has(from, arg) {
                self.values.insert((to, param));
            }
        }
    }
}
