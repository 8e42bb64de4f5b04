//! Dispatches on each LLVM instruction, and translates those that compute a scalar.

use super::vector::Width;
use super::{Translator, Typed};
use crate::read::{Kind, Ty};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Exit, Flags, Keyword, Loc, Math, Op, Shape, Type, Value};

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
            "indirectbr" => self.indirect_branch()?,
            "unreachable" => Exit::unreachable(Loc::NONE),
            "store" if is_atomic => return self.atomic_store().map(|()| None),
            "store" => return self.store(flags).map(|()| None),
            "fence" => return self.fence().map(|()| None),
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
                let pair = self.operand_pair()?;
                self.binary(math, flags, pair)
            }
            _ if let Some(math) = Math::from_word(word).filter(|math| math.shape() == Shape::Cast) => {
                let from = self.typed_operand()?;
                self.reader.cursor.expect_word("to")?;
                let ty = self.reader.ty()?;
                Ok(Typed { ty, value: self.cast(math, from, ty)? })
            }
            "fneg" => {
                let operand = self.typed_operand()?;
                let lane @ Ty::Float(_) = self.reader.lane(operand.ty) else { return self.wrong_operands(word) };
                self.lanewise(&[operand], lane, Width::Any, |this, it| Ok(this.math(Math::Fneg, [it[0].value])))
            }
            "frem" => {
                let pair = self.operand_pair()?;
                let lane @ Ty::Float(float) = self.reader.lane(pair[0].ty) else { return self.wrong_operands(word) };
                self.lanewise(&pair, lane, Width::Scalar, |this, it| {
                    this.call_libm("fmod", float, &[it[0].value, it[1].value])
                })
            }
            "icmp" => self.icmp(),
            "fcmp" => self.fcmp(),
            "select" => self.select(),
            "freeze" => self.typed_operand().inspect(|operand| self.frozen.push(operand.value)),
            "extractelement" => self.extract_element(),
            "insertelement" => self.insert_element(),
            "shufflevector" => self.shuffle_vector(),
            "phi" => self.phi(),
            "extractvalue" => self.extract_value(),
            "insertvalue" => self.insert_value(),
            "atomicrmw" => self.atomic_update(),
            "cmpxchg" => self.compare_exchange(),
            "addrspacecast" => {
                let value = self.operand_of(Ty::Ptr)?;
                self.reader.cursor.expect_word("to")?;
                Ok(Typed { ty: self.reader.ty()?, value })
            }
            "callbr" => unsupported(at, "inline assembly (`asm goto`)"),
            "musttail" => unsupported(at, "a guaranteed tail call (`musttail`)"),
            _ => unsupported(at, format_args!("the instruction `{word}`")),
        }
    }

    pub(super) fn wrong_operands<T>(&self, word: &str) -> Imported<T> {
        unsupported(self.at, format_args!("`{word}` on operands of this type"))
    }

    pub(super) fn operand_pair(&mut self) -> Imported<[Typed; 2]> {
        let first = self.typed_operand()?;
        self.reader.cursor.expect(b',')?;
        Ok([first, Typed { ty: first.ty, value: self.operand(first.ty)? }])
    }

    fn binary(&mut self, math: Math, flags: Flags, pair: [Typed; 2]) -> Imported<Typed> {
        let lane = self.reader.lane(pair[0].ty);
        let width = if lane == Ty::BOOL && math.shape() != Shape::Bitwise { Width::Scalar } else { Width::Any };
        self.lanewise(&pair, lane, width, |this, it| this.arithmetic(math, flags, lane, it[0].value, it[1].value))
    }

    pub(super) fn arithmetic(&mut self, math: Math, flags: Flags, ty: Ty, a: Value, b: Value) -> Imported<Value> {
        match (ty, math.shape()) {
            (Ty::Float(_), _) if matches!(math, Math::Fadd | Math::Fmul) && flags.contains(Flags::REASSOC) => {
                Ok(self.emit(Op::Math(math), Flags::REASSOC, self.body.ty(a), &[a, b]))
            }
            (Ty::Float(_), Shape::Float(_)) => Ok(self.math(math, [a, b])),
            (Ty::Int(bits), Shape::Int(_) | Shape::Bitwise) => self.integer(math, flags | Flags::UNCHECKED, bits, a, b),
            _ => self.wrong_operands(math.word()),
        }
    }

    fn icmp(&mut self) -> Imported<Typed> {
        let predicate = self.reader.cursor.word().and_then(Math::from_word);
        let Some(math) = predicate.filter(|math| math.negated().is_some()) else {
            return self.reader.cursor.expected("an integer comparison");
        };
        self.reader.cursor.advance();
        let pair = self.operand_pair()?;
        let width = if self.reader.lane(pair[0].ty) == Ty::BOOL { Width::Scalar } else { Width::Any };
        self.lanewise(&pair, Ty::BOOL, width, |this, it| match (it[0].ty, it[0].value, it[1].value) {
            (Ty::Int(bits), a, b) => Ok(this.compare(math, bits, a, b)),
            (Ty::Ptr, a, b) if math.shape() == Shape::Equality => Ok(this.math(math, [a, b])),
            (Ty::Ptr, a, b) => {
                let addresses = [a, b].map(|pointer| this.convert(Math::Ptrtoint, pointer, Type::I64));
                Ok(this.math(math, addresses))
            }
            _ => this.wrong_operands("icmp"),
        })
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
            _ if self.reader.as_vector(from.ty).or(self.reader.as_vector(to)).is_some() => {
                self.vector_cast(math, from, to)?
            }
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
        let operands @ [condition, on_true, on_false] =
            [self.typed_operand()?, self.next_operand()?, self.next_operand()?];
        if on_true.ty != on_false.ty {
            return malformed(self.at, "the arms of this `select` differ in type");
        }
        let lane = match (self.reader.as_vector(condition.ty), self.reader.as_vector(on_true.ty)) {
            (None, _) if condition.ty == Ty::BOOL => on_true.ty,
            (Some((Ty::BOOL, _)), Some((lane, _))) => lane,
            _ => return malformed(self.at, "the condition of this `select` has the wrong type"),
        };
        self.lanewise(&operands, lane, Width::Any, |this, it| {
            Ok(this.math(Math::Select, [0, 1, 2].map(|at| it[at].value)))
        })
    }
}
