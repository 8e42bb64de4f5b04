//! The instructions that do not end a block.

use super::body::EXIT_WORDS;
use super::{Kind, Parsed, Parser};
use crate::code::Code;
use crate::{
    Atomic, AtomicKind, Axis, Callee, Flags, IndirectAbi, Inst, Keyword, Late, Loc, Name, Op, Operands, Ordering,
    Scope, ThreadQuery, Type, Value,
};

const OTHER_WORDS: [&str; 12] = [
    "get",
    "with",
    "set",
    "alloca",
    "offset",
    "field",
    "sizeof",
    "call",
    "call_base",
    "call_indirect",
    "launch",
    "has_payload",
];

/// The word of every instruction and exit in the text form.
pub fn instruction_words() -> impl Iterator<Item = &'static str> {
    let atomics = AtomicKind::ALL.iter().map(|kind| kind.word());
    let queries = ThreadQuery::ALL.iter().map(|query| query.word());
    Op::plain_words().chain(OTHER_WORDS).chain(EXIT_WORDS).chain(atomics).chain(queries)
}

impl Parser<'_> {
    pub(super) fn instruction(&mut self) -> Parsed<Value> {
        let start = self.loc();
        let (mut name, mut ty) = (None, Type::VOID);
        if self.token.kind == Kind::Value {
            name = Some(self.value_name("a result")?.0);
            if !self.eat(b':') {
                return self.expected("`:` and the result's type");
            }
            ty = self.ty()?;
            self.expect(b'=')?;
        }
        let (loc, text) = (self.loc(), self.take(Kind::Word, "an instruction")?);
        let (word, modifiers) = text.split_at(text.bytes().position(|byte| byte == b'.').unwrap_or(text.len()));
        let mut args = Operands::new();
        let mut op = self.operation(word, loc, &mut args)?;
        let flags = modifiers.strip_prefix('.').map_or(Ok(Flags::empty()), |all| self.modifiers(&mut op, all, loc))?;
        if name.is_none() && matches!(word, "call" | "call_base") {
            ty = Type::UNKNOWN;
        }
        let inst = Inst { op, flags, ty, loc: self.foreign_loc()?.unwrap_or(start), args };
        match name {
            Some(name) => self.define(name, start, inst),
            None => Ok(self.scope.body.add(inst, Name::NONE)),
        }
    }

    fn modifiers(&mut self, op: &mut Op, words: &str, loc: Loc) -> Parsed<Flags> {
        let mut flags = Flags::empty();
        for word in words.split(['.']) {
            match (op.ordering_mut(), Flags::WORDS.iter().find(|row| row.1 == word)) {
                (_, Some(row)) => flags |= row.0,
                (Some((own, _)), _) if let Some(ordering) = Ordering::from_word(word) => *own = ordering,
                (Some((_, own)), _) if let Some(scope) = Scope::from_word(word) => *own = scope,
                _ => {
                    let orderings = Ordering::ALL.iter().map(|ordering| ordering.word());
                    let scopes = Scope::ALL.iter().map(|scope| scope.word());
                    let error = self.module.error(Code::UnknownName, loc, format!("there is no modifier `{word}`"));
                    return self.fail(error.suggest(word, Flags::all().words().chain(orderings).chain(scopes)));
                }
            }
        }
        Ok(flags)
    }

    fn late(&mut self, late: Late) -> Op {
        Op::Late(self.scope.body.late.push(late))
    }

    fn operand_list(&mut self, args: &mut Operands) -> Parsed<()> {
        while self.at_operand() {
            args.push(self.operand()?);
            if !self.eat(b',') {
                return if self.at_operand() && !self.starts_line() { self.expected("`,`") } else { Ok(()) };
            }
        }
        // `add x, 1` lacks a `%`; without this, `x` would be reported as an unknown instruction.
        let stray = self.token.kind == Kind::Word && self.peek() == Some(b',') || self.token.kind == Kind::Invalid;
        if stray { self.operand().map(drop) } else { Ok(()) }
    }

    fn operand_and_comma(&mut self, args: &mut Operands) -> Parsed<()> {
        args.push(self.operand()?);
        self.expect(b',')
    }

    fn operation(&mut self, word: &str, loc: Loc, args: &mut Operands) -> Parsed<Op> {
        Ok(match word {
            "field" => {
                self.operand_and_comma(args)?;
                let ty = self.ty()?;
                let name = self.expect(b',').and_then(|()| self.name("a field's name"))?;
                self.late(Late::Field(ty, name))
            }
            "offset" => {
                self.operand_and_comma(args)?;
                let ty = self.ty()?;
                args.push(self.expect(b',').and_then(|()| self.operand())?);
                Op::Offset(ty)
            }
            "get" | "with" | "set" => self.member_access(word, args)?,
            "alloca" => Op::Alloca(self.ty()?, self.alignment()?.unwrap_or(1)),
            "has_payload" => Op::HasPayload(self.operand_and_comma(args).and_then(|()| self.ty())?),
            "sizeof" => Op::Sizeof(self.ty()?),
            "call" | "call_base" => {
                let callee = self.callee()?;
                self.arguments(args)?;
                self.late(if word == "call" { Late::Call(callee) } else { Late::CallBase(callee) })
            }
            "call_indirect" => Op::CallIndirect(self.indirect_call(args)?),
            "launch" => self.launch(args)?,
            _ if let Some(op) = Op::plain(word) => self.operand_list(args).map(|()| op)?,
            _ if let Some(kind) = AtomicKind::from_word(word) => {
                self.operand_list(args)?;
                Op::Atomic(Atomic { kind, ordering: Ordering::default(), scope: Scope::default() })
            }
            _ if let Some(query) = ThreadQuery::from_word(word) => {
                Op::Thread(query, self.keyword(Axis::ALL, Axis::word)?)
            }
            _ if EXIT_WORDS.contains(&word) => return self.error(loc, format!("`{word}` has no result or modifier")),
            _ => {
                let known = instruction_words().chain(self.offered_at(loc).iter().copied());
                return self.fail(
                    self.module
                        .error(Code::UnknownName, loc, format!("there is no instruction `{word}`"))
                        .suggest(word, known),
                );
            }
        })
    }

    fn member_access(&mut self, word: &str, args: &mut Operands) -> Parsed<Op> {
        self.operand_and_comma(args)?;
        let op = if self.token.kind == Kind::Word || word == "set" {
            let name = self.name("a field's name")?;
            self.late(match word {
                "get" => Late::Get(name),
                "with" => Late::With(name),
                _ => Late::Set(name),
            })
        } else {
            args.push(self.operand()?);
            if word == "get" { Op::GetElement } else { Op::WithElement }
        };
        if word != "get" {
            args.push(self.expect(b',').and_then(|()| self.operand())?);
        }
        Ok(op)
    }

    fn callee(&mut self) -> Parsed<Callee> {
        let name = self.item_name("a function, such as `@f`")?;
        Ok(Callee { name: self.own_name(name), type_args: self.type_args(0)? })
    }

    fn indirect_call(&mut self, args: &mut Operands) -> Parsed<IndirectAbi> {
        let mut abi = IndirectAbi::default();
        args.push(self.operand()?);
        self.expect(b'(')?;
        self.list(b')', |parser| {
            let position = args.len() - 1;
            if parser.eat_if(parser.token.kind == Kind::Ellipsis && abi.fixed.is_none() && position <= u16::MAX.into())
            {
                abi.fixed = Some(position as u16);
                return Ok(());
            }
            args.push(parser.operand()?);
            if position < 32 && parser.eat_word("unsigned") {
                abi.unsigned |= 1 << position;
            }
            Ok(())
        })?;
        Ok(abi)
    }

    fn launch(&mut self, args: &mut Operands) -> Parsed<Op> {
        let (callee, mut arguments) = (self.callee()?, Operands::new());
        self.arguments(&mut arguments)?;
        for (word, total) in [("grid", 3), ("block", 6)] {
            self.expect_word(word)?;
            let loc = self.loc();
            if self.at(b'(') {
                self.arguments(args)?;
            } else {
                let one = self.scope.body.constant(Type::I64, 1);
                args.extend([self.operand()?, one, one]);
            }
            if args.len() != total {
                return self.error(loc, format!("a {word} has one size, or three: `(x, y, z)`"));
            }
        }
        let shared = !self.at_label() && self.eat_word("shared");
        args.push(if shared { self.operand()? } else { self.scope.body.constant(Type::I64, 0) });
        let state = !self.at_label() && self.eat_word("state");
        if state {
            args.push(self.operand()?);
        }
        args.extend(arguments);
        Ok(self.late(Late::Launch(callee, state)))
    }
}
