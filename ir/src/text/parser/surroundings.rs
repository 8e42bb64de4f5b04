//! Lets a text that joins a [`Program`] use the program's tables, structs, globals and functions without declaring them.

use super::link::Header;
use super::{Declared, Kind, Parser, token_at};
use crate::builder::Program;
use crate::{Copier, EntityRef, FuncId, Function, Global, Linkage, Loc, OrderedSet, StructId, Type};

impl<'s> Parser<'s> {
    /// Declares what the text names and only the program has. The headers of the text's own items have been read.
    pub(super) fn borrow_from(&mut self, program: &Program) {
        for (name, table) in &mut self.tables {
            table.defined |= program.find_table(&self.module.names[*name]).is_some();
        }
        let (structs, addresses) = self.mentions(program);
        let own = self.functions.iter().map(|it| it.item.name).chain(self.globals.iter().map(|it| it.item.name));
        let (own, mut methods) = (OrderedSet::from_iter(own), Vec::new());
        for text in addresses {
            let name = self.module.names.intern(&text);
            if own.contains(&name) {
                continue;
            }
            if program.find_global(&text).is_some() {
                // The text needs only the global's address. Having no place marks it as borrowed, so that it does not
                // replace the program's.
                let item = Global { linkage: Linkage::Extern, ..Global::new(name, Type::I8) };
                self.globals.push(Header { file: self.cursor.base, item, rest: None });
            }
            let mut plain =
                program.methods(&text).iter().filter(|&&id| program.items().functions[id].overlay.is_none());
            if let (Some(&id), None) = (plain.next(), plain.next()) {
                methods.extend(program.items().functions[id].type_params.is_empty().then_some(id));
            }
        }
        self.copy_declarations(program, &structs, &methods);
    }

    /// The program's structs that the text may name, and the names whose addresses it may take.
    fn mentions(&mut self, program: &Program) -> (OrderedSet<StructId>, OrderedSet<String>) {
        let (text, mut structs, mut addresses) = (self.cursor.text, OrderedSet::default(), OrderedSet::default());
        let mut token = token_at(text, 0);
        while token.kind != Kind::End {
            let (word, next) = (&text[token.start..token.end], token_at(text, token.end));
            match token.kind {
                Kind::Word => structs.extend(program.struct_id(word)),
                Kind::Item if !matches!(next.kind, Kind::Punct(b'(' | b'<')) => {
                    let name =
                        if word.ends_with('"') { super::unescape(&word[1..]).ok() } else { Some(word[1..].into()) };
                    addresses.extend(name.and_then(|bytes| String::from_utf8(bytes).ok()));
                }
                _ => {}
            }
            token = next;
        }
        (structs, addresses)
    }

    fn copy_declarations(&mut self, program: &Program, structs: &OrderedSet<StructId>, methods: &[FuncId]) {
        let known = |(name, own): (&_, &Declared<StructId>)| {
            Some((program.struct_id(&self.module.names[*name])?, own.id, own.defined))
        };
        let named: Vec<_> = self.structs.iter().filter_map(known).collect();
        let count = self.module.types.structs.len();
        let mut copier = Copier::new(program.items(), &mut self.module).keeping_new_names();
        for &(theirs, ours, is_defined) in &named {
            copier.structs.insert(theirs, ours);
            copier.unfilled.extend((!is_defined).then_some(theirs));
        }
        structs.iter().for_each(|&id| _ = copier.structure(id));
        methods.iter().for_each(|&id| _ = copier.header(id));
        copier.finish();
        let added = (count..self.module.types.structs.len()).map(StructId::new);
        for id in named.iter().map(|entry| entry.1).chain(added) {
            let declared = Declared { id, first_use: Loc::NONE, defined: true };
            self.structs.insert(self.module.types.structs[id].name, declared);
        }
        // The module is still without functions of its own, which wait as headers.
        for Function { name, signature, .. } in Vec::from(std::mem::take(&mut self.module.functions)) {
            let item = Function { linkage: Linkage::Extern, ..Function::new(name, signature) };
            self.functions.push(Header { file: self.cursor.base, item, rest: None });
        }
    }
}
