//! Makes the variants of kernels that passes derive from the original ones.

use super::launch::Launch;
use crate::protocol::{Context, ModuleUnit};
use irc_ir::{FuncId, Function, Op, OrderedSet, SideTables};
use rustc_hash::FxHashMap;

impl ModuleUnit {
    /// Adds an internal function that was made from `original`, and infers its effects. `original` does not change.
    pub fn derive(&mut self, original: FuncId, function: Function) -> FuncId {
        let stem = self.module.names[self.module.functions[self.original(original)].name].to_owned();
        let mut numbers = self.copies_of(original).numbers.clone();
        let mut names = numbers.by_ref().map(|number| format!("{stem}.{number}"));
        let name = names.find(|text| self.module.names.find(text).is_none()).unwrap_or_default();
        self.copies_of(original).numbers = numbers;
        let id = self.add_copy(original, &name, Function { device: false, ..function });
        self.clean_up(id);
        self.infer_effects_of_new(id);
        id
    }

    /// Charges the budget for one more variant of a kernel, whose other variants stay in use. Returns whether it could.
    pub fn afford_variant(&mut self, kernel: FuncId) -> bool {
        const MOST_VARIANTS: usize = 16;
        const LARGEST: usize = 3000;
        let size = self.module.functions[kernel].body.size();
        let made = &mut self.copies_of(kernel).variants;
        let fits = *made < MOST_VARIANTS && size <= LARGEST;
        *made += usize::from(fits);
        fits
    }

    /// Writes a changed launch back into its host function.
    pub fn relaunch(&mut self, host: FuncId, launch: &Launch) {
        launch.write(&mut self.edit(host).body);
    }
}

/// A function and all that it calls.
pub(crate) fn callees_from(context: &Context, id: FuncId) -> OrderedSet<FuncId> {
    let (mut found, mut next) = (OrderedSet::from_iter([id]), 0);
    while let Some(&id) = found.get_index(next) {
        let body = &context.module.functions[id].body;
        found.extend(body.insts().filter_map(|value| if let Op::Call(to) = body[value].op { Some(to) } else { None }));
        next += 1;
    }
    found
}

/// Gives the name of each kernel that is no longer launched to one of its variants, so that users find it in the output.
pub(crate) fn inherit_names(unit: &mut ModuleUnit) {
    let live = unit.live_functions();
    let mut taken = unit.module.functions.table(false);
    live.iter().for_each(|&id| taken[id] = true);
    let mut renamed = FxHashMap::default();
    for id in live {
        let (original, module) = (unit.original(id), &mut unit.context_mut().module);
        if module.functions[id].kernel && !std::mem::replace(&mut taken[original], true) {
            let (name, own) = (module.functions[original].name, module.functions[id].name);
            // The records of the original need a name too.
            let mut candidates = (1..).map(|zeros| format!("{}.{}", &module.names[name], "0".repeat(zeros)));
            let retired = candidates.find(|text| module.names.find(text).is_none()).unwrap_or_default();
            (module.functions[id].name, module.functions[original].name) = (name, module.names.intern(&retired));
            let (name, own) = (module.names[name].to_owned(), module.names[own].to_owned());
            renamed.extend([(name.clone(), retired), (own, name)]);
        }
    }
    unit.log.rename(&renamed);
}
