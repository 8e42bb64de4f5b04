//! Gives the items that parts have in common the same symbols, so that linking keeps one of each.

use super::build::Job;
use super::plan::Contents;
use irc_analysis::{CallGraph, InstanceKey, Item, ItemId};
use irc_ir::{Device, Digest, FuncId, GlobalId, Linkage, Module, OrderedSet, Side, Storage};
use rustc_hash::FxHashMap;

/// A symbol that every assembler accepts, and in which a person can still find the name.
pub(super) fn symbol(name: &str, digest: Digest) -> String {
    let plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("{}{plain}_{digest:.16}", if plain.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" })
}

impl Job<'_> {
    /// Names each global after its definition. Gives the symbols by name.
    pub(super) fn share_globals(&self, contents: &Contents, module: &mut Module) -> Vec<(String, String)> {
        let source = self.program.items();
        let is_shared = |id: ItemId| match *self.plan.item(id) {
            Item::Global(global, side) => {
                let it = &source.globals[global];
                // A `const` that holds addresses of functions belongs to one result, and is not shared.
                let is_own = it.constant && (side == Side::Device || self.plan.is_pinned(id));
                let is_common = !is_own && it.linkage != Linkage::Extern && it.storage != Storage::Shared;
                is_common.then(|| (&source.names[it.name], (id, global)))
            }
            Item::Instance(_) => None,
        };
        let shared: FxHashMap<&str, (ItemId, GlobalId)> =
            contents.members.iter().copied().filter_map(is_shared).collect();
        let mut symbols = Vec::new();
        for global in module.globals.values_mut() {
            if let Some((&name, &(item, original))) = shared.get_key_value(&module.names[global.name]) {
                let with_functions = self.plan.identities.digest(item).filter(|_| self.holds_function(item));
                let symbol = symbol(name, with_functions.unwrap_or_else(|| source.global_digest(original)));
                (global.name, global.linkage) = (module.names.intern(&symbol), Linkage::Export);
                symbols.push((name.into(), symbol));
            }
        }
        symbols
    }

    /// Whether a global's initial value leads to a function, directly or through other globals.
    fn holds_function(&self, global: ItemId) -> bool {
        let (mut reached, mut next) = (OrderedSet::from_iter([global]), 0);
        while let Some(&id) = reached.get_index(next) {
            if self.plan.instance(id).is_some() {
                return true;
            }
            reached.extend(&self.plan.reached(id).items);
            next += 1;
        }
        false
    }

    /// Names each host function whose address is taken by a digest of all that it reaches, so that it has the same
    /// address in every result.
    pub(super) fn share_functions(&self, contents: &Contents, module: &mut Module) {
        let (source, identities) = (self.program.items(), &self.plan.identities);
        if identities.digest(contents.root()).is_none() {
            return;
        }
        let mut by_name = FxHashMap::<&str, Vec<(ItemId, &InstanceKey)>>::default();
        for (id, key) in contents.members.iter().filter_map(|&id| Some((id, self.plan.instance(id)?))) {
            // On an accelerator each result has its own kernels and device variables, and so its own code that uses them.
            let is_own = identities.uses_device(id) && self.plan.request.lowering.device != Device::Cpu;
            if key.side == Side::Host && !is_own {
                by_name.entry(&source.names[source.functions[key.method].name]).or_default().push((id, key));
            }
        }
        for (id, _) in CallGraph::new(module).address_taken.iter().filter(|&(_, &is_taken)| is_taken) {
            let function = &module.functions[id];
            let name = &module.names[function.instance.method];
            let found =
                by_name.get(name).into_iter().flatten().find(|(_, key)| is_instance_of(module, id, source, key));
            if let Some(&(item, _)) = found
                && function.linkage == Linkage::Internal
            {
                let symbol = symbol(name, Digest::of((self.plan.settings, identities.digest(item))));
                let function = &mut module.functions[id];
                // A call through an address follows C's convention, whatever the function asks for.
                (function.name, function.linkage, function.attributes.abi) =
                    (module.names.intern(&symbol), Linkage::Export, None);
            }
        }
    }
}

/// Whether a function of a part is an instance of the program's method with its name. The two modules have different
/// handles, so they are compared by content.
fn is_instance_of(module: &Module, id: FuncId, source: &Module, key: &InstanceKey) -> bool {
    let (function, method) = (&module.functions[id], &source.functions[key.method]);
    let (instance, table) = (&function.instance, method.overlay.map(|table| &source.names[source.tables[table].name]));
    let is_same = |(own, theirs)| module.type_digest(own) == source.type_digest(theirs);
    let (params, their_params) = (function.signature.param_types(), method.signature.param_types());
    let has_same_params = || params.len() == their_params.len() && params.zip(their_params).all(is_same);
    instance.side == key.side
        && instance.overlay.map(|name| &module.names[name]) == table
        && instance.type_args.len() == key.type_args.len()
        && instance.type_args.iter().copied().zip(key.type_args.iter().copied()).all(is_same)
        && (!key.type_args.is_empty() || has_same_params())
}
