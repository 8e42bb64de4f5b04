//! The parser. It reads the headers of all items first, so that bodies and initializers can name any of them.

mod body;
mod init;
mod inst;
mod items;
mod link;
mod shares;
mod surroundings;
mod types;

pub(super) use items::ITEM_WORDS;

pub use inst::instruction_words;

use super::lexer::{Kind, Token, skip_blanks, token_at};
use super::literal::unescape;
use crate::builder::Program;
use crate::code::Code;
use crate::elaborate::elaborate_items;
use crate::verify::{Callees, MAX_ERRORS, check_alignment, verify_items};
use crate::{
    Diagnostic, Errors, FuncId, GlobalId, Loc, Module, Name, Source, StructId, Symbol, TableId, Threads, TypeParam,
};
use rustc_hash::FxHashMap;

/// More characters than the exact value of any `f64` has.
const MAX_NUMBER_LENGTH: usize = 4096;

/// Parses and verifies one or more texts as a single module. The errors come in the order of the source.
pub fn parse(sources: &[Source]) -> Result<Module, Errors> {
    parse_on(sources, &Threads::one())
}

/// Like [`parse`], on these threads.
pub fn parse_on(sources: &[Source], threads: &Threads) -> Result<Module, Errors> {
    parse_with(sources, None, threads)
}

/// Parses a text that may use the items of a program, and call functions which neither has.
pub(crate) fn parse_fragment(source: &Source, program: &Program) -> Result<Module, Errors> {
    parse_with(std::slice::from_ref(source), Some(program), &Threads::one())
}

fn parse_with(sources: &[Source], program: Option<&Program>, threads: &Threads) -> Result<Module, Errors> {
    let has_struct_vec = sources.iter().any(|source| types::declares_struct_vec(&source.text));
    let mut parser = Parser { has_struct_vec, ..Parser::default() };
    for source in sources {
        let base = parser.module.sources.add(source.clone());
        let base = base.ok_or_else(|| vec![Code::Limit.error(None, "the input is too large: the limit is 1 GiB")])?;
        parser.resume(Cursor { text: &source.text, base, at: 0 });
        parser.items();
    }
    program.into_iter().for_each(|program| parser.borrow_from(program));
    parser.report_undeclared();
    if sources.len() > 1 {
        parser.separate_private_names();
    }
    parser.link_externs();
    if parser.errors.is_empty() {
        elaborate_items(&mut parser.module, &mut parser.errors);
    }
    // With a header missing or a type unsound, checking the bodies would report the same fault many times.
    let sound = parser.errors.is_empty();
    for (id, cursor) in std::mem::take(&mut parser.initializers).into_iter().filter(|_| sound) {
        parser.resume(cursor);
        if parser.initializer(id).is_err() && parser.errors.len() >= MAX_ERRORS {
            break;
        }
    }
    if !(parser.errors.is_empty() && parser.bodies_in_shares(threads)) {
        for (id, unread) in std::mem::take(&mut parser.bodies) {
            parser.finish_body(id, unread.as_ref(), sound);
            if parser.errors.len() >= MAX_ERRORS {
                break;
            }
        }
    }
    let Parser { module, mut errors, .. } = parser;
    if sound {
        verify_items(&module, if program.is_some() { Callees::Anywhere } else { Callees::Here }, &mut errors);
    }
    errors.sort_by_key(|error| {
        error.place.as_ref().map(|at| (sources.iter().position(|source| source.name == at.file), at.line, at.column))
    });
    errors.dedup();
    errors.truncate(MAX_ERRORS);
    if errors.is_empty() { Ok(module) } else { Err(errors.into()) }
}

/// Stands for an error that is already in [`Parser::errors`].
struct Reported;

type Parsed<T> = Result<T, Reported>;

#[derive(Clone, Copy, Default)]
struct Cursor<'s> {
    text: &'s str,
    base: Loc,
    at: usize,
}

