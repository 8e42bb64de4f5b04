//! The initializers of globals.

use super::{Kind, Parsed, Parser};
use crate::code::Code;
use crate::{Address, Constant, GlobalId, Image, Literal, Type};

/// Zeros before the last other byte are stored, so a short text could otherwise ask for any amount of memory.
const MAX_DATA_SIZE: u64 = 1 << 30;

impl Parser<'_> {
    pub(super) fn initializer(&mut self, id: GlobalId) -> Parsed<()> {
        let mut image = Image::default();
        self.init_value(&mut image, self.module.globals[id].ty, 0)?;
        self.data_size += image.bytes().len() as u64;
        self.module.globals[id].init = image;
        Ok(())
    }

    fn init_value(&mut self, image: &mut Image, ty: Type, offset: u64) -> Parsed<()> {
        if self.eat_word("zero") {
            return Ok(());
        }
        if !self.module.types.is_aggregate(ty) {
            let (loc, value) = (self.loc(), self.init_scalar(ty)?);
            if self.data_size + offset > MAX_DATA_SIZE && value != Constant::Bits(0) {
                return self.fail(self.module.error(
                    Code::Limit,
                    loc,
                    "there is too much initialized data: the limit is 1 GiB",
                ));
            }
            image.append(offset, &value);
            return Ok(());
        }
        let (open, close) = if self.module.types.as_array(ty).is_some() { (b'[', b']') } else { (b'{', b'}') };
        let (loc, count, mut found) = (self.loc(), self.module.types.member_count(ty), 0);
        if !self.eat(open) {
            return self.expected(&format!("`{}` and the members of {}", char::from(open), self.module.type_text(ty)));
        }
        self.list(close, |parser| {
            if found == count {
                let message = format!("{} has only {count} members", parser.module.type_text(ty));
                return parser.error(parser.loc(), message);
            }
            let (member, at) = parser.module.types.member(ty, found);
            found += 1;
            parser.init_value(image, member, offset + at)
        })?;
        if found < count {
            return self
                .error(loc, format!("{} has {count} members, but {found} are given", self.module.type_text(ty)));
        }
        Ok(())
    }

    fn init_scalar(&mut self, ty: Type) -> Parsed<Constant> {
        let bits = match (self.token.kind, self.text()) {
            (Kind::Item | Kind::Text, _) if ty == Type::PTR || ty == Type::I64 => {
                let symbol = self.symbol()?;
                let offset = if self.eat(b'+') { self.integer("an offset in bytes")? } else { 0 };
                return Ok(Constant::Address(Address { symbol, offset }));
            }
            (Kind::Word, word @ ("true" | "false")) if ty == Type::BOOL => Some((word == "true").into()),
            (Kind::Word, "null") if self.module.types.is_address(ty) => Some(0),
            (Kind::Number | Kind::Word, _) => match self.number()? {
                Some((_, Some(suffix))) if suffix != ty => None,
                Some((Literal::Integer(number), _)) if ty.is_int() && Literal::Integer(number).bits(ty).is_none() => {
                    let message = format!("the literal {number} does not fit {}", self.module.type_text(ty));
                    return self.error(self.loc(), message);
                }
                Some((literal, _)) => literal.bits(if ty == Type::PTR { Type::I64 } else { ty }),
                None => None,
            },
            _ => None,
        };
        let Some(bits) = bits else {
            return self.expected_one_of(
                &format!("a literal of type {}", self.module.type_text(ty)),
                ["true", "false", "null"],
            );
        };
        self.advance();
        Ok(Constant::Bits(bits))
    }
}
