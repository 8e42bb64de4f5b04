//! Hoisting of uniform code from a kernel to the host.
//!
//! An expensive value that is the same in every thread is computed once on the host, before the launch, and passed as a
//! new argument. The host runs the device's own methods for it, so overlays keep their meaning.
//!
//! ```text
//! kernel:  %k = call @calibrate(%n)   =>   host:    %k = call @calibrate(%n)
//!                                                   launch @kernel(%p, %n, %k) …
//! ```

use crate::edit::is_number;
use crate::host_device::{
    Decision, Launch, Obstacle, UniformValues, compute_before, cost, launches_by_kernel, parameters_fit,
};
use crate::protocol::{Context, FunctionUnit, ModuleUnit};
use crate::records::RemarkKind;
use irc_ir::{Block, Body, Loc, Op, OrderedSet, Value};

/// Cheaper work is not worth a parameter.
const LEAST_COST: u32 = 40;
/// Each value that moves costs a pass over the kernel, so no kernel is given more parameters than this.
const MOST_PARAMETERS: usize = 64;

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut changed = false;
    for (original, launches) in launches_by_kernel(unit) {
        let (uniform, kernel) = (UniformValues::new(unit, original), &unit.module.functions[original]);
        let (worthy, mut refusals) = candidates(unit, &uniform, &kernel.body);
        let mut extracted = Vec::new();
        for value in worthy {
            let function = uniform.extract(value);
            if uniform.may_run_on_host(value, &function) {
                extracted.push((value, uniform.blocks_computing(value), function));
            } else {
                refusals
                    .push((kernel.body.origin(kernel.body[value].loc), "it may take long, and threads may skip it"));
            }
        }
        let (mut kernel, mut moved) = (kernel.clone(), Vec::new());
        for (value, computing, function) in extracted {
            let (ty, loc) = (kernel.body.ty(value), kernel.body.origin(kernel.body[value].loc));
            if !parameters_fit(&unit.module, kernel.signature.param_types().chain([ty])) {
                refusals.push((loc, "one more parameter would pass the limit"));
            } else if let Some(id) = unit.add_to_host(original, function) {
                let param = kernel.body.add_param(Block::ENTRY, ty, kernel.body.name(value));
                replace_outside(&mut kernel.body, &computing, value, param);
                kernel.signature.params.push(ty.into());
                moved.push((id, loc));
            } else {
                refusals.push((loc, "it is not known to end"));
            }
        }
        let derived = (!moved.is_empty()).then(|| unit.derive(original, kernel));
        for (host, launch) in launches {
            for &(loc, reason) in &refusals {
                let decision = Decision::refused(launch.value, "keeps uniform work", Obstacle::at(loc, reason));
                unit.announce(host, decision);
            }
            let Some(kernel) = derived else { continue };
            let mut args = launch.args.clone();
            for &(id, loc) in &moved {
                let (outcome, reason) = ("has work done once, on the host", "it is the same in every thread");
                let decision = Decision::done(launch.value, RemarkKind::Moved, outcome, reason);
                unit.announce(host, Decision { reason: Obstacle::at(loc, reason), ..decision });
                args.push(unit.edit_with(host, |FunctionUnit { cx, body, .. }| compute_before(cx, body, &launch, id)));
            }
            unit.relaunch(host, &Launch { kernel, args, ..launch });
            changed = true;
        }
    }
    changed
}

fn replace_outside(body: &mut Body, blocks: &[Block], old: Value, new: Value) {
    let is_outside = |block: Block| !blocks.contains(&block);
    let replace = |value: &mut Value| *value = if *value == old { new } else { *value };
    for block in body.blocks.keys() {
        let edges = body[block].exit.edges.iter_mut().filter(|edge| is_outside(edge.target) || is_outside(block));
        edges.flat_map(|edge| &mut edge.args).for_each(replace);
        if is_outside(block) {
            body[block].exit.operand.iter_mut().for_each(replace);
            body[block].insts.clone().into_iter().for_each(|inst| body[inst].args.iter_mut().for_each(replace));
        }
    }
}

/// The costly uniform values that threads go on to use, and the places of those that must stay, with the reason.
fn candidates(context: &Context, uniform: &UniformValues, body: &Body) -> (Vec<Value>, Vec<(Loc, &'static str)>) {
    let (mut used, mut refusals) = (OrderedSet::default(), Vec::new());
    for (block, data) in body.blocks.iter() {
        for inst in data.insts.iter().filter(|&&value| !uniform.holds[value]).map(|&value| &body[value]) {
            used.extend(inst.args.iter().copied());
            let is_alike = matches!(inst.op, Op::Call(_)) && inst.args.iter().all(|&arg| uniform.holds[arg]);
            if is_alike && inst.ty.is_value() && cost(context, inst) >= LEAST_COST {
                let reason = "this call may throw, never end, use memory or addresses, or need the device";
                refusals.push((body.origin(inst.loc), reason));
            }
        }
        let around = uniform.loop_around(block);
        let leaving = data.exit.edges.iter().filter(|e| around.is_none() || uniform.loop_around(e.target) != around);
        used.extend(leaving.flat_map(|edge| edge.args.iter().copied()));
        used.extend(data.exit.operand.filter(|_| around.is_none()));
    }
    used.retain(|&value| {
        uniform.holds[value] && is_number(body.ty(value)) && uniform.costs_at_least(value, LEAST_COST)
    });
    let room = MOST_PARAMETERS.saturating_sub(body.params().len());
    refusals
        .extend(used.get_index(room).map(|&value| (body.origin(body[value].loc), "the kernel has parameters enough")));
    used.truncate(room);
    let (skipped, worthy): (Vec<_>, Vec<_>) = used.into_iter().partition(|&value| uniform.may_be_skipped(value));
    refusals
        .extend(skipped.into_iter().map(|value| (body.origin(body[value].loc), "a launch-wide branch may skip it")));
    (worthy, refusals)
}
