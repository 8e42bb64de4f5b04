//! Blocks, exits, operands, and the names that a body defines.

use super::{Kind, MAX_ERRORS, Parsed, Parser, Reported, Unread};
use crate::code::Code;
use crate::elaborate::finish_parsed_function;
use crate::text::literal::parse_number;
use crate::{Block, Body, Edge, Exit, ExitKind, FuncId, Inst, Late, Literal, Loc, Name, Op, Operands, Type, Value};
use rustc_hash::FxHashMap;

/// The body being read. Its values and blocks may be used before they are defined.
#[derive(Default)]
pub(super) struct Scope {
    pub body: Body,
    values: FxHashMap<Name, Value>,
    /// Each block, where it was first named, and whether it has been defined.
    blocks: FxHashMap<Name, (Block, Loc, bool)>,
    /// The defined blocks, in the order of the source.
    order: Vec<Block>,
}

fn is_undefined(inst: &Inst) -> bool {
    inst.op == Op::Param && inst.ty == Type::UNKNOWN
}

impl<'s> Parser<'s> {
    /// Reads a function's body, if it has one, and elaborates and verifies the function.
    pub(super) fn finish_body(&mut self, id: FuncId, unread: Option<&Unread<'s>>, sound: bool) {
        if unread.is_none_or(|unread| self.body(id, unread, sound).is_ok()) && sound {
            finish_parsed_function(&mut self.module, id, &mut self.errors);
        }
    }

    /// Reads a body. If the headers were not all `sound`, only the first error is worth reporting.
    fn body(&mut self, id: FuncId, unread: &Unread<'s>, sound: bool) -> Parsed<()> {
        self.resume(unread.start);
        let function = &self.module.functions[id];
        let param_types: Vec<Type> = function.signature.param_types().collect();
        self.type_params.clone_from(&function.type_params);
        self.scope.body = Body::with_capacity(unread.instructions());
        self.scope.values.clear();
        self.scope.blocks.clear();
        self.scope.order.clear();
        let before = self.errors.len();
        self.expect(b'{')?;
        let entry = self.label()?;
        for (&(name, loc), ty) in unread.params.iter().zip(param_types) {
            self.define_param(entry, name, loc, ty)?;
        }
        let mut open = Some(entry);
        while !self.at(b'}') {
            let start = self.token.start;
            if self.statement(&mut open).is_err() {
                self.skip_to_next_line(start);
                let at_item = self.at_word("fn") || self.at_word("export") || self.token.kind == Kind::End;
                if !sound || at_item || self.errors.len() >= MAX_ERRORS {
                    return Err(Reported);
                }
                // Whether the block is still open is unknown, so the next line may be a label or not.
                open = (!self.at_label() && !self.at(b'}')).then_some(entry);
            }
        }
        if let Some(block) = open {
            _ = self.unterminated(block);
        }
        if self.errors.len() == before {
            self.report_undefined();
        }
        if self.errors.len() > before {
            return Err(Reported);
        }
        self.module.functions[id].body = self.take_body();
        Ok(())
    }

    fn skip_to_next_line(&mut self, start: usize) {
        while self.token.kind != Kind::End && !self.at(b'}') && (self.token.start == start || !self.starts_line()) {
            self.advance();
        }
    }

    /// The body, with its blocks numbered in the order of their definitions rather than of their first mention.
    fn take_body(&mut self) -> Body {
        let mut body = std::mem::take(&mut self.scope.body);
        body.keep_blocks(&self.scope.order);
        body
    }

    fn report_undefined(&mut self) {
        let (Scope { body, blocks, order, .. }, module) = (&self.scope, &self.module);
        let name_of = |value| format!("%{}", module.names.text(body.name(value)));
        for (value, inst) in body.values.iter().filter(|(_, inst)| is_undefined(inst)).take(MAX_ERRORS) {
            let defined = body.values.iter().filter(|(_, inst)| !is_undefined(inst)).map(|(value, _)| name_of(value));
            let defined = defined.filter(|name| name != "%");
            let error = module.error(Code::UnknownName, inst.loc, format!("{} is not defined", name_of(value)));
            self.errors.push(error.suggest(&name_of(value), defined));
        }
        let mut missing: Vec<_> = blocks.iter().filter(|(_, (_, _, defined))| !defined).collect();
        missing.sort_by_key(|(_, (_, loc, _))| *loc);
        for (&name, &(_, loc, _)) in missing.into_iter().take(MAX_ERRORS) {
            let defined = order.iter().map(|&block| &module.names[body[block].name]);
            let error = module.error(Code::UnknownName, loc, format!("there is no block `{}`", &module.names[name]));
            self.errors.push(error.suggest(&module.names[name], defined));
        }
    }

