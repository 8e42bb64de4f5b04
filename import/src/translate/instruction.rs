//! Picks the translation of each instruction, and has those that compute a scalar.

use super::{Translator, Typed};
use crate::read::{Kind, Ty};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Exit, Flags, Loc, Math, Op, Shape, Type, Value};

impl Translator<'_, '_> {
    /// Translates the instruction at the cursor, and returns its result.
    pub(super) fn instruction(&mut self) -> Imported<Option<Typed>> {
        let opcode = self.reader.cursor.take(Kind::Word, "an instruction")?;
        let is_atomic = matches!(opcode.text, "load" | "store") && self.reader.cursor.eat_word("atomic");
        let flags = self.reader.flags();
        let exit = match opcode.text {
            "ret" => self.ret()?,
            "br" => self.branch()?,
            "switch" => self.switch()?,
            "unreachable" => Exit::unreachable(Loc::NONE),
            "store" if is_atomic => return self.atomic_store().map(|()| None),
            "store" => return self.store(flags).map(|()| None),
            "load" if is_atomic => return self.atomic_load().map(Some),
            "call" => return self.call(),
            "tail" | "notail" => return self.reader.cursor.expect_word("call").and_then(|()| self.call()),
            word => return self.computation(word, flags, opcode.at).map(Some),
        };
        self.end_block(exit);
        Ok(None)
    }

    fn computation(&mut self, word: &str, flags: Flags, at: usize) -> Imported<Typed> {
        match word {
            "load" => self.load(flags),
            "alloca" => self.alloca(),
            "getelementptr" => {
                let gep = self.reader.gep()?;
                Ok(Typed { ty: Ty::Ptr, value: self.element_address(&gep, flags)? })
            }
            "add" | "sub" | "mul" | "sdiv" | "udiv" | "srem" | "urem" | "shl" | "lshr" | "ashr" | "and" | "or"
            | "xor" | "fadd" | "fsub" | "fmul" | "fdiv"
                if let Some(math) = Math::from_word(word) =>
            {
                let (ty, a, b) = self.operand_pair()?;
                Ok(Typed { ty, value: self.arithmetic(math, flags, ty, a, b)? })
            }
            _ if let Some(math) = Math::from_word(word).filter(|math| math.shape() == Shape::Cast) => {
                let from = self.typed_operand()?;
                self.reader.cursor.expect_word("to")?;
                let ty = self.reader.ty()?;
                Ok(Typed { ty, value: self.cast(math, from, ty)? })
            }
            "fneg" => match self.typed_operand()? {
                Typed { ty: ty @ Ty::Float(_), value } => Ok(Typed { ty, value: self.math(Math::Fneg, [value]) }),
                _ => self.wrong_operands(word),
            },
            "frem" => match self.operand_pair()? {
                (ty @ Ty::Float(float), a, b) => Ok(Typed { ty, value: self.call_libm("fmod", float, &[a, b])? }),
                _ => self.wrong_operands(word),
            },
            "icmp" => Ok(Typed { ty: Ty::BOOL, value: self.icmp()? }),
            "fcmp" => Ok(Typed { ty: Ty::BOOL, value: self.fcmp()? }),
            "select" => self.select(),
            "freeze" => self.typed_operand().inspect(|operand| self.tolerate_poison(operand.value)),
            "phi" => self.phi(),
            "extractvalue" => self.extract_value(),
            "insertvalue" => self.insert_value(),
            "atomicrmw" => self.atomic_update(),
            "cmpxchg" => self.compare_exchange(),
            "indirectbr" => unsupported(at, "a computed `goto` (`indirectbr`)"),
            "callbr" => unsupported(at, "inline assembly (`asm goto`)"),
            "musttail" => unsupported(at, "a guaranteed tail call (`musttail`)"),
            _ => unsupported(at, format_args!("the instruction `{word}`")),
        }
    }

    pub(super) fn wrong_operands<T>(&self, word: &str) -> Imported<T> {
        unsupported(self.at, format_args!("`{word}` on operands of this type"))
    }

