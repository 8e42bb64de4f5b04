//! Joins the items of several files: declarations meet their definitions, and private names are kept apart.

use super::{Parser, Unread};
use crate::code::Code;
use crate::{Function, Linkage, Loc, Name, OrderedMap, Symbol, Type, TypeParam};
use rustc_hash::FxHashMap;

/// An item whose body or initializer is yet to be read.
#[derive(Clone)]
pub(super) struct Header<Item, Rest> {
    /// The start of the file that it is in.
    pub file: Loc,
    pub item: Item,
    pub rest: Option<Rest>,
}

pub(super) type FunctionHeader<'s> = Header<Function, Unread<'s>>;

/// What dispatch tells the methods of one name and one table apart by.
fn accepts(function: &Function) -> (&[TypeParam], Vec<Type>) {
    (&function.type_params, function.signature.param_types().collect())
}

fn is_same_method(a: &Function, b: &Function) -> bool {
    a.overlay == b.overlay && a.type_params == b.type_params && a.signature.param_types().eq(b.signature.param_types())
}

impl<'s> Parser<'s> {
    /// What the file being read means by a name.
    pub(super) fn own_name(&self, name: Name) -> Name {
        self.private_names.get(&(self.cursor.base, name)).copied().unwrap_or(name)
    }

    fn make_private(&mut self, file: Loc, name: Name) -> Name {
        let names = &mut self.module.names;
        *self.private_names.entry((file, name)).or_insert_with(|| {
            let mut candidates = (1..).map(|number| format!("{}.{number}", &names[name]));
            let unused = candidates.find(|text| names.find(text).is_none()).unwrap_or_default();
            names.intern(&unused)
        })
    }

    /// Renames, within its own file, each item that is not exported and that another file defines too.
    pub(super) fn separate_private_names(&mut self) {
        let mut by_name: OrderedMap<Name, (Vec<usize>, Vec<usize>)> = OrderedMap::default();
        (0..).zip(&self.functions).for_each(|(at, header)| by_name.entry(header.item.name).or_default().0.push(at));
        (0..).zip(&self.globals).for_each(|(at, header)| by_name.entry(header.item.name).or_default().1.push(at));
        for (name, (methods, globals)) in by_name {
            let defined = globals.iter().map(|&at| &self.globals[at]).filter(|at| at.item.linkage != Linkage::Extern);
            let global_files: Vec<Loc> = defined.map(|header| header.file).collect();
            let files = || methods.iter().map(|&at| self.functions[at].file).chain(global_files.iter().copied());
            if files().min() == files().max() {
                continue;
            }
            for at in globals {
                if self.globals[at].item.linkage == Linkage::Internal {
                    self.globals[at].item.name = self.make_private(self.globals[at].file, name);
                }
            }
            if &self.module.names[name] != "main" {
                self.separate_methods(name, &methods, &global_files);
            }
        }
    }

    fn separate_methods(&mut self, name: Name, methods: &[usize], global_files: &[Loc]) {
        let headers = || methods.iter().map(|&at| &self.functions[at]);
        let clashes = |own: &&FunctionHeader| {
            let rivals = headers().filter(|other| !other.item.is_extern() && is_same_method(&own.item, &other.item));
            let mut files = rivals.map(|other| other.file).chain(global_files.iter().copied());
            own.item.linkage == Linkage::Internal && files.any(|file| file != own.file)
        };
        let clashing: Vec<_> = headers().filter(clashes).collect();
        // A file's own overlays and declarations of a private method go with it.
        let is_private = |&at: &usize| {
            let Header { file, item, .. } = &self.functions[at];
            let belongs_to = |own: &&FunctionHeader| {
                let follows = own.item.overlay.is_none() || own.item.overlay == item.overlay;
                own.file == *file && follows && accepts(&own.item) == accepts(item)
            };
            item.linkage != Linkage::Export && clashing.iter().any(belongs_to)
        };
        let (private, common): (Vec<usize>, Vec<usize>) = methods.iter().copied().partition(is_private);
        for own in private.chunk_by(|&a, &b| self.functions[a].file == self.functions[b].file).collect::<Vec<_>>() {
            let name = self.make_private(self.functions[own[0]].file, name);
            own.iter().for_each(|&at| self.functions[at].item.name = name);
            // The file still sees the other methods of the name, through copies.
            for &at in &common {
                let header = &self.functions[at];
                let is_hidden = own.iter().any(|&own| is_same_method(&self.functions[own].item, &header.item));
                if !is_hidden && !header.item.is_extern() {
                    let item = Function { name, linkage: Linkage::Internal, ..header.item.clone() };
                    self.functions.push(Header { item, ..header.clone() });
                }
            }
        }
    }

