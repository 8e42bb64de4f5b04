//! Frees the places, source texts and strings that only replaced or removed items used.

use super::Program;
use crate::{EntityRef, ExitKind, Module, StrId, Symbol};

/// Fewer places and strings than this are not worth a collection.
const LEAST: usize = 256;

impl Program {
    /// Collects whenever the places and strings have doubled, so each definition pays a constant share of the work.
    pub(super) fn collect_garbage(&mut self) {
        self.whole.take();
        let size = |module: &Module| module.sources.places().len() + module.strings.len();
        if size(&self.module) >= LEAST.max(2 * self.size_after_collection) {
            self.collect_places();
            self.collect_strings();
            self.size_after_collection = size(&self.module);
        }
    }

    fn collect_places(&mut self) {
        let Module { sources, functions, globals, tables, types, .. } = &mut self.module;
        sources.retain(|visit| {
            for function in functions.values_mut() {
                visit(&mut function.loc);
                function.body.values.values_mut().for_each(|inst| visit(&mut inst.loc));
                function.body.blocks.values_mut().for_each(|block| visit(&mut block.exit.loc));
            }
            globals.values_mut().for_each(|global| visit(&mut global.loc));
            tables.values_mut().for_each(|table| visit(&mut table.loc));
            types.structs.values_mut().for_each(|definition| visit(&mut definition.loc));
        });
    }

    fn collect_strings(&mut self) {
        let Module { strings, functions, globals, .. } = &mut self.module;
        let old = std::mem::take(strings);
        let mut string = |id: StrId| StrId::new(strings.insert_full(old[id.index()].clone()).0);
        for block in functions.values_mut().flat_map(|function| function.body.blocks.values_mut()) {
            if let ExitKind::Throw(name) = &mut block.exit.kind {
                *name = string(*name);
            }
        }
        let mut renumber = |symbol| if let Symbol::Str(id) = symbol { Symbol::Str(string(id)) } else { symbol };
        functions.values_mut().for_each(|function| function.body.map_symbols(&mut renumber));
        let held = globals.values_mut().flat_map(|global| global.init.symbols_mut());
        held.chain(self.outlines.values_mut().flat_map(|outline| &mut outline.symbols))
            .for_each(|it| *it = renumber(*it));
    }
}
