//! Kernel fusion.
//!
//! Two consecutive launches with the same grid and blocks become one, whose threads run the first kernel and then the
//! second. That is legal under three conditions:
//!
//! - Each thread of the second launch depends only on the same thread of the first.
//! - If the second kernel throws, other threads may not have finished the first, so what the first writes must not be
//!   observable after that. If the first may throw, other threads run the second although they should not, so the second must
//!   be safe to run on any data, and what it writes must not be observable.
//! - The host code between the launches can run before both.
//!
//! ```text
//! launch @double(%a, %b) grid %g block 256          // b[i] = 2 * a[i]
//! launch @add_one(%b, %c) grid %g block 256         // c[i] = b[i] + 1
//! =>
//! launch @add_one(%a, %b, %c) grid %g block 256     // both, under the second kernel's name
//! ```

use crate::analyses::frame_size;
use crate::edit::splice;
use crate::host_device::{
    Decision, Footprint, HostFunction, KernelAccess, Launch, Obstacle, Region, Root, callees_from, parameters_fit,
};
use crate::protocol::{Context, ModuleUnit};
use crate::queries::is_removable;
use crate::records::RemarkKind;
use irc_ir::{
    Attributes, Block, Body, Effect, Exit, ExitKind, Flags, FuncId, Function, Geometry, Inst, Name, Op, OrderedSet,
    Replacements, Signature, Storage, Symbol, Type, Value,
};

/// The most instructions, and the most bytes of stack, that a fused kernel may have.
const LARGEST: usize = 2000;
const LARGEST_FRAME: u64 = 16 << 10;

/// A launch, and the memory that its threads access.
type LaunchWithFootprint = (Launch, Footprint);

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut changed = false;
    for id in unit.hosts() {
        while fuse_pairs(unit, id) {
            changed = true;
        }
    }
    changed
}

fn fuse_pairs(unit: &mut ModuleUnit, id: FuncId) -> bool {
    let (host, mut decisions, mut pairs) = (HostFunction::new(unit, id), Vec::new(), Vec::<(Launch, Launch)>::new());
    for (one, other) in host.launches.values().zip(host.launches.values().skip(1)) {
        let ((first, early), (second, late)) = (one, other);
        let is_fused_already = pairs.last().is_some_and(|(_, previous)| previous.value == first.value);
        if is_fused_already || host.homes[first.value] != host.homes[second.value] {
            continue;
        }
        let obstacle = incompatibility(&host, one, other)
            .or_else(|| dependence(&host, early, late))
            .or_else(|| visible_throw(&host, one, other))
            .or_else(|| host_code_between(&host, one, second.value));
        decisions.push(match obstacle {
            Some(obstacle) => Decision::refused(second.value, "not fused with the launch before it", obstacle),
            None => {
                pairs.push((first.clone(), second.clone()));
                let outcome = format!("fused with that of {}", unit.module.describe(first.kernel));
                Decision::done(second.value, RemarkKind::Fused, outcome, "every dependence stays within one thread")
            }
        });
    }
    drop(host);
    decisions.into_iter().for_each(|decision| unit.announce(id, decision));
    for (first, second) in &pairs {
        unit.announce(id, Decision::removed(first.value, "the next launch does its work too"));
        fuse(unit, id, first, second);
    }
    let gone = OrderedSet::from_iter(pairs.iter().map(|(first, _)| first.value));
    if !gone.is_empty() {
        unit.edit(id).body.retain_insts(|value| !gone.contains(&value));
    }
    !gone.is_empty()
}

fn joint_arguments(first: &Launch, second: &Launch) -> OrderedSet<Value> {
    first.args.iter().chain(&second.args).copied().collect()
}

/// The size of the `shared` globals that a kernel uses. Each is rounded up to 16 bytes, to allow for padding.
fn shared_bytes(context: &Context, kernel: FuncId) -> u64 {
    let (module, mut globals) = (&context.module, OrderedSet::default());
    for id in callees_from(context, kernel) {
        module.functions[id].body.for_each_symbol(|symbol| match symbol {
            Symbol::Global(id) if module.globals[id].storage == Storage::Shared => _ = globals.insert(id),
            _ => {}
        });
    }
    globals.into_iter().map(|id| module.types.size(module.globals[id].ty).next_multiple_of(16)).sum()
}

