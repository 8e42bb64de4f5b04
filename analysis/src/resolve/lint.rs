//! Warnings about overlays that probably do not do what their author meant.

use irc_ir::dispatch::{Methods, below, covers, is_more_specific, may_overlap};
use irc_ir::{Code, Diagnostic, Math, Module};

/// Warns of each overlay that shadows nothing, or that hides a more specific method. Takes an unresolved module.
pub fn lint_overlays(module: &Module) -> Vec<Diagnostic> {
    let mut overlays = module.functions.iter().filter(|(_, method)| method.overlay.is_some()).peekable();
    if overlays.peek().is_none() {
        return Vec::new();
    }
    let (methods, types, mut warnings) = (Methods::new(module), &module.types, Vec::new());
    for (id, overlay) in overlays {
        let warn = |what: &str| {
            let message = format!("{} {what}", methods.signature_text(id));
            Code::UnusedOverlay.warning(module.sources.place(overlay.loc), message)
        };
        let tables = methods.sets.layers_for(module, below(module, overlay), overlay.name);
        let below: Vec<_> = tables.into_iter().flat_map(|l| methods.all(overlay.name, l)).collect();
        let in_library = Math::of_method(&module.names[overlay.name], false)
            .filter(|math| math.arity() == overlay.signature.params.len());
        let is_taken = |math: Math, ty| types.is_generic(ty) || math.result_type(irc_ir::Type::lane(ty)).is_some();
        let shadows_library =
            in_library.is_some_and(|math| overlay.signature.param_types().all(|ty| is_taken(math, ty)));
        if !shadows_library && !below.iter().any(|&method| may_overlap(types, overlay, &module.functions[method])) {
            let names = module.functions.values().map(|method| module.names.item(method.name));
            let warning =
                warn("shadows nothing").suggest(&module.names.item(overlay.name), names.filter(|_| below.is_empty()));
            warnings.push(below.iter().take(8).fold(warning, |w, &method| methods.note_method(w, "there is", method)));
            continue;
        }
        // This overlay does not hide a method if its table has another overlay for that method.
        let siblings = methods.all(overlay.name, overlay.overlay);
        let hidden = below.iter().filter(|&&method| {
            let method = &module.functions[method];
            is_more_specific(types, method, overlay, 0)
                && !siblings
                    .iter()
                    .map(|&sibling| &module.functions[sibling])
                    .any(|sibling| is_more_specific(types, sibling, overlay, 0) && covers(types, sibling, method, 0))
        });
        let warning = hidden.take(8).fold(warn("hides a more specific method"), |warning, &method| {
            methods.note_method(warning, "under its table, no call reaches", method)
        });
        warnings.extend((!warning.notes.is_empty()).then_some(warning));
    }
    warnings
}
