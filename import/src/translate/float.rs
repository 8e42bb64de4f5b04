//! What floats need beyond irc's own instructions.

use super::integer::is_signed;
use super::vector::Width;
use super::{Translator, Typed};
use crate::read::{Kind, Token, Ty, container};
use crate::refusal::{Imported, malformed};
use irc_ir::{Flags, Keyword, Math, Op, Side, Type, Value};

/// The letters by which the compiler's run-time library names a float type.
fn mode(float: Type) -> &'static str {
    if float == Type::F32 { "sf" } else { "df" }
}

impl Translator<'_, '_> {
    pub(super) fn fcmp(&mut self) -> Imported<Typed> {
        let (predicate, pair) = (self.reader.cursor.take(Kind::Word, "a float comparison")?, self.operand_pair()?);
        let Ty::Float(_) = self.reader.lane(pair[0].ty) else { return self.wrong_operands("fcmp") };
        self.lanewise(&pair, Ty::BOOL, Width::Any, |this, it| this.compare_floats(predicate, it[0].value, it[1].value))
    }

    fn compare_floats(&mut self, predicate: Token, a: Value, b: Value) -> Imported<Value> {
        let holds = match predicate.text {
            "false" | "true" => {
                return Ok(self.constant(self.body.ty(a).with_lane(Type::BOOL), (predicate.text == "true").into()));
            }
            "une" => return Ok(self.math(Math::Fne, [a, b])),
            "oeq" => self.math(Math::Feq, [a, b]),
            "olt" | "uge" => self.math(Math::Flt, [a, b]),
            "ole" | "ugt" => self.math(Math::Fle, [a, b]),
            "ogt" | "ule" => self.math(Math::Fgt, [a, b]),
            "oge" | "ult" => self.math(Math::Fge, [a, b]),
            "one" | "ueq" => {
                let orders = [Math::Flt, Math::Fgt].map(|order| self.math(order, [a, b]));
                self.math(Math::Or, orders)
            }
            "ord" | "uno" => {
                let are_numbers = [a, b].map(|value| self.math(Math::Feq, [value, value]));
                self.math(Math::And, are_numbers)
            }
            word => return malformed(predicate.at, format!("`{word}` is no float comparison")),
        };
        // Each unordered predicate is the negation of the ordered one that it is listed with.
        Ok(if predicate.text.starts_with('u') { self.not(holds) } else { holds })
    }

    pub(super) fn integer_to_float(&mut self, math: Math, value: Value, bits: u32, float: Type) -> Imported<Value> {
        if bits <= 64 {
            let value = self.extended(value, bits, is_signed(math));
            return Ok(self.convert(math, value, float));
        }
        let value = self.resize(value, bits, 128, is_signed(math));
        let routine = if is_signed(math) { "__floatti" } else { "__floatunti" };
        self.call_routine(&format!("{routine}{}", mode(float)), float, &[value])
    }

    pub(super) fn float_to_integer(&mut self, math: Math, value: Value, bits: u32) -> Imported<Value> {
        if bits <= 64 {
            let flags = if container(bits).bits() == bits { Flags::UNCHECKED } else { Flags::empty() };
            let integer = self.emit(Op::Math(math), flags, container(bits), &[value]);
            return Ok(self.clear_excess(integer, bits));
        }
        let (routine, wide) = (if is_signed(math) { "__fix" } else { "__fixuns" }, self.reader.held(Ty::Int(128)));
        let integer = self.call_routine(&format!("{routine}{}ti", mode(self.body.ty(value))), wide, &[value])?;
        Ok(self.resize(integer, 128, bits, false))
    }

    /// Calls the function of C's mathematical library whose version for `double` has this name. A device has irc's own instead.
    pub(super) fn call_libm(&mut self, name: &str, float: Type, args: &[Value]) -> Imported<Value> {
        let word = match name {
            "trunc" => "ftrunc",
            "roundeven" | "nearbyint" => "rint",
            name => name,
        };
        if let Some(math) = Math::from_word(word).filter(|_| self.reader.file.side == Side::Device) {
            return Ok(self.plain(Op::Math(math), float, args));
        }
        self.call_routine(&format!("{name}{}", if float == Type::F32 { "f" } else { "" }), float, args)
    }

    fn bits_of(&mut self, value: Value) -> Value {
        self.convert(Math::Bitcast, value, container(self.body.ty(value).bits()))
    }

    pub(super) fn copy_sign(&mut self, magnitude: Value, sign: Value) -> Value {
        let float = self.body.ty(magnitude);
        let parts = [(magnitude, !float.sign_bit()), (sign, float.sign_bit())].map(|(value, mask)| {
            let bits = self.bits_of(value);
            self.math_with(Math::And, bits, mask)
        });
        let bits = self.math(Math::Or, parts);
        self.convert(Math::Bitcast, bits, float)
    }

    /// `llvm.is.fpclass`. Each class is a range of bit patterns.
    pub(super) fn is_in_classes(&mut self, value: Value, classes: u64) -> Value {
        let float = self.body.ty(value);
        let (sign, infinity) = (float.sign_bit(), float.float_bits(f64::INFINITY));
        let least_normal = 1 << infinity.trailing_zeros();
        let quiet = infinity | least_normal >> 1;
        // The first pattern of each class and the one after its last, with its bit in `classes` for + and for -.
        let ranges = [
            (0, 1, [6, 5]),
            (1, least_normal, [7, 4]),
            (least_normal, infinity, [8, 3]),
            (infinity, infinity + 1, [9, 2]),
            (infinity + 1, quiet, [0, 0]),
            (quiet, sign, [1, 1]),
        ];
        let bits = self.bits_of(value);
        let magnitude = self.math_with(Math::And, bits, !sign);
        let mut found = None;
        for (first, end, positions) in ranges {
            let (subject, start) = match positions.map(|position| classes >> position & 1 != 0) {
                [false, false] => continue,
                [true, true] => (magnitude, first),
                [true, false] => (bits, first),
                [false, true] => (bits, first | sign),
            };
            let distance = self.math_with(Math::Sub, subject, start);
            let inside = self.math_with(Math::Ult, distance, end - first);
            found = Some(found.map_or(inside, |found| self.math(Math::Or, [found, inside])));
        }
        found.unwrap_or_else(|| self.body.constant(Type::BOOL, 0))
    }
}
