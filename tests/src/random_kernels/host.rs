//! The host's half: `@main` fills the buffers, launches the kernel and prints checksums.

use super::builder::{Function, Generator};
use super::memory::Buffer;
use super::plan::Feature;
use super::types::{I32, I64, Type, Value, list};

/// Each iteration needs the one before, so that LLVM spends no time on vectorizing these loops.
const ROUTINES: &str = "\
fn @fill(%buffer: ptr, %words: i64, %seed: i64, %keep: i64, %set: i64) noinline {
entry:
  jump next(0, %seed)
next(%i: i64, %state: i64):
  %product: i64 = mul %state, 6364136223846793005
  %high: i64 = lshr %product, 29
  %random: i64 = xor %product, %high
  %kept: i64 = and %random, %keep
  %word: i64 = or %kept, %set
  %address: ptr = offset @staging, i64, %i
  store %address, %word
  %j: i64 = add %i, 1
  %more: bool = ult %j, %words
  br %more, next(%j, %random), done
done:
  %bytes: i64 = mul %words, 8
  to_device %buffer, @staging, %bytes
  ret
}
fn @checksum(%name: ptr, %buffer: ptr, %words: i64) noinline {
entry:
  %bytes: i64 = mul %words, 8
  to_host @staging, %buffer, %bytes
  jump next(0, 0)
next(%i: i64, %hash: i64):
  %address: ptr = offset @staging, i64, %i
  %word: i64 = load %address
  %mixed: i64 = add %hash, %word
  %product: i64 = mul %mixed, 6364136223846793005
  %high: i64 = lshr %product, 29
  %new: i64 = xor %product, %high
  %j: i64 = add %i, 1
  %more: bool = ult %j, %words
  br %more, next(%j, %new), done
done:
  print %name, %new
  ret
}";

impl Generator {
    pub fn main(&mut self) {
        self.function = Function::new(false, Value::literal(I32, 0));
        let words = Buffer::ALL.map(|buffer| self.create_buffer(buffer));
        self.launch();
        self.block("finished", &[]);
        for (buffer, words) in Buffer::ALL.into_iter().zip(words) {
            if buffer.is_printed() && words > 0 {
                self.line(format!("call @checksum(\"{}\", {}, {words})", &buffer.name()[1..], buffer.name()));
            }
        }
        self.line("ret".into());
        self.item(format!("fn @main() {{\n{}}}", self.function.text));
        self.item(format!("global @staging: [i64; {}]\n{ROUTINES}", words.into_iter().fold(1, i64::max)));
    }

    /// Returns its size in words of 64 bits.
    fn create_buffer(&mut self, buffer: Buffer) -> i64 {
        let (name, element) = (buffer.name(), buffer.element(&self.plan));
        let words = (self.lengths[buffer as usize] * i64::from(element.bits()) + 63) / 64;
        if words == 0 {
            self.line(format!("{name}: ptr = const null"));
            return 0;
        }
        // Random bits are masked so that floats lie between 2 and 512 in magnitude, where sums lose neither operand.
        let (keep, set): (u64, u64) = match (buffer, element) {
            (Buffer::Equal, _) => (0, self.rng.u64(1..=4) * 0x1_0000_0001),
            (Buffer::Counters, Type::Float(_)) => (0, 0),
            (Buffer::Output, Type::Bool) => (0x0101_0101_0101_0101, 0),
            (_, Type::Bool) => (self.choose(&[1, 2]) * 0x0101_0101_0101_0101, 0),
            (_, Type::Float(16)) => (0x9fff_9fff_9fff_9fff, 0x4000_4000_4000_4000),
            (_, Type::Bfloat) => (0x83ff_83ff_83ff_83ff, 0x4000_4000_4000_4000),
            (_, Type::Float(32)) => (0x83ff_ffff_83ff_ffff, 0x4000_0000_4000_0000),
            (_, Type::Float(_)) => (0x807f_ffff_ffff_ffff, 0x4000_0000_0000_0000),
            _ => (u64::MAX, 0),
        };
        let seed = self.rng.i64(1..);
        self.line(format!("{name}: ptr = device_alloc {}", words * 8));
        self.line(format!("call @fill({name}, {words}, {seed}, {keep:#x}, {set:#x})"));
        words
    }

    /// Launches the kernel, and goes on to `finished` unless it throws.
    fn launch(&mut self) {
        let mut arguments = Vec::from(Buffer::ALL.map(|buffer| buffer.name().to_owned()));
        arguments.push(Buffer::Output.name().into());
        if self.plan.has(Feature::Structs) {
            let [a, b, c] = self.plan.fields.map(|ty| {
                let number = self.rng.i64(-9..100);
                self.perhaps_opaque("global", Value::literal(ty, number))
            });
            arguments.push(self.apply(Type::Record, "make", &[&a, &b, &c]).text);
        }
        for (parameter, number) in std::mem::take(&mut self.arguments) {
            arguments.push(self.perhaps_opaque("global", Value::literal(parameter.ty, number)).text);
        }
        let [grid, block] = [self.plan.grid, self.plan.block].map(|sizes| self.sizes(sizes));
        let mut launch = format!("%ok: bool = launch @k({}) grid {grid} block {block}", list(arguments));
        if self.shared_bytes > 0 {
            launch += &format!(" shared {}", self.perhaps_opaque("global", Value::literal(I64, self.shared_bytes)));
        }
        if self.plan.has(Feature::Throws) && self.plan.has(Feature::State) {
            self.item("mutable struct State { code: i32 }".into());
            self.line("%state: State = new 0".into());
            self.line(format!("{launch} state %state"));
            self.line("%code: i32 = get %state, code".into());
            self.line("print %ok, %code".into());
        } else {
            self.line(launch);
            self.line("print %ok".into());
        }
        self.line("br %ok, finished, failed".into());
        self.block("failed", &[]);
        self.line("ret".into());
    }

    fn sizes(&mut self, sizes: [i64; 3]) -> String {
        if sizes[1..] == [1, 1] && self.chance(70) {
            return self.perhaps_opaque("global", Value::literal(I64, sizes[0])).text;
        }
        format!("({})", list(sizes.map(|size| self.perhaps_opaque("global", Value::literal(I64, size)))))
    }
}
