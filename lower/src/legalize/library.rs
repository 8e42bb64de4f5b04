//! Replaces each function of the math library by a call of the IR that computes it.
//!
//! ```text
//! %y: vec<f32, 16> = exp %x    =>    %y = call @irc.exp.f32x16(%x)
//! ```
//!
//! This comes after kernels have been vectorized, so they get the vector form. A call in a loop goes to a copy that is always
//! inlined, so that LLVM can vectorize the loop and keep the constants in registers.

use super::Unit;
use super::build::Outcome;
use crate::Target;
use irc_analysis::Loops;
use irc_ir::{
    Body, Cfg, Dominators, FuncId, Function, Inlining, Math, Name, Op, Shape, Signature, Type, Value, library,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most instructions that are inlined into one function, counting a vector's once for each register that it takes.
const MOST_INLINED: usize = 8000;

pub(super) fn link(unit: &mut Unit) {
    let (target, mut linked) = (unit.target, FxHashMap::<(Math, Type, bool), FuncId>::default());
    let needs_body = |body: &Body, op: Op, args: &[Value]| {
        op.math().filter(|&math| math.is_in_library() && !is_native(target, math, body.ty(args[0])))
    };
    for id in unit.functions_with(|body, inst| needs_body(body, inst.op, &inst.args).is_some()) {
        unit.edit(id, |unit, b| {
            let (repeated, mut budget) = (in_loops(&b.body), MOST_INLINED);
            b.rewrite(|b, value| {
                let inst = &b.body[value];
                let Some(math) = needs_body(&b.body, inst.op, &inst.args) else { return Outcome::Keep };
                let (ty, result) = (b.ty(inst.args[0]), inst.ty);
                let mut function = |unit: &mut Unit, inline| {
                    *linked.entry((math, ty, inline)).or_insert_with(|| add(unit, math, [ty, result], inline))
                };
                let shared = function(unit, false);
                let registers = (ty.lanes() * ty.lane().bits()).div_ceil(unit.split.processor.vector_bits) as usize;
                let left = budget
                    .checked_sub(unit.module.functions[shared].body.size() * registers)
                    .filter(|_| repeated.contains(&value));
                budget = left.unwrap_or(budget);
                b.body[value].op = Op::Call(function(unit, left.is_some()));
                Outcome::Keep
            });
        });
    }
}

/// Whether the emitter writes the function itself, for operands of this type.
fn is_native(target: Target, math: Math, ty: Type) -> bool {
    match math {
        Math::FastExp2 | Math::FastLog2 | Math::FastSin | Math::FastCos | Math::FastRsqrt => {
            target.is_gpu() && !ty.is_vector()
        }
        // LLVM would take the upper half of a product of `i64`s one lane at a time, or on `ve` by calling a support routine.
        Math::SmulHigh | Math::UmulHigh | Math::SmulOverflows | Math::UmulOverflows => {
            ty.lane() != Type::I64 || (!ty.is_vector() && target != Target::Ve)
        }
        _ => math.shape() == Shape::IntTest,
    }
}

fn in_loops(body: &Body) -> FxHashSet<Value> {
    let cfg = Cfg::new(body);
    let loops = Loops::new(body, &cfg, &Dominators::new(body, &cfg));
    let blocks = cfg.order.iter().filter(|&&block| loops.innermost(block).is_some());
    blocks.flat_map(|&block| body[block].insts.iter().copied()).collect()
}

fn add(unit: &mut Unit, math: Math, [ty, result]: [Type; 2], is_inlined: bool) -> FuncId {
    let body = library::body(math, ty, |part| is_native(unit.target, part, ty));
    let mut function = Function { body, ..Function::new(Name::NONE, Signature::new(vec![ty; math.arity()], result)) };
    function.attributes.inlining = is_inlined.then_some(Inlining::Always);
    let lanes = if ty.is_vector() { format!("x{}", ty.lanes()) } else { String::new() };
    let name = format!(
        "irc.{math}.{}{lanes}{}",
        ty.lane().word().unwrap_or_default(),
        if is_inlined { ".inline" } else { "" }
    );
    function.instance.method = unit.module.names.intern(&name);
    unit.add_function(&name, function)
}
