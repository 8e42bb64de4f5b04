//! Inlining. Callees have been simplified before their callers, so their size is what inlining them costs.

use crate::RemarkKind;
use crate::context::Context;
use irc_ir::{
    Block, Body, Edge, EffectSet, Exit, ExitKind, Flags, FuncId, Function, Inlining, Inst, Linkage, Loc, Math, Name,
    Op, Replacements, Value,
};
use rustc_hash::FxHashMap;

/// A callee this small is inlined wherever it is called.
const SMALL: usize = 45;
/// What an argument that the callee can fold, or a slot that can then be promoted, is expected to save.
const BONUS: usize = 15;
/// The most that a callee with one call may weigh.
const LARGEST_MOVED: usize = 1500;
/// No function grows past this, unless it is asked to by `inline`; and then not past the second.
const LARGEST_CALLER: usize = 6000;
const LARGEST_FORCED: usize = 60_000;
/// The most stack that a recursive function takes over from a callee.
const LARGEST_FRAME: u64 = 256;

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

fn should_inline(
    context: &Context,
    body: &Body,
    call: Value,
    id: FuncId,
    size: usize,
    weights: &mut FxHashMap<FuncId, usize>,
) -> bool {
    let (module, graph, callee) = (&*context.module, &context.graph, &context.module.functions[id]);
    let is_barred = callee.body.blocks.is_empty()
        || callee.signature.variadic
        || callee.attributes.opaque
        || callee.attributes.inlining == Some(Inlining::Never)
        || body[call].flags.contains(Flags::MUST_FOLD)
        || (!context.is_late && context.evaluations.evaluator.may_stand_in_for(id))
        || graph.is_recursive(id);
    if is_barred {
        return false;
    }
    let weight = *weights.entry(id).or_insert_with(|| weight(&callee.body));
    let is_only_call = graph.call_sites[id] == 1
        && callee.linkage == Linkage::Internal
        && !graph.address_taken[id]
        && !module.is_main(id);
    let args = &body[call].args;
    if weight <= 4 + args.len() && callee.body.size() <= SMALL {
        return true;
    }
    if callee.body.size() > context.growth_left {
        return false;
    }
    if callee.attributes.inlining == Some(Inlining::Always) {
        return size + weight <= LARGEST_FORCED;
    }
    let folds =
        |&&arg: &&Value| body[arg].op.is_constant() || matches!(body[arg].op, Op::Alloca(..) | Op::New | Op::Make);
    let limit = match () {
        // A path that fails is cold, and reads better as a call.
        _ if !context.summaries[id].may_return && !is_only_call => 0,
        _ if is_only_call => LARGEST_MOVED,
        _ => SMALL + args.len() + BONUS * args.iter().filter(folds).count(),
    };
    weight <= limit && size + weight <= LARGEST_CALLER && !loses_something(context, callee)
}

fn loses_something(context: &Context, callee: &Function) -> bool {
    let body = &callee.body;
    let slot_size =
        |value: Value| if let Op::Alloca(ty, _) = body[value].op { context.module.types.size(ty) } else { 0 };
    let has_loop = || body.blocks.iter().any(|(block, data)| data.exit.successors().any(|next| next <= block));
    // `noalias` is a fact about one call, which would go with it.
    (callee.signature.params.iter().any(|param| param.noalias) && has_loop())
        || (context.graph.is_recursive(context.function) && body.insts().map(slot_size).sum::<u64>() > LARGEST_FRAME)
}

pub(super) fn inline(context: &mut Context, body: &mut Body) -> bool {
    let (mut size, mut weights, mut replacements, mut changed) =
        (body.size(), FxHashMap::default(), Replacements::default(), false);
    for mut block in body.blocks.keys() {
        if !body[block].insts.iter().any(|&value| matches!(body[value].op, Op::Call(_))) {
            continue;
        }
        let (insts, exit) = (std::mem::take(&mut body[block].insts), std::mem::take(&mut body[block].exit));
        for value in insts {
            match body[value].op {
                Op::Call(id) if should_inline(context, body, value, id, size, &mut weights) => {
                    context.report(RemarkKind::Inlined, body, value, id, EffectSet::NONE);
                    let callee = &context.module.functions[id];
                    block = splice(body, block, value, callee, &mut replacements);
                    size += callee.body.size();
                    context.growth_left = context.growth_left.saturating_sub(callee.body.size());
                    count_calls(context, id);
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
fn count_calls(context: &mut Context, id: FuncId) {
    let (sites, callee) = (&mut context.graph.call_sites, &context.module.functions[id]);
    sites[id] = sites[id].saturating_sub(1);
    if sites[id] > 0 || callee.linkage != Linkage::Internal || context.graph.address_taken[id] {
        for value in callee.body.insts() {
            if let Op::Call(inner) = callee.body[value].op {
                sites[inner] += 1;
            }
        }
    }
}

/// Ends `block` with a copy of the callee, and returns the block in which the caller goes on.
pub(crate) fn splice(
    body: &mut Body,
    block: Block,
    call: Value,
    callee: &Function,
    replacements: &mut Replacements,
) -> Block {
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
