//! Copies a `const` that holds addresses of functions for each side that uses it, since each side has its own
//! instances.

use super::Resolver;
use irc_ir::{Arena, Global, GlobalId, Image, Linkage, Module, Side, SideTables, Storage, Symbol};

/// Whether each global is a plain `const` that holds the address of a function, or of another such `const`.
pub(super) fn depend_on_side(source: &Module) -> Arena<GlobalId, bool> {
    let (mut holders, mut pending) = (source.globals.table(Vec::new()), Vec::new());
    for (id, global) in source.globals.iter().filter(|(_, global)| global.constant && global.storage == Storage::Host) {
        for (_, address) in global.init.addresses() {
            match address.symbol {
                Symbol::Function(_) => pending.push(id),
                Symbol::Global(held) => holders[held].push(id),
                Symbol::Str(_) => {}
            }
        }
    }
    let mut found = source.globals.table(false);
    while let Some(id) = pending.pop() {
        found[id] = true;
        pending.append(&mut holders[id]);
    }
    found
}

impl Resolver<'_> {
    pub(super) fn resolve_initializers(&mut self) {
        for (id, global) in self.source.globals.iter() {
            if !self.depends_on_side[id] {
                self.fill_global(id, id, if global.storage == Storage::Host { Side::Host } else { Side::Device });
                continue;
            }
            self.module.globals[id].init = Image::default();
            if global.linkage == Linkage::Export {
                self.copy_for(id, Side::Host);
            }
        }
    }

    /// The copy of a `const` for one side. It has no contents until [`Self::fill_next_copy`] reaches it.
    pub(super) fn copy_for(&mut self, original: GlobalId, side: Side) -> GlobalId {
        let Module { globals, names, .. } = &mut self.module;
        *self.copies.entry((original, side)).or_insert_with(|| {
            if side == Side::Host {
                return original;
            }
            let mut name = format!("{}.device", &names[globals[original].name]);
            while names.find(&name).is_some() {
                name.push('_');
            }
            let (name, linkage, storage) = (names.intern(&name), Linkage::Internal, Storage::Device);
            globals.push(Global { name, linkage, storage, init: Image::default(), ..globals[original] })
        })
    }

    /// Fills in the next empty copy, and returns whether there was one.
    pub(super) fn fill_next_copy(&mut self) -> bool {
        let Some((&(original, side), &copy)) = self.copies.get_index(self.filled_copies) else { return false };
        self.filled_copies += 1;
        self.fill_global(copy, original, side);
        true
    }

    /// Undoes all but the first `count` copies.
    pub(super) fn forget_copies(&mut self, count: usize) {
        let forgotten = self.copies.split_off(count);
        forgotten.values().for_each(|&copy| self.module.globals[copy].init = Image::default());
        let added = forgotten.keys().filter(|key| key.1 == Side::Device).count();
        self.module.globals.truncate(self.module.globals.len() - added);
        self.filled_copies = count;
    }

    fn fill_global(&mut self, id: GlobalId, original: GlobalId, side: Side) {
        let (mut init, loc) = (self.source.globals[original].init.clone(), self.source.globals[original].loc);
        init.symbols_mut().for_each(|symbol| *symbol = self.address(*symbol, side, loc));
        self.module.globals[id].init = init;
    }
}
