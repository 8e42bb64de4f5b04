//! Inlining. Callees have been simplified before their callers, so their size is what inlining them costs.

use super::cost::{frame_added_by, frame_size};
use crate::RemarkKind;
use crate::work::Work;
use irc_ir::{
    Block, Body, Edge, EffectSet, Exit, ExitKind, Flags, FuncId, Function, Inlining, Inst, Linkage, Loc, Math, Module,
    Name, Op, Replacements, Value,
};
use std::fmt;
use std::sync::OnceLock;

/// A callee this small is inlined wherever it is called.
const SMALL: usize = 45;
/// What an argument that the callee can fold, or a slot that can then be promoted, is expected to save.
const BONUS: usize = 15;
/// The most that a callee with one call may weigh.
const LARGEST_MOVED: usize = 1500;
/// No function grows past this, unless it is asked to by `inline`; and then not past the second.
const LARGEST_CALLER: usize = 6000;
const LARGEST_FORCED: usize = 60_000;
/// A recursive function takes over this much stack from any callee, and another function the second.
const NEGLIGIBLE_FRAME: u64 = 32;
const SMALL_FRAME: u64 = 256;
/// Larger callees are inlined only while the caller's frame stays within these.
const LARGEST_RECURSIVE_FRAME: u64 = 1 << 10;
const LARGEST_FRAME: u64 = 16 << 10;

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

/// Why a call is not inlined.
pub(crate) enum Obstacle {
    Because(&'static str),
    /// The callee's weight, and the most that it could have had.
    TooHeavy(usize, usize),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Obstacle::Because(reason) => f.write_str(reason),
            Obstacle::TooHeavy(weight, limit) => write!(f, "it weighs {weight}, and the limit at this call is {limit}"),
        }
    }
}

/// How large a function is.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// In instructions.
    size: usize,
    /// In bytes of stack.
    frame: u64,
}

impl Extent {
    pub fn of(module: &Module, body: &Body) -> Self {
        Self { size: body.size(), frame: frame_size(module, body) }
    }
}

/// A function's weight and what inlining it adds to a caller, once they have been asked for and until it changes.
pub(crate) type Measure = OnceLock<(usize, Extent)>;

fn measure(work: &Work, id: FuncId) -> (usize, Extent) {
    let callee = &work.module.functions[id];
    let take =
        || (weight(&callee.body), Extent { size: callee.body.size(), frame: frame_added_by(&work.module, callee) });
    work.measures.get(id).map_or_else(take, |known| *known.get_or_init(take))
}

pub(crate) fn obstacle_to_inlining(
    work: &Work,
    body: &Body,
    call: Value,
    id: FuncId,
    caller: Extent,
) -> Option<Obstacle> {
    let (module, graph, callee) = (&work.module, &work.graph, &work.module.functions[id]);
    let because = |reason| Some(Obstacle::Because(reason));
    match () {
        _ if callee.is_extern() => return because("it is `extern`"),
        _ if callee.signature.variadic => return because("it is variadic"),
        _ if callee.attributes.opaque => return because("it is `opaque`"),
        _ if callee.attributes.inlining == Some(Inlining::Never) => return because("it is `noinline`"),
        _ if body[call].flags.contains(Flags::MUST_FOLD) => return because("the call is `must_fold`"),
        _ if id == work.function || graph.is_recursive(id) => return because("it is in a call cycle"),
        _ if !work.is_late && work.evaluations.evaluator.may_stand_in_for(id) => {
            return because("it may yet be evaluated as the method that it shadows");
        }
        _ => {}
    }
    let (weight, Extent { size: added, frame }) = measure(work, id);
    let is_only_call = work.call_sites(id) == 1
        && callee.linkage == Linkage::Internal
        && !graph.address_taken[id]
        && !module.is_main(id);
    let (args, is_forced) = (&body[call].args, callee.attributes.inlining == Some(Inlining::Always));
    let folds =
        |&&arg: &&Value| body[arg].op.is_constant() || matches!(body[arg].op, Op::Alloca(..) | Op::New | Op::Make);
    let limit =
        if is_only_call { LARGEST_MOVED } else { SMALL + args.len() + BONUS * args.iter().filter(folds).count() };
    match () {
        _ if let Some(reason) = stack_obstacle(work, caller, frame) => because(reason),
        _ if weight <= 4 + args.len() && added <= SMALL => None,
        _ if work.outcome.growth + added > work.growth_left => because("the module has grown as much as it may"),
        _ if caller.size + weight > if is_forced { LARGEST_FORCED } else { LARGEST_CALLER } => {
            because("the caller is too large")
        }
        _ if is_forced => None,
        // A path that fails is cold, and reads better as a call.
        _ if !work.summaries[id].may_return && !is_only_call => because("it never returns"),
        _ if weight > limit => Some(Obstacle::TooHeavy(weight, limit)),
        _ if loses_noalias(callee) => because("its `noalias` is a fact about one call, and would go with that"),
        _ => None,
    }
}

