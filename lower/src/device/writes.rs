//! Finds out whether a function writes through a given address.

use irc_ir::{Body, Effect, FuncId, Module, Op, OrderedSet, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Whether a call of the function may write the memory at `address`, or let the address escape. The instruction
/// `except` is ignored.
pub(crate) fn may_write(module: &Module, function: FuncId, address: Value, except: Option<Value>) -> bool {
    let mut roots = OrderedSet::default();
    roots.insert((function, address));
    let mut next = 0;
    while let Some(&(id, root)) = roots.get_index(next) {
        let body = &module.functions[id].body;
        let derived = derived_from(module, body, root);
        for value in body.insts().filter(|&value| next > 0 || Some(value) != except) {
            let inst = &body[value];
            for position in (0..inst.args.len()).filter(|&position| derived.contains(&inst.args[position])) {
                let only_reads = match inst.op {
                    Op::Load | Op::GetField(_) | Op::Print => true,
                    Op::Memcpy | Op::Memmove => position == 1,
                    Op::Call(callee) if module.functions[callee].is_extern() => {
                        module.functions[callee].attributes.promises.has(Effect::EffectFree)
                    }
                    Op::Call(callee) => {
                        let param = module.functions[callee].body.params().get(position);
                        param.map(|&param| roots.insert((callee, param))).is_some()
                    }
                    Op::Math(math) if math.is_comparison() => true,
                    Op::Math(_) => module.types.holds_address(inst.ty),
                    op => passes_on(op),
                };
                if !only_reads {
                    return true;
                }
            }
        }
        next += 1;
    }
    false
}

/// Whether the result may hold an address that an operand holds.
fn passes_on(op: Op) -> bool {
    op.is_pure() || matches!(op, Op::GetElement | Op::WithElement | Op::Call(_))
}

fn derived_from(module: &Module, body: &Body, root: Value) -> FxHashSet<Value> {
    let mut users: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for value in body.insts().filter(|&value| passes_on(body[value].op)) {
        body[value].args.iter().for_each(|&arg| users.entry(arg).or_default().push(value));
    }
    for edge in body.blocks.values().flat_map(|block| &block.exit.edges) {
        edge.args.iter().zip(&body[edge.target].params).for_each(|(&arg, &to)| users.entry(arg).or_default().push(to));
    }
    let (mut derived, mut pending) = (FxHashSet::default(), vec![root]);
    while let Some(value) = pending.pop() {
        if module.types.holds_address(body.ty(value)) && derived.insert(value) {
            pending.extend(users.remove(&value).unwrap_or_default());
        }
    }
    derived
}
