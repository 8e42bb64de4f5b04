//! Removes the copies, launches, stores and allocations that make no difference.

use super::footprint::{Footprint, Root};
use super::host::{Host, Region};
use super::hosts;
use super::launch::{Launch, split_before};
use super::remarks::{Decision, Obstacle};
use crate::context::Context;
use crate::passes::tidy::tidy;
use crate::{Pass, RemarkKind};
use irc_ir::{Effect, Exit, FuncId, Inst, Math, Name, Op, Type, Value};
use rustc_hash::FxHashSet;

/// No device has this many bytes.
const IMPOSSIBLE_SIZE: u64 = 1 << 40;
/// Each round removes one link of a chain of unread writers, and looks at the whole function.
const MOST_ROUNDS: usize = 16;

pub(crate) fn drop_needless(context: &mut Context) -> bool {
    let mut changed = false;
    for id in hosts(&context.module) {
        changed |= settle_outcomes(context, id);
        // A copy that makes another one a repeat may itself be unread, so the two kinds never go together.
        let mut round = || remove(context, id, repeated_copies) || remove(context, id, unread_writers);
        changed |= (0..MOST_ROUNDS).take_while(|_| round()).count() > 0;
        changed |= drop_unread_stores(context, id);
    }
    changed
}

/// A launch whose kernel cannot throw gives `true`.
fn settle_outcomes(context: &mut Context, id: FuncId) -> bool {
    let (body, mut outcomes) = (&mut context.module.functions[id].body, FxHashSet::default());
    for Launch { value, kernel, .. } in Launch::all_in(body) {
        if body.ty(value).is_value() && context.summaries[kernel].has(Effect::Nothrow) {
            outcomes.insert(value);
            (body[value].ty, context.stale[id]) = (Type::VOID, true);
            body.set_name(value, Name::NONE);
        }
    }
    if !outcomes.is_empty() {
        let success = body.constant(Type::BOOL, 1);
        body.map_uses(|used| if outcomes.contains(&used) { success } else { used });
    }
    !outcomes.is_empty()
}

fn remove(context: &mut Context, id: FuncId, decide: fn(&Host) -> Vec<Decision>) -> bool {
    let mut doomed = FxHashSet::default();
    for decision in decide(&Host::new(context, id)) {
        doomed.extend((decision.kind == RemarkKind::Removed).then_some(decision.value));
        context.announce(Pass::Needless, id, decision);
    }
    context.module.functions[id].body.retain_insts(|value| !doomed.contains(&value));
    context.stale[id] |= !doomed.is_empty();
    !doomed.is_empty()
}

fn difference_before(host: &Host, value: Value) -> Option<Obstacle> {
    let (copy, start) = (&host.transfers[&value], (host.homes[value], host.position(value)));
    host.last_difference(copy, start, |other| host.repeats(other, copy), |_| false)
}

fn repeated_copies(host: &Host) -> Vec<Decision> {
    let repeats = host.transfers.keys().filter(|&&value| difference_before(host, value).is_none());
    repeats.map(|&value| Decision::removed(value, "both ends already hold the same bytes")).collect()
}

fn unread_writers(host: &Host) -> Vec<Decision> {
    const UNREAD: &str = "nothing reads what it writes";
    let copies = host.transfers.iter().map(|(&value, copy)| match host.next_reader(value, &copy.target) {
        None => Decision::removed(value, UNREAD),
        Some(reader) => {
            let difference =
                host.context.options.watch.has(crate::Topic::Remarks).then(|| difference_before(host, value)).flatten();
            Decision::refused(value, "kept", difference.into_iter().fold(reader, Obstacle::and))
        }
    });
    let launches = host.launches.values().map(|(launch, footprint)| match need_for(host, launch, footprint) {
        None => Decision::removed(launch.value, UNREAD),
        Some(need) => Decision::refused(launch.value, "kept", need),
    });
    copies.chain(launches).collect()
}

fn written_roots(footprint: &Footprint) -> Vec<Root> {
    let mut roots = Vec::new();
    for touch in footprint.touches.iter().filter(|touch| touch.writes() && touch.pointer.root != Root::Shared) {
        roots.extend(Some(touch.pointer.root).filter(|root| !roots.contains(root)));
    }
    roots
}

