//! NVVM's intrinsics. An approximation becomes the exact operation, and nothing flushes subnormal numbers to zero.

use super::Translator;
use crate::library;
use crate::refusal::Imported;
use irc_ir::{Atomic, AtomicKind, Axis, Keyword, Math, Op, Ordering, Scope, ThreadQuery, Type, Value};

/// The direction of a rounding mode as the library numbers it, unless it is to nearest.
fn direction(mode: &str) -> Option<i32> {
    [("rm", -1), ("rz", 0), ("rp", 1)].into_iter().find(|row| row.0 == mode).map(|row| row.1)
}

/// The instruction that does what an operation on floats does when it rounds to nearest.
fn float_operation(word: &str) -> Option<Math> {
    Some(match word {
        "add" => Math::Fadd,
        "sub" => Math::Fsub,
        "mul" => Math::Fmul,
        "div" => Math::Fdiv,
        "ex2" => Math::Exp2,
        "lg2" => Math::Log2,
        "trunc" => Math::Ftrunc,
        // NVVM's `round` takes halves to the even number.
        "round" => Math::Rint,
        "fma" | "sqrt" | "rsqrt" | "sin" | "cos" | "tanh" | "fabs" | "floor" | "ceil" | "fmin" | "fmax" => {
            Math::from_word(word)?
        }
        _ => return None,
    })
}

impl Translator<'_, '_> {
    /// Translates `@llvm.nvvm.NAME`, or PTX's instruction of that name. Gives `None` if it is not known.
    pub(super) fn nvvm(&mut self, name: &str, result: Type, args: &[Value]) -> Imported<Option<Value>> {
        let words = Vec::from_iter(name.split('.').filter(|&word| word != "ftz"));
        let own = ["nvvm", "ptx"].map(|family| format!("{family}.{}", words.join(".")));
        if let Some(own) = own.iter().find(|own| library::find(own).is_some()) {
            return self.call_library(own, args).map(Some);
        }
        let types = Vec::from_iter(args.iter().map(|&arg| self.body.ty(arg)));
        Ok(Some(match (&words[..], args) {
            (&["read", "ptx", "sreg", register, axis], []) if let Some(axis) = Axis::from_word(axis) => {
                let query = match register {
                    "tid" => ThreadQuery::ThreadId,
                    "ctaid" => ThreadQuery::BlockId,
                    "ntid" => ThreadQuery::BlockDim,
                    "nctaid" => ThreadQuery::GridDim,
                    _ => return Ok(None),
                };
                let wide = self.plain(Op::Thread(query, axis), Type::I64, &[]);
                self.convert(Math::Trunc, wide, Type::I32)
            }
            (&["shfl", "sync", mode, "i32" | "f32"], &[_, value, operand, control])
                if let Some(mode) = ["idx", "up", "down", "bfly"].iter().position(|&known| known == mode) =>
            {
                let (mode, bits) = (self.body.constant(Type::I32, mode as u64), self.recast(value, Type::I32));
                let shuffled = self.call_library("cuda.shuffle", &[mode, bits, operand, control])?;
                self.recast(shuffled, result)
            }
            (&["atomic", operation, "gen", _, scope, ..], [_, .., _]) => {
                let kind = match operation {
                    "exch" => Some(AtomicKind::Exchange),
                    "add" | "and" | "or" | "xor" | "cas" => AtomicKind::from_word(&format!("atomic_{operation}")),
                    _ => None,
                };
                let (Some(kind), scope) = (kind, if scope == "cta" { Scope::Block } else { Scope::System }) else {
                    return Ok(None);
                };
                self.plain(Op::Atomic(Atomic { kind, ordering: Ordering::Relaxed, scope }), result, args)
            }
            (&["mulhi", kind], &[a, b]) if types == [result; 2] => {
                self.math(if kind.starts_with('u') { Math::UmulHigh } else { Math::SmulHigh }, [a, b])
            }
            (&[conversion, mode], &[value]) if let Some((from, to)) = conversion.split_once('2') => {
                return Ok(self.rounded_conversion([from, to], mode, value, result));
            }
            _ if !result.is_float() || types.iter().any(|&ty| ty != result) => return Ok(None),
            (&[operation, mode, _], _) if let Some(direction) = direction(mode) => {
                return self.directed(operation, direction, result, args);
            }
            (["rcp", ..], &[value]) => {
                let one = self.body.constant(result, result.float_bits(1.0));
                self.math(Math::Fdiv, [one, value])
            }
            ([word, ..], _) if let Some(math) = float_operation(word).filter(|math| math.arity() == args.len()) => {
                self.plain(Op::Math(math), result, args)
            }
            _ => return Ok(None),
        }))
    }

    fn recast(&mut self, value: Value, ty: Type) -> Value {
        if self.body.ty(value) == ty { value } else { self.convert(Math::Bitcast, value, ty) }
    }

    fn rounded_conversion(&mut self, [from, to]: [&str; 2], mode: &str, value: Value, result: Type) -> Option<Value> {
        let (is_from_float, is_to_float) = (self.body.ty(value).is_float(), result.is_float());
        let math = match (is_from_float, is_to_float, mode) {
            (true, true, "rn") => Math::Fptrunc,
            (false, true, "rn") if from.starts_with('u') => Math::Uitofp,
            (false, true, "rn") => Math::Sitofp,
            (true, false, _) if matches!(to, "ui" | "ull") => Math::Fptoui,
            (true, false, _) if matches!(to, "i" | "ll") => Math::Fptosi,
            _ => return None,
        };
        let whole = match mode {
            _ if is_to_float || mode == "rz" => value,
            "rn" => self.math(Math::Rint, [value]),
            "rm" => self.math(Math::Floor, [value]),
            "rp" => self.math(Math::Ceil, [value]),
            _ => return None,
        };
        Some(self.convert(math, whole, result))
    }

    fn directed(&mut self, operation: &str, direction: i32, ty: Type, args: &[Value]) -> Imported<Option<Value>> {
        let direction = self.body.constant(Type::I32, u64::from(direction.cast_unsigned()));
        let [one, zero] = [1.0, -0.0].map(|number| self.body.constant(ty, ty.float_bits(number)));
        let (helper, operands) = match (operation, ty, args) {
            ("fma", Type::F32, &[a, b, c]) => ("cuda.directed_fma", vec![a, b, c, direction]),
            ("add", Type::F32, &[a, b]) => ("cuda.directed_fma", vec![a, one, b, direction]),
            ("mul", Type::F32, &[a, b]) => ("cuda.directed_fma", vec![a, b, zero, direction]),
            ("add", Type::F64, &[a, b]) => ("cuda.directed_add", vec![a, b, direction]),
            _ => return Ok(None),
        };
        self.call_library(helper, &operands).map(Some)
    }
}
