//! Induction-variable widening.
//!
//! A narrow induction variable that cannot wrap (`add.nsw`), and that is sign-extended inside its loop, is replaced by
//! one of 64 bits. Addresses then follow it without an extension in every iteration.
//!
//! ```text
//! loop(%i: i32):                   loop(%w: i64):
//!   %x: i64 = sext %i
//!   %p = offset %a, f32, %x   =>     %p = offset %a, f32, %w
//!   %n: i32 = add.nsw %i, 1          %n: i64 = add.nsw %w, 1
//! ```

use crate::edit::Emitter;
use crate::protocol::FunctionUnit;
use irc_ir::{Arena, Block, Body, Cfg, Flags, Loc, Math, Op, Replacements, Shape, SideTables, Type, Value};

/// Whether sign-extending the operands gives the same result as sign-extending the instruction's result.
fn commutes_with_extension(body: &Body, value: Value) -> bool {
    matches!(body[value].op, Op::Math(Math::Add | Math::Sub | Math::Mul)) && body[value].flags.contains(Flags::NSW)
}

fn is_extension(body: &Body, value: Value) -> bool {
    body[value].op == Op::Math(Math::Sext) && body.ty(value) == Type::I64
}

/// The induction variables that are sign-extended, directly or after additions and multiplications. Each is a block and
/// the position of its parameter.
fn counters(body: &Body, cfg: &Cfg) -> Vec<(Block, usize)> {
    let mut is_extended = body.values.table(false);
    for value in body.blocks.values().rev().flat_map(|block| block.insts.iter().rev().copied()) {
        if is_extension(body, value) || (is_extended[value] && commutes_with_extension(body, value)) {
            body[value].args.iter().for_each(|&arg| is_extended[arg] = true);
        }
    }
    let params =
        body.blocks.iter().flat_map(|(block, data)| (0..data.params.len()).map(move |position| (block, position)));
    let counts = |&(block, position): &(Block, usize)| {
        let param = body[block].params[position];
        let mut nexts = cfg
            .incoming(block)
            .iter()
            .filter(|edge| cfg.is_retreating(edge.from, block))
            .map(|&edge| body.edge(edge).args[position])
            .peekable();
        let is_step = |next: Value| matches!(body.as_math(next), Some((Math::Add, &[from, by])) if from == param && body.as_bits(by).is_some());
        is_extended[param]
            && nexts.peek().is_some()
            && nexts.all(|next| is_step(next) && commutes_with_extension(body, next))
    };
    params.filter(counts).collect()
}

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    if !body.insts().any(|value| is_extension(body, value)) {
        return false;
    }
    let cfg = analyses.cfg(body);
    let counters = counters(body, cfg);
    if counters.is_empty() {
        return false;
    }
    let (mut wide_values, mut replacements) = (body.values.table(None), Replacements::default());
    for &(block, position) in &counters {
        let narrow = body[block].params[position];
        wide_values[narrow] = Some(body.add_param(block, Type::I64, body.name(narrow)));
    }
    for block in body.blocks.keys() {
        let (insts, params, mut out) = (std::mem::take(&mut body[block].insts), body[block].params.clone(), Vec::new());
        let mut emitter = Emitter { body, module: &cx.module, out: &mut out, loc: Loc::NONE };
        for (narrow, wide_value) in
            params.into_iter().filter_map(|param| Some((param, wide_values.get(param).copied()??)))
        {
            replacements.insert(narrow, emitter.resize(wide_value, emitter.body.ty(narrow)));
        }
        for value in insts {
            emitter.loc = emitter.body[value].loc;
            widen(&mut emitter, value, &mut wide_values, &mut replacements);
        }
        for edge in emitter.body.edges_from(block) {
            let target = emitter.body.edge(edge).target;
            for &(_, position) in
                counters[counters.partition_point(|c| c.0 < target)..].iter().take_while(|c| c.0 == target)
            {
                let narrow = emitter.body.edge(edge).args[position];
                let wide = extended(&mut emitter, narrow, &wide_values);
                emitter.body.edge_mut(edge).args.push(wide);
            }
        }
        body[block].insts = out;
    }
    body.apply(replacements);
    true
}

fn extended(emitter: &mut Emitter, value: Value, wide_values: &Arena<Value, Option<Value>>) -> Value {
    match (wide_values[value], emitter.body.as_bits(value)) {
        (Some(wide_value), _) => wide_value,
        (_, Some(bits)) => emitter.body.constant(Type::I64, emitter.body.ty(value).signed(bits) as u64),
        _ => emitter.math(Math::Sext, Type::I64, &[value]),
    }
}

fn widen(
    emitter: &mut Emitter,
    value: Value,
    wide_values: &mut Arena<Value, Option<Value>>,
    replacements: &mut Replacements,
) {
    let inst = emitter.body[value].clone();
    let is_signed_test =
        |math: Math| math.shape() == Shape::Equality || matches!(math, Math::Slt | Math::Sle | Math::Sgt | Math::Sge);
    match (inst.op, inst.args.iter().find_map(|&arg| wide_values[arg])) {
        (_, Some(wide_value)) if is_extension(emitter.body, value) => replacements.insert(value, wide_value),
        (Op::Math(math), Some(_)) if is_signed_test(math) => {
            emitter.body[value].args = inst.args.iter().map(|&arg| extended(emitter, arg, wide_values)).collect();
        }
        (Op::Math(math), Some(_)) if commutes_with_extension(emitter.body, value) => {
            let args = [0, 1].map(|position| extended(emitter, inst.args[position], wide_values));
            let wide_value = emitter.math(math, Type::I64, &args);
            (emitter.body[wide_value].flags, wide_values[value]) = (Flags::NSW, Some(wide_value));
        }
        _ => {}
    }
    emitter.out.push(value);
}
