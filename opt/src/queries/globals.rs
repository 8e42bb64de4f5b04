//! Which values are addresses inside globals.

use irc_ir::{Arena, Body, Displacement, GlobalId, Module, Op, Symbol, Value};

/// For each address that is computed directly from a global: the global, and the offset if that is constant.
pub(crate) type Addresses = Arena<Value, Option<(GlobalId, Option<u64>)>>;

/// Whether a global is read, and whether it may ever differ from its initial value.
#[derive(Clone, Copy, PartialEq, Default)]
pub(crate) struct GlobalUsage {
    pub read: bool,
    pub changed: bool,
}

impl GlobalUsage {
    pub const ANY: Self = Self { read: true, changed: true };
    pub const READ: Self = Self { read: true, changed: false };
    pub const CHANGED: Self = Self { read: false, changed: true };

    pub fn union(self, other: Self) -> Self {
        Self { read: self.read | other.read, changed: self.changed | other.changed }
    }
}

/// The body must be compact.
pub(crate) fn addresses(module: &Module, body: &Body) -> Addresses {
    let named =
        |inst: &irc_ir::Inst| if let Op::Address(Symbol::Global(id)) = inst.op { Some((id, Some(0))) } else { None };
    let mut found: Addresses = body.values.values().map(named).collect();
    for value in body.insts().filter(|&value| matches!(body[value].op, Op::Field(..) | Op::Offset(_))) {
        let moved = |offset: u64| match body.displacement(&module.types, &body[value]) {
            Displacement::Bytes(bytes) => Some(offset.wrapping_add(bytes)),
            Displacement::Scaled(..) => None,
        };
        found[value] = found[body[value].args[0]].map(|(id, offset)| (id, offset.and_then(moved)));
    }
    found
}
