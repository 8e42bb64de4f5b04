//! What a front end builds a [`Program`] with.
//!
//! ```
//! use irc_ir::builder::Program;
//! use irc_ir::opaque::Opaque;
//! use irc_ir::{Math, Type};
//!
//! let mut program = Program::new();
//! let mut f = program.function("twice");
//! let x = f.param("x", Type::I32);
//! f.returns(Type::I32);
//! let product = f.binary(Math::Mul, x, 2);
//! f.ret(product);
//! f.finish().unwrap();
//! assert!(irc_ir::print(program.module().inner()).contains("mul %x, 2"));
//! ```

mod changes;
mod control;
mod data;
mod function;
mod garbage;
mod handlers;
mod include;
mod instructions;
mod kernels;
mod lookup;
mod outline;
mod removal;
mod types;
mod variables;

#[doc(hidden)]
pub use changes::{Changes, Revision};
pub use control::Label;
pub use data::{Data, GlobalDef};
pub use function::{FunctionBuilder, Value};
pub use instructions::{Callee, Launch};
pub use lookup::Dispatch;
#[doc(hidden)]
pub use outline::Outline;
pub use removal::Item;
pub use types::{StructBuilder, TypeBuilder};
pub use variables::Variable;

use crate::code::Code;
use crate::verify::{Callees, verify_items};
use crate::{
    Arena, Errors, FuncId, Function, GlobalId, Loc, Module, Name, Opaque, SideTables, StructId, Table, TableId,
    TableScope, Type, TypeKind, Types, opaque,
};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering};

/// Tells one program, or one function under construction, from every other in the process.
///
/// It is only ever compared, so nothing that irc writes depends on it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct Stamp(u64);

impl Default for Stamp {
    /// A new one.
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A module that grows and changes an item at a time, and in which each item has been verified.
///
/// Defining an item again replaces it. A definition that is refused changes nothing. Calls name
/// their callees, which need not exist until the call is resolved.
#[derive(Debug)]
pub struct Program {
    module: Module,
    methods: FxHashMap<Name, Vec<FuncId>>,
    outlines: Arena<FuncId, Outline>,
    globals: FxHashMap<Name, GlobalId>,
    tables: FxHashMap<Name, TableId>,
    structs: FxHashMap<Name, StructId>,
    /// The structs that have lost their names, by their digests.
    retired: FxHashMap<crate::Digest, StructId>,
    /// Whether anything has been removed. `whole` is then the module without it, from when it is asked for until the next change.
    has_gaps: bool,
    whole: std::sync::OnceLock<Module>,
    changes: Changes,
    size_after_collection: usize,
}

impl Default for Program {
    fn default() -> Self {
        let (methods, outlines, globals, tables, structs, changes) = Default::default();
        let module = Module { types: Types::distinct(), ..Module::default() };
        let (retired, has_gaps, whole, size_after_collection) = Default::default();
        Self {
            module,
            methods,
            outlines,
            globals,
            tables,
            structs,
            retired,
            has_gaps,
            whole,
            changes,
            size_after_collection,
        }
    }
}

impl Program {
    /// A program with no items.
    pub fn new() -> Self {
        Self::default()
    }

    /// The whole of it, to print, interpret or optimize.
    pub fn module(&self) -> &opaque::Module {
        opaque::Module::wrap_ref(if self.has_gaps {
            self.whole.get_or_init(|| self.without_gaps())
        } else {
            &self.module
        })
    }

    /// The module that the program's handles are of. It has an entry with no name for each item that has been removed.
    #[doc(hidden)]
    pub fn items(&self) -> &Module {
        &self.module
    }

    /// When each name last changed, for whatever keeps results.
    #[doc(hidden)]
    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// The methods of a name, overlays included.
    pub fn methods(&self, name: &str) -> &[FuncId] {
        self.find(&self.methods, name).map_or(&[], Vec::as_slice)
    }

    /// What was noted of one of its methods when that was defined.
    #[doc(hidden)]
    pub fn outline(&self, id: FuncId) -> &Outline {
        &self.outlines[id]
    }

    /// The table with this name.
    pub fn find_table(&self, name: &str) -> Option<TableId> {
        self.find(&self.tables, name).copied()
    }

    /// The global with this name.
    pub fn find_global(&self, name: &str) -> Option<GlobalId> {
        self.find(&self.globals, name).copied()
    }

    pub(crate) fn struct_id(&self, name: &str) -> Option<StructId> {
        self.find(&self.structs, name).copied()
    }

