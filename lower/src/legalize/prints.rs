//! Gives `print` only the operands that `printf` takes: `i64`s, `f64`s and text. On AMD's GPUs it becomes calls of ROCm's
//! library, and on NVIDIA's it counts what it puts into the driver's buffer.
//!
//! ```text
//! print %n, %x    =>    %wide_n: i64 = sext %n
//!                       %wide_x: f64 = fpext %x
//!                       print %wide_n, %wide_x
//! ```

use super::Unit;
use super::build::{Builder, Outcome};
use crate::Target;
use crate::syntax::print_format;
use irc_ir::{Body, Math, Op, Symbol, Type, Value};

pub(super) fn widen_operands(unit: &mut Unit) {
    for id in unit.functions_with(|_, inst| inst.op == Op::Print) {
        unit.edit(id, |unit, builder| {
            builder.rewrite(|builder, value| {
                if builder.body[value].op != Op::Print {
                    return Outcome::Keep;
                }
                let args: Vec<Value> =
                    builder.body[value].args.clone().into_iter().map(|arg| widened(unit, builder, arg)).collect();
                if let Target::Amdgcn(_) = unit.target {
                    return Outcome::Replace(send_in_pieces(unit, builder, &args));
                }
                if let Target::Nvptx64(_) = unit.target {
                    let bytes = builder.int(bytes_in_buffer(unit, &builder.body, &args));
                    unit.call(builder, "irc.count_printed", &[bytes]);
                }
                builder.body[value].args = args.into();
                Outcome::Keep
            });
        });
    }
}

/// An upper bound on the bytes that a line takes in the print buffer of NVIDIA's driver, which gives each line at least
/// 256.
fn bytes_in_buffer(unit: &Unit, body: &Body, args: &[Value]) -> u64 {
    let text = |&arg: &Value| match body[arg].op {
        Op::Address(Symbol::Str(id)) => unit.module.string(id).len() as u64,
        _ if body.ty(arg) == Type::PTR => 256,
        _ => 0,
    };
    512 + args.iter().map(|arg| 16 + 2 * text(arg)).sum::<u64>()
}

fn widened(unit: &mut Unit, builder: &mut Builder, value: Value) -> Value {
    match builder.ty(value) {
        Type::BOOL => {
            let [yes, no] = ["true", "false"].map(|text| builder.address(unit.text(text)));
            builder.select(value, yes, no)
        }
        ty if ty.is_int() => builder.cast(Math::Sext, value, Type::I64),
        ty if ty.is_float() => {
            // C would print a NaN's sign, so the sign is cleared. That is done on the bits, since LLVM treats all NaNs
            // as interchangeable.
            let wide = builder.cast(Math::Fpext, value, Type::F64);
            let bits = builder.cast(Math::Bitcast, wide, Type::I64);
            let magnitude = builder.math_with(Math::And, bits, u64::MAX >> 1);
            let is_nan = builder.math_with(Math::Ugt, magnitude, f64::INFINITY.to_bits());
            let chosen = builder.select(is_nan, magnitude, bits);
            builder.cast(Math::Bitcast, chosen, Type::F64)
        }
        _ => builder.cast(Math::Ptrcast, value, Type::PTR),
    }
}

fn send_in_pieces(unit: &mut Unit, builder: &mut Builder, args: &[Value]) -> Value {
    let (format, version) = (unit.text(&print_format(args.iter().map(|&arg| builder.ty(arg)))), builder.int(0));
    let (format, begun) = (builder.address(format), unit.call(builder, "__ockl_printf_begin", &[version]));
    [format].iter().chain(args).enumerate().fold(begun, |message, (position, &piece)| {
        let is_last = builder.constant(Type::I32, (position == args.len()).into());
        match builder.ty(piece) {
            Type::PTR => unit.call(builder, "irc.print_text", &[message, piece, is_last]),
            _ => {
                let bits = builder.cast(Math::Bitcast, piece, Type::I64);
                unit.call(builder, "irc.print_bits", &[message, bits, is_last])
            }
        }
    })
}