/// A callee's stack is free again when it returns, but once it is inlined it is taken for all of the caller's run.
fn stack_obstacle(work: &Work, caller: Extent, added: u64) -> Option<&'static str> {
    let total = caller.frame.saturating_add(added);
    if work.graph.is_recursive(work.function) {
        let fits = added <= NEGLIGIBLE_FRAME || (added <= SMALL_FRAME && total <= LARGEST_RECURSIVE_FRAME);
        (!fits).then_some("its slots would take stack in every call of a cycle")
    } else {
        (added > SMALL_FRAME && total > LARGEST_FRAME).then_some("its slots would make the caller's frame too large")
    }
}

fn loses_noalias(callee: &Function) -> bool {
    let has_loop = || callee.body.blocks.iter().any(|(block, data)| data.exit.successors().any(|next| next <= block));
    callee.signature.params.iter().any(|param| param.noalias) && has_loop()
}

pub(super) fn inline(work: &mut Work, body: &mut Body) -> bool {
    let (mut extent, mut replacements, mut changed) = (Extent::of(&work.module, body), Replacements::default(), false);
    for mut block in body.blocks.keys() {
        if !body[block].insts.iter().any(|&value| matches!(body[value].op, Op::Call(_))) {
            continue;
        }
        let (insts, exit) = (std::mem::take(&mut body[block].insts), std::mem::take(&mut body[block].exit));
        for value in insts {
            match body[value].op {
                Op::Call(id) if obstacle_to_inlining(work, body, value, id, extent).is_none() => {
                    work.report(RemarkKind::Inlined, body, value, id, EffectSet::NONE);
                    let callee = &work.module.functions[id];
                    block = splice(body, block, value, callee, &mut replacements);
                    let (_, added) = measure(work, id);
                    extent = Extent { size: extent.size + added.size, frame: extent.frame.saturating_add(added.frame) };
                    work.outcome.growth += added.size;
                    count_calls(work, id);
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
fn count_calls(work: &mut Work, id: FuncId) {
    let callee = &work.module.functions[id];
    let stays = work.call_sites(id) > 1 || callee.linkage != Linkage::Internal || work.graph.address_taken[id];
    let inner = |value: Value| if let Op::Call(inner) = callee.body[value].op { Some((inner, 1)) } else { None };
    let changes: Vec<_> = callee.body.insts().filter(|_| stays).filter_map(inner).chain([(id, -1)]).collect();
    changes.into_iter().for_each(|(callee, change)| *work.outcome.call_sites.entry(callee).or_default() += change);
}

/// Ends `block` with a copy of the callee, and returns the block in which the caller goes on.
pub fn splice(body: &mut Body, block: Block, call: Value, callee: &Function, replacements: &mut Replacements) -> Block {
    let (from, Inst { ty, loc: site, args, .. }) = (&callee.body, body[call].clone());
    let mut values = from.values.table(None);
    from.params().iter().zip(args).for_each(|(&param, arg)| values[param] = Some(arg));
    let blocks: irc_ir::Arena<Block, Block> = from
        .blocks
        .iter()
        .map(|(old, data)| if old == Block::ENTRY { block } else { body.add_block(data.name) })
        .collect();
    let after = body.add_block(Name::NONE);
    if ty.is_value() {
        let result = body.add_param(after, ty, body.name(call));
        replacements.insert(call, result);
    }
    let locate = |body: &mut Body, loc: Loc| body.inlined_loc(from, callee.instance.method, loc, site);
    // The callee is compact, so each value comes before its uses, and one that has not been seen is a constant.
    for (old, data) in from.blocks.iter() {
        for &param in data.params.iter().filter(|_| old != Block::ENTRY) {
            values[param] = Some(body.add_param(blocks[old], from.ty(param), from.name(param)));
        }
        for &value in &data.insts {
            let args = from[value]
                .args
                .iter()
                .map(|&arg| values[arg].unwrap_or_else(|| body.intern(from[arg].op, from.ty(arg))))
                .collect();
            let inst = Inst { args, loc: locate(body, from[value].loc), ..from[value] };
            let new = body.add(inst, from.name(value));
            body[blocks[old]].insts.push(new);
            values[value] = Some(new);
        }
        let mut exit = Exit { loc: locate(body, data.exit.loc), ..data.exit.clone() };
        exit.map_uses(|value| values[value].unwrap_or_else(|| body.intern(from[value].op, from.ty(value))));
        exit.edges.iter_mut().for_each(|edge| edge.target = blocks[edge.target]);
        if exit.kind == ExitKind::Return {
            exit = Exit::jump(Edge::new(after, exit.operand.as_slice()), exit.loc);
        }
        body[blocks[old]].exit = exit;
    }
    after
}
