//! A program that prints a hash of the library's results, so that runs on different machines can be compared.

use super::{Function, hard_pair};
use irc::Type;
use std::fmt::Write;

/// How many arguments each function gets.
const COUNT: usize = 128;
const LANES: usize = 4;

/// The text of a program that applies each function to seeded arguments three times: to scalars, to vectors, and in a kernel.
/// It prints a line for each, with the function's name and the three hashes, which must be equal.
pub fn agreement_program(functions: impl Iterator<Item = Function>) -> String {
    let (mut items, mut main) = (String::new(), String::new());
    for function in functions {
        let (name, ty, call) = (function.name(), function.type_word(), function.call());
        let (int, bytes) =
            (if function.ty == Type::F32 { "i32" } else { "i64" }, COUNT * function.ty.bits() as usize / 8);
        let mut random = fastrand::Rng::with_seed(function.math as u64);
        let pairs: Vec<_> = (0..COUNT).map(|_| hard_pair(&mut random, function.math, function.ty)).collect();
        for (side, letter) in ["x", "y"].into_iter().enumerate() {
            let bits = pairs.iter().map(|pair| pair[side].to_string()).collect::<Vec<_>>().join(", ");
            writeln!(items, "const @{name}.{letter}: [{int}; {COUNT}] = [{bits}]").unwrap();
        }
        let apply = |shape: &str| {
            format!(
                "%p: ptr = offset @{name}.x, {shape}, %i  %x: {shape} = load %p
                %q: ptr = offset @{name}.y, {shape}, %i  %y: {shape} = load %q
                %r: {shape} = {call}  %at: ptr = offset %to, {shape}, %i  store %at, %r"
            )
        };
        for (suffix, shape, count) in
            [("scalars", ty.into(), COUNT), ("vectors", format!("vec<{ty}, {LANES}>"), COUNT / LANES)]
        {
            writeln!(
                items,
                "fn @{name}.{suffix}(%to: ptr) noinline {{ entry: jump each(0)
                each(%i: i64): {}  %next: i64 = add %i, 1  %more: bool = ult %next, {count}  br %more, each(%next), done
                done: ret }}",
                apply(&shape)
            )
            .unwrap();
        }
        writeln!(items, "kernel fn @{name}.kernel(%to: ptr) {{ entry: %i: i64 = thread_id x  {}  ret }}", apply(ty))
            .unwrap();
        writeln!(
            main,
            "call @{name}.scalars(@results)  %{name}.1: i64 = call @hash<{ty}, {int}>()
            call @{name}.vectors(@results)  %{name}.2: i64 = call @hash<{ty}, {int}>()
            launch @{name}.kernel(%buffer) grid 1 block {COUNT}
            to_host @results, %buffer, {bytes}  %{name}.3: i64 = call @hash<{ty}, {int}>()
            print \"{name}\", %{name}.1, %{name}.2, %{name}.3"
        )
        .unwrap();
    }
    format!(
        "{items}
        export global @results: [i64; {COUNT}]
        // A NaN's bits are unspecified.
        fn @hash<F: float, I: int>() -> i64 noinline {{
        entry:
          jump each(0, 0)
        each(%i: i64, %hash: I):
          %p: ptr = offset @results, F, %i  %x: F = load %p  %bits: I = bitcast %x
          %is_nan: bool = fne %x, %x  %word: I = select %is_nan, 1, %bits
          %scaled: I = mul %hash, 1000003  %high: I = lshr %scaled, 17  %mixed: I = xor %scaled, %high  %new: I = add %mixed, %word
          %next: i64 = add %i, 1  %more: bool = ult %next, {COUNT}
          br %more, each(%next, %new), done
        done:
          %slot: ptr = alloca i64  store %slot, 0  store %slot, %new  %wide: i64 = load %slot
          ret %wide
        }}
        fn @main() {{
        entry:
          %buffer: ptr = device_alloc {}
          {main}
          device_free %buffer
          ret
        }}",
        COUNT * 8
    )
}
