//! The look-up that one instruction makes.

use super::Tables;
use irc_ir::dispatch::{Layer, below};
use irc_ir::{Body, Callee, FuncId, Late, Module, Op, Side, Value};

/// What a call or a launch looks up.
pub(super) struct Site<'b> {
    pub callee: &'b Callee,
    pub top: Layer,
    /// The side that the callee runs on.
    pub side: Side,
    pub args: &'b [Value],
    /// For a launch, whether it has a state.
    pub launch: Option<bool>,
}

impl<'b> Site<'b> {
    /// The look-up that an instruction makes. `body` is that of `method`, or of an instance of it on `side`.
    pub fn at(
        source: &Module,
        tables: Tables,
        method: FuncId,
        side: Side,
        body: &'b Body,
        value: Value,
    ) -> Option<Self> {
        let Op::Late(late) = body[value].op else { return None };
        let (callee, top, side, launch) = match &body.late[late] {
            Late::Call(callee) => (callee, tables.of(side), side, None),
            Late::CallBase(callee) => (callee, below(source, &source.functions[method]), side, None),
            Late::Launch(kernel, state) => (kernel, tables.device, Side::Device, Some(*state)),
            _ => return None,
        };
        let skipped = launch.map_or(0, |state| Op::LAUNCH_SIZES + usize::from(state));
        Some(Self { callee, top, side, args: &body[value].args[skipped..], launch })
    }
}
