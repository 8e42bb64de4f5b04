//! Gives instances names that tell them apart.

use irc_ir::{FuncId, Linkage, Module, Name};
use rustc_hash::FxHashSet;

/// Roots and externs keep their method's name. Among the other instances of a name, the first keeps it, and the rest
/// get a suffix that says how they differ.
pub(super) fn name_instances(module: &mut Module, main: Option<FuncId>) {
    const LONGEST_SUFFIX: usize = 48;
    let is_fixed = |module: &Module, id| module.functions[id].linkage != Linkage::Internal || Some(id) == main;
    let fixed = module.functions.iter().filter(|(id, _)| is_fixed(module, *id)).map(|(_, function)| function.name);
    let mut taken: FxHashSet<Name> = fixed.chain(module.globals.values().map(|global| global.name)).collect();
    // A function named `main` would become a root.
    taken.extend(module.names.find("main"));
    let clashing =
        module.functions.keys().filter(|&id| !is_fixed(module, id) && !taken.insert(module.functions[id].name));
    for id in clashing.collect::<Vec<_>>() {
        let function = &module.functions[id];
        let mut parts: Vec<String> = function.signature.param_types().map(|ty| module.type_text(ty)).collect();
        if !function.instance.type_args.is_empty() {
            parts = function.instance.type_args.iter().map(|&ty| module.type_text(ty)).collect();
        }
        parts.extend(function.instance.overlay.map(|table| module.names[table].to_string()));
        parts.extend((function.instance.side == irc_ir::Side::Device).then(|| "device".to_string()));
        let words = parts.iter().flat_map(|part| part.split(|letter: char| !letter.is_alphanumeric()));
        let suffix: String = words.filter(|word| !word.is_empty()).flat_map(|word| [".", word]).collect();
        let mut name =
            format!("{}{}", &module.names[function.name], &suffix[..suffix.floor_char_boundary(LONGEST_SUFFIX)]);
        while !taken.insert(module.names.intern(&name)) {
            name = format!("{name}.{}", irc_ir::EntityRef::index(id));
        }
        module.functions[id].name = module.names.intern(&name);
    }
}
