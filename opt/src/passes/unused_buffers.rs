//! Dead allocation elimination, for device memory.
//!
//! Removes a `device_alloc` whose only uses are `device_free`s. A check of the size stays, so an allocation that no
//! device could satisfy still throws `OutOfMemory`.
//!
//! ```text
//! %d = device_alloc 1024
//! device_free %d            =>   (nothing)
//! ```

use crate::host_device::{Decision, split_before};
use crate::protocol::ModuleUnit;
use irc_ir::{Exit, Flags, Inst, Math, Name, Op, Type, Value};
use rustc_hash::FxHashSet;

/// No device has this many bytes.
const IMPOSSIBLE_SIZE: u64 = 1 << 40;

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut changed = false;
    for id in unit.hosts() {
        let body = &unit.module.functions[id].body;
        let mut uses = body.use_counts();
        body.insts().filter(|&value| body[value].op == Op::DeviceFree).for_each(|free| uses[body[free].args[0]] -= 1);
        let unused: Vec<Value> = body.insts().filter(|&v| body[v].op == Op::DeviceAlloc && uses[v] == 0).collect();
        for &buffer in &unused {
            unit.announce(id, Decision::removed(buffer, "nothing uses the buffer"));
        }
        // From the last, so that each instruction moves to another block only once.
        let throwing = unused
            .iter()
            .rev()
            .filter(|&&buffer| !unit.module.functions[id].body[buffer].flags.contains(Flags::OR_NULL));
        for buffer in Vec::from_iter(throwing.copied()) {
            let error = unit.intern_string(b"OutOfMemory");
            let body = &mut unit.edit(id).body;
            let (loc, operands) = (body[buffer].loc, [body[buffer].args[0], body.constant(Type::I64, IMPOSSIBLE_SIZE)]);
            let ((before, rest), failure) = (split_before(body, buffer), body.add_block(Name::NONE));
            let fits = body.append(before, Inst::new(Op::Math(Math::Ult), Type::BOOL, &operands, loc));
            body[before].exit = Exit::branch(fits, rest.into(), failure.into(), loc);
            body[failure].exit = Exit::throw(error, loc);
        }
        if !unused.is_empty() {
            let (body, mut dead) = (&mut unit.edit(id).body, FxHashSet::from_iter(unused));
            let frees =
                Vec::from_iter(body.insts().filter(|&value| body[value].args.iter().any(|arg| dead.contains(arg))));
            dead.extend(frees);
            body.retain_insts(|value| !dead.contains(&value));
            changed = true;
        }
    }
    changed
}
