//! Removing items from a program, and giving a struct's name to another struct.
//!
//! Handles stay valid, so a removed item leaves an empty entry with no name. A struct is never deleted, since other items may use
//! it. It only loses its name.

use super::{Errors, Outline, Program, refusal};
use crate::{
    Copier, FuncId, Function, Global, GlobalId, Loc, Module, Name, Signature, StructId, Symbol, Table, TableId, Type,
    TypeKind,
};
use rustc_hash::FxHashSet;

/// Something that [`Program::remove`] can remove.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Item {
    /// One method. [`Program::methods`] gives all of a name.
    Method(FuncId),
    /// A variable or a `const`.
    Global(GlobalId),
    /// An overlay table.
    Table(TableId),
    /// The struct of which this is a type.
    Struct(Type),
}

impl Program {
    /// Removes these items together. It is an error, and nothing changes, if an item that stays takes the address of one, or is an
    /// overlay or a child of a removed table. A call of a removed method is looked up again.
    pub fn remove(&mut self, items: impl IntoIterator<Item = Item>) -> Result<(), Errors> {
        let items = crate::OrderedSet::from_iter(items);
        if !items.iter().all(|&item| self.has(item)) {
            return Err(refusal("an item has been removed already, or belongs to another program"));
        }
        if let Some((user, used)) = self.remaining_user(&items.iter().copied().collect()) {
            let [user, used] = [user, used].map(|item| self.module.names.item(self.name_of(item)));
            return Err(refusal(format!("{used} cannot be removed without {user}, which uses it")));
        }
        items.into_iter().for_each(|item| self.remove_one(item));
        self.collect_garbage();
        Ok(())
    }

    pub(super) fn has(&self, item: Item) -> bool {
        self.name_of(item) != Name::NONE
    }

    fn name_of(&self, item: Item) -> Name {
        let Module { functions, globals, tables, types, .. } = &self.module;
        match item {
            Item::Method(id) => functions.get(id).map(|it| it.name),
            Item::Global(id) => globals.get(id).map(|it| it.name),
            Item::Table(id) => tables.get(id).map(|it| it.name),
            Item::Struct(ty) => match types.contains(ty).then(|| types.kind(ty)) {
                Some(&TypeKind::Struct(id, _)) => {
                    types.structs.get(id).filter(|it| it.former_name == Name::NONE).map(|it| it.name)
                }
                _ => None,
            },
        }
        .unwrap_or(Name::NONE)
    }

    /// An item that stays, and one of `removed` that it refers to.
    fn remaining_user(&self, removed: &FxHashSet<Item>) -> Option<(Item, Item)> {
        let Module { functions, globals, tables, .. } = &self.module;
        let item = |symbol| match symbol {
            Symbol::Function(id) => Some(Item::Method(id)),
            Symbol::Global(id) => Some(Item::Global(id)),
            Symbol::Str(_) => None,
        };
        let of_methods = self.outlines.iter().flat_map(|(id, outline)| {
            let used = outline.symbols.iter().copied().filter_map(item).chain(functions[id].overlay.map(Item::Table));
            used.map(move |used| (Item::Method(id), used))
        });
        let of_globals = globals.iter().flat_map(|(id, global)| {
            global.init.addresses().iter().filter_map(move |(_, to)| Some((Item::Global(id), item(to.symbol)?)))
        });
        let of_tables = tables.iter().filter_map(|(id, table)| Some((Item::Table(id), Item::Table(table.parent?))));
        of_methods
            .chain(of_globals)
            .chain(of_tables)
            .find(|(user, used)| removed.contains(used) && !removed.contains(user))
    }

    fn remove_one(&mut self, item: Item) {
        let (name, module) = (self.name_of(item), &mut self.module);
        match item {
            Item::Method(id) => {
                module.functions[id] = Function::new(Name::NONE, Signature::new([], Type::VOID));
                self.outlines[id] = Outline::new(&module.functions[id].body, self.outlines[id].digest);
                self.methods.entry(name).or_default().retain(|&other| other != id);
                if self.methods[&name].is_empty() {
                    self.methods.remove(&name);
                }
                self.changes.note_removed(name);
            }
            Item::Global(id) => {
                module.globals[id] = Global::new(Name::NONE, Type::I8);
                self.globals.remove(&name);
                self.changes.note_removed(name);
            }
            Item::Table(id) => {
                module.tables[id] = Table { name: Name::NONE, loc: Loc::NONE, parent: None, scope: None };
                self.tables.remove(&name);
                self.changes.note_table();
            }
            Item::Struct(_) => self.retire_struct(name),
        }
        self.has_gaps = true;
    }

    /// Renames the struct that has this name, if there is one, from `S` to `S.1` or the like.
    pub(super) fn retire_struct(&mut self, name: Name) {
        let Some(id) = self.structs.remove(&name) else { return };
        let (names, first) = (&mut self.module.names, self.retired.len() + 1);
        let base = names[name].to_owned();
        let mut candidates = (first..).map(|number| names.intern(&format!("{base}.{number}")));
        let fresh = candidates.find(|name| !self.structs.contains_key(name)).unwrap_or(Name::NONE);
        let definition = &mut self.module.types.structs[id];
        if definition.former_name == Name::NONE {
            definition.former_name = name;
        }
        definition.name = fresh;
        self.structs.insert(fresh, id);
        self.retired.insert(self.module.struct_digest(id), id);
        self.has_gaps = true;
    }

    /// Prepares for a struct that has this name and digest. If the program has that struct or once had it, the name is given to it,
    /// and it is the result. Otherwise the name is left free.
    pub(super) fn claim_struct_name(&mut self, name: Name, digest: crate::Digest) -> Option<StructId> {
        if let Some(&id) = self.structs.get(&name).filter(|&&id| self.module.struct_digest(id) == digest) {
            return Some(id);
        }
        self.retire_struct(name);
        let id = self.retired.remove(&digest)?;
        let definition = &mut self.module.types.structs[id];
        self.structs.remove(&definition.name);
        (definition.name, definition.former_name) = (name, Name::NONE);
        self.structs.insert(name, id);
        Some(id)
    }

    /// A copy of the module with nothing left of what has been removed.
    pub(super) fn without_gaps(&self) -> Module {
        let (from, mut copy) = (&self.module, Module::default());
        let mut copier = Copier::new(from, &mut copy).keeping_new_names();
        let named = from.types.structs.iter().filter(|(_, definition)| definition.former_name == Name::NONE);
        named.for_each(|(id, _)| _ = copier.structure(id));
        from.tables.keys().filter(|&id| self.has(Item::Table(id))).for_each(|id| _ = copier.table(id));
        let globals = || from.globals.keys().filter(|&id| self.has(Item::Global(id)));
        let methods = || from.functions.keys().filter(|&id| self.has(Item::Method(id)));
        // Items are numbered as they are first mentioned, so this keeps the methods in their order.
        methods().for_each(|id| _ = copier.mention_function(id));
        globals().for_each(|id| _ = copier.global(id));
        methods().for_each(|id| _ = copier.function(id));
        copier.finish();
        copy
    }
}
