//! Inlining.
//!
//! Replaces a call by the body of its callee, if that is small or has no other caller. Functions are simplified before
//! their callers, so the current size of a callee is what inlining it costs. Constant arguments raise the limit, and a
//! large stack frame forbids inlining altogether.
//!
//! ```text
//! fn @twice(%x) { %r = add %x, %x  ret %r }
//! %y = call @twice(%a)                         =>   %y = add %a, %a
//! ```

use crate::analyses::{InlineCost, frame_size};
use crate::edit::splice;
use crate::protocol::{FunctionContext, FunctionUnit, Phase};
use crate::records::RemarkKind;
use irc_ir::{Body, EffectSet, Flags, FuncId, Inlining, Inst, Linkage, Module, Op, Replacements, Value};
use std::fmt;

/// A callee this small is inlined wherever it is called.
const SMALL: usize = 45;
/// What an argument that the callee can fold, or a slot that can then be promoted, is expected to save.
const BONUS: usize = 15;
/// The greatest weight of a callee that is inlined because it has only one call.
const LARGEST_MOVED: usize = 1500;
/// No function grows past the first size, or past the second for callees that are marked `inline`.
const LARGEST_CALLER: usize = 6000;
const LARGEST_FORCED: usize = 60_000;
/// A callee may always add the first number of bytes to a recursive caller's frame, and the second to any other.
const NEGLIGIBLE_FRAME: u64 = 32;
const SMALL_FRAME: u64 = 256;
/// Larger callees are inlined only while the caller's frame stays within these.
const LARGEST_RECURSIVE_FRAME: u64 = 1 << 10;
const LARGEST_FRAME: u64 = 16 << 10;

/// Why a call is not inlined.
pub(crate) enum InliningObstacle {
    Because(&'static str),
    /// The callee's weight, and the most that it could have had.
    TooHeavy(usize, usize),
}

impl fmt::Display for InliningObstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            InliningObstacle::Because(reason) => f.write_str(reason),
            InliningObstacle::TooHeavy(weight, limit) => {
                write!(f, "it weighs {weight}, and the limit at this call is {limit}")
            }
        }
    }
}

/// How large the caller has become.
#[derive(Clone, Copy, Default)]
pub(crate) struct CallerSize {
    /// In instructions.
    size: usize,
    /// In bytes of stack.
    frame: u64,
}

impl CallerSize {
    pub fn of(module: &Module, body: &Body) -> Self {
        Self { size: body.size(), frame: frame_size(module, body) }
    }
}

/// Why a call of the function `id` is not inlined, or `None` if it is.
pub(crate) fn obstacle_to_inlining(
    cx: &FunctionContext,
    body: &Body,
    call: Value,
    id: FuncId,
    caller: CallerSize,
) -> Option<InliningObstacle> {
    let (module, graph, callee) = (&cx.module, &cx.graph, &cx.module.functions[id]);
    let because = |reason| Some(InliningObstacle::Because(reason));
    match () {
        _ if callee.is_extern() => return because("it is `extern`"),
        _ if callee.signature.variadic => return because("it is variadic"),
        _ if callee.attributes.opaque => return because("it is `opaque`"),
        _ if callee.attributes.inlining == Some(Inlining::Never) => return because("it is `noinline`"),
        _ if body[call].flags.contains(Flags::MUST_FOLD) => return because("the call is `must_fold`"),
        _ if id == cx.function || graph.is_recursive(id) => return because("it is in a call cycle"),
        _ if cx.phase == Phase::Early && cx.evaluations.evaluator.may_stand_in_for(id) => {
            return because("it may yet be evaluated as the method that it shadows");
        }
        _ => {}
    }
    let InlineCost { weight, size: added, frame } = cx.inline_cost(id);
    let is_only_call = cx.call_sites(id) == 1
        && callee.linkage == Linkage::Internal
        && !graph.address_taken[id]
        && !module.is_main(id);
    let (args, is_forced) = (&body[call].args, callee.attributes.inlining == Some(Inlining::Always));
    let folds =
        |&&arg: &&Value| body[arg].op.is_constant() || matches!(body[arg].op, Op::Alloca(..) | Op::New | Op::Make);
    let limit =
        if is_only_call { LARGEST_MOVED } else { SMALL + args.len() + BONUS * args.iter().filter(folds).count() };
    match () {
        _ if let Some(reason) = stack_obstacle(cx, caller, frame) => because(reason),
        _ if weight <= 4 + args.len() && added <= SMALL => None,
        _ if cx.outcome.growth + added > cx.growth_left => because("the module has grown as much as it may"),
        _ if caller.size + weight > if is_forced { LARGEST_FORCED } else { LARGEST_CALLER } => {
            because("the caller is too large")
        }
        _ if is_forced => None,
        // A path that ends in a throw is cold, so it is not worth the code.
        _ if !cx.summaries[id].may_return && !is_only_call => because("it never returns"),
        _ if weight > limit => Some(InliningObstacle::TooHeavy(weight, limit)),
        _ if callee.signature.params.iter().any(|param| param.noalias) && cx.has_loop(id) => {
            because("its `noalias` is a fact about one call, and would go with that")
        }
        _ => None,
    }
}

