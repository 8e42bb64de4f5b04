//! Estimates of the code and the stack that a function takes.

use irc_ir::{Body, Function, Math, Module, Op, Type, Types, Value};

/// What inlining a function adds to its caller.
#[derive(Clone, Copy)]
pub(crate) struct InlineCost {
    /// An estimate of the machine instructions.
    pub weight: usize,
    /// The number of IR instructions.
    pub size: usize,
    /// In bytes of stack.
    pub frame: u64,
}

impl InlineCost {
    pub fn of(module: &Module, callee: &Function) -> Self {
        Self { weight: weight(&callee.body), size: callee.body.size(), frame: frame_added_by(module, callee) }
    }
}

/// Whether values of a type live in memory, so that making one is a copy and updating one is best done in place.
pub(crate) fn is_large(types: &Types, ty: Type) -> bool {
    const MOST_BYTES_IN_REGISTERS: u64 = 256;
    types.is_aggregate(ty) && types.size(ty) > MOST_BYTES_IN_REGISTERS
}

/// How many machine instructions a body is likely to become.
fn weight(body: &Body) -> usize {
    let of_inst = |value: Value| match body[value].op {
        Op::Field(..)
        | Op::Get(_)
        | Op::Make
        | Op::Alloca(..)
        | Op::Math(Math::Trunc | Math::Zext | Math::Ptrtoint | Math::Bitcast) => 0,
        Op::Call(_) | Op::CallIndirect(_) | Op::Print => 4 + body[value].args.len(),
        _ => 1,
    };
    body.insts().map(of_inst).sum::<usize>()
        + body.blocks.values().map(|block| block.exit.edges.len().saturating_sub(1)).sum::<usize>()
}

/// Roughly the bytes of stack that a body needs: for its stack slots, its objects, and the large values that it makes.
pub(crate) fn frame_size(module: &Module, body: &Body) -> u64 {
    let types = &module.types;
    let is_constant = |address: Value| matches!(body[address].op, Op::Address(symbol) if module.is_read_only(symbol));
    let bytes = |value: Value| match body[value].op {
        Op::Alloca(ty, _) => types.size(ty),
        Op::New => types.contents(body.ty(value)).size,
        Op::Load if is_constant(body[value].args[0]) => 0,
        Op::Load | Op::Make | Op::Call(_) | Op::CallIndirect(_) if is_large(types, body.ty(value)) => {
            types.size(body.ty(value))
        }
        _ => 0,
    };
    body.insts().map(bytes).fold(0, u64::saturating_add)
}

/// What inlining a function adds to its caller's frame, which already has room for the result.
fn frame_added_by(module: &Module, callee: &Function) -> u64 {
    let result = Some(callee.result()).filter(|&ty| is_large(&module.types, ty));
    frame_size(module, &callee.body).saturating_sub(result.map_or(0, |ty| module.types.size(ty)))
}
