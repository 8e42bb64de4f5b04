//! Block parameters: one for each field in place of a struct, and one in place of two that are always equal.

use super::cost::is_large;
use crate::edit::Emitter;
use crate::work::Work;
use irc_ir::{Block, Body, Cfg, Flags, Op, Replacements, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MOST_FIELDS: usize = 8;

pub(super) fn simplify_params(work: &mut Work, body: &mut Body) -> bool {
    let types = &work.module.types;
    // Putting a large struct together again would copy it on every iteration.
    let is_small_struct = |ty: Type| {
        types.is_aggregate(ty) && (1..=MOST_FIELDS).contains(&types.fields(ty).len()) && !is_large(types, ty)
    };
    let may_gain = |params: &[Value]| params.len() > 1 || params.iter().any(|&param| is_small_struct(body.ty(param)));
    let blocks: Vec<Block> = body.blocks.keys().skip(1).filter(|&block| may_gain(&body[block].params)).collect();
    if blocks.is_empty() {
        return false;
    }
    let (cfg, mut replacements) = (Cfg::new(body), Replacements::default());
    for block in blocks {
        merge_twins(body, &cfg, block, &mut replacements);
        for (position, param) in body[block].params.clone().into_iter().enumerate() {
            let is_built =
                |&edge: &irc_ir::EdgeRef| matches!(body[body.edge(edge).args[position]].op, Op::Make | Op::With(_));
            if is_small_struct(body.ty(param))
                && !replacements.contains(param)
                && cfg.incoming(block).iter().any(is_built)
            {
                let whole = split(work, body, &cfg, block, position);
                replacements.insert(param, whole);
            }
        }
    }
    let changed = !replacements.is_empty();
    body.apply(replacements);
    changed
}

/// What a parameter is given on one edge, in a form that is the same for two that are equal if they were before.
#[derive(PartialEq, Eq, Hash)]
enum Given {
    Value(Value),
    Itself,
    /// An operation on the parameter itself and this operand.
    Step(Op, Flags, Value),
}

fn merge_twins(body: &Body, cfg: &Cfg, block: Block, replacements: &mut Replacements) {
    let mut seen: FxHashMap<(Type, SmallVec<[Given; 2]>), Value> = FxHashMap::default();
    for (position, &param) in body[block].params.iter().enumerate() {
        let given = |arg: Value| match *body[arg].args {
            _ if arg == param => Given::Itself,
            [from, by] if from == param && by != param && body[arg].op.is_pure() => {
                Given::Step(body[arg].op, body[arg].flags, by)
            }
            _ => Given::Value(arg),
        };
        let key =
            (body.ty(param), cfg.incoming(block).iter().map(|&edge| given(body.edge(edge).args[position])).collect());
        let first = *seen.entry(key).or_insert(param);
        if first != param {
            replacements.insert(param, first);
        }
    }
}

/// Adds a parameter for each field, and returns the struct made of them.
fn split(work: &Work, body: &mut Body, cfg: &Cfg, block: Block, position: usize) -> Value {
    let (types, ty) = (&work.module.types, body.ty(body[block].params[position]));
    let params: Vec<Value> = types.fields(ty).iter().map(|field| body.add_param(block, field.ty, field.name)).collect();
    for &edge in cfg.incoming(block) {
        let (whole, loc, mut out) = (body.edge(edge).args[position], body[edge.from].exit.loc, Vec::new());
        let mut emitter = Emitter { body, module: &work.module, out: &mut out, loc };
        (0..params.len() as u64).for_each(|index| _ = emitter.member(whole, index));
        body.edge_mut(edge).args.extend_from_slice(&out);
        body[edge.from].insts.extend(out);
    }
    let (loc, mut out) = (body[block].exit.loc, Vec::new());
    let whole = Emitter { body, module: &work.module, out: &mut out, loc }.inst(Op::Make, ty, &params);
    body[block].insts.insert(0, whole);
    whole
}