/// A callee's stack is free again when it returns, but once it is inlined it is taken for all of the caller's run.
fn stack_obstacle(cx: &FunctionContext, caller: CallerSize, added: u64) -> Option<&'static str> {
    let total = caller.frame.saturating_add(added);
    if cx.graph.is_recursive(cx.function) {
        let fits = added <= NEGLIGIBLE_FRAME || (added <= SMALL_FRAME && total <= LARGEST_RECURSIVE_FRAME);
        (!fits).then_some("its slots would take stack in every call of a cycle")
    } else {
        (added > SMALL_FRAME && total > LARGEST_FRAME).then_some("its slots would make the caller's frame too large")
    }
}

pub(super) fn run(FunctionUnit { cx, body, .. }: &mut FunctionUnit) -> bool {
    // Most runs find nothing. A call that would not be inlined into an empty caller is not inlined into a larger
    // one, so check that before measuring the caller.
    let may_inline = |(value, inst): (Value, &Inst)| match inst.op {
        Op::Call(id) => obstacle_to_inlining(cx, body, value, id, CallerSize::default()).is_none(),
        _ => false,
    };
    if !body.values.iter().any(may_inline) {
        return false;
    }
    let (mut extent, mut replacements, mut changed) =
        (CallerSize::of(&cx.module, body), Replacements::default(), false);
    for mut block in body.blocks.keys() {
        if !body[block].insts.iter().any(|&value| matches!(body[value].op, Op::Call(_))) {
            continue;
        }
        let (insts, exit) = (std::mem::take(&mut body[block].insts), std::mem::take(&mut body[block].exit));
        body[block].insts.reserve(insts.len());
        for value in insts {
            match body[value].op {
                Op::Call(id) if obstacle_to_inlining(cx, body, value, id, extent).is_none() => {
                    cx.report(RemarkKind::Inlined, body, value, id, EffectSet::NONE);
                    let callee = &cx.module.functions[id];
                    block = splice(body, block, value, callee, &mut replacements);
                    let added = cx.inline_cost(id);
                    extent =
                        CallerSize { size: extent.size + added.size, frame: extent.frame.saturating_add(added.frame) };
                    cx.outcome.growth += added.size;
                    count_calls(cx, id);
                    changed = true;
                }
                _ => body[block].insts.push(value),
            }
        }
        body[block].exit = exit;
    }
    body.apply(replacements);
    changed
}

/// Keeps the number of calls of each function up to date, when one call of `id` has been inlined.
fn count_calls(cx: &mut FunctionContext, id: FuncId) {
    let callee = &cx.module.functions[id];
    let stays = cx.call_sites(id) > 1 || callee.linkage != Linkage::Internal || cx.graph.address_taken[id];
    let inner = |value: Value| if let Op::Call(inner) = callee.body[value].op { Some((inner, 1)) } else { None };
    let changes: Vec<_> = callee.body.insts().filter(|_| stays).filter_map(inner).chain([(id, -1)]).collect();
    changes.into_iter().for_each(|(callee, change)| *cx.outcome.call_sites.entry(callee).or_default() += change);
}
