//! Simplification of block parameters, which are irc's phis.
//!
//! A parameter that is a small struct becomes one parameter for each field, so that later passes see the fields. Two
//! parameters that start equal and change in the same way become one, which removes redundant induction variables.
//!
//! ```text
//!       jump loop(0, 0)                   jump loop(0)
//! loop(%i, %j):                     loop(%i):
//!       %a = add %i, 1         =>         %a = add %i, 1
//!       %b = add %j, 1                    %b = add %i, 1
//!       br %c, loop(%a, %b), done         br %c, loop(%a), done
//! ```

use crate::analyses::is_large;
use crate::edit::Emitter;
use crate::protocol::{FunctionContext, FunctionUnit};
use irc_ir::{Block, Body, Cfg, Flags, Op, Replacements, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MOST_FIELDS: usize = 8;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let types = &cx.module.types;
    // Putting a large struct together again would copy it on every iteration.
    let is_small_struct = |ty: Type| {
        types.is_aggregate(ty) && (1..=MOST_FIELDS).contains(&types.fields(ty).len()) && !is_large(types, ty)
    };
    let may_gain = |params: &[Value]| params.len() > 1 || params.iter().any(|&param| is_small_struct(body.ty(param)));
    let blocks: Vec<Block> = body.blocks.keys().skip(1).filter(|&block| may_gain(&body[block].params)).collect();
    if blocks.is_empty() {
        return false;
    }
    let (cfg, mut replacements) = (analyses.cfg(body), Replacements::default());
    for block in blocks {
        merge_congruent(body, cfg, block, &mut replacements);
        for (position, param) in body[block].params.clone().into_iter().enumerate() {
            let is_built =
                |&edge: &irc_ir::EdgeRef| matches!(body[body.edge(edge).args[position]].op, Op::Make | Op::With(_));
            if is_small_struct(body.ty(param))
                && !replacements.contains(param)
                && cfg.incoming(block).iter().any(is_built)
            {
                let whole = split(cx, body, cfg, block, position);
                replacements.insert(param, whole);
            }
        }
    }
    let changed = !replacements.is_empty();
    body.apply(replacements);
    changed
}

/// What a parameter gets on one edge. Two parameters that were equal stay equal if they get the same `Incoming`.
#[derive(PartialEq, Eq, Hash)]
enum Incoming {
    Value(Value),
    Itself,
    /// An operation on the parameter itself and this operand.
    Step(Op, Flags, Value),
}

fn merge_congruent(body: &Body, cfg: &Cfg, block: Block, replacements: &mut Replacements) {
    let mut seen: FxHashMap<(Type, SmallVec<[Incoming; 2]>), Value> = FxHashMap::default();
    for (position, &param) in body[block].params.iter().enumerate() {
        let incoming = |arg: Value| match *body[arg].args {
            _ if arg == param => Incoming::Itself,
            [from, by] if from == param && by != param && body[arg].op.is_pure() => {
                Incoming::Step(body[arg].op, body[arg].flags, by)
            }
            _ => Incoming::Value(arg),
        };
        let key = (
            body.ty(param),
            cfg.incoming(block).iter().map(|&edge| incoming(body.edge(edge).args[position])).collect(),
        );
        let first = *seen.entry(key).or_insert(param);
        if first != param {
            replacements.insert(param, first);
        }
    }
}

/// Adds a parameter for each field, and returns the struct made of them.
fn split(cx: &FunctionContext, body: &mut Body, cfg: &Cfg, block: Block, position: usize) -> Value {
    let (types, ty) = (&cx.module.types, body.ty(body[block].params[position]));
    let params: Vec<Value> = types.fields(ty).iter().map(|field| body.add_param(block, field.ty, field.name)).collect();
    for &edge in cfg.incoming(block) {
        let (whole, loc, mut out) = (body.edge(edge).args[position], body[edge.from].exit.loc, Vec::new());
        let mut emitter = Emitter { body, module: &cx.module, out: &mut out, loc };
        (0..params.len() as u64).for_each(|index| _ = emitter.member(whole, index));
        body.edge_mut(edge).args.extend_from_slice(&out);
        body[edge.from].insts.extend(out);
    }
    let (loc, mut out) = (body[block].exit.loc, Vec::new());
    let whole = Emitter { body, module: &cx.module, out: &mut out, loc }.inst(Op::Make, ty, &params);
    body[block].insts.insert(0, whole);
    whole
}
