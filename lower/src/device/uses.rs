//! Finds what each kernel uses, directly or through its callees. Many kernels may share one large library, so the
//! search goes up the call graph from each thing that is used, and never walks the library once for each kernel.

use super::split::{KernelUses, Split};
use super::writes::may_write;
use crate::device::Needs;
use crate::reach::for_each_mention;
use crate::stack::frame_bytes;
use irc_ir::{FuncId, Module, Op, OrderedMap, Side, SideTables, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn of_kernels(split: &Split) -> OrderedMap<FuncId, KernelUses> {
    let (module, device) = (split.module, &split.device);
    let kernels = device.functions.iter().filter(|&&id| module.functions[id].kernel);
    let mut found: OrderedMap<FuncId, KernelUses> = kernels.map(|&id| (id, KernelUses::default())).collect();
    if found.is_empty() {
        return found;
    }
    let users = Users::new(split);
    for &global in split.shared_offsets.keys() {
        users.kernels_above([Symbol::Global(global)], false).for_each(|id| found[&id].shared_globals.push(global));
    }
    let mut by_type = OrderedMap::<Type, Vec<(FuncId, Value)>>::default();
    for &id in device.functions.iter().filter(|&&id| split.needs[id].contains(Needs::STATE)) {
        let body = &module.functions[id].body;
        let states = body.insts().filter(|&value| body[value].op == Op::KernelState);
        states.for_each(|value| by_type.entry(body.ty(value)).or_default().push((id, value)));
    }
    for (&ty, states) in &by_type {
        for (kernel, origin) in users.above(states.iter().map(|state| Symbol::Function(state.0)), true) {
            found[&kernel].states.push((ty, states[origin].0, states[origin].1));
        }
    }
    let writers = by_type.values().flatten().filter(|&&(user, state)| may_be_written(module, user, state));
    users
        .kernels_above(writers.map(|state| Symbol::Function(state.0)), true)
        .for_each(|id| found[&id].writes_state = true);
    add_sizes(split, &mut found);
    found
}

/// A function that returns the state leaves its callers free to write it.
fn may_be_written(module: &Module, user: FuncId, state: Value) -> bool {
    module.types.holds_address(module.functions[user].result()) || may_write(module, user, state, None)
}

fn add_sizes(split: &Split, kernels: &mut OrderedMap<FuncId, KernelUses>) {
    let (module, mut sizes) = (split.module, split.module.functions.table((0u64, 0u64)));
    for &id in split.graph.components.iter().flatten().filter(|id| split.device.functions.binary_search(id).is_ok()) {
        let below = || split.graph.callees[id].iter().map(|&callee| sizes[callee]);
        let instructions =
            below().map(|size| size.0).fold(module.functions[id].body.size() as u64, u64::saturating_add);
        sizes[id] =
            (instructions, below().map(|size| size.1).max().unwrap_or(0).saturating_add(frame_bytes(module, id)));
    }
    kernels.iter_mut().for_each(|(&id, uses)| (uses.instructions, uses.stack_bytes) = sizes[id]);
}

/// For each item of the device, the items that refer to it.
struct Users<'s> {
    split: &'s Split<'s>,
    of: FxHashMap<Symbol, Vec<Symbol>>,
    indirect_callers: Vec<Symbol>,
}

impl<'s> Users<'s> {
    fn new(split: &'s Split<'s>) -> Self {
        let (module, mut of) = (split.module, FxHashMap::<_, Vec<_>>::default());
        for by in split.device.symbols() {
            for_each_mention(module, by, Side::Device, |symbol, _| of.entry(symbol).or_default().push(by));
        }
        let calls_indirectly =
            |&id: &FuncId| module.functions[id].body.values.values().any(|inst| matches!(inst.op, Op::CallIndirect(_)));
        let indirect_callers =
            split.device.functions.iter().copied().filter(calls_indirectly).map(Symbol::Function).collect();
        Self { split, of, indirect_callers }
    }

    fn kernels_above(&self, items: impl IntoIterator<Item = Symbol>, by_address: bool) -> impl Iterator<Item = FuncId> {
        self.above(items, by_address).into_iter().map(|(kernel, _)| kernel)
    }

    /// The kernels that reach one of these items, each with the position of one that it reaches. With `by_address`, any
    /// indirect call may lead to any function whose address is taken, since another kernel may have left that address.
    fn above(&self, items: impl IntoIterator<Item = Symbol>, mut by_address: bool) -> Vec<(FuncId, usize)> {
        let mut pending: Vec<(usize, Symbol)> = items.into_iter().enumerate().collect();
        let (mut seen, mut kernels) = (FxHashSet::default(), Vec::new());
        pending.reverse();
        while let Some((origin, item)) = pending.pop() {
            match item {
                _ if !seen.insert(item) => continue,
                Symbol::Function(id) if self.split.module.functions[id].kernel => kernels.push((id, origin)),
                Symbol::Function(id)
                    if self.split.device.address_taken.contains(&id) && std::mem::take(&mut by_address) =>
                {
                    pending.extend(self.indirect_callers.iter().map(|&caller| (origin, caller)));
                }
                _ => {}
            }
            pending.extend(self.of.get(&item).into_iter().flatten().map(|&user| (origin, user)));
        }
        kernels
    }
}
