//! The top level of a module: the target, globals and the headers of functions.

use super::cursor::unescape;
use super::{Attributes, Cursor, Form, Kind, Lazy, Operand, Prototype, Reader, Token};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Abi, Effect, FuncId, Function, Global, GlobalId, Linkage, Name, Symbol, Type};

/// A function whose body is still to be translated.
pub struct Definition<'s> {
    pub id: FuncId,
    pub prototype: Prototype,
    pub param_names: Vec<Option<Token<'s>>>,
    /// Just inside the opening brace.
    pub body: Cursor<'s>,
}

/// An item that has a symbol: its name, and where it starts.
struct Declaration<'s> {
    name: Token<'s>,
    place: Cursor<'s>,
}

fn starts_irc_text(place: Cursor) -> bool {
    const WORDS: [&str; 9] = ["fn", "export", "extern", "kernel", "struct", "mutable", "table", "global", "const"];
    place.word().is_some_and(|word| WORDS.contains(&word)) || place.is(b'/') && place.peek().kind == Kind::Mark(b'/')
}

impl<'s> Reader<'s> {
    /// Reads all but the bodies of functions, which it returns.
    pub fn items(&mut self) -> Vec<Definition<'s>> {
        let (mut initializers, mut definitions) = (Vec::new(), Vec::new());
        for Declaration { name, place } in self.outline() {
            if self.symbols.insert(name.text.into(), None).is_some() {
                self.report(malformed(name.at, format!("`@{}` is defined twice", name.text)));
            }
            self.cursor = place;
            let declared = match place.token.kind {
                Kind::Global => self.global().map(|initializer| initializers.extend(initializer)),
                _ => self.function_header().map(|definition| definitions.extend(definition)),
            };
            self.report(declared);
        }
        for (id, initializer) in initializers {
            let initialized = self.image(&initializer).map(|image| self.module.globals[id].init = image);
            self.report(initialized);
        }
        definitions
    }

    pub fn report(&mut self, result: Imported<()>) {
        result.unwrap_or_else(|refusal| self.refusals.add(refusal));
    }

    /// Finds where each item starts, looking at little more than the first token of each line.
    fn outline(&mut self) -> Vec<Declaration<'s>> {
        let mut declarations = Vec::new();
        while self.cursor.token.kind != Kind::End {
            let place = self.cursor;
            if declarations.is_empty() && starts_irc_text(place) {
                self.report(malformed(
                    place.at(),
                    "this looks like irc's own text, which `irc opt` reads with no import",
                ));
                break;
            }
            let outlined =
                self.outline_item().map(|name| declarations.extend(name.map(|name| Declaration { name, place })));
            self.report(outlined);
            self.cursor = place;
            self.cursor.skip_line();
            if place.word() == Some("define") {
                while !self.cursor.is(b'}') && self.cursor.token.kind != Kind::End {
                    self.cursor.skip_line();
                }
                if !self.cursor.eat(b'}') {
                    self.report(malformed(place.at(), "no line starts with the `}` that ends this function"));
                }
            }
        }
        declarations
    }

    /// Returns the item's name, if it has a symbol.
    fn outline_item(&mut self) -> Imported<Option<Token<'s>>> {
        let start = self.cursor;
        let token = self.cursor.advance();
        match (token.kind, token.text) {
            (Kind::Global, _) => return Ok(Some(token)),
            (Kind::Word, "define" | "declare") => {
                while self.cursor.token.kind != Kind::Global && !self.cursor.token.starts_line {
                    self.cursor.advance();
                }
                let name = self.cursor.take(Kind::Global, "the function's name")?;
                // An intrinsic is translated where it is called.
                return Ok((token.text == "define" || !name.text.starts_with("llvm.")).then_some(name));
            }
            (Kind::Local, name) => {
                self.cursor.expect(b'=')?;
                self.cursor.expect_word("type")?;
                if !self.note_named_type(name, self.cursor) {
                    return malformed(token.at, format!("`%{name}` is defined twice"));
                }
            }
            (Kind::Word, "attributes") => {
                let group = self.cursor.take(Kind::Hash, "the group's number")?;
                self.cursor.expect(b'=')?;
                self.cursor.expect(b'{')?;
                self.attribute_groups.insert(group.text, Lazy::Unread(self.cursor));
            }
            (Kind::Word, "target") => self.target()?,
            (Kind::Word, "module") => return unsupported(token.at, "inline assembly (`module asm`)"),
            (Kind::Word, name) if name.starts_with('$') => return unsupported(token.at, "a `comdat`"),
            (Kind::Metadata, name @ ("llvm.linker.options" | "llvm.dependent-libraries")) => {
                return unsupported(token.at, format_args!("directions to the linker (`!{name}`)"));
            }
            (Kind::Word, "source_filename") | (Kind::Metadata, _) => {}
            _ => return start.expected("an item of LLVM IR"),
        }
        Ok(None)
    }

    fn target(&mut self) -> Imported<()> {
        let key = self.cursor.take(Kind::Word, "`triple` or `datalayout`")?.text;
        self.cursor.expect(b'=')?;
        let Token { text, at, .. } = self.cursor.take(Kind::Text, "quoted text")?;
        let is_known = match key {
            "triple" => text.starts_with("x86_64-") && text.contains("-linux") && !text.ends_with("x32"),
            _ => text.starts_with("e-") && text.contains("-i64:64-i128:128-") && !text.contains("-p:"),
        };
        if is_known { Ok(()) } else { unsupported(at, format_args!("the {key} `{text}`: only x86-64 Linux is known")) }
    }

    fn symbol_name(&mut self, token: Token) -> Imported<Name> {
        match String::from_utf8(unescape(token.text)) {
            Ok(name) if !name.is_empty() && !name.starts_with('\x01') => Ok(self.module.names.intern(&name)),
            _ => unsupported(token.at, format_args!("the symbol name `{}`", token.text)),
        }
    }

    /// Declares a global, and returns its initializer, which is read later.
    fn global(&mut self) -> Imported<Option<(GlobalId, Operand<'s>)>> {
        let name = self.cursor.advance();
        match name.text {
            "llvm.global_ctors" => return unsupported(name.at, "global constructors (`@llvm.global_ctors`)"),
            "llvm.global_dtors" => return unsupported(name.at, "global destructors (`@llvm.global_dtors`)"),
            special if special.starts_with("llvm.") => return unsupported(name.at, format_args!("`@{special}`")),
            _ => self.cursor.expect(b'=')?,
        }
        let has_initializer = self.cursor.word() != Some("external");
        let attributes = self.attributes()?;
        let constant = self.cursor.eat_word("constant");
        if !constant {
            self.cursor.expect_word("global")?;
        }
        let ty = self.ty()?;
        let initializer = if has_initializer { Some(self.operand(ty)?) } else { None };
        let natural = self.align(ty);
        let align = self.global_alignment()?.unwrap_or(natural);
        let linkage = attributes.linkage.unwrap_or(Linkage::Export);
        if let Some(Operand { form: Form::Bytes(bytes), .. }) = &initializer
            && let [text @ .., 0] = bytes.as_slice()
            && (constant && attributes.unnamed && linkage == Linkage::Internal && align == 1)
        {
            self.symbols.insert(name.text.into(), Some(Symbol::Str(self.module.intern_string(text))));
            return Ok(None);
        }
        let mut held = self.held(ty);
        if linkage == Linkage::Extern && align < natural {
            // The global is held as bytes, because its type would claim more alignment than the definition gives.
            held = self.module.types.array(Type::I8, self.module.types.size(held));
        }
        let (loc, align) = (self.loc(name.at), if align > natural { align } else { 1 });
        let global = Global { loc, linkage, constant, align, ..Global::new(self.symbol_name(name)?, held) };
        let id = self.module.globals.push(global);
        self.symbols.insert(name.text.into(), Some(Symbol::Global(id)));
        Ok(initializer.filter(|_| linkage != Linkage::Extern).map(|initializer| (id, initializer)))
    }

    /// Reads the rest of a global's line.
    fn global_alignment(&mut self) -> Imported<Option<u32>> {
        let mut attributes = Attributes::default();
        while self.cursor.eat_comma() {
            self.more_attributes(&mut attributes)?;
        }
        self.cursor.end_line().map(|()| attributes.align)
    }

    fn function_header(&mut self) -> Imported<Option<Definition<'s>>> {
        let has_body = self.cursor.advance().text == "define";
        self.skip_attachments();
        let leading = self.attributes()?;
        let at = self.cursor.at();
        let result = self.result_type()?;
        let result = self.result(result, &leading, at)?;
        let name = self.cursor.take(Kind::Global, "the function's name")?;
        let mut prototype = Prototype { params: Vec::new(), result, variadic: false };
        let param_names = self.parameters(&mut prototype)?;
        let trailing = self.attributes()?;
        if trailing.align.is_some() {
            return unsupported(name.at, "a function with an alignment of its own (`align`)");
        }
        let types = Vec::from_iter(prototype.params.iter().chain([&prototype.result]).map(|passing| passing.ty));
        if !has_body && types.into_iter().any(|ty| self.as_vector(ty).is_some() && self.size(ty) > 16) {
            return unsupported(name.at, "an external function that takes or returns a vector of more than 16 bytes");
        }
        self.skip_attachments();
        if has_body {
            self.cursor.expect(b'{')?
        } else {
            self.cursor.end_line()?
        }

        let mut function = Function::new(self.symbol_name(name)?, prototype.signature());
        function.loc = self.loc(name.at);
        function.linkage = match leading.linkage {
            _ if !has_body => Linkage::Extern,
            Some(Linkage::Internal) if name.text == "main" => return unsupported(name.at, "a `static` `main`"),
            Some(linkage) => linkage,
            None if name.text == "main" => Linkage::Internal,
            None => Linkage::Export,
        };
        let is_extern = function.is_extern();
        function.attributes.promises = if is_extern { trailing.promises() } else { Effect::Nothrow.into() };
        function.attributes.inlining = trailing.inlining.filter(|_| !is_extern);
        // clang expands `va_arg` in the body, and that code finds arguments only where the C convention puts them.
        function.attributes.abi = (prototype.variadic && function.linkage == Linkage::Internal).then_some(Abi::C);
        let id = self.module.functions.push(function);
        self.symbols.insert(name.text.into(), Some(Symbol::Function(id)));
        Ok((!is_extern).then_some(Definition { id, prototype, param_names, body: self.cursor }))
    }

    /// Reads a parameter list into `prototype`, and returns the parameters' names.
    fn parameters(&mut self, prototype: &mut Prototype) -> Imported<Vec<Option<Token<'s>>>> {
        self.cursor.expect(b'(')?;
        self.list(b')', |reader| {
            if reader.cursor.eat_word("...") {
                prototype.variadic = true;
                return Ok(None);
            }
            let at = reader.cursor.at();
            let (ty, attributes) = (reader.ty()?, reader.attributes()?);
            prototype.params.push(reader.parameter(ty, &attributes, at)?);
            Ok((reader.cursor.token.kind == Kind::Local).then(|| reader.cursor.advance()))
        })
    }

    /// Skips what stands in a header like `!dbg !7`.
    fn skip_attachments(&mut self) {
        while self.cursor.token.kind == Kind::Metadata && !self.cursor.token.starts_line {
            self.cursor.advance();
        }
    }
}
