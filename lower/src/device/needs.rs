//! What each device function needs from its launch, which decides the hidden parameters that it takes.

use super::manifest::ThrowSite;
use super::polls::{find_polls, observes};
use super::split::Split;
use crate::device::Needs;
use crate::reach::Reach;
use irc_analysis::Facts;
use irc_ir::{Behaviour, Cfg, Dominators, ExitKind, Flags, FuncId, Inst, Op, Side, SideTables, Symbol};

pub(super) fn infer(split: &mut Split) {
    let module = split.module;
    if split.device.functions.is_empty() {
        return;
    }
    for id in split.device.functions.clone() {
        split.needs[id] = own_needs(split, id);
        if split.graph.is_recursive(id) {
            split.needs[id] |= Needs::RECURSES | Needs::UNBOUNDED;
        }
    }
    spread(split);
    let callee_needs = |callee: Option<FuncId>| callee.map_or(split.indirect_needs, |id| split.needs[id]);
    let polls = |&id: &FuncId| {
        split.needs[id].contains(Needs::OBSERVES | Needs::UNBOUNDED)
            && !find_polls(&module.functions[id].body, callee_needs).is_empty()
    };
    let yields = if split.target.is_host() { Needs::WAITS | Needs::CONTEXT } else { Needs::empty() };
    let polling: Vec<FuncId> = split.device.functions.iter().copied().filter(polls).collect();
    polling.into_iter().for_each(|id| split.needs[id] |= Needs::POLLS | yields);
    if split.target.is_gpu() {
        // A GPU's barrier does not wait for a thread that has thrown, so each thread must check the failure record
        // after a barrier.
        let throws = |&id: &FuncId| module.functions[id].kernel && split.needs[id].contains(Needs::THROWS);
        let throwing = split.device.functions.iter().copied().filter(throws).map(Symbol::Function);
        let mut watching = Reach::new(module, Side::Device, throwing).functions;
        watching.retain(|&id| split.needs[id].intersects(Needs::WAITS | Needs::POLLS));
        watching.into_iter().for_each(|id| split.needs[id] |= Needs::CONTEXT);
    }
    spread(split);
}

fn own_needs(split: &mut Split, id: FuncId) -> Needs {
    let (module, function) = (split.module, &split.module.functions[id]);
    if function.is_extern() {
        return Needs::UNBOUNDED;
    }
    let (body, cfg) = (&function.body, Cfg::new(&function.body));
    let dominators = Dominators::new(body, &cfg);
    let facts = Facts::new(body, &cfg, &dominators);
    let from_record = if split.target.is_gpu() { Needs::empty() } else { Needs::CONTEXT };
    let mut needs = Needs::empty();
    let (mut sites, uses) = (Vec::new(), body.use_counts());
    for &block in &cfg.order {
        for &value in &body[block].insts {
            let inst = &body[value];
            needs |= match inst.op {
                Op::KernelState => Needs::STATE,
                Op::Thread(..) => from_record,
                Op::DynamicShared => Needs::SHARES | from_record,
                Op::CallIndirect(_) => Needs::RECURSES | Needs::UNBOUNDED,
                Op::Barrier | Op::Shuffle(_) | Op::Vote(_) => Needs::WAITS | from_record,
                Op::Print => Needs::PRINTS,
                Op::Memcpy | Op::Memmove | Op::Memset => Needs::UNBOUNDED,
                _ if observes(inst) && uses[value] > 0 => Needs::OBSERVES,
                _ => Needs::empty(),
            };
            if let Some(name) = guarded_throw(inst).filter(|_| facts.may_throw(module, value, block)) {
                sites.push(ThrowSite::new(module, (id, body), name.as_bytes(), None, inst.loc));
            }
        }
        if let ExitKind::Throw(name) = body[block].exit.kind {
            let payload = body[block].exit.operand.map(|value| body.ty(value));
            sites.push(ThrowSite::new(module, (id, body), module.string(name), payload, body[block].exit.loc));
        }
        if body[block].exit.successors().any(|target| cfg.is_retreating(block, target)) {
            needs |= Needs::UNBOUNDED;
        }
    }
    body.for_each_symbol(|symbol| {
        if matches!(symbol, Symbol::Global(global) if split.shared_offsets.contains_key(&global)) {
            needs |= Needs::SHARES | from_record;
        }
    });
    if !sites.is_empty() {
        needs |= Needs::THROWS | Needs::CONTEXT;
    }
    split.throws.extend(sites);
    needs
}

/// The name that an instruction throws if its operands are out of range.
fn guarded_throw(inst: &Inst) -> Option<&'static str> {
    match inst.op.row().behaviour {
        Behaviour::Checked(name) if !inst.flags.contains(Flags::UNCHECKED) => Some(name),
        _ => None,
    }
}

/// Propagates needs from callees to callers. All functions whose addresses are taken must have the same hidden
/// parameters.
fn spread(split: &mut Split) {
    let (module, device) = (split.module, &split.device);
    let mut callers = module.functions.table(Vec::new());
    let mut indirect_callers = Vec::new();
    for &id in &device.functions {
        let body = &module.functions[id].body;
        for inst in body.insts() {
            match body[inst].op {
                Op::Call(callee) => callers[callee].push(id),
                Op::CallIndirect(_) => indirect_callers.push(id),
                _ => {}
            }
        }
    }
    let mut pending: Vec<(FuncId, Needs)> = Vec::new();
    for &id in &device.functions {
        pending.push((id, std::mem::replace(&mut split.needs[id], Needs::empty())));
    }
    split.indirect_needs = Needs::empty();
    while let Some((id, more)) = pending.pop() {
        if split.needs[id].contains(more) {
            continue;
        }
        split.needs[id] |= more;
        pending.extend(callers[id].iter().map(|&caller| (caller, more)));
        if device.address_taken.contains(&id) && !split.indirect_needs.contains(more) {
            split.indirect_needs |= more;
            pending.extend(indirect_callers.iter().map(|&caller| (caller, more)));
            let defined = device.address_taken.iter().filter(|&&other| !module.functions[other].is_extern());
            pending.extend(defined.map(|&other| (other, more & Needs::HIDDEN)));
        }
    }
}
