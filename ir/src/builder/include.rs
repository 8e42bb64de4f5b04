//! Taking in the items of a module that was parsed or imported.

use super::{Errors, Program, put, refusal};
use crate::code::Code;
use crate::diagnostic::catch_panic;
use crate::opaque::Opaque;
use crate::{
    Copier, Diagnostic, Digests, EntityRef, FuncId, GlobalId, Linkage, Loc, Module, Source, StructId, Symbol, Table,
};
use rustc_hash::FxHashMap;

impl Program {
    /// Parses a text of the IR, and [includes](Self::include) it.
    ///
    /// It may use the program's tables, structs and globals without declaring them, and call any function, defined or not.
    pub fn include_text(&mut self, source: &Source) -> Result<(), Errors> {
        catch_panic("parsing", || self.include(&Opaque::wrap(crate::text::parse_fragment(source, self)?)))
    }

    /// The type that the text form writes so, such as `f32`, `[i64; 4]` or `Array<f64>`. Its structs are the program's.
    pub fn parse_type(&mut self, text: &str) -> Result<crate::Type, Errors> {
        if let Some(ty) = crate::Type::from_word(text) {
            return Ok(ty);
        }
        if text.is_empty() || text.contains(['(', ')', '{', '}', '@', '/', '"']) {
            return Err(Code::Syntax.error(None, format!("`{text}` is no type")).into());
        }
        const HOLDER: &str = "irc.parsed_type";
        self.include_text(&Source::new("<type>", format!("fn @{HOLDER}(%x: [\n{text}\n; 0]) {{ entry: ret }}")))?;
        let id = self.methods(HOLDER)[0];
        let holder = self.module.functions[id].signature.params[0].ty;
        self.remove([super::Item::Method(id)])?;
        Ok(self.module.types.member(holder, 0).0)
    }

    /// Adds each item of a module, or replaces the one that it stands for. On an error, nothing has changed.
    ///
    /// An `extern` replaces no definition. A table keeps its parent and its device unless the module gives it others.
    pub fn include(&mut self, other: &crate::opaque::Module) -> Result<(), Errors> {
        let other = other.inner();
        if other.resolved {
            return Err(refusal("an optimized module cannot be included; print it and parse the text"));
        }
        let errors = self.conflicts(other);
        if !errors.is_empty() {
            return Err(errors);
        }
        let names = &other.names;
        let known = |(id, def): (StructId, &crate::StructDef)| {
            let name = self.module.names.intern(&names[def.name]);
            Some((id, self.claim_struct_name(name, other.struct_digest(id))?))
        };
        let structs = other.types.structs.iter().filter_map(known).collect();
        let tables = other.tables.iter().filter_map(|(id, it)| Some((id, self.find_table(&names[it.name])?))).collect();
        let old_tables = self.module.tables.clone();
        let globals =
            other.globals.iter().filter_map(|(id, it)| Some((id, self.find_global(&names[it.name])?))).collect();
        let functions = other.functions.keys().filter_map(|id| Some((id, self.same_method(other, id)?))).collect();
        let (new_globals, new_methods) = (self.changed_globals(other), self.changed_methods(other));
        let replaced = new_globals.iter().filter_map(|&id| self.find_global(&names[other.globals[id].name]));
        let replaced: Vec<_> = replaced.map(|id| (id, self.module.global_digest(id))).collect();

        let module = &mut self.module;
        let (struct_count, method_count) = (module.types.structs.len(), module.functions.len());
        let mut copier = Copier::new(other, module).keeping_new_names();
        (copier.structs, copier.tables, copier.globals, copier.functions) = (structs, tables, globals, functions);
        other.types.structs.keys().for_each(|id| _ = copier.structure(id));
        let tables: Vec<_> = other.tables.keys().map(|id| copier.table(id)).collect();
        let globals: Vec<_> = new_globals.into_iter().map(|id| copier.global(id)).collect();
        let mut methods: Vec<_> = new_methods.into_iter().map(|(id, digest)| (copier.function(id), digest)).collect();
        copier.finish();

        let structs = (struct_count..module.types.structs.len()).map(StructId::new);
        self.structs.extend(structs.map(|id| (module.types.structs[id].name, id)));
        for &id in &tables {
            let (old, new) = (old_tables.get(id), &module.tables[id]);
            let is_free = |scope: &_| other.tables.values().all(|table| table.scope != Some(*scope));
            let parent = new.parent.or(old.and_then(|old| old.parent));
            let scope = new.scope.or(old.and_then(|old| old.scope).filter(is_free));
            (module.tables[id].parent, module.tables[id].scope) = (parent, scope);
            if old.is_none_or(|old| (old.parent, old.scope) != (parent, scope)) {
                self.changes.note_table();
            }
        }
        globals.iter().for_each(|&id| self.changes.note(module.globals[id].name));
        methods.iter().for_each(|&(id, _)| self.changes.note(module.functions[id].name));
        for (id, _) in replaced.into_iter().filter(|&(id, old)| module.global_digest(id) != old) {
            self.changes.note_replaced(Symbol::Global(id));
        }
        self.tables.extend(tables.into_iter().map(|id| (module.tables[id].name, id)));
        for id in globals {
            if self.globals.insert(module.globals[id].name, id).is_none() {
                self.changes.note_added(module.globals[id].name, Symbol::Global(id));
            }
        }
        methods.sort();
        for (id, digest) in methods {
            let old = (id.index() < method_count).then_some(id);
            match old {
                Some(_) => self.changes.note_replaced(Symbol::Function(id)),
                None => {
                    self.methods.entry(module.functions[id].name).or_default().push(id);
                    self.changes.note_added(module.functions[id].name, Symbol::Function(id));
                }
            }
            put(&mut self.outlines, old, super::Outline::new(&module.functions[id].body, digest));
        }
        self.collect_garbage();
        Ok(())
    }

