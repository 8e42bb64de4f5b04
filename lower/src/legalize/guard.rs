//! Wraps a program's `@main` in the runtime's stack guard if its stack may overflow, so that an overflow ends with a
//! message.
//!
//! ```text
//! fn @main() { … }    =>    fn @main() { %ok = call @irc_guard(@main.guarded, %job) … }
//!                           fn @main.guarded(%job: ptr) { call @main.body() }
//! ```
//!
//! The code under the guard is not changed, and so is no slower.

use super::Unit;
use super::build::Builder;
use crate::OnThrow;
use irc_ir::{Exit, Function, Inlining, Linkage, Op, Signature, Symbol, Type, Value};

pub(super) fn guard_main(unit: &mut Unit) {
    let Some(main) = unit.module.main().filter(|_| unit.host_may_overflow()) else { return };
    // The guard is left out if the program itself exports one of the C functions that it needs.
    if !["irc_guard", "irc.exit_after_overflow"].iter().all(|name| unit.can_link(name)) {
        return;
    }
    let name = unit.vacate(main, "body");
    let original = &mut unit.module.functions[main];
    (original.linkage, original.attributes.inlining) = (Linkage::Internal, Some(Inlining::Never));
    let (signature, result) = (original.signature.clone(), original.result());

    // The job holds the result, and then each argument, in a word each.
    let (mut b, job) = Builder::with_params([Type::PTR]);
    let load = |(position, ty): (u64, Type)| {
        let address = b.inside(job[0], 8 * position);
        b.load(ty, address)
    };
    let args: Vec<Value> = (1..).zip(signature.param_types()).map(load).collect();
    let status = b.inst(Op::Call(main), result, &args);
    if result.is_value() {
        b.store(job[0], status);
    }
    b.end(if result == Type::NEVER { Exit::unreachable(b.loc) } else { Exit::ret(None, b.loc) });
    let guarded = Function { body: b.finish(), ..Function::new(name, Signature::new([Type::PTR], Type::VOID)) };
    let guarded = unit.add_function("main.guarded", guarded);

    let (mut b, params) = Builder::with_params(signature.param_types());
    let job = b.aligned_slot(unit.bytes(8 * (1 + params.len() as u64)), 8);
    b.clear(job, 8);
    for (position, param) in (1..).zip(params) {
        let address = b.inside(job, 8 * position);
        b.store(address, param);
    }
    let code = b.address(Symbol::Function(guarded));
    let has_ended = unit.call(&mut b, "irc_guard", &[code, job]);
    let done = b.new_block();
    b.leave_if(has_ended, done);
    if unit.on_throw == OnThrow::Exit {
        unit.call(&mut b, "irc.exit_after_overflow", &[]);
    } else {
        let args = [b.address(unit.text("StackOverflow")), b.constant(Type::PTR, 0)];
        unit.call(&mut b, "irc.raise", &args);
        b.jump(done, &[]);
    }
    b.block = done;
    let status = result.is_value().then(|| b.load(result, job));
    b.end(if result == Type::NEVER { Exit::unreachable(b.loc) } else { Exit::ret(status, b.loc) });
    let id = unit.module.functions.push(Function { body: b.finish(), ..Function::new(name, signature) });
    unit.rename(Symbol::Function(id), name);
}
