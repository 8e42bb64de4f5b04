//! Optimization of global variables.
//!
//! An internal variable whose address does not escape becomes a `const` if nothing changes it, so that loads of it
//! fold. If nothing reads it, its stores are removed.
//!
//! ```text
//! global @limit: i64 = 8    =>   const @limit: i64 = 8
//! store @never_read, %x          (removed)
//! ```

use crate::protocol::{Context, ModuleUnit};
use crate::queries::{GlobalUsage, addresses};
use irc_ir::{Arena, Constant, FuncId, GlobalId, Linkage, Op, Storage, Symbol, Value};
use std::sync::{Mutex, PoisonError};

fn is_plain_write(inst: &irc_ir::Inst) -> bool {
    matches!(inst.op, Op::Store | Op::Memset | Op::Memcpy | Op::Memmove) && !inst.is_volatile()
}

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let module = &unit.module;
    let is_unanalysable = |global: &irc_ir::Global| {
        global.linkage != Linkage::Internal || global.storage == Storage::Shared || global.constant
    };
    if module.globals.values().all(is_unanalysable) {
        return false;
    }
    let mut usages: Arena<GlobalId, GlobalUsage> = module
        .globals
        .values()
        .map(|global| if is_unanalysable(global) { GlobalUsage::ANY } else { GlobalUsage::default() })
        .collect();
    let reached = unit.reachable().clone();
    for (_, global) in module.globals.iter().filter(|(id, _)| reached.contains(&Symbol::Global(*id))) {
        for (_, address) in global.init.addresses() {
            if let Symbol::Global(id) = address.symbol {
                usages[id] = GlobalUsage::ANY;
            }
        }
    }
    let live = unit.live_functions();
    note_usages(unit, &live, &mut usages);
    let is_settled = |id: GlobalId| reached.contains(&Symbol::Global(id)) && !(usages[id].read && usages[id].changed);
    let mut changed = false;
    for id in live {
        if mentions_global(unit, id, is_settled) {
            let body = &unit.module.functions[id].body;
            let found = addresses(&unit.module, body);
            let is_dead =
                |inst: &irc_ir::Inst| is_plain_write(inst) && found[inst.args[0]].is_some_and(|(id, _)| is_settled(id));
            let dead: Arena<Value, bool> = body.values.values().map(is_dead).collect();
            unit.edit(id).body.retain_insts(|value| !dead[value]);
            changed = true;
        }
    }
    let constants = Vec::from_iter(usages.keys().filter(|&id| is_settled(id) && usages[id].read));
    unit.make_constant(&constants, |global| global.thread_local = false);
    changed
}

fn mentions_global(context: &Context, id: FuncId, is_wanted: impl Fn(GlobalId) -> bool) -> bool {
    context.mentions(id).addresses().iter().any(|&symbol| matches!(symbol, Symbol::Global(global) if is_wanted(global)))
}

/// Adds the functions' reads and writes of globals to `usages`. A function is skipped if every global that it mentions is already
/// at [`GlobalUsage::ANY`]. Skipping cannot change the result, so that does not depend on the order of the threads.
fn note_usages(context: &Context, functions: &[FuncId], usages: &mut Arena<GlobalId, GlobalUsage>) {
    let may_add = |id, usages: &Arena<GlobalId, _>| mentions_global(context, id, |it| usages[it] != GlobalUsage::ANY);
    let functions = functions.iter().copied().filter(|&id| may_add(id, usages)).collect();
    let shared = Mutex::new(usages);
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    context.map_functions(functions, |id| {
        if may_add(id, &lock()) {
            let (found, mut usages) = (accesses(context, id), lock());
            found.into_iter().for_each(|(global, usage)| usages[global] = usages[global].union(usage));
        }
    });
}

/// What a function does with a global, for each use of an address inside it.
fn accesses(context: &Context, id: FuncId) -> Vec<(GlobalId, GlobalUsage)> {
    let (module, function) = (&context.module, &context.module.functions[id]);
    let (body, found) = (&function.body, addresses(module, &function.body));
    let is_on_device = function.instance.side == irc_ir::Side::Device;
    let mut accesses = Vec::new();
    for inst in body.insts().map(|value| &body[value]) {
        for (position, (id, offset)) in
            inst.args.iter().enumerate().filter_map(|(position, &arg)| Some((position, found[arg]?)))
        {
            let usage = match (inst.op, position) {
                // An access from the other side is a copy between host and device, which may read or write, or else an
                // error.
                _ if inst.is_volatile() || is_on_device != (module.globals[id].storage == Storage::Device) => {
                    GlobalUsage::ANY
                }
                (Op::Field(..) | Op::Offset(_), _) => GlobalUsage::default(),
                (Op::Load | Op::Print, _) | (Op::Memcpy | Op::Memmove | Op::ToDevice, 1) => GlobalUsage::READ,
                (Op::Math(math), _) if math.is_comparison() => GlobalUsage::default(),
                (Op::Store, 0) => {
                    let (stored, global) = (inst.args[1], &module.globals[id]);
                    let inside = offset.filter(|&offset| offset < module.types.size(global.ty));
                    let initial =
                        inside.and_then(|offset| global.init.scalar(offset, module.types.size(body.ty(stored)).min(8)));
                    GlobalUsage {
                        read: false,
                        changed: body.as_bits(stored).is_none_or(|bits| initial != Some(Constant::Bits(bits))),
                    }
                }
                (_, 0) if is_plain_write(inst) => GlobalUsage::CHANGED,
                (Op::Call(callee), _) => {
                    let summary = &context.summaries[callee];
                    if (summary.writes | summary.captures | summary.returns).has_argument(position) {
                        GlobalUsage::ANY
                    } else {
                        GlobalUsage::READ
                    }
                }
                _ => GlobalUsage::ANY,
            };
            accesses.push((id, usage));
        }
    }
    let passed_on = body.blocks.values().flat_map(|block| block.exit.uses()).filter_map(|value| found[value]);
    accesses.extend(passed_on.map(|(id, _)| (id, GlobalUsage::ANY)));
    accesses
}