    /// Turns a weak definition into a declaration if another one wins: a strong one, or else the first.
    fn drop_overridden_definitions(&mut self) {
        fn overridden(items: &[(Name, Linkage, bool)]) -> Vec<usize> {
            let mut winners = FxHashMap::default();
            for is_weak in [false, true] {
                let exports = items.iter().enumerate().filter(|(_, it)| (it.1, it.2) == (Linkage::Export, is_weak));
                exports.for_each(|(at, item)| _ = winners.entry(item.0).or_insert(at));
            }
            let is_weak = |&at: &usize| (items[at].1, items[at].2) == (Linkage::Export, true);
            (0..items.len()).filter(is_weak).filter(|&at| winners[&items[at].0] != at).collect()
        }
        let functions =
            self.functions.iter().map(|Header { item, .. }| (item.name, item.linkage, item.attributes.weak));
        for at in overridden(&Vec::from_iter(functions)) {
            (self.functions[at].item.linkage, self.functions[at].rest) = (Linkage::Extern, None);
        }
        for at in
            overridden(&Vec::from_iter(self.globals.iter().map(|it| (it.item.name, it.item.linkage, it.item.weak))))
        {
            (self.globals[at].item.linkage, self.globals[at].rest) = (Linkage::Extern, None);
        }
    }

    /// Puts the items into the module, without the `extern` declarations of what another item provides.
    pub(super) fn link_externs(&mut self) {
        self.drop_overridden_definitions();
        let functions = std::mem::take(&mut self.functions);
        let needed = self.needed_functions(&functions);
        let mut plain_methods = FxHashMap::default();
        for (Header { item, rest, .. }, _) in functions.into_iter().zip(needed).filter(|entry| entry.1) {
            let (name, plain, generic) = (item.name, item.overlay.is_none(), !item.type_params.is_empty());
            let id = self.module.functions.push(item);
            let symbol = self.symbols.entry(name).or_insert(None);
            if plain {
                let first = plain_methods.insert(name, id).is_none();
                *symbol = (first && !generic).then_some(Symbol::Function(id));
            }
            self.bodies.push((id, rest));
        }
        let defined = self.globals.iter().map(|header| &header.item).filter(|item| item.linkage != Linkage::Extern);
        let mut provided: FxHashMap<_, _> = defined.map(|item| (item.name, (item.storage, item.loc))).collect();
        for Header { item, rest, .. } in std::mem::take(&mut self.globals) {
            match provided.get(&item.name).filter(|_| item.linkage == Linkage::Extern) {
                Some(&(storage, loc)) if storage != item.storage => {
                    self.disagree(item.name, item.loc, loc, "where it lives")
                }
                Some(_) => {}
                None => {
                    provided.insert(item.name, (item.storage, item.loc));
                    let (name, id) = (item.name, self.module.globals.push(item));
                    self.symbols.insert(name, Some(Symbol::Global(id)));
                    self.initializers.extend(rest.map(|cursor| (id, cursor)));
                }
            }
        }
    }

    /// Whether each adds to the module. Calls through a declaration that does not then follow the definition's convention.
    fn needed_functions(&mut self, functions: &[FunctionHeader]) -> Vec<bool> {
        let key = |f: &Function| (f.name, f.overlay, f.signature.param_types().collect::<Vec<_>>());
        let items = || functions.iter().map(|header| &header.item);
        let mut provided: FxHashMap<_, _> = items().filter(|f| !f.is_extern()).map(|f| (key(f), f)).collect();
        let exported: FxHashMap<_, _> = items().filter(|f| f.linkage == Linkage::Export).map(|f| (f.name, f)).collect();
        let convention = |f: &Function| f.attributes.abi.unwrap_or(crate::Abi::C);
        let is_needed = |function| {
            if !Function::is_extern(function) {
                return true;
            }
            let (other, about) = match (provided.get(&key(function)), exported.get(&function.name)) {
                (Some(other), _) if ![function.result(), Type::NEVER].contains(&other.result()) => {
                    (other, "its result type")
                }
                (Some(other), _) if other.result() != function.result() && function.result() != Type::VOID => {
                    (other, "its result type")
                }
                (Some(other), _) if other.is_extern() && convention(other) != convention(function) => {
                    (other, "its convention")
                }
                (Some(_), _) => return false,
                (None, Some(other)) => (other, "its parameter types"),
                (None, None) => return provided.insert(key(function), function).is_none(),
            };
            self.disagree(function.name, function.loc, other.loc, about);
            false
        };
        items().map(is_needed).collect()
    }

    fn disagree(&mut self, name: Name, declaration: Loc, other: Loc, about: &str) {
        let message =
            format!("this declaration of {} disagrees with another item about {about}", self.module.names.item(name));
        let error = self.module.error(Code::Redefinition, declaration, message);
        self.errors.push(error.note_at(self.module.sources.place(other), "the other item"));
    }
}
