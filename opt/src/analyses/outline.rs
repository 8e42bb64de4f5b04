//! The facts about a body that the driver and the module passes need between batches.
//!
//! That work is mostly serial, so it keeps the other threads waiting. These facts are therefore computed in parallel, by the
//! thread that has just optimized the body.

use irc_analysis::Mentions;
use irc_ir::{Body, ExitKind, Op, Value};
use smallvec::SmallVec;

pub(crate) struct Outline {
    pub mentions: Mentions,
    /// As [`Body::size`] gives it.
    pub size: usize,
    /// For each `ret`, the operation that defines its operand.
    pub results: SmallVec<[Op; 2]>,
    /// The calls whose arguments are all numbers or addresses.
    pub literal_calls: Vec<Value>,
}

impl Outline {
    pub fn of(body: &Body) -> Self {
        let mentions = Mentions::of(body);
        let returns = body.blocks.values().filter(|block| block.exit.kind == ExitKind::Return);
        let is_literal = |&arg: &Value| matches!(body[arg].op, Op::Const(_) | Op::Address(_));
        let is_literal_call =
            |&call: &Value| matches!(body[call].op, Op::Call(_)) && body[call].args.iter().all(is_literal);
        Self {
            size: body.size(),
            results: returns.filter_map(|block| block.exit.operand).map(|value| body[value].op).collect(),
            literal_calls: mentions.call_sites().filter(is_literal_call).collect(),
            mentions,
        }
    }
}
