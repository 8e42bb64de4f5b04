//! The warning for a barrier that some threads of a block may reach and others not.

use super::chain;
use super::split::Split;
use irc_analysis::{Group, Loops, Uniformity, Variation};
use irc_ir::{
    Arena, Behaviour, Cfg, Code, Diagnostic, Dominators, ExitKind, FuncId, Module, Op, Severity, SideTables, Symbol,
    ThreadQuery, Value,
};
use rustc_hash::FxHashSet;

pub(super) fn warnings(split: &Split) -> Vec<Diagnostic> {
    let (module, has_barrier) = (split.module, functions_with_barriers(split));
    if !has_barrier.values().any(|&has| has) {
        return Vec::new();
    }
    let is_on_device =
        |id: &FuncId| split.device.functions.binary_search(id).is_ok() && !module.functions[*id].is_extern();
    let callees_first: Vec<FuncId> = split.graph.components.iter().flatten().copied().filter(is_on_device).collect();
    // Results are analysed before arguments are propagated, so that a varying argument of one call does not make the
    // result of every call vary.
    let mut varying = Varying::default();
    for &id in callees_first.iter().filter(|&&id| !module.functions[id].kernel) {
        let body = &module.functions[id].body;
        let returns = body.blocks.iter().filter(|(_, data)| data.exit.kind == ExitKind::Return);
        let mut results = returns.filter_map(|(block, data)| Some((data.exit.operand?, block)));
        if varying.analyse(module, id, |found| results.any(|(value, block)| !found.at(value, block).is_uniform())) {
            varying.results.insert(id);
        }
    }
    let mut warnings = Vec::new();
    for &id in callees_first.iter().rev().filter(|&&id| has_barrier[id]) {
        let params: Vec<_> = varying.analyse(module, id, |found| {
            warn(split, id, found, &has_barrier, &mut warnings);
            varying_arguments(module, id, found)
        });
        varying.params.extend(params);
    }
    warnings.dedup();
    warnings
}

fn functions_with_barriers(split: &Split) -> Arena<FuncId, bool> {
    let (module, mut found) = (split.module, split.module.functions.table(false));
    let waits = |&id: &FuncId| module.functions[id].body.values.values().any(|inst| inst.op == Op::Barrier);
    let mut pending: Vec<FuncId> = split.device.functions.iter().copied().filter(waits).collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut found[id], true) && !module.functions[id].kernel {
            pending.extend(&split.graph.callers[id]);
        }
    }
    found
}

fn warn(
    split: &Split,
    id: FuncId,
    found: &Uniformity,
    has_barrier: &Arena<FuncId, bool>,
    warnings: &mut Vec<Diagnostic>,
) {
    let (module, body) = (split.module, &split.module.functions[id].body);
    let action = |&value: &Value| match body[value].op {
        Op::Barrier => Some((body[value].loc, "has a barrier".into())),
        Op::Call(callee) if has_barrier[callee] => {
            Some((body[value].loc, format!("calls {}, which has a barrier,", module.describe(callee))))
        }
        _ => None::<(_, String)>,
    };
    for (_, block) in found.schedule.blocks() {
        if let Some((loc, action)) = body[block].insts.iter().find_map(action)
            && let Some(branch) = found.divergent_branch_before(block)
        {
            let action = format!("{action} under a branch that depends on the thread");
            let mut warning =
                chain::report(module, &split.device, Code::DivergentBarrier, (Symbol::Function(id), loc), &action)
                    .note_at(module.place_in(body, body[branch].exit.loc), "threads may part here")
                    .note("the threads of a block that have not returned must all wait at the same barrier");
            warning.severity = Severity::Warning;
            warnings.push(warning);
        }
    }
}

/// The parameters of callees to which a function passes varying values.
fn varying_arguments(module: &Module, id: FuncId, found: &Uniformity) -> Vec<(FuncId, Value)> {
    let (body, mut params) = (&module.functions[id].body, Vec::new());
    for (block, value) in
        found.schedule.blocks().flat_map(|(_, block)| body[block].insts.iter().map(move |&it| (block, it)))
    {
        if let Op::Call(callee) = body[value].op
            && !module.functions[callee].is_extern()
        {
            let pairs = body[value].args.iter().zip(module.functions[callee].body.params());
            params.extend(
                pairs.filter(|(arg, _)| !found.at(**arg, block).is_uniform()).map(|(_, &param)| (callee, param)),
            );
        }
    }
    params
}

/// The parameters and results that may differ among the threads of a block.
#[derive(Default)]
struct Varying {
    params: FxHashSet<(FuncId, Value)>,
    /// The functions whose results vary even if their arguments do not.
    results: FxHashSet<FuncId>,
}

impl Varying {
    /// Runs the uniformity analysis of a function. To avoid false alarms, only thread ids and atomics count as sources
    /// of divergence. Gives the default if the function's control flow is irreducible.
    fn analyse<T: Default>(&self, module: &Module, id: FuncId, ask: impl FnOnce(&Uniformity) -> T) -> T {
        let body = &module.functions[id].body;
        let given = |value: Value| match body[value].op {
            Op::Thread(ThreadQuery::ThreadId, _) | Op::Atomic(_) => Some(Variation::Varying),
            Op::Call(callee) if self.results.contains(&callee) => Some(Variation::Varying),
            Op::Param => self.params.contains(&(id, value)).then_some(Variation::Varying),
            op => (op.row().behaviour == Behaviour::Allocates).then_some(Variation::UNIFORM),
        };
        let cfg = Cfg::new(body);
        let dominators = Dominators::new(body, &cfg);
        let (loops, group) = (
            Loops::new(body, &cfg, &dominators),
            Group { lanes: None, given: &given, facts: None, trusts_calls: true },
        );
        Uniformity::new(module, body, (&cfg, &dominators, &loops), group).map(|found| ask(&found)).unwrap_or_default()
    }
}