fn need_for(host: &Host, launch: &Launch, footprint: &Footprint) -> Option<Obstacle> {
    if host.body.ty(launch.value).is_value() || !host.continues(launch.value) {
        return Some(Obstacle::plain("it may throw, or never end"));
    }
    let roots = written_roots(footprint);
    if footprint.interacts || roots.contains(&Root::Object) {
        return Some(Obstacle::plain("it does more than write device memory"));
    }
    roots.into_iter().find_map(|root| host.next_reader(launch.value, &Region::all_of(root)))
}

/// Takes out of a kernel its stores to buffers that nothing reads, as fusion leaves them.
fn drop_unread_stores(context: &mut Context, id: FuncId) -> bool {
    let (host, mut found) = (Host::new(context, id), Vec::new());
    for (launch, footprint) in host.launches.values() {
        let is_unread = |&root: &Root| {
            let region = Region::all_of(root);
            let is_hidden = host.is_private(root) || (matches!(root, Root::Global(_)) && !host.outlives(&region));
            is_hidden && !host.reads(launch.value, &region) && host.next_reader(launch.value, &region).is_none()
        };
        let unread: Vec<Root> = written_roots(footprint).into_iter().filter(is_unread).collect();
        let stores = footprint.touches.iter().filter(|touch| unread.contains(&touch.pointer.root));
        let stores: Vec<Value> = stores.filter_map(|touch| touch.store).collect();
        found.extend((!stores.is_empty()).then(|| (launch.clone(), stores)));
    }
    drop(host);
    found.retain(|(launch, _)| context.afford_variant(launch.kernel));
    for (launch, stores) in &found {
        let mut kernel = context.module.functions[launch.kernel].clone();
        kernel.body.retain_insts(|value| !stores.contains(&value));
        let kernel = context.derive(launch.kernel, kernel);
        context.relaunch(id, &Launch { kernel, ..launch.clone() });
        let outcome = "no longer stores to a temporary buffer";
        let decision = Decision::done(launch.value, RemarkKind::Removed, outcome, "nothing reads that buffer");
        context.announce(Pass::Needless, id, decision);
    }
    !found.is_empty()
}

/// Removes the allocations that are only freed. One of a size that no device has still throws.
pub(crate) fn drop_unused_buffers(context: &mut Context) -> bool {
    let mut changed = false;
    for id in hosts(&context.module) {
        let body = &context.module.functions[id].body;
        let mut uses = body.use_counts();
        body.insts().filter(|&value| body[value].op == Op::DeviceFree).for_each(|free| uses[body[free].args[0]] -= 1);
        let unused: Vec<Value> = body.insts().filter(|&v| body[v].op == Op::DeviceAlloc && uses[v] == 0).collect();
        for &buffer in &unused {
            context.announce(Pass::UnusedBuffers, id, Decision::removed(buffer, "nothing uses the buffer"));
        }
        // From the last, so that each instruction moves to another block only once.
        for &buffer in unused.iter().rev() {
            let error = context.module.intern_string(b"OutOfMemory");
            let body = &mut context.module.functions[id].body;
            let (loc, operands) = (body[buffer].loc, [body[buffer].args[0], body.constant(Type::I64, IMPOSSIBLE_SIZE)]);
            let ((before, rest), failure) = (split_before(body, buffer), body.add_block(Name::NONE));
            let fits = body.append(before, Inst::new(Op::Math(Math::Ult), Type::BOOL, &operands, loc));
            body[before].exit = Exit::branch(fits, rest.into(), failure.into(), loc);
            body[failure].exit = Exit::throw(error, loc);
        }
        if !unused.is_empty() {
            let (body, mut doomed) = (&mut context.module.functions[id].body, FxHashSet::from_iter(unused));
            let frees =
                Vec::from_iter(body.insts().filter(|&value| body[value].args.iter().any(|arg| doomed.contains(arg))));
            doomed.extend(frees);
            body.retain_insts(|value| !doomed.contains(&value));
            context.with_body(id, tidy);
            (context.stale[id], changed) = (true, true);
        }
    }
    changed
}
