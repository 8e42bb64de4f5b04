//! Blocks, terminators, and phis as block parameters.

use super::{Translator, Typed};
use crate::read::{Kind, Operand, Token, Ty};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Block, Edge, Exit, Loc, Math, Name, Operands, OrderedMap, Type};
use rustc_hash::FxHashMap;

/// A phi whose incoming values are still to be put on the edges.
pub(super) struct Phi<'s> {
    block: Block,
    position: usize,
    incoming: Vec<(Operand<'s>, Block)>,
}

impl<'s> Translator<'_, 's> {
    /// Makes a block for each label, in the order of the source, and enters the first.
    pub(super) fn declare_blocks(&mut self) {
        let entry = self.reader.cursor.token;
        let is_labelled = entry.kind == Kind::Label;
        let name = if is_labelled { self.name(entry.text) } else { self.reader.module.names.intern("entry") };
        self.body.add_block(name);
        if is_labelled {
            self.labels.insert(self.reader.cursor.advance().text, Block::ENTRY);
        }
        let mut cursor = self.reader.cursor;
        while !matches!(cursor.token.kind, Kind::Mark(b'}') | Kind::End) {
            let Token { kind, text, at, .. } = cursor.token;
            if kind == Kind::Label {
                let name = self.name(text);
                if self.labels.insert(text, self.body.add_block(name)).is_some() {
                    self.reader.report(malformed(at, format!("the label `{text}` is defined twice")));
                }
            }
            cursor.skip_line();
        }
    }

    /// An entry block without a label goes by the first number that no parameter has.
    fn is_implicit_entry(&self, label: &str) -> bool {
        let unnamed = self.body.params().iter().filter(|&&param| self.body.name(param) == Name::NONE).count();
        label.parse() == Ok(unnamed)
    }

    pub(super) fn enter_block(&mut self) {
        self.leave_block();
        let label = self.reader.cursor.advance();
        match self.labels.get(label.text) {
            Some(&block) if label.starts_line => (self.block, self.ended) = (block, false),
            _ => self.reader.report(malformed(label.at, "a label must start its line")),
        }
    }

    pub(super) fn leave_block(&mut self) {
        if !self.ended {
            self.reader.report(malformed(self.at, "the block before this has no terminator"));
        }
    }

    fn block_name(&mut self) -> Imported<Block> {
        let Token { text, at, .. } = self.reader.cursor.take(Kind::Local, "a label")?;
        match self.labels.get(text) {
            Some(&block) => Ok(block),
            None if self.is_implicit_entry(text) => Ok(Block::ENTRY),
            None => self.reader.file.refusals.unknown(at, ("label", '%'), text, self.labels.keys()),
        }
    }

    fn edge(&mut self) -> Imported<Edge> {
        self.reader.cursor.expect_word("label")?;
        self.block_name().map(Edge::from)
    }

    fn next_edge(&mut self) -> Imported<Edge> {
        self.reader.cursor.expect(b',')?;
        self.edge()
    }

    pub(super) fn end_block(&mut self, exit: Exit) {
        self.body[self.block].exit = Exit { loc: self.loc(), ..exit };
        self.ended = true;
    }

    pub(super) fn ret(&mut self) -> Imported<Exit> {
        let result = self.result;
        if result.ty == Ty::Void {
            return self.reader.cursor.expect_word("void").map(|()| Exit::ret(self.result_address, Loc::NONE));
        }
        let value = self.operand_of(result.ty)?;
        Ok(Exit::ret(Some(self.sent(value, &result)), Loc::NONE))
    }

    pub(super) fn branch(&mut self) -> Imported<Exit> {
        if self.reader.cursor.word() == Some("label") {
            return Ok(Exit::jump(self.edge()?, Loc::NONE));
        }
        Ok(Exit::branch(self.operand_of(Ty::BOOL)?, self.next_edge()?, self.next_edge()?, Loc::NONE))
    }

    pub(super) fn switch(&mut self) -> Imported<Exit> {
        let Typed { ty, value } = self.typed_operand()?;
        let Ty::Int(bits @ ..=64) = ty else {
            return unsupported(self.at, "a `switch` on anything but an integer of at most 64 bits");
        };
        let (value, default, mut cases) = (self.extended(value, bits, false), self.next_edge()?, Vec::new());
        self.reader.cursor.expect(b'[')?;
        while !self.reader.cursor.eat(b']') {
            let at = self.reader.cursor.at();
            let case = self.operand_of(ty)?;
            let Some(case) = self.body.as_bits(case) else { return malformed(at, "a case must be a literal") };
            cases.push((case.into(), self.next_edge()?));
        }
        Ok(Exit::switch(value, default, cases, Loc::NONE))
    }

    /// A computed `goto` becomes a switch on the numbers that stand for labels.
    pub(super) fn indirect_branch(&mut self) -> Imported<Exit> {
        let address = self.operand_of(Ty::Ptr)?;
        let (number, mut cases) = (self.convert(Math::Ptrtoint, address, Type::I64), OrderedMap::default());
        self.reader.cursor.expect(b',')?;
        self.reader.cursor.expect(b'[')?;
        while !self.reader.cursor.eat(b']') {
            self.reader.cursor.eat(b',');
            let label = self.reader.cursor.peek().text;
            cases.insert(i128::from(self.reader.label_address(self.own_name, label)), self.edge()?);
        }
        Ok(match cases.pop() {
            Some((_, default)) => Exit::switch(number, default, cases, Loc::NONE),
            None => Exit::unreachable(Loc::NONE),
        })
    }

    pub(super) fn phi(&mut self) -> Imported<Typed> {
        if self.block == Block::ENTRY {
            return malformed(self.at, "the first block cannot have a `phi`");
        }
        let (ty, mut incoming) = (self.reader.ty()?, Vec::new());
        while incoming.is_empty() || self.reader.cursor.eat_comma() {
            self.reader.cursor.expect(b'[')?;
            let operand = self.reader.operand(ty)?;
            self.reader.cursor.expect(b',')?;
            incoming.push((operand, self.block_name()?));
            self.reader.cursor.expect(b']')?;
        }
        self.phis.push(Phi { block: self.block, position: self.body[self.block].params.len(), incoming });
        Ok(Typed { ty, value: self.body.add_param(self.block, self.reader.held(ty), Name::NONE) })
    }

    pub(super) fn connect_phis(&mut self) {
        let mut arguments: FxHashMap<(Block, Block), Operands> = FxHashMap::default();
        for Phi { block, position, incoming } in std::mem::take(&mut self.phis) {
            for (operand, predecessor) in incoming {
                let known = arguments.entry((predecessor, block)).or_default();
                // A predecessor is listed once for each of its edges.
                if known.len() == position {
                    (self.block, self.at) = (predecessor, operand.at);
                    let added = self.value(&operand).map(|value| known.push(value));
                    self.reader.report(added);
                }
            }
        }
        for block in self.body.blocks.keys() {
            for edge in &mut self.body[block].exit.edges {
                edge.args = arguments.get(&(block, edge.target)).cloned().unwrap_or_default();
            }
        }
    }
}