    pub(super) fn at_label(&self) -> bool {
        self.token.kind == Kind::Word && matches!(self.peek(), Some(b':' | b'('))
    }

    fn unterminated(&mut self, block: Block) -> Parsed<()> {
        let name = &self.module.names[self.scope.body[block].name];
        let what = format!("an instruction to end block `{name}` (ret, jump, br, switch, throw or unreachable)");
        self.expected(&what)
    }

    fn statement(&mut self, open: &mut Option<Block>) -> Parsed<()> {
        let Some(block) = *open else { return self.label().map(|block| *open = Some(block)) };
        if self.at_label() || self.token.kind == Kind::End {
            return self.unterminated(block);
        }
        match self.exit()? {
            Some(mut exit) => {
                exit.loc = self.foreign_loc()?.unwrap_or(exit.loc);
                (self.scope.body[block].exit, *open) = (exit, None);
            }
            None => {
                let value = self.instruction()?;
                self.scope.body[block].insts.push(value);
            }
        }
        Ok(())
    }

    fn block_named(&mut self, what: &str) -> Parsed<&mut (Block, Loc, bool)> {
        let (loc, name) = (self.loc(), self.name(what)?);
        let Scope { body, blocks, .. } = &mut self.scope;
        Ok(blocks.entry(name).or_insert_with(|| (body.add_block(name), loc, false)))
    }

    fn label(&mut self) -> Parsed<Block> {
        let what =
            if self.scope.order.is_empty() { "a block's label, such as `entry:`" } else { "a block's label or `}`" };
        if !self.at_label() {
            return self.expected(what);
        }
        let (loc, word) = (self.loc(), self.text());
        let (block, _, defined) = self.block_named(what)?;
        let block = *block;
        if std::mem::replace(defined, true) {
            return self.fail(self.module.error(Code::Redefinition, loc, format!("block `{word}` is defined twice")));
        }
        self.scope.order.push(block);
        if self.eat(b'(') {
            self.list(b')', |parser| {
                let (name, loc) = parser.value_name("a parameter, such as `%x: i64`")?;
                if block == Block::ENTRY {
                    return parser.error(loc, "the first block takes no parameters");
                }
                let ty = parser.expect(b':').and_then(|()| parser.ty())?;
                parser.define_param(block, name, loc, ty)
            })?;
        }
        self.expect(b':').map(|()| block)
    }

    pub(super) fn value_name(&mut self, what: &str) -> Parsed<(Name, Loc)> {
        let (loc, text) = (self.loc(), self.take(Kind::Value, what)?);
        Ok((self.module.names.intern_value(&text[1..]), loc))
    }

    fn value_named(&mut self, name: Name, loc: Loc) -> Value {
        let Scope { body, values, .. } = &mut self.scope;
        *values.entry(name).or_insert_with(|| body.add(Inst::new(Op::Param, Type::UNKNOWN, &[], loc), name))
    }

    pub(super) fn define(&mut self, name: Name, loc: Loc, inst: Inst) -> Parsed<Value> {
        let value = self.value_named(name, loc);
        let earlier = std::mem::replace(&mut self.scope.body[value], inst);
        if is_undefined(&earlier) {
            return Ok(value);
        }
        let error =
            self.module.error(Code::Redefinition, loc, format!("%{} is defined twice", self.module.names.text(name)));
        self.fail(error.note_at(self.module.sources.place(earlier.loc), "the other definition"))
    }

    fn define_param(&mut self, block: Block, name: Name, loc: Loc, ty: Type) -> Parsed<()> {
        let value = self.define(name, loc, Inst::new(Op::Param, ty, &[], loc))?;
        self.scope.body[block].params.push(value);
        Ok(())
    }

    /// Whether an operand comes next, rather than the next instruction or block.
    pub(super) fn at_operand(&self) -> bool {
        match self.token.kind {
            Kind::Value => !matches!(self.peek(), Some(b':' | b'=')),
            Kind::Item | Kind::Number | Kind::Text => true,
            Kind::Word => {
                let word = self.text();
                (matches!(word, "true" | "false" | "null") || is_float_word(word)) && !self.at_label()
            }
            _ => false,
        }
    }

