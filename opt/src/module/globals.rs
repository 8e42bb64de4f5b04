//! Globals that nothing outside the module can reach, and that are never written or never read.

use super::live_functions;
use crate::context::Context;
use crate::passes::tidy::tidy;
use irc_analysis::reachable;
use irc_ir::{Arena, Body, Constant, GlobalId, Linkage, Module, Op, Storage, Symbol, Value};

#[derive(Clone, Copy, Default)]
struct Usage {
    read: bool,
    changed: bool,
}

const ANY: Usage = Usage { read: true, changed: true };

/// For each address that is computed straight from a global: the global, and the offset if that is constant.
pub(crate) type Addresses = Arena<Value, Option<(GlobalId, Option<u64>)>>;

pub(crate) fn addresses(module: &Module, body: &Body) -> Addresses {
    let named =
        |inst: &irc_ir::Inst| if let Op::Address(Symbol::Global(id)) = inst.op { Some((id, Some(0))) } else { None };
    let mut found: Addresses = body.values.values().map(named).collect();
    for (value, inst) in body.insts().map(|value| (value, &body[value])) {
        let distance = match inst.op {
            Op::Field(ty, index) => Some(module.types.member(ty, index.into()).1),
            Op::Offset(ty) => body.as_bits(inst.args[1]).map(|index| index.wrapping_mul(module.types.size(ty))),
            _ => continue,
        };
        found[value] =
            found[inst.args[0]].map(|(id, offset)| (id, offset.zip(distance).map(|(a, b)| a.wrapping_add(b))));
    }
    found
}

fn is_plain_write(inst: &irc_ir::Inst) -> bool {
    matches!(inst.op, Op::Store | Op::Memset | Op::Memcpy | Op::Memmove) && !inst.is_volatile()
}

pub(crate) fn simplify_globals(context: &mut Context) -> bool {
    let module = &context.module;
    let is_open = |global: &irc_ir::Global| {
        global.linkage != Linkage::Internal || global.storage == Storage::Shared || global.constant
    };
    if module.globals.values().all(is_open) {
        return false;
    }
    let mut usages: Arena<GlobalId, Usage> =
        module.globals.values().map(|global| if is_open(global) { ANY } else { Usage::default() }).collect();
    let reached = reachable(module);
    for (_, global) in module.globals.iter().filter(|(id, _)| reached.contains(&Symbol::Global(*id))) {
        for (_, address) in global.init.addresses() {
            if let Symbol::Global(id) = address.symbol {
                usages[id] = ANY;
            }
        }
    }
    let live = live_functions(module);
    live.iter().for_each(|&id| note_usage(context, id, &mut usages));
    let is_settled = |id: GlobalId| reached.contains(&Symbol::Global(id)) && !(usages[id].read && usages[id].changed);
    let mut changed = false;
    for id in live {
        let body = &context.module.functions[id].body;
        let mut is_affected = false;
        body.for_each_symbol(|symbol| is_affected |= matches!(symbol, Symbol::Global(global) if is_settled(global)));
        if is_affected {
            let found = addresses(&context.module, body);
            context.with_body(id, |work, body| {
                let is_idle = |inst: &irc_ir::Inst| {
                    is_plain_write(inst) && found[inst.args[0]].is_some_and(|(id, _)| is_settled(id))
                };
                let idle: Arena<Value, bool> = body.values.values().map(is_idle).collect();
                body.retain_insts(|value| !idle[value]);
                tidy(work, body);
            });
            (context.stale[id], changed) = (true, true);
        }
    }
    context
        .module
        .globals
        .keys()
        .filter(|&id| is_settled(id) && usages[id].read)
        .for_each(|id| context.module.globals[id].constant = true);
    context.evaluations.forget_reads();
    changed
}

fn note_usage(context: &Context, id: irc_ir::FuncId, usages: &mut Arena<GlobalId, Usage>) {
    let (module, function) = (&context.module, &context.module.functions[id]);
    let (body, found) = (&function.body, addresses(module, &function.body));
    let is_on_device = function.instance.side == irc_ir::Side::Device;
    for inst in body.insts().map(|value| &body[value]) {
        for (position, (id, offset)) in
            inst.args.iter().enumerate().filter_map(|(position, &arg)| Some((position, found[arg]?)))
        {
            let usage = match (inst.op, position) {
                // The host copies to and from a device's variable, and a kernel that names the host's is in error.
                _ if inst.is_volatile() || is_on_device != (module.globals[id].storage == Storage::Device) => ANY,
                (Op::Field(..) | Op::Offset(_), _) => Usage::default(),
                (Op::Load | Op::Print, _) | (Op::Memcpy | Op::Memmove | Op::ToDevice, 1) => {
                    Usage { read: true, changed: false }
                }
                (Op::Math(math), _) if math.is_comparison() => Usage::default(),
                (Op::Store, 0) => {
                    let (stored, global) = (inst.args[1], &module.globals[id]);
                    let inside = offset.filter(|&offset| offset < module.types.size(global.ty));
                    let initial =
                        inside.and_then(|offset| global.init.scalar(offset, module.types.size(body.ty(stored)).min(8)));
                    Usage {
                        read: false,
                        changed: body.as_bits(stored).is_none_or(|bits| initial != Some(Constant::Bits(bits))),
                    }
                }
                (_, 0) if is_plain_write(inst) => Usage { read: false, changed: true },
                (Op::Call(callee), _) => {
                    let summary = &context.summaries[callee];
                    if (summary.writes | summary.captures | summary.returns).has_argument(position) {
                        ANY
                    } else {
                        Usage { read: true, changed: false }
                    }
                }
                _ => ANY,
            };
            usages[id] = Usage { read: usages[id].read | usage.read, changed: usages[id].changed | usage.changed };
        }
    }
    body.blocks
        .values()
        .flat_map(|block| block.exit.uses())
        .filter_map(|value| found[value])
        .for_each(|(id, _)| usages[id] = ANY);
}
