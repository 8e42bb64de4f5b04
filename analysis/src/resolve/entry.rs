//! Resolving one instance as the only root of a module.

use super::{InstanceKey, Resolver, Tables};
use irc_ir::{
    Block, Constant, Errors, FuncId, Function, Global, Image, Inst, Linkage, Loc, Module, Op, Replacements, Side,
    Symbol, Threads,
};
use std::sync::Arc;

/// Some of a function's parameters, by ascending position, each with the bytes of a value of its type.
pub type Bindings = Vec<(usize, Image)>;

/// Like [`resolve`](super::resolve), but with one instance as the only root. That instance is exported, with its bound
/// parameters replaced by constants. The instances in `elsewhere` become `extern`, because other modules define them.
///
/// Gives the root, and then the function for each of `elsewhere`. All follow C's convention with signed integers, and
/// the caller must name them.
pub fn resolve_entry(
    source: &Module,
    tables: Tables,
    (entry, mut bindings): (&InstanceKey, Bindings),
    elsewhere: &[InstanceKey],
) -> Result<(Module, Vec<FuncId>), Errors> {
    let mut resolver = Resolver::new(source, tables, elsewhere.iter().cloned().collect());
    let keys = [entry].into_iter().chain(elsewhere);
    let mut functions: Vec<_> = keys.map(|key| resolver.request(key.choice(), key.side, None)).collect();
    let loc = source.functions[entry.method].loc;
    let symbols = bindings.iter_mut().flat_map(|(_, image)| image.symbols_mut());
    symbols.for_each(|symbol| *symbol = resolver.address(*symbol, entry.side, loc));
    let mut module = resolver.finish(&Threads::one())?;

    // If other code refers to the instance too, that code needs it with all its parameters.
    if is_mentioned(&module, &bindings, functions[0]) {
        functions[0] = module.functions.push(module.functions[functions[0]].clone());
    }
    bind(&mut module, functions[0], bindings);
    let root = &mut module.functions[functions[0]];
    (root.linkage, root.device) = (Linkage::Export, entry.side == Side::Device && !root.kernel);
    for &id in &functions {
        let Function { signature, attributes, .. } = &mut module.functions[id];
        signature.params.iter_mut().chain([&mut signature.result]).for_each(|param| param.unsigned = false);
        attributes.abi = None;
    }
    Ok((module, functions))
}

fn is_mentioned(module: &Module, bindings: &Bindings, id: FuncId) -> bool {
    let images = module.globals.values().map(|global| &global.init).chain(bindings.iter().map(|(_, image)| image));
    let mut is_found = images.flat_map(Image::addresses).any(|(_, address)| address.symbol == Symbol::Function(id));
    for function in module.functions.values() {
        is_found |= function.instance.shadows == Some(id);
        function.body.for_each_symbol(|symbol| is_found |= symbol == Symbol::Function(id));
    }
    is_found
}

fn bind(module: &mut Module, id: FuncId, bindings: Bindings) {
    if bindings.is_empty() {
        return;
    }
    let (mut body, mut replacements) = (std::mem::take(&mut module.functions[id].body), Replacements::default());
    for (position, image) in bindings.into_iter().rev() {
        let ty = module.functions[id].signature.params.remove(position).ty;
        let constant = match module.types.is_aggregate(ty) {
            true => Constant::Aggregate(Arc::new(image)),
            false => image.scalar(0, module.types.size(ty)).unwrap_or(Constant::Bits(0)),
        };
        let value = match constant {
            Constant::Bits(bits) => body.constant(ty, bits),
            Constant::Address(address) => body.address(address.symbol),
            Constant::Aggregate(image) => {
                let mut name = format!("argument.{position}");
                while module.names.find(&name).is_some() {
                    name.push('_');
                }
                let plain = Global::new(module.names.intern(&name), ty);
                let global = module.globals.push(Global { constant: true, init: Arc::unwrap_or_clone(image), ..plain });
                let address = body.address(Symbol::Global(global));
                let load = body.add(Inst::new(Op::Load, ty, &[address], Loc::NONE), body.name(body.params()[position]));
                body[Block::ENTRY].insts.insert(0, load);
                load
            }
        };
        replacements.insert(body[Block::ENTRY].params.remove(position), value);
    }
    body.apply(replacements);
    body.compact();
    module.functions[id].body = body;
}
