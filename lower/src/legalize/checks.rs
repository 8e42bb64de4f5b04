//! Makes the run-time checks of divisions, shifts and array indices explicit, except those that value ranges prove
//! unnecessary.
//!
//! ```text
//! %q = udiv %a, %b    =>    %zero = eq %b, 0
//!                           br %zero, fail, next      fail: throw "DivideError"
//!                     next: %q = udiv.unchecked %a, %b
//! ```
//!
//! A shift's count is masked in the same way. An array access has no `.unchecked` flag: after this pass, its index is
//! known to be in range.

use super::Unit;
use super::build::{Builder, Outcome};
use crate::device::ThrowSite;
use irc_analysis::Facts;
use irc_ir::{
    Behaviour, Body, Cfg, Dominators, Exit, ExitKind, Flags, FuncId, Function, Inst, Loc, Math, Module, Name, Side,
    StrId, Type, Value,
};
use rustc_hash::FxHashMap;

/// The checks of one instruction that value ranges could not decide.
#[derive(Clone, Copy)]
struct Doubts {
    may_throw: bool,
    /// It may divide the least integer by -1, or shift by as much as the width.
    may_overflow: bool,
}

fn is_guarded(inst: &Inst) -> bool {
    (inst.op.is_checked() || inst.op.math().is_some_and(Math::is_shift)) && !inst.flags.contains(Flags::UNCHECKED)
}

pub(super) fn expand(unit: &mut Unit) {
    for id in unit.functions_with(|_, inst| is_guarded(inst)) {
        let doubts = find_doubts(&unit.module, &unit.module.functions[id].body);
        let (side, mut failures) = (unit.functions[&id], FxHashMap::default());
        unit.edit(id, |unit, builder| {
            builder.rewrite(|builder, value| {
                let Some(&doubts) = doubts.get(&value) else { return Outcome::Keep };
                if let (Behaviour::Checked(name), true) = (builder.body[value].op.row().behaviour, doubts.may_throw) {
                    let (fails, name) =
                        (fails(builder, &unit.module, value, doubts), unit.module.intern_string(name.as_bytes()));
                    // A throw that ends the process reports only its name, so such throws can share a block.
                    let loc = if side == Side::Device || unit.host_throws_return { builder.loc } else { Loc::NONE };
                    let failure = *failures.entry((name, loc)).or_insert_with(|| builder.new_block());
                    builder.body[failure].exit = Exit::throw(name, loc);
                    builder.leave_if(fails, failure);
                }
                define_second_operand(builder, value, doubts);
                Outcome::Keep
            });
        });
    }
    unit.functions_on(Side::Device).into_iter().for_each(|id| number_sites(unit, id));
}

fn find_doubts(module: &Module, body: &Body) -> FxHashMap<Value, Doubts> {
    let cfg = Cfg::new(body);
    let dominators = Dominators::new(body, &cfg);
    let (facts, mut doubts) = (Facts::new(body, &cfg, &dominators), FxHashMap::default());
    for (block, data) in body.blocks.iter() {
        for &value in data.insts.iter().filter(|&&value| is_guarded(&body[value])) {
            let (inst, ty) = (&body[value], body.ty(value).lane());
            let range = |position: usize| facts.range(inst.args[position], block);
            let may_overflow = match inst.op.math() {
                Some(Math::Sdiv | Math::Srem) => {
                    range(0).contains(ty, ty.sign_bit()) && range(1).contains(ty, ty.mask())
                }
                math => math.is_some_and(Math::is_shift) && range(1).umax >= ty.bits().into(),
            };
            doubts.insert(value, Doubts { may_throw: facts.may_throw(module, value, block), may_overflow });
        }
    }
    doubts
}

fn fails(builder: &mut Builder, module: &Module, value: Value, doubts: Doubts) -> Value {
    let (math, [first, second]) = (builder.body[value].op.math(), [0, 1].map(|at| builder.body[value].args[at]));
    if math.is_none() {
        return builder.math_with(Math::Uge, second, module.types.member_count(builder.ty(first)));
    }
    let mut fails = builder.math_with(Math::Eq, second, 0);
    if math == Some(Math::Sdiv) && doubts.may_overflow {
        let is_least = builder.math_with(Math::Eq, first, builder.ty(first).lane().sign_bit());
        let negates = builder.math_with(Math::Eq, second, u64::MAX);
        let overflows = builder.math(Math::And, &[is_least, negates]);
        fails = builder.math(Math::Or, &[fails, overflows]);
    }
    builder.any(fails)
}

/// Replaces the divisor or the shift count by one for which the unchecked instruction has the same result as the
/// checked one.
fn define_second_operand(builder: &mut Builder, value: Value, doubts: Doubts) {
    let Some(math) = builder.body[value].op.math() else { return };
    let (second, ty) = (builder.body[value].args[1], builder.ty(value));
    builder.body[value].flags |= Flags::UNCHECKED;
    builder.body[value].args[1] = match math {
        _ if !doubts.may_overflow => second,
        // The remainder by 1 is 0 as well.
        Math::Srem => {
            let (negates, one) = (builder.math_with(Math::Eq, second, u64::MAX), builder.constant(ty, 1));
            builder.select(negates, one, second)
        }
        Math::Sdiv => second,
        _ => builder.math_with(Math::And, second, u64::from(ty.lane().bits() - 1)),
    };
}

/// Identifies a throw site on the device: its place, its function, its name and payload, and the calls that it was inlined through.
type SiteKey = (Loc, Name, StrId, Option<Type>, Vec<Loc>);

/// `method` is the name of the body's function.
fn site_key(body: &Body, method: Name, name: StrId, exit: &Exit) -> SiteKey {
    let (chain, payload) = (|| body.inline_chain(exit.loc), exit.operand.map(|value| body.ty(value)));
    let calls = chain().map(|site| body.origin(site.call)).collect();
    (body.origin(exit.loc), chain().next().map_or(method, |site| site.callee), name, payload, calls)
}

/// Looks up each throw's number in the manifest. This must happen before inlining moves the throw to another function.
fn number_sites(unit: &mut Unit, id: FuncId) {
    let Function { body, instance, .. } = &unit.module.functions[id];
    for exit in body.blocks.values().map(|block| &block.exit) {
        let ExitKind::Throw(name) = exit.kind else { continue };
        let key = site_key(body, instance.method, name, exit);
        let site = ThrowSite::new(&unit.module, (id, body), unit.module.string(name), key.3, exit.loc);
        if let Some(position) = unit.split.throws.get_index_of(&site) {
            unit.sites.entry((key.0, key.1, key.2, key.3)).or_default().push((key.4, position as u64 + 1));
        }
    }
}

/// The number of a throw. Inlining has since added calls to the outer end of its chain, and may have dropped some before those.
pub(super) fn site_number(unit: &Unit, id: FuncId, body: &Body, name: StrId, exit: &Exit) -> u64 {
    let (loc, method, name, payload, calls) = site_key(body, unit.module.functions[id].instance.method, name, exit);
    let fit = |(known, _): &&(Vec<Loc>, u64)| {
        let shared = known.iter().zip(&calls).take_while(|(a, b)| a == b).count();
        (shared == known.len(), shared)
    };
    unit.sites[&(loc, method, name, payload)].iter().max_by_key(fit).map_or(0, |&(_, number)| number)
}
