//! The headers of items. Bodies and initializers are skipped, to be read later.

use super::link::Header;
use super::{Declared, Kind, MAX_ERRORS, ParamNames, Parsed, Parser, Unread};
use crate::code::Code;
use crate::text::lexer::skip_group;
use crate::{
    Abi, Attributes, Device, Effect, EffectSet, Function, Global, Inlining, Keyword, Linkage, Name, Param, Signature,
    Storage, StructDef, Table, TableId, TableScope, Type,
};
use rustc_hash::FxHashSet;

pub(in crate::text) const ITEM_WORDS: [&str; 13] = [
    "fn",
    "export",
    "extern",
    "kernel",
    "overlay",
    "struct",
    "mutable",
    "table",
    "global",
    "const",
    "device",
    "shared",
    "thread_local",
];

impl Parser<'_> {
    pub(super) fn items(&mut self) {
        while self.token.kind != Kind::End && self.errors.len() < MAX_ERRORS {
            let start = self.token.start;
            self.type_params.clear();
            if self.item().is_err() {
                while self.token.kind != Kind::End && (self.token.start == start || !self.at_item()) {
                    self.skip_token_or_group();
                }
            }
        }
    }

    fn at_item(&self) -> bool {
        self.token.kind == Kind::Word && ITEM_WORDS.contains(&self.text())
    }

    fn skip_token_or_group(&mut self) {
        let bytes = self.cursor.text.as_bytes();
        let group = self.at(b'{') || self.at(b'[');
        self.seek(if group { skip_group(bytes, self.token.start).unwrap_or(bytes.len()) } else { self.token.end });
    }

    fn item(&mut self) -> Parsed<()> {
        if self.eat_word("table") {
            return self.table();
        }
        if self.at_word("struct") || self.at_word("mutable") {
            return self.structure();
        }
        let linkages = [("export", Linkage::Export), ("extern", Linkage::Extern)];
        let linkage = linkages.into_iter().find(|row| self.eat_word(row.0)).map_or(Linkage::Internal, |row| row.1);
        let weak = linkage != Linkage::Internal && self.eat_word("weak");
        match self.text() {
            "device" if self.peek() == Some(b'f') => self.function(linkage, weak),
            "device" | "shared" | "thread_local" | "global" | "const" => self.global(linkage, weak),
            "kernel" | "overlay" | "fn" => self.function(linkage, weak),
            _ if self.at_llvm_item() => {
                let error = self.module.error(Code::Syntax, self.loc(), "this looks like LLVM IR, not irc's");
                self.seek(self.cursor.text.len());
                self.fail(error.note("translate it with `irc import`"))
            }
            _ => self.expected_one_of("an item, such as `fn`, `struct` or `global`", ITEM_WORDS),
        }
    }

    fn at_llvm_item(&self) -> bool {
        let is_first = self.previous_end == 0;
        match self.token.kind {
            Kind::Word => matches!(self.text(), "define" | "declare" | "source_filename" | "target"),
            Kind::Item | Kind::Value => is_first && self.peek() == Some(b'='),
            _ => is_first && self.at(b';'),
        }
    }

    fn table_named(&mut self) -> Parsed<(Name, TableId)> {
        let (loc, name) = (self.loc(), self.item_name("a table's name, such as `@gpu`")?);
        let tables = &mut self.module.tables;
        let declare = || {
            let id = tables.push(Table { name, loc, parent: None, scope: None });
            Declared { id, first_use: loc, defined: false }
        };
        Ok((name, self.tables.entry(name).or_insert_with(declare).id))
    }

    fn table(&mut self) -> Parsed<()> {
        let (loc, (name, id)) = (self.loc(), self.table_named()?);
        let repeated = std::mem::replace(&mut self.tables[&name].defined, true);
        let parent = self.eat(b':').then(|| self.table_named()).transpose()?.map(|(_, id)| id);
        let scope = match self.eat_word("for") {
            false => None,
            true if self.eat_word("device") => Some(TableScope::AnyDevice),
            true => Some(TableScope::Device(self.keyword(Device::ALL, Device::word)?)),
        };
        let first = &self.module.tables[id];
        // Each of several files may declare what they share.
        if repeated && ((first.parent, first.scope) != (parent, scope) || first.loc >= self.cursor.base) {
            return self.defined_twice(loc, first.loc, format!("table {}", self.module.names.item(name)));
        }
        self.module.tables[id] = Table { name, loc, parent, scope };
        Ok(())
    }

    fn defined_twice(&mut self, loc: crate::Loc, first: crate::Loc, what: String) -> Parsed<()> {
        let error = self.module.error(Code::Redefinition, loc, format!("{what} is defined twice"));
        self.fail(error.note_at(self.module.sources.place(first), "the other definition"))
    }

    fn structure(&mut self) -> Parsed<()> {
        let mutable = self.eat_word("mutable");
        self.expect_word("struct")?;
        let (loc, word) = (self.loc(), self.text());
        let name = self.name("the struct's name")?;
        if Type::from_word(word).is_some() {
            return self.error(loc, format!("`{word}` is already a type"));
        }
        let id = self.struct_named(name, loc);
        let repeated = std::mem::replace(&mut self.structs[&name].defined, true);
        let params = self.declare_type_params()?;
        let (packed, byval, align) = (self.eat_word("packed"), self.eat_word("byval"), self.alignment()?);
        let mut def = StructDef { name, loc, params, mutable, packed, byval, align, ..StructDef::default() };
        let mut seen = FxHashSet::default();
        self.expect(b'{')?;
        self.list(b'}', |parser| {
            let (loc, word) = (parser.loc(), parser.text());
            let field = parser.name("a field's name")?;
            if !seen.insert(field) {
                return parser.error(loc, format!("the field `{word}` is defined twice"));
            }
            parser.expect(b':').and_then(|()| parser.ty()).map(|ty| def.fields.push((field, ty)))
        })?;
        let first = &self.module.types.structs[id];
        if repeated && (*first != StructDef { loc: first.loc, ..def.clone() } || first.loc >= self.cursor.base) {
            return self.defined_twice(loc, first.loc, format!("struct `{word}`"));
        }
        self.module.types.structs[id] = def;
        Ok(())
    }

    fn global(&mut self, linkage: Linkage, weak: bool) -> Parsed<()> {
        let storages = [("device", Storage::Device), ("shared", Storage::Shared)];
        let storage = storages.into_iter().find(|row| self.eat_word(row.0)).map_or(Storage::Host, |row| row.1);
        let thread_local = storage == Storage::Host && self.eat_word("thread_local");
        let constant = self.eat_word("const");
        if !constant {
            self.expect_word("global")?;
        }
        let (loc, name) = (self.loc(), self.item_name("the global's name, such as `@count`")?);
        let ty = self.expect(b':').and_then(|()| self.ty())?;
        let align = self.alignment()?.unwrap_or(1);
        let initializer = (linkage != Linkage::Extern && self.eat(b'=')).then(|| self.here());
        if initializer.is_some() {
            self.skip_token_or_group();
            if self.eat(b'+') {
                self.advance();
            }
        } else if constant && linkage != Linkage::Extern {
            return self.expected("`=` and the constant's value");
        }
        let item = Global { loc, linkage, storage, constant, weak, thread_local, align, ..Global::new(name, ty) };
        self.globals.push(Header { file: self.cursor.base, item, rest: initializer });
        Ok(())
    }

    fn function(&mut self, linkage: Linkage, weak: bool) -> Parsed<()> {
        if self.at_word("device") && linkage == Linkage::Internal {
            return self.error(self.loc(), "only an `export` or `extern` function can be marked `device`; any other runs on the side that calls it");
        }
        let (device, kernel) = (self.eat_word("device"), self.eat_word("kernel"));
        let mut overlay = None;
        if self.eat_word("overlay") {
            self.expect(b'(')?;
            overlay = Some(self.table_named()?.1);
            self.expect(b')')?;
        }
        self.expect_word("fn")?;
        let (loc, name) = (self.loc(), self.item_name("the function's name, such as `@main`")?);
        let type_params = self.declare_type_params()?;
        let (signature, param_names) = self.signature(linkage)?;
        let attributes = Attributes { weak, ..self.attributes()? };
        let loc = self.foreign_loc()?.unwrap_or(loc);
        let body = match linkage {
            Linkage::Extern if self.token.kind == Kind::End || self.at_item() => None,
            Linkage::Extern => return self.expected_one_of("an attribute or the next item", attribute_words()),
            _ if self.at(b'{') => {
                let start = self.here();
                self.skip_token_or_group();
                Some(Unread { start, bytes: self.previous_end - start.at, params: param_names })
            }
            _ => return self.expected_one_of("an attribute or `{`", attribute_words()),
        };
        let plain = Function::new(name, signature);
        let item = Function { loc, type_params, linkage, kernel, device, overlay, attributes, ..plain };
        self.functions.push(Header { file: self.cursor.base, item, rest: body });
        Ok(())
    }

    fn signature(&mut self, linkage: Linkage) -> Parsed<(Signature, ParamNames)> {
        let (mut signature, mut names) = (Signature::new([], Type::VOID), Vec::new());
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if signature.variadic {
                return parser.expected("`)`");
            }
            signature.variadic = parser.eat_if(parser.token.kind == Kind::Ellipsis);
            if signature.variadic {
                return Ok(());
            }
            if linkage != Linkage::Extern || parser.token.kind == Kind::Value {
                names.push(parser.value_name("a parameter, such as `%x: i64`")?);
                parser.expect(b':')?;
            }
            parser.param().map(|param| signature.params.push(param))
        })?;
        if self.eat_if(self.token.kind == Kind::Arrow) {
            signature.result = self.param()?;
        }
        Ok((signature, names))
    }

    fn param(&mut self) -> Parsed<Param> {
        Ok(Param { ty: self.ty()?, unsigned: self.eat_word("unsigned"), noalias: self.eat_word("noalias") })
    }

    fn attributes(&mut self) -> Parsed<Attributes> {
        let mut attributes = Attributes::default();
        while self.token.kind == Kind::Word {
            match self.text() {
                "total" => attributes.promises = EffectSet::TOTAL,
                "consistent_overlay" => attributes.consistent_overlay = true,
                "convergent" => attributes.convergent = true,
                "opaque" => attributes.opaque = true,
                "abi" => {
                    self.advance();
                    self.expect(b'(')?;
                    attributes.abi = Some(self.keyword(Abi::ALL, Abi::word)?);
                    self.expect(b')')?;
                    continue;
                }
                word if let Some(effect) = Effect::from_word(word) => {
                    attributes.promises = (attributes.promises | effect).closed();
                }
                word if let Some(inlining) = Inlining::from_word(word) => {
                    if attributes.inlining.replace(inlining).is_some_and(|earlier| earlier != inlining) {
                        return self.error(self.loc(), "a function cannot be both `inline` and `noinline`");
                    }
                }
                _ => break,
            }
            self.advance();
        }
        Ok(attributes)
    }

    pub(super) fn report_undeclared(&mut self) {
        self.headers_done = true;
        for (&name, declared) in self.structs.iter().filter(|entry| !entry.1.defined).take(MAX_ERRORS) {
            self.errors.push(self.unknown_type(name, declared.first_use));
        }
        let names = &self.module.names;
        let is_known =
            |name: Name, declared: &Declared<TableId>| declared.defined || &names[name] == crate::library::FAST_TABLE;
        for (&name, declared) in self.tables.iter().filter(|entry| !is_known(*entry.0, entry.1)).take(MAX_ERRORS) {
            let known = self.tables.iter().filter(|entry| entry.1.defined).map(|entry| names.item(*entry.0));
            let error = self.module.error(
                Code::UnknownName,
                declared.first_use,
                format!("there is no table {}", names.item(name)),
            );
            self.errors.push(error.suggest(&names.item(name), known));
        }
    }
}

fn attribute_words() -> impl Iterator<Item = &'static str> {
    let others = ["total", "consistent_overlay", "convergent", "opaque", "abi", "inline", "noinline"];
    Effect::ALL.iter().map(|effect| effect.word()).chain(others)
}
