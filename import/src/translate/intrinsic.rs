//! LLVM's intrinsic functions.

use super::integer::is_native;
use super::vector::Width;
use super::{Translator, Typed};
use crate::read::Ty;
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Flags, Keyword, Math, Op, Side, Type, Value};

/// The size of a `va_list` on x86-64.
const VA_LIST_SIZE: u64 = 24;

/// An intrinsic's name without the types at its end: `memcpy` for `memcpy.p0.p0.i64`.
fn stem(mut name: &str) -> &str {
    let is_type = |part: &str| matches!(part.as_bytes(), [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..]);
    while let Some((rest, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = rest;
    }
    name
}

/// The function of C's mathematical library that does what an intrinsic does, and its number of operands.
fn libm_function(stem: &str) -> Option<(&str, usize)> {
    Some(match stem {
        "trunc" | "round" | "roundeven" | "rint" | "nearbyint" | "exp" | "exp2" | "exp10" | "log" | "log2"
        | "log10" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" => (stem, 1),
        "pow" | "atan2" => (stem, 2),
        "minnum" => ("fmin", 2),
        "maxnum" => ("fmax", 2),
        _ => return None,
    })
}

impl Translator<'_, '_> {
    /// Translates a call of `@llvm.NAME`, from its arguments on.
    pub(super) fn intrinsic(&mut self, name: &str, result: Ty, at: usize) -> Imported<Option<Typed>> {
        let stem = stem(name);
        let is_hint = matches!(stem, "assume" | "prefetch" | "lifetime.start" | "lifetime.end" | "va_end");
        if is_hint || stem.starts_with("dbg.") {
            self.reader.cursor.skip_line();
            return Ok(None);
        }
        let mut args = Vec::new();
        for (operand, _) in self.reader.arguments()? {
            args.push(Typed { ty: operand.ty, value: self.value(&operand)? });
        }
        self.reader.attributes()?;
        if let Some(own) = name.strip_prefix("nvvm.").filter(|_| self.reader.file.side == Side::Device) {
            let (held, values) = (self.reader.held(result), Vec::from_iter(args.iter().map(|arg| arg.value)));
            return match self.nvvm(own, held, &values)?.filter(|&value| self.body.ty(value) == held) {
                Some(value) => Ok((result != Ty::Void).then_some(Typed { ty: result, value })),
                None => unsupported(at, format_args!("the intrinsic `@llvm.{name}`")),
            };
        }
        let value = match (result, args.first().map(|first| first.ty)) {
            (Ty::Void, _) if self.action(stem, &args)? => return Ok(None),
            (Ty::Void, _) => None,
            (_, Some(first)) if self.reader.as_vector(first).is_some() => {
                self.vector_intrinsic(name, result, &args, at)?
            }
            (_, Some(Ty::Float(float))) => self.float_intrinsic(stem, float, &args)?,
            (_, Some(Ty::Int(bits))) => self.integer_intrinsic(stem, bits, &args)?,
            _ => self.pointer_intrinsic(stem, &args),
        };
        match value {
            Some(value) if self.body.ty(value) == self.reader.held(result) => Ok(Some(Typed { ty: result, value })),
            Some(_) => malformed(at, format!("`@llvm.{name}` has another result type")),
            None => unsupported(at, format_args!("the intrinsic `@llvm.{name}`")),
        }
    }

    /// Translates an intrinsic that has no result, and returns whether it is known.
    fn action(&mut self, stem: &str, args: &[Typed]) -> Imported<bool> {
        match (stem.trim_end_matches(".inline"), args) {
            (word @ ("memcpy" | "memmove" | "memset"), &[to, from, Typed { ty: Ty::Int(bits), value }, volatile]) => {
                let op = match word {
                    "memcpy" => Op::Memcpy,
                    "memmove" => Op::Memmove,
                    _ => Op::Memset,
                };
                let flags = if self.is_set(volatile) { Flags::VOLATILE } else { Flags::empty() };
                let bytes = self.resize(value, bits, 64, false);
                self.emit(op, flags, Type::VOID, &[to.value, from.value, bytes])
            }
            ("va_start", [list]) => self.plain(Op::VaStart, Type::VOID, &[list.value]),
            ("va_copy", [to, from]) => {
                let bytes = self.body.constant(Type::I64, VA_LIST_SIZE);
                self.plain(Op::Memcpy, Type::VOID, &[to.value, from.value, bytes])
            }
            ("stackrestore", [kept]) => {
                let args = [self.allocations(), kept.value];
                self.call_library("c.release", &args)?
            }
            ("trap", _) if self.reader.file.side == Side::Device => self.call_library("nvvm.trap", &[])?,
            ("trap" | "ubsantrap", _) => self.call_routine("abort", Type::VOID, &[])?,
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// A reduction, or one of the intrinsics on scalars for each lane.
    fn vector_intrinsic(&mut self, name: &str, result: Ty, args: &[Typed], at: usize) -> Imported<Option<Value>> {
        let (stem, lane) = (stem(name), self.reader.lane(result));
        if let Some(operation) = stem.strip_prefix("vector.reduce.") {
            return Ok(Math::from_word(operation).and_then(|math| self.reduce(math, args[0])));
        }
        let is_direct = ["fabs", "sqrt", "floor", "ceil", "fma", "fmuladd", "ctpop", "smin", "smax", "umin", "umax"];
        let width = if is_direct.contains(&stem) { Width::Any } else { Width::Scalar };
        let vector = self.lanewise(args, lane, width, |this, args| {
            let value = match args[0].ty {
                Ty::Float(float) => this.float_intrinsic(stem, float, args)?,
                Ty::Int(bits) => this.integer_intrinsic(stem, bits, args)?,
                _ => None,
            };
            value.map_or_else(|| unsupported(at, format_args!("the intrinsic `@llvm.{name}`")), Ok)
        })?;
        Ok(Some(vector.value))
    }

    fn is_set(&self, flag: Typed) -> bool {
        self.body.as_bits(flag.value) != Some(0)
    }

    fn pointer_intrinsic(&mut self, stem: &str, args: &[Typed]) -> Option<Value> {
        Some(match (stem, args) {
            // An offset keeps what the pointer was derived from, which `inttoptr` would lose.
            ("ptrmask", &[pointer, Typed { ty: Ty::Int(64), value: mask }]) => {
                let address = self.convert(Math::Ptrtoint, pointer.value, Type::I64);
                let masked = self.math(Math::And, [address, mask]);
                let distance = self.math(Math::Sub, [masked, address]);
                self.plain(Op::Offset(Type::I8), Type::PTR, &[pointer.value, distance])
            }
            ("threadlocal.address", [variable]) => variable.value,
            ("stacksave", []) => {
                let slot = self.allocations();
                self.plain(Op::Load, Type::PTR, &[slot])
            }
            ("objectsize", &[_, least, _, _]) => {
                self.body.constant(Type::I64, if self.is_set(least) { 0 } else { u64::MAX })
            }
            ("is.constant", [_]) => self.body.constant(Type::BOOL, 0),
            _ => return None,
        })
    }

    fn float_intrinsic(&mut self, stem: &str, float: Type, args: &[Typed]) -> Imported<Option<Value>> {
        let values: Vec<Value> = args.iter().map(|arg| arg.value).collect();
        let are_alike = args.iter().all(|arg| arg.ty == Ty::Float(float));
        Ok(Some(match (stem, values.as_slice()) {
            ("is.fpclass", &[value, classes]) if let Some(classes) = self.body.as_bits(classes) => {
                self.is_in_classes(value, classes)
            }
            _ if !are_alike => return Ok(None),
            ("is.constant", [_]) => self.body.constant(Type::BOOL, 0),
            ("fabs" | "sqrt" | "floor" | "ceil", &[value]) if let Some(math) = Math::from_word(stem) => {
                self.math(math, [value])
            }
            ("fma", &[a, b, c]) => self.math(Math::Fma, [a, b, c]),
            ("fmuladd", &[a, b, c]) => {
                let product = self.math(Math::Fmul, [a, b]);
                self.math(Math::Fadd, [product, c])
            }
            ("copysign", &[magnitude, sign]) => self.copy_sign(magnitude, sign),
            _ => match libm_function(stem) {
                Some((name, arity)) if arity == values.len() => self.call_libm(name, float, &values)?,
                _ => return Ok(None),
            },
        }))
    }

    fn integer_intrinsic(&mut self, stem: &str, bits: u32, args: &[Typed]) -> Imported<Option<Value>> {
        let values: Vec<Value> = args.iter().map(|arg| arg.value).collect();
        let are_alike = args.iter().all(|arg| arg.ty == Ty::Int(bits));
        Ok(Some(match (stem, values.as_slice()) {
            ("expect" | "expect.with.probability", &[value, ..]) => value,
            ("is.constant", [_]) => self.body.constant(Type::BOOL, 0),
            ("abs", &[value, _]) => {
                let zero = self.zero(Ty::Int(bits));
                let flags = if self.is_set(args[1]) { Flags::NSW } else { Flags::empty() };
                let negated = self.integer(Math::Sub, flags, bits, zero, value)?;
                let is_negative = self.compare(Math::Slt, bits, value, zero);
                self.math(Math::Select, [is_negative, negated, value])
            }
            ("ctlz" | "cttz", &[value, _]) if is_native(bits) => {
                let math = if stem == "ctlz" { Math::Clz } else { Math::Ctz };
                let flags = if self.is_set(args[1]) { Flags::UNCHECKED } else { Flags::empty() };
                self.emit(Op::Math(math), flags, self.body.ty(value), &[value])
            }
            _ if !are_alike => return Ok(None),
            (_, &[a, b]) if let Some(operation) = stem.strip_suffix(".with.overflow") => {
                return self.with_overflow(operation, bits, a, b);
            }
            _ if !is_native(bits) => return Ok(None),
            ("ctpop", &[value]) => self.math(Math::Popcnt, [value]),
            ("bswap", &[value]) => self.math(Math::Bswap, [value]),
            ("bitreverse", &[value]) => self.reverse_bits(value),
            ("smin" | "smax" | "umin" | "umax", &[a, b]) if let Some(math) = Math::from_word(stem) => {
                self.math(math, [a, b])
            }
            ("fshl", &[high, low, count]) => self.funnel_shift([Math::Shl, Math::Lshr], high, low, count),
            ("fshr", &[high, low, count]) => self.funnel_shift([Math::Lshr, Math::Shl], low, high, count),
            _ => return Ok(None),
        }))
    }

    /// Reverses the bytes, and then swaps the halves of each byte, nibble and pair.
    fn reverse_bits(&mut self, value: Value) -> Value {
        let ty = self.body.ty(value);
        let start = if ty == Type::I8 { value } else { self.math(Math::Bswap, [value]) };
        [(4, 0x0f), (2, 0x33), (1, 0x55)].into_iter().fold(start, |value, (count, byte)| {
            let mask = u64::from_le_bytes([byte; 8]) & ty.mask();
            let (low, high) = (self.math_with(Math::And, value, mask), self.math_with(Math::Lshr, value, count));
            let halves = [self.math_with(Math::Shl, low, count), self.math_with(Math::And, high, mask)];
            self.math(Math::Or, halves)
        })
    }

    /// Shifts `kept` one way, and fills the vacated bits from `feed`.
    fn funnel_shift(&mut self, [away, back]: [Math; 2], kept: Value, feed: Value, count: Value) -> Value {
        let shifted = self.math(away, [kept, count]);
        let filling = if kept == feed {
            // This is the form in which LLVM finds a rotation again.
            let zero = self.body.constant(self.body.ty(count), 0);
            let negated = self.math(Math::Sub, [zero, count]);
            self.math(back, [feed, negated])
        } else {
            self.shift_by_complement(back, feed, count)
        };
        self.math(Math::Or, [shifted, filling])
    }

    fn with_overflow(&mut self, operation: &str, bits: u32, a: Value, b: Value) -> Imported<Option<Value>> {
        let signed = operation.starts_with('s');
        let math = match operation {
            "sadd" | "uadd" => Math::Add,
            "ssub" | "usub" => Math::Sub,
            "smul" | "umul" => Math::Mul,
            _ => return Ok(None),
        };
        let value = self.wrapping(math, bits, a, b)?;
        let overflows = match math {
            Math::Mul => {
                let [a, b, wrapped] = [a, b, value].map(|value| self.resize(value, bits, 2 * bits, signed));
                let exact = self.wrapping(math, 2 * bits, a, b)?;
                self.compare(Math::Ne, 2 * bits, exact, wrapped)
            }
            _ if signed => {
                let zero = self.zero(Ty::Int(bits));
                let should_fall = self.compare(if math == Math::Add { Math::Slt } else { Math::Sgt }, bits, b, zero);
                let fell = self.compare(Math::Slt, bits, value, a);
                self.math(Math::Ne, [should_fall, fell])
            }
            Math::Add => self.compare(Math::Ult, bits, value, a),
            _ => self.compare(Math::Ult, bits, a, b),
        };
        Ok(Some(self.flagged(Typed { ty: Ty::Int(bits), value }, overflows)?.value))
    }
}
