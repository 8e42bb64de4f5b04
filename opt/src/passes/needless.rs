//! Dead transfer elimination.
//!
//! Removes a copy between host and device whose target already holds the same bytes, and a copy, a launch or a kernel's
//! store whose bytes nothing reads. It also folds the `%ok` result of a launch whose kernel cannot throw.
//!
//! ```text
//! to_device %d, %h, %n     // removed: the kernel overwrites all of %d
//! launch @fill(%d) …
//! to_host %h, %d, %n
//! to_host %h, %d, %n       // removed: nothing has changed since
//! ```

use crate::host_device::{Decision, Footprint, HostFunction, Launch, Obstacle, Region, Root};
use crate::protocol::ModuleUnit;
use crate::records::{RemarkKind, Topic};
use irc_ir::{Effect, FuncId, Name, Type, Value};
use rustc_hash::FxHashSet;

/// Each round removes one link of a chain of unread writers, and looks at the whole function.
const MOST_ROUNDS: usize = 16;

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut changed = false;
    for id in unit.hosts() {
        changed |= fold_outcomes(unit, id);
        // A copy may be unread only because a later copy repeats it. Removing both would be wrong, so a round removes
        // one kind.
        let mut round = || remove(unit, id, repeated_copies) || remove(unit, id, unread_writers);
        changed |= (0..MOST_ROUNDS).take_while(|_| round()).count() > 0;
        changed |= drop_unread_stores(unit, id);
    }
    changed
}

/// A launch whose kernel cannot throw gives `true`.
fn fold_outcomes(unit: &mut ModuleUnit, id: FuncId) -> bool {
    let body = &unit.module.functions[id].body;
    let succeeds =
        |launch: &Launch| body.ty(launch.value).is_value() && unit.summaries[launch.kernel].has(Effect::Nothrow);
    let outcomes: FxHashSet<Value> =
        Launch::all_in(body).into_iter().filter(succeeds).map(|launch| launch.value).collect();
    if outcomes.is_empty() {
        return false;
    }
    let body = &mut unit.edit(id).body;
    for &outcome in &outcomes {
        body[outcome].ty = Type::VOID;
        body.set_name(outcome, Name::NONE);
    }
    let success = body.constant(Type::BOOL, 1);
    body.map_uses(|used| if outcomes.contains(&used) { success } else { used });
    true
}

fn remove(unit: &mut ModuleUnit, id: FuncId, decide: fn(&HostFunction) -> Vec<Decision>) -> bool {
    let mut dead = FxHashSet::default();
    for decision in decide(&HostFunction::new(unit, id)) {
        dead.extend((decision.kind == RemarkKind::Removed).then_some(decision.value));
        unit.announce(id, decision);
    }
    if !dead.is_empty() {
        unit.edit(id).body.retain_insts(|value| !dead.contains(&value));
    }
    !dead.is_empty()
}

fn difference_before(host: &HostFunction, value: Value) -> Option<Obstacle> {
    let (copy, start) = (&host.transfers[&value], (host.homes[value], host.position(value)));
    host.last_change(copy, start, |other| host.repeats(other, copy), |_| false)
}

fn repeated_copies(host: &HostFunction) -> Vec<Decision> {
    let repeats = host.transfers.keys().filter(|&&value| difference_before(host, value).is_none());
    repeats.map(|&value| Decision::removed(value, "its source and target already hold the same bytes")).collect()
}

fn unread_writers(host: &HostFunction) -> Vec<Decision> {
    const UNREAD: &str = "nothing reads what it writes";
    let copies = host.transfers.iter().map(|(&value, copy)| match host.next_reader(value, &copy.target) {
        None => Decision::removed(value, UNREAD),
        Some(reader) => {
            let difference =
                host.context.options.watch.has(Topic::Remarks).then(|| difference_before(host, value)).flatten();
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
    for access in footprint.accesses.iter().filter(|access| access.writes() && access.pointer.root != Root::Shared) {
        roots.extend(Some(access.pointer.root).filter(|root| !roots.contains(root)));
    }
    roots
}

fn need_for(host: &HostFunction, launch: &Launch, footprint: &Footprint) -> Option<Obstacle> {
    if !host.context.summaries[launch.kernel].always_returns() {
        return Some(Obstacle::not_returning(host.context, launch.kernel, "its kernel"));
    }
    if !host.continues(launch.value) {
        return Some(Obstacle::plain("its sizes may be past the limits, and it would then throw LaunchError"));
    }
    if host.body.ty(launch.value).is_value() {
        return Some(Obstacle::plain("the host asks whether it succeeded"));
    }
    let roots = written_roots(footprint);
    if footprint.has_other_effects || roots.contains(&Root::Object) {
        return Some(Obstacle::plain("it does more than write device memory"));
    }
    roots.into_iter().find_map(|root| host.next_reader(launch.value, &Region::all_of(root)))
}

/// Removes a kernel's stores to buffers that nothing reads. Fusion leaves such stores behind.
fn drop_unread_stores(unit: &mut ModuleUnit, id: FuncId) -> bool {
    let (host, mut found) = (HostFunction::new(unit, id), Vec::new());
    for (launch, footprint) in host.launches.values() {
        let is_unread = |&root: &Root| {
            let region = Region::all_of(root);
            let is_hidden = host.is_private(root) || (matches!(root, Root::Global(_)) && !host.outlives(&region));
            is_hidden && !host.reads(launch.value, &region) && host.next_reader(launch.value, &region).is_none()
        };
        let unread: Vec<Root> = written_roots(footprint).into_iter().filter(is_unread).collect();
        let stores = footprint.accesses.iter().filter(|access| unread.contains(&access.pointer.root));
        let stores: Vec<Value> = stores.filter_map(|access| access.store).collect();
        found.extend((!stores.is_empty()).then(|| (launch.clone(), stores)));
    }
    drop(host);
    found.retain(|(launch, _)| unit.afford_variant(launch.kernel));
    for (launch, stores) in &found {
        let mut kernel = unit.module.functions[launch.kernel].clone();
        kernel.body.retain_insts(|value| !stores.contains(&value));
        let kernel = unit.derive(launch.kernel, kernel);
        unit.relaunch(id, &Launch { kernel, ..launch.clone() });
        let outcome = "no longer stores to a temporary buffer";
        let decision = Decision::done(launch.value, RemarkKind::Removed, outcome, "nothing reads that buffer");
        unit.announce(id, decision);
    }
    !found.is_empty()
}