    pub(super) fn operand_pair(&mut self) -> Imported<(Ty, Value, Value)> {
        let Typed { ty, value } = self.typed_operand()?;
        self.reader.cursor.expect(b',')?;
        Ok((ty, value, self.operand(ty)?))
    }

    pub(super) fn arithmetic(&mut self, math: Math, flags: Flags, ty: Ty, a: Value, b: Value) -> Imported<Value> {
        match (ty, math.shape()) {
            (Ty::Float(_), Shape::Float(_)) => Ok(self.math(math, [a, b])),
            (Ty::Int(bits), Shape::Int(_) | Shape::Bitwise) => self.integer(math, flags | Flags::UNCHECKED, bits, a, b),
            _ => self.wrong_operands(math.word()),
        }
    }

    fn icmp(&mut self) -> Imported<Value> {
        let predicate = self.reader.cursor.word().and_then(Math::from_word);
        let Some(math) = predicate.filter(|math| math.negated().is_some()) else {
            return self.reader.cursor.expected("an integer comparison");
        };
        self.reader.cursor.advance();
        match self.operand_pair()? {
            (Ty::Int(bits), a, b) => Ok(self.compare(math, bits, a, b)),
            (Ty::Ptr, a, b) if math.shape() == Shape::Equality => Ok(self.math(math, [a, b])),
            (Ty::Ptr, a, b) => {
                let addresses = [a, b].map(|pointer| self.convert(Math::Ptrtoint, pointer, Type::I64));
                Ok(self.math(math, addresses))
            }
            _ => self.wrong_operands("icmp"),
        }
    }

    pub(super) fn cast(&mut self, math: Math, from: Typed, to: Ty) -> Imported<Value> {
        let value = from.value;
        Ok(match (math, from.ty, to) {
            (Math::Zext | Math::Sext | Math::Trunc, Ty::Int(from), Ty::Int(to)) => {
                self.resize(value, from, to, math == Math::Sext)
            }
            (Math::Ptrtoint, Ty::Ptr, Ty::Int(bits)) => {
                let address = self.convert(math, value, Type::I64);
                self.resize(address, 64, bits, false)
            }
            (Math::Inttoptr, Ty::Int(bits), Ty::Ptr) => {
                let address = self.resize(value, bits, 64, false);
                self.convert(math, address, Type::PTR)
            }
            (Math::Sitofp | Math::Uitofp, Ty::Int(bits @ ..=128), Ty::Float(float)) => {
                self.integer_to_float(math, value, bits, float)?
            }
            (Math::Fptosi | Math::Fptoui, Ty::Float(_), Ty::Int(bits @ ..=128)) => {
                self.float_to_integer(math, value, bits)?
            }
            (Math::Bitcast, from, _) if from == to => value,
            (Math::Fpext | Math::Fptrunc, Ty::Float(_), Ty::Float(_))
            | (Math::Bitcast, Ty::Float(_), Ty::Int(32 | 64))
            | (Math::Bitcast, Ty::Int(32 | 64), Ty::Float(_)) => {
                let held = self.reader.held(to);
                self.convert(math, value, held)
            }
            _ => return self.wrong_operands(math.word()),
        })
    }

    fn select(&mut self) -> Imported<Typed> {
        let condition = self.operand_of(Ty::BOOL)?;
        let (on_true, on_false) = (self.next_operand()?, self.next_operand()?);
        if on_true.ty != on_false.ty {
            return malformed(self.at, "the arms of this `select` differ in type");
        }
        self.tolerate_poison(on_true.value);
        self.tolerate_poison(on_false.value);
        Ok(Typed { ty: on_true.ty, value: self.math(Math::Select, [condition, on_true.value, on_false.value]) })
    }

    /// Takes the flags off the computation of a value that LLVM allows to be poison.
    ///
    /// In irc a broken flag is undefined at once, and clang's `ffs` counts the zeros of 0 and then selects the other arm.
    fn tolerate_poison(&mut self, value: Value) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            let inst = &mut self.body[value];
            if inst.op.is_pure() && inst.op != Op::Math(Math::Select) && self.tolerant.insert(value) {
                inst.flags -= Flags::ASSUMPTIONS;
                pending.extend_from_slice(&inst.args);
            }
        }
    }
}
