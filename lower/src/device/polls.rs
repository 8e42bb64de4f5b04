//! Finds where a loop may be waiting for another thread. Where threads take turns on one core, it must let the others run.

use crate::device::Needs;
use irc_analysis::{LoopId, Loops};
use irc_ir::{Arena, Behaviour, Block, Body, Cfg, Dominators, ExitKind, FuncId, Inst, Op, Value};
use rustc_hash::FxHashSet;

/// Whether the instruction can observe a write by another thread.
pub(super) fn observes(inst: &Inst) -> bool {
    inst.op.row().behaviour == Behaviour::Atomic || (inst.op == Op::Load && inst.is_volatile())
}

/// Finds the instructions that observe other threads inside a loop whose exit may depend on what they see. `needs`
/// describes a direct callee, or any indirect one when it is given `None`.
pub(crate) fn find_polls(body: &Body, needs: impl Fn(Option<FuncId>) -> Needs) -> FxHashSet<Value> {
    let (cfg, uses, homes) = (Cfg::new(body), body.use_counts(), body.homes());
    let loops = Loops::new(body, &cfg, &Dominators::new(body, &cfg));
    let is_poll = |&value: &Value| match body[value].op {
        // A callee may store what it has observed, so its result is not the only way out.
        Op::Call(callee) => needs(Some(callee)).contains(Needs::OBSERVES),
        Op::CallIndirect(_) => needs(None).contains(Needs::OBSERVES),
        _ => observes(&body[value]) && uses[value] > 0,
    };
    let may_spin: Arena<LoopId, bool> =
        loops.loops.keys().map(|id| !ends_by_itself(body, &cfg, &loops, &homes, id)).collect();
    let is_repeated = |&&block: &&Block| {
        loops.irreducible
            || std::iter::successors(loops.innermost(block), |&id| loops[id].parent).any(|id| may_spin[id])
    };
    cfg.order.iter().filter(is_repeated).flat_map(|&block| body[block].insts.iter().copied()).filter(is_poll).collect()
}

/// Whether the loop's exits, other than throws, depend only on arithmetic on values from before the loop.
fn ends_by_itself(body: &Body, cfg: &Cfg, loops: &Loops, homes: &Arena<Value, Block>, id: LoopId) -> bool {
    let mut exits = loops.exits(body, id);
    exits.retain(|&edge| !matches!(body[body.edge(edge).target].exit.kind, ExitKind::Throw(_)));
    let branches = || loops.blocks(id).iter().filter_map(|&block| body[block].exit.operand);
    let is_always_tested =
        |from: Block| from == loops[id].header || loops[id].back_edges.iter().all(|edge| edge.from == from);
    let mut pending: Vec<Value> = match exits.iter().all(|edge| is_always_tested(edge.from)) {
        true => exits.iter().filter_map(|edge| body[edge.from].exit.operand).collect(),
        false => branches().collect(),
    };
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let (inst, home) = (&body[value], homes[value]);
        if !loops.contains(id, home) || !seen.insert(value) {
            continue;
        }
        if let Some(position) = body[home].params.iter().position(|&param| param == value) {
            pending.extend(cfg.incoming(home).iter().map(|&edge| body.edge(edge).args[position]));
            let is_chosen = home != loops[id].header || loops[id].back_edges.len() > 1;
            pending.extend(branches().filter(|_| is_chosen));
        } else if matches!(inst.op.row().behaviour, Behaviour::Pure | Behaviour::Checked(_) | Behaviour::Queries) {
            pending.extend(inst.args.iter().copied());
        } else {
            return false;
        }
    }
    !exits.is_empty()
}
