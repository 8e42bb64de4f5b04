//! Finds the items whose addresses may outlive the code that takes them. A JIT must not free those with that code.

use irc_ir::{Body, Module, Op, OrderedSet, Symbol, Value};

/// The functions, globals and strings whose addresses are used otherwise than to access or to print what lies there.
pub fn escaping(module: &Module) -> OrderedSet<Symbol> {
    let held = module.globals.values().flat_map(|global| global.init.addresses());
    let mut escaping = OrderedSet::from_iter(held.map(|(_, address)| address.symbol));
    for body in module.functions.values().map(|function| &function.body) {
        let by_insts = body.insts().flat_map(|inst| {
            let args = body[inst].args.iter().enumerate();
            args.filter(move |&(position, _)| !only_accesses(body[inst].op, position)).map(|(_, &arg)| arg)
        });
        let by_exits = body.blocks.values().flat_map(|block| block.exit.uses());
        escaping.extend(by_insts.chain(by_exits).filter_map(|value| pointee(body, value)));
    }
    escaping
}

/// An `offset` or a `field` passes its address on, and it is then their uses that count.
fn only_accesses(op: Op, position: usize) -> bool {
    match op {
        Op::Print | Op::Memcpy | Op::Memmove | Op::Memset | Op::ToDevice | Op::ToHost => true,
        Op::Load | Op::Store | Op::MaskedLoad | Op::MaskedStore | Op::Offset(_) | Op::Field(..) => position == 0,
        Op::Atomic(_) | Op::AtomicLoad(..) | Op::AtomicStore(..) | Op::TryCall => position == 0,
        _ => false,
    }
}

fn pointee(body: &Body, mut value: Value) -> Option<Symbol> {
    while let Op::Offset(_) | Op::Field(..) = body[value].op {
        value = body[value].args[0];
    }
    if let Op::Address(symbol) = body[value].op { Some(symbol) } else { None }
}
