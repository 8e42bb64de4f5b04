//! Drops the parameters that a kernel does not use, and marks those whose buffers are distinct.

use super::footprint::{Footprint, Use};
use super::host::Host;
use super::hosts;
use super::launch::{Launch, launches_by_kernel};
use super::remarks::Decision;
use crate::context::Context;
use crate::{Pass, RemarkKind};
use irc_ir::{Block, FuncId, Value};
use rustc_hash::FxHashMap;

fn kept<T: Copy>(items: &[T], is_used: &[bool]) -> impl Iterator<Item = T> {
    items.iter().zip(is_used).filter(|(_, is_used)| **is_used).map(|(item, _)| *item)
}

pub(crate) fn drop_unused_parameters(context: &mut Context) -> bool {
    let mut changed = false;
    for (original, launches) in launches_by_kernel(&context.module) {
        let function = &context.module.functions[original];
        let uses = function.body.use_counts();
        let is_used: Vec<bool> = function.body.params().iter().map(|&param| uses[param] > 0).collect();
        if !is_used.contains(&false) || context.module.is_root(original) {
            continue;
        }
        let mut function = function.clone();
        function.body[Block::ENTRY].params = kept(function.body.params(), &is_used).collect();
        function.signature.params = kept(&function.signature.params, &is_used).collect();
        let kernel = context.derive(original, function);
        for (host, launch) in launches {
            let decision =
                Decision::done(launch.value, RemarkKind::Removed, "passes fewer arguments", "the rest are not used");
            context.announce(Pass::KernelParameters, host, decision);
            context.relaunch(host, &Launch { kernel, args: kept(&launch.args, &is_used).collect(), ..launch });
        }
        changed = true;
    }
    changed
}

/// Whether whatever is written of the memory that a launch reaches through a parameter is reached in no other way.
fn is_distinct(host: &Host, launch: &Launch, footprint: &Footprint, position: usize) -> bool {
    let (own, others): (Vec<_>, Vec<_>) = footprint.touches.iter().partition(|t| t.pointer.via == Some(position));
    // What threads hand to each other changes behind the back of each, which `noalias` would deny.
    let threads_talk = host.context.summaries[launch.kernel].convergent
        || footprint.touches.iter().any(|touch| touch.kind == Use::Update);
    let is_apart = own.iter().all(|a| {
        !(a.writes() && threads_talk)
            && others.iter().all(|b| !(a.writes() || b.writes()) || !host.may_alias(a.pointer.root, b.pointer.root))
    });
    host.body.ty(launch.args[position]).is_pointer() && !own.is_empty() && !footprint.loses_track && is_apart
}

pub(crate) fn mark_distinct_buffers(context: &mut Context) -> bool {
    let mut distinct = FxHashMap::<(FuncId, Value), Vec<bool>>::default();
    for id in hosts(&context.module) {
        let host = Host::new(context, id);
        for (launch, footprint) in host.launches.values() {
            let found = (0..launch.args.len()).map(|position| is_distinct(&host, launch, footprint, position));
            distinct.insert((id, launch.value), found.collect());
        }
    }
    let mut changed = false;
    for (kernel, launches) in launches_by_kernel(&context.module) {
        if context.module.is_root(kernel) || context.graph.address_taken[kernel] {
            continue;
        }
        let mut is_marked = false;
        for (position, param) in context.module.functions[kernel].signature.params.iter_mut().enumerate() {
            if !param.noalias && launches.iter().all(|(host, launch)| distinct[&(*host, launch.value)][position]) {
                (param.noalias, is_marked) = (true, true);
            }
        }
        for (host, launch) in launches.into_iter().filter(|_| is_marked) {
            let (outcome, reason) = ("has `noalias` parameters", "their buffers are distinct in every launch");
            let decision = Decision::done(launch.value, RemarkKind::Specialised, outcome, reason);
            context.announce(Pass::DistinctBuffers, host, decision);
            (context.stale[kernel], changed) = (true, true);
        }
    }
    changed
}