    pub(super) fn operand(&mut self) -> Parsed<Value> {
        const WHAT: &str = "a value, such as `%x` or `7`";
        let (loc, text) = (self.loc(), self.text());
        let (literal, suffix) = match (self.token.kind, text) {
            (Kind::Value, _) => return self.value_name(WHAT).map(|(name, loc)| self.value_named(name, loc)),
            (Kind::Item | Kind::Text, _) => return self.symbol().map(|symbol| self.scope.body.address(symbol)),
            (Kind::Word, "true" | "false") => {
                self.advance();
                return Ok(self.scope.body.constant(Type::BOOL, (text == "true").into()));
            }
            (Kind::Word, "null") => (Literal::Null, None),
            (Kind::Number | Kind::Word, _) if let Some(number) = self.number()? => number,
            (Kind::Number, _) => return self.expected("a number that fits its type"),
            _ => return self.expected_one_of(WHAT, ["true", "false", "null"]),
        };
        self.advance();
        let body = &mut self.scope.body;
        match suffix.map(|ty| (ty, literal.bits(ty))) {
            Some((ty, Some(bits))) => Ok(body.constant(ty, bits)),
            Some((ty, None)) => {
                self.error(loc, format!("the literal {text} does not fit {}", self.module.type_text(ty)))
            }
            None => {
                let op = Op::Late(body.late.push(Late::Literal(literal)));
                Ok(body.add(Inst::new(op, Type::UNKNOWN, &[], loc), Name::NONE))
            }
        }
    }

    /// Reads `(a, b, …)`.
    pub(super) fn arguments(&mut self, args: &mut Operands) -> Parsed<()> {
        self.expect(b'(')?;
        self.list(b')', |parser| parser.operand().map(|arg| args.push(arg)))
    }

    fn edge(&mut self) -> Parsed<Edge> {
        let mut edge = Edge::from(self.block_named("a block's name")?.0);
        if self.at(b'(') {
            self.arguments(&mut edge.args)?;
        }
        Ok(edge)
    }

    fn next_edge(&mut self) -> Parsed<Edge> {
        self.expect(b',').and_then(|()| self.edge())
    }

    /// Reads the `to handler` that may follow a throw.
    fn with_handler(&mut self, mut exit: Exit) -> Parsed<Exit> {
        if !self.at_label() && self.eat_word("to") {
            exit.edges.push(self.edge()?);
        }
        Ok(exit)
    }

    /// Reads the instruction that ends a block, if one comes next.
    fn exit(&mut self) -> Parsed<Option<Exit>> {
        let (loc, word) = (self.loc(), self.text());
        if !self.eat_if(self.token.kind == Kind::Word && EXIT_WORDS.contains(&word)) {
            return Ok(None);
        }
        Ok(Some(match word {
            "ret" => Exit::ret(self.at_operand().then(|| self.operand()).transpose()?, loc),
            "jump" => Exit::jump(self.edge()?, loc),
            "br" => Exit::branch(self.operand()?, self.next_edge()?, self.next_edge()?, loc),
            "switch" => {
                let (operand, default, mut cases) = (self.operand()?, self.next_edge()?, Vec::new());
                self.expect(b',').and_then(|()| self.expect(b'['))?;
                self.list(b']', |parser| {
                    let case = parser.integer("a case, such as `1: block`")?;
                    parser.expect(b':').and_then(|()| parser.edge()).map(|edge| cases.push((case, edge)))
                })?;
                Exit::switch(operand, default, cases, loc)
            }
            "throw" => {
                let name = self.quoted("what is thrown, such as `\"BoundsError\"`")?;
                let operand = self.eat(b',').then(|| self.operand()).transpose()?;
                let exit = Exit { operand, ..Exit::throw(self.module.intern_string(&name), loc) };
                self.with_handler(exit)?
            }
            "rethrow" => {
                let exit = Exit::rethrow(self.at_operand().then(|| self.operand()).transpose()?, loc);
                self.with_handler(exit)?
            }
            "catch" => {
                let edges = [self.edge()?, self.next_edge()?].into();
                Exit { kind: ExitKind::Catch, operand: None, edges, loc }
            }
            _ => Exit::unreachable(loc),
        }))
    }
}

pub(super) const EXIT_WORDS: [&str; 8] = ["ret", "jump", "br", "switch", "throw", "rethrow", "catch", "unreachable"];

fn is_float_word(word: &str) -> bool {
    (word.starts_with("inf") || word.starts_with("nan")) && parse_number(word).is_some()
}
