//! Reading everything but instructions.

mod attributes;
mod cursor;
mod initializer;
mod items;
mod operand;
mod signature;
mod types;

pub use cursor::{Kind, Token};
pub use items::Definition;
pub use operand::{Form, Gep, Operand};
pub use signature::{Passing, Prototype};
pub use types::{Ty, container};

use crate::refusal::{Imported, Refusal, Refusals, unsupported};
use attributes::Attributes;
use cursor::Cursor;
use irc_ir::{Code, Diagnostic, Errors, Loc, Module, Source, Symbol};
use rustc_hash::FxHashMap;

/// How deeply types and constants may nest, which bounds every recursion in this crate.
const MAX_DEPTH: u32 = 100;

/// Something named that is read when it is first used, so that items may come in any order.
#[derive(Clone, Copy)]
enum Lazy<'s, T> {
    Unread(Cursor<'s>),
    Reading,
    Read(T),
    Refused,
}

/// A place in the source, and the module as far as it has been made.
pub struct Reader<'s> {
    pub cursor: Cursor<'s>,
    pub module: Module,
    pub refusals: Refusals,
    /// Holds `None` for a symbol that was refused.
    pub symbols: FxHashMap<Box<str>, Option<Symbol>>,
    types: types::TypeTable<'s>,
    attribute_groups: FxHashMap<&'s str, Lazy<'s, Attributes>>,
    /// The bytes that the initializers so far take up.
    data_size: u64,
    start: Loc,
    depth: u32,
}

impl<'s> Reader<'s> {
    pub fn new(source: &'s Source) -> Result<Self, Diagnostic> {
        let mut module = Module::default();
        let too_large = || Code::Limit.error(None, format!("{} is larger than 1 GiB", source.name));
        Ok(Self {
            start: module.sources.add(source.clone()).ok_or_else(too_large)?,
            cursor: Cursor::new(&source.text),
            module,
            refusals: Refusals::default(),
            symbols: FxHashMap::default(),
            types: types::TypeTable::default(),
            attribute_groups: FxHashMap::default(),
            data_size: 0,
            depth: 0,
        })
    }

    pub fn finish(self) -> Result<Module, Errors> {
        let errors = self.refusals.into_diagnostics(&self.module, self.start);
        if errors.is_empty() { Ok(self.module) } else { Err(errors.into()) }
    }

    pub fn loc(&self, at: usize) -> Loc {
        self.start.plus(at)
    }

    pub fn symbol(&self, name: &str, at: usize) -> Imported<Symbol> {
        match self.symbols.get(name) {
            Some(symbol) => symbol.ok_or(Refusal::Inherited),
            None => self.refusals.unknown(at, ("symbol", '@'), name, self.symbols.keys()),
        }
    }

    /// Reads items separated by commas, and the closing mark.
    pub fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Imported<T>) -> Imported<Vec<T>> {
        let mut items = Vec::new();
        while !self.cursor.eat(close) {
            if !items.is_empty() {
                self.cursor.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Imported<T>) -> Imported<T> {
        if self.depth == MAX_DEPTH {
            return unsupported(self.cursor.at(), format_args!("what nests more than {MAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads at another position of the text, and then returns to the current one.
    fn elsewhere<T>(&mut self, place: Cursor<'s>, read: impl FnOnce(&mut Self) -> Imported<T>) -> Imported<T> {
        let here = std::mem::replace(&mut self.cursor, place);
        let result = self.nested(read);
        self.cursor = here;
        result
    }
}
