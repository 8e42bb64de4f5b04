//! Kernel splitting, which unswitches a kernel on a uniform condition.
//!
//! If a kernel branches on a value that is the same in every thread, and the arms need different resources, the host
//! evaluates the condition and launches one of two kernels. The resources are barriers, shared memory and large stack
//! slots, which cost every thread even if its arm does not use them.
//!
//! ```text
//! launch @k(%mode) …   =>   br %mode, a, b
//!                            a:  launch @k.1 …    // only the arm with the barrier
//!                            b:  launch @k.2 …    // only the arm without
//! ```

use crate::edit::jump;
use crate::host_device::{Decision, Launch, Obstacle, UniformValues, compute_before, launches_by_kernel, split_before};
use crate::protocol::{Context, FunctionUnit, ModuleUnit};
use crate::records::RemarkKind;
use irc_ir::{
    Block, Body, Edge, Exit, ExitKind, FuncId, Inst, Loc, Name, Op, OrderedSet, Storage, Symbol, Type, Value,
};
use std::collections::BTreeSet;

/// A slot of this size costs every thread of a kernel local memory.
const LARGE_SLOT: u64 = 256;

/// Something that a kernel must provide for all its threads if any of them may use it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Resource {
    Barrier,
    Shared(Op),
    Slot(Value),
}

fn needs_from(context: &Context, body: &Body, start: Block) -> BTreeSet<Resource> {
    let (module, mut blocks, mut next, mut needs) =
        (&context.module, OrderedSet::from_iter([start]), 0, BTreeSet::new());
    let is_shared = |symbol| matches!(symbol, Symbol::Global(id) if module.globals[id].storage == Storage::Shared);
    while let Some(&block) = blocks.get_index(next) {
        next += 1;
        blocks.extend(body[block].exit.successors());
        for value in body[block].insts.iter().flat_map(|&value| body[value].args.iter().copied().chain([value])) {
            let is_here = body[block].insts.contains(&value);
            needs.extend(match body[value].op {
                op if is_here && op.row().is_convergent => Some(Resource::Barrier),
                Op::Call(callee) if is_here && context.summaries[callee].convergent => Some(Resource::Barrier),
                op @ Op::Address(symbol) if is_shared(symbol) => Some(Resource::Shared(op)),
                op @ Op::DynamicShared => Some(Resource::Shared(op)),
                Op::Alloca(ty, _) if module.types.size(ty) >= LARGE_SLOT => Some(Resource::Slot(value)),
                _ => None,
            });
        }
    }
    needs
}

/// The first launch-wide branch whose arms differ in their needs.
fn find_fork(context: &Context, uniform: &UniformValues, body: &Body) -> Option<(Block, Value)> {
    uniform.forks().find(|&(block, _)| {
        let (exit, needs) = (&body[block].exit, |edge: &Edge| needs_from(context, body, edge.target));
        exit.kind == ExitKind::Branch && needs(&exit.edges[0]) != needs(&exit.edges[1])
    })
}

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut changed = false;
    for (original, launches) in launches_by_kernel(unit) {
        let (uniform, body) = (UniformValues::new(unit, original), &unit.module.functions[original].body);
        let Some((fork, condition)) = find_fork(unit, &uniform, body) else { continue };
        let (test, loc) = (uniform.extract(condition), body.origin(body[fork].exit.loc));
        let is_wanted = uniform.may_run_on_host(condition, &test) && unit.afford_variant(original);
        let test = is_wanted.then(|| unit.add_to_host(original, test)).flatten();
        let Some(test) = test else {
            for (host, launch) in launches {
                let reason = Obstacle::at(loc, "the budget is spent, or this condition is not known to be computable");
                unit.announce(host, Decision::refused(launch.value, "not split", reason));
            }
            continue;
        };
        let kernels = [0, 1].map(|arm| {
            let mut kernel = unit.module.functions[original].clone();
            let edge = kernel.body[fork].exit.edges[arm].clone();
            jump(&mut kernel.body, fork, edge);
            unit.derive(original, kernel)
        });
        for (host, launch) in launches {
            let reason = Obstacle::at(loc, "the arms of this launch-wide branch differ in barriers or memory");
            let decision =
                Decision { value: launch.value, kind: RemarkKind::Split, outcome: "split in two".into(), reason };
            unit.announce(host, decision);
            unit.edit_with(host, |FunctionUnit { cx, body, .. }| {
                let condition = compute_before(cx, body, &launch, test);
                choose_on_host(body, &launch, condition, kernels);
            });
            changed = true;
        }
    }
    changed
}

fn choose_on_host(body: &mut Body, launch: &Launch, condition: Value, kernels: [FuncId; 2]) {
    let ((before, rest), inst) = (split_before(body, launch.value), body[launch.value].clone());
    body[rest].insts.remove(0);
    if inst.ty.is_value() {
        // The launch's value becomes the parameter, so that its users stay right, other launches among them.
        body[launch.value] = Inst::new(Op::Param, Type::BOOL, &[], Loc::NONE);
        body[rest].params.push(launch.value);
    }
    let [yes, no] = kernels.map(|kernel| {
        let arm = body.add_block(Name::NONE);
        let value = body.append(arm, inst.clone());
        body[value].op = Op::Launch(kernel, launch.state.is_some());
        body[arm].exit = Exit::jump(Edge::new(rest, inst.ty.is_value().then_some(value).as_slice()), inst.loc);
        arm
    });
    body[before].exit = Exit::branch(condition, yes.into(), no.into(), inst.loc);
}
