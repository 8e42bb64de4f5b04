//! Types and type parameters.

use super::{Declared, Kind, Parsed, Parser};
use crate::code::Code;
use crate::text::lexer::token_at;
use crate::{
    Bound, Keyword, Loc, MAX_TYPE_DEPTH, Name, Space, StructDef, StructId, Type, TypeError, TypeKind, TypeParam,
};
use smallvec::SmallVec;

/// Headers are read in one pass, and may name a struct before it is declared, so this must be known beforehand.
pub(super) fn declares_struct_vec(text: &str) -> bool {
    let tokens = std::iter::successors(Some(token_at(text, 0)), |last| {
        (last.kind != Kind::End).then(|| token_at(text, last.end))
    });
    let words = || tokens.clone().map(|token| &text[token.start..token.end]);
    // A search is much faster than the lexer, but also looks into strings and comments.
    let is_before_vec = |at: usize| {
        let next = token_at(text, at + "struct".len());
        &text[next.start..next.end] == "vec"
    };
    memchr::memmem::find_iter(text.as_bytes(), "struct").any(is_before_vec)
        && words().zip(words().skip(1)).any(|pair| pair == ("struct", "vec"))
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.nested_type(0)
    }

    /// Reads `<T, …>` if it is there.
    pub(super) fn type_args(&mut self, depth: u32) -> Parsed<SmallVec<[Type; 2]>> {
        let mut args = SmallVec::new();
        if self.eat(b'<') {
            self.list(b'>', |parser| parser.type_or_length(depth + 1).map(|arg| args.push(arg)))?;
        }
        Ok(args)
    }

    fn type_or_length(&mut self, depth: u32) -> Parsed<Type> {
        if self.token.kind != Kind::Number {
            return self.nested_type(depth);
        }
        let length = self.integer("a length")?;
        Ok(self.module.types.intern(TypeKind::Length(length)))
    }

    fn nested_type(&mut self, depth: u32) -> Parsed<Type> {
        let loc = self.loc();
        if depth > MAX_TYPE_DEPTH {
            return self.error(loc, format!("this type {}", TypeError::TooDeep));
        }
        if self.eat(b'[') {
            let element = self.nested_type(depth + 1)?;
            let length = self.expect(b';').and_then(|()| self.type_or_length(depth + 1))?;
            return self.expect(b']').map(|()| self.module.types.intern(TypeKind::Array(element, length)));
        }
        let word = self.take(Kind::Word, "a type")?;
        match Type::from_word(word) {
            Some(Type::PTR) if self.eat(b'<') => {
                let space = self.keyword(Space::ALL, Space::word)?;
                return self.expect(b'>').map(|()| Type::pointer_in(space));
            }
            Some(builtin) => return Ok(builtin),
            None => {}
        }
        let name = self.module.names.intern(word);
        if let Some(position) = self.type_params.iter().position(|param| param.name == name) {
            return Ok(self.module.types.intern(TypeKind::Param(position as u32, self.type_params[position])));
        }
        if word == "vec" && self.at(b'<') && !self.structs.contains_key(&name) && !self.has_struct_vec {
            return match self.type_args(depth)?[..] {
                [lane, count] => Ok(self.module.types.intern(TypeKind::Vector(lane, count))),
                _ => self.error(loc, "a vector has a lane type and a number of lanes: `vec<f32, 4>`"),
            };
        }
        if self.headers_done && !self.structs.contains_key(&name) {
            return self.fail(self.unknown_type(name, loc));
        }
        let kind = TypeKind::Struct(self.struct_named(name, loc), self.type_args(depth)?);
        Ok(self.module.types.intern(kind))
    }

    pub(super) fn struct_named(&mut self, name: Name, loc: Loc) -> StructId {
        let structs = &mut self.module.types.structs;
        let declare = || Declared {
            id: structs.push(StructDef { name, ..StructDef::default() }),
            first_use: loc,
            defined: false,
        };
        self.structs.entry(name).or_insert_with(declare).id
    }

    pub(super) fn unknown_type(&self, name: Name, loc: Loc) -> crate::Diagnostic {
        let names = &self.module.names;
        let structs = self.structs.iter().filter(|entry| entry.1.defined).map(|entry| &names[*entry.0]);
        let params = self.type_params.iter().map(|param| &names[param.name]);
        let builtin = ["bool", "i8", "i16", "i32", "i64", "f32", "f64", "f16", "bf16", "ptr", "never"];
        let known = structs.chain(params).chain(builtin);
        self.module
            .error(Code::UnknownName, loc, format!("there is no type `{}`", &names[name]))
            .suggest(&names[name], known)
    }

    /// Reads `<T, U: int>` if it is there, and brings the parameters into scope.
    pub(super) fn declare_type_params(&mut self) -> Parsed<Vec<TypeParam>> {
        if self.eat(b'<') {
            self.list(b'>', |parser| {
                let (loc, word) = (parser.loc(), parser.text());
                let name = parser.name("a type parameter")?;
                if Type::from_word(word).is_some() || parser.type_params.iter().any(|param| param.name == name) {
                    return parser.error(loc, format!("`{word}` is already a type"));
                }
                let bound = parser.eat(b':').then(|| parser.keyword(Bound::ALL, Bound::word)).transpose()?;
                parser.type_params.push(TypeParam { name, bound });
                Ok(())
            })?;
        }
        Ok(self.type_params.clone())
    }
}
