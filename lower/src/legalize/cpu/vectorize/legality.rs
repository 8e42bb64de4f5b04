//! Finds the reasons why a kernel cannot be vectorized.

use super::values::lane_type;
use crate::device::Needs;
use crate::legalize::cpu::prepare::only_computes;
use crate::legalize::plan::Obstacle;
use crate::legalize::unit::Unit;
use irc_analysis::{Loops, ScheduleStep as Step, StepId, Uniformity};
use irc_ir::{Block, Body, Op, Value};
use rustc_hash::FxHashSet;

pub(super) fn check(unit: &Unit, body: &Body, loops: &Loops, uniformity: &Uniformity) -> Result<(), Obstacle> {
    let mut has_printed = false;
    for (step, block) in uniformity.schedule.blocks() {
        for &value in body[block].params.iter().chain(&body[block].insts) {
            let inst = &body[value];
            let prints = match inst.op {
                Op::Call(callee) => unit.needs(callee).contains(Needs::PRINTS),
                Op::CallIndirect(_) => unit.split.indirect_needs.contains(Needs::PRINTS),
                op => op == Op::Print,
            };
            let reason = match inst.op {
                _ if inst.ty.is_value() && !uniformity.of(value).is_uniform() && lane_type(inst.ty).is_none() => {
                    format!("has a value of type {} that differs from thread to thread", unit.module.type_text(inst.ty))
                }
                _ if prints && (std::mem::replace(&mut has_printed, true) || loops.innermost(block).is_some()) => {
                    "may print more than once in a thread, and the lines are to come in the order of the threads".into()
                }
                op if op.row().is_convergent && may_come_late(body, uniformity, step, value) => {
                    format!("may reach this `{}` while other threads are on a path that must run first", op.word())
                }
                _ => continue,
            };
            return Err(Obstacle::new(reason, inst.loc));
        }
    }
    Ok(())
}

/// Whether lanes that are masked off at a barrier or a shuffle might still have to take part in it. That is so if they
/// can reach it later or, for a barrier, if they have any effect before they return. If they would first wait at
/// another barrier the program is undefined, so that case is ignored.
fn may_come_late(body: &Body, uniformity: &Uniformity, meeting: StepId, value: Value) -> bool {
    let (schedule, is_barrier) = (&uniformity.schedule, body[value].op == Op::Barrier);
    let waits = |block: Block| body[block].insts.iter().any(|&it| body[it].op.row().is_convergent);
    let acts = |block: Block| !body[block].insts.iter().all(|&it| only_computes(&body[it]));
    // Each step is paired with whether the path to it has had an effect.
    let mut pending: Vec<(StepId, bool)> = uniformity.waiting(meeting).iter().map(|&step| (step, false)).collect();
    let mut seen = FxHashSet::default();
    while let Some((step, has_acted)) = pending.pop() {
        let has_acted = match schedule.steps[step] {
            _ if step == meeting => return true,
            _ if !seen.insert((step, has_acted)) => continue,
            Step::Block(block) if waits(block) => continue,
            Step::Block(block) => {
                let may_fail = body[block].exit.successors().any(|next| schedule.start(next).is_none());
                if is_barrier && (may_fail || schedule.successors(step).is_empty()) {
                    return true;
                }
                has_acted || acts(block)
            }
            Step::Exit if has_acted && is_barrier => return true,
            _ => has_acted,
        };
        pending.extend(schedule.successors(step).iter().map(|&next| (next, has_acted)));
    }
    false
}
