//! Every call of a function with no parameters has constant arguments, also the calls from outside the module.

use crate::evaluation::Verdict;
use crate::work::Work;
use irc_ir::{Block, BlockData, Body, Constant, Exit, Flags, Op};

pub(super) fn fold_whole(work: &mut Work, body: &mut Body) -> bool {
    let (id, ty) = (work.function, work.module.functions[work.function].result());
    let calls = || body.insts().map(|value| &body[value]).filter(|inst| matches!(inst.op, Op::Call(_)));
    let has_work = body.blocks.len() > 1 || calls().next().is_some();
    // One that is not a root has had all its calls evaluated already.
    let is_candidate = work.module.is_root(id) && body.params().is_empty() && !work.module.functions[id].kernel;
    if !is_candidate || !has_work || !work.may_evaluate() || calls().any(|call| call.flags.contains(Flags::MUST_FOLD)) {
        return false;
    }
    let verdict = work.evaluate(id, Vec::new());
    let Verdict::Returns(Constant::Bits(bits), run) = &*verdict else { return false };
    work.report_whole(id, *bits, run);
    let result = ty.is_value().then(|| body.constant(ty, *bits));
    let BlockData { name, exit, .. } = &body[Block::ENTRY];
    body[Block::ENTRY] = BlockData { name: *name, exit: Exit::ret(result, exit.loc), ..BlockData::default() };
    true
}
