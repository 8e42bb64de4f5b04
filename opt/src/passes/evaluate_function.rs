//! Compile-time evaluation of a whole function.
//!
//! `rewrite` evaluates calls, but an exported function is called from outside the module. If it has no parameters, all
//! those calls have the same result, so this pass runs it and leaves only that result.
//!
//! ```text
//! export fn @answer() -> i64 { …a loop… }   =>   export fn @answer() -> i64 { entry: ret 42 }
//! ```

use crate::evaluation::Verdict;
use crate::protocol::FunctionUnit;
use irc_ir::{Block, BlockData, Constant, Exit, Flags, Op};

pub(super) fn run(FunctionUnit { cx, body, .. }: &mut FunctionUnit) -> bool {
    let (id, ty) = (cx.function, cx.module.functions[cx.function].result());
    let calls = || body.insts().map(|value| &body[value]).filter(|inst| matches!(inst.op, Op::Call(_)));
    let has_work = body.blocks.len() > 1 || calls().next().is_some();
    // The calls of any other function are in the module, and `rewrite` has evaluated them.
    let is_candidate = cx.module.is_root(id) && body.params().is_empty() && !cx.module.functions[id].kernel;
    if !is_candidate || !has_work || !cx.may_evaluate() || calls().any(|call| call.flags.contains(Flags::MUST_FOLD)) {
        return false;
    }
    let verdict = cx.evaluate(id, Vec::new());
    let Verdict::Returns(Constant::Bits(bits), run) = &*verdict else { return false };
    cx.report_whole(id, *bits, run);
    let result = ty.is_value().then(|| body.constant(ty, *bits));
    let BlockData { name, exit, .. } = &body[Block::ENTRY];
    body[Block::ENTRY] = BlockData { name: *name, exit: Exit::ret(result, exit.loc), ..BlockData::default() };
    true
}
