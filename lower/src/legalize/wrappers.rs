//! Wrappers, which do for a function's outside callers what its own module's calls do not need.

use super::Unit;
use super::build::Builder;
use irc_ir::{Attributes, Exit, FuncId, Function, Linkage, Module, Op, Side, Symbol};
use rustc_hash::FxHashMap;

pub(super) fn as_function(symbol: Symbol) -> Option<FuncId> {
    if let Symbol::Function(id) = symbol { Some(id) } else { None }
}

/// Moves a function's name and linkage to a new one that calls it.
pub(super) fn wrap(unit: &mut Unit, id: FuncId) -> FuncId {
    let name = unit.vacate(id, "body");
    let original = &mut unit.module.functions[id];
    let (linkage, abi) = (std::mem::replace(&mut original.linkage, Linkage::Internal), original.attributes.abi.take());
    let (signature, loc) = (original.signature.clone(), original.loc);
    let (mut b, params) = Builder::with_params(signature.param_types());
    b.loc = loc;
    let result = b.inst(Op::Call(id), signature.result.ty, &params);
    b.end(Exit::ret(signature.result.ty.is_value().then_some(result), loc));
    let attributes = Attributes { abi, ..Attributes::default() };
    let wrapper = unit.module.functions.push(Function {
        loc,
        linkage,
        attributes,
        body: b.finish(),
        ..Function::new(name, signature)
    });
    unit.rename(Symbol::Function(wrapper), name);
    unit.functions.insert(wrapper, Side::Host);
    wrapper
}

/// Gives all that takes the address of a function that of its wrapper.
pub(super) fn redirect_addresses(module: &mut Module, wrappers: &FxHashMap<FuncId, FuncId>) {
    let wrapper = |symbol: Symbol| wrappers.get(&as_function(symbol)?).copied().map(Symbol::Function);
    for symbol in module.globals.values_mut().flat_map(|global| global.init.symbols_mut()) {
        *symbol = wrapper(*symbol).unwrap_or(*symbol);
    }
    for body in module.functions.values_mut().map(|function| &mut function.body).filter(|_| !wrappers.is_empty()) {
        let mut replacements = irc_ir::Replacements::default();
        for value in body.values.keys() {
            if let Some(symbol) = body.as_symbol(value).and_then(wrapper) {
                replacements.insert(value, body.address(symbol));
            }
        }
        body.apply(replacements);
    }
}
