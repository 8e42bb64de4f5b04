//! Pins the objects that the host's functions return to other code.
//!
//! The module's own calls must not pay for that, so a wrapper takes the function's name and address. An indirect call asks
//! whether its target is one of the module's, and then goes around the wrapper and pins nothing.
//!
//! ```text
//! export fn @f() -> Node    =>    fn @f.body() -> Node
//!                                 export fn @f() -> Node { %n = call @f.body()  call @irc.write(null, %n)  ret %n }
//! ```

use super::report;
use crate::legalize::Unit;
use crate::legalize::build::Builder;
use crate::legalize::wrappers::{redirect_addresses, wrap};
use crate::reach::Reach;
use irc_ir::{Exit, FuncId, Function, Linkage, Math, Name, Op, OrderedMap, Side, Signature, Symbol, Type, Value};
use rustc_hash::FxHashMap;

/// Writes an indirect call that passes or returns references.
pub(super) fn dispatch(unit: &mut Unit, b: &mut Builder, call: Value) {
    let args = b.body[call].args.clone();
    let key = (Vec::from_iter(args[1..].iter().map(|&arg| b.ty(arg))), b.ty(call));
    let finder = unit.finders.get(&key).copied().unwrap_or_else(|| {
        let body = finder_body(&[]);
        let finder = Function { body, ..Function::new(Name::NONE, Signature::new([Type::PTR], Type::PTR)) };
        unit.add_function("irc.own_function", finder)
    });
    unit.finders.insert(key, finder);
    let own = b.inst(Op::Call(finder), Type::PTR, &args[..1]);
    let is_own = b.math_with(Math::Ne, own, 0);
    report::unless(b, is_own, |b| {
        for &arg in &args[1..] {
            if unit.module.types.holds_reference(b.ty(arg)) {
                report::write(unit, b, None, arg);
            }
        }
    });
    b.body[call].args[0] = b.select(is_own, own, args[0]);
}

/// A function that maps the first of each pair to the second, and any other address to null.
fn finder_body(pairs: &[(FuncId, FuncId)]) -> irc_ir::Body {
    let (mut b, address) = Builder::with_params([Type::PTR]);
    for &pair in pairs {
        let [public, own] = <[FuncId; 2]>::from(pair).map(|id| b.address(Symbol::Function(id)));
        let is_same = b.math(Math::Eq, &[address[0], public]);
        b.divert_if(is_same, |b| b.end(Exit::ret(Some(own), b.loc)));
    }
    let null = b.constant(Type::PTR, 0);
    b.end(Exit::ret(Some(null), b.loc));
    b.finish()
}

pub(in crate::legalize) fn pin_results(unit: &mut Unit) {
    if !unit.pins_results {
        return;
    }
    let taken = Reach::new(&unit.module, Side::Host, unit.all_roots()).address_taken;
    let (mut wrappers, mut targets) = (FxHashMap::default(), OrderedMap::<_, Vec<_>>::default());
    for id in unit.functions_on(Side::Host) {
        let function = &unit.module.functions[id];
        let key = (Vec::from_iter(function.signature.param_types()), function.result());
        let is_entry = function.linkage == Linkage::Export || taken.contains(&id);
        // A wrapper could not pass further arguments on.
        let is_variadic = function.signature.variadic;
        let public = match is_entry && unit.module.types.holds_reference(key.1) {
            true if is_variadic => (pin_at_returns(unit, id), id).1,
            true => {
                let wrapper = wrap(unit, id);
                pin_at_returns(unit, wrapper);
                *wrappers.entry(id).or_insert(wrapper)
            }
            false => id,
        };
        if taken.contains(&id) && !is_variadic {
            targets.entry(key).or_default().push((public, id));
        }
    }
    redirect_addresses(&mut unit.module, &wrappers);
    for (key, &finder) in &unit.finders {
        unit.module.functions[finder].body = finder_body(targets.get(key).map_or(&[], Vec::as_slice));
    }
}

fn pin_at_returns(unit: &mut Unit, id: FuncId) {
    unit.edit(id, |unit, b| {
        for block in b.body.blocks.keys() {
            let exit = b.body[block].exit.clone();
            let Some(mut result) = exit.operand.filter(|_| exit.kind == irc_ir::ExitKind::Return) else { continue };
            (b.block, b.loc) = (block, exit.loc);
            let ty = b.ty(result);
            // A large value may be used only once, right after it is made.
            let memory = crate::layout::is_large(&unit.module.types, ty).then(|| b.slot(ty));
            if let Some(memory) = memory {
                b.store(memory, result);
                report::write_from(unit, b, None, memory, ty);
                result = b.load(ty, memory);
            } else {
                report::write(unit, b, None, result);
            }
            b.end(Exit::ret(Some(result), exit.loc));
        }
    });
}
