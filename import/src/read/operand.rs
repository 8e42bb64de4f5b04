//! Operands: names, literals and constant expressions.

use super::attributes::is_fast_math_flag;
use super::cursor::unescape;
use super::{Attributes, Kind, Reader, Ty};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Flags, Keyword, Math, Type};
use smallvec::{SmallVec, smallvec};

pub struct Operand<'s> {
    pub ty: Ty,
    pub form: Form<'s>,
    pub at: usize,
}

pub enum Form<'s> {
    Local(&'s str),
    Global(&'s str),
    /// Also stands for `undef` and `poison`.
    Zero,
    /// A number's bits in 64-bit limbs, the least significant first, with zeros past its width.
    Bits(SmallVec<[u64; 2]>),
    Bytes(Vec<u8>),
    Members(Vec<Operand<'s>>),
    /// A vector with this in every lane.
    Splat(Box<Operand<'s>>),
    Gep(Box<Gep<'s>>),
    Cast(Math, Box<Operand<'s>>),
    Binary(Math, Box<[Operand<'s>; 2]>),
}

/// The operands of a `getelementptr`.
pub struct Gep<'s> {
    pub pointee: Ty,
    pub base: Operand<'s>,
    pub indices: Vec<Operand<'s>>,
}

impl Operand<'_> {
    /// The value of an integer literal of at most 64 bits, read as signed.
    pub fn as_signed(&self) -> Option<i64> {
        match (&self.form, self.ty) {
            (Form::Zero, Ty::Int(_)) => Some(0),
            (Form::Bits(limbs), Ty::Int(bits @ ..=64)) => Some((limbs[0] << (64 - bits)) as i64 >> (64 - bits)),
            _ => None,
        }
    }
}

#[rustfmt::skip]
pub(super) fn is_constant_word(word: &str) -> bool {
    matches!(word,
        "true" | "false" | "null" | "undef" | "poison" | "zeroinitializer" | "splat" | "blockaddress" | "asm"
        | "getelementptr" | "ptrtoint" | "inttoptr" | "trunc" | "bitcast" | "add" | "sub" | "xor" | "addrspacecast"
    )
}

/// A decimal integer in two's complement, cut to `bits`.
fn integer_limbs(text: &str, bits: u32) -> Option<SmallVec<[u64; 2]>> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let mut limbs: SmallVec<[u64; 2]> = smallvec![0; bits.div_ceil(64) as usize];
    for digit in digits.chars() {
        let digit = i128::from(digit.to_digit(10)?);
        let mut carry = if negative { -digit } else { digit };
        for limb in &mut limbs {
            carry += i128::from(*limb) * 10;
            (*limb, carry) = (carry as u64, carry >> 64);
        }
    }
    *limbs.last_mut()? &= u64::MAX >> (bits.wrapping_neg() % 64);
    (!digits.is_empty()).then_some(limbs)
}

/// LLVM writes a `float` as the `double` of the same value.
fn float_bits(text: &str, ty: Type) -> Option<u64> {
    let wide = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => text.parse::<f64>().ok()?.to_bits(),
    };
    Some(match f64::from_bits(wide) {
        _ if ty == Type::F64 => wide,
        // A conversion need not keep the sign and payload.
        value if value.is_nan() => (wide >> 63) << 31 | 0xff << 23 | (wide >> 29) & 0x7f_ffff,
        value => (value as f32).to_bits().into(),
    })
}

impl<'s> Reader<'s> {
    /// Reads a type and an operand of that type.
    pub fn typed_operand(&mut self) -> Imported<Operand<'s>> {
        let ty = self.ty()?;
        self.operand(ty)
    }

    pub fn operand(&mut self, ty: Ty) -> Imported<Operand<'s>> {
        let token = self.cursor.token;
        let form = match (token.kind, token.text, ty) {
            (Kind::Local, name, _) => Form::Local(name),
            (Kind::Global, name, Ty::Ptr) => Form::Global(name),
            (Kind::Number, text, Ty::Int(bits)) if let Some(limbs) = integer_limbs(text, bits) => Form::Bits(limbs),
            (Kind::Number, text, Ty::Float(ty)) if let Some(bits) = float_bits(text, ty) => Form::Bits(smallvec![bits]),
            (Kind::Word, "true", Ty::BOOL) => Form::Bits(smallvec![1]),
            (Kind::Word, "false", Ty::BOOL) | (Kind::Word, "null", Ty::Ptr) => Form::Zero,
            (Kind::Word, "zeroinitializer" | "undef" | "poison", _) => Form::Zero,
            (Kind::Word, "asm", _) => return unsupported(token.at, "inline assembly"),
            (Kind::Bytes, text, _) if self.element(ty) == Some(Ty::Int(8)) => {
                let bytes = unescape(text);
                if bytes.len() as u64 != self.size(ty) {
                    return malformed(token.at, "this string does not have the length of its type");
                }
                Form::Bytes(bytes)
            }
            _ => return Ok(Operand { ty, form: self.nested(|reader| reader.compound(ty))?, at: token.at }),
        };
        self.cursor.advance();
        Ok(Operand { ty, form, at: token.at })
    }

    fn compound(&mut self, ty: Ty) -> Imported<Form<'s>> {
        let at = self.cursor.at();
        let (form, fits) = match (self.cursor.token.kind, self.cursor.token.text, ty) {
            (Kind::Mark(b'[' | b'{' | b'<'), _, Ty::Aggregate(_)) => {
                let members = self.member_list()?;
                let fits = members.iter().map(|member| member.ty).eq(self.members(ty).map(|member| member.0));
                (Form::Members(members), fits)
            }
            (Kind::Word, "splat", _) => {
                let lane = self.in_parentheses(Self::typed_operand)?;
                let fits = self.as_vector(ty).is_some_and(|(wanted, _)| wanted == lane.ty);
                (Form::Splat(lane.into()), fits)
            }
            (Kind::Word, "blockaddress", _) => {
                let bits = self.in_parentheses(|reader| {
                    let function = reader.cursor.take(Kind::Global, "a function")?.text;
                    reader.cursor.expect(b',')?;
                    let label = reader.cursor.take(Kind::Local, "a label")?.text;
                    Ok(reader.label_address(function, label))
                })?;
                let number = Operand { ty: Ty::Int(64), form: Form::Bits(smallvec![bits]), at };
                (Form::Cast(Math::Inttoptr, number.into()), ty == Ty::Ptr)
            }
            (Kind::Word, "addrspacecast", _) => self.in_parentheses(|reader| {
                let pointer = reader.typed_operand()?;
                reader.cursor.expect_word("to")?;
                Ok((pointer.form, [pointer.ty, reader.ty()?, ty] == [Ty::Ptr; 3]))
            })?,
            (Kind::Word, "getelementptr", _) => (Form::Gep(self.in_parentheses(Self::gep)?.into()), ty == Ty::Ptr),
            (Kind::Word, word @ ("ptrtoint" | "inttoptr" | "trunc" | "bitcast" | "add" | "sub" | "xor"), _)
                if let Some(math) = Math::from_word(word) =>
            {
                self.in_parentheses(|reader| reader.expression(math, ty))?
            }
            _ => return self.cursor.expected("a value of the type before it"),
        };
        if fits { Ok(form) } else { malformed(at, "this constant does not have the type before it") }
    }

    fn member_list(&mut self) -> Imported<Vec<Operand<'s>>> {
        let open = self.cursor.advance().kind;
        if open == Kind::Mark(b'<') && self.cursor.eat(b'{') {
            let members = self.list(b'}', Self::typed_operand)?;
            return self.cursor.expect(b'>').map(|()| members);
        }
        let close = match open {
            Kind::Mark(b'[') => b']',
            Kind::Mark(b'{') => b'}',
            _ => b'>',
        };
        self.list(close, Self::typed_operand)
    }

    /// Reads the parentheses of a constant expression, with `read` for its operands. Its flags are dropped, since it
    /// may be evaluated where its result is not used.
    fn in_parentheses<T>(&mut self, read: impl FnOnce(&mut Self) -> Imported<T>) -> Imported<T> {
        self.cursor.advance();
        self.flags();
        self.cursor.expect(b'(')?;
        let inside = read(self)?;
        self.cursor.expect(b')').map(|()| inside)
    }

    /// Also returns whether the expression has type `ty`.
    fn expression(&mut self, math: Math, ty: Ty) -> Imported<(Form<'s>, bool)> {
        let first = self.typed_operand()?;
        if math.arity() == 1 {
            self.cursor.expect_word("to")?;
            return Ok((Form::Cast(math, first.into()), self.ty()? == ty));
        }
        self.cursor.expect(b',')?;
        let second = self.typed_operand()?;
        let fits = matches!(ty, Ty::Int(_)) && first.ty == ty && second.ty == ty;
        Ok((Form::Binary(math, [first, second].into()), fits))
    }

    /// Reads the arguments of a call, with their parentheses.
    pub fn arguments(&mut self) -> Imported<Vec<(Operand<'s>, Attributes)>> {
        self.cursor.expect(b'(')?;
        self.list(b')', |reader| {
            let (ty, attributes) = (reader.ty()?, reader.attributes()?);
            Ok((reader.operand(ty)?, attributes))
        })
    }

    pub fn gep(&mut self) -> Imported<Gep<'s>> {
        let pointee = self.ty()?;
        self.cursor.expect(b',')?;
        if self.cursor.word() != Some("ptr") {
            return self.cursor.expected("`ptr`");
        }
        self.ty()?;
        let mut gep = Gep { pointee, base: self.operand(Ty::Ptr)?, indices: Vec::new() };
        while self.cursor.eat_comma() {
            gep.indices.push(self.typed_operand()?);
        }
        Ok(gep)
    }

    /// Reads an operation's flags. Those that irc lacks only permit optimizations, so it is sound to drop them.
    pub fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while let Some(word) = self.cursor.word() {
            flags |= match word {
                "nsw" => Flags::NSW,
                "nuw" => Flags::NUW,
                "exact" => Flags::EXACT,
                "inbounds" => Flags::INBOUNDS,
                "volatile" => Flags::VOLATILE,
                "reassoc" | "fast" => Flags::REASSOC,
                "nusw" | "nneg" | "disjoint" | "samesign" => Flags::empty(),
                _ if is_fast_math_flag(word) => Flags::empty(),
                "inrange" => {
                    self.cursor.advance();
                    _ = self.cursor.skip_brackets();
                    continue;
                }
                _ => break,
            };
            self.cursor.advance();
        }
        flags
    }

    /// The position, type and offset of the field that an index of a `getelementptr` picks in a struct.
    pub fn indexed_field(&self, ty: Ty, index: &Operand) -> Imported<(u32, Ty, u64)> {
        if self.as_vector(ty).is_some() {
            return unsupported(index.at, "the address of a vector's lane");
        }
        let position = index.as_signed().and_then(|position| u32::try_from(position).ok());
        match position.and_then(|position| Some((position, self.member(ty, position.into())?))) {
            Some((position, (field, offset))) => Ok((position, field, offset)),
            None => malformed(index.at, "this index names no field"),
        }
    }
}