/// Why the two launches cannot be one, whatever memory they access.
fn incompatibility(
    host: &HostFunction,
    (first, early): &LaunchWithFootprint,
    (second, late): &LaunchWithFootprint,
) -> Option<Obstacle> {
    let (module, summaries) = (&host.context.module, &host.context.summaries);
    let kernels = [first, second].map(|launch| &module.functions[launch.kernel]);
    let uses = |footprint: &Footprint, root| footprint.accesses.iter().any(|access| access.pointer.root == root);
    let lends_object = first.args.iter().any(|&arg| module.types.is_reference(host.body.ty(arg)));
    let types = joint_arguments(first, second).into_iter().map(|arg| host.body.ty(arg));
    Some(Obstacle::plain(match () {
        _ if first.sizes != second.sizes => "their grids or blocks may differ",
        _ if early.has_other_effects || late.has_other_effects => {
            "one of them prints, orders memory or runs code that cannot be seen"
        }
        _ if kernels.iter().any(|kernel| kernel.attributes.opaque) => "one of them is opaque",
        _ if lends_object || uses(early, Root::Object) => "the first shares an object with the host",
        _ if summaries[first.kernel].convergent && summaries[second.kernel].convergent => {
            "both use barriers or shuffles"
        }
        _ if uses(early, Root::Shared) && uses(late, Root::Shared) => "both use shared memory",
        // If a kernel is too large for every device, the error must name that kernel and not a fused one.
        _ if [first, second].iter().any(|it| shared_bytes(host.context, it.kernel) > Geometry::MAX_SHARED) => {
            "one of them may need more shared memory than the device has"
        }
        _ if kernels.iter().map(|it| frame_size(module, &it.body)).fold(0, u64::saturating_add) > LARGEST_FRAME => {
            "together their slots would take too much stack"
        }
        _ if !parameters_fit(module, types) => "together their parameters would pass the limit",
        _ if kernels.iter().map(|kernel| kernel.body.size()).sum::<usize>() > LARGEST => "together they are too large",
        _ => return None,
    }))
}

/// A dependence between different threads of the two launches, which needs the first to be complete.
fn dependence(host: &HostFunction, early: &Footprint, late: &Footprint) -> Option<Obstacle> {
    let [before, after] = [early, late].map(|it| Vec::from_iter(it.accesses.iter().map(|access| early.place(access))));
    let mut pairs = before.iter().flat_map(|first| after.iter().map(move |second| (first, second)));
    let (a, b) = pairs.find_map(|(first, second)| {
        let (a, b) = (first.access, second.access);
        let conflicts = (a.writes() || b.writes()) && host.may_alias(a.pointer.root, b.pointer.root);
        (conflicts && !early.overlap_only_within_thread(first, second)).then_some((a, b))
    })?;
    let verb = |access: &KernelAccess| if access.writes() { "write" } else { "read" };
    let first = Obstacle::at(a.loc, format!("a thread of the first may {} bytes here", verb(a)));
    Some(first.and(Obstacle::at(b.loc, format!("which another thread of the second may {} here", verb(b)))))
}

/// Whether nothing that a launch writes can be seen after a throw.
fn leaves_no_trace(host: &HostFunction, footprint: &Footprint) -> bool {
    footprint.accesses.iter().all(|access| !access.writes() || !host.outlives(&Region::all_of(access.pointer.root)))
}

/// Whether a launch is written as `%ok: bool = launch …`, so that the host goes on after a thread has thrown.
fn catches_failure(host: &HostFunction, launch: &Launch) -> bool {
    host.body.ty(launch.value).is_value()
}

/// Whether a launch returns and has no undefined behaviour whatever its memory holds, once its kernel's assumptions are dropped.
fn is_speculatable(host: &HostFunction, (launch, footprint): &LaunchWithFootprint) -> bool {
    let body = &host.context.module.functions[launch.kernel].body;
    let is_safe = |inst: &Inst| match inst.op {
        Op::Load | Op::Store | Op::Thread(..) => true,
        op => op.is_pure() && !inst.flags.contains(Flags::UNCHECKED),
    };
    let is_inside = |access: &KernelAccess| {
        host.exists_at(access.pointer.root, launch.value)
            && host.bytes_of(access.pointer.root).is_some_and(|bytes| footprint.is_within(access, &bytes))
    };
    !host.context.has_loop(launch.kernel)
        && body.insts().all(|value| is_safe(&body[value]))
        && body
            .blocks
            .values()
            .all(|data| matches!(data.exit.kind, ExitKind::Jump | ExitKind::Branch | ExitKind::Return))
        && footprint.accesses.iter().all(is_inside)
}

