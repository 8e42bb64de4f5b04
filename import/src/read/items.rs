//! The top level of a module: the target, globals and the headers of functions.

use super::{Attributes, Binding, Cursor, Form, Kind, Lazy, Operand, Prototype, Reader, Token, is_stub, unescape};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Abi, Effect, FuncId, Function, Global, Name, Side, Storage, StrId, Type};

/// The functions whose second return the back ends know of.
const RETURN_TWICE: [&str; 6] = ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "vfork"];

/// The text of a function, with what its header says of it.
pub struct FunctionBody<'s> {
    pub name: &'s str,
    pub prototype: Prototype,
    pub param_names: Vec<Option<Token<'s>>>,
    /// Just inside the opening brace.
    pub start: Cursor<'s>,
}

/// A function whose body is still to be translated.
pub struct Definition<'s> {
    pub file: usize,
    pub id: FuncId,
    pub body: FunctionBody<'s>,
}

/// An item as one file has it. Linking gives it its name and its linkage.
pub(super) struct Header<'s> {
    pub file: usize,
    pub side: Side,
    pub written: Token<'s>,
    pub name: String,
    pub binding: Binding,
    pub item: Item<'s>,
}

pub(super) enum Item<'s> {
    Function(Box<Function>, Option<FunctionBody<'s>>),
    Global(Global, Option<Operand<'s>>),
    Text(StrId),
    Alias(Operand<'s>),
    /// The list of constructors, or of destructors.
    Lifecycle(Operand<'s>),
}

impl Header<'_> {
    pub fn is_declaration(&self) -> bool {
        self.binding <= Binding::Declared
    }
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

fn symbol_name(token: Token) -> Imported<String> {
    match String::from_utf8(unescape(token.text)) {
        Ok(name) if !name.is_empty() && !name.starts_with('\x01') => Ok(name),
        _ => unsupported(token.at, format_args!("the symbol name `{}`", token.text)),
    }
}

impl<'s> Reader<'s> {
    /// Reads the current file, but for its initializers and the bodies of its functions.
    pub(super) fn headers(&mut self) -> Vec<Header<'s>> {
        self.cursor = Cursor::new(self.file.text);
        let mut headers = Vec::new();
        for Declaration { name: written, place } in self.outline() {
            if self.file.symbols.insert(written.text.into(), None).is_some() {
                self.report(malformed(written.at, format!("`@{}` is defined twice", written.text)));
                continue;
            }
            self.cursor = place;
            let read = match place.token.kind {
                Kind::Global => self.global(),
                _ => self.function_header(written),
            };
            let (file, side) = (self.current, self.file.side);
            let added = read.and_then(|(binding, item)| {
                headers.push(Header { file, side, written, name: symbol_name(written)?, binding, item });
                Ok(())
            });
            self.report(added);
        }
        headers
    }

    pub fn report(&mut self, result: Imported<()>) {
        result.unwrap_or_else(|refusal| self.file.refusals.add(refusal));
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
            // These only keep symbols from being dropped.
            (Kind::Global, "llvm.used" | "llvm.compiler.used") => {}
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
                self.file.attribute_groups.insert(group.text, Lazy::Unread(self.cursor));
            }
            (Kind::Word, "target") => self.target()?,
            // The C++ library's headers ask for its initialization so, which linking with it does anyway.
            (Kind::Word, "module") if start.rest_of_line().contains(".globl _ZSt21ios_base_library_initv") => {}
            (Kind::Word, "module") => return unsupported(token.at, "inline assembly (`module asm`)"),
            (Kind::Word, name) if name.starts_with('$') => {}
            (Kind::Metadata, name @ ("llvm.linker.options" | "llvm.dependent-libraries")) => {
                return unsupported(token.at, format_args!("directions to the linker (`!{name}`)"));
            }
            (Kind::Word, "source_filename") => self.file.source_name = self.cursor.peek().text,
            (Kind::Metadata, id) if start.rest_of_line().contains("!DI") => {
                self.file.metadata.nodes.insert(id, start.rest_of_line());
            }
            (Kind::Metadata, _) => {}
            _ => return start.expected("an item of LLVM IR"),
        }
        Ok(None)
    }

    fn target(&mut self) -> Imported<()> {
        let key = self.cursor.take(Kind::Word, "`triple` or `datalayout`")?.text;
        self.cursor.expect(b'=')?;
        let Token { text, at, .. } = self.cursor.take(Kind::Text, "quoted text")?;
        let is_known = match key {
            "triple" if text.starts_with("nvptx64-") => (self.file.side = Side::Device, true).1,
            "triple" => text.starts_with("x86_64-") && text.contains("-linux") && !text.ends_with("x32"),
            _ => text.starts_with("e-") && text.contains("-i64:64-i128:128-") && !text.contains("-p:"),
        };
        if is_known {
            Ok(())
        } else {
            unsupported(at, format_args!("the {key} `{text}`: only x86-64 Linux and `nvptx64` are known"))
        }
    }

    /// Reads a global. Its initializer is only parsed, since it may name symbols that are not yet known.
    fn global(&mut self) -> Imported<(Binding, Item<'s>)> {
        let name = self.cursor.advance();
        let is_lifecycle = matches!(name.text, "llvm.global_ctors" | "llvm.global_dtors");
        if name.text.starts_with("llvm.") && !is_lifecycle {
            return unsupported(name.at, format_args!("`@{}`", name.text));
        }
        self.cursor.expect(b'=')?;
        let has_initializer = !matches!(self.cursor.word(), Some("external" | "extern_weak"));
        let attributes = self.attributes()?;
        if self.cursor.eat_word("alias") {
            self.result_type()?;
            self.cursor.is(b'(').then(|| self.cursor.skip_brackets()).transpose()?;
            self.cursor.expect(b',')?;
            return Ok((attributes.binding, Item::Alias(self.typed_operand()?)));
        }
        let constant = self.cursor.eat_word("constant");
        if !constant {
            self.cursor.expect_word("global")?;
        }
        let ty = self.ty()?;
        let initializer = if has_initializer { Some(self.operand(ty)?) } else { None };
        let natural = self.align(ty);
        let (align, mut binding) = (self.global_alignment()?.unwrap_or(natural), attributes.binding);
        match initializer {
            Some(list) if is_lifecycle => return Ok((binding, Item::Lifecycle(list))),
            Some(Operand { form: Form::Bytes(ref bytes), .. })
                if let [text @ .., 0] = bytes.as_slice()
                    && (constant && attributes.unnamed && binding == Binding::Private && align == 1) =>
            {
                return Ok((binding, Item::Text(self.module.intern_string(text))));
            }
            _ => {}
        }
        let mut held = self.held(ty);
        if binding <= Binding::Declared && align < natural {
            // The global is held as bytes, because its type would claim more alignment than the definition gives.
            held = self.module.types.array(Type::I8, self.module.types.size(held));
        }
        let mut constant = constant && !attributes.is_set_from_outside;
        if (self.file.side, binding) == (Side::Device, Binding::WeaklyDeclared) {
            // It is `threadIdx` or its like, which has no contents.
            (binding, constant) = (Binding::Private, true);
        }
        const SHARED: u32 = 3;
        let storage = match self.file.side {
            Side::Device if attributes.address_space == SHARED => Storage::Shared,
            Side::Device if !constant => Storage::Device,
            _ => Storage::Host,
        };
        let (loc, align) = (self.loc(name.at), if align > natural { align } else { 1 });
        let thread_local = attributes.thread_local && !constant;
        let global = Global { loc, storage, constant, thread_local, align, ..Global::new(Name::NONE, held) };
        Ok((binding, Item::Global(global, initializer.filter(|_| binding > Binding::Declared))))
    }

    /// Reads the rest of a global's line.
    fn global_alignment(&mut self) -> Imported<Option<u32>> {
        let mut attributes = Attributes::default();
        while self.cursor.eat_comma() {
            self.more_attributes(&mut attributes)?;
        }
        self.cursor.end_line().map(|()| attributes.align)
    }

    fn function_header(&mut self, written: Token<'s>) -> Imported<(Binding, Item<'s>)> {
        self.is_own_convention = self.file.side == Side::Device || is_stub(written.text);
        let debug_loc = self.debug_loc();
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
        // C++ asks for even addresses, which every function has.
        if trailing.align > Some(2) {
            return unsupported(name.at, "a function with an alignment of its own (`align`)");
        }
        if trailing.returns_twice && !RETURN_TWICE.contains(&name.text) {
            return unsupported(name.at, "a function that returns twice, other than `setjmp` and its like");
        }
        let types = Vec::from_iter(prototype.params.iter().chain([&prototype.result]).map(|passing| passing.ty));
        if !has_body
            && self.file.side == Side::Host
            && types.into_iter().any(|ty| self.as_vector(ty).is_some() && self.size(ty) > 16)
        {
            return unsupported(name.at, "an external function that takes or returns a vector of more than 16 bytes");
        }
        self.skip_attachments();
        if has_body {
            self.cursor.expect(b'{')?
        } else {
            self.cursor.end_line()?
        }

        let binding = if has_body { leading.binding } else { leading.binding.min(Binding::Declared) };
        if (name.text, binding) == ("main", Binding::Private) {
            return unsupported(name.at, "a `static` `main`");
        }
        let mut function = Function::new(Name::NONE, prototype.signature());
        (function.loc, function.kernel) = (debug_loc.unwrap_or(self.loc(name.at)), leading.is_kernel);
        let is_defined = binding > Binding::Declared;
        function.attributes.promises = match self.file.side {
            _ if !is_defined => trailing.promises(),
            Side::Host => Effect::Nothrow.into(),
            // A failed `assert` is a throw.
            Side::Device => irc_ir::EffectSet::NONE,
        };
        function.attributes.inlining = trailing.inlining.filter(|_| is_defined && !function.kernel);
        // clang expands `va_arg` in the body, and that code finds arguments only where the C convention puts them.
        function.attributes.abi = (prototype.variadic && binding == Binding::Private).then_some(Abi::C);
        let body = FunctionBody { name: name.text, prototype, param_names, start: self.cursor };
        Ok((binding, Item::Function(function.into(), is_defined.then_some(body))))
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
