//! Inference of `noalias` for kernel parameters.
//!
//! Marks a pointer parameter `noalias` if, in every launch, the memory that is written through it is reached through no
//! other pointer, and the other way round. The kernel's loads and stores can then be reordered and forwarded.
//!
//! ```text
//! %a = device_alloc %n
//! %b = device_alloc %n            =>   kernel fn @copy(%to: ptr noalias, %from: ptr noalias)
//! launch @copy(%a, %b) …
//! ```

use crate::host_device::{Decision, Footprint, HostFunction, Launch, Use, launches_by_kernel};
use crate::protocol::ModuleUnit;
use crate::records::RemarkKind;
use irc_ir::{FuncId, Value};
use rustc_hash::FxHashMap;

/// Whether a parameter meets the conditions of `noalias` in one launch.
fn is_distinct(host: &HostFunction, launch: &Launch, footprint: &Footprint, position: usize) -> bool {
    let (own, others): (Vec<_>, Vec<_>) = footprint.accesses.iter().partition(|t| t.pointer.via == Some(position));
    // If threads communicate, memory changes without any write by the thread that reads it, which `noalias` would rule
    // out.
    let threads_communicate = host.context.summaries[launch.kernel].convergent
        || footprint.accesses.iter().any(|access| access.kind == Use::Update);
    let is_apart = own.iter().all(|a| {
        !(a.writes() && threads_communicate)
            && others.iter().all(|b| !(a.writes() || b.writes()) || !host.may_alias(a.pointer.root, b.pointer.root))
    });
    host.body.ty(launch.args[position]).is_pointer() && !own.is_empty() && !footprint.has_untraced_addresses && is_apart
}

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut distinct = FxHashMap::<(FuncId, Value), Vec<bool>>::default();
    for id in unit.hosts() {
        let host = HostFunction::new(unit, id);
        for (launch, footprint) in host.launches.values() {
            let found = (0..launch.args.len()).map(|position| is_distinct(&host, launch, footprint, position));
            distinct.insert((id, launch.value), found.collect());
        }
    }
    let mut changed = false;
    for (kernel, launches) in launches_by_kernel(unit) {
        if unit.module.is_root(kernel) || unit.graph.address_taken[kernel] {
            continue;
        }
        let params = &unit.module.functions[kernel].signature.params;
        let is_distinct = |&at: &usize| launches.iter().all(|(host, launch)| distinct[&(*host, launch.value)][at]);
        let marked: Vec<usize> = (0..params.len()).filter(|&at| !params[at].noalias).filter(is_distinct).collect();
        marked.iter().for_each(|&at| unit.edit(kernel).signature.params[at].noalias = true);
        for (host, launch) in launches.into_iter().filter(|_| !marked.is_empty()) {
            let (outcome, reason) = ("has `noalias` parameters", "their buffers are distinct in every launch");
            let decision = Decision::done(launch.value, RemarkKind::Specialised, outcome, reason);
            unit.announce(host, decision);
            changed = true;
        }
    }
    changed
}
