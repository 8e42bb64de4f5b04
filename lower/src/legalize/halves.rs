//! Computes `f16` and `bf16` in wider floats, so that the back end only ever moves their bits.
//!
//! A back end would round twice, or call a support routine that nothing supplies. An `f64` has enough bits that rounding to
//! it first changes no sum, product, quotient or root of halves, and an `f32` no sum or product of `bf16`s.
//!
//! ```text
//! %s: f16 = fadd %a, %b    =>    %x = call @irc.widen_f16(%a)    %y = call @irc.widen_f16(%b)
//!                                %z = fadd %x, %y                %s = call @irc.f64_to_f16(%z)
//! ```

use super::Unit;
use super::atomics::update_in_a_loop;
use super::build::{Builder, Outcome};
use crate::Target;
use irc_ir::{Atomic, AtomicKind, Body, Inst, Math, Op, Shape, Type, Value};

fn needs_widening(target: Target, body: &Body, inst: &Inst) -> bool {
    let first = || body.ty(inst.args[0]).lane();
    // A GPU adds, subtracts, multiplies and compares `f16`s itself, and converts them to and from `f32`.
    let is_native = |math: Math| {
        let is_simple = matches!(math, Math::Fadd | Math::Fsub | Math::Fmul | Math::Fneg | Math::Fabs | Math::Fpext);
        let is_offered =
            is_simple || math.shape() == Shape::FloatCompare || (math, first()) == (Math::Fptrunc, Type::F32);
        target.is_gpu() && is_offered && !inst.ty.is_vector() && ![first(), inst.ty.lane()].contains(&Type::BF16)
    };
    match inst.op {
        Op::Math(math) | Op::Lanes(math) => {
            (inst.ty.lane().is_half() || first().is_half())
                && !matches!(math, Math::Bitcast | Math::Select)
                && !is_native(math)
        }
        Op::Reduce(_) => inst.ty.is_half(),
        Op::Atomic(Atomic { kind: AtomicKind::Add, .. }) => {
            inst.ty == Type::BF16 || (inst.ty == Type::F16 && !target.is_gpu())
        }
        Op::Atomic(Atomic { kind: AtomicKind::Min | AtomicKind::Max, .. }) => inst.ty.is_half(),
        Op::Print => inst.args.iter().any(|&arg| body.ty(arg).is_half()),
        _ => false,
    }
}

pub(super) fn widen(unit: &mut Unit) {
    let target = unit.target;
    for id in unit.functions_with(|body, inst| needs_widening(target, body, inst)) {
        unit.edit(id, |unit, builder| {
            builder.rewrite(|builder, value| match needs_widening(target, &builder.body, &builder.body[value]) {
                true => Widener { unit, builder }.inst(value),
                false => Outcome::Keep,
            });
        });
    }
}

struct Widener<'w, 's> {
    unit: &'w mut Unit<'s>,
    builder: &'w mut Builder,
}

impl Widener<'_, '_> {
    fn inst(&mut self, value: Value) -> Outcome {
        let Inst { op, ty, args, .. } = self.builder.body[value].clone();
        Outcome::Replace(match op {
            Op::Math(math) => self.math(math, ty, &args),
            Op::Lanes(math) => {
                let lane = |lane| {
                    let scalars: Vec<Value> = args.iter().map(|&arg| self.lane(arg, lane)).collect();
                    self.math(math, ty.lane(), &scalars)
                };
                let lanes: Vec<Value> = (0..ty.lanes()).map(lane).collect();
                self.builder.inst(Op::Make, ty, &lanes)
            }
            Op::Reduce(reduction) => (1..self.builder.ty(args[0]).lanes()).fold(self.lane(args[0], 0), |sum, lane| {
                let next = self.lane(args[0], lane);
                self.math(reduction.math(), ty, &[sum, next])
            }),
            Op::Atomic(atomic) => self.update_atomically(atomic, ty, args[0], args[1]),
            _ => {
                let widened = args
                    .iter()
                    .map(|&arg| if self.builder.ty(arg).is_half() { self.widened(arg, Type::F64) } else { arg });
                self.builder.body[value].args = widened.collect();
                return Outcome::Keep;
            }
        })
    }

    fn lane(&mut self, vector: Value, lane: u32) -> Value {
        self.builder.member(&self.unit.module.types, vector, lane.into())
    }

    fn call(&mut self, name: &str, args: &[Value]) -> Value {
        self.unit.call(self.builder, name, args)
    }

    /// Any float as an `f32` or an `f64`, exactly.
    fn widened(&mut self, float: Value, to: Type) -> Value {
        let wide = match self.builder.ty(float) {
            ty if let Some(bits) = self.builder.body.as_bits(float) => {
                self.builder.constant(to, to.float_bits(ty.float(bits)))
            }
            Type::F16 => self.call("irc.widen_f16", &[float]),
            Type::BF16 => self.call("irc.widen_bf16", &[float]),
            _ => float,
        };
        self.builder.cast(if to == Type::F64 { Math::Fpext } else { Math::Fptrunc }, wide, to)
    }

    fn rounded(&mut self, wide: Value, to: Type) -> Value {
        match (self.builder.ty(wide), to) {
            (Type::F32, Type::BF16) => self.call("irc.f32_to_bf16", &[wide]),
            _ => {
                let wide = self.widened(wide, Type::F64);
                self.call(if to == Type::F16 { "irc.f64_to_f16" } else { "irc.f64_to_bf16" }, &[wide])
            }
        }
    }

    fn math(&mut self, math: Math, ty: Type, args: &[Value]) -> Value {
        use Math::*;
        let from = self.builder.ty(args[0]);
        let wide = match math {
            Fpext => return self.widened(args[0], ty),
            Fptrunc => args[0],
            Sitofp | Uitofp => {
                let is_signed = self.builder.constant(Type::BOOL, (math == Sitofp).into());
                let short =
                    if from == Type::I64 { self.call("irc.shorten_to_odd", &[args[0], is_signed]) } else { args[0] };
                self.builder.cast(math, short, Type::F64)
            }
            _ => {
                let is_narrow_enough = from == Type::BF16 && !matches!(math, Fdiv | Sqrt | Fma);
                let to = if is_narrow_enough { Type::F32 } else { Type::F64 };
                let args: Vec<Value> = args.iter().map(|&arg| self.widened(arg, to)).collect();
                match math {
                    Fptosi | Fptoui => return self.builder.cast(math, args[0], ty),
                    Fma => {
                        let product = self.builder.math(Fmul, &args[..2]);
                        self.call("irc.add_to_odd", &[product, args[2]])
                    }
                    _ => self.builder.math(math, &args),
                }
            }
        };
        if ty.is_half() { self.rounded(wide, ty) } else { wide }
    }

    fn update_atomically(&mut self, atomic: Atomic, ty: Type, address: Value, operand: Value) -> Value {
        let math = atomic.kind.combiner(ty).unwrap_or(Math::Fadd);
        let update = |builder: &mut Builder, old| Widener { unit: self.unit, builder }.math(math, ty, &[old, operand]);
        update_in_a_loop(self.builder, atomic, address, [ty, Type::I16], update)
    }
}