/// How a throw could show the difference between the fused launch and the two launches.
fn visible_throw(
    host: &HostFunction,
    (first, early): &LaunchWithFootprint,
    other @ (second, late): &LaunchWithFootprint,
) -> Option<Obstacle> {
    let may_run_early =
        || !catches_failure(host, second) && leaves_no_trace(host, late) && is_speculatable(host, other);
    if !host.context.summaries[first.kernel].always_returns() && (catches_failure(host, first) || !may_run_early()) {
        let rule = Obstacle::plain("no thread of the second may start unless the first launch succeeds");
        return Some(rule.and(Obstacle::not_returning(host.context, first.kernel, "the first kernel")));
    }
    if catches_failure(host, first) {
        return Some(host.obstacle(first.value, "tells the host whether it succeeded"));
    }
    let is_noticed = catches_failure(host, second) || !leaves_no_trace(host, early);
    (is_noticed && !host.has(second.kernel, Effect::Nothrow)).then(|| {
        let rule = Obstacle::plain("all that the first launch wrote must be there after a throw");
        rule.and(Obstacle::not_returning(host.context, second.kernel, "the second kernel"))
    })
}

/// An instruction between the launches that keeps the first from being moved down to the second.
fn host_code_between(host: &HostFunction, (first, early): &LaunchWithFootprint, second: Value) -> Option<Obstacle> {
    let body = host.body;
    let between = &body[host.homes[second]].insts[host.position(first.value) + 1..host.position(second)];
    between.iter().find_map(|&value| {
        let conflicts = |access: &KernelAccess| {
            let region = Region::all_of(access.pointer.root);
            host.writes(value, &region) || (access.writes() && host.reads(value, &region))
        };
        let is_unobservable_after_throw = match body[value].op {
            Op::ToDevice | Op::ToHost => !host.outlives(&host.transfers[&value].target),
            Op::DeviceFree => host.is_private(host.root_of(body[value].args[0])),
            _ => is_removable(host.context, body, value),
        };
        let may_swap_with_first_launch =
            host.continues(first.value) && (host.continues(value) || leaves_no_trace(host, early));
        match () {
            _ if early.accesses.iter().any(conflicts) => {
                Some(host.obstacle(value, "needs the first launch to be over"))
            }
            _ if is_unobservable_after_throw || may_swap_with_first_launch => None,
            _ if host.continues(first.value) => {
                Some(host.obstacle(value, "may throw, and the first launch must have run by then"))
            }
            _ => Some(host.obstacle(value, "must not run if the first launch throws")),
        }
    })
}

/// Makes the second launch do the work of both.
fn fuse(unit: &mut ModuleUnit, id: FuncId, first: &Launch, second: &Launch) {
    let (module, args) = (&unit.module, joint_arguments(first, second));
    let (host, mut body) = (&module.functions[id].body, Body::default());
    let mut block = body.add_block(module.functions[first.kernel].body[Block::ENTRY].name);
    let params: Vec<Value> = args.iter().map(|&arg| body.add_param(block, host.ty(arg), host.name(arg))).collect();
    for launch in [first, second] {
        let kernel = &module.functions[launch.kernel];
        let passed: Vec<Value> = launch.args.iter().filter_map(|arg| Some(params[args.get_index_of(arg)?])).collect();
        let call = body.add(Inst::new(Op::Call(launch.kernel), Type::VOID, &passed, kernel.loc), Name::NONE);
        let earlier = body.values.len();
        block = splice(&mut body, block, call, kernel, &mut Replacements::default());
        if launch.value == second.value && !unit.summaries[first.kernel].always_returns() {
            body.values.values_mut().skip(earlier).for_each(|inst| inst.flags.remove(Flags::ASSUMPTIONS));
        }
    }
    let last = &module.functions[second.kernel];
    body[block].exit = Exit::ret(None, last.loc);
    let [one, other] = [first, second].map(|launch| &unit.summaries[launch.kernel]);
    let promises = one.effects & other.effects & (Effect::Nothrow | Effect::Terminates);
    let fused = Function {
        signature: Signature::new(args.iter().map(|&arg| host.ty(arg)), Type::VOID),
        attributes: Attributes { promises, convergent: one.convergent || other.convergent, ..Attributes::default() },
        body,
        ..last.clone()
    };
    let kernel = unit.derive(second.kernel, fused);
    unit.origins.entry(kernel).or_default().insert(0, first.kernel);
    unit.relaunch(id, &Launch { kernel, args: args.into_iter().collect(), ..second.clone() });
}
