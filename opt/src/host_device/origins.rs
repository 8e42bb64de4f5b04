//! A points-to analysis for device buffers: which `device_alloc`s a pointer of the host may come from.
//!
//! It follows a pointer backwards on demand, through parameters, results, and the slots and globals whose addresses do not escape.

use crate::protocol::Context;
use irc_ir::{Block, Body, Displacement, ExitKind, FuncId, Linkage, Math, Module, Op, OrderedSet, Symbol, Value};

/// How many instructions one query may look at.
const MOST_STEPS: usize = 50_000;

/// A value of a function.
type Located = (FuncId, Value);

/// A `device_alloc`, and the call of its function in which it ran, if that is known. So the buffers that one helper
/// allocates can be told apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    value: Located,
    call: Option<Located>,
}

impl Origin {
    pub fn may_be(&self, other: &Origin) -> bool {
        self.value == other.value && self.call.zip(other.call).is_none_or(|(a, b)| a == b)
    }
}

/// Gives `None` if the pointer may come from anywhere else.
pub(super) fn origins(context: &Context, pointer: Located) -> Option<Vec<Origin>> {
    let (mut search, mut found) = (Search { context, seen: OrderedSet::default(), steps: 0 }, Vec::new());
    search.follow(pointer);
    for position in 0.. {
        let Some(&origin) = search.seen.get_index(position) else { break };
        let (id, value) = origin.value;
        let body = search.body(id)?;
        let mut same_call = |value: Value| _ = search.seen.insert(Origin { value: (id, value), ..origin });
        match body[value].op {
            Op::DeviceAlloc => found.push(origin),
            Op::Const(_) if body.as_bits(value) == Some(0) => {}
            Op::Offset(_) | Op::Field(..) => same_call(body[value].args[0]),
            Op::Math(Math::Select) => body[value].args[1..].iter().copied().for_each(same_call),
            Op::Param => {
                let find = |(block, data): (Block, &irc_ir::BlockData)| {
                    Some((block, data.params.iter().position(|&it| it == value)?))
                };
                match body.blocks.iter().find_map(find)? {
                    (Block::ENTRY, at) => search.arguments(id, at)?,
                    (block, at) => {
                        let edges = body.blocks.values().flat_map(|data| &data.exit.edges);
                        edges.filter(|edge| edge.target == block).for_each(|edge| same_call(edge.args[at]));
                    }
                }
            }
            Op::Call(callee) => {
                for exit in search.body(callee)?.blocks.values().map(|data| &data.exit) {
                    let result = exit.operand.filter(|_| exit.kind == ExitKind::Return);
                    search
                        .seen
                        .extend(result.map(|result| Origin { value: (callee, result), call: Some((id, value)) }));
                }
            }
            Op::Load if !body[value].is_volatile() => search.stores(id, body[value].args[0])?,
            _ => return None,
        }
    }
    Some(found)
}

struct Search<'c> {
    context: &'c Context,
    seen: OrderedSet<Origin>,
    steps: usize,
}

/// The base of an address, and its offset if that is constant.
fn split(module: &Module, body: &Body, mut address: Value) -> (Value, Option<u64>) {
    let mut offset = Some(0u64);
    for step in body.address_steps(address) {
        offset = match body.displacement(&module.types, step) {
            Displacement::Bytes(bytes) => offset.map(|offset| offset.wrapping_add(bytes)),
            Displacement::Scaled(..) => None,
        };
        address = step.args[0];
    }
    (address, offset)
}

impl<'c> Search<'c> {
    fn follow(&mut self, value: Located) {
        self.seen.insert(Origin { value, call: None });
    }

    fn body(&mut self, id: FuncId) -> Option<&'c Body> {
        let function = &self.context.module.functions[id];
        self.steps += function.body.blocks.len();
        (!function.is_extern() && !function.attributes.opaque && self.steps < MOST_STEPS).then_some(&function.body)
    }

    /// A body whose every instruction is about to be read.
    fn whole_body(&mut self, id: FuncId) -> Option<&'c Body> {
        self.steps += self.context.module.functions[id].body.values.len();
        self.body(id)
    }

    fn functions(&mut self) -> impl Iterator<Item = FuncId> + use<'c> {
        let functions = &self.context.module.functions;
        self.steps += functions.len();
        functions.keys().filter(|&id| !functions[id].is_extern())
    }

    fn arguments(&mut self, callee: FuncId, position: usize) -> Option<()> {
        let context = self.context;
        if context.module.is_root(callee) || context.graph.address_taken[callee] {
            return None;
        }
        for id in self.functions().filter(|&id| context.mentions(id).calls(callee)) {
            let body = self.whole_body(id)?;
            let calls = body.insts().filter(|&value| body[value].op == Op::Call(callee));
            calls.for_each(|call| self.follow((id, body[call].args[position])));
        }
        Some(())
    }

    /// Follows all that may have been stored at an address.
    fn stores(&mut self, id: FuncId, address: Value) -> Option<()> {
        let (context, module) = (self.context, &self.context.module);
        let body = &module.functions[id].body;
        let (base, offset) = split(module, body, address);
        match body[base].op {
            Op::Alloca(..) => self.stores_in(id, |_, value| value == base, offset),
            op @ Op::Address(symbol @ Symbol::Global(global)) => {
                let (global, mut all) = (&module.globals[global], module.globals.values());
                let is_held = all.any(|other| other.init.addresses().iter().any(|(_, held)| held.symbol == symbol));
                if global.linkage != Linkage::Internal || is_held || !global.init.addresses().is_empty() {
                    return None;
                }
                let mut users = self.functions().filter(|&id| context.mentions(id).addresses().contains(&symbol));
                users.try_for_each(|id| self.stores_in(id, |body, value| body[value].op == op, offset))
            }
            _ => None,
        }
    }

    fn stores_in(&mut self, id: FuncId, is_base: impl Fn(&Body, Value) -> bool, wanted: Option<u64>) -> Option<()> {
        let (module, body) = (&self.context.module, self.whole_body(id)?);
        let offset_of = |value: Value| Some(split(module, body, value)).filter(|it| is_base(body, it.0)).map(|it| it.1);
        for inst in body.insts().map(|value| &body[value]) {
            for (position, offset) in inst.args.iter().enumerate().filter_map(|(at, &arg)| Some((at, offset_of(arg)?)))
            {
                match (inst.op, position) {
                    (Op::Offset(_) | Op::Field(..) | Op::Load, 0) => {}
                    (Op::Store, 0) => {
                        let size = module.types.size(body.ty(inst.args[1]));
                        let is_apart =
                            |(at, wanted): (u64, u64)| wanted.wrapping_sub(at) >= size && at.wrapping_sub(wanted) >= 8;
                        if !offset.zip(wanted).is_some_and(is_apart) {
                            self.follow((id, inst.args[1]));
                        }
                    }
                    _ => return None,
                }
            }
        }
        body.blocks.values().flat_map(|data| data.exit.uses()).all(|value| offset_of(value).is_none()).then_some(())
    }
}
