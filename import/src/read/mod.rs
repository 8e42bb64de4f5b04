//! Reading everything but instructions.

mod attributes;
mod cursor;
mod debug;
mod initializer;
mod items;
mod link;
mod operand;
mod signature;
mod types;

pub use cursor::{Kind, Token, unescape};
pub use items::{Definition, FunctionBody};
pub use link::{Linked, is_stub};
pub use operand::{Form, Gep, Operand};
pub use signature::{Passing, Prototype};
pub use types::{Ty, container};

use crate::library::Needs;
use crate::refusal::{Imported, Refusal, Refusals, unsupported};
use attributes::{Attributes, Binding};
use cursor::Cursor;
use irc_ir::{Code, Diagnostic, Errors, FuncId, Loc, Module, OrderedMap, OrderedSet, Side, Source, Symbol, Type};
use rustc_hash::{FxHashMap, FxHashSet};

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

/// What belongs to one file.
#[derive(Default)]
pub struct File<'s> {
    pub side: Side,
    pub refusals: Refusals,
    /// Holds `None` for a symbol that was refused.
    pub symbols: FxHashMap<Box<str>, Option<Symbol>>,
    /// The names of the `extern __shared__` arrays.
    pub dynamic_shared: FxHashSet<&'s str>,
    /// The function and the name of each label whose address is taken. That address is its position here, plus one.
    labels: OrderedSet<(&'s str, &'s str)>,
    named_types: FxHashMap<&'s str, Lazy<'s, Ty>>,
    attribute_groups: FxHashMap<&'s str, Lazy<'s, Attributes>>,
    metadata: debug::Metadata<'s>,
    /// The file that it was compiled from.
    source_name: &'s str,
    text: &'s str,
    start: Loc,
}

/// A place in one of the files, and the module as far as it has been made.
pub struct Reader<'s> {
    pub cursor: Cursor<'s>,
    pub module: Module,
    /// The file that is being read. It is taken out of `files` meanwhile.
    pub file: File<'s>,
    files: Vec<File<'s>>,
    current: usize,
    /// The host's symbols that every file sees.
    pub externals: FxHashMap<Box<str>, Symbol>,
    pub needs: Needs,
    /// The kernel of each stub.
    pub stubs: OrderedMap<FuncId, FuncId>,
    /// The functions that [`crate::glue`] has made, by their kernel and by the type of their values.
    pub launchers: FxHashMap<FuncId, FuncId>,
    pub printers: FxHashMap<Option<Type>, FuncId>,
    /// Whether the function whose parameters are being read is called only by imported code, as a kernel or its stub is.
    pub is_own_convention: bool,
    types: types::TypeTable,
    /// The bytes that the initializers so far take up.
    data_size: u64,
    depth: u32,
}

impl<'s> Reader<'s> {
    pub fn new(sources: &'s [Source]) -> Result<Self, Diagnostic> {
        let (mut module, mut files) = (Module::default(), Vec::new());
        for source in sources {
            let too_large = || Code::Limit.error(None, format!("{} is larger than 1 GiB", source.name));
            let start = module.sources.add(source.clone()).ok_or_else(too_large)?;
            files.push(File { start, text: &source.text, ..File::default() });
        }
        let (externals, needs, stubs, launchers, printers, types) = Default::default();
        Ok(Self {
            cursor: Cursor::new(""),
            module,
            file: files.first_mut().map(std::mem::take).unwrap_or_default(),
            files,
            current: 0,
            externals,
            needs,
            stubs,
            launchers,
            printers,
            is_own_convention: false,
            types,
            data_size: 0,
            depth: 0,
        })
    }

    pub fn switch_to(&mut self, file: usize) {
        if file != self.current {
            std::mem::swap(&mut self.file, &mut self.files[self.current]);
            std::mem::swap(&mut self.file, &mut self.files[file]);
            self.current = file;
        }
    }

    fn file_count(&self) -> usize {
        self.files.len()
    }

    fn file_at(&self, file: usize) -> &File<'s> {
        if file == self.current { &self.file } else { &self.files[file] }
    }

    pub fn finish(mut self) -> Result<Module, Errors> {
        let mut errors = Vec::new();
        for file in 0..self.file_count() {
            self.switch_to(file);
            errors.extend(std::mem::take(&mut self.file.refusals).into_diagnostics(&self.module, self.file.start));
        }
        if !errors.is_empty() {
            return Err(errors.into());
        }
        self.needs.link(&mut self.module);
        Ok(self.module)
    }

    pub fn loc(&self, at: usize) -> Loc {
        self.file.start.plus(at)
    }

    pub fn symbol(&self, name: &str, at: usize) -> Imported<Symbol> {
        match self.file.symbols.get(name) {
            Some(_) if self.file.dynamic_shared.contains(name) => {
                unsupported(at, "the address of `extern __shared__` memory in an initializer")
            }
            Some(symbol) => symbol.ok_or(Refusal::Inherited),
            None => self.file.refusals.unknown(at, ("symbol", '@'), name, self.file.symbols.keys()),
        }
    }

    /// The number that stands for the address of a label.
    pub fn label_address(&mut self, function: &'s str, label: &'s str) -> u64 {
        self.file.labels.insert_full((function, label)).0 as u64 + 1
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