    fn changed_globals(&self, other: &Module) -> Vec<GlobalId> {
        let is_defined = |old: GlobalId| self.module.globals[old].linkage != Linkage::Extern;
        let is_declaration = |id: &GlobalId| {
            let global = &other.globals[*id];
            let stays = |old: GlobalId| is_defined(old) || global.loc == Loc::NONE;
            global.linkage == Linkage::Extern && self.find_global(&other.names[global.name]).is_some_and(stays)
        };
        other.globals.keys().filter(|id| !is_declaration(id)).collect()
    }

    fn changed_methods(&self, other: &Module) -> Vec<(FuncId, Digests)> {
        let changed = |id: FuncId| {
            let digest = other.method_digest(id);
            let stays = |old: FuncId| {
                let new = &other.functions[id];
                self.outlines[old].digest == digest
                    || (new.is_extern() && (!self.module.functions[old].is_extern() || new.loc == Loc::NONE))
            };
            (!self.same_method(other, id).is_some_and(stays)).then_some((id, digest))
        };
        other.functions.keys().filter_map(changed).collect()
    }

    fn conflicts(&self, other: &Module) -> Errors {
        let (names, mut errors) = (&other.names, Vec::new());
        // A declaration with no place stands for a method of this program whose address the text takes.
        for borrowed in other.functions.values().filter(|it| it.is_extern() && it.loc == Loc::NONE) {
            let digests = |module: &Module, it: &crate::Function| {
                Vec::from_iter(it.signature.param_types().map(|ty| module.type_digest(ty)))
            };
            let mut own = self.methods(&names[borrowed.name]).iter().map(|&id| &self.module.functions[id]);
            let has_struct = borrowed.signature.param_types().any(|ty| ty.word().is_none());
            if has_struct && own.len() > 0 && own.all(|it| digests(&self.module, it) != digests(other, borrowed)) {
                let message = format!("{} takes a struct that this text declares anew", names.item(borrowed.name));
                errors.push(Code::Redefinition.error(None, message).note("define it again in the same text"));
            }
        }
        for global in other.globals.values().filter(|global| !self.methods(&names[global.name]).is_empty()) {
            errors.push(other.error(
                Code::Redefinition,
                global.loc,
                format!("{} is a function already", names.item(global.name)),
            ));
        }
        for function in other.functions.values().filter(|function| self.find_global(&names[function.name]).is_some()) {
            errors.push(other.error(
                Code::Redefinition,
                function.loc,
                format!("{} is a global already", names.item(function.name)),
            ));
        }
        let is_replaced = |name: &str| other.tables.values().any(|table| &names[table.name] == name);
        for table in other.tables.values().filter(|table| table.scope.is_some()) {
            let mut rivals = self.module.tables.values().filter(|old| old.scope == table.scope);
            if rivals.any(|old| !is_replaced(&self.module.names[old.name])) {
                let message = format!("table {} is for the same device as another", names.item(table.name));
                errors.push(other.error(Code::Redefinition, table.loc, message));
            }
        }
        errors.extend(self.cycle_of_tables(other));
        errors.into()
    }

    /// A cycle may go through both the parents that the module gives and those that the program's tables keep.
    fn cycle_of_tables(&self, other: &Module) -> Option<Diagnostic> {
        fn parents(module: &Module) -> impl Iterator<Item = (&str, &str)> {
            let name = |table: &Table| &module.names[table.name];
            module.tables.values().filter_map(move |table| Some((name(table), name(&module.tables[table.parent?]))))
        }
        let parents: FxHashMap<&str, &str> = parents(&self.module).chain(parents(other)).collect();
        let mut first_walk = FxHashMap::default();
        let (_, table) = other.tables.iter().find(|&(walk, table)| {
            let mut chain = std::iter::successors(Some(&other.names[table.name]), |name| parents.get(name).copied());
            chain.find_map(|name| first_walk.insert(name, walk)) == Some(walk)
        })?;
        Some(other.error(
            Code::InvalidIr,
            table.loc,
            format!("the parents of table {} form a cycle", other.names.item(table.name)),
        ))
    }
}