    fn find<'p, T>(&self, items: &'p FxHashMap<Name, T>, name: &str) -> Option<&'p T> {
        items.get(&self.module.names.find(name)?)
    }

    /// Declares an overlay table. Look-up goes on in `parent`, or else among the plain methods. The kernels of `scope`
    /// are compiled under it.
    pub fn table(&mut self, name: &str, parent: Option<TableId>, scope: Option<TableScope>) -> Result<TableId, Errors> {
        let name = self.item_name(name).map_err(refusal)?;
        if parent.is_some_and(|parent| !self.has(Item::Table(parent))) {
            return Err(refusal("the parent has been removed, or is a table of another program"));
        }
        let (module, old) = (&mut self.module, self.tables.get(&name).copied());
        if std::iter::successors(parent, |&table| module.tables[table].parent).any(|table| Some(table) == old) {
            return Err(refusal(format!("the parents of table {} form a cycle", module.names.item(name))));
        }
        if module.tables.iter().any(|(id, other)| Some(id) != old && scope.is_some() && other.scope == scope) {
            return Err(refusal(format!("table {} is for the same device as another", module.names.item(name))));
        }
        let id = put(&mut module.tables, old, Table { name, loc: Loc::NONE, parent, scope });
        self.tables.insert(name, id);
        self.changes.note_table();
        self.whole.take();
        Ok(id)
    }

    /// The built-in table `@math.fast` of approximations, for another table to take as its parent.
    pub fn fast_math(&mut self) -> TableId {
        let name = self.module.names.intern(crate::library::FAST_TABLE);
        *self.tables.entry(name).or_insert_with(|| {
            self.changes.note_table();
            self.whole.take();
            self.module.tables.push(Table { name, loc: Loc::NONE, parent: None, scope: None })
        })
    }

    fn item_name(&mut self, text: &str) -> Result<Name, &'static str> {
        if text.is_empty() { Err("a name cannot be empty") } else { Ok(self.module.names.intern(text)) }
    }

    /// Names of values and blocks only help the reader, so one that the text form cannot write is left out.
    fn value_name(&mut self, text: &str) -> Name {
        if crate::text::is_plain_name(text) { self.module.names.intern(text) } else { Name::NONE }
    }

    /// Verifies a method, and puts it in place of the one for the same types and table, if there is one.
    fn define(&mut self, function: Function) -> Result<FuncId, Errors> {
        let module = &mut self.module;
        if self.globals.contains_key(&function.name) {
            let message = format!("{} is a global already", module.names.item(function.name));
            return Err(module.error(Code::Redefinition, function.loc, message).into());
        }
        let (count, mut errors) = (module.functions.len(), Vec::new());
        let last = module.functions.push(function);
        verify_items(&module.excerpt(|copier| _ = copier.header(last)), Callees::Anywhere, &mut errors);
        crate::elaborate::finish_function(module, last, &mut errors);
        if !errors.is_empty() {
            module.functions.truncate(count);
            return Err(errors.into());
        }
        let outline = Outline::new(&module.functions[last].body, module.method_digest(last));
        let old = self.same_method(&self.module, last);
        let module = &mut self.module;
        self.changes.note(module.functions[last].name);
        if let Some(old) = old {
            if self.outlines[old].digest != outline.digest {
                self.changes.note_replaced(crate::Symbol::Function(old));
            }
            let emptied = Function::new(Name::NONE, module.functions[last].signature.clone());
            module.functions[old] = std::mem::replace(&mut module.functions[last], emptied);
            module.functions.truncate(count);
        } else {
            self.methods.entry(module.functions[last].name).or_default().push(last);
            self.changes.note_added(module.functions[last].name, crate::Symbol::Function(last));
        }
        let id = put(&mut self.outlines, old, outline);
        self.collect_garbage();
        Ok(id)
    }

    /// The method of this program that takes the same calls as one of `other`, under a table of the same name.
    fn same_method(&self, other: &Module, id: FuncId) -> Option<FuncId> {
        let (module, new) = (&self.module, &other.functions[id]);
        fn table<'m>(module: &'m Module, function: &Function) -> Option<&'m str> {
            function.overlay.map(|table| &module.names[module.tables[table].name])
        }
        let is_same = |&old: &FuncId| {
            let old = &module.functions[old];
            let (olds, news) = (old.signature.param_types(), new.signature.param_types());
            (olds.len(), old.signature.variadic) == (news.len(), new.signature.variadic)
                && olds.zip(news).all(|(old, new)| is_same_pattern(module, old, other, new))
                && old.type_params.iter().map(|param| param.bound).eq(new.type_params.iter().map(|param| param.bound))
                && table(module, old) == table(other, new)
        };
        self.methods(&other.names[new.name]).iter().copied().find(is_same)
    }
}

/// Whether two types are the same but for the names of type parameters.
fn is_same_pattern(ours: &Module, a: Type, theirs: &Module, b: Type) -> bool {
    let (x, y) = (ours.types.kind(a), theirs.types.kind(b));
    let heads_agree = match (x, y) {
        (TypeKind::Param(x, _), TypeKind::Param(y, _)) => x == y,
        (TypeKind::Array(..), TypeKind::Array(..)) | (TypeKind::Vector(..), TypeKind::Vector(..)) => true,
        (TypeKind::Struct(x, _), TypeKind::Struct(y, _)) => {
            ours.names[ours.types.structs[*x].name] == theirs.names[theirs.types.structs[*y].name]
        }
        _ => x == y,
    };
    heads_agree && Types::parts(x).into_iter().zip(Types::parts(y)).all(|(a, b)| is_same_pattern(ours, a, theirs, b))
}

/// Replaces an item, or adds it.
fn put<K: crate::EntityRef, V>(items: &mut Arena<K, V>, old: Option<K>, item: V) -> K {
    let Some(id) = old else { return items.push(item) };
    items[id] = item;
    id
}

fn refusal(message: impl Into<String>) -> Errors {
    Code::BuilderMisuse.error(None, message).into()
}
