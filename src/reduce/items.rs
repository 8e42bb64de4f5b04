//! Edits of whole items and their headers.

use super::Sites;
use super::flow::{drop_unreachable, return_zero};
use crate::Options;
use irc_ir::{Block, Body, EffectSet, Linkage, Loc, Module};

/// Works on the canonical form, where an item is one line or a function's braces, so no handle needs a new number.
pub(super) fn drop_items(text: &str, sites: &mut Sites) -> String {
    let (mut in_body, mut is_dropped) = (false, false);
    let is_kept = |line: &&str| {
        if !in_body {
            is_dropped = *line == "\n" || sites.take();
        }
        in_body = if in_body { *line != "}\n" } else { line.ends_with(" {\n") };
        !is_dropped
    };
    text.split_inclusive('\n').filter(is_kept).collect()
}

/// The tables stay, with no overlays in them, since the test may name one.
pub(super) fn resolved(module: &Module, options: &Options) -> Option<Module> {
    let mut resolved = irc_analysis::resolve(module, &options.tables).ok()?;
    irc_analysis::weaken_promises(&mut resolved);
    resolved.tables = module.tables.clone();
    Some(resolved)
}

pub(super) fn empty_bodies(module: &mut Module, sites: &mut Sites) {
    for function in module.functions.values_mut().filter(|function| !function.is_extern() && sites.take()) {
        function.body[Block::ENTRY].insts.clear();
        return_zero(&module.types, function, Block::ENTRY);
        drop_unreachable(&mut function.body);
    }
}

pub(super) fn drop_bodies(module: &mut Module, sites: &mut Sites) {
    for id in module.functions.keys() {
        if !module.functions[id].is_extern() && !module.is_root(id) && sites.take() {
            (module.functions[id].linkage, module.functions[id].body) = (Linkage::Extern, Body::default());
        }
    }
}

/// Each field that is not yet plain is a site.
fn reset<T: PartialEq>(field: &mut T, plain: T, sites: &mut Sites) {
    if *field != plain && sites.take() {
        *field = plain;
    }
}

fn unexport(linkage: &mut Linkage, sites: &mut Sites) {
    if *linkage == Linkage::Export {
        reset(linkage, Linkage::Internal, sites);
    }
}

pub(super) fn drop_attributes(module: &mut Module, sites: &mut Sites) {
    for table in module.tables.values_mut() {
        reset(&mut table.parent, None, sites);
        reset(&mut table.scope, None, sites);
    }
    for def in module.types.structs.values_mut() {
        reset(&mut def.packed, false, sites);
        reset(&mut def.byval, false, sites);
        reset(&mut def.align, None, sites);
    }
    for global in module.globals.values_mut() {
        unexport(&mut global.linkage, sites);
        reset(&mut global.align, 1, sites);
    }
    for function in module.functions.values_mut() {
        unexport(&mut function.linkage, sites);
        reset(&mut function.overlay, None, sites);
        reset(&mut function.signature.variadic, false, sites);
        for param in function.signature.params.iter_mut().chain([&mut function.signature.result]) {
            reset(param, param.ty.into(), sites);
        }
        let attributes = &mut function.attributes;
        reset(&mut attributes.promises, EffectSet::NONE, sites);
        reset(&mut attributes.consistent_overlay, false, sites);
        reset(&mut attributes.convergent, false, sites);
        reset(&mut attributes.opaque, false, sites);
        reset(&mut attributes.inlining, None, sites);
        reset(&mut attributes.abi, None, sites);
        // A front end's own positions.
        if sites.take() {
            function.loc = Loc::NONE;
            function.body.values.values_mut().for_each(|inst| inst.loc = Loc::NONE);
            function.body.blocks.values_mut().for_each(|block| block.exit.loc = Loc::NONE);
        }
    }
}