/// A struct or table that may be named before it is declared.
#[derive(Clone)]
struct Declared<Id> {
    id: Id,
    first_use: Loc,
    defined: bool,
}

type ParamNames = Vec<(Name, Loc)>;

/// A body that has only been skipped so far.
#[derive(Clone)]
struct Unread<'s> {
    start: Cursor<'s>,
    bytes: usize,
    params: ParamNames,
}

impl Unread<'_> {
    /// Estimates the number of its instructions.
    fn instructions(&self) -> usize {
        const BYTES_PER_LINE: usize = 24;
        self.bytes / BYTES_PER_LINE
    }
}

struct Parser<'s> {
    module: Module,
    errors: Vec<Diagnostic>,
    cursor: Cursor<'s>,
    token: Token,
    previous_end: usize,
    /// The last position at which optional keywords were not found, and those keywords, for an error to suggest.
    offered: (Loc, Vec<&'static str>),
    structs: crate::OrderedMap<Name, Declared<StructId>>,
    tables: crate::OrderedMap<Name, Declared<TableId>>,
    /// What `@name` means as an operand: `None` for a function that has no single address.
    symbols: FxHashMap<Name, Option<Symbol>>,
    type_params: Vec<TypeParam>,
    /// Whether every header has been read, so that an unknown name is an error at once.
    headers_done: bool,
    /// Whether the input has a struct of its own named `vec`, which hides the vector types.
    has_struct_vec: bool,
    functions: Vec<link::FunctionHeader<'s>>,
    globals: Vec<link::Header<crate::Global, Cursor<'s>>>,
    /// What a file means by a name that another file has too.
    private_names: FxHashMap<(Loc, Name), Name>,
    bodies: Vec<(FuncId, Option<Unread<'s>>)>,
    initializers: Vec<(GlobalId, Cursor<'s>)>,
    /// The bytes that the initializers so far take up.
    data_size: u64,
    scope: body::Scope,
}

impl Default for Parser<'_> {
    fn default() -> Self {
        Self {
            module: Module::default(),
            errors: Vec::new(),
            cursor: Cursor::default(),
            token: token_at("", 0),
            previous_end: 0,
            offered: Default::default(),
            structs: Default::default(),
            tables: Default::default(),
            symbols: Default::default(),
            type_params: Vec::new(),
            headers_done: false,
            has_struct_vec: false,
            functions: Vec::new(),
            globals: Vec::new(),
            private_names: Default::default(),
            bodies: Vec::new(),
            initializers: Vec::new(),
            data_size: 0,
            scope: Default::default(),
        }
    }
}

impl<'s> Parser<'s> {
    fn resume(&mut self, cursor: Cursor<'s>) {
        self.cursor = cursor;
        self.seek(cursor.at);
    }

    #[inline(never)]
    fn seek(&mut self, at: usize) {
        self.previous_end = at;
        self.token = token_at(self.cursor.text, at);
    }

    fn here(&self) -> Cursor<'s> {
        Cursor { at: self.token.start, ..self.cursor }
    }

    fn loc(&self) -> Loc {
        self.cursor.base.plus(self.token.start)
    }

    #[inline(always)]
    fn text(&self) -> &'s str {
        &self.cursor.text[self.token.start..self.token.end]
    }

    /// Moves past the token and returns its text.
    #[inline(always)]
    fn advance(&mut self) -> &'s str {
        let text = self.text();
        self.seek(self.token.end);
        text
    }

    fn at(&self, punct: u8) -> bool {
        self.token.kind == Kind::Punct(punct)
    }

    #[inline(always)]
    fn at_word(&self, word: &str) -> bool {
        self.token.kind == Kind::Word
            && self.cursor.text.as_bytes()[self.token.start..self.token.end] == *word.as_bytes()
    }

    /// The first byte of the token after this one.
    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        let bytes = self.cursor.text.as_bytes();
        bytes.get(skip_blanks(bytes, self.token.end)).copied()
    }

    fn starts_line(&self) -> bool {
        self.cursor.text[self.previous_end..self.token.start].contains('\n')
    }

    #[inline(always)]
    fn eat_if(&mut self, found: bool) -> bool {
        if found {
            self.seek(self.token.end);
        }
        found
    }

    #[inline(always)]
    fn eat(&mut self, punct: u8) -> bool {
        self.eat_if(self.at(punct))
    }

    fn offered_at<'w>(&self, loc: Loc) -> &[&'w str] {
        if self.offered.0 == loc { &self.offered.1 } else { &[] }
    }

    /// If the token is another word, an error there may suggest this one.
    fn eat_word(&mut self, word: &'static str) -> bool {
        let (found, loc) = (self.at_word(word), self.loc());
        if !found && self.token.kind == Kind::Word {
            if std::mem::replace(&mut self.offered.0, loc) != loc {
                self.offered.1.clear();
            }
            self.offered.1.push(word);
        }
        self.eat_if(found)
    }

    #[inline(always)]
    fn expect(&mut self, punct: u8) -> Parsed<()> {
        if self.eat(punct) { Ok(()) } else { self.expected_punct(punct) }
    }

    #[cold]
    fn expected_punct(&mut self, punct: u8) -> Parsed<()> {
        self.expected(&format!("`{}`", char::from(punct)))
    }

    fn expect_word(&mut self, word: &'static str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    #[inline(always)]
    fn take(&mut self, kind: Kind, what: &str) -> Parsed<&'s str> {
        if self.token.kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    /// Reads one word of a [`Keyword`](crate::Keyword) enum.
    fn keyword<T: Copy>(&mut self, all: &[T], word: fn(T) -> &'static str) -> Parsed<T> {
        let words = || all.iter().map(|&choice| word(choice));
        match words().position(|word| self.eat_word(word)) {
            Some(position) => Ok(all[position]),
            None => self.expected(&format!("one of `{}`", words().collect::<Vec<_>>().join("`, `"))),
        }
    }

    fn fail<T>(&mut self, error: Diagnostic) -> Parsed<T> {
        self.errors.push(error);
        Err(Reported)
    }

    fn error<T>(&mut self, loc: Loc, message: impl Into<String>) -> Parsed<T> {
        self.fail(self.module.error(Code::Syntax, loc, message))
    }

    fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        self.expected_one_of(what, [])
    }

    #[cold]
    fn expected_one_of<'w, T>(&mut self, what: &str, words: impl IntoIterator<Item = &'w str>) -> Parsed<T> {
        let text = self.text();
        let found = match self.token.kind {
            Kind::End => "the end of the file".into(),
            Kind::Invalid if text.contains('"') => "text with no closing quote".into(),
            Kind::Invalid => format!("the character {:?}", text.chars().next().unwrap_or_default()),
            _ => format!("`{}`", &text[..text.floor_char_boundary(40)]),
        };
        let words = words.into_iter().chain(self.offered_at(self.loc()).iter().copied());
        self.fail(
            self.module.error(Code::Syntax, self.loc(), format!("expected {what}, found {found}")).suggest(text, words),
        )
    }

    /// Reads items separated by commas, up to and including `close`.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(b',') && !self.at(close) {
                return self.expected(&format!("`,` or `{}`", char::from(close)));
            }
        }
        Ok(())
    }

    fn name(&mut self, what: &str) -> Parsed<Name> {
        let text = self.take(Kind::Word, what)?;
        Ok(self.module.names.intern(text))
    }

    fn unescape(&mut self, quoted: &str, loc: Loc) -> Parsed<Vec<u8>> {
        let message = r#"unknown escape; those known are \n \t \r \0 \\ \" \xNN and \u{N}"#;
        unescape(quoted).or_else(|offset| self.error(loc.plus(offset), message))
    }

    fn quoted(&mut self, what: &str) -> Parsed<Vec<u8>> {
        let loc = self.loc();
        let text = self.take(Kind::Text, what)?;
        self.unescape(text, loc)
    }

    fn item_name(&mut self, what: &str) -> Parsed<Name> {
        let loc = self.loc();
        let text = &self.take(Kind::Item, what)?[1..];
        if text.starts_with(|first: char| first.is_ascii_digit()) {
            return self.error(loc, format!("only a value's name may start with a digit; write @\"{text}\""));
        }
        if !text.starts_with('"') {
            return Ok(self.module.names.intern(text));
        }
        match String::from_utf8(self.unescape(text, loc.plus(1))?) {
            Ok(name) if !name.is_empty() => Ok(self.module.names.intern(&name)),
            _ => self.error(loc, "a name must be UTF-8, and not empty"),
        }
    }

    /// Reads `@name` or a string, as an address.
    fn symbol(&mut self) -> Parsed<Symbol> {
        if self.token.kind == Kind::Text {
            let bytes = self.quoted("text")?;
            return Ok(Symbol::Str(self.module.intern_string(&bytes)));
        }
        let loc = self.loc();
        let name = self.item_name("a global or function")?;
        let text = || self.module.names.item(name);
        let error = match self.symbols.get(&self.own_name(name)) {
            Some(&Some(symbol)) => return Ok(symbol),
            Some(None) => self
                .module
                .error(Code::InvalidIr, loc, format!("{} has no single address", text()))
                .note("only a function with one plain method, and no type parameters, can be used as a ptr"),
            None => {
                let globals = self.module.globals.values().map(|global| global.name);
                let known = globals.chain(self.module.functions.values().map(|function| function.name));
                let known = known.map(|name| self.module.names.item(name));
                self.module
                    .error(Code::UnknownName, loc, format!("there is no global or function {}", text()))
                    .suggest(&text(), known)
            }
        };
        self.fail(error)
    }

    /// The number that the token is, if it is one, and its suffix.
    fn number(&mut self) -> Parsed<Option<(crate::Literal, Option<crate::Type>)>> {
        if self.token.kind == Kind::Number && self.text().len() > MAX_NUMBER_LENGTH {
            return self.fail(self.module.error(
                Code::Limit,
                self.loc(),
                format!("this number is too long: the limit is {MAX_NUMBER_LENGTH} characters"),
            ));
        }
        Ok(super::literal::parse_number(self.text()))
    }

    fn integer<T: TryFrom<i128>>(&mut self, what: &str) -> Parsed<T> {
        let parsed = if self.token.kind == Kind::Number { self.number()? } else { None };
        let Some((crate::Literal::Integer(number), _)) = parsed else { return self.expected(what) };
        let Ok(number) = T::try_from(number) else { return self.expected(what) };
        self.advance();
        Ok(number)
    }

    /// Reads `align(N)` if it is there.
    fn alignment(&mut self) -> Parsed<Option<u32>> {
        // A block may be called `align`, but its parameters start with `%`.
        let number = token_at(self.cursor.text, token_at(self.cursor.text, self.token.end).end).kind == Kind::Number;
        if !(number && self.peek() == Some(b'(') && self.eat_word("align")) {
            return Ok(None);
        }
        self.expect(b'(')?;
        let (loc, align) = (self.loc(), self.integer::<u32>("an alignment")?);
        check_alignment(align).or_else(|message| self.error(loc, message))?;
        self.expect(b')').map(|()| Some(align))
    }

    /// Reads `at "file":line:column` if it is there.
    fn foreign_loc(&mut self) -> Parsed<Option<Loc>> {
        if !self.eat_if(self.at_word("at") && self.peek() == Some(b'"')) {
            return Ok(None);
        }
        let file = self.quoted("a file name")?;
        let line = self.expect(b':').and_then(|()| self.integer("a line number"))?;
        let column = self.expect(b':').and_then(|()| self.integer("a column number"))?;
        Ok(Some(self.module.sources.foreign(crate::Place::new(String::from_utf8_lossy(&file), line, column))))
    }
}
